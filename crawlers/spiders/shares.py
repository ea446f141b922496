"""`crawl shares`: runs the collectors in cycles, and hands their activities to the pipelines."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import read_arguments
from webweft.crawlers.runtime.spider import FINISHED, Ending, Job, cut_off
from webweft.crawlers.shares.collector import Collector
from webweft.crawlers.shares.expansion import Expander
from webweft.crawlers.shares.options import DEFAULT_MAX_POSTS, Options
from webweft.crawlers.shares.outbox import Outbox
from webweft.crawlers.shares.sources.posts import SourceRefused
from webweft.crawlers.shares.sources.stored_entries import StoredEntries
from webweft.pipelines.errors import Exit, Problem
from webweft.pipelines.output.feed_export import appended_files
from webweft.pipelines.shares import SpearPipeline
from webweft.pipelines.spear.boilerplate import stored_shares
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.store.shares import ACTIVITY_COLUMNS, JOB, Activity, Bookmark, StoredTopic

logger = logging.getLogger(__name__)


class SharesSpider(Job):
    """Collect who shares which links in a topic, and rank both."""

    name = JOB
    example = "-a topic=python -O activities.csv"
    arguments_class = Options
    columns = ACTIVITY_COLUMNS
    custom_settings = {
        "ITEM_PIPELINES_BASE": {"webweft.pipelines.shares.SpearPipeline": 800},
        "DOWNLOADER_MIDDLEWARES": {"webweft.crawlers.middlewares.quota.QuotaMiddleware": 940},
    }

    def prepare(self, given: dict[str, list[str]]) -> None:
        self.options = options = read_arguments(Options, given)
        sources = options.services(self.crawler)
        # Entries come from an earlier crawl, so on their own they need a store that is there.
        store = Store(self.settings["WEBWEFT_STORE"], create=bool(sources))
        self.run = ActiveRun(store, JOB, options.topic, given)
        self.topic = StoredTopic(store, options.topic)
        self.expander = Expander(self.crawler, store, options.expand)
        self.max_posts = options.max_posts or DEFAULT_MAX_POSTS
        limits = [(source, self.max_posts) for source in sources]
        if StoredEntries.name in options.source_names:  # They cost nothing, so all are read.
            limits.append((StoredEntries(store, options.topic), sys.maxsize))
        self.collectors = [
            Collector(source, self.topic, self.expander, most, self._deliver)
            for source, most in limits
        ]
        self.new_activities = 0
        self._pages = self._cycles = self._caught_up = 0
        self._delivering = asyncio.Lock()

    @property
    def pipeline(self) -> SpearPipeline:
        pipeline = self.crawler.get_item_pipeline(SpearPipeline)
        assert pipeline
        return pipeline

    async def start(self) -> AsyncIterator[Any]:
        self._outbox = Outbox(self, self.pipeline)
        while not self.ending:
            began, before = time.monotonic(), self.new_activities
            try:
                with self.run.store.explaining_errors():
                    await self._cycle()
            except Problem as problem:
                self.fail(problem)
            self._judge_cycle()
            if self.options.every and not self.ending:
                console.say(f"Cycle {self._cycles}: {_activities(self.new_activities - before)}.")
                rest = began + self.options.every - time.monotonic()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.over.wait(), max(rest, 0))
        await asyncio.gather(*self.expander.under_way.values())  # They have been told to give up.
        return
        yield  # Scrapy wants a generator, and no request here goes through its scheduler.

    def interrupt(self) -> None:
        # There is no other way to end a run that repeats.
        if self.options.every and self._cycles:
            self.end(FINISHED)
        else:
            super().interrupt()

    def has_results(self) -> bool:
        return self._pages + self._caught_up > 0

    def progress(self) -> str:
        return f"{self._tally()}; {len(self.expander.under_way):,} links to expand"

    def summary(self, ending: Ending) -> str:
        seconds = time.monotonic() - self.started
        lines = [f"Run {self.run.id} of {self.topic.name}, in {seconds:.1f} s: {self._tally()}."]
        if ending.note:
            lines.append(f"  It is {ending.state}: {ending.note}.")
        if self._caught_up:
            lines.append(f"  Emitted now, after an earlier run was cut off: {self._caught_up:,}")
        for collector in self.collectors:
            name = collector.source.name
            if collector.malformed:
                skipped = console.counted(collector.malformed, "malformed post")
                lines.append(f"  {name}: left out {skipped}.")
            if collector.bookmark.has_lost:
                lines.append(f"  {name}: some unread posts may have grown too old to search.")
            if not (collector.failure or collector.bookmark.posts_read):
                lines.append(f"  {name}: {collector.source.why_empty()}.")
        if self.expander.expanded or self.expander.failed:
            lines.append(
                f"  Links: {self.expander.expanded:,} expanded;"
                f" {len(self.expander.failed):,} could not be, and stay as they are."
            )
        if ranking := self.pipeline.ranking:
            lines += [f"  {caveat}" for caveat in ranking.findings()]
        if ending.state is State.UNFINISHED:
            lines.append("Next: the same command carries on where this one stopped.")
        elif ranking and ranking.has_evidence:
            spear = console.command_line("spear", "--topic", self.topic.name, *self.store_option())
            lines.append(f"Next: {spear}")
        return "\n".join(lines)

    async def _cycle(self) -> None:
        if not self._cycles and appended_files(self.settings):
            self._caught_up = await self._outbox.catch_up()
        self.expander.new_cycle()
        self._left_over = self.expander.start(self.topic.urls())
        await asyncio.gather(*(collector.cycle() for collector in self.collectors))
        if self._pages:
            await self.expander.finish(self._left_over)
            self.pipeline.cycle_ended()
        self._cycles += 1

    def _judge_cycle(self) -> None:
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
            self.end(Ending(State.PARTIAL, Exit.DONE, note))
        else:
            self.end(FINISHED)

    async def _deliver(self, activities: list[Activity], bookmark: Bookmark) -> None:
        async with self._delivering:
            # A file that is replaced gets the whole topic, or a second run would empty it.
            if not self._pages and self.settings["FEEDS"] and not appended_files(self.settings):
                await self.expander.finish(self._left_over)
                await self._outbox.begin_with(list(stored_shares(self.topic)))
            self._pages += 1
            await self._outbox.emit(activities, bookmark)
            self.new_activities += len(activities)

    def _tally(self) -> str:
        posts = sum(collector.posts for collector in self.collectors)
        return f"{console.counted(posts, 'post')}, {_activities(self.new_activities)}"


def _activities(number: int) -> str:
    return f"{number:,} new {'activity' if number == 1 else 'activities'}"
