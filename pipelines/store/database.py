"""Opening the store, and what every table in it shares."""

import json
import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any

import msgspec

from webweft.pipelines.errors import BadInput
from webweft.pipelines.store import failures
from webweft.pipelines.store.schema import APPLICATION_ID, MIGRATIONS

logger = logging.getLogger(__name__)

BUSY_SECONDS = 120  # Another job may be deleting or measuring a large map.
QUIET_SECONDS = 5
MOST_CACHED_URLS = 1_250_000
CHECKED_BYTES = 250_000_000  # Half a second's work. A larger store is checked when a read fails.


class Access(Enum):
    WRITE = auto()
    READ = auto()
    READ_ALONE = auto()  # Keeps other processes out, and so needs no room on the disk.
    READ_UNLOCKED = auto()  # Takes no lock, and so needs no right to write.


class _UrlIds(dict[str, int]):
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __missing__(self, url: str) -> int:
        added = self._db.execute("INSERT OR IGNORE INTO urls (url) VALUES (?)", (url,))
        if added.rowcount and added.lastrowid:
            self[url] = added.lastrowid
        else:
            [self[url]] = self._db.execute("SELECT id FROM urls WHERE url = ?", (url,)).fetchone()
        return self[url]


class Store:
    """One connection. Several jobs and readers may each have one to the same file."""

    def __init__(
        self,
        path: str | Path,
        *,
        create: bool = False,
        access: Access = Access.WRITE,
        check: bool = True,
    ) -> None:
        self.path = Path(path).expanduser()
        failures.check_path(self.path, create=create, write=access is Access.WRITE)
        self._most_wait: float = BUSY_SECONDS
        address = self.path.absolute().as_uri()
        if access is Access.READ_UNLOCKED:
            address += "?immutable=1"
        with self.explaining_errors():
            self.db = sqlite3.connect(address, uri=True, timeout=0.25, isolation_level=None)
            self._url_ids = _UrlIds(self.db)
            try:
                if access is Access.READ_ALONE:
                    self.db.execute("PRAGMA locking_mode = EXCLUSIVE")
                version = self._version()
                if check and self.path.stat().st_size <= CHECKED_BYTES:
                    self.check()
                if access is Access.WRITE:  # Each time, since a copy of a store may have lost it.
                    self._execute_when_free("PRAGMA journal_mode = WAL")
                if version < len(MIGRATIONS):
                    if access is not Access.WRITE:
                        self._switch_to_copy()
                    self._migrate()
                # In WAL mode this can lose the last commits to a power cut, but never corrupts.
                self._execute_when_free("PRAGMA synchronous = NORMAL")
            except BaseException:
                self.db.close()
                raise

    def close(self) -> None:
        self.db.close()

    def check(self) -> None:
        """SQLite reads some damage as missing rows or empty cells, unless it is asked to look."""
        [verdict] = self._execute_when_free("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise failures.damaged(self.path, "it fails SQLite's check")
        [page_size] = self.db.execute("PRAGMA page_size").fetchone()
        # Half a page is harmless only while the log has the whole of it.
        if self.path.stat().st_size % page_size and not failures.log_size(self.path):
            raise failures.damaged(self.path, "its end is missing")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.explaining_errors():
            self._execute_when_free("BEGIN IMMEDIATE")
            try:
                yield self.db
                self.db.commit()
            except BaseException:
                self.db.rollback()
                self._url_ids.clear()  # Some of them were just taken back.
                raise

    def explaining_errors(self) -> AbstractContextManager[None]:
        return failures.explaining_errors(self.path)

    def url_ids(self) -> Mapping[str, int]:
        """Inside a transaction. It numbers each URL that it is asked for."""
        if len(self._url_ids) > MOST_CACHED_URLS:
            self._url_ids.clear()
        return self._url_ids

    def url(self, number: int) -> str:
        [url] = self.db.execute("SELECT url FROM urls WHERE id = ?", (number,)).fetchone()
        return str(url)

    def number_of(self, url: str) -> int | None:
        found = self.db.execute("SELECT id FROM urls WHERE url = ?", (url,)).fetchone()
        return int(found[0]) if found else None

    def _version(self) -> int:
        owner, version, tables = self._execute_when_free(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise BadInput(f"{self.path} is another program's database, not a webweft store")
        if version > len(MIGRATIONS):
            raise BadInput(f"{self.path} was written by a newer webweft: upgrade to open it")
        return int(version)

    def _switch_to_copy(self) -> None:
        """A reader migrates a temporary copy: it may not write, and must not wait for a lock."""
        with closing(self.db) as original:
            self.db = sqlite3.connect("", isolation_level=None)
            self._url_ids = _UrlIds(self.db)
            original.backup(self.db)

    def _migrate(self) -> None:
        with self.transaction() as db:
            # Read again under the lock: another job may have just done this.
            for statements in MIGRATIONS[self._version() :]:
                for statement in statements:
                    db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _execute_when_free(self, statement: str) -> sqlite3.Cursor:
        """SQLite's own waiting is deaf to Ctrl-C, and does not cover every statement."""
        began, warned = time.monotonic(), False
        while True:
            try:
                return self.db.execute(statement)
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if failures.code_of(error) != sqlite3.SQLITE_BUSY:
                    raise
                if waited > self._most_wait:
                    self._most_wait = 0  # Or each step of the job's ending would wait as long.
                    raise
            if waited > QUIET_SECONDS and not warned:
                warned = True
                logger.warning("Waiting for %s, which another process has locked", self.path)
            time.sleep(0.02)


def compact_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def extra_json(extra: Mapping[str, Any] | None) -> str | None:
    """The fields that a user's code has added to a row, as its `extra` column holds them."""
    return json.dumps(extra, default=str) if extra else None


def read_extra(text: str | None) -> dict[str, Any] | None:
    return json.loads(text) if text else None
