"""`crawl sitemap`: follows a site's links, then its XML sitemaps, then checks what pages need."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, islice
from typing import Any

from scrapy import Request
from scrapy.http import Response

from webweft.crawlers.download.browser.renderer import Renderer
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import Dropped, Halted
from webweft.crawlers.download.fetch import build_request
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.download.login import Login, check_login
from webweft.crawlers.download.start_url import name_site
from webweft.crawlers.middlewares.canonical import canonical_of
from webweft.crawlers.parsing.headers import HTML
from webweft.crawlers.parsing.urls import identity, origin_of
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.close_reasons import FINISHED, CloseReason, cut_off, stopped_at
from webweft.crawlers.runtime.job_settings import LAST
from webweft.crawlers.runtime.spider import JobSpider, error_of
from webweft.crawlers.sitemap.assets import ReferenceChecker
from webweft.crawlers.sitemap.health import view_of
from webweft.crawlers.sitemap.listings import ServedSitemaps, listed_entries, read_url_list
from webweft.crawlers.sitemap.live_site import live_site
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.processor import ResponseProcessor
from webweft.crawlers.sitemap.references import References
from webweft.crawlers.sitemap.resuming import JOB, SiteFacts, open_run
from webweft.crawlers.sitemap.review import Review
from webweft.crawlers.sitemap.start_page import reach_start_page
from webweft.crawlers.sitemap.summary import progress_line, summarize
from webweft.pipelines.audit.destinations import interstitials, is_most_of
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.graph import LinkGraphPipeline
from webweft.pipelines.items import FrontierEntry, Visit
from webweft.pipelines.output.feed_export import refuse_inputs_as_feeds
from webweft.pipelines.sitemap import SitemapPipeline
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.store.sitemap.writer import reopen, take_back, write_feeds, write_url_list
from webweft.pipelines.walls import PAST_THE_WALL


class SitemapSpider(JobSpider):
    """Map a website: every URL, its outcome and its links."""

    name = JOB
    example = "-a domain=example.com -a exclude=^/search -O pages.csv"
    arguments_class = Options
    columns = Visit.columns
    body_types = HTML
    tasks = "webweft.crawlers.sitemap.cluster.PageTasks"
    job_settings = {
        "SCHEDULER": "webweft.crawlers.sitemap.frontier.FrontierScheduler",
        "CONCURRENT_REQUESTS": 0,  # The scheduler keeps its own window.
        "ITEM_PIPELINES": {SitemapPipeline: LAST, LinkGraphPipeline: LAST + 1},
    }

    options: Options
    pipeline: SitemapPipeline
    mapper: Mapper  # These two exist once the start page has come.
    processor: ResponseProcessor
    _login: Login | None = None
    _checker: ReferenceChecker | None = None
    _is_following_links = False

    # The crawl.

    async def work(self) -> None:
        """Go through the phases. Each waits until Scrapy is idle before the next begins."""
        with suppress(Halted):
            if facts := self.run.recall():
                await self._resume(SiteFacts(**facts))
            else:
                await self._begin()
            if self.options.urls:
                await self._follow_url_list()
            else:
                await self._follow_xml_sitemaps()
                await self._sample_variants()
                await self._check_assets()
            self._close_map("max_pages")  # Only that limit can have left URLs waiting.
        if self.close_reason and self.close_reason.status is Exit.DONE:
            await self.submit(self._items(self.mapper.skipped_visits()))

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Yield a request for each new link, and a `Visit` for each URL that has its outcome."""
        self.has_parsed = True
        # The start page has been read already, and `submit` has left its items here.
        outputs: Iterable[Request | Visit] = response.meta.pop("outputs", ())
        if "frontier_entry" in response.meta and not self.close_reason:
            with self.closing_on_errors():
                visits = await self.processor.take_response(response)
                outputs = chain(self._new_requests(), list(self._items(visits)))
        for output in outputs:
            yield output

    async def failed(self, failure: Any) -> AsyncIterator[Any]:
        """Give its outcome to a URL that got no response."""
        error = error_of(failure)
        if self.close_reason:
            return
        visits = []
        with self.closing_on_errors():
            if isinstance(error, Dropped):
                self.mapper.drop(failure.request.meta["frontier_entry"])
            else:
                visits = await self.processor.take_error(failure.request, error)
        for output in chain(self._new_requests(), list(self._items(visits))):
            yield output

    def settle_dropped(self) -> None:
        if self._is_following_links:
            self.mapper.drop_missing()
            self._wake_engine()

    def _wake_engine(self) -> None:
        scheduler: Any = self.crawler.engine.scheduler
        scheduler.wake_engine()

    def request_for(self, entry: FrontierEntry) -> Request:
        request = build_request(entry.request_url, frontier_entry=entry, depth=entry.clicks)
        request.callback = self.parse
        request.errback = self.failed
        return request

    def _new_requests(self) -> Iterator[Request]:
        return map(self.request_for, self.mapper.take_new_entries())

    def _items(self, visits: Iterable[Visit]) -> Iterator[Visit]:
        return map(self.pipeline.expect, visits)

    # The phases.

    async def _begin(self) -> None:
        """Fetch the start page, which says what the site is, and follow its links."""
        await self._sign_in()
        start = await reach_start_page(self.crawler, self.options, self._renderer)
        start.facts.base = await live_site(self.options, start, self._sitemaps)
        self.run.remember(asdict(start.facts))
        self._create_map(start.facts)
        self.processor.note_success(start.entry.request_url, view_of(start.parsed))
        await self.processor.apps.link_routes(start.parsed)
        await self.submit(self._items(self.mapper.begin(start)), start.response, self.parse)
        await self.processor.get_ready()
        await self._follow_links(start.response)

    async def _resume(self, facts: SiteFacts) -> None:
        """Load an unfinished map from the store, and follow the links that it has left."""
        name_site(self.crawler, facts.way_in[0])
        reopen(self.run)
        self._create_map(facts)
        self.mapper.resume(StoredMap(self.run.store, self.run.id))
        has_session = credentials_of(self.crawler).may_expire
        if has_session:
            self.processor.note_stored_pages(MapContents(self.run.store, self.run.id))
        self.spawn(self.pipeline.export_stored())
        await self._sign_in()
        # Cookies are secrets, so they are not stored. The start page sets them, or repeats them.
        if facts.needs_cookie or has_session:
            await reach_start_page(self.crawler, self.options, self._renderer)
        await self.processor.get_ready()
        await self._follow_links()

    async def _follow_xml_sitemaps(self) -> None:
        """Map the pages that only a sitemap lists. They have no click depth, and come last."""
        mapper = self.mapper
        if self.options.max_depth is not None or mapper.frontier.waiting:
            return
        scope, apps = mapper.scope, self.processor.apps
        if route := await apps.route(scope.way_in[0], self.options.domain.fragment):
            mapper.seed(FrontierEntry(route[0], route[0]))
        origin = origin_of(scope.home)
        usual = [f"{origin}/sitemap.xml"]
        if mapper.live:
            usual.append(f"{scope.top}sitemap.xml")
        named = await self._sitemaps.named(origin)
        entries = listed_entries(
            self.run,
            scope,
            f"{origin}/robots.txt",
            named,
            usual,
            self._sitemaps.read,
            mapper.canonical.on_preview,
            apps,
        )
        for entry in [entry async for entry in entries if not mapper.has_settled(entry.url)]:
            mapper.seed(entry)
        await self._follow_links()

    async def _sample_variants(self) -> None:
        """Try the links that may be views of other pages, now that the plain ones are done."""
        self.mapper.may_sample = True
        await self._follow_links()

    async def _follow_url_list(self) -> None:
        """Fetch the URLs of `-a urls=`, and store where each is expected to end."""
        on_preview = self.mapper.canonical.on_preview
        expected_ends = {}
        for listed in self._listed:
            url, expected = listed.on_site(self.mapper.scope.home)
            url = on_preview(url)
            guard_of(self.crawler).trust(origin_of(url))  # The user has named it.
            entry = FrontierEntry(identity(url), url)
            self.mapper.seed(entry)
            expected_ends[entry.url] = on_preview(expected) if expected else None
        write_url_list(self.run, expected_ends)
        await self._follow_links()

    async def _check_assets(self) -> None:
        """Check what the pages load, and their links to outside the map."""
        self.pipeline.commit_all()
        if self.processor.cluster:
            self.processor.cluster.coordinator.leave()
        site = MapContents(self.run.store, self.run.id)
        self._stop_if_walled_off(site)
        references = References(site, self.mapper.scope, self.options, self.mapper.signed_in)
        self._checker = ReferenceChecker(self, references, references.references(), self.processor)
        await self._checker.check_all()
        feeds = await references.feeds(self.crawler)
        while batch := list(islice(feeds, 10_000)):
            write_feeds(self.run, batch)

    async def _follow_links(self, response: Response | None = None) -> None:
        """Request the URLs that the map has just come to know, and all that they lead to."""
        self._is_following_links = True
        await self.submit(self._new_requests(), response)
        self._wake_engine()
        await self.idle()
        self._is_following_links = False

    async def _sign_in(self) -> None:
        if self._login:
            await self._login.sign_in()

    def _create_map(self, facts: SiteFacts) -> None:
        self.mapper = Mapper(
            facts,
            self.options,
            canonical_of(self.crawler),
            signed_in=facts.needs_cookie or credentials_of(self.crawler).are_given,
            max_hops=self.settings.getint("REDIRECT_MAX_TIMES"),
            max_url_length=self.settings.getint("URLLENGTH_LIMIT"),
        )
        # A 304 has no body to show to a user's `parse`, to extract from or to render.
        is_conditional = not (self.wants_bodies or self.options.extract or facts.is_rendered)
        self.processor = ResponseProcessor(
            self, self.mapper, facts, self._renderer, self._login, is_conditional
        )

    def _stop_if_walled_off(self, site: MapContents) -> None:
        """End the run if most of the site is behind an interstitial page. It can be resumed."""
        walls = dict(interstitials(site))
        if is_most_of(site, len(walls)):
            take_back(self.run, list(walls))
            page = next(iter(walls.values())).url.partition("?")[0]
            self.end(cut_off(f"most of the site redirects to {page}. {PAST_THE_WALL}"))
            raise Halted

    def _time_is_up(self) -> None:
        if not self.has_results():
            self.end(cut_off("max_time passed before the start page came"))
        elif not self.close_reason:
            self._close_map("max_time")
        self.halt()

    def _close_map(self, limit: str) -> None:
        """End the run, and skip whatever is still waiting because of that limit."""
        if self.processor.needs_browser:
            self.end(cut_off(f"{self.processor.needs_browser}, or use -a render=never"))
        if met := self.mapper.close(limit):
            self.end(stopped_at(met))
        else:
            self.end(stopped_at(limit) if limit == "max_time" else FINISHED)

    # Before and after the crawl.

    def prepare(self) -> None:
        if self.options.every:
            raise BadInput("`every` is for the command line: run the spider again instead")
        if self.uses_redis(self.settings) and self.wants_bodies:
            raise BadInput("workers parse the pages, so a `parse` of your own cannot use REDIS_URL")
        if limit := self.settings.getint("DEPTH_LIMIT"):
            depth = self.options.max_depth
            self.given["max_depth"] = [str(limit if depth is None else min(limit, depth))]
        refuse_inputs_as_feeds(self.settings, self.options.baseline, self.options.urls)
        self._sitemaps = ServedSitemaps(self.crawler)
        if self.options.urls:
            self.given["cut_traps"] = ["false"]  # Each of them is wanted.
            self._listed = read_url_list(self.options.urls, self.settings["WEBWEFT_STORE"])
        if self.options.login:
            check_login(self.settings)
        self.review = Review(self.options)

    @property
    def wants_bodies(self) -> bool:
        """Whether a subclass has a `parse` of its own."""
        return type(self).parse is not SitemapSpider.parse

    def open_run(self) -> None:
        self.run, self.options = open_run(self.crawler, self.given)
        options = self.options
        self.pipeline.open_run(self.run)
        self._renderer = Renderer(
            self.crawler, options.render, options.allow_post, options.extract, options.content
        )
        if options.login:
            site = options.domain.urls
            self._login = Login(self.crawler, options.login.urls, site, self._renderer.browser)
        if options.max_time:
            asyncio.get_running_loop().call_later(options.max_time, self._time_is_up)
        if options.domain.auth:
            credentials_of(self.crawler).use_basic_auth(options.domain.auth)

    def finish(self, close_reason: CloseReason) -> CloseReason:
        """Store the last rows, measure the link graph, and audit the map."""
        if self._checker:
            self._checker.save_passed_checks()
        if close_reason.status is not Exit.DONE:
            if self.has_results() and self.processor.quarantine.mistaken:
                take_back(self.run, self.processor.quarantine.mistaken)
            return close_reason
        # If Scrapy has closed the spider, the map is still open. The note ends in the limit's name.
        self.mapper.close(close_reason.note.rpartition(" ")[2])
        self.pipeline.finish(self.mapper.skipped_visits())
        graph = self.crawler.get_item_pipeline(LinkGraphPipeline) or LinkGraphPipeline()
        graph.measure(StoredMap(self.run.store, self.run.id))
        if self.options.content:
            from webweft.pipelines.texts import measure_texts

            measure_texts(self.run.store, self.run.id)

        was_signed_in = self.mapper.can_sign_out or self.processor.has_witness
        may_be_shut_out = credentials_of(self.crawler).are_given and not was_signed_in
        scope = self.mapper.scope
        is_ours = scope.whole_host.__contains__
        return self.review.judge(self.run, scope.top, close_reason, is_ours, may_be_shut_out)

    def has_results(self) -> bool:
        return hasattr(self, "processor")

    def progress(self) -> str:
        if not self.has_results():
            return f"Reaching {self.options.domain.target}"
        return progress_line(self.mapper, self._to_go(), self.seconds)

    def work_done(self) -> tuple[int, int] | None:
        if not self.has_results():
            return None
        done = self.mapper.counts.total()
        return done, done + self._to_go()

    def _to_go(self) -> int:
        return self.mapper.frontier.backlog + (self._checker.to_go if self._checker else 0)

    def summary(self, close_reason: CloseReason) -> str:
        options = ["--run", str(self.run.id), *console.store_option(self.settings)]
        return summarize(self.mapper, self.run, close_reason, self.seconds, self.review, options)
