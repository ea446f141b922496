"""Reading what the pages of a site map hold, with URLs as numbers."""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from webweft.pipelines.content import Traits
from webweft.pipelines.items import LATER_PAGE, VARIANT
from webweft.pipelines.store.database import Store


class LinkList:
    """Its labels are parsed only if they are wanted."""

    def __init__(self, targets: bytes | None, labels: str | None) -> None:
        self.targets: tuple[int, ...] = unpack(targets)
        self._labels = labels

    @cached_property
    def columns(self) -> list[list[str]]:
        return list(json.loads(self._labels or "[]"))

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

    @property
    def is_variant(self) -> bool:
        return (self.detail or "").startswith(VARIANT)

    @property
    def is_sample(self) -> bool:
        """Whether it is one of many variants, of which another run may fetch others."""
        return self.is_variant and self.detail != LATER_PAGE


@dataclass(frozen=True)
class MapContents:
    store: Store
    run: int

    @cached_property
    def rows(self) -> dict[int, MapRow]:
        rows = self.store.db.execute(
            "SELECT pages.url, urls.url, outcome, detail, status, redirect_to, found_on, title,"
            " size_bytes, content, links, resources, jumps, description, noindex, asks_password,"
            " fingerprint FROM pages JOIN urls ON urls.id = pages.url"
            " LEFT JOIN contents ON contents.id = content WHERE run = ? ORDER BY pages.id",
            (self.run,),
        )
        return {row[0]: MapRow._make(row) for row in rows}

    @cached_property
    def pages(self) -> list[MapRow]:
        return [row for row in self.rows.values() if row.content]

    @cached_property
    def checks(self) -> dict[int, tuple[str, str | None]]:
        """The outcome and detail of what was checked outside the map."""
        query = "SELECT url, outcome, detail FROM checks WHERE run = ?"
        rows = self.store.db.execute(query, (self.run,))
        return {url: (outcome, detail) for url, outcome, detail in rows}

    @cached_property
    def check_replies(self) -> dict[int, tuple[int | None, int | None]]:
        """The status and size of what was checked outside the map."""
        query = "SELECT url, status, size_bytes FROM checks WHERE run = ?"
        return {url: (*rest,) for url, *rest in self.store.db.execute(query, (self.run,))}

    @cached_property
    def url_list(self) -> dict[int, int | None]:
        """The URLs that the run was given, each with where it should end."""
        query = "SELECT url, expected FROM url_lists WHERE run = ? ORDER BY rowid"
        return dict(self.store.db.execute(query, (self.run,)))

    @cached_property
    def traits(self) -> dict[int, Traits]:
        rows = self.store.db.execute(
            "SELECT url, traits FROM pages JOIN contents ON contents.id = content WHERE run = ?",
            (self.run,),
        )
        return {url: read_traits(text) for url, text in rows}

    @cached_property
    def listings(self) -> dict[int, tuple[int, ...]]:
        return {source: links.targets for source, links in self._lists_in("listings").items()}

    @cached_property
    def stylesheets(self) -> dict[int, LinkList]:
        """What each refers to."""
        return self._lists_in("stylesheets")

    @cached_property
    def resources(self) -> dict[int | None, LinkList]:
        """Each list of resources, by its number. Most pages share one."""
        return {number: self.link_list(number) for number in {p.resources for p in self.pages}}

    @cached_property
    def refreshes(self) -> dict[int, int]:
        """Each page that refreshes to another URL and links nowhere else, with that URL."""
        rows = self.store.db.execute(
            "SELECT url, targets, labels FROM pages JOIN contents ON contents.id = content"
            " JOIN link_lists ON link_lists.id = links WHERE run = ? AND length(targets) <= 16",
            (self.run,),
        )
        lists = {page: LinkList(targets, labels) for page, targets, labels in rows}
        return {
            page: target
            for page, links in lists.items()
            for target, _, _, kind in links
            if kind == "refresh" and target != page and set(links.targets) == {target}
        }

    @cached_property
    def scripts(self) -> dict[int, dict[str, Any]]:
        """For each page that was given to a browser: `has_run`, `errors`, and the `links` added."""
        rows = self.store.db.execute(
            "SELECT url, scripts FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ? AND scripts IS NOT NULL",
            (self.run,),
        )
        return {url: json.loads(text) for url, text in rows}

    def canonical_of(self, page: MapRow) -> int | None:
        return next((target for target, _ in self.versions_of(page, "canonical")), None)

    def versions_of(self, page: MapRow, kind: str) -> list[tuple[int, str]]:
        """The target and text of its canonical or hreflang links."""
        links = self.resources[page.resources]
        has_any = links.targets and kind in links.columns[-1]
        return [link[:2] for link in links if link[3] == kind] if has_any else []

    def is_indexable(self, page: MapRow) -> bool:
        """Whether it asks to be shown in search results, under its own URL."""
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

    def link_list(self, number: int | None) -> LinkList:
        query = "SELECT targets, labels FROM link_lists WHERE id = ?"
        row = number and self.store.db.execute(query, (number,)).fetchone()
        return LinkList(*row or (None, None))

    def spellings(self) -> dict[str, str]:
        rows = self.store.db.execute(
            "SELECT DISTINCT spellings FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ?",
            (self.run,),
        )
        return {url: spelled for [text] in rows for url, spelled in json.loads(text).items()}

    def anchors(self, page: MapRow) -> list[str]:
        query = "SELECT anchors FROM contents WHERE id = ?"
        return list(json.loads(self.store.db.execute(query, (page.content,)).fetchone()[0]))

    def url(self, number: int) -> str:
        row = self.rows.get(number)
        return row.url if row else self.store.url(number)

    def _lists_in(self, table: str) -> dict[int, LinkList]:
        query = f"SELECT source, link_list FROM {table} WHERE run = ?"
        rows = self.store.db.execute(query, (self.run,)).fetchall()
        return {source: self.link_list(number) for source, number in rows}


def without_index(url: str) -> str:
    """
    >>> without_index("http://a.test/docs/index.html")
    'http://a.test/docs/'
    """
    return re.sub(r"(?i)(?<=/)(?:index|default)\.(?:html?|php|aspx?|jsp)$", "", url)


def read_traits(text: str | None) -> Traits:
    h1, lang, word_count, sketch, *rest = json.loads(text or '[null, null, null, ""]')
    return Traits(h1, lang, word_count, bytes.fromhex(sketch), *rest)


def unpack(targets: bytes | None) -> tuple[int, ...]:
    return struct.unpack(f"<{len(targets) // 4}I", targets) if targets else ()
