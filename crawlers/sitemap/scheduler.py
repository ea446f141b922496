"""The scheduler of a site map: its requests wait in the frontier, which gives their order."""

import logging

from scrapy import Request
from scrapy.crawler import Crawler

from webweft.crawlers.parsing.urls import WEB, identity, normalize, to_request
from webweft.crawlers.runtime.scheduler import HostScheduler
from webweft.crawlers.runtime.tracking import Progress, Stage, set_stage, stage_of
from webweft.crawlers.sitemap.short_way import ShortWay
from webweft.pipelines.items import Lead

logger = logging.getLogger(__name__)


class FrontierScheduler(HostScheduler):
    short_way_class = ShortWay

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.short_way = self.short_way_class(self.spider, self._refill)
        self._added: list[Request] = []  # By a user's code, for `parse`.
        self._is_drained = False

    def enqueue_request(self, request: Request) -> bool:
        stage = stage_of(request)
        if stage is Stage.YIELDED and "lead" in request.meta:
            set_stage(request, Stage.SCHEDULED)
            lead = request.meta["lead"]
            is_as_made = _parts_of(request) == _parts_of(self.spider.request_for(lead))
            self.spider.mapper.frontier.schedule(lead, None if is_as_made else request)
        elif stage in (None, Stage.DONE) and request.callback in (None, self.spider.parse):
            if self.spider.ending or not request.url.startswith(WEB):
                logger.warning("%s cannot join the map", request.url)
                return False
            self._added.append(request)
        else:
            return super().enqueue_request(request)
        return True

    def has_pending_requests(self) -> bool:
        self._refill()
        return super().has_pending_requests()

    def window(self, request: Request) -> float:
        # Twice what a host may have, so that a place is filled the moment it is free.
        return 2 * super().window(request)

    def _refill(self) -> None:
        spider = self.spider
        if not spider.has_results() or spider.ending or self.crawler.engine.paused:
            return
        mapper, triage = spider.mapper, spider.triage
        while self._added:
            self._adopt(self._added.pop(0))
        if self._is_drained and not mapper.frontier.backlog:
            return
        for lead in mapper.next_leads(triage.window()):
            self._send(lead)
        self._is_drained = not mapper.frontier.backlog

    def _send(self, lead: Lead) -> None:
        if self.spider.is_watched:
            super().enqueue_request(self._request_for(lead))
        else:
            self.short_way.send(lead)

    def _request_for(self, lead: Lead) -> Request:
        triage = self.spider.triage
        request: Request = triage.mapper.frontier.request_of(lead) or self.spider.request_for(lead)
        request.meta["progress"] = Progress(Stage.SCHEDULED)
        triage.numbered(request)
        return request

    def _adopt(self, request: Request) -> None:
        mapper, url = self.spider.mapper, to_request(normalize(request.url))
        lead = mapper.frontier.known.get(identity(url))
        if lead is None:
            lead = Lead(identity(url), url, mapper.scope.home, 1)
            mapper.frontier.add(lead)
        elif lead.url not in mapper.frontier.unscheduled:
            return
        ours = self.spider.request_for(lead)
        meta = {**ours.meta, **request.meta, "lead": lead}
        handlers = {"callback": ours.callback, "errback": ours.errback, "dont_filter": True}
        mapper.frontier.schedule(lead, request.replace(meta=meta, **handlers))


def _parts_of(request: Request) -> list[object]:
    meta = {name: value for name, value in request.meta.items() if name != "progress"}
    others = (getattr(request, name) for name in request.attributes if name != "meta")
    return [type(request), meta, *others]
