"""What the links of a site say about its pages."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from webweft.analysis.adjacency import NOWHERE, Adjacency, Nodes

MEASURES = np.dtype(
    [
        *((name, np.int32) for name in ("url", "depth", "inlinks", "outlinks")),
        ("pagerank", np.float64),
        *((name, bool) for name in ("dead_end", "no_way_back")),
    ]
)


class Url(NamedTuple):
    number: int
    redirect_to: int = 0
    links: bytes | None = None  # Of a page: numbers of URLs, as little-endian 32-bit integers.
    title: str | None = None
    is_variant: bool = False


class Site:
    """A site's link graph, whose nodes are places in `urls`.

    Its redirects are folded away: a link through one counts for where it lands.

    >>> site = Site([Url(1, links=bytes([2, 0, 0, 0])), Url(2, redirect_to=3), Url(3)])
    >>> site.urls[site.links.targets_of(0)].tolist()
    [3]
    """

    def __init__(self, urls: Iterable[Url], has_start: bool = True) -> None:
        """The start comes first."""
        facts, targets = array("q"), bytearray()
        for number, redirect_to, links, title, is_variant in urls:
            facts.extend((number, redirect_to, -4 if links is None else len(links)))
            facts.extend((hash(title), is_variant))
            targets += links or b""
        numbers, redirects, sizes, titles, variants = np.asarray(facts).reshape(-1, 5).T
        written = Adjacency(sizes.clip(0) // 4, np.frombuffer(targets, "<i4"))
        self.urls: Nodes = numbers.astype(np.int32)
        self.is_page, self.is_redirect, self.has_start = sizes >= 0, redirects > 0, has_start
        places = _places(self.urls)
        self.onward = _look_up(places, redirects)  # Where each redirect leads.
        landings = self._landings()
        self.home = int(landings[0]) if has_start and len(self.urls) else NOWHERE
        self.copies_of_home = (
            [] if self.home == NOWHERE else self._copies(written, titles, variants)
        )
        del facts, numbers, redirects, sizes, titles, variants

        def landing(sources: Nodes, targets: Nodes) -> Nodes:
            ends = landings[_look_up(places, targets)]
            return np.where(ends == sources, NOWHERE, ends)

        def redirect(_: Nodes, targets: Nodes) -> Nodes:
            ends = _look_up(places, targets)
            return np.where(self.is_redirect[ends], ends, NOWHERE)

        self.links = written.retargeted(landing)
        self.links_to_redirects = written.retargeted(redirect) if self.is_redirect.any() else None

    def _landings(self) -> Nodes:
        """Where each place ends up. One more, which is last, stands for `NOWHERE`."""
        ends = np.where(self.is_redirect, self.onward, np.arange(len(self.urls), dtype=np.int32))
        ends = np.append(ends, np.int32(NOWHERE))
        for _ in range(len(ends).bit_length()):  # Each round doubles the hops that are followed.
            ends = ends[ends]
        return np.where(np.append(self.is_redirect, False)[ends], NOWHERE, ends)

    def _copies(self, written: Adjacency, titles: Any, variants: Any) -> list[int]:
        # Many sites start at / and link back to /index.html, which is the same page.
        own = written.targets_of(self.home).tobytes() if self.is_page[self.home] else None
        return [
            page
            for page in np.flatnonzero(self.is_page & (titles == titles[self.home])).tolist()
            if variants[page] or written.targets_of(page).tobytes() == own
        ]


class Measures(NamedTuple):
    depth: int | None
    inlinks: int
    outlinks: int
    pagerank: float
    dead_end: bool
    no_way_back: bool


class SiteMeasures(Mapping[int, Measures]):
    """By a URL's number."""

    def __init__(self, table: npt.NDArray[np.void]) -> None:
        self.table = table  # Of `MEASURES`. No depth is `NOWHERE`.
        self._places = _places(table["url"]).data

    def __getitem__(self, url: int) -> Measures:
        if not (0 < url < len(self._places) and (place := self._places[url])):
            raise KeyError(url)
        _, depth, *rest = self.table.item(place - 1)
        return Measures(None if depth == NOWHERE else depth, *rest)

    def depths(self) -> memoryview:
        """By a URL's number, up to the site's highest. One that no link leads to is `NOWHERE`."""
        depths = np.zeros(len(self._places), np.int32)
        depths[self.table["url"]] = self.table["depth"]
        return depths.data

    def __iter__(self) -> Iterator[int]:
        return map(int, self.table["url"])

    def __len__(self) -> int:
        return len(self.table)


def measure(site: Site) -> SiteMeasures:
    """Click depth, links in and out, PageRank, dead ends and pages with no way back.

    >>> site = Site([Url(1, links=bytes([2, 0, 0, 0])), Url(2, redirect_to=3), Url(3, links=b"")])
    >>> measure(site)[3]._replace(pagerank=0)
    Measures(depth=1, inlinks=1, outlinks=0, pagerank=0, dead_end=True, no_way_back=True)
    """
    table, links, is_page = np.zeros(len(site.urls), MEASURES), site.links, site.is_page
    table["url"], table["depth"] = site.urls, _depths(site)
    table["inlinks"], table["outlinks"] = links.incoming(), links.counts
    is_cut_off = links.reversed().distances(site.copies_of_home) == NOWHERE
    table["no_way_back"] = is_cut_off & is_page & site.has_start
    links = links.among(is_page)
    table["pagerank"][is_page], table["dead_end"][is_page] = pagerank(links), links.counts == 0
    return SiteMeasures(table)


def pagerank(links: Adjacency, damping: float = 0.85) -> npt.NDArray[np.float64]:
    """The share of time that a random surfer spends on each page.

        rank(p) = (1 - d) / N + d * (sum of rank(q) / outlinks(q) over q that link to p)

    A page with no links shares its rank among all. From Brin and Page, "The Anatomy of a
    Large-Scale Hypertextual Web Search Engine", 1998.

    >>> pagerank(Adjacency.of(3, [0, 0, 1, 2], [1, 2, 2, 0])).round(4).tolist()
    [0.3878, 0.2148, 0.3974]
    """
    size, counts, parts = len(links.counts), links.counts, list(links.parts())
    ranks: npt.NDArray[np.float64] = np.ones(size) / size
    while size:  # Each round shrinks the error by `damping` or more.
        followed, shares = np.zeros(size), damping * ranks / counts.clip(1)
        for nodes, targets in parts:
            np.add.at(followed, targets, shares[nodes].repeat(counts[nodes]))
        previous, ranks = ranks, followed + (1 - followed.sum()) / size
        if np.abs(ranks - previous).sum() < 1e-10:
            break
    return ranks


def _depths(site: Site) -> Nodes:
    """A redirect is as deep as the nearest link that leads to it or through it."""
    depths = site.links.distances([] if site.home == NOWHERE else [site.home])
    if not site.links_to_redirects:
        return depths
    far = len(depths) + 1
    clicks, least = np.where(depths == NOWHERE, far, depths + 1), np.full_like(depths, far)
    least[0] = 0
    for sources, targets in site.links_to_redirects.edges():
        np.minimum.at(least, targets, clicks[sources])
    hops = np.flatnonzero(site.is_redirect & (site.onward != NOWHERE))
    while len(nearer := hops[least[hops] < least[site.onward[hops]]]):
        np.minimum.at(least, site.onward[nearer], least[nearer])
    return np.where(site.is_redirect & (least < far), least, depths)


def _places(urls: Nodes) -> Nodes:
    """By a URL's number, its place counted from 1, or 0. The last is for all higher numbers.

    Zeros take no memory until they are written, so other runs' numbers cost nothing.
    """
    places = np.zeros(urls.max(initial=0) + 2, np.int32)
    places[urls] = np.arange(1, len(urls) + 1)
    return places


def _look_up(places: Nodes, numbers: npt.NDArray[Any]) -> Nodes:
    return places.take(numbers, mode="clip") - np.int32(1)
