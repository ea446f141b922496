"""Writing feeds, entries and deliveries to the store."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from webweft.pipelines.items import Entry, Fingerprint, caseless, unix_time
from webweft.pipelines.store.database import compact_json, extra_json
from webweft.pipelines.store.feeds.queues import Queue
from webweft.pipelines.store.feeds.reader import (
    Folder,
    StoredFeed,
)
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.schema import AGE_UNKNOWN

SHORTEST_GLOBAL_ID = 16  # Any feed may number its items from 1.
# These limit the entries that are read in the search for another feed's copy of an article.
MAX_FEEDS = 200
MAX_SAME_TITLE = 20
_SELECT_ENTRIES = "SELECT coalesce(same_as, id), feed, title FROM entries"

_FINGERPRINT = "entry, guid, link, path, title, text, published"
_NEXT_NUMBER = (
    "1 + max((SELECT coalesce(max(id), 0) FROM entries), (SELECT pruned FROM entry_counters))"
)
# The feed's poll is a day overdue, or was never planned.
_IS_UNFOLLOWED = "(SELECT coalesce(next_poll, 0) < :now - 86400 FROM feeds WHERE id = :feed)"


class FeedWriter:
    """Makes the changes of a run that follows the list of feeds named `target`.

    Call its methods inside a transaction of the store.
    """

    def __init__(self, run: ActiveRun, target: str) -> None:
        self.run = run
        self.target = target
        self._db = run.store.db

    def feed_at(self, digest: bytes) -> int | None:
        """Return the feed that an address has led to, given the digest of that address."""
        found = self._db.execute("SELECT feed FROM feed_addresses WHERE digest = ?", (digest,))
        return next((feed for [feed] in found), None)

    def add_feed(self, url: str) -> int:
        [[feed]] = self._db.execute("INSERT INTO feeds (url) VALUES (?) RETURNING id", (url,))
        return int(feed)

    def add_address(self, feed: int, digest: bytes) -> None:
        self._db.execute("INSERT INTO feed_addresses VALUES (?, ?)", (digest, feed))

    def subscribe(self, feeds: Collection[int]) -> set[int]:
        """Make these the feeds of this run's list, and return those that it had before."""
        rows = self._db.execute("SELECT feed FROM subscriptions WHERE target = ?", (self.target,))
        before = {feed for [feed] in rows}
        self._db.executemany(
            "DELETE FROM subscriptions WHERE feed = ? AND target = ?",
            ((feed, self.target) for feed in before.difference(feeds)),
        )
        now = time.time()
        self._db.executemany(
            "INSERT INTO subscriptions (feed, target, is_new)"
            f" VALUES (:feed, :target, {_IS_UNFOLLOWED})",
            ({"feed": feed, "target": self.target, "now": now} for feed in set(feeds) - before),
        )
        return before

    def describe(self, feed: int, name: str, folders: Sequence[Folder]) -> None:
        """Note this list's name and folders for a feed, which another list may be polling."""
        self._db.execute(
            "UPDATE subscriptions SET name = ?, folders = ? WHERE feed = ? AND target = ?",
            (name, compact_json(folders), feed, self.target),
        )

    def is_new_to_list(self, entry: Entry) -> bool:
        """Return whether an entry comes from the first poll since this list added its feed."""
        rows = self._db.execute(
            "SELECT is_new FROM subscriptions JOIN entries USING (feed)"
            " WHERE id = ? AND target = ?",
            (entry.number, self.target),
        )
        return any(is_new for [is_new] in rows)

    def note_answered(self, feed: int) -> None:
        """Record a successful poll, after which the feed's entries are news to all its lists."""
        self._db.execute(
            "UPDATE subscriptions SET is_new = false WHERE feed = ? AND is_new", (feed,)
        )

    def targets(self) -> list[str]:
        """Return the names of all the lists that have been followed."""
        rows = self._db.execute("SELECT DISTINCT target FROM runs WHERE job = 'feeds'")
        return [target for [target] in rows]

    def take_over(self, target: str) -> None:
        """Give this list everything that was stored under its former name, `target`."""
        for table in ("runs", "subscriptions", "subscribers", "queues"):
            only = " AND job = 'feeds'" if table == "runs" else ""
            rename = f"UPDATE OR REPLACE {table} SET target = ? WHERE target = ?{only}"
            self._db.execute(rename, (self.target, target))

    def claim(self, feed: int, running: Sequence[int]) -> bool:
        """Take a feed for this run. Return False if one of the `running` runs has it."""
        return bool(
            self._db.execute(
                "UPDATE feeds SET run = ? WHERE id = ?"
                " AND NOT EXISTS (SELECT 1 FROM json_each(?) WHERE value = run)",
                (self.run.id, feed, compact_json(running)),
            ).rowcount
        )

    def release(self, feed: int) -> None:
        """Let another list's run claim a feed."""
        self._db.execute("UPDATE feeds SET run = NULL WHERE id = ?", (feed,))

    def merge(self, feed: int, into: int) -> None:
        """Merge a feed into another that has turned out to be the same."""
        self._share_missed(feed, into)
        self._share_missed(into, feed)
        self._db.execute(
            f"UPDATE OR IGNORE subscriptions SET feed = :feed, is_new = is_new AND {_IS_UNFOLLOWED}"
            " WHERE feed = :former",
            {"feed": into, "former": feed, "now": time.time()},
        )
        self._db.execute("DELETE FROM subscriptions WHERE feed = ?", (feed,))
        for table in ("feed_addresses", "entries", "fingerprints"):
            self._db.execute(f"UPDATE OR REPLACE {table} SET feed = ? WHERE feed = ?", (into, feed))
        self._db.execute("DELETE FROM feeds WHERE id = ?", (feed,))

    def _share_missed(self, feed: int, twin: int) -> None:
        """Queue for a feed's lists what its twin has brought since the feed last answered."""
        self._db.execute(
            """INSERT OR IGNORE INTO queues (target, queue, entry)
            SELECT target, :queue, id FROM subscriptions, entries
            WHERE subscriptions.feed = :feed AND entries.feed = :twin AND NOT is_new
            AND target NOT IN (SELECT target FROM subscriptions WHERE feed = :twin)
            AND first_seen >= (
                SELECT nullif(CAST(json_extract(state, '$.answered') AS INTEGER), 0)
                FROM feeds WHERE id = :feed
            )
            AND NOT EXISTS (
                SELECT 1 FROM fingerprints AS theirs, fingerprints AS ours
                WHERE theirs.feed = :twin AND theirs.entry = entries.id AND ours.feed = :feed
                AND coalesce(ours.guid, ours.link) = coalesce(theirs.guid, theirs.link)
            )""",
            {"queue": Queue.SHARED, "feed": feed, "twin": twin},
        )

    def save(self, feed: StoredFeed, memory: bytes | None = None) -> None:
        forecast = json.dumps(vars(feed.outlook), default=float) if feed.outlook else None
        folders = compact_json(feed.folders)
        state = feed.state.to_json()
        self._db.execute(
            "UPDATE feeds SET (url, name, folders, state, forecast, next_poll, memory)"
            " = (?, ?, ?, ?, ?, ?, coalesce(?, memory)) WHERE id = ?",
            (feed.url, feed.name, folders, state, forecast, feed.next_poll, memory, feed.id),
        )

    def save_snapshot(self, feed: int, snapshot: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", (feed, snapshot))

    def candidates(self, feed: int, shown: Sequence[Fingerprint]) -> dict[int, Fingerprint]:
        """Return the entries that polled items may be: the latest, and any of the same name.

        An item's name is its guid or its link.
        """
        names = compact_json(list({name for mark in shown for name in (mark.guid, mark.link)}))
        query = f"SELECT {_FINGERPRINT} FROM fingerprints WHERE feed = ? AND entry"
        latest = [
            row
            for newest_first in ("> 0 ORDER BY entry DESC", "< 0 ORDER BY entry")
            for row in self._db.execute(
                f"{query} {newest_first} LIMIT ?", (feed, 2 * len(shown) + 20)
            )
        ]
        named = self._db.execute(
            f"SELECT {_FINGERPRINT} FROM fingerprints INDEXED BY fingerprints_by_name"
            " WHERE feed = ? AND coalesce(guid, link) IN (SELECT value FROM json_each(?))",
            (feed, names),
        )
        last_with_link = self._db.execute(
            f"SELECT {_FINGERPRINT} FROM fingerprints WHERE feed = :feed AND entry IN (SELECT"
            " (SELECT max(entry) FROM fingerprints INDEXED BY fingerprints_by_link"
            " WHERE feed = :feed AND link = value) FROM json_each(:names))",
            {"feed": feed, "names": names},
        )
        return {row[0]: Fingerprint._make(row[1:]) for row in (*latest, *named, *last_with_link)}

    def save_fingerprint(self, feed: int, entry: int, mark: Fingerprint) -> None:
        """Save the fingerprint by which an entry is recognised at the next poll."""
        self._db.execute(
            f"INSERT OR REPLACE INTO fingerprints (feed, {_FINGERPRINT})"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (feed, entry, *mark),
        )

    def mark_dropped(self, feed: int, marks: Sequence[Fingerprint]) -> None:
        """Save the fingerprints of entries that were not stored, so that they do not come back."""
        stored = set(self.candidates(feed, marks).values())  # A copy may have been stored.
        for number, mark in enumerate(marks, time.time_ns()):
            if mark not in stored:
                self.save_fingerprint(feed, -number, mark)

    def add_entry(self, entry: Entry) -> None:
        """Store an entry, and set its `number` and `same_as`."""
        if entry.origin:
            feed = entry.origin[0]
        else:  # A user's code made this copy. Its original is marked as dropped.
            [feed] = self._db.execute(
                "SELECT id FROM feeds WHERE url = ?", (entry.feed,)
            ).fetchone()
        entry.same_as = _find_same_article(self._db, feed, entry)
        published = AGE_UNKNOWN if entry.age_unknown else None
        if entry.published:
            published = unix_time(entry.published)
        categories = [label for label in entry.labels if label not in entry.folder_labels]
        added = self._db.execute(
            f"INSERT INTO entries VALUES ({_NEXT_NUMBER},?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            (
                feed,
                entry.id,
                entry.url,
                entry.title,
                entry.author,
                published,
                unix_time(entry.first_seen),
                compact_json(entry.labels),
                entry.summary,
                compact_json(entry.links),
                extra_json(entry.extra),
                entry.feed_title,
                entry.same_as,
                entry.page,
                compact_json(categories) if entry.folder_labels else None,
            ),
        )
        entry.number = added.lastrowid or 0
        if entry.content or entry.content_html or entry.enclosures:
            enclosures = compact_json(entry.enclosures) if entry.enclosures else None
            self._db.execute(
                "INSERT INTO entry_contents VALUES (?, ?, ?, ?)",
                (entry.number, entry.content, enclosures, entry.content_html),
            )
        if entry.origin:
            self.save_fingerprint(feed, entry.number, entry.origin[1])
        self.run.add_rows(1)

    def save_backoff(self, origin: str, until: float) -> None:
        """Record that we must back off from a host until the given time."""
        self._db.execute(
            "INSERT OR REPLACE INTO resting_hosts (origin, until, since) VALUES (?, ?, ?)",
            (origin, until, time.time()),
        )

    def backoffs(self, now: float) -> dict[str, float]:
        """Return when each host's back-off ends. One that was set by a fast clock ends now."""
        self._db.execute(
            "DELETE FROM resting_hosts WHERE until <= :now OR since > :now", {"now": now}
        )
        return dict(self._db.execute("SELECT origin, until FROM resting_hosts"))

    def set_back_first_seen(self, feed: int, now: float) -> None:
        """Correct the entries that seem to have been first seen in the future."""
        self._db.execute(
            "UPDATE entries SET first_seen = :now WHERE feed = :feed AND first_seen > :now",
            {"feed": feed, "now": int(now)},
        )

    def advance_first_seen(self, feed: int, now: float, least_error: float) -> None:
        """Correct the polls that seem to have found an entry long before it was published."""
        self._db.execute(
            "UPDATE entries SET first_seen = :now WHERE feed = :feed AND first_seen <= ("
            "SELECT max(first_seen) FROM entries"
            " WHERE feed = :feed AND published BETWEEN first_seen + :error AND :now)",
            {"feed": feed, "now": int(now), "error": least_error},
        )

    def set_subscribers(self, names: Iterable[str], file: str | None) -> set[str]:
        """Replace this list's subscribers, and return the files that the former ones were in."""
        before = self._db.execute(
            "DELETE FROM subscribers WHERE target = ? RETURNING file", (self.target,)
        ).fetchall()
        rows = ((name, self.target, file) for name in names)
        self._db.executemany("INSERT INTO subscribers VALUES (?, ?, ?)", rows)
        return {former for [former] in before if former}

    def continue_renamed_list(self, file: str) -> None:
        """Treat feeds as already followed if these subscribers had them in another list.

        Subscribers then miss nothing when their list is renamed. The other list is one whose file
        of subscribers is `file`, or has been moved away.
        """
        rows = self._db.execute("SELECT DISTINCT target, file FROM subscribers WHERE file NOT NULL")
        lists = [target for target, other in rows if other == file or _is_gone(other)]
        self._db.execute(
            "UPDATE subscriptions SET is_new = false WHERE target = ? AND is_new AND feed IN ("
            "SELECT feed FROM subscriptions"
            " WHERE NOT is_new AND target IN (SELECT value FROM json_each(?)))",
            (self.target, compact_json(lists)),
        )

    def deliver(self, subscribers: Sequence[str], entry: int) -> int:
        """Deliver an entry, and return how many subscribers did not have it from another list."""
        rows = self._db.execute("SELECT subscriber FROM deliveries WHERE entry = ?", (entry,))
        served = {name for [name] in rows}
        return self._db.executemany(
            "INSERT INTO deliveries (subscriber, entry) VALUES (?, ?)",
            ((name, entry) for name in subscribers if name not in served),
        ).rowcount


class _StoredEntry(NamedTuple):
    article: int  # The number of its first entry.
    feed: int
    title: str | None


def _find_same_article(db: sqlite3.Connection, feed: int, entry: Entry) -> int | None:
    """Return the number of the first entry of the same article from another feed.

    In doubt it returns None, since a wrong match would lose an alert.
    """
    title = caseless(entry.title or "")
    guid = entry.id if title and len(entry.id or "") >= SHORTEST_GLOBAL_ID else None
    on_page = _entries_sharing(db, "page", entry.page, entry.title)
    others = _entries_sharing(db, "guid", guid, entry.title) + on_page
    if not others:
        return None
    same = [other for other in others if title and caseless(other.title or "") == title]
    # Many podcasts link each episode to one page.
    feeds = [feed, *(other.feed for other in on_page)]
    if len(set(feeds)) == len(feeds) and not _is_home_page(entry.url or ""):
        same += on_page
    # A feed carries an article once, so its second "Service is down" is another article.
    carried = {other.article for other in others if other.feed == feed}
    return next((other.article for other in same if other.article not in carried), None)


def _entries_sharing(
    db: sqlite3.Connection, column: str, value: int | str | None, title: str | None
) -> list[_StoredEntry]:
    """Return the entries that have a page or a guid, or as many of them as can matter.

    Once one feed has used it twice, it names no article without the title. So the rest are looked
    up by title, and the cost does not grow with the number of entries that share it.
    """
    if value is None:
        return []
    found: list[_StoredEntry] = []
    feeds: set[int] = set()
    with closing(db.execute(f"{_SELECT_ENTRIES} WHERE {column} = ?", (value,))) as rows:
        for other in map(_StoredEntry._make, rows):
            found.append(other)
            if other.feed in feeds or len(feeds) == MAX_FEEDS:
                break
            feeds.add(other.feed)
        else:
            return sorted(found, key=lambda other: -other.article)
    same_title = db.execute(
        f"{_SELECT_ENTRIES} WHERE {column} = ? AND title = ? COLLATE NOCASE"
        f" ORDER BY id DESC LIMIT {MAX_SAME_TITLE}",
        (value, title),
    )
    return [*map(_StoredEntry._make, same_title), *found]


def _is_home_page(url: str) -> bool:
    parts = urlsplit(url)
    return not (parts.path.strip("/") or parts.query or parts.fragment)


def _is_gone(file: str) -> bool:
    try:
        return not Path(file).exists()
    except OSError:  # It may be in another user's folder.
        return False
