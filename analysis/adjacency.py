"""A directed graph in compressed rows, at 4 bytes an edge.

scipy has the same, but takes longer to load than a site of thousands of pages takes to measure.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

Nodes = npt.NDArray[np.int32]
NOWHERE = -1


@dataclass(frozen=True)
class Adjacency:
    counts: npt.NDArray[np.intp]  # Of each node's edges.
    targets: Nodes  # Those of the first node, and then those of the next.

    @classmethod
    def of(cls, size: int, sources: npt.ArrayLike, targets: npt.ArrayLike) -> Self:
        """An edge that is repeated counts once."""
        edges = np.array(sources, np.int64)
        edges <<= 32
        edges |= np.asarray(targets, np.int32)
        edges.sort()
        is_new = np.ones(len(edges), bool)
        is_new[1:] = edges[1:] != edges[:-1]
        edges = edges if is_new.all() else edges[is_new]
        starts = edges.searchsorted(np.arange(size + 1, dtype=np.int64) << 32)
        return cls(np.diff(starts), edges.astype(np.int32))

    def sources(self) -> Nodes:
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def reversed(self) -> Self:
        return self.of(len(self.counts), self.targets, self.sources())

    def among(self, is_kept: npt.NDArray[np.bool_]) -> Self:
        """The graph of those nodes, numbered anew."""
        numbers, sources = is_kept.cumsum(dtype=np.int32) - 1, self.sources()
        is_inside = is_kept[sources] & is_kept[self.targets]
        sources, targets = numbers[sources[is_inside]], numbers[self.targets[is_inside]]
        return self.of(int(is_kept.sum()), sources, targets)

    def distances(self, starts: list[int]) -> Nodes:
        """From the nearest of those, breadth first.

        >>> Adjacency.of(4, [0, 1, 1, 3], [1, 2, 0, 0]).distances([0]).tolist()
        [0, 1, 2, -1]
        """
        distances, ends = np.full(len(self.counts), NOWHERE, np.int32), self.counts.cumsum()
        level, distance = np.array(starts, np.int32), 0
        while len(level):
            distances[level] = distance
            counts = self.counts[level]
            edges = np.repeat(ends[level] - counts.cumsum(), counts)
            edges += np.arange(len(edges))
            found = self.targets[edges]
            level, distance = np.unique(found[distances[found] == NOWHERE]), distance + 1
        return distances
