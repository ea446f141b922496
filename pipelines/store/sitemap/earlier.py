"""The last map of a site, for asking whether each page has changed and reusing it if not."""

import json
from functools import lru_cache
from typing import Any

from webweft.pipelines.content import PARSER, Content, Links
from webweft.pipelines.items import Outcome, Visit
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.sitemap.contents import read_traits, unpack


class EarlierMap:
    def __init__(self, store: Store, run: int | None) -> None:
        self._db = store.db
        self._url = lru_cache(100_000)(store.url)
        # A trap is known by its pages' text, which a 304 does not bring.
        has_trap = "SELECT 1 FROM pages WHERE run = ? AND detail LIKE 'trap:%'"
        self.run = None if self._db.execute(has_trap, (run,)).fetchone() else run

    def conditions(self, url: str) -> dict[str, str] | None:
        """The headers that make a request for a URL conditional."""
        if not (found := self._find("etag, modified", url)):
            return None
        headers = zip(("If-None-Match", "If-Modified-Since"), found, strict=True)
        return {name: value for name, value in headers if value}

    def take(self, url: str) -> Visit | None:
        """What was found last time, or None if that run has since been deleted."""
        self._db.execute("BEGIN")  # So that it cannot be deleted halfway.
        try:
            columns = "etag, modified, outcome, status, content_type, title, size_bytes, content"
            found = self._find(columns, url)
            if found is None:
                return None
            etag, modified, outcome, status, content_type, title, size, content = found
            visit = Visit(url, Outcome(outcome), None, status, content_type, title, size_bytes=size)
            visit.etag, visit.modified = etag, modified
            visit.content = self._content(content) if content else None
            return visit
        finally:
            self._db.commit()

    def _find(self, columns: str, url: str) -> tuple[Any, ...] | None:
        if not self.run:
            return None
        found: tuple[Any, ...] | None = self._db.execute(
            f"SELECT {columns} FROM pages LEFT JOIN contents ON contents.id = content"
            " WHERE run = ?1 AND url = (SELECT id FROM urls WHERE url = ?2)"
            " AND coalesce(etag, modified) IS NOT NULL AND coalesce(parser, ?3) = ?3",
            (self.run, url, PARSER),
        ).fetchone()
        return found

    def _content(self, number: int) -> Content:
        links, resources, jumps, description, noindex, password, fingerprint, spellings, anchors = (
            self._db.execute("SELECT * FROM contents WHERE id = ?", (number,)).fetchone()[2:11]
        )
        query = "SELECT traits FROM contents WHERE id = ?"
        return Content(
            self._links(links),
            list(self._links(resources)),
            self._links(jumps),
            json.loads(anchors),
            json.loads(spellings),
            description,
            bool(noindex),
            bool(password),
            fingerprint,
            read_traits(*self._db.execute(query, (number,)).fetchone()),
        )

    def _links(self, number: int | None) -> Links:
        query = "SELECT targets, labels FROM link_lists WHERE id = ?"
        targets, labels = self._db.execute(query, (number,)).fetchone() or (None, "[]")
        return Links.labelled(map(self._url, unpack(targets)), labels)
