"""Reading the links and other contents of a stored site map's pages. URLs are named by number."""

import json
import re
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from msgspec import msgpack
from msgspec.json import decode

from webweft.pipelines.addresses import is_local
from webweft.pipelines.content import SeoFields
from webweft.pipelines.items import LATER_PAGE, VARIANT, Outcome
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.scratch import Lookup

T = TypeVar("T")

_ROWS = (
    "SELECT pages.url, urls.url, outcome, detail, status, redirect_to, found_on, title, size_bytes,"
    " content, links, resources, jumps, description, noindex, asks_password, fingerprint, traits,"
    " content_type, document, word_count, sketch"
    " FROM pages JOIN urls ON urls.id = pages.url LEFT JOIN contents ON contents.id = content"
)
# The same test as `MapRow.is_sample`, in SQL.
IS_SAMPLE = f"coalesce(detail GLOB '{VARIANT}*' AND detail != '{LATER_PAGE}', 0)"
_INDEX = re.compile(r"(?i)(?:index|default)\.(?:html?|php|aspx?|jsp)")


class LinkList:
    """A stored list of links. Iterating gives each link's target, followed by its labels.

    The labels, such as text, rel and kind, are parsed only when they are first needed.
    """

    __slots__ = ("_columns", "_labels", "targets")

    def __init__(self, targets: bytes | None, labels: str | None) -> None:
        self.targets: tuple[int, ...] = unpack(targets)
        self._labels = labels or "[]"
        self._columns: list[list[str]] | None = None

    @property
    def columns(self) -> list[list[str]]:
        if self._columns is None:
            self._columns = decode(self._labels)
        return self._columns

    def may_have(self, kind: str) -> bool:
        """Return False if no link is of this kind, without parsing the labels."""
        last_column = self._labels.rfind("[")
        return self._labels.find(kind, last_column) >= 0

    def may_lack_text(self) -> bool:
        """Return False if every link has a text, without parsing the labels."""
        return self._labels.find('""', 0, self._labels.find('"],["') + 1) >= 0

    def may_have_rel(self, rel: str) -> bool:
        return rel in self._labels

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(self.targets, *self.columns, strict=True)


class MapRow(NamedTuple):
    """A URL of the map. The last fields are None unless it is a page."""

    number: int
    url: str
    outcome: str | None
    detail: str | None
    status: int | None
    redirect_to: int | None
    found_on: int | None
    title: str | None
    size_bytes: int | None
    content: int | None
    links: int | None
    resources: int | None
    jumps: int | None
    description: str | None
    noindex: bool | None
    asks_password: bool | None
    fingerprint: str | None
    stored_seo_fields: str | None
    content_type: str | None
    document: int | None  # Its kept HTML. The last two are of that one's own text.
    word_count: int | None
    sketch: bytes | None

    @property
    def seo(self) -> SeoFields:
        fields = read_seo_fields(self.stored_seo_fields)
        if self.word_count is None:
            return fields
        return fields._replace(word_count=self.word_count, sketch=self.sketch or b"")

    @property
    def is_markdown(self) -> bool:
        """Whether it is a source file, of which only the links are audited."""
        return self.content_type == "text/markdown"

    @property
    def is_variant(self) -> bool:
        return (self.detail or "").startswith(VARIANT)

    @property
    def is_sample(self) -> bool:
        """Whether it is one of many variants, of which another run may fetch others."""
        return self.is_variant and self.detail != LATER_PAGE


class MapContents:
    """Queries on one run's map. It keeps little in memory, and reads one row at a time."""

    def __init__(self, store: Store, run: int) -> None:
        self.store, self.run = store, run
        self.url: Callable[[int], str] = lru_cache(1 << 15)(store.url)
        # A page's lists are wanted several times over, and most pages share their resources.
        self.link_list: Callable[[int | None], LinkList] = lru_cache(16)(partial(_link_list, store))
        by_url = f"WHERE run = {run:d} AND pages.url = ?"
        self.rows = Lookup(store.db, f"{_ROWS} {in_order(run)}", f"{_ROWS} {by_url}", MapRow._make)
        # The outcome and detail of what was checked outside the map, and its status and size.
        self.checks: Lookup[tuple[str, str | None]]
        self.checks = self._lookup("checks", "url", "outcome, detail", lambda row: row[1:])
        self.check_responses: Lookup[tuple[int | None, int | None]]
        self.check_responses = self._lookup("checks", "url", "status, size_bytes", lambda r: r[1:])
        # Where each checked URL that redirects ends, and whether its redirects are permanent.
        self.check_ends: Lookup[tuple[str | None, bool | None]]
        self.check_ends = self._lookup("checks", "url", "final_url, is_permanent", lambda r: r[1:])
        # The hreflang links that sitemaps give each page: target, language and sitemap.
        self._listed_translations = self._lookup(
            "translations", "source", "link_list", lambda row: _link_list(store, row[1])
        )
        self._places_on = lru_cache(4)(self._read_places)
        # What each stylesheet refers to.
        self.stylesheets = self._lookup(
            "stylesheets", "source", "link_list", lambda row: _link_list(store, row[1])
        )
        # For each page that was given to a browser: `has_run`, `errors`, and the `links` added.
        self.scripts: Lookup[dict[str, Any]] = self._lookup(
            "pages JOIN contents ON contents.id = content AND scripts IS NOT NULL",
            "url",
            "scripts",
            lambda row: json.loads(row[1]),
        )

    @contextmanager
    def read_transaction(self) -> Iterator[None]:
        """Hold one read transaction over many lookups, each of which would lock the file."""
        self.store.db.execute("SAVEPOINT reading")
        try:
            yield
        finally:
            if self.store.db.in_transaction:  # An error may have ended it.
                self.store.db.execute("RELEASE reading")

    def rows_where(self, condition: str, *values: object) -> Iterator[MapRow]:
        """Yield the rows that meet an SQL condition on `pages`, in the order of discovery."""
        rows = self.store.db.execute(f"{_ROWS} {in_order(self.run, condition)}", values)
        return map(MapRow._make, rows)

    def pages(self) -> Iterator[MapRow]:
        return self.rows_where("content")

    @cached_property
    def first_page(self) -> MapRow | None:
        return next(self.pages(), None)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What the run worked out at its start, such as the site's `folder`."""
        query = "SELECT memo FROM runs WHERE id = ?"
        [memo] = self.store.db.execute(query, (self.run,)).fetchone()
        return json.loads(memo) if memo else {}

    @cached_property
    def origin(self) -> str:
        """The scheme, host and port at which the site's start page is."""
        home = self.first_page.url if self.first_page else self.facts.get("way_in", [""])[-1]
        return "/".join(home.split("/")[:3])

    @property
    def is_public(self) -> bool:
        """Whether the site is for other people's machines, or is the preview of one that is."""
        return bool(self.facts.get("base")) or not is_local(self.origin)

    def urls_where(self, condition: str) -> Iterator[tuple[int, str]]:
        """Yield the number and text of matching URLs, among those of every run in the store."""
        return self.store.db.execute(f"SELECT id, url FROM urls WHERE {condition}")

    def has_anything_under(self, folder: str) -> bool:
        """Return whether the run found a page or a file whose URL begins with a folder's."""
        found = " OR ".join(
            f"EXISTS (SELECT 1 FROM {table} WHERE (run, url) = (?2, urls.id)"
            f" AND outcome IN ('{Outcome.PAGE}', '{Outcome.FILE}'))"
            for table in ("pages", "checks")
        )
        query = f"SELECT 1 FROM urls WHERE url >= ?1 AND url < ?1 || char(1114111) AND ({found})"
        return bool(self.store.db.execute(query, (folder, self.run)).fetchone())

    def link_place(self, page: str, target: str) -> int | None:
        """Return a hash of where a page's link stands in its markup, if that was recorded."""
        places = self._places_on(page)
        return places.get(self.store.number_of(target) or 0) if places else None

    def _read_places(self, page: str) -> dict[int, int]:
        row = self.store.db.execute(
            "SELECT signature, links FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ? AND url = (SELECT id FROM urls WHERE url = ?) AND signature NOT NULL",
            (self.run, page),
        ).fetchone()
        if not row:
            return {}
        targets = dict.fromkeys(self.link_list(row[1]).targets)
        return dict(zip(targets, msgpack.decode(row[0])[-1], strict=False))

    def numbers_where(self, condition: str, table: str = "pages") -> Iterator[int]:
        """Yield the numbers of the URLs that meet an SQL condition, in no particular order."""
        query = f"SELECT url FROM {table} WHERE run = ? AND ({condition})"
        return map(itemgetter(0), self.store.db.execute(query, (self.run,)))

    def outcomes_where(self, condition: str, table: str) -> Iterator[tuple[int, str, str | None]]:
        """Yield the number, outcome and detail of matching URLs in "pages" or "checks"."""
        query = f"SELECT url, outcome, detail FROM {table} WHERE run = ? AND ({condition})"
        return self.store.db.execute(query, (self.run,))

    @cached_property
    def page_count(self) -> int:
        """How many pages were read. Those that differ only in their query count as one."""
        [count] = self.store.db.execute(
            "SELECT count(DISTINCT substr(urls.url, 1, instr(urls.url || '?', '?') - 1))"
            " FROM pages JOIN urls ON urls.id = pages.url WHERE run = ? AND content",
            (self.run,),
        ).fetchone()
        return int(count)

    @cached_property
    def redirects_to(self) -> Counter[str]:
        """How many redirects lead to each URL, whatever its query."""
        query = "SELECT urls.url FROM pages JOIN urls ON urls.id = redirect_to WHERE run = ?"
        rows = self.store.db.execute(query, (self.run,))
        return Counter(url.partition("?")[0] for [url] in rows)

    def titles_under(self, prefix: str) -> set[str | None]:
        """Return the titles of the first few pages whose URLs begin with a prefix."""
        rows = self.store.db.execute(
            "SELECT title FROM (SELECT id FROM urls WHERE url > ?1 AND url < ?1 || '~' LIMIT 50)"
            " AS found CROSS JOIN pages ON (run, pages.url) = (?2, found.id) WHERE content",
            (prefix, self.run),
        )
        return {title for [title] in rows}

    def list_numbers(self, column: str, condition: str = "1") -> Iterator[int]:
        """Yield the distinct link lists in a column: "links", "resources" or "jumps"."""
        query = f"SELECT DISTINCT {column} FROM pages JOIN contents ON contents.id = content"
        rows = self.store.db.execute(f"{query} {in_order(self.run, condition)}")
        return filter(None, map(itemgetter(0), rows))

    def marks(self, numbers: Iterable[int]) -> memoryview:
        """Return a compact set of URLs: an array of bytes that has 1 at their numbers."""
        marks = self.by_number()
        for number in numbers:
            marks[number] = 1
        return marks

    def by_number(self, code: str = "B") -> memoryview:
        """Return an array with a 0 for each URL in the store. It takes no memory until written."""
        import numpy as np

        [last] = self.store.db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()
        return np.zeros(last + 1, code).data

    @cached_property
    def url_list(self) -> dict[int, int | None]:
        """The URLs that the run was given, each with where it should end."""
        query = "SELECT url, expected FROM url_lists WHERE run = ? ORDER BY rowid"
        return dict(self.store.db.execute(query, (self.run,)))

    @cached_property
    def listings(self) -> dict[int, Sequence[int]]:
        query = "SELECT source, link_list FROM listings WHERE run = ?"
        rows = self.store.db.execute(query, (self.run,)).fetchall()
        return {source: array("I", _link_list(self.store, n).targets) for source, n in rows}

    @cached_property
    def refreshes(self) -> dict[int, int]:
        """Each page that refreshes to another URL and links nowhere else, with that URL."""
        rows = self.store.db.execute(
            "SELECT url, targets, labels FROM pages JOIN contents ON contents.id = content"
            " JOIN link_lists ON link_lists.id = links WHERE run = ? AND length(targets) <= 16"
            " AND instr(labels, 'refresh')",
            (self.run,),
        )
        refreshes = {}
        for page, targets, labels in rows:
            links = LinkList(targets, labels)
            for target, _, _, kind in links:
                if kind == "refresh" and target != page and set(links.targets) == {target}:
                    refreshes[page] = target
        return refreshes

    def named_canonical(self, page: MapRow) -> int | None:
        """Return the URL that a page's first canonical link names."""
        versions = self.versions_of(page, "canonical") if page.resources else []
        return versions[0][0] if versions else None

    def canonical_of(self, page: MapRow) -> int | None:
        """Return a page's canonical URL. One that only redirects back to the page is its own."""
        named = self.named_canonical(page)
        if named and named != page.number:
            row = self.rows.get(named)
            if row and row.outcome == Outcome.REDIRECT and row.redirect_to == page.number:
                return page.number
        return named

    def translations_of(self, page: MapRow) -> list[tuple[int, str, str]]:
        """Return the target and language of each hreflang link, and the URL that has the link."""
        links = self.versions_of(page, "hreflang") if page.resources else []
        found = [(target, language, page.url) for target, language in links]
        if self._has_listed_translations:
            found += self._listed_translations.get(page.number, ())
        return found

    @cached_property
    def _has_listed_translations(self) -> bool:
        return bool(self._listed_translations)

    def versions_of(self, page: MapRow, kind: str) -> list[tuple[int, str]]:
        """Return the target and text of a page's links of a kind, such as canonical or hreflang."""
        links = self.link_list(page.resources)
        return [link[:2] for link in links if link[3] == kind] if links.may_have(kind) else []

    def is_indexable(self, page: MapRow) -> bool:
        """Return whether a page asks to be shown in search results, under its own URL."""
        return self.why_not_indexable(page) is None

    def why_not_indexable(self, row: MapRow) -> str | None:
        if not row.content:
            return row.outcome or "skipped"
        if row.noindex:
            return "noindex"
        if row.number in self.refreshes:
            return "redirect"
        if self.canonical_of(row) not in (None, row.number):
            return "canonical"
        return "variant" if row.is_variant else None

    def spellings(self) -> Iterator[tuple[str, str]]:
        """Yield pairs of a URL and the way that a link spells it."""
        rows = self.store.db.execute(
            "SELECT DISTINCT spellings FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ?",
            (self.run,),
        )
        return (pair for [text] in rows for pair in json.loads(text).items())

    def anchors(self, number: int) -> list[str] | None:
        """Return the names that a fragment can point to in a page, or None if it was not read."""
        row = self.store.db.execute(
            "SELECT anchors FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ?1 AND url = ?2 UNION ALL"
            " SELECT anchors FROM checks WHERE run = ?1 AND url = ?2 AND anchors NOT NULL",
            (self.run, number),
        ).fetchone()
        return decode(row[0]) if row else None

    def _lookup(self, table: str, key: str, columns: str, read: Callable[[Any], T]) -> Lookup[T]:
        query = f"SELECT {key}, {columns} FROM {table} WHERE run = {self.run:d}"
        return Lookup(self.store.db, query, f"{query} AND {key} = ?", read)


def in_order(run: int, condition: str = "1") -> str:
    """Return the clauses that select a run's pages in the order of discovery.

    The subquery lets SQLite sort their ids instead of whole rows.
    """
    ids = f"SELECT id FROM pages WHERE run = {run:d} AND ({condition})"
    return f"WHERE pages.id IN ({ids}) ORDER BY pages.id"


def without_index(url: str) -> str:
    """Return a URL without a final file name such as index.html.

    >>> without_index("http://a.test/docs/index.html")
    'http://a.test/docs/'
    """
    name = url.rfind("/") + 1
    return url[:name] if name and _INDEX.fullmatch(url, name) else url


def read_seo_fields(text: str | None) -> SeoFields:
    h1, lang, word_count, sketch, *rest = decode(text or '[null, null, null, ""]')
    return SeoFields(h1, lang, word_count, bytes.fromhex(sketch), *rest)


def unpack(targets: bytes | None) -> tuple[int, ...]:
    """Decode the URL numbers in the `targets` column of a link list."""
    return struct.unpack(f"<{len(targets) // 4}I", targets) if targets else ()


def _link_list(store: Store, number: int | None) -> LinkList:
    query = "SELECT targets, labels FROM link_lists WHERE id = ?"
    row = store.db.execute(query, (number,)).fetchone() if number else None
    return LinkList(*row) if row else LinkList(None, None)
