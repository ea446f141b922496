"""Feed entries, as they are read back from the store."""

import json
from collections.abc import Iterator, Sequence

from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.store.database import Store, read_extra

BATCH = 1000


def read_entries(store: Store, numbers: Sequence[int] | None = None) -> Iterator[Entry]:
    """Every entry, or those with these numbers, in the order in which they were stored."""
    chosen = "" if numbers is None else "WHERE entries.id IN (SELECT value FROM json_each(?))"
    rows = store.db.execute(
        "SELECT feeds.url, guid, entries.url, title, author, published, first_seen, labels,"
        f" summary, links, entries.id, extra FROM entries JOIN feeds ON feeds.id = feed {chosen}"
        " ORDER BY entries.id",
        () if numbers is None else (json.dumps(numbers),),
    )
    for *cells, extra in rows:
        entry = Entry(*cells)
        entry.published = None if cells[5] is None else iso_time(cells[5])
        entry.first_seen, entry.extra = iso_time(cells[6]), read_extra(extra)
        entry.labels, entry.links = json.loads(cells[7]), json.loads(cells[9])
        yield entry


def entries_in_batches(store: Store, numbers: Sequence[int]) -> Iterator[list[Entry]]:
    for start in range(0, len(numbers), BATCH):
        yield list(read_entries(store, numbers[start : start + BATCH]))
