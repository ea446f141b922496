"""Searching a million entries, and matching saved queries, beside SQLite asked directly.

python -m benchmarks.search [ENTRIES]
"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.entries import Language
from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from webweft.analysis.search.query import parse_query
from webweft.analysis.search.saved import SavedQueries
from webweft.analysis.search.words import Text
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.search import Search, index_some
from webweft.pipelines.store.feeds.searchable import ENTRIES, searched_texts
from webweft.pipelines.store.feeds.writer import FeedWriter
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.store.schema import MIGRATIONS

FEED = "https://site.test/feed"
WORDS_EACH, SHOWN = 60, 20
QUERIES, NEW_ENTRIES = 10_000, 1000
DIRECT = f"""SELECT * FROM entries JOIN entry_contents ON entry = id
    WHERE id IN (SELECT rowid FROM entry_words(?))
    ORDER BY min(first_seen, coalesce(published, first_seen)) DESC, id DESC LIMIT {SHOWN}"""
SORTING_IDS_ONLY = f"""SELECT * FROM (
        SELECT id AS found FROM entry_words(?) JOIN entries ON id = entry_words.rowid
        ORDER BY min(first_seen, coalesce(published, first_seen)) DESC, id DESC LIMIT {SHOWN}
    ) CROSS JOIN entries ON id = found CROSS JOIN entry_contents ON entry = id"""


def cpu(work, tries=3):
    """The least CPU seconds that it took, and its result."""
    timed = []
    for _ in range(tries):
        started = time.process_time()
        result = work()
        timed.append(time.process_time() - started)
    return min(timed), result


def add(writer, entries):
    with writer.run.store.transaction():
        for entry in entries:
            writer.add_entry(entry)
    while index_some(writer.run.store):
        pass


def compare_searches(store, language, size):
    word = language.words
    queries = {
        "A common word": word[30],
        "A rare word": word[5000],
        "A very rare word": word[45_000],
        "A phrase": f'"{word[20]} {word[50]}"',
        "A prefix": f"{word[900][:3]}*",
        "A phrase, AND and OR": f'"{word[3]} {word[9]}" AND ({word[90]} OR {word[99]})',
    }
    print_header(f"The newest {SHOWN} of {size:,}", "Matches", "CPU ms", "SQLite", "To SQLite")
    for name, text in queries.items():
        ours, hits = cpu(lambda: list(Search.parse({"query": text}).hits(store, SHOWN)))  # noqa: B023
        given = [parse_query(text, ENTRIES).for_fts5()]
        theirs, rows = min(
            cpu(lambda: store.db.execute(statement, given).fetchall())  # noqa: B023
            for statement in (DIRECT, SORTING_IDS_ONLY)
        )
        assert [entry.number for entry, _ in hits] == [row[0] for row in rows], "they differ"
        [[matches]] = store.db.execute("SELECT count(*) FROM entry_words(?)", given)
        times = f"{1000 * ours:.1f}", f"{1000 * theirs:.1f}"
        print_row(name, f"{matches:,}", *times, f"{ours / theirs:.2f}")
    cost = measure([SCRIPTS / "webweft", "search", word[5000]], store.path.parent)
    print(f"\nThe whole command, for the rare word: {cost.cpu_seconds:.2f} CPU s\n")


def compare_saved(writer, language, size):
    queries = [parse_query(language.query(), ENTRIES) for _ in range(QUERIES)]
    entries = [language.entry(FEED, size + n, time.time(), WORDS_EACH) for n in range(NEW_ENTRIES)]
    add(writer, entries)
    first, expressions = entries[0].number, [query.for_fts5() for query in queries]
    fields = [searched_texts(e.title, e.author, e.summary, e.content) for e in entries]

    def ours(saved):
        return {(q, n) for n, each in enumerate(fields, first) for q in saved.matching(Text(each))}

    def each_query(db):
        statement = "SELECT rowid FROM entry_words(?) WHERE rowid >= ?"
        return {
            (q, n) for q, e in enumerate(expressions) for [n] in db.execute(statement, (e, first))
        }

    def each_query_on_their_own_index():
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(next(statement for statement in MIGRATIONS[1] if "fts5" in statement))
            db.executemany(
                "INSERT INTO entry_words (rowid, title, author, summary, content)"
                " VALUES (?,?,?,?,?)",
                ((n, *Text(each).fields) for n, each in enumerate(fields, first)),
            )
            db.commit()
            return each_query(db)

    building, saved = cpu(lambda: SavedQueries(enumerate(queries)), 1)
    seconds, found = cpu(partial(ours, saved))
    print_header(f"{QUERIES:,} queries, {NEW_ENTRIES:,} new entries", "CPU s", "webweft to it")
    print_row(
        f"webweft: {len(found):,} matches, after {building:.2f} s to load", f"{seconds:.3f}", 1
    )
    for name, peer in {
        "Each query, on the store's new entries": partial(each_query, writer.run.store.db),
        "Each query, on an index in memory of those alone": each_query_on_their_own_index,
    }.items():
        theirs, same = cpu(peer, 1)
        assert same == found, "they differ"
        print_row(name, f"{theirs:.3f}", f"{seconds / theirs:.3f}")


def main():
    size, language = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Language(1)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "webweft.db"), create=True)
        writer = FeedWriter(ActiveRun(store, "feeds", FEED, {}), FEED)
        with store.transaction():
            writer.subscribe([writer.add_feed(FEED)])
        began = time.time() - 30 * size
        for start in range(0, size, 20_000):
            numbers = range(start, min(start + 20_000, size))
            add(writer, (language.entry(FEED, n, began + 30 * n, WORDS_EACH) for n in numbers))
        compare_searches(store, language, size)
        compare_saved(writer, language, size)
        writer.run.end(State.FINISHED, "")
        store.close()


if __name__ == "__main__":
    main()
