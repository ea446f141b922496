"""What changed between two versions of a text."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import takewhile

_MAX_COMPARISONS = 250_000  # A stretch of changed lines that needs more is replaced as a whole.


def unified_diff(before: str, after: str, old_name: str = "", new_name: str = "") -> str:
    r"""Return a unified diff, or "" if the texts have the same lines. Names give it a header.

    >>> unified_diff("Hats\n\n5 euros", "Hats\n\n6 euros")
    '@@ -1,3 +1,3 @@\n Hats\n \n-5 euros\n+6 euros\n'
    """
    if before == after:
        return ""
    old, new = before.split("\n"), after.split("\n")
    lines = [f"--- {old_name}", f"+++ {new_name}"] if old_name else []
    for hunk in _PatienceMatcher(old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            mark = " " if tag == "equal" else "-"
            lines += (mark + line for line in old[old_start:old_end])
            if tag != "equal":
                lines += (f"+{line}" for line in new[new_start:new_end])
    return "".join(f"{line}\n" for line in lines)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _PatienceMatcher(SequenceMatcher[str]):
    """Matches the unique lines first. difflib alone takes minutes on a long table of new prices."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old = old
        self._new = new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for i, j in self._pairs():
            if blocks and (last := blocks[-1]).a + last.size == i and last.b + last.size == j:
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(i, j, 1))
        return [*blocks, Match(len(self._old), len(self._new), 0)]

    def _pairs(self) -> Iterator[tuple[int, int]]:
        """Yield the positions of each line that stays."""
        old, new = self._old, self._new
        i = j = 0
        for old_end, new_end in [*_unique_pairs(old, new), (len(old), len(new))]:
            yield from ((i + a, j + b) for a, b in _gap_pairs(old[i:old_end], new[j:new_end]))
            if old_end < len(old):
                yield old_end, new_end
            i, j = old_end + 1, new_end + 1


def _gap_pairs(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[~n] != new[~n]), shortest - head)
    yield from ((n, n) for n in range(head))
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    if 0 < len(was) * len(now) <= _MAX_COMPARISONS:
        for a, b, size in SequenceMatcher(None, was, now).get_matching_blocks():
            yield from ((head + a + n, head + b + n) for n in range(size))
    yield from ((len(old) - n, len(new) - n) for n in range(tail, 0, -1))


def _unique_pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Return the positions of the most lines that each text has once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    position = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []  # The lowest position in `new` at which a run of each length ends.
    pairs = []
    for i, line in enumerate(old):
        if (j := position.get(line)) is not None:
            rank = bisect_left(ends, j)
            ends[rank : rank + 1] = [j]
            pairs.append((rank, i, j))
    run: list[tuple[int, int]] = []
    for rank, i, j in reversed(pairs):
        if rank == len(ends) - 1 - len(run):
            run.append((i, j))
    return run[::-1]


def abridged(edits: list[str], context: int = 8) -> list[str]:
    """Return a diff's removed and added lines, with only a few of the words around each change.

    >>> abridged(["-a b c 30 days d e f", "+a b c 14 days d e f", "+A new line"], context=1)
    ['-… c 30 days …', '+… c 14 days …', '+A new line']
    """
    lines = [edit[1:].split() for edit in edits]
    removed, added = ([n for n, edit in enumerate(edits) if edit[0] == sign] for sign in "-+")
    short = list(edits)
    for pair in zip(removed, added, strict=False):
        old, new = (lines[number] for number in pair)
        start = max(_shared_start(old, new) - context, 0)
        end = max(_shared_start(old[::-1], new[::-1]) - context, 0)
        if start + end >= min(len(old), len(new)):  # The same words were counted from both ends.
            end = 0
        for number in pair:
            kept = " ".join(lines[number][start : len(lines[number]) - end])
            before, after = "… " if start else "", " …" if end else ""
            short[number] = f"{edits[number][0]}{before}{kept}{after}"
    return short


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
