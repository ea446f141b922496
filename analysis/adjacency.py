"""A directed graph in compressed rows, at 4 bytes an edge.

scipy has the same, but takes longer to load than a site of thousands of pages takes to measure,
and holds a weight for each edge as well.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import numpy.typing as npt

Nodes = npt.NDArray[np.int32]
NOWHERE = -1
AT_ONCE = 1 << 18  # Edges. Working on them takes several times their room.


@dataclass(frozen=True)
class Adjacency:
    counts: npt.NDArray[np.intp]  # Of each node's edges.
    targets: Nodes  # Those of the first node, and then those of the next.

    @classmethod
    def of(cls, size: int, sources: npt.ArrayLike, targets: npt.ArrayLike) -> Self:
        """An edge that is repeated counts once."""
        edges = _sorted_pairs(sources, targets)
        is_new = np.ones(len(edges), bool)
        is_new[1:] = edges[1:] != edges[:-1]
        edges = edges[is_new]
        return cls(np.bincount(edges >> 32, minlength=size), edges.astype(np.int32))

    @cached_property
    def ends(self) -> npt.NDArray[np.intp]:
        return self.counts.cumsum()

    def targets_of(self, node: int) -> Nodes:
        return self.targets[self.ends[node] - self.counts[node] : self.ends[node]]

    def parts(self) -> Iterator[tuple[slice, Nodes]]:
        """Some nodes at a time, with their targets."""
        for nodes in _spans(self.ends):
            start = self.ends[nodes.start] - self.counts[nodes.start]
            yield nodes, self.targets[start : self.ends[nodes.stop - 1]]

    def edges(self) -> Iterator[tuple[Nodes, Nodes]]:
        """The sources and targets of some edges at a time."""
        for nodes, targets in self.parts():
            yield (
                np.arange(nodes.start, nodes.stop, dtype=np.int32).repeat(self.counts[nodes]),
                targets,
            )

    def incoming(self) -> npt.NDArray[np.intp]:
        counts = np.zeros_like(self.counts)
        for _, targets in self.parts():
            np.add.at(counts, targets, np.ones(len(targets), counts.dtype))
        return counts

    def retargeted(self, new_targets: Callable[[Nodes, Nodes], Nodes]) -> Self:
        """With the targets that a function gives for sources and targets, less those `NOWHERE`."""
        counts, kept, end = np.zeros_like(self.counts), np.empty_like(self.targets), 0
        for (nodes, _), (sources, targets) in zip(self.parts(), self.edges(), strict=True):
            targets = new_targets(sources, targets)
            is_kept = targets != NOWHERE
            part = self.of(
                nodes.stop - nodes.start, sources[is_kept] - nodes.start, targets[is_kept]
            )
            counts[nodes], kept[end : end + len(part.targets)] = part.counts, part.targets
            end += len(part.targets)
        return type(self)(counts, kept[:end])

    def reversed(self) -> Self:
        counts, found = self.incoming(), np.empty_like(self.targets)
        free = counts.cumsum() - counts
        for sources, targets in self.edges():
            edges = _sorted_pairs(targets, sources)
            firsts = np.flatnonzero(np.diff(edges >> 32, prepend=-1))
            nodes, added = edges[firsts] >> 32, np.diff(firsts, append=len(edges))
            found[(free[nodes] - firsts).repeat(added) + np.arange(len(edges))] = edges
            free[nodes] += added
        return type(self)(counts, found)

    def among(self, is_kept: npt.NDArray[np.bool_]) -> Self:
        """The graph of those nodes, numbered anew."""
        if is_kept.all():
            return self
        numbers = np.where(is_kept, is_kept.cumsum(dtype=np.int32) - 1, NOWHERE)
        inner = self.retargeted(lambda froms, tos: np.where(is_kept[froms], numbers[tos], NOWHERE))
        return type(self)(inner.counts[is_kept], inner.targets)

    def distances(self, starts: npt.ArrayLike) -> Nodes:
        """From the nearest of those, breadth first.

        >>> Adjacency.of(4, [0, 1, 1, 3], [1, 2, 0, 0]).distances([0]).tolist()
        [0, 1, 2, -1]
        """
        distances = np.full(len(self.counts), NOWHERE, np.int32)
        level, distance = np.array(starts, np.int32), 0
        distances[level] = 0
        while len(level):
            distance, reached = distance + 1, []
            for span in _spans(self.counts[level].cumsum()):
                counts = self.counts[level[span]]
                edges = np.repeat(self.ends[level[span]] - counts.cumsum(), counts)
                found = self.targets[edges + np.arange(len(edges))]
                found = np.sort(found[distances[found] == NOWHERE])
                distances[found] = distance
                reached += [found[:1], found[1:][found[1:] != found[:-1]]]
            level = np.concatenate(reached)
        return distances


def _spans(ends: npt.NDArray[np.intp]) -> Iterator[slice]:
    """Runs of nodes with about `AT_ONCE` edges, given where each node's edges end."""
    cuts = ends.searchsorted(range(AT_ONCE, ends[-1], AT_ONCE)).tolist() if len(ends) else []
    return (slice(*pair) for pair in pairwise(sorted({0, *cuts, len(ends)})))


def _sorted_pairs(firsts: npt.ArrayLike, seconds: npt.ArrayLike) -> npt.NDArray[np.int64]:
    pairs = np.array(firsts, np.int64)
    pairs <<= 32
    pairs |= np.asarray(seconds, np.int32)
    pairs.sort()
    return pairs
