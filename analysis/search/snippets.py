"""Finding the passage of a text that matches a query, to show beside a result."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from webweft.analysis.search.tree import Near, Phrase, Term
from webweft.analysis.search.words import UNSPACED, fold, words

BEFORE, AFTER = 60, 100  # How many characters are shown around the match.
MAX_PASSAGES = 3
LONGEST_MATCH = 300  # Of two phrases that are near each other, with what lies between.
_UNSPACED = re.compile(f"[{UNSPACED}]")


# The pieces of a text. Every second one is a match, and the first is not.
Marked: TypeAlias = Sequence[str]


class Snippet(NamedTuple):
    before: str
    found: str
    after: str

    def __str__(self) -> str:
        return "".join(self)


class Snippets:
    """Finds the terms of one query in texts as they were written.

    >>> snippets = Snippets([Phrase(("cafe",), is_prefix=True)])
    >>> snippets.of(["", "Große Cafés öffnen"])
    Snippet(before='Große ', found='Cafés', after=' öffnen')
    >>> str(snippets.of(["Drink\\tPrice\\n\\n    Café\\t3"]))
    'Drink Price Café 3'
    >>> snippets.mark("Café or cafeteria?")
    ['', 'Café', ' or ', 'cafeteria', '?']
    """

    def __init__(self, terms: Iterable[Term]) -> None:
        self._terms = list(dict.fromkeys(terms))
        self._patterns = {
            phrase: re.compile(_pattern(phrase))
            for term in self._terms
            for phrase in ((term.one, term.other) if isinstance(term, Near) else (term,))
        }

    def of(self, texts: Sequence[str]) -> Snippet:
        """Return the first match of any term in the texts, or else the start of the first."""
        for text in texts:
            folded = fold(text)
            if spans := [span for term in self._terms if (span := self._find(term, folded))]:
                return _around(text, *_unfolded(text, folded, min(spans)))
        return _around(next(filter(None, texts), ""), 0, 0)

    def passages(self, texts: Sequence[str]) -> list[Marked]:
        """Return a few passages that between them show the terms, with every match marked."""
        shown: list[str] = []
        both_forms = [(text, fold(text)) for text in texts]
        for term in self._terms:
            if len(shown) == MAX_PASSAGES or any(self._find(term, fold(each)) for each in shown):
                continue
            for text, folded in both_forms:
                if span := self._find(term, folded):
                    shown.append(str(_around(text, *_unfolded(text, folded, span))))
                    break
        return list(map(self.mark, shown))

    def count(self, text: str) -> int:
        """Return how often a text has the phrases of the terms."""
        folded = fold(text)
        return sum(len(pattern.findall(folded)) for pattern in self._patterns.values())

    def mark(self, text: str) -> Marked:
        """Split a short text at the start and the end of each match."""
        folded = fold(text)
        spans = [
            found.span() for each in self._patterns.values() for found in each.finditer(folded)
        ]
        cuts = [0]
        for start, end in sorted(_unfolded(text, folded, span) for span in spans):
            if len(cuts) > 1 and start <= cuts[-1]:
                cuts[-1] = max(cuts[-1], end)
            else:
                cuts += [start, end]
        return [text[start:end] for start, end in pairwise([*cuts, len(text)])]

    def _find(self, term: Term, folded: str) -> tuple[int, int] | None:
        """Return the span of a term's first match in a folded text."""
        if isinstance(term, Phrase):
            found = self._patterns[term].search(folded)
            return found.span() if found else None
        matches = sorted(
            (*found.span(), side)
            for side, phrase in enumerate((term.one, term.other))
            for found in self._patterns[phrase].finditer(folded)
        )
        for (start, end, side), (next_start, next_end, next_side) in pairwise(matches):
            if side != next_side and len(words(folded[end:next_start])) <= term.distance:
                return start, (max(end, next_end) if next_end - start <= LONGEST_MATCH else end)
        return None


def _pattern(phrase: Phrase) -> str:
    first, last = phrase.words[0], phrase.words[-1]
    opening = rf"(?<![^\W_{UNSPACED}].)" if first[0].isalnum() else ""
    ending = r"[^\W_]*" if phrase.is_prefix else rf"(?![^\W_{UNSPACED}])"
    if _UNSPACED.match(first):
        opening = ""
    if _UNSPACED.match(last) or not last[-1].isalnum():
        ending = ""
    # The look behind comes after the first letter, which a search can then skip to.
    rest = r"[\W_]*".join(map(re.escape, (first[1:], *phrase.words[1:])))
    return f"{re.escape(first[0])}{opening}{rest}{ending}"


def _unfolded(text: str, folded: str, span: tuple[int, int]) -> tuple[int, int]:
    """Return the span of a text that corresponds to a span of its folded form."""
    if len(folded) == len(text):
        return span
    start, end = (
        bisect_left(range(len(text)), position, key=lambda end: len(fold(text[:end])))
        for position in span
    )
    return start, end


def _around(text: str, start: int, end: int) -> Snippet:
    before, after = text[max(start - BEFORE, 0) : start], text[end : end + AFTER]
    if start > BEFORE:
        before = f"…{before.split(' ', 1)[-1]}"
    if end + AFTER < len(text):
        after = f"{after.rsplit(' ', 1)[0]}…"
    return Snippet(*(re.sub(r"\s+", " ", part) for part in (before, text[start:end], after)))
