"""Feeds and entries as the store keeps them, and the functions that read them back."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import Any, Self

from webweft.analysis.polling.policy import Outlook
from webweft.pipelines.items import Enclosure, Entry, SourceKind, iso_time
from webweft.pipelines.store.database import Store, read_extra
from webweft.pipelines.store.schema import AGE_UNKNOWN

BATCH = 1000

Folder = tuple[str, ...]  # A path of folder names, outermost first.

_SELECT_FEEDS = "SELECT id, url, name, folders, state, forecast, next_poll FROM feeds"


class Fault(StrEnum):
    """Why a poll failed."""

    PASSING = "passing"  # The failure may be temporary.
    BACK_OFF_STATUSES = "told_to_wait"
    NOT_A_FEED = "not_a_feed"
    REFUSED = "refused"  # It leads to an address that we may not request.
    DISALLOWED = "disallowed"  # It is no feed, and robots.txt forbids it.
    UNRECOGNISED = "unrecognised"  # The page lacks the list or the text that it had.
    GONE = "gone"
    NOT_ASKED = "not_asked"  # We are backing off from its host, so nothing is known of it.


@dataclass(frozen=True)
class FeedState:
    """What is remembered of a feed between polls. It is stored as JSON, under these names."""

    kind: SourceKind = SourceKind.FEED  # It is known once a poll has succeeded.
    selector: str = ""
    redesigned_at: float = 0
    title: str = ""
    site: str | None = None
    page: str = ""  # The page that the user named, if that page advertised the feed.
    polled: float = 0
    answered: float = 0  # When a poll last succeeded.

    etag: str = ""
    modified: str = ""
    validators_lie: bool = False  # They stayed the same while the entries changed.
    body: str = ""  # A digest of the last response's body.
    body_time: float = 0
    ttl: float = 0
    breaks_off: bool = False  # Only its first items could be read.
    never_whole: bool = False  # Every response so far has broken off.
    backlog_before: float = 0  # A post with an earlier date was out before the first poll.

    shown: int = 0  # The items in the last body.
    window: int = 0
    misses: int = 0
    missed_at: float = 0
    timed_entries: int = 0  # Those whose delay is known.
    total_delay: float = 0

    # These are for a feed whose only item has a new date, and so may be a new entry.
    new_date: int | None = None
    dates_in_a_row: int = 0  # Those that the next poll did not show again, and this one.

    failures: int = 0  # In a row.
    failing_since: float = 0  # The time of the first of those.
    fault: Fault | None = None
    reason: str = ""

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        fault = values.pop("fault", None)
        kind = SourceKind(values.pop("kind", SourceKind.FEED))
        return cls(**values, kind=kind, fault=Fault(fault) if fault else None)

    def redesigned_lately(self, now: float) -> bool:
        return bool(self.redesigned_at) and now - self.redesigned_at < 7 * 86400

    def missed_lately(self, now: float) -> bool:
        return bool(self.misses) and now - self.missed_at < 7 * 86400


@dataclass(slots=True)
class StoredFeed:
    id: int
    url: str
    name: str  # From the user's list.
    folders: list[Folder]
    state: FeedState
    outlook: Outlook | None
    next_poll: float | None  # None before the first plan, and once the feed is gone.

    @property
    def daily_loss(self) -> float:
        """How many entries a day the feed is expected to lose, or 0 if that needs no warning."""
        # A feed that has shown only an entry or two is more likely young than full.
        window_is_known = self.state.window > 2 or self.state.misses
        if self.outlook and self.outlook.at_risk and window_is_known:
            return self.outlook.misses
        return 0


def read_feed(store: Store, feed: int) -> StoredFeed:
    return _stored_feed(*store.db.execute(f"{_SELECT_FEEDS} WHERE id = ?", (feed,)).fetchone())


def listed_feeds(store: Store) -> Iterator[StoredFeed]:
    """Yield the feeds that were in some list when that list was last followed."""
    rows = store.db.execute(
        f"{_SELECT_FEEDS} WHERE id IN (SELECT feed FROM subscriptions) ORDER BY id"
    )
    return (_stored_feed(*row) for row in rows)


def lists_with(store: Store, feeds: Sequence[int]) -> set[str]:
    """Return the names of the lists that have any of these feeds."""
    query = "SELECT target FROM subscriptions WHERE feed IN (SELECT value FROM json_each(?))"
    return {target for [target] in store.db.execute(query, (json.dumps(feeds),))}


def read_memory(store: Store, feed: int) -> bytes | None:
    """Return what the planner has learned about a feed, in its own encoding."""
    [memory] = store.db.execute("SELECT memory FROM feeds WHERE id = ?", (feed,)).fetchone()
    return None if memory is None else bytes(memory)


def read_snapshot(store: Store, feed: int) -> bytes:
    """Return what was last seen of a source that is no feed, in its reader's own encoding."""
    rows = store.db.execute("SELECT snapshot FROM snapshots WHERE feed = ?", (feed,))
    return next((bytes(snapshot) for [snapshot] in rows), b"")


def read_entries(
    store: Store, numbers: Sequence[int] | None = None, *, whole: bool = False
) -> Iterator[Entry]:
    """Yield every entry, or those with `numbers` in that order. `whole` adds their content."""
    if numbers is None:
        source = "entries"
        order = "ORDER BY entries.id"
    else:
        source = "(SELECT value FROM json_each(:numbers)) CROSS JOIN entries ON entries.id = value"
        order = ""
    # An entry of version 1 has only its summary.
    content = "coalesce(text, summary), html, enclosures" if whole else "NULL, NULL, NULL"
    rows = store.db.execute(
        "SELECT feeds.url, guid, entries.url, title, author, published, first_seen, labels,"
        f" summary, links, entries.id, feed_title, same_as, extra, {content} FROM {source}"
        " CROSS JOIN feeds ON feeds.id = feed LEFT JOIN entry_contents ON entry = entries.id"
        f" {order}",
        {"numbers": json.dumps(numbers)},
    )
    for *cells, extra, text, html, enclosures in rows:
        entry = Entry(*cells)
        published, first_seen, labels, _, links = cells[5:10]  # These are stored in other forms.
        entry.age_unknown = published == AGE_UNKNOWN
        entry.published = None if published is None or entry.age_unknown else iso_time(published)
        entry.first_seen = iso_time(first_seen)
        entry.labels = json.loads(labels)
        entry.links = json.loads(links)
        entry.extra = read_extra(extra)
        entry.content = text
        entry.content_html = html
        entry.enclosures = list(map(Enclosure._make, json.loads(enclosures))) if enclosures else []
        yield entry


def entries_in_batches(
    store: Store, numbers: Sequence[int], *, whole: bool = False
) -> Iterator[list[Entry]]:
    for start in range(0, len(numbers), BATCH):
        yield list(read_entries(store, numbers[start : start + BATCH], whole=whole))


def entry_counts(store: Store) -> dict[int, int]:
    return dict(store.db.execute("SELECT feed, count(*) FROM entries GROUP BY feed"))


def set_labels(entry: Entry, categories: Iterable[str], folders: Iterable[Sequence[str]]) -> None:
    """Label an entry with its own categories, and the folders in which a list has its feed."""
    own = distinct_labels(categories)
    entry.labels = distinct_labels(chain(own, *folders))
    entry.folder_labels = entry.labels[len(own) :]


def distinct_labels(names: Iterable[str]) -> list[str]:
    """Return each name once, and without the bar that separates labels in a file.

    >>> distinct_labels(["News", "", "news", "A|B"])
    ['News', 'A/B']
    """
    labels: dict[str, str] = {}
    for name in filter(None, names):
        label = name.replace("|", "/")
        labels.setdefault(label.casefold(), label)
    return list(labels.values())


def _stored_feed(
    number: int, url: str, name: str, folders: str, state: str, forecast: str, next_poll: Any
) -> StoredFeed:
    return StoredFeed(
        id=number,
        url=url,
        name=name or "",
        folders=list(map(tuple, json.loads(folders))),
        state=FeedState.from_json(state),
        outlook=Outlook(**json.loads(forecast)) if forecast else None,
        next_poll=next_poll,
    )
