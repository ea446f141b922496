"""The scheduler of a site map on many machines."""

from functools import partial

from scrapy import Request

from webweft.crawlers.cluster.middleware import note_first_try
from webweft.crawlers.cluster.tasks import Abandoned, HandedBack
from webweft.crawlers.middlewares.robots import RobotsMiddleware
from webweft.crawlers.sitemap.scheduler import FrontierScheduler
from webweft.crawlers.sitemap.short_way import ShortWay
from webweft.pipelines.items import Lead, Visit


class ClusterShortWay(ShortWay):
    """A worker's results skip the downloader too."""

    async def settle(self, lead: Lead) -> list[Visit]:
        triage, request_for = self.spider.triage, self.spider.request_for
        robots = self.crawler.get_downloader_middleware(RobotsMiddleware)
        result, number = HandedBack(), triage.next_number()
        try:
            if robots is None or await robots.allows(lead.request_url):
                result = await triage.cluster.ask(lead, triage.conditions(lead))
        except Abandoned as error:
            return list(self.spider.outputs(await triage.take_error(request_for(lead), error)))
        if isinstance(result, HandedBack):
            return await self.fetch(note_first_try(triage.numbered(request_for(lead)), result))
        return list(self.spider.outputs(await triage.take_reading(lead, result, number)))


class ClusterScheduler(FrontierScheduler):
    short_way_class = ClusterShortWay

    def window(self, request: Request) -> float:
        cluster = self.spider.has_results() and self.spider.triage.cluster
        return float(cluster.host_window if cluster else super().window(request))

    def _send(self, lead: Lead) -> None:
        triage = self.spider.triage
        if triage.cluster and not (triage.cluster.is_polite or self.spider.is_watched):
            self.short_way.send(lead)
            return
        request, conditions = self._request_for(lead), triage.conditions(lead)
        request.meta["delegate"] = triage.cluster and partial(triage.cluster.ask, lead, conditions)
        self.enqueue_request(request)
