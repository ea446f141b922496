"""The feeds that a run polls: the user's list, joined to what the store knows of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from webweft.crawlers.feeds.lists import FeedAddress, FeedList, ListedFeed
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.masking import HIDDEN
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.reader import Fault, Folder, StoredFeed, read_feed
from webweft.pipelines.store.feeds.repairs import erase_secrets, wipe_erased
from webweft.pipelines.store.feeds.secret_urls import without_secrets
from webweft.pipelines.store.feeds.writer import FeedWriter
from webweft.pipelines.store.runs import ActiveRun, AlreadyRunning, State, list_runs

JOB = "feeds"


@dataclass(slots=True, eq=False)
class Feed:
    """A feed that this run polls."""

    stored: StoredFeed
    listed: FeedAddress  # What the user's list names.
    address: FeedAddress  # Where it was last found.
    backoff_until: float = 0  # When its host may be requested again.

    @property
    def id(self) -> int:
        return self.stored.id

    @property
    def is_gone(self) -> bool:
        return self.stored.state.fault is Fault.GONE

    def file_under(self, folders: Iterable[Folder]) -> None:
        self.stored.folders = list(dict.fromkeys([*self.stored.folders, *folders]))


class Subscriptions:
    """The feeds of one list that this run has claimed, by their id in the store.

    A feed is polled by one run at a time, so two lists that share it store no entry twice.
    """

    def __init__(self, writer: FeedWriter, feed_list: FeedList) -> None:
        self.feeds: dict[int, Feed] = {}
        self._writer = writer
        self._store = writer.run.store
        self.leaving: set[int] = set()  # No longer listed, but a poll may be in progress.
        self.held_elsewhere = 0  # How many of the listed feeds another run polls.
        self._has_erased = False
        self.follow(feed_list)

    def follow(self, feed_list: FeedList) -> list[Feed]:
        """Make this the run's list, and return the feeds that are new to the run."""
        writer = self._writer
        before = set(self.feeds)
        with self._store.transaction():
            for target in filter(feed_list.was_called, writer.targets()):
                writer.take_over(target)
                self._has_erased = True
            by_feed: dict[int, list[ListedFeed]] = {}
            for listed in feed_list.feeds:
                by_feed.setdefault(self._feed_at(listed.address), []).append(listed)
            listed_before = writer.subscribe(by_feed)
            others = self._other_runs()
            for feed_id, listings in by_feed.items():
                writer.describe(feed_id, *_name_and_folders(listings))
                if feed_id in self.feeds:
                    self._describe(self.feeds[feed_id], listings)
                elif writer.claim(feed_id, others):
                    self._load(feed_id, listings, is_new=feed_id not in listed_before)
        if self._has_erased:
            wipe_erased(self._store)
            self._has_erased = False
        self.leaving = self.feeds.keys() - by_feed.keys()
        self.held_elsewhere = len(by_feed.keys() - self.feeds.keys())
        return [feed for feed_id, feed in self.feeds.items() if feed_id not in before]

    def release(self, feed: Feed) -> None:
        """Release a feed that has left the list, so that another run may claim it."""
        self.leaving.remove(feed.id)
        del self.feeds[feed.id]
        with self._store.transaction():
            self._writer.release(feed.id)

    def repeats_last_run(self) -> bool:
        """Return whether the last run finished with the same arguments, so its plan holds."""
        *earlier, this = list_runs(self._store, JOB, self._writer.target)
        last = earlier[-1] if earlier else None
        return bool(last and last.state is State.FINISHED and last.arguments == this.arguments)

    def move(self, feed: Feed, address: FeedAddress) -> Feed | None:
        """Record where a feed was found, and return the feed at that address, if this run polls it.

        If that is another feed, this one has become part of it.
        """
        with self._store.transaction():
            owner = self._writer.feed_at(address.digest)
            if owner is None:
                self._writer.add_address(feed.id, address.digest)
            if owner is None or owner == feed.id:
                feed.address, feed.stored.url = address, address.shown
                return feed
            self._writer.merge(feed.id, into=owner)
            del self.feeds[feed.id]
            if feed.id not in self.leaving:
                self.leaving.discard(owner)
            self.leaving.discard(feed.id)
            if owner in self.feeds and not self.feeds[owner].is_gone:
                self.feeds[owner].file_under(feed.stored.folders)
                self._writer.save(self.feeds[owner].stored)
            elif self._writer.claim(owner, self._other_runs()):
                listed = ListedFeed(feed.listed, feed.stored.name, feed.stored.folders)
                self._load(owner, [listed], is_new=True)
            else:
                self.held_elsewhere += 1
            return self.feeds.get(owner)

    def _feed_at(self, address: FeedAddress) -> int:
        """Return the id of the feed at an address, adding it to the store if it is new."""
        feed_id = self._writer.feed_at(address.digest)
        if feed_id is None:
            feed_id = self._writer.add_feed(address.shown)
            self._writer.add_address(feed_id, address.digest)
        return feed_id

    def _load(self, feed_id: int, listings: Sequence[ListedFeed], is_new: bool) -> None:
        """Load a feed that this run has claimed. `listings` are the list's rows for it."""
        stored = read_feed(self._store, feed_id)
        listed = listings[0].address
        for url in (stored.url, stored.state.page):
            if without_secrets(url) != url:  # An earlier version did not know it for a secret.
                erase_secrets(self._store, feed_id, url)
                stored = read_feed(self._store, feed_id)
                self._has_erased = True
        feed = self.feeds[feed_id] = Feed(stored, listed, _current_address(stored, listed))
        if is_new and stored.state.fault:  # Subscribing again is how a user asks for a new try.
            stored.state = replace(stored.state, failures=0, fault=None, reason="")
            stored.next_poll = None
        self._describe(feed, listings)

    def _describe(self, feed: Feed, listings: Sequence[ListedFeed]) -> None:
        stored = feed.stored
        listed = listings[0].address
        if listed != feed.listed:  # Its password may be new.
            feed.listed = listed
            feed.address = _current_address(stored, listed)
        stored.state = replace(stored.state, selector=listed.selector)
        stored.name, stored.folders = _name_and_folders(listings)
        self._writer.save(stored)

    def _other_runs(self) -> list[int]:
        runs = list_runs(self._store, JOB)
        return [r.id for r in runs if r.state is State.RUNNING and r.id != self._writer.run.id]


def open_run(path: str, target: str, given: dict[str, list[str]]) -> ActiveRun:
    """Open a run for a list. Raises `CannotFinish` if another process is following it."""
    # `feeds` stays out of the store, since it may hold a password.
    kept = {name: values for name, values in given.items() if name != "feeds"}
    store = Store(path, create=True)
    try:
        return ActiveRun(store, JOB, target, kept, alone=True)
    except AlreadyRunning as run:
        store.close()
        raise CannotFinish(f"run {run} is still following {target} in another process") from None


def _name_and_folders(listings: Sequence[ListedFeed]) -> tuple[str, list[Folder]]:
    name = next((listing.name for listing in listings if listing.name), "")
    return name, list(dict.fromkeys(folder for each in listings for folder in each.folders))


def _current_address(stored: StoredFeed, listed: FeedAddress) -> FeedAddress:
    """Return where to poll a feed.

    The store has no token, so a feed that needs one is found again from the user's URL.
    """
    is_as_listed = HIDDEN in stored.url or listed.at(stored.url).digest == listed.digest
    return listed if is_as_listed else listed.at(stored.url)
