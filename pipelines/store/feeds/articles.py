"""Telling that an entry is an article which another feed has brought before."""

import sqlite3
from urllib.parse import urlsplit

from webweft.pipelines.items import Entry, caseless

SHORTEST_GLOBAL_ID = 16  # Any feed may number its items from 1.
MOST_COMPARED = 500


def first_elsewhere(db: sqlite3.Connection, feed: int, entry: Entry) -> int | None:
    """The number of that article's first entry. In doubt none, or an alert would be lost."""
    title = caseless(entry.title or "")
    guid = entry.id if title and len(entry.id or "") >= SHORTEST_GLOBAL_ID else None
    others = db.execute(
        "SELECT coalesce(same_as, id), feed, title, page = :page FROM entries"
        f" WHERE page = :page OR guid = :guid ORDER BY id DESC LIMIT {MOST_COMPARED}",
        {"page": entry.page, "guid": guid},
    ).fetchall()
    if not others:
        return None
    # A feed carries an article once, so its second "Service is down" is another article.
    carried = {article for article, other, *_ in others if other == feed}
    feeds = [feed, *(other for _, other, _, is_on_page in others if is_on_page)]
    # Many podcasts link each episode to one page.
    is_own_page = len(set(feeds)) == len(feeds) and not _is_home_page(entry.url or "")
    same = (
        article
        for article, _, other_title, is_on_page in others
        if (is_on_page and is_own_page) or (title and caseless(other_title or "") == title)
    )
    return next((int(article) for article in same if article not in carried), None)


def _is_home_page(url: str) -> bool:
    parts = urlsplit(url)
    return not (parts.path.strip("/") or parts.query or parts.fragment)
