"""A URL's way through a map that nothing of the user's watches.

It passes the downloader middlewares, the handler, `parse`, the store and the output, and skips the
engine's queues and signals between them. Those cost a small page a third of its CPU. So the
downloader's slots and its `active` never see such a request.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response
from twisted.python.failure import Failure

from webweft.crawlers.download.errors import Halted
from webweft.pipelines.components import reporting_problems
from webweft.pipelines.items import Lead, Visit


class ShortWay:
    def __init__(self, spider: Any, on_room: Callable[[], None]) -> None:
        self.spider, self.crawler = spider, spider.crawler
        self.under_way: set[asyncio.Task[None]] = set()
        self._on_room = on_room
        self.crawler.signals.connect(self._close, signals.spider_closed)

    def send(self, lead: Lead) -> None:
        self.under_way.add(task := asyncio.create_task(self._visit(lead)))
        task.add_done_callback(self.under_way.discard)

    async def settle(self, lead: Lead) -> list[Visit]:
        return await self.fetch(self.spider.triage.numbered(self.spider.request_for(lead)))

    async def fetch(self, request: Request) -> list[Visit]:
        """What its callback or errback yields. That is only rows, where nothing watches."""
        reply: Any
        try:
            reply, callback = await self._download(request), self.spider.parse
        except Exception:
            reply, callback = Failure(), self.spider.failed  # type: ignore[no-untyped-call]
            reply.request = request
        if self.spider.is_closing():  # Its connection may have been closed under it.
            raise Halted
        return [visit async for visit in callback(reply)]

    async def _visit(self, lead: Lead) -> None:
        with reporting_problems(self.crawler), suppress(Halted):
            self.spider.pipeline.take(await self.settle(lead))
            self._on_room()

    async def _download(self, request: Request) -> Response:
        downloader = self.crawler.engine.downloader
        while isinstance(
            reply := await downloader.middleware.download_async(self._send, request), Request
        ):
            request = reply
        assert isinstance(reply, Response)
        reply.request = request
        self.crawler.stats.inc_value("response_received_count")
        return reply

    def _send(self, request: Request) -> Awaitable[Response]:
        # Scrapy's own way to the handler parses the URL, and keeps a weak reference to the request.
        handlers, scheme = self.crawler.engine.downloader.handlers, request.url.partition(":")[0]
        return handlers._get_handler(scheme).download_request(request)  # type: ignore[no-any-return]

    async def _close(self) -> None:
        for task in self.under_way:
            task.cancel()
        await asyncio.gather(*self.under_way, return_exceptions=True)
