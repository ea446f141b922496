"""Find the live site that a preview server stands for."""

from contextlib import suppress

from webweft.crawlers.parsing.urls import origin_of, path_of
from webweft.crawlers.parsing.xml_sitemaps import Listing
from webweft.crawlers.sitemap.listings import ServedSitemaps
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.renaming import NO_BASE, base_among
from webweft.crawlers.sitemap.start_page import StartPage
from webweft.pipelines.addresses import is_loopback


async def live_site(options: Options, start: StartPage, sitemaps: ServedSitemaps) -> str | None:
    """Return the live URL of the mapped folder, or None if the site is not a preview.

    That is the `base` argument. On loopback, it is otherwise inferred from the start page's
    canonical link, or else from the sitemap.
    """
    origin, folder = origin_of(start.entry.url), start.facts.folder
    linked = [start.entry.url, *start.parsed.targets]
    content = start.parsed.visit.content
    canonical = content.canonical if content else None
    if options.base == NO_BASE:
        return None
    if base := options.base:
        # A live host that is named alone has the same folders, if the page says so.
        with_folder = f"{base[:-1]}{folder}"
        has_folder = any(url.startswith(with_folder) for url in (canonical or "", *linked))
        return with_folder if has_folder and path_of(base) == "/" else base
    if not is_loopback(origin.host) or options.urls:
        return None
    top = f"{origin}{folder}"
    paths = {"", *(url.removeprefix(top) for url in linked if url.startswith(top))}
    live_urls = [canonical] if canonical else []
    if not live_urls and options.max_depth is None:
        live_urls = await _listed_pages(sitemaps, top)
    with suppress(ValueError):  # A canonical link may be an invalid URL.
        if not any(is_loopback(origin_of(url).host) for url in live_urls):
            return base_among(live_urls, paths)
    return None


async def _listed_pages(sitemaps: ServedSitemaps, top: str) -> list[str]:
    """Return the pages of the site's first sitemap, which may be named by an index."""
    origin = origin_of(top)
    urls = await sitemaps.named(origin) or [f"{origin}/sitemap.xml", f"{top}sitemap.xml"]
    listing = await _first_listing(sitemaps, urls, top)
    if listing and listing.is_index:
        listing = await _first_listing(sitemaps, listing.urls, top)
    return listing.urls if listing and not listing.is_index else []


async def _first_listing(sitemaps: ServedSitemaps, urls: list[str], top: str) -> Listing | None:
    """Read the first of these sitemaps. One on the live host is looked for on the preview."""
    origin, first = origin_of(top), urls[0]
    if origin_of(first) == origin:
        candidates = [url for url in urls[:2] if origin_of(url) == origin]
    else:
        candidates = [f"{origin}{path_of(first)}", top + first.rpartition("/")[2]]
    for url in candidates:
        listing = await sitemaps.peek(url)
        if isinstance(listing, Listing) and listing.urls:
            return listing
    return None
