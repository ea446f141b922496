"""A site map's URLs and links, read once for all the views of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby
from operator import itemgetter
from urllib.parse import unquote, urlsplit

from webweft.analysis.graph import Measures
from webweft.pipelines.items import Outcome, Visit
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap

_ESCAPED_LETTERS = re.compile("(?:%[89A-F][0-9A-F])+")


@dataclass(frozen=True, slots=True)
class MappedUrl:
    number: int
    name: str
    visit: Visit
    measures: Measures


class SitePages:
    """A URL on the site's main origin goes by its path, and any other by its whole self."""

    def __init__(self, stored: StoredMap) -> None:
        self.stored = stored
        rows, measures = list(stored.rows()), measures_of(stored)
        origins = Counter(_origin(row[1]) for row in rows if row[2] == Outcome.PAGE)
        self.origin = origins.most_common(1)[0][0] if origins else ""
        self.places = [
            MappedUrl(number, self.name(url), Visit(url, Outcome(outcome), *rest), measures[number])
            for number, url, outcome, *rest in rows
            if outcome
        ]
        self.to_go = len(rows) - len(self.places)

    @cached_property
    def pages(self) -> Sequence[MappedUrl]:
        return [place for place in self.places if place.visit.outcome is Outcome.PAGE]

    def name(self, url: str) -> str:
        name = url.removeprefix(self.origin) if url.startswith(f"{self.origin}/") else url
        return _ESCAPED_LETTERS.sub(_readable, name)

    def with_names(self, text: str | None) -> str | None:
        """A remark that may mention URLs."""
        return text.replace(f" {self.origin}/", " /") if text and self.origin else text

    def links(self) -> dict[str, object]:
        """Each page's distinct targets with their first text, as places in two lists of words."""
        urls: dict[str, int] = defaultdict(count().__next__)
        texts: dict[str, int] = defaultdict(count().__next__)
        pages = [
            (urls[source], [urls[url] for url in found], [texts[text] for text in found.values()])
            for source, found in self._first_texts()
        ]
        return {"urls": list(map(self.name, urls)), "texts": list(texts), "pages": pages}

    def _first_texts(self) -> Iterator[tuple[str, dict[str, str]]]:
        for source, links in groupby(self.stored.links(), itemgetter(0)):
            found: dict[str, str] = {}
            for _, target, text, _, _ in links:
                if not found.get(target):
                    found[target] = text
            found.pop(source, None)
            yield source, found


def _readable(escaped: re.Match[str]) -> str:
    """Letters beyond ASCII are shown as an address bar shows them."""
    text = unquote(escaped[0], errors="surrogateescape")
    return text if text.isprintable() else escaped[0]


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def folders_of(name: str) -> list[str]:
    """The folders that hold a URL, outermost first.

    >>> folders_of("/a/b?c=/d"), folders_of("https://example.com/a/")
    (['/', '/a/'], ['https://example.com/', 'https://example.com/a/'])
    """
    path = name.partition("?")[0]
    start = 0 if path.startswith("/") else path.find("//") + 2
    return [path[: end + 1] for end in range(start, len(path)) if path[end] == "/"]
