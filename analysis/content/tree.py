"""Parsing a page down to what a reader sees, and measuring its elements."""

import re
from collections.abc import Iterator

import turbohtml
from turbohtml import Element, Node

HEADINGS = "h1, h2, h3, h4, h5, h6"
MAIN = "main, [role=main]"
# Elements that only group others, and have no form of their own in Markdown.
CONTAINERS = frozenset({
    "article", "aside", "body", "center", "details", "div", "fieldset", "figure", "footer", "form",
    "header", "hgroup", "main", "nav", "section",
})  # fmt: skip
BLOCKS = CONTAINERS | {
    "address", "blockquote", "caption", "dd", "dl", "dt", "figcaption", "h1", "h2", "h3", "h4",
    "h5", "h6", "hr", "li", "ol", "p", "pre", "summary", "table", "ul",
}  # fmt: skip
ANY_BLOCK = ", ".join(sorted(BLOCKS))

_NOT_TEXT = (
    "script, style, template, svg, canvas, iframe, object, embed, audio, video, select, textarea,"
    " datalist, dialog, form label"
)
_NO_BREAK_SPACES = ("\N{NO-BREAK SPACE}", "&nbsp;", "&#160;", "&#xa0;", "&#xA0;")
_MAYBE_HIDDEN = "noscript, button, input, [hidden], [aria-hidden=true], [style*=none i]"
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_TAB_PANEL = "[role=tabpanel], [hidden=until-found], [class*=tab-], [class*=tabpanel i]"
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}][^\s{_UNSPACED}]*")


class Page:
    """A parsed page, whose body has no scripts, form controls or hidden elements."""

    def __init__(self, url: str, html: str) -> None:
        for space in _NO_BREAK_SPACES:  # They would break copied code, and be entities in Markdown.
            html = html.replace(space, " ")
        document = turbohtml.parse(html, positions=False)
        self.url = url.partition("#")[0]
        self.body = document.select_one("body") or Element("body")
        title = document.select_one("title")
        self.title = squeeze(title.text) if title else ""
        try:
            self.base_url = document.base_url(url)
        except ValueError:
            self.base_url = url

        self.body.remove(_NOT_TEXT)
        for element in self.body.select(_MAYBE_HIDDEN):
            if _is_hidden(element):
                element.extract()

    def is_named_by(self, heading: Element) -> bool:
        """Return whether a heading's text is in the page's `title` element."""
        text = squeeze(heading.text).rstrip("¶#")
        return bool(text) and text in self.title


def _is_hidden(element: Element) -> bool:
    if element.tag == "input":
        return not element.matches("li > [type=checkbox][disabled]")  # The mark of a task list.
    if element.tag == "button":
        return element.closest(HEADINGS) is None  # An accordion's heading is a button.
    if element.tag == "img" and element.attr("alt") and "hidden" not in element.attrs:
        return bool(_NOT_DISPLAYED.search(element.attr("style") or ""))
    is_marked = element.matches("noscript, [hidden], [aria-hidden=true]")
    if not is_marked and not _NOT_DISPLAYED.search(element.attr("style") or ""):
        return False
    # A script shows a tab on demand, and may hide the whole page until it has loaded.
    return not element.matches(_TAB_PANEL) and element.select_one(f"{MAIN}, h1") is None


def children(node: Node) -> Iterator[Element]:
    return (child for child in node if isinstance(child, Element))


def squeeze(text: str) -> str:
    """Return text without any white space, which markup changes freely."""
    return "".join(text.split())


def length(node: Node) -> int:
    """Return the number of characters in a node's text, without the space around its runs."""
    return sum(map(len, node.stripped_strings))


def unlinked_length(element: Element) -> int:
    if element.tag == "a":
        return 0
    return length(element) - sum(map(length, element.select("a[href]")))


def count_words(text: str) -> int:
    return len(_WORD.findall(text))
