"""The member that owns a run: it offers the requests, and gathers everyone's results."""

import asyncio
import hashlib
import json
import secrets
import socket
import time
from contextlib import suppress
from typing import Any

import msgspec
from scrapy import signals
from scrapy.settings import BaseSettings

from webweft.crawlers.cluster.config import RunConfig
from webweft.crawlers.cluster.connection import RUNS, Connection, Keys
from webweft.crawlers.cluster.member import ABANDONED, BATCH, BLOCK_MS, Lease, Member
from webweft.crawlers.cluster.tasks import Abandoned, HandedBack, Result, Task, Tasks
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.components import halting
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.store.runs import ActiveRun, run_numbered

PAUSE_SECONDS = 0.08
GATHER_MOST = 256
CLEAN_UP_SECONDS = 5


def connection_for(settings: BaseSettings, run: ActiveRun) -> Connection:
    """A run has the same keys when it is resumed, and no other run has them."""
    stored = run_numbered(run.store, run.id)
    family = _digest(socket.gethostname(), str(run.store.path.resolve()), stored.job, stored.target)
    return Connection(settings, f"{family}-{run.id}-{_digest(stored.started_at)[:6]}")


class Coordinator(Member[Task, Result]):
    def __init__(self, spider: JobSpider, tasks: Tasks[Task, Result]) -> None:
        connection = connection_for(spider.settings, spider.run)
        super().__init__(spider.crawler, connection, tasks, "coordinator")
        self._spider = spider
        self._out: dict[bytes, tuple[bytes, asyncio.Future[Result | HandedBack]]] = {}
        self._unsent: list[bytes] = []
        self._has_unsent = asyncio.Event()
        self._abandoned: set[bytes] = set()  # Before a resumed run has asked for them.
        self._results = msgspec.json.Decoder(tuple[tasks.result_type | None, float | None])  # type: ignore[name-defined]
        self._token = secrets.token_hex(8)
        run = run_numbered(spider.run.store, spider.run.id)
        self._config = RunConfig.of(spider, run, self._token, tasks.facts).dumps()
        self._last_result = b"0"
        self._offered_again = time.monotonic()
        self._must_refill = False
        self._leaving: asyncio.Task[None] | None = None
        spider.crawler.signals.connect(self._halt, halting)
        spider.crawler.signals.connect(self._closed, signals.spider_closed)
        self._start(self._keep_alive, self._offer, self._gather, self._take, self._report)

    @property
    def capacity(self) -> int:
        """How many requests should be out to keep every member busy."""
        return self.members * (4 * self._tasks.at_once + 2 * BATCH)

    async def ask(self, url: str, task: Task) -> Result | HandedBack:
        """Have some member do a task. Raises `Abandoned`, or `Halted` if the job ends first."""
        fingerprint = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest().encode()
        if self._spider.ending:
            raise Halted
        if fingerprint in self._abandoned:
            self._abandoned.remove(fingerprint)
            raise Abandoned
        # Until its last result is reported, Redis would take it for a duplicate.
        is_unreported = any(lease.fingerprint == fingerprint for lease in self._reports)
        if is_unreported or fingerprint in self._out or self._leaving:
            return HandedBack()
        answer = asyncio.Future[Result | HandedBack]()
        self._out[fingerprint] = msgspec.json.encode(task), answer
        self._unsent.append(fingerprint)
        self._has_unsent.set()
        return await answer

    def leave(self) -> None:
        """Send the workers away, and remove the run from Redis."""
        self._leaving = self._leaving or asyncio.create_task(self._leave())

    async def _closed(self) -> None:
        self.leave()
        await asyncio.gather(*filter(None, [self._leaving]))

    async def _leave(self) -> None:
        await self._stop()
        with suppress(CannotFinish, TimeoutError):  # The keys will expire.
            async with asyncio.timeout(CLEAN_UP_SECONDS if self._is_steady() else 0.5):
                await self._connection.call(self._remove_keys)
        await self._connection.client.aclose()

    async def _remove_keys(self) -> None:
        """Also those that killed coordinators left, from earlier runs of this target and store."""
        client, name = self._connection.client, self._connection.run_name
        family = name.partition("-")[0].encode()
        dead: Any = await client.zrangebyscore(RUNS, "-inf", self.now())
        for each in [name, *(other.decode() for other in dead if other.startswith(family))]:
            await client.delete(*Keys.of(each))
            await client.zrem(RUNS, each)

    def _halt(self) -> None:
        for _, answer in self._out.values():
            if not answer.done():
                answer.set_exception(Halted())

    def _fail(self, error: BaseException) -> None:
        self._spider.fail(error)

    def _deliver(self, lease: Lease, result: Result | HandedBack, failed: bool) -> bytes:
        if answer := self._awaiting(lease.fingerprint):
            answer.set_result(result)
        return b""

    def _awaiting(self, fingerprint: bytes) -> "asyncio.Future[Result | HandedBack] | None":
        """None for a request that was answered before, or that an earlier coordinator offered."""
        _, answer = self._out.pop(fingerprint, (b"", None))
        return answer if answer and not answer.done() else None

    async def _keep_alive(self) -> None:
        beat = await self._beat()
        config = "" if beat.coordinator == self._token else self._config  # It can be large.
        arguments = self._connection.run_name, self._token, config, self._lease_seconds
        is_new = await self._connection.script("announce", *arguments)
        if is_new:
            for host in self._pacing.resting_hosts():
                self.share_rest(host)
        # Redis may have lost anything. What it still has, it will turn away.
        if is_new or time.monotonic() - self._offered_again > self._lease_seconds:
            self._must_refill = True
            self._has_unsent.set()
        if beat.has_lapsed_leases and self._is_steady():
            # A request that was lost may be what kills, and a worker is easier to replace.
            await self._reclaim(after_leases=1 if self.members == 1 else 2)
        await asyncio.sleep(self._beat_seconds)

    async def _offer(self) -> None:
        await self._has_unsent.wait()
        self._has_unsent.clear()
        offered = new = self._unsent
        self._unsent = []
        if self._must_refill:
            offered = list(self._out)
            self._must_refill, self._offered_again = False, time.monotonic()
        arguments: list[Any] = [self._last_result]
        for fingerprint in offered:
            if fingerprint in self._out:  # On a resumed run, an answer can come before it is sent.
                arguments += fingerprint, self._out[fingerprint][0]
        await self._connection.script("offer", *arguments)
        await self._pause_if_spare(len(new))

    async def _gather(self) -> None:
        keys, client = self._connection.keys, self._connection.client
        # Rests come first, so that a request that met one is not sent again before it is known.
        streams: Any = {keys.rests: self._last_rest, keys.results: self._last_result}
        batches = await self._connection.call(lambda: client.xread(streams, GATHER_MOST, BLOCK_MS))
        for key, entries in batches:
            if key.decode() == keys.rests:
                self._take_rests(entries)
                continue
            taken = 0
            for self._last_result, fields in entries:
                taken += self._take_result(fields[b"fingerprint"], fields[b"result"])
            self._crawler.stats.inc_value("cluster/from_workers", taken)
            await self._pause_if_spare(len(entries))

    async def _pause_if_spare(self, batch: int) -> None:
        """Let a small batch grow, while the members have enough to go on with."""
        if batch < BATCH * self.members and len(self._out) > self.capacity / 2:
            await asyncio.sleep(PAUSE_SECONDS)

    def _take_result(self, fingerprint: bytes, encoded: bytes) -> bool:
        """Whether it is a worker's answer to a request that is out."""
        if not (answer := self._awaiting(fingerprint)):
            if encoded == ABANDONED:
                self._abandoned.add(fingerprint)
        elif encoded == ABANDONED:
            answer.set_exception(Abandoned())
        else:
            result, fetch_seconds = self._results.decode(encoded)
            answer.set_result(HandedBack(fetch_seconds) if result is None else result)
            return result is not None
        return False


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
