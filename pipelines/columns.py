"""The `extract` argument: the user's own columns, taken from each page by CSS or XPath."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import turbohtml
from turbohtml import Comment, Document, Element, Node, Text

from webweft.pipelines.errors import BadInput
from webweft.pipelines.items import PAGE_COLUMNS, Visit
from webweft.pipelines.wording import printable

_XPATH = re.compile(r"\.{0,2}/|\(|[\w-]+\(")
# As in the HTML standard's "Rendering" chapter, for a browser that runs scripts.
_INVISIBLE_TAGS = (
    "audio canvas datalist desc head iframe noembed noframes noscript rp script style template"
    " title video"
)
_INVISIBLE = frozenset(_INVISIBLE_TAGS.split())
_PREFORMATTED = ("listing", "plaintext", "pre", "textarea", "xmp")
_BLOCKS = (
    "address article aside blockquote br caption center dd details dialog dir div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol"
    " optgroup option p search section summary table tr ul"
)
_GAPS = {
    **dict.fromkeys(("button", "select"), " "),
    **dict.fromkeys(("td", "th"), "\t"),
    **dict.fromkeys((*_BLOCKS.split(), *_PREFORMATTED), "\n"),
}
_GAPS_BY_WIDTH = ("", " ", "\t", "\n")  # Where gaps meet, the widest is written.
_HIDING_STYLE = re.compile(r"(?i)(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)")


class Extraction(NamedTuple):
    """A column's name, and the XPath expression that gives its value."""

    name: str
    xpath: str


def parse_extraction(text: str) -> Extraction:
    """Parse `NAME=SELECTOR`, and translate a CSS selector to XPath. Raises ValueError.

    >>> parse_extraction("heads=count(//h2)")
    Extraction(name='heads', xpath='count(//h2)')
    """
    from cssselect import SelectorError
    from parsel import css2xpath

    name, _, selector = map(str.strip, text.partition("="))
    if not selector or not re.fullmatch(r"\w[\w -]*", name):
        raise ValueError(f"{text!r} should read like price=.price::text")
    if name in (*Visit.columns, *PAGE_COLUMNS):
        raise ValueError(f"there is a column {name!r} already: choose another name")
    kind = "XPath" if _XPATH.match(selector) else "CSS"
    try:
        xpath = selector if kind == "XPath" else css2xpath(selector)
        sample = turbohtml.parse("<p>")
        _evaluate(xpath, sample)
        # A predicate is evaluated only where there is something to try it on.
        for call in re.findall(r"\[([\w:-]+\([^][]*\))\]", xpath):
            _evaluate(f"//p[{call}]", sample)
    except (SelectorError, ValueError) as error:
        raise ValueError(f"{selector!r} is not valid {kind}: {error}") from None
    return Extraction(name, xpath)


def extract(extractions: Iterable[Extraction], tree: Document) -> dict[str, str | None]:
    """Return each column's value: the text of its matches, joined by " | "."""
    values = {}
    for name, xpath in extractions:
        try:
            matches = _evaluate(xpath, tree)
        except ValueError as error:
            raise BadInput(f"extract {name}: {error}") from None
        values[name] = " | ".join(filter(None, map(_text_of, matches))) or None
    return values


def _evaluate(xpath: str, tree: Document) -> list[Node | str]:
    """Return an expression's matches. A number or a truth value is one match, as text."""
    try:
        found = (tree.root or tree).xpath(xpath, extensions={(None, "has-class"): _has_class})
    except (ValueError, TypeError, re.error) as error:
        raise ValueError(str(error).removeprefix("xpath: ")) from None
    if isinstance(found, list):
        return found
    return [found if isinstance(found, str) else f"{found:.15g}"]


def _has_class(context: Any, *names: str) -> bool:
    """Implement `has-class()`, which Scrapy's selectors add to XPath."""
    element = context.context_node
    return isinstance(element, Element) and all(map(element.has_class, names))


def _text_of(match: Node | str) -> str:
    if isinstance(match, Comment):
        match = match.data
    return printable(" ".join(match.split())) if isinstance(match, str) else _visible_text(match)


def _visible_text(node: Node) -> str:
    """Return a node's text as it is shown: a line for each block, and tabs between cells.

    >>> _visible_text(turbohtml.parse("<p>a  <b>b</b><script>c</script><table><td>1<td>2</table>"))
    'a b\\n1\\t2'
    """
    parts: list[str] = []
    gap = ""
    for before, text in _text_runs(node):
        gap = max(gap, before, key=_GAPS_BY_WIDTH.index)
        if text:
            if parts and not parts[-1].endswith("\n"):
                parts.append(gap)
            parts.append(text)
            gap = ""
    text = "".join(parts).strip("\n")
    return re.sub(r"[^\t\n]+", lambda run: printable(run[0]), text)


def _text_runs(root: Node) -> Iterator[tuple[str, str]]:
    """Yield each run of text with the gap before it. `root` itself counts even if it is hidden."""
    # For each open element: its children still to read, the gap after it, and if it keeps spaces.
    stack = [(iter(root), "", bool(root.closest(", ".join(_PREFORMATTED))))]
    while stack:
        children, gap_after, is_preformatted = stack[-1]
        node = next(children, None)
        if node is None:
            stack.pop()
            yield gap_after, ""
        elif isinstance(node, Text):
            yield from _words(node.data, is_preformatted)
        elif not isinstance(node, Element):
            stack.append((iter(node), "", is_preformatted))  # Such as a template's content.
        elif node.tag == "br" and is_preformatted:
            yield "", "\n"
        elif not _is_hidden(node):
            gap = _GAPS.get(node.tag, "")
            yield gap, ""
            stack.append((iter(node), gap, is_preformatted or node.tag in _PREFORMATTED))


def _words(text: str, is_preformatted: bool) -> Iterator[tuple[str, str]]:
    if is_preformatted:
        yield "", text
    else:
        yield " " if text[:1].isspace() else "", " ".join(text.split())
        yield " " if text[-1:].isspace() else "", ""


def _is_hidden(element: Element) -> bool:
    return (
        element.tag in _INVISIBLE
        or element.attr("hidden") not in (None, "until-found")
        or (element.tag == "dialog" and element.attr("open") is None)
        or bool(_HIDING_STYLE.search(element.attr("style") or ""))
    )
