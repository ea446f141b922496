"""A site map's URLs, read once for all the views of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from webweft.analysis.graph import Measures
from webweft.pipelines.items import INVALID_URL, NOT_FETCHED, Outcome, Visit
from webweft.pipelines.report.templating import readable
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap


@dataclass(frozen=True, slots=True)
class MappedUrl:
    number: int
    name: str
    outcome: str  # The visit's, or "waiting".
    visit: Visit
    measures: Measures

    @property
    def folders(self) -> list[str]:
        return [] if self.visit.detail == INVALID_URL else folders_of(self.name)


class SitePages:
    """A URL on the site's main origin goes by its path, and any other by its whole self."""

    def __init__(self, stored: StoredMap, is_going: bool) -> None:
        self.stored, self.contents = stored, MapContents(stored.store, stored.run)
        rows, measures = list(stored.rows()), measures_of(stored)
        origins = Counter(_origin(row[1]) for row in rows if row[2] == Outcome.PAGE)
        self.origin = origins.most_common(1)[0][0] if origins else ""
        self.places = []
        for number, url, outcome, detail, *rest in rows:
            if not outcome and not is_going:
                outcome, detail = Outcome.SKIPPED.value, NOT_FETCHED
            visit = Visit(url, Outcome(outcome or Outcome.SKIPPED), detail, *rest)
            place = MappedUrl(number, self.name(url), outcome or "waiting", visit, measures[number])
            self.places.append(place)
        self._names = {place.name for place in self.places}

    @cached_property
    def pages(self) -> Sequence[MappedUrl]:
        return [place for place in self.places if place.outcome == Outcome.PAGE]

    @cached_property
    def rendered(self) -> set[int]:
        return {page for page, scripts in self.contents.scripts.items() if scripts["has_run"]}

    def name(self, url: str) -> str:
        is_ours = self.origin and url.startswith(f"{self.origin}/")
        return readable(url.removeprefix(self.origin) if is_ours else url)

    def without_fragment(self, name: str) -> str:
        """A route of a script app keeps its own, and so does a link that is no URL."""
        while name not in self._names and "#" in name:
            name = name.rpartition("#")[0]
        return name

    def with_names(self, text: str | None) -> str | None:
        """A remark that may mention URLs."""
        return text.replace(f" {self.origin}/", " /") if text and self.origin else text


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
