"""The latest entries of each feed."""

from bisect import bisect_right
from typing import NamedTuple

from webweft.pipelines.store.database import Store

_TIME = "min(first_seen, coalesce(published, first_seen))"  # As `Entry.time`.


class Latest(NamedTuple):
    feeds: dict[int, int]  # The feed of each entry, by the entry's number. The newest is first.
    most_a_feed: int
    stored: int


def latest_entries(store: Store, most: int) -> Latest:
    """Busy feeds give way to quiet ones, and each keeps one at least."""
    counts = [count for [count] in store.db.execute("SELECT count(*) FROM entries GROUP BY feed")]
    limits = range(1, most + 1)
    each = bisect_right(limits, most, key=lambda limit: sum(min(n, limit) for n in counts)) or 1
    rows = store.db.execute(
        f"SELECT id, feed FROM (SELECT id, feed, {_TIME} AS time, row_number()"
        f" OVER (PARTITION BY feed ORDER BY {_TIME} DESC, id DESC) AS place FROM entries)"
        " WHERE place <= ? ORDER BY time DESC, id DESC",
        (each,),
    )
    return Latest(dict(rows), each, sum(counts))
