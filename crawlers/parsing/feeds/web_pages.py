"""Read a web page as a feed: its list's links are the items, or else a change to its text is."""

import re
from copy import deepcopy
from dataclasses import replace
from zlib import crc32

from turbohtml import Element

from webweft.analysis.content.cleaning import clean
from webweft.analysis.content.diffs import abridged, unified_diff
from webweft.analysis.content.rendering import to_text
from webweft.analysis.content.tree import HEADINGS, Page
from webweft.analysis.polling.policy import Stamp
from webweft.crawlers.parsing.feeds import changes
from webweft.crawlers.parsing.feeds.document import Document, Item, check_item_count, one_line
from webweft.crawlers.parsing.feeds.jobs import (
    ListMemory,
    PageJob,
    PageMemory,
    PageReading,
    TextMemory,
)
from webweft.crawlers.parsing.feeds.link_lists import ListFinder, Record
from webweft.crawlers.parsing.feeds.listed_items import (
    guid_of,
    items_of,
    sort_out_old_posts,
    with_known_guids,
)
from webweft.crawlers.parsing.feeds.page_text import MONEY, own_part
from webweft.pipelines.items import SourceKind
from webweft.pipelines.wording import printable

EMPTY_LIST_LENGTH = 1000  # A page with no more text than this may be a list that has yet to fill.
LEAST_KEPT = 0.4  # A page that keeps less of its words has been replaced, and not edited.

_SAYS_EMPTY = re.compile(
    r"(?i)\b(?:no|not any|n[o']t have any) (?:\w+ ){0,2}(?:openings|vacanc|positions|jobs|roles"
    r"|posts|news|releases|results|events|articles|items|entries|tenders)|nothing (?:here|yet)"
    r"|check back|keine (?:\w+ )?(?:stellen|beiträge|meldungen)|aucune? (?:offre|article|poste)"
)
_MORE_PAGES = (
    "[rel~=next], [class*=pagina i] a, [class*=pager i] a, a[href*='page='], a[href*='page/']"
)


class _Look:
    """One fetch of a page, cut down to its own part or to what the user's selector chooses."""

    def __init__(self, html: str, job: PageJob) -> None:
        self.page = page = Page(job.url, html)
        self.has_more_pages = bool(page.body.select_one(_MORE_PAGES))
        if job.selector:
            chosen = page.body.select(job.selector) or [page.body] * page.body.matches(job.selector)
            among = set(chosen)
            self.chosen = [each for each in chosen if among.isdisjoint(each.ancestors)]
        else:
            self.chosen = [own_part(page.body)]
        self._is_container = len(self.chosen) == 1 and not (
            job.selector and _is_one_record(self.chosen[0])
        )
        self.finder = ListFinder(page, self.chosen[0] if self._is_container else page.body)

    def lines(self) -> list[str]:
        texts = []
        for element in map(deepcopy, self.chosen):
            clean(element)
            texts += to_text(Element("div", children=[element])).splitlines()
        return [printable(" ".join(text.split())) for text in texts if text.strip()]

    def records(self, places: list[int] | None = None, *, any_list: bool = False) -> list[Record]:
        """Return the records of the main list, or of the list in one of the known places."""
        if not self._is_container:
            records = self.finder.of_elements(self.chosen)
            return records if 2 * len(records) > len(self.chosen) else []
        found = self.finder.best(places)
        is_wanted = found and (places is not None or any_list or self.finder.is_main(found))
        return found.records if found and is_wanted else []


def read_web_page(job: PageJob) -> PageReading:
    """Return a page's items and what to remember of it, or why it is not recognised."""
    looks = [_Look(html, job) for html in job.looks]
    look = looks[-1]
    if job.memory and job.memory.links:
        return _follow_list(job, looks, job.memory.links)
    if not look.chosen:
        if not job.memory and not job.trouble and _SAYS_EMPTY.search(look.page.body.text):
            return _list_reading(job, looks, [], ListMemory())
        return _unrecognised(job, "its selector matches nothing")
    if job.memory and job.memory.text:
        return _follow_text(job, looks, job.memory.text)
    records = look.records()
    # A short page with a login box or an apology may still have the content that is wanted.
    has_content = any(r.is_dated for r in records) or any(map(MONEY.search, look.lines()))
    if job.trouble and not (job.selector or has_content):
        return _unrecognised(job, "")
    if records:
        return _list_reading(job, looks, records, ListMemory())
    if not (lines := look.lines()):
        return _unrecognised(job, "it has no text")
    memory = TextMemory(lines, seen_at=job.now)
    changes.learn_noisy_values(memory, looks[0].lines(), lines)
    changes.learn_noisy_regions(memory, looks[0].lines(), lines)
    reading = _text_reading(job, memory, [])
    reading.wants_second_look = len(looks) == 1
    return reading


def _follow_list(job: PageJob, looks: list[_Look], memory: ListMemory) -> PageReading:
    look = looks[-1]
    records = look.records(memory.places)
    if _overlaps(records, memory):
        return _list_reading(job, looks, records, memory)
    moved = look.records(any_list=True)
    if memory.shown and not job.trouble and _overlaps(moved, memory):
        return _after_redesign(job, looks, moved, memory)
    is_same_page = not job.trouble and job.memory and job.headline == job.memory.headline
    if records and (is_same_page or (job.has_lasted and not job.trouble)):
        return _list_reading(job, looks, records, memory)
    if not job.trouble and (former := look.records(memory.former_places)):
        return _after_redesign(job, looks, former, memory)
    main = look.records()
    if main and not job.trouble and (job.has_lasted or (is_same_page and not memory.shown)):
        redo = _after_redesign if memory.shown else _list_reading
        return redo(job, looks, main, memory)
    text = look.finder.text_outside([])
    # An error page may have the same title, but then it has a message in place of the list.
    is_empty = _SAYS_EMPTY.search(text) or (
        len(memory.shown) < 3 and len(text) <= memory.other_length
    )
    if is_same_page and not main and is_empty:
        return _list_reading(job, looks, [], memory)
    return _unrecognised(
        job, "its selector matches nothing" if not look.chosen else "its list is gone"
    )


def _overlaps(records: list[Record], memory: ListMemory) -> bool:
    known = {name for link in memory.shown for name in (link.guid, link.title)}
    return any(guid_of(r.link.url) in known or one_line(r.title) in known for r in records)


def _after_redesign(
    job: PageJob, looks: list[_Look], records: list[Record], memory: ListMemory
) -> PageReading:
    """Follow a list to its new place. Only what stands above a known post is news."""
    is_return = any(record.link.place in memory.former_places for record in records)
    memory.former_places, memory.places = memory.places, []
    known = {link.guid for link in memory.shown}
    reading = _list_reading(job, looks, records, memory)
    assert reading.document
    items = reading.document.items
    first_known = next((index for index, item in enumerate(items) if item.guid in known), 0)
    for item in items[first_known:]:
        item.is_backlog = True
    reading.document.is_redesigned = not is_return
    return reading


def _list_reading(
    job: PageJob, looks: list[_Look], records: list[Record], memory: ListMemory
) -> PageReading:
    look = looks[-1]
    check_item_count(len(records))
    featured = {record.link.place: record for record in records if record.is_featured}
    if len(looks) > 1:  # A featured post that differs between two fetches is a rotating teaser.
        earlier = {guid_of(record.link.url) for record in looks[0].records(any_list=True)}
        memory.rotating += [p for p, r in featured.items() if guid_of(r.link.url) not in earlier]
    records = [record for record in records if record.link.place not in memory.rotating]
    known = {link.guid for link in memory.shown}
    is_doubtful = any(r.is_featured and guid_of(r.link.url) not in known for r in records)
    places = (record.link.place for record in records if not record.is_featured)
    memory.places = list(dict.fromkeys([*places, *memory.places]))[:20]
    memory.other_length = len(look.finder.text_outside(records))
    items = with_known_guids(items_of(records, look.page.base_url), memory.shown)
    items = sort_out_old_posts(items, memory, look.has_more_pages)
    return PageReading(
        Document(job.title, job.url, items, kind=SourceKind.LIST),
        PageMemory(job.headline, links=memory),
        wants_second_look=is_doubtful and len(looks) == 1,
    )


def _follow_text(job: PageJob, looks: list[_Look], memory: TextMemory) -> PageReading:
    look = looks[-1]
    first, lines = looks[0].lines(), look.lines()
    is_same_page = bool(job.memory and job.headline == job.memory.headline)
    if is_same_page and not job.trouble and (records := _filled_list(look, memory)):
        reading = _list_reading(job, looks, records, ListMemory())
        assert reading.document
        for item in reading.document.items:
            item.is_backlog = any(item.title in line for line in memory.lines)
        return reading
    is_redesigned = None
    if not lines:
        return _unrecognised(job, "it has no text")
    if not job.selector and _is_replaced(memory.lines, lines, job, is_same_page):
        has_shrunk = 4 * len("".join(lines)) < min(len("".join(memory.lines)), 2000)
        if memory.former_lines and _kept(memory.former_lines, lines) >= LEAST_KEPT:
            memory.lines, memory.former_lines, is_redesigned = memory.former_lines, [], False
        elif job.trouble or has_shrunk or not job.has_lasted:
            return _unrecognised(job, "most of its text is gone")
        else:
            memory.former_lines, is_redesigned = memory.lines, True

    changes.learn_noisy_values(memory, first, lines)
    change = changes.difference(memory, memory.lines, first, job.now)
    if change and len(looks) == 1:
        reading = _text_reading(job, memory, [])
        reading.wants_second_look = True
        return reading
    # While one of a site's servers still has the old text, the change is not yet certain.
    if change and not changes.difference(memory, memory.lines, lines, job.now):
        return _text_reading(job, memory, [], is_pending=True)
    changes.learn_noisy_regions(memory, first, lines)
    change = change and changes.difference(memory, memory.lines, lines, job.now)
    if changes.is_held(memory, change):
        return _text_reading(job, memory, [], is_pending=True)
    items = []
    if change and not changes.is_repeat(memory, change, job.now):
        memory.changes += 1
        items.append(_change_item(job, change, memory.changes))
    memory.lines, memory.seen_at = (lines if change else first), job.now
    reading = _text_reading(job, memory, items)
    assert reading.document
    reading.document = replace(reading.document, is_redesigned=is_redesigned)
    return reading


def _filled_list(look: _Look, memory: TextMemory) -> list[Record]:
    """Return the records of a list that was empty, or too short to be taken for one."""
    before = "\n".join(memory.lines)
    was_empty = bool(_SAYS_EMPTY.search(before)) and not _SAYS_EMPTY.search(" ".join(look.lines()))
    if len(before) > EMPTY_LIST_LENGTH and not was_empty:
        return []
    records = look.records(any_list=was_empty)
    is_new = [record.title not in before for record in records]
    has_grown = len(look.lines()) > len(memory.lines)  # Teasers only take each other's place.
    return records if any(is_new) and (was_empty or has_grown) else []


def _is_replaced(old: list[str], new: list[str], job: PageJob, is_same_page: bool) -> bool:
    """Return whether a page now shows something else, such as an error, and not an edit."""
    if job.trouble:
        return _kept(old, new) < 0.8
    has_shrunk = 4 * len("".join(new)) < len("".join(old))
    has_lost_prices = any(map(MONEY.search, old)) and not any(map(MONEY.search, new))
    return _kept(old, new) < LEAST_KEPT and (has_shrunk or has_lost_prices or not is_same_page)


def _kept(old: list[str], new: list[str]) -> float:
    """Return the fraction of a text's distinct words that another text has too."""
    before, after = (set(re.findall(r"[^\W\d]+", " ".join(lines).lower())) for lines in (old, new))
    return len(before & after) / len(before) if before else 1


def _text_reading(
    job: PageJob, memory: TextMemory, items: list[Item], *, is_pending: bool = False
) -> PageReading:
    document = Document(
        job.title, job.url, items, kind=SourceKind.PAGE, omitted=1, must_refetch=is_pending
    )
    return PageReading(document, PageMemory(job.headline, text=memory))


def _change_item(job: PageJob, change: changes.Change, number: int) -> Item:
    diff = unified_diff("\n".join(change.before), "\n".join(change.after))
    edits = [line for line in diff.splitlines() if line.startswith(("-", "+"))]
    # After a crash the same change is found again, and must have the same guid.
    digest = crc32(f"{job.selector} {edits}".encode())
    return Item(
        guid=f"change-{number}-{digest:08x}",
        link=job.url,
        url=job.url,
        title=one_line(f"Changed: {job.title or job.url}"),
        author="",
        stamp=Stamp(job.now),
        categories=[],
        summary=one_line(" ".join(abridged(edits))),
        links=[],
        content=diff,
    )


def _is_one_record(element: Element) -> bool:
    """Return whether a selector's only match is an item of a list, and not a box around one."""
    if element.matches(f"a[href], {HEADINGS}, li, tr"):
        return True
    links = {anchor.attr("href") for anchor in element.select(f":is({HEADINGS}) a[href]")}
    return len(links) == 1 and not element.matches("main, body, ul, ol, table, tbody")


def _unrecognised(job: PageJob, cause: str) -> PageReading:
    if job.trouble:
        return PageReading(cause=f"it shows {job.trouble}")
    if job.memory:
        cause += ": it may have been redesigned, or be showing an error"
    return PageReading(cause=cause)
