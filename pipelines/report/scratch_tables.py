"""A temporary database for the rows of a site's tables, which may be too many for memory."""

import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.store.failures import code_of
from webweft.pipelines.store.scratch import Scratch, no_room

LETTERS_A_ROW = 300  # On average. Of longer rows a file has fewer.


class Kept(NamedTuple):
    """Which rows a file has of a table that is too large for it."""

    in_words: str
    rankings: Callable[[], Iterable[Iterable[int]]]  # Each has ids, and they take turns.
    command: str = ""  # That writes all.


def in_turns(rankings: Iterable[Iterable[int]]) -> Iterator[int]:
    """
    >>> list(in_turns([[1, 2, 3], [9]]))
    [1, 9, 2, 3]
    """
    return filter(None, chain.from_iterable(zip_longest(*rankings)))


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """Also while rows are being read. The store is not written, so it is not to blame."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if code_of(error) != sqlite3.SQLITE_FULL:
            raise
        raise no_room(error) from error


class ScratchTables:
    """A table or view in it has the column `id`, in the order of its rows, and one for each key."""

    def __init__(self, most_rows: int) -> None:
        self.most_rows = most_rows
        self.tables: dict[str, Table] = {}
        self.db = Scratch("PRAGMA cache_size = -32000")

    def close(self) -> None:
        self.db.close()

    def fill(self, name: str, keys: str, rows: Iterable[Sequence[Any]]) -> int:
        """Add rows to a table, which is made if need be. Gives how many."""
        columns, count = ", ".join(f'"{key}"' for key in keys.split()), 0
        self.db.execute(f"CREATE TABLE IF NOT EXISTS {name} (id INTEGER PRIMARY KEY, {columns})")
        for row in rows:
            self.db.add(name, (None, *row))
            count += 1
        self.db.flush()
        return count

    def value(self, query: str, *values: object) -> Any:
        """None if there is no row."""
        return (self.db.execute(query, values).fetchone() or [None])[0]

    def first(self, rows: str, order: str, *values: object) -> Iterator[int]:
        """The ids of as many as a file could hold."""
        query = f"SELECT id FROM {rows} ORDER BY {order} LIMIT {self.most_rows}"
        return (number for [number] in self.db.execute(query, values))

    def read(self, name: str, table: Table, ids: Iterable[int]) -> Iterator[list[Any]]:
        keys = ", ".join(f'"{column.key}"' for column in table.columns)
        query = f"SELECT {keys} FROM {name} WHERE id = ?"
        lists = [place for place, column in enumerate(table.columns) if column.is_list]
        for number in ids:
            row = list(self.db.execute(query, (number,)).fetchone())
            for place in lists:
                row[place] = row[place].split(",")
            yield row

    def of_each(self, rows: str, key: str, values: Iterable[str]) -> list[Iterator[int]]:
        """A ranking for each value of a column."""
        return [self.first(f"{rows} WHERE {key} = ?", "id", value) for value in values]

    def table(self, name: str, empty: Table, kept: Kept) -> Table:
        """As a file has it."""
        columns = [replace(c, optional=False) for c in empty.columns if self._has(name, c)]
        table = replace(empty, columns=columns)
        total = self.value(f"SELECT count(*) FROM {name}")
        may_fit = total <= self.most_rows
        rows = self._what_fits(name, table, self.first(name, "id")) if may_fit else {}
        if len(rows) < total:
            ids = chain(in_turns(kept.rankings()), self.first(name, "id"))
            rows = self._what_fits(name, table, ids)
        self.tables[name] = replace(
            table,
            rows=[rows[number] for number in sorted(rows)],
            ids=list(rows),
            left_out=total - len(rows),
            kept=kept.in_words,
            command=kept.command,
        )
        return self.tables[name]

    def _has(self, name: str, column: Column) -> bool:
        query = f"""SELECT 1 FROM {name} WHERE "{column.key}" NOT IN (0, '')"""
        return not column.optional or bool(self.value(query))

    def _what_fits(self, name: str, table: Table, ids: Iterable[int]) -> dict[int, list[Any]]:
        rows: dict[int, list[Any]] = {}
        letters = self.most_rows * LETTERS_A_ROW
        for number in ids:
            if len(rows) == self.most_rows or letters < 0:
                break
            if number not in rows:
                [row] = self.read(name, table, [number])
                # Most words and URLs come many times, in this table and in others.
                rows[number] = [sys.intern(cell) if type(cell) is str else cell for cell in row]
                letters -= sum(len(cell) for cell in row if type(cell) is str)
        return rows
