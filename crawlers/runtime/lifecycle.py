"""The extension that opens a spider's run in the store, and ends it once the outputs are closed."""

import asyncio
import logging
import sqlite3
from dataclasses import replace

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from twisted.python.failure import Failure

from webweft.crawlers.runtime.endings import Ending, cut_off, stopped_at
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.components import Component, problem_met
from webweft.pipelines.errors import BadInput, WebweftError
from webweft.pipelines.store.runs import State
from webweft.pipelines.storing import StorePipeline

logger = logging.getLogger(__name__)

run_ended = object()
"""Sent with `ending` and `summary`. If nobody listens, the summary is logged."""

WATCH_SECONDS = 0.2
_CLOSING = cut_off("Scrapy is closing the spider")  # Until it says why.


class RunLifecycle(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        assert isinstance(crawler.spider, JobSpider)
        self._spider = crawler.spider
        self._has_started = False
        connect = crawler.signals.connect
        connect(self._opened, signals.spider_opened)
        connect(self._started, signals.engine_started)
        connect(self._raised, signals.spider_error)
        connect(self._raised, signals.item_error)
        connect(self._spider.fail, problem_met)
        connect(self._idle, signals.spider_idle)
        connect(self._closed, signals.spider_closed)
        connect(self._end_run, signals.engine_stopped)

    def _opened(self) -> None:
        try:
            self._spider.pipeline = self.crawler.get_item_pipeline(StorePipeline)
            if self._spider.pipeline is None:
                raise BadInput("this job's own item pipeline cannot be turned off")
            self._spider.open_run()
        except Exception as error:
            self._fail(error)

    def _started(self) -> None:
        self._has_started = True
        asyncio.get_running_loop().call_later(WATCH_SECONDS, self._watch)

    def _watch(self) -> None:
        """Scrapy would wait for every callback and request, however long its host is resting."""
        if self._spider.ending is None and self._spider.is_closing():
            self._spider.end(_CLOSING)
        elif self._spider.ending is None:
            asyncio.get_running_loop().call_later(WATCH_SECONDS, self._watch)

    def _raised(self, failure: Failure) -> None:
        assert failure.value
        self._spider.fail(failure.value)

    def _idle(self) -> None:
        ending = self._spider.ending
        if ending and ending.is_failure:
            raise CloseSpider("unfinished")

    async def _closed(self, reason: str) -> None:
        spider = self._spider
        if spider.ending in (None, _CLOSING) and not spider.error:
            spider.ending = None
            if reason == "shutdown":
                spider.interrupt()
            elif reason.startswith("closespider_") and self._has_results():
                spider.end(stopped_at(reason.upper()))
            else:
                spider.end(cut_off(f"the spider was closed: {reason}"))
        spider.tracker.sweep()
        await spider.flows.close()
        if not self._has_started:  # Then the engine will not say that it has stopped.
            self._end_run()

    def _end_run(self) -> None:
        spider = self._spider
        has_run = hasattr(spider, "run")
        try:
            if has_run:
                spider.ending = spider.finish(self._ending())
        except Exception as error:
            self._fail(error)
        try:
            if has_run:
                spider.run.end(self._ending().state, self._ending().note)
        except WebweftError as problem:
            spider.fail(problem)
        ending = spider.ending = self._ending()
        try:
            summary = (
                f"error: {ending.note}" if ending.state is State.FAILED else spider.summary(ending)
            )
        finally:
            if has_run:
                spider.run.store.close()
        if not self.crawler.signals.send_catch_log(run_ended, ending=ending, summary=summary):
            logger.log(logging.ERROR if ending.is_failure else logging.INFO, "%s", summary)

    def _ending(self) -> Ending:
        ending = self._spider.ending or _CLOSING
        is_empty = ending.state is State.UNFINISHED and not self._has_results()
        return replace(ending, state=State.FAILED) if is_empty else ending

    def _has_results(self) -> bool:
        return hasattr(self._spider, "run") and self._spider.has_results()

    def _fail(self, error: Exception) -> None:
        self._spider.fail(error)
        if not isinstance(error, WebweftError | sqlite3.DatabaseError):
            logger.error("The run failed", exc_info=error)
