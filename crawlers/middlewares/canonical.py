"""One identity for a URL, for every spider's duplicate filter and redirects."""

import hashlib
import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.pace import redirect_wait
from webweft.crawlers.parsing.headers import redirect_target
from webweft.crawlers.parsing.urls import WEB, identity, normalize, to_request

MAX_HOPS_IN_PLACE = 4


class IdentityFingerprinter:
    """Makes Scrapy's duplicate filter drop a second spelling of a URL, and nothing else."""

    def fingerprint(self, request: Request) -> bytes:
        line = f"{request.method} {_identity_of(request.url)}\n"
        return hashlib.sha1(line.encode() + request.body, usedforsecurity=False).digest()


class CanonicalUrlMiddleware:
    """Follows a redirect to another spelling of the same URL, which would be lost as a duplicate.

    Sites do that to reorder parameters, to drop or add a session, and to set a cookie.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        try:
            target = redirect_target(response)
        except ValueError:
            return response
        if not target or not target.startswith(WEB) or request.method not in ("GET", "HEAD"):
            return response
        hops = request.meta.get("hops_in_place", 0)
        if identity(target) != _identity_of(request.url) or hops >= MAX_HOPS_IN_PLACE:
            return response
        may_change = b"Set-Cookie" in response.headers or redirect_wait(response, time.time())
        if to_request(target) == request.url and not may_change:
            return response  # Nothing would differ the next time.
        self.crawler.stats.inc_value("canonical/hops_in_place")
        meta = {**request.meta, "hops_in_place": hops + 1, "verbatim_url": True}
        return request.replace(url=to_request(target), meta=meta, dont_filter=True)


def _identity_of(url: str) -> str:
    try:
        url = normalize(url)
    except ValueError:
        return url
    return identity(url) if url.startswith(WEB) else url
