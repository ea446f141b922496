"""The item pipeline that delivers each new entry to the subscribers who share a label with it."""

import asyncio
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Protocol, Self, cast

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.sitemap import COMMIT_SECONDS, reporting_problems
from webweft.pipelines.store.feeds.entries import Entry, entries_in_batches
from webweft.pipelines.store.feeds.writer import FeedWriter


class HasSubscribers(Protocol):
    writer: FeedWriter
    subscribers: Sequence[Subscriber] | None


class DeliveryPipeline:
    """An entry is queued as it is stored, and leaves the queue in the commit that delivers it."""

    def __init__(
        self, crawler: Crawler, writer: FeedWriter, subscribers: Sequence[Subscriber]
    ) -> None:
        from webweft.analysis.matching.matcher import Matcher

        self.crawler = crawler
        self._writer = writer
        self._store = writer.run.store
        self._names = [subscriber.id for subscriber in subscribers]
        self._matcher = Matcher(_caseless(subscriber.labels) for subscriber in subscribers)
        self._matcher.match([[]])  # Compiling would otherwise stall the first polls.
        self._batch: dict[int, list[str]] = {}
        crawler.signals.connect(self._dropped, signals.item_dropped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = cast(HasSubscribers, crawler.spider)
        if spider.subscribers is None:
            raise NotConfigured
        return cls(crawler, spider.writer, spider.subscribers)

    def open_spider(self) -> None:
        with reporting_problems(self.crawler):
            with self._store.transaction():
                self._writer.list_subscribers(self._names)
            for entries in entries_in_batches(self._store, self._writer.queued("undelivered")):
                self._deliver({entry.number: entry.labels for entry in entries})

    def process_item(self, item: Entry) -> Entry:
        self._add(item.number, item.labels)
        return item

    def close_spider(self) -> None:
        self._commit()

    def _dropped(self, item: Entry) -> None:
        self._add(item.number, [])  # A pipeline of the user's refused it, so it goes to nobody.

    def _add(self, entry: int, labels: list[str]) -> None:
        if not self._batch:
            asyncio.get_running_loop().call_later(COMMIT_SECONDS, self._commit)
        self._batch[entry] = labels

    def _commit(self) -> None:
        batch, self._batch = self._batch, {}
        if batch:
            with reporting_problems(self.crawler):
                self._deliver(batch)

    def _deliver(self, labels: dict[int, list[str]]) -> None:
        with self._store.transaction():
            # An entry that is emitted again after a crash may have been delivered already.
            entries = sorted(self._writer.dequeue("undelivered", list(labels)))
            count = self._writer.deliver(
                (self._names[place], entry)
                for entry in entries
                for place in self._matcher.match([_caseless(labels[entry])])[0]
            )
        self.crawler.stats.inc_value("deliveries", count)


def _caseless(labels: Iterable[str]) -> list[str]:
    """
    >>> _caseless(["Straße", "STRASSE", "Open  Source"])
    ['strasse', 'strasse', 'open source']
    """
    return [" ".join(unicodedata.normalize("NFD", label).casefold().split()) for label in labels]
