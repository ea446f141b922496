"""Exports of feeds and their entries, and the figures on a feed that the report shows too."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple
from xml.etree import ElementTree

from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest
from webweft.pipelines.items import Enclosure, Entry, SiteFeed, SourceKind, iso_time
from webweft.pipelines.masking import HIDDEN
from webweft.pipelines.output.exporters import EXPORTERS
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import (
    Fault,
    StoredFeed,
    entry_counts,
    listed_feeds,
    read_entries,
)
from webweft.pipelines.store.feeds.search import FILTERS, NEWEST_FIRST, REPEATABLE, Search
from webweft.pipelines.store.feeds.searchable import for_showing
from webweft.pipelines.store.feeds.secret_urls import for_sharing, masker_for
from webweft.pipelines.store.runs import State, list_runs
from webweft.pipelines.store.sitemap.reader import StoredMap

_Folder = tuple[str, ...]

ENTRY_FORMATS = (*EXPORTERS, "atom")
HIT_COLUMNS = (*Entry.columns, "snippet")
_FEED_COLUMNS = (
    "url",
    "title",
    "folders",
    "health",
    "detail",
    "entries",
    "entries_per_day",
    "polls_per_day",
    "window",
    "probable_misses",
    "delay_minutes",
    "expected_delay_minutes",
    "last_poll",
    "next_poll",
    "kind",
    "selector",
)
# Worst first.
HEALTHS = (
    *("gone", "refused", "failing", "broken", "redesigned", "missed", "overdue", "at_risk"),
    *("new", "ok"),
)
OVERDUE_SECONDS = 3600

_ENTRY_OPTIONS = {
    "content": "add each entry's whole content and its enclosures",
    "query": "only the entries that `search` finds for this",
    **FILTERS,
}


def health(feed: StoredFeed, now: float) -> tuple[str, str | None]:
    """Return one of `HEALTHS` for a feed, and a sentence that explains it."""
    state = feed.state
    if state.fault in (Fault.GONE, Fault.REFUSED):
        return state.fault.value, state.reason
    if state.fault:
        return "failing", f"{state.reason} ({state.failures} in a row)"
    if not state.answered:
        return "new", "it has not been polled"
    if state.breaks_off:
        return "broken", "its XML breaks off, so only its first entries are read"
    if state.redesigned_lately(now):
        return "redesigned", f"it was read afresh at {iso_time(state.redesigned_at)}: check it"
    if state.missed_lately(now):
        return "missed", f"entries were probably lost before {iso_time(state.missed_at)}"
    if is_overdue(feed, now) and state.polled > now:
        return "overdue", f"it was last polled when the clock said {iso_time(state.polled)}"
    if is_overdue(feed, now):
        return "overdue", f"its poll was due at {iso_time(feed.next_poll or 0)}"
    if feed.daily_loss:
        return "at_risk", f"it may lose {feed.daily_loss:.1f} entries a day"
    return "ok", None


def kind_of(feed: StoredFeed) -> str | None:
    return feed.state.kind.value if feed.state.answered else None


def is_overdue(feed: StoredFeed, now: float) -> bool:
    """Return whether a feed's poll is long past due, or its last poll is dated in the future."""
    if feed.next_poll is None:
        return False
    return now - feed.next_poll > OVERDUE_SECONDS or feed.state.polled - now > OVERDUE_SECONDS


class PollingFigures(NamedTuple):
    entries_per_day: float | None
    polls_per_day: float | None
    delay_minutes: float | None  # The mean time from publication to the poll that found an entry.
    expected_delay_minutes: float | None


def polling_figures(feed: StoredFeed) -> PollingFigures:
    """Return a feed's rates and delays, rounded for the user. Those not yet known are None."""
    state, outlook = feed.state, feed.outlook
    delay = round(state.total_delay / state.timed_entries / 60, 1) if state.timed_entries else None
    if not (outlook and state.answered):
        return PollingFigures(None, None, delay, None)
    return PollingFigures(
        round(outlook.articles, 2), round(outlook.polls, 1), delay, round(outlook.delay / 60, 1)
    )


def require_feeds(store: Store, otherwise: str = "") -> None:
    if not store.db.execute("SELECT 1 FROM feeds").fetchone():
        raise BadInput(f"{store.path} has no feeds: run crawl feeds first{otherwise}")


def write_as_atom(
    store: Store, output: Output, given: Mapping[str, Any], limit: int | None = None
) -> int:
    """Write the entries that a query and filters find, newest first, and return their number."""
    from webweft.pipelines.output.atom import write_atom

    numbers = Search.parse(given).numbers(store, NEWEST_FIRST, limit)
    asked = [given.get("query") or "Entries"]
    for name in FILTERS:
        if value := given.get(name):
            asked.append(f"{name} {' or '.join(value) if name in REPEATABLE else value}")
    [[updated]] = store.db.execute("SELECT coalesce(max(first_seen), 0) FROM entries")
    with output.open() as file:
        title = for_showing(", ".join(asked))
        entries = read_entries(store, numbers, whole=True)
        return write_atom(file, title, updated, entries, mask_for_sharing)


@lru_cache(10_000)
def mask_for_sharing(feed: str) -> Callable[[str], str]:
    """Return a function that hides a feed's secrets, even those that an earlier version stored."""
    shown, masker = for_sharing(feed), masker_for(feed)
    return lambda text: masker.mask(text.replace(feed, shown))


def _write_entries(request: ExportRequest) -> None:
    store = request.store
    given = {**request.options, **request.lists}
    search = Search.parse(given)
    require_feeds(store)
    if request.output.format == "atom":
        write_as_atom(store, request.output, given)
        return
    whole = request.options.get("content", "").lower() == "true"
    numbers = None if search == Search() else search.numbers(store)
    entries = read_entries(store, numbers, whole=whole)
    if not whole:
        request.output.write_table(Entry.columns, map(Entry.cells, entries))
        return
    described = attrgetter("url") if request.output.format == "csv" else Enclosure._asdict
    rows = (
        (*e.cells(), e.content, e.content_html, [*map(described, e.enclosures)]) for e in entries
    )
    request.output.write_table((*Entry.columns, "content", "content_html", "enclosures"), rows)


def _write_feeds(request: ExportRequest) -> None:
    """Write the feeds that are followed or, for a site map's run, those that the site has."""
    only_mapped = not any(listed_feeds(request.store)) and list_runs(request.store, "sitemap")
    if "run" in request.options or only_mapped:
        _write_advertised(request)
    else:
        _write_followed(request)


def _write_advertised(request: ExportRequest) -> None:
    run = request.run("sitemap")
    feeds = StoredMap(request.store, run.id).feeds()
    if request.output.format == "opml" or not request.output.is_named:
        request.output.write(_opml_of(_Outline(*feed) for feed in feeds))
    else:
        request.output.write_table(SiteFeed._fields, feeds)
    if not feeds and run.state is not State.FINISHED:
        request.say("That run is partial, and has listed no feed. Feeds are listed as a map ends.")
    elif not feeds:
        request.say("No page of that run advertises a feed.")


def _write_followed(request: ExportRequest) -> None:
    require_feeds(request.store)
    feeds = list(listed_feeds(request.store))
    if request.output.format != "opml":
        request.output.write_table(_FEED_COLUMNS, _feed_rows(request, feeds))
        return
    # A program that imports the list would trust each URL in it as one that the user chose.
    kept = [feed for feed in feeds if feed.state.fault not in (Fault.GONE, Fault.REFUSED)]
    outlines = (
        _Outline(f.url, f.name or f.state.title, f.state.site, f.folders, f.state.selector)
        for f in kept
    )
    request.output.write(_opml_of(outlines))
    if left_out := len(feeds) - len(kept):
        request.say(f"Left out as gone or refused: {left_out:,}. The table has them.")
    if private := sum(HIDDEN in feed.url for feed in kept):
        request.say(f"With {HIDDEN} in place of a secret, which you must put back: {private:,}.")


def _feed_rows(request: ExportRequest, feeds: Sequence[StoredFeed]) -> Iterator[tuple[Any, ...]]:
    counts = entry_counts(request.store)
    now = time.time()
    for feed in feeds:
        state = feed.state
        figures = polling_figures(feed)
        yield (
            feed.url,
            feed.name or state.title or None,
            ["/".join(folder) for folder in feed.folders],
            *health(feed, now),
            counts.get(feed.id, 0),
            figures.entries_per_day,
            figures.polls_per_day,
            state.window or None if state.kind in (SourceKind.FEED, SourceKind.LIST) else None,
            state.misses,
            figures.delay_minutes,
            figures.expected_delay_minutes,
            iso_time(state.polled) if state.polled else None,
            iso_time(feed.next_poll) if feed.next_poll else None,
            kind_of(feed),
            state.selector or None,
        )


class _Outline(NamedTuple):
    """A feed as OPML lists it."""

    url: str
    title: str
    site: str | None
    folders: Sequence[_Folder] = ()
    selector: str = ""


def _opml_of(feeds: Iterable[_Outline]) -> bytes:
    """Return a list of feeds as OPML 2.0. A feed that is in several folders is listed in each."""
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = "Feeds"
    nodes: dict[_Folder, ElementTree.Element] = {(): ElementTree.SubElement(root, "body")}

    def node_of(folder: _Folder) -> ElementTree.Element:
        if folder not in nodes:
            nodes[folder] = ElementTree.SubElement(node_of(folder[:-1]), "outline", text=folder[-1])
        return nodes[folder]

    for feed in feeds:
        title = feed.title or feed.url
        attributes = {"type": "rss", "text": title, "title": title, "xmlUrl": feed.url}
        if feed.site:
            attributes["htmlUrl"] = feed.site
        if feed.selector:
            attributes["selector"] = feed.selector
        for folder in feed.folders or [()]:
            ElementTree.SubElement(node_of(folder), "outline", attributes)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True)) + b"\n"


EXPORTS = {
    "entries": Export(
        "the entries of every feed, as a table or as .atom",
        _write_entries,
        _ENTRY_OPTIONS,
        formats=ENTRY_FORMATS,
        flags=("content",),
        repeatable=REPEATABLE,
    ),
    "feeds": Export(
        "each feed's rate, next poll, delay and health, or as .opml; with --run, a site's feeds",
        _write_feeds,
        RUN_OPTION,
        formats=(*EXPORTERS, "opml"),
    ),
}
