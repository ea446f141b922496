"""The item pipeline that stores each new entry, and delivers it to the subscribers who want it."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem
from scrapy.extensions.feedexport import FileFeedStorage

from webweft.pipelines.items import Entry
from webweft.pipelines.matching.interests import Interests
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.feed_export import appends
from webweft.pipelines.output.files import is_stream
from webweft.pipelines.store.feeds.notices import queue_notices
from webweft.pipelines.store.feeds.outbox import Outbox
from webweft.pipelines.store.feeds.queues import Queue, Queues
from webweft.pipelines.store.feeds.search import BATCH, index_some
from webweft.pipelines.store.feeds.stories import group_story
from webweft.pipelines.store.feeds.writer import FeedWriter
from webweft.pipelines.storing import MAX_UNFLUSHED, OutboxPipeline, original_item

NOTICE_SECONDS = 60  # Between two looks for failing sources.

# These fields of an entry are not columns, so a copy that a user's code makes lacks them.
_UNEXPORTED = (
    "content",
    "content_html",
    "enclosures",
    "page",
    "age_unknown",
    "is_backlog",
    "is_change",
    "folder_labels",
)


class FeedsPipeline(OutboxPipeline):
    """Stores each new entry, and in the same transaction queues its deliveries and alerts."""

    entries = 0  # Those that this run stored.
    shared = 0  # Those that it took from other lists.
    _indexed = 0
    _interests: Interests | None = None

    def open_feeds(self, writer: FeedWriter) -> None:
        self.open_run(writer.run)
        self._writer = writer
        self._queues = Queues(writer.run.store, writer.target)
        self._originals: dict[tuple[str, str | None, str], Entry] = {}
        self._batch: list[Entry] = []
        self._patience: dict[int, float] = {}  # The `warn_after` of each recipient who has one.
        self._next_notices = 0.0
        self._offered: dict[int, Entry] = {}  # Shared entries on their way through the pipelines.

    def deliver_to(self, subscribers: Sequence[Subscriber], outbox: Outbox) -> None:
        """Deliver entries to these subscribers from now on, in place of any earlier ones."""
        self._interests = Interests(subscribers)
        self._outbox = outbox
        with self.run.store.transaction():
            file = outbox.file if any(each.send_to for each in subscribers) else None
            former_files = self._writer.set_subscribers((each.id for each in subscribers), file)
            outbox.take_over(former_files)
            self._writer.continue_renamed_list(outbox.file)
            self._recipients = outbox.register(
                (each.id, each.send_to.channel, each.every) for each in subscribers if each.send_to
            )
            self._patience = {
                self._recipients[each.id]: each.warn_after
                for each in subscribers
                if each.send_to and each.warn_after
            }
            for entry in self._queues.entries(Queue.UNDELIVERED):
                self._deliver(entry)
                self._queues.remove(Queue.UNDELIVERED, [entry.number])

    def report_health(self, *, now: bool = False) -> None:
        """Queue notices about failing sources. Unless told to `now`, it does so once a minute."""
        if self._patience and (now or time.monotonic() >= self._next_notices):
            self._next_notices = time.monotonic() + min(NOTICE_SECONDS, *self._patience.values())
            with self.run.store.transaction():
                queue_notices(self.run.store, self._writer.target, self._patience, time.time())

    async def export_backlog(self) -> None:
        if self.exporter:
            await self.catch_up(
                (entry.number, entry) for entry in self._queues.entries(Queue.UNEMITTED)
            )

    def offer_shared(self) -> list[Entry]:
        """Return the next entries that other lists found. Call `settle_shared` after them."""
        entries = self._queues.shared(MAX_UNFLUSHED)
        self._offered = {entry.number: entry for entry in entries}
        return entries

    def settle_shared(self, entries: Iterable[Entry]) -> None:
        """Dequeue the offered entries that did not come back, since a user's code dropped them."""
        self.expect_no_more(entries)
        if self._offered:
            with self.run.store.transaction():
                self._queues.remove(Queue.SHARED, self._offered)
        self.flush()

    def expect(self, entries: Iterable[Entry]) -> None:
        """Remember entries, so that a copy which a user's callback yields can be completed."""
        self._originals.update((_identity(entry), entry) for entry in entries)

    def expect_no_more(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._originals.pop(_identity(entry), None)

    async def process_item(self, item: Any) -> Any:
        if entry := Entry.of(item, original_item.get()):
            if not entry.origin and (original := self._original_of(entry)):
                for name in _UNEXPORTED:
                    setattr(entry, name, getattr(original, name))
                if original.number in self._offered:
                    entry.number, entry.same_as = original.number, original.same_as
            if not await self._accept_in_batch(entry):
                raise DropItem("another list has written it to this output", log_level="DEBUG")
            if self.exporter:
                self.note_queued(item, entry.number)
            fields = ItemAdapter(item)
            with suppress(AttributeError):  # A user's class may be frozen.
                fields.update(
                    {name: entry[name] for name in ("number", "same_as") if name in fields}
                )
        return item

    def index(self, *, is_busy: bool) -> None:
        """Add new entries to the search index. While busy, wait until there is a whole batch."""
        if self.entries - self._indexed >= (BATCH if is_busy else 1):
            self._indexed = self.entries
            while index_some(self.run.store):
                pass

    def dequeue(self, numbers: Sequence[int]) -> None:
        self._queues.remove(Queue.UNEMITTED, numbers)

    def _original_of(self, entry: Entry) -> Entry | None:
        source = original_item.get()
        number = source.number if isinstance(source, Entry) else entry.number
        return self._offered.get(number) or self._originals.get(_identity(entry))

    async def _accept_in_batch(self, entry: Entry) -> bool:
        """Commit an entry together with the others that arrive at this moment."""
        if not self._batch:
            self._committed = asyncio.create_task(self._commit_batch())
        self._batch.append(entry)
        index_in_batch = len(self._batch) - 1
        return (await self._committed)[index_in_batch]

    async def _commit_batch(self) -> list[bool]:
        batch, self._batch = self._batch, []
        return self._accept(batch)

    def _accept(self, entries: Sequence[Entry]) -> list[bool]:
        """Store or take each entry, and deliver it. Return whether each is to be exported."""
        to_emit = []
        taken = 0
        with self.run.store.transaction():
            for entry in entries:
                if self._offered.pop(entry.number, None):
                    is_shared = True
                    outputs = self._queues.take(entry)
                    taken += 1
                else:
                    self._writer.add_entry(entry)
                    if not entry.is_change:
                        group_story(self.run.store.db, entry)
                    is_shared = self._queues.share(entry)
                    outputs = []
                    entry.is_backlog = entry.is_backlog or self._is_new_to_list(entry)
                self._alert(self._deliver(entry), entry)
                to_emit.append(self._appended_files not in outputs)
                if to_emit[-1]:
                    self._queue_for_output(entry, is_shared)
        self.entries += len(entries) - taken
        self.shared += taken
        return to_emit

    def _is_new_to_list(self, entry: Entry) -> bool:
        return bool(self._interests) and self._writer.is_new_to_list(entry)

    def _queue_for_output(self, entry: Entry, is_shared: bool) -> None:
        if self.exporter:
            self._queues.queue_for_output(entry, is_shared=is_shared)
        if is_shared and self._appended_files:
            self._queues.note_output(entry, self._appended_files)

    @cached_property
    def _appended_files(self) -> str | None:
        """A name for the output, if it is only files that another list may append to as well."""
        if not self.exporter:
            return None
        paths = []
        for slot in self.exporter.slots:
            if not isinstance(slot.storage, FileFeedStorage) or not appends(slot.feed_options):
                return None
            if is_stream(path := Path(slot.storage.path)):
                return None
            paths.append(str(path.resolve()))
        return ascii(sorted(paths)) if paths else None

    def _deliver(self, entry: Entry) -> list[str]:
        names = self._interests.of(entry) if self._interests else []
        if names:
            self.crawler.stats.inc_value("deliveries", self._writer.deliver(names, entry.number))
        return names

    def _alert(self, names: Sequence[str], entry: Entry) -> None:
        recipients = [self._recipients[name] for name in names if name in self._recipients]
        if recipients and not entry.is_backlog:
            self._outbox.queue(recipients, entry, time.time())


def _identity(entry: Entry) -> tuple[str, str | None, str]:
    """Return what an entry has in common with a copy of it. Its id alone need not be unique."""
    return entry.feed, entry.id, str(entry.published or entry.url or entry.title)
