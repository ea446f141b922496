"""What the links of a site say about its pages."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import networkx as nx


@dataclass
class Site:
    """A site map, with URLs as numbers."""

    urls: list[int] = field(default_factory=list)  # The start comes first.
    links: dict[int, Iterable[int]] = field(default_factory=dict)  # Its keys are the pages.
    redirects: dict[int, int] = field(default_factory=dict)
    titles: dict[int, str | None] = field(default_factory=dict)
    variants: set[int] = field(default_factory=set)
    has_start: bool = True


class Measures(NamedTuple):
    depth: int | None
    inlinks: int
    outlinks: int
    pagerank: float
    dead_end: bool
    no_way_back: bool


def link_graph(site: Site) -> "nx.DiGraph[int]":
    """The site with its redirects folded away: a link through one counts for where it lands.

    >>> site = Site([1, 2, 3], links={1: [1, 2, 99], 3: [1]}, redirects={2: 3})
    >>> list(link_graph(site).edges)
    [(1, 3), (3, 1)]
    """
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(url for url in site.urls if url not in site.redirects)
    for page, ends in _outlinks(site, _landings(site)).items():
        graph.add_edges_from((page, end) for end in ends)
    return graph


def measure(site: Site) -> dict[int, Measures]:
    """Click depth, links in and out, PageRank, dead ends and pages with no way back.

    >>> measure(Site([1, 2, 3], links={1: [2], 3: []}, redirects={2: 3}))[3]._replace(pagerank=0)
    Measures(depth=1, inlinks=1, outlinks=0, pagerank=0, dead_end=True, no_way_back=True)
    """
    if not site.urls:
        return {}
    landings, pages = _landings(site), site.links.keys()
    outlinks = _outlinks(site, landings)
    inlinks: defaultdict[int, list[int]] = defaultdict(list)
    for page, ends in outlinks.items():
        for end in ends:
            inlinks[end].append(page)
    home = landings.get(site.urls[0]) if site.has_start else None
    depths = {} if home is None else _distances(outlinks, [home])
    _add_redirect_depths(site, depths)
    way_back = {} if home is None else _distances(inlinks, _copies_of(site, home))
    ranks = pagerank(outlinks)
    return {
        url: Measures(
            depth=depths.get(url),
            inlinks=len(inlinks.get(url, ())),
            outlinks=len(outlinks.get(url, ())),
            pagerank=ranks.get(url, 0.0),
            dead_end=url in pages and pages.isdisjoint(outlinks[url]),
            no_way_back=site.has_start and url in pages and url not in way_back,
        )
        for url in site.urls
    }


def pagerank(links: Mapping[int, Iterable[int]], damping: float = 0.85) -> dict[int, float]:
    """The share of time that a random surfer spends on each page.

        rank(p) = (1 - d) / N + d * (sum of rank(q) / outlinks(q) over q that link to p)

    A page with no links shares its rank among all, and links to anything but a page are left
    out. From Brin and Page, "The Anatomy of a Large-Scale Hypertextual Web Search Engine", 1998.
    `networkx.pagerank` gives the same, but spends longer building its matrix than this takes.

    >>> [round(rank, 4) for rank in pagerank({1: [2, 3], 2: [3], 3: [1]}).values()]
    [0.3878, 0.2148, 0.3974]
    """
    size = len(links)
    if not size:
        return {}
    position = {page: index for index, page in enumerate(links)}
    rows = [[position[end] for end in ends if end in position] for ends in links.values()]
    counts = np.fromiter(map(len, rows), np.intp, size)
    targets = np.fromiter(chain.from_iterable(rows), np.intp)
    ranks: npt.NDArray[np.float64] = np.full(size, 1 / size)
    while True:  # Each round shrinks the error by `damping` or more.
        shares = np.repeat(damping * ranks / np.maximum(counts, 1), counts)
        followed = np.bincount(targets, shares, size)
        previous, ranks = ranks, followed + (1 - followed.sum()) / size
        if np.abs(ranks - previous).sum() < 1e-10:
            return dict(zip(links, ranks.tolist(), strict=True))


def _outlinks(site: Site, landings: dict[int, int]) -> dict[int, list[int]]:
    outlinks = {}
    for page, targets in site.links.items():
        ends = dict.fromkeys(map(landings.get, targets))
        outlinks[page] = [end for end in ends if end is not None and end != page]
    return outlinks


def _distances(links: Mapping[int, list[int]], sources: list[int]) -> dict[int, int]:
    """Breadth first. networkx takes longer to load, and to build its graph, than this to run."""
    distances = dict.fromkeys(sources, 0)
    level, distance = set(sources), 0
    while level:
        level = set().union(*(links.get(url, ()) for url in level)).difference(distances)
        distance += 1
        distances |= dict.fromkeys(level, distance)
    return distances


def _copies_of(site: Site, home: int) -> list[int]:
    # Many sites start at / and link back to /index.html, which is the same page.
    return [
        page
        for page, links in site.links.items()
        if site.titles.get(page) == site.titles.get(home)
        and (links == site.links.get(home) or page in site.variants)
    ]


def _landings(site: Site) -> dict[int, int]:
    """Where each URL ends up, for those that end up on the site."""
    known = set(site.urls)
    landings = {}
    for url in site.urls:
        end, passed = url, set()
        while end in site.redirects and end not in passed:
            passed.add(end)
            end = site.redirects[end]
        if end in known and end not in site.redirects:
            landings[url] = end
    return landings


def _add_redirect_depths(site: Site, depths: dict[int, int]) -> None:
    if not site.redirects:
        return
    entries = [(0, site.urls[0])]
    for page, targets in site.links.items():
        if page in depths:
            entries += [(depths[page] + 1, url) for url in site.redirects.keys() & targets]
    for depth, url in sorted(entries):
        while url in site.redirects and url not in depths:
            depths[url] = depth
            url = site.redirects[url]
