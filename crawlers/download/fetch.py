"""Awaiting a reply, for code that reads better in a straight line than in callbacks."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import Disallowed
from webweft.crawlers.parsing.headers import redirect_target
from webweft.crawlers.parsing.urls import WEB, to_request


def build_request(
    url: str,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    **meta: Any,
) -> Request:
    """A request for the URL as it is, whose redirects are left to the caller."""
    meta = {"verbatim_url": True, "dont_redirect": True, **meta}
    return Request(url, method=method, headers=headers, body=body, meta=meta)


async def fetch(crawler: Crawler, url: str, **options: Any) -> Response:
    """Get one reply, with all the usual manners. Raises one of `NO_REPLY` if none comes."""
    return await crawler.engine.download_async(build_request(url, **options))


async def follow(
    crawler: Crawler, url: str, allows: Callable[[str], bool] | None = None, **options: Any
) -> AsyncIterator[Response]:
    """Each reply along a chain of redirects. The last is a redirect if it leads nowhere."""
    for _ in range(crawler.settings.getint("REDIRECT_MAX_TIMES") + 1):
        response = await fetch(crawler, url, **options)
        yield response
        try:
            target = redirect_target(response)
        except ValueError:
            return
        if not target or not target.startswith(WEB):
            return
        url = to_request(target)
        if allows and not allows(url):
            raise Disallowed(f"it redirects to {url}, which is not to be requested")
