"""Phrases that the terminal and the report share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number followed by its noun, in the singular or the plural.

    >>> counted(1, "page"), counted(1200, "page"), counted(2, "match", "matches")
    ('1 page', '1,200 pages', '2 matches')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def counted_entries(number: int, adjective: str = "") -> str:
    """Return a number of entries as text.

    >>> counted_entries(1), counted_entries(2, "new")
    ('1 entry', '2 new entries')
    """
    return counted(number, f"{adjective} entry".lstrip(), f"{adjective} entries".lstrip())


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest choice, or all of them."""
    names = list(choices)
    if near := get_close_matches(wrong.lower(), names, n=1):
        return f": did you mean {near[0]!r}?"
    return f": choose from {', '.join(names)}"


def printable(text: str) -> str:
    """Replace control characters, and those that XML forbids, with U+FFFD."""
    return text if text.isprintable() else _UNPRINTABLE.sub("\ufffd", text)
