"""The feed poller's errand: one poll, from its first request to a parsed feed."""

import time
from dataclasses import asdict
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.cluster.task import Errand
from webweft.crawlers.feeds.address import Address
from webweft.crawlers.feeds.caching import Caching
from webweft.crawlers.feeds.fetching import Answer, Ask, Failure, Fetcher
from webweft.crawlers.parsing.feeds.document import Document
from webweft.crawlers.parsing.urls import origin_of
from webweft.pipelines.store.feeds.state import Fault

POLLS_EACH_MEMBER = 64


def task_for(ask: Ask) -> Any:
    assert not ask.address.has_secret
    return [ask.address.url, ask.validators, ask.known_body, ask.may_be_page, ask.keep_alive]


class PollErrand(Errand[Answer | Failure]):
    def __init__(self, crawler: Crawler, facts: dict[str, Any]) -> None:
        super().__init__(crawler, facts)
        self.fetcher = Fetcher(crawler)
        crawler.signals.connect(self.fetcher.close, signals.spider_closed)

    def at_once(self) -> int:
        return POLLS_EACH_MEMBER

    def request(self, task: Any) -> Request:
        ask = _ask_of(task)
        request = self.fetcher.request(ask.address, ask)
        request.meta["handle_httpstatus_all"] = True
        return request

    async def run(self, task: Any, response: Response) -> Answer | Failure | None:
        result = await self.fetcher.poll(_ask_of(task), response)
        if isinstance(result, Answer):
            return None if result.address.has_secret else result  # It may have moved to such a URL.
        return None if result.may_be_ours else result

    def pack(self, result: Answer | Failure) -> Any:
        if isinstance(result, Failure):
            return {"fault": result.fault, "reason": result.reason, "origin": str(result.origin)}
        return {
            "url": result.address.url,
            "caching": asdict(result.caching),
            "body": result.body,
            "document": result.document and result.document.to_plain(),
            "page": result.page,
        }

    def unpack(self, packed: Any) -> Answer | Failure:
        now = time.time()  # The store keeps the coordinator's time, whatever a worker's clock says.
        if "fault" in packed:
            return Failure(
                now, Fault(packed["fault"]), packed["reason"], origin_of(packed["origin"])
            )
        return Answer(
            now,
            Address(packed["url"]),
            Caching(**packed["caching"]),
            packed["body"],
            packed["document"] and Document.from_plain(packed["document"]),
            packed["page"],
        )


def _ask_of(task: Any) -> Ask:
    return Ask(Address(task[0]), *task[1:])
