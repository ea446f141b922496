"""Finding the pages that a site's XML sitemaps list."""

import logging
from collections import deque
from collections.abc import AsyncIterator

from scrapy.crawler import Crawler

from webweft.crawlers.download.errors import NO_REPLY, Disallowed, Halted, TooLarge
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import identity, origin_of
from webweft.crawlers.parsing.xml_sitemaps import Listing, read_sitemap, web_urls
from webweft.crawlers.sitemap.checking import check_of_error, check_of_reply
from webweft.pipelines.items import SITEMAP_FAULT, Check, Lead, Outcome
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.writer import write_checks, write_listing

logger = logging.getLogger(__name__)

MAX_SITEMAPS = 10_000
MAX_BYTES = 52_428_800  # The protocol's own limit.


async def listed_leads(crawler: Crawler, run: ActiveRun, scope: Scope) -> AsyncIterator[Lead]:
    """Read the sitemaps that robots.txt names, or else /sitemap.xml, and record what they list."""
    origin = origin_of(scope.home)
    robots = crawler.get_downloader_middleware(RobotsMiddleware)
    named = web_urls(await robots.sitemaps(origin), f"{origin}/") if robots else []
    write_listing(run, f"{origin}/robots.txt", list(map(identity, named)))
    line = deque(dict.fromkeys(named or [f"{origin}/sitemap.xml"]))
    seen = set(line)
    for _ in range(MAX_SITEMAPS):
        if not line:
            return
        url = line.popleft()
        listing = await _read(crawler, url)
        if isinstance(listing, Check):
            write_checks(run, [listing])  # It is a problem only if something names it.
            continue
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
    unreadable = f"{SITEMAP_FAULT}it cannot be read as a sitemap"
    return listing or Check(identity(url), Outcome.SKIPPED, unreadable)


def _past_limit(url: str, error: Exception) -> Check:
    logger.warning("The sitemap %s was not read: %s", url, error)
    return Check(identity(url), Outcome.UNREACHABLE, str(error))
