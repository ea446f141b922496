"""Find the links and images that have no address, and mark those that are not to be checked."""

from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Document, Element

from webweft.crawlers.parsing.text import clean_text
from webweft.pipelines.content import UNCHECKED

_SUSPECTS = "a:not([href], [id], [name], [class]), img:not([src]), [src=''], [usemap]"
# An element with any other attribute may be a button, or may get its address from a script.
_PLAIN_ATTRIBUTES = {
    "a": {"title", "target", "rel", "lang", "dir"},
    "img": {"src", "alt", "title", "width", "height", "class", "style", "loading", "decoding"},
    "script": {"src", "type", "async", "defer"},
    "iframe": {"src", "title", "width", "height"},
    **{tag: {"src", "type", "controls"} for tag in ("audio", "video", "source", "embed")},
}
_URL_ATTRIBUTES = ("href", "src", "srcset", "data", "poster", "cite", "action", "usemap")


class EmptyLink(NamedTuple):
    element: Element
    detail: str
    text: str


def empty_links_in(tree: Document) -> Iterator[EmptyLink]:
    """Yield them. A content management system writes such links to what has been deleted."""
    suspects = tree.select(_SUSPECTS)
    maps = tree.select("map") if suspects else []
    map_names = {each.attr(name) for each in maps for name in ("name", "id")}
    for element in suspects:
        if element.closest(f"[{UNCHECKED}]"):
            continue
        if (name := element.attr("usemap")) and name.rpartition("#")[2] not in map_names:
            yield EmptyLink(element, "an image names a map that the page lacks", clean_text(name))
        if element.attr("src") or not _PLAIN_ATTRIBUTES.get(element.tag, set()) >= {*element.attrs}:
            continue
        if element.tag == "a":
            # In a menu, the HTML standard has such a link stand for the current page.
            if (text := clean_text(element.text)) and not element.closest("nav"):
                yield EmptyLink(element, "a link has no href", text)
        elif not element.closest("picture"):
            detail = f"{'an image' if element.tag == 'img' else f'<{element.tag}>'} has no src"
            yield EmptyLink(element, detail, clean_text(element.attr("alt") or ""))


def mark_unchecked(tree: Document) -> None:
    """Apply `data-proofer-ignore`, which exempts an element and all within it from checks.

    A link is still followed, so that no page is lost. Anything else loses its URLs.
    """
    for marked in tree.select(f"[{UNCHECKED}]"):
        for element in list(marked.iter_elements(include_self=True)):
            if element.tag in ("a", "area"):
                element.attrs["rel"] = f"{element.attr('rel') or ''} {UNCHECKED}"
                if href := element.attr("href"):
                    element.attrs["href"] = href.partition("#")[0]
            else:
                for name in _URL_ATTRIBUTES:
                    if element.attr(name) is not None:
                        del element.attrs[name]
