"""Learning which blocks of a site's pages are its template, and removing them.

Text weighs less the more pages have it, and less again in a link. Following the weight down from
`body` leads to a page's content, and the blocks that are passed on the way are the candidates.
Each has a *place*: its tag, id and classes, or else its position in its parent. A place belongs to
the template if several pages have it, it has little of their weight, and its text is mostly the
same on all of them. The further it is from the content, the more of its text may vary. A block is
removed for its place, not its text, so a menu still goes after its items have changed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain
from statistics import fmean, median_low, mode
from typing import NamedTuple

import msgspec
from turbohtml import Element

from webweft.analysis.content.tree import (
    CONTAINERS,
    HEADINGS,
    MAIN,
    Page,
    children,
    squeeze,
    unlinked_length,
)

SAMPLE_SIZE = 60
MIN_PAGES = 4

_MIN_REPEATS = 3  # The pages that must have a place.
_MENU_LINKS = 5
_MAX_DEPTH = 24
_MAX_PLACE_LENGTH = 300
_LINK_WEIGHT = 0.25
_MAX_SHARE = 0.15  # Of a page's weight, for a block of the template.
_LABEL_LENGTH = 30  # The text that may go with a link, such as the title of the next page.
_WRAPPERS = CONTAINERS | {"tbody", "tr", "td"}
_DIGITS = re.compile(r"\d+")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d:\d\d|\bago\b")
_CURRENCY = re.compile("[$€£¥]")
_CLOCK = re.compile(r"\d+(?::\d\d)+")
_UPDATED = re.compile(
    r"updat|modifi|edited|revised|\bago\b|a[ck]?tuali[sz]|geändert|à jour|aggiorna|bijgewerkt"
    "|обновл|измен|更新|수정|업데이트",
    re.IGNORECASE,
)
_MAX_LINE = 100
_PARAGRAPH_LENGTH = 300


class Block(msgspec.Struct, frozen=True, array_like=True):
    """What the sample had at a place, so that content that turns up there is not removed."""

    max_unlinked: int
    has_h1: bool
    text: str | None = None  # If it could be a fact about the page, only this text is removed.


class Templates(msgspec.Struct, frozen=True):
    """The places of a site's templates, and those of the wrappers that lead to them."""

    pages: int = 0  # How many different pages it was learned from.
    blocks: dict[str, Block] = {}
    wrappers: tuple[str, ...] = ()


class _Position(IntEnum):
    """Where a block is, by the smallest element that holds the page's title and text."""

    AMID = 0  # In that element, between the title and the end of the text.
    EDGE = 1  # In that element, before or after them.
    BESIDE = 2  # Not in that element, but in `main`.
    OUTSIDE = 3


class _Sighting(NamedTuple):
    """A candidate block on one page."""

    parent: str
    position: _Position
    share: float  # Of the page's weight.
    page_weight: float
    length: int
    prose: list[str]  # Its runs of text, without links and dates.
    links: list[str]  # The texts of its links to other pages.
    block: Block


def learn_templates(pages: Iterable[tuple[str, str]]) -> Templates:
    """Learn a site's templates from the URL and HTML of some pages, in any order."""
    parsed = [Page(url, html) for url, html in sorted(pages)]
    runs = [set(page.body.stripped_strings) for page in parsed]
    frequency = Counter(run for page_runs in runs for run in page_runs)
    days = Counter(day for each in runs for day in {_day(run) for run in each if _is_date(run)})
    stamps = {day for day, count in days.items() if 2 * count > len(parsed)}

    sightings: defaultdict[str, dict[str, _Sighting]] = defaultdict(dict)
    pages_by_wrapper: defaultdict[str, set[str]] = defaultdict(set)
    for page, page_runs in zip(parsed, runs, strict=True):
        if not page_runs:
            continue
        # Copies of a page, as in two versions of a manual, share their rarest text and count once.
        identity = min(page_runs, key=lambda run: (frequency[run], -len(run), run))
        survey = _Survey(page, frequency, len(parsed), stamps)
        for place in survey.wrappers:
            pages_by_wrapper[place].add(identity)
        for place, sighting in survey.sightings.items():
            sightings[place][identity] = sighting
    wrappers = Counter({place: len(found) for place, found in pages_by_wrapper.items()})

    blocks = {}
    for place in sorted(sightings):
        seen = list(sightings[place].values())
        # A place that leads to the content of many pages is not the template of the others.
        if wrappers[place] * 4 <= len(seen) and _is_template(seen, wrappers):
            longest = max(sighting.block.max_unlinked for sighting in seen)
            has_h1 = any(sighting.block.has_h1 for sighting in seen)
            text = mode(sighting.block.text for sighting in seen)
            blocks[place] = Block(longest, has_h1, text)
    common = sorted(place for place, count in wrappers.items() if count >= _MIN_REPEATS)
    return Templates(wrappers["body"], blocks, tuple(common))


def remove_templates(body: Element, templates: Templates) -> None:
    """Remove the blocks of a site's templates from a page."""
    level = [("body", body)]
    for _ in range(_MAX_DEPTH):
        kept = []
        for parent_place, parent in level:
            for place, element in _places(parent, parent_place):
                narrow = _within(parent_place, place)
                block = templates.blocks.get(narrow)
                if block is None and narrow not in templates.wrappers:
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
    if block.text is not None:
        return squeeze(element.text) == block.text
    content = MAIN if block.has_h1 else f"{MAIN}, h1"
    if element.matches(content) or element.select_one(content):
        return False
    return unlinked_length(element) <= 2 * block.max_unlinked + 200


def _is_wrapper(element: Element) -> bool:
    if element.tag == "table":
        # One with headers holds data, unless it has tables in it.
        return element.select_one("th") is None or element.select_one("td table") is not None
    if element.tag in ("span", "font"):
        return element.select_one("div, table") is not None
    return element.tag in _WRAPPERS or "-" in element.tag  # A custom element has a hyphen.


def _within(parent_place: str, place: str) -> str:
    """Return a narrower place, for a name that means different things in different wrappers."""
    return place if place.startswith(f"{parent_place}>") else f"{parent_place}>{place}"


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
            yield f"{label}@{'last' if child is last[label] else number}", child


def _label(element: Element, parent_place: str) -> str:
    tag = element.tag
    if tag in ("main", "article"):
        return tag  # Their classes often describe the one page.
    element_id, classes = element.attr("id"), element.attr("class")
    if element_id or classes:
        label = f"{tag}#{_DIGITS.sub('', element_id or '')}.{classes or ''}"
    elif _is_wrapper(element):
        label = f"{parent_place}>{tag}"
    else:
        # A plain paragraph or list is told from its like by how it begins, as in "Last updated".
        start = _DIGITS.sub("", next(element.stripped_strings, "")[:12])
        label = f"{parent_place}>{tag} {start}"
    return label[-_MAX_PLACE_LENGTH:]


def _find_title(
    page: Page, root: Element, frequency: Counter[str], sample_size: int
) -> Element | None:
    """Return the element with the page's own title, as opposed to the site's name."""
    headings = root.select(HEADINGS)
    candidates = chain(
        filter(page.is_named_by, headings),
        (box for box in root.select("div:not(:has(> *))") if squeeze(box.text) == page.title),
        (heading for heading in headings if heading.tag == "h1"),
    )
    for element in candidates:
        if any(2 * frequency[run] <= sample_size for run in element.stripped_strings):
            return element
    return None


class _Survey:
    """The wrappers that lead to one page's content, and the blocks beside them."""

    def __init__(
        self, page: Page, frequency: Counter[str], sample_size: int, stamps: set[str]
    ) -> None:
        """`stamps` are the dates that most pages have, such as the day on which they were made."""
        self._stamps = stamps
        self.wrappers: set[str] = set()
        self.sightings: dict[str, _Sighting] = {}

        body = page.body
        linked = {run for link in body.select("a[href]") for run in link.stripped_strings}
        self._weights = {run: len(run) / frequency[run] for run in body.stripped_strings}
        for run in linked:
            self._weights[run] *= _LINK_WEIGHT
        self._total = self._weigh(body)

        main = body.select_one(MAIN)
        title = _find_title(page, main or body, frequency, sample_size)
        self._to_title = {title, *title.ancestors} if title else set()
        self._to_main = {main, *main.ancestors} if main else set()
        self._visit("body", body, _Position.OUTSIDE, 0)

    def _weigh(self, element: Element) -> float:
        return sum(map(self._weights.__getitem__, element.stripped_strings))

    def _visit(self, place: str, wrapper: Element, position: _Position, depth: int) -> None:
        places = list(_places(wrapper, place))
        self.wrappers.add(place)
        elements = [element for _, element in places]
        weights = [self._weigh(element) for element in elements]
        leading = [
            index
            for index, element in enumerate(elements)
            if element in self._to_title
            or element in self._to_main
            or weights[index] > self._total / 2
        ]
        if wrapper.matches(MAIN):
            position = min(position, _Position.BESIDE)
        is_one_way = (
            len(leading) == 1
            and _is_wrapper(elements[leading[0]])
            and weights[leading[0]] > self._total / 2
        )
        if not is_one_way and not any(element in self._to_main for element in elements):
            position = min(position, _Position.EDGE)

        own = [i for i, element in enumerate(elements) if self._is_own(element, weights[i])]
        start, end = min(leading or own, default=0), max(leading + own, default=len(elements))
        if sum(weights) <= self._total / 2:
            end = len(elements)  # This wrapper has only the title, and the text follows it.
        alike = Counter(name.partition("@")[0] for name, _ in places)
        for index, (name, element) in enumerate(places):
            is_inside = position <= _Position.EDGE
            # Many blocks of one kind in the content are its records or sections.
            is_record = is_inside and alike[name.partition("@")[0]] > 2
            if index in leading:
                self.wrappers.update((name, _within(place, name)))
                if _is_wrapper(element) and depth < _MAX_DEPTH and not is_record:
                    inner = _Position.AMID if is_inside and index > start else position
                    self._visit(name, element, inner, depth + 1)
            elif not is_record and not element.matches(f"{HEADINGS}, pre"):
                where = position
                is_amid = is_inside and start < index < end
                if is_inside:
                    is_before = index < start and position is _Position.EDGE
                    # Links under a heading, or in a plain paragraph or list, are the author's.
                    is_authored = not _is_wrapper(element) or element.select_one(HEADINGS)
                    is_edge = is_before or (index > end and not is_authored)
                    where = _Position.EDGE if is_edge else _Position.AMID
                if sighting := self._sight(element, place, where, weights[index], is_amid):
                    self.sightings[name] = self.sightings[_within(place, name)] = sighting

    def _is_own(self, element: Element, weight: float) -> bool:
        """Return whether an element is plainly part of the page's own text."""
        if weight > self._total * _MAX_SHARE or element.matches(f"{HEADINGS}, pre"):
            return True
        return any(self._weights[run] > _MAX_LINE for run in element.stripped_strings)

    def _sight(
        self, element: Element, parent: str, position: _Position, weight: float, is_amid: bool
    ) -> _Sighting | None:
        runs = list(element.stripped_strings)
        sources = (image.attr("src") or "" for image in element.iter_elements("img", True))
        images = [source.rpartition("/")[2] for source in sources]
        links = [element] if element.tag == "a" else element.select("a[href]")
        dates = set(filter(_is_date, runs))
        if position <= _Position.EDGE and not _UPDATED.search(element.text):
            # The date of a post or an event is content.
            dates = {run for run in dates if not is_amid and _day(run) in self._stamps}
        if not runs and not images:
            return None
        size = sum(map(len, runs))
        is_bare = not links and not dates
        is_named = _is_wrapper(element) or element.attr("class") or element.attr("id")
        if is_bare and not is_named:
            return None
        # Bare text in the content may be a fact, such as "In stock", unless it closes the page.
        is_short = size <= _LABEL_LENGTH
        may_be_fact = is_bare and position <= (_Position.EDGE if is_short else _Position.AMID)
        if may_be_fact and (not is_short or not runs or element.select_one(HEADINGS)):
            return None
        not_prose = dates.union(*(link.stripped_strings for link in links))
        prose = [run for run in runs if run not in not_prose]
        if position is not _Position.OUTSIDE:
            prose += images  # Pictures that differ between pages are content, even with no text.
        texts = [squeeze(a.text) for a in links if not (a.attr("href") or "").startswith("#")]
        texts = [text for text in texts if len(text) > _LABEL_LENGTH or not _is_date(text)]
        has_h1 = any(element.iter_elements("h1", True))
        block = Block(
            unlinked_length(element), has_h1, squeeze(element.text) if may_be_fact else None
        )
        share = weight / self._total
        return _Sighting(parent, position, share, self._total, size, prose, texts, block)


def _is_date(run: str) -> bool:
    if len(run) >= _MAX_LINE or not _DATE.search(run):
        return False
    return not _CURRENCY.search(run) and len(_CLOCK.findall(run)) < 2  # Two are opening hours.


def _day(date: str) -> str:
    return _CLOCK.sub("", date)


def _is_template(seen: list[_Sighting], wrappers: Counter[str]) -> bool:
    if len(seen) < _MIN_REPEATS:
        return False
    position = median_low(sighting.position for sighting in seen)
    size = fmean(sighting.length for sighting in seen)
    links = fmean(len(sighting.links) for sighting in seen)
    varying = _varying_length([sighting.prose for sighting in seen])
    # Each part of a site may have its own menu at one place. Several pages share all of its links.
    menus = Counter(tuple(s.links) for s in seen if len(s.links) >= _MENU_LINKS)
    varying_links = _varying_length(
        [[] if menus[tuple(s.links)] >= _MIN_REPEATS else s.links for s in seen]
    )
    # A block that never changes is light, even on pages that have next to no text of their own.
    if varying + varying_links and fmean(sighting.share for sighting in seen) > _MAX_SHARE:
        return False
    # Where pages differ in a few words, as products do, the text that they share is content.
    prose = fmean(sum(map(len, sighting.prose)) for sighting in seen)
    page_weight = fmean(sighting.page_weight for sighting in seen)
    if 2 * sum(bool(s.block.text) for s in seen) > len(seen) and (
        varying or size > page_weight / 50
    ):
        return False
    is_substantial = prose > max(size, page_weight) / 2
    has_little_else = page_weight * (1 - fmean(s.share for s in seen)) < _PARAGRAPH_LENGTH
    # What every page has outside its content is a notice, however little else the pages have.
    may_describe = has_little_else and not links and len(seen) < wrappers["body"]
    if is_substantial and (position is not _Position.OUTSIDE or may_describe):
        return False

    if position is _Position.OUTSIDE:
        return varying <= size / 2 + _LABEL_LENGTH * links
    if position is not _Position.BESIDE:
        if 2 * len(seen) < sum(wrappers[parent] for parent in {s.parent for s in seen}):
            return False
        # Breadcrumbs and "next" are a line of links. More than that is an index.
        most_links = max(sum(map(len, sighting.links)) for sighting in seen)
        if position is _Position.AMID or most_links > 2 * _MAX_LINE:
            varying += varying_links
    return varying <= size / 10


def _varying_length(pages: list[list[str]]) -> float:
    """Return the mean length, for each page, of the texts that at most half of the pages have."""
    frequency = Counter(text for texts in pages for text in set(texts))
    rare = (text for texts in pages for text in texts if 2 * frequency[text] <= len(pages))
    return sum(map(len, rare)) / len(pages)
