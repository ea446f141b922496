"""What every webweft spider has: checked arguments, a run in the store, and an honest ending."""

import asyncio
import gc
import logging
import sqlite3
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from webweft.crawlers.runtime import console
from webweft.pipelines.errors import Exit, Problem
from webweft.pipelines.output.files import refuse_input_as_output
from webweft.pipelines.signals import halting, problem_met
from webweft.pipelines.store.failures import explain
from webweft.pipelines.store.runs import ActiveRun, State

if TYPE_CHECKING:
    from webweft.crawlers.cluster.connection import Connection

PROGRESS_SECONDS = 0.2
_IN_A_CLUSTER = {
    "SCHEDULER": "webweft.crawlers.cluster.scheduler.StreamScheduler",
    # A member limits what it leases. These would let one slow reply hold up the rest.
    "CONCURRENT_REQUESTS": 0,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": sys.maxsize,
}


@dataclass(frozen=True)
class Ending:
    state: State
    status: Exit
    note: str = ""


FINISHED = Ending(State.FINISHED, Exit.DONE)


def cut_off(note: str, status: Exit = Exit.UNFINISHED) -> Ending:
    return Ending(State.UNFINISHED, status, note)


def collect_seldom() -> None:
    """A crawl makes millions of small objects and few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


class Job(Spider):
    arguments_class: ClassVar[type]
    columns: ClassVar[tuple[str, ...]]
    example: ClassVar[str]
    errand: ClassVar[str] = ""  # The path of its `Errand`, if it can run on many machines.

    run: ActiveRun
    connection: "Connection | None" = None  # To Redis, if this run does.
    ending: Ending | None = None

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        settings.set("FEED_EXPORT_FIELDS", list(cls.columns), priority="spider")
        if cls.errand and settings["REDIS_URL"]:
            settings.setdict(_IN_A_CLUSTER, priority="spider")

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        job = super().from_crawler(crawler)
        if cls.errand and crawler.settings["REDIS_URL"]:
            from webweft.crawlers.cluster.coordinator import check_redis, connection_for

            check_redis(crawler.settings)
            job.prepare(kwargs["arguments"])
            job.connection = connection_for(crawler.settings, job.run)
        else:
            job.prepare(kwargs["arguments"])
        crawler.signals.connect(job._opened, signals.spider_opened)
        crawler.signals.connect(job.fail, problem_met)
        return job

    def __init__(self) -> None:
        super().__init__()
        self.started = time.monotonic()
        self.over = asyncio.Event()
        self._watchdog = _ErrorWatchdog(self)
        logging.root.addHandler(self._watchdog)

    @classmethod
    def interval(cls, given: dict[str, list[str]]) -> float | None:
        """The seconds between runs, if the command is to be repeated in a new process each time."""
        return None

    def prepare(self, given: dict[str, list[str]]) -> None:
        """Check the arguments and open `self.run`. Raises a `Problem` for a user's mistake."""
        raise NotImplementedError

    def progress(self) -> str:
        raise NotImplementedError

    def summary(self, ending: Ending) -> str:
        """What happened, and the next useful command."""
        raise NotImplementedError

    def has_results(self) -> bool:
        raise NotImplementedError

    def end(self, ending: Ending) -> None:
        """Decide how the job ends, and give up whatever is still on its way.

        The first decision stands, except that a failure replaces a success.
        """
        if self.ending is None:
            self.ending = ending
            self.over.set()
            self.crawler.signals.send_catch_log(halting)
        elif self.ending.status < Exit.BAD_INPUT <= ending.status:
            self.ending = ending

    def interrupt(self) -> None:
        """The user has asked the job to stop."""
        self.end(cut_off("interrupted"))

    def fail(self, problem: BaseException) -> None:
        if isinstance(problem, sqlite3.DatabaseError):
            problem = explain(problem, self.run.store.path) or problem
        if isinstance(problem, Problem):
            self.end(cut_off(str(problem), problem.status))
        else:
            self.end(cut_off(f"an internal error stopped the crawl: {problem!r}"))

    def conclude(self) -> Exit:
        """Record the ending and tell the user. Call it once the outputs are closed."""
        logging.root.removeHandler(self._watchdog)
        ending = self.ending or cut_off(
            f"Scrapy closed the spider: {self.crawler.stats.get_value('finish_reason')}"
        )
        if ending.state is State.UNFINISHED and not self.has_results():
            ending = Ending(State.FAILED, ending.status, ending.note)
        try:
            try:
                self.run.end(ending.state, ending.note)
            except Problem as problem:
                ending = cut_off(str(problem)) if ending.status < Exit.BAD_INPUT else ending
            failed = ending.state is State.FAILED
            if self.connection and not failed:
                count = self.crawler.stats.get_value("cluster/from_workers", 0)
                console.say(f"{console.counted(count, 'result')} came from workers.")
            console.say(f"error: {ending.note}" if failed else self.summary(ending))
        finally:
            self.run.store.close()
        return ending.status

    async def emit(self, item: object) -> None:
        """Pass on an item that no reply led to, and wait until the pipelines have it."""
        await self.crawler.engine.scraper.start_itemproc_async(item, response=None)

    def protect_inputs(self, *inputs: str | None) -> None:
        """Refuse an output that would replace one of these files."""
        for output in self.settings.getdict("FEEDS"):
            refuse_input_as_output(Path(output), *inputs)

    def store_option(self) -> list[str]:
        """What a suggested command needs in order to find this store."""
        from_command_line = (
            self.settings.getpriority("WEBWEFT_STORE") == SETTINGS_PRIORITIES["cmdline"]
        )
        return ["-s", f"WEBWEFT_STORE={self.run.store.path}"] if from_command_line else []

    def _opened(self) -> None:
        if sys.stderr.isatty():
            self._show_progress()

    def _show_progress(self) -> None:
        if self.ending is None:
            console.show_progress(self.progress())
            asyncio.get_running_loop().call_later(PROGRESS_SECONDS, self._show_progress)


class _ErrorWatchdog(logging.Handler):
    """Scrapy logs an exception in any component and carries on, to a result with a hole in it."""

    def __init__(self, job: Job) -> None:
        super().__init__(logging.ERROR)
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        in_timer = record.name == "asyncio" and "Exception in callback" in record.getMessage()
        if not in_timer and not record.name.startswith("scrapy"):
            return
        error = record.exc_info and record.exc_info[1]
        self.job.fail(error or RuntimeError(record.getMessage()))
