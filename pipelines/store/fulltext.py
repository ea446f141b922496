"""Running a parsed query on a table whose words are in an FTS5 index."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from webweft.analysis.search.query import Schema
from webweft.analysis.search.tree import AllOf, AnyOf, Filter, Query, filters_in
from webweft.analysis.search.words import Text, words


@dataclass(frozen=True)
class WordIndex:
    """A contentless FTS5 table, with a column for each field. Its rowid is the row's `id`."""

    table: str
    schema: Schema
    attributes: Mapping[str, str]  # For each filter, SQL that gives a row's values as a JSON array.

    def create(self, db: sqlite3.Connection) -> None:
        """Make the table, unless it exists. It is given words that are already folded and split."""
        options = """content = '', tokenize = "ascii tokenchars '+#&'\""""
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {self.table} USING fts5"
            f" ({', '.join(self.schema.fields)}, {options})"
        )

    def ranked(
        self, db: sqlite3.Connection, query: Query, weights: Sequence[float], limit: int | None
    ) -> Iterator[tuple[int, float]]:
        """Yield the id and BM25 score of each match, best first. The query must have no filter."""
        return db.execute(
            f"SELECT rowid, -bm25({self.table}, {', '.join(map(str, weights))}) AS score"
            f" FROM {self.table}(?) ORDER BY score DESC, rowid LIMIT ?",
            (query.for_fts5(), -1 if limit is None else min(limit, 2**62)),
        )

    def add(self, db: sqlite3.Connection, rows: Iterable[tuple[int, Sequence[str]]]) -> None:
        """Index rows, each an id and the texts of its fields."""
        self._write(db, None, rows)

    def remove(self, db: sqlite3.Connection, rows: Iterable[tuple[int, Sequence[str]]]) -> None:
        """Take rows out of the index. They must have the texts with which they were added."""
        self._write(db, "delete", rows)

    def condition(
        self, db: sqlite3.Connection, query: Query, unindexed: Iterable[tuple[int, Text]] = ()
    ) -> tuple[str, list[object]]:
        """Return an SQL condition for the rows that match a query, and its parameters.

        FTS5 gets each largest part of the query that has no filter. The rows that it does not have
        yet are tested directly.
        """
        filters: list[Filter] = []
        parts: list[Query] = []

        def as_sql(part: Query) -> str:
            if isinstance(part, Filter):
                filters.append(part)
                return f"passes_filter({len(filters) - 1}, {self.attributes[part.name]})"
            if isinstance(part, AnyOf) and filters_in(part):
                return f"({' OR '.join(map(as_sql, part.parts))})"
            if isinstance(part, AllOf) and filters_in(part):
                wanted = list(map(as_sql, part.parts))
                unwanted = [f"NOT {as_sql(each)}" for each in part.but_not]
                return f"({' AND '.join(wanted + unwanted)})"
            parts.append(part)
            return (
                f"id IN (SELECT rowid FROM {self.table}(?)"
                " UNION ALL SELECT value FROM json_each(?))"
            )

        @lru_cache(10_000)
        def passes_filter(index: int, values: str) -> bool:
            return filters[index].accepts(json.loads(values))

        sql = as_sql(query)
        db.create_function("passes_filter", 2, passes_filter)
        direct: list[list[int]] = [[] for _ in parts]
        for number, text in unindexed:
            for part, numbers in zip(parts, direct, strict=True):
                if part.matches(text):
                    numbers.append(number)
        parameters: list[object] = []
        for part, numbers in zip(parts, direct, strict=True):
            parameters += [part.for_fts5(), json.dumps(numbers)]
        return sql, parameters

    def _write(
        self, db: sqlite3.Connection, command: str | None, rows: Iterable[tuple[int, Sequence[str]]]
    ) -> None:
        columns = self.table, "rowid", *self.schema.fields
        db.executemany(
            f"INSERT INTO {self.table} ({', '.join(columns)})"
            f" VALUES ({', '.join('?' * len(columns))})",
            ((command, row, *(" ".join(words(text)) for text in texts)) for row, texts in rows),
        )
