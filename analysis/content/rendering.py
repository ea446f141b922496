"""Writing content as Markdown and as plain text."""

from copy import deepcopy
from urllib.parse import urljoin

from turbohtml import Element, Markdown, PlainText, Text

from webweft.analysis.content.tables import normalize_tables
from webweft.analysis.content.tree import ANY_BLOCK, HEADINGS, children

_MARKDOWN = Markdown(tables=Markdown.Tables(header="detect"), inline=Markdown.Inline(sup="^"))
_PLAIN_TEXT = PlainText(layout="strict")
_LINK_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:")
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")


def to_markdown(normalized: Element) -> str:
    return normalized.to_markdown(_MARKDOWN)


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
    return root.to_text(_PLAIN_TEXT).strip()


def normalize(root: Element, base_url: str) -> Element:
    """Return a copy of the content in the shapes that Markdown has, with absolute URLs."""
    root = deepcopy(root)
    root.tag = "div"
    urls = _Resolver(base_url)
    _normalize_images(root, urls)
    _normalize_links(root, urls)
    for element in root.select("tt, samp"):
        element.tag = "code"
    for code in root.select("code:has(pre)"):
        code.tag = "div"
    normalize_tables(root)
    for definitions in root.select("dl"):
        _definitions_to_list(definitions)
    _lift_headings(root)
    return root


class _Resolver(dict[str, str]):
    """Absolute URLs by reference. A page refers to a few documents many times."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url

    def __missing__(self, address: str) -> str:
        try:
            url = urljoin(self._base_url, address)
        except ValueError:
            url = ""
        self[address] = url
        return url

    def resolve(self, reference: str) -> str | None:
        """Return the absolute URL, or None if it is not an address, like a script or data."""
        address, mark, fragment = reference.strip().partition("#")
        url = self[address]
        return url + mark + fragment if url[:8].lower().startswith(_LINK_SCHEMES) else None


def _normalize_images(root: Element, urls: _Resolver) -> None:
    for image in root.select("img"):
        for name in _IMAGE_SOURCES:
            source = (image.attr(name) or "").strip()
            if source and name.endswith("srcset"):
                source = source.split()[0].rstrip(",")
            if source and (url := urls.resolve(source)):
                image.attrs["src"] = url
                break
        else:
            image.replace_with(Text(image.attr("alt") or ""))


def _normalize_links(root: Element, urls: _Resolver) -> None:
    for link in root.select("a[href]"):
        url = urls.resolve(link.attr("href") or "")
        attributes = link.attrs
        if not url or not (link.text.strip() or link.select_one("img")):
            del attributes["href"]
            continue
        attributes["href"] = url
        if "title" in attributes:
            del attributes["title"]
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


def _definitions_to_list(definitions: Element) -> None:
    """Make a list item of each term, with its definitions indented below it."""
    parts = []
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
