"""Which texts are nearly the same, in time that grows with their number and not its square.

A text's sketch is the smallest hashes of its phrases. The share that two sketches have in common
estimates the share of phrases that the texts do. From Broder, "On the Resemblance and Containment
of Documents", 1997.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

SKETCH_SIZE = 64
FEWEST_WORDS = 50
ALIKE = 0.85
MOST_COMPARED = 16  # Of the earlier texts that have one hash.

_PHRASE_BYTES = 16
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_PUNCTUATION = bytes(code for code in range(33, 128) if not chr(code).isalnum())


def count_and_sketch(text: str) -> tuple[int, bytes]:
    """The number of words, and a sketch unless they are few.

    >>> count_and_sketch("It's  well-known , isn't it?")
    (4, b'')
    """
    letters = text.replace("\xa0", " ").encode(errors="replace").translate(None, _PUNCTUATION)
    is_letter = np.frombuffer(b" " + letters + b" ", np.uint8) > 32
    starts = np.flatnonzero(is_letter[1:] > is_letter[:-1])
    if len(starts) < FEWEST_WORDS:
        return len(starts), b""
    # A phrase is the bytes from a word's start on, read in place as two numbers.
    eights = np.ndarray(len(letters) + 8, "<u8", letters + bytes(_PHRASE_BYTES), strides=(1,))
    mixed = eights[starts] * _MIXERS[0]
    mixed = (mixed ^ (mixed >> 32) ^ eights[starts + 8]) * _MIXERS[1]
    hashes = (mixed >> 32).astype("<u4")
    hashes.sort()
    distinct = hashes[:-1][hashes[:-1] != hashes[1:]]
    return len(starts), distinct[:SKETCH_SIZE].tobytes()


def near_duplicates(sketches: Sequence[bytes]) -> list[list[int]]:
    """Groups of places in the list. Each later member is like its group's first.

    Two sketches that are alike share one of their rarest hashes, so only those are looked up.
    That is the prefix filter of Chaudhuri, Ganti and Kaushik, ICDE 2006.

    >>> text = " ".join(f"word{number}" for number in range(300))
    >>> texts = [text, text.upper(), f"{text} and more"]
    >>> near_duplicates([count_and_sketch(each)[1] for each in texts])
    [[0, 2]]
    """
    hashes = np.frombuffer(b"".join(sketches), "<u4")
    _, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    rarities = counts[kinds]
    groups: dict[int, list[int]] = {}
    firsts: defaultdict[int, list[tuple[int, frozenset[int]]]] = defaultdict(list)
    end = 0
    for place, sketch in enumerate(sketches):
        start, end = end, end + len(sketch) // 4
        spare = int((1 - ALIKE) * (end - start))
        rarest = start + rarities[start:end].argsort(kind="stable")[: spare + 1]
        keys = hashes[rarest[rarities[rarest] > 1]].tolist()
        if not keys:
            continue
        own = frozenset(hashes[start:end].tolist())
        met = dict(pair for key in keys for pair in firsts[key][:MOST_COMPARED])
        for first, other in met.items():
            if len(own & other) >= ALIKE * max(len(own), len(other)):
                groups.setdefault(first, [first]).append(place)
                break
        else:
            for key in keys:
                firsts[key].append((place, own))
    return list(groups.values())


def resemblance(one: bytes, other: bytes) -> float:
    """From 0 to 1. A text with no sketch resembles none."""
    first, second = (set(memoryview(sketch).cast("I")) for sketch in (one, other))
    return len(first & second) / max(len(first), len(second), 1)
