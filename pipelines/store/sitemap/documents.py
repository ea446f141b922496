"""The HTML that a run keeps. Each distinct page is stored once, and compressed.

A site's pages share their template and most of their words. So its first pages become a dictionary
for the rest, which makes those a quarter to a half smaller than each would be by itself.
"""

import hashlib
import sqlite3
import sys
from functools import lru_cache

from webweft.pipelines.store.database import Store

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LEVEL = 6
DICTIONARY_PAGES = 32
HEAD_BYTES, TAIL_BYTES = 12_000, 4000  # Of each of those pages.


class Documents:
    """Reads kept HTML."""

    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._dictionary = lru_cache(4)(self._read_dictionary)

    def read(self, number: int) -> bytes:
        query = "SELECT dictionary, html FROM documents WHERE id = ?"
        dictionary, packed = self._db.execute(query, (number,)).fetchone()
        return zstd.decompress(packed, self._dictionary(dictionary) if dictionary else None)

    def _read_dictionary(self, number: int) -> zstd.ZstdDict:
        query = "SELECT data FROM dictionaries WHERE id = ?"
        [packed] = self._db.execute(query, (number,)).fetchone()
        return zstd.ZstdDict(zstd.decompress(packed), is_raw=True)


class DocumentWriter(Documents):
    """Adds a run's HTML, within one transaction."""

    def __init__(self, store: Store, run: int) -> None:
        super().__init__(store)
        self._run = run
        self._compressor: tuple[int | None, zstd.ZstdCompressor] | None = None

    def add(self, html: bytes) -> int:
        """Return the number of the document with this HTML, which is added if there is none."""
        db = self._db
        digest = hashlib.sha256(html).digest()[:16]
        if found := db.execute("SELECT id FROM documents WHERE digest = ?", (digest,)).fetchone():
            return int(found[0])
        if not self._compressor or not self._compressor[0]:
            number = self._find_dictionary() or self._make_dictionary()
            dictionary = self._dictionary(number).as_digested_dict if number else None
            self._compressor = number, zstd.ZstdCompressor(LEVEL, zstd_dict=dictionary)
        number, compressor = self._compressor
        row = digest, number, compressor.compress(html, compressor.FLUSH_FRAME)
        return db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", row).lastrowid or 0

    def _find_dictionary(self) -> int | None:
        query = (
            "SELECT max(id) FROM dictionaries WHERE target = (SELECT target FROM runs WHERE id = ?)"
        )
        number: int | None = self._db.execute(query, (self._run,)).fetchone()[0]
        return number

    def _make_dictionary(self) -> int | None:
        """Make the site's dictionary, if the run has enough pages by now."""
        query = "SELECT DISTINCT document FROM pages WHERE run = ? AND document LIMIT ?"
        numbers = self._db.execute(query, (self._run, DICTIONARY_PAGES)).fetchall()
        if len(numbers) < DICTIONARY_PAGES:
            return None
        pages = (self.read(number) for [number] in numbers)
        data = b"".join(html[:HEAD_BYTES] + html[HEAD_BYTES:][-TAIL_BYTES:] for html in pages)
        return self._db.execute(
            "INSERT INTO dictionaries SELECT NULL, target, ? FROM runs WHERE id = ?",
            (zstd.compress(data, LEVEL), self._run),
        ).lastrowid


def index_table(run: int) -> str:
    """Return the name of the table that holds a run's search index."""
    return f"page_words_{run:d}"


def forget_texts(db: sqlite3.Connection, run: int) -> None:
    """Delete what was worked out from a run's documents."""
    db.execute("DELETE FROM site_texts WHERE run = ?", (run,))
    db.execute(f"DROP TABLE IF EXISTS {index_table(run)}")


def delete_unused_documents(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM documents WHERE id NOT IN (SELECT document FROM pages WHERE document)")
    db.execute(
        "DELETE FROM dictionaries"
        " WHERE id NOT IN (SELECT dictionary FROM documents WHERE dictionary)"
    )
