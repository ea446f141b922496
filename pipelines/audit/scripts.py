"""Problems with what a site's scripts do, and with what only they do."""

from collections.abc import Iterator

from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.kinds import Finding, finding
from webweft.pipelines.items import SCRIPT_FAILED
from webweft.pipelines.store.sitemap.contents import MapContents


def script_problems(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    for row in site.rows.values():
        if row.detail and row.detail.startswith(SCRIPT_FAILED):
            yield finding("script_error", row.url, row.detail.removeprefix(SCRIPT_FAILED))
    for page, scripts in site.scripts.items():
        if scripts["errors"]:
            yield finding("script_error", site.url(page), "; ".join(scripts["errors"]))
    if not site.scripts:
        return
    by_script: set[int] = set()
    in_html = {destinations.end_of(number) for number, row in site.rows.items() if not row.found_on}
    for row in site.pages():
        added = set(site.scripts.get(row.number, {}).get("links", ()))
        written = set(site.link_list(row.links).targets) - added
        by_script |= set(map(destinations.end_of, added)) - {row.number}
        in_html |= set(map(destinations.end_of, written)) - {row.number}
    for row in site.pages():
        if row.number in by_script and row.number not in in_html and not row.is_variant:
            yield finding("needs_script", row.url, "only links that scripts add lead to it")
