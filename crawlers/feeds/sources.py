"""Read a source that is no feed, a web page or a sitemap, into the document that a feed gives."""

import asyncio
import heapq
import re
import time
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.analysis.polling.policy import DAY
from webweft.crawlers.download.browser.pool import NoBrowser
from webweft.crawlers.download.errors import NO_RESPONSE, Halted
from webweft.crawlers.feeds.lists import FeedAddress
from webweft.crawlers.feeds.pages import LoadedPage, PageLoader, Unreadable
from webweft.crawlers.feeds.parsers import Parsers
from webweft.crawlers.parsing.feeds.document import Document, Item, NotAFeed
from webweft.crawlers.parsing.feeds.jobs import (
    MAX_NEW_URLS,
    PageJob,
    PageMemory,
    PageReading,
    SitemapJob,
    SitemapReading,
)
from webweft.crawlers.parsing.headers import HTML, media_type
from webweft.pipelines.items import SourceKind
from webweft.pipelines.store.feeds.secret_urls import Certainty, without_secrets

SECOND_LOOK_SECONDS = 1.1  # So that a clock which shows seconds has moved.
MAX_SITEMAPS = 20  # Of one index.
_HASH_BYTES = 8
_FIRST_TAG = re.compile(rb"(?s)<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([\w.-]+)")


@dataclass(frozen=True, slots=True)
class Watch:
    """What it takes to read a source that is, or may be, no feed."""

    kind: SourceKind | None = None  # None until a poll has succeeded.
    memory: bytes = b""
    render: str = "auto"
    has_lasted: bool = False  # The last polls did not recognise it.


class Unrecognised(Unreadable):
    """The source answered, with something other than what it had."""


class Reading(NamedTuple):
    document: Document
    memory: bytes


class _ChildSitemap(msgspec.Struct, array_like=True):
    lastmod: str = ""
    validators: dict[str, str] = {}
    count: int = 0
    read_at: float = 0  # 0 if it was listed at the first poll, and has yet to be read.


class _SitemapMemory(msgspec.Struct):
    known: bytes = b""
    count: int = 0
    children: dict[str, _ChildSitemap] = {}


def is_sitemap(response: Response) -> bool:
    body = response.body
    tags = filter(None, _FIRST_TAG.findall(body[:8000].replace(b"\0", b"")))
    if body.startswith(b"\x1f\x8b") or next(tags, None) in (b"urlset", b"sitemapindex"):
        return True
    is_plain = media_type(response.headers.get(b"Content-Type")) == "text/plain"
    words = body[:8000].removeprefix(BOM_UTF8).split()[:10] if is_plain else []
    return bool(words) and all(word.startswith((b"http://", b"https://")) for word in words)


class SourceReader:
    """Reads a poll's response, and makes any further requests that it takes."""

    def __init__(self, crawler: Crawler, parsers: Parsers, loader: PageLoader) -> None:
        self._parsers = parsers
        self._loader = loader
        self._max_bytes = crawler.settings.getint("DOWNLOAD_MAXSIZE") or 2**31

    async def read(self, response: Response, address: FeedAddress, watch: Watch) -> Reading:
        """Raises `NotAFeed`, `Unreadable` or one of `NO_RESPONSE`."""
        if watch.kind in (None, SourceKind.SITEMAP) and is_sitemap(response):
            return await self._read_sitemap(response, address, watch)
        if watch.kind is SourceKind.SITEMAP:
            raise Unrecognised("it is no longer a sitemap")
        media = media_type(response.headers.get(b"Content-Type"))
        if media != "text/plain" and not (media in (*HTML, "") and b"<" in response.body):
            raise NotAFeed("not a feed, a sitemap or a web page")
        try:
            return await self._read_page(response, address, watch)
        except NoBrowser as error:
            raise Unreadable(f"it needs a browser: {error}") from None

    async def _read_page(self, response: Response, address: FeedAddress, watch: Watch) -> Reading:
        memory = msgspec.msgpack.decode(watch.memory, type=PageMemory) if watch.memory else None
        url, now = _base_url(address), time.time()
        # With no Content-Length, only the loss of its end tag shows that a page was truncated.
        has_end_tag = b"</html>" in response.body.lower()
        if "partial" in response.flags and memory and memory.has_end_tag and not has_end_tag:
            raise Unreadable("it breaks off")

        async def interpret(*looks: LoadedPage) -> PageReading:
            last = looks[-1]
            facts = last.title, last.headline, last.trouble
            htmls = [look.html for look in looks]
            job = PageJob(htmls, url, address.selector, *facts, now, memory, watch.has_lasted)
            reading = (await self._parsers.do(job)).page
            assert reading
            return reading

        is_auto = watch.render == "auto"
        render = watch.render == "always" or bool(is_auto and memory and memory.is_rendered)
        page = await self._loader.load(response, address, render=render)
        reading = await interpret(page)
        is_undecided = not reading.document or not (memory or reading.memory.links)
        if is_auto and not render and page.has_scripts and is_undecided:
            with suppress(*(() if page.is_shell else (NoBrowser, Unreadable))):
                rendered = await self._loader.load(response, address, render=True)
                fuller = await interpret(rendered)
                if _shows_more(fuller, reading):
                    page, reading, render = rendered, fuller, True
        if reading.wants_second_look:
            await asyncio.sleep(SECOND_LOOK_SECONDS)
            again = await self._loader.get(address, dont_retry=True)
            reading = await interpret(page, await self._loader.load(again, address, render=render))
        if not reading.document:
            raise Unrecognised(reading.cause)
        reading.memory.is_rendered = render
        reading.memory.has_end_tag = has_end_tag
        reading.document.must_refetch |= render  # What its scripts fetch may have changed.
        return Reading(reading.document, msgspec.msgpack.encode(reading.memory))

    async def _read_sitemap(
        self, response: Response, address: FeedAddress, watch: Watch
    ) -> Reading:
        memory = _SitemapMemory()
        if watch.memory:
            memory = msgspec.msgpack.decode(watch.memory, type=_SitemapMemory)
        hashes_before, count_before = len(memory.known), memory.count
        top = await self._new_urls(response, address, memory)
        readings = [top]
        memory.count = top.count
        if top.children is not None:
            readings = await self._read_children(top.children, address, memory, not watch.kind)
            memory.count = sum(child.count for child in memory.children.values())
        new = (len(memory.known) - hashes_before) // _HASH_BYTES
        items = _newest([item for reading in readings for item in reading.new_items])
        # A news sitemap keeps only two days. Any other has moved if it trades most of its URLs.
        kept = memory.count - new
        has_moved = new > max(2, kept) and 2 * kept < count_before
        is_redesigned = watch.kind and (
            new > MAX_NEW_URLS or (has_moved and not any(each.is_news for each in readings))
        )
        for item in items:
            item.is_backlog |= bool(is_redesigned)
        document = Document(
            "",
            f"{address.origin}/",
            items,
            kind=SourceKind.SITEMAP,
            omitted=max(1, memory.count - len(items)),
            must_refetch=top.children is not None,
            is_redesigned=True if is_redesigned else None,
        )
        return Reading(document, msgspec.msgpack.encode(memory))

    async def _read_children(
        self,
        listed: list[tuple[str, str]],
        index: FeedAddress,
        memory: _SitemapMemory,
        is_first_poll: bool,
    ) -> list[SitemapReading]:
        """Read an index's latest sitemaps, but for those that it says have not changed."""
        before = memory.children
        if is_first_poll:
            before = {url: _ChildSitemap() for url, _ in listed}
        memory.children = {url: before[url] for url, _ in listed if url in before}
        readings = []
        failures = []
        latest = heapq.nlargest(MAX_SITEMAPS, reversed(listed), key=lambda child: child[1])
        for url, lastmod in latest:
            child = before.get(url)
            is_recent = child is not None and 0 <= time.time() - child.read_at < DAY
            if child and is_recent and "T" in lastmod and lastmod == child.lastmod:
                continue
            try:
                validators = child.validators if child and is_recent else {}
                response = await self._loader.get(index.at(url), validators, dont_retry=True)
                if response.status == 304:
                    continue
                reading = await self._new_urls(response, index.at(url), memory)
            except Halted:
                raise
            except (NotAFeed, Unreadable, *NO_RESPONSE) as error:
                failures.append(f"{without_secrets(url)}: {error}")
                continue
            if reading.children is not None:
                failures.append(f"{without_secrets(url)}: it is another index")
                continue
            for item in reading.new_items:
                item.is_backlog = child is not None and not child.read_at
            readings.append(reading)
            validators = _validators_of(response)
            memory.children[url] = _ChildSitemap(lastmod, validators, reading.count, time.time())
        if failures and len(failures) == len(latest):
            raise Unreadable(f"none of its sitemaps can be read. The first is {failures[0]}")
        return readings

    async def _new_urls(
        self, response: Response, address: FeedAddress, memory: _SitemapMemory
    ) -> SitemapReading:
        body = address.mask(response.body)
        job = SitemapJob(body, _base_url(address), self._max_bytes, memory.known)
        reading = (await self._parsers.do(job)).sitemap
        assert reading
        memory.known += reading.new_hashes
        return reading


def _base_url(address: FeedAddress) -> str:
    return without_secrets(address.url, Certainty.NAMED)


def _shows_more(rendered: PageReading, raw: PageReading) -> bool:
    if not rendered.document or not raw.document:
        return bool(rendered.document)
    text, raw_text = rendered.memory.text, raw.memory.text
    return not (text and raw_text) or "".join(text.lines).split() != "".join(raw_text.lines).split()


def _newest(items: list[Item]) -> list[Item]:
    return heapq.nlargest(MAX_NEW_URLS, items, key=lambda item: item.stamp.published or 0)


def _validators_of(response: Response) -> dict[str, str]:
    """Return the ETag. A Last-Modified cannot tell apart two changes in one second."""
    etag = (response.headers.get(b"ETag") or b"").decode("latin-1")
    return {"If-None-Match": etag} if etag.isascii() and etag.isprintable() and etag else {}
