"""Reading the store, also where it is read-only or its disk is full."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.store.database import Access, Store
from webweft.pipelines.store.failures import check_path, code_of, damaged, is_writable, log_size


@contextmanager
def snapshot(path: Path, *, check: bool = True) -> Iterator[Store]:
    """The store as it is now, unmoved by a crawl that is writing to it."""
    check_path(path, create=False, write=False)
    # A reader that may not write can join a log that is there, but must not begin one.
    unlocked = not is_writable(path) and log_size(path) is None
    written = path.stat().st_mtime_ns
    with closing(_open(path, unlocked, check)) as store, store.explaining_errors():
        store.db.execute("PRAGMA query_only = ON")
        store.db.execute("BEGIN")
        try:
            yield store
        except json.JSONDecodeError as error:
            raise damaged(path, "a value in it is garbled") from error
        except (ArithmeticError, LookupError, TypeError, ValueError):
            store.check()  # If it passes, the fault is ours.
            raise
        finally:
            if unlocked and path.exists() and path.stat().st_mtime_ns != written:
                raise CannotFinish(f"{path} changed while it was being read: try again")


def _open(path: Path, unlocked: bool, check: bool) -> Store:
    try:
        return Store(path, access=Access.READ_UNLOCKED if unlocked else Access.READ, check=check)
    except CannotFinish as problem:
        if code_of(problem.__cause__) not in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL):
            raise
    return Store(path, access=Access.READ_ALONE, check=check)
