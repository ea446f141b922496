"""Find the pages that are listed rather than linked: by XML sitemaps, or by the `urls` argument."""

import logging
import re
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from scrapy.crawler import Crawler

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_RESPONSE, Disallowed, Halted, TooLarge
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.parsing.headers import deserves_final_retry
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import WEB, Origin, identity, resolve, to_request
from webweft.crawlers.parsing.xml_sitemaps import Listing, read_sitemap, web_urls
from webweft.crawlers.sitemap.assets import check_of_error, check_of_response
from webweft.crawlers.sitemap.probes import AppRoutes
from webweft.pipelines.addresses import is_local
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.inputs.table import is_json, read_table
from webweft.pipelines.items import LIMIT, SITEMAP_FAULT, Check, FrontierEntry, Outcome
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, choose_run
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.writer import write_checks, write_listing, write_translations

logger = logging.getLogger(__name__)
MAX_SITEMAPS = 10_000
MAX_BYTES = 52_428_800  # The protocol's own limit.

_DESTINATION_COLUMNS = ("new", "to", "target", "destination")
_COLUMNS = (
    Column("url", ("old_url", "source_url", "old", "from", "source", "address"), from_web=True),
    Column(
        "expected",
        (*_DESTINATION_COLUMNS, *(f"{name}_url" for name in ("expected", *_DESTINATION_COLUMNS))),
        False,
        from_web=True,
    ),
)
_ANY_SITE = "http://site.invalid/"
_OPENS_A_URL = re.compile(r"(?i)https?://|/")
_BARE_HOST = re.compile(r"(?i)(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?/")
_SECOND_URL = re.compile(r"(?i)(?:[\t ]|(?<![?=&])[,;|])[\"' ]*(?:https?://|/)")
_SECOND_COLUMN = re.compile(r"\s(?:https?:/)?/|\t|,http")  # A sign of one even within a query.


async def listed_entries(
    run: ActiveRun,
    scope: Scope,
    robots_url: str,
    named: list[str],
    usual: list[str],
    read: Callable[[str], Awaitable[Listing | Check]],
    rename: Callable[[str], str],
    apps: AppRoutes | None = None,
) -> AsyncIterator[FrontierEntry]:
    """Read a site's sitemaps, store what they list, and yield an entry for each page in scope.

    The sitemaps are those that robots.txt has `named`, or else the `usual` ones. `read` gives a
    sitemap's listing or the reason why it has none, and `rename` is applied to each listed URL.
    """
    named = list(map(rename, named))
    write_listing(run, robots_url, list(map(identity, named)))
    queue = deque(dict.fromkeys(named or usual))
    seen = set(queue)
    for _ in range(MAX_SITEMAPS):
        if not queue:
            return
        url = queue.popleft()
        listing = await read(url)
        if isinstance(listing, Check):
            write_checks(run, [listing])  # It is a problem only if something names it.
            continue
        listing = listing._replace(urls=list(map(rename, listing.urls)))
        if faults := "; ".join(filter(None, [listing.fault, *listing.lapses])):
            write_checks(run, [Check(identity(url), Outcome.FILE, SITEMAP_FAULT + faults)])
        if listing.is_index:
            write_listing(run, identity(url), list(map(identity, listing.urls)))
            queue.extend(child for child in dict.fromkeys(listing.urls) if child not in seen)
            seen.update(listing.urls)
        else:
            entries = [await _frontier_entry(page, identity(url), apps) for page in listing.urls]
            # The audit reports the URLs that can work for no visitor.
            kept = [entry.url for entry in entries if entry.url in scope or is_local(entry.url)]
            write_listing(run, identity(url), [*kept, *listing.not_on_the_web])
            entries += _store_translations(run, identity(url), listing, rename)
            for entry in entries:
                if entry.url in scope:
                    yield entry
    reason = f"{LIMIT}only {MAX_SITEMAPS:,} sitemaps are read"
    write_checks(run, [Check(identity(url), Outcome.UNREACHABLE, reason) for url in queue])


def _store_translations(
    run: ActiveRun, sitemap: str, listing: Listing, rename: Callable[[str], str]
) -> list[FrontierEntry]:
    """Store a sitemap's hreflang links, and return an entry for each target that it lacks."""
    links = defaultdict(list)
    unlisted = {}
    listed = set(listing.urls) if listing.translations else set()
    for page, href, language in listing.translations:
        target = rename(href)
        links[identity(rename(page))].append((identity(target), language, sitemap))
        if target not in listed:
            unlisted[target] = FrontierEntry(identity(target), to_request(target), sitemap)
    write_translations(run, links)
    return list(unlisted.values())


async def _frontier_entry(page: str, sitemap: str, apps: AppRoutes | None) -> FrontierEntry:
    url = identity(page)
    request_url, _, fragment = page.partition("#")
    if apps and (route := await apps.route(url, fragment)):
        url = request_url = route[0]
    return FrontierEntry(url, request_url, sitemap)


def unreadable(url: str) -> Check:
    """Return the check of a URL whose body is not a sitemap."""
    return Check(identity(url), Outcome.SKIPPED, f"{SITEMAP_FAULT}it cannot be read as a sitemap")


class ServedSitemaps:
    """Fetches a site's XML sitemaps from its server."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._prefetched: dict[str, Listing | Check] = {}

    async def named(self, origin: Origin) -> list[str]:
        """Return the sitemaps that an origin's robots.txt names."""
        robots = self._crawler.get_downloader_middleware(RobotsMiddleware)
        return web_urls(await robots.sitemaps(origin), f"{origin}/") if robots else []

    async def peek(self, url: str) -> Listing | Check:
        """Read a sitemap ahead of its turn, and keep the result for `read`."""
        if url not in self._prefetched:
            self._prefetched[url] = await _fetch_sitemap(self._crawler, url)
        return self._prefetched[url]

    async def read(self, url: str) -> Listing | Check:
        """Return what a sitemap lists, or a check that says why it could not be read."""
        found = self._prefetched.pop(url, None) or await _fetch_sitemap(self._crawler, url)
        if isinstance(found, Check) and deserves_final_retry(found.status, found.detail):
            return await _fetch_sitemap(self._crawler, url)  # The final retry.
        return found


async def _fetch_sitemap(crawler: Crawler, url: str) -> Listing | Check:
    limit = max(MAX_BYTES, crawler.settings.getint("DOWNLOAD_MAXSIZE"))
    try:
        response = await fetch(
            crawler, url, redirects=Redirects(), body_types=None, download_maxsize=limit
        )
    except Halted:
        raise
    except TooLarge as error:
        return _past_limit(url, error)
    except NO_RESPONSE as error:
        return check_of_error(url, error, is_ours=isinstance(error, Disallowed))
    if response.status >= 300:
        check = check_of_response(url, [response], is_ours=True)
        # A server error may hide a whole sitemap, even if nothing names one.
        return check._replace(outcome=Outcome.UNREACHABLE) if response.status >= 500 else check
    try:
        listing = read_sitemap(response.body, response.url, limit)
    except TooComplex as error:
        return _past_limit(url, error)
    if not listing:
        return unreadable(url)
    # A compressed sitemap could not be masked as it arrived.
    mask = credentials_of(crawler).secrets.mask
    return listing._replace(
        urls=list(map(mask, listing.urls)),
        lapses=list(map(mask, listing.lapses)),
        not_on_the_web=list(map(mask, listing.not_on_the_web)),
        translations=[(mask(page), mask(url), code) for page, url, code in listing.translations],
    )


def _past_limit(url: str, error: Exception) -> Check:
    logger.warning("The sitemap %s was not read: %s", url, error)
    return Check(identity(url), Outcome.UNREACHABLE, str(error))


class ListedUrl(NamedTuple):
    """A row of the `urls` list: a URL or a path on the site, and where it should redirect."""

    url: str
    expected: str | None

    def on_site(self, home: str) -> "ListedUrl":
        """Return this row with both of its URLs resolved against the site's home page."""
        return ListedUrl(to_request(resolve(home, self.url)), _identity(home, self.expected))


def read_url_list(name: str, store_path: str) -> list[ListedUrl]:
    """Read the `urls` argument, which names a file or the number of a run. Raises `BadInput`."""
    is_run = name.isdecimal()
    listed = list(_urls_of_run(int(name), store_path) if is_run else _urls_in_file(Source(name)))
    if not listed:
        raise BadInput(f"run {name} has no URLs" if is_run else f"{name} has no URLs")
    return listed


def _urls_of_run(number: int, store_path: str) -> Iterator[ListedUrl]:
    with closing(Store(store_path)) as store:
        site = MapContents(store, choose_run(store, "sitemap", number).id)
        working = {
            row.number: None
            for row in site.rows.values()
            if row.outcome in (Outcome.PAGE, Outcome.FILE) and not row.is_sample
        }
        for url, expected in (site.url_list or working).items():
            yield ListedUrl(site.url(url), site.url(expected) if expected else None)


def _urls_in_file(source: Source) -> Iterator[ListedUrl]:
    if source.read_bytes(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        yield from _urls_in_sitemap(source)
        return
    destinations: dict[str | None, str | None] = {}
    for line, url, expected in _rows(source):
        if url:
            url = _checked_url(source, line, url)
        if expected:
            expected = _checked_url(source, line, expected)
        destination = _identity(_ANY_SITE, expected)
        if destinations.setdefault(_identity(_ANY_SITE, url), destination) != destination:
            raise source.error(line, f"{shown(url)} is listed before, with another `expected`")
        yield ListedUrl(url, expected or None)


def _rows(source: Source) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, URL and expected URL of each row, from a table or a plain list."""
    lines = [(number, text.strip(",;\t ").strip('"')) for number, text in source.lines()]
    lines = [(number, text) for number, text in lines if not text.startswith("#")]
    if is_json(source) or (lines and not _is_url(lines[0][1])):
        table = read_table(source, _COLUMNS)
        yield from zip(table.lines, table["url"], table["expected"], strict=True)
        return
    for number, text in lines:
        if _SECOND_URL.search(text.partition("?")[0]) or _SECOND_COLUMN.search(text):
            raise source.error(number, "it has several columns: begin with the line url,expected")
        yield number, text, ""


def _urls_in_sitemap(source: Source) -> Iterator[ListedUrl]:
    try:
        listing = read_sitemap(source.read_bytes(), _ANY_SITE, MAX_BYTES)
    except TooComplex as error:
        raise BadInput(f"{source.name} is past a limit: {error}") from None
    if not listing:
        raise BadInput(f"{source.name} is markup, but no XML sitemap")
    if listing.is_index:
        raise BadInput(f"{source.name} is an index of sitemaps: give one that it names")
    if listing.fault and "&" not in listing.fault:
        raise BadInput(f"{source.name} is damaged: {listing.fault}")
    return (ListedUrl(url.removeprefix(_ANY_SITE[:-1]), None) for url in listing.urls)


def _is_url(text: str) -> bool:
    return bool(_OPENS_A_URL.match(text) or _BARE_HOST.match(text))


def _checked_url(source: Source, line: int, text: str) -> str:
    url = f"//{text}" if _BARE_HOST.match(text) else text
    try:
        if _is_url(text) and resolve(_ANY_SITE, url).startswith(WEB):
            return url
    except ValueError:
        pass
    raise source.error(line, f"{shown(text)} is neither a web URL nor a path that begins with /")


def _identity(home: str, url: str | None) -> str | None:
    return identity(resolve(home, url)) if url else None
