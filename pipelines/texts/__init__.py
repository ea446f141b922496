"""The own text of a site's pages, which is extracted from their kept HTML when it is wanted.

Only the site's templates are stored, with each page's word count and sketch for the audit.
"""

import re
import shlex
from array import array
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from zlib import crc32

import msgspec

from webweft.analysis.content import SAMPLE_SIZE, Content, Templates, extract, learn_templates
from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import Run, run_numbered, runs_before
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index
from webweft.pipelines.store.sitemap.documents import Documents

PAGES_OF_A_TEMPLATE = 3  # It takes this many to learn one.
BATCH = 500


class SiteTexts:
    """The pages whose HTML a run has kept, and their content."""

    def __init__(self, site: MapContents) -> None:
        self.site = site
        self._documents = Documents(site.store)

    @classmethod
    def of(cls, store: Store, run: Run) -> "SiteTexts":
        """Return a run's texts. Raises `BadInput`, with the command to run, if it kept none."""
        texts = cls(MapContents(store, run.id))
        if texts:
            return texts
        words = ["crawl", "sitemap", "-a", f"domain={run.target}", "-a", "content=true"]
        if Path(run.target).is_absolute():
            words = ["check", *run.arguments.get("paths", [run.target]), "--content"]
        raise BadInput(f"run {run.id} kept no content. To keep it: webweft {shlex.join(words)}")

    def __bool__(self) -> bool:
        return any(self.site.numbers_where("document"))

    def pages(self, condition: str = "1", *values: object) -> Iterator[MapRow]:
        """Yield the pages in the order of discovery, but not those that stand for another."""
        for page in self.site.rows_where(f"document AND {condition}", *values):
            if page.number not in self.site.refreshes and not self._is_index_twin(page):
                yield page

    def html(self, page: MapRow) -> str:
        assert page.document
        return self._documents.read(page.document).decode()

    def content(self, page: MapRow, templates: Templates | None = None) -> Content:
        """Return a page's own content, by this run's templates unless others are given."""
        return extract(page.url, self.html(page), templates or self.templates)

    @cached_property
    def templates(self) -> Templates:
        """Those that were stored as the run ended, or else fresh ones."""
        query = "SELECT templates FROM site_texts WHERE run = ?"
        if row := self.site.store.db.execute(query, (self.site.run,)).fetchone():
            return msgspec.json.decode(row[0], type=Templates)
        return learn_templates((page.url, self.html(page)) for page in self._sample())

    def _sample(self) -> Iterator[MapRow]:
        """Yield a few pages of each section in turn. A page that is added changes few of them."""
        db = Scratch("CREATE TABLE pages (number, section, hash)")
        for page in self.pages():
            path = page.url.removeprefix(self.site.origin)
            db.add("pages", (page.number, self._section(path), crc32(path.encode())))
        db.flush()
        numbers = db.execute(
            "SELECT number FROM (SELECT *, count(*) OVER (PARTITION BY section) AS size,"
            " row_number() OVER (PARTITION BY section ORDER BY hash) - 1 AS turn FROM pages)"
            " ORDER BY size < ?1, turn / ?1, size DESC, section, hash LIMIT ?2",
            (PAGES_OF_A_TEMPLATE, SAMPLE_SIZE),
        )
        return (self.site.rows[number] for [number] in numbers.fetchall())

    def _section(self, path: str) -> str:
        """Return what the URLs of pages with one template are likely to have in common."""
        address, _, query = path.removeprefix(self.site.facts.get("folder", "/")).partition("?")
        folders = re.sub(r"\d+", "0", address.rstrip("/")).split("/")[:-1]
        return f"{folders[:1]} {len(folders)} {re.sub('=[^&;]*', '', query)}"

    def _is_index_twin(self, page: MapRow) -> bool:
        """Return whether a page is /a/index.html, and /a/ has the same text."""
        if (folder := without_index(page.url)) == page.url:
            return False
        twin = self.site.rows.get(self.site.store.number_of(folder) or 0)
        return bool(twin and twin.document and twin.fingerprint == page.fingerprint)


def measure_texts(store: Store, run: int) -> None:
    """Learn an ended run's templates, and store the word count and sketch of each own text."""
    from webweft.analysis.duplicates import count_and_sketch

    texts = SiteTexts(MapContents(store, run))
    if not texts:
        return
    learned = msgspec.json.encode(texts.templates).decode()
    earlier = runs_before(store, run_numbered(store, run))
    with store.transaction() as db:
        db.execute("INSERT OR REPLACE INTO site_texts VALUES (?, ?, 0)", (run, learned))
        # The same HTML under the same templates has the same text.
        db.execute(
            "UPDATE pages SET (word_count, sketch) = (SELECT word_count, sketch FROM pages AS old"
            " JOIN site_texts USING (run) WHERE run = ? AND templates = ?"
            " AND (old.url, old.document) = (pages.url, pages.document))"
            " WHERE run = ? AND document",
            (earlier[-1].id if earlier else 0, learned, run),
        )
    numbers = iter(array("I", texts.site.numbers_where("document AND word_count IS NULL")))
    while batch := list(islice(numbers, BATCH)):
        rows = []
        for number in batch:
            content = texts.content(texts.site.rows[number])
            rows.append((content.word_count, count_and_sketch(content.text)[1], run, number))
        with store.transaction() as db:
            update = "UPDATE pages SET (word_count, sketch) = (?, ?) WHERE run = ? AND url = ?"
            db.executemany(update, rows)
