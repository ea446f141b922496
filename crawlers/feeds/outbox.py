"""Emitting stored entries. One stays owed to the export until that has been flushed."""

from collections.abc import Sequence

from scrapy import signals

from webweft.crawlers.runtime.spider import Job
from webweft.pipelines.output.feed_export import CheckedFeedExporter
from webweft.pipelines.sitemap import reporting_problems
from webweft.pipelines.store.feeds.entries import entries_in_batches
from webweft.pipelines.store.feeds.writer import FeedWriter


class Outbox:
    def __init__(self, job: Job, writer: FeedWriter) -> None:
        self._job = job
        self._writer = writer
        self._store = writer.run.store
        self.exporter = job.crawler.get_extension(CheckedFeedExporter)
        self._unflushed: list[int] = []
        self._is_broken = False  # A pipeline raised, or Scrapy is closing the spider.
        self.caught_up = 0
        job.crawler.signals.connect(self._break, signals.item_error)
        job.crawler.signals.connect(self._break, signals.spider_closed)
        job.crawler.signals.connect(self._export_closed, signals.feed_exporter_closed)

    async def catch_up(self) -> None:
        """Emit what an earlier run stored, and did not live to export."""
        if not self.exporter:
            return
        owed = self._writer.queued("unemitted")
        # That run may have been killed between writing a batch and noting that it had.
        last_batch = next(entries_in_batches(self._store, owed), [])
        written = {owed[place] for place in self.exporter.already_written(last_batch)}
        self._acknowledge(list(written))
        self.caught_up = len(owed) - len(written)
        await self.emit([number for number in owed if number not in written])

    async def emit(self, numbers: Sequence[int]) -> None:
        for entries in entries_in_batches(self._store, numbers):
            for entry in entries:
                if self._is_broken:
                    return
                await self._job.emit(entry)
                if self.exporter and not self._is_broken:
                    self._unflushed.append(entry.number)
            if self.exporter and self.exporter.make_safe():
                self._acknowledge_flushed()

    def _break(self) -> None:
        self._is_broken = True

    def _export_closed(self) -> None:
        if self.exporter and not self.exporter.has_failed():
            with reporting_problems(self._job.crawler):
                self._acknowledge_flushed()

    def _acknowledge_flushed(self) -> None:
        self._acknowledge(self._unflushed)
        self._unflushed = []

    def _acknowledge(self, numbers: Sequence[int]) -> None:
        with self._store.transaction():
            self._writer.dequeue("unemitted", numbers)
