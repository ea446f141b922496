"""Requests that a map makes to learn about its site. They make no row."""

from collections.abc import Callable

from scrapy.crawler import Crawler

from webweft.crawlers.download.errors import NO_REPLY
from webweft.crawlers.download.fetch import fetch
from webweft.crawlers.parsing.replies import Reading, read_reply
from webweft.crawlers.parsing.urls import identity
from webweft.pipelines.items import Lead

MAX_REDIRECTS = 3


class Prober:
    def __init__(self, crawler: Crawler, may_request: Callable[[str], bool]) -> None:
        self._crawler = crawler
        self._may_request = may_request

    async def ask(
        self, url: str, hops: int = MAX_REDIRECTS, stop_at: Callable[[str], bool] | None = None
    ) -> list[Reading]:
        """Each reply along a URL's redirects, as far as they came and may be followed."""
        readings: list[Reading] = []
        onward: str | None = url
        while onward and len(readings) <= hops and self._may_request(name := identity(onward)):
            if stop_at and stop_at(name):
                break
            try:
                reply = await fetch(self._crawler, onward, dont_retry=True, urgent=True)
            except NO_REPLY:
                break
            readings.append(read_reply(Lead(name, onward), reply))
            onward = readings[-1].next_url
        return readings

    async def status(self, url: str, method: str) -> int | None:
        try:
            options = {"dont_retry": True, "body_types": (), "urgent": True}
            return (await fetch(self._crawler, url, method=method, **options)).status
        except NO_REPLY:
            return None

    async def is_there(self, url: str) -> bool:
        return await self.status(url, "HEAD") == 200

    async def is_gone(self, url: str) -> bool:
        return not await self.is_there(url) and await self.status(url, "GET") in (404, 410)
