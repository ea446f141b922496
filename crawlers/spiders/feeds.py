"""The spider of `crawl feeds`, which requests each feed when it is due and yields new entries."""

import logging
import sys
import time
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any

from scrapy import Request, signals
from scrapy.http import Response

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import Dropped
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.feeds.fetching import Fetcher, PollRequest, PollResult
from webweft.crawlers.feeds.files import InputFiles
from webweft.crawlers.feeds.full_text import FullText
from webweft.crawlers.feeds.lists import FeedList
from webweft.crawlers.feeds.options import SHORT_BACKOFF, Options
from webweft.crawlers.feeds.sending import BackgroundSender, Channels
from webweft.crawlers.feeds.subscriptions import JOB, Feed, Subscriptions, open_run
from webweft.crawlers.feeds.summary import findings, unknown_feeds
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.close_reasons import CloseReason
from webweft.crawlers.runtime.job_settings import LAST
from webweft.crawlers.runtime.spider import JobSpider, error_of
from webweft.pipelines.errors import BadInput
from webweft.pipelines.feeds import FeedsPipeline
from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.matching.tables import file_key
from webweft.pipelines.output.feed_export import refuse_inputs_as_feeds
from webweft.pipelines.sending import Sender
from webweft.pipelines.store.feeds.outbox import Outbox
from webweft.pipelines.store.feeds.writer import FeedWriter
from webweft.pipelines.storing import MAX_UNFLUSHED
from webweft.pipelines.wording import counted, counted_entries

if TYPE_CHECKING:  # These import numpy, which would slow the start of every other job.
    from webweft.crawlers.feeds.cluster import PollCluster
    from webweft.crawlers.feeds.poller import Poller
    from webweft.crawlers.feeds.updates import FeedUpdate

logger = logging.getLogger(__name__)

# How often to try for feeds that another process polls, since it may have released them.
RECLAIM_SECONDS = 60


class FeedsSpider(JobSpider):
    """Follow feeds, polling each when it is likely to have published."""

    name = JOB
    example = "-a feeds=subscriptions.opml -o entries.jsonl"
    arguments_class = Options
    columns = Entry.columns
    limit_hint = "it follows no links, so leave that unset"
    tasks = "webweft.crawlers.feeds.cluster.PollTasks"
    job_settings = {
        "SCHEDULER": "webweft.crawlers.feeds.poller.PollScheduler",
        "CONCURRENT_REQUESTS": 0,  # The scheduler keeps its own limit.
        "CONCURRENT_ITEMS": MAX_UNFLUSHED,  # The pipeline commits them together.
        "ITEM_PIPELINES": {FeedsPipeline: LAST},
    }

    options: Options
    pipeline: FeedsPipeline
    poller: "Poller"
    _cluster: "PollCluster | None" = None
    _sending: BackgroundSender | None = None

    @classmethod
    def update_settings(cls, settings: Any) -> None:
        super().update_settings(settings)
        settings.set("WEBWEFT_MAX_WAIT", SHORT_BACKOFF, "spider")
        console.add_timestamps(settings)

    def prepare(self) -> None:
        """Read the user's files, so that a mistake in one is reported before any request."""
        from webweft.crawlers.feeds.schedule import History

        options = self.options
        if self.uses_redis(self.settings) and type(self).parse is not FeedsSpider.parse:
            raise BadInput("workers parse the feeds, so a `parse` of your own cannot use REDIS_URL")
        refuse_inputs_as_feeds(self.settings, options.feeds, options.subscribers, options.history)
        self._requested: set[Feed] = set()  # These feeds await a response.
        self._storing: dict[Request, FeedUpdate] = {}  # These polls have entries in the pipelines.
        self.crawler.signals.connect(self._finish_polls, signals.scheduler_empty)
        self._channels = Channels(self.settings)
        self._files = InputFiles(options, self._channels.check if options.send else lambda _: None)
        self._target = self._files.feed_list.target
        self._history = History(options.history, time.time()) if options.history else None

    def open_run(self) -> None:
        from webweft.crawlers.feeds.poller import Poller

        self.run = open_run(self.settings["WEBWEFT_STORE"], self._target, self.given)
        writer = FeedWriter(self.run, self._target)
        self._subscriptions = Subscriptions(writer, self._files.feed_list)
        self._listed_at = time.monotonic()
        self.pipeline.open_feeds(writer)
        if self.options.subscribers:
            self._outbox = Outbox(self.run.store, file_key(self.options.subscribers))
            if self.options.send:
                self._sending = BackgroundSender(self, Sender(self._outbox, self._channels))
            self._update_subscribers()
        self._trust_origins(may_grant=True)
        if self.uses_redis(self.settings):
            from webweft.crawlers.feeds.cluster import PollCluster

            self._cluster = PollCluster(self)
        self._fetcher = self._cluster.tasks.fetcher if self._cluster else Fetcher(self.crawler)
        self._full_text = FullText(self, self._fetcher.parsers, self._fetcher.loader)
        self.poller = Poller(self, self.pipeline, writer, self._subscriptions, self._history)
        self._history = None  # It can be large, and is needed only once.

    async def work(self) -> None:
        """Request each feed as it falls due, until the poller has no more to do."""
        self.run.remember({"only_stores": not self._has_consumers()})
        await self.pipeline.export_backlog()
        if self._sending and not self.options.once:
            self._sending.begin()
        async for polls in self.poller.polls(self._apply_edits):
            await self._take_shared_entries()
            self.pipeline.report_health()
            if polls:
                await self.submit([self._request(*poll) for poll in polls])
        self.pipeline.report_health(now=True)
        if self.options.once:
            self._warn_of_unknown_feeds()
        if self._sending:
            await self._sending.finish()
        self.end(self.poller.verdict())

    def _request(self, feed: Feed, poll_request: PollRequest) -> Request:
        request = self._fetcher.request(poll_request)
        request.callback, request.errback = self.parse, self.failed
        request.meta.update(feed=feed, poll_request=poll_request)
        self._requested.add(feed)
        if self._cluster:
            self._cluster.delegate(feed, poll_request, request)
        return request

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Yield each `Entry` that is new, or a request for the feed that a page advertises."""
        self.has_parsed = True
        outputs = []
        assert response.request
        with self.closing_on_errors():
            if (poll_request := response.meta.get("poll_request")) and not self.close_reason:
                result = response.meta.pop("result", None)  # A cluster's node has read it already.
                if result is None:
                    result = await self._fetcher.read(poll_request, response)
                outputs = await self._outputs(response.request, result)
        for output in outputs:
            yield output

    async def failed(self, failure: Any) -> AsyncIterator[Any]:
        """Record a poll that got no response."""
        request = failure.request
        error = error_of(failure)
        outputs = []
        if self.close_reason:
            return
        with self.closing_on_errors():
            if isinstance(error, Dropped):
                self._skip(request.meta["feed"])
            else:
                result = self._fetcher.failure(request.meta["poll_request"], request, error)
                outputs = await self._outputs(request, result)
        for output in outputs:
            yield output

    async def _outputs(self, request: Request, result: PollResult) -> list[Any]:
        """Return the poll's next request if it needs one, or else its new entries."""
        feed, poll_request = request.meta["feed"], request.meta["poll_request"]
        if follow_up := self.poller.follow_up(feed, poll_request, result):
            return [self._request(feed, follow_up)]
        update = await self.poller.compare(feed, poll_request, result)
        if self.options.full_text:
            await self._full_text.add_to(update.entries, feed.address)
        self._storing[request] = update
        self._requested.discard(feed)
        self.pipeline.expect(update.entries)
        return update.entries

    def _finish_polls(self) -> None:
        """Finish each poll whose entries have all been through the pipelines."""
        slot = self.crawler.engine.scraper.slot
        assert slot
        for request in [request for request in self._storing if request not in slot.active]:
            self.poller.finish(self._storing.pop(request))

    def settle_dropped(self) -> None:
        self._finish_polls()
        for feed in list(self._requested):
            self._skip(feed)

    def _skip(self, feed: Feed) -> None:
        self._requested.discard(feed)
        self.poller.skip(feed)

    async def _take_shared_entries(self) -> None:
        """Submit the entries that other lists' runs have found in this list's feeds."""
        while entries := self.pipeline.offer_shared():
            self.pipeline.expect(entries)
            await self.submit(entries)
            await self.sleep(0)  # If the job has ended, some were cut off, and not dropped.
            self.pipeline.settle_shared(entries)

    def _apply_edits(self) -> FeedList | None:
        """Apply edits to the user's files. Return the feed list if it must be followed anew."""
        if self._files.has_new_subscribers():
            self._update_subscribers()
        is_time_to_reclaim = time.monotonic() >= self._listed_at + RECLAIM_SECONDS
        if self._files.has_new_list():
            self._trust_origins(may_grant=False)
        elif not (self._subscriptions.held_elsewhere and is_time_to_reclaim):
            return None
        self._listed_at = time.monotonic()
        return self._files.feed_list

    def _update_subscribers(self) -> None:
        subscribers = self._files.subscribers or []
        self.pipeline.deliver_to(subscribers, self._outbox)
        if self._sending:
            self._sending.set_subscribers(subscribers)
        if not self.options.once:
            self._warn_of_unknown_feeds()

    def _warn_of_unknown_feeds(self) -> None:
        for name, value in unknown_feeds(self.run.store, self._files.subscribers or []):
            logger.warning("the query of %s has feed:%s, which names no feed", name, value)

    def _trust_origins(self, may_grant: bool) -> None:
        """Let the listed origins past the address guard, and grant credentials to a lone one.

        An edit never grants them, so they stay with the origin that they were given for.
        """
        origins = {listed.address.origin for listed in self._files.feed_list.feeds}
        for origin in origins:
            guard_of(self.crawler).trust(origin)
        if may_grant and len(origins) == 1:
            credentials_of(self.crawler).grant(*origins)
        elif may_grant and (self.settings["WEBWEFT_AUTH"] or self.settings["WEBWEFT_HEADERS"]):
            logger.warning("WEBWEFT_AUTH and WEBWEFT_HEADERS are not sent to a list of many sites")

    def _has_consumers(self) -> bool:
        """Return whether anything but the store wants this list's entries."""
        pipelines = self.settings.getdict("ITEM_PIPELINES")
        has_own_code = len(pipelines) > 1 or type(self) is not FeedsSpider
        return bool(self.pipeline.exporter or self.options.subscribers or has_own_code)

    def finish(self, close_reason: CloseReason) -> CloseReason:
        if not self.error:
            self.pipeline.index(is_busy=False)
        return close_reason

    def runs_until_stopped(self) -> bool:
        return not self.options.once

    def has_results(self) -> bool:
        if not hasattr(self, "poller"):
            return False
        pipeline = self.pipeline
        return any((self.poller.successes, pipeline.entries, pipeline.shared, pipeline.caught_up))

    def progress(self) -> str:
        waiting = len(self.poller.polling)
        return f"{self._tally()}; " + (f"{waiting:,} to poll" if waiting else "waiting")

    def summary(self, close_reason: CloseReason) -> str:
        if close_reason.note:
            state = f"is {close_reason.state}: {close_reason.note}"
        else:
            state = f"followed {self._target}"
        lines = [f"Run {self.run.id} {state}.", f"  {self._tally()}", *self._notes()]
        if not sys.stderr.isatty():  # Under cron, one log has the summaries of many runs.
            lines.append(f"  It ended at {iso_time(time.time())}.")
        lines += findings(self._subscriptions.feeds.values(), self.poller.began)
        if self._sending:
            lines += self._sending.notes()
        store = console.store_option(self.settings)
        return "\n".join([*lines, f"Next: {console.command_line(*self._next_command(), *store)}"])

    def _tally(self) -> str:
        parts = [
            counted(len(self._subscriptions.feeds), "feed"),
            counted(self.poller.count, "poll"),
            counted_entries(self.pipeline.entries + self.pipeline.shared, "new"),
        ]
        if wanted := self._full_text.wanted:
            parts.append(f"full text for {self._full_text.found:,} of {wanted:,}")
        if self._files.subscribers is not None:
            parts.append(f"{self.crawler.stats.get_value('deliveries', 0):,} delivered")
        return ", ".join(parts)

    def _notes(self) -> Iterator[str]:
        feeds = self._subscriptions.feeds.values()
        poller = self.poller
        now = time.time()
        backing_off = sum(feed.backoff_until > now for feed in feeds)
        counts = {
            "Written now, because an earlier run was interrupted": self.pipeline.caught_up,
            "Found by the runs of other lists": self.pipeline.shared,
            "Postponed while backing off from their host": backing_off,
            "Left to another process that follows them": self._subscriptions.held_elsewhere,
            "Polls skipped, since a middleware dropped them": poller.skipped,
        }
        yield from (f"  {what}: {count:,}" for what, count in counts.items() if count)
        is_explained = poller.count or poller.skipped or backing_off or self.options.force
        if self.options.once and feeds and not is_explained:
            yield "  Nothing was due. -a force=true polls everything now."

    def _next_command(self) -> tuple[str, ...]:
        if (subscribers := self._files.subscribers) is None:
            return "export", "feeds", "-O", "health.csv"
        if not any(subscriber.send_to for subscriber in subscribers):
            return "export", "deliveries", "-O", "digests.csv"
        return ("export", "subscribers") if self._sending else ("send", "--dry-run")
