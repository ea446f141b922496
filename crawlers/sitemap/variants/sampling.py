"""Sampling families of URLs: each is followed for as long as it brings something new."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from webweft.pipelines.items import Lead

SPREAD = 3


@dataclass(eq=False, slots=True)
class Family:
    patience: int  # Tries in vain, after which it is left.
    listed: set[str] | None = None  # The real pages that it links to, if more of those are news.
    queued: int = 0
    tries: int = 0
    finds: int = 0  # Members that were real pages, or led to one.
    real_members: int = 0
    misses: int = 0
    has_left_some: bool = False
    is_in_order: bool = False  # Its members come as real pages list them, and like ones together.
    finds_when_spread: int = -1
    _tries_at_last_find: int = field(default=0, init=False)

    @property
    def room(self) -> int:
        """Its real members add to its patience, so that a family of them is not held back."""
        return self._tries_at_last_find + self.patience + self.real_members - self.tries

    def count_find(self, is_member: bool) -> None:
        self.finds += 1
        self.real_members += is_member
        self._tries_at_last_find = self.tries


Families = tuple[Family, ...]
"""Those that a URL belongs to, narrowest first."""


def room_in(families: Families) -> int:
    """A family that has brought something is not cut for its wider ones' sake.

    >>> fresh, fruitful, spent = Family(8), Family(8, finds=1), Family(30, tries=30)
    >>> room_in((fresh, spent)), room_in((fruitful, spent))
    (0, 8)
    """
    room = sys.maxsize
    for family in families:
        room = min(room, family.room)
        if family.finds:
            break
    return max(room, 0)


class Sampler:
    """Keeps the URLs that their families have no room for, until a find makes some."""

    def __init__(self, is_left: Callable[[Lead], bool]) -> None:
        self.has_news = False
        self._is_left = is_left  # Another link may have brought it back.
        self._families: dict[tuple[tuple[str, ...], bool], Family] = {}
        self._left: dict[Families, deque[Lead]] = {}

    def family(self, *key: str, patience: int, is_index: bool = False) -> Family:
        if (key, is_index) not in self._families:
            self._families[key, is_index] = Family(patience, set() if is_index else None)
        return self._families[key, is_index]

    def take(self, lead: Lead, families: Families) -> bool:
        """Count a try, or else keep the URL."""
        has_room = room_in(families) > 0
        for family in families:
            family.tries += has_room
            family.has_left_some |= not has_room
        if not has_room:
            self._left.setdefault(families, deque()).append(lead)
        return has_room

    def count_find(self, families: Families, is_member: bool = False) -> None:
        for family in families:
            family.count_find(is_member)
            self.has_news |= family.has_left_some

    def excuse(self, families: Families) -> None:
        """Take back a try that says nothing of its families."""
        if families and not families[0].misses:
            self.count_find(families[:1], is_member=True)
        for family in families:
            family.tries -= 1
            self.has_news |= family.has_left_some

    def release(self) -> Iterator[Lead]:
        """Those that there is room for by now."""
        self.has_news = False
        for families, leads in self._left.items():
            room = room_in(families)
            while room and leads:
                if self._is_left(lead := leads.popleft()):
                    room -= 1
                    yield lead

    def spread(self) -> Iterator[Lead]:
        """A few from far apart, where a family's first members need not be like the rest."""
        members: dict[Family, list[tuple[Families, Lead]]] = {}
        for families, leads in self._left.items():
            if (first := families[0]).is_in_order and first.finds_when_spread != first.finds:
                left = [(families, lead) for lead in leads if self._is_left(lead)]
                members.setdefault(first, []).extend(left)
        for first, left in members.items():
            first.finds_when_spread = first.finds
            places = {(len(left) - 1) * (part + 1) // SPREAD for part in range(SPREAD)}
            for families, lead in map(left.__getitem__, places if left else ()):
                for family in families:
                    family.tries -= 1
                yield lead

    def undecided(self) -> Iterator[Lead]:
        """Those that were kept only until their family's sample would be in."""
        for families, leads in self._left.items():
            if room_in(families) or not any(family.misses for family in families):
                yield from filter(self._is_left, leads)
