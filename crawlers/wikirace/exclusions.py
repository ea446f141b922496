"""The pages that a race must keep off."""

from collections.abc import Callable, Iterable
from urllib.parse import unquote

from webweft.crawlers.parsing.urls import path_of
from webweft.crawlers.wikirace.mediawiki.pages import tidy
from webweft.crawlers.wikirace.options import Place


class Exclusions:
    def __init__(
        self, places: Iterable[Place], site: str, title_of: Callable[[str], str | None]
    ) -> None:
        self.titles: list[str] = []
        title_prefixes, path_prefixes = [], []
        for place in places:
            if not place.is_title:
                url = place.url_on(site).removesuffix("*")
                path_prefixes.append(unquote(path_of(url)))
                if title := title_of(url):
                    title_prefixes.append(title + " " * url.endswith("_"))
            elif place.text.endswith(("*", ":")):
                title_prefixes.append(unquote(place.text).removesuffix("*").replace("_", " "))
            else:
                self.titles.append(tidy(place.text))
        self._title_prefixes = tuple(map(_folded, title_prefixes))
        self._path_prefixes = tuple(path_prefixes)
        self._exact = set(map(_folded, self.titles))

    def add_title(self, title: str) -> None:
        self._exact.add(_folded(title))

    def excludes_title(self, title: str) -> bool:
        title = _folded(title)
        return title in self._exact or title.startswith(self._title_prefixes)

    def excludes_url(self, url: str) -> bool:
        return bool(self._path_prefixes) and unquote(path_of(url)).startswith(self._path_prefixes)


def _folded(title: str) -> str:
    return title[:1].upper() + title[1:]  # Only the first letter's case is free on a wiki.
