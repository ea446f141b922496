"""Holds each request until its host is ready for it."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from typing import Protocol

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import NETWORK_ERRORS, Halted, HostBackingOff, NotRequested
from webweft.crawlers.download.fetch import url_to_send
from webweft.crawlers.download.pace import Pace, host_name, limits_for
from webweft.crawlers.parsing.headers import (
    BACK_OFF_STATUSES,
    redirect_wait,
    retry_after,
    web_target,
)
from webweft.crawlers.parsing.urls import WEB, Origin, identity, normalize, origin_of
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.components import Component, halting

logger = logging.getLogger(__name__)


class Host:
    """The requests that wait for one host."""

    def __init__(self, name: str, origin: Origin, pace: Pace, longest_wait: float) -> None:
        self.name = name
        self.origin = origin  # The first of its origins to be asked for.
        self.pace = pace
        self._longest_wait = longest_wait
        self.queue: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, urgent: bool) -> None:
        turn = asyncio.get_running_loop().create_future()
        if urgent:
            self.queue.appendleft(turn)
        else:
            self.queue.append(turn)
        self._admit()
        await turn

    def leave(self) -> None:
        self.pace.active -= 1
        self._admit()

    def turn_away(self, kind: type[Exception], *message: str) -> None:
        while self.queue:
            if not (turn := self.queue.popleft()).done():
                turn.set_exception(kind(*message))

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self.queue and self.pace.has_room():
            now = time.monotonic()
            wait = self.pace.wait(now)
            if self.pace.asked_wait(now) > self._longest_wait:
                reason = f"{self.name} asks us to wait {wait:,.0f} s, over WEBWEFT_MAX_WAIT"
                self.turn_away(HostBackingOff, reason)
            elif wait > 0:
                self._timer = asyncio.get_running_loop().call_later(wait, self._admit)
                return
            elif not (turn := self.queue.popleft()).done():
                self.pace.start(now)
                turn.set_result(None)


class Partners(Protocol):
    """Other processes that keep one pace with this one."""

    def now(self) -> float: ...

    async def turn(self, host: Host, interval: float) -> float: ...

    def share_backoff(self, host: Host) -> None: ...


class PacingMiddleware(Component):
    """Limits each host's concurrency and rate, slows down when it struggles, and backs off on 429.

    A spider's `limits_for`, or its `concurrency` and `rate`, replace the defaults. In meta,
    `urgent` puts a request first in the queue, and `delay` holds it back for that many seconds. The
    target of a redirect waits for its Retry-After, up to `longest_hold` seconds or else
    WEBWEFT_MAX_WAIT.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.partners: Partners | None = None
        self._longest_wait = duration_setting(crawler.settings, "WEBWEFT_MAX_WAIT")
        self._hosts: dict[str, Host] = {}
        self._by_origin: dict[Origin, Host] = {}
        self._sent: dict[Request, Host] = {}
        self._held: dict[str, float] = {}  # Until when, by URL.
        self._halted = asyncio.Event()
        crawler.signals.connect(self._halt, halting)

    def host(self, origin: Origin) -> Host:
        if origin not in self._by_origin:
            name, spider = host_name(origin), self.crawler.spider
            if name not in self._hosts:
                asked = getattr(spider, "concurrency", None), getattr(spider, "rate", None)
                own = getattr(spider, "limits_for", None)
                pace = Pace(*(own(origin.host) if own else limits_for(origin.host, *asked)))
                self._hosts[name] = Host(name, origin, pace, self._longest_wait)
            self._by_origin[origin] = self._hosts[name]
        return self._by_origin[origin]

    def back_off(self, origin: Origin, seconds: float) -> None:
        pace = self.host(origin).pace
        pace.backoff_until = max(pace.backoff_until, time.monotonic() + seconds)

    def waiting(self) -> int:
        return sum(len(host.queue) for host in self._hosts.values())

    def hosts_backing_off(self) -> list[Host]:
        return [host for host in self._hosts.values() if host.pace.backoff_until > time.monotonic()]

    def hold_on(self, url: str) -> float:
        """Return how long a redirect's Retry-After still keeps us off a URL."""
        if not self._held:
            return 0
        now = time.monotonic()
        self._held = {held: until for held, until in self._held.items() if until > now}
        return self._held.get(identity(normalize(url)), now) - now

    def now(self) -> float:
        """Return Unix time, by the clock that all partners share."""
        return self.partners.now() if self.partners is not None else time.time()

    async def process_request(self, request: Request) -> None:
        if not request.url.startswith(WEB):
            return
        meta = request.meta
        hold = self.hold_on(url_to_send(request))
        if hold > (longest := meta.get("longest_hold", self._longest_wait)):
            raise NotRequested(f"its redirect asks us to wait {hold:,.0f} s, over {longest:,.0f} s")
        await self._sleep(max(hold, meta.pop("delay", 0)))
        host = self.host(origin_of(request.url))
        await host.enter(request.meta.get("urgent", False))
        self._sent[request] = host
        while self.partners is not None and host.pace.interval:
            await self._sleep(await self._book_turn(self.partners, host))
            if host.pace.backoff_until <= time.monotonic():
                break
            self._sent.pop(request).leave()  # The host has asked us to back off meanwhile.
            await host.enter(urgent=True)
            self._sent[request] = host

    def process_response(self, request: Request, response: Response) -> Response:
        if host := self._sent.pop(request, None):
            now = time.monotonic()
            if response.status in BACK_OFF_STATUSES:
                self._back_off_as_told(host, response, now)
            elif response.status >= 500:
                host.pace.failed(now)
            else:
                host.pace.answered(now, request.meta.get("download_latency", 0))
                if response.status >= 300:
                    self._hold_target(response, now)
            host.leave()
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if host := self._sent.pop(request, None):
            if isinstance(exception, NETWORK_ERRORS) and not request.meta.get("probing_tls"):
                host.pace.failed(time.monotonic())
            host.leave()

    async def _book_turn(self, partners: Partners, host: Host) -> float:
        """Return the wait for a shared turn. A job that is ending does not wait for Redis."""
        booking = asyncio.create_task(partners.turn(host, host.pace.interval))
        halted = asyncio.create_task(self._halted.wait())
        await asyncio.wait([booking, halted], return_when=asyncio.FIRST_COMPLETED)
        halted.cancel()
        return 0 if booking.cancel() else booking.result()

    async def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), seconds)
        if self._halted.is_set():
            raise Halted

    def _hold_target(self, response: Response, now: float) -> None:
        # Not its whole host, since some caches put a Retry-After on every redirect.
        if (wait := redirect_wait(response, self.now())) and (target := web_target(response)):
            self._held[identity(target)] = now + wait

    def _back_off_as_told(self, host: Host, response: Response, now: float) -> None:
        before = host.pace.wait(now)
        host.pace.refused(now, response.status, retry_after(response.headers, self.now()))
        if self.partners is not None:
            self.partners.share_backoff(host)
        self.crawler.stats.inc_value("pacing/rests")
        wait = host.pace.wait(now)
        if max(before, 0) + 5 <= wait <= self._longest_wait:
            logger.warning(
                "%s answered %d: backing off for %.0f s", host.name, response.status, wait
            )

    def _halt(self) -> None:
        self._halted.set()
        for host in self._hosts.values():
            host.turn_away(Halted)


def pacing_of(crawler: Crawler) -> PacingMiddleware:
    pacing = crawler.get_downloader_middleware(PacingMiddleware)
    assert pacing
    return pacing
