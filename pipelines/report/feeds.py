"""The report's part for feeds: their entries, their health and polling, and their subscribers."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.policy import HOUR
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports.feeds import HEALTHS, health, is_overdue, kind_of, polling_figures
from webweft.pipelines.items import iso_time
from webweft.pipelines.matching.digests import LocalTime, due_at
from webweft.pipelines.matching.tables import read_subscribers
from webweft.pipelines.report.contents import (
    Part,
    command_on,
    command_to_forget,
    command_to_resume,
    stop_of,
)
from webweft.pipelines.report.entries import (
    SUMMARY_LENGTH,
    EntryTable,
    ShownEntry,
    ShownFeeds,
    newest_times,
    shown_entries,
)
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.outbox import (
    Alert,
    Outbox,
    Recipient,
    latest_alerts,
    read_recipients,
    read_refused,
)
from webweft.pipelines.store.feeds.reader import (
    StoredFeed,
    entry_counts,
    listed_feeds,
    lists_with,
    read_memory,
)
from webweft.pipelines.store.feeds.secret_urls import for_sharing
from webweft.pipelines.store.runs import State

MOST_ALERTS = 10_000
_STATES = ("failing", "waiting", "scheduled", "removed", "ok")  # Worst first.

_ALERTS_OF_SUBSCRIBER = "alerts?subscriber={subscriber}&state="
_SUBSCRIBERS = (
    Column("Subscriber"),
    Column("State", "state", menu=True),
    Column("Channel", "word", menu=True),
    Column("Sent", "number", leads_to=f"{_ALERTS_OF_SUBSCRIBER}sent"),
    Column("Waiting", "number", leads_to=f"{_ALERTS_OF_SUBSCRIBER}waiting"),
    Column("Last sent", "time"),
    Column("Waiting since", "time"),
    Column("Due", "time", optional=True),
    Column("Error", optional=True),
)
_ALERTS = (
    Column("State", "state", menu=True),
    Column("Subscriber", menu=True),
    Column("Entry", "titled"),
    Column("URL", use="searched"),
    Column("Feed"),
    Column("Matched", "time"),
    Column("Due", "time", optional=True),
    Column("Note", optional=True),
    Column("Entry number", use="filtered"),
)

_SubscriberKey: TypeAlias = tuple[str, str]  # A file of subscribers, and an id in it.

LATEST_SHOWN = 10
HOURS_A_WEEK = 7 * 24
_EPOCH_HOUR = 3 * 24  # 1970 began on a Thursday.

_FEEDS = (
    Column("Feed", "titled"),
    Column("URL", use="searched"),
    Column("Detail", use="searched"),
    Column("Health", "state", menu=True),
    Column("Kind", "word", use="searched", menu=True, optional=True),
    Column("Folder", use="searched", menu=True, optional=True),
    Column("Entries", "number", leads_to="entries?feed={feed}"),
    Column("Newest", "time"),
    Column("Week", "week"),
    Column("Entries a day", "number"),
    Column("Polls a day", "number"),
    Column("Delay", "minutes"),
    Column("Expected", "minutes"),
)


def draw(store: Store, part: Part, live: bool) -> tuple[Markup | None, EntryTable | None]:
    """Return the part's HTML and, for the live view, the table that serves its entries."""
    if not (listed := list(listed_feeds(store))):
        return None, None
    now = time.time()
    names = ShownFeeds(store)
    shown = {feed.id: names[feed.id] for feed in listed}  # Equal names are numbered in this order.
    first_polls = {feed: _memory(store, feed).first_polled for feed in entry_counts(store)}
    entries = EntryTable(store, names, first_polls, now)
    subscribers = _Subscribers(store, names, now)

    listed.sort(key=lambda feed: HEALTHS.index(health(feed, now)[0]))
    newest = newest_times(store)
    rows = []
    for feed in listed:
        name, folders, _ = shown[feed.id]
        verdict, detail = health(feed, now)
        if detail:
            detail = for_sharing(detail)
        about = name, for_sharing(feed.url), detail, verdict, kind_of(feed), folders
        count = entries.counts.get(feed.id, 0)
        rows.append((*about, count, newest.get(feed.id), *_polling_cells(store, feed)))

    idle = [run for run in part.runs if run.state is not State.RUNNING]
    overdue = [feed.id for feed in listed if is_overdue(feed, now)]
    overdue_lists = lists_with(store, overdue)
    stale = [run for run in idle if run.state is State.FINISHED and run.target in overdue_lists]
    html = render(
        "feeds.html",
        part=part,
        now=iso_time(now),
        stops=[stop for run in idle if (stop := stop_of(store, run))],
        overdue=len(overdue),
        commands=[command for run in stale if (command := command_to_resume(store, run))],
        forget=[command_to_forget(store, run) for run in stale],
        healths=Counter(health(feed, now)[0] for feed in listed),
        subscribers=subscribers,
        feeds=Table(_FEEDS, rows),
        live=live,
        command_on=partial(command_on, store),
        summary_length=SUMMARY_LENGTH,
        latest=entries.latest(store, LATEST_SHOWN),
        stored=entries,
        **_entry_values(store, entries, subscribers, live),
    )
    return html, entries if live else None


def _entry_values(
    store: Store, entries: EntryTable, subscribers: "_Subscribers", live: bool
) -> dict[str, object]:
    """Return the table of entries, its number of rows, and how many are in each folder."""
    folders: Counter[str] = Counter()
    if live:
        for feed, count in entries.counts.items():
            folders.update(dict.fromkeys(entries.feeds[feed].folders, count))
        return {"entries": entries.for_serve(store), "held": entries.total, "folders": folders}
    table = entries.for_file(store, subscribers.entries_without_links)
    index = [column.key for column in table.columns].index("folder")
    folders.update(folder for row in table.rows for folder in row[index])
    return {"entries": table, "held": table.total, "folders": folders}


def _polling_cells(store: Store, feed: StoredFeed) -> tuple[Any, ...]:
    """Return a feed's cells from "Week" to "Expected"."""
    published = _by_hour_of_week(_memory(store, feed.id).times)
    planned = _by_hour_of_week(_planned_polls(feed))
    next_poll = iso_time(feed.next_poll) if feed.next_poll else None
    return (published, planned, next_poll), *polling_figures(feed)


def _planned_polls(feed: StoredFeed) -> Sequence[float]:
    if feed.next_poll is None:
        return []
    # After a failure the next poll is held back, and those planned before it do not happen.
    later = [poll for poll in feed.outlook.times if poll > feed.next_poll] if feed.outlook else []
    return [feed.next_poll, *later]


def _by_hour_of_week(times: ArrayLike) -> list[int]:
    """Count the times that fall in each hour of the week, from Monday at 00:00 UTC.

    >>> _by_hour_of_week([4 * 86400 + 3600]).index(1)  # 5 January 1970 was a Monday.
    1
    """
    hours = (np.asarray(times, np.int64) // HOUR + _EPOCH_HOUR) % HOURS_A_WEEK
    counts: list[int] = np.bincount(hours, minlength=HOURS_A_WEEK).tolist()
    return counts


def _memory(store: Store, feed: int) -> Memory:
    saved = read_memory(store, feed)
    return Memory.from_bytes(saved) if saved else Memory()


_Period: TypeAlias = tuple[float | None, LocalTime | None]  # A subscriber's `every` and `at`.


class _Digest(NamedTuple):
    """The entries that wait for a subscriber who takes them at intervals."""

    since: float  # When its first entry was matched.
    due: float


class _Subscribers:
    """The tables of subscribers and alerts: what was sent, what waits, and when it is due."""

    def __init__(self, store: Store, feeds: ShownFeeds, now: float) -> None:
        recipients = read_recipients(store)
        alerts = latest_alerts(store, MOST_ALERTS)
        self._now = now
        self._periods = _periods(recipients)
        self._digests = dict(self._waiting_digests(store))
        self._refusals = {
            (_key(each), refused.entry): f"refused: {refused.error}"
            for each in recipients
            for refused in read_refused(store, each.id)
        }
        everyone: list[Recipient | Alert] = [*recipients, *alerts]
        self._files_with_id = Counter(name for _, name in set(map(_key, everyone)))
        self.recipients = sorted(recipients, key=lambda each: _STATES.index(self._state(each)))
        self.states = Counter(map(self._state, self.recipients))
        self.table = Table(_SUBSCRIBERS, list(map(self._row, self.recipients)))
        entries = shown_entries(store, {alert.entry: alert.feed for alert in alerts}, feeds)
        # These can be read only in the report, so it must keep them.
        self.entries_without_links = [n for n, entry in entries.items() if not entry.has_link]
        rows = [self._alert_row(alert, entries[alert.entry]) for alert in alerts]
        self.alerts = Table(_ALERTS, rows)

    def _waiting_digests(self, store: Store) -> Iterator[tuple[_SubscriberKey, _Digest]]:
        for file in {file for file, _ in self._periods}:
            for pending in Outbox(store, file).pending():
                every, at = self._periods.get((file, pending.name), (None, None))
                if pending.since and every:
                    due = due_at(pending.since, every, at)
                    yield (file, pending.name), _Digest(pending.since, due)

    def _digest_due(self, of: Recipient | Alert) -> str | None:
        """Return when the digest that waits for a subscriber, or holds an alert, is due."""
        digest = self._digests.get(_key(of))
        if not digest or not digest.due:
            return None
        if isinstance(of, Alert) and (of.is_sent or of.queued < digest.since):
            return None
        return iso_time(digest.due)

    def _note(self, alert: Alert) -> str | None:
        if _key(alert) not in self._periods:
            return "subscriber removed"
        return self._refusals.get((_key(alert), alert.entry))

    def _name(self, of: Recipient | Alert) -> str:
        """Return a subscriber's id, with their file if another file has the same id."""
        return of.name if self._files_with_id[of.name] < 2 else f"{of.name} of {of.file}"

    def _row(self, recipient: Recipient) -> tuple[object, ...]:
        return (
            self._name(recipient),
            self._state(recipient),
            recipient.channel,
            recipient.sent,
            recipient.waiting,
            iso_time(recipient.last_sent) if recipient.last_sent else None,
            iso_time(recipient.waiting_since) if recipient.waiting_since else None,
            self._digest_due(recipient),
            recipient.error,
        )

    def _alert_row(self, alert: Alert, entry: ShownEntry) -> tuple[object, ...]:
        return (
            "sent" if alert.is_sent else "waiting",
            self._name(alert),
            entry.title,
            entry.url,
            entry.feed,
            iso_time(alert.queued),
            self._digest_due(alert),
            self._note(alert),
            alert.entry,
        )

    def _state(self, recipient: Recipient) -> str:
        if _key(recipient) not in self._periods:
            return "removed"
        if recipient.failures or recipient.error:
            return "failing"
        if not recipient.waiting:
            return "ok"
        digest = self._digests.get(_key(recipient))
        if digest and digest.due > self._now and digest.since == recipient.waiting_since:
            return "scheduled"
        return "waiting"


def _key(of: Recipient | Alert) -> _SubscriberKey:
    return of.file, of.name


def _periods(recipients: list[Recipient]) -> dict[_SubscriberKey, _Period]:
    """Return the period of each subscriber who still has a `send_to`.

    `send` goes by their file as it is now. The store knows it as it was at the last poll, which
    serves if the file cannot be read.
    """
    periods: dict[_SubscriberKey, _Period] = {
        _key(each): (each.every, None) for each in recipients if each.channel
    }
    for file in {each.file for each in recipients}:
        with suppress(BadInput, OSError):
            if Path(file).is_file():
                current = _read_periods(file, Path(file).stat().st_mtime_ns)
                periods = {key: every for key, every in periods.items() if key[0] != file} | current
    return periods


@lru_cache(16)
def _read_periods(file: str, modified: int) -> dict[_SubscriberKey, _Period]:
    """Read a file of subscribers once per change, so that `serve` does not repeat its warnings."""
    return {
        (file, each.id): (each.every, each.at) for each in read_subscribers(file) if each.send_to
    }
