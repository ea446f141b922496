"""Writing a list of feeds as OPML 2.0."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

Folder = tuple[str, ...]


class Outline(NamedTuple):
    url: str
    title: str
    site: str | None
    folders: Sequence[Folder] = ()


def opml_of(feeds: Iterable[Outline]) -> bytes:
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = "Feeds"
    nodes: dict[Folder, ElementTree.Element] = {(): ElementTree.SubElement(root, "body")}

    def node_of(folder: Folder) -> ElementTree.Element:
        if folder not in nodes:
            nodes[folder] = ElementTree.SubElement(node_of(folder[:-1]), "outline", text=folder[-1])
        return nodes[folder]

    for feed in feeds:
        title = feed.title or feed.url
        attributes = {"type": "rss", "text": title, "title": title, "xmlUrl": feed.url}
        if feed.site:
            attributes["htmlUrl"] = feed.site
        for folder in feed.folders or [()]:
            ElementTree.SubElement(node_of(folder), "outline", attributes)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True)) + b"\n"
