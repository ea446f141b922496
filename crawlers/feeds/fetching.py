"""One poll, from a request to a parsed feed. It needs neither the store nor the planner."""

import asyncio
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.client import responses

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import NO_REPLY, AddressRefused, Halted, HostResting
from webweft.crawlers.download.fetch import build_request
from webweft.crawlers.feeds.address import Address
from webweft.crawlers.feeds.caching import Caching, read_caching
from webweft.crawlers.feeds.parsers import Parsers
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.parsing.feeds.document import Document, NotAFeed, WebPage
from webweft.crawlers.parsing.headers import redirect_target
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.pages import advertised_feeds
from webweft.crawlers.parsing.urls import WEB, Origin, to_request
from webweft.pipelines.store.feeds.state import Fault

ACCEPT = (
    "application/atom+xml, application/rss+xml, application/feed+json,"
    " application/xml;q=0.9, text/xml;q=0.9, */*;q=0.8"
)
AT_ONCE = 200  # Polls that are downloading or waiting to be stored. It bounds sockets and memory.
TIMEOUTS_TO_PARSE = 2
_SHUT_OUT = (401, 403, 407, 451, 502, 504, 511)  # A proxy or a list of addresses may be the cause.
_FAULTS: dict[type, Fault] = {AddressRefused: Fault.REFUSED, HostResting: Fault.NOT_ASKED}


@dataclass(frozen=True, slots=True)
class Ask:
    address: Address
    validators: dict[str, str] = field(default_factory=dict)  # As request headers.
    known_body: str = ""  # The digest of a body that need not be parsed again.
    may_be_page: bool = False
    keep_alive: bool = False
    failed_last_time: bool = False


@dataclass(frozen=True, slots=True)
class Answer:
    time: float
    address: Address  # Where to ask next time.
    caching: Caching = field(default_factory=Caching)
    body: str = ""  # Its digest. A 304 has none.
    document: Document | None = None  # None if nothing has changed.
    page: str = ""  # The one that was asked, if it advertised this feed.


@dataclass(frozen=True, slots=True)
class Failure:
    time: float
    fault: Fault
    reason: str
    origin: Origin  # The last to be asked.
    may_be_ours: bool = False  # Whether another machine might have fared better.


class Fetcher:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._parsers = Parsers(TIMEOUTS_TO_PARSE * crawler.settings.getfloat("DOWNLOAD_TIMEOUT"))
        self._most_redirects = crawler.settings.getint("REDIRECT_MAX_TIMES")
        self._now = pacing_of(crawler).now
        # Names are looked up in the default threads, of which a few dead domains would take all.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(AT_ONCE))

    async def close(self) -> None:
        await self._parsers.close()

    def request(self, address: Address, ask: Ask) -> Request:
        closing = {} if ask.keep_alive else {"Connection": "close"}
        return build_request(
            address.shown,
            headers={"Accept": ACCEPT, **closing, **ask.validators, **address.authorization()},
            secret_url=address.url,
            dont_obey_robotstxt=True,  # The user subscribed to it.
            dont_retry=True,  # The schedule decides when to try again.
            longest_hold=20 * 60,  # A poll that was put off would only meet the redirect again.
        )

    async def poll(self, ask: Ask, first: Response | None = None) -> Answer | Failure:
        """Raises `Halted` if the job ends first. The first reply may have come already."""
        here = home = ask.address

        def failure(fault: Fault, reason: str, *, may_be_ours: bool = False) -> Failure:
            return Failure(time.time(), fault, reason, here.origin, may_be_ours)

        download = self._crawler.engine.download_async
        for hops in range(self._most_redirects + 1):
            try:
                response = first if first and not hops else await download(self.request(here, ask))
                target = redirect_target(_as_sent(response, here))
            except Halted:
                raise
            except NO_REPLY as error:
                fault = _FAULTS.get(type(error), Fault.PASSING)
                return failure(fault, str(error), may_be_ours=True)
            except ValueError:
                return failure(Fault.PASSING, "it redirects to an invalid URL")
            if target is None:
                break
            if not target.startswith(WEB):
                return failure(Fault.REFUSED, "it redirects to a URL that is not http or https")
            # A move is for good only while every step so far has been.
            for_good = here is home and response.status in (301, 308)
            here = here.at(to_request(target))
            home = here if for_good else home
        else:
            return failure(Fault.PASSING, f"it redirects over {self._most_redirects} times")

        now, status = time.time(), response.status
        caching = read_caching(response.headers, self._now())
        if status == HTTPStatus.NOT_MODIFIED and ask.validators:
            return Answer(now, home, caching)
        if not 200 <= status < 300:
            reason = f"it answers {status} {responses.get(status, '')}".strip()
            fault = _fault_of(status, at_home=here is home)
            return failure(fault, reason, may_be_ours=status in _SHUT_OUT)
        digest = hashlib.sha256(response.body).hexdigest()[:32]
        if digest == ask.known_body:
            return Answer(now, home, caching, digest)
        try:
            found = await self._read(response, ask, here)
        except NotAFeed as error:
            return failure(Fault.NOT_A_FEED, f"it is {error}")
        if isinstance(found, Document):
            return Answer(now, home, caching, digest, found)
        return await self._poll_advertised(here.at(found), ask.address)

    async def _poll_advertised(self, address: Address, page: Address) -> Answer | Failure:
        result = await self.poll(Ask(address))
        if isinstance(result, Answer):
            return replace(result, page=page.shown)
        fault = Fault.PASSING if result.fault is Fault.GONE else result.fault
        return replace(result, fault=fault, reason=f"the feed that it advertises: {result.reason}")

    async def _read(self, response: Response, ask: Ask, here: Address) -> Document | str:
        """The feed, or the URL of the one that a page advertises."""
        content_type = (response.headers.get(b"Content-Type") or b"").decode("latin-1")
        body = here.scrub(ask.address.scrub(response.body))
        try:
            return await self._parsers.read(body, response.url, content_type)
        except WebPage:
            if not ask.may_be_page:
                raise
        with suppress(TooComplex):
            if feeds := advertised_feeds(_as_sent(response, here)):
                return feeds[0]
        raise NotAFeed("not a feed, and advertises none")


def _as_sent(response: Response, address: Address) -> Response:
    """With the secret back in its URL, since a relative link keeps the path."""
    if not address.has_secret:
        return response
    return Response(address.url, response.status, response.headers, response.body)


def _fault_of(status: int, at_home: bool) -> Fault:
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return Fault.TOLD_TO_WAIT
    return Fault.GONE if status == HTTPStatus.GONE and at_home else Fault.PASSING
