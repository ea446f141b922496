"""A member that does not own the run: it reports through Redis, and leaves when the run is over."""

import asyncio
import secrets
from contextlib import suppress
from itertools import count

import msgspec
from scrapy.crawler import Crawler

from webweft.crawlers.cluster.config import RunConfig
from webweft.crawlers.cluster.connection import Connection
from webweft.crawlers.cluster.member import BLOCK_MS, Lease, Member
from webweft.crawlers.cluster.tasks import HandedBack, Result, Task, Tasks
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.runtime.console import say
from webweft.pipelines.components import halting
from webweft.pipelines.errors import CannotFinish

LARGEST_RESULT = 8_000_000  # Bytes. Redis would keep everyone waiting while it copied more.
FAILURES_TO_DOUBT = 3
FAILURES_TO_SLOW_DOWN = 16
LEAVING_SECONDS = 2


class Worker(Member[Task, Result]):
    def __init__(
        self,
        crawler: Crawler,
        connection: Connection,
        tasks: Tasks[Task, Result],
        config: RunConfig,
    ) -> None:
        super().__init__(crawler, connection, tasks, secrets.token_hex(8))
        self.answered = 0
        self.error: BaseException | None = None
        self._config = config
        self._failures = 0  # In a row.
        self._is_in_doubt = True  # Whether it can reach the site.
        self._leaving = asyncio.Event()

    async def serve(self) -> None:
        """Until the run is over, its coordinator is gone, or `leave` is called."""
        starting = asyncio.create_task(self._join())
        await self._leaving.wait()
        starting.cancel()
        await self._stop()
        for lease in list(self._working.values()):
            self._finish(lease, HandedBack(), failed=False)
        self._crawler.signals.send_catch_log(halting)
        client, keys = self._connection.client, self._connection.keys
        with suppress(CannotFinish, TimeoutError):  # The leases will run out.
            async with asyncio.timeout(LEAVING_SECONDS):
                await self._send_reports()
                await self._connection.call(lambda: client.zrem(keys.members, self._name))
        await client.aclose()

    def leave(self) -> None:
        self._leaving.set()

    async def _join(self) -> None:
        try:
            await self._beat()
            client, keys = self._connection.client, self._connection.keys
            self._take_rests(await self._connection.call(lambda: client.xrange(keys.rests)))
            self._start(self._keep_alive, self._listen, self._report, self._take)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self.leave()

    def _deliver(self, lease: Lease, result: Result | HandedBack, failed: bool) -> bytes:
        if not isinstance(result, HandedBack):
            self._failures = 0
            with suppress(UnicodeError):
                if len(encoded := msgspec.json.encode([result, None])) <= LARGEST_RESULT:
                    self.answered += 1
                    return encoded
            result = HandedBack()
        self._failures += failed
        self._is_in_doubt |= failed and self._failures == FAILURES_TO_DOUBT
        if failed and self._failures == FAILURES_TO_SLOW_DOWN:
            say(
                f"{self._failures} requests in a row failed here and were left to the coordinator."
                " Taking one at a time until one succeeds."
            )
        return msgspec.json.encode([None, result.fetch_seconds])

    async def _take(self) -> None:
        if self._is_in_doubt:
            await self._wait_for_reach()
        elif self._failures < FAILURES_TO_SLOW_DOWN:
            await super()._take()
        else:  # A worker that fails at once would otherwise take the most.
            await asyncio.sleep(1)
            if not self._working:
                await self._lease(1)

    async def _wait_for_reach(self) -> None:
        """A request that hangs here would keep its host's place from the others."""
        for tries in count():
            try:
                await self._tasks.check_reach()
                break
            except NO_REPLY as error:
                if not tries and not isinstance(error, Halted):
                    say(f"Idle in {self._config.title} until the site answers here: {error}")
                await asyncio.sleep(2 ** min(tries, 6))
        self._is_in_doubt = False

    async def _keep_alive(self) -> None:
        beat = await self._beat()
        is_gone = self._is_steady() and not beat.coordinator_is_alive
        if is_gone or beat.coordinator != self._config.coordinator:
            self.leave()
        elif beat.has_lapsed_leases and self._is_steady() and not self._is_in_doubt:
            await self._reclaim(after_leases=1)
        await asyncio.sleep(self._beat_seconds)

    async def _listen(self) -> None:
        client, key = self._connection.client, self._connection.keys.rests
        batches = await self._connection.call(
            lambda: client.xread({key: self._last_rest}, None, BLOCK_MS)
        )
        for _, entries in batches:
            self._take_rests(entries)
