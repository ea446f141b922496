"""Finding the earlier copy of an entry's text in another feed, and the outlets that carry a story.

Each recent entry is indexed by a few hashes of its sketch. Only the entries that share some of
them with a new one are read, so the cost does not grow with the store.
"""

import json
import sqlite3

from webweft.pipelines.alerts import Outlet
from webweft.pipelines.items import Entry, unix_time

WINDOW = 3 * 86400  # Copies are dated, and first seen, within this many seconds of each other.
MAX_CANDIDATES = 4
NEIGHBOURS = 10  # How many of a feed's entries on each side of one show what the feed repeats.
NEIGHBOUR_LENGTH = 4000  # The characters read from each end of those.
MAX_OUTLETS = 20

_TEXT = "coalesce(text, summary, '')"
_WITH_TEXT = "FROM entries LEFT JOIN entry_contents ON entry = id"


def group_story(db: sqlite3.Connection, entry: Entry) -> None:
    """Set a stored entry's `same_as` if it is a copy, or else index it so that its copies find it.

    Call this in a transaction, after the entry's final text is stored and before it is alerted.
    A copy is not indexed, so that a chain of small changes cannot join two stories.
    """
    from webweft.analysis.stories import story_keys  # numpy is slow to import.

    if not (keys := story_keys(entry.content or entry.summary or "")):
        return
    _expire_keys(db, unix_time(entry.first_seen))
    if not entry.same_as and (article := _find_story(db, entry, keys)):
        entry.same_as = article
        db.execute("UPDATE entries SET same_as = ? WHERE id = ?", (article, entry.number))
    else:
        insert = "INSERT OR IGNORE INTO story_keys SELECT value, ? FROM json_each(?)"
        db.execute(insert, (entry.number, json.dumps(keys)))


def other_outlets(db: sqlite3.Connection, entry: Entry) -> list[Outlet]:
    """Return the other entries of an entry's story, in the order in which they were found."""
    rows = db.execute(
        "SELECT entries.id, feeds.url, feed_title, entries.url FROM entries"
        " CROSS JOIN feeds ON feeds.id = feed WHERE (entries.id = :article OR same_as = :article)"
        f" AND entries.id != :entry ORDER BY entries.id LIMIT {MAX_OUTLETS}",
        {"article": entry.same_as or entry.number, "entry": entry.number},
    )
    return list(map(Outlet._make, rows))


def _find_story(db: sqlite3.Connection, entry: Entry, keys: list[int]) -> int | None:
    """Return the number of the first entry of the story that an entry is a copy of."""
    from webweft.analysis.duplicates import MAX_COMPARED
    from webweft.analysis.stories import MIN_SHARED_KEYS, Article, closest, is_same_story

    [[feed]] = db.execute("SELECT feed FROM entries WHERE id = ?", (entry.number,))
    # A feed carries a story once, so its second entry with that text is another story.
    candidates = db.execute(
        f"""SELECT id, feed, coalesce(same_as, id) AS article FROM (
            SELECT entry, count(*) AS shared FROM json_each(:keys) AS sought CROSS JOIN story_keys
            WHERE hash = sought.value AND entry IN (
                SELECT entry FROM story_keys WHERE hash = sought.value
                ORDER BY entry DESC LIMIT {MAX_COMPARED}
            ) GROUP BY entry HAVING shared >= {MIN_SHARED_KEYS}
        ) CROSS JOIN entries AS other ON id = entry
        WHERE feed != :feed AND abs(first_seen - :seen) <= {WINDOW}
        AND abs(min(first_seen, coalesce(published, first_seen)) - :time) <= {WINDOW}
        AND NOT EXISTS (
            SELECT 1 FROM entries WHERE +feed = :feed
            AND (id = other.same_as OR same_as = coalesce(other.same_as, other.id))
        )
        ORDER BY shared DESC, id LIMIT {MAX_CANDIDATES}""",
        {
            "keys": json.dumps(keys),
            "feed": feed,
            "seen": unix_time(entry.first_seen),
            "time": entry.time,
        },
    ).fetchall()
    if not candidates:
        return None
    title, text, names = _describe(db, entry.number)
    described = [_describe(db, number) for number, _, _ in candidates]
    if (best := closest(text, [other_text for _, other_text, _ in described])) is None:
        return None
    number, other_feed, article = candidates[best]
    copy = Article(title, text, names, _neighbours(db, feed, entry.number))
    original = Article(*described[best], _neighbours(db, other_feed, number))
    return int(article) if is_same_story(copy, original) else None


def _describe(db: sqlite3.Connection, number: int) -> tuple[str, str, str]:
    """Return an entry's title, its text, and the names of its feed and author."""
    [[title, text, names]] = db.execute(
        f"SELECT coalesce(title, ''), {_TEXT}, printf('%s %s', feed_title, author) {_WITH_TEXT}"
        " WHERE id = ?",
        (number,),
    )
    return title, text, names


def _neighbours(db: sqlite3.Connection, feed: int, number: int) -> list[str]:
    """Return the texts of the entries that a feed had just before and after one."""
    texts = []
    for side in "< ? ORDER BY id DESC", "> ? ORDER BY id":
        query = f"SELECT {_TEXT} {_WITH_TEXT} WHERE feed = ? AND id {side} LIMIT {NEIGHBOURS}"
        for [text] in db.execute(query, (feed, number)):
            is_long = len(text) > 2 * NEIGHBOUR_LENGTH
            ends = f"{text[:NEIGHBOUR_LENGTH]}\n{text[-NEIGHBOUR_LENGTH:]}"
            texts.append(ends if is_long else text)
    return texts


def _expire_keys(db: sqlite3.Connection, now: int) -> None:
    """Drop the keys of the oldest entries that are out of the window, faster than keys come."""
    for _ in range(2):
        expired = db.execute(
            "DELETE FROM story_keys WHERE entry = (SELECT oldest FROM"
            " (SELECT min(entry) AS oldest FROM story_keys) LEFT JOIN entries ON id = oldest"
            f" WHERE id IS NULL OR abs(first_seen - ?) > {WINDOW})",
            (now,),
        )
        if not expired.rowcount:
            break
