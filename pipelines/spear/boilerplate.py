"""The links that come with a feed, and that the author of an entry did not choose."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from webweft.pipelines.items import Activity, Entry
from webweft.pipelines.spear.recommendations import is_share, is_within, without_scheme
from webweft.pipelines.spear.sites import site_of
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.entries import read_entries
from webweft.pipelines.store.shares import StoredTopic

LEAST_REPEATS = 3
_TRACKING = re.compile(r"utm_|mc_[ce]id=|\w+clid=")


def post_of(entry: Entry) -> str:
    return entry.url or f"{entry.feed}#{entry.number}"


class Boilerplate:
    """What most of a feed's entries repeat, whatever their topic, and links to its own site."""

    def __init__(self, store: Store) -> None:
        entries: Counter[str] = Counter()
        links: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._feeds: defaultdict[str, set[str]] = defaultdict(set)
        for entry in read_entries(store):
            self._feeds[post_of(entry)].add(entry.feed)
            entries[entry.feed] += 1
            links[entry.feed].update(set(map(_page, entry.links)))
        self._repeated = {
            (feed, link)
            for feed, counts in links.items()
            for link, count in counts.items()
            if count >= LEAST_REPEATS and 2 * count > entries[feed]
        }

    def has(self, post: str, url: str) -> bool:
        return any(
            (feed, _page(url)) in self._repeated or is_within(url, [site_of(feed)])
            for feed in self._feeds.get(post, ())
        )


def stored_shares(topic: StoredTopic, run: int | None = None) -> Iterator[Activity]:
    """The activities that are shares by what is known now, which may be more than when stored."""
    boilerplate = None
    for row in topic.activities(run):
        if row.source == "feeds":
            boilerplate = boilerplate or Boilerplate(topic.store)
            if boilerplate.has(row.post, row.url):
                continue
        if is_share(row.user, row.link, row.source, row.post):
            yield row


def _page(url: str) -> str:
    """One name for a link as its entry has it and as it is stored, with tracking taken out."""
    path, _, query = unquote(without_scheme(url).partition("#")[0]).partition("?")
    return "&".join([path, *sorted(p for p in query.split("&") if p and not _TRACKING.match(p))])
