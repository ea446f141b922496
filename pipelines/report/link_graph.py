"""The link graph as a ring of groups, whose labels cannot overlap however large the site is."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from webweft.analysis.grouping import group_tree
from webweft.pipelines.report.folders import DEEPEST
from webweft.pipelines.report.sitemap_pages import MappedUrl, SitePages, folders_of
from webweft.pipelines.store.sitemap.measures import site_of

MOST_GROUPS = 32
LINES_A_GROUP = 3
HALF_WIDTH, LARGEST_RADIUS = 210, 16
ROWS = 36, 60  # The least and the most height of one.
USUAL_HEIGHT = 520

Head: TypeAlias = int | str  # A page's number, or a folder.
Links: TypeAlias = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Group:
    label: str
    pages: Sequence[MappedUrl]
    x: float  # From the centre of the ring.
    y: float
    radius: float


class Line(NamedTuple):
    source: int  # A place in `Ring.groups`.
    target: int
    links: int
    width: float


@dataclass(frozen=True)
class Ring:
    groups: Sequence[Group]
    lines: Sequence[Line]
    height: int

    @cached_property
    def hubs(self) -> set[int]:
        """Groups that nearly all link to, as through a menu. Their lines would hide the rest."""
        ways_in = Counter(line.target for line in self.lines)
        most = max(8, len(self.groups) * 0.7)
        return {group for group, number in ways_in.items() if number > most}


def ring_of(site: SitePages) -> Ring:
    graph = site_of(site.stored)
    pages = {page.number: page for page in site.pages}
    urls = graph.urls.tolist()
    ends = {url: graph.urls[graph.links.targets_of(at)].tolist() for at, url in enumerate(urls)}
    links = {page: [end for end in ends[page] if end in pages] for page in pages}
    weights: dict[Head, int] = dict.fromkeys(pages, 1)
    head_of = group_tree(_tree(pages, links), weights, MOST_GROUPS)
    members: dict[Head, list[MappedUrl]] = defaultdict(list)
    for number, page in pages.items():
        members[head_of[number]].append(page)

    labelled = [(_label(head, held, pages), held) for head, held in members.items()]
    labelled.sort(key=lambda pair: pair[0])
    rows, largest = math.ceil(len(labelled) / 2), max(map(len, members.values()), default=1)
    row_height = min(max(USUAL_HEIGHT // (rows + 1), ROWS[0]), ROWS[1])
    groups = [
        Group(label, held, *_position(place, rows, row_height), _radius(len(held), largest))
        for place, (label, held) in enumerate(labelled)
    ]
    return Ring(groups, _lines(groups, links), (rows + 1) * row_height)


def _tree(pages: Mapping[int, MappedUrl], links: Links) -> dict[Head, Head | None]:
    """Pages hang from their folders. Where one folder holds much of the site, as on a wiki, a page
    hangs from the page there that leads to it: of several, the one with the fewest links."""
    parents: dict[Head, Head | None] = {"": None}
    folder_of = {}
    for number, page in pages.items():
        folders = folders_of(page.name.rstrip("/") or "/")[:DEEPEST] or [page.name]
        parents.update(zip(folders, ["", *folders], strict=False))
        folder_of[number] = folders[-1]
    for number, page in pages.items():
        if page.name in parents:  # A folder's own page belongs in it, if it holds others.
            folder_of[number] = page.name
    sizes = Counter(folder_of.values())
    depths = {n: p.measures.depth for n, p in pages.items() if p.measures.depth is not None}
    leads_to = {}
    for source in sorted(depths, key=lambda page: -len(links[page])):
        if sizes[folder := folder_of[source]] > max(MOST_GROUPS, len(pages) / 4):
            for end in links[source]:
                if depths.get(end) == depths[source] + 1 and folder_of[end] == folder:
                    leads_to[end] = source
    for number in sorted(pages, key=lambda page: depths.get(page, 0)):
        parents[number] = leads_to.get(number, folder_of[number])
    return parents


def _label(head: Head, held: Sequence[MappedUrl], pages: Mapping[int, MappedUrl]) -> str:
    if len(held) == 1:
        return held[0].name
    if isinstance(head, int):
        return f"{pages[head].name}+"
    return f"{head}*" if head else "the rest"


def _position(place: int, rows: int, row_height: int) -> tuple[float, float]:
    """Down the left side and then down the right, a row apart."""
    right, row = divmod(place, rows)
    y = row - (rows - 1) / 2
    x = HALF_WIDTH * math.sqrt(1 - (y / (rows / 2 + 0.25)) ** 2)
    return round(x if right else -x, 1), y * row_height


def _radius(pages: int, largest: int) -> float:
    return round(max(4, LARGEST_RADIUS * math.sqrt(pages / max(largest, 4))), 1)


def _lines(groups: Sequence[Group], links: Links) -> list[Line]:
    """Each group's heaviest few ways out, and its heaviest way in."""
    group_of = {page.number: place for place, group in enumerate(groups) for page in group.pages}
    between = Counter((group_of[page], group_of[end]) for page in links for end in links[page])
    lines: list[Line] = []
    drawn_from: Counter[int] = Counter()
    reached = set()
    for (source, target), number in between.most_common():
        if source != target and (drawn_from[source] < LINES_A_GROUP or target not in reached):
            heaviest = max(lines[0].links if lines else number, 16)
            width = round(0.6 + 5 * math.sqrt(number / heaviest), 1)
            lines.append(Line(source, target, number, width))
            drawn_from[source] += 1
            reached.add(target)
    return lines
