"""Matching for label lists that are already in memory."""

from collections.abc import Hashable, Iterable, Iterator

from webweft.analysis.matching.index import Index, build_index
from webweft.analysis.matching.machine import kernel
from webweft.analysis.matching.packed import Lists, Numbers, pack_lists
from webweft.analysis.matching.union import Workspace, new_workspace, unite


class Matcher:
    """Indexes rows of labels once, to be asked which of them share a label with other rows.

    Sharing goes both ways, so index the side that stays the same. Labels are compared as given.

    >>> subscribers = Matcher([["5", "6"], ["2"], ["2", "6"]])
    >>> subscribers.match([["2", "4", "6"], ["5"], ["7"]])
    [[0, 1, 2], [0], []]
    """

    def __init__(self, rows: Iterable[Iterable[Hashable]]) -> None:
        numbers: dict[Hashable, int] = {}
        lists = [[numbers.setdefault(label, len(numbers)) for label in row] for row in rows]
        self._numbers = numbers
        self._index = build_index(pack_lists(lists), len(numbers))

    def match(self, rows: Iterable[Iterable[Hashable]]) -> list[list[int]]:
        """For each of these rows, the positions of the indexed rows that it matches, rising."""
        numbers = self._numbers
        lists = [[numbers[label] for label in row if label in numbers] for row in rows]
        return list(matches(self._index, pack_lists(lists)))


def matches(index: Index, subscribers: Lists) -> Iterator[list[int]]:
    """The ranks of each subscriber's items."""
    workspace = new_workspace(index)
    for start, end in zip(subscribers.starts, subscribers.ends, strict=True):
        first, last = _unite(index, subscribers.values[start:end], workspace)
        yield workspace.found[0, first:last].tolist()


@kernel
def _unite(index: Index, labels: Numbers, workspace: Workspace) -> tuple[int, int]:
    return unite(index, labels, workspace)
