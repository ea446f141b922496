"""What each subscriber is to be sent, and has been. Call each change inside a transaction."""

import json
import secrets
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from webweft.pipelines.items import Entry
from webweft.pipelines.store.database import Store

_WAITING = "FROM alerts INDEXED BY waiting_alerts WHERE NOT is_sent AND recipient"


class Recipient(NamedTuple):
    """How sending to one subscriber has gone. It has nothing of their address."""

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


class Alert(NamedTuple):
    name: str
    file: str
    entry: int
    feed: int
    queued: float
    is_sent: bool


class Owed(NamedTuple):
    recipient: int
    name: str
    since: float | None  # Of the oldest entry that is in no message yet.
    has_bundle: bool


class Bundle(NamedTuple):
    """A message in the store."""

    id: int
    key: str
    made: float
    entries: Sequence[int]


def read_recipients(store: Store) -> list[Recipient]:
    """Those who have a `send_to`, and those who had one and are still owed something."""
    rows = store.db.execute(
        f"SELECT name, channel, every, sent, (SELECT count(*) {_WAITING} = id) AS waiting,"
        f" last_sent, (SELECT min(queued) {_WAITING} = id), failures, error, file FROM recipients"
        " WHERE channel IS NOT NULL OR waiting ORDER BY file, id"
    )
    return list(map(Recipient._make, rows))


def latest_alerts(store: Store, most: int) -> list[Alert]:
    """Those that are waiting come first."""
    rows = store.db.execute(
        "SELECT name, file, entry, feed, queued, is_sent FROM alerts"
        " JOIN recipients ON recipients.id = recipient JOIN entries ON entries.id = entry"
        " ORDER BY is_sent, queued DESC, entry DESC, recipient LIMIT ?",
        (most,),
    )
    return list(map(Alert._make, rows))


def known_files(store: Store) -> list[str]:
    return [file for [file] in store.db.execute("SELECT DISTINCT file FROM recipients")]


def former_name(store: Store, file: str, likely: Collection[str] = ()) -> str | None:
    """What a file of subscribers was called before it was renamed, or its folder was moved."""
    if file in (known := known_files(store)):
        return None
    gone = [
        other
        for other in known
        if (other in likely or Path(other).name == Path(file).name) and not Path(other).exists()
    ]
    return gone[0] if len(gone) == 1 else None


class Outbox:
    """That of one file of subscribers, since an id means nothing outside its file."""

    def __init__(self, store: Store, file: str) -> None:
        self.store, self.file, self._db = store, file, store.db

    def take_over(self, likely: Collection[str] = ()) -> None:
        former = former_name(self.store, self.file, likely)
        self._db.execute("UPDATE recipients SET file = ? WHERE file = ?", (self.file, former))

    def enrol(self, rows: Iterable[tuple[str, str, float | None]]) -> dict[str, int]:
        """Each is a name, a channel and an `every`. Gives each one's number."""
        self._db.execute("UPDATE recipients SET channel = NULL WHERE file = ?", (self.file,))
        self._db.executemany(
            "INSERT INTO recipients (file, name, channel, every) VALUES (?, ?, ?, ?) ON CONFLICT"
            " DO UPDATE SET channel = excluded.channel, every = excluded.every",
            ((self.file, *row) for row in rows),
        )
        current = "SELECT name, id FROM recipients WHERE file = ? AND channel IS NOT NULL"
        return dict(self._db.execute(current, (self.file,)))

    def queue(self, recipients: Iterable[int], entry: Entry, now: float) -> None:
        """Not for those who have had the same article from another feed."""
        self._db.executemany(
            "INSERT OR IGNORE INTO alerts (recipient, article, entry, queued) VALUES (?, ?, ?, ?)",
            ((each, entry.same_as or entry.number, entry.number, now) for each in recipients),
        )

    def owed(self) -> list[Owed]:
        rows = self._db.execute(
            f"SELECT id, name, (SELECT min(queued) {_WAITING} = id AND message IS NULL) AS since,"
            f" EXISTS (SELECT 1 {_WAITING} = id AND message > 0) AS has_bundle"
            " FROM recipients WHERE file = ? AND (since OR has_bundle) ORDER BY id",
            (self.file,),
        )
        return list(map(Owed._make, rows))

    def unsent_bundles(self, recipient: int) -> list[Bundle]:
        rows = self._db.execute(
            "SELECT id, key, made, entry FROM messages JOIN"
            f" (SELECT message, entry {_WAITING} = ? AND message > 0) ON message = id"
            " ORDER BY id, entry",
            (recipient,),
        )
        return [
            Bundle(number, key, made, [row[3] for row in group])
            for (number, key, made), group in groupby(rows, lambda row: row[:3])
        ]

    def unbundled(self, recipient: int, most: int) -> list[list[int]]:
        """The entries that are in no message yet, so many to a list."""
        query = f"SELECT entry {_WAITING} = ? AND message IS NULL ORDER BY entry"
        entries = [entry for [entry] in self._db.execute(query, (recipient,))]
        return [entries[start : start + most] for start in range(0, len(entries), most)]

    def bundle(self, recipient: int, entries: Sequence[int], now: float) -> Bundle:
        """They leave any message that they were in."""
        key = secrets.token_hex(16)
        [[number]] = self._db.execute(
            "INSERT INTO messages (key, made) VALUES (?, ?) RETURNING id", (key, now)
        )
        self._db.execute(
            "UPDATE alerts INDEXED BY waiting_alerts SET message = ? WHERE NOT is_sent"
            " AND recipient = ? AND entry IN (SELECT value FROM json_each(?))",
            (number, recipient, json.dumps(entries)),
        )
        return Bundle(number, key, now, entries)

    def note_sent(self, recipient: int, bundle: Bundle, now: float) -> None:
        count = self._db.execute(
            "UPDATE alerts INDEXED BY waiting_alerts SET is_sent = true"
            " WHERE NOT is_sent AND recipient = ? AND message = ?",
            (recipient, bundle.id),
        ).rowcount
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
