"""A feed's memory, laid out by day and minute for fitting."""

import math

import numpy as np

from webweft.analysis.polling.memory import Memory
from webweft.analysis.polling.policy import DAY
from webweft.analysis.polling.shapes import MINUTES, Entries, Floats, Integers

SHAPE_HALF_LIFE = 28  # Days. A slow feed, whose memory is longer, forgets more slowly.
_EVEN_DAY = np.full(MINUTES, 1 / MINUTES)


def weekday_of(day: Integers) -> Integers:
    """Monday is 0. Days are counted from 1970."""
    return (day + 3) % 7


class Record:
    def __init__(self, memory: Memory, now: float) -> None:
        self._spans = np.array(memory.watched or [(now, now)])
        since, until = self._spans[0, 0], self._spans[-1, 1]
        days = np.arange(int(since - 1) // DAY, int(until) // DAY + 1)
        self._midnights = np.append(days, days[-1] + 1) * DAY
        self.weekdays = weekday_of(days)
        self.ages = np.maximum(until / DAY - days - 1, 0)
        self.half_life = max(SHAPE_HALF_LIFE, len(days) / 2)

        self.minutes = (memory.times.astype(np.int64) - 1) // 60 - days[0] * MINUTES
        self.counts = np.bincount(self.minutes // MINUTES, minlength=len(days))
        self.coverage = self.exposure(_EVEN_DAY)

        minutes, repeats = np.unique(self.minutes, return_counts=True)
        if until - since < 7 * DAY:
            # An hour that was watched once more than the rest must not look busier for it.
            whole_days = int(until - since) // DAY
            kept = minutes >= math.ceil(until / 60) - (days[0] + whole_days) * MINUTES
            minutes, repeats = minutes[kept], repeats[kept]
        day = minutes // MINUTES
        # A batch is more than one entry, but it is only one sighting of a habit.
        weight = np.sqrt(repeats) * 0.5 ** (self.ages[day] / self.half_life)
        self.entries = Entries(
            minutes % MINUTES, day, self.weekdays[day], self.coverage[day] > 0.9, weight
        )

    def exposure(self, shape: Floats) -> Floats:
        """For each day, the share of its entries that are due while the feed was watched."""
        clipped = np.clip(self._spans[:, :, None] - self._midnights[:-1], 0, DAY)
        reached = np.interp(clipped / 60, np.arange(MINUTES + 1), np.append(0, shape.cumsum()))
        return np.asarray((reached[:, 1] - reached[:, 0]).sum(axis=0))
