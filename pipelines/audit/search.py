"""Faults in what a site tells search engines: canonical links, hreflang and XML sitemaps."""

from collections.abc import Iterator

from webweft.pipelines.audit.destinations import Destination, Destinations
from webweft.pipelines.audit.kinds import Finding, finding
from webweft.pipelines.audit.languages import is_language
from webweft.pipelines.items import SITEMAP_FAULT, Outcome
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index


def search_problems(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    # On a staging site every page is noindex, and that is no fault of the links between them.
    is_staging = bool(site.first_page and site.first_page.noindex)
    for page in site.pages():
        if not page.is_variant:
            yield from _canonical(site, destinations, page, is_staging)
            yield from _hreflang(site, destinations, page)
    yield from _sitemaps(site, destinations, is_staging)


def _canonical(
    site: MapContents, destinations: Destinations, page: MapRow, is_staging: bool
) -> Iterator[Finding]:
    targets = list(dict.fromkeys(t for t, _ in site.versions_of(page, "canonical")))
    for target in targets:
        row = site.rows.get(target)
        fault = _not_there(destinations.get(target))
        if not fault and row and row.content and row != page:
            if _leads_back(site, row, page):
                fault = "canonical links lead from it back to this page"
            elif row.noindex and not is_staging:
                fault = "it is noindex"
            elif (onward := site.canonical_of(row)) in site.rows and onward != target:
                fault = f"it names {site.url(onward or 0)} as canonical in its turn"
        if row and row.outcome == Outcome.BLOCKED:
            fault = "robots.txt blocks it"
        if not fault and target != targets[0]:
            fault = f"the page also names {site.url(targets[0])} as canonical"
        if fault:
            yield finding("canonical", site.url(target), fault, page.url)


def _leads_back(site: MapContents, row: MapRow | None, page: MapRow) -> bool:
    passed = set()
    while row and row.content and row.number not in passed and row != page:
        passed.add(row.number)
        row = site.rows.get(site.canonical_of(row) or 0)
    return row == page


def _hreflang(site: MapContents, destinations: Destinations, page: MapRow) -> Iterator[Finding]:
    for target, language in site.versions_of(page, "hreflang"):
        row = site.rows.get(target)
        faults = [_not_there(destinations.get(target))]
        if row and row.noindex and not page.noindex:
            faults.append("it is noindex")
        if not is_language(language):
            faults.append(f"{language!r} is no language code, as en or de-AT is")
        # A copy has the links of its original, to which they return.
        is_original = site.canonical_of(page) in (None, page.number)
        if is_original and row and row.content and not faults[0] and row != page:
            returned = [destinations.end_of(back) for back, _ in site.versions_of(row, "hreflang")]
            if without_index(page.url) not in map(without_index, map(site.url, returned)):
                faults.append("it has no hreflang link back to this page")
        for fault in filter(None, faults):
            yield finding("hreflang", site.url(target), fault, page.url, language)


def _sitemaps(site: MapContents, destinations: Destinations, is_staging: bool) -> Iterator[Finding]:
    named = {target: source for source, listed in site.listings.items() for target in listed}
    for number, (outcome, detail) in site.checks.items():
        is_faulty = (detail or "").startswith(SITEMAP_FAULT)
        # What answers at /sitemap.xml need be no sitemap, unless something says that it is.
        if detail and is_faulty and (number in named or outcome == Outcome.FILE):
            index = site.url(named[number]) if number in named else None
            yield finding("sitemap", site.url(number), detail.removeprefix(SITEMAP_FAULT), index)
    for source, listed in site.listings.items():
        for row in filter(None, map(site.rows.get, listed)):
            if fault := _unfit_for_sitemap(site, row, destinations.get(row.number), is_staging):
                yield finding("sitemap", row.url, f"it is listed, but {fault}", site.url(source))


def _unfit_for_sitemap(
    site: MapContents, row: MapRow, destination: Destination | None, is_staging: bool
) -> str | None:
    if row.outcome == Outcome.BLOCKED:
        return "robots.txt blocks it"
    if destination and destination.hops and destination.outcome != Outcome.BROKEN:
        return f"redirects to {site.url(destination.end)}"
    if not row.content:
        return None
    if row.noindex and not is_staging:
        return "is noindex"
    canonical = site.canonical_of(row)
    is_other = canonical in site.rows and canonical != row.number
    return f"names {site.url(canonical or 0)} as canonical" if is_other else None


def _not_there(destination: Destination | None) -> str | None:
    if not destination:
        return None
    if destination.hops or destination.outcome == Outcome.REDIRECT:
        return "it redirects"
    return destination.detail if destination.outcome == Outcome.BROKEN else None
