"""Finding texts that are nearly the same, without comparing every pair.

A text's sketch is the smallest hashes of its phrases. The share that two sketches have in common
estimates the share of phrases that the texts do. From Broder, "On the Resemblance and Containment
of Documents", 1997.
"""

from array import array
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

SKETCH_SIZE = 64
MIN_WORDS = 50
MIN_RESEMBLANCE = 0.85  # Texts that are this much alike are near-duplicates.
MAX_COMPARED = 16  # A text is compared with at most this many earlier ones for each of its keys.
AT_ONCE = 1 << 19  # How many hashes are read into memory.

_PHRASE = np.dtype("V16")
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_SPREADER = np.uint32(0x9E3779B1)  # A sketch's hashes are small. Times this, they fill the range.
# Chinese and Japanese have no spaces, so each character is a word. These begin one in UTF-8.
_UNSPACED = range(0xE3, 0xEA)
_PUNCTUATION = bytes(code for code in range(33, 128) if not chr(code).isalnum())


def count_and_sketch(text: str, min_words: int = MIN_WORDS) -> tuple[int, bytes]:
    """Return a text's number of words, and its sketch, which is empty for a short text.

    >>> count_and_sketch("It's  well-known , isn't it?")
    (4, b'')
    >>> count_and_sketch("東京の 2 days")
    (5, b'')
    """
    letters = text.replace("\xa0", " ").encode(errors="replace").translate(None, _PUNCTUATION)
    padded = b"".join((b" ", letters, bytes(_PHRASE.itemsize)))
    codes = np.frombuffer(padded, np.uint8)
    is_letter = codes > 32
    is_unspaced = (codes >= _UNSPACED.start) & (codes < _UNSPACED.stop)
    [starts] = ((is_letter[1:] > is_letter[:-1]) | is_unspaced[1:]).nonzero()
    if len(starts) < min_words:
        return len(starts), b""
    # A phrase is the bytes from a word's start on, read as two numbers.
    halves = np.ndarray(len(letters), _PHRASE, padded, 1, (1,))[starts].view("<u8")
    mixed = halves[::2] * _MIXERS[0]
    mixed = (mixed ^ (mixed >> 32) ^ halves[1::2]) * _MIXERS[1]
    hashes = (mixed >> 32).astype("<u4")
    hashes.sort()
    distinct = hashes[:-1][hashes[:-1] != hashes[1:]]
    return len(starts), distinct[:SKETCH_SIZE].tobytes()


def resemblance(one: Set[int], other: Set[int]) -> float:
    """Return the share of hashes that two sketches have in common. An empty one resembles none."""
    return len(one & other) / max(len(one), len(other), 1)


def near_duplicates(sketches: Iterable[bytes]) -> list[list[int]]:
    """Return groups of sketches, by their positions. Each later member is like its group's first.

    >>> text = " ".join(f"word{number}" for number in range(300))
    >>> texts = [text, text.upper(), f"{text} and more"]
    >>> near_duplicates([count_and_sketch(each)[1] for each in texts])
    [[0, 2]]
    """
    groups: dict[int, list[int]] = {}
    with sketch_index(sketches, MAX_COMPARED) as index:
        for sketch in range(len(index)):
            for first in index.candidates(sketch):
                if index.are_alike(sketch, first):
                    groups.setdefault(first, [first]).append(sketch)
                    break
            else:
                index.add(sketch)
    return list(groups.values())


@contextmanager
def sketch_index(sketches: Iterable[bytes], max_per_key: int) -> Iterator["SketchIndex"]:
    """Open an index on sketches. It keeps them in a temporary file, since a million take 256 MB."""
    with SpooledTemporaryFile(4 * AT_ONCE) as file:
        yield SketchIndex(sketches, max_per_key, _NumberFile(file))


class SketchIndex:
    """Finds the sketches that may be like a given one. A sketch is named by its position.

    Two sketches that are alike share one of their few rarest hashes, so only those are keys. That
    is the prefix filter of Chaudhuri, Ganti and Kaushik, ICDE 2006. The index is given all of the
    sketches at the start, to learn which hashes are rare, but it finds only those that were added.
    """

    def __init__(self, sketches: Iterable[bytes], max_per_key: int, file: "_NumberFile") -> None:
        ends = array("q", [0])
        for sketch in sketches:
            ends.append(ends[-1] + file.append(sketch))

        @lru_cache(4096)
        def hashes_of(sketch: int) -> frozenset[int]:
            return frozenset(file.read(ends[sketch], ends[sketch + 1]).tolist())

        self._hashes_of = hashes_of
        self._max_per_key = max_per_key
        self._keys, self._key_ends = _shared_keys(file, np.asarray(ends))
        # The sketches added under a key are `_added[key : key + _counts[key]]`.
        self._added = np.zeros(len(self._keys), np.int32).data
        self._counts = np.zeros(len(self._keys), np.min_scalar_type(max_per_key)).data

    def __len__(self) -> int:
        return len(self._key_ends) - 1

    def add(self, sketch: int) -> None:
        """Let a sketch be found, under each of its keys that is not yet full."""
        for key in self._keys_of(sketch):
            if self._counts[key] < self._max_per_key:
                self._added[key + self._counts[key]] = sketch
                self._counts[key] += 1

    def candidates(self, sketch: int) -> Iterator[int]:
        """Yield, once each, the added sketches that share a key with one, rarest key first."""
        seen = set()
        for key in self._keys_of(sketch):
            for other in self._added[key : key + self._counts[key]]:
                if other not in seen:
                    seen.add(other)
                    yield other

    def are_alike(self, one: int, other: int) -> bool:
        return resemblance(self._hashes_of(one), self._hashes_of(other)) >= MIN_RESEMBLANCE

    def _keys_of(self, sketch: int) -> memoryview:
        return self._keys[self._key_ends[sketch] : self._key_ends[sketch + 1]]


class _NumberFile(NamedTuple):
    """An array of 32-bit numbers in a file. A memory map would count against the process."""

    file: IO[bytes]

    def append(self, packed: bytes) -> int:
        """Add numbers before any are read, and return how many they are."""
        return self.file.write(packed) // 4

    def read(self, start: int, end: int) -> Hashes:
        self.file.seek(4 * start)
        return np.frombuffer(self.file.read(4 * (end - start)), "<u4")

    def write(self, start: int, numbers: NDArray[Any]) -> None:
        self.file.seek(4 * start)
        self.file.write(numbers.astype("<u4").tobytes())


def _shared_keys(hashes: _NumberFile, ends: NDArray[np.int64]) -> tuple[memoryview, memoryview]:
    """Return every sketch's keys, rarest first, and the offset at which each sketch's keys end.

    A key that no other sketch has is left out. The others are numbered by their first position
    among all keys in sorted order, so each has room after it for the sketches that share it.
    """
    step = max(AT_ONCE // SKETCH_SIZE, 1)
    blocks = [ends[first : first + step + 1] for first in range(0, len(ends) - 1, step)]
    found, key_ends = array("I"), array("q", [0])
    for block, frequencies in zip(blocks, _frequencies(hashes, blocks), strict=True):
        # Each sketch is a row. A cell has a hash's frequency in its high half, and its offset in
        # the block in its low half, so that sorting a row puts the rarest hashes first.
        sizes = np.diff(block)[:, None]
        columns = np.arange(SKETCH_SIZE)
        cells = np.full((len(sizes), SKETCH_SIZE), np.iinfo(np.int64).max)
        cells[columns < sizes] = (frequencies.astype(np.int64) << 32) | np.arange(len(frequencies))
        cells.sort()
        is_in_prefix = (columns <= (1 - MIN_RESEMBLANCE) * sizes) & (columns < sizes)
        is_key = is_in_prefix & (cells >> 32 > 1)
        offsets = cells[is_key] & 0xFFFFFFFF
        found.frombytes(hashes.read(block[0], block[-1])[offsets].tobytes())
        key_ends.extend((key_ends[-1] + is_key.sum(axis=1).cumsum()).tolist())
    keys = np.asarray(found)
    in_order = np.sort(keys)
    for start in range(0, len(keys), AT_ONCE):
        part = keys[start : start + AT_ONCE]
        order = part.argsort()
        part[order] = in_order.searchsorted(part[order])
    return memoryview(found), memoryview(key_ends)


def _frequencies(hashes: _NumberFile, blocks: list[NDArray[np.int64]]) -> Iterator[Hashes]:
    """Yield, for each block of sketches, how many sketches in all have each of its hashes.

    This is an external sort. Each block is sorted into a second file. There the hashes in one
    range at a time, from all of the blocks, are replaced by their counts.
    """
    with SpooledTemporaryFile(4 * AT_ONCE) as file:
        spare = _NumberFile(file)
        cuts = []
        ranges = (np.arange(len(blocks), dtype=np.int64) << 32) // max(len(blocks), 1)
        for block in blocks:
            ordered = np.sort(hashes.read(block[0], block[-1]) * _SPREADER)
            spare.write(block[0], ordered)
            range_starts = block[0] + ordered.searchsorted(ranges.astype(np.uint32))
            cuts.append([*range_starts, block[-1]])
        for spans in zip(*map(pairwise, cuts), strict=True):
            in_range = np.concatenate([spare.read(start, end) for start, end in spans])
            values, counts = np.unique(in_range, return_counts=True)
            for start, end in spans:
                spare.write(start, counts[values.searchsorted(spare.read(start, end))])
        for block in blocks:
            order = np.argsort(hashes.read(block[0], block[-1]) * _SPREADER)
            frequencies = np.empty(len(order), np.uint32)
            frequencies[order] = spare.read(block[0], block[-1])
            yield frequencies
