"""A site's link graph as a sparse matrix, and the measures of its pages.

A large site has 20 million links, so the matrices hold booleans, and each step frees the
last one's matrix before it makes its own.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

Matrix: TypeAlias = "csr_array[Any, tuple[int, int]]"
Nodes = NDArray[np.int32]
Mask = NDArray[np.bool_]

NO_DEPTH = -1

_ROW = np.dtype(
    [
        ("url", np.int32),
        ("is_page", bool),
        ("is_redirect", bool),
    ]
)


class Url(NamedTuple):
    """A URL of a site map. URLs are named by their numbers in the store, which start at 1."""

    number: int
    redirect_to: int = 0
    links: bytes | None = None  # Numbers as little-endian 32-bit integers. None unless a page.


@dataclass(frozen=True)
class LinkGraph:
    """The links between a site's URLs. Node `i` is the URL whose number is `urls[i]`.

    `links[i, j]` is True if page `i` links to `j`, directly or through redirects. A page's links
    to itself and to other sites are left out, and a redirect has no links in or out.
    """

    urls: Nodes
    links: Matrix
    is_page: Mask
    depths: Nodes  # The fewest clicks from the start, or `NO_DEPTH`.
    has_start: bool  # False if a user's pipeline dropped the start URL.
    home: int | None  # The node at which the start URL lands.
    copies_of_home: list[int]  # The pages that are the same as `home`, which is among them.

    def links_between_pages(self) -> Matrix:
        """Return the matrix without the nodes that are not pages."""
        pages = np.flatnonzero(self.is_page)
        return self.links[pages][:, pages]


def link_graph(
    urls: Iterable[Url], has_start: bool = True, like_home: Sequence[int] = ()
) -> LinkGraph:
    """Build the graph of a site's URLs, of which the start comes first.

    `like_home` has the numbers of other URLs that show the start page.

    >>> graph = link_graph([Url(1, links=bytes([2, 0, 0, 0])), Url(2, redirect_to=3), Url(3)])
    >>> graph.links.toarray()[0].tolist(), graph.depths.tolist()
    ([False, False, True], [0, 1, 1])
    """
    rows, steps = _read(urls)
    is_page, is_redirect = rows["is_page"].copy(), rows["is_redirect"]
    starts = [0] if has_start and len(rows) else []
    depths = _click_depths(steps, is_redirect, starts)

    landings = _landings(steps, is_redirect)
    home = int(landings[0]) if starts and landings[0] < len(rows) else None
    [landed] = np.nonzero(landings < len(rows))
    links = steps @ _mapping(landed, landings[landed], steps.shape)
    del steps

    sources = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(links.indptr))
    links.data[sources == links.indices] = False
    links.data[is_redirect[sources]] = False
    del sources
    links.eliminate_zeros()
    links.sort_indices()
    copies = (
        [] if home is None else [home, *np.flatnonzero(np.isin(rows["url"], like_home)).tolist()]
    )
    return LinkGraph(rows["url"].copy(), links, is_page, depths, has_start, home, copies)


def measure(graph: LinkGraph) -> dict[str, NDArray[Any]]:
    """Return a column for each measure, with a value for each node.

    >>> graph = link_graph([Url(1, links=bytes([2, 0, 0, 0])), Url(2, links=b"")])
    >>> measure(graph)["no_way_back"].tolist()
    [False, True]
    """
    links, is_page = graph.links, graph.is_page
    ranks = np.zeros(len(is_page))
    ranks[is_page] = pagerank(links, is_page)
    backlinks = links.T.tocsr()
    leads_home = _reachable(backlinks, graph.copies_of_home)
    links_to_a_page = links @ is_page
    return {
        "url": graph.urls,
        "depth": graph.depths,
        "inlinks": np.diff(backlinks.indptr),
        "outlinks": np.diff(links.indptr),
        "pagerank": ranks,
        "dead_end": is_page & ~links_to_a_page,
        "no_way_back": is_page & ~leads_home & graph.has_start,
    }


def pagerank(links: Matrix, is_page: Mask, damping: float = 0.85) -> NDArray[np.float64]:
    """Return the share of time that a random surfer spends on each page.

        rank(p) = (1 - d) / N + d * (sum of rank(q) / outlinks(q) over q that link to p)

    Nodes that are not pages are ignored, and a page with no links shares its rank among all.
    From Brin and Page, "The Anatomy of a Large-Scale Hypertextual Web Search Engine", 1998.

    >>> links = csr_array([[0, 1, 1], [0, 0, 1], [1, 0, 0]])
    >>> pagerank(links, np.ones(3, bool)).round(4).tolist()
    [0.3878, 0.2148, 0.3974]
    """
    size = np.count_nonzero(is_page)
    if not size:
        return np.zeros(0)
    links = _weighted(links, np.ones(links.nnz))
    outlinks = (links @ is_page)[is_page].clip(min=1)
    ranks = np.full(size, 1 / size)
    shares = np.zeros(len(is_page))
    change = 1.0
    while change >= 1e-10:  # Each round shrinks the error by `damping` or more.
        shares[is_page] = damping * ranks / outlinks
        followed = (links.T @ shares)[is_page]
        previous = ranks
        ranks = followed + (1 - followed.sum()) / size
        change = np.abs(ranks - previous).sum()
    return ranks


def _read(urls: Iterable[Url]) -> tuple[NDArray[np.void], Matrix]:
    """Return a `_ROW` for each URL, and a matrix of where a link or a redirect leads from it."""
    targets, ends = bytearray(), array("i", [0])

    def read_one(url: Url) -> tuple[Any, ...]:
        number, redirect_to, links = url
        targets.extend(redirect_to.to_bytes(4, "little") if redirect_to else links or b"")
        ends.append(len(targets) // 4)
        return number, links is not None, redirect_to > 0

    rows = np.fromiter(map(read_one, urls), _ROW)
    numbers = np.frombuffer(targets, "<i4")
    size = len(rows)
    width = int(max(numbers.max(initial=0), rows["url"].max(initial=0))) + 1
    by_number = csr_array((np.ones(len(numbers), bool), numbers, ends), shape=(size, width))
    # The product drops the URLs that are not in the map, and merges repeated links.
    return rows, by_number @ _mapping(rows["url"], np.arange(size), (width, size))


def _landings(steps: Matrix, is_redirect: Mask) -> Nodes:
    """Return the node at which each node's chain of redirects ends.

    A chain that loops or leaves the map ends at one past the last node.
    """
    nowhere = len(is_redirect)
    ends = np.arange(nowhere + 1, dtype=np.int32)
    redirects = np.flatnonzero(is_redirect)
    which, targets = steps[redirects].nonzero()
    ends[redirects] = nowhere
    ends[redirects[which]] = targets
    for _ in range(nowhere.bit_length()):  # Each round doubles the hops that are followed.
        ends = ends[ends]
    ends[np.isin(ends, redirects)] = nowhere
    return ends[:nowhere]


def _click_depths(steps: Matrix, is_redirect: Mask, starts: list[int]) -> Nodes:
    """Return the shortest distances from the start, where a link costs 1 and a redirect 0."""
    costs = np.repeat(np.where(is_redirect, 0.0, 1.0), np.diff(steps.indptr))
    distances = dijkstra(_weighted(steps, costs), indices=starts, min_only=True)
    return np.where(np.isfinite(distances), distances, NO_DEPTH).astype(np.int32)


def _reachable(links: Matrix, starts: list[int]) -> Mask:
    """Return whether a path leads to each node from any of the starts."""
    costs = np.zeros(links.nnz)  # Zeros that are never written take no memory.
    return np.isfinite(dijkstra(_weighted(links, costs), indices=starts, min_only=True))


def _weighted(links: Matrix, weights: NDArray[np.float64]) -> Matrix:
    """Return the same edges with weights, and no copy of them. To csgraph, 0 is a weight too."""
    return csr_array((weights, links.indices, links.indptr), shape=links.shape)


def _mapping(old: NDArray[Any], new: NDArray[Any], shape: tuple[int, int]) -> Matrix:
    """Return the matrix M for which `A @ M` moves A's columns from `old` to `new`."""
    # With 64-bit indices here, the product would have them too, at twice the memory.
    coordinates = old.astype(np.int32), new.astype(np.int32)
    return csr_array((np.ones(len(old), bool), coordinates), shape=shape)
