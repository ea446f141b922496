"""When a digest is due: at the end of a fixed period, or at a local time of day."""

import re
import time
from datetime import UTC, datetime, timedelta
from datetime import time as time_of_day
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

from webweft.analysis.polling.policy import DAY

_CLOCK_DRIFT = 60
_A_MONDAY = 4 * DAY  # In Unix time. Periods are counted from it.
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LOCAL_TIME = re.compile(r"(?:([A-Za-z]{3,})\s+)?([01]?\d|2[0-3]):([0-5]\d)\s+(\S+)")


class LocalTime(NamedTuple):
    """A time on the clocks of one zone, and perhaps a day of the week."""

    time: time_of_day
    zone: ZoneInfo
    weekday: int | None = None  # 0 is Monday.

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a time such as `07:30 Europe/Berlin` or `Fri 16:00 UTC`."""
        if not (found := _LOCAL_TIME.fullmatch(text)):
            raise ValueError(f"{text!r} is not a time with its zone, such as 07:30 Europe/Berlin")
        day, hour, minute, zone = found.groups()
        weekdays = [n for n, name in enumerate(_WEEKDAYS) if day and name.startswith(day.lower())]
        if day and not weekdays:
            raise ValueError(f"{day!r} is not a day of the week, such as Mon")
        return cls(time_of_day(int(hour), int(minute)), _zone(zone), min(weekdays, default=None))

    def next_after(self, moment: float, days: int) -> float:
        """Return the first time after a moment, on one day in every `days`.

        A time that the clocks skip comes an hour later, and one that they repeat counts once.
        """
        day = datetime.fromtimestamp(moment, self.zone).date() - timedelta(1)
        since_a_monday = day.toordinal() - datetime.fromtimestamp(_A_MONDAY, UTC).toordinal()
        day += timedelta(((self.weekday or 0) - since_a_monday) % days)
        while (due := datetime.combine(day, self.time, self.zone).timestamp()) <= moment:
            day += timedelta(days)
        return due


def period_of(every: float | None, at: LocalTime | None) -> float | None:
    """Return the seconds between digests. A time of day implies a day, and a weekday a week."""
    if not at:
        return every
    days = 1 if at.weekday is None else 7
    if every and (every % (days * DAY) or every > 366 * DAY):
        raise ValueError(f"with this `at`, every must be a multiple of {days}d, up to a year")
    return every or days * DAY


def due_at(since: float, every: float | None, at: LocalTime | None = None) -> float:
    """Return when an alert that was queued at `since` is due, or 0 if it is due at once.

    The times are fixed, so a run that comes early or late shifts none.

    >>> [due_at(9 * 3600, every) / 3600 for every in (None, 6 * 3600, 86400, 7 * 86400)]
    [0.0, 12.0, 24.0, 96.0]
    >>> due_at(9 * 3600, 86400, LocalTime.parse("07:30 Europe/Berlin")) / 3600
    30.5
    """
    if not every:
        return 0
    if since > (now := time.time()) + _CLOCK_DRIFT:
        # The clock was ahead. The real period may be over, so take the last one that is.
        since = now - _CLOCK_DRIFT - every
    if at:
        return at.next_after(since, int(every // DAY))
    return _A_MONDAY + ((since - _A_MONDAY) // every + 1) * every


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        ending = f"/{name.lower()}"
        like = sorted(zone for zone in available_timezones() if f"/{zone.lower()}".endswith(ending))
        example = like[0] if like else "Europe/Berlin"
        raise ValueError(f"{name!r} is not a time zone, such as {example}") from None
