"""Turn the records of a page's list into a feed's items, given what the last poll saw."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from webweft.analysis.polling.policy import Stamp
from webweft.crawlers.parsing.feeds.dates import read_date
from webweft.crawlers.parsing.feeds.document import Item, one_line, outgoing_links
from webweft.crawlers.parsing.feeds.jobs import ListMemory, ShownLink
from webweft.crawlers.parsing.feeds.link_lists import Record, spaced
from webweft.crawlers.parsing.feeds.page_text import DATE, RELATIVE_DATE
from webweft.crawlers.parsing.urls import identity, path_of
from webweft.pipelines.wording import printable

BYLINE_LENGTH = 100  # A date in a longer paragraph is about something else, unless it opens it.
_SLASHED = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)")
_EAST_ASIAN = re.compile(r"(\d{4})\D+(\d\d?)\D+(\d\d?) ?[日일]")
_CLOCK = re.compile(r"(?:,| at|T)? ?(\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)")
_PROSE = "p, li, pre, dd"


def items_of(records: Sequence[Record], base: str) -> list[Item]:
    dates = list(map(_written_date, records))
    slashed = [found for text in dates if (found := _SLASHED.match(text))]
    order = ""
    if any(int(date[1]) > 12 for date in slashed):
        order = r"\1.\2.\3"
    elif any(int(date[2]) > 12 for date in slashed):
        order = r"\2.\1.\3"
    items: dict[str, Item] = {}
    for record, date in zip(records, dates, strict=True):
        date = _SLASHED.sub(order, date) if order and _SLASHED.match(date) else date
        item = _item(record, read_date(date) if date else Stamp(), base)
        items.setdefault(item.guid, item)
    return list(items.values())


def guid_of(url: str) -> str:
    """Return a link without its tracking parameters, which may differ at each fetch."""
    _, hash_mark, fragment = url.partition("#")
    return identity(url) + hash_mark + fragment


def with_known_guids(items: Sequence[Item], shown: Sequence[ShownLink]) -> list[Item]:
    """Give an item its earlier guid if only its link has changed.

    One title may come back with a new link, as a weekly report does. So most of the list's links
    must have changed, or else the link must differ only in a query that does not name the post.
    """
    guids = {item.guid for item in items}
    known = {link.guid for link in shown}
    new = [item for item in items if item.guid not in known]
    gone = [link for link in shown if link.guid not in guids]
    # Two jobs may have one title. An id that stays beside a changing session tells them apart.
    lasting = _parameters(*(x.guid for x in new)) & _parameters(*(x.guid for x in gone))
    titles = Counter(item.title for item in items) | Counter(link.title for link in shown)

    def key(post: Item | ShownLink) -> tuple[str, frozenset[str]]:
        is_shared = titles[post.title] > 1
        return post.title, _parameters(post.guid) & lasting if is_shared else frozenset()

    earlier = {key(link): link for link in gone}
    keys = Counter(map(key, items))
    pairs = {
        item.guid: old.guid
        for item in new
        if keys[key(item)] == 1 and (old := earlier.get(key(item)))
        if old.published == item.stamp.published or not (old.published and item.stamp.published)
    }
    if len(pairs) <= max(1, min(len(items), len(shown)) / 2):
        # Where the unchanged links have the same path, as /job?id=1 does, the query names the post.
        shared_paths = {guid.split("?")[0] for guid in guids & known}
        pairs = {
            guid: old
            for guid, old in pairs.items()
            if (path := guid.split("?")[0]) == old.split("?")[0] and path not in shared_paths
        }
    return [replace(item, guid=pairs.get(item.guid, item.guid)) for item in items]


def _parameters(*urls: str) -> frozenset[str]:
    """Return each `name=value` in the queries of these URLs."""
    return frozenset(pair for url in urls for pair in url.partition("?")[2].split("&") if pair)


def sort_out_old_posts(items: list[Item], memory: ListMemory, has_more_pages: bool) -> list[Item]:
    """Return the items without old posts that have scrolled into view, and update `memory`."""
    before = {link.guid: link for link in memory.shown}
    skipped = {link.guid for link in memory.shown if link.is_skipped}
    known = [index for index, item in enumerate(items) if item.guid in before]
    if known:
        memory.grows_at_top |= known[0] > 0
        is_window = len(items) <= len(before)
        # One known post may be pinned above a page of new ones.
        adds_at_top = len(known) > 1 and (has_more_pages or memory.grows_at_top)
        known_items = [items[index] for index in known]
        for item in items[known[-1] + 1 :]:
            is_older = _is_older(item, known_items)
            if is_window and (adds_at_top if is_older is None else is_older):
                skipped.add(item.guid)
    else:
        latest = max((link.published or 0 for link in memory.shown), default=0)
        for item in items:
            item.is_backlog |= (item.stamp.published or latest) < latest
    memory.shown = [
        ShownLink(item.guid, item.title, item.stamp.published, item.guid in skipped)
        for item in items
    ]
    return [item for item in items if item.guid not in skipped]


def _is_older(item: Item, known: Sequence[Item]) -> bool | None:
    """Return whether an item goes on a run from new to old, or None if nothing shows that."""
    for age_of in (_date_of, _serial_number):
        *above, own = map(age_of, [*known[-3:], item])
        ages = [age for age in above if age is not None]
        if own is None or len(ages) < len(above) or own == ages[-1]:
            continue
        if ages == sorted(ages, reverse=True) and (ages[0] > ages[-1] or age_of is _date_of):
            return own < ages[-1]
        # Serial numbers may be in order by chance, so they must rise all the way.
        if ages == sorted(ages) and (age_of is _date_of or ages[0] < ages[-1] < own):
            return False
    return None


def _date_of(item: Item) -> float | None:
    return item.stamp.published


def _serial_number(item: Item) -> float | None:
    numbers = re.findall(r"\d{1,15}", path_of(item.guid))
    return int(numbers[0]) if len(numbers) == 1 else None


def _item(record: Record, stamp: Stamp, base: str) -> Item:
    url, title = record.link.url, one_line(record.title)
    blocks = [block for block in record.select(_PROSE) if not block.select_one(_PROSE)]
    prose = [block for block in blocks if _is_prose(spaced(block), title)]
    prose = [b for b in prose if spaced(b) not in map(spaced, b.select("a"))]
    lines = [printable(spaced(block)) for block in prose]
    if not lines:
        rest = record.text.replace(record.title, "", 1)
        if record.has_stock_text:
            rest = rest.replace(spaced(record.link.element), "", 1)
        rest = RELATIVE_DATE.sub("", DATE.sub("", rest, 1)).strip(" -\N{EN DASH}—:|·(),»")
        lines = [printable(" ".join(rest.split()))]
    # A byline is often a bulleted list, so the summary prefers paragraphs.
    paragraphs = [spaced(block) for block in prose if block.tag == "p"]
    hrefs = [anchor.attr("href") or "" for block in prose for anchor in block.select("a[href]")]
    return Item(
        guid=guid_of(url),
        link=guid_of(url),
        url=url,
        title=title,
        author=one_line(" | ".join(dict.fromkeys(map(spaced, record.select("[rel~=author]"))))),
        stamp=stamp,
        categories=[one_line(tag.text) for tag in record.select("a[rel~=tag]")],
        summary=one_line(" ".join(paragraphs or lines)),
        links=outgoing_links(hrefs, base, url),
        content="\n".join(lines),
    )


def _is_prose(text: str, title: str) -> bool:
    """Return whether a paragraph says more than a record's title or date."""
    if len(text) > len(title) + BYLINE_LENGTH:
        return True
    is_byline = (DATE.search(text) or RELATIVE_DATE.search(text)) and not text.endswith(".")
    return bool(text) and not is_byline and not (title and title in text and text[-1] != ".")


def _written_date(record: Record) -> str:
    """Return the date that stands beside a link, in a spelling that `read_date` knows."""
    for element in record.select("[datetime], time[title], abbr[title], span[title]"):
        text = element.attr("datetime") or element.attr("title") or ""
        if DATE.search(text) and read_date(text).published:
            return text
    text = record.text.replace(record.title, " ", 1)
    for paragraph in map(spaced, record.select("p")):
        if len(paragraph) > BYLINE_LENGTH:
            text = text.replace(paragraph[BYLINE_LENGTH // 3 :], " ")
    if record.day:
        text = f"{spaced(record.day)} {text}"
    for date in DATE.finditer(text):
        written = _EAST_ASIAN.sub(r"\1-\2-\3", date[0])
        if _SLASHED.fullmatch(written) or read_date(written).published:
            clock = _CLOCK.match(text, date.end())
            return f"{written} {clock[1]}" if clock else written
    return ""
