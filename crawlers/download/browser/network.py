"""Making a browser's requests through our own downloader."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Callable
from http.client import responses
from typing import Any, NamedTuple

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.browser.rules import CODE
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.fetch import download
from webweft.crawlers.parsing.urls import origin_of

MOST_CACHED_BYTES = 200_000_000
DATA_SECONDS = 10  # A request for data that takes longer is as a rule waiting for news.
# The download handler sets these.
_NOT_SENT = ("user-agent", "accept-encoding", "accept-language", "content-length", "host")
_NOT_PASSED_BACK = (b"Content-Length", b"Transfer-Encoding", b"Alt-Svc", b"Link", b"Refresh")


class PageRequest(NamedTuple):
    kind: str  # Chromium's type of resource.
    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, event: dict[str, Any]) -> "PageRequest":
        """From the protocol's Fetch.requestPaused."""
        request = event["request"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        body = b"".join(
            b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())
        )
        kind = "Prefetch" if "sec-purpose" in headers else event["resourceType"]
        kind = "Image" if headers.get("accept", "").startswith("image/") else kind  # A tab's icon.
        return cls(kind, request["method"], request["url"], headers, body)


class Network:
    """Scripts and styles are fetched once."""

    def __init__(self, crawler: Crawler, is_own_site: Callable[[str], bool]) -> None:
        self.is_own_site = is_own_site
        self._crawler = crawler
        self._code: dict[str, asyncio.Future[Response]] = {}
        self._cached_bytes = 0

    async def reply_to(self, request: PageRequest, **meta: Any) -> Response:
        """Raises one of `NO_REPLY`."""
        if request.kind not in CODE:
            return await self._download(request, download_timeout=DATA_SECONDS, **meta)
        if request.url not in self._code:
            self._code[request.url] = asyncio.ensure_future(self._download_code(request, **meta))
        return await asyncio.shield(self._code[request.url])

    def forget(self) -> None:
        """What was fetched without a session may have been a login form."""
        self._code.clear()

    async def _download_code(self, request: PageRequest, **meta: Any) -> Response:
        reply = await self._download(request, **meta)
        reply.headers[b"Cache-Control"] = b"max-age=86400"  # So the tab keeps it compiled.
        reply.headers.pop(b"Vary", None)
        self._cached_bytes += len(reply.body)
        if self._cached_bytes > MOST_CACHED_BYTES:
            self._code, self._cached_bytes = {}, 0
        return reply

    async def _download(self, request: PageRequest, **meta: Any) -> Response:
        left_out = {*_NOT_SENT, "if-none-match", "if-modified-since"}
        if not credentials_of(self._crawler).shares_session_with(origin_of(request.url)):
            left_out |= {"cookie", "referer"}
        headers = {
            name: value
            for name, value in request.headers.items()
            if name not in left_out and not name.startswith("sec-ch-")
        }
        options = {"method": request.method, "headers": headers, "body": request.body}
        return await download(
            self._crawler, request.url, body_types=None, urgent=True, **options, **meta
        )


def as_fulfilment(reply: Response) -> dict[str, Any]:
    """For the protocol's Fetch.fulfillRequest. The browser then asks us for a redirect's target."""
    headers = [
        {"name": name.decode("latin-1"), "value": value.decode("latin-1")}
        for name, values in reply.headers.items()
        for value in values
        if name not in _NOT_PASSED_BACK
    ]
    body = b64encode(reply.body).decode()
    return {
        "responseCode": reply.status,
        "responsePhrase": responses.get(reply.status, "Unknown"),
        "responseHeaders": headers,
        "body": body,
    }
