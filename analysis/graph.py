"""What the links of a site say about its pages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import numpy.typing as npt

from webweft.analysis.adjacency import NOWHERE, Adjacency, Nodes

if TYPE_CHECKING:
    import networkx as nx


@dataclass
class Site:
    """A site map, with URLs as numbers."""

    urls: list[int] = field(default_factory=list)  # The start comes first.
    links: dict[int, Sequence[int]] = field(default_factory=dict)  # Its keys are the pages.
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
    links, urls = _outlinks(site, _landings(site)), np.array(site.urls)
    graph.add_edges_from(
        zip(urls[links.sources()].tolist(), urls[links.targets].tolist(), strict=True)
    )
    return graph


def measure(site: Site) -> dict[int, Measures]:
    """Click depth, links in and out, PageRank, dead ends and pages with no way back.

    >>> measure(Site([1, 2, 3], links={1: [2], 3: []}, redirects={2: 3}))[3]._replace(pagerank=0)
    Measures(depth=1, inlinks=1, outlinks=0, pagerank=0, dead_end=True, no_way_back=True)
    """
    if not site.urls:
        return {}
    landings, is_page = _landings(site), np.array([url in site.links for url in site.urls])
    links = _outlinks(site, landings)
    home = landings[site.urls[0]] if site.has_start else NOWHERE
    starts = [] if home == NOWHERE else [home]
    clicks = zip(site.urls, links.distances(starts).tolist(), strict=True)
    depths = {url: depth for url, depth in clicks if depth != NOWHERE}
    _add_redirect_depths(site, depths)
    copies = landings[_copies_of(site, site.urls[home])].tolist() if starts else []
    is_cut_off = links.reversed().distances(copies) == NOWHERE
    inlinks, outlinks = np.bincount(links.targets, minlength=len(is_page)), links.counts
    links = links.among(is_page)
    ranks, is_dead_end = np.zeros(len(is_page)), np.zeros_like(is_page)
    ranks[is_page], is_dead_end[is_page] = pagerank(links), links.counts == 0
    columns = inlinks, outlinks, ranks, is_dead_end, is_cut_off & is_page & site.has_start
    rows = map(Measures, map(depths.get, site.urls), *(column.tolist() for column in columns))
    return dict(zip(site.urls, rows, strict=True))


def pagerank(links: Adjacency, damping: float = 0.85) -> npt.NDArray[np.float64]:
    """The share of time that a random surfer spends on each page.

        rank(p) = (1 - d) / N + d * (sum of rank(q) / outlinks(q) over q that link to p)

    A page with no links shares its rank among all. From Brin and Page, "The Anatomy of a
    Large-Scale Hypertextual Web Search Engine", 1998.

    >>> pagerank(Adjacency.of(3, [0, 0, 1, 2], [1, 2, 2, 0])).round(4).tolist()
    [0.3878, 0.2148, 0.3974]
    """
    size, counts = len(links.counts), links.counts
    ranks: npt.NDArray[np.float64] = np.ones(size) / size
    while size:  # Each round shrinks the error by `damping` or more.
        followed = np.zeros(size)
        np.add.at(followed, links.targets, np.repeat(damping * ranks / counts.clip(1), counts))
        previous, ranks = ranks, followed + (1 - followed.sum()) / size
        if np.abs(ranks - previous).sum() < 1e-10:
            break
    return ranks


def _outlinks(site: Site, landings: Nodes) -> Adjacency:
    """Between places in `site.urls`."""
    lists = [site.links.get(url, ()) for url in site.urls]
    sources = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
    targets = np.fromiter(chain.from_iterable(lists), np.int32, len(sources))
    targets = landings[targets.clip(max=len(landings) - 1, out=targets)]
    is_kept = (targets != NOWHERE) & (targets != sources)
    sources, targets = sources[is_kept], targets[is_kept]
    return Adjacency.of(len(lists), sources, targets)


def _copies_of(site: Site, home: int) -> list[int]:
    # Many sites start at / and link back to /index.html, which is the same page.
    return [
        page
        for page, links in site.links.items()
        if site.titles.get(page) == site.titles.get(home)
        and (links == site.links.get(home) or page in site.variants)
    ]


def _landings(site: Site) -> Nodes:
    """By a URL's number, the place in `site.urls` where it ends up. The last is for all higher."""
    places = np.full(max(site.urls, default=0) + 2, NOWHERE, np.int32)
    places[site.urls] = range(len(site.urls))
    places[list(site.redirects)] = NOWHERE
    landings = places.copy()
    for url in site.redirects:
        end, passed = url, set()
        while end in site.redirects and end not in passed:
            passed.add(end)
            end = site.redirects[end]
        landings[url] = places[min(end, len(places) - 1)]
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
