"""Matching many saved queries against one text, by indexing the words that each query needs.

A query is expanded into alternatives. Each is filed under its longest word, which is likely its
rarest, and there under its next longest. A text's words then pick out the few that are worth
testing, and an alternative that asks for no more than those two words needs no test.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod
from typing import NamedTuple

from webweft.analysis.search.tree import AllOf, AnyOf, Filter, Near, Phrase, Query
from webweft.analysis.search.words import Text

MAX_ALTERNATIVES = 64
_ANY = ""  # Stands for a word that every text has.


class _Alternative(NamedTuple):
    keys: frozenset[str]  # Words, and prefixes with their star.
    is_sufficient: bool  # Any text that has all the keys matches.


class SavedQueries:
    """Numbered queries, indexed to find those that match a text.

    >>> from webweft.analysis.search.query import Schema, parse_query
    >>> texts = ["pump*", "heat -pumps", '"heat pumps"']
    >>> saved = SavedQueries(enumerate(parse_query(text, Schema(("title",), ())) for text in texts))
    >>> sorted(saved.matching(Text(["Heat pumps"])))
    [0, 2]
    """

    def __init__(self, queries: Iterable[tuple[int, Query]]) -> None:
        self._queries = dict(queries)
        # Query numbers by first and second key. One that still needs testing is stored as ~number.
        self._index: dict[str, dict[str, list[int]]] = {}
        lengths: dict[str, set[int]] = defaultdict(set)
        for number, query in self._queries.items():
            for keys, is_sufficient in _alternatives(query):
                first, second, *_ = [*sorted(keys, key=lambda key: (-len(key), key)), _ANY, _ANY]
                is_sure = is_sufficient and len(keys) <= 2
                filed = self._index.setdefault(first, {}).setdefault(second, [])
                filed.append(number if is_sure else ~number)
                for key in (first, second):
                    if key.endswith("*"):
                        lengths[key[0]].add(len(key) - 1)
        self._keys = {key for first, seconds in self._index.items() for key in (first, *seconds)}
        self._prefixes = _Prefixes(self._keys, lengths) if lengths else None

    def __bool__(self) -> bool:
        return bool(self._queries)

    def matching(self, text: Text) -> set[int]:
        keys = text.words & self._keys
        if self._prefixes is not None:
            keys.update(*filter(None, map(self._prefixes.__getitem__, text.words)))
        keys.add(_ANY)
        found: set[int] = set()
        for seconds in filter(None, map(self._index.get, keys)):
            for second in seconds if len(seconds) < 8 else keys:
                if second in keys and second in seconds:
                    found.update(seconds[second])
        queries = self._queries
        return {max(n, ~n) for n in found if n >= 0 or queries[~n].matches(text)}


class _Prefixes(dict[str, tuple[str, ...]]):
    """The prefix keys that each word matches, cached because most words recur."""

    MAX_SIZE = 50_000

    def __init__(self, keys: set[str], lengths: dict[str, set[int]]) -> None:
        self._keys = keys
        self._lengths = lengths

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= self.MAX_SIZE:
            self.clear()
        starts = [f"{word[:length]}*" for length in self._lengths.get(word[0], ())]
        found = self[word] = tuple(self._keys.intersection(starts))
        return found


def _alternatives(query: Query) -> list[_Alternative]:
    """Return a query's alternatives. Any text that matches has all the keys of one of them."""
    if isinstance(query, Phrase):
        last = f"{query.words[-1]}*" if query.is_prefix else query.words[-1]
        keys = frozenset([*query.words[:-1], last])
        return [_Alternative(keys, len(query.words) == 1 and query.field is None)]
    if isinstance(query, Filter):
        return [_Alternative(frozenset(), False)]
    if isinstance(query, Near):
        [both] = _alternatives(AllOf((query.one, query.other)))
        return [_Alternative(both.keys, False)]
    choices = list(map(_alternatives, query.parts))
    if isinstance(query, AnyOf):
        return [each for choice in choices for each in choice]
    choices.sort(key=len)
    while len(choices) > 1 and prod(map(len, choices)) > MAX_ALTERNATIVES:
        choices.pop()
    is_whole = len(choices) == len(query.parts) and not query.but_not
    return [
        _Alternative(
            frozenset().union(*(each.keys for each in combination)),
            is_whole and all(each.is_sufficient for each in combination),
        )
        for combination in product(*choices)
    ]
