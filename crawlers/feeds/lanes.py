"""Polls on their way. Each host has a lane, so a slow or resting one delays only itself."""

import asyncio
import time
from collections import Counter
from dataclasses import replace

from scrapy.crawler import Crawler

from webweft.analysis.polling.policy import DAY
from webweft.crawlers.feeds.fetching import AT_ONCE, Answer, Ask, Failure, Fetcher
from webweft.crawlers.feeds.options import SHORT_REST
from webweft.crawlers.middlewares.pacing import Host, pacing_of
from webweft.crawlers.parsing.urls import Origin
from webweft.pipelines.store.feeds.state import Fault

LONGEST_REST = DAY


class Lanes:
    def __init__(self, crawler: Crawler, fetcher: Fetcher, at_once: int = AT_ONCE) -> None:
        self._pacing = pacing_of(crawler)
        self._fetcher = fetcher
        self._places = asyncio.Semaphore(at_once)
        self._lanes: dict[Host, asyncio.Semaphore] = {}
        self._waiting: Counter[Host] = Counter()

    async def poll(self, ask: Ask) -> Answer | Failure:
        """The poll keeps its place until `release`."""
        host = self._pacing.host(ask.address.origin)
        self._waiting[host] += 1
        async with self._lanes.setdefault(host, asyncio.Semaphore(host.pace.concurrency)):
            await self._places.acquire()
            self._waiting[host] -= 1
            # Thousands of hosts would each keep an idle socket, and run the process out of them.
            ask = replace(ask, keep_alive=self._waiting[host] > 0)
            result = await self._poll_once(ask)
            if self._may_ask_again(result):
                again = await self._poll_once(ask)
                if not (isinstance(again, Failure) and again.fault is Fault.NOT_ASKED):
                    return again
            return result

    async def close(self) -> None:
        await self._fetcher.close()

    def release(self) -> None:
        self._places.release()

    def rest_end(self, origin: Origin) -> float:
        """When a host may be asked again. A rest that it made too long is cut short."""
        pace, now = self._pacing.host(origin).pace, time.monotonic()
        pace.rest_until = min(pace.rest_until, now + LONGEST_REST)
        return time.time() + max(0, pace.wait(now))

    def rest(self, origin: Origin, until: float) -> None:
        pace = self._pacing.host(origin).pace
        pace.rest_until = max(pace.rest_until, time.monotonic() + until - time.time())
        if self._pacing.partners:
            self._pacing.partners.share_rest(self._pacing.host(origin))

    async def _poll_once(self, ask: Ask) -> Answer | Failure:
        return await self._fetcher.poll(ask)

    def _may_ask_again(self, result: Answer | Failure) -> bool:
        return (
            isinstance(result, Failure)
            and result.fault is Fault.TOLD_TO_WAIT
            and self.rest_end(result.origin) - time.time() <= SHORT_REST
        )
