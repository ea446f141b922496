"""Each feed's week, its planned polls, its delay and its health."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.policy import HOUR
from webweft.pipelines.exports.feeds import health
from webweft.pipelines.items import iso_time
from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import StoredFeed, listed_feeds, read_memory
from webweft.pipelines.store.feeds.secret_urls import hider, possible_secrets

HOURS_A_WEEK = 7 * 24
_EPOCH_HOUR = 3 * 24  # 1970 began on a Thursday.

_COLUMNS = (
    Column("Feed", "feed"),
    Column("Health", "state", filter=True),
    Column("Week", "week"),
    Column("Entries a day", "number"),
    Column("Polls a day", "number"),
    Column("Delay", "minutes"),
    Column("Expected", "minutes"),
)


def draw(store: Store, part: Part) -> Markup | None:
    now = time.time()
    rows = [_row(store, feed, now) for feed in listed_feeds(store)]
    rows.sort(key=lambda row: row[1] == "ok")
    return render("feeds.html", part=part, feeds=Table(_COLUMNS, rows)) if rows else None


def by_hour_of_week(times: ArrayLike) -> list[int]:
    """How many fall in each hour, from Monday at 00:00 UTC.

    >>> by_hour_of_week([4 * 86400 + 3600]).index(1)  # 5 January 1970 was a Monday.
    1
    """
    hours = (np.asarray(times, np.int64) // HOUR + _EPOCH_HOUR) % HOURS_A_WEEK
    counts: list[int] = np.bincount(hours, minlength=HOURS_A_WEEK).tolist()
    return counts


def _planned(feed: StoredFeed) -> Sequence[float]:
    if feed.next_poll is None:
        return []
    # After a failure the next poll is held back, and those planned before it do not happen.
    later = [poll for poll in feed.outlook.times if poll > feed.next_poll] if feed.outlook else []
    return [feed.next_poll, *later]


def _row(store: Store, feed: StoredFeed, now: float) -> tuple[Any, ...]:
    state, saved = feed.state, read_memory(store, feed.id)
    outlook = feed.outlook if state.answered else None
    verdict, detail = health(feed, now)
    hide = hider(possible_secrets(feed.url))
    published = by_hour_of_week(Memory.from_bytes(saved).times if saved else [])
    next_poll = feed.next_poll and iso_time(feed.next_poll)
    return (
        (hide(feed.name or state.title or feed.url), hide(feed.url), detail and hide(detail)),
        verdict,
        (published, by_hour_of_week(_planned(feed)), next_poll),
        outlook and round(outlook.articles, 1),
        outlook and round(outlook.polls, 1),
        state.total_delay / state.timed_entries / 60 if state.timed_entries else None,
        outlook and outlook.delay / 60,
    )
