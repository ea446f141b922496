"""Learning which blocks of a site's pages are its template, and removing them.

Text weighs less the more pages have it, and less again in a link. Following the weight down from
`body` leads to a page's content, and the blocks that are passed on the way are the candidates.
Each has a *place*: its tag, id and classes, or else its position in its parent. A place belongs to
the template if several pages have it, it has little of their weight, and its text is mostly the
same on all of them. The further it is from the content, the more of its text may vary. Only places
are kept, so a menu is still removed after its items have changed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from statistics import fmean, median_low
from typing import NamedTuple

import msgspec
from turbohtml import Element

from webweft.analysis.content.tree import (
    CONTAINERS,
    HEADINGS,
    MAIN,
    Page,
    children,
    length,
    squeeze,
    unlinked_length,
)

SAMPLE_SIZE = 60
MIN_PAGES = 4

_MIN_REPEATS = 3  # The pages that must have a place.
_MAX_DEPTH = 24
_MAX_PLACE_LENGTH = 300
_LINK_WEIGHT = 0.25
_MAX_SHARE = 0.15  # Of a page's weight, for a block of the template.
_LABEL_LENGTH = 30  # The text that may go with a link, such as the title of the next page.
_WRAPPERS = CONTAINERS | {"table", "tbody", "tr", "td"}
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d:\d\d|\bago\b")
_MAX_DATE_LINE = 100


class Block(msgspec.Struct, frozen=True, array_like=True):
    """What the sample had at a place, so that content that turns up there is not removed."""

    max_unlinked: int
    has_h1: bool


class Templates(msgspec.Struct, frozen=True):
    """The places of a site's templates, and those of the wrappers that lead to them."""

    pages: int = 0  # How many different pages it was learned from.
    blocks: dict[str, Block] = {}
    wrappers: tuple[str, ...] = ()


class _Position(IntEnum):
    AMID = 0  # Between the page's title and the end of its text.
    EDGE = 1  # In the element that holds those, but before or after them.
    OUTSIDE = 2


class _Sighting(NamedTuple):
    """A candidate block on one page."""

    parent: str
    position: _Position
    share: float  # Of the page's weight.
    page_weight: float
    unlinked: list[str]  # Its runs of text, without dates.
    links: list[str]  # The texts of its links to other pages.
    length: int
    block: Block


def learn_templates(pages: Iterable[tuple[str, str]]) -> Templates:
    """Learn a site's templates from the URL and HTML of some pages, in any order."""
    parsed = [Page(url, html) for url, html in sorted(pages)]
    runs = [set(page.body.stripped_strings) for page in parsed]
    frequency = Counter(run for page_runs in runs for run in page_runs)

    # Copies of a page, as in two versions of a manual, share their rarest text and count once.
    distinct: dict[str, Page] = {}
    for page, page_runs in zip(parsed, runs, strict=True):
        if page_runs:
            rarest = min(page_runs, key=lambda run: (frequency[run], -len(run), run))
            distinct.setdefault(rarest, page)

    sightings: defaultdict[str, list[_Sighting]] = defaultdict(list)
    wrappers: Counter[str] = Counter()
    for page in distinct.values():
        survey = _Survey(page, frequency, len(parsed))
        wrappers.update(survey.wrappers)
        for place, sighting in survey.sightings.items():
            sightings[place].append(sighting)

    blocks = {}
    for place, seen in sorted(sightings.items()):
        # A place that leads to the content of many pages is not the template of the others.
        if wrappers[place] * 4 <= len(seen) and _is_template(seen, wrappers):
            longest = max(sighting.block.max_unlinked for sighting in seen)
            blocks[place] = Block(longest, any(sighting.block.has_h1 for sighting in seen))
    common = sorted(place for place, count in wrappers.items() if count >= _MIN_REPEATS)
    return Templates(len(distinct), blocks, tuple(common))


def remove_templates(body: Element, templates: Templates) -> None:
    """Remove the blocks of a site's templates from a page."""
    level = [("body", body)]
    for _ in range(_MAX_DEPTH):
        kept = []
        for parent_place, parent in level:
            for place, element in _places(parent, parent_place):
                block = templates.blocks.get(place)
                if block and _fits(element, block):
                    element.extract()
                elif _is_wrapper(element):
                    kept.append((place, element))
        if not kept:
            return
        # A template that the sample lacked may have known blocks inside an unknown wrapper.
        largest = max(kept, key=lambda pair: len(pair[1].text))
        level = [pair for pair in kept if pair is largest or pair[0] in templates.wrappers]


def _fits(element: Element, block: Block) -> bool:
    content = MAIN if block.has_h1 else f"{MAIN}, h1"
    if element.matches(content) or element.select_one(content):
        return False
    return unlinked_length(element) <= 2 * block.max_unlinked + 200


def _is_wrapper(element: Element) -> bool:
    return element.tag in _WRAPPERS or "-" in element.tag  # A custom element has a hyphen.


def _places(parent: Element, parent_place: str) -> Iterator[tuple[str, Element]]:
    """Yield each child of an element with its place, which is the same throughout a template."""
    labelled = [(_label(child, parent_place), child) for child in children(parent)]
    last = dict(labelled)
    seen: dict[str, int] = {}
    for label, child in labelled:
        seen[label] = number = seen.get(label, 0) + 1
        if number == 1:
            yield label, child
        else:
            yield f"{label}:{'last' if child is last[label] else number}", child


def _label(element: Element, parent_place: str) -> str:
    tag = element.tag
    if tag in ("main", "article"):
        return tag  # Their classes often describe the one page.
    element_id, classes = element.attr("id"), element.attr("class")
    if element_id or classes:
        label = _DIGITS.sub("", f"{tag}#{element_id or ''}.{classes or ''}")
    elif _is_wrapper(element):
        label = f"{parent_place}>{tag}"
    else:
        # A plain paragraph or list is told from its like by how it begins, as in "Last updated".
        start = _DIGITS.sub("", next(element.stripped_strings, "")[:12])
        label = f"{parent_place}>{tag} {start}"
    return label[-_MAX_PLACE_LENGTH:]


class _Survey:
    """The wrappers that lead to one page's content, and the blocks beside them."""

    def __init__(self, page: Page, frequency: Counter[str], sample_size: int) -> None:
        self.wrappers: set[str] = set()
        self.sightings: dict[str, _Sighting] = {}

        body = page.body
        linked = {run for link in body.select("a[href]") for run in link.stripped_strings}
        self._weights = {run: len(run) / frequency[run] for run in body.stripped_strings}
        for run in linked:
            self._weights[run] *= _LINK_WEIGHT
        self._total = self._weigh(body)

        def is_title(heading: Element) -> bool:
            is_rare = any(frequency[run] <= sample_size / 2 for run in heading.stripped_strings)
            return is_rare and (heading.tag == "h1" or page.is_named_by(heading))

        main = body.select_one(MAIN)
        title = next(filter(is_title, (main or body).select(HEADINGS)), None)
        self._to_title = {title, *title.ancestors} if title else set()
        self._to_main = {main, *main.ancestors} if main else set()
        self._visit("body", body, 0, is_inside=False, position=None)

    def _weigh(self, element: Element) -> float:
        return sum(map(self._weights.__getitem__, element.stripped_strings))

    def _visit(
        self, place: str, wrapper: Element, depth: int, is_inside: bool, position: _Position | None
    ) -> None:
        self.wrappers.add(place)
        places = list(_places(wrapper, place))
        weights = [self._weigh(element) for _, element in places]
        leading = [
            index
            for index, (_, element) in enumerate(places)
            if element in self._to_title
            or element in self._to_main
            or weights[index] > self._total / 2
        ]
        # The content begins at `main`, or where the ways to the title and the text part.
        is_inside = is_inside or wrapper.matches(MAIN)
        if not (len(leading) == 1 and _is_wrapper(places[leading[0]][1])):
            is_inside = is_inside or not any(places[i][1] in self._to_main for i in leading)
        weighty = [i for i, weight in enumerate(weights) if weight > self._total * _MAX_SHARE]
        start = min(leading + weighty, default=0)
        end = max(leading + weighty + self._with_prose(places), default=len(places))
        alike = Counter(name.partition(":")[0] for name, _ in places)

        for index, (name, element) in enumerate(places):
            if not is_inside:
                where = _Position.OUTSIDE
            elif (index < start and position is not _Position.AMID) or index > end:
                where = _Position.EDGE
            else:
                where = _Position.AMID
            # Many blocks of one kind in the content are its records or sections.
            is_record = is_inside and alike[name.partition(":")[0]] > 2
            if index in leading:
                if _is_wrapper(element) and depth < _MAX_DEPTH and not is_record:
                    after_title = _Position.AMID if index > start else position
                    self._visit(name, element, depth + 1, is_inside, after_title)
                else:
                    self.wrappers.add(name)
            elif not is_record and not element.matches(f"{HEADINGS}, pre"):
                self._record(name, element, place, where, weights[index])

    def _with_prose(self, places: list[tuple[str, Element]]) -> list[int]:
        """Return the indexes of the headings, code and paragraphs that are the page's own."""
        return [
            index
            for index, (_, element) in enumerate(places)
            if element.matches(f"{HEADINGS}, pre")
            or any(self._weights[run] > _MAX_DATE_LINE for run in element.stripped_strings)
        ]

    def _record(
        self, place: str, element: Element, parent: str, position: _Position, weight: float
    ) -> None:
        size = length(element)
        if not size and not element.select_one("img"):
            return
        links = [element] if element.tag == "a" else element.select("a[href]")
        linked = {run for link in links for run in link.stripped_strings}
        unlinked = [
            run
            for run in element.stripped_strings
            if run not in linked and not (len(run) < _MAX_DATE_LINE and _DATE.search(run))
        ]
        texts = [squeeze(a.text) for a in links if not (a.attr("href") or "").startswith("#")]
        if position is not _Position.OUTSIDE:
            # Pictures that differ between pages are content, even with no text.
            unlinked += [image.attr("src") or "" for image in element.iter_elements("img", True)]
        block = Block(unlinked_length(element), bool(element.matches("h1") or element.find("h1")))
        self.sightings[place] = _Sighting(
            parent, position, weight / self._total, self._total, unlinked, texts, size, block
        )


def _is_template(seen: list[_Sighting], wrappers: Counter[str]) -> bool:
    if len(seen) < _MIN_REPEATS:
        return False
    position = median_low(sighting.position for sighting in seen)
    size = fmean(sighting.length for sighting in seen)
    varying = _varying_length([sighting.unlinked for sighting in seen])
    varying_links = _varying_length([sighting.links for sighting in seen])
    # A block that never changes is light, even on pages that have next to no text of their own.
    if varying + varying_links and fmean(sighting.share for sighting in seen) > _MAX_SHARE:
        return False

    if position is _Position.OUTSIDE:
        return varying <= size / 2 + _LABEL_LENGTH * fmean(len(s.links) for s in seen)

    if 3 * len(seen) < sum(wrappers[parent] for parent in {s.parent for s in seen}):
        return False
    # Where pages differ in a few words, as products do, the text that they share is content.
    prose = fmean(sum(map(len, sighting.unlinked)) for sighting in seen)
    if prose > size / 2 and prose > fmean(sighting.page_weight for sighting in seen) / 2:
        return False
    if position is _Position.AMID:
        varying += varying_links
    return varying <= size / 10


def _varying_length(pages: list[list[str]]) -> float:
    """Return the mean length, for each page, of the texts that at most half of the pages have."""
    frequency = Counter(text for texts in pages for text in set(texts))
    rare = (text for texts in pages for text in texts if 2 * frequency[text] <= len(pages))
    return sum(map(len, rare)) / len(pages)
