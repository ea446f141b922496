"""Searching entries by their words, time, feed and label, and keeping the index that does it.

The words are in an FTS5 index. It is filled in batches, since FTS5 writes a segment at each commit.
So it may lag behind the entries, and a search reads the newest ones directly.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from webweft.analysis.search.query import Malformed, parse_query
from webweft.analysis.search.snippets import Snippet, Snippets
from webweft.analysis.search.tree import Query, sought_terms
from webweft.analysis.search.words import Text
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.durations import duration
from webweft.pipelines.items import Entry, caseless
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import read_entries
from webweft.pipelines.store.feeds.searchable import ENTRIES, as_stored, searched_texts
from webweft.pipelines.store.fulltext import WordIndex

BATCH = 2000
_INDEXED = "(SELECT indexed FROM entry_counters)"
_WORDS = WordIndex(
    "entry_words",
    ENTRIES,
    {
        "feed": "json_array((SELECT url FROM feeds WHERE id = feed), coalesce(feed_title, ''))",
        "label": "labels",
    },
)

FILTERS = {
    "since": "only entries from this time on, such as 7d or 2026-03-01",
    "until": "only entries from before this time",
    "feed": "only those of the feeds with this in their URL or title (may be repeated)",
    "label": "only those with this label (may be repeated)",
}
REPEATABLE = ("feed", "label")  # An entry must have any one of the values given.
_TIME = "min(first_seen, coalesce(published, first_seen))"  # As `Entry.time`.
NEWEST_FIRST = f"{_TIME} DESC, id DESC"


@dataclass(frozen=True)
class Search:
    """A query and filters, any of which may be absent."""

    query: Query | None = None
    since: float | None = None
    until: float | None = None
    feeds: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Read `query` and the `FILTERS` as the user typed them. `REPEATABLE` ones may be lists."""
        query = given.get("query")
        try:
            tree = None if query is None else parse_query(query, ENTRIES)
        except Malformed as error:
            raise BadInput(f"the query is malformed: {error}") from None
        since, until = (_parse_time(name, given.get(name)) for name in ("since", "until"))
        if since is not None and until is not None and since >= until:
            raise BadInput("--until must be later than --since: it keeps the entries before it")
        return cls(tree, since, until, _as_tuple(given.get("feed")), _as_tuple(given.get("label")))

    def numbers(self, store: Store, order: str = "id", limit: int | None = None) -> list[int]:
        """Return the numbers of the entries that match. `order` is an SQL expression."""
        conditions = ["true"]
        values: list[object] = []
        if self.query:
            unindexed = ((n, Text(texts)) for n, texts in _texts(store, f"id > {_INDEXED}"))
            condition, parameters = _WORDS.condition(store.db, self.query, unindexed)
            conditions.append(condition)
            values += parameters
        if self.since is not None:
            conditions.append(f"{_TIME} >= ?")
            values.append(self.since)
        if self.until is not None:
            conditions.append(f"{_TIME} < ?")
            values.append(self.until)
        if self.feeds is not None:
            conditions.append("feed IN (SELECT value FROM json_each(?))")
            feeds = [feed for name in self.feeds for feed in _feeds_named(store, name)]
            values.append(json.dumps(feeds))
        if self.labels is not None:
            store.db.create_function("caseless", 1, caseless, deterministic=True)
            conditions.append(
                "EXISTS (SELECT 1 FROM json_each(labels)"
                " WHERE caseless(value) IN (SELECT value FROM json_each(?)))"
            )
            values.append(json.dumps(list(map(caseless, self.labels))))
        rows = store.db.execute(
            f"SELECT id FROM entries WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT ?",
            [*values, -1 if limit is None else min(limit, 2**62)],
        )
        return [number for [number] in rows]

    def hits(self, store: Store, limit: int | None = None) -> Iterator[tuple[Entry, Snippet]]:
        """Yield the entries that match, newest first, each with a snippet."""
        assert self.query
        snippets = Snippets(sought_terms(self.query))
        numbers = self.numbers(store, NEWEST_FIRST, limit)
        return (
            (entry, snippets.of([entry.content or "", entry.summary or ""]))
            for entry in read_entries(store, numbers, whole=True)
        )


def _as_tuple(given: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    return (given,) if isinstance(given, str) else tuple(given)


def _parse_time(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    if text.strip()[-1:].isalpha():
        with suppress(ValueError):
            return time.time() - duration(text)
    from webweft.pipelines.inputs.times import parse_time  # Slow to load.

    is_ambiguous = text.strip().isdecimal() and len(text.strip()) < 8  # Days, or a year?
    if not is_ambiguous:
        with suppress(ValueError):
            return parse_time(text)
    raise BadInput(
        f"--{option} takes an age such as 7d, or a time such as 2026-03-01, not {text!r}"
    )


def _feeds_named(store: Store, name: str) -> list[int]:
    """Return the feed with exactly this URL, or else all with the name in their URL or title."""
    name = as_stored(name)
    feeds = store.db.execute(
        "SELECT id, url, coalesce(name, ''), coalesce(json_extract(state, '$.title'), '')"
        " FROM feeds"
    ).fetchall()
    found = [number for number, url, *_ in feeds if url == name]
    if not found:
        part = caseless(name)
        found = [number for number, *names in feeds if any(part in caseless(n) for n in names)]
    if not found:
        raise BadInput(f"no feed has {name!r} in its URL or title: `export feeds` lists them")
    return found


def index_some(store: Store) -> bool:
    """Index one batch of entries in a transaction, and return whether more may be waiting."""
    with store.transaction() as db:
        rows = list(_texts(store, f"id > {_INDEXED} ORDER BY id LIMIT {BATCH}"))
        _WORDS.add(db, rows)
        if rows:
            db.execute("UPDATE entry_counters SET indexed = ?", (rows[-1][0],))
    return len(rows) == BATCH


def unindex(store: Store, numbers: Sequence[int]) -> None:
    """Take entries out of the index. Call this in the transaction, before they are changed."""
    _WORDS.remove(store.db, _indexed(store, numbers))


def reindex(store: Store, numbers: Sequence[int]) -> None:
    """Put changed entries back into the index, and leave no trace of their earlier words."""
    if rows := _indexed(store, numbers):
        _WORDS.add(store.db, rows)
        store.db.execute("INSERT INTO entry_words (entry_words) VALUES ('optimize')")


def _indexed(store: Store, numbers: Sequence[int]) -> list[tuple[int, tuple[str, ...]]]:
    chosen = f"id IN (SELECT value FROM json_each(?)) AND id <= {_INDEXED}"
    return list(_texts(store, chosen, json.dumps(numbers)))


def _texts(store: Store, condition: str, *values: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    rows = store.db.execute(
        "SELECT id, title, author, summary, text FROM entries"
        f" LEFT JOIN entry_contents ON entry = id WHERE {condition}",
        values,
    )
    return ((number, searched_texts(*texts)) for number, *texts in rows)
