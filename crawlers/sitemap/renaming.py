"""Giving other URLs to what a reply leads to."""

from collections.abc import Callable, Container
from dataclasses import replace

from webweft.crawlers.parsing.replies import Reading
from webweft.pipelines.content import Content, Links

Rename = Callable[[str], str]


def renamed(content: Content, rename: Rename, but_for: Container[str] = ()) -> Content:
    """`but_for` are the kinds of resource that stay as they are."""
    targets = {*content.links.targets, *(link[0] for link in content.resources)}
    names = {url: new for url in targets if (new := rename(url)) != url}
    if not names:
        return content

    def each(links: Links) -> Links:
        new = replace(links, targets=list(map(names.get, links.targets, links.targets)))
        may_repeat = len(set(new.targets)) < len(links.targets)
        return Links.of(dict.fromkeys(new)) if may_repeat else new

    resources = (
        (url if kind in but_for else names.get(url, url), text, rel, kind)
        for url, text, rel, kind in content.resources
    )
    spellings = {rename(url): rename(spelled) for url, spelled in content.spellings.items()}
    scripts = content.scripts
    return replace(
        content,
        scripts=scripts and scripts._replace(links=list(map(rename, scripts.links))),
        links=each(content.links),
        jumps=each(content.jumps),
        resources=list(dict.fromkeys(resources)),
        spellings=spellings | content.spellings,
    )


def rename_links(reading: Reading, rename: Rename, but_for: Container[str] = ()) -> None:
    if content := reading.visit.content:
        reading.visit.content = renamed(content, rename, but_for)
