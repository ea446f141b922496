"""What every process of a run does: lease requests, work on them, and report the results."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from redis.exceptions import ResponseError
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.cluster.connection import GROUP, RETRY_SECONDS, Connection
from webweft.crawlers.cluster.scheduler import scheduler_of
from webweft.crawlers.cluster.task import MOST_ATTEMPTS, Errand, HandedBack
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.middlewares.pacing import Host, pacing_of
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.errors import CannotFinish

logger = logging.getLogger(__name__)

T = TypeVar("T")

ABANDONED = b"null"
BLOCK_MS = 1000
BATCH = 16  # A round trip costs about as much CPU as a small page does.
LINGER_SECONDS = 0.25  # How long a result waits for others, while there is work to spare.


@dataclass(frozen=True, slots=True)
class Lease:
    entry: bytes
    fingerprint: bytes
    is_suspect: bool


@dataclass(frozen=True, slots=True)
class Beat:
    has_lapsed_leases: bool
    coordinator: str  # Empty if Redis does not have the run.
    coordinator_is_alive: bool


class Member(ABC, Generic[T]):
    def __init__(
        self, crawler: Crawler, connection: Connection, errand: Errand[T], name: str
    ) -> None:
        self.members = 1
        self._crawler = crawler
        self._connection = connection
        self._errand = errand
        self._name = name
        self._at_once = errand.at_once()
        self._lease_seconds = duration_setting(crawler.settings, "WEBWEFT_LEASE")
        self._beat_seconds = min(0.5, self._lease_seconds / 5)
        self._pacing = pacing_of(crawler)
        self._working: dict[bytes, Lease] = {}
        self._reports: dict[Lease, bytes] = {}
        self._rests: dict[str, float] = {}  # Until when, for each origin that is yet to be told.
        self._last_rest = b"0"
        self._clock_offset = time.time() - time.monotonic()
        self._has_room = asyncio.Event()
        self._has_news = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._loops: list[asyncio.Task[None]] = []
        self._waiting: set[asyncio.Task[None]] = set()

    @abstractmethod
    def _deliver(self, lease: Lease, result: T | HandedBack, failed: bool) -> bytes:
        """Take a result of this process. The answer is what Redis is to carry."""

    @abstractmethod
    def _fail(self, error: BaseException) -> None: ...

    def now(self) -> float:
        """Unix time by Redis's clock."""
        return time.monotonic() + self._clock_offset

    async def turn(self, host: Host, interval: float) -> float:
        """Book a start at a host, among those of all members. The answer is the wait for it."""
        return float(await self._connection.script("turn", host.name, interval))

    def share_rest(self, host: Host) -> None:
        self._rests[str(host.origin)] = host.pace.rest_until
        self._has_news.set()
        self._is_urgent.set()

    def _start(self, *steps: Callable[[], Awaitable[None]]) -> None:
        self._pacing.partners = self
        self._loops = [asyncio.create_task(self._repeat(step)) for step in steps]

    async def _stop(self) -> None:
        self._pacing.partners = None
        loops, self._loops = [*self._loops, *self._waiting], []
        for loop in loops:
            loop.cancel()
        await asyncio.gather(*loops, return_exceptions=True)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            while self._loops:  # The client can swallow a cancellation that meets its timeout.
                await step()
        except Exception as error:
            self._fail(error)

    async def _take(self) -> None:
        while len(self._working) > 2 * self._at_once:
            self._has_room.clear()
            await self._has_room.wait()
        await self._lease(self._at_once)

    async def _lease(self, count: int) -> None:
        async def read() -> Any:
            streams: Any = {self._connection.keys.requests: ">"}
            try:
                return await self._connection.client.xreadgroup(
                    GROUP, self._name, streams, count, BLOCK_MS
                )
            except ResponseError as error:
                if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                    raise
                await asyncio.sleep(RETRY_SECONDS)  # The run is over, or will be made anew.
                return []

        for _, entries in await self._connection.call(read):
            for entry, fields in entries:
                self._begin(Lease(entry, fields[b"fingerprint"], False), fields[b"task"])

    def _begin(self, lease: Lease, encoded: bytes) -> None:
        if lease.entry in self._working:
            return
        self._working[lease.entry] = lease
        task = scheduler_of(self._crawler).serializer.loads(encoded)
        if self._errand.is_ready_for(task):
            self._send(lease, task)
        else:
            waiting = asyncio.create_task(self._send_when_ready(lease, task))
            self._waiting.add(waiting)
            waiting.add_done_callback(self._waiting.discard)

    async def _send_when_ready(self, lease: Lease, task: Any) -> None:
        try:
            await self._errand.get_ready_for(task)
            self._send(lease, task)
        except Exception as error:
            self._hand_back({"lease": lease}, error)

    def _send(self, lease: Lease, task: Any) -> None:
        request = self._errand.request(task)
        request.meta.update(
            task=task, lease=lease, dont_retry=True
        )  # The coordinator makes the retries.
        request.callback, request.errback, request.dont_filter = self._answered, self._failed, True
        self._crawler.engine.crawl(request)

    async def _answered(self, response: Response, **kwargs: Any) -> None:
        try:
            result = await self._errand.run(response.meta["task"], response)
        except Exception as error:
            self._hand_back(response.meta, error)
        else:
            if result is None:
                self._hand_back(response.meta, None)
            else:
                self._finish(response.meta["lease"], result, failed=False)

    def _failed(self, failure: Any) -> None:
        self._hand_back(failure.request.meta, failure.value)

    def _hand_back(self, meta: dict[str, Any], error: BaseException | None) -> None:
        if error and not isinstance(error, (*NO_REPLY, CannotFinish)):
            logger.warning("left to the coordinator, after an internal error: %r", error)
        failed = not isinstance(error, Halted)
        self._finish(meta["lease"], HandedBack(meta.get("fetch_seconds")), failed)

    def _finish(self, lease: Lease, result: T | HandedBack, failed: bool) -> None:
        if self._working.pop(lease.entry, None):
            self._reports[lease] = self._deliver(lease, result, failed)
            self._has_room.set()
            self._has_news.set()
            if len(self._working) < self._at_once or len(self._reports) >= BATCH:
                self._is_urgent.set()

    async def _report(self) -> None:
        await self._has_news.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                await self._is_urgent.wait()
        await self._send_reports()

    async def _send_reports(self) -> None:
        self._has_news.clear()
        self._is_urgent.clear()
        rests, self._rests = self._rests, {}
        reports = list(self._reports.items())
        arguments: list[Any] = [len(rests)]
        for origin, until in rests.items():
            arguments += origin, until - time.monotonic()
        for lease, result in reports:
            arguments += lease.entry, lease.fingerprint, result
        await self._connection.script("report", *arguments)
        for lease, _ in reports:
            self._reports.pop(lease, None)

    def _take_rests(self, entries: list[tuple[bytes, dict[bytes, bytes]]]) -> None:
        for entry, fields in entries:
            self._last_rest = entry
            until = int(entry.partition(b"-")[0]) / 1000 + float(fields[b"seconds"])
            if until > self.now():
                pace = self._pacing.host(origin_of(fields[b"origin"].decode())).pace
                pace.rest_until = max(pace.rest_until, until - self._clock_offset)

    async def _beat(self) -> Beat:
        held = [*self._working, *(lease.entry for lease in self._reports)]
        now, has_lapsed, coordinator, is_alive, members = await self._connection.script(
            "beat", self._name, self._lease_seconds, self._connection.run_name, *held
        )
        self._clock_offset = float(now) - time.monotonic()
        self.members = max(1, members)
        return Beat(bool(has_lapsed), coordinator.decode(), bool(is_alive))

    def _is_steady(self) -> bool:
        """After an outage every lease looks expired, until the others have had time to renew."""
        return time.monotonic() - self._connection.patience.last_failure > self._lease_seconds

    async def _reclaim(self, after_leases: int) -> None:
        room = 3 * self._at_once - len(self._working)
        has_suspect = any(lease.is_suspect for lease in self._working.values())
        idle_ms = round(1000 * after_leases * self._lease_seconds)
        taken = await self._connection.script(
            "reclaim", self._name, idle_ms, ABANDONED, room, MOST_ATTEMPTS, int(has_suspect)
        )
        for entry, fingerprint, task, is_suspect in taken:
            self._begin(Lease(entry, fingerprint, bool(is_suspect)), task)
