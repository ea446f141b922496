"""From the results of polls to entries and feeds in the store."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from webweft.analysis.polling.policy import Poll
from webweft.crawlers.feeds.decisions import after_answer, after_failure
from webweft.crawlers.feeds.duplicates import fingerprint, recognise_items
from webweft.crawlers.feeds.fetching import Answer, Failure
from webweft.crawlers.feeds.redating import judge_new_date
from webweft.crawlers.feeds.schedule import Schedule
from webweft.crawlers.feeds.subscriptions import Feed
from webweft.crawlers.parsing.feeds.document import Item, one_line
from webweft.pipelines.store.feeds.reader import Folder
from webweft.pipelines.store.feeds.secret_urls import hider, path_secrets
from webweft.pipelines.store.feeds.state import Fault, Fingerprint
from webweft.pipelines.store.feeds.writer import FeedWriter, NewEntry, Queue

logger = logging.getLogger(__name__)


@dataclass
class _Change:
    feed: Feed
    poll: Poll
    new: dict[Fingerprint, Item] = field(default_factory=dict)
    edited: dict[int, Fingerprint] = field(default_factory=dict)


class Settler:
    def __init__(
        self, writer: FeedWriter, schedule: Schedule, queues: Sequence[Queue], log_level: int
    ) -> None:
        self._writer = writer
        self._schedule = schedule
        self._queues = queues
        self._log_level = log_level
        self.polls = self.answers = self.entries = 0

    async def settle(self, results: Sequence[tuple[Feed, Answer | Failure]]) -> list[int]:
        """Gives the numbers of the new entries.

        They commit together with the validators that would keep them from being fetched again.
        """
        writer, store = self._writer, self._writer.run.store
        with store.explaining_errors():
            changes = [
                self._answered(feed, result)
                if isinstance(result, Answer)
                else self._failed(feed, result)
                for feed, result in results
            ]
        memories = await self._schedule.observe([(c.feed, c.poll) for c in changes])
        numbers: list[int] = []
        with store.transaction():
            for change, memory in zip(changes, memories, strict=True):
                numbers += self._write(change, memory)
            for queue in self._queues:
                writer.enqueue(queue, numbers)
            writer.run.add_rows(len(numbers))
        self.polls += len(changes)
        self.answers += sum(not change.poll.failed for change in changes)
        self.entries += len(numbers)
        return numbers

    def _failed(self, feed: Feed, failure: Failure) -> _Change:
        if failure.fault is not feed.stored.state.fault:
            outcome = "is gone" if failure.fault is Fault.GONE else "failed"
            logger.log(self._log_level, "%s %s: %s", feed.stored.url, outcome, failure.reason)
        feed.stored.state, poll = after_failure(feed.stored.state, failure)
        return _Change(feed, poll)

    def _answered(self, feed: Feed, answer: Answer) -> _Change:
        items = answer.document.items if answer.document else []
        shown = {fingerprint(item): item for item in items}
        marks = list(shown)
        stored = self._writer.candidates(feed.id, marks) if marks else {}
        known = recognise_items(shown, stored)
        state, known = judge_new_date(feed.stored.state, marks, stored, known, answer.time)
        new = {mark: shown[mark] for place, mark in enumerate(marks) if place not in known}
        edited = {entry: marks[at] for at, entry in known.items() if stored[entry] != marks[at]}
        stamps = [item.stamp for item in new.values()]
        state, poll = after_answer(state, answer, stamps, len(known), self._schedule.policy)
        hide = _hider(feed)
        site = state.site and hide(state.site)
        feed.stored.state = replace(state, title=hide(state.title), site=site)
        if poll.missed:
            logger.log(
                self._log_level,
                "%s probably missed entries: none of the %d that it shows had been seen before",
                feed.stored.url,
                len(new),
            )
        return _Change(feed, poll, new, {} if state.new_date else edited)

    def _write(self, change: _Change, memory: bytes) -> list[int]:
        feed = change.feed
        self._writer.save(feed.stored, memory)
        for entry, mark in change.edited.items():
            self._writer.mark(feed.id, entry, mark)
        # Oldest first. Without dates, that is a feed's last.
        marks = list(reversed(change.new))
        marks.sort(key=lambda mark: mark.published or 0)
        facts = feed.stored.folders, change.poll.time, _hider(feed)
        return [self._writer.add_entry(feed.id, _entry(change.new[m], *facts), m) for m in marks]


def _hider(feed: Feed) -> Callable[[str], str]:
    private = [address.url for address in (feed.listed, feed.address) if address.has_secret]
    return hider([secret for url in private for secret in path_secrets(url)])


def _entry(
    item: Item, folders: Sequence[Folder], now: float, hide: Callable[[str], str]
) -> NewEntry:
    published = item.stamp.published
    return NewEntry(
        guid=hide(one_line(item.guid) or item.url or "") or None,
        url=item.url and hide(item.url),
        title=hide(item.title) or None,
        author=hide(item.author) or None,
        published=None if published is None else int(published),
        first_seen=int(now),
        summary=hide(item.summary) or None,
        labels=_labels([*map(hide, item.categories), *chain(*folders)]),
        links=list(map(hide, item.links)),
    )


def _labels(names: Sequence[str]) -> list[str]:
    """Once each, and without the bar that separates labels in a file.

    >>> _labels(["News", "", "news", "A|B"])
    ['News', 'A/B']
    """
    labels: dict[str, str] = {}
    for name in filter(None, names):
        labels.setdefault(name.casefold(), name.replace("|", "/"))
    return list(labels.values())
