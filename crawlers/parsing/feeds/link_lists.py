"""Find the repeated lists of links on a web page, such as its articles, releases or jobs.

Links that stand in the same place in the markup form a group. Each link's record is the largest
element around it that holds no other link of the group. The group whose records look most like
posts, with a title, a heading and a date, is the page's list.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile
from statistics import fmean, median_low
from typing import NamedTuple
from zlib import crc32

from turbohtml import Element, Node, Text

from webweft.analysis.content.tree import ANY_BLOCK, HEADINGS, Page, children, count_words, length
from webweft.crawlers.parsing.feeds.document import web_url
from webweft.crawlers.parsing.feeds.page_text import DATE, MONEY, RELATIVE_DATE, text_in
from webweft.crawlers.parsing.signature import PLACE_DEPTH, place_of
from webweft.crawlers.parsing.urls import identity, origin_of, path_of

MAX_GROUPS = 60  # Only the largest are looked at.
MAX_FEATURED = 4
MAX_IN_A_ROW = 8  # An element with more children is a whole list, and not one record.
MAX_SIBLINGS = 30  # Of one record, in a list with no element around each.
LEADING_LENGTH = 60  # A link with more text before it in its paragraph is part of a sentence.
LONG = 5  # Records. A row of teasers has fewer.
TEASER_LENGTH = 300
SHORT_INTRODUCTION = 400  # Characters.

TITLES = f"{HEADINGS}, [class*=title i], [class*=headline i]"
_NEVER_POSTS = "[rel~=tag], [rel~=category], [rel~=author], [rel~=next], [rel~=prev]"
# A page's path and title settle what a short list beside some text is for.
_NAMES_A_LIST = re.compile(
    r"(?i)\b(?:news(?:room)?|press[e]?|blog|releases|announcements|articles|publications|jobs"
    r"|careers|vacancies|openings|aktuelles|karriere|actualit[eé]s|noticias)(?:/|\.html?)?(?: |$)"
)
_NAMES_A_TEXT = re.compile(
    r"(?i)\b(?:terms|conditions|privacy|policy|pricing|prices|agb|datenschutz|preise|tarifs)\b"
)
_TO_A_TAG = re.compile(r"/(?:tags?|categor(?:y|ies)|authors?)/[^/?#]+/?$")
_PAGINATION = re.compile(
    r"(?i)\W*(?:\d{1,3}|(?:next|prev(?:ious)?|older|newer|first|last)(?: (?:page|posts|entries))?)"
    r"\W*"
)
_TO_ANOTHER_PAGE = re.compile(r"(?i)[/?&](?:page|paged|offset|start)[/=-]?\d+(?:/|\.html?|&|$)")
_DAY_AND_MONTH = re.compile(
    r"\b(?:\d\d? (?:{0})|(?:{0})[a-z]*\.? \d\d?\b)".format(
        "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
    )
)
_LARGE_AMOUNT = re.compile(r"\d\d[,. ]?\d{3}|\d ?(?:[kKmM]|bn|[mb]illion)\b")
_CLOCK = re.compile(r"^\d\d?:\d\d(?::\d\d)?(?: |$)")
_HASH = re.compile(r"\W*(?=[a-f]*\d)[\da-f]{7,64}\W*")
# Such a link has no title, even if it is the only one, or names its post for screen readers.
_CALL_TO_ACTION = re.compile(
    r"(?i)(?:(?:read|learn|find out) more|continue reading|weiterlesen|lire la suite|leer más)\b.*"
    r"|(?:view|details|more|apply)(?: (?:details|job|now))?\W*"
)
_FLAT = f"{HEADINGS}, dt, dd, a, p, span, b, strong"


class Link(NamedTuple):
    element: Element
    url: str
    place: int
    slot: str = ""  # Its class, column and turn within its row.


@dataclass
class Record:
    """A link of a list, with the nodes that belong to it."""

    link: Link
    box: Element
    parts: list[Node]  # The box, and in a flat list the siblings that go with it.
    has_stock_text: bool = False  # The link says "Read more", a time or the like.
    labels: Collection[str] = ()  # Texts that every record has, such as "Press release".
    is_featured: bool = False
    day: Element | None = None  # The heading that gives its date, in a timeline.

    @cached_property
    def text(self) -> str:
        return " ".join(filter(None, map(_text_of, self.parts)))

    @cached_property
    def title(self) -> str:
        anchor = self.link.element
        if heading := anchor.select_one(HEADINGS) or anchor.select_one(TITLES):
            return spaced(heading)
        own = spaced(anchor)
        if own and not self.has_stock_text:
            is_card = anchor.select_one(f"{ANY_BLOCK}, time, span + span")
            return _first_phrase(anchor.stripped_strings) if is_card else _CLOCK.sub("", own)
        if heading := self.box.select_one(HEADINGS) or self.box.select_one(TITLES):
            return spaced(heading)
        bold = [spaced(each) for each in self.select("b, strong") if _stands_alone(each)]
        plain = (run for part in self.parts for run in _runs_of(part))
        runs = (run for run in chain(bold, plain) if run != own and run not in self.labels)
        image = anchor.select_one("img[alt]")
        return _first_phrase(runs) or (image and image.attr("alt")) or own

    @cached_property
    def is_headed(self) -> bool:
        anchor = self.link.element
        near = [anchor, *islice(anchor.ancestors, 2)]
        inside_box = near[: near.index(self.box) + 1] if self.box in near else near
        is_in_title = any(isinstance(e, Element) and e.matches(TITLES) for e in inside_box)
        return bool(is_in_title or anchor.select_one(TITLES))

    @cached_property
    def is_dated(self) -> bool:
        if self.select("time, [datetime]"):
            return True
        beside = f"{self.text[:300]} {self.text[-100:]}"
        return any(each.search(beside) for each in (DATE, RELATIVE_DATE, _DAY_AND_MONTH))

    @cached_property
    def is_label(self) -> bool:
        """Whether it is one word and little else, as a tag is. A version such as 1.2 is more."""
        is_word = self.title.isascii() and self.title.isalnum() and len(self.text) < 30
        return is_word and not (self.is_headed or self.is_dated)

    @cached_property
    def has_price_tag(self) -> bool:
        """Whether it names a price outside a sentence."""
        runs = (run for part in self.parts for run in _runs_of(part))
        return _has_price(" ".join(run for run in runs if not run.endswith(".")))

    @cached_property
    def weight(self) -> float:
        """How much it looks like a post."""
        if self.is_label:
            return 0.1
        words = 0 if DATE.fullmatch(self.title) else min(count_words(self.title), 6) / 6
        return 0.3 + words + 2 * self.is_headed + 2 * self.is_dated - 0.2 * self.has_stock_text

    def select(self, selector: str) -> list[Element]:
        elements = [part for part in self.parts if isinstance(part, Element)]
        return [
            found
            for element in elements
            for found in [element] * element.matches(selector) + element.select(selector)
        ]


class LinkList:
    """The records of one group of links."""

    def __init__(self, links: Sequence[Link], root: Element) -> None:
        self.links = links
        self.records = _records_of(links, root)
        # Authors and tags repeat from one record to the next, and posts do not.
        distinct = len(self.records) / len(links)
        self.quality = distinct * fmean(record.weight for record in self.records)
        self.score = self.quality * len(self.records)
        self.is_dated = _most(record.is_dated for record in self.records)
        self.is_headed = _most(record.is_headed for record in self.records)

    @cached_property
    def parts(self) -> set[Node]:
        return {part for record in self.records for part in record.parts}

    def holds(self, element: Element) -> bool:
        return element in self.parts or not self.parts.isdisjoint(element.ancestors)

    def is_in_sentences(self) -> bool:
        return _most(not r.has_stock_text and _is_in_sentence(r.link.element) for r in self.records)

    def is_detail_of(self, other: "LinkList") -> bool:
        """Return whether these links are inside the other's posts, as a release's files are."""
        if not other.is_dated or other.quality <= self.quality:
            return False
        if len(other.records) == 1 and not other.is_headed:
            return False
        if self.is_dated and len(self.records) > len(other.records):
            return False  # The other's records are years or categories.
        return _most(other.holds(link.element) for link in self.links)


class ListFinder:
    """Finds the lists inside one element of a page."""

    def __init__(self, page: Page, root: Element) -> None:
        self._page = page
        self._root = root
        self._order = {element: index for index, element in enumerate(root.iter_elements())}
        self._groups: dict[int, list[Link]] = defaultdict(list)
        own_pages = identity(page.url), f"{origin_of(page.url)}/"
        links = list(self._links_in(root))
        to_self = {x for x in links if identity(x.url) in own_pages and not _is_route(x.url)}
        menus = self._menus(links, to_self)
        for link in links:
            if link not in to_self and _container(link.element) not in menus:
                self._groups[link.place].append(link)

    def best(self, places: Collection[int] | None = None) -> LinkList | None:
        """Return the list that looks most like posts, or the best that is in one of `places`."""
        groups = [g for place, g in self._groups.items() if places is None or place in places]
        groups.sort(key=len, reverse=True)
        lists = [LinkList(group, self._root) for group in groups[:MAX_GROUPS]]
        if places is None:
            lists = [each for each in lists if not each.is_in_sentences()]
        lists.sort(key=lambda found: self._rank(found, lists))
        for found in lists:
            if not any(map(found.is_detail_of, lists)):
                return self._completed(found)
        return None

    def of_elements(self, elements: Iterable[Element]) -> list[Record]:
        """Return a record for each of the elements that a user's selector has chosen."""
        records = []
        for element in elements:
            around = element.closest("a[href]")
            anchors = [around] if around else element.select("a[href]")
            urls = [(anchor, self._url_of(anchor)) for anchor in anchors]
            links = [Link(anchor, url, 0) for anchor, url in urls if url]
            choices = [Record(link, element, [element]) for link in links]
            if choices:
                records.append(max(choices, key=lambda r: r.weight * bool(r.link.element.text)))
        if all(record.box.matches(f"a, {HEADINGS}") for record in records):
            return _records_of([record.link for record in records], self._root) if records else []
        _mark_stock_texts(records)
        return records

    def is_main(self, found: LinkList) -> bool:
        """Return whether a page exists to show this list, and not for a text of its own."""
        records = found.records
        if len(records) == 1 and not (found.is_dated and found.is_headed):
            return False
        if not found.is_dated and _most(record.has_price_tag for record in records):
            return False  # These are plans or goods, whose prices matter.
        if _most(record.is_label for record in records):
            return False
        # The prose around a plain link is the page's own, beyond the length of a teaser.
        sizes = [len(record.text) for record in records]
        listed = sum(size if found.is_headed else min(size, TEASER_LENGTH) for size in sizes)
        other_text = self.text_outside(records)
        other = len(other_text) + sum(sizes) - listed
        is_long = len(records) >= LONG
        name = " ".join([path_of(self._page.url), *map(spaced, self._root.select("h1")[:1])])
        if _NAMES_A_LIST.search(name) and not _NAMES_A_TEXT.search(name):
            return listed >= other / 20
        if _has_price(other_text) or _NAMES_A_TEXT.search(name):
            return is_long and listed > 4 * other
        if not is_long and self._leads_deeper(found):
            return listed >= other / (8 if found.is_dated else 2)
        if len(records) < 3 and not (found.is_dated or found.is_headed):
            return False  # They may be links to the pages before and after this one.
        sections = [h for h in self._root.select("h2, h3") if not found.holds(h)]
        room = SHORT_INTRODUCTION if is_long or len(sections) < 2 else SHORT_INTRODUCTION / 4
        if other <= room and len(records) > 1:
            return True
        return listed >= other * ((1 / 8 if found.is_dated else 1 / 2) if is_long else 1.5)

    def text_outside(self, records: Iterable[Record]) -> str:
        """Return the text that is not in these records, a heading or a link."""
        parts = {part for record in records for part in record.parts}
        texts = []
        stack: list[Node] = [self._root]
        while stack:
            node = stack.pop()
            if isinstance(node, Text) and node not in parts:
                texts += node.data.split()
            elif isinstance(node, Element) and not (
                node in parts or node.matches(f"a, {HEADINGS}")
            ):
                stack += reversed(node.children)
        return " ".join(texts)

    def _rank(self, found: LinkList, lists: Iterable[LinkList]) -> tuple[float, bool, int]:
        """Among equals, prefer links that are not views of this page, and then the first."""
        first = found.links[0]
        is_view = first.url.partition("?")[0] == self._page.url.partition("?")[0]
        score = found.score * (2 if self._leads_deeper(found) else 1)
        above = (x for x in lists if self._order[x.links[-1].element] < self._order[first.element])
        if len(found.records) < LONG and any(self._leads_deeper(x) for x in above if x.score > 2):
            score /= 2  # It is a row of teasers under the page's own list.
        return -round(score, 3), is_view, self._order[first.element]

    def _leads_deeper(self, found: LinkList) -> bool:
        """Return whether the links are below the page's own path, as /news/7 is below /news."""
        folder = self._page.url.partition("?")[0].rstrip("/") + "/"
        is_home = path_of(folder) == "/"
        return not is_home and _most(link.url.startswith(folder) for link in found.links)

    def _url_of(self, anchor: Element) -> str | None:
        return web_url(self._page.base_url, anchor.attr("href") or "")

    def _links_in(self, root: Element) -> Iterator[Link]:
        """Yield the links that could lead to a post, each with its place in its row."""
        counts: Counter[tuple[Node | None, int, str]] = Counter()
        for anchor in root.select(f"a[href]:not({_NEVER_POSTS})"):
            url = self._url_of(anchor)
            if not url or _TO_ANOTHER_PAGE.search(url) or _PAGINATION.fullmatch(anchor.text):
                continue
            if _is_tag(anchor, url):
                continue
            name = re.match(r"[^\W\d_]*", anchor.attr("class") or "")
            slot = name[0] if name else ""
            row, place = _row_of(anchor), place_of(anchor)
            if cell := row and row.tag == "tr" and anchor.closest("td, th"):
                slot += f" {sum(isinstance(each, Element) for each in cell.previous_siblings)}"
            turn = counts[row, place, slot] if row else 0
            counts[row, place, slot] += 1
            slot += f" {turn}"
            yield Link(anchor, url, crc32(slot.encode(), place), slot)

    def _menus(self, links: Sequence[Link], to_self: Collection[Link]) -> set[Node | None]:
        """Return the unmarked menus: bare labels that stand above the title, or lead home."""
        titles = (h1 for h1 in self._root.select("h1") if not h1.select_one("a[href]"))
        start = next((self._order[h1] for h1 in titles if not h1.closest("article, li")), 0)
        suspects = {
            _container(link.element)
            for link in links
            if self._order[link.element] < start or (link in to_self and "#" not in link.url)
        }
        return {each for each in suspects if isinstance(each, Element) and _is_labels(each)}

    def _completed(self, found: LinkList) -> LinkList:
        """Add the records whose markup differs: every other row, or a featured post."""
        first = found.records[0]
        height = _height(first)
        shape = _shape(first.link.element, height)
        parents = {record.box.parent for record in found.records}
        others = [link for group in self._groups.values() for link in group]
        others.sort(key=lambda link: self._order[link.element])
        rows: dict[Node, list[Link]] = defaultdict(list)
        for link in others:
            box = _ancestor(link.element, height)
            if box and box.parent in parents and not found.holds(link.element):
                is_alike = _shape(link.element, height) == shape
                if is_alike and Record(link, box, [box]).is_dated >= found.is_dated:
                    rows[box].append(link)
        if rows:
            slot = first.link.slot
            more = [
                max(row, key=lambda x: (x.slot == slot, length(x.element))) for row in rows.values()
            ]
            links = sorted([*found.links, *more], key=lambda x: self._order[x.element])
            found = LinkList(links, self._root)
        if found.is_dated:  # A menu may have the same markup as the list.
            dated = {record.box.parent for record in found.records if record.is_dated}
            found.records = [record for record in found.records if record.box.parent in dated]
        else:
            self._add_days(found)
        found.records = [*self._featured(found, others), *found.records]
        return found

    def _add_days(self, found: LinkList) -> None:
        """Date the records of a timeline, which stand under a heading for each day."""
        days = [
            element
            for element in self._root.select(f"{HEADINGS}, dt, tr")
            if length(element) < LEADING_LENGTH and (date := DATE.search(text := text_in(element)))
            if len(text) <= len(date[0]) + len("Wednesday, ") and not found.holds(element)
        ]
        starts = [self._order[day] for day in days]
        for record in found.records:
            if index := bisect(starts, self._order[record.link.element]):
                record.day = days[index - 1]
        found.is_dated = _most(record.day is not None for record in found.records)

    def _featured(self, found: LinkList, links: Sequence[Link]) -> list[Record]:
        """Return the posts above a list that have markup of their own."""
        start = self._order[found.records[0].link.element]
        listed = {record.link.url for record in found.records}
        folders = {_folder(url) for url in listed}
        headed = {
            link.url: link
            for link in takewhile(lambda link: self._order[link.element] < start, links)
            if link.url not in listed and path_of(link.url) != "/" and not found.holds(link.element)
            if link.element.closest(HEADINGS) or link.element.select_one(HEADINGS)
        }
        if len(headed) > MAX_FEATURED:
            return []
        owners = _owners([*headed.values(), *found.links])
        records = []
        for link in headed.values():
            box = _own_ancestors(link, owners, self._root)[-1]
            record = Record(link, box, [box], is_featured=True)
            if _folder(link.url) in folders or (record.is_dated and found.is_dated):
                records.append(record)
        return records


def spaced(element: Element) -> str:
    return " ".join(element.text.split())


def _records_of(links: Sequence[Link], root: Element) -> list[Record]:
    owners = _owners(links)
    firsts = list({link.url: link for link in reversed(links)}.values())[::-1]
    chains = [_own_ancestors(link, owners, root) for link in firsts]
    if len(firsts) == 1:
        boxes = [_lone_box(chains[0])]
    else:  # A year with one post must not pass for that post's record.
        height = median_low(map(len, chains))
        boxes = [each[:height][-1] for each in chains]
    records = [Record(link, box, [box]) for link, box in zip(firsts, boxes, strict=True)]
    if len(records) > 1 and all(_is_flat(box) for box in boxes):
        _add_siblings(records, owners)
    _mark_stock_texts(records)
    return records


def _owners(links: Iterable[Link]) -> dict[Node, str | None]:
    """Return the URL that each ancestor of these links leads to, or None if there are several."""
    owners: dict[Node, str | None] = {}
    for link in links:
        for node in (link.element, *link.element.ancestors):
            if node in owners and owners[node] in (link.url, None):
                break
            owners[node] = None if node in owners else link.url
    return owners


def _own_ancestors(link: Link, owners: dict[Node, str | None], root: Element) -> list[Element]:
    ancestors = [link.element]
    for node in link.element.ancestors:
        if node == root or owners[node] is None or not isinstance(node, Element):
            break
        ancestors.append(node)
    return ancestors


def _lone_box(ancestors: list[Element]) -> Element:
    """Return the record of a list's only link, which no neighbour bounds."""
    near = ancestors[: PLACE_DEPTH + 2]
    marked = (element for element in near if element.matches("article, li, tr"))
    blocks = (element for element in near if element.matches("div, p, section"))
    return next(marked, None) or next(blocks, near[-1])


def _is_flat(box: Element) -> bool:
    return box.matches(_FLAT) and not (box.tag == "a" and box.select_one(ANY_BLOCK))


def _add_siblings(records: Sequence[Record], owners: Collection[Node]) -> None:
    """Give each record the siblings up to the next one, or its date if dates come first."""

    def beside(siblings: Iterable[Node]) -> list[Node]:
        free = takewhile(lambda node: node not in owners, siblings)
        return list(islice(filter(_text_of, free), MAX_SIBLINGS))

    leads = [beside(record.box.previous_siblings)[:1] for record in records]
    texts = [_text_of(lead[0]) if lead else "" for lead in leads]
    are_dates = [len(text) < LEADING_LENGTH and bool(DATE.search(text)) for text in texts]
    dates = {lead[0] for lead, is_date in zip(leads, are_dates, strict=True) if is_date}
    dates = dates if are_dates[0] else set()
    most = 0
    for record, lead in zip(records, leads, strict=True):
        following = [node for node in beside(record.box.next_siblings) if node not in dates]
        if record is records[-1]:  # The rest of the page follows it.
            following = following[:most]
        most = max(most, len(following))
        record.parts = [*dates.intersection(lead), record.box, *following]


def _mark_stock_texts(records: Sequence[Record]) -> None:
    texts = Counter(re.sub(r"[\d.,]", "", spaced(record.link.element)) for record in records)
    [(text, count)] = texts.most_common(1) or [("", 0)]
    exact = Counter(spaced(record.link.element) for record in records)
    is_size = re.search(r"(?i)\b[km]b\b", text)  # As in "PDF, 120 KB".
    for record in records:
        repeats = count if is_size else exact[spaced(record.link.element)]
        is_stock = repeats > max(1, len(records) / 2) and not record.is_headed
        own = spaced(record.link.element)
        says_nothing = not own or any(each.fullmatch(own) for each in (_CLOCK, _HASH, DATE))
        is_call = not record.is_headed and bool(_CALL_TO_ACTION.fullmatch(own))
        record.has_stock_text = is_stock or is_call or says_nothing
    untitled = [record for record in records if record.has_stock_text]
    runs = Counter(run for r in untitled for run in {x for p in r.parts for x in _runs_of(p)})
    labels = {run for run, count in runs.items() if count == len(untitled) > 2}
    for record in untitled:
        record.labels = labels


def _stands_alone(element: Element) -> bool:
    """Return whether an element is a line of its own, and not words in a sentence."""
    beside = element.previous_sibling, element.next_sibling
    return not any(isinstance(node, Text) and node.data.strip() for node in beside)


def _container(anchor: Element) -> Node | None:
    row = _row_of(anchor)
    return row.parent if row and row.tag == "li" else anchor.parent


def _is_labels(container: Element) -> bool:
    """Return whether an element has next to nothing but links of a few words."""
    anchors = container.select("a[href]")
    is_bare = length(container) <= sum(map(length, anchors)) + 2 * len(anchors)
    is_title = container.closest(HEADINGS) or container.select_one(HEADINGS)
    return is_bare and not is_title and _most(count_words(a.text) <= 3 for a in anchors)


def _row_of(anchor: Element) -> Element | None:
    """Return the element in which a link is the first, second or third of one record."""
    for node in islice(anchor.ancestors, PLACE_DEPTH):
        if isinstance(node, Element) and node.tag in ("li", "tr"):
            return node
    parent = anchor.parent
    if not isinstance(parent, Element) or anchor.select_one(ANY_BLOCK):
        return None
    inside = list(islice(children(parent), MAX_IN_A_ROW + 1))
    has_lines = len(inside) > MAX_IN_A_ROW or any(child.tag == "br" for child in inside)
    is_whole_list = has_lines or not _has_twin(parent)
    return None if is_whole_list else parent


def _has_twin(element: Element) -> bool:
    """Return whether an element, or its parent, is one of several of a kind."""
    for node in (element, element.parent):
        if isinstance(node, Element):
            near = [*islice(node.previous_siblings, 4), *islice(node.next_siblings, 4)]
            kind = node.tag, node.attr("class")
            if any(isinstance(e, Element) and (e.tag, e.attr("class")) == kind for e in near):
                return True
    return False


def _is_in_sentence(anchor: Element) -> bool:
    before = " ".join(map(_text_of, islice(anchor.previous_siblings, 6))).strip()
    if anchor.closest(HEADINGS) or anchor.select_one(ANY_BLOCK):
        return False
    previous = anchor.previous_sibling
    if not isinstance(previous, Text) or not previous.data.strip() or DATE.search(before):
        return False
    return len(before) > LEADING_LENGTH or (before[-1:].isalpha() and len(before.split()) > 2)


def _height(record: Record) -> int:
    return [record.link.element, *record.link.element.ancestors].index(record.box)


def _ancestor(element: Element, height: int) -> Element | None:
    node = next(islice([element, *element.ancestors], height, None), None)
    return node if isinstance(node, Element) else None


def _shape(anchor: Element, height: int) -> list[str]:
    return [node.tag for node in islice(anchor.ancestors, height) if isinstance(node, Element)]


def _folder(url: str) -> tuple[str, int, str]:
    """Return what the URLs of one list's posts have in common."""
    folders = re.sub(r"\d+", "", path_of(url).partition("?")[0].strip("/")).split("/")[:-1]
    return str(origin_of(url)), len(folders), "".join(folders[:1])


def _is_tag(anchor: Element, url: str) -> bool:
    """Return whether a link is to a topic or an author. A forge's releases are under /tag/ too."""
    is_title = anchor.closest(HEADINGS) or re.search(r"\d\.\d", anchor.text)
    return bool(_TO_A_TAG.search(url)) and count_words(anchor.text) <= 3 and not is_title


def _is_route(url: str) -> bool:
    return url.partition("#")[2].startswith(("/", "!"))


def _has_price(text: str) -> bool:
    """Return whether a text names a price, and not a salary or a deal."""
    amounts = (text[money.start() : money.end() + 12] for money in MONEY.finditer(text))
    return any(not _LARGE_AMOUNT.search(amount) for amount in amounts)


def _first_phrase(runs: Iterable[str]) -> str:
    """Return the first text that is no date, and if possible more than a label such as "News"."""
    texts = [DATE.sub("", run).strip(" \n\t-\N{EN DASH}—:|·(),") for run in islice(runs, 8)]
    phrases = [" ".join(text.split()) for text in texts if text and not RELATIVE_DATE.match(text)]
    return next((text for text in phrases if count_words(text) > 1), "".join(phrases[:1]))


def _runs_of(node: Node) -> Iterable[str]:
    return node.stripped_strings if isinstance(node, Element) else [_text_of(node)]


def _text_of(node: Node) -> str:
    if isinstance(node, Element):
        return text_in(node) if length(node) else ""
    return " ".join(node.data.split()) if isinstance(node, Text) else ""


def _most(facts: Iterable[bool]) -> bool:
    return fmean(list(facts) or [0]) > 0.5
