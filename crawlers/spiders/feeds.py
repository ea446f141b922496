"""`crawl feeds`: yields a request for each feed as it falls due, and then its new entries."""

import logging
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Response

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import Dropped
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.feeds.fetching import Answer, Ask, Failure, Fetcher
from webweft.crawlers.feeds.lists import read_list
from webweft.crawlers.feeds.options import SHORT_REST, Options
from webweft.crawlers.feeds.subscriptions import JOB, Feed, Subscriptions, open_run
from webweft.crawlers.feeds.summary import findings
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.console import counted
from webweft.crawlers.runtime.endings import Ending
from webweft.crawlers.runtime.job_settings import LAST
from webweft.crawlers.runtime.spider import JobSpider, tracked
from webweft.pipelines.errors import BadInput
from webweft.pipelines.feeds import FeedsPipeline
from webweft.pipelines.items import Entry
from webweft.pipelines.matching.tables import read_subscribers
from webweft.pipelines.output.feed_export import refuse_inputs_as_feeds
from webweft.pipelines.store.feeds.writer import FeedWriter

if TYPE_CHECKING:  # They bring numpy, which no other job's start should wait for.
    from webweft.crawlers.feeds.cluster import PollCluster
    from webweft.crawlers.feeds.poller import Poller

logger = logging.getLogger(__name__)


class FeedsSpider(JobSpider):
    """Follow feeds, polling each when it is likely to have published."""

    name = JOB
    example = "-a feeds=subscriptions.opml -o entries.jsonl"
    arguments_class = Options
    columns = Entry.columns
    limit_hint = "it follows no links, so leave that unset"
    tasks = "webweft.crawlers.feeds.tasks.PollTasks"
    job_settings = {
        "SCHEDULER": "webweft.crawlers.feeds.scheduler.PollScheduler",
        "CONCURRENT_REQUESTS": 0,  # The scheduler keeps its own limit.
        "ITEM_PIPELINES": {FeedsPipeline: LAST},
    }

    options: Options
    pipeline: FeedsPipeline
    poller: "Poller"
    _cluster: "PollCluster | None" = None

    @tracked
    async def start(self) -> AsyncIterator[Any]:
        self.pipeline.export_backlog()
        async for feed, ask in self.poller.polls():
            yield self._request(feed, ask)
        self.end(self.poller.verdict())

    @tracked
    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Yields each `Entry` that is new, or a request for the feed that a page advertises."""
        if not (ask := response.meta.get("ask")):
            return
        result = response.meta.pop("result", None) or await self._fetcher.read(ask, response)
        for output in await self._outputs(response.meta["feed"], ask, result):
            yield output

    @tracked
    async def failed(self, failure: Any) -> AsyncIterator[Any]:
        feed, ask = failure.request.meta["feed"], failure.request.meta["ask"]
        if isinstance(failure.value, Dropped):
            self.poller.skip(feed)
            return
        result = self._fetcher.failure(ask, failure.request, failure.value)
        for output in await self._outputs(feed, ask, result):
            yield output

    async def _outputs(self, feed: Feed, ask: Ask, result: Answer | Failure) -> list[Any]:
        if next_ask := self.poller.follow_up(ask, result):
            return [self._request(feed, next_ask)]
        update = await self.poller.compare(feed, ask, result)
        return [*update.entries, partial(self.poller.finish, update)]

    def _request(self, feed: Feed, ask: Ask) -> Request:
        request = self._fetcher.request(ask)
        request.callback, request.errback = self.parse, self.failed
        request.meta.update(feed=feed, ask=ask)
        if self._cluster:
            self._cluster.delegate(feed, ask, request)
        return request

    @classmethod
    def update_settings(cls, settings: Any) -> None:
        super().update_settings(settings)
        settings.set("WEBWEFT_MAX_WAIT", SHORT_REST, "spider")

    def prepare(self) -> None:
        from webweft.crawlers.feeds.history import History

        options = self.options
        if self.uses_redis(self.settings) and type(self).parse is not FeedsSpider.parse:
            raise BadInput("workers parse the feeds, so a `parse` of your own cannot use REDIS_URL")
        refuse_inputs_as_feeds(self.settings, options.feeds, options.subscribers, options.history)
        self._list = read_list(options.feeds, logger.warning)
        self._subscribers = read_subscribers(options.subscribers) if options.subscribers else None
        self._history = History(options.history, time.time()) if options.history else None

    def open_run(self) -> None:
        from webweft.crawlers.feeds.poller import Poller

        self.run = open_run(self.settings["WEBWEFT_STORE"], self._list.target, self.given)
        writer = FeedWriter(self.run, self._list.target)
        self._subscriptions = Subscriptions(writer, self._list)
        self.pipeline.open_feeds(writer, self._subscribers)
        self._name_origins()
        if self.uses_redis(self.settings):
            from webweft.crawlers.feeds.cluster import PollCluster

            self._cluster = PollCluster(self)
        self._fetcher = self._cluster.tasks.fetcher if self._cluster else Fetcher(self.crawler)
        self.poller = Poller(self, self.pipeline, writer, self._subscriptions, self._history)
        self._history = None  # It can be large, and is needed only once.

    def runs_until_stopped(self) -> bool:
        return not self.options.once

    def has_results(self) -> bool:
        pipeline = self.pipeline
        return hasattr(self, "poller") and bool(
            self.poller.answers or pipeline.entries or pipeline.caught_up
        )

    def progress(self) -> str:
        waiting = len(self.poller.polling)
        return f"{self._tally()}; " + (f"{waiting:,} to poll" if waiting else "waiting")

    def summary(self, ending: Ending) -> str:
        state = (
            f"is {ending.state}: {ending.note}" if ending.note else f"followed {self._list.target}"
        )
        lines = [f"Run {self.run.id} {state}.", f"  {self._tally()}", *self._notes()]
        lines += findings(self._subscriptions.feeds.values(), self.poller.began)
        table, name = (
            ("feeds", "health") if self._subscribers is None else ("deliveries", "digests")
        )
        store = console.store_option(self.settings)
        export = console.command_line("export", table, "-O", f"{name}.csv", *store)
        return "\n".join([*lines, f"Next: {export}"])

    def _name_origins(self) -> None:
        origins = {listed.address.origin for listed in self._list.feeds}
        for origin in origins:
            guard_of(self.crawler).trust(origin)
        if len(origins) == 1:
            credentials_of(self.crawler).grant(*origins)
        elif self.settings["WEBWEFT_AUTH"] or self.settings["WEBWEFT_HEADERS"]:
            logger.warning("WEBWEFT_AUTH and WEBWEFT_HEADERS are not sent to a list of many sites")

    def _tally(self) -> str:
        entries = self.pipeline.entries
        parts = [
            counted(len(self._subscriptions.feeds), "feed"),
            counted(self.poller.count, "poll"),
        ]
        parts.append(f"{entries:,} new {'entry' if entries == 1 else 'entries'}")
        if self._subscribers is not None:
            parts.append(f"{self.crawler.stats.get_value('deliveries', 0):,} delivered")
        return ", ".join(parts)

    def _notes(self) -> Iterator[str]:
        feeds, poller, now = self._subscriptions.feeds.values(), self.poller, time.time()
        resting = sum(feed.resting_until > now for feed in feeds)
        counts = {
            "Emitted now, after an earlier run was cut off": self.pipeline.caught_up,
            "Put off while their host rests": resting,
            "Left to another process that follows them": self._subscriptions.held_elsewhere,
            "Polls skipped, since a middleware dropped them": poller.skipped,
        }
        yield from (f"  {what}: {count:,}" for what, count in counts.items() if count)
        if self.options.once and not (
            poller.count or poller.skipped or resting or self.options.force
        ):
            yield "  Nothing was due. -a force=true polls everything now."
