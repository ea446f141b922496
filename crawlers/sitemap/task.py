"""A site map's errand: fetch one URL and read the reply."""

import asyncio
import time
from dataclasses import fields
from operator import attrgetter
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.cluster.task import Errand
from webweft.crawlers.download.fetch import fetch
from webweft.crawlers.download.pace import redirect_wait
from webweft.crawlers.middlewares.canonical import MAX_HOPS_IN_PLACE
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.parsing.contents import Excerpt
from webweft.crawlers.parsing.replies import Reading, Sketch, read_reply, request_for, sketch_of
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.sitemap.error_pages import may_say_missing
from webweft.crawlers.sitemap.health import is_trouble
from webweft.crawlers.sitemap.redirects import LOOP
from webweft.crawlers.sitemap.variants.similarity import may_need_text
from webweft.pipelines.items import Content, Lead, Outcome, Visit

_visit_values = attrgetter(*(field.name for field in fields(Visit)))
_content_values = attrgetter(*(field.name for field in fields(Content)))


class Task(NamedTuple):
    """The coordinator has checked the URL against robots.txt."""

    url: str
    spelling: str  # How it is requested, if not as `url`.
    conditions: dict[str, str] | None
    crawl_delay: float
    doors: list[str]  # URLs that give cookies. Those are secrets, so each member gets its own.
    wants_words: bool

    def lead(self) -> Lead:
        return Lead(self.url, self.spelling or self.url)


class MapErrand(Errand[Reading]):
    """Its facts are `at_once`, and the `home` origin with its `crawl_delay`."""

    def __init__(self, crawler: Crawler, facts: dict[str, Any]) -> None:
        super().__init__(crawler, facts)
        self.doors_passed: set[str] = set()
        self._at_a_door = asyncio.Lock()

    def at_once(self) -> int:
        return int(self.facts["at_once"])

    async def check_reach(self) -> None:
        self._keep_delay(self.facts["home"], self.facts["crawl_delay"])
        await self._knock(f"{self.facts['home']}/robots.txt")

    def is_ready_for(self, task: Any) -> bool:
        return self.doors_passed.issuperset(Task(*task).doors)

    async def get_ready_for(self, task: Any) -> None:
        await self.pass_doors(Task(*task).doors)

    async def pass_doors(self, doors: list[str]) -> None:
        async with self._at_a_door:
            for url in doors:
                if url not in self.doors_passed:
                    await self._knock(url)
                    self.doors_passed.add(url)

    def request(self, task: Any) -> Request:
        task = Task(*task)
        self._keep_delay(task.url, task.crawl_delay)
        request = request_for(task.lead(), task.conditions)
        # Another spelling of the URL has yet to be checked against robots.txt.
        request.meta.update(dont_obey_robotstxt=True, hops_in_place=MAX_HOPS_IN_PLACE)
        return request

    async def run(self, task: Any, response: Response) -> Reading | None:
        task = Task(*task)
        if redirect_wait(response, time.time()) or is_trouble(response.status):
            return None
        reading = read_reply(task.lead(), response)
        # The coordinator follows a redirect in place, and sees a detour for a cookie through.
        if reading.visit.detail == LOOP or (reading.cookies and reading.visit.redirect_to):
            return None
        if reading.page:
            with_text = task.wants_words or may_say_missing(reading) or may_need_text(reading)
            reading.page = sketch_of(reading.page, with_text)
        return reading

    def pack(self, result: Reading) -> Any:
        visit, page = result.visit, result.page
        content, visit.content = visit.content, None
        return [
            _visit_values(visit),
            content and _content_values(content),
            page and [page.outline, page.text()],
            [result.cookies, result.next_url, result.has_directives, result.excerpt],
        ]

    def unpack(self, packed: Any) -> Reading:
        values, content, page, (cookies, next_url, has_directives, excerpt) = packed
        visit = Visit(*values)
        visit.outcome = Outcome(visit.outcome)
        reading = Reading(
            visit, cookies, None, next_url, has_directives, excerpt and Excerpt(*excerpt)
        )
        if content:
            links, resources, jumps, *rest = content
            visit.content = Content(_tuples(links), _tuples(resources), _tuples(jumps), *rest)
        if page:
            reading.page = Sketch(reading.request_urls(), *page)
        return reading

    def _keep_delay(self, url: str, seconds: float) -> None:
        if seconds:
            pacing_of(self.crawler).host(origin_of(url)).pace.crawl_delay = seconds

    async def _knock(self, url: str) -> None:
        await fetch(self.crawler, url, body_types=(), dont_obey_robotstxt=True, dont_retry=True)


def _tuples(rows: list[list[str]]) -> list[Any]:
    return list(map(tuple, rows))
