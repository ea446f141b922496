"""Polling a recorded history, and measuring how it went."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from webweft.analysis.polling.policy import DAY, Policy, next_midnight
from webweft.analysis.polling.scoring import Times, between, latest, outcomes, score_day
from webweft.analysis.polling.simulation import Training, follow

Schedule = Mapping[str, Times]  # Each feed's polls, in order.


@dataclass(frozen=True)
class Figures:
    polls: int
    mean_delay: float  # Seconds. These three are NaN if nothing was published.
    p95_delay: float
    mean_feed_delay: float
    missed: int
    score: float  # For a feed and a day.


def recorded_days(history: Mapping[str, Times]) -> tuple[float, float]:
    """The midnights before the first time and after the last."""
    ends = [float(times[end]) for times in history.values() if len(times) for end in (0, -1)]
    return min(ends) // DAY * DAY, next_midnight(max(ends))


class Replay:
    def __init__(
        self, history: Mapping[str, Times], start: float, train_days: int, days: int, window: int
    ) -> None:
        """`start` is a midnight. With no training days every feed is kept, and starts cold."""
        self.start, self.end, self.days, self.window = start, start + days * DAY, days, window
        # Days before the record begins are unknown, not quiet.
        self.since = max(start - train_days * DAY, min(recorded_days(history)[0], start))
        self.history = {
            feed: times
            for feed, times in history.items()
            if not train_days or len(between(times, self.since, start))
        }
        self.articles = {
            feed: between(times, start, self.end) for feed, times in self.history.items()
        }

    def polls(self, policy: Policy) -> Iterator[tuple[str, float]]:
        """The planner's polls. It is shown the training days, and what each poll returns."""
        training = Training(self.history, self.since, self.start)
        feeds = list(self.history)
        return follow(feeds, training, self._fetch, policy, self.window, self.start, self.end)

    def schedule(self, polls: Iterable[tuple[str, float]]) -> Schedule:
        by_feed: dict[str, list[float]] = {feed: [] for feed in self.history}
        for feed, time in polls:
            by_feed[feed].append(time)
        return {feed: np.array(times, float) for feed, times in by_feed.items()}

    def with_closing_polls(self, polls: Times) -> Times:
        """With a poll at 23:59:59 on each day."""
        return np.union1d(polls, np.arange(self.start, self.end, DAY) + DAY - 1)

    def measure(self, schedule: Schedule) -> Figures:
        """Delay and misses have a free poll at the end. The score pays for one to end each day."""
        delays, missed, score = [], 0, 0.0
        for feed, articles in self.articles.items():
            waits, captured = outcomes(articles, np.append(schedule[feed], self.end), self.window)
            delays += [waits] if len(waits) else []
            missed += int(np.count_nonzero(~captured))
            polls = self.with_closing_polls(schedule[feed])
            for midnight in range(int(self.start), int(self.end), DAY):
                score += score_day(articles, polls, midnight, self.window).total
        delays = delays or [np.array([np.nan])]
        pooled = np.concatenate(delays)
        return Figures(
            polls=sum(map(len, schedule.values())),
            mean_delay=float(pooled.mean()),
            p95_delay=float(np.percentile(pooled, 95)),
            mean_feed_delay=float(np.mean([waits.mean() for waits in delays])),
            missed=missed,
            score=score / len(self.articles) / self.days,
        )

    def _fetch(self, feed: str, time: float) -> list[float]:
        return latest(self.history[feed], time, self.window)
