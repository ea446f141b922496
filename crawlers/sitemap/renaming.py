"""Giving other URLs to what a reply leads to."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from webweft.crawlers.parsing.replies import Reading
from webweft.pipelines.items import Content

Rename = Callable[[str], str]


def targets_in(content: Content) -> dict[str, None]:
    return dict.fromkeys(map(itemgetter(0), (*content.links, *content.resources)))


def renamed(content: Content, rename: Rename, but_for: Container[str] = ()) -> Content:
    """`but_for` are the kinds of resource that stay as they are."""
    names = {url: new for url in targets_in(content) if (new := rename(url)) != url}
    if not names:
        return content

    def each(links: Sequence[Any], kept: Container[str] = ()) -> list[Any]:
        new = [
            (names[link[0]], *link[1:]) if link[0] in names and link[-1] not in kept else link
            for link in links
        ]
        return list(dict.fromkeys(new))

    spellings = {rename(url): rename(spelled) for url, spelled in content.spellings.items()}
    return replace(
        content,
        links=each(content.links),
        jumps=each(content.jumps),
        resources=each(content.resources, but_for),
        spellings=spellings | content.spellings,
    )


def rename_links(reading: Reading, rename: Rename, but_for: Container[str] = ()) -> None:
    if content := reading.visit.content:
        reading.visit.content = renamed(content, rename, but_for)
    if page := reading.page:
        page.request_urls = {rename(url): rename(to) for url, to in page.request_urls.items()}
