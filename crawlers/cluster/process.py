"""A worker's time on one run, in a process of its own."""

import asyncio
import faulthandler
import multiprocessing
import os
import sys
import threading
from collections.abc import AsyncIterator
from multiprocessing.process import BaseProcess
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.misc import load_object

from webweft.crawlers.cluster.config import RunConfig
from webweft.crawlers.cluster.connection import Connection
from webweft.crawlers.cluster.worker import Worker
from webweft.crawlers.runtime.console import counted, say
from webweft.crawlers.runtime.interrupts import call_on_signal, hold_signals
from webweft.crawlers.runtime.spider import Job, collect_seldom
from webweft.pipelines.errors import Exit

STUCK_SECONDS = 120


class Shift(Spider):
    """Stands in for the job's spider, with its settings and errand and without its store."""

    config: RunConfig
    connection: Connection
    job: type[Job]
    worker: Worker[Any] | None = None

    async def start(self) -> AsyncIterator[Any]:
        self.config.name_origins(self.crawler)
        errand = load_object(self.job.errand)(self.crawler, self.config.facts)
        self.worker = Worker(self.crawler, self.connection, errand, self.config)
        call_on_signal(asyncio.get_running_loop(), self.worker.leave)
        if worker := multiprocessing.parent_process():
            threading.Thread(target=_die_with, args=(worker,), daemon=True).start()
        hold_signals(False)
        _die_if_stuck()
        await self.worker.serve()
        return
        yield  # Scrapy wants a generator here.


def import_components(settings: Settings) -> None:
    """Once, so that a forked process need not."""
    loader = get_spider_loader(settings)
    errands = [getattr(loader.load(name), "errand", "") for name in loader.list()]
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS").values()
    kinds = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")
    components = [path for kind in kinds for path in settings[f"{kind}_BASE"]]
    for path in filter(None, [*errands, *handlers, *components, settings["DOWNLOADER"]]):
        load_object(path)


def work_shift(own: Settings, run_name: str, config: RunConfig, replaced: dict[str, Any]) -> None:
    """Call it with signals held, so that none comes before it can be handled."""
    job = get_spider_loader(own).load(config.job)
    assert issubclass(job, Job)
    settings = own.copy()
    job.update_settings(settings)
    settings.setdict({**replaced, "FEEDS": {}}, priority="cmdline")
    for name in ("ITEM_PIPELINES", "ITEM_PIPELINES_BASE"):
        settings[name].clear()
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(Shift)
    collect_seldom()
    crawl = process.crawl(
        crawler,
        name=job.name,
        job=job,
        config=config,
        connection=Connection(settings, run_name, quiet=True),
        body_types=getattr(job, "body_types", None),
        concurrency=config.concurrency,
        rate=config.rate,
    )
    process.start(install_signal_handlers=False)
    crawl.result()
    assert isinstance(crawler.spider, Shift)
    worker = crawler.spider.worker
    if worker is None:
        sys.exit(Exit.UNFINISHED)  # Scrapy has logged why.
    cause = f": {worker.error}" if worker.error else ""
    say(f"Left {config.title}, after {counted(worker.answered, 'result')}{cause}.")
    sys.exit(Exit.UNFINISHED if worker.error else Exit.DONE)


def _die_with(worker: BaseProcess) -> None:
    worker.join()
    os._exit(Exit.UNFINISHED)


def _die_if_stuck() -> None:
    """A page may keep a parser busy for ever. The worker then starts a new process."""
    faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
    asyncio.get_running_loop().call_later(STUCK_SECONDS / 10, _die_if_stuck)
