"""`extract`: columns of the user's own, taken from each page by CSS or XPath."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from webweft.crawlers.parsing.markup import parse_body
from webweft.crawlers.parsing.text import clean_text
from webweft.pipelines.errors import BadInput

_XPATH = re.compile(r"\.{0,2}/|\(|[\w-]+\(")


class Extraction(NamedTuple):
    name: str
    xpath: str


def parse_extraction(text: str) -> Extraction:
    """
    >>> parse_extraction("heads=count(//h2)")
    Extraction(name='heads', xpath='count(//h2)')
    """
    from cssselect import SelectorError
    from parsel import Selector, css2xpath

    name, _, selector = map(str.strip, text.partition("="))
    if not selector or not re.fullmatch(r"\w[\w -]*", name):
        raise ValueError(f"{text!r} should read like price=.price::text")
    kind = "XPath" if _XPATH.match(selector) else "CSS"
    try:
        xpath = selector if kind == "XPath" else css2xpath(selector)
        # A predicate is evaluated only where there is something to try it on.
        for part in (xpath, *re.findall(r"\[([\w:-]+\([^][]*\))\]", xpath)):
            Selector("<p>").xpath(part if part is xpath else f"//p[{part}]")
    except (SelectorError, ValueError) as error:
        cause = str(error).removeprefix("XPath error: ").partition(" in ")[0]
        raise ValueError(f"{selector!r} is not valid {kind}: {cause}") from None
    return Extraction(name, xpath)


def extract(
    extractions: Iterable[Extraction], body: bytes, url: str, content_type: bytes | None
) -> dict[str, Any]:
    """The text of each match, joined by " | ". The tree is first built as a browser builds it."""
    from parsel import Selector

    page = Selector(parse_body(body, url, content_type)[0].html or "")
    values = {}
    for name, xpath in extractions:
        try:
            found = page.xpath(xpath)
        except ValueError as error:
            raise BadInput(f"-a extract={name}: {error}") from None
        values[name] = " | ".join(filter(None, map(_text_of, found))) or None
    return values


def _text_of(match: Any) -> str:
    if isinstance(match.root, float):
        return f"{match.root:.15g}"
    return clean_text(match.xpath("string()").get() if hasattr(match.root, "tag") else match.get())
