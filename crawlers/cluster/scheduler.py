"""A user's own spider on many machines: scrapy-redis's scheduler, with a queue that lends.

scrapy-redis's queue gives a request away, so a worker that is killed takes it along. Here it is
leased, and leaves Redis only once its callback's requests are there and its items are written.
"""

import ast
import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from typing import Any, Self

from redis.exceptions import RedisError
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.extensions.feedexport import FeedExporter
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler
from scrapy.utils.request import request_from_dict
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler

from webweft.crawlers.cluster.connection import (
    RETRY_SECONDS,
    RetryDeadline,
    address_of,
    blocking_client,
    check_redis,
    lua,
)
from webweft.crawlers.cluster.tasks import MOST_ATTEMPTS
from webweft.crawlers.middlewares.pacing import Host, pacing_of
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.components import halting
from webweft.pipelines.errors import CannotFinish

logger = logging.getLogger(__name__)

SPARE_LEASES = 8
_PARTS = ("waiting", "leases", "requests", "seen", "attempts", "turns", "workers")


class LeasingQueue(Base):  # type: ignore[misc]
    """Requests are kept as Python literals, which cannot run code as a pickle can."""

    def __init__(self, *args: Any, on_failure: Callable[[CannotFinish], None]) -> None:
        super().__init__(*args)
        self.has_failed = False
        self._on_failure = on_failure
        self._worker = secrets.token_hex(8)
        self._address = address_of(self.server)
        self._deadline = RetryDeadline(self.spider.settings, self._address, logger.warning)
        self.keys = [f"{self.key}:{part}" for part in _PARTS]
        self.lease_seconds = duration_setting(self.spider.settings, "WEBWEFT_LEASE")
        self._script = self.server.register_script(lua("queue"))

    def call(self, *arguments: Any) -> Any:
        """None once Redis has failed, so that the leases in hand go to another worker."""
        try:
            return None if self.has_failed else self._keep_trying([*arguments, self._worker])
        except CannotFinish as problem:
            self.has_failed = True
            return self._on_failure(problem)

    def _keep_trying(self, arguments: list[Any]) -> Any:
        since = None
        while True:
            try:
                answer = self._script(self.keys, arguments)
            except RedisError as error:
                self._deadline.note_failure(error, since := since or time.monotonic())
                time.sleep(RETRY_SECONDS)
                continue
            if answer == b"lost":
                raise CannotFinish(f"Redis at {self._address} has lost the queue: crawl again")
            return answer

    def __len__(self) -> int:
        return int(self.call("count") or 0)

    def push(self, request: Request, fingerprint: str = "") -> bool:
        """False if the fingerprint has been seen. Raises ValueError if it cannot be written."""
        plain = request.to_dict(spider=self.spider)
        plain["meta"] = {name: value for name, value in request.meta.items() if name != "lease"}
        try:
            ast.literal_eval(text := repr(plain))
        except SyntaxError as error:
            raise ValueError("its meta or cb_kwargs has more than plain values") from error
        name = f"{time.time_ns()}-{secrets.token_hex(4)}"  # Of one priority, the oldest is first.
        return bool(self.call("push", name, text, -request.priority, fingerprint))

    def pop(self, timeout: float = 0) -> Request | None:
        while leased := self.call("lease", self.lease_seconds):
            name, text, attempts = leased
            request = request_from_dict(ast.literal_eval(text.decode()), spider=self.spider)
            if attempts <= MOST_ATTEMPTS:
                request.meta["lease"] = name
                return request
            logger.error("Giving up %s: %d workers died while they had it", request, MOST_ATTEMPTS)
            self.call("done", name)
        return None

    def clear(self) -> None:
        self.server.delete(*self.keys[:-1])


class LeasingScheduler(Scheduler):  # type: ignore[misc]
    queue: LeasingQueue

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        check_redis(crawler.settings)
        return cls(crawler, blocking_client(crawler.settings))

    def __init__(self, crawler: Crawler, server: Any) -> None:
        settings = crawler.settings
        usual_key = f"webweft:{settings['BOT_NAME']}:%(spider)s"
        super().__init__(
            server,
            persist=settings.getbool("SCHEDULER_PERSIST"),
            flush_on_start=settings.getbool("SCHEDULER_FLUSH_ON_START"),
            queue_key=settings.get("SCHEDULER_QUEUE_KEY", usual_key),
            queue_cls=LeasingQueue,
            dupefilter=build_from_crawler(RFPDupeFilter, crawler),  # For those that stay here.
        )
        self._crawler = crawler
        self._leases: dict[Request, bytes] = {}
        self._here: list[Request] = []
        self._unshared: set[Request] = set()  # Only a lease that is kept can bring these back.

    def open(self, spider: Spider) -> None:
        self.spider = spider
        key = self.queue_key % {"spider": spider.name}
        self.queue = LeasingQueue(self.server, spider, key, on_failure=self._give_up)
        self.queue.call("join")
        if self.flush_on_start:
            self.queue.clear()
        pacing_of(self._crawler).partners = self
        self._renewing = asyncio.create_task(self._keep_alive())

    def close(self, reason: str) -> None:
        self._renewing.cancel()
        self._acknowledge()
        self.queue.call("renew", 0, *self._leases.values())
        self.queue.call("leave", "keep" if self.persist else "clear")
        self.server.close()

    def enqueue_request(self, request: Request) -> bool:
        if request in self._leases:
            self._here.append(request)
            return True
        # Every worker has the same start requests, which Scrapy does not filter.
        is_start = request.meta.get("is_start_request") and "lease" not in request.meta
        mark = self._crawler.request_fingerprinter.fingerprint(request).hex()
        mark = mark if not request.dont_filter else f"start {mark}" if is_start else ""
        try:
            return self.queue.push(request, mark)
        except ValueError as error:
            if not self._crawler.stats.get_value("scheduler/unserializable"):
                logger.warning("%s and its like stay on this machine: %s", request, error)
            self._crawler.stats.inc_value("scheduler/unserializable")
        if not request.dont_filter and self.df.request_seen(request):
            return False
        self._here.append(request)
        self._unshared.add(request)
        return True

    def next_request(self) -> Request | None:
        self._acknowledge()
        return self._here.pop(0) if self._here else self._lease()

    def has_pending_requests(self) -> bool:
        """Another worker's lease counts: it may bring more requests, or run out."""
        self._acknowledge()
        return bool(self._here or len(self.queue)) or self.queue.has_failed  # Never "finished".

    def now(self) -> float:
        return time.time()

    async def turn(self, host: Host, interval: float) -> float:
        return float(self.queue.call("turn", host.name, interval, 0) or 0)

    def share_rest(self, host: Host) -> None:
        self.queue.call("turn", host.name, 0, host.pace.rest_until - time.monotonic())

    def _give_up(self, problem: CannotFinish) -> None:
        logger.error("%s", problem)
        self._crawler.signals.send_catch_log(halting)
        deferred_from_coro(self._crawler.engine.close_spider_async(reason="redis_failed"))

    def _lease(self) -> Request | None:
        # No more than it can soon send, or the first worker would take them all.
        slots = self._crawler.engine.downloader.slots.values()
        most = (
            2 * sum(min(len(slot.transferring), slot.concurrency) for slot in slots) + SPARE_LEASES
        )
        request = self.queue.pop() if len(self._leases) < most else None
        if request:
            self._leases[request] = request.meta["lease"]
        return request

    def _acknowledge(self) -> None:
        engine = self._crawler.engine
        busy = {*engine.downloader.active, *self._here}
        busy |= engine.scraper.slot.active if engine.scraper.slot else set()
        self._unshared &= busy
        if not self._unshared and (done := self._leases.keys() - busy):
            exporter = self._crawler.get_extension(FeedExporter)
            for slot in exporter.slots if exporter else ():
                if slot.file and hasattr(slot.file, "flush"):
                    slot.file.flush()
            self.queue.call("done", *map(self._leases.pop, done))

    async def _keep_alive(self) -> None:
        engine = self._crawler.engine
        while True:
            await asyncio.sleep(min(0.5, self.queue.lease_seconds / 5))
            self._acknowledge()
            self.queue.call("renew", self.queue.lease_seconds, *self._leases.values())
            # An engine with nothing to do asks only every five seconds.
            if not engine.needs_backout() and (request := self._lease()):
                engine.crawl(request)
