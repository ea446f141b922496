"""Feed entries, as they are read back from the store."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from webweft.pipelines.store.database import Store

BATCH = 1000
ENTRY_COLUMNS = (
    "feed",
    "id",
    "url",
    "title",
    "author",
    "published",
    "first_seen",
    "labels",
    "summary",
    "links",
    "number",
)


@dataclass(slots=True)
class Entry:
    feed: str
    id: str | None  # As its feed gave it, so it need not be unique.
    url: str | None
    title: str | None
    author: str | None
    published: str | None
    first_seen: str
    labels: list[str]
    summary: str | None
    links: list[str]  # The web links in its text, but for those to itself.
    number: int  # Unique in the store.
    time: int  # In Unix seconds: when it was published, and at the latest when it was first seen.


def read_entries(store: Store, numbers: Sequence[int] | None = None) -> Iterator[Entry]:
    """Every entry, or those with these numbers, in the order in which they were stored."""
    chosen = "" if numbers is None else "WHERE entries.id IN (SELECT value FROM json_each(?))"
    rows = store.db.execute(
        "SELECT feeds.url, guid, entries.url, title, author, published, first_seen, labels,"
        f" summary, links, entries.id FROM entries JOIN feeds ON feeds.id = feed {chosen}"
        " ORDER BY entries.id",
        () if numbers is None else (json.dumps(numbers),),
    )
    for feed, guid, url, title, author, published, seen, labels, summary, links, number in rows:
        yield Entry(
            feed=feed,
            id=guid,
            url=url,
            title=title,
            author=author,
            published=None if published is None else iso_time(published),
            first_seen=iso_time(seen),
            labels=json.loads(labels),
            summary=summary,
            links=json.loads(links),
            number=number,
            time=seen if published is None else min(published, seen),
        )


def entries_in_batches(store: Store, numbers: Sequence[int]) -> Iterator[list[Entry]]:
    for start in range(0, len(numbers), BATCH):
        yield list(read_entries(store, numbers[start : start + BATCH]))


def iso_time(seconds: float) -> str:
    """
    >>> iso_time(86400.5)
    '1970-01-02T00:00:00Z'
    """
    return datetime.fromtimestamp(int(seconds), UTC).isoformat().replace("+00:00", "Z")
