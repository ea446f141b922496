"""Room to sort and look up more rows than memory holds."""

import sqlite3
from collections.abc import Sequence
from typing import Any

BATCH = 5000


class Scratch(sqlite3.Connection):
    """A private database, which moves to a temporary file as it grows and goes with its owner."""

    def __init__(self, *statements: str) -> None:
        super().__init__("", isolation_level=None, check_same_thread=False)
        self._waiting: dict[str, list[Sequence[Any]]] = {}
        for statement in ("PRAGMA journal_mode = OFF", "PRAGMA cache_size = -8000", "BEGIN"):
            self.execute(statement)
        for statement in statements:
            self.execute(statement)

    def __del__(self) -> None:
        self.close()

    def add(self, table: str, row: Sequence[Any]) -> None:
        """It is in the table after `flush`."""
        rows = self._waiting.setdefault(table, [])
        rows.append(row)
        if len(rows) >= BATCH:
            self.flush()

    def flush(self) -> None:
        while self._waiting:
            table, rows = self._waiting.popitem()
            self.executemany(f"INSERT INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)
