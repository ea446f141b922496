"""`crawl sitemap`: opens the run, and takes the map through its phases."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict

from scrapy import Request

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.download.named import name_site
from webweft.crawlers.middlewares.mime import HTML
from webweft.crawlers.runtime.arguments import read_arguments
from webweft.crawlers.runtime.spider import FINISHED, Ending, Job, cut_off
from webweft.crawlers.sitemap.checking import Checker
from webweft.crawlers.sitemap.dispatch import Dispatcher
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.references import References
from webweft.crawlers.sitemap.resuming import JOB, SiteFacts, open_run
from webweft.crawlers.sitemap.review import Review
from webweft.crawlers.sitemap.start_page import land
from webweft.crawlers.sitemap.summary import summarize, tally
from webweft.crawlers.sitemap.watch import Watch
from webweft.crawlers.sitemap.xml_sitemaps import listed_leads
from webweft.pipelines.errors import Exit, Problem
from webweft.pipelines.items import VISIT_COLUMNS
from webweft.pipelines.sitemap import MapStorePipeline
from webweft.pipelines.store.runs import State
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.store.sitemap.writer import reopen, take_back, write_feeds


class SitemapSpider(Job):
    """Map a website: every URL, its outcome and its links."""

    name = JOB
    example = "-a domain=example.com -a exclude=^/search -O pages.csv"
    arguments_class = Options
    columns = VISIT_COLUMNS
    body_types = HTML
    errand = "webweft.crawlers.sitemap.task.MapErrand"
    custom_settings = {
        "ITEM_PIPELINES_BASE": {
            "webweft.pipelines.store.sitemap.measures.GraphPipeline": 800,
            "webweft.pipelines.sitemap.MapStorePipeline": 900,
        },
        "CONCURRENT_REQUESTS": 0,  # The dispatcher keeps its own window.
        # The mapper gives each URL an outcome, where Scrapy's filters drop some in silence.
        "REDIRECT_ENABLED": False,
        "DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None},
        "SPIDER_MIDDLEWARES_BASE": {},
    }

    mapper: Mapper
    review: Review
    _checker: Checker | None = None

    @classmethod
    def interval(cls, given: dict[str, list[str]]) -> float | None:
        return read_arguments(Options, given).every

    def prepare(self, given: dict[str, list[str]]) -> None:
        options = read_arguments(Options, given)
        self.protect_inputs(options.baseline)
        self.review = Review(options)
        self.run, self.options = open_run(self.settings, options, given)
        self.concurrency, self.rate = self.options.concurrency, self.options.rate

    async def start(self) -> AsyncIterator[Request]:
        if self.options.max_time:
            asyncio.get_running_loop().call_later(self.options.max_time, self._time_is_up)
        if self.options.domain.auth:
            credentials_of(self.crawler).use_basic_auth(self.options.domain.auth)
        try:
            facts = self.run.recall()
            await (self._restore(SiteFacts(**facts)) if facts else self._begin())
            with suppress(Halted):
                await self._crawl()
                await self._check_outside()
                self._finish(limit="max_pages")  # Whatever still waits, waits for that limit.
        except Problem as problem:
            self.fail(problem)
        if self.ending and self.ending.status is Exit.DONE:
            for visit in self.mapper.leftovers():
                await self.emit(visit)
        return
        yield  # Scrapy wants a generator here.

    def conclude(self) -> Exit:
        if self.ending and self.ending.status is Exit.DONE:
            try:
                self.ending = self.review.judge(self.run, self.ending)
            except Problem as problem:
                self.fail(problem)
        elif self.has_results() and (mistaken := self._watch.doubts.mistaken):
            with suppress(Problem):  # Then the store has failed, which the ending will say.
                take_back(self.run, mistaken)
        return super().conclude()

    def has_results(self) -> bool:
        return hasattr(self, "mapper")

    def progress(self) -> str:
        if not self.has_results():
            return f"Reaching {self.options.domain.target}"
        to_go = self.mapper.frontier.backlog + (self._checker.to_go if self._checker else 0)
        return (
            f"{tally(self.mapper.counts)}; {to_go:,} to go; {time.monotonic() - self.started:.0f} s"
        )

    def summary(self, ending: Ending) -> str:
        options = ["--run", str(self.run.id), *self.store_option()]
        seconds = time.monotonic() - self.started
        return summarize(self.mapper, self.run, ending, seconds, self.review, options)

    async def _begin(self) -> None:
        landing = await land(self.crawler, self.options)
        facts = landing.facts
        self.run.remember(asdict(facts))
        self._start_mapping(facts)
        for hop in landing.hops:
            self.mapper.restore(hop)
        self.mapper.frontier.known[landing.lead.url] = landing.lead
        visits = landing.hops + self.mapper.read(landing.lead, landing.reading)
        visits[0].leads = [*landing.leads, *visits[0].leads]
        for visit in visits:
            await self.emit(visit)
        self._commit()  # From here on it can be resumed, however soon it is killed.

    async def _restore(self, facts: SiteFacts) -> None:
        name_site(self.crawler, facts.way_in[0])
        reopen(self.run)
        stored = StoredMap(self.run.store, self.run.id)
        visits = list(stored.visits())
        self._start_mapping(facts)
        for visit in visits:
            self.mapper.restore(visit)
        for lead in stored.leads():
            self.mapper.queue(lead)
        for visit in visits:
            await self.emit(visit)
        if facts.needs_cookie:  # Cookies are secrets, so they are not stored but got again.
            await land(self.crawler, self.options)

    def _start_mapping(self, facts: SiteFacts) -> None:
        self._facts = facts
        signed_in = facts.needs_cookie or credentials_of(self.crawler).are_given
        limits = self.settings.getint("REDIRECT_MAX_TIMES"), self.settings.getint("URLLENGTH_LIMIT")
        self.mapper = Mapper(facts, self.options, signed_in, *limits)
        self._watch = Watch(self, self.mapper, facts)

    async def _crawl(self) -> None:
        """Raises Halted if the job ends first."""
        dispatcher = self._dispatcher()
        try:
            await dispatcher.drain()
            # Links come first, so what is left is what they do not reach. That has no click depth.
            if self.options.max_depth is None and not self.mapper.frontier.waiting:
                async for lead in listed_leads(self.crawler, self.run, self.mapper.scope):
                    self.mapper.seed(lead)
                await dispatcher.drain()
        finally:
            await dispatcher.close()

    def _dispatcher(self) -> Dispatcher:
        if self.connection is None:
            return Dispatcher(self, self.mapper, self._facts, self._watch)
        from webweft.crawlers.sitemap.cluster_dispatch import ClusterDispatcher

        return ClusterDispatcher(self, self.mapper, self._facts, self._watch)

    async def _check_outside(self) -> None:
        while self.crawler.engine.scraper.slot and not self.crawler.engine.scraper.slot.is_idle():
            await asyncio.sleep(0.01)  # The last rows are still on their way to the store.
        self._commit()
        site = MapContents(self.run.store, self.run.id)
        outside = References(site, self.mapper.scope, self.options, self.mapper.signed_in)
        write_feeds(self.run, await outside.feeds(self.crawler))
        self._checker = Checker(self.crawler, self.run, outside, self._watch)
        await self._checker.check()
        if self.ending:
            raise Halted

    def _commit(self) -> None:
        storing = self.crawler.get_item_pipeline(MapStorePipeline)
        assert storing
        storing.commit()

    def _time_is_up(self) -> None:
        if not self.has_results():
            self.end(cut_off("max_time passed before the start page came"))
        elif not self.ending:
            self._finish(limit="max_time")

    def _finish(self, limit: str) -> None:
        met = self.mapper.close(limit) or (limit if limit == "max_time" else None)
        self.end(Ending(State.PARTIAL, Exit.DONE, f"it stopped at {met}") if met else FINISHED)
