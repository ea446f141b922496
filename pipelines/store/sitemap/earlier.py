"""The last map of a site, for asking whether each page has changed and reusing it if not."""

import json
from functools import cache
from typing import Any

from webweft.pipelines.items import PARSER, Content, Outcome, Visit
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.sitemap.contents import MapContents, read_traits


class EarlierMap:
    def __init__(self, store: Store, run: int | None) -> None:
        self._db = store.db
        self._contents = MapContents(store, run or 0)
        self._url = cache(store.url)
        # A trap is known by its pages' text, which a 304 does not bring.
        rows = self._db.execute(
            "SELECT urls.url, etag, modified, pages.id FROM pages JOIN urls ON urls.id = pages.url"
            " LEFT JOIN contents ON contents.id = content"
            " WHERE run = ?1 AND coalesce(etag, modified) IS NOT NULL AND coalesce(parser, ?2) = ?2"
            " AND NOT EXISTS (SELECT 1 FROM pages WHERE run = ?1 AND detail LIKE 'trap:%')",
            (run, PARSER),
        )
        self._known: dict[str, tuple[str | None, str | None, int]] = {
            url: (etag, modified, row) for url, etag, modified, row in rows
        }

    def conditions(self, url: str) -> dict[str, str] | None:
        """The headers that make a request for a URL conditional."""
        if url not in self._known:
            return None
        etag, modified, _ = self._known[url]
        headers = {"If-None-Match": etag, "If-Modified-Since": modified}
        return {name: value for name, value in headers.items() if value}

    def take(self, url: str) -> Visit | None:
        """What was found last time, or None if that run has since been deleted."""
        etag, modified, row = self._known.pop(url)
        self._db.execute("BEGIN")  # So that it cannot be deleted halfway.
        try:
            found = self._db.execute(
                "SELECT outcome, status, content_type, title, size_bytes, content FROM pages"
                " WHERE id = ? AND run = ?",
                (row, self._contents.run),
            ).fetchone()
            if found is None:
                return None
            outcome, status, content_type, title, size, content = found
            visit = Visit(url, Outcome(outcome), None, status, content_type, title, size_bytes=size)
            visit.etag, visit.modified = etag, modified
            visit.content = self._content(content) if content else None
            return visit
        finally:
            self._db.commit()

    def _content(self, number: int) -> Content:
        links, resources, jumps, description, noindex, password, fingerprint, spellings, anchors = (
            self._db.execute("SELECT * FROM contents WHERE id = ?", (number,)).fetchone()[2:11]
        )
        query = "SELECT traits FROM contents WHERE id = ?"
        return Content(
            self._links(links),
            self._links(resources),
            self._links(jumps),
            json.loads(anchors),
            json.loads(spellings),
            description,
            bool(noindex),
            bool(password),
            fingerprint,
            read_traits(*self._db.execute(query, (number,)).fetchone()),
        )

    def _links(self, number: int | None) -> list[Any]:
        links = self._contents.link_list(number)
        return list(zip(map(self._url, links.targets), *links.columns, strict=True))
