"""Parsing a page down to what a reader sees, and measuring its elements."""

import re
from collections import Counter
from collections.abc import Iterator

import turbohtml
from turbohtml import Element, Node, Text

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
    " datalist, dialog, form label, rt, rp"
)
_NO_BREAK_SPACES = ("\N{NO-BREAK SPACE}", "&nbsp;", "&#160;", "&#xa0;", "&#xA0;")
_MAYBE_HIDDEN = "noscript, button, input, [hidden], [aria-hidden=true], [style*=none i]"
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_TAB_PANEL = "[role=tabpanel], [hidden=until-found], [class*=tab-], [class*=tabpanel i]"
_POPUP = "nav, [role=menu], [role=listbox], [role=dialog], [role=tooltip]"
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

        for icon in self.body.select(":is(td, th) > svg[aria-label]"):  # As a tick that says "Yes".
            icon.replace_with(Text(icon.attr("aria-label") or ""))
        self.body.remove(_NOT_TEXT)
        _open_panels(self.body)
        size = len(self.body.text)
        for element in self.body.select(_MAYBE_HIDDEN):
            if _is_hidden(element, size):
                element.extract()

    def is_named_by(self, heading: Element) -> bool:
        """Return whether a heading's text is in the page's `title` element."""
        text = squeeze(heading.text).rstrip("¶#")
        return bool(text) and text in self.title


def _open_panels(body: Element) -> None:
    """Show the text that a button reveals, as in an accordion, with the button as its label."""
    buttons = body.select("button[aria-controls]")
    by_id = {element.attr("id"): element for element in body.select("[id]")} if buttons else {}
    controls = Counter(button.attr("aria-controls") for button in buttons)
    for button in buttons:
        name = button.attr("aria-controls")
        panel = by_id.get(name) if controls[name] == 1 else None  # Several are filters.
        if panel is None or panel in (button, *button.ancestors) or panel.matches(_POPUP):
            continue
        if 2 * unlinked_length(panel) > length(panel):  # Otherwise it is a menu.
            for attribute in ("hidden", "aria-hidden", "style"):
                panel.attrs.pop(attribute, None)
            if not button.closest(HEADINGS):
                button.tag = "p"
                panel.insert_before(button)


def _is_control(button: Element) -> bool:
    """Return whether a button is neither a whole heading nor a word in a sentence."""
    if heading := button.closest(HEADINGS):
        return length(button) < length(heading) and not button.attr("aria-expanded")
    neighbours = (button.previous_sibling, button.next_sibling)
    is_amid_text = all(isinstance(node, Text) and node.data.strip() for node in neighbours)
    return not is_amid_text or button.closest("pre") is not None


def _is_hidden(element: Element, page_length: int) -> bool:
    if element.tag == "input":
        return not element.matches("li > [type=checkbox][disabled]")  # The mark of a task list.
    if element.tag == "button":
        return _is_control(element)
    if element.tag == "img" and element.attr("alt") and "hidden" not in element.attrs:
        return bool(_NOT_DISPLAYED.search(element.attr("style") or ""))
    is_marked = element.matches("noscript, [hidden], [aria-hidden=true]")
    if not is_marked and not _NOT_DISPLAYED.search(element.attr("style") or ""):
        return False
    if element.attr("aria-hidden") == "true" and 2 * len(element.text) > page_length:
        return False  # The page is behind an open dialog.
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
