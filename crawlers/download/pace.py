"""How hard one host may be pressed. Every decision is handed the time."""

import math
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from scrapy.http import Headers, Response

from webweft.crawlers.parsing.headers import REDIRECT_STATUSES

LEAST_EFFORT = 1 / 8
# Without Retry-After. A 503 may mean that the site is down, which should be found out soon.
LONGEST_GUESSED_REST = {429: 60.0, 503: 2.0}


@dataclass(slots=True)
class Pace:
    concurrency: int
    rate: float  # Requests a second.
    crawl_delay: float = 0
    active: int = 0
    effort: float = 1  # The share of `concurrency` and `rate` in use.
    rest_until: float = -math.inf
    _last_start: float = -math.inf
    _last_eased: float = -math.inf
    _refusals: int = 0
    _usual_latency: float | None = None
    _recent_latency: float = 0

    @property
    def interval(self) -> float:
        """The least time from one request's start to the next."""
        return max(1 / (self.rate * self.effort), self.crawl_delay)

    def has_room(self) -> bool:
        return self.active < math.ceil(self.concurrency * self.effort)

    def wait(self, now: float) -> float:
        """Seconds until the next request may start."""
        return max(self._last_start + self.interval, self.rest_until) - now

    def asked_wait(self, now: float) -> float:
        """The part of the wait that is the host's wish."""
        return max(self._last_start + self.crawl_delay, self.rest_until) - now

    def start(self, now: float) -> None:
        self.active += 1
        self._last_start = now

    def answered(self, now: float, latency: float) -> None:
        self._refusals = 0
        if self._usual_latency is None:
            self._usual_latency = self._recent_latency = latency
        self._usual_latency += (latency - self._usual_latency) / 50
        self._recent_latency += (latency - self._recent_latency) / 4
        if self._recent_latency > max(3 * self._usual_latency, 0.5):
            self.failed(now)
        else:
            self.effort = min(1, self.effort + 1 / 32)

    def failed(self, now: float) -> None:
        # Requests that fail together are one event.
        if now - self._last_eased >= 1:
            self.effort = max(LEAST_EFFORT, self.effort / 2)
            self._last_eased = now

    def refused(self, now: float, status: int, retry_after: float | None) -> None:
        """Rest after a 429 or 503: for as long as it says, or else twice as long each time."""
        self.failed(now)
        if retry_after is None:
            if now < self.rest_until:
                return
            retry_after = min(2.0**self._refusals, LONGEST_GUESSED_REST[status])
            self._refusals = min(self._refusals + 1, 10)
        self.rest_until = max(self.rest_until, now + retry_after)


def retry_after(headers: Headers, now: float) -> float | None:
    """The seconds that Retry-After asks for. A date is read by the server's own clock.

    >>> retry_after(Headers({"Retry-After": "Thu, 01 Jan 1970 00:02:00 GMT"}), now=20)
    100.0
    """
    value = (headers.get(b"Retry-After") or b"").strip()
    if value.replace(b".", b"", 1).isdigit():
        return float(value)
    then = http_date(value)
    if then is None:
        return None
    return max(0.0, then - (http_date(headers.get(b"Date") or b"") or now))


def redirect_wait(response: Response, now: float) -> float:
    """The seconds before a redirect may be followed (RFC 9110, 10.2.3)."""
    return (response.status in REDIRECT_STATUSES and retry_after(response.headers, now)) or 0


def http_date(value: bytes) -> float | None:
    try:
        moment = parsedate_to_datetime(value.decode("latin-1"))
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
