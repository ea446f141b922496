"""A parsed query, which can test one text, say what it found there, or be handed to FTS5."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from webweft.analysis.search.words import Text


class Field(NamedTuple):
    position: int  # Among a text's fields.
    name: str


@dataclass(frozen=True, slots=True)
class Phrase:
    """One word, or several in a row."""

    words: tuple[str, ...]
    is_prefix: bool = False  # Its last word matches any ending.
    field: Field | None = None

    def matches(self, text: Text) -> bool:
        if not text.words.issuperset(self.words[:-1] if self.is_prefix else self.words):
            return False
        wanted = self._spaced()
        return any(wanted in each for each in _fields(text, self.field))

    def starts_in(self, spaced_words: str) -> list[int]:
        """Return the number of words before each occurrence in one of a text's fields."""
        wanted = self._spaced()
        starts = []
        count = offset = 0
        found = spaced_words.find(wanted)
        while found >= 0:
            count += spaced_words.count(" ", offset, found)
            starts.append(count)
            offset = found
            found = spaced_words.find(wanted, found + 1)
        return starts

    def for_fts5(self) -> str:
        return f'{_column(self.field)}"{" ".join(self.words)}"{"*" if self.is_prefix else ""}'

    def _spaced(self) -> str:
        return f" {' '.join(self.words)}{'' if self.is_prefix else ' '}"


@dataclass(frozen=True, slots=True)
class Near:
    """Two phrases in one field, in either order, with at most `distance` words between them."""

    one: Phrase
    other: Phrase
    distance: int
    field: Field | None = None

    def matches(self, text: Text) -> bool:
        for each in _fields(text, self.field):
            others = self.other.starts_in(each)
            for start in self.one.starts_in(each) if others else ():
                first = bisect_left(others, start - len(self.other.words) - self.distance)
                latest = start + len(self.one.words) + self.distance
                if first < len(others) and others[first] <= latest:
                    return True
        return False

    def for_fts5(self) -> str:
        pair = f"{self.one.for_fts5()} {self.other.for_fts5()}"
        return f"{_column(self.field)}NEAR({pair}, {self.distance})"


@dataclass(frozen=True, slots=True)
class Filter:
    """A condition on something other than a text's words, such as `label:news`."""

    name: str
    value: str
    accepts: Callable[[Sequence[str]], bool] = field(compare=False, repr=False)

    def matches(self, text: Text) -> bool:
        return self.accepts(text.attributes.get(self.name, ()))

    def for_fts5(self) -> str:
        raise ValueError(f"FTS5 has only words, and cannot test {self.name}:")


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Query", ...]
    but_not: tuple["Query", ...] = ()

    def matches(self, text: Text) -> bool:
        return all(part.matches(text) for part in self.parts) and not any(
            part.matches(text) for part in self.but_not
        )

    def for_fts5(self) -> str:
        wanted = f"({' AND '.join(part.for_fts5() for part in self.parts)})"
        return f"({wanted} NOT {AnyOf(self.but_not).for_fts5()})" if self.but_not else wanted


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Query", ...]

    def matches(self, text: Text) -> bool:
        return any(part.matches(text) for part in self.parts)

    def for_fts5(self) -> str:
        return f"({' OR '.join(part.for_fts5() for part in self.parts)})"


Term: TypeAlias = Phrase | Near
Query: TypeAlias = Phrase | Near | Filter | AllOf | AnyOf


def leaves(query: Query) -> Iterator[Term | Filter]:
    """Yield all of a query's terms and filters, including those that it excludes."""
    if isinstance(query, AllOf | AnyOf):
        for part in query.parts + (query.but_not if isinstance(query, AllOf) else ()):
            yield from leaves(part)
    else:
        yield query


def filters_in(query: Query) -> list[Filter]:
    return [leaf for leaf in leaves(query) if isinstance(leaf, Filter)]


def sought_terms(query: Query, text: Text | None = None) -> Iterator[Term]:
    """Yield the terms that a query looks for. Given a text, yield those by which it matches."""
    if isinstance(query, Filter) or (text and not query.matches(text)):
        return
    if isinstance(query, AllOf | AnyOf):
        for part in query.parts:
            yield from sought_terms(part, text)
    else:
        yield query


def _fields(text: Text, only: Field | None) -> Sequence[str]:
    return text.fields if only is None else [text.fields[only.position]]


def _column(only: Field | None) -> str:
    return "" if only is None else f"{only.name}:"
