"""The member that owns a run: it offers the requests, and gathers everyone's results."""

import asyncio
import hashlib
import json
import secrets
import socket
import time
from contextlib import closing, suppress
from typing import Any, TypeVar

from scrapy.settings import BaseSettings

from webweft.crawlers.cluster.config import RunConfig
from webweft.crawlers.cluster.connection import (
    RETRY_SECONDS,
    RUNS,
    Connection,
    Keys,
    blocking_client,
    check_server,
)
from webweft.crawlers.cluster.member import ABANDONED, BATCH, BLOCK_MS, Lease, Member
from webweft.crawlers.cluster.scheduler import scheduler_of
from webweft.crawlers.cluster.task import Abandoned, Errand, HandedBack
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.crawlers.runtime.spider import Job
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.signals import halting
from webweft.pipelines.store.runs import ActiveRun, Run, list_runs

T = TypeVar("T")

PAUSE_SECONDS = 0.08
GATHER_MOST = 256
STARTING_SECONDS = 5
CLEAN_UP_SECONDS = 5


def check_redis(settings: BaseSettings) -> None:
    """Before a run is opened. Redis may be restarting, but a wrong address should fail soon."""
    duration_setting(settings, "WEBWEFT_LEASE")
    seconds = min(STARTING_SECONDS, duration_setting(settings, "WEBWEFT_REDIS_WAIT"))
    deadline = time.monotonic() + seconds
    with closing(blocking_client(settings)) as client:
        while True:
            try:
                return check_server(client)
            except CannotFinish:
                if time.monotonic() > deadline:
                    raise
            time.sleep(RETRY_SECONDS)


def connection_for(settings: BaseSettings, run: ActiveRun) -> Connection:
    """A run has the same keys when it is resumed, and no other run has them."""
    stored = _stored(run)
    family = _digest(socket.gethostname(), str(run.store.path.resolve()), stored.job, stored.target)
    return Connection(settings, f"{family}-{run.id}-{_digest(stored.started_at)[:6]}")


class Coordinator(Member[T]):
    def __init__(self, job: Job, errand: Errand[T]) -> None:
        assert job.connection
        super().__init__(job.crawler, job.connection, errand, "coordinator")
        self._job = job
        self._scheduler = scheduler_of(job.crawler)
        self._answers: dict[bytes, asyncio.Future[T | HandedBack]] = {}
        self._abandoned: set[bytes] = set()  # Before a resumed run has asked for them.
        self._token = secrets.token_hex(8)
        title = f"run {job.run.id}, {job.name} of {_stored(job.run).target}"
        self._config = RunConfig.of(job, self._token, title, errand.facts).dumps()
        self._last_result = b"0"
        self._offered_again = time.monotonic()
        self._must_refill = False
        job.crawler.signals.connect(self._halt, halting)

    @property
    def capacity(self) -> int:
        """How many requests should be out to keep every member busy."""
        return self.members * (4 * self._at_once + 2 * BATCH)

    def open(self) -> None:
        self._start(self._keep_alive, self._offer, self._gather, self._take, self._report)

    async def ask(self, task: Any) -> T | HandedBack:
        """Have some member do a task. Raises `Abandoned`, or `Halted` if the job ends first."""
        if self._job.ending:
            raise Halted
        request = self._errand.request(task)
        request.meta["task"] = task
        fingerprint = self._scheduler.df.request_fingerprint(request)
        if fingerprint in self._abandoned:
            self._abandoned.remove(fingerprint)
            raise Abandoned
        # Until its last result is reported, Redis would take it for a duplicate.
        is_unreported = any(lease.fingerprint == fingerprint for lease in self._reports)
        if is_unreported or not self._scheduler.enqueue_request(request):
            return HandedBack()
        answer = asyncio.get_running_loop().create_future()
        self._answers[fingerprint] = answer
        result: T | HandedBack = await answer
        return result

    async def close(self) -> None:
        """Send the workers away, and remove the run from Redis."""
        await self._stop()
        self._halt()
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
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(Halted())

    def _fail(self, error: BaseException) -> None:
        self._job.fail(error)

    def _deliver(self, lease: Lease, result: T | HandedBack, failed: bool) -> bytes:
        if answer := self._awaiting(lease.fingerprint):
            answer.set_result(result)
        return b""

    def _awaiting(self, fingerprint: bytes) -> "asyncio.Future[T | HandedBack] | None":
        """None for a request that was answered before, or that an earlier coordinator offered."""
        self._scheduler.df.out.pop(fingerprint, None)
        answer = self._answers.pop(fingerprint, None)
        return answer if answer and not answer.done() else None

    async def _keep_alive(self) -> None:
        beat = await self._beat()
        config = "" if beat.coordinator == self._token else self._config  # It can be large.
        arguments = self._connection.run_name, self._token, config, self._lease_seconds
        is_new = await self._connection.script("announce", *arguments)
        if is_new:
            for host in self._pacing.resting_hosts():
                self.share_rest(host)
        # Redis may have lost anything. What it still has, its dupefilter will turn away.
        if is_new or time.monotonic() - self._offered_again > self._lease_seconds:
            self._must_refill = True
            self._scheduler.queue.pushed.set()
        if beat.has_lapsed_leases and self._is_steady():
            # A request that was lost may be what kills, and a worker is easier to replace.
            await self._reclaim(after_leases=1 if self.members == 1 else 2)
        await asyncio.sleep(self._beat_seconds)

    async def _offer(self) -> None:
        queue, out = self._scheduler.queue, self._scheduler.df.out
        await queue.pushed.wait()
        new = queue.take_unsent()
        offered = new
        if self._must_refill:
            offered = list(out.values())
            self._must_refill, self._offered_again = False, time.monotonic()
        arguments: list[Any] = [self._last_result]
        for request in offered:
            # On a resumed run, an answer can come before its request is sent.
            if out.get(fingerprint := request.meta["fingerprint"]) is request:
                arguments += fingerprint, queue.encode(request)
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
            for self._last_result, fields in entries:
                self._take_result(fields[b"fingerprint"], fields[b"result"])
            await self._pause_if_spare(len(entries))

    async def _pause_if_spare(self, batch: int) -> None:
        """Let a small batch grow, while the members have enough to go on with."""
        if batch < BATCH * self.members and len(self._answers) > self.capacity / 2:
            await asyncio.sleep(PAUSE_SECONDS)

    def _take_result(self, fingerprint: bytes, encoded: bytes) -> None:
        if not (answer := self._awaiting(fingerprint)):
            if encoded == ABANDONED:
                self._abandoned.add(fingerprint)
        elif encoded == ABANDONED:
            answer.set_exception(Abandoned())
        elif "result" in (report := json.loads(encoded)):
            self._crawler.stats.inc_value("cluster/from_workers")
            answer.set_result(self._errand.unpack(report["result"]))
        else:
            answer.set_result(HandedBack(report["handed_back"]))


def _stored(run: ActiveRun) -> Run:
    return next(each for each in list_runs(run.store) if each.id == run.id)


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
