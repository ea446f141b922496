"""Deleting old entries, and forgetting lists of feeds. Both happen only when the user asks."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.queues import Queue
from webweft.pipelines.store.feeds.search import unindex
from webweft.pipelines.store.runs import State, list_runs, remove_lock

BATCH = 2000  # Entries deleted in one transaction, so that a poller never waits long.
# A list whose last run gave its entries to nobody does not keep them from being pruned.
_AWAITED = f"""FROM queues WHERE (queue != '{Queue.SHARED}' OR target NOT IN (
    SELECT target FROM runs WHERE json_extract(memo, '$.only_stores')
    AND id IN (SELECT max(id) FROM runs WHERE job = 'feeds' GROUP BY target)
))"""
_QUEUED = f"""SELECT entry {_AWAITED}
    UNION SELECT entry FROM alerts JOIN recipients ON recipients.id = recipient
    WHERE NOT is_sent AND channel IS NOT NULL"""


class Pruned(NamedTuple):
    deleted: int
    kept: int  # Entries that are as old, but have yet to be delivered, exported or sent.


def prune_entries(store: Store, before: float) -> Pruned:
    """Delete the entries first seen before a time, except those that are still queued.

    Their fingerprints stay, so that they never come back as new.
    """
    deleted = last = 0
    while True:
        with store.transaction() as db:
            rows = db.execute(
                f"SELECT id FROM entries WHERE id > ? AND first_seen < ? AND id NOT IN ({_QUEUED})"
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
            deleted += len(numbers)
            last = numbers[-1]
            db.execute("UPDATE entry_counters SET pruned = max(pruned, ?)", (last,))
    # These tables are scanned only once, since most have no index by entry. Readers skip orphans.
    with store.transaction() as db:
        for table in ("deliveries", "alerts", "queues"):
            # An alert with a number below 0 is a notice.
            db.execute(
                f"DELETE FROM {table} WHERE entry > 0 AND entry NOT IN (SELECT id FROM entries)"
            )
        db.execute("DELETE FROM messages WHERE id NOT IN (SELECT coalesce(message, 0) FROM alerts)")
        [[kept]] = db.execute("SELECT count(*) FROM entries WHERE first_seen < ?", (before,))
    return Pruned(deleted, kept)


def lists_behind(store: Store, before: float) -> list[str]:
    """Return the lists whose queues still have entries first seen before a time."""
    rows = store.db.execute(
        f"SELECT DISTINCT target {_AWAITED}"
        " AND (SELECT first_seen FROM entries WHERE id = entry) < ?",
        (before,),
    )
    return [target for [target] in rows]


def find_list(store: Store, names: Sequence[str]) -> str:
    """Return the list of feeds that the user means. `names` are spellings of what they typed.

    They may name the list, one of its runs, or the feed that a list of one URL has led to.
    """
    runs = list_runs(store, "feeds")
    targets = list(dict.fromkeys(run.target for run in runs))
    if not targets:
        raise BadInput(f"{store.path} has no list of feeds")
    named = [name for name in names if name in targets]
    named += [run.target for run in runs if str(run.id) in names]
    if named:
        return named[0]
    rows = store.db.execute(
        "SELECT DISTINCT target FROM subscriptions JOIN feeds ON feeds.id = feed"
        " WHERE url IN (SELECT value FROM json_each(?))",
        (json.dumps(names),),
    )
    holders: list[str] = [target for [target] in rows]
    if len(holders) == 1 and Path(holders[0]).is_absolute():
        raise BadInput(
            f"that feed is listed in {holders[0]}: remove it there, or forget the whole list"
        )
    if len(holders) == 1:
        return holders[0]
    if holders:
        raise BadInput(f"that feed is in several lists, so name one: {', '.join(holders)}")
    raise BadInput(f"no list of feeds has that name. {store.path} has: {', '.join(targets)}")


def forget_list(store: Store, target: str) -> int:
    """Delete a list and its runs, but no entry. Return how many feeds are now in no list."""
    with store.transaction() as db:
        # A run starts and takes its feeds under this same lock, so none can slip in between.
        runs = list_runs(store, "feeds")
        running = [run.id for run in runs if run.state is State.RUNNING]
        its_runs = [run.id for run in runs if run.target == target]
        if going := set(its_runs).intersection(running):
            raise BadInput(f"run {min(going)} is still following {target}: stop it first")
        dropped = db.execute(
            "SELECT feed FROM subscriptions GROUP BY feed HAVING count(*) = 1 AND min(target) = ?",
            (target,),
        ).fetchall()
        # What waits for its subscribers can still be sent, but no longer holds up pruning.
        db.execute(
            "UPDATE recipients SET channel = NULL WHERE file IN (SELECT file FROM subscribers"
            " GROUP BY file HAVING min(target) = :target AND max(target) = :target)",
            {"target": target},
        )
        for table in ("subscriptions", "subscribers", "queues"):
            db.execute(f"DELETE FROM {table} WHERE target = ?", (target,))
        db.executemany("DELETE FROM runs WHERE id = ?", zip(its_runs))
        db.execute("UPDATE feeds SET run = NULL WHERE run NOT IN (SELECT id FROM runs)")
        # A feed that has had entries stays, so that they are known if it is followed again.
        db.executemany(
            "DELETE FROM feeds WHERE id = :feed"
            " AND NOT EXISTS (SELECT 1 FROM json_each(:running) WHERE value = run)"
            " AND NOT EXISTS (SELECT 1 FROM fingerprints WHERE feed = :feed)"
            " AND NOT EXISTS (SELECT 1 FROM entries WHERE feed = :feed)",
            ({"feed": feed, "running": json.dumps(running)} for [feed] in dropped),
        )
        db.execute("DELETE FROM feed_addresses WHERE feed NOT IN (SELECT id FROM feeds)")
    for number in its_runs:
        remove_lock(store, number)  # A run that was killed left it.
    return len(dropped)
