"""`crawl wikirace`: keeps a race's budget, and tells its result."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from scrapy import Request, signals

from webweft.analysis.wikirace.graph import Path
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.parsing.scope import Domain
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import read_arguments
from webweft.crawlers.runtime.console import counted
from webweft.crawlers.runtime.spider import FINISHED, Ending, Job, cut_off
from webweft.crawlers.wikirace.opening import open_race
from webweft.crawlers.wikirace.options import Options
from webweft.crawlers.wikirace.through_api import ApiRace
from webweft.crawlers.wikirace.through_html import HtmlRace
from webweft.pipelines.errors import Exit, Problem
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.wikirace import ROUTE_COLUMNS, Route

NO_TEXT = "(the link has no text)"


class WikiraceSpider(Job):
    """Find a chain of links from one page to another, on a wiki or any site."""

    name = "wikirace"
    example = '-a start=Kitten -a end="Albert Einstein"'
    arguments_class = Options
    columns = ROUTE_COLUMNS
    custom_settings = {
        "ITEM_PIPELINES_BASE": {"webweft.pipelines.wikirace.RaceStorePipeline": 900},
        "SPIDER_MIDDLEWARES_BASE": {},
        "REDIRECT_ENABLED": False,  # A race follows redirects itself.
    }

    race: ApiRace | HtmlRace | None = None
    requests = 0
    seconds = 0.0

    def prepare(self, given: dict[str, list[str]]) -> None:
        self.options = options = read_arguments(Options, given)
        # A pasted URL may hold a password, so these are stored as they were understood.
        kept = given | {"start": [str(options.start)], "end": [str(options.end)]}
        kept |= {"exclude": list(map(str, options.exclude)), "site": [options.roots[0]]}
        target = Domain(options.roots).target
        self.run = ActiveRun(
            Store(self.settings["WEBWEFT_STORE"], create=True), self.name, target, kept
        )
        self.crawler.signals.connect(self._count_request, signals.request_reached_downloader)

    async def start(self) -> AsyncIterator[Request]:
        self.started = time.monotonic()
        timer = asyncio.get_running_loop().call_later(
            self.options.max_time, self._give_up, "max_time"
        )
        if self.options.auth:
            credentials_of(self.crawler).use_basic_auth(self.options.auth)
        try:
            with suppress(Halted):
                self.race = await open_race(self.crawler, self.options)
                await self.race.run()
                self.end(self._verdict(self.race))
        except Problem as problem:
            if not self._settle_for_less(str(problem)):
                self.end(cut_off(str(problem), problem.status))
        except NO_REPLY as error:
            self.end(cut_off(f"cannot race on {Domain(self.options.roots).target}: {error}"))
        timer.cancel()
        self.seconds = time.monotonic() - self.started
        for path in self._paths() if self.ending and self.ending.status is Exit.DONE else ():
            elapsed_ms = round(self.seconds * 1000)
            via = [text or NO_TEXT for text in path.via]
            await self.emit(Route(path.pages, path.hops, self.requests, elapsed_ms, via))
        return
        yield  # Scrapy wants a generator here, though the race awaits its replies.

    def has_results(self) -> bool:
        return self.race is not None

    def progress(self) -> str:
        return (
            f"Racing: {counted(self.requests, 'request')}; {time.monotonic() - self.started:.0f} s"
        )

    def summary(self, ending: Ending) -> str:
        cost = f"{counted(self.requests, 'request')} in {self.seconds:.2f} s"
        paths = self._paths()
        if ending.status is Exit.ANSWER_IS_NO:
            return f"Run {self.run.id}: {ending.note}. That took {cost}."
        if ending.status is not Exit.DONE:
            best = f"\nThe best so far, not proven shortest:\n{_drawn(paths[0])}" if paths else ""
            return f"Run {self.run.id} gave up after {cost}: {ending.note}.{best}"
        proven = (
            f", the fewest possible{self.race.caveat}"
            if self.race and self.options.shortest
            else ""
        )
        shown = [f"{_drawn(path)}\n{counted(path.hops, 'hop')}{proven}" for path in paths]
        self._print("\n\n".join(shown) + f"; {cost}")
        export = console.command_line("export", "paths", *self.store_option())
        note = f" Note: {ending.note}." if ending.note else ""
        return f"Run {self.run.id} is kept.{note}\nNext: {export}"

    def _paths(self) -> list[Path]:
        return self.race.search.paths if self.race else []

    def _verdict(self, race: ApiRace | HtmlRace) -> Ending:
        search, wanted = race.search, self.options.paths
        if race.failures and (self.options.shortest or not search.paths):
            return cut_off(
                f"{counted(race.failures, 'page')} could not be read, so nothing is proven"
            )
        if not search.paths:
            note = f"there is no path from {search.start} to {search.end}{race.caveat}"
            return Ending(State.FINISHED, Exit.ANSWER_IS_NO, note)
        if len(search.paths) < wanted:
            note = f"it found only {len(search.paths)} of {wanted} paths, with nothing left to try"
            return Ending(State.FINISHED, Exit.DONE, note)
        return FINISHED

    def _count_request(self) -> None:
        budget = self.options.max_requests or (self.race or ApiRace).default_requests
        if self.requests >= budget:
            self._give_up("max_requests")
        elif not self.ending:
            self.requests += 1

    def _give_up(self, limit: str) -> None:
        if not self.ending and not self._settle_for_less(f"{limit} is spent"):
            note = f"{limit} is spent, which proves nothing: raise it with -a {limit}="
            self.end(Ending(State.PARTIAL if self.race else State.FAILED, Exit.UNFINISHED, note))

    def _settle_for_less(self, why: str) -> bool:
        """End with the paths found so far, if they are an answer."""
        if not self._paths() or self.options.shortest:
            return False
        note = f"it found {len(self._paths())} of {self.options.paths} paths: {why}"
        self.end(Ending(State.PARTIAL, Exit.DONE, note))
        return True

    def _print(self, text: str) -> None:
        feeds = self.settings.getdict("FEEDS")
        if "stdout:" in feeds or "/dev/stdout" in feeds:
            console.say(text)
        else:
            with Output(None, "text").open() as file:
                file.write(f"{text}\n".encode())


def _drawn(path: Path) -> str:
    steps = [
        page if via == page else f'{page} (linked as "{via}")' if via else f"{page} {NO_TEXT}"
        for page, via in zip(path.pages[1:], path.via, strict=True)
    ]
    return "\n  -> ".join(map(clean_text, [path.pages[0], *steps]))
