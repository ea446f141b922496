"""The loop that sends each feed's poll when it is due, and settles the results in batches."""

import asyncio
import heapq
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from scrapy import signals

from webweft.crawlers.download.errors import Halted
from webweft.crawlers.feeds.decisions import ask_for
from webweft.crawlers.feeds.fetching import Answer, Failure, Fetcher
from webweft.crawlers.feeds.history import PastTimes
from webweft.crawlers.feeds.lanes import Lanes
from webweft.crawlers.feeds.options import Options
from webweft.crawlers.feeds.outbox import Outbox
from webweft.crawlers.feeds.schedule import Schedule
from webweft.crawlers.feeds.subscriptions import Feed, Subscriptions
from webweft.crawlers.feeds.updates import Settler
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.spider import Job
from webweft.pipelines.signals import halting
from webweft.pipelines.store.feeds.reader import read_memory
from webweft.pipelines.store.feeds.state import Fault
from webweft.pipelines.store.feeds.writer import FeedWriter, Queue

GATHER_SECONDS = 0.05
LONGEST_SLEEP = 30  # The loop's clock stops while a laptop sleeps.
REPLAN_PATIENCE = 300  # How long a new plan waits for a moment with no poll on its way.


class Poller:
    def __init__(
        self, job: Job, writer: FeedWriter, subscriptions: Subscriptions, options: Options
    ) -> None:
        self._job = job
        self._writer = writer
        self._store = writer.run.store
        self._subscriptions = subscriptions
        self._schedule = Schedule(options.policy())
        self._lanes = _lanes_for(job)
        self.outbox = Outbox(job, writer)
        queues: list[Queue] = ["unemitted"] if self.outbox.exporter else []
        if options.subscribers:
            queues.append("undelivered")
        # A single round ends with a summary that says the same.
        level = logging.INFO if options.once else logging.WARNING
        self.settler = Settler(writer, self._schedule, queues, level)
        self.polling: dict[Feed, asyncio.Task[None]] = {}
        self._due: list[tuple[float, int]] = []  # A heap, in which a stale pair is passed over.
        self._results: list[tuple[Feed, Answer | Failure]] = []
        self._stirred = asyncio.Event()
        self._planned = 0.0
        job.crawler.signals.connect(self._stop, halting)
        job.crawler.signals.connect(self._close, signals.spider_closed)

    async def begin(self, force: bool, lessons: Iterable[PastTimes]) -> None:
        rests = self._writer.rests(time.time())
        for origin, until in rests.items():
            self._lanes.rest(origin_of(origin), until)
        for feed in self._subscriptions.feeds.values():
            feed.resting_until = rests.get(str(feed.address.origin), 0)
            if not feed.is_gone:
                self._schedule.add(feed, read_memory(self._store, feed.id))
        for lesson in lessons:
            self._schedule.learn(lesson)
        await self._replan()
        self._send(self._schedule.feeds if force else self._take_due())

    async def finish_round(self) -> None:
        """Settle the polls that are on their way, and send no more."""
        while self.polling and not self._job.ending:
            await self._wait_and_settle(LONGEST_SLEEP)
        if not self._job.ending and time.time() >= self._schedule.replan_at:
            await self._replan()

    async def step(self) -> None:
        now = time.time()
        replan_at = self._schedule.replan_at
        if now >= replan_at and (not self.polling or now >= self._planned + REPLAN_PATIENCE):
            await self._replan()
        self._send(self._take_due())
        wait = self._due[0][0] - time.time() if self._due else LONGEST_SLEEP
        await self._wait_and_settle(min(wait, LONGEST_SLEEP))

    async def _replan(self) -> None:
        await self._schedule.replan()
        self._planned = time.time()
        self._due = []
        with self._store.transaction():
            for feed in self._schedule.feeds:
                self._writer.save(feed.stored, self._schedule.memory(feed))
                self._line_up(feed)

    def _stop(self) -> None:
        self._stirred.set()
        for task in self.polling.values():
            task.cancel()

    async def _close(self) -> None:
        self._stop()
        await asyncio.gather(*self.polling.values(), return_exceptions=True)
        await self._lanes.close()

    def _line_up(self, feed: Feed) -> None:
        if feed.stored.next_poll is not None:
            heapq.heappush(self._due, (feed.stored.next_poll, feed.id))

    def _take_due(self) -> list[Feed]:
        now, due = time.time(), []
        while self._due and self._due[0][0] <= now:
            moment, number = heapq.heappop(self._due)
            feed = self._subscriptions.feeds.get(number)
            if feed and feed.stored.next_poll == moment:
                due.append(feed)
        return due

    def _send(self, feeds: Iterable[Feed]) -> None:
        # Those that failed last time go last, since they may hang again.
        for feed in sorted(feeds, key=lambda feed: (feed.stored.state.failures, feed.id)):
            if feed not in self.polling and not self._job.ending:
                self.polling[feed] = asyncio.create_task(self._poll(feed))

    async def _poll(self, feed: Feed) -> None:
        ask = ask_for(feed.stored.state, feed.address, feed.listed, time.time())
        ask = replace(ask, failed_last_time=feed.stored.state.failures > 0)
        try:
            result = await self._lanes.poll(ask)
        except Halted:
            return
        except Exception as error:
            self._job.fail(error)
            return
        self._results.append((feed, result))
        self._stirred.set()

    async def _wait_and_settle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stirred.wait(), max(seconds, 0.001))
        if 0 < len(self._results) < len(self.polling):
            await asyncio.sleep(GATHER_SECONDS)
        self._stirred.clear()
        results, self._results = self._results, []
        if not results or self._job.ending:
            return
        for feed, _ in results:
            del self.polling[feed]
        kept = [(feed, result) for feed, result in results if self._is_news(feed, result)]
        await self.outbox.emit(await self.settler.settle(kept))
        for feed, _ in results:
            self._line_up(feed)
            self._lanes.release()

    def _is_news(self, feed: Feed, result: Answer | Failure) -> bool:
        """Deal with rests and moves, and tell whether anything is left to learn of this feed."""
        if isinstance(result, Answer):
            stays = result.address == feed.address and feed.address.shown == feed.stored.url
            return stays or self._move(feed, result)
        if result.fault in (Fault.TOLD_TO_WAIT, Fault.NOT_ASKED):
            feed.resting_until = feed.stored.next_poll = self._lanes.rest_end(result.origin)
            with self._store.transaction():
                self._writer.rest(str(result.origin), feed.resting_until)
                self._writer.save(feed.stored)
        return result.fault is not Fault.NOT_ASKED

    def _move(self, feed: Feed, answer: Answer) -> bool:
        owner = self._subscriptions.move(feed, answer.address)
        if owner is not feed:
            self._schedule.drop(feed)
        if owner and owner not in self._schedule.feeds:  # It is in the store from another list.
            owner.stored.state = replace(owner.stored.state, page=answer.page)
            self._schedule.add(owner, read_memory(self._store, owner.id))
            self._send([owner])
        return owner is feed


def _lanes_for(job: Job) -> Lanes:
    if job.connection is None:
        return Lanes(job.crawler, Fetcher(job.crawler))
    from webweft.crawlers.feeds.cluster_lanes import ClusterLanes

    return ClusterLanes(job)
