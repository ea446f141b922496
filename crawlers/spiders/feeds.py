"""`crawl feeds`: opens the run, and lets the poller go until it is done or stopped."""

import logging
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.feeds.lists import read_list
from webweft.crawlers.feeds.options import SHORT_REST, Options
from webweft.crawlers.feeds.subscriptions import JOB, Subscriptions, open_run
from webweft.crawlers.feeds.summary import findings
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import read_arguments
from webweft.crawlers.runtime.console import counted
from webweft.crawlers.runtime.spider import FINISHED, Ending, Job, cut_off
from webweft.pipelines.errors import Problem
from webweft.pipelines.store.feeds.entries import ENTRY_COLUMNS
from webweft.pipelines.store.feeds.state import Fault
from webweft.pipelines.store.feeds.writer import FeedWriter

if TYPE_CHECKING:
    from webweft.crawlers.feeds.history import PastTimes
    from webweft.crawlers.feeds.poller import Poller

logger = logging.getLogger(__name__)


class FeedsSpider(Job):
    """Follow feeds, polling each when it is likely to have published."""

    name = JOB
    example = "-a feeds=subscriptions.opml -o entries.jsonl"
    arguments_class = Options
    columns = ENTRY_COLUMNS
    errand = "webweft.crawlers.feeds.task.PollErrand"
    custom_settings = {
        "ITEM_PIPELINES_BASE": {"webweft.pipelines.feeds.DeliveryPipeline": 900},
        "WEBWEFT_MAX_WAIT": SHORT_REST,
        # The poller follows each redirect itself, to tell a move from a detour.
        "DOWNLOADER_MIDDLEWARES": {
            "webweft.crawlers.middlewares.canonical.CanonicalUrlMiddleware": None
        },
    }

    poller: "Poller | None" = None

    def prepare(self, given: dict[str, list[str]]) -> None:
        from webweft.crawlers.feeds.history import History
        from webweft.pipelines.matching.tables import read_subscribers

        options = self.options = read_arguments(Options, given)
        self.concurrency, self.rate = options.concurrency, options.rate
        self.protect_inputs(options.feeds, options.subscribers, options.history)
        self._list = read_list(options.feeds, logger.warning)
        self.subscribers = read_subscribers(options.subscribers) if options.subscribers else None
        self._began = time.time()
        self._history = History(options.history, self._began) if options.history else None
        self.run = open_run(self.settings["WEBWEFT_STORE"], self._list.target, given)
        self.writer = FeedWriter(self.run, self._list.target)
        self._subscriptions = Subscriptions(self.writer, self._list)

    async def start(self) -> AsyncIterator[Any]:
        try:
            if not self.ending:
                with self.run.store.explaining_errors():
                    await self._follow()
        except Problem as problem:
            self.fail(problem)
        return
        yield  # Scrapy wants a generator. The poller sends its own requests.

    def interrupt(self) -> None:
        self.end(cut_off("interrupted") if self.options.once else FINISHED)

    def has_results(self) -> bool:
        return bool(self.poller and (self.poller.settler.answers or self.poller.outbox.caught_up))

    def progress(self) -> str:
        waiting = len(self.poller.polling) if self.poller else 0
        return f"{self._tally()}; " + (f"{waiting:,} to poll" if waiting else "waiting")

    def summary(self, ending: Ending) -> str:
        state = f"is unfinished: {ending.note}" if ending.note else f"followed {self._list.target}"
        lines = [f"Run {self.run.id} {state}.", f"  {self._tally()}"]
        if self.poller:
            lines += self._notes(self.poller)
        lines += findings(self._subscriptions.feeds.values(), self._began)
        table, name = ("feeds", "health") if self.subscribers is None else ("deliveries", "digests")
        export = console.command_line("export", table, "-O", f"{name}.csv", *self.store_option())
        return "\n".join([*lines, f"Next: {export}"])

    async def _follow(self) -> None:
        from webweft.crawlers.feeds.poller import Poller

        self._name_origins()
        poller = self.poller = Poller(self, self.writer, self._subscriptions, self.options)
        await poller.outbox.catch_up()
        if not self.options.once:
            await poller.begin(self.options.force, self._lessons())
            while not (self.ending or self._is_hopeless()):
                await poller.step()
        # Under cron most runs have nothing to do, and planning many feeds takes a while.
        elif (
            self.options.force
            or self._history
            or not self._subscriptions.has_nothing_due(time.time())
        ):
            await poller.begin(self.options.force, self._lessons())
            await poller.finish_round()
        self.end(self._verdict(poller))

    def _lessons(self) -> list["PastTimes"]:
        history, self._history = self._history, None  # It can be large, and is needed only once.
        if history is None:
            return []
        lessons = list(
            history.lessons(f for f in self._subscriptions.feeds.values() if not f.is_gone)
        )
        if len(lessons) < min(len(history), len(self._subscriptions.feeds)):
            logger.warning(
                "the history has times for %d of the %d feeds: its feed_id should be a feed's URL",
                len(lessons),
                len(self._subscriptions.feeds),
            )
        return lessons

    def _name_origins(self) -> None:
        origins = {listed.address.origin for listed in self._list.feeds}
        for origin in origins:
            guard_of(self.crawler).trust(origin)
        if len(origins) == 1:
            credentials_of(self.crawler).grant(*origins)
        elif self.settings["WEBWEFT_AUTH"] or self.settings["WEBWEFT_HEADERS"]:
            logger.warning("WEBWEFT_AUTH and WEBWEFT_HEADERS are not sent to a list of many sites")

    def _is_hopeless(self) -> bool:
        """Whether each feed is gone, or has never been anything that can be followed."""
        states = (feed.stored.state for feed in self._subscriptions.feeds.values())
        return all(
            state.fault is Fault.GONE
            or (state.fault in (Fault.NOT_A_FEED, Fault.REFUSED) and not state.answered
                and state.polled >= self._began)
            for state in states
        )  # fmt: skip

    def _verdict(self, poller: "Poller") -> Ending:
        if not self._subscriptions.feeds:
            return cut_off("another process is following all of these feeds")
        if poller.settler.answers or (self.options.once and not poller.settler.polls):
            return FINISHED
        failed = [
            feed.stored for feed in self._subscriptions.feeds.values() if feed.stored.state.fault
        ]
        if not failed or len(failed) < len(self._subscriptions.feeds):
            return FINISHED
        cause = f"{failed[0].url}: {failed[0].state.reason}"
        return cut_off(cause if len(failed) == 1 else f"every feed failed. The first is {cause}")

    def _tally(self) -> str:
        polls, entries = (
            (self.poller.settler.polls, self.poller.settler.entries) if self.poller else (0, 0)
        )
        parts = [counted(len(self._subscriptions.feeds), "feed"), counted(polls, "poll")]
        parts.append(f"{entries:,} new {'entry' if entries == 1 else 'entries'}")
        if self.subscribers is not None:
            parts.append(f"{self.crawler.stats.get_value('deliveries', 0):,} delivered")
        return ", ".join(parts)

    def _notes(self, poller: "Poller") -> list[str]:
        now = time.time()
        resting = sum(feed.resting_until > now for feed in self._subscriptions.feeds.values())
        counts = {
            "Emitted now, after an earlier run was cut off": poller.outbox.caught_up,
            "Put off while their host rests": resting,
            "Left to another process that follows them": self._subscriptions.held_elsewhere,
        }
        notes = [f"  {what}: {count:,}" for what, count in counts.items() if count]
        if self.options.once and not (poller.settler.polls or resting or self.options.force):
            notes.append("  Nothing was due. -a force=true polls everything now.")
        return notes
