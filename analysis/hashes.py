"""Remembering what has been seen, at 8 bytes each."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import partial

_BUCKETS = 4096


class HashSet:
    """It keeps hashes of 64 bits, so it is for judgements and never for identity.

    >>> seen = HashSet()
    >>> seen.add("a"), seen.add("a"), "a" in seen, seen.has_all(["a", "b"])
    (True, False, True, False)
    """

    def __init__(self) -> None:
        self._buckets: defaultdict[int, array[int]] = defaultdict(partial(array, "q"))  # Sorted.

    def __contains__(self, item: Hashable) -> bool:
        bucket = self._buckets[(number := hash(item)) % _BUCKETS]
        place = bisect_left(bucket, number)
        return place < len(bucket) and bucket[place] == number

    def add(self, item: Hashable) -> bool:
        """Whether it is new."""
        bucket = self._buckets[(number := hash(item)) % _BUCKETS]
        place = bisect_left(bucket, number)
        if is_new := place == len(bucket) or bucket[place] != number:
            bucket.insert(place, number)
        return is_new

    def update(self, items: Iterable[Hashable]) -> None:
        for item in items:
            self.add(item)

    def has_all(self, items: Iterable[Hashable]) -> bool:
        return all(map(self.__contains__, items))
