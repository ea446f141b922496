"""The poller's main loop, and the Scrapy scheduler that limits the polls in progress."""

import asyncio
import heapq
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import replace

from webweft.analysis.polling.policy import DAY
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.download.pace import host_name
from webweft.crawlers.feeds.decisions import next_request, with_watch
from webweft.crawlers.feeds.fetching import (
    MAX_POLLS,
    PollFailure,
    PollRequest,
    PollResult,
    PollSuccess,
)
from webweft.crawlers.feeds.lists import FeedList
from webweft.crawlers.feeds.options import SHORT_BACKOFF, Options
from webweft.crawlers.feeds.schedule import History, Schedule
from webweft.crawlers.feeds.subscriptions import Feed, Subscriptions
from webweft.crawlers.feeds.updates import FeedUpdate, Updater
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.parsing.urls import Origin, origin_of
from webweft.crawlers.runtime.close_reasons import FINISHED, CloseReason, cut_off
from webweft.crawlers.runtime.scheduler import HostScheduler
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.feeds import FeedsPipeline
from webweft.pipelines.store.feeds.reader import Fault, read_memory, read_snapshot
from webweft.pipelines.store.feeds.search import index_some
from webweft.pipelines.store.feeds.writer import FeedWriter

GATHER_SECONDS = 0.05  # How long a finished poll waits for others, to be saved with them.
CHECK_SECONDS = 0.5  # Between checks of the clock and the user's files.
LONGEST_BACKOFF = DAY
REPLAN_DELAY = 300  # How long a new plan waits for a moment with no poll in progress.

MAX_POLLS_IN_A_CLUSTER = 1000  # The most polls in progress on all nodes together.


class Poller:
    """Says which feeds are due, and saves the results of their polls.

    The spider requests what `polls` yields. It passes each result to `follow_up` and then to
    `compare`, and calls `finish` once the new entries have been through the pipelines.
    """

    def __init__(
        self,
        spider: JobSpider,
        pipeline: FeedsPipeline,
        writer: FeedWriter,
        subscriptions: Subscriptions,
        history: History | None,
    ) -> None:
        self.began = time.time()
        self.count = 0  # The polls that were made.
        self.successes = 0
        self.skipped = 0
        self.polling: set[Feed] = set()  # The feeds that are due, until their polls are saved.
        self._spider = spider
        self._pipeline = pipeline
        self._writer = writer
        self._options: Options = spider.options
        self._store = writer.run.store
        self._subscriptions = subscriptions
        self._feeds = subscriptions.feeds
        self._history = history
        self._pacing = pacing_of(spider.crawler)
        self._schedule = Schedule(self._options.policy())
        # A single round ends with a summary that says the same.
        level = logging.INFO if self._options.once else logging.WARNING
        self._updater = Updater(writer, self._schedule, level)
        self._planning = asyncio.Lock()  # The planner's thread must be alone with the feeds.
        self._planned_at = 0.0
        self._was_edited = False
        self._due: list[tuple[float, int]] = []  # A heap of (time, feed id). Some are stale.
        self._unsent: list[tuple[Feed, PollRequest]] = []
        self._finished: list[FeedUpdate] = []
        self._poll_ended: asyncio.Future[None] = asyncio.Future()

    async def polls(
        self, edited_list: Callable[[], FeedList | None]
    ) -> AsyncIterator[list[tuple[Feed, PollRequest]]]:
        """Yield the polls that have fallen due, which may be none, about twice a second.

        It goes on for one round, or else for as long as a feed can be followed.
        """
        once, force = self._options.once, self._options.force
        yield []  # The spider takes in other lists' entries at each turn, even if nothing is due.
        while index_some(self._store):  # A kill or an earlier version left these unindexed.
            await self._spider.sleep(0)
        backoffs = self._load_backoffs()
        # Under cron most runs have nothing to do, and planning many feeds takes a while.
        if once and not (force or self._history) and self._has_nothing_due():
            return
        await self._begin(backoffs)
        self._enqueue(self._schedule.feeds if force else self._take_due())
        while self.polling if once else not self._is_hopeless():
            unsent, self._unsent = self._unsent, []
            yield unsent
            wait = CHECK_SECONDS
            if self._due and not once:
                wait = min(wait, self._due[0][0] - time.time())
            await self._spider.wait_for([self._poll_ended], wait)
            if self._poll_ended.done():
                await self._save_finished()
            if not once:
                await self._follow_list(edited_list())
            if self._schedule.clock_went_back():
                self._load_backoffs()
                await self._replan()
            is_late = not once and time.time() >= self._planned_at + REPLAN_DELAY
            if time.time() >= self._schedule.replan_at and (is_late or not self.polling):
                await self._replan()
            if not once:
                self._enqueue(self._take_due())

    def follow_up(
        self, feed: Feed, poll_request: PollRequest, result: PollResult
    ) -> PollRequest | None:
        """Return the next request of the same poll, or None if the poll is over.

        A poll goes on to the feed that a page advertises, and back to the page if that feed has
        never been there. It tries once more after a short wait that the server asked for.
        """
        if isinstance(result, PollSuccess):
            return PollRequest(result.address, page=result.page) if result.is_advertised else None
        if result.is_absent and poll_request.page and not feed.stored.state.answered:
            return replace(self._with_watch(feed, PollRequest(feed.listed)), obeys_robots=True)
        if result.fault is not Fault.BACK_OFF_STATUSES or poll_request.refusal:
            return None
        is_short = self._backoff_end(result.origin) - time.time() <= SHORT_BACKOFF
        return replace(poll_request, refusal=result.reason) if is_short else None

    async def compare(
        self, feed: Feed, poll_request: PollRequest, result: PollResult
    ) -> FeedUpdate:
        """Return what a poll's result changes, after noting a back-off or a move."""
        if isinstance(result, PollFailure):
            if result.fault is Fault.NOT_ASKED and poll_request.refusal:
                result = PollFailure(
                    result.time, Fault.BACK_OFF_STATUSES, poll_request.refusal, result.origin
                )
            if result.fault in (Fault.BACK_OFF_STATUSES, Fault.NOT_ASKED):
                await self._back_off(feed, result.origin)
            is_news = result.fault is not Fault.NOT_ASKED
        else:
            stays = result.address == feed.address and feed.address.shown == feed.stored.url
            is_news = stays or await self._move(feed, result)
        if self._spider.close_reason:
            raise Halted
        return self._updater.compare(feed, result) if is_news else FeedUpdate(feed)

    def finish(self, update: FeedUpdate) -> None:
        """Queue an update to be saved, now that its entries have been through the pipelines."""
        self._pipeline.expect_no_more(update.entries)
        self._finished.append(update)
        self._wake()

    def skip(self, feed: Feed) -> None:
        """Give up a poll whose request was dropped. The feed is due again in the next plan."""
        self.skipped += 1
        self.polling.discard(feed)
        self._wake()

    def verdict(self) -> CloseReason:
        """Return how the run ends. It fails only if every feed has failed."""
        if not self._feeds or self._subscriptions.held_elsewhere:
            return FINISHED
        if self.successes or (self._options.once and not self.count):
            return FINISHED
        failed = [feed.stored for feed in self._feeds.values() if feed.stored.state.fault]
        if len(failed) < len(self._feeds):
            return FINISHED
        cause = f"{failed[0].url}: {failed[0].state.reason}"
        return cut_off(cause if len(failed) == 1 else f"every feed failed. The first is {cause}")

    def _has_nothing_due(self) -> bool:
        return self._subscriptions.repeats_last_run() and all(
            feed.is_gone or self._schedule.is_waiting(feed, self.began)
            for feed in self._feeds.values()
        )

    def _load_backoffs(self) -> dict[str, float]:
        """Hold back the feeds of hosts that are backing off, and return when each may resume."""
        with self._store.transaction():
            backoffs = self._writer.backoffs(time.time())
        for feed in self._feeds.values():
            feed.backoff_until = backoffs.get(str(feed.address.origin), 0)
        return backoffs

    async def _begin(self, backoffs: Mapping[str, float]) -> None:
        """Restore the hosts' back-offs and what is known of each feed, and make the first plan."""
        for name, until in backoffs.items():
            origin = origin_of(name)
            self._pacing.back_off(origin, until - time.time())
            if self._pacing.partners:
                self._pacing.partners.share_backoff(self._pacing.host(origin))
        for feed in self._feeds.values():
            if not feed.is_gone:
                self._schedule.add(feed, read_memory(self._store, feed.id))
        if self._history:
            for past in self._history.past_times(self._feeds.values()):
                self._schedule.learn(past)
        self._history = None  # It can be large.
        await self._replan()

    async def _follow_list(self, edited: FeedList | None) -> None:
        """Add and drop feeds after an edit. A feed that has left first finishes its poll."""
        subscriptions = self._subscriptions
        if not (edited or subscriptions.leaving):
            return
        self._was_edited = True
        async with self._planning:
            added = [f for f in subscriptions.follow(edited) if not f.is_gone] if edited else []
            for feed in added:
                self._schedule.add(feed, read_memory(self._store, feed.id))
            self._enqueue(added)
            for feed in {self._feeds[feed_id] for feed_id in subscriptions.leaving} - self.polling:
                if feed in self._schedule.feeds:
                    self._schedule.drop(feed)
                subscriptions.release(feed)

    async def _replan(self) -> None:
        async with self._planning:
            await self._schedule.replan()
        self._planned_at = time.time()
        self._due = []
        with self._store.transaction():
            for feed in self._schedule.feeds:
                self._writer.save(feed.stored, self._schedule.memory(feed))
                self._schedule_poll(feed)

    async def _save_finished(self) -> None:
        if 0 < len(self._finished) < len(self.polling):
            await asyncio.sleep(GATHER_SECONDS)
        updates, self._finished = self._finished, []
        self._poll_ended = asyncio.Future()
        if self._spider.error:  # Some of their entries may not have been stored.
            raise Halted
        polled = [update for update in updates if update.poll]
        async with self._planning:
            await self._updater.save(polled)
        self._pipeline.flush()
        self.count += len(polled)
        self.successes += sum(bool(update.poll and not update.poll.failed) for update in polled)
        for update in updates:
            self.polling.discard(update.feed)
            self._schedule_poll(update.feed)
        self._pipeline.index(is_busy=bool(self.polling))

    def _wake(self) -> None:
        if not self._poll_ended.done():
            self._poll_ended.set_result(None)

    def _schedule_poll(self, feed: Feed) -> None:
        if feed.stored.next_poll is not None:
            heapq.heappush(self._due, (feed.stored.next_poll, feed.id))

    def _take_due(self) -> list[Feed]:
        now = time.time()
        due = []
        while self._due and self._due[0][0] <= now:
            moment, feed_id = heapq.heappop(self._due)
            feed = self._feeds.get(feed_id)
            if feed and feed.stored.next_poll == moment:
                due.append(feed)
        return due

    def _enqueue(self, feeds: Iterable[Feed]) -> None:
        """Queue a request for each feed that is not being polled already."""
        # Those that failed last time go last, since they may hang again.
        new = sorted(set(feeds) - self.polling, key=lambda f: (f.stored.state.failures, f.id))
        self.polling.update(new)
        left = Counter(host_name(feed.address.origin) for feed in new)
        for feed in new:
            poll_request = next_request(feed.stored.state, feed.address, feed.listed, time.time())
            poll_request = self._with_watch(feed, poll_request)
            host = host_name(feed.address.origin)
            left[host] -= 1
            # Thousands of hosts would each keep an idle socket, and run the process out of them.
            self._unsent.append((feed, replace(poll_request, keep_alive=left[host] > 0)))

    def _with_watch(self, feed: Feed, poll_request: PollRequest) -> PollRequest:
        snapshot = read_snapshot(self._store, feed.id)
        return with_watch(poll_request, feed.stored.state, snapshot, self._options.render)

    def _is_hopeless(self) -> bool:
        """Return whether every feed is gone, or has never been one that can be followed."""
        # The next edit may fix it, and another process may find entries for it.
        if self._was_edited or self._subscriptions.held_elsewhere:
            return False
        return all(feed.is_gone or self._never_was_a_feed(feed) for feed in self._feeds.values())

    def _never_was_a_feed(self, feed: Feed) -> bool:
        """Return whether this run found it refused or not a feed, and no poll ever succeeded."""
        state = feed.stored.state
        if state.answered or state.fault not in (Fault.NOT_A_FEED, Fault.REFUSED, Fault.DISALLOWED):
            return False
        return self.began <= state.polled <= time.time()

    def _backoff_end(self, origin: Origin) -> float:
        """Return when a host may be requested again, after capping too long a back-off."""
        pace = self._pacing.host(origin).pace
        now = time.monotonic()
        pace.backoff_until = min(pace.backoff_until, now + LONGEST_BACKOFF)
        return time.time() + max(0, pace.wait(now))

    async def _back_off(self, feed: Feed, origin: Origin) -> None:
        """Put off a feed until its host's back-off ends, and store that for later runs."""
        async with self._planning:
            feed.backoff_until = feed.stored.next_poll = self._backoff_end(origin)
            with self._store.transaction():
                self._writer.save_backoff(str(origin), feed.backoff_until)
                self._writer.save(feed.stored)

    async def _move(self, feed: Feed, success: PollSuccess) -> bool:
        """Record a feed's new address. Return False if it has become part of another feed."""
        async with self._planning:
            owner = self._subscriptions.move(feed, success.address)
            if owner is not feed:
                self._schedule.drop(feed)
            if owner and owner not in self._schedule.feeds:  # It is stored for another list.
                owner.stored.state = replace(owner.stored.state, page=success.page)
                self._schedule.add(owner, read_memory(self._store, owner.id))
                self._enqueue([owner])
        return owner is feed


class PollScheduler(HostScheduler):
    """A scheduler that holds requests back while too many polls are in progress."""

    def has_room(self) -> bool:
        """Count responses that wait for a parser too, to bound memory as well as sockets."""
        engine = self.crawler.engine
        assert engine.scraper.slot
        polls = [*engine.downloader.active, *engine.scraper.slot.active]
        if not self.spider.uses_redis(self.crawler.settings):
            return len(polls) < MAX_POLLS
        here = sum("is_delegated" not in poll.meta for poll in polls)
        return len(polls) < MAX_POLLS_IN_A_CLUSTER and here < 2 * MAX_POLLS
