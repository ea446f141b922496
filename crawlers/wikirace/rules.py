"""Which pages and links a race may use, and what a user is told about its two ends."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import path_of
from webweft.crawlers.runtime.console import say
from webweft.crawlers.wikirace.mediawiki.pages import Wiki, normalize_title
from webweft.crawlers.wikirace.options import PageRef
from webweft.crawlers.wikirace.reader import FetchedPage, FetchOutcome, PageReader
from webweft.pipelines.errors import BadInput


class Exclusions:
    """The titles and prefixes that the `exclude` argument keeps a race away from."""

    def __init__(
        self, refs: Iterable[PageRef], site: str, title_of: Callable[[str], str | None]
    ) -> None:
        self.titles: list[str] = []
        title_prefixes, path_prefixes = [], []
        for ref in refs:
            if not ref.is_title:
                url = ref.url_on(site).removesuffix("*")
                path_prefixes.append(unquote(path_of(url)))
                if title := title_of(url):
                    title_prefixes.append(f"{title} " if url.endswith("_") else title)
            elif ref.text.endswith(("*", ":")):
                title_prefixes.append(unquote(ref.text).removesuffix("*").replace("_", " "))
            else:
                self.titles.append(normalize_title(ref.text))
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


@dataclass
class LinkRules:
    """Which links a race through HTML may follow, and what their pages are called."""

    scope: Scope
    wiki: Wiki | None
    exclusions: Exclusions
    ends: tuple[str, ...] = ()

    def page_at(self, url: str) -> str | None:
        """Return the canonical URL of a page, or None if the race may not visit it."""
        if url in self.ends:
            return url
        if url not in self.scope:
            return None
        if self.wiki:
            title = self.wiki.title_of(url)
            if not title or not self.wiki.may_be_article(title):
                return None
            url = self.wiki.url_of(title)
        if url in self.ends:
            return url
        if self.exclusions.excludes_url(url) or self.exclusions.excludes_title(self.name_of(url)):
            return None
        return url

    def name_of(self, url: str) -> str:
        """Return a wiki page's title, or else the last part of the path and the query."""
        if self.wiki:
            return self.wiki.title_of(url) or ""
        path, _, query = path_of(url).partition("?")
        file = PurePosixPath(unquote(path))
        file = file.parent if file.stem == "index" else file
        name = file.stem if file.suffix in (".html", ".htm", ".php") else file.name
        return normalize_title(f"{name} {query}")

    def links_of(self, fetched: FetchedPage) -> dict[str, str]:
        """Return the text of each link that the race may follow from a page, by its target."""
        if self.wiki and not fetched.is_article:
            self.wiki.learn_namespace_of(self.name_of(fetched.leads_to or fetched.url))
            return {}
        is_end = fetched.url in self.ends
        if fetched.title and not is_end and self.exclusions.excludes_title(fetched.title):
            return {}
        links: dict[str, str] = {}
        for url, text in fetched.links.items():
            if page := self.page_at(url):
                links[page] = links.get(page) or text
        return links

    async def real_url(self, fetched: FetchedPage, reader: PageReader) -> str:
        """Return a page's own URL, which may differ from the one that it was fetched at."""
        folder_page = fetched.url.removesuffix("index.html")
        twins = (end for end in self.ends if end.removesuffix("index.html") == folder_page)
        claimed = fetched.leads_to or next(twins, fetched.url)
        if self.wiki and (title := self.wiki.title_of(claimed)):
            return self.wiki.url_of(title)
        if claimed == fetched.url or not self.page_at(claimed):
            return fetched.url
        # Off a wiki, a canonical link is often loose or wrong, so see that the pages are the same.
        other = await reader.read(claimed)
        return claimed if _is_copy(fetched, other) else fetched.url


def no_such_page(name: str, near: Sequence[str], url: str | None = None) -> BadInput:
    place = f" at {url}" if url and url != name else ""
    hint = f". Similar titles: {', '.join(map(repr, near))}" if near else ""
    return BadInput(f"there is no page {name!r}{place}{hint}")


def not_an_article(name: str) -> BadInput:
    return BadInput(f"{name!r} is not an article, and a race on a wiki runs through articles only")


def note_disambiguation(name: str, marked: bool) -> None:
    if marked or name.endswith("(disambiguation)"):
        say(f"{name} is a disambiguation page. You may have meant one of the pages that it lists.")


def _folded(title: str) -> str:
    return title[:1].upper() + title[1:]  # Only the first letter's case is free on a wiki.


def _is_copy(fetched: FetchedPage, original: FetchedPage) -> bool:
    """Return whether two pages are the same, but for a few words such as a redirect notice."""
    other_links = (original.links.keys() ^ fetched.links.keys()) - {original.url, fetched.url}
    words, its_words = set(fetched.opening.split()), set(original.opening.split())
    alike = len(its_words - words) <= len(its_words) // 100 and len(words - its_words) <= 8
    if original.outcome is not FetchOutcome.PAGE or original.title != fetched.title:
        return False
    return alike and not other_links
