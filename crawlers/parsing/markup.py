"""From bytes to an HTML tree, within the limits that keep a page's time and memory in bounds."""

import re

from frostwork import encoding
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from webweft.crawlers.parsing.headers import media_type
from webweft.crawlers.parsing.nesting import MAX_NESTING, is_nested_too_deeply

MAX_ELEMENTS = 1_000_000
MAX_LINKS = 200_000

_CHARSET = re.compile(rb"charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)
_SELF_CLOSED_RAW_TEXT = re.compile(rb"<(script|style|title|textarea|iframe)\b([^<>]*)/>")


class TooComplex(Exception):
    """The message names the limit that the document is past."""


def parse_body(body: bytes, url: str, content_type: bytes | None) -> tuple[LexborHTMLParser, str]:
    """The tree, and the codec in which the page's links are to be read."""
    declared = _CHARSET.search(content_type or b"")
    label = encoding.detect_encoding(body, declared and declared[1].decode(), url=url)
    if label != "UTF-8":
        body = encoding.decode(body, label).encode()
    if media_type(content_type) == "application/xhtml+xml":
        # In XML these close themselves. In HTML they would swallow the rest of the page.
        body = _SELF_CLOSED_RAW_TEXT.sub(rb"<\1\2></\1>", body)
    return parse_html(body), encoding.codec_name(label) or "utf-8"


def check_size(markup: bytes) -> None:
    """Raises `TooComplex` for HTML or XML that is not worth a parser's time and memory."""
    if len(markup) > MAX_ELEMENTS and markup.count(b"<") - markup.count(b"</") > MAX_ELEMENTS:
        raise TooComplex(f"it has over {MAX_ELEMENTS:,} elements")
    if is_nested_too_deeply(markup):
        raise TooComplex(f"its elements are nested over {MAX_NESTING:,} deep")


def parse_html(utf8: bytes) -> LexborHTMLParser:
    check_size(utf8)
    # Each link takes an "=", or a comma in a srcset.
    may_have_too_many = (
        len(utf8) > 5 * MAX_LINKS and utf8.count(b"=") + utf8.count(b",") > MAX_LINKS
    )
    if may_have_too_many:  # The commonest spelling can be counted with no tree.
        _check_links(utf8.count(b"<a href"))
    tree = LexborHTMLParser(utf8, options=LexborDocumentOptions.WO_EVENTS)
    if may_have_too_many:
        _check_links(_count_links(tree))
    return tree


def _check_links(count: int) -> None:
    if count > MAX_LINKS:
        raise TooComplex(f"it has over {MAX_LINKS:,} links")


def _count_links(tree: LexborHTMLParser) -> int:
    sets = (node.attributes["srcset"] or "" for node in tree.css("[srcset]"))
    return len(tree.css("[href], [src]")) + sum(sources.count(",") + 1 for sources in sets)
