"""The alerts that are waiting for each subscriber, and those that have been sent.

An alert is one entry for one subscriber. Alerts are bundled into a message, which is stored before
it is sent. An alert whose entry is below 0 is a notice about a source.

Make every change inside a transaction.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from webweft.pipelines.items import Entry
from webweft.pipelines.store.database import Store

_WAITING = "FROM alerts INDEXED BY waiting_alerts WHERE NOT is_sent AND recipient"
_REFUSED = "FROM alerts INDEXED BY refused_alerts WHERE refusals > 0 AND recipient"
_UPDATE_WAITING = (
    "UPDATE alerts INDEXED BY waiting_alerts SET {} WHERE NOT is_sent AND recipient = ?"
)


class Recipient(NamedTuple):
    """The state of sending to one subscriber. It does not include their address."""

    name: str
    channel: str | None  # None once they, or their `send_to`, have left the file.
    every: float | None
    sent: int  # Entries.
    waiting: int
    last_sent: float | None
    waiting_since: float | None
    failures: int  # In a row.
    error: str | None
    file: str
    id: int


class Alert(NamedTuple):
    name: str
    file: str
    entry: int
    feed: int
    queued: float
    is_sent: bool


class Pending(NamedTuple):
    """A summary of what is waiting to be sent to one subscriber."""

    recipient: int
    name: str
    since: float | None  # When the oldest entry that has yet to be tried was queued.
    has_bundle: bool  # A stored message has yet to be confirmed as sent.
    has_refused: bool


class RefusedEntry(NamedTuple):
    """An entry that a subscriber's address would not take."""

    entry: int
    title: str
    error: str


class Bundle(NamedTuple):
    """A stored message: a fixed set of entries, and a key that is the same if it is sent again."""

    id: int
    key: str
    made: float
    entries: Sequence[int]
    rooms: frozenset[str]  # The chat rooms that have these entries already.
    failures: int = 0


def read_recipients(store: Store) -> list[Recipient]:
    """Return the subscribers who have a `send_to`, or had one and still have alerts waiting."""
    rows = store.db.execute(
        f"SELECT name, channel, every, sent, (SELECT count(*) {_WAITING} = id) AS waiting,"
        f" last_sent, (SELECT min(queued) {_WAITING} = id), failures,"
        f" coalesce(error, (SELECT error {_REFUSED} = id)), file, id FROM recipients"
        " WHERE channel IS NOT NULL OR waiting ORDER BY file, id"
    )
    return list(map(Recipient._make, rows))


def read_refused(store: Store, recipient: int) -> list[RefusedEntry]:
    rows = store.db.execute(
        "SELECT entry, coalesce(entries.title, entries.url, 'Notice about ' || notices.url, ''),"
        f" error FROM (SELECT entry, error {_REFUSED} = ?) LEFT JOIN entries ON entries.id = entry"
        " LEFT JOIN notices ON notices.id = -entry ORDER BY entry",
        (recipient,),
    )
    return list(map(RefusedEntry._make, rows))


def latest_alerts(store: Store, limit: int) -> list[Alert]:
    """Return the latest alerts, with those that are waiting first."""
    rows = store.db.execute(
        "SELECT name, file, entry, feed, queued, is_sent FROM alerts"
        " JOIN recipients ON recipients.id = recipient JOIN entries ON entries.id = entry"
        " ORDER BY is_sent, queued DESC, entry DESC, recipient LIMIT ?",
        (limit,),
    )
    return list(map(Alert._make, rows))


def known_files(store: Store) -> list[str]:
    return [file for [file] in store.db.execute("SELECT DISTINCT file FROM recipients")]


def former_name(store: Store, file: str, likely: Collection[str] = ()) -> str | None:
    """Return the path that a file of subscribers had before it was renamed or moved."""
    if file in (known := known_files(store)):
        return None
    gone = [
        other
        for other in known
        if (other in likely or Path(other).name == Path(file).name) and not Path(other).exists()
    ]
    return gone[0] if len(gone) == 1 else None


class Outbox:
    """The alerts for one file of subscribers. An id means nothing outside its file."""

    def __init__(self, store: Store, file: str) -> None:
        self.store = store
        self.file = file
        self._db = store.db

    def take_over(self, likely: Collection[str] = ()) -> None:
        """Adopt the recipients that were stored under this file's former path, if it had one."""
        former = former_name(self.store, self.file, likely)
        self._db.execute("UPDATE recipients SET file = ? WHERE file = ?", (self.file, former))

    def register(self, rows: Iterable[tuple[str, str, float | None]]) -> dict[str, int]:
        """Set the recipients, each a name, a channel and an `every`. Return their ids by name."""
        self._db.execute("UPDATE recipients SET channel = NULL WHERE file = ?", (self.file,))
        self._db.executemany(
            "INSERT INTO recipients (file, name, channel, every) VALUES (?, ?, ?, ?) ON CONFLICT"
            " DO UPDATE SET channel = excluded.channel, every = excluded.every",
            ((self.file, *row) for row in rows),
        )
        current = "SELECT name, id FROM recipients WHERE file = ? AND channel IS NOT NULL"
        return dict(self._db.execute(current, (self.file,)))

    def queue(self, recipients: Iterable[int], entry: Entry, now: float) -> None:
        """Queue an entry, except for recipients who have had the article from another feed."""
        self._db.executemany(
            "INSERT OR IGNORE INTO alerts (recipient, article, entry, queued) VALUES (?, ?, ?, ?)",
            ((each, entry.same_as or entry.number, entry.number, now) for each in recipients),
        )

    def pending(self) -> list[Pending]:
        """Return a summary for each recipient who has something waiting."""
        not_refused = f"{_WAITING} = id AND NOT refusals"
        rows = self._db.execute(
            f"SELECT id, name, (SELECT min(queued) {not_refused} AND message IS NULL) AS since,"
            f" EXISTS (SELECT 1 {not_refused} AND message > 0) AS has_bundle,"
            f" EXISTS (SELECT 1 {_REFUSED} = id) AS has_refused FROM recipients"
            " WHERE file = ? AND (since OR has_bundle OR has_refused) ORDER BY id",
            (self.file,),
        )
        return list(map(Pending._make, rows))

    def unsent_bundles(self, recipient: int, *, refused: bool = False) -> list[Bundle]:
        """Return the messages that may not have arrived, and so must be sent again unchanged."""
        rows = self._db.execute(
            "SELECT id, key, made, rooms, failures, entry FROM messages JOIN"
            f" (SELECT message, rooms, entry {_WAITING} = ? AND message > 0 AND (refusals > 0) = ?)"
            " ON message = id ORDER BY id, entry",
            (recipient, refused),
        )
        return [
            Bundle(number, key, made, [row[-1] for row in group], _rooms(rooms), failures)
            for (number, key, made, rooms, failures), group in groupby(rows, lambda row: row[:-1])
        ]

    def unbundled(self, recipient: int, limit: int, *, refused: bool = False) -> list[list[int]]:
        """Return the entries that are in no message, in lists that can each be sent as one.

        Those that were refused least often come first, so that each has its turn. Notices go
        apart from entries.
        """
        by_rooms: dict[tuple[str | None, bool], list[int]] = defaultdict(list)
        for entry, rooms in self._db.execute(
            f"SELECT entry, rooms {_WAITING} = ? AND message IS NULL AND (refusals > 0) = ?"
            " ORDER BY refusals, entry",
            (recipient, refused),
        ):
            by_rooms[rooms, entry < 0].append(entry)
        return [
            entries[start : start + limit]
            for entries in by_rooms.values()
            for start in range(0, len(entries), limit)
        ]

    def bundle(self, recipient: int, entries: Sequence[int], now: float) -> Bundle:
        """Store a new message with these entries."""
        key = secrets.token_hex(16)
        insert = "INSERT INTO messages (key, made) VALUES (?, ?)"
        number = self._db.execute(insert, (key, now)).lastrowid
        assert number
        self._db.execute(
            _UPDATE_WAITING.format("message = ?")
            + " AND entry IN (SELECT value FROM json_each(?))",
            (number, recipient, json.dumps(entries)),
        )
        query = f"SELECT min(rooms) {_WAITING} = ? AND message = ?"
        [[rooms]] = self._db.execute(query, (recipient, number))
        return Bundle(number, key, now, sorted(entries), _rooms(rooms))

    def unbundle(self, recipient: int, bundle: Bundle, rooms: Iterable[str]) -> None:
        """Forget a message that was refused. Only these rooms have its entries."""
        held_by = " ".join(sorted(rooms)) or None
        self._update(recipient, bundle, "message = NULL, rooms = ?", held_by)
        self._db.execute("DELETE FROM messages WHERE id = ?", (bundle.id,))

    def note_refused(self, recipient: int, bundle: Bundle, reason: str) -> None:
        """Set a message's entries apart as refused, so that they hold up no others."""
        self._update(recipient, bundle, "refusals = refusals + 1, error = ?", reason)

    def note_unsent(self, bundle: Bundle) -> None:
        self._db.execute("UPDATE messages SET failures = failures + 1 WHERE id = ?", (bundle.id,))

    def note_sent(self, recipient: int, bundle: Bundle, now: float) -> None:
        changes = "is_sent = true, refusals = 0, error = NULL, rooms = NULL"
        count = self._update(recipient, bundle, changes)
        self._db.execute(
            "UPDATE recipients SET sent = sent + ?, last_sent = ?, failures = 0, error = NULL"
            " WHERE id = ?",
            (count, now, recipient),
        )

    def note_failure(self, recipient: int, reason: str) -> None:
        self._db.execute(
            "UPDATE recipients SET failures = failures + 1, error = ? WHERE id = ?",
            (reason, recipient),
        )

    def drop_refused(self) -> int:
        """Give up on the entries that were refused, and return how many they were."""
        count = 0
        for pending in self.pending():
            if pending.has_refused:
                count += self._db.execute(f"DELETE {_REFUSED} = ?", (pending.recipient,)).rowcount
                self._db.execute(
                    "UPDATE recipients SET failures = 0, error = NULL WHERE id = ?",
                    (pending.recipient,),
                )
        return count

    def _update(self, recipient: int, bundle: Bundle, changes: str, *values: object) -> int:
        statement = _UPDATE_WAITING.format(changes) + " AND message = ?"
        return self._db.execute(statement, (*values, recipient, bundle.id)).rowcount


def _rooms(stored: str | None) -> frozenset[str]:
    return frozenset((stored or "").split())
