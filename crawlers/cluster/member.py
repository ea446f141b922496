"""What every process of a run does: lease requests, work on them, and report the results."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic

import msgspec
from redis.exceptions import ResponseError
from scrapy.crawler import Crawler

from webweft.crawlers.cluster.connection import GROUP, RETRY_SECONDS, Connection
from webweft.crawlers.cluster.tasks import MOST_ATTEMPTS, HandedBack, Result, Task, Tasks
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.middlewares.pacing import Host, pacing_of
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.errors import CannotFinish

logger = logging.getLogger(__name__)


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


class Member(ABC, Generic[Task, Result]):
    def __init__(
        self, crawler: Crawler, connection: Connection, tasks: Tasks[Task, Result], name: str
    ) -> None:
        self.members = 1
        self._crawler = crawler
        self._connection = connection
        self._tasks = tasks
        self._name = name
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
        self._works: set[asyncio.Task[None]] = set()

    @abstractmethod
    def _deliver(self, lease: Lease, result: Result | HandedBack, failed: bool) -> bytes:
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
        loops, self._loops = [*self._loops, *self._works], []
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
        while len(self._working) > 2 * self._tasks.at_once:
            self._has_room.clear()
            await self._has_room.wait()
        await self._lease(self._tasks.at_once)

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
        work = asyncio.create_task(self._work(lease, encoded))
        self._works.add(work)
        work.add_done_callback(self._works.discard)

    async def _work(self, lease: Lease, encoded: bytes) -> None:
        engine, meta, result, failed = self._crawler.engine, {}, None, True
        try:
            task = msgspec.json.decode(encoded, type=self._tasks.task_type)
            request = await self._tasks.request(task)
            meta = request.meta
            meta["dont_retry"] = True  # The coordinator makes the retries.
            if engine.needs_backout():  # It may be closing.
                raise Halted
            result = await self._tasks.read(task, await engine.download_async(request))
        except Halted:
            failed = False
        except (*NO_REPLY, CannotFinish):
            pass
        except Exception as error:
            logger.warning("left to the coordinator, after an internal error: %r", error)
        if result is None:
            self._finish(lease, HandedBack(meta.get("fetch_seconds")), failed)
        else:
            self._finish(lease, result, failed=False)

    def _finish(self, lease: Lease, result: Result | HandedBack, failed: bool) -> None:
        if self._working.pop(lease.entry, None):
            self._reports[lease] = self._deliver(lease, result, failed)
            self._has_room.set()
            self._has_news.set()
            if len(self._working) < self._tasks.at_once or len(self._reports) >= BATCH:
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
                self._pacing.rest(origin_of(fields[b"origin"].decode()), until - self.now())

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
        return time.monotonic() - self._connection.deadline.last_failure > self._lease_seconds

    async def _reclaim(self, after_leases: int) -> None:
        room = 3 * self._tasks.at_once - len(self._working)
        has_suspect = any(lease.is_suspect for lease in self._working.values())
        idle_ms = round(1000 * after_leases * self._lease_seconds)
        taken = await self._connection.script(
            "reclaim", self._name, idle_ms, ABANDONED, room, MOST_ATTEMPTS, int(has_suspect)
        )
        for entry, fingerprint, task, is_suspect in taken:
            self._begin(Lease(entry, fingerprint, bool(is_suspect)), task)
