"""The spider of `crawl shares`, which pages through its sources and yields their activities."""

import logging
import sys
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy.http import Response

from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.close_reasons import FINISHED, CloseReason, cut_off
from webweft.crawlers.runtime.job_settings import LAST
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.shares.collector import Collector
from webweft.crawlers.shares.expansion import Expander
from webweft.crawlers.shares.options import DEFAULT_MAX_POSTS, Options
from webweft.crawlers.shares.sources.posts import SourceRefused
from webweft.crawlers.shares.sources.stored_entries import StoredEntries
from webweft.pipelines.errors import Exit
from webweft.pipelines.items import Activity
from webweft.pipelines.shares import SharesPipeline
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.store.shares import JOB, StoredTopic
from webweft.pipelines.wording import counted

logger = logging.getLogger(__name__)


class SharesSpider(JobSpider):
    """Collect who shares which links in a topic, and rank both."""

    name = JOB
    example = "-a topic=python -O activities.csv"
    arguments_class = Options
    columns = Activity.columns
    limit_hint = "use -a max_posts= or -a expand=none"
    job_settings = {
        "CONCURRENT_REQUESTS": 128,
        "DOWNLOADER_MIDDLEWARES": {"webweft.crawlers.middlewares.quota.QuotaMiddleware": 940},
        "ITEM_PIPELINES": {SharesPipeline: LAST},
    }

    options: Options
    pipeline: SharesPipeline
    _cycles = 0

    def prepare(self) -> None:
        self._services = self.options.services(self.crawler)

    def open_run(self) -> None:
        options = self.options
        # Entries come from an earlier crawl, so on their own they need a store that is there.
        store = Store(self.settings["WEBWEFT_STORE"], create=bool(self._services))
        self.run = ActiveRun(store, JOB, options.topic, self.given)
        self.topic = StoredTopic(store, options.topic)
        self.pipeline.open_topic(self.run, self.topic)
        self.expander = Expander(self, store, options.expand)
        self.max_posts = options.max_posts or DEFAULT_MAX_POSTS
        limits = [(source, self.max_posts) for source in self._services]
        if StoredEntries.name in options.source_names:  # They cost nothing, so all are read.
            limits.append((StoredEntries(store, options.topic), sys.maxsize))
        self.collectors = [
            Collector(source, self.topic, self.expander, limit, self, self.pipeline)
            for source, limit in limits
        ]

    async def work(self) -> None:
        """Run cycles until one ends the job. Each reads every source, and expands the links."""
        await self.pipeline.export_backlog()
        while not self.close_reason:
            began = time.monotonic()
            before = self.pipeline.activities
            self.expander.new_cycle()
            self.expander.expand(self.topic.urls())
            await self.wait_for([self.spawn(each.cycle()) for each in self.collectors])
            await self.wait_for(list(self.expander.in_progress.values()))
            self._end_cycle()
            if self.options.every and not self.close_reason:
                new = _activities(self.pipeline.activities - before)
                console.say(f"Cycle {self._cycles}: {new}.")
                await self.sleep(began + self.options.every - time.monotonic())

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Yield the requests that a response leads to, or each `Activity` of a page of posts."""
        self.has_parsed = True
        async for output in self.resume(response):
            yield output

    @property
    def fetch_callback(self) -> Callable[..., Any]:
        return self.parse

    def _end_cycle(self) -> None:
        """Rank the topic, and end the job unless it repeats and some source may still work."""
        if self.pipeline.pages:
            self.pipeline.end_cycle()
        self._cycles += 1
        failed = [collector for collector in self.collectors if collector.failure]
        failures = [f"{collector.source.name}: {collector.failure}" for collector in failed]
        hopeless = all(isinstance(each.failure, SourceRefused) for each in self.collectors)
        if self.options.every and not hopeless:
            for failure in failures:
                logger.warning("%s. The next cycle tries again.", failure)
        elif failures:
            self.end(cut_off("; ".join(failures)))
        elif any(collector.bookmark.gaps for collector in self.collectors):
            note = f"it stopped at max_posts={self.max_posts}, and a higher one reads further back"
            self.end(CloseReason(State.PARTIAL, Exit.DONE, note))
        else:
            self.end(FINISHED)

    def runs_until_stopped(self) -> bool:
        return bool(self.options.every and self._cycles)

    def has_results(self) -> bool:
        return self.pipeline.pages + self.pipeline.caught_up > 0

    def progress(self) -> str:
        return f"{self._tally()}; {len(self.expander.in_progress):,} links to expand"

    def summary(self, close_reason: CloseReason) -> str:
        lines = [
            f"Run {self.run.id} of {self.topic.name}, in {self.seconds:.1f} s: {self._tally()}."
        ]
        if close_reason.note:
            lines.append(f"  It is {close_reason.state}: {close_reason.note}.")
        if self.pipeline.caught_up:
            lines.append(
                f"  Activities left over from an interrupted run: {self.pipeline.caught_up:,}"
            )
        for collector in self.collectors:
            lines += [f"  {collector.source.name}: {note}." for note in collector.notes()]
        if self.expander.expanded or self.expander.failed:
            lines.append(
                f"  Links: {self.expander.expanded:,} expanded;"
                f" {len(self.expander.failed):,} could not be expanded."
            )
        if ranking := self.pipeline.ranking:
            lines += [f"  {caveat}" for caveat in ranking.findings()]
        if close_reason.state is State.UNFINISHED:
            lines.append("Next: the same command continues where this one stopped.")
        elif ranking and ranking.has_evidence:
            spear = console.command_line(
                "spear", "--topic", self.topic.name, *console.store_option(self.settings)
            )
            lines.append(f"Next: {spear}")
        return "\n".join(lines)

    def _tally(self) -> str:
        posts = sum(collector.posts for collector in self.collectors)
        return f"{counted(posts, 'post')}, {_activities(self.pipeline.activities)}"


def _activities(number: int) -> str:
    return f"{number:,} new {'activity' if number == 1 else 'activities'}"
