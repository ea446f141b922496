"""Made-up publication times, around a Monday."""

from datetime import UTC, datetime

import numpy as np

from webweft.analysis.polling.policy import DAY, HOUR

MONDAY = datetime(2024, 3, 4, tzinfo=UTC).timestamp()


def at_random(a_day, days=(-21, 7), seed=0):
    random = np.random.default_rng(seed)
    count = random.poisson(a_day * (days[1] - days[0]))
    return np.sort(np.floor(MONDAY + random.uniform(*days, count) * DAY))


def daily_at(*hours, days=(-21, 7)):
    return np.array([MONDAY + day * DAY + hour * HOUR for day in range(*days) for hour in hours])


def mixed(seed=0):
    busy = at_random(150, seed=seed)
    return {
        "office": busy[(busy % DAY >= 9 * HOUR) & (busy % DAY < 17 * HOUR)],
        "steady": at_random(12, seed=seed + 1),
        "digest": daily_at(6.5),
        "slow": at_random(0.4, seed=seed + 2),
        "batch": np.repeat(daily_at(20), 12),
    }


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def write_history(path, history):
    rows = (f"{feed},{iso(time)}\n" for feed, times in history.items() for time in times)
    path.write_text("feed_id,published\n" + "".join(rows))
    return path
