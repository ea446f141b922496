"""The views of one site map."""

from collections import Counter

from markupsafe import Markup

from webweft.pipelines.audit.kinds import ORDER
from webweft.pipelines.audit.moves import moves_of
from webweft.pipelines.items import Outcome
from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.folders import folder_tree
from webweft.pipelines.report.link_graph import Ring, ring_of
from webweft.pipelines.report.sitemap_history import Audited, History
from webweft.pipelines.report.sitemap_links import SiteLinks
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.sitemap_problems import SiteProblems
from webweft.pipelines.report.stops import stop_of
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import State, runs_before
from webweft.pipelines.store.sitemap.reader import StoredMap

DEEPEST_BAR = 12

_ITS_VIEW = "page?url={url}"
_PAGES = (
    Column("URL", "page"),
    Column("Title"),
    Column("Outcome", "state", menu=True),
    Column("Status", "rank"),
    Column("Depth", "number", menu=True),
    Column("Links in", "number", leads_to=_ITS_VIEW),
    Column("From pages", "number"),
    Column("Links out", "number", leads_to=_ITS_VIEW),
    Column("Problems", "number", leads_to=_ITS_VIEW),
    Column("Detail", use="searched"),
    Column("Redirect", "page", use="saved"),
    *(Column(name, use="saved") for name in ("Type", "Bytes", "Milliseconds")),
    Column("Scripts", "word", use="saved", menu=True, optional=True),
    Column("Group", use="filtered"),
    Column("Folder", use="filtered"),
)
_OTHERS = (
    Column("URL", "page"),
    Column("Kind", "word", menu=True),
    Column("Outcome", "state", menu=True),
    Column("Detail"),
    Column("Status", "rank", optional=True),
    Column("Bytes", "number", optional=True),
    *(Column(name, "number", leads_to=_ITS_VIEW) for name in ("Links in", "Uses", "Problems")),
)
_MOVES = (
    Column("Verdict", "state", menu=True),
    Column("URL", "page"),
    Column("Final URL", "page"),
    Column("Final status", "rank"),
    Column("Hops", "number"),
)
_LABELS = Column("Text"), Column("Rel", use="searched"), Column("Kind", use="searched")
_AROUND_A_URL = {
    "links_in": Table((Column("From", "page"), *_LABELS, Column("Through", "page"))),
    "links_out": Table((Column("To", "page"), *_LABELS, Column("Outcome", "state"))),
    "used_by": Table((Column("From", "page"), Column("Kind", "word"), Column("Text"))),
    "uses": Table((Column("To", "page"), Column("Kind", "word"), Column("Outcome", "state"))),
}


def draw(store: Store, part: Part) -> Markup | None:
    site = SitePages(StoredMap(store, part.run.id), part.is_going)
    if not site.places or part.run.state is State.FAILED:
        return None
    problems, ring = SiteProblems(site), ring_of(site)
    links = SiteLinks(site, problems.at_url)
    earlier = [] if part.is_going else runs_before(store, part.run)
    return render(
        "sitemap.html",
        part=part,
        site=site,
        stop=stop_of(store, part.run),
        later=part.later and stop_of(store, part.later),
        outcomes=Counter(place.outcome for place in site.places),
        left_out=_left_out(site),
        depths=[] if site.contents.url_list else _depths(site),
        problems=problems,
        pages=_pages(site, problems, links, ring),
        others=_others(site, problems, links),
        moves=_moves(site),
        links=links,
        around=_AROUND_A_URL,
        folders=folder_tree(site, problems.on_pages("error")),
        ring=ring,
        history=earlier and History(site, earlier, Audited(part.run, problems.severities)),
    )


def _left_out(site: SitePages) -> list[tuple[tuple[str, str | None], int]]:
    """Each outcome and reason, with the URLs that were not fetched for it."""
    left = (place for place in site.places if place.outcome in (Outcome.SKIPPED, Outcome.BLOCKED))
    return Counter((place.outcome, place.visit.detail) for place in left).most_common()


def _depths(site: SitePages) -> list[tuple[str, int]]:
    """Each bar's pages, under a label that is also the filter for them."""
    counts = Counter(page.measures.depth for page in site.pages)
    unlinked = counts.pop(None, 0)
    depths = sorted(depth for depth in counts if depth is not None)
    bars = [(str(depth), counts[depth]) for depth in depths[:DEEPEST_BAR]]
    if deeper := depths[DEEPEST_BAR:]:
        bars.append((f"{deeper[0]}+", sum(counts[depth] for depth in deeper)))
    return [*bars, ("none", unlinked)] if unlinked else bars


def _pages(site: SitePages, problems: SiteProblems, links: SiteLinks, ring: Ring) -> Table:
    group_of = {page.number: group.label for group in ring.groups for page in group.pages}
    rows = []
    for place in site.places:
        visit, number = place.visit, place.number
        reply = place.name, visit.title, place.outcome, visit.status, place.measures.depth
        # The pages that link to a redirect count for where it lands.
        from_pages = None if place.outcome == Outcome.REDIRECT else place.measures.inlinks
        counts = links.links.inward[number], from_pages, links.links.outward(number)
        target = visit.redirect_to and site.name(visit.redirect_to)
        facts = visit.detail, target, visit.content_type, visit.size_bytes, visit.fetch_ms
        scripts = "rendered" if number in site.rendered else None
        within = group_of.get(number), max(place.folders, default=None)
        rows.append((*reply, *counts, problems.at_url[place.name], *facts, scripts, *within))
    return Table(_PAGES, rows, under="folder")


def _moves(site: SitePages) -> Table:
    """Of a run that was given a list of URLs, the worst first."""
    moves = list(moves_of(site.contents)) if site.contents.url_list else []
    moves.sort(key=lambda move: ORDER.get(move.verdict, len(ORDER)))
    rows = [
        (verdict, site.name(url), site.name(final_url), status, hops)
        for url, final_url, status, hops, verdict in moves
    ]
    return Table(_MOVES, rows)


def _others(site: SitePages, problems: SiteProblems, links: SiteLinks) -> Table:
    rows = []
    for number, kind in links.others.items():
        name = site.name(site.contents.url(number))
        check = site.contents.checks.get(number, ("not_checked", None))
        reply = site.contents.check_replies.get(number, (None, None))
        counts = links.links.inward[number], links.uses.inward[number], problems.at_url[name]
        rows.append((name, "link" if kind == "a" else kind, *check, *reply, *counts))
    return Table(_OTHERS, rows)
