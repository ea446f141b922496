"""Emitting activities so that a file that is appended to gets each once, whenever a run dies."""

from pathlib import Path

from webweft.crawlers.runtime.spider import Job
from webweft.pipelines.output.feed_export import CheckedFeedExporter
from webweft.pipelines.output.files import is_stream
from webweft.pipelines.shares import SpearPipeline
from webweft.pipelines.store.shares import Activity, Bookmark


class Outbox:
    """Rows are noted as owed before they are written, and stay so until the file is safe."""

    def __init__(self, job: Job, pipeline: SpearPipeline) -> None:
        self._job, self._pipeline, self._topic = job, pipeline, pipeline.topic
        appends = any(
            not (options.get("overwrite") or name == "stdout:" or is_stream(Path(name)))
            for name, options in job.settings.getdict("FEEDS").items()
        )
        self._exporter = job.crawler.get_extension(CheckedFeedExporter) if appends else None

    async def catch_up(self) -> int:
        """Emit what an earlier run did not live to write, and tell how many rows that was."""
        owed = self._topic.owed()
        if not (owed and self._exporter):
            return 0
        written = self._exporter.already_written(owed)
        for place, activity in enumerate(owed):
            if place in written:
                self._pipeline.process_item(activity)
            else:
                await self._job.emit(activity)
        self._settle(None)
        return len(owed) - len(written)

    async def begin_with(self, stored: list[Activity]) -> None:
        """Fill a new file. Whatever was owed is among these, or will be fetched again."""
        if self._exporter:
            self._topic.owe_nothing()
        await self.emit(stored, None)

    async def emit(self, activities: list[Activity], bookmark: Bookmark | None) -> None:
        if self._exporter:
            self._topic.owe(activities)
        for activity in activities:
            await self._job.emit(activity)
        self._settle(bookmark)

    def _settle(self, bookmark: Bookmark | None) -> None:
        if self._exporter:
            self._exporter.make_safe()
        self._pipeline.page_ended(bookmark)
        if self._exporter and not self._exporter.has_failed():
            self._topic.owe_nothing()
