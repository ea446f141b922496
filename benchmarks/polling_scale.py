"""The time to plan a day for 10,000 feeds: the news feeds over and over, each with eight weeks
of history, and each copy in a time zone of its own.

    WEBWEFT_TEST_DATA=... python -m benchmarks.polling_scale
"""

import resource
import time
from itertools import cycle

from benchmarks.measure import print_header, print_row
from benchmarks.polling import AT_24, recorded
from webweft.analysis.polling.planner import Planner
from webweft.analysis.polling.policy import DAY, Policy
from webweft.analysis.polling.scoring import Times
from webweft.pipelines.inputs.history import parse_day

FEEDS = 10_000


def seconds_to_plan(history: list[Times], policy: Policy, feeds: int) -> float:
    now, planner = parse_day("2023-06-12"), Planner[int](policy)
    for feed, times in zip(range(feeds), cycle(history)):
        planner.add(feed)
        planner.learn(feed, times + feed // len(history) * 1740, now - 56 * DAY, now)
        planner.skip_first_fetch(feed, now, window=10)
    started = time.perf_counter()
    planner.replan(now)
    for feed in range(feeds):
        planner.next_poll(feed, now)
    return time.perf_counter() - started


def main() -> None:
    history = list(recorded("news.csv").values())
    seconds_to_plan(history, Policy(), 1)  # The kernels are compiled, or loaded, once.
    print_header("Settings", "Seconds", "Peak MB so far")
    for name, policy in ("defaults", Policy()), ("budget 24, 5m to 24h", AT_24):
        seconds = seconds_to_plan(history, policy, FEEDS)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        print_row(name, f"{seconds:.1f}", f"{peak:.0f}")


if __name__ == "__main__":
    main()
