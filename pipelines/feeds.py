"""The item pipeline that stores each new entry, and delivers it to subscribers by label."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from itemadapter import ItemAdapter

from webweft.pipelines.items import Entry
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.store.feeds.entries import entries_in_batches
from webweft.pipelines.store.feeds.writer import FeedWriter, Queue
from webweft.pipelines.storing import OutboxPipeline, original_item


class FeedsPipeline(OutboxPipeline):
    entries = 0

    def open_feeds(self, writer: FeedWriter, subscribers: Sequence[Subscriber] | None) -> None:
        self.open_run(writer.run)
        self._writer = writer
        self._names = [subscriber.id for subscriber in subscribers or ()]
        if subscribers is None:
            return
        from webweft.analysis.matching.matcher import Matcher

        self._matcher = Matcher(_caseless(subscriber.labels) for subscriber in subscribers)
        self._matcher.match([[]])  # Compiling would otherwise stall the first polls.
        with self.run.store.transaction():
            writer.list_subscribers(self._names)
            for entry in self._queued("undelivered"):  # Version 1 delivered in a second step.
                self._deliver(entry)
                writer.dequeue("undelivered", [entry.number])

    def export_backlog(self) -> None:
        if self.exporter:
            self.catch_up((entry.number, entry) for entry in self._queued("unemitted"))

    def process_item(self, item: Any) -> Any:
        if entry := Entry.of(item, original_item.get()):
            with self.run.store.transaction():
                number = entry.number = self._writer.add_entry(entry)
                self._deliver(entry)
                if self.exporter:
                    self._writer.enqueue("unemitted", number)
                    self.note_queued(item, number)
            if "number" in (fields := ItemAdapter(item)):
                with suppress(AttributeError):  # A user's class may be frozen.
                    fields["number"] = number
            self.entries += 1
        return item

    def dequeue(self, numbers: Sequence[int]) -> None:
        self._writer.dequeue("unemitted", numbers)

    def _queued(self, queue: Queue) -> Iterator[Entry]:
        return chain.from_iterable(entries_in_batches(self.run.store, self._writer.queued(queue)))

    def _deliver(self, entry: Entry) -> None:
        if self._names:
            [places] = self._matcher.match([_caseless(entry.labels)])
            count = self._writer.deliver((self._names[place], entry.number) for place in places)
            self.crawler.stats.inc_value("deliveries", count)


def _caseless(labels: Iterable[str]) -> list[str]:
    """
    >>> _caseless(["Straße", "STRASSE", "Open  Source"])
    ['strasse', 'strasse', 'open source']
    """
    return [" ".join(unicodedata.normalize("NFD", label).casefold().split()) for label in labels]
