"""Which pages run the same scripts in the same places, so that one tells what they do on all."""

import re
from typing import NamedTuple
from zlib import crc32

from selectolax.lexbor import LexborNode

_CODE_TYPES = ("", "module", "text/javascript", "application/javascript")
_CONTAINERS = frozenset({"div", "nav", "ul", "ol", "main", "aside", "section", "header", "tbody"})
_DATA = re.compile(r'"[^"\n]*"|\'[^\'\n]*\'|[\d\s,]+')
_NUMBERS = re.compile(r"\d+")


class Template(NamedTuple):
    files: int  # Of scripts.
    details: int  # Inline scripts less their data, and the empty elements that they could fill.


def template_of(scripts: list[LexborNode], named: list[LexborNode]) -> Template | None:
    """None for a page that runs no script. `named` are its elements with an id."""
    files, details = [], []
    for script in scripts:
        values = script.attributes
        if (values.get("type") or "").lower() in _CODE_TYPES:
            if source := values.get("src"):
                files.append(source.partition("?")[0].rpartition("/")[2])
            else:
                details.append(_DATA.sub("", script.text()[:300]))
    if not files and not details:
        return None
    empty = {node.id for node in named if node.first_child is None and node.tag in _CONTAINERS}
    details += sorted({_NUMBERS.sub("", name or "") for name in empty})
    return Template(*(crc32(" ".join(each).encode(errors="replace")) for each in (files, details)))
