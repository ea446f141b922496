"""scrapy-redis's scheduler, queue and dupefilter, on a stream.

Scrapy calls them without awaiting, so where theirs make a round trip, these note what to send.
The coordinator sends it in batches.
"""

import asyncio
import json
from collections import deque
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler

from webweft.crawlers.cluster.connection import Keys


class StreamQueue(Base):  # type: ignore[misc]
    """A request with a `task` and no `lease` is for the stream. Any other is for this process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pushed = asyncio.Event()
        self._unsent: list[Request] = []
        self._here: deque[Request] = deque()

    def __len__(self) -> int:
        return len(self._here)

    def push(self, request: Request) -> None:
        if "task" in request.meta and "lease" not in request.meta:
            self._unsent.append(request)
            self.pushed.set()
        else:
            self._here.append(request)

    def pop(self, timeout: float = 0) -> Request | None:
        return self._here.popleft() if self._here else None

    def take_unsent(self) -> list[Request]:
        self.pushed.clear()
        unsent, self._unsent = self._unsent, []
        return unsent

    def encode(self, request: Request) -> str:
        """Only the task. A whole request could name any class, callback or proxy to its reader."""
        return str(self.serializer.dumps(request.meta["task"], separators=(",", ":")))


class OutFilter(RFPDupeFilter):  # type: ignore[misc]
    """Knows the requests that are out, by our own identity. The job knows those that are done.

    Redis has the same set, and `offer.lua` adds to it and pushes in one step.
    """

    def __init__(self, crawler: Crawler, server: Any, key: str) -> None:
        super().__init__(server, key)
        self._crawler = crawler
        self.out: dict[bytes, Request] = {}

    def request_fingerprint(self, request: Request) -> bytes:
        if "fingerprint" not in request.meta:
            assert self._crawler.request_fingerprinter
            digest = self._crawler.request_fingerprinter.fingerprint(request)
            request.meta["fingerprint"] = digest.hex().encode()
        return bytes(request.meta["fingerprint"])

    def request_seen(self, request: Request) -> bool:
        return self.out.setdefault(self.request_fingerprint(request), request) is not request


class StreamScheduler(Scheduler):  # type: ignore[misc]
    queue: StreamQueue
    df: OutFilter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        connection = crawler.spider.connection  # type: ignore[union-attr]
        keys: Keys = connection.keys
        return cls(
            connection.client,
            persist=True,  # Only the coordinator removes a run's keys.
            queue_key=keys.requests,
            queue_cls=StreamQueue,
            dupefilter=OutFilter(crawler, connection.client, keys.seen),
            serializer=json,
        )


def scheduler_of(crawler: Crawler) -> StreamScheduler:
    scheduler = crawler.engine.scheduler
    assert isinstance(scheduler, StreamScheduler)
    return scheduler
