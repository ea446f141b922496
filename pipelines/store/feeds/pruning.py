"""Deleting old entries. Their fingerprints stay, so that they never come back as new."""

import json
from typing import NamedTuple

from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.word_index import unindex

BATCH = 2000  # In one transaction, so that a poller never waits long.
_OWED = """SELECT entry FROM unemitted UNION SELECT entry FROM undelivered
    UNION SELECT entry FROM alerts JOIN recipients ON recipients.id = recipient
    WHERE NOT is_sent AND channel IS NOT NULL"""


class Pruned(NamedTuple):
    deleted: int
    owed: int  # As old, and kept.


def prune_entries(store: Store, before: float) -> Pruned:
    """Those first seen before that time, unless an output or a subscriber is waiting for them."""
    deleted = last = 0
    while True:
        with store.transaction() as db:
            rows = db.execute(
                f"SELECT id FROM entries WHERE id > ? AND first_seen < ? AND id NOT IN ({_OWED})"
                f" ORDER BY id LIMIT {BATCH}",
                (last, before),
            )
            if not (numbers := [number for [number] in rows]):
                break
            unindex(store, numbers)
            for table, column in ("entry_contents", "entry"), ("entries", "id"):
                db.execute(
                    f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))",
                    (json.dumps(numbers),),
                )
            deleted, last = deleted + len(numbers), numbers[-1]
            db.execute("UPDATE entry_counters SET pruned = max(pruned, ?)", (last,))
    # These have no index by entry, so they are gone through once. Readers pass over the orphans.
    with store.transaction() as db:
        for table in ("deliveries", "alerts"):
            db.execute(f"DELETE FROM {table} WHERE entry NOT IN (SELECT id FROM entries)")
        db.execute("DELETE FROM messages WHERE id NOT IN (SELECT coalesce(message, 0) FROM alerts)")
        [[owed]] = db.execute("SELECT count(*) FROM entries WHERE first_seen < ?", (before,))
    return Pruned(deleted, owed)
