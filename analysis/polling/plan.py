"""One feed's polls for the next day, at any price."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from webweft.analysis.polling import scoring
from webweft.analysis.polling.crowd import Crowd
from webweft.analysis.polling.forecast import forecast
from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.placing import (
    Gaps,
    overflow_of,
    place_for_delay,
    place_for_score,
    total_overflow,
)
from webweft.analysis.polling.policy import DAY, Objective, Outlook, Policy, next_midnight
from webweft.analysis.polling.pricing import HIGHEST_PRICE
from webweft.analysis.polling.shapes import Floats

USUAL_WINDOW = 10  # Until a poll shows the feed's own.
_STALE_AFTER = (scoring.FRESH_POINTS - scoring.STALE_POINTS) * scoring.SECONDS_A_POINT // 60


@dataclass(frozen=True)
class Prices:
    """In minutes of one article's delay, or in points."""

    poll: float
    miss: float
    fair_rate: float = 0  # A feed's delay counts as if it had so many more articles a day.


@dataclass(frozen=True)
class Plan:
    polls: Floats  # They reach beyond the day that it is for.
    outlook: Outlook
    seconds_watched: float  # The evidence that it rests on.
    backs_off: bool  # It rests on no rate.


class Draft:
    """A feed's forecast and limits. It is large, so it is kept only while a price is sought."""

    def __init__(
        self, feed: Hashable, memory: Memory, crowd: Crowd, policy: Policy, now: float
    ) -> None:
        self._now, self._midnight, self._objective = now, next_midnight(now), policy.objective
        self._seconds_watched = memory.seconds_watched
        self._first_fetch = [] if memory.polled else [now]
        least, most = policy.gaps(memory.least_wait)
        last = max(min(memory.polled or now, now), now - most)
        self._origin = origin = int(last // 60)
        if self._objective is Objective.SCORE:
            minutes = int(self._midnight // 60) - origin
        else:
            # What is done near the end is biased by the end, so that lies well beyond the day.
            minutes = int(now + DAY + max(1.25 * most, DAY / 3)) // 60 - origin
        expected = forecast(feed, memory, crowd, origin, minutes)
        self._rates, self.daily = expected.rates.astype(np.float32), expected.daily
        self._overflow = overflow_of(memory.window or USUAL_WINDOW, expected.clumping)
        shortest, soonest = math.ceil(least / 60), math.ceil((last + least) / 60) - origin
        latest = max(soonest, int((last + most) // 60) - origin)
        if self._objective is Objective.SCORE and last + most >= self._midnight - 1:
            latest = minutes
        self._gaps = Gaps(
            shortest, max(shortest, int(most // 60)), soonest, latest, int(now // 60) - origin
        )
        self._back_off: Floats | None = None
        if memory.shows_no_rate and self._objective is Objective.DELAY:
            least = min(max(least, DAY / (policy.budget or math.inf)), most)
            self._back_off = _backing_off(last, memory.seconds_watched, least, most, now)

    def polls(self, prices: Prices) -> Floats:
        """The polls from now on, a first fetch among them."""
        weight = 1 + prices.fair_rate / self.daily
        given = self._rates, self._overflow, self._gaps, prices.poll / weight, prices.miss / weight
        if self._objective is Objective.SCORE:
            points = place_for_score(*given, 60 / scoring.SECONDS_A_POINT, _STALE_AFTER)
            times = np.minimum((points + self._origin) * 60.0, self._midnight - 1)
        elif prices.poll >= HIGHEST_PRICE > prices.miss:
            # Nothing is left to spend, so each poll waits as long as it may.
            points = np.arange(self._gaps.first_most, len(self._rates) + 1, self._gaps.most)
            times = (points + self._origin) * 60.0
        elif self._back_off is not None:
            times = self._back_off.copy()
        else:
            times = (place_for_delay(*given) + self._origin) * 60.0
        times[0] = max(times[0], self._now)
        return np.append(self._first_fetch, times) if self._first_fetch else times

    def plan(self, prices: Prices) -> Plan:
        polls = self.polls(prices)
        # The outlook covers the gaps that begin in the next day.
        ends = np.ceil(polls[: np.searchsorted(polls, self._now + DAY) + 1] / 60) - self._origin
        points = np.unique(np.append(0, ends.astype(int)).clip(max=len(self._rates)))
        rates, days = self._rates[: points[-1]].astype(float), points[-1] * 60 / DAY
        waits = np.repeat(points[1:], np.diff(points)) - np.arange(len(rates)) - 0.5
        masses = np.add.reduceat(rates, points[:-1])
        outlook = Outlook(
            articles=self.daily,
            polls=float(len(masses) / days),
            misses=float(total_overflow(self._overflow, masses) / days),
            delay=float(60 * (rates @ waits) / rates.sum()),
            times=polls[polls < self._now + DAY].astype(int).tolist(),
        )
        if backs_off := self._back_off is not None:
            outlook = replace(outlook, articles=0.0, misses=0.0)
        return Plan(polls, outlook, self._seconds_watched, backs_off)


def _backing_off(last: float, quiet: float, least: float, most: float, now: float) -> Floats:
    """Each gap is half as long as the feed has been quiet."""
    times = [last]
    while len(times) < 2 or times[-1] <= now + DAY:
        gap = min(max((quiet + times[-1] - last) / 2, least, 60), max(most, 60))
        times.append(max(times[-1] + gap, now))
    return np.array(times[1:])
