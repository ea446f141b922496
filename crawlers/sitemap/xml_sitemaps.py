"""Finding the pages that a site's XML sitemaps list."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable

from scrapy.crawler import Crawler

from webweft.crawlers.download.errors import NO_REPLY, Disallowed, Halted, TooLarge
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import Origin, identity
from webweft.crawlers.parsing.xml_sitemaps import Listing, read_sitemap, web_urls
from webweft.crawlers.sitemap.checking import check_of_error, check_of_reply
from webweft.pipelines.items import SITEMAP_FAULT, Check, Lead, Outcome
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.writer import write_checks, write_listing

logger = logging.getLogger(__name__)

MAX_SITEMAPS = 10_000
MAX_BYTES = 52_428_800  # The protocol's own limit.


class ServedSitemaps:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._peeked: dict[str, Listing | Check] = {}

    async def named(self, origin: Origin) -> list[str]:
        robots = self._crawler.get_downloader_middleware(RobotsMiddleware)
        return web_urls(await robots.sitemaps(origin), f"{origin}/") if robots else []

    async def peek(self, url: str) -> Listing | Check:
        """It is kept for `read`."""
        listing = self._peeked[url] = await self.read(url)
        return listing

    async def read(self, url: str) -> Listing | Check:
        return self._peeked.pop(url, None) or await _read(self._crawler, url)


async def listed_leads(
    run: ActiveRun,
    scope: Scope,
    robots_url: str,
    named: list[str],
    usual: list[str],
    read: Callable[[str], Awaitable[Listing | Check]],
    rename: Callable[[str], str],
) -> AsyncIterator[Lead]:
    """Read the sitemaps that robots.txt names, or else the usual, and record what they list."""
    named = list(map(rename, named))
    write_listing(run, robots_url, list(map(identity, named)))
    line = deque(dict.fromkeys(named or usual))
    seen = set(line)
    for _ in range(MAX_SITEMAPS):
        if not line:
            return
        url = line.popleft()
        listing = await read(url)
        if isinstance(listing, Check):
            write_checks(run, [listing])  # It is a problem only if something names it.
            continue
        listing = listing._replace(urls=list(map(rename, listing.urls)))
        if listing.fault:
            write_checks(run, [Check(identity(url), Outcome.FILE, SITEMAP_FAULT + listing.fault)])
        if listing.is_index:
            write_listing(run, identity(url), list(map(identity, listing.urls)))
            line.extend(child for child in dict.fromkeys(listing.urls) if child not in seen)
            seen.update(listing.urls)
        else:
            leads = [Lead(identity(page), page, identity(url)) for page in listing.urls]
            leads = [lead for lead in leads if lead.url in scope]
            write_listing(run, identity(url), [lead.url for lead in leads])
            for lead in leads:
                yield lead
    if line:
        logger.warning("Only the first %s sitemaps were read", f"{MAX_SITEMAPS:,}")


async def _read(crawler: Crawler, url: str) -> Listing | Check:
    limit = max(MAX_BYTES, crawler.settings.getint("DOWNLOAD_MAXSIZE"))
    try:
        reply = await fetch(url, redirects=Redirects(), body_types=None, download_maxsize=limit)
    except Halted:
        raise
    except TooLarge as error:
        return _past_limit(url, error)
    except NO_REPLY as error:
        return check_of_error(url, error, ours=isinstance(error, Disallowed))
    if reply.status >= 300:
        return check_of_reply(url, [reply], ours=True)
    try:
        listing = read_sitemap(reply.body, reply.url, limit)
    except TooComplex as error:
        return _past_limit(url, error)
    return listing or unreadable(url)


def unreadable(url: str) -> Check:
    return Check(identity(url), Outcome.SKIPPED, f"{SITEMAP_FAULT}it cannot be read as a sitemap")


def _past_limit(url: str, error: Exception) -> Check:
    logger.warning("The sitemap %s was not read: %s", url, error)
    return Check(identity(url), Outcome.UNREACHABLE, str(error))
