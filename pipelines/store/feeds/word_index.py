"""The FTS5 index of entries' words.

It is filled in batches, since FTS5 writes a segment at each commit. So it may lag behind the
entries, and a search reads the rest directly.
"""

import json
from collections.abc import Iterator, Sequence

from webweft.analysis.search.query import Query
from webweft.analysis.search.words import FIELDS, Text, words
from webweft.pipelines.store.database import Store

BATCH = 2000
_INDEXED = "(SELECT indexed FROM entry_counters)"


def searched_texts(
    title: str | None, author: str | None, summary: str | None, content: str | None
) -> tuple[str, ...]:
    """The `FIELDS`. Most summaries are the start of the content, and may end in half a word."""
    summary, content = summary or "", content or ""
    is_start = content[: len(summary)].replace("\n", " ") == summary
    return title or "", author or "", "" if is_start else summary, content


def index_some(store: Store) -> bool:
    """One transaction's worth. False if that was the last."""
    with store.transaction() as db:
        rows = list(_texts(store, f"id > {_INDEXED} ORDER BY id LIMIT {BATCH}"))
        _write(store, None, rows)
        if rows:
            db.execute("UPDATE entry_counters SET indexed = ?", (rows[-1][0],))
    return len(rows) == BATCH


def unindex(store: Store, numbers: Sequence[int]) -> None:
    """Before they are changed or deleted, in the same transaction."""
    _write(store, "delete", _indexed(store, numbers))


def reindex(store: Store, numbers: Sequence[int]) -> None:
    """After they were changed. Nothing is left of their earlier words."""
    if rows := _indexed(store, numbers):
        _write(store, None, rows)
        store.db.execute("INSERT INTO entry_words (entry_words) VALUES ('optimize')")


def matches(store: Store, query: Query) -> tuple[str, list[str]]:
    """A SELECT of the numbers of all the entries that match, and its parameters."""
    unindexed = _texts(store, f"id > {_INDEXED}")
    rest = [number for number, texts in unindexed if query.matches(Text(texts))]
    return (
        "SELECT rowid FROM entry_words(?) UNION ALL SELECT value FROM json_each(?)",
        [query.for_fts5(), json.dumps(rest)],
    )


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


def _write(store: Store, command: str | None, rows: Sequence[tuple[int, Sequence[str]]]) -> None:
    store.db.executemany(
        f"INSERT INTO entry_words (entry_words, rowid, {', '.join(FIELDS)}) VALUES (?,?,?,?,?,?)",
        ((command, number, *(" ".join(words(text)) for text in texts)) for number, texts in rows),
    )
