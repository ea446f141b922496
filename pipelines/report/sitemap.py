"""The report's part for one site: its overview, its tables, and its changes since earlier runs."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.changes import compare, compare_texts
from webweft.pipelines.audit.destinations import moves_of
from webweft.pipelines.audit.problems import ORDER, Problems, Totals, by_severity
from webweft.pipelines.items import VARIANT, Outcome, iso_time
from webweft.pipelines.report.contents import Part, command_on, stop_of
from webweft.pipelines.report.link_graph import ring_of
from webweft.pipelines.report.sitemap_links import SiteLinks
from webweft.pipelines.report.sitemap_pages import (
    FolderTree,
    SitePages,
)
from webweft.pipelines.report.sitemap_problems import SiteProblems
from webweft.pipelines.report.sitemap_urls import URL_VIEW_TABLES, ServedSite, SiteUrls
from webweft.pipelines.report.tables import (
    Column,
    ScratchTables,
    Selection,
    Table,
    explaining_full_disk,
)
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import Run, State, runs_before
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.reader import StoredMap

# Each earlier run in the chart is audited afresh, so a large site shows fewer.
FEWEST_RUNS = 2
MOST_RUNS = 11
MOST_AUDITED_URLS = 40_000
MOST_DIFFS = 200
MOST_DIFF_LINES = 200

_CHANGES = (
    Column("Change", "state", menu=True),
    Column("URL", "page"),
    Column("Before"),
    Column("After"),
)

DEEPEST_BAR = 12  # In the chart of depths, any deeper pages share one bar.

_MOVES = (
    Column("Verdict", "state", menu=True),
    Column("URL", "page"),
    Column("Final URL", "page"),
    Column("Final status", "rank"),
    Column("Hops", "number"),
)


class DrawnSite(NamedTuple):
    html: Markup | None = None
    is_cut: bool = False
    served: ServedSite | None = None


def draw(store: Store, part: Part, most_rows: int, live: bool) -> DrawnSite:
    """Render a site's part. It has no HTML if the run failed or has no URLs yet."""
    if part.run.state is State.FAILED:
        return DrawnSite()
    with explaining_full_disk(), ExitStack() as stack:
        scratch = stack.enter_context(closing(ScratchTables(most_rows)))
        drawn = _draw(StoredMap(store, part.run.id), part, scratch, live)
        if drawn.served:
            stack.pop_all()  # The scratch stays open, for `served` to query and close.
        return drawn


def _draw(stored: StoredMap, part: Part, scratch: ScratchTables, live: bool) -> DrawnSite:
    read_at = iso_time(time.time())
    store = stored.store
    site = SitePages(stored, part.is_going, scratch)
    if not site.size:
        return DrawnSite()
    found = find_problems(stored)
    problems = SiteProblems(site, found)
    # This takes the most memory, so it comes before any rows are held.
    earlier = [] if part.is_going else runs_before(store, part.run)
    history = _History(site, earlier, part.run, found) if earlier else None
    links = SiteLinks(site)
    folders = FolderTree(site)
    ring = ring_of(site, folders)
    moves, verdicts = _moves(site)
    places = problems.table()
    edit = problems.table_by_page()
    causes = problems.table_by_cause()
    urls = SiteUrls(site, links, ring, places)
    is_cut = urls.lacks_links or any(table.left_out for table in scratch.tables.values())
    html = render(
        "sitemap.html",
        part=part,
        site=site,
        is_cut=is_cut,
        read_at=read_at,
        served=is_cut and live,
        serve=command_on(store, "serve", "--run", stored.run),
        stop=stop_of(store, part.run),
        later=part.later and stop_of(store, part.later),
        outcomes=site.outcomes,
        variants=_count_variants(stored),
        left_out=_left_out(site),
        depths=[] if moves.total else _depth_bars(site),
        newest=_newest_pages(site),
        problems=problems,
        remarks=found.remarks,
        places=places,
        edit=edit,
        causes=causes,
        pages=urls.pages,
        others=urls.others,
        moves=moves,
        verdicts=sorted(verdicts.items()),
        packs=urls.packs | ({"totals": urls.totals} if is_cut else {}),
        around=URL_VIEW_TABLES,
        folders=folders,
        ring=ring,
        history=history,
        most_diffs=MOST_DIFFS,
        most_diff_lines=MOST_DIFF_LINES,
    )
    return DrawnSite(html, is_cut, ServedSite(site, links) if is_cut and live else None)


class _AuditedRun(NamedTuple):
    run: Run
    places: int
    severities: Counter[str]  # Of causes.

    @classmethod
    def of(cls, run: Run, totals: Totals) -> "_AuditedRun":
        return cls(run, totals.places, by_severity(totals.causes))


class _History:
    """A site over its runs: the problems of each, and what has changed since the last."""

    def __init__(
        self, site: SitePages, earlier: Sequence[Run], run: Run, problems: Problems
    ) -> None:
        latest = _AuditedRun.of(run, problems.totals())
        maps = [StoredMap(site.stored.store, run.id) for run in earlier]
        self.compared = compared = compare(maps, site.stored, problems)
        self.counts = compared.counts
        scratch = site.scratch
        rows = (
            (change, site.name(url), site.with_names(before), site.with_names(after))
            for change, url, before, after in compared.changes
        )
        scratch.fill("changes", "change url before after", rows)
        selection = Selection(
            "the first of every kind of change",
            lambda: scratch.first_of_each("changes", "change", self.counts),
            command_on(site.stored.store, "diff", latest.run.id),
        )
        self.table = scratch.table("changes", Table(_CHANGES), selection)
        most = min(max(MOST_AUDITED_URLS // site.size, FEWEST_RUNS), MOST_RUNS)
        self.runs = []
        for old, stored in zip(earlier[-most:], maps[-most:], strict=True):
            totals = compared.runs.get(old.id) or find_problems(stored, suggest=False).totals()
            self.runs.append(_AuditedRun.of(old, totals))
        self.before = self.runs[-1]
        self.now = latest
        self.runs.append(latest)
        self.diffs = _text_diffs(site, maps[-1])
        self.diff_command = command_on(site.stored.store, "diff", "--text", run.id)

    @property
    def not_compared(self) -> int:
        """The change in the number of problems that is due to pages that only one map reached."""
        expected = self.before.places - self.counts["mended"]
        return self.now.places - expected - self.counts["new_problem"]


def _text_diffs(site: SitePages, earlier: StoredMap) -> list[tuple[str, list[str]]]:
    """Return the name and the diff's lines of the first pages whose kept text has changed."""
    old, new = (MapContents(each.store, each.run) for each in (earlier, site.stored))
    if not all(any(side.numbers_where("document")) for side in (old, new)):
        return []
    changes = islice(compare_texts(old, new), MOST_DIFFS + 1)
    return [(site.name(url), diff.splitlines()[2 : MOST_DIFF_LINES + 3]) for url, diff in changes]


def _left_out(site: SitePages) -> list[tuple[str, str | None, int]]:
    """Return the commonest reasons for not fetching a URL, as (outcome, detail, count)."""
    return site.scratch.db.execute(
        "SELECT outcome, detail, count(*) FROM pages WHERE outcome IN ('skipped', 'blocked')"
        " GROUP BY 1, 2 ORDER BY 3 DESC, min(id) LIMIT 8"
    ).fetchall()


def _count_variants(stored: StoredMap) -> int:
    return sum(count for why, count in stored.details(Outcome.PAGE) if why.startswith(VARIANT))


def _newest_pages(site: SitePages) -> list[tuple[str, str | None]]:
    query = "SELECT url, title FROM pages WHERE outcome = 'page' ORDER BY id DESC LIMIT 8"
    return site.scratch.db.execute(query).fetchall()


def _depth_bars(site: SitePages) -> list[tuple[str, int]]:
    """Return the label and number of pages of each bar. A label is also a filter on depth."""
    query = "SELECT depth FROM pages WHERE outcome = 'page'"
    counts = Counter(depth for [depth] in site.scratch.db.execute(query))
    unlinked = counts.pop(None, 0)
    depths = sorted(counts)
    bars = [(str(depth), counts[depth]) for depth in depths[:DEEPEST_BAR]]
    if deeper := depths[DEEPEST_BAR:]:
        bars.append((f"{deeper[0]}+", sum(counts[depth] for depth in deeper)))
    return [*bars, ("none", unlinked)] if unlinked else bars


def _moves(site: SitePages) -> tuple[Table, dict[str, int]]:
    """Return where the URLs of a run's list end up, worst first, and the count of each verdict."""
    contents = MapContents(site.stored.store, site.stored.run)
    scratch = site.scratch
    moves = moves_of(contents) if contents.url_list else ()
    rows = (
        (verdict, site.name(url), site.name(final), status, hops, ORDER.get(verdict, len(ORDER)))
        for url, final, status, hops, verdict in moves
    )
    keys = "verdict url final_url final_status hops"
    scratch.fill("listed", f"{keys} rank", rows)
    listed = f"SELECT {keys.replace(' ', ', ')} FROM listed ORDER BY rank, id"
    scratch.fill("moves", keys, scratch.db.execute(listed))
    verdicts = dict(scratch.db.execute("SELECT verdict, count(*) FROM moves GROUP BY 1"))
    selection = Selection(
        "the first of every verdict",
        partial(scratch.first_of_each, "moves", "verdict", verdicts),
        command_on(contents.store, "export", "redirects", "--run", contents.run),
    )
    return scratch.table("moves", Table(_MOVES), selection), verdicts
