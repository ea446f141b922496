"""A column of times, however it is spelled, as seconds since 1970 in UTC."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

import numpy as np
from numpy.typing import NDArray

from webweft.pipelines.inputs.source import INVISIBLE, shown
from webweft.pipelines.inputs.table import Table

# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONE_HOURS = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_NUMERIC_DATE = re.compile(r"(\d\d?)([/.]|-(?=\d\d?-\d{4}))(\d\d?)\2(\d{4}|\d\d)(?!\d),?(.*)")
_COMPACT_DATE = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")
_GROUPED_NUMBER = re.compile(r"\d{1,3}([,.'\s])\d{3}(?:\1\d{3})+(?:(?!\1)[.,]\d+)?")
_DECIMAL_COMMA = re.compile(r"\d{4,},\d+|\d+,(?!\d{3}$)\d+(?:[eE][+-]?\d+)?")
_DOTTED_CLOCK = re.compile(r"(?<=\d)\s+(?:klo |kl\.? )?(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])")
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)\s*(?=[+-]\d)|\(.*\)$")
_LARGEST_SECONDS = 1e11  # The year 5138, or 1973 in milliseconds.
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
# A spreadsheet counts days from 1899-12-30. As Unix times, these would all be on 1 January 1970.
_SERIAL_OF_EPOCH, _SERIALS = 25_569, (30_000, 73_051)  # From 1982 to 2099.
_SURELY_UNIX = 1e8  # 1973.


class UnsettledOrder(ValueError):
    """A date whose day could be its month."""


def parse_times(table: Table, column: str, scale_numbers: bool = True) -> NDArray[np.float64]:
    """A time with no zone is in UTC. An empty cell, where the column allows one, gives NaN.

    A number is Unix time, and its size tells seconds from milli-, micro- and nanoseconds.
    Without `scale_numbers` it is left as it is.
    """
    reader = TimeReader(column, scale_numbers)
    return reader.finish(reader.read(table))


def parse_time(text: str, serials: bool = False) -> float:
    """One time, such as an option's. Raises a ValueError that names the cause.

    With `serials`, a number may be a spreadsheet's count of days.

    >>> parse_time("1970-01-02T01:00+01:00"), parse_time("2 Jan 1970"), parse_time("86400")
    (86400.0, 86400.0, 86400.0)
    """
    reader, text = TimeReader(""), _tidy(text)
    reader.learn_date_order(text)
    seconds = reader.in_seconds(_compact_dates([text]) or [reader.value(text)])
    return float((reader.finish(seconds) if serials else seconds)[0])


class TimeReader:
    """Reads one column in parts, and remembers whether its dates have the day or month first."""

    def __init__(
        self, column: str, scale_numbers: bool = True, parts: Callable[[], Iterable[Table]] = tuple
    ) -> None:
        """`parts` reads the whole table anew, for a date that only a later part settles."""
        self.column = column
        self.scale_numbers = scale_numbers
        self.day_first: bool | None = None
        self._parts = parts
        self._has_early_dates = False

    def read(self, table: Table) -> NDArray[np.float64]:
        texts = table[self.column]
        if dates := _compact_dates(texts):
            return np.array(dates)
        with suppress(ValueError):
            if np.isfinite(numbers := np.fromiter(map(float, texts), float, len(texts))).all():
                return self.in_seconds(numbers)
        with suppress(ValueError):
            moments = map(datetime.fromisoformat, texts)
            times = np.fromiter(map(_seconds, moments), float, len(texts))
            # `fromisoformat` takes the 30 of 14.30 for a fraction of a second.
            past_quarter = times - np.floor(times / 900) * 900  # `%` is many times slower.
            suspects = np.flatnonzero((past_quarter > 0) & (past_quarter < 1))
            if not any(_DOTTED_CLOCK.search(texts[row]) for row in suspects):
                self._has_early_dates |= bool((times < _SURELY_UNIX).any())
                return times
        self._learn_date_order(table)
        values = dict.fromkeys(texts, math.nan)
        for text in filter(None, values):
            try:
                values[text] = self._settled_value(_tidy(text))
            except ValueError as error:
                raise table.error(texts.index(text), f"{self.column} {error}") from None
        return self.in_seconds([values[text] for text in texts])

    def finish(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The whole column. If all its small numbers could be spreadsheet days, they are."""
        small = times[is_small := times < _SURELY_UNIX]
        may_be_days = self.scale_numbers and len(small) and not self._has_early_dates
        if may_be_days and _SERIALS[0] <= small.min() and small.max() < _SERIALS[1]:
            times[is_small] = np.round((small - _SERIAL_OF_EPOCH) * 86_400, 3)
        return times

    def _settled_value(self, text: str) -> float:
        try:
            return self.value(text)
        except UnsettledOrder:
            for part in self._parts():
                self._learn_date_order(part)
                if self.day_first is not None:
                    break
            return self.value(text)

    def _learn_date_order(self, table: Table) -> None:
        texts = table[self.column]
        for text in dict.fromkeys(texts):
            try:
                self.learn_date_order(_tidy(text))
            except ValueError as error:
                raise table.error(texts.index(text), f"{self.column} {error}") from None

    def in_seconds(self, values: NDArray[np.float64] | list[float]) -> NDArray[np.float64]:
        numbers = np.asarray(values, float)
        for _ in range(3 if self.scale_numbers else 0):
            numbers[np.abs(numbers) >= _LARGEST_SECONDS] /= 1000
        return numbers

    def learn_date_order(self, text: str) -> None:
        if date := _NUMERIC_DATE.fullmatch(text):
            first, second = int(date[1]), int(date[3])
            if (first > 12) != (second > 12):
                if self.day_first == (second > 12):
                    cause = "has day and month in another order than before"
                    raise ValueError(f"{shown(text)} {cause}")
                self.day_first = first > 12

    def value(self, text: str) -> float:
        if (number := parse_number(text)) is not None:
            return number
        seconds = self._date(text)
        self._has_early_dates |= seconds < _SURELY_UNIX
        return seconds

    def _date(self, text: str) -> float:
        spelled = _DOTTED_CLOCK.sub(_with_colons, self._year_first(text))
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(spelled))
        try:
            return _seconds(_written_date(spelled))
        except LookupError as zone:
            cause = f"has the unclear zone {zone}: write an offset such as +05:30"
        except (ValueError, ArithmeticError):
            cause = "is not a time: write it as 2024-03-25T14:30:00Z, or in Unix seconds"
        raise ValueError(f"{shown(text)} {cause}")

    def _year_first(self, text: str) -> str:
        if not (date := _NUMERIC_DATE.fullmatch(text)):
            return text
        first, mark, second, year, rest = date.groups()
        day_first = self.day_first
        if day_first is None:
            if mark != "." and int(first) != int(second) and max(int(first), int(second)) <= 12:
                cause = "could have the day or the month first: write it as YYYY-MM-DD"
                raise UnsettledOrder(f"{shown(text)} {cause}")
            day_first = True
        day, month = (first, second) if day_first else (second, first)
        century = "" if len(year) == 4 else "20" if year < "69" else "19"
        return f"{century}{year}-{month:0>2}-{day:0>2}{rest}"


def _tidy(text: str) -> str:
    """Less the marks of a paste, and the apostrophe that keeps a spreadsheet's cell as text."""
    return INVISIBLE.sub("", text).strip().removeprefix("'")


def _with_colons(clock: re.Match[str]) -> str:
    return f" {clock[1]:0>2}:{clock[2]}:{clock[3] or '00'}"


def _seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def parse_number(text: str) -> float | None:
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(grouped[1], "").replace(",", ".")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _compact_dates(texts: list[str]) -> list[float] | None:
    """The times, if every text reads as 20240325 or 20240325143000 does."""
    seconds = []
    for text in texts:
        if not (date := _COMPACT_DATE.fullmatch(text)):
            return None
        try:
            seconds.append(_seconds(datetime.fromisoformat(f"{date[1]}T{date[2] or '00'}")))
        except ValueError:
            return None
    return seconds


def _written_date(text: str) -> datetime:
    from dateutil import parser  # type: ignore[import-untyped]

    if not re.search(r"^\d{4}\D|[^\W\d]{3}", text):
        raise ValueError  # With neither a leading year nor a month's name, any order is a guess.
    text = _NAMED_OFFSET.sub("", text)  # dateutil reads GMT+2 as two hours behind.
    # A part that the text lacks is taken from the default, so it differs between the two.
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone_offset)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
    )
    if one != other or re.match(r"\d{4}\D(1[3-9]|[23]\d)\D", text):  # Year, day, month.
        raise ValueError
    return cast(datetime, one)


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is not None or name is None:
        return offset or 0
    return _ZONE_HOURS[name] * 3600
