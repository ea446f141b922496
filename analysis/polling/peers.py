"""Other readers' rules, each with one knob, which is turned until it makes a given number of polls.

They keep to the same min and max interval as the planner, and see what it sees.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator

import numpy as np

from webweft.analysis.polling.policy import DAY, Objective, Policy
from webweft.analysis.polling.replay import Replay, Schedule
from webweft.analysis.polling.scoring import between

WEEK = 7 * DAY
NUTCH_DECREASE = 0.2

# From the articles seen so far, how many of them are new, the time, the last interval and the
# knob, to the next interval. A larger knob makes for fewer polls.
Rule = Callable[[list[float], int, float, float, float], float]


def fixed(seen: list[float], new: int, now: float, interval: float, knob: float) -> float:
    return 3600 * knob


def miniflux(seen: list[float], new: int, now: float, interval: float, knob: float) -> float:
    """`entry_frequency`: a week over the week's entries, as their mean spacing gives it, over
    a factor. The knob is one over that factor."""
    count = len(seen) - bisect_left(seen, now - WEEK)
    if count < 2 or seen[-1] == seen[-count]:
        return math.inf
    return knob * WEEK / math.ceil(WEEK * (count - 1) / (seen[-1] - seen[-count]))


def nutch(seen: list[float], new: int, now: float, interval: float, knob: float) -> float:
    """`AdaptiveFetchSchedule` without `sync_delta`: shorter after a change, and longer after none.
    The knob scales the rate of increase."""
    return interval * (1 - NUTCH_DECREASE if new else 1 + NUTCH_DECREASE * knob)


PEERS: dict[str, Rule] = {"fixed interval": fixed, "Miniflux": miniflux, "Nutch": nutch}


def at_polls(rule: Rule, replay: Replay, policy: Policy, polls: int) -> Schedule:
    """The rule's schedule with the number of polls nearest to that wanted."""
    low, high, knob = 1e-4, 1e4, 1.0
    nearest: tuple[float, Schedule] = math.inf, {}
    for attempt in range(20):
        schedule = run_rule(rule, knob, replay, policy)
        made = sum(map(len, schedule.values()))
        nearest = min(nearest, (abs(made - polls), schedule), key=lambda tried: tried[0])
        if nearest[0] <= polls / 500:
            break
        low, high = (knob, high) if made > polls else (low, knob)
        knob *= ((made + 1) / (polls + 1)) ** (1 + attempt / 2)
        if attempt > 4 or not low < knob < high:
            knob = math.sqrt(low * high)
    return nearest[1]


def run_rule(rule: Rule, knob: float, replay: Replay, policy: Policy) -> Schedule:
    schedule = {
        feed: np.fromiter(_polls(rule, knob, replay, policy, feed), float)
        for feed in replay.history
    }
    if policy.objective is Objective.SCORE:
        return {feed: replay.with_closing_polls(polls) for feed, polls in schedule.items()}
    return schedule


def _polls(rule: Rule, knob: float, replay: Replay, policy: Policy, feed: str) -> Iterator[float]:
    now, trained = replay.start, replay.since < replay.start
    past = between(replay.history[feed], replay.since if trained else 0, now)
    seen = (past if trained else past[-replay.window :]).tolist()
    coming, place, new = replay.articles[feed].tolist(), 0, 0
    # The first interval is the feed's mean spacing so far, or an hour.
    interval = min(knob, 1) * (now - seen[0]) / len(seen) if seen else 3600.0
    if not trained:
        yield now
    while True:
        interval = rule(seen, new, now, interval, knob)
        interval = min(max(interval, policy.min_interval), policy.max_interval)
        if (now := now + interval) >= replay.end:
            return
        yield now
        reached = bisect_right(coming, now, place)
        new, place = min(reached - place, replay.window), reached
        seen += coming[reached - new : reached]
