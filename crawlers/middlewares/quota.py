"""Backs off from an API until its quota is renewed, for services that send no Retry-After."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime

from scrapy import Request
from scrapy.http import Headers, Response

from webweft.crawlers.download.pace import host_name
from webweft.crawlers.middlewares.pacing import pacing_of
from webweft.crawlers.parsing.headers import http_date
from webweft.crawlers.parsing.urls import origin_of
from webweft.crawlers.runtime import console
from webweft.pipelines.components import Component

_PREFIXES = ("X-RateLimit", "RateLimit", "X-Rate-Limit")  # Mastodon, Bluesky and X.
_A_YEAR = 365 * 86400


class QuotaMiddleware(Component):
    """Reads the rate-limit headers of responses to requests with `meta["has_quota"]`."""

    def process_response(self, request: Request, response: Response) -> Response:
        if request.meta.get("has_quota"):
            wait = quota_wait(response.status, response.headers, time.time())
            origin = origin_of(request.url)
            pacing_of(self.crawler).back_off(origin, wait)
            if wait >= 5:
                console.say(
                    f"The quota at {host_name(origin)} is used up for the next {wait:,.0f} s."
                )
        return response


def quota_wait(status: int, headers: Headers, now: float) -> float:
    """Return the seconds until a spent quota is renewed, by the server's own clock.

    >>> spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "2001-01-01T00:05:00.000Z"}
    >>> quota_wait(200, Headers({**spent, "Date": "Mon, 01 Jan 2001 00:04:00 GMT"}), now=0)
    60.0
    >>> quota_wait(429, Headers({"x-rate-limit-remaining": "9", "x-rate-limit-reset": "600"}), 0)
    0
    """
    now = http_date(headers.get(b"Date") or b"") or now
    for prefix in _PREFIXES:
        reset = (headers.get(f"{prefix}-Reset") or b"").decode("latin-1")
        remaining = headers.get(f"{prefix}-Remaining")
        # X answers 429 to a monthly cap too, with the headers of a window that is not spent.
        if remaining == b"0" or (status == 429 and remaining is None):
            with suppress(ValueError):
                if math.isfinite(number := float(reset)):  # A Unix time, or seconds from now.
                    return number - now if number > _A_YEAR else number
            with suppress(ValueError):
                moment = datetime.fromisoformat(reset)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now
    return 0
