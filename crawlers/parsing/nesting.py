"""A guard for the HTML parser, whose time grows with the square of a page's depth."""

import re
from collections import Counter
from itertools import accumulate

MAX_NESTING = 20_000

_STRIDE = 32 * 1024
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9]*)")
# These have no content, or are closed by the next of their kind.
_FLAT = frozenset(b"a area br col dd dt hr img input li link meta option p td th tr wbr".split())


def is_nested_too_deeply(body: bytes) -> bool:
    if len(body) < 3 * MAX_NESTING or body.count(b"<") <= MAX_NESTING:
        return False
    surplus = (
        body.count(b"<", start, start + _STRIDE) - 2 * body.count(b"</", start, start + _STRIDE)
        for start in range(0, len(body), _STRIDE)
    )
    # Counting is cheap, and clears nearly every page.
    return max(accumulate(surplus)) > MAX_NESTING and _is_too_deep(body)


def _is_too_deep(body: bytes) -> bool:
    stack: list[bytes] = []
    open_tags: Counter[bytes] = Counter()
    for tag in _TAG.finditer(body.lower()):
        closes, name = tag.groups()
        if closes or name in _FLAT:
            while open_tags[name]:
                open_tags[closed := stack.pop()] -= 1
                if closed == name:
                    break
        if not closes:
            stack.append(name)
            open_tags[name] += 1
            if len(stack) > MAX_NESTING:
                return True
    return False
