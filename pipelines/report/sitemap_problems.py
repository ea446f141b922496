"""A site's problems: each place, by cause, and by the page to edit."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from webweft.pipelines.audit.causes import TEMPLATE_PAGES
from webweft.pipelines.audit.kinds import KINDS, SEVERITIES
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.report.scratch_tables import Kept
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.stops import command_on
from webweft.pipelines.report.tables import Column, Table

EXAMPLES = 3
CROWDED = 0.2  # The share of a severity's problems on one page that is worth saying.
TURNS = {"error": 4, "warning": 2, "note": 1}  # A kind's share of a table that is cut.

_WHAT = (
    Column("Severity", "state", menu=True),
    Column("Kind", "word", menu=True),
    Column("URL", "page"),
    Column("Detail"),
    Column("Suggestion", "page", optional=True),
)
_PLACES = (
    *_WHAT,
    Column("Found on", "page"),
    Column("Text"),
    Column("Page to edit", use="filtered"),
    Column("Cause", use="filtered"),
)
_CAUSES = (
    *_WHAT,
    Column("Places", "number", leads_to="problems?cause={cause}"),
    Column("Cause", use="filtered"),
)
_ON_ITS_PAGE = "problems?page_to_edit={page_to_edit}&severity="
_PAGES = (
    Column("Page to edit", "page"),
    *(Column(f"{name}s".title(), "number", leads_to=_ON_ITS_PAGE + name) for name in SEVERITIES),
    Column("Kind", "word", menu=True, is_list=True),
)
_WHAT_KEYS = "severity kind url detail suggestion"
# A problem shows in the view of its URL, and in that of the page that it was found on.
_STATEMENTS = (
    "CREATE VIEW problems AS SELECT *, coalesce(found_on, url) AS page_to_edit FROM places",
    "CREATE VIEW causes AS SELECT *, id AS cause FROM first_places",
    """CREATE TABLE at_url (name PRIMARY KEY, problems, errors, warnings, notes, kind, first)
        WITHOUT ROWID""",
    """INSERT INTO at_url SELECT name, count(*), sum(severity IS 'error'),
        sum(severity IS 'warning'), sum(severity IS 'note'), group_concat(DISTINCT kind), min(id)
    FROM (
        SELECT page_to_edit AS name, severity, kind, id FROM problems UNION ALL
        SELECT coalesce(target, url), NULL, NULL, NULL FROM places
        WHERE coalesce(target, url) != coalesce(found_on, url)
    ) GROUP BY name""",
    "CREATE TABLE edit (id INTEGER PRIMARY KEY, page_to_edit, errors, warnings, notes, kind)",
    """INSERT INTO edit SELECT NULL, name, errors, warnings, notes, kind FROM at_url WHERE first
        ORDER BY errors DESC, warnings DESC, notes DESC, first""",
)


class ShownCause(NamedTuple):
    number: int
    severity: str
    url: str
    detail: str
    suggestion: str | None
    pages: int
    places: int


class OfKind(NamedTuple):
    kind: str
    severity: str
    about: str
    places: int
    causes: int
    examples: Sequence[ShownCause]


class Crowded(NamedTuple):
    page: str
    severity: str
    places: int


class SiteProblems:
    """Fills the tables `problems`, `causes` and `edit`, and `at_url` with each URL's counts."""

    def __init__(self, site: SitePages, problems: Problems) -> None:
        self._site, self._scratch = site, site.scratch
        self.kinds, self._kind_causes = problems.counts(), Counter[str]()
        site.scratch.fill("first_places", f"{_WHAT_KEYS} pages places", self._causes(problems))
        keys = f"{_WHAT_KEYS} found_on text cause nth target"
        site.scratch.fill("places", keys, self._places(problems))
        for statement in _STATEMENTS:
            site.scratch.db.execute(statement)
        self.severities = by_severity(self.kinds)
        self.cause_severities = by_severity(self._kind_causes)

    def by_kind(self) -> list[OfKind]:
        return [
            OfKind(
                kind,
                *KINDS[kind],
                self.kinds[kind],
                len(ids),
                list(map(self._cause, ids[:EXAMPLES])),
            )
            for kind, ids in _ranges(self._kind_causes).items()
        ]

    def crowded_pages(self) -> list[Crowded]:
        return [
            Crowded(page, severity, places)
            for severity in SEVERITIES[:2]
            for page, places in self._scratch.db.execute(
                f"SELECT name, {severity}s FROM at_url WHERE {severity}s >= ?"
                f" ORDER BY 2 DESC, first LIMIT {EXAMPLES}",
                (max(TEMPLATE_PAGES, CROWDED * self.severities[severity]),),
            )
        ]

    def in_templates(self) -> list[ShownCause]:
        """The worst causes that many pages have in the same words."""
        grave = (n.total() - n["note"] for n in (self.severities, self.cause_severities))
        numbers = self._scratch.db.execute(
            "SELECT DISTINCT cause FROM places WHERE id <= ?1"
            " AND cause IN (SELECT id FROM causes WHERE id <= ?2 AND pages >= ?3)"
            " GROUP BY cause, text HAVING count(DISTINCT coalesce(found_on, '')) >= ?3"
            f" ORDER BY cause LIMIT {EXAMPLES}",
            (*grave, TEMPLATE_PAGES),
        )
        return [self._cause(number) for [number] in numbers]

    def table(self) -> Table:
        def worst_of(kind: str, ids: range) -> Iterator[int]:
            # A cause has places in inverse proportion to its rank, so that none fills the table.
            rows, before = "places WHERE id BETWEEN ? AND ?", causes[kind].start - 1
            return self._scratch.first(rows, f"nth * (cause - {before}), id", ids[0], ids[-1])

        causes, stored = _ranges(self._kind_causes), self._site.stored
        command = command_on(stored.store, "export", "problems", "--run", stored.run)
        rankings = partial(_by_severity_turns, self.kinds, worst_of)
        kept = Kept(
            "of every kind, places of the causes that are on the most pages", rankings, command
        )
        return self._scratch.table("problems", Table(_PLACES, under="page_to_edit"), kept)

    def table_by_cause(self) -> Table:
        rankings = partial(_by_severity_turns, self._kind_causes, lambda _, ids: iter(ids))
        kept = Kept("of every kind, the causes that are on the most pages", rankings)
        return self._scratch.table("causes", Table(_CAUSES), kept)

    def table_by_page(self) -> Table:
        kept = Kept("the pages with the most errors, then warnings, then notes", list)
        return self._scratch.table("edit", Table(_PAGES), kept)

    def _cause(self, number: int) -> ShownCause:
        query = f"SELECT id, {', '.join(ShownCause._fields[1:])} FROM causes WHERE id = ?"
        return ShownCause(*self._scratch.db.execute(query, (number,)).fetchone())

    def _causes(self, problems: Problems) -> Iterator[tuple[Any, ...]]:
        name, with_names = self._site.name, self._site.with_names
        for (kind, url, detail, _, _, severity, meant), pages, places in problems.causes():
            self._kind_causes[kind] += 1
            yield (
                severity,
                kind,
                name(url),
                with_names(detail),
                meant and name(meant),
                pages,
                places,
            )

    def _places(self, problems: Problems) -> Iterator[tuple[Any, ...]]:
        name, with_names = self._site.name, self._site.with_names
        so_far = array("I", [0]) * (self._kind_causes.total() + 1)
        for (kind, url, detail, page, text, severity, meant), cause in problems.with_causes():
            so_far[cause] += 1
            url, page, meant = name(url), page and name(page), meant and name(meant)
            target = self._site.without_fragment(url) if "#" in url else None
            detail = with_names(detail) or ""
            yield severity, kind, url, detail, meant, page, text, cause, so_far[cause], target


def by_severity(kinds: Counter[str]) -> Counter[str]:
    severities: Counter[str] = Counter()
    for kind, number in kinds.items():
        severities[KINDS[kind].severity] += number
    return severities


def _ranges(kinds: Counter[str]) -> dict[str, range]:
    """The ids of each kind's rows, which stand together."""
    starts = accumulate(kinds.values(), initial=1)
    return {kind: range(*ends) for kind, ends in zip(kinds, pairwise(starts), strict=True)}


def _by_severity_turns(
    kinds: Counter[str], ranking: Callable[[str, range], Iterator[int]]
) -> list[Iterator[int]]:
    rankings = {kind: ranking(kind, ids) for kind, ids in _ranges(kinds).items()}
    # Every kind has its first turn before any has a second.
    return [
        ids
        for turn in range(TURNS["error"])
        for kind, ids in rankings.items()
        if turn < TURNS[KINDS[kind].severity]
    ]
