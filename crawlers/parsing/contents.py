"""What an audit needs to know of a page, beside its links."""

import hashlib
from typing import NamedTuple

from scrapy.http import Response

from webweft.crawlers.parsing.directives import is_noindex, other_versions
from webweft.crawlers.parsing.pages import Page
from webweft.crawlers.parsing.resources import images_of, other_resources
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import WEB
from webweft.pipelines.audit.fragments import leads_somewhere
from webweft.pipelines.items import Content, Link

SHORT_TEXT = 4000  # Characters, with the page's indentation.


class Excerpt(NamedTuple):
    """What tells a page from an error, a login form or a challenge. It is in lower case."""

    headline: str  # The title and the main headings.
    short_text: str | None  # All the text, if there is little.


def content_of(page: Page, url: str, response: Response) -> tuple[Content, Excerpt]:
    """`url` is the page's identity. This takes the scripts out of the page's tree."""
    tree, elements = page.tree, page.elements
    images = list(images_of(page))
    written = [
        *other_versions(page, response.headers),
        *other_resources(page, response.body),
        *images,
    ]
    targets = page.resolve([link[0] for link in written])
    resources = {
        (found[0], text, rel, kind): found[1]
        for href, text, rel, kind in written
        if (found := targets[href]) and (found[1].startswith(WEB) or not found[1])
        if kind != "link" or found[0] not in page.request_urls  # Or it is checked as a link.
    }
    spellings = page.request_urls | {link[0]: spelled for link, spelled in resources.items()}
    descriptions = (
        clean_text(meta.get("content") or "")
        for meta in elements.metas
        if (meta.get("name") or "").lower() == "description"
    )
    for node in elements["script"]:
        node.decompose()  # Its text is no part of the content, and often differs on each visit.
    anchors = dict.fromkeys([node.id or "" for node in tree.css("[id]")] + page.anchor_names)
    text = tree.body.text_lexbor().strip() if tree.body else ""
    content = Content(
        links=page.links,
        resources=list(resources),
        jumps=[
            (target or url, fragment, text)
            for target, fragment, text in page.jumps()
            if target or not (fragment in anchors or leads_somewhere(fragment, anchors))
        ],
        anchors=list(anchors),
        spellings={key: spelled for key, spelled in spellings.items() if key != spelled},
        description=next(filter(None, descriptions), None),
        noindex=is_noindex(page, response.headers),
        asks_password=any(
            (node.attributes.get("type") or "").lower() == "password" for node in elements["input"]
        ),
        fingerprint=_fingerprint(page, text, images),
    )
    headings = [page.title or "", *(node.text_lexbor() for node in elements["h1"][:3])]
    short_text = lowered(text) if len(text) <= SHORT_TEXT else None
    return content, Excerpt(lowered(clean_text(" | ".join(headings))), short_text)


def lowered(text: str) -> str:
    return text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _fingerprint(page: Page, text: str, images: list[Link]) -> str:
    """Equal for pages with the same text, links and images, whatever their heads hold."""
    # Pages that scripts fill in are all empty, and only their titles tell them apart.
    parts = [text or page.title or page.url, *page.hrefs, *(image[0] for image in images)]
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:24]
