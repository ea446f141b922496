"""Feed entries as a report shows them, with the secrets of private feeds masked."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from webweft.analysis.polling.policy import DAY
from webweft.analysis.search.snippets import Snippets
from webweft.analysis.search.tree import sought_terms
from webweft.pipelines.items import iso_time
from webweft.pipelines.report.queries import Query, Record, nearest_page, sort_key
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.report.templating import is_web_url
from webweft.pipelines.store.database import Store, snapshot
from webweft.pipelines.store.feeds.reader import entry_counts, read_entries, read_feed
from webweft.pipelines.store.feeds.search import Search
from webweft.pipelines.store.feeds.secret_urls import for_sharing, masker_for

SUMMARY_LENGTH = 240

MOST_ENTRIES = 10_000  # In a file.
NEW_FOR = DAY  # How long an entry is marked as new.

_COLUMNS = (
    Column("Entry", "titled"),
    Column("URL", use="searched"),
    Column("Detail", use="searched"),
    Column("Feed", menu=True),
    Column("Folder", use="searched", menu=True, optional=True),
    Column("Author", optional=True),
    Column("Labels", use="searched"),
    Column("Published", "time"),
    Column("First seen", "time"),
    Column("Text", use="searched", optional=True),
    Column("Number", use="filtered"),
    Column("Is new", use="filtered"),
)
# An entry is sorted by when it arrived, or by its own date if its feed's first poll found it.
_CAME_LATER = "first_seen > first_poll(feed)"
_LATEST_FIRST = (
    f"iif({_CAME_LATER}, first_seen, min(first_seen, published)) DESC, published DESC, id DESC"
)
_SORT_KEYS = {
    "entry": "sort_key(title)",
    "feed": "sort_key(feed_name(feed))",
    "author": "sort_key(author)",
    "published": "published",
    "first_seen": "first_seen",
}
_AMONG = "IN (SELECT value FROM json_each(?))"


class ShownFeed(NamedTuple):
    name: str  # No two are alike, since entries are filtered by it.
    folders: list[str]  # The paths of the folders that hold it, and of their ancestors.
    mask: Callable[[str], str]  # Masks the secrets of its URL in a text.


class ShownEntry(NamedTuple):
    title: str
    url: str | None
    summary: str | None
    feed: str
    folders: list[str]
    author: str | None
    labels: list[str]
    published: str | None
    first_seen: str

    @property
    def has_link(self) -> bool:
        return is_web_url(self.url or "")


class ShownFeeds(dict[int, ShownFeed]):
    """Feeds by number, read on first use, since an entry may be from one no longer listed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._uses = Counter[str]()

    def __missing__(self, number: int) -> ShownFeed:
        feed = read_feed(self._store, number)
        # An earlier version may have stored a secret, which stays until the feed is next followed.
        mask = masker_for(feed.url).mask
        name = mask(for_sharing(feed.name or feed.state.title or feed.url))
        self._uses[name] += 1
        if self._uses[name] > 1:
            name += f" ({self._uses[name]})"
        paths = (path for names in feed.folders for path in accumulate(names, "{}/{}".format))
        return self.setdefault(number, ShownFeed(name, list(dict.fromkeys(paths)), mask))


class EntryTable:
    """The table of entries: the latest ones for a file, or all of them for `serve`.

    It leaves out entries that are stored after it is made. `first_polls` has the time of each
    feed's first poll.
    """

    def __init__(
        self, store: Store, feeds: ShownFeeds, first_polls: Mapping[int, float], now: float
    ) -> None:
        self._path = store.path
        self._first_polls = first_polls
        self._new_since = now - NEW_FOR
        self.counts = entry_counts(store)
        self.feeds = {feed: feeds[feed] for feed in self.counts}
        self.total = sum(self.counts.values())
        [self._last] = store.db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()

    @property
    def most_per_feed(self) -> int:
        """How many entries of one feed a file keeps, so that busy feeds crowd out no others."""

        def size(limit: int) -> int:
            return sum(min(count, limit) for count in self.counts.values())

        return bisect_right(range(1, MOST_ENTRIES + 1), MOST_ENTRIES, key=size) or 1

    def for_file(self, store: Store, also: Collection[int]) -> Table:
        """Return a table of each feed's latest entries, and of those numbered in `also`."""
        ranked = (
            f"SELECT id, row_number() OVER (PARTITION BY feed ORDER BY {_LATEST_FIRST}) AS place"
            " FROM entries"
        )
        where = f"id IN (SELECT id FROM ({ranked}) WHERE place <= ? OR id {_AMONG})"
        records = self._records(store, where, [self.most_per_feed, json.dumps(list(also))])
        return Table(_COLUMNS, [[record[c.key] for c in _COLUMNS] for record in records])

    def for_serve(self, store: Store) -> Table:
        """Return an empty table with the columns that the rows from `answer` need."""
        has_folders = any(feed.folders for feed in self.feeds.values())
        has_authors = store.db.execute("SELECT 1 FROM entries WHERE author != ''").fetchone()
        is_needed = {"folder": has_folders, "author": has_authors}
        return Table([replace(c, optional=False) for c in _COLUMNS if is_needed.get(c.key, True)])

    def latest(self, store: Store, most: int) -> list[Record]:
        return self._records(store, "1", [], limit=most)

    def answer(self, query: Query, url: str | None, page: int, size: int) -> Record:
        """Return a page of the entries that the `search` command finds for the query's text."""
        search = Search.parse({"query": query.text.strip() or None})
        filters = dict(query.filters)
        last = self._last
        if query.up_to is not None:
            last = max(min(query.up_to, last), 0)
        where = f"id <= ? AND feed {_AMONG}"
        with snapshot(self._path, check=False) as store:
            values: list[object] = [last, json.dumps(list(self.feeds))]
            if search.query:
                where += f" AND id {_AMONG}"
                values.append(json.dumps(search.numbers(store)))
            if "number" in filters:
                where += " AND id = ?"
                values.append(filters["number"])
            tally = f"SELECT feed, count(*) FROM entries WHERE {where} GROUP BY feed"
            counts = dict(store.db.execute(tally, values))
            chosen = [feed for feed in counts if self._passes_filters(feed, filters)]
            total = sum(counts[feed] for feed in chosen)
            page = nearest_page(page, size, total)
            where += f" AND feed {_AMONG}"
            values.append(json.dumps(chosen))
            snippets = Snippets(sought_terms(search.query)) if search.query else None
            shown = self._records(store, where, values, query.sort, size, page * size, snippets)
        return {
            "total": total,
            "page": page,
            "shown": shown,
            "tallied": [
                {"times": count, "feed": self.feeds[feed].name, "folder": self.feeds[feed].folders}
                for feed, count in counts.items()
            ],
            # A CSV is fetched in batches, which entries that arrive meanwhile must not shift.
            "up_to": last,
            "drawing": f"{total} up to {last}",
        }

    def close(self) -> None:
        """Do nothing, since each query opens the store afresh."""

    def _passes_filters(self, feed: int, filters: Mapping[str, str]) -> bool:
        name, folders, _ = self.feeds[feed]
        return filters.get("feed") in (None, name) and filters.get("folder") in (None, *folders)

    def _records(
        self,
        store: Store,
        where: str,
        values: Iterable[object],
        sort: str = "",
        limit: int = -1,
        offset: int = 0,
        snippets: Snippets | None = None,
    ) -> list[Record]:
        db = store.db
        db.create_function("first_poll", 1, self._first_polls.get, deterministic=True)
        db.create_function("feed_name", 1, lambda feed: self.feeds[feed].name)
        db.create_function("sort_key", 1, sort_key)
        order = _LATEST_FIRST
        if key := _SORT_KEYS.get(sort.removeprefix("-")):
            order = f"{key} {'DESC' if sort.startswith('-') else 'ASC'} NULLS LAST, {order}"
        rows = db.execute(
            f"SELECT id, feed, {_CAME_LATER} AND first_seen >= ? FROM entries"
            f" WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?",
            [self._new_since, *values, limit, offset],
        ).fetchall()
        feed_of = {number: feed for number, feed, _ in rows}
        entries = shown_entries(store, feed_of, self.feeds)
        records: dict[int, Record] = {}
        for number, _, is_new in rows:
            cells: list[Any] = [*entries[number], None, number, is_new]
            records[number] = dict(zip((column.key for column in _COLUMNS), cells, strict=True))
        # The whole text is read for a snippet, and for an entry that has no link to read it at.
        needed = {n: feed for n, feed in feed_of.items() if snippets or not entries[n].has_link}
        for number, text, summary in _whole_texts(store, needed, self.feeds):
            if not entries[number].has_link and text != entries[number].summary:
                records[number]["text"] = text or None
            if snippets:
                records[number]["snippet"] = snippets.of([text, summary])
        return list(records.values())


def shown_entries(
    store: Store, feed_of: Mapping[int, int], feeds: Mapping[int, ShownFeed]
) -> dict[int, ShownEntry]:
    """Read entries by number. `feed_of` maps each wanted entry, in order, to its feed."""
    stored = {entry.number: entry for entry in read_entries(store, list(feed_of))}
    shown = {}
    for number, feed in feed_of.items():
        entry = stored[number]
        name, folders, mask = feeds[feed]
        shown[number] = ShownEntry(
            mask(entry.title or "(no title)"),
            mask(entry.url) if entry.url else entry.url,
            _opening(mask(entry.summary)) if entry.summary else entry.summary,
            name,
            folders,
            mask(entry.author) if entry.author else entry.author,
            list(map(mask, entry.labels)),
            entry.published,
            entry.first_seen,
        )
    return shown


def newest_times(store: Store) -> dict[int, str]:
    """Return the time of each feed's newest entry. A feed with no dates goes by `first_seen`."""
    rows = store.db.execute(
        "SELECT feed, coalesce(max(min(first_seen, published)), max(first_seen))"
        " FROM entries GROUP BY feed"
    )
    return {feed: iso_time(time) for feed, time in rows if time}


def _whole_texts(
    store: Store, feed_of: Mapping[int, int], feeds: Mapping[int, ShownFeed]
) -> Iterator[tuple[int, str, str]]:
    """Yield the number, whole text and summary of each entry in `feed_of`."""
    entries = read_entries(store, list(feed_of), whole=True)
    for (number, feed), entry in zip(feed_of.items(), entries, strict=True):
        mask = feeds[feed].mask
        yield number, mask(entry.content or ""), mask(entry.summary or "")


def _opening(text: str) -> str:
    return text if len(text) <= SUMMARY_LENGTH else f"{text[:SUMMARY_LENGTH].rstrip()}…"
