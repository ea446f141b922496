"""The downloader middleware that has a member of the cluster make a request."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.cluster.connection import check_redis
from webweft.crawlers.cluster.tasks import HandedBack
from webweft.crawlers.middlewares.retry import FIRST_PAUSE
from webweft.pipelines.components import Component


class ClusterMiddleware(Component):
    """Awaits `meta["delegate"]()`. The reply has no body, and `meta["result"]` is what was read."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        check_redis(crawler.settings)

    async def process_request(self, request: Request) -> Response | None:
        if not (delegate := request.meta.pop("delegate", None)):
            return None
        result = await delegate()
        if not isinstance(result, HandedBack):
            request.meta["result"] = result
            return Response(request.url, getattr(result, "status", 200), flags=["cluster"])
        note_first_try(request, result)
        return None


def note_first_try(request: Request, tried: HandedBack) -> Request:
    if tried.fetch_seconds is not None:
        request.meta.update(fetch_seconds=tried.fetch_seconds, retry_times=1, urgent=True)
        request.meta["delay"] = FIRST_PAUSE * ("dont_retry" not in request.meta)
    return request
