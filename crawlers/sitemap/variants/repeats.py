"""Whether a page says anything that the pages before it did not."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

MOST_REMEMBERED = 2_000_000

_WORD = re.compile(r"[^\W\d_]+")


class NewText(NamedTuple):
    lines: int
    word_pairs: int  # Within a line, so that a list in another order brings none.
    images: int


class SeenText:
    def __init__(self) -> None:
        self._lines: set[int] = set()
        self._pairs: set[int] = set()

    def add(self, text: str, images: Iterable[str] = ()) -> NewText:
        """
        >>> seen = SeenText()
        >>> seen.add("Red hat\\nBlue hat\\n2 results"), seen.add("Blue hat\\n 1 results")
        (NewText(lines=3, word_pairs=2, images=0), NewText(lines=1, word_pairs=0, images=0))
        """
        if len(self._lines) + len(self._pairs) > MOST_REMEMBERED:
            self._lines, self._pairs = set(), set()
        written = set(map(str.strip, text.split("\n")))
        lines = [line for line in written if line and hash(line) not in self._lines]
        pairs = {hash(pair) for line in lines for pair in pairwise(_WORD.findall(line.lower()))}
        shown = set(map(hash, images)) - self._lines
        news = NewText(len(lines), len(pairs - self._pairs), len(shown))
        self._lines.update(map(hash, lines), shown)
        self._pairs |= pairs
        return news
