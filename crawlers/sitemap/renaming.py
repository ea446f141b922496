"""Giving other URLs to what a reply leads to."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import compress, count
from operator import itemgetter
from typing import Any

from webweft.crawlers.parsing.replies import Reading
from webweft.pipelines.items import Content

Rename = Callable[[str], str]
_TARGET = itemgetter(0)


def renamed(content: Content, rename: Rename, but_for: Container[str] = ()) -> Content:
    """`but_for` are the kinds of resource that stay as they are."""
    targets = set(map(_TARGET, content.links)).union(map(_TARGET, content.resources))
    names = {url: new for url in targets if (new := rename(url)) != url}
    if not names:
        return content

    def each(links: Sequence[Any], kept: Container[str] = ()) -> list[Any]:
        new, changed = list(links), []
        for place in compress(count(), map(names.__contains__, map(_TARGET, links))):
            if links[place][-1] not in kept:
                new[place] = (names[links[place][0]], *links[place][1:])
                changed.append(new[place])
        # A large page has few to change, and looking for their twins is quicker than hashing all.
        may_repeat = len(changed) > 3 or any(new.count(link) > 1 for link in changed)
        return list(dict.fromkeys(new)) if may_repeat else new

    spellings = {rename(url): rename(spelled) for url, spelled in content.spellings.items()}
    scripts = content.scripts
    return replace(
        content,
        scripts=scripts and scripts._replace(links=list(map(rename, scripts.links))),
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
