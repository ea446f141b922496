"""Map a site on a cluster: which requests go to other nodes, and which results are trusted.

A task that is handed back is fetched by the coordinator itself, as in a crawl on one machine.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.cluster.coordinator import Coordinator
from webweft.crawlers.cluster.node import HandedBack, Tasks
from webweft.crawlers.download.browser.pool import NoBrowser
from webweft.crawlers.download.browser.renderer import Renderer
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_RESPONSE
from webweft.crawlers.download.fetch import build_request, download
from webweft.crawlers.download.login import Login
from webweft.crawlers.download.pace import POLITE_CONCURRENCY
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.middlewares.redirects import MAX_HOPS_IN_PLACE
from webweft.crawlers.parsing.error_pages import may_say_missing
from webweft.crawlers.parsing.headers import may_be_site_wide, redirect_wait
from webweft.crawlers.parsing.pages import Template
from webweft.crawlers.parsing.responses import LOOP, ParsedResponse
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.quarantine import Quarantine
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.crawlers.sitemap.soft404 import Soft404Detector
from webweft.pipelines.items import SCRIPT_FAILED, FrontierEntry
from webweft.pipelines.masking import PLACEHOLDER

MAX_TEXT = 50_000  # Characters of a page's text that a node sends back.

MAX_COOKIE_URLS = 16  # Some sites name a new cookie on every page.


class PageTask(NamedTuple):
    """A URL for a node to fetch and parse. The coordinator has checked it against robots.txt."""

    url: str
    request_url: str  # Empty if it is the same as `url`.
    conditions: dict[str, str] | None
    crawl_delay: float
    cookie_urls: list[str]  # Cookies are secrets, so each node gets its own from these.
    templates_to_render: list[Template]
    wants_text: bool


class PageTasks(Tasks[PageTask, ParsedResponse]):
    """The part of a site map that any node can do: fetch one URL and parse the response.

    `MapCluster` sets the `facts` that all nodes share.
    """

    task_type, result_type = PageTask, ParsedResponse

    def __init__(
        self, crawler: Crawler, facts: dict[str, Any], renderer: Renderer | None = None
    ) -> None:
        super().__init__(crawler, facts)
        self.at_once = facts["at_once"]
        self._renderer = renderer or Renderer(
            crawler, facts["render"], facts["allow_post"], facts["extract"], facts["content"]
        )
        self.fetched_cookie_urls: set[str] = set()
        self._cookie_lock = asyncio.Lock()

    async def check_reachable(self) -> None:
        credentials_of(self.crawler).check_cookie_file()
        self._set_crawl_delay(self.facts["home"], self.facts["crawl_delay"])
        await self._fetch_headers(f"{self.facts['home']}/robots.txt")
        if urls := self.facts["login"]:  # A session is a secret, so each worker has its own.
            await Login(self.crawler, urls, [self.facts["home"]], self._renderer.browser).sign_in()

    async def fetch_cookies(self, urls: list[str]) -> None:
        async with self._cookie_lock:
            for url in urls:
                if url not in self.fetched_cookie_urls:
                    await self._fetch_headers(url)
                    self.fetched_cookie_urls.add(url)

    async def request(self, task: PageTask) -> Request:
        if not self.fetched_cookie_urls.issuperset(task.cookie_urls):
            await self.fetch_cookies(task.cookie_urls)
        self._set_crawl_delay(task.url, task.crawl_delay)
        # Another spelling of the URL has yet to be checked against robots.txt.
        return build_request(
            task.request_url or task.url,
            headers=task.conditions,
            dont_obey_robotstxt=True,
            hops_in_place=MAX_HOPS_IN_PLACE,
        )

    async def read(self, task: PageTask, response: Response) -> ParsedResponse | None:
        if redirect_wait(response, time.time()) or may_be_site_wide(response.status):
            return None
        try:
            parsed = await self._renderer.read(
                response, FrontierEntry(task.url, response.url), task.templates_to_render
            )
        except NoBrowser:
            return None
        if (parsed.visit.detail or "").startswith(SCRIPT_FAILED):  # The cause may be this worker's.
            return None
        # The coordinator follows a redirect in place, and any detour that sets a cookie.
        if parsed.visit.detail == LOOP or (parsed.cookies and parsed.visit.redirect_to):
            return None
        wants_text = task.wants_text or may_say_missing(parsed)
        return parsed.trimmed(MAX_TEXT if wants_text else 0)

    def _set_crawl_delay(self, url: str, seconds: float) -> None:
        if seconds:
            pacing_of(self.crawler).host(origin_of(url)).pace.crawl_delay = seconds

    async def _fetch_headers(self, url: str) -> None:
        await download(self.crawler, url, body_types=(), dont_obey_robotstxt=True, dont_retry=True)


class MapCluster:
    """The coordinator's side: it turns frontier entries into tasks, and checks their results."""

    def __init__(
        self,
        spider: JobSpider,
        mapper: Mapper,
        facts: SiteFacts,
        soft404: Soft404Detector,
        quarantine: Quarantine,
        renderer: Renderer,
    ) -> None:
        self._mapper = mapper
        self._soft404 = soft404
        self._quarantine = quarantine
        self._renderer = renderer
        self._pacing = pacing_of(spider.crawler)
        home = origin_of(mapper.scope.home)
        pace = self._pacing.host(home).pace
        options = mapper.options
        shared = {
            "at_once": pace.concurrency * (4 if mapper.scope.subdomains else 1),
            "home": str(home),
            "crawl_delay": pace.crawl_delay,
            "render": renderer.mode,
            "login": options.login.urls if options.login else None,
            "extract": options.extract,
            "content": options.content,
            "allow_post": options.allow_post,
        }
        self._tasks = PageTasks(spider.crawler, shared, renderer)
        self._cookie_urls = list(facts.way_in) if facts.needs_cookie else []
        self._tasks.fetched_cookie_urls.update(self._cookie_urls)
        self._cookies: set[str] = set()
        # More machines must not mean more load on a site, unless the user says that it may.
        is_chosen = options.concurrency == POLITE_CONCURRENCY
        self.is_polite = pace.concurrency <= POLITE_CONCURRENCY and not is_chosen
        self.host_window = pace.concurrency if self.is_polite else math.inf
        self.coordinator = Coordinator(spider, self._tasks)

    def note_own_cookies(self, entry: FrontierEntry, parsed: ParsedResponse) -> None:
        """Record the cookies of a response that the coordinator fetched itself."""
        if self._record_new_cookies(entry, parsed):
            self._tasks.fetched_cookie_urls.add(entry.request_url)

    async def ask(
        self, entry: FrontierEntry, conditions: dict[str, str] | None
    ) -> ParsedResponse | HandedBack:
        """Have a node fetch and parse a URL, unless the coordinator must do that itself."""
        # No other node knows of a wait that a redirect asked for.
        if self._mapper.is_second_try(entry.url) or self._pacing.hold_on(entry.url):
            return HandedBack()
        if PLACEHOLDER.search(entry.request_url):  # It stands for our own session's id.
            return HandedBack()
        task = PageTask(
            entry.url,
            "" if entry.request_url == entry.url else entry.request_url,
            conditions,
            self._pacing.host(origin_of(entry.url)).pace.crawl_delay,
            self._cookie_urls,
            self._renderer.templates_to_render(),
            bool((await self._soft404.for_any_url()).page),
        )
        parsed = await self.coordinator.ask(entry.url, task)
        if isinstance(parsed, HandedBack):
            return parsed
        if parsed.status == 304 and not conditions:  # An earlier coordinator asked for it.
            return HandedBack()
        content = parsed.visit.content
        if content and not content.scripts and self._renderer.may_need_browser(parsed):
            return HandedBack()  # What its template needs is learned in one place.
        parsed.visit.found_on = entry.found_on
        if self._quarantine.symptom_in(parsed, await self._soft404.soft404_reason(parsed)):
            return HandedBack()  # The site may have shut out that one node.
        if self._record_new_cookies(entry, parsed):
            with suppress(*NO_RESPONSE):
                await self._tasks.fetch_cookies([entry.request_url])
        return parsed

    def _record_new_cookies(self, entry: FrontierEntry, parsed: ParsedResponse) -> bool:
        """Return whether a response sets a new cookie, and if so have every node fetch its URL."""
        if self._cookies.issuperset(parsed.cookies) or len(self._cookie_urls) >= MAX_COOKIE_URLS:
            return False
        self._cookies.update(parsed.cookies)
        self._cookie_urls = [*self._cookie_urls, entry.request_url]
        return True
