"""A query as a mapping, so that its rows need not be held."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Lookup(Mapping[int, T]):
    db: sqlite3.Connection
    every: str  # The query for all the rows, in order. The first column is the key.
    one: str  # The query for the row whose key is its parameter.
    read: Callable[[Any], T]

    def __getitem__(self, key: int) -> T:
        if row := self.db.execute(self.one, (key,)).fetchone():
            return self.read(row)
        raise KeyError(key)

    def __iter__(self) -> Iterator[int]:
        return (row[0] for row in self.db.execute(self.every))

    def __len__(self) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM ({self.every})").fetchone()[0])

    def values(self) -> Iterator[T]:  # type: ignore[override]
        return map(self.read, self.db.execute(self.every))

    def items(self) -> Iterator[tuple[int, T]]:  # type: ignore[override]
        return ((row[0], self.read(row)) for row in self.db.execute(self.every))
