"""The item pipeline that saves a site map as it grows."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, Self, cast

from scrapy.crawler import Crawler

from webweft.pipelines import signals
from webweft.pipelines.errors import Problem
from webweft.pipelines.items import Visit
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.writer import write_visits

COMMIT_SECONDS = 0.5  # The most work that `kill -9` can undo.


class HasRun(Protocol):
    run: ActiveRun


@contextmanager
def reporting_problems(crawler: Crawler) -> Iterator[None]:
    """End the job on a problem. Left to itself, Scrapy would log it and crawl on."""
    try:
        yield
    except Problem as problem:
        if not crawler.signals.send_catch_log(signals.problem_met, problem=problem):
            raise  # A plain spider has nobody listening.


class MapStorePipeline:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.run = cast(HasRun, crawler.spider).run
        self._batch: list[Visit] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_item(self, item: Visit) -> Visit:
        if not item.stored:
            if not self._batch:
                asyncio.get_running_loop().call_later(COMMIT_SECONDS, self.commit)
            self._batch.append(item)
        return item

    def close_spider(self) -> None:
        self.commit()

    def commit(self) -> None:
        if self._batch:
            with reporting_problems(self.crawler):
                write_visits(self.run, self._batch)
                # A batch that failed is kept: later pages must not commit without it.
                self._batch = []
