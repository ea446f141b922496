"""From a response to the map: parse it, and tell whether it is about its URL or the whole site."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.http import Response

from webweft.crawlers.download.browser.pool import NoBrowser
from webweft.crawlers.download.browser.renderer import Renderer
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import (
    NETWORK_ERRORS,
    AddressRefused,
    Disallowed,
    Halted,
    HostBackingOff,
    RobotsUnavailable,
    TooLarge,
)
from webweft.crawlers.download.login import Login
from webweft.crawlers.parsing.headers import deserves_final_retry, may_be_site_wide
from webweft.crawlers.parsing.rendered import had_failed_request
from webweft.crawlers.parsing.responses import PageParsers, ParsedResponse, fetch_ms_of
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime.close_reasons import cut_off
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.sitemap.health import MOST_PROBES, Health, Session, SessionView, SiteHealth
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.probes import AppRoutes, Prober
from webweft.crawlers.sitemap.quarantine import Quarantine, Quarantined
from webweft.crawlers.sitemap.resuming import SiteFacts, earlier_map
from webweft.crawlers.sitemap.soft404 import Soft404Detector
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.items import FrontierEntry, Outcome, Visit
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.reader import EarlierMap

if TYPE_CHECKING:
    from webweft.crawlers.sitemap.cluster import MapCluster

MOST_FRUITLESS_LOGINS = 3
QUIET_SECONDS = 1.0
_UNSTEADY = "the site kept going away as it was asked for"

_Trouble = Callable[[], Awaitable[str | None]]


class ResponseProcessor:
    """Takes each response of a map to the `Mapper`, and returns the visits that it settles.

    On the way a response is parsed, rendered if it needs that, and checked for a soft 404. One
    that may mean that the whole site is down, or that our session has ended, waits in the
    quarantine until that is known.
    """

    cluster: "MapCluster | None" = None

    def __init__(
        self,
        spider: JobSpider,
        mapper: Mapper,
        facts: SiteFacts,
        renderer: Renderer,
        login: Login | None,
        is_conditional: bool,
    ) -> None:
        self.mapper = mapper
        self.facts = facts
        self.home = origin_of(mapper.scope.home)
        self.concurrency, _ = spider.limits_for(self.home.host)
        self.needs_browser = ""  # How to get one, once a page has been left for want of it.
        self._spider, self._renderer, self._login = spider, renderer, login
        self.recoveries = 0  # How often we have signed in again, or the site has come back.
        self._recovered_at = 0  # The number of the last request before that.
        self._settling: asyncio.Task[None] | None = None
        self._recovering = asyncio.Lock()
        self._fruitless_logins = 0  # Since the site last gave us something.
        self._blind_logins: set[str] = set()  # The phases that have had one.
        self.gives_last_tries = spider.settings.getbool("RETRY_ENABLED") and bool(
            spider.settings.getint("RETRY_TIMES")
        )
        run = spider.run
        self.earlier = (
            earlier_map(run, mapper.options) if is_conditional else EarlierMap(run.store, None)
        )
        self._parsers = PageParsers(self.window(), renderer.parse_options)
        spider.crawler.signals.connect(self._parsers.close, signals.spider_closed)
        self._prober = Prober(spider.crawler, renderer, mapper.may_request)
        self._health = SiteHealth(self._prober, mapper.scope.home, spider)
        self.apps = AppRoutes(self._prober, mapper.scope)
        self.soft404 = Soft404Detector(facts, self._prober, mapper.frontier.known)
        credentials = credentials_of(spider.crawler)
        self._session = Session(self._prober) if credentials.may_expire else None
        has_credentials = credentials.are_given and not login
        self.quarantine = Quarantine(
            mapper, facts, self._prober, self.soft404, self._session, has_credentials
        )
        self._requests_sent = 0

    async def get_ready(self) -> None:
        if self._spider.uses_redis(self._spider.settings):
            from webweft.crawlers.sitemap.cluster import MapCluster

            self.cluster = MapCluster(
                self._spider, self.mapper, self.facts, self.soft404, self.quarantine, self._renderer
            )
        if self.mapper.frontier.waiting:
            await self.soft404.for_any_url()

    def window(self) -> int:
        """Return how many URLs may be in flight."""
        if self.cluster and not self.cluster.is_polite:
            return self.cluster.coordinator.window
        return self.concurrency * (8 if self.mapper.scope.subdomains else 2)

    def next_number(self) -> int:
        """Return the serial number of a request that is about to be sent."""
        self._requests_sent += 1
        return self._requests_sent

    def conditions(self, entry: FrontierEntry) -> dict[str, str] | None:
        return None if self.mapper.is_second_try(entry.url) else self.earlier.conditions(entry.url)

    async def take_response(self, response: Response) -> list[Visit]:
        entry = response.meta.pop("frontier_entry")
        del response.meta["of_job"]  # A user's code may copy this meta to a request of its own.
        if not (parsed := response.meta.pop("result", None)):
            try:
                parsed = await self._parsers.read(response, entry, self.mapper.frontier.backlog)
                parsed = await self._renderer.run_scripts(response, parsed)
            except NoBrowser as advice:
                self.needs_browser = f"{entry.url} needs a browser to run its JavaScript: {advice}"
                self.mapper.frontier.set_aside(entry, "it needs a browser", for_good=True)
                return []
            if self.cluster:
                self.cluster.note_own_cookies(entry, parsed)
        return await self.take_parsed(entry, parsed, response.meta["number"])

    async def take_parsed(
        self, entry: FrontierEntry, parsed: ParsedResponse, number: int
    ) -> list[Visit]:
        """Add a parsed response to the map. This may have to wait for later responses."""
        if may_be_site_wide(parsed.status) or had_failed_request(parsed.visit):
            return await self._settle_if_site_lives(entry, parsed, number)
        if parsed.status == 304 and self.earlier.run and not self.mapper.is_second_try(entry.url):
            earlier = self.earlier.take(entry.url)
            if earlier is None or parsed.has_directives:
                return self.mapper.try_again(parsed.visit)
            earlier.found_on, earlier.fetch_ms = entry.found_on, parsed.visit.fetch_ms
            parsed = ParsedResponse(earlier)
        await self.apps.link_routes(parsed)
        is_judged_later = parsed.next_url and self.mapper.options.urls  # As `to_home`.
        missing = None if is_judged_later else await self.soft404.soft404_reason(parsed)
        return await self._read(entry, parsed, missing, number)

    async def take_error(self, request: Request, error: BaseException) -> list[Visit]:
        entry = request.meta["frontier_entry"]
        visit = Visit(entry.url, Outcome.UNREACHABLE, str(error), found_on=entry.found_on)
        visit.fetch_ms = None if isinstance(error, AddressRefused) else fetch_ms_of(request)
        if isinstance(error, NETWORK_ERRORS):
            return await self._settle_if_site_lives(
                entry, ParsedResponse(visit), request.meta["number"]
            )
        if (
            isinstance(error, HostBackingOff | RobotsUnavailable)
            and origin_of(entry.url) == self.home
        ):
            return self._stop_for_now(visit)
        if isinstance(error, Disallowed):
            visit.outcome = Outcome.BLOCKED
        elif isinstance(error, TooLarge | AddressRefused):
            visit.outcome = Outcome.SKIPPED
        return self.mapper.without_response(entry, visit)

    async def _settle_held(self) -> None:
        """Ask the site about the held responses, whenever no later one is coming to clear them."""
        while self.quarantine.held:
            await self._wait_for_quiet()
            held, self.quarantine.held = self.quarantine.held, []
            # One that was requested before the site or our session came back is fetched again.
            recent = [one for one in held if one.number > self._recovered_at]
            has_refusals = any(one.missing or not one.parsed.visit.content for one in recent)
            if recent:
                trouble = partial(self.quarantine.trouble, recent)
                await self._wait_out(trouble, "pages" if has_refusals else None)
            for one in held:
                one.is_about_its_url.set_result(one.number > self._recovered_at)

    async def _wait_for_quiet(self) -> None:
        """Wait until every URL in flight is held, or nothing has been downloading for a while."""
        frontier, downloader = self.mapper.frontier, self._spider.crawler.engine.downloader
        pause, last_download = 0.001, time.monotonic()
        while self.quarantine.held and time.monotonic() < last_download + QUIET_SECONDS:
            await self._spider.sleep(pause := min(2 * pause, 0.02))
            if len(self.quarantine.held) >= len(frontier.in_flight) and not frontier.unscheduled:
                return
            if downloader.active:
                last_download = time.monotonic()

    def note_success(self, url: str, view: SessionView) -> None:
        """Note a URL that answered well and does not pass through here, such as an image."""
        self._fruitless_logins = 0
        if self._session:
            self._session.note(url, view)

    def note_stored_pages(self, site: MapContents) -> None:
        """Note pages that a resumed run has read, so that its session can be tested on them."""
        urls = {page.url: page.url for page in islice(site.pages(), MOST_PROBES)}
        urls |= {url: spelled for url, spelled in site.spellings() if url in urls}
        for url in urls.values():
            self.note_success(url, SessionView(is_served=True))

    async def confirm_site(self, failed: list[str], by_status: bool) -> None:
        """Check the site after some checks have failed. Raises Halted if it stays away.

        If it was away, or the session had ended, `recoveries` goes up.
        """
        await self._wait_out(
            lambda: self.quarantine.trouble_with_checks(failed, by_status), "checks"
        )

    async def _read(
        self, entry: FrontierEntry, parsed: ParsedResponse, missing: str | None, number: int
    ) -> list[Visit]:
        if self._spider.close_reason:
            raise Halted
        if symptom := self.quarantine.symptom_in(parsed, missing):
            held = Quarantined(entry, parsed, missing, symptom, number, self._requests_sent)
            self.quarantine.held.append(held)
            if self._settling is None or self._settling.done():
                self._settling = self._spider.spawn(self._settle_held())
            await self._spider.wait_for([held.is_about_its_url])
            if not held.is_about_its_url.result():
                return self.mapper.try_again(
                    parsed.as_no_page(Outcome.UNREACHABLE, _UNSTEADY).visit
                )
            parsed = self.quarantine.settled(held)
        else:
            for cleared in self.quarantine.clear(entry, parsed, number):
                cleared.is_about_its_url.set_result(True)
        self._fruitless_logins = 0
        visits = self.mapper.read(entry, parsed)
        if self.mapper.traps and self.mapper.traps.wants_probes:
            entries = self.mapper.take_new_entries()  # Or another page's callback would yield them.
            await self.mapper.traps.probe(self._prober)
            self.mapper.new_entries += entries
        return visits

    async def _settle_if_site_lives(
        self, entry: FrontierEntry, parsed: ParsedResponse, number: int
    ) -> list[Visit]:
        visit, backlog = parsed.visit, self.mapper.frontier.backlog
        at_home = origin_of(visit.url) == self.home
        health = await self._health.health(backlog) if at_home else Health.UP
        self._end_if_down(health, f"the site stopped answering ({visit.detail})")
        if health is not Health.UP:
            return self.mapper.try_again(visit)
        frontier = self.mapper.frontier
        may_pass = deserves_final_retry(visit.status, visit.detail) or had_failed_request(visit)
        if may_pass and self.gives_last_tries and entry.url not in frontier.last_tries:
            frontier.try_last(entry)
            return []
        return await self._read(entry, parsed, None, number)

    async def _wait_out(self, trouble: _Trouble, phase: str | None) -> Health:
        """Sign in again, or wait for the site, until the trouble is over.

        `phase` is the part of the crawl in which URLs were refused, if any were.
        """
        async with self._recovering:
            if await self._sign_in_again(trouble, phase) and not await trouble():
                self.mapper.forgive()
                self._note_recovery()
                return Health.BACK
            health, found = await self._health.wait_out(trouble)
            self._end_if_down(health, f"the site stopped giving its pages: {found}")
            if health is Health.BACK:
                self._note_recovery()
            return health

    def _note_recovery(self) -> None:
        self.recoveries += 1
        self._recovered_at = self._requests_sent

    async def _sign_in_again(self, trouble: _Trouble, phase: str | None) -> bool:
        """Sign in if that may help, and return whether we did."""
        if not self._login or self._fruitless_logins >= MOST_FRUITLESS_LOGINS:
            return False
        if await trouble():
            self._fruitless_logins += 1
            await self._login.sign_in()
            return True
        # With no witness, only signing in again can show whether the session had ended.
        if phase and phase not in self._blind_logins and not self.has_witness:
            self._blind_logins.add(phase)
            with suppress(CannotFinish):  # A site may turn away one who is signed in already.
                await self._login.sign_in()
                return True
        return False

    @property
    def has_witness(self) -> bool:
        """Whether the site has been seen to give us something that it keeps from guests."""
        return bool(self._session and self._session.witness)

    def _end_if_down(self, health: Health, note: str) -> None:
        if health is Health.DOWN and not self._spider.close_reason:
            self._spider.end(cut_off(note))
        if self._spider.close_reason:
            raise Halted

    def _stop_for_now(self, visit: Visit) -> list[Visit]:
        """End the run, since the site cannot be fetched at present. One URL can do so only once."""
        if visit.fetch_ms is None:
            self._spider.end(cut_off(f"{visit.detail}"))
        elif visit.url in self.facts.asked_to_wait:
            return self.mapper.settle(visit)
        else:
            self.facts.asked_to_wait.append(visit.url)
            self._spider.run.remember(asdict(self.facts))
            self._spider.end(cut_off(f"{visit.detail}, at {visit.url}"))
        return []
