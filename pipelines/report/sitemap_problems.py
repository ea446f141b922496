"""A site's problems: each place, by cause, and by the page to edit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.causes import TEMPLATE_PAGES, Cause
from webweft.pipelines.audit.kinds import KINDS, SEVERITIES, Finding
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.tables import Column, Table

EXAMPLES = 3
CROWDED = 0.2  # The share of a severity's problems on one page that is worth saying.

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
    Column("Kind", "word", menu=True),
)


class OfKind(NamedTuple):
    kind: str
    severity: str
    about: str
    places: int
    causes: Sequence[Cause]


class Crowded(NamedTuple):
    page: str
    severity: str
    places: int


class SiteProblems:
    def __init__(self, site: SitePages) -> None:
        self.places = [
            found._replace(
                url=site.name(found.url),
                detail=site.with_names(found.detail) or "",
                found_on=found.found_on and site.name(found.found_on),
                suggestion=found.suggestion and site.name(found.suggestion),
            )
            for found in find_problems(site.stored)
        ]
        held = Problems(self.places)
        self.causes: dict[Cause, list[Finding]] = {cause: [] for cause in held.causes()}
        lists = list(self.causes.values())
        for found, number in held.with_causes():
            lists[number - 1].append(found)
        self.severities = Counter(found.severity for found in self.places)
        self.kinds = Counter(found.kind for found in self.places)
        self.cause_severities = Counter(cause.first.severity for cause in self.causes)
        # A problem shows in the view of its URL, and in that of the page that it was found on.
        self.at_url = Counter(
            name
            for found in self.places
            for name in {site.without_fragment(found.url), found.found_on}
        )

    def on_pages(self, severity: str) -> Counter[str]:
        return Counter(_page_to_edit(found) for found in self.places if found.severity == severity)

    def by_kind(self) -> list[OfKind]:
        return [
            OfKind(kind, *KINDS[kind], self.kinds[kind], list(causes))
            for kind, causes in groupby(self.causes, lambda cause: cause.first.kind)
        ]

    def crowded_pages(self) -> list[Crowded]:
        return [
            Crowded(page, severity, places)
            for severity in SEVERITIES[:2]
            for page, places in self.on_pages(severity).most_common(EXAMPLES)
            if places >= max(TEMPLATE_PAGES, CROWDED * self.severities[severity])
        ]

    def in_templates(self) -> list[tuple[int, Cause]]:
        """The worst causes that many pages have in the same words, each with its number."""
        return [
            (number, cause)
            for number, (cause, places) in enumerate(self.causes.items(), 1)
            if cause.first.severity != "note" and _pages_alike(places) >= TEMPLATE_PAGES
        ][:EXAMPLES]

    def table(self) -> Table:
        cause_of = {found: n for n, held in enumerate(self.causes.values(), 1) for found in held}
        rows = [
            (*_what(found), found.found_on, found.text, _page_to_edit(found), cause_of[found])
            for found in self.places
        ]
        return Table(_PLACES, rows, under="page_to_edit")

    def table_by_cause(self) -> Table:
        numbered = enumerate(self.causes.items(), 1)
        return Table(_CAUSES, [(*_what(c.first), len(places), n) for n, (c, places) in numbered])

    def table_by_page(self) -> Table:
        kinds: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for found in self.places:
            kinds[_page_to_edit(found)][found.kind] = None
        counts = list(map(self.on_pages, SEVERITIES))
        worst_first = sorted(kinds, key=lambda page: [-count[page] for count in counts])
        rows = [(page, *(n[page] for n in counts), list(kinds[page])) for page in worst_first]
        return Table(_PAGES, rows)


def _what(found: Finding) -> tuple[str | None, ...]:
    return found.severity, found.kind, found.url, found.detail, found.suggestion


def _page_to_edit(found: Finding) -> str:
    return found.found_on or found.url


def _pages_alike(places: Sequence[Finding]) -> int:
    pages = Counter(text for text, _ in {(found.text, found.found_on) for found in places})
    return max(pages.values())
