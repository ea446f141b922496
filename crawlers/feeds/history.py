"""The `history` argument: past publication times, matched to the feeds that are followed."""

import logging
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webweft.crawlers.feeds.lists import typed_address
from webweft.crawlers.feeds.subscriptions import Feed
from webweft.crawlers.parsing.urls import identity
from webweft.pipelines.inputs.history import read_history

logger = logging.getLogger(__name__)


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

    def past_times(self, feeds: Collection[Feed]) -> list[PastTimes]:
        found = []
        for feed in (feed for feed in feeds if not feed.is_gone):
            for name in (feed.listed.url, feed.address.url, feed.stored.url, feed.stored.name):
                if len(times := self._times.get(_key(name), np.empty(0))):
                    found.append(PastTimes(feed, times, float(times[0]), float(self._until)))
                    break
        if len(found) < min(len(self), len(feeds)):
            message = (
                "the history has times for %d of the %d feeds: its feed_id should be a feed's URL"
            )
            logger.warning(message, len(found), len(feeds))
        return found


def _key(name: str) -> str:
    with suppress(ValueError):
        return identity(typed_address(name).url)
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
