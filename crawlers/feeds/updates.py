"""Compare a poll's result with the store, and save what has changed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from webweft.analysis.polling.policy import Poll
from webweft.crawlers.feeds.decisions import (
    LONG_GAP,
    ClockChange,
    after_failure,
    after_success,
    backlog_limit,
    judge_clock,
    set_back,
)
from webweft.crawlers.feeds.duplicates import (
    distinct_items,
    judge_new_date,
    page_hash,
    recognise_items,
)
from webweft.crawlers.feeds.fetching import PollResult, PollSuccess
from webweft.crawlers.feeds.schedule import Schedule
from webweft.crawlers.feeds.subscriptions import Feed
from webweft.crawlers.parsing.feeds.document import Item, one_line
from webweft.pipelines.items import Entry, Fingerprint, SourceKind, iso_time
from webweft.pipelines.store.feeds.reader import Fault, FeedState, set_labels
from webweft.pipelines.store.feeds.repairs import damaged_entries, repair_entries
from webweft.pipelines.store.feeds.writer import FeedWriter

logger = logging.getLogger(__name__)


@dataclass
class FeedUpdate:
    """What a poll changes.

    Its entries are stored before its state. Otherwise a crash could leave validators that hide
    them.
    """

    feed: Feed
    poll: Poll | None = None  # None if there is nothing to learn.
    state: FeedState = field(default_factory=FeedState)
    entries: list[Entry] = field(default_factory=list)
    edited: dict[int, Fingerprint] = field(default_factory=dict)  # By the entry's number.
    snapshot: bytes = b""


class Updater:
    def __init__(self, writer: FeedWriter, schedule: Schedule, log_level: int) -> None:
        self._writer = writer
        self._schedule = schedule
        self._log_level = log_level
        self._has_warned_of_clock = False

    def compare(self, feed: Feed, result: PollResult) -> FeedUpdate:
        """Return a poll's new entries and the feed's next state, without saving either."""
        if isinstance(result, PollSuccess):
            return self._compare_success(feed, result)
        if result.fault is not feed.stored.state.fault:
            outcome = "is gone" if result.fault is Fault.GONE else "failed"
            logger.log(self._log_level, "%s %s: %s", feed.stored.url, outcome, result.reason)
        state, poll = after_failure(feed.stored.state, result)
        return FeedUpdate(feed, poll, state)

    async def save(self, updates: Sequence[FeedUpdate]) -> None:
        """Tell the planner of these polls, and store their feeds' states in one transaction."""
        writer = self._writer
        for update in updates:
            update.feed.stored.state = update.state
        memories = await self._schedule.observe([(u.feed, u.poll) for u in updates if u.poll])
        with writer.run.store.transaction():
            for update, memory in zip(updates, memories, strict=True):
                writer.save(update.feed.stored, memory)
                if update.snapshot:
                    writer.save_snapshot(update.feed.id, update.snapshot)
                if not update.state.failures:
                    writer.note_answered(update.feed.id)
                for entry, fingerprint in update.edited.items():
                    writer.save_fingerprint(update.feed.id, entry, fingerprint)
                # An entry that a pipeline dropped has no number, and must not be new again.
                unstored = [e.origin[1] for e in update.entries if e.origin and not e.number]
                if unstored:
                    writer.mark_dropped(update.feed.id, unstored)

    def _compare_success(self, feed: Feed, success: PollSuccess) -> FeedUpdate:
        clock = self._check_clock(feed, success)
        before = feed.stored.state
        shown = distinct_items(success.document.items if success.document else [])
        fingerprints = list(shown)
        stored = self._writer.candidates(feed.id, fingerprints) if fingerprints else {}
        known = recognise_items(shown, stored, [*feed.listed.secrets, *feed.address.secrets])
        state, known = judge_new_date(before, fingerprints, stored, known, success.time)
        new = [fingerprint for index, fingerprint in enumerate(fingerprints) if index not in known]
        edited = {
            entry: fingerprints[index]
            for index, entry in known.items()
            if stored[entry] != fingerprints[index]
        }
        stamps = [shown[fingerprint].stamp for fingerprint in new]
        state, poll = after_success(state, success, stamps, len(known), self._schedule.policy)
        seen = success.time
        if clock is ClockChange.IS_BEHIND:
            # Only the schedule may go by such a clock. The planner learns nothing from this poll.
            seen = success.caching.sent or seen
            state = replace(state, answered=before.answered)
            poll = replace(poll, mistimed=True)
        if feed.address.has_secret:
            mask = feed.address.mask_title
            site = mask(state.site) if state.site else state.site
            state = replace(state, title=mask(state.title), site=site)
            self._repair(
                feed, success, {entry: fingerprints[index] for index, entry in known.items()}, shown
            )
        if state.redesigned_at > before.redesigned_at:
            message = "%s has been redesigned, and is followed from what it shows now"
            logger.log(self._log_level, message, feed.stored.url)
        if poll.missed:
            message = (
                "%s probably missed entries: none of the %d that it shows had been seen before"
            )
            logger.log(self._log_level, message, feed.stored.url, len(new))
        # Sort the oldest first. Without dates, the oldest is the feed's last item.
        new.reverse()
        new.sort(key=lambda fingerprint: fingerprint.published or 0)
        title = feed.stored.name or state.title
        now = iso_time(seen)
        entries = [_entry(feed, title, shown[fingerprint], fingerprint, now) for fingerprint in new]
        limit = backlog_limit(before, fingerprints, known, stored)
        has_become_a_feed = state.kind is SourceKind.FEED and before.kind is not SourceKind.FEED
        for entry, fingerprint in zip(entries, new, strict=True):
            if state.kind is SourceKind.PAGE:  # It is not the article of another entry of that URL.
                entry.is_change, entry.page = True, None
            if not before.answered:  # It was there already, so `first_seen` is no hint of age.
                entry.is_backlog, entry.age_unknown = True, shown[fingerprint].has_unusable_date
            elif shown[fingerprint].is_backlog or has_become_a_feed:
                entry.is_backlog = True
            elif fingerprint.published is not None:
                entry.is_backlog = fingerprint.published < limit
        return FeedUpdate(
            feed, poll, state, entries, {} if state.new_date else edited, success.snapshot
        )

    def _repair(
        self,
        feed: Feed,
        success: PollSuccess,
        known: Mapping[int, Fingerprint],
        shown: Mapping[Fingerprint, Item],
    ) -> None:
        """Restore the stored entries that an earlier version damaged by masking."""
        store = self._writer.run.store
        if success.document and (damaged := damaged_entries(store, feed.id)):
            entries = [
                replace(_entry(feed, "", shown[known[number]], known[number], ""), number=number)
                for number in damaged.intersection(known)
            ]
            with store.transaction():
                repair_entries(store, feed.id, feed.address.url, entries)

    def _check_clock(self, feed: Feed, success: PollSuccess) -> ClockChange:
        """Correct what a wrong clock has stored, before new entries are judged by it."""
        clock = judge_clock(feed.stored.state, success)
        if clock in (ClockChange.WAS_AHEAD, ClockChange.SET_BACK):
            feed.stored.state = set_back(feed.stored.state, success.time)
            with self._writer.run.store.transaction():
                self._writer.save(feed.stored)
                if clock is ClockChange.WAS_AHEAD:  # Only if sure, since `prune` uses `first_seen`.
                    self._writer.set_back_first_seen(feed.id, success.time)
        elif clock is ClockChange.LEAPT:
            with self._writer.run.store.transaction():
                self._writer.advance_first_seen(feed.id, success.time, LONG_GAP)
        elif clock is ClockChange.IS_BEHIND and not self._has_warned_of_clock:
            self._has_warned_of_clock = True
            message = "This machine's clock says %s, which is before the last poll of %s"
            logger.warning(message, iso_time(success.time), feed.stored.url)
        return clock


def _entry(feed: Feed, title: str, item: Item, fingerprint: Fingerprint, now: str) -> Entry:
    entry = Entry(
        feed=feed.stored.url,
        id=one_line(item.guid) or item.url or None,
        url=item.url,
        title=item.title or None,
        author=item.author or None,
        published=None if fingerprint.published is None else iso_time(fingerprint.published),
        first_seen=now,
        labels=[],
        summary=item.summary or None,
        links=item.links,
        feed_title=title or None,
        content=item.content or None,
        content_html=item.html or None,
        enclosures=item.enclosures,
        page=fingerprint.link if item.url == item.link else page_hash(item.url),
        origin=(feed.id, fingerprint),
    )
    set_labels(entry, item.categories, feed.stored.folders)
    return entry
