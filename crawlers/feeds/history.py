"""The `history` argument: past publication times, matched to the feeds that are followed."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webweft.crawlers.feeds.lists import typed_address
from webweft.crawlers.feeds.subscriptions import Feed
from webweft.crawlers.parsing.urls import identity
from webweft.pipelines.inputs.history import read_history


class PastTimes(NamedTuple):
    feed: Feed
    times: NDArray[np.float64]
    since: float
    until: float


class History:
    """A feed is named by its URL, as listed or as it is now, or by its name in the list."""

    def __init__(self, path: str, now: float) -> None:
        self._times: dict[str, NDArray[np.float64]] = {}
        for name, times in read_history(path).items():
            past = times[times <= now]
            if (other := self._times.get(key := _key(name))) is not None:
                past = np.sort(np.concatenate([other, past[~np.isin(past, other)]]))
            self._times[key] = past
        # A feed's record runs from its own first entry to the file's last.
        self._until = max((times[-1] for times in self._times.values() if len(times)), default=now)

    def __len__(self) -> int:
        return len(self._times)

    def lessons(self, feeds: Iterable[Feed]) -> Iterator[PastTimes]:
        for feed in feeds:
            for name in (feed.listed.url, feed.address.url, feed.stored.url, feed.stored.name):
                if len(times := self._times.get(_key(name), np.empty(0))):
                    yield PastTimes(feed, times, float(times[0]), float(self._until))
                    break


def _key(name: str) -> str:
    with suppress(ValueError):
        return identity(typed_address(name).url)
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
