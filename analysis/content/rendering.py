"""Writing content as Markdown and as plain text."""

import re
from contextlib import suppress
from copy import deepcopy

from turbohtml import Element, Markdown, PlainText, Text

from webweft.analysis.content.tables import normalize_tables
from webweft.analysis.content.tree import ANY_BLOCK, HEADINGS, children

_EMPHASIS = {"em": "*", "i": "*", "strong": "**", "b": "**"}
_FENCE_OR_GAP = re.compile(r"\n\n\n+|^(```+)[^`\n]*$.*?^\1$", re.DOTALL | re.MULTILINE)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]+")  # A terminal would obey some of these.
_PLAIN_TEXT = PlainText(layout="strict")
_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:")
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")


def _emphasize(element: Element, inner: str) -> str:
    """Return emphasis in asterisks, or plain where those might not be read as emphasis.

    turbohtml would write HTML tags there, and in any paragraph with typographic quotes.
    """
    text = element.text
    before, after = element.previous_sibling, element.next_sibling
    touches_before = before and before.text[-1:].isalnum() and not text[:1].isspace()
    touches_after = after and after.text[:1].isalnum() and not text[-1:].isspace()
    if touches_before or touches_after or not inner.strip():
        return inner
    mark = _EMPHASIS[element.tag]
    return f"{mark}{inner}{mark}"


_MARKDOWN = Markdown(
    tables=Markdown.Tables(header="detect"),
    inline=Markdown.Inline(sup="^"),
    converters=dict.fromkeys(_EMPHASIS, _emphasize),
)


def to_markdown(normalized: Element) -> str:
    markdown = _CONTROL.sub("", normalized.to_markdown(_MARKDOWN))
    # A rule at either end only set the content apart from the template.
    markdown = markdown.removeprefix("---\n\n").removesuffix("\n\n---")
    # An empty element between blocks, such as a link's target, leaves an empty paragraph.
    return _FENCE_OR_GAP.sub(lambda match: match[0] if match[1] else "\n\n", markdown)


def to_text(root: Element) -> str:
    """Return an element's text, with no list markers, and a line for each table row."""
    root = deepcopy(root)
    for cell in root.select("td, th"):
        cell.append(Text(" "))
    for line_break in root.select("pre br"):
        line_break.replace_with(Text("\n"))
    root.strip_tags("td, th, thead, tbody, tfoot")
    for block in root.select("table, caption, tr, ul, ol, li, blockquote"):
        block.tag = "div"
    return _CONTROL.sub("", root.to_text(_PLAIN_TEXT)).strip()


def normalize(root: Element, base_url: str) -> Element:
    """Return a copy of the content in the shapes that Markdown has, with absolute URLs."""
    root = deepcopy(root)
    root.tag = "div"
    _resolve_urls(root, base_url)
    _normalize_links(root)
    for element in root.select("tt, samp"):
        element.tag = "code"
    for code in root.select("code:has(pre)"):
        code.tag = "div"
    root.strip_tags(f":is(em, i, strong, b):has({ANY_BLOCK}, br), :is(em, i) :is(em, i), b b")
    root.strip_tags("sup:has(a[href])")  # A footnote's mark is not an exponent.
    _normalize_breaks(root)
    normalize_tables(root)
    for definitions in root.select("dl"):
        _definitions_to_list(definitions)
    _lift_headings(root)
    return root


def _resolve_urls(root: Element, base_url: str) -> None:
    """Make links and images absolute. Those that are not addresses, like scripts, become text."""
    images = root.select("img")
    for image in images:
        image.attrs["src"] = _image_source(image)
        image.attrs.pop("srcset", None)
        image.attrs["alt"] = " ".join((image.attr("alt") or "").split())
    for element in (*images, *root.select("a[href]")):
        name = "src" if element.tag == "img" else "href"
        reference = (element.attr(name) or "").strip()
        element.attrs[name] = reference
        element.attrs.pop("title", None)
        with suppress(ValueError):
            element.resolve_links(base_url)
            if reference and (element.attr(name) or "")[:8].lower().startswith(_SCHEMES):
                continue
        if element.tag == "img":
            element.replace_with(Text(element.attr("alt") or ""))
        else:
            del element.attrs[name]


def _image_source(image: Element) -> str:
    """Return the URL of the real picture, and not of a placeholder that a script replaces."""
    for name in _IMAGE_SOURCES:
        source = (image.attr(name) or "").strip()
        if source and not source.startswith("data:"):
            return source.split()[0].rstrip(",") if name.endswith("srcset") else source
    return ""


def _normalize_links(root: Element) -> None:
    for link in root.select("a[href]"):
        if not link.text.strip() and not link.select_one("img"):
            del link.attrs["href"]
    for link in root.select(f"a[href]:has({HEADINGS}, pre, table)"):
        # A card is a link around blocks, which Markdown cannot write. Its heading takes the link.
        link.tag = "div"
        if heading := link.select_one(HEADINGS):
            heading.wrap_children(Element("a", {"href": link.attr("href")}))
    for link in root.select("code > a[href]:only-child"):
        code = link.parent
        if isinstance(code, Element) and len(code) == 1:  # A code span cannot hold a link.
            code.tag, link.tag = "a", "code"
            code.attrs["href"] = link.attr("href")


def _normalize_breaks(root: Element) -> None:
    """Make a paragraph break of a line break that would leave an empty line."""
    for line_break in reversed(root.select("br")):
        before = line_break.previous_sibling
        if isinstance(before, Text) and not before.data.strip():
            before = before.previous_sibling
        if before is None or (isinstance(before, Element) and before.matches(f"br, {ANY_BLOCK}")):
            line_break.tag = "div"


def _definitions_to_list(definitions: Element) -> None:
    """Make a list item of each term, with its definitions indented below it."""
    parts: list[Element] = []
    for child in children(definitions):
        parts.extend(children(child) if child.tag == "div" else [child])
    if not parts or parts[0].tag != "dt":
        return
    definitions.tag = "ul"
    previous = None
    for part in parts:
        tag = part.tag
        if tag == "dt" and previous != "dt":
            item = Element("li")
            definitions.append(item)
        previous = tag
        if tag in ("dt", "dd"):
            part.tag = "div" if part.select_one(ANY_BLOCK) else "p"
        item.append(part)


def _lift_headings(root: Element) -> None:
    """Undo the lists that lay out headed sections, and drop headings with no text."""
    lifted = set()
    for heading in root.select(HEADINGS):
        if not heading.text.strip():
            heading.tag = "div"
            continue
        for ancestor in heading.ancestors:
            if ancestor in lifted or not isinstance(ancestor, Element):
                break
            lifted.add(ancestor)
            if ancestor.tag in ("ul", "ol"):
                for item in (ancestor, *children(ancestor)):
                    if item is ancestor or item.tag == "li":
                        item.tag = "div"
