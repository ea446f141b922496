"""Many queries against one text: the queries are indexed, by words that a match must have.

A query is spread into alternatives. Each is filed under its longest word, which is likely its
rarest, and there under its next longest. A text's words then pick out the few that are worth
testing, and an alternative that asks for no more than those two words needs no test.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod
from typing import NamedTuple

from webweft.analysis.search.query import AnyOf, Phrase, Query
from webweft.analysis.search.words import Text

MOST_ALTERNATIVES = 64
_ANY = ""  # Stands for a word that every text has.


class _Needs(NamedTuple):
    keys: frozenset[str]  # Words, and prefixes with their star.
    is_enough: bool


class SavedQueries:
    """
    >>> from webweft.analysis.search.query import parse_query
    >>> saved = SavedQueries(enumerate(map(parse_query, ["pump*", "heat -pumps", '"heat pumps"'])))
    >>> sorted(saved.matching(Text(["Heat pumps", "", "", ""])))
    [0, 2]
    """

    def __init__(self, queries: Iterable[tuple[int, Query]]) -> None:
        self._queries = dict(queries)
        # A number below 0 is the complement of one whose query has yet to be tested.
        self._filed: dict[str, dict[str, list[int]]] = {}
        lengths: dict[str, set[int]] = defaultdict(set)
        for number, query in self._queries.items():
            for keys, is_enough in _alternatives(query):
                first, second, *rest = [*sorted(keys, key=lambda key: (-len(key), key)), _ANY]
                is_sure = is_enough and len(rest) < 2
                filed = self._filed.setdefault(first, {}).setdefault(second, [])
                filed.append(number if is_sure else ~number)
                for key in (first, second):
                    if key.endswith("*"):
                        lengths[key[0]].add(len(key) - 1)
        self._keys = {key for first, seconds in self._filed.items() for key in (first, *seconds)}
        self._prefixes = _Prefixes(self._keys, lengths) if lengths else None

    def __bool__(self) -> bool:
        return bool(self._queries)

    def matching(self, text: Text) -> set[int]:
        keys = text.words & self._keys
        if self._prefixes is not None:
            keys.update(*filter(None, map(self._prefixes.__getitem__, text.words)))
        keys.add(_ANY)
        found: set[int] = set()
        for seconds in filter(None, map(self._filed.get, keys)):
            for second in seconds if len(seconds) < 8 else keys:
                if second in keys and second in seconds:
                    found.update(seconds[second])
        queries = self._queries
        return {max(n, ~n) for n in found if n >= 0 or queries[~n].matches(text)}


class _Prefixes(dict[str, tuple[str, ...]]):
    """Those that each word has. Most words come again and again, so they are remembered."""

    MOST = 50_000

    def __init__(self, keys: set[str], lengths: dict[str, set[int]]) -> None:
        self._keys, self._lengths = keys, lengths

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= self.MOST:
            self.clear()
        starts = [f"{word[:length]}*" for length in self._lengths.get(word[0], ())]
        found = self[word] = tuple(self._keys.intersection(starts))
        return found


def _alternatives(query: Query) -> list[_Needs]:
    """Any text that matches has all the keys of one of these."""
    if isinstance(query, Phrase):
        keys = frozenset([*query.words[:-1], query.words[-1] + "*" * query.is_prefix])
        return [_Needs(keys, len(query.words) == 1 and query.field is None)]
    choices = list(map(_alternatives, query.parts))
    if isinstance(query, AnyOf):
        return [needs for choice in choices for needs in choice]
    choices.sort(key=len)
    while choices[1:] and prod(map(len, choices)) > MOST_ALTERNATIVES:
        choices.pop()
    is_whole = len(choices) == len(query.parts) and not query.but_not
    return [
        _Needs(
            frozenset().union(*(needs.keys for needs in way)),
            is_whole and all(needs.is_enough for needs in way),
        )
        for way in product(*choices)
    ]
