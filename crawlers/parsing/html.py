"""An HTML document, the links that a visitor can follow from it, and the URLs in its CSS."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import tinycss2
from tinycss2.bytes import decode_stylesheet_bytes
from turbohtml import Document, Element, Namespace, Node
from w3lib.encoding import resolve_encoding

from webweft.crawlers.parsing.headers import PageHeaders, header_text
from webweft.crawlers.parsing.markup import PARSER_DEPTH, parse_html
from webweft.crawlers.parsing.text import MAX_TEXT, clean_text
from webweft.crawlers.parsing.urls import CODE_SCHEMES, WEB, Targets, resolve, target_of
from webweft.pipelines.content import ACTION, Link

_REFRESH = re.compile(r"(?is)\s*[\d.]+(?:[;,\s]\s*[;,]?\s*(?:url\s*=\s*)?(.*))?")
# With these, Rails, Turbo, Laravel, Yii and htmx make a link send something other than GET.
_ACTING = ("hx-post", "hx-put", "hx-patch", "hx-delete", "data-turbo-confirm")
_METHODS = ("data-method", "data-turbo-method")
_WRITING = ("post", "put", "patch", "delete")
_MARKED_ANCHORS = f"a:is([rel], [{'], ['.join(_ACTING + _METHODS)}])"
_JUMPING_KINDS = ("a", ACTION, "area")

Jump: TypeAlias = tuple[str | None, str, str]
"""The target, fragment and text of a link to a fragment. None is the page itself."""


class HtmlDocument:
    """A page's tree, with what it takes to resolve the URLs in it."""

    def __init__(self, tree: Document, url: str) -> None:
        for template in tree.find_all("template"):
            if template.namespace is Namespace.HTML:
                template.clear()  # Its content is no part of the page until a script copies it.
        self.tree = tree
        self.url = url
        self.codec = _url_codec(tree)
        self.base = self._base_url()

    @property
    def title(self) -> str | None:
        title = self.tree.select_one("title:not(svg *)")
        return (clean_text(title.text) or None) if title else None

    def first_url(self, selector: str) -> str | None:
        """Return the web URL in the `href` of the first element that matches a selector."""
        element = self.tree.select_one(f"{selector}[href]")
        target = element and target_of(self.base, element.attr("href") or "", "utf-8")
        return target[0] if target and target[1].startswith(WEB) else None

    def _base_url(self) -> str:
        element = self.tree.select_one("base[href]")
        if not element:
            return self.url
        try:
            base = resolve(self.url, element.attr("href") or "", self.codec).partition("#")[0]
        except ValueError:
            return self.url
        return self.url if base.startswith(CODE_SCHEMES) else base


def read_html(body: bytes, url: str, headers: PageHeaders) -> HtmlDocument:
    """Parse a response's body. Raises `TooComplex`."""
    return HtmlDocument(parse_html(body, headers.get(b"Content-Type")), url)


def _url_codec(tree: Document) -> str:
    """Return the codec in which browsers write the queries and forms of this page."""
    codec = resolve_encoding(tree.encoding or "")
    return codec if codec and not codec.startswith("utf-") else "utf-8"


class PageLinks(NamedTuple):
    links: list[Link]
    jumps: list[Jump]
    hrefs: list[str]  # As they are written, up to and including any "#".
    request_urls: dict[str, str]  # How each target was first spelled, or "" if it is invalid.


def links_in(document: HtmlDocument, headers: PageHeaders) -> PageLinks:
    """Return a page's anchors, image map areas, frames and refreshes."""
    return resolve_links(document, [*anchors_in(document.tree), *_other_links(document, headers)])


def anchors_in(node: Node) -> list[Link]:
    """Return the distinct `<a>` links below a node, with their hrefs and texts as written."""
    # This loop and the next run for every link of a site, so the parser finds the rare cases.
    marked = {anchor: _rel_and_kind(anchor) for anchor in node.select(_MARKED_ANCHORS)}
    links: dict[Link, None] = {}
    for anchor in node.find_all("a"):
        href = anchor.attr("href")
        if not href:
            href = anchor.attr("xlink:href", href)
        if href is not None:
            rel, kind = marked.get(anchor, ("", "a"))
            links[href, anchor.text.strip() or _label_of(anchor), rel, kind] = None
    return list(links)


def resolve_links(document: HtmlDocument, written: list[Link]) -> PageLinks:
    """Turn links as they are written into links to URLs, without repeats."""
    targets = Targets(document.base, document.url, document.codec)
    links: dict[Link, None] = {}
    jumps: dict[Jump, None] = {}
    for href, text, rel, kind in written:
        if "  " in text or len(text) > MAX_TEXT or not text.isprintable():
            text = clean_text(text)
        if "#" not in href or kind not in _JUMPING_KINDS:
            if target := targets[href]:
                links[target[0], text, rel, kind] = None
            continue
        path, _, fragment = href.partition("#")
        # The mark stays, or a space before it would be trimmed. Stored fingerprints hash these.
        if target := targets[href if kind == "area" else path + "#"]:
            links[target[0], text, rel, kind] = None
            jumps[target[0], fragment, text] = None
        elif not path.strip():
            jumps[None, fragment, text] = None
    request_urls: dict[str, str] = {}
    for url, request_url in filter(None, targets.values()):
        request_urls.setdefault(url, request_url)
    return PageLinks(list(links), list(jumps), list(targets), request_urls)


def _rel_of(element: Element) -> str:
    return clean_text((element.attr("rel") or "").lower())


def _rel_and_kind(anchor: Element) -> tuple[str, str]:
    is_acting = any(anchor.attr(name) is not None for name in _ACTING)
    is_writing = any((anchor.attr(name) or "").lower() in _WRITING for name in _METHODS)
    return _rel_of(anchor), ACTION if is_acting or is_writing else "a"


def _label_of(anchor: Element) -> str:
    """Return what stands for the text of a link that has none."""
    image = anchor.select_one("img[alt]")
    if label := (image and image.attr("alt")) or anchor.attr("aria-label") or anchor.attr("title"):
        return label.strip()
    # Unclosed tags can put a whole list this deep, and a link's text tells whether it acts.
    following = anchor.next_sibling
    if following and not len(anchor) and len(list(anchor.ancestors)) >= PARSER_DEPTH:
        return _text_from(following)
    return ""


def _text_from(start: Node) -> str:
    """Return the first text in a few siblings, such as the empty `<b>` and the text after it."""
    node: Node | None = start
    for _ in range(5):
        if node and not node.text.strip():
            node = node.next_sibling
    return node.text.strip() if node else ""


def _other_links(document: HtmlDocument, headers: PageHeaders) -> Iterator[Link]:
    for tag, url_attribute, text_attribute in (
        ("area", "href", "alt"),
        ("frame", "src", "title"),
        ("iframe", "src", "title"),
    ):
        for element in document.tree.find_all(tag):
            if href := element.attr(url_attribute):
                yield href, (element.attr(text_attribute) or "").strip(), _rel_of(element), tag
    metas = document.tree.select("meta[http-equiv=refresh i]")
    refreshes = [meta.attr("content") or "" for meta in metas]
    refreshes += map(header_text, headers.getlist(b"Refresh"))
    for href in filter(None, map(_refresh_href, refreshes)):
        yield href, "", "", "refresh"


def refresh_keeps_fragment(tree: Document) -> bool | None:
    """Return whether a visitor's fragment outlasts a page's refresh, or None if that is unknown.

    A browser drops it, unless a script gets there first and passes it on.
    """
    metas = tree.select("meta[http-equiv=refresh i]")
    if not metas or any("#" in (meta.attr("content") or "") for meta in metas):
        return None
    scripts = tree.find_all("script")
    if any(".hash" in script.text for script in scripts):
        return True
    return None if any(script.attr("src") for script in scripts) else False


def _refresh_href(content: str) -> str | None:
    """Return the URL that a refresh names, as it is written.

    >>> [_refresh_href(text) for text in ("30", "0; URL='/a b' c", "1,next.html", "soon; url=/a")]
    [None, '/a b', 'next.html', None]
    """
    match = _REFRESH.fullmatch(content)
    href = match[1] if match else None
    if href and href[0] in "'\"":
        return href[1:].partition(href[0])[0]
    return href


def stylesheet_text(body: bytes) -> str:
    """Decode a stylesheet by its byte order mark or its `@charset`, or else as UTF-8."""
    return str(decode_stylesheet_bytes(body)[0])


@lru_cache(maxsize=16)  # Pages share their inline styles.
def references_in(css: str) -> list[tuple[str, str]]:
    """Return each URL of some CSS as written, and whether it is a stylesheet, a font or an img.

    >>> references_in('@import "a.css"; @namespace url(n); /* url(b) */ p { background: url(c) }')
    [('a.css', 'stylesheet'), ('c', 'img')]
    >>> references_in('@font-face { src: url("f?#iefix") } p { content: "url(x)"; fill: url(#y) }')
    [('f?#iefix', 'font')]
    """
    found = _urls_in_tokens(tinycss2.parse_component_value_list(css, skip_comments=True))
    return [(url, kind) for url, kind in dict.fromkeys(found) if url.strip()[:1] not in ("", "#")]


def _urls_in_tokens(top: list[Any]) -> Iterator[tuple[str, str]]:
    blocks = [(top, "img", False)]  # Tokens, the kind of their URLs, and whether strings are URLs.
    for tokens, kind, strings in blocks:  # The list grows as it is walked.
        rule = ""
        for token in tokens:
            if token.type == "at-keyword":
                rule = token.lower_value
            elif token == ";":
                rule = ""
            elif token.type == "{} block":
                blocks.append((token.content, "font" if rule == "font-face" else kind, False))
                rule = ""
            elif rule not in ("", "import"):
                continue  # The URLs of @namespace, @supports and @document are not fetched.
            elif token.type == "url" or (token.type == "string" and (strings or rule)):
                yield token.value, "stylesheet" if rule else kind
            elif token.type == "function":
                is_url = token.lower_name == "url" or token.lower_name.endswith("image-set")
                if is_url or not rule:
                    blocks.append((token.arguments, "stylesheet" if rule else kind, is_url))
