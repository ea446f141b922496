"""Where a feed's polls go, given its rates and the price of a poll: a dynamic program.

Point j is the end of minute j of the forecast, and point 0 the last poll. With mass(i, j) entries
expected between two polls, the cheapest way on from a poll at i is

    best(i) = min over j of  price + wait(i, j) + miss_price * overflow(mass(i, j)) + best(j)

`wait` is the minutes that those entries wait, or the points that they lose by it. For minutes the
cost is Monge, so that of two choices of j the nearer wins for all i up to some turning point, and
a queue of such choices solves it in O(n log n): Hirschberg and Larmore, "The Least Weight
Subsequence Problem", SIAM Journal on Computing 16, 1987. Lost points level off, which is not Monge,
so there every j is tried.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webweft.analysis.compiling import approximate
from webweft.analysis.polling.shapes import Floats, Integers

Rates = NDArray[np.float32]

LEVEL_DOUBT = 1 / 8  # The variance of a day's level, as a share of its square.
_TABLE_STEPS, _TABLE_WINDOWS = 96, 3


class Overflow(NamedTuple):
    """E[max(0, X - window)] by the mean of X, as a table to interpolate."""

    table: Floats
    steps_an_entry: float


class Gaps(NamedTuple):
    """The limits on a feed's polls, in points."""

    least: int
    most: int
    first_least: int  # These two are for the first poll, since the last was not quite at point 0.
    first_most: int
    now: int  # A poll that belongs before this is made at this.


def overflow_of(window: int, clumping: float) -> Overflow:
    """X is negative binomial, with variance clumping * mean + LEVEL_DOUBT * mean**2.

    >>> overflow_of(10, 1.0).table[[16, 32, 64]].round(2).tolist()  # Means of 5, 10 and 20.
    [0.1, 1.87, 10.23]
    """
    steps_an_entry = _TABLE_STEPS / (_TABLE_WINDOWS * window)
    return Overflow(_overflow_table(window, clumping, steps_an_entry), steps_an_entry)


@approximate
def _overflow_table(window: int, clumping: float, steps_an_entry: float) -> Floats:
    table = np.zeros(_TABLE_STEPS + 1)
    for step in range(1, len(table)):
        mean = step / steps_an_entry
        success = 1 / (clumping + LEVEL_DOUBT * mean)
        size = mean * success / (1 - success)
        chance, room = success**size, 0.0
        for count in range(window):
            room += chance * (window - count)
            chance *= (count + size) / (count + 1) * (1 - success)
        table[step] = max(mean - window + room, 0.0)
    return table


@approximate
def _lost(table: Floats, place: float) -> float:
    step = min(int(place), _TABLE_STEPS - 1)
    return float(table[step] + (place - step) * (table[step + 1] - table[step]))


@approximate
def total_overflow(overflow: Overflow, masses: Floats) -> float:
    total = 0.0
    for mass in masses:
        total += _lost(overflow.table, mass * overflow.steps_an_entry)
    return total


@approximate
def _running_sums(rates: Rates) -> tuple[Floats, Floats]:
    mass, moment = np.zeros(len(rates) + 1), np.zeros(len(rates) + 1)
    for point in range(1, len(mass)):
        mass[point] = mass[point - 1] + rates[point - 1]
        moment[point] = moment[point - 1] + rates[point - 1] * float(point)
    return mass, moment


@approximate
def _follow(following: Integers, first: int, now: int) -> Integers:
    points, count, point = np.empty(len(following), np.int64), 0, max(first, now)
    while point < len(following) - 1:
        points[count], count, point = point, count + 1, following[point]
    points[count] = len(following) - 1
    return points[: count + 1]


@approximate
def place_for_delay(
    rates: Rates, overflow: Overflow, gaps: Gaps, price: float, miss_price: float
) -> Integers:
    """The points to poll at. The last is the forecast's end, which stands for all that is later."""
    mass, moment = _running_sums(rates)
    end, table, steps_an_entry = len(rates), overflow.table, overflow.steps_an_entry
    best, following = np.zeros(end + 1), np.full(end + 1, end)

    def onward(start: int, poll: int) -> float:
        since, until = np.uint64(start), np.uint64(poll)  # A signed index is checked at each use.
        between = mass[until] - mass[since]
        lost = _lost(table, between * steps_an_entry)
        return float(
            poll * between - moment[until] + moment[since] + miss_price * lost + best[until]
        )

    # choices[n] is the best next poll for the starts from tops[n] down to tops[n + 1] + 1.
    choices, tops = np.empty(end + 1, np.int64), np.empty(end + 1, np.int64)
    head = tail = 0
    for start in range(end - 1, 0, -1):
        new, top = start + gaps.least, start
        if new > end:
            best[start] = onward(start, end)
            continue
        while tail > head:
            old, top = choices[tail - 1], min(tops[tail - 1], start)
            if old - top <= gaps.most and onward(top, new) > onward(top, old):
                # The turning point is most often just below the last, so the search gallops.
                wins, loses, stride = max(old - gaps.most - 1, 0), top, 1
                while loses - wins > 1:
                    middle, stride = max((wins + loses) // 2, loses - stride), stride * 2
                    if onward(middle, new) <= onward(middle, old):
                        wins = middle
                    else:
                        loses = middle
                top = wins
                break
            tail -= 1
        if top > 0:
            choices[tail], tops[tail], tail = new, top, tail + 1
        while tail - head > 1 and tops[head + 1] >= start:
            head += 1
        following[start] = choices[head]
        best[start] = onward(start, choices[head]) + price

    first = gaps.first_least
    for poll in range(first + 1, gaps.first_most + 1):
        if onward(0, poll) < onward(0, first):
            first = poll
    return _follow(following, first, gaps.now)


@approximate
def place_for_score(
    rates: Rates,
    overflow: Overflow,
    gaps: Gaps,
    price: float,
    miss_price: float,
    points_a_minute: float,
    stale_after: int,
) -> Integers:
    """The points to poll at. The last is the forecast's end, and is a second short of it."""
    mass, moment = _running_sums(rates)
    end, table, steps_an_entry = len(rates), overflow.table, overflow.steps_an_entry
    best, following = np.full(end + 1, 1e30), np.full(end + 1, end)
    best[end] = 0
    for poll in range(end, 0, -1):
        least = gaps.least + (poll == end)
        for start in range(poll - 1, max(poll - gaps.most - 2, -1), -1):
            if start:
                allowed = least <= poll - start <= gaps.most
            else:
                allowed = gaps.first_least <= poll <= gaps.first_most
            fresh = max(start, poll - stale_after)
            wait = poll * (mass[poll] - mass[fresh]) - moment[poll] + moment[fresh]
            wait += stale_after * (mass[fresh] - mass[start])
            cost = price + points_a_minute * wait + best[poll]
            if allowed and cost < best[start]:
                cost += miss_price * _lost(table, (mass[poll] - mass[start]) * steps_an_entry)
                if cost < best[start]:
                    best[start], following[start] = cost, poll
    return _follow(following, following[0], gaps.now)
