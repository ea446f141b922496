"""Which texts are nearly the same, in time that grows with their number and not its square.

A text's sketch is the smallest hashes of its phrases. The share that two sketches have in common
estimates the share of phrases that the texts do. From Broder, "On the Resemblance and Containment
of Documents", 1997.
"""

from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt

Hashes = npt.NDArray[np.uint32]

SKETCH_SIZE = 64
FEWEST_WORDS = 50
ALIKE = 0.85
MOST_COMPARED = 16  # Of the earlier texts that have one hash.
AT_ONCE = 1 << 19  # Hashes.

_PHRASE = np.dtype("V16")
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_SPREADER = np.uint32(0x9E3779B1)  # A sketch's hashes are small. Times this, they fill the range.
_PUNCTUATION = bytes(code for code in range(33, 128) if not chr(code).isalnum())


def count_and_sketch(text: str) -> tuple[int, bytes]:
    """The number of words, and a sketch unless they are few.

    >>> count_and_sketch("It's  well-known , isn't it?")
    (4, b'')
    """
    letters = text.replace("\xa0", " ").encode(errors="replace").translate(None, _PUNCTUATION)
    padded = b"".join((b" ", letters, bytes(_PHRASE.itemsize)))
    is_letter = np.frombuffer(padded, np.uint8) > 32
    [starts] = (is_letter[1:] > is_letter[:-1]).nonzero()
    if len(starts) < FEWEST_WORDS:
        return len(starts), b""
    # A phrase is the bytes from a word's start on, read as two numbers.
    halves = np.ndarray(len(letters), _PHRASE, padded, 1, (1,))[starts].view("<u8")
    mixed = halves[::2] * _MIXERS[0]
    mixed = (mixed ^ (mixed >> 32) ^ halves[1::2]) * _MIXERS[1]
    hashes = (mixed >> 32).astype("<u4")
    hashes.sort()
    distinct = hashes[:-1][hashes[:-1] != hashes[1:]]
    return len(starts), distinct[:SKETCH_SIZE].tobytes()


def near_duplicates(sketches: Iterable[bytes]) -> list[list[int]]:
    """Groups of places in the list. Each later member is like its group's first.

    Two sketches that are alike share one of their rarest hashes, so only those are looked up.
    That is the prefix filter of Chaudhuri, Ganti and Kaushik, ICDE 2006.

    >>> text = " ".join(f"word{number}" for number in range(300))
    >>> texts = [text, text.upper(), f"{text} and more"]
    >>> near_duplicates([count_and_sketch(each)[1] for each in texts])
    [[0, 2]]
    """
    with SpooledTemporaryFile(4 * AT_ONCE) as file, SpooledTemporaryFile(4 * AT_ONCE) as spare:
        hashes, ends = _Numbers(file), array("q", [0])
        for sketch in sketches:
            ends.append(ends[-1] + file.write(sketch) // 4)
        keys, key_ends = _shared_keys(hashes, np.asarray(ends), _Numbers(spare))

        @lru_cache(4096)
        def hashes_of(place: int) -> frozenset[int]:
            return frozenset(hashes.read(ends[place], ends[place + 1]).tolist())

        # From where a key points, `firsts` holds the first members that have it.
        firsts, filled = np.zeros(len(keys), np.int32).data, bytearray(len(keys))
        groups: dict[int, list[int]] = {}
        for place, (start, end) in enumerate(pairwise(key_ends)):
            own, met = keys[start:end], set()
            for first in (first for key in own for first in firsts[key : key + filled[key]]):
                if first not in met:
                    met.add(first)
                    one, other = hashes_of(place), hashes_of(first)
                    if len(one & other) >= ALIKE * max(len(one), len(other)):
                        groups.setdefault(first, [first]).append(place)
                        break
            else:
                for key in (key for key in own if filled[key] < MOST_COMPARED):
                    firsts[key + filled[key]] = place
                    filled[key] += 1
    return list(groups.values())


class _Numbers(NamedTuple):
    """In a file, since a million sketches take 256 MB."""

    file: IO[bytes]

    def read(self, start: int, end: int) -> Hashes:
        self.file.seek(4 * start)
        return np.frombuffer(self.file.read(4 * (end - start)), "<u4")

    def write(self, start: int, numbers: npt.NDArray[Any]) -> None:
        self.file.seek(4 * start)
        self.file.write(numbers.astype("<u4").tobytes())


def _shared_keys(
    hashes: _Numbers, ends: npt.NDArray[np.int64], spare: _Numbers
) -> tuple[memoryview, memoryview]:
    """Each sketch's rarest hashes that others have too, rarest first, and where each one's end.

    A hash is given as its first place among all of them in sorted order.
    """
    step = max(AT_ONCE // SKETCH_SIZE, 1)
    blocks = [ends[first : first + step + 1] for first in range(0, len(ends) - 1, step)]
    found, counts = array("I"), array("q", [0])
    for block, rarities in zip(blocks, _rarities(hashes, blocks, spare), strict=True):
        sizes, columns = np.diff(block)[:, None], np.arange(SKETCH_SIZE)
        ranks = np.full((len(sizes), SKETCH_SIZE), np.iinfo(np.int64).max)
        ranks[columns < sizes] = rarities.astype(np.int64) << 32 | np.arange(len(rarities))
        ranks.sort()
        is_key = (columns <= (1 - ALIKE) * sizes) & (columns < sizes) & (ranks >= 2 << 32)
        found.frombytes(hashes.read(block[0], block[-1])[ranks[is_key] & 0xFFFFFFFF].tobytes())
        counts.extend((is_key.sum(axis=1).cumsum() + counts[-1]).tolist())
    keys = np.asarray(found)
    in_order = np.sort(keys)
    for start in range(0, len(keys), AT_ONCE):
        part = keys[start : start + AT_ONCE]
        order = part.argsort()
        part[order] = in_order.searchsorted(part[order])
    return memoryview(found), memoryview(counts)


def _rarities(
    hashes: _Numbers, blocks: list[npt.NDArray[np.int64]], spare: _Numbers
) -> Iterator[Hashes]:
    """For each block, how many sketches have each of its hashes.

    The blocks are sorted into `spare`. There the hashes of one range at a time, from all the
    blocks, are replaced by their counts.
    """
    bounds = (np.arange(len(blocks), dtype=np.int64) << 32) // max(len(blocks), 1)
    cuts = []
    for block in blocks:
        ordered = np.sort(hashes.read(block[0], block[-1]) * _SPREADER)
        spare.write(block[0], ordered)
        cuts.append([*block[0] + ordered.searchsorted(bounds.astype(np.uint32)), block[-1]])
    for spans in zip(*map(pairwise, cuts), strict=True):
        values = np.concatenate([spare.read(*span) for span in spans])
        values.sort()
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
        values, counts = values[starts], np.diff(starts, append=len(values))
        for start, end in spans:
            spare.write(start, counts[values.searchsorted(spare.read(start, end))])
    for block in blocks:
        order = (hashes.read(block[0], block[-1]) * _SPREADER).astype(np.uint64) << 32
        order |= np.arange(len(order), dtype=np.uint64)
        order.sort()
        rarities = np.empty(len(order), np.uint32)
        rarities[order.astype(np.uint32)] = spare.read(block[0], block[-1])
        yield rarities


def resemblance(one: bytes, other: bytes) -> float:
    """From 0 to 1. A text with no sketch resembles none."""
    first, second = (set(memoryview(sketch).cast("I")) for sketch in (one, other))
    return len(first & second) / max(len(first), len(second), 1)
