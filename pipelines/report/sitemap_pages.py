"""A site map's URLs, read once for all the views of it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from webweft.pipelines.items import INVALID_URL, NOT_FETCHED
from webweft.pipelines.report.scratch_tables import ScratchTables
from webweft.pipelines.report.templating import readable
from webweft.pipelines.store.sitemap.contents import in_order
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap

_KEYS = (
    "number url kind outcome detail status bytes title depth from_pages redirect type"
    " milliseconds scripts folder"
)


class SitePages:
    """Fills the table `urls`. The arrays are by a URL's number in the store.

    A URL on the site's main origin goes by its path, and any other by its whole self.
    """

    def __init__(self, stored: StoredMap, is_going: bool, scratch: ScratchTables) -> None:
        self.stored, self.scratch = stored, scratch
        [size] = stored.store.db.execute("SELECT coalesce(max(id), 0) + 1 FROM urls").fetchone()
        self.ids = np.zeros(size, np.int32)  # In `urls`, or 0.
        self.depths = np.full(size, -1, np.int32)
        self.redirects = np.zeros(size, np.int32)
        self.origin = self._main_origin()
        self.outcomes: Counter[str] = Counter()
        self._routes: set[str] = set()
        self.size = scratch.fill("urls", _KEYS, self._rows(is_going))
        self.rendered: int = scratch.value("SELECT count(scripts) FROM urls")

    def of_run(self, query: str) -> Iterator[tuple[Any, ...]]:
        """Rows of the store. ?1 is the run."""
        return self.stored.store.db.execute(query, (self.stored.run,))

    def name(self, url: str) -> str:
        is_ours = self.origin and url.startswith(f"{self.origin}/")
        return readable(url[len(self.origin) :] if is_ours else url)

    def without_fragment(self, name: str) -> str:
        """A route of a script app keeps its own, and so does a link that is no URL."""
        while "#" in name and name not in self._routes:
            name = name.rpartition("#")[0]
        return name

    def with_names(self, text: str | None) -> str | None:
        """A remark that may mention URLs."""
        return text.replace(f" {self.origin}/", " /") if text and self.origin else text

    def way_from(self, url: int) -> set[int]:
        """The URL, and each that it redirects to."""
        way: set[int] = set()
        while url and url not in way:
            way.add(url)
            url = self.redirects.item(url)
        return way

    def _main_origin(self) -> str:
        rows = self.of_run(
            "SELECT urls.url FROM pages JOIN urls ON urls.id = pages.url"
            " WHERE run = ?1 AND outcome = 'page'"
        )
        origins = Counter("/".join(url.split("/", 3)[:3]) for [url] in rows)
        parts = urlsplit(origins.most_common(1)[0][0] if origins else "")
        return parts.scheme and f"{parts.scheme}://{parts.netloc}"

    def _rows(self, is_going: bool) -> Iterator[tuple[Any, ...]]:
        measures, inlinks = measures_of(self.stored).table, np.zeros_like(self.ids)
        self.depths[measures["url"]], inlinks[measures["url"]] = (
            measures["depth"],
            measures["inlinks"],
        )
        rows = self.stored.store.db.execute(
            "SELECT pages.url, urls.url, outcome, detail, status, size_bytes, title, redirect_to,"
            " target.url, content_type, fetch_ms,"
            " CASE WHEN json_extract(scripts, '$.has_run') THEN 'rendered' END"
            " FROM pages JOIN urls ON urls.id = pages.url"
            " LEFT JOIN urls AS target ON target.id = redirect_to"
            f" LEFT JOIN contents ON contents.id = content {in_order(self.stored.run)}"
        )
        for place, row in enumerate(rows, 1):
            number, url, outcome, detail, status, size, title, onward, target, *rest = row
            name, depth = self.name(url), self.depths.item(number)
            # The pages that link to a redirect count for where it lands.
            from_pages = None if outcome == "redirect" else inlinks.item(number)
            if not outcome:
                outcome, detail = ("waiting", detail) if is_going else ("skipped", NOT_FETCHED)
            self.outcomes[outcome] += 1
            self.ids[number] = place
            if onward:
                self.redirects[number], target = onward, self.name(target)
            if "#" in name:
                self._routes.add(name)
            folder = None if detail == INVALID_URL else folder_of(name)
            reply = outcome, detail, status, size, title, None if depth < 0 else depth
            yield number, name, None, *reply, from_pages, target, *rest, folder


def folder_of(name: str) -> str | None:
    """
    >>> folder_of("/a/b?c=/d"), folder_of("https://example.com/a/"), folder_of("https://x")
    ('/a/', 'https://example.com/a/', None)
    """
    path = name.partition("?")[0]
    return path[: path.rfind("/", _start_of(path)) + 1] or None


def folders_of(name: str) -> list[str]:
    """The folders that hold a URL, outermost first.

    >>> folders_of("/a/b?c=/d"), folders_of("https://example.com/a/")
    (['/', '/a/'], ['https://example.com/', 'https://example.com/a/'])
    """
    path, folders = name.partition("?")[0], []
    end = _start_of(path)
    while end := path.find("/", end) + 1:
        folders.append(path[:end])
    return folders


def _start_of(path: str) -> int:
    return 0 if path.startswith("/") else path.find("//") + 2
