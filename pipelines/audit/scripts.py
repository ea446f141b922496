"""Problems with what a site's scripts do, and with what only they do."""

from collections.abc import Iterator

from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.kinds import Finding, finding
from webweft.pipelines.items import SCRIPT_FAILED
from webweft.pipelines.store.sitemap.contents import MapContents


def script_problems(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    for row in site.rows_where(f"detail GLOB '{SCRIPT_FAILED}*'"):
        yield finding("script_error", row.url, (row.detail or "").removeprefix(SCRIPT_FAILED))
    by_script, any_added = site.by_number(), False
    for page, scripts in site.scripts.items():
        if scripts["errors"]:
            yield finding("script_error", site.url(page), "; ".join(scripts["errors"]))
        for end in set(map(destinations.end_of, scripts["links"])) - {page}:
            by_script[end] = any_added = True
    if not any_added:
        return
    for start in site.numbers_where("found_on IS NULL"):
        by_script[destinations.end_of(start)] = False
    for row in site.pages():
        added = site.scripts.get(row.number, {}).get("links", ())
        written = set(site.link_list(row.links).targets).difference(added)
        for end in set(map(destinations.end_of, written)) - {row.number}:
            by_script[end] = False
    for row in site.pages():
        if by_script[row.number] and not row.is_variant:
            yield finding("needs_script", row.url, "only links that scripts add lead to it")
