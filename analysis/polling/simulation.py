"""The planner at work on feeds whose entries are bare times, on a clock that only it moves."""

import heapq
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from webweft.analysis.polling.planner import Planner
from webweft.analysis.polling.policy import Policy, Poll, Stamp
from webweft.analysis.polling.scoring import Times, between

# A feed's latest times as of a moment, or None if it cannot be polled and is to be given up.
Fetch = Callable[[str, float], Sequence[float] | None]


@dataclass(frozen=True)
class Training:
    """A full record of some feeds, from `since` up to `until`. Any other times are ignored."""

    times: Mapping[str, Times]
    since: float
    until: float


def follow(
    feeds: Sequence[str],
    training: Training,
    fetch: Fetch,
    policy: Policy,
    window: int,
    start: float,
    end: float,
) -> Iterator[tuple[str, float]]:
    """Poll from `start` up to `end`, yielding each poll just before it is made, in order of time.

    A feed with no training starts from a first fetch.
    """
    planner = Planner[str](policy)
    known_until: dict[str, float | None] = dict.fromkeys(feeds)
    for feed in feeds:
        planner.add(feed)
        if feed in training.times and training.since < training.until:
            known_until[feed] = until = math.nextafter(training.until, 0)
            times = between(training.times[feed], training.since, training.until)
            planner.learn(feed, times, training.since, until)
            planner.skip_first_fetch(feed, start - 1, window)

    now, due = start, list[tuple[float, str]]()
    while known_until:
        if not due or planner.replan_at <= due[0][0]:
            if (now := max(now, planner.replan_at)) >= end:
                return
            planner.replan(now)
            due = sorted((planner.next_poll(feed, now), feed) for feed in known_until)
            continue
        now, feed = heapq.heappop(due)
        if now >= end:
            return
        yield feed, now
        if (shown := fetch(feed, now)) is None:
            planner.remove(feed)
            del known_until[feed]
            continue
        known, known_until[feed] = known_until[feed], now
        new = [Stamp(time) for time in shown if known is None or time > known]
        planner.observe(feed, Poll(now, new, window, known is not None and len(new) >= window))
        heapq.heappush(due, (planner.next_poll(feed, now), feed))
