"""The spider of `crawl wikirace`, which makes a search's requests and yields its paths."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.analysis.wikirace.graph import Path
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_RESPONSE, Halted
from webweft.crawlers.download.start_url import first_to_answer
from webweft.crawlers.parsing.scope import Domain
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import folder_of, origin_of, path_of
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.close_reasons import FINISHED, CloseReason, cut_off
from webweft.crawlers.runtime.job_settings import LAST
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.wikirace.mediawiki.client import Client, NoApi, UnexpectedResult, is_wikimedia
from webweft.crawlers.wikirace.mediawiki.pages import Wiki, usual_layout, usual_title
from webweft.crawlers.wikirace.options import Options
from webweft.crawlers.wikirace.reader import FetchOutcome, PageReader
from webweft.crawlers.wikirace.through_api import ApiRace
from webweft.crawlers.wikirace.through_html import HtmlRace
from webweft.pipelines.errors import Exit, WebweftError
from webweft.pipelines.items import Route
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.wikirace import WikiracePipeline
from webweft.pipelines.wording import counted

logger = logging.getLogger(__name__)

NO_TEXT = "(the link has no text)"


class WikiraceSpider(JobSpider):
    """Find a chain of links from one page to another, on a wiki or any site."""

    name = "wikirace"
    example = '-a start=Kitten -a end="Albert Einstein"'
    arguments_class = Options
    columns = Route.columns
    limit_hint = "use -a max_requests= or -a shortest=true"
    job_settings = {"ITEM_PIPELINES": {WikiracePipeline: LAST}}

    options: Options
    pipeline: WikiracePipeline
    race: ApiRace | HtmlRace | None = None
    requests = 0

    def prepare(self) -> None:
        self._target = Domain(self.options.roots).target
        self.crawler.signals.connect(self._count_request, signals.request_reached_downloader)

    def open_run(self) -> None:
        options = self.options
        # A pasted URL may hold a password, so these are stored as they were understood.
        arguments = self.given | {"start": [str(options.start)], "end": [str(options.end)]}
        arguments |= {"exclude": list(map(str, options.exclude)), "site": [options.roots[0]]}
        store = Store(self.settings["WEBWEFT_STORE"], create=True)
        self.run = ActiveRun(store, WikiraceSpider.name, self._target, arguments)
        self.pipeline.open_run(self.run)
        asyncio.get_running_loop().call_later(options.max_time, self._give_up, "max_time")
        if options.auth:
            credentials_of(self.crawler).use_basic_auth(options.auth)

    async def work(self) -> None:
        """Run the race's steps until one ends it, and then submit the paths."""
        self.spawn(self._step(self._open_race()))
        with suppress(Halted):
            await self.wait_for([asyncio.Future()])  # Until a step or a limit ends the race.
        if self.close_reason and self.close_reason.status is Exit.DONE:
            await self.submit(map(self._route, self._paths()))

    async def _open_race(self) -> None:
        self.race = await _choose_race(self.crawler, self.options)

    async def _step(self, step: Awaitable[None]) -> None:
        """Run one step, then start the steps that follow it, or end the race if it is over."""
        try:
            await step
        except WebweftError as problem:
            if not self._settle_for_less(str(problem)):
                raise
        except NO_RESPONSE as error:
            if not self.close_reason:
                self.end(cut_off(f"cannot race on {Domain(self.options.roots).target}: {error}"))
        if self.race and not self.close_reason:
            for following in self.race.next_steps():
                self.spawn(self._step(following))
            if self.race.is_over():
                self.end(self._verdict(self.race))

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        """Tell the search what a response says, and yield the requests that it then wants."""
        self.has_parsed = True
        async for request in self.resume(response):
            yield request

    @property
    def fetch_callback(self) -> Callable[..., Any]:
        return self.parse

    def _verdict(self, race: ApiRace | HtmlRace) -> CloseReason:
        """Return how a race ends once its search is over."""
        search = race.search
        wanted = self.options.paths
        if race.failures and (self.options.shortest or not search.paths):
            return cut_off(
                f"{counted(race.failures, 'page')} could not be read, so nothing is proven"
            )
        if not search.paths:
            note = f"there is no path from {search.start} to {search.end}{race.caveat}"
            return CloseReason(State.FINISHED, Exit.ANSWER_IS_NO, note)
        if len(search.paths) < wanted:
            note = f"it found only {len(search.paths)} of {wanted} paths, with nothing left to try"
            return CloseReason(State.FINISHED, Exit.DONE, note)
        return FINISHED

    def _count_request(self) -> None:
        budget = self.options.max_requests or (self.race or ApiRace).default_requests
        if self.requests >= budget:
            self._give_up("max_requests")
        elif not self.close_reason:
            self.requests += 1

    def _give_up(self, limit: str) -> None:
        """Stop at a limit, which is named by its argument."""
        if not self.close_reason and not self._settle_for_less(f"{limit} was reached"):
            note = f"{limit} was reached, but a path may exist: raise it with -a {limit}="
            state = State.PARTIAL if self.race else State.FAILED
            self.end(CloseReason(state, Exit.UNFINISHED, note))
        self.halt()

    def _settle_for_less(self, why: str) -> bool:
        """End with the paths found so far, if they are an answer. Return whether it did."""
        if not self._paths() or self.options.shortest:
            return False
        note = f"it found {len(self._paths())} of {self.options.paths} paths: {why}"
        self.end(CloseReason(State.PARTIAL, Exit.DONE, note))
        return True

    def _paths(self) -> list[Path]:
        return self.race.search.paths if self.race else []

    def _route(self, path: Path) -> Route:
        via = [text or NO_TEXT for text in path.via]
        return Route(path.pages, path.hops, self.requests, round(self.seconds * 1000), via)

    def finish(self, close_reason: CloseReason) -> CloseReason:
        """Count a race that one of Scrapy's own limits closed as unfinished."""
        if close_reason.note.startswith("it stopped at"):
            return CloseReason(close_reason.state, Exit.UNFINISHED, close_reason.note)
        return close_reason

    def has_results(self) -> bool:
        return self.race is not None

    def progress(self) -> str:
        return f"Racing: {counted(self.requests, 'request')}; {self.seconds:.0f} s"

    def answer(self) -> str:
        if not (self.race and self.close_reason and self.close_reason.status is Exit.DONE):
            return ""
        proven = f", the fewest possible{self.race.caveat}" if self.options.shortest else ""
        shown = [
            f"{_format_path(path)}\n{counted(path.hops, 'hop')}{proven}" for path in self._paths()
        ]
        return "\n\n".join(shown) + f"; {self._cost()}"

    def summary(self, close_reason: CloseReason) -> str:
        if close_reason.status is Exit.ANSWER_IS_NO:
            return f"Run {self.run.id}: {close_reason.note}. That took {self._cost()}."
        if close_reason.status is not Exit.DONE:
            paths = self._paths()
            best = (
                f"\nThe best so far, not proven shortest:\n{_format_path(paths[0])}"
                if paths
                else ""
            )
            return f"Run {self.run.id} gave up after {self._cost()}: {close_reason.note}.{best}"
        export = console.command_line("export", "paths", *console.store_option(self.settings))
        note = f" Note: {close_reason.note}." if close_reason.note else ""
        return f"Run {self.run.id} is saved.{note}\nNext: {export}"

    def _cost(self) -> str:
        return f"{counted(self.requests, 'request')} in {self.seconds:.2f} s"


async def _choose_race(crawler: Crawler, options: Options) -> ApiRace | HtmlRace:
    """Find the site, and start the race that suits it."""
    if not (options.site or options.start.pasted or options.end.pasted):
        # The user did not name this site, so any credentials that they have set are not for it.
        return await _open_on_site(crawler, options, options.roots[0], probing_tls=False)
    _, race = await first_to_answer(
        crawler, options.roots, partial(_open_on_site, crawler, options)
    )
    return race


async def _open_on_site(
    crawler: Crawler, options: Options, site: str, probing_tls: bool
) -> ApiRace | HtmlRace:
    """Start a race through the site's API if it has one, or else through its pages."""
    origin = origin_of(site)
    guess = _likely_api(options, site) if options.mode == "auto" else None
    if guess:
        # The guess is the race's first real query, so a right one costs nothing.
        try:
            client = Client(crawler, guess, probing_tls)
            return await ApiRace.open(client, options, site, usual_title)
        except NoApi as error:
            if is_wikimedia(origin.host):
                raise  # It has an API, and a refusal must not lead to thousands of page fetches.
            if isinstance(error, UnexpectedResult):
                logger.warning("The race reads pages, since %s", error)
            probing_tls = False
    reader = PageReader(crawler, options.allow_post)
    wiki: Wiki | None = Wiki(f"{origin}/wiki/", f"{origin}/w/api.php")
    if not is_wikimedia(origin.host):
        pages = [ref for ref in (options.start, options.end) if not ref.is_title]
        url = pages[0].url_on(site) if pages else folder_of(site)
        first = (await reader.read_through_redirects(url, probing_tls))[-1]
        if first.outcome is FetchOutcome.FORBIDDEN and usual_layout(
            url
        ):  # robots.txt often bars index.php.
            first = (await reader.read_through_redirects(folder_of(site)))[-1]
        wiki = first.wiki
    if wiki and wiki.api and options.mode == "auto":
        with suppress(NoApi):
            if wiki.api != guess:
                client = Client(crawler, wiki.api)
                return await ApiRace.open(client, options, site, wiki.title_meant_by)
        logger.warning("The wiki's API cannot be used, so the race reads its pages")
    return await HtmlRace.open(reader, options, site, wiki)


def _likely_api(options: Options, site: str) -> str | None:
    """Guess the URL of a wiki's API from the URLs that the user gave, with no request."""
    if site.endswith("api.php"):
        return site
    origin = origin_of(site)
    urls = [ref.url_on(site) for ref in (options.start, options.end) if not ref.is_title]
    layouts = list(map(usual_layout, urls))
    if is_wikimedia(origin.host) or (not urls and path_of(folder_of(site)) in ("/", "/wiki/")):
        return f"{origin}/w/api.php"
    if not urls:
        return f"{folder_of(site)}api.php"
    if layouts[0] is None or None in layouts:
        return None
    api_path, _ = layouts[0]
    return f"{origin}{api_path}"


def _format_path(path: Path) -> str:
    steps = [path.pages[0]]
    for page, via in zip(path.pages[1:], path.via, strict=True):
        if via == page:
            steps.append(page)
        elif via:
            steps.append(f'{page} (linked as "{via}")')
        else:
            steps.append(f"{page} {NO_TEXT}")
    return "\n  -> ".join(map(clean_text, steps))
