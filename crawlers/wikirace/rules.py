"""Which links of a site a race in HTML may take, and what they are called."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import path_of
from webweft.crawlers.wikirace.exclusions import Exclusions
from webweft.crawlers.wikirace.mediawiki.pages import Wiki, tidy
from webweft.crawlers.wikirace.reader import Kind, Reader, Reply


@dataclass
class LinkRules:
    scope: Scope
    wiki: Wiki | None
    exclusions: Exclusions
    ends: tuple[str, ...] = ()

    def page_at(self, url: str) -> str | None:
        """The one name of a page that the race may visit, or None."""
        if url in self.ends:
            return url
        if url not in self.scope:
            return None
        if self.wiki:
            title = self.wiki.title_of(url)
            if not title or not self.wiki.may_be_article(title):
                return None
            url = self.wiki.url_of(title)
        barred = self.exclusions.excludes_url(url) or self.exclusions.excludes_title(
            self.name_of(url)
        )
        return None if barred and url not in self.ends else url

    def name_of(self, url: str) -> str:
        """A wiki page's title, or else the last part of its path and its query."""
        if self.wiki:
            return self.wiki.title_of(url) or ""
        path, _, query = path_of(url).partition("?")
        file = PurePosixPath(unquote(path))
        file = file.parent if file.stem == "index" else file
        name = file.stem if file.suffix in (".html", ".htm", ".php") else file.name
        return tidy(f"{name} {query}")

    def links_of(self, reply: Reply) -> dict[str, str]:
        if self.wiki and not reply.is_article:
            self.wiki.learn_namespace_of(self.name_of(reply.leads_to or reply.url))
            return {}
        if (
            reply.title
            and reply.url not in self.ends
            and self.exclusions.excludes_title(reply.title)
        ):
            return {}
        links: dict[str, str] = {}
        for url, text in reply.links.items():
            if page := self.page_at(url):
                links[page] = links.get(page) or text
        return links

    async def real_url(self, reply: Reply, reader: Reader) -> str:
        """A page's own URL, which may not be the one that has just answered with it."""
        folder_page = reply.url.removesuffix("index.html")
        twins = (end for end in self.ends if end.removesuffix("index.html") == folder_page)
        claimed = reply.leads_to or next(twins, reply.url)
        if self.wiki and (title := self.wiki.title_of(claimed)):
            return self.wiki.url_of(title)
        if claimed == reply.url or not self.page_at(claimed):
            return reply.url
        # Off a wiki, a canonical link is often loose or wrong, so see that the pages are the same.
        other = await reader.read(claimed)
        return claimed if _is_copy(reply, other) else reply.url


def _is_copy(reply: Reply, original: Reply) -> bool:
    """A copy may add a few words, such as "Redirected from"."""
    links = (original.links.keys() ^ reply.links.keys()) - {original.url, reply.url}
    words, its_words = set(reply.opening.split()), set(original.opening.split())
    alike = len(its_words - words) <= len(its_words) // 100 and len(words - its_words) <= 8
    return original.kind is Kind.PAGE and original.title == reply.title and not links and alike
