"""Carries the mapper's URLs to the members of a cluster, and their readings back."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from webweft.crawlers.cluster.coordinator import Coordinator
from webweft.crawlers.cluster.task import Abandoned, HandedBack
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.middlewares.pacing import POLITE_CONCURRENCY, pacing_of
from webweft.crawlers.middlewares.retry import FIRST_PAUSE
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.parsing.replies import Reading, read_reply, request_for
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.spider import Job
from webweft.crawlers.sitemap.dispatch import Dispatcher
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.crawlers.sitemap.task import MapErrand, Task
from webweft.crawlers.sitemap.watch import Watch
from webweft.pipelines.items import Lead, Outcome, Visit

MOST_DOORS = 16  # Some sites name a new cookie on every page.


class ClusterDispatcher(Dispatcher):
    def __init__(self, job: Job, mapper: Mapper, facts: SiteFacts, watch: Watch) -> None:
        super().__init__(job, mapper, facts, watch)
        self._robots = job.crawler.get_downloader_middleware(RobotsMiddleware)
        self._pacing = pacing_of(job.crawler)
        shared = {
            "at_once": self._concurrency * (4 if mapper.scope.subdomains else 1),
            "home": str(self._home),
            "crawl_delay": self._pacing.host(self._home).pace.crawl_delay,
        }
        self._errand = MapErrand(job.crawler, shared)
        self._owner = Coordinator(job, self._errand)
        self._tasks: set[asyncio.Task[None]] = set()
        self._doors = list(facts.way_in) if facts.needs_cookie else []
        self._errand.doors_passed.update(self._doors)
        self._cookies: set[str] = set()
        # More machines must not mean more load on a site, unless the user says that it may.
        is_chosen = mapper.options.concurrency == POLITE_CONCURRENCY
        self._is_polite = self._concurrency <= POLITE_CONCURRENCY and not is_chosen
        self._lanes: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(self._concurrency)
        )
        self._owner.open()

    async def drain(self) -> None:
        await super().drain()
        await asyncio.gather(*self._tasks)  # They may have rows left to emit.

    async def close(self) -> None:
        await self._owner.close()
        await asyncio.gather(*self._tasks)

    def _window(self) -> int:
        return super()._window() if self._is_polite else self._owner.capacity

    def _send(self, lead: Lead) -> None:
        task = asyncio.create_task(self._visit(lead))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _visit(self, lead: Lead) -> None:
        try:
            async with self._lane(lead):
                visits = await self._settle(lead)
            for visit in visits:
                await self._job.emit(visit)
            await self._go_on()
        except Halted:
            pass
        except Exception as error:
            self._job.fail(error)

    def _lane(self, lead: Lead) -> AbstractAsyncContextManager[None]:
        return self._lanes[origin_of(lead.url).host] if self._is_polite else nullcontext()

    async def _settle(self, lead: Lead) -> list[Visit]:
        try:
            result = await self._ask(lead)
        except Abandoned as error:
            visit = Visit(lead.url, Outcome.UNREACHABLE, str(error), found_on=lead.found_on)
            return self._mapper.settle(visit)
        if isinstance(result, HandedBack):
            return await self._fetch_here(lead, result)
        if self._doubts.doubt_in(result, await self._watch.not_found.why_missing(result)):
            # The site may have shut out that one member.
            return await self._fetch_here(lead, HandedBack())
        result.visit.found_on = lead.found_on
        if self._is_new_door(lead, result):
            with suppress(*NO_REPLY):
                await self._errand.pass_doors([lead.request_url])
        return await self._take_reading(lead, result)

    async def _ask(self, lead: Lead) -> Reading | HandedBack:
        if self._mapper.is_second_try(lead.url) or not await self._is_allowed(lead):
            return HandedBack()
        if self._pacing.hold_on(lead.url):  # No other member knows of it.
            return HandedBack()
        task = Task(
            lead.url,
            "" if lead.request_url == lead.url else lead.request_url,
            self._earlier.conditions(lead.url),
            self._pacing.host(origin_of(lead.url)).pace.crawl_delay,
            self._doors,
            self._mapper.wants_words(lead)
            or bool((await self._watch.not_found.for_any_url()).page),
        )
        result = await self._owner.ask(task)
        if isinstance(result, Reading) and result.visit.status == 304 and not task.conditions:
            return HandedBack()  # An earlier owner asked for it.
        return result

    async def _is_allowed(self, lead: Lead) -> bool:
        return self._robots is None or await self._robots.allows(lead.request_url)

    def _is_new_door(self, lead: Lead, reading: Reading) -> bool:
        """Note a URL that gives a cookie which the members have yet to get."""
        if self._cookies.issuperset(reading.cookies) or len(self._doors) >= MOST_DOORS:
            return False
        self._cookies.update(reading.cookies)
        self._doors = [*self._doors, lead.request_url]
        return True

    async def _fetch_here(self, lead: Lead, tried: HandedBack) -> list[Visit]:
        request = request_for(lead, self._earlier.conditions(lead.url))
        if tried.fetch_seconds is not None:
            request.meta["fetch_seconds"] = tried.fetch_seconds
            request.meta.update(retry_times=1, delay=FIRST_PAUSE, urgent=True)
        try:
            response = await self._job.crawler.engine.download_async(request)
        except NO_REPLY as error:
            return await self._take_error(lead, request, error)
        reading = read_reply(lead, response)
        if self._is_new_door(lead, reading):
            self._errand.doors_passed.add(lead.request_url)
        return await self._take_reading(lead, reading)
