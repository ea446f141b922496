"""The list and the subscribers, as they are first read and as they are edited."""

import logging
from collections.abc import Callable

from webweft.crawlers.feeds.lists import FeedList, read_list
from webweft.crawlers.feeds.options import Options
from webweft.crawlers.feeds.watching import Watched
from webweft.pipelines.errors import BadInput
from webweft.pipelines.matching.tables import Subscriber, read_subscribers

logger = logging.getLogger(__name__)


class Files:
    """`check` raises `BadInput` for subscribers to whom nothing could be sent."""

    def __init__(self, options: Options, check: Callable[[list[Subscriber]], None]) -> None:
        self._options, self._check = options, check
        self._list_file = Watched(options.feeds.strip(), self._read_list_again)
        self._subscribers_file = Watched(options.subscribers or "", self._read_subscribers)
        self._faults: list[str] = []
        self.feed_list = read_list(options.feeds, self._faults.append)
        for fault in self._faults:
            logger.warning("%s, so it is left out", fault)
        self.subscribers = self._read_subscribers() if options.subscribers else None

    def has_new_list(self) -> bool:
        if edited := self._list_file.edited():
            self.feed_list = edited
            logger.info("%s has changed, and lists %d", edited.target, len(edited.feeds))
        return bool(edited)

    def has_new_subscribers(self) -> bool:
        if (edited := self._subscribers_file.edited()) is not None:
            self.subscribers = edited
            logger.info("%s has changed, and has %d", self._options.subscribers, len(edited))
        return edited is not None

    def _read_list_again(self) -> FeedList:
        faults: list[str] = []
        edited = read_list(self._options.feeds, faults.append)
        if len(faults) > len(self._faults):
            raise BadInput(next((f for f in reversed(faults) if f not in self._faults), faults[0]))
        self._faults = faults
        return edited

    def _read_subscribers(self) -> list[Subscriber]:
        subscribers = read_subscribers(self._options.subscribers or "")
        self._check(subscribers)
        return subscribers
