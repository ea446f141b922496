"""The scheduler of a site map on many machines."""

import asyncio
from contextlib import suppress
from functools import partial

from scrapy import Request

from webweft.crawlers.cluster.middleware import note_first_try
from webweft.crawlers.cluster.tasks import Abandoned, HandedBack
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.sitemap.scheduler import FrontierScheduler
from webweft.pipelines.components import reporting_problems
from webweft.pipelines.items import Lead


class ClusterScheduler(FrontierScheduler):
    """Where nothing watches them, a worker's results go straight to the pipelines.

    The way through the downloader and `parse` costs the coordinator a third of its top speed.
    """

    def window(self, request: Request) -> float:
        cluster = self.spider.has_results() and self.spider.triage.cluster
        return float(cluster.host_window if cluster else super().window(request))

    def _send(self, lead: Lead) -> None:
        triage = self.spider.triage
        if triage.cluster and self.spider.is_plain and not triage.cluster.is_polite:
            self.in_hand.add(task := asyncio.create_task(self._visit(lead)))
            task.add_done_callback(self.in_hand.discard)
            return
        request, conditions = self._request_for(lead), triage.earlier.conditions(lead.url)
        request.meta["delegate"] = triage.cluster and partial(triage.cluster.ask, lead, conditions)
        self.enqueue_request(request)

    async def _visit(self, lead: Lead) -> None:
        triage, engine = self.spider.triage, self.crawler.engine
        robots = self.crawler.get_downloader_middleware(RobotsMiddleware)
        with reporting_problems(self.crawler), suppress(Halted):
            try:
                result, number = HandedBack(), triage.next_number()
                if robots is None or await robots.allows(lead.request_url):
                    result = await triage.cluster.ask(lead, triage.earlier.conditions(lead.url))
                if isinstance(result, HandedBack):
                    engine.crawl(note_first_try(self._request_for(lead), result))
                    return
                visits = await triage.take_reading(lead, result, number)
            except Abandoned as error:
                visits = await triage.take_error(self._request_for(lead), error)
            new = triage.mapper.take_new_leads()
            triage.mapper.frontier.unscheduled.difference_update(lead.url for lead in new)
            self.has_pending_requests()
            for visit in map(self.spider.pipeline.expect, visits):
                await engine.scraper.start_itemproc_async(visit, response=None)
