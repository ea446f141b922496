"""Writing entries as an Atom feed (RFC 4287), which any feed reader can show."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from html import escape
from typing import IO
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import turbohtml
from turbohtml.clean import OnDisallowed, Policy, sanitize

from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.masking import HIDDEN

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WEB = re.compile("https?://", re.IGNORECASE)
_POLICY = replace(
    Policy.relaxed(),
    url_schemes=frozenset({"http", "https", "mailto"}),
    allow_relative_urls=False,  # Any that is left had nothing to be resolved against.
    on_disallowed_tag=OnDisallowed.STRIP,
    remove_with_content=frozenset({"script", "style", "template", "iframe", "svg", "title"}),
)


Mask = Callable[[str], str]


def write_atom(
    file: IO[bytes],
    title: str,
    updated: float,
    entries: Iterable[Entry],
    mask_for: Callable[[str], Mask],
) -> int:
    """Write a feed, whose id follows from its title. Return the number of entries.

    `mask_for` takes a feed's URL, and returns a function that hides its secrets in any text.
    """
    head = Element("feed")
    _add(head, "id", _urn(title))
    _add(head, "title", title)
    _add(head, "updated", iso_time(updated))
    _add(head, "generator", "webweft")
    file.write(b'<?xml version="1.0" encoding="utf-8"?>\n')
    file.write(b'<feed xmlns="http://www.w3.org/2005/Atom">\n')
    file.writelines(map(_as_xml, head))
    count = 0
    for entry in entries:
        file.write(_as_xml(_element_of(entry, mask_for(entry.feed))))
        count += 1
    file.write(b"</feed>\n")
    return count


def _element_of(entry: Entry, mask: Mask) -> Element:
    feed_url = mask(entry.feed)
    source_name = entry.feed_title or feed_url
    element = Element("entry")
    _add(element, "id", _entry_id(entry))
    _add(element, "title", entry.title or "(no title)")
    _add(element, "updated", iso_time(entry.time))
    if entry.published:
        _add(element, "published", entry.published)
    for name in (entry.author or source_name).split(" | "):
        _add(SubElement(element, "author"), "name", name)
    link = entry.url if entry.url and _WEB.match(entry.url) else None
    if link:
        SubElement(element, "link", rel="alternate", href=link)
    for url, media_type, size in entry.enclosures:
        if _WEB.match(url):
            known = {"type": media_type, "length": size}
            attributes = {name: str(value) for name, value in known.items() if value}
            SubElement(element, "link", attributes, rel="enclosure", href=url)
    for label in entry.labels:
        SubElement(element, "category", term=label)
    source = SubElement(element, "source")
    _add(source, "title", source_name)
    if HIDDEN not in feed_url:
        SubElement(source, "link", rel="self", href=feed_url)
    if entry.summary:
        _add(element, "summary", entry.summary)
    _add(element, "content", _safe_html(entry, link or feed_url), type="html")
    for node in element.iter():
        node.text = node.text and mask(node.text)
        node.attrib = {name: mask(value) for name, value in node.items()}
    return element


def _entry_id(entry: Entry) -> str:
    """Return an id made of what the feed said, so that every store gives the entry the same one.

    The feed's own id will not do by itself, since it need not be unique, or a URI.
    """
    feed = entry.feed.partition("://")[2]  # A move to https changes no id.
    return _urn(feed, entry.id, entry.url, entry.title, entry.published or entry.summary)


def _safe_html(entry: Entry, base: str) -> str:
    if not entry.content_html:
        return "".join(f"<p>{escape(line)}</p>" for line in (entry.content or "").splitlines())
    tree = turbohtml.parse_fragment(entry.content_html)
    tree.resolve_links(base)
    # A character that was removed afterwards could join two harmless pieces into markup.
    return sanitize(_NOT_IN_XML.sub("", tree.inner_html), _POLICY)


def _urn(*parts: str | None) -> str:
    return uuid5(NAMESPACE_URL, f"webweft:{json.dumps(parts)}").urn


def _add(parent: Element, tag: str, text: str, **attributes: str) -> None:
    SubElement(parent, tag, attributes).text = text


def _as_xml(element: Element) -> bytes:
    return f"{_NOT_IN_XML.sub('', tostring(element, 'unicode'))}\n".encode()
