"""Render Markdown to the HTML that GitHub shows, and find the line of each link."""

import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.gfm import gfm_plugin
from turbohtml import Document, Element
from w3lib.encoding import read_bom

from webweft.crawlers.parsing.html import HtmlDocument
from webweft.crawlers.parsing.markup import parse_html
from webweft.crawlers.parsing.urls import path_of

_InlineRule = Callable[[StateInline, bool], bool]

# GitHub shows these tags as text: see "Disallowed Raw HTML" in the GFM specification.
_DISALLOWED_TAG = re.compile(
    r"(?i)<(?=/?(?:title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext)[\s/>])"
)
_HAS_HOST_OR_SCHEME = re.compile(r"(?i)\s*(?:[a-z][a-z\d+.-]*:|//)")
_SLUG_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")  # Letters, marks, digits and underscores.
_ALSO_IN_SLUGS = re.compile("[-Ⓐ-ⓩ🄰-🅉🅐-🅩🅰-🆉]")  # Unicode counts these symbols as alphabetic.


class _GitHubMarkdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"maxNesting": 100, "store_labels": True})
        self.use(gfm_plugin, front_matter=True)
        for name in ("link", "image", "autolink", "html_inline"):
            self.inline.ruler.at(name, _recording_end(getattr(rules_inline, name)))

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True  # The HTML is never shown, and a link to file:/// is a fault to report.


def _recording_end(rule: _InlineRule) -> _InlineRule:
    """Make a rule note where its tokens end in their paragraph. The parser only locates blocks."""

    def recording(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        if not rule(state, silent):
            return False
        for token in state.tokens[count:]:
            token.meta.setdefault("end", state.pos)
        return True

    return recording


_PARSER = _GitHubMarkdown()


def read_markdown(body: bytes, url: str) -> HtmlDocument:
    """Render a file whose URL has its path in the repository. Raises `TooComplex`."""
    html = _DISALLOWED_TAG.sub("&lt;", _PARSER.render(_decoded(body)))
    tree = parse_html(html.encode()).remove("base, link, meta")
    for name in ("href", "src"):
        for element in tree.select(f"[{name}]"):
            element.attrs[name] = as_github_reads(element.attr(name) or "", url)
    anchors = list(_anchors(tree))
    if posixpath.basename(url).lower().startswith("readme."):
        anchors.append("readme")  # The box in which a folder's page shows it.
    if body_element := tree.find("body"):
        for anchor in anchors:
            body_element.append(Element("a", {"name": anchor}))
    return HtmlDocument(tree, url)


def as_github_reads(href: str, url: str) -> str:
    """Rewrite a link on the page at `url`, so that resolving it gives what GitHub would show.

    GitHub ignores a fragment's letter case. A path that climbs out of the repository becomes one
    segment, since resolving it would stop at the root and hide the fault.

    >>> [as_github_reads(href, "http://r.test/a/b.md") for href in ("../c.md#Use", "../../c.md")]
    ['../c.md#use', '/..%2Fc.md']
    """
    if _HAS_HOST_OR_SCHEME.match(href):
        return href
    address, mark, fragment = href.partition("#")
    if ".." in address:
        folder = posixpath.dirname(path_of(url)).lstrip("/")
        path = posixpath.normpath(posixpath.join(folder, address.strip().partition("?")[0]))
        if f"{path}/".startswith("../"):
            return "/" + quote(unquote(path if path != ".." else "../"), safe="")
    return address + mark + unquote(fragment).lower().removeprefix("user-content-")


def slug(heading: str) -> str:
    """Return the anchor that GitHub gives a heading, before it numbers any duplicates.

    >>> slug("What's new in `v2.0`?"), slug("🎉 Größe & snake_case")
    ('whats-new-in-v20', '-größe--snake_case')
    """
    return "".join(
        character
        for character in heading.lower().replace(" ", "-")
        if unicodedata.category(character).startswith(_SLUG_CATEGORIES)
        or _ALSO_IN_SLUGS.match(character)
    )


def _anchors(tree: Document) -> Iterator[str]:
    """Yield each heading's anchor, and then those that the author wrote, in lower case."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for heading in tree.select("h1, h2, h3, h4, h5, h6"):
        anchor = plain = slug(heading.text)
        while anchor in taken:
            repeats[plain] += 1
            anchor = f"{plain}-{repeats[plain]}"
        taken.add(anchor)
        yield anchor
    for element in tree.select("[id], [name]"):
        for name in filter(None, (element.attr("id"), element.attr("name"))):
            yield name.lower().removeprefix("user-content-")


def written_links(body: bytes) -> Iterator[tuple[int, str, bool]]:
    r"""Yield the line and text of each link's URL and piece of HTML, and whether it is HTML.

    The URL of a reference link is written in its definition, so that is its line.

    >>> list(written_links(b"`a\nb` [c](d)\n<br> [e]\n\n[e]: f"))
    [(2, 'd', False), (3, '<br>', True), (5, 'f', False)]
    """
    env: dict[str, Any] = {}
    for block in _PARSER.parse(_decoded(body), env):
        first_line = block.map[0] + 1 if block.map else 1
        if block.type == "html_block":
            yield first_line, block.content, True
        elif block.children:
            yield from _inline_links(block, first_line, env.get("references", {}))


def _inline_links(
    block: Token, first_line: int, definitions: dict[str, Any]
) -> Iterator[tuple[int, str, bool]]:
    breaks = [found.start() for found in re.finditer("\n", block.content)]
    for token in block.children or ():
        if token.type == "html_inline":
            start = token.meta["end"] - len(token.content)
            yield first_line + bisect_left(breaks, start), token.content, True
        elif token.type in ("link_open", "image"):
            href = str(token.attrs.get("href") or token.attrs.get("src") or "")
            if label := token.meta.get("label"):
                yield definitions[label]["map"][0] + 1, href, False
            else:  # A bare URL has no recorded end, and is written much as it is linked.
                end = token.meta.get("end") or block.content.find(href.rpartition("//")[2])
                yield first_line + bisect_left(breaks, end), href, False


def _decoded(body: bytes) -> str:
    encoding, mark = read_bom(body)
    return body[len(mark or b"") :].decode(encoding or "utf-8", errors="replace")
