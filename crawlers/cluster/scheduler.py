"""A user's own spider on many machines: scrapy-redis's scheduler, on the leased queue.

A request leaves Redis only once its callback's requests are there and its items are written.
"""

import logging
from collections import deque
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.extensions.feedexport import FeedExporter
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler
from scrapy_redis.scheduler import Scheduler

from webweft.crawlers.cluster.connection import address_of, check_redis
from webweft.crawlers.cluster.queue import MAX_ATTEMPTS, Lease, LeasedQueue, QueueStatus
from webweft.pipelines.components import halting
from webweft.pipelines.errors import CannotFinish

logger = logging.getLogger(__name__)

SPARE_LEASES = 8


class LeasingScheduler(Scheduler):  # type: ignore[misc]
    """Shares a spider's requests, and its duplicate filter, with the other processes on a Redis."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        check_redis(crawler.settings)
        return cls(crawler)

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        key = settings.get("SCHEDULER_QUEUE_KEY", f"webweft:{settings['BOT_NAME']}:%(spider)s")
        self.queue = LeasedQueue(crawler, key, self, logger.warning)
        super().__init__(
            self.queue.server,
            persist=settings.getbool("SCHEDULER_PERSIST"),
            flush_on_start=settings.getbool("SCHEDULER_FLUSH_ON_START"),
            # It spares Redis the requests that this process has seen itself.
            dupefilter=build_from_crawler(RFPDupeFilter, crawler),
        )
        self.stats = crawler.stats
        self._crawler = crawler
        self._owner: str | None = None  # Of the queue that we joined.
        self._has_failed = False
        self._leases: dict[Request, Lease] = {}
        self._local: deque[Request] = deque()  # These go to the engine before any from Redis.
        # Requests that Redis cannot hold. While there are any, nothing is acknowledged, so that
        # the pages that led to them are fetched again if this process dies.
        self._unshared: set[Request] = set()

    def open(self, spider: Spider) -> Any:
        self.spider = spider
        return deferred_from_coro(self._join())

    def close(self, reason: str) -> Any:
        self._acknowledge()
        return deferred_from_coro(self.queue.leave(may_clear=not self.persist))

    def enqueue_request(self, request: Request) -> bool:
        if request in self._leases:  # We handed it to the engine, to wake it.
            self._local.append(request)
            return True
        if not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.spider)
            return False
        self.stats.inc_value("scheduler/enqueued")
        try:
            self.queue.push(request, self._fingerprint(request))
        except ValueError as error:
            if not self.stats.get_value("scheduler/unserializable"):
                logger.warning("%s and similar requests stay on this machine: %s", request, error)
            self.stats.inc_value("scheduler/unserializable")
            self._local.append(request)
            self._unshared.add(request)
        return True

    def next_request(self) -> Request | None:
        self._acknowledge()
        request = self._local.popleft() if self._local else self._pop()
        if request:
            self.stats.inc_value("scheduler/dequeued")
        return request

    def has_pending_requests(self) -> bool:
        self._acknowledge()
        # Without word from Redis, the crawl must not pass for finished.
        is_unknown = self._owner is None or self._has_failed
        return bool(is_unknown or self._local or len(self.queue))

    # The queue's consumer.

    def capacity(self) -> int:
        """Return how many requests this process can soon send."""
        slots = self._crawler.engine.downloader.slots.values()
        sending = sum(min(len(slot.transferring), slot.concurrency) for slot in slots)
        return 2 * sending + SPARE_LEASES

    async def exchanged(self, status: QueueStatus) -> None:
        self._owner = self._owner or status.owner
        if not status.owner or status.owner != self._owner:
            address = address_of(self.server)
            raise CannotFinish(f"Redis at {address} has lost the queue: crawl again")
        self._acknowledge()
        # An engine with nothing to do asks only every five seconds.
        engine = self._crawler.engine
        if engine.running and not engine.needs_backout() and (request := self._pop()):
            engine.crawl(request)

    def failed(self, error: Exception) -> None:
        if not self._has_failed:
            self._has_failed = True
            logger.error("%s", error, exc_info=not isinstance(error, CannotFinish))
            self._crawler.signals.send_catch_log(halting)
            deferred_from_coro(self._crawler.engine.close_spider_async(reason="redis_failed"))

    async def _join(self) -> None:
        await self.queue.join()
        if self.flush_on_start:
            await self.queue.clear()
        self.queue.start()

    def _fingerprint(self, request: Request) -> bytes:
        """Return what Redis filters a request by, or nothing if it is not to be filtered."""
        fingerprint = self._crawler.request_fingerprinter.fingerprint(request).hex().encode()
        if not request.dont_filter:
            return fingerprint
        # Every process has the same start requests, which Scrapy does not filter.
        is_start = request.meta.get("is_start_request") and "lease" not in request.meta
        return b"start " + fingerprint if is_start else b""

    def _pop(self) -> Request | None:
        while not self._has_failed and (request := self.queue.pop()):
            lease = request.meta["lease"]
            if not lease.is_exhausted:
                self._leases[request] = lease
                return request
            logger.error("Giving up %s: %d workers died while they had it", request, MAX_ATTEMPTS)
            self.queue.acknowledge(lease)
        return None

    def _acknowledge(self) -> None:
        """Acknowledge each request that the engine has finished with."""
        if self._has_failed:  # The requests in hand were given up, and another process needs them.
            return
        engine = self._crawler.engine
        busy = {*engine.downloader.active, *self._local}
        if engine.scraper.slot:
            busy |= engine.scraper.slot.active
        self._unshared &= busy
        finished = self._leases.keys() - busy
        if self._unshared or not finished:
            return
        exporter = self._crawler.get_extension(FeedExporter)
        for slot in exporter.slots if exporter else ():
            if slot.file and hasattr(slot.file, "flush"):
                slot.file.flush()
        for request in finished:
            self.queue.acknowledge(self._leases.pop(request))
