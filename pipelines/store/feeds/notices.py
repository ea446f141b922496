"""Telling whoever runs the poller that a source keeps failing, and that it has recovered.

A notice waits in the outbox as an entry does, under the negative of its id.
"""

import json
from collections.abc import Mapping, Sequence

from webweft.pipelines.alerts import Notice
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import Fault, StoredFeed, read_feed


def queue_notices(store: Store, target: str, patience: Mapping[int, float], now: float) -> None:
    """Queue a notice for each change in a list's health that a recipient has not been told of.

    `patience` has the seconds for which a source must fail, by recipient. Call this in a
    transaction. It goes by the store alone, so a crash neither loses nor repeats a notice.
    """
    db = store.db
    failing = db.execute(
        "SELECT id FROM subscriptions JOIN feeds ON id = feed"
        " WHERE target = ? AND json_extract(state, '$.fault') IS NOT NULL",
        (target,),
    ).fetchall()
    feeds = [read_feed(store, number) for [number] in failing]
    for recipient, seconds in patience.items():
        # SQLite takes the other columns from the row with the greatest id.
        latest = db.execute(
            "SELECT max(id), feed, status, since, reason FROM notices"
            " WHERE recipient = ? AND feed IS NOT NULL GROUP BY feed",
            (recipient,),
        )
        told = {feed: rest for _, feed, status, *rest in latest if status != "recovered"}
        for number, (since, reason) in told.items():
            feed = read_feed(store, number)
            if not feed.state.fault and feed.state.answered > since:
                _queue(store, recipient, feed, ("recovered", since, reason), now)
        for feed in feeds:
            state = feed.state
            since = state.failing_since or state.polled
            is_gone = state.fault is Fault.GONE  # It is never polled again, so there is no waiting.
            if feed.id not in told and (is_gone or state.polled - since >= seconds):
                status = "gone" if is_gone else "failing"
                _queue(store, recipient, feed, (status, since, state.reason), now)


def read_notices(store: Store, numbers: Sequence[int]) -> list[Notice]:
    """Return the notices among the numbers of an outbox's alerts."""
    rows = store.db.execute(
        "SELECT status, url, title, since, reason FROM notices"
        " WHERE id IN (SELECT -value FROM json_each(?)) ORDER BY id",
        (json.dumps(numbers),),
    )
    return list(map(Notice._make, rows))


def _queue(
    store: Store, recipient: int, feed: StoredFeed, news: tuple[str, float, str], now: float
) -> None:
    [[number]] = store.db.execute(
        "INSERT INTO notices (recipient, feed, url, title, status, since, reason)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING -id",
        (recipient, feed.id, feed.url, feed.name or feed.state.title or None, *news),
    )
    store.db.execute(
        "INSERT INTO alerts (recipient, article, entry, queued) VALUES (?, ?, ?, ?)",
        (recipient, number, number, now),
    )
