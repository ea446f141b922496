"""How fast requests may go to one host. Every decision is handed the time."""

import math
from dataclasses import dataclass

from webweft.crawlers.parsing.urls import Origin
from webweft.pipelines.addresses import is_loopback

POLITE_CONCURRENCY = 4
POLITE_RATE = 10.0
LOOPBACK_CONCURRENCY = 32
MIN_EFFORT = 1 / 8
# Without Retry-After. A 503 may mean that the site is down, which should be found out soon.
MAX_GUESSED_BACKOFF = {429: 60.0, 503: 2.0}


@dataclass(slots=True)
class Pace:
    """A host's limits. We use half as much of them after a failure, and recover step by step."""

    concurrency: int
    rate: float  # Requests a second.
    crawl_delay: float = 0
    active: int = 0
    effort: float = 1  # The share of `concurrency` and `rate` in use.
    backoff_until: float = -math.inf
    _last_start: float = -math.inf
    _last_slowdown: float = -math.inf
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
        """Return the seconds until the next request may start."""
        return max(self._last_start + self.interval, self.backoff_until) - now

    def asked_wait(self, now: float) -> float:
        """Return the part of the wait that the host asked for, by Crawl-delay or a back-off."""
        return max(self._last_start + self.crawl_delay, self.backoff_until) - now

    def start(self, now: float) -> None:
        self.active += 1
        self._last_start = now

    def answered(self, now: float, latency: float) -> None:
        """Record a response. A latency far above the usual counts as a failure."""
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
        if now - self._last_slowdown >= 1:
            self.effort = max(MIN_EFFORT, self.effort / 2)
            self._last_slowdown = now

    def refused(self, now: float, status: int, retry_after: float | None) -> None:
        """Back off after a 429 or 503: for as long as it says, or else twice as long each time."""
        self.failed(now)
        if retry_after is None:
            if now < self.backoff_until:
                return
            retry_after = min(2.0**self._refusals, MAX_GUESSED_BACKOFF[status])
            self._refusals = min(self._refusals + 1, 10)
        self.backoff_until = max(self.backoff_until, now + retry_after)


def limits_for(host: str, concurrency: int | None, rate: float | None) -> tuple[int, float]:
    """Return a host's concurrency and rate: what the user asked for, or else the default."""
    if is_loopback(host):
        return concurrency or LOOPBACK_CONCURRENCY, rate or math.inf
    return concurrency or POLITE_CONCURRENCY, rate or POLITE_RATE


def host_name(origin: Origin) -> str:
    """Return the name that an origin is paced under. On loopback each port is its own server."""
    return f"{origin.host}:{origin.port}" if is_loopback(origin.host) else origin.host
