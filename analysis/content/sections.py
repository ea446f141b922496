"""Splitting content at its headings, and long sections between their blocks."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from turbohtml import Element, Node, Text

from webweft.analysis.content.rendering import to_markdown, to_text
from webweft.analysis.content.tree import ANY_BLOCK, BLOCKS, CONTAINERS, children, count_words

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_LEAVES = BLOCKS - CONTAINERS - {"dl", "dd"}
_NEARBY = 6  # How many nodes before or above a heading may have its anchor.


@dataclass(frozen=True)
class Section:
    """A heading and what follows it up to the next, or a part of that."""

    anchor: str | None  # The id that leads to the heading, or else to the nearest one above it.
    headings: tuple[str, ...]  # From the outermost to its own. Empty before the first heading.
    _element: Element = field(repr=False, compare=False)

    @cached_property
    def markdown(self) -> str:
        return to_markdown(self._element)

    @cached_property
    def text(self) -> str:
        return to_text(self._element)


class _Heading(NamedTuple):
    level: int
    text: str
    anchor: str | None


def split_sections(normalized: Element, max_words: int | None) -> list[Section]:
    root = deepcopy(normalized)
    anchors = {heading: _anchor(heading) for heading in root.iter_elements(_LEVELS)}
    path: list[_Heading] = []
    groups: list[tuple[list[_Heading], list[Element]]] = [(path, [])]
    for block in _blocks(root):
        if level := _LEVELS.get(block.tag):
            above = [heading for heading in path if heading.level < level]
            anchor = anchors[block] or (above[-1].anchor if above else None)
            path = [*above, _Heading(level, " ".join(to_text(block).split()), anchor)]
            groups.append((path, []))
        groups[-1][1].append(block)

    sections = []
    for path, blocks in groups:
        headings = tuple(heading.text for heading in path)
        for part in _pack(blocks, max_words) if max_words else [blocks]:
            if any(block.text.strip() or block.select_one("img") for block in part):
                anchor = path[-1].anchor if path else None
                sections.append(Section(anchor, headings, Element("div", None, part)))
    return sections


def _anchor(heading: Element) -> str | None:
    """Return an id on a heading, in it, on the section that it opens, or just before it."""
    for inner in heading.iter_elements(include_self=True):
        if name := _name(inner):
            return name
    before = None
    for element in (heading, *islice(heading.ancestors, _NEARBY)):
        if isinstance(element, Element) and (name := _name(element)):
            return name
        for sibling in islice(element.previous_siblings, _NEARBY):
            if isinstance(sibling, Element | Text) and sibling.text.strip():
                return before or _empty_link_after(heading)
            if isinstance(sibling, Element):
                names = filter(None, map(_name, sibling.iter_elements(include_self=True)))
                before = before or next(names, None)
        if before:
            # The section's own id is the usual one, where it has both.
            return (
                _name(element.parent) if isinstance(element.parent, Element) else None
            ) or before
    return _empty_link_after(heading)


def _empty_link_after(heading: Element) -> str | None:
    link = heading.next_sibling
    is_empty_link = isinstance(link, Element) and link.tag == "a" and not link.text.strip()
    return _name(link) if isinstance(link, Element) and is_empty_link else None


def _name(element: Element) -> str | None:
    return element.attr("id") or (element.attr("name") if element.tag == "a" else None)


def _blocks(root: Element) -> Iterator[Element]:
    """Yield the blocks in an element, out of their containers. Loose text becomes a paragraph."""
    pending: list[Node | None] = [None, *reversed(root.children)]  # None ends a container.
    loose: list[Node] = []
    while pending:
        node = pending.pop()
        if node is not None and not _is_block(node):
            loose.append(node)
            continue
        if any(isinstance(part, Element) or part.text.strip() for part in loose):
            yield Element("p", None, loose)
        loose = []
        if isinstance(node, Element) and node.tag in _LEAVES:
            yield node
        elif node is not None:
            pending += [None, *reversed(node.children)]


def _is_block(node: Node) -> bool:
    if not isinstance(node, Element):
        return False
    return node.tag in BLOCKS or (node.tag != "a" and node.select_one(ANY_BLOCK) is not None)


def _words(element: Element) -> int:
    return count_words(" ".join(element.strings))


def _pack(blocks: list[Element], max_words: int) -> Iterator[list[Element]]:
    """Yield runs of blocks of at most `max_words`, but for a block that cannot be divided."""
    part: list[Element] = []
    room = max_words
    pending = blocks[::-1]
    while pending:
        block = pending.pop()
        words = _words(block)
        is_bare_heading = len(part) == 1 and part[0].tag in _LEVELS
        limit = room if is_bare_heading else max_words
        if words > limit and (pieces := _divide(block, limit)):
            pending += reversed(pieces)
            continue
        if words > room and part and not is_bare_heading:
            yield part
            part, room = [], max_words
        part.append(block)
        room -= words
    yield part


def _divide(block: Element, max_words: int) -> list[Element]:
    """Return the smaller blocks that a long one divides into, if any."""
    if block.tag == "table":
        header, *rows = block.select("tr")
        if header.select_one("td"):
            rows, headers = [header, *rows], []
        else:
            headers = [header]
        runs = _runs(rows, max_words - sum(map(_words, headers)))
        if len(runs) > 1:
            return [Element("table", None, [*map(deepcopy, headers), *run]) for run in runs]
    elif block.tag in ("ul", "ol"):
        for stray in list(block):
            if isinstance(stray, Text) and stray.data.strip():
                stray.wrap(Element("li"))
        runs = _runs(list(children(block)), max_words)
        if len(runs) == 1 and len(runs[0]) == 1 and runs[0][0].select_one(ANY_BLOCK):
            return list(_blocks(runs[0][0]))
        if len(runs) > 1:
            start = block.attr("start") or ""
            number = int(start) if start.isdecimal() and len(start) < 10 else 1
            lists = []
            for run in runs:
                lists.append(Element(block.tag, {"start": str(number)}, run))
                number += len(run)
            return lists
    elif block.tag == "blockquote":
        inner = list(_blocks(block))
        if len(inner) > 1:
            return [Element("blockquote", None, [part]) for part in inner]
        block.extend(inner)
    return []


def _runs(items: list[Element], max_words: int) -> list[list[Element]]:
    runs: list[list[Element]] = []
    room = 0
    for item in items:
        words = _words(item)
        if not runs or words > room:
            runs.append([])
            room = max_words
        runs[-1].append(item)
        room -= words
    return runs
