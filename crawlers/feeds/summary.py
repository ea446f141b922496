"""The lines of a summary that name the feeds and subscribers that need attention."""

import math
from collections.abc import Collection, Iterable, Iterator

from webweft.analysis.search.tree import filters_in
from webweft.crawlers.feeds.subscriptions import Feed
from webweft.pipelines.items import iso_time
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.sending import Sender
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import Fault, listed_feeds
from webweft.pipelines.store.feeds.searchable import for_showing
from webweft.pipelines.wording import counted

MAX_LISTED = 10


def findings(feeds: Collection[Feed], since: float) -> list[str]:
    """Return lines about the feeds that need attention, and the time of the next poll."""
    stored = [feed.stored for feed in feeds]
    failing = [
        f"{feed.url}: {feed.state.reason}"
        for feed in stored
        if feed.state.fault not in (None, Fault.GONE)
    ]
    gone = [feed.url for feed in stored if feed.state.fault is Fault.GONE]
    broken = [feed.url for feed in stored if feed.state.breaks_off]
    missed = [feed.url for feed in stored if feed.state.missed_at >= since]
    redesigned = [feed.url for feed in stored if feed.state.redesigned_at >= since]
    risks = [(feed.daily_loss, feed.url) for feed in stored if feed.daily_loss]
    at_risk = [f"{url}: about {lost:.1f} a day" for lost, url in sorted(risks, reverse=True)]
    lines = [
        *_section(failing, "failing"),
        *_section(gone, "gone, and no longer polled"),
        *_section(broken, "read only in part, because the XML is truncated"),
        *_section(redesigned, "redesigned, and followed in the new form"),
        *_section(missed, "probably missed entries"),
        *_section(at_risk, "at risk of losing entries with this budget and min_interval"),
    ]
    if planned := [feed.next_poll for feed in stored if feed.next_poll]:
        lines.append(f"  The next poll is due at {iso_time(min(planned))}.")
    return lines


def sending_notes(sender: Sender) -> list[str]:
    """Return lines about the subscribers who were not reached, and the next digest."""
    failing = [f"{name}, {setback.reason}" for name, setback in sender.backoffs.items()]
    lines = _section(failing, "could not be reached, and will be tried again", "subscriber")
    if sender.next_digest < math.inf:
        lines.append(f"  The next digest is due at {iso_time(sender.next_digest)}.")
    return lines


def unknown_feeds(store: Store, subscribers: Iterable[Subscriber]) -> Iterator[tuple[str, str]]:
    """Yield the subscriber's id and the value of each `feed:` that no listed feed passes."""
    asked = [
        (subscriber.id, each)
        for subscriber in subscribers
        if subscriber.query
        for each in filters_in(subscriber.query)
        if each.name == "feed"
    ]
    feeds = list(listed_feeds(store)) if asked else []
    if all(feed.name or feed.state.polled for feed in feeds):  # Or a title is still unknown.
        names = [name for feed in feeds for name in (feed.url, feed.name or feed.state.title)]
        yield from (
            (who, for_showing(each.value)) for who, each in asked if not each.accepts(names)
        )


def _section(names: list[str], what: str, noun: str = "feed") -> list[str]:
    if not names:
        return []
    lines = [f"  {counted(len(names), noun)} {what}:"]
    lines += [f"    {name}" for name in names[:MAX_LISTED]]
    if len(names) > MAX_LISTED:
        lines.append(f"    and {len(names) - MAX_LISTED:,} more")
    return lines
