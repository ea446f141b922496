"""The feeds: their latest entries, and each one's health, week, planned polls and delay."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.policy import HOUR
from webweft.pipelines.exports.feeds import HEALTHS, health, is_overdue
from webweft.pipelines.items import iso_time
from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.stops import command_after, stop_of
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.entries import read_entries
from webweft.pipelines.store.feeds.latest import Latest, latest_entries
from webweft.pipelines.store.feeds.reader import (
    StoredFeed,
    entry_counts,
    listed_feeds,
    read_feed,
    read_memory,
)
from webweft.pipelines.store.feeds.secret_urls import hider, possible_secrets, without_query_secrets
from webweft.pipelines.store.runs import State

MOST_ENTRIES, SUMMARY_LENGTH = 10_000, 240
HOURS_A_WEEK = 7 * 24
_EPOCH_HOUR = 3 * 24  # 1970 began on a Thursday.

_BESIDE_A_TITLE = Column("URL", use="searched"), Column("Detail", use="searched")
_FOLDER = Column("Folder", use="searched", menu=True, optional=True)
_FEEDS = (
    Column("Feed", "titled"),
    *_BESIDE_A_TITLE,
    Column("Health", "state", menu=True),
    _FOLDER,
    Column("Entries", "number", leads_to="entries?feed={feed}"),
    Column("Newest", "time"),
    Column("Week", "week"),
    Column("Entries a day", "number"),
    Column("Polls a day", "number"),
    Column("Delay", "minutes"),
    Column("Expected", "minutes"),
)
_ENTRIES = (
    Column("Entry", "titled"),
    *_BESIDE_A_TITLE,
    Column("Feed", menu=True),
    _FOLDER,
    Column("Author", optional=True),
    Column("Labels", use="searched"),
    Column("Time", "time"),
)


class ShownEntry(NamedTuple):
    title: str
    url: str | None
    summary: str | None
    feed: str
    folders: list[str]
    author: str | None
    labels: list[str]
    time: str


def draw(store: Store, part: Part) -> Markup | None:
    if not (listed := list(listed_feeds(store))):
        return None
    now, latest, counts = time.time(), latest_entries(store, MOST_ENTRIES), entry_counts(store)
    # Entries outlive their feed's place in a list.
    unlisted = set(latest.feeds.values()) - {feed.id for feed in listed}
    feeds = {feed.id: feed for feed in (*listed, *(read_feed(store, n) for n in sorted(unlisted)))}
    names = _names(feeds)
    entries = list(_entries(store, latest, feeds, names))
    newest = {entry.feed: entry.time for entry in reversed(entries)}
    listed.sort(key=lambda feed: HEALTHS.index(health(feed, now)[0]))
    rows = [
        _row(store, feed, now, names[feed.id], counts.get(feed.id, 0), newest.get(names[feed.id]))
        for feed in listed
    ]
    idle = [run for run in part.runs if run.state is not State.RUNNING]
    return render(
        "feeds.html",
        part=part,
        now=iso_time(now),
        stops=[stop for run in idle if (stop := stop_of(store, run))],
        overdue=sum(is_overdue(feed, now) for feed in listed),
        commands=[command_after(store, run) for run in idle if run.state is State.FINISHED],
        healths=Counter(health(feed, now)[0] for feed in listed),
        folders=Counter(folder for entry in entries for folder in entry.folders),
        latest=latest,
        feeds=Table(_FEEDS, rows),
        entries=Table(_ENTRIES, entries),
    )


def by_hour_of_week(times: ArrayLike) -> list[int]:
    """How many fall in each hour, from Monday at 00:00 UTC.

    >>> by_hour_of_week([4 * 86400 + 3600]).index(1)  # 5 January 1970 was a Monday.
    1
    """
    hours = (np.asarray(times, np.int64) // HOUR + _EPOCH_HOUR) % HOURS_A_WEEK
    counts: list[int] = np.bincount(hours, minlength=HOURS_A_WEEK).tolist()
    return counts


def _names(feeds: Mapping[int, StoredFeed]) -> dict[int, str]:
    """No two are alike, since entries are filtered by them."""
    names, uses = {}, Counter[str]()
    for number, feed in feeds.items():
        name = hider(possible_secrets(feed.url))(feed.name or feed.state.title or feed.url)
        uses[name] += 1
        names[number] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return names


def _folders(feed: StoredFeed) -> list[str]:
    """Those that hold it, however far out."""
    paths = (path for names in feed.folders for path in accumulate(names, "{}/{}".format))
    return list(dict.fromkeys(paths))


def _entries(
    store: Store, latest: Latest, feeds: Mapping[int, StoredFeed], names: Mapping[int, str]
) -> Iterator[ShownEntry]:
    stored = {entry.number: entry for entry in read_entries(store, list(latest.feeds))}
    hiders = {number: hider(possible_secrets(feed.url)) for number, feed in feeds.items()}
    for number, feed in latest.feeds.items():
        entry, hide = stored[number], hiders[feed]
        yield ShownEntry(
            hide(entry.title or "(no title)"),
            entry.url and without_query_secrets(hide(entry.url)),
            entry.summary and _opening(hide(entry.summary)),
            names[feed],
            _folders(feeds[feed]),
            entry.author and hide(entry.author),
            list(map(hide, entry.labels)),
            iso_time(entry.time),
        )


def _opening(text: str) -> str:
    return text if len(text) <= SUMMARY_LENGTH else f"{text[:SUMMARY_LENGTH].rstrip()}…"


def _planned(feed: StoredFeed) -> Sequence[float]:
    if feed.next_poll is None:
        return []
    # After a failure the next poll is held back, and those planned before it do not happen.
    later = [poll for poll in feed.outlook.times if poll > feed.next_poll] if feed.outlook else []
    return [feed.next_poll, *later]


def _row(
    store: Store, feed: StoredFeed, now: float, name: str, entries: int, newest: str | None
) -> tuple[Any, ...]:
    state, saved = feed.state, read_memory(store, feed.id)
    outlook = feed.outlook if state.answered else None
    verdict, detail = health(feed, now)
    hide = hider(possible_secrets(feed.url))
    published = by_hour_of_week(Memory.from_bytes(saved).times if saved else [])
    next_poll = feed.next_poll and iso_time(feed.next_poll)
    return (
        *(name, hide(feed.url), detail and hide(detail), verdict, _folders(feed), entries, newest),
        (published, by_hour_of_week(_planned(feed)), next_poll),
        outlook and round(outlook.articles, 2),
        outlook and round(outlook.polls, 1),
        round(state.total_delay / state.timed_entries / 60, 1) if state.timed_entries else None,
        outlook and round(outlook.delay / 60, 1),
    )
