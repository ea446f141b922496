"""Search the own text of a site's pages, best match first.

A crawl builds no index, since most are never searched. The first search of a run builds it, and
keeps it in the store if that can be written and the run has ended.
"""

import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from webweft.analysis.content import Section
from webweft.analysis.search.query import Malformed, Schema, parse_query
from webweft.analysis.search.snippets import Snippet, Snippets
from webweft.analysis.search.tree import Query, sought_terms
from webweft.analysis.search.words import Text
from webweft.pipelines.addresses import with_fragment
from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.database import Store, is_writable, snapshot
from webweft.pipelines.store.fulltext import WordIndex
from webweft.pipelines.store.runs import Run, State, choose_run, list_runs
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapRow
from webweft.pipelines.store.sitemap.documents import index_table
from webweft.pipelines.texts import BATCH, SiteTexts
from webweft.pipelines.wording import counted

PAGES = Schema(fields=("title", "headings", "content"), named_fields=("title",))
WEIGHTS = (10, 4, 1)  # Of those fields.
WHOLE = -1  # The value of `site_texts.indexed` once the index has every page.
HIT_COLUMNS = ("url", "title", "headings", "snippet", "score")


class Hit(NamedTuple):
    url: str  # With the anchor of the section that matches best.
    title: str | None
    headings: list[str]
    snippet: Snippet
    score: float

    def cells(self) -> tuple[object, ...]:
        return self.url, self.title, self.headings, str(self.snippet), self.score


def section_url(page: MapRow, section: Section) -> str:
    """Return the URL that leads to a section. That of an app's route has no room for an anchor."""
    if not section.anchor or "#" in page.url:
        return page.url
    return with_fragment(page.url, section.anchor)


def find_site(store: Store, name: str) -> Run:
    """Return the latest map of the site with a domain or a folder. One with content comes first."""
    runs = [run for run in list_runs(store, "sitemap") if run.state is not State.FAILED]
    targets = dict.fromkeys(run.target for run in runs)
    wanted = name.partition("://")[2] or name
    wanted = wanted.rstrip("/").lower().removeprefix("www.")
    plain = {target: target.rstrip("/").lower().removeprefix("www.") for target in targets}
    found = [
        t for t in targets if plain[t] == wanted or t == str(Path(name).expanduser().resolve())
    ]
    found = found or [target for target in targets if plain[target].startswith(f"{wanted}/")]
    if not found:
        known = f": choose from {', '.join(targets)}" if targets else ""
        raise BadInput(f"{store.path} has no map of {name}{known}")
    query = "SELECT 1 FROM pages WHERE run = ? AND document"

    def merit(run: Run) -> tuple[bool, bool, int]:
        return any(store.db.execute(query, (run.id,))), run.has_ended, run.id

    return max((run for run in runs if run.target in found), key=merit)


def search_site(
    path: Path, run: int, text: str, limit: int | None, say: Callable[[str], None]
) -> Iterator[Hit]:
    """Yield the pages of a run that match a query. `say` is told if an index must be built."""
    try:
        query = parse_query(text, PAGES)
    except Malformed as error:
        raise BadInput(f"the query is malformed: {error}") from None
    index = WordIndex(index_table(run), PAGES, {})
    with snapshot(path) as store:
        texts = SiteTexts.of(store, choose_run(store, "sitemap", run))
        if (indexed := _indexed(store.db, run)) != WHOLE:
            count = sum(1 for _ in texts.pages())
            say(f"Indexing {counted(count, 'page')} for search.")
    if indexed not in (None, WHOLE) and is_writable(path):
        with closing(Store(path, check=False)) as store:
            _build_in_store(store, run, index)
    with snapshot(path, check=False) as store:
        texts = SiteTexts.of(store, choose_run(store, "sitemap", run))
        db = store.db
        if _indexed(db, run) != WHOLE:
            db = Scratch()
            index.create(db)
            index.add(db, (_fields(texts, page) for page in texts.pages()))
        snippets = Snippets(sought_terms(query))
        for number, score in index.ranked(db, query, WEIGHTS, limit):
            page = texts.site.rows[number]
            section = _best_section(texts.content(page).sections(), query)
            yield Hit(
                section_url(page, section) if section else page.url,
                page.title,
                list(section.headings) if section else [],
                snippets.of([section.text if section else ""]),
                float(f"{score:.4g}"),
            )


def _indexed(db: sqlite3.Connection, run: int) -> int | None:
    """Return how far a run's stored index has come, or None if the run has not ended."""
    row = db.execute("SELECT indexed FROM site_texts WHERE run = ?", (run,)).fetchone()
    return row[0] if row else None


def _build_in_store(store: Store, run: int, index: WordIndex) -> None:
    """Index a batch at a time, so that other jobs can write, and no work is lost to a kill."""
    texts = SiteTexts.of(store, choose_run(store, "sitemap", run))
    numbers = sorted(page.number for page in texts.pages())
    while (indexed := _indexed(store.db, run)) not in (None, WHOLE):
        start = bisect_right(numbers, indexed or 0)
        batch = numbers[start : start + BATCH]
        rows = [_fields(texts, texts.site.rows[number]) for number in batch]
        with store.transaction() as db:
            if _indexed(db, run) == indexed:  # Otherwise another search has got ahead.
                index.create(db)
                index.add(db, rows)
                reached = batch[-1] if len(batch) == BATCH else WHOLE
                db.execute("UPDATE site_texts SET indexed = ? WHERE run = ?", (reached, run))


def _fields(texts: SiteTexts, page: MapRow) -> tuple[int, tuple[str, str, str]]:
    content = texts.content(page)
    return page.number, (page.title or "", "\n".join(content.headings), content.text)


def _best_section(sections: list[Section], query: Query) -> Section | None:
    """Return the section that has the most terms, then the most in its heading, then repeats."""
    terms = list(sought_terms(query))
    snippets = Snippets(terms)

    def merit(section: Section) -> tuple[int, int, int]:
        heading = section.headings[-1] if section.headings else ""
        whole, own = Text(("", "", section.text)), Text(("", heading, ""))
        found = sum(term.matches(whole) for term in terms)
        in_heading = sum(term.matches(own) for term in terms)
        return found, in_heading, snippets.count(section.text) if found else 0

    return max(sections, key=merit, default=None)
