"""How many entries a feed is expected to publish in each minute to come.

    rate(day, minute) = level * factor(weekday) * shape(weekday, minute)

Each estimate is a gamma-Poisson posterior mean, (seen + belief) / (expected + belief), which leans
on a broader estimate while entries are few. The last few days' level leans on the long run's. A
weekday's factor leans on that of its kind of day, and that on the other feeds'.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from webweft.analysis.polling.crowd import Crowd
from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.policy import DAY
from webweft.analysis.polling.record import Record, weekday_of
from webweft.analysis.polling.shapes import MINUTES, Floats, Shape

RECENT_HALF_LIFE = 4  # Days.
# How many entries each broader estimate counts for.
LONG_RUN_BELIEF, KIND_OF_DAY_BELIEF, CROWD_BELIEF = 2, 4, 1.5
FIRST_GUESS = 30 * 60  # Seconds to an entry, for a feed of which nothing is known.
_WEEKEND = np.arange(7) // 5


@dataclass(frozen=True)
class Forecast:
    rates: Floats  # Entries in each minute.
    daily: float  # Entries a day, over a week.
    clumping: float  # The variance of a count over its mean: 1 if entries come one by one.


def forecast(feed: Hashable, memory: Memory, crowd: Crowd, first: int, minutes: int) -> Forecast:
    """From the minute `first` on, counted from 1970."""
    record = Record(memory, first * 60)
    shape = Shape(record.entries, crowd.shape_for(feed, record.entries))
    weekdays = weekday_of(np.arange(first // MINUTES, (first + minutes - 1) // MINUTES + 1))
    shapes = {weekday: shape.on(weekday) for weekday in set(weekdays.tolist())}
    usual = sum(shapes.values(), np.full(MINUTES, 1 / MINUTES)) / (len(shapes) + 1)
    # A feed that has never answered must not keep a new feed's share of the budget.
    failing_for = 0 if memory.watched else max(memory.polled - memory.first_polled, 0)
    levels = _levels(record, record.exposure(usual), crowd.week, FIRST_GUESS + failing_for)

    whole_days = np.concatenate([shapes[weekday] * levels[weekday] for weekday in weekdays])
    rates = whole_days[first % MINUTES :][:minutes]
    # A miss shows a pace that the level is too slow to take up.
    rates = np.maximum(rates, 60 * memory.surge(np.arange(first, first + minutes) * 60))
    return Forecast(rates, float(levels.mean()), _clumping(record, levels, usual))


def _levels(record: Record, exposure: Floats, crowd_week: Floats, first_guess: float) -> Floats:
    """The entries expected on each weekday."""
    fading = 0.5 ** (record.ages / (2 * record.half_life))
    seen = np.bincount(record.weekdays, record.counts * fading, 7)
    watched = np.bincount(record.weekdays, exposure * fading, 7)

    def long_run(factors: Floats) -> float:
        return float((seen.sum() + 1) / (watched @ factors + first_guess / DAY))

    expected = watched * crowd_week * long_run(crowd_week)
    kinds = (np.bincount(_WEEKEND, seen) + CROWD_BELIEF) / (
        np.bincount(_WEEKEND, expected) + CROWD_BELIEF
    )
    own = (seen + KIND_OF_DAY_BELIEF) / (expected * kinds[_WEEKEND] + KIND_OF_DAY_BELIEF)
    factors = crowd_week * kinds[_WEEKEND] * own

    fading = 0.5 ** (record.ages / RECENT_HALF_LIFE)
    days = (exposure * factors[record.weekdays]) @ fading + LONG_RUN_BELIEF / long_run(factors)
    return np.asarray(factors * (record.counts @ fading + LONG_RUN_BELIEF) / days)


def _clumping(record: Record, levels: Floats, shape: Floats) -> float:
    """One, plus how many more companions an entry has in its half hour than chance would give."""
    slots, counts = np.unique(record.minutes // 30, return_counts=True)
    by_chance = levels[record.weekdays[slots // 48]] * shape.reshape(48, 30).sum(axis=1)[slots % 48]
    return 1 + max(float(counts @ (counts - 1 - by_chance)) / (len(record.minutes) + 1), 0)
