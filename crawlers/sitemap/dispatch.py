"""Carries the mapper's URLs to Scrapy, and their replies back."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any

from scrapy import Request
from scrapy.http import Response

from webweft.crawlers.download.errors import (
    NETWORK_ERRORS,
    NO_REPLY,
    Halted,
    HostResting,
    RobotsUnavailable,
)
from webweft.crawlers.middlewares.pacing import limits_for
from webweft.crawlers.parsing.replies import Reading, read_reply, request_for, visit_without_reply
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.spider import Job, cut_off
from webweft.crawlers.sitemap.doubts import Held
from webweft.crawlers.sitemap.health import Health, is_trouble
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.resuming import SiteFacts, earlier_map
from webweft.crawlers.sitemap.traps.detection import Suspicion
from webweft.crawlers.sitemap.watch import Watch
from webweft.pipelines.items import Lead, Outcome, Visit
from webweft.pipelines.signals import halting

_UNSTEADY = "the site kept going away as it was asked for"


class Dispatcher:
    def __init__(self, job: Job, mapper: Mapper, facts: SiteFacts, watch: Watch) -> None:
        self._job = job
        self._mapper = mapper
        self._facts = facts
        options, self._home = mapper.options, origin_of(mapper.scope.home)
        self._concurrency, _ = limits_for(self._home.host, options.concurrency, options.rate)
        self._earlier = earlier_map(job.run, options.domain.target)
        self._watch, self._doubts = watch, watch.doubts
        self._requests_sent = 0
        self._request_numbers: dict[str, int] = {}
        self._drained = asyncio.Event()
        job.crawler.signals.connect(self._drained.set, halting, weak=False)

    async def drain(self) -> None:
        """Fetch until nothing is left in flight. Raises Halted if the job ends first."""
        if self._mapper.frontier.waiting:
            await self._watch.not_found.for_any_url()
        if not self._job.ending:
            self._drained.clear()
            self._send_more()
            await self._drained.wait()
        if self._job.ending:
            raise Halted

    async def close(self) -> None:
        """There will be no more to drain."""

    def _window(self) -> int:
        # Twice what a host may have, so that a place is filled the moment it is free.
        return self._concurrency * (8 if self._mapper.scope.subdomains else 2)

    def _send_more(self) -> None:
        if not self._job.ending:
            for lead in self._mapper.next_leads(self._window()):
                self._requests_sent += 1
                self._request_numbers[lead.url] = self._requests_sent
                self._send(lead)
            if not self._mapper.frontier.in_flight:
                self._drained.set()

    def _send(self, lead: Lead) -> None:
        request = request_for(lead, self._earlier.conditions(lead.url))
        request.meta["lead"] = lead
        request.callback, request.errback, request.dont_filter = self._answered, self._failed, True
        self._job.crawler.engine.crawl(request)

    async def _answered(self, response: Response, **kwargs: Any) -> AsyncIterator[Visit]:
        lead = response.meta["lead"]
        for visit in await self._take_reading(lead, read_reply(lead, response)):
            yield visit
        await self._go_on()

    async def _failed(self, failure: Any) -> AsyncIterator[Visit]:
        if not isinstance(failure.value, NO_REPLY):
            raise failure.value
        request = failure.request
        for visit in await self._take_error(request.meta["lead"], request, failure.value):
            yield visit
        await self._go_on()

    async def _go_on(self) -> None:
        mapper = self._mapper
        while mapper.suspicions:
            await self._investigate(mapper.suspicions.pop())
        self._send_more()
        while 0 < len(self._doubts.held) == len(mapper.frontier.in_flight):
            for visit in await self._settle_held():
                await self._job.emit(visit)
            self._send_more()

    async def _investigate(self, suspicion: Suspicion | None) -> None:
        while suspicion:
            # A made-up URL that redirects to a real one has been answered: it does not exist.
            is_known = self._mapper.frontier.known.__contains__
            readings = await self._watch.prober.ask(suspicion.url, stop_at=is_known)
            status = (readings[-1].visit.status or 0) if readings else 500
            if readings and readings[-1].page:
                suspicion = suspicion.weigh(readings[-1])
            else:
                suspicion = suspicion.fallback if status >= 500 or status == 400 else None

    async def _take_reading(self, lead: Lead, reading: Reading) -> list[Visit]:
        visit = reading.visit
        if self._job.ending:
            return []
        if is_trouble(visit.status or 0):
            return await self._settle_if_site_lives(lead, reading)
        if visit.status == 304 and self._earlier.conditions(lead.url):
            earlier = self._earlier.take(lead.url)
            if earlier is None or reading.has_directives:
                return self._mapper.try_again(visit)
            earlier.found_on, earlier.fetch_ms = lead.found_on, visit.fetch_ms
            reading = Reading(earlier)
        missing = await self._watch.not_found.why_missing(reading)
        return [] if self._job.ending else self._hold_or_read(lead, reading, missing)

    def _hold_or_read(self, lead: Lead, reading: Reading, missing: str | None) -> list[Visit]:
        doubts, number = self._doubts, self._request_numbers.pop(lead.url, 0)
        if doubt := doubts.doubt_in(reading, missing):
            doubts.held.append(Held(lead, reading, missing, doubt, self._requests_sent))
            return []
        cleared = doubts.clear(reading, number)
        return self._mapper.read(lead, reading) + self._read_held(cleared)

    def _read_held(self, held: list[Held]) -> list[Visit]:
        readings = [(one.lead, self._doubts.settled(one)) for one in held]
        return [visit for reading in readings for visit in self._mapper.read(*reading)]

    async def _settle_held(self) -> list[Visit]:
        held, self._doubts.held = self._doubts.held, []
        health = await self._watch.wait_out(lambda: self._doubts.trouble(held))
        if self._job.ending:
            return []
        if health is Health.UP:
            return self._read_held(held)
        unsure = [one.reading.as_no_page(Outcome.UNREACHABLE, _UNSTEADY) for one in held]
        return [visit for reading in unsure for visit in self._mapper.try_again(reading.visit)]

    async def _take_error(self, lead: Lead, request: Request, error: BaseException) -> list[Visit]:
        if self._job.ending:
            return []
        visit = visit_without_reply(lead, request, error)
        if isinstance(error, NETWORK_ERRORS):
            return await self._settle_if_site_lives(lead, Reading(visit))
        if isinstance(error, HostResting | RobotsUnavailable) and origin_of(lead.url) == self._home:
            return self._stop_for_now(visit)
        return self._mapper.without_reply(lead, visit)

    async def _settle_if_site_lives(self, lead: Lead, reading: Reading) -> list[Visit]:
        job, mapper, visit = self._job, self._mapper, reading.visit
        at_home = origin_of(visit.url) == self._home
        health = await self._watch.pulse.health(mapper.frontier.backlog) if at_home else Health.UP
        if health is Health.DOWN and not job.ending:
            job.end(cut_off(f"the site stopped answering ({visit.detail})"))
        if job.ending:
            return []
        if health is Health.UP:
            return self._hold_or_read(lead, reading, None)
        return mapper.try_again(visit)

    def _stop_for_now(self, visit: Visit) -> list[Visit]:
        """The site will not be fetched at present. One URL may end a run that way only once."""
        if visit.fetch_ms is None:
            self._job.end(cut_off(f"{visit.detail}"))
        elif visit.url in self._facts.asked_to_wait:
            return self._mapper.settle(visit)
        else:
            self._facts.asked_to_wait.append(visit.url)
            self._job.run.remember(asdict(self._facts))
            self._job.end(cut_off(f"{visit.detail}, at {visit.url}"))
        return []
