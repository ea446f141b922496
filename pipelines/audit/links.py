"""Problems with a link, which are mended on the page that has it."""

from collections.abc import Iterator
from functools import cache

from webweft.pipelines.audit.destinations import TOO_LONG, Destination, Destinations
from webweft.pipelines.audit.kinds import Finding, finding
from webweft.pipelines.content import ACTION, ASSET_KINDS, FORM, NEVER_HTML, OTHER_VERSIONS
from webweft.pipelines.fragments import leads_somewhere
from webweft.pipelines.items import IS_HTML, TEMPORARY_REDIRECTS, Outcome
from webweft.pipelines.store.sitemap.contents import LinkList, MapContents

NO_ANCHOR = "the page has no id or anchor named "
_EMBEDDED = ("img", "script", "stylesheet", "font", "media", "object", "preload", "frame", "iframe")


def link_problems(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    verdicts = {number: _verdict(site, destination) for number, destination in destinations.items()}
    pages = {page.number for page in site.pages()}

    def problems_in(links: LinkList, source: str, may_load: bool) -> Iterator[Finding]:
        secure = source.startswith("https:")
        loads_page = may_load and not pages.isdisjoint(links.targets)
        if not secure and not loads_page and destinations.keys().isdisjoint(links.targets):
            return
        for target, text, _, kind in links:
            if secure and kind in _EMBEDDED and site.url(target).startswith("http:"):
                yield finding("mixed_content", site.url(target), kind, source, text)
            verdict = verdicts.get(target)
            if kind in NEVER_HTML and target in pages:
                verdict = "broken", IS_HTML
            if verdict and kind not in (*OTHER_VERSIONS, ACTION):
                detail = f"{kind}: {verdict[1]}" if kind in (*ASSET_KINDS, FORM) else verdict[1]
                yield finding(verdict[0], site.url(target), detail, source, text)

    found: list[Finding] = []
    on_samples: list[Finding] = []
    for page in site.pages():
        problems = [
            *problems_in(site.link_list(page.links), page.url, may_load=False),
            *problems_in(site.link_list(page.resources), page.url, may_load=True),
        ]
        (on_samples if page.is_sample else found).extend(problems)
    for sheet, links in site.stylesheets.items():
        found += problems_in(links, site.url(sheet), may_load=True)
    yield from found
    # A variant counts for the errors that no other page has, unless they are variants too.
    reported = {problem.url for problem in found}
    for problem in on_samples:
        if problem.severity == "error" and problem.url not in reported and "&" not in problem.url:
            yield problem
    for source, listed in site.listings.items():
        for target in destinations.keys() & listed:
            if (verdict := verdicts[target]) and not verdict[0].endswith(("redirect", "chain")):
                yield finding(verdict[0], site.url(target), verdict[1], site.url(source))
    yield from _fragments(site, destinations)


def _verdict(site: MapContents, destination: Destination) -> tuple[str, str] | None:
    """The kind of problem that a link with this destination has, and its detail."""
    end = site.rows.get(destination.end)
    way = f"redirects to {site.url(destination.end)}"
    detail = f"{way}: {destination.detail}" if destination.hops else destination.detail
    if destination.outcome == Outcome.BROKEN:
        goes_on = end and (end.redirect_to or end in destination.hops)
        return "redirect_loop" if goes_on or destination.detail == TOO_LONG else "broken", detail
    if destination.outcome == Outcome.UNREACHABLE:
        if destination.detail.startswith("403") and _is_ours(site, destination.end):
            return "forbidden", detail
        return "unchecked", f"could not check: {detail}"
    if _is_login_wall(site, destination):
        return "unchecked", f"could not check: it asks for a login at {site.url(destination.end)}"
    if len(destination.hops) > 1:
        return "redirect_chain", f"{len(destination.hops)} {way}"
    return ("redirect", way) if destination.hops else None


def _is_ours(site: MapContents, number: int) -> bool:
    """Another site may well forbid a robot what it gives a visitor."""
    return (
        number in site.rows
        or site.url(number).split("/")[2] == next(site.pages()).url.split("/")[2]
    )


def _is_login_wall(site: MapContents, destination: Destination) -> bool:
    end = site.rows.get(destination.end)
    return bool(end and end.asks_password) and any(
        hop.status in TEMPORARY_REDIRECTS for hop in destination.hops
    )


def _fragments(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    @cache
    def anchors_at(target: int) -> frozenset[str] | None:
        if destination := destinations.get(target):
            # A redirect that names a fragment of its own replaces the link's. A page that
            # refreshes leaves it to a script.
            is_replaced = any(hop.detail or hop.content for hop in destination.hops)
            if is_replaced or _is_login_wall(site, destination):
                return None
            target = destination.end
        row = site.rows.get(target)
        return frozenset(site.anchors(row)) if row and row.content else None

    for page in site.pages():
        for target, fragment, text in site.link_list(None if page.is_sample else page.jumps):
            anchors = anchors_at(target)
            if anchors is None or fragment in anchors or leads_somewhere(fragment, anchors):
                continue
            name = "".join(filter(str.isprintable, fragment.strip()))
            detail = NO_ANCHOR + name
            yield finding("fragment", f"{site.url(target)}#{name}", detail, page.url, text)
