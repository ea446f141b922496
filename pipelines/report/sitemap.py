"""The views of one site map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from markupsafe import Markup

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.causes import Cause, causes_of
from webweft.pipelines.audit.changes import Comparison, compare
from webweft.pipelines.audit.kinds import KINDS, Finding
from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.folders import folder_tree
from webweft.pipelines.report.link_graph import Ring, ring_of
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import State, runs_before
from webweft.pipelines.store.sitemap.reader import StoredMap

EXAMPLES = 3
DEEPEST_BAR = 12

_PROBLEMS = (
    Column("Severity", "state", filter=True),
    Column("Kind", filter=True),
    Column("URL", "page"),
    Column("Detail"),
    Column("Found on", "page"),
    Column("Text"),
)
_PAGES = (
    Column("URL", "page"),
    Column("Title"),
    Column("Outcome", "state", filter=True),
    Column("Status", "number"),
    Column("Depth", "number", filter=True),
    Column("Links in", "number"),
    Column("Links out", "number"),
    Column("Problems", "number"),
    Column("Group", "unseen", filter=True),
    *(Column(name, "unseen") for name in ("Detail", "Redirect", "Type", "Bytes", "Time")),
)
_CHANGES = (
    Column("Change", "state", filter=True),
    Column("URL", "page"),
    Column("Before"),
    Column("After"),
)


@dataclass(frozen=True)
class ProblemGroup:
    """All the problems of one kind, and the URLs that have most of them."""

    kind: str
    severity: str
    about: str
    places: int
    urls: int
    examples: Sequence[tuple[str, str, int]]  # Name, detail and pages.


def draw(store: Store, part: Part) -> Markup | None:
    stored = StoredMap(store, part.run.id)
    site = SitePages(stored)
    if not site.places:
        return None
    findings = [
        found._replace(
            url=site.name(found.url),
            detail=site.with_names(found.detail) or "",
            found_on=found.found_on and site.name(found.found_on),
        )
        for found in find_problems(stored)
    ]
    ring, causes = ring_of(site), causes_of(findings)
    earlier = [] if part.run.state is State.RUNNING else runs_before(store, part.run)
    compared = compare([StoredMap(store, run.id) for run in earlier], stored) if earlier else None
    errors = Counter(found.found_on or found.url for found in findings if found.severity == "error")
    return render(
        "sitemap.html",
        part=part,
        site=site,
        outcomes=Counter(place.visit.outcome.value for place in site.places),
        severities=Counter(cause.first.severity for cause in causes),
        problem_groups=_problem_groups(findings, causes),
        depths=_depths(site),
        problems=Table(_PROBLEMS, [(found.severity, *found[:5]) for found in findings]),
        pages=_pages(site, findings, ring),
        linking=Table((Column("From", "page"), Column("Text"), Column("Through", "page"))),
        linked=Table((Column("To", "page"), Column("Text"), Column("Outcome", "state"))),
        folders=folder_tree(site, errors),
        ring=ring,
        before=earlier[-1] if earlier else None,
        compared=compared,
        changes=compared and _changes(site, compared),
    )


def _problem_groups(findings: Sequence[Finding], causes: Sequence[Cause]) -> list[ProblemGroup]:
    places, groups = Counter(found.kind for found in findings), []
    for kind, group in groupby(causes, lambda cause: cause.first.kind):
        of_kind = list(group)
        examples = [(first.url, first.detail, pages) for first, pages in of_kind[:EXAMPLES]]
        groups.append(ProblemGroup(kind, *KINDS[kind], places[kind], len(of_kind), examples))
    return groups


def _depths(site: SitePages) -> list[tuple[str, int | None, int]]:
    """Each bar's label, its depth if it has only one, and its pages."""
    counts = Counter(page.measures.depth for page in site.pages)
    unlinked = counts.pop(None, 0)
    depths = sorted(depth for depth in counts if depth is not None)
    bars: list[tuple[str, int | None, int]] = [
        (str(depth), depth, counts[depth]) for depth in depths[:DEEPEST_BAR]
    ]
    if deeper := depths[DEEPEST_BAR:]:
        bars.append((f"{deeper[0]}+", None, sum(counts[depth] for depth in deeper)))
    return [*bars, ("none", None, unlinked)] if unlinked else bars


def _pages(site: SitePages, findings: Sequence[Finding], ring: Ring) -> Table:
    problems = Counter(
        name for found in findings for name in {found.url.partition("#")[0], found.found_on}
    )
    group_of = {page.number: group.label for group in ring.groups for page in group.pages}
    rows = []
    for place in site.places:
        visit, measures = place.visit, place.measures
        reply = place.name, visit.title, visit.outcome.value, visit.status
        counts = measures.depth, measures.inlinks, measures.outlinks, problems[place.name]
        target = visit.redirect_to and site.name(visit.redirect_to)
        unseen = visit.detail, target, visit.content_type, visit.size_bytes, visit.fetch_ms
        rows.append((*reply, *counts, group_of.get(place.number), *unseen))
    return Table(_PAGES, rows)


def _changes(site: SitePages, compared: Comparison) -> Table:
    rows = [
        (change, site.name(url), site.with_names(before), site.with_names(after))
        for change, url, before, after in compared.changes
    ]
    return Table(_CHANGES, rows)
