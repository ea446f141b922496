"""Reading a site map from the store, to export it, resume it or reuse its unchanged pages."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from webweft.pipelines.content import PARSER, Links, PageContent, Signature
from webweft.pipelines.items import DROPPED, FrontierEntry, Outcome, SiteFeed, Visit
from webweft.pipelines.store.database import Store, read_extra
from webweft.pipelines.store.sitemap.contents import MapContents, in_order, read_seo_fields, unpack
from webweft.pipelines.store.sitemap.documents import Documents

_PAGES_WITH_URLS = """
    pages
    JOIN urls ON urls.id = pages.url
    LEFT JOIN urls AS referrer ON referrer.id = pages.found_on
    LEFT JOIN urls AS target ON target.id = pages.redirect_to
"""


@dataclass(frozen=True)
class StoredMap:
    """The map that one run made."""

    store: Store
    run: int

    def visits(self) -> Iterator[Visit]:
        """Yield the URLs that have an outcome, without their links."""
        for _, url, outcome, *rest, extra in self.rows("extra"):
            if outcome:
                yield Visit(url, Outcome(outcome), *rest, extra=read_extra(extra))

    def signatures(self) -> Iterator[Signature]:
        """Yield those of the pages, without the places of their links."""
        query = (
            "SELECT signature FROM pages JOIN contents ON contents.id = content"
            " WHERE run = ? AND signature IS NOT NULL"
        )
        for [packed] in self.store.db.execute(query, (self.run,)):
            yield _read_signature(packed, [])

    def has_start(self) -> bool:
        """Return whether the map has its start URL, which a user's pipeline may have dropped."""
        query = "SELECT 1 FROM pages WHERE run = ? AND found_on IS NULL"
        return bool(self.store.db.execute(query, (self.run,)).fetchone())

    def dropped(self) -> list[str]:
        """Return the URLs whose items a user's code dropped."""
        query = "SELECT url FROM checks WHERE run = ? AND detail = ?"
        return [self.store.url(url) for [url] in self.store.db.execute(query, (self.run, DROPPED))]

    def entries(self) -> Iterator[FrontierEntry]:
        """Yield the frontier: the URLs that have no outcome yet."""
        rows = self.store.db.execute(
            "SELECT urls.url, coalesce(request_url, urls.url), referrer.url, clicks,"
            " coalesce(link_text, ''), coalesce(link_rel, '')"
            f" FROM {_PAGES_WITH_URLS} WHERE run = ? AND outcome IS NULL ORDER BY clicks, pages.id",
            (self.run,),
        )
        return (FrontierEntry(*row) for row in rows)

    def rows(self, *more: str) -> Iterator[tuple[Any, ...]]:
        """Yield each URL's number, its `Visit` columns and `more`, in the order of discovery."""
        return self.store.db.execute(
            "SELECT pages.url, urls.url, outcome, detail, status, content_type, title, target.url,"
            f" referrer.url, size_bytes, {', '.join(['fetch_ms', *more])} FROM {_PAGES_WITH_URLS}"
            f" {in_order(self.run)}"
        )

    def links(self) -> Iterator[tuple[str, str, str, str, str]]:
        """Yield the source, target, text, rel and kind of each link."""
        url_of = lru_cache(1 << 20)(self.store.url)
        contents = MapContents(self.store, self.run)
        for page in contents.pages():
            for target, text, rel, kind in contents.link_list(page.links):
                yield page.url, url_of(target), text, rel, kind

    def feeds(self) -> list[SiteFeed]:
        """Return the feeds that the site advertises."""
        query = "SELECT url, title, found_on FROM site_feeds WHERE run = ? ORDER BY rowid"
        return list(map(SiteFeed._make, self.store.db.execute(query, (self.run,))))

    def details(self, outcome: Outcome) -> list[tuple[str, int]]:
        """Count the URLs that have an outcome by their detail, commonest first."""
        return self.store.db.execute(
            "SELECT detail, count(*) FROM pages WHERE run = ? AND outcome = ?"
            " AND detail IS NOT NULL GROUP BY detail ORDER BY 2 DESC, 1",
            (self.run, outcome),
        ).fetchall()

    def pages_on_both_schemes(self) -> int:
        [count] = self.store.db.execute(
            "SELECT count(*) FROM pages CROSS JOIN urls ON urls.id = pages.url"
            " CROSS JOIN urls AS secure ON secure.url = 'https' || substr(urls.url, 5)"
            " CROSS JOIN pages AS twin ON (twin.run, twin.url) = (?1, secure.id)"
            " WHERE pages.run = ?1 AND urls.url GLOB 'http:*'"
            " AND pages.outcome = ?2 AND twin.outcome = ?2",
            (self.run, Outcome.PAGE),
        ).fetchone()
        return int(count)

    def shape(self) -> tuple[int, int, int] | None:
        """Return the greatest depth, and the numbers of dead ends and of pages with no way back."""
        depth, dead_ends, no_way_back = self.store.db.execute(
            "SELECT max(depth), sum(dead_end), sum(no_way_back) FROM measures"
            " WHERE run = ? AND pagerank > 0",
            (self.run,),
        ).fetchone()
        return None if depth is None else (depth, dead_ends, no_way_back)


class EarlierMap:
    """The last map of a site, for making conditional requests and reusing unchanged pages."""

    def __init__(self, store: Store, run: int | None, with_html: bool = False) -> None:
        """With `with_html`, a page counts only if that run kept its HTML."""
        self._with_html = with_html
        self._documents = Documents(store)
        self._db = store.db
        self._url = lru_cache(100_000)(store.url)
        self.run = run

    def conditions(self, url: str) -> dict[str, str] | None:
        """Return the headers that make a request for a URL conditional, if there are any."""
        if not (found := self._find("etag, modified", url)):
            return None
        headers = zip(("If-None-Match", "If-Modified-Since"), found, strict=True)
        return {name: value for name, value in headers if value}

    def take(self, url: str) -> Visit | None:
        """Return the last visit to a URL, or None if that run has since been deleted."""
        self._db.execute("BEGIN")  # So that it cannot be deleted halfway.
        try:
            columns = "etag, modified, outcome, status, content_type, title, size_bytes"
            found = self._find(f"{columns}, content, document", url)
            if found is None:
                return None
            etag, modified, outcome, status, content_type, title, size, content, document = found
            visit = Visit(url, Outcome(outcome), None, status, content_type, title, size_bytes=size)
            visit.etag, visit.modified = etag, modified
            visit.content = self._content(content) if content else None
            if visit.content and self._with_html:
                visit.content.html = self._documents.read(document)
            return visit
        finally:
            self._db.commit()

    def _find(self, columns: str, url: str) -> tuple[Any, ...] | None:
        if not self.run:
            return None
        found: tuple[Any, ...] | None = self._db.execute(
            f"SELECT {columns} FROM pages LEFT JOIN contents ON contents.id = content"
            " WHERE run = ?1 AND url = (SELECT id FROM urls WHERE url = ?2)"
            " AND coalesce(etag, modified) IS NOT NULL AND coalesce(parser, ?3) = ?3"
            " AND (NOT ?4 OR content IS NULL OR document)",
            (self.run, url, PARSER, self._with_html),
        ).fetchone()
        return found

    def _content(self, number: int) -> PageContent:
        row = self._db.execute(
            "SELECT links, resources, jumps, anchors, spellings, description, noindex,"
            " asks_password, fingerprint, traits, signature FROM contents WHERE id = ?",
            (number,),
        ).fetchone()
        links, resources, jumps, anchors, spellings = row[:5]
        description, noindex, asks_password, fingerprint, seo_fields, signature = row[5:]
        links = self._links(links)
        return PageContent(
            links,
            list(self._links(resources)),
            self._links(jumps),
            json.loads(anchors),
            json.loads(spellings),
            description,
            bool(noindex),
            bool(asks_password),
            fingerprint,
            read_seo_fields(seo_fields),
            signature=_read_signature(signature, links.targets) if signature else None,
        )

    def _links(self, number: int | None) -> Links:
        query = "SELECT targets, labels FROM link_lists WHERE id = ?"
        targets, labels = self._db.execute(query, (number,)).fetchone() or (None, "[]")
        return Links.labelled(map(self._url, unpack(targets)), labels)


def _read_signature(packed: bytes, targets: list[str]) -> Signature:
    headline, runs, places = msgspec.msgpack.decode(packed)
    return Signature(headline, runs, dict(zip(targets, places, strict=False)))
