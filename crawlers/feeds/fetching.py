"""Make one poll, from the request to the parsed feed.

Nothing here needs the store or the planner, so any node of a cluster can do it.
"""

import asyncio
import hashlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus

import msgspec
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import (
    NO_RESPONSE,
    AddressRefused,
    Disallowed,
    Halted,
    HostBackingOff,
)
from webweft.crawlers.download.fetch import Redirects, build_request
from webweft.crawlers.feeds.lists import FeedAddress
from webweft.crawlers.feeds.pages import PageLoader, Unreadable
from webweft.crawlers.feeds.parsers import Parsers
from webweft.crawlers.feeds.sources import Reading, SourceReader, Unrecognised, Watch, is_sitemap
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.parsing.feeds.discovery import advertised_feeds
from webweft.crawlers.parsing.feeds.document import Document, NotAFeed, WebPage
from webweft.crawlers.parsing.feeds.jobs import FeedJob
from webweft.crawlers.parsing.headers import (
    ACCESS_DENIED,
    BACK_OFF_STATUSES,
    PERMANENT_REDIRECTS,
    describe_status,
    http_date,
    redirect_target,
)
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.urls import WEB, Origin
from webweft.pipelines.store.feeds.reader import Fault
from webweft.pipelines.store.feeds.secret_urls import Certainty, without_secrets

CLOCK_SKEW = 300  # Seconds by which two correct clocks may differ.
_MAX_AGE = re.compile(rb'(?:^|[\s,])max-age\s*=\s*"?(\d+)', re.IGNORECASE)
_UNCACHED = re.compile(rb"no-(?:cache|store)(?!\s*=)", re.IGNORECASE)

ACCEPT = (
    "application/atom+xml, application/rss+xml, application/feed+json,"
    " application/xml;q=0.9, text/xml;q=0.9, */*;q=0.8"
)
MAX_POLLS = 200  # The most polls in progress at once, which bounds sockets and memory.
TIMEOUTS_TO_PARSE = 2  # A feed's parser gets this many times DOWNLOAD_TIMEOUT.
_BLOCKED = (*ACCESS_DENIED, 502, 504)  # A proxy or a list of addresses may be the cause.
_LAST_TAG = re.compile(rb"(?:</(?:\w+:)?(?:rss|feed|rdf)\s*>|})\s*\Z", re.IGNORECASE)
_FAULTS: dict[type, Fault] = {
    AddressRefused: Fault.REFUSED,
    HostBackingOff: Fault.NOT_ASKED,
    Disallowed: Fault.DISALLOWED,
    Unrecognised: Fault.UNRECOGNISED,
}
_ABSENT = (401, 403, 404, 410)
_NO_BODY = "-"  # In place of a digest, so that the next body is parsed whatever it is.
_ACCEPT_A_PAGE = "text/html, application/xhtml+xml, application/xml;q=0.9, */*;q=0.8"


@dataclass(frozen=True, slots=True)
class CacheHeaders:
    """What a response's headers say about when and how to request it again."""

    etag: str = ""
    modified: str = ""
    fresh_for: float = 0  # Seconds.
    from_the_future: bool = False  # Such a server answers 304 until that date has come.
    sent: float | None = None  # The time by the server's clock.


@dataclass(frozen=True, slots=True)
class PollRequest:
    """All that is needed to request a feed."""

    address: FeedAddress
    validators: dict[str, str] = field(default_factory=dict)  # As request headers.
    known_body: str = ""  # The digest of a body that need not be parsed again.
    may_be_page: bool = False  # Whether a web page may be searched for the feed it advertises.
    keep_alive: bool = False
    page: str = ""  # The page that advertised this feed, earlier in the same poll.
    refusal: str = ""  # How the server told us to wait, earlier in the same poll.
    watch: Watch | None = None  # None if it must be a feed.
    obeys_robots: bool = False  # It is known to be no feed.


class PollSuccess(msgspec.Struct, frozen=True, tag=True):
    """The result of a poll that reached the feed, or a page that advertises it."""

    time: float
    address: FeedAddress  # Where to poll next time.
    caching: CacheHeaders = msgspec.field(default_factory=CacheHeaders)
    body: str = ""  # The body's digest. A 304 has none.
    document: Document | None = None  # None if nothing has changed.
    page: str = ""  # The page that was requested, if it advertised this feed.
    is_advertised: bool = False  # Only that page has been fetched so far.
    snapshot: bytes = b""  # What to remember of a source that is no feed.


class PollFailure(msgspec.Struct, frozen=True, tag=True):
    """The result of a poll that got no feed."""

    time: float
    fault: Fault
    reason: str
    origin: Origin  # The last that was requested.
    may_be_ours: bool = False  # Whether another machine might have fared better.
    is_absent: bool = False  # The server answered, and has no feed for us there.


PollResult = PollSuccess | PollFailure


class Fetcher:
    """Turns a `PollRequest` into a Scrapy request, and its response into a `PollResult`."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        timeout = crawler.settings.getfloat("DOWNLOAD_TIMEOUT")
        self.parsers = Parsers(TIMEOUTS_TO_PARSE * timeout)
        self.loader = PageLoader(crawler)
        self._sources = SourceReader(crawler, self.parsers, self.loader)
        self._max_redirects = crawler.settings.getint("REDIRECT_MAX_TIMES")
        self._now = pacing_of(crawler).now
        # Names are looked up in the default threads, of which a few dead domains would take all.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_POLLS))
        crawler.signals.connect(self.parsers.close, signals.spider_closed)

    def request(self, poll_request: PollRequest) -> Request:
        address = poll_request.address
        headers = {"Accept": _ACCEPT_A_PAGE if poll_request.obeys_robots else ACCEPT}
        if not poll_request.keep_alive:
            headers["Connection"] = "close"
        login = address.login_name
        for origin, authorization in address.authorization().items():
            credentials_of(self._crawler).keep(origin, str(login), authorization)
        return build_request(
            address.shown,
            headers=headers | poll_request.validators,
            secret_url=address.url,
            login=login,
            redirects=Redirects(),
            dont_obey_robotstxt=not poll_request.obeys_robots,  # A feed is there to be polled.
            dont_retry=True,  # The schedule decides when to try again.
            longest_hold=20 * 60,  # A poll that was put off would only meet the redirect again.
        )

    def failure(
        self, poll_request: PollRequest, request: Request, error: BaseException
    ) -> PollFailure:
        """Return the result of a request that got no response."""
        here = poll_request.address.at(request.meta["secret_url"])
        return _failure(poll_request, here, _FAULTS.get(type(error), Fault.PASSING), str(error))

    async def read(self, poll_request: PollRequest, response: Response) -> PollResult:
        redirects = response.meta["redirects"]
        status = response.status
        here = poll_request.address.at(response.meta["secret_url"])
        # The feed has moved only as far as every redirect has been permanent.
        temporary = (hop for hop in redirects if hop.status not in PERMANENT_REDIRECTS)
        settled = next(temporary, response)
        home = poll_request.address.at(settled.meta["secret_url"])
        now = time.time()
        caching = read_caching(response.headers, self._now())
        if status == HTTPStatus.NOT_MODIFIED and poll_request.validators:
            return PollSuccess(now, home, caching)
        if not 200 <= status < 300:
            fault, reason = self._fault_of(response, here, at_home=settled is response)
            return _failure(
                poll_request,
                here,
                fault,
                reason,
                may_be_ours=status in _BLOCKED,
                is_absent=status in _ABSENT,
            )
        body = response.body
        if "partial" in response.flags and not _LAST_TAG.search(body[-100:]):
            # The connection may have closed early, and a 304 would keep the rest away.
            caching = replace(caching, etag="", modified="")
            body = _without_open_cdata(body)
        digest = hashlib.sha256(body).hexdigest()[:32]
        if digest == poll_request.known_body:
            return PollSuccess(now, home, caching, digest)
        try:
            found = await self._parse(response, body, poll_request, here)
        except Halted:
            raise
        except NotAFeed as error:
            return _failure(poll_request, here, Fault.NOT_A_FEED, f"it is {error}", is_absent=True)
        except (Unreadable, *NO_RESPONSE) as error:
            fault = _FAULTS.get(type(error), Fault.PASSING)
            # A wall may be for this machine only, and another may have a browser.
            return _failure(poll_request, here, fault, str(error), may_be_ours=True)
        if isinstance(found, str):
            page = poll_request.address.shown
            return PollSuccess(now, here.at(found), page=page, is_advertised=True)
        document, snapshot = found
        if document.must_refetch:
            caching, digest = replace(caching, etag="", modified=""), _NO_BODY
        return PollSuccess(
            now, home, caching, digest, document, poll_request.page, snapshot=snapshot
        )

    async def _parse(
        self, response: Response, body: bytes, poll_request: PollRequest, here: FeedAddress
    ) -> Reading | str:
        """Return the parsed source, or the URL of the feed that a page advertises."""
        watch = poll_request.watch
        if not (watch and (here.selector or is_sitemap(response))):
            content_type = (response.headers.get(b"Content-Type") or b"").decode("latin-1")
            body = here.mask(poll_request.address.mask(body))
            job = FeedJob(body, without_secrets(here.url, Certainty.NAMED), content_type)
            try:
                document = (await self.parsers.do(job)).document
                assert document
                return Reading(document, b"")
            except WebPage:
                if not (watch or poll_request.may_be_page):
                    raise
            with suppress(TooComplex):
                # With the secret in its URL, since a relative link keeps the path.
                if poll_request.may_be_page and (
                    feeds := advertised_feeds(response.body, here.url, response.headers)
                ):
                    return feeds[0]
        if not watch:
            raise NotAFeed("not a feed, and advertises none")
        robots = self._crawler.get_downloader_middleware(RobotsMiddleware)
        if robots and not poll_request.obeys_robots:  # Only its response showed that it is no feed.
            for hop in (*response.meta["redirects"], response):
                await robots.process_request(build_request(hop.url))
        return await self._sources.read(response, here, watch)

    def _fault_of(self, response: Response, here: FeedAddress, at_home: bool) -> tuple[Fault, str]:
        """Return the fault and the reason for a status that is no success.

        `at_home` says that no temporary redirect led here, so a 410 speaks for the feed itself.
        """
        try:
            target = redirect_target(response, here.url)
        except ValueError:
            return Fault.PASSING, "it redirects to an invalid URL"
        if target and target.startswith(WEB):
            return Fault.PASSING, f"it redirects over {self._max_redirects} times"
        if target:
            return Fault.REFUSED, "it redirects to a URL that is not http or https"
        reason = f"it answers {describe_status(response.status)}"
        if response.status in BACK_OFF_STATUSES:
            return Fault.BACK_OFF_STATUSES, reason
        if response.status == HTTPStatus.GONE and at_home:
            return Fault.GONE, reason
        return Fault.PASSING, reason


def read_caching(headers: Headers, now: float) -> CacheHeaders:
    """Read the validators and the freshness lifetime from a response's headers.

    >>> read_caching(Headers({"Cache-Control": "public, max-age=600", "Age": "100"}), 0).fresh_for
    500.0
    """
    sent = _date(headers, b"Date") or now
    control = b",".join(headers.getlist(b"Cache-Control"))
    if _UNCACHED.search(control):
        lifetime = 0.0
    elif max_age := _MAX_AGE.search(control):
        lifetime = min(float(max_age[1]), 2**31)  # As RFC 9111 says, in section 1.2.2.
    else:
        lifetime = (_date(headers, b"Expires") or sent) - sent
    age = (headers.get(b"Age") or b"").strip()
    return CacheHeaders(
        etag=_validator(headers, b"ETag"),
        modified=_validator(headers, b"Last-Modified"),
        fresh_for=max(0.0, lifetime - (float(age) if age.isdigit() else 0)),
        from_the_future=(_date(headers, b"Last-Modified") or 0) > min(sent, now) + CLOCK_SKEW,
        sent=_date(headers, b"Date"),
    )


def _date(headers: Headers, name: bytes) -> float | None:
    return http_date(headers.get(name) or b"")


def _validator(headers: Headers, name: bytes) -> str:
    """Return a header's value exactly as it came, or "" if it cannot be sent back that way."""
    value = (headers.get(name) or b"").decode("latin-1").strip()
    return value if value.isascii() and value.isprintable() and len(value) < 1000 else ""


def _without_open_cdata(body: bytes) -> bytes:
    """Cut off a CDATA section that never closes.

    A closing tag that it quotes would make half of an item pass for a whole feed.
    """
    start = body.rfind(b"<![CDATA[")
    return body[:start] if start > body.rfind(b"]]>") else body


def _failure(
    poll_request: PollRequest,
    here: FeedAddress,
    fault: Fault,
    reason: str,
    may_be_ours: bool = False,
    is_absent: bool = False,
) -> PollFailure:
    if poll_request.page:
        fault = Fault.PASSING if fault is Fault.GONE else fault
        reason = f"the feed that it advertises: {reason}"
    return PollFailure(time.time(), fault, reason, here.origin, may_be_ours, is_absent)
