"""Lanes whose polls are made by the members of a cluster."""

import asyncio
import time

from webweft.crawlers.cluster.coordinator import Coordinator
from webweft.crawlers.cluster.task import Abandoned, HandedBack
from webweft.crawlers.feeds.fetching import AT_ONCE, Answer, Ask, Failure
from webweft.crawlers.feeds.lanes import Lanes
from webweft.crawlers.feeds.task import PollErrand, task_for
from webweft.crawlers.runtime.spider import Job
from webweft.pipelines.store.feeds.state import Fault

IN_ALL = 1000  # Polls that are out, or waiting to be stored.


class ClusterLanes(Lanes):
    def __init__(self, job: Job) -> None:
        errand = PollErrand(job.crawler, {})
        super().__init__(job.crawler, errand.fetcher, IN_ALL)
        self._here = asyncio.Semaphore(AT_ONCE)
        self._owner = Coordinator(job, errand)
        self._owner.open()

    async def close(self) -> None:
        await self._owner.close()  # The errand closes its own fetcher.

    async def _poll_once(self, ask: Ask) -> Answer | Failure:
        # A failure is handed back, so a feed that keeps failing would always be asked twice.
        stays_here = ask.address.has_secret or ask.failed_last_time
        try:
            result = None if stays_here else await self._owner.ask(task_for(ask))
        except Abandoned as error:
            return Failure(time.time(), Fault.PASSING, str(error), ask.address.origin)
        if result is None or isinstance(result, HandedBack):
            async with self._here:
                return await super()._poll_once(ask)
        return result
