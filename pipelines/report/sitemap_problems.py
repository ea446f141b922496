"""A site's problems: each place, by cause, and by the page to edit."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from webweft.pipelines.audit.problems import (
    KINDS,
    SEVERITIES,
    TEMPLATE_PAGES,
    Problems,
    by_severity,
)
from webweft.pipelines.content import ASSET_KINDS
from webweft.pipelines.report.contents import command_on
from webweft.pipelines.report.queries import GROUPINGS
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.tables import Column, Selection, Table

EXAMPLES = 3
CROWDED_SHARE = 0.2  # The share of a severity's problems on one page that is worth saying.
NEARLY_ALL = 0.8
TURNS = {"error": 4, "warning": 2, "note": 1}  # A kind's share of a table that is cut.

_PROBLEM_COLUMNS = (
    Column("Severity", "state", menu=True),
    Column("Kind", "word", menu=True),
    Column("URL", "page"),
    Column("Detail"),
    Column("Suggestion", "page", optional=True),
)
_PLACES = (
    *_PROBLEM_COLUMNS,
    Column("Found on", "page"),
    Column("Text"),
    Column("Page to edit", "page", use="saved"),
    Column("Cause", use="filtered", also="other_cause"),
    Column("Other cause", use="filtered"),
    Column("Cause rank", use="filtered"),
)
_CAUSES = (
    *_PROBLEM_COLUMNS,
    Column("Pages", "number"),
    Column("Places", "number", leads_to="problems?cause={cause}"),
    Column("Cause", use="filtered"),
)
_ON_ITS_PAGE = "problems?page_to_edit={page_to_edit}&severity="
_PAGES = (
    Column("Page to edit", "page"),
    *(Column(f"{name}s".title(), "number", leads_to=_ON_ITS_PAGE + name) for name in SEVERITIES),
    Column("Kind", "word", is_list=True),
)
_KEYS = "severity kind url detail suggestion found_on text cause other_cause cause_rank nth target"
# A problem shows in the view of its URL, and in that of the page that it was found on.
_STATEMENTS = (
    "CREATE VIEW problems AS SELECT *, coalesce(found_on, url) AS page_to_edit FROM places",
    "CREATE TABLE at_url (name PRIMARY KEY, problems, errors) WITHOUT ROWID",
    """INSERT INTO at_url SELECT name, count(*), sum(severity IS 'error') FROM (
        SELECT page_to_edit AS name, severity FROM problems UNION ALL
        SELECT coalesce(target, url), NULL FROM places
        WHERE coalesce(target, url) != coalesce(found_on, url)
    ) GROUP BY name""",
)


class ShownCause(NamedTuple):
    cause: str
    severity: str
    kind: str
    url: str
    detail: str
    suggestion: str | None
    pages: int
    places: int


class WidespreadCause(NamedTuple):
    """A cause that is on many pages."""

    cause: ShownCause
    texts: int  # How many different texts its links have.
    in_template: bool

    @property
    def target(self) -> str:
        """What its links have in common, in words."""
        if self.cause.kind == "broken":
            is_asset = self.cause.detail.partition(":")[0] in ASSET_KINDS
            return "missing file" if is_asset else "missing page"
        return "missing anchor" if self.cause.kind == "fragment" else "URL"


class KindSummary(NamedTuple):
    """The problems of one kind, as the overview lists them."""

    kind: str
    severity: str
    about: str
    places: int
    causes: int
    examples: Sequence[ShownCause]


class CrowdedPage(NamedTuple):
    """A page that holds a large share of the site's errors or warnings."""

    page: str
    severity: str
    places: int


class SiteProblems:
    """A site's problems, in the scratch tables `problems`, `causes` and `edit`.

    It also fills `at_url`, which counts the problems and errors of each URL.
    """

    def __init__(self, site: SitePages, problems: Problems) -> None:
        self._site = site
        self._scratch = site.scratch
        self.kinds = problems.counts()
        db = site.scratch.db
        site.scratch.fill("places", _KEYS, self._places(problems))
        for statement in _STATEMENTS:
            db.execute(statement)
        for name, grouping in GROUPINGS.items():
            grouping.fill(db, name)
        by_kind = db.execute("SELECT kind, count(*) FROM causes GROUP BY kind ORDER BY min(id)")
        self._kind_causes: Counter[str] = Counter(dict(by_kind))
        self.severities = by_severity(self.kinds)
        self.cause_severities = by_severity(self._kind_causes)

    def by_kind(self) -> list[KindSummary]:
        return [
            KindSummary(
                kind,
                KINDS[kind].severity,
                KINDS[kind].about,
                self.kinds[kind],
                len(ids),
                list(map(self._cause, ids[:EXAMPLES])),
            )
            for kind, ids in _id_ranges(self._kind_causes).items()
        ]

    def crowded_pages(self) -> list[CrowdedPage]:
        return [
            CrowdedPage(page, severity, places)
            for severity in ("error", "warning")
            for page, places in self._scratch.db.execute(
                f"SELECT page_to_edit, {severity}s FROM edit WHERE {severity}s >= ?"
                f" ORDER BY 2 DESC, id LIMIT {EXAMPLES}",
                (max(TEMPLATE_PAGES, CROWDED_SHARE * self.severities[severity]),),
            )
        ]

    def widespread_causes(self) -> list[WidespreadCause]:
        """Return the worst errors and warnings that are on many pages."""
        ranks = self._scratch.db.execute(
            f"SELECT id FROM causes WHERE severity != 'note' AND pages >= {TEMPLATE_PAGES}"
            " AND id IN (SELECT cause_rank FROM places WHERE found_on NOT NULL)"
            f" ORDER BY id LIMIT {EXAMPLES}"
        )
        return [self._widespread(rank) for [rank] in ranks]

    def _widespread(self, rank: int) -> WidespreadCause:
        """Judge whether a cause is in a template, which gives every page the same link text."""
        cause = self._cause(rank)
        ids = _id_ranges(self.kinds)[cause.kind]
        rows = f"places WHERE id BETWEEN {ids[0]} AND {ids[-1]} AND cause_rank = {rank}"
        texts, repeated = self._scratch.db.execute(
            "SELECT count(*), total(places) FILTER (WHERE pages >= ?) FROM ("
            " SELECT count(*) AS places, count(DISTINCT found_on) AS pages"
            f" FROM {rows} GROUP BY text)",
            (NEARLY_ALL * cause.pages,),
        ).fetchone()
        is_pattern = self._scratch.value(f"SELECT 1 FROM {rows} AND url != ?", cause.url)
        return WidespreadCause(
            cause, texts, bool(is_pattern) or repeated >= NEARLY_ALL * cause.places
        )

    def table(self) -> Table:
        def worst_of(kind: str, ids: range) -> Iterator[int]:
            # A cause has places in inverse proportion to its rank, so that none fills the table.
            rows = "places WHERE id BETWEEN ? AND ?"
            before = causes[kind].start - 1
            return self._scratch.first(rows, f"nth * (cause_rank - {before}), id", ids[0], ids[-1])

        causes = _id_ranges(self._kind_causes)
        stored = self._site.stored
        command = command_on(stored.store, "export", "problems", "--run", stored.run)
        rankings = partial(_rankings_by_severity, self.kinds, worst_of)
        selection = Selection(
            "of every kind, places of the causes that are on the most pages", rankings, command
        )
        return self._scratch.table("problems", Table(_PLACES, under="page_to_edit"), selection)

    def table_by_cause(self) -> Table:
        rankings = partial(_rankings_by_severity, self._kind_causes, lambda _, ids: iter(ids))
        selection = Selection("of every kind, the causes that are on the most pages", rankings)
        return self._scratch.table("causes", Table(_CAUSES), selection)

    def table_by_page(self) -> Table:
        selection = Selection(
            "the pages with the most errors, then warnings, then notes", lambda: ()
        )
        return self._scratch.table("edit", Table(_PAGES), selection)

    def _cause(self, rank: int) -> ShownCause:
        query = f"SELECT {', '.join(ShownCause._fields)} FROM causes WHERE id = ?"
        return ShownCause(*self._scratch.db.execute(query, (rank,)).fetchone())

    def _places(self, problems: Problems) -> Iterator[tuple[Any, ...]]:
        site = self._site
        so_far = array("I", [0]) * (self.kinds.total() + 1)  # Places, by the rank of their cause.
        for finding, rank, other_cause in problems.ranked():
            kind, url, detail, page, text, severity, suggestion, cause, *_ = finding
            so_far[rank] += 1
            url = site.name(url)
            page = site.name(page) if page else page
            suggestion = site.name(suggestion) if suggestion else suggestion
            target = site.without_fragment(url) if "#" in url else None
            what = severity, kind, url, site.with_names(detail) or "", suggestion
            yield *what, page, text, cause, other_cause, rank, so_far[rank], target


def _id_ranges(kinds: Counter[str]) -> dict[str, range]:
    """Return the ids of each kind's rows, which are consecutive."""
    starts = accumulate(kinds.values(), initial=1)
    return {kind: range(*ends) for kind, ends in zip(kinds, pairwise(starts), strict=True)}


def _rankings_by_severity(
    kinds: Counter[str], ranking: Callable[[str, range], Iterator[int]]
) -> list[Iterator[int]]:
    """Return each kind's ranking, repeated as often as its severity has turns."""
    rankings = {kind: ranking(kind, ids) for kind, ids in _id_ranges(kinds).items()}
    # Every kind has its first turn before any has a second.
    return [
        ids
        for turn in range(TURNS["error"])
        for kind, ids in rankings.items()
        if turn < TURNS[KINDS[kind].severity]
    ]
