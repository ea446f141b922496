"""A spider's `-a` arguments: declared once, as a dataclass, then checked and documented from it."""

import math
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, field, fields
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy.settings import BaseSettings

from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.durations import duration as duration
from webweft.pipelines.wording import suggestion

if TYPE_CHECKING:
    from webweft.pipelines.matching.timestamps import Since

T = TypeVar("T")


def argument(parse: Callable[[str], Any], about: str, default: Any = MISSING) -> Any:
    """Declare an argument. One whose default is `()` may be repeated."""
    return field(default=default, metadata={"parse": parse, "about": about})


def as_texts(arguments: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return keyword arguments as the command line would give them.

    >>> as_texts({"resume": True, "exclude": ["a", re.compile("b")], "max_pages": None})
    {'resume': ['true'], 'exclude': ['a', 'b']}
    """
    texts = {name: list(map(as_text, _each(value))) for name, value in arguments.items()}
    return {name: values for name, values in texts.items() if values}


def _each(value: object) -> Iterable[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return value
    return () if value is None else [value]


def as_text(value: object) -> str:
    """Return a Python value as it would be typed on the command line."""
    if isinstance(value, bytes):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter in "imsx" if value.flags & getattr(re, letter.upper()))
        return f"(?{flags}){value.pattern}" if flags else str(value.pattern)
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_arguments(
    schema: type[T], given: Mapping[str, list[str]], spell: Callable[[str], str] = "-a {}".format
) -> T:
    """Parse the texts given for each argument into the dataclass. Raises `BadInput`.

    `spell` turns an argument's name into what the user typed, for messages.
    """
    declared = {item.name: item for item in fields(schema)}  # type: ignore[arg-type]
    for name, item in declared.items():
        if item.default is MISSING and name not in given:
            # An unknown name, such as `url` for `domain`, was probably meant for this one.
            unknown = [each for each in given if each not in declared]
            cause = f"there is no argument {unknown[0]!r}, and " if unknown else ""
            raise BadInput(f"{cause}{spell(name)}=... is required: {item.metadata['about']}")
    return schema(**parse_arguments(schema, given, spell))


def parse_arguments(
    schema: type, given: Mapping[str, list[str]], spell: Callable[[str], str]
) -> dict[str, Any]:
    """Return the value of each argument that is given. Raises `BadInput`."""
    declared = {item.name: item for item in fields(schema)}
    values = {}
    for name, texts in given.items():
        if name not in declared:
            raise BadInput(f"there is no argument {name!r}{suggestion(name, declared)}")
        repeatable = declared[name].default == ()
        if len(texts) > 1 and not repeatable:
            raise BadInput(f"{spell(name)} is given {len(texts)} times, and takes one value")
        try:
            parsed = tuple(map(declared[name].metadata["parse"], texts))
        except ValueError as error:
            raise BadInput(f"{spell(name)}: {error}") from None
        values[name] = parsed if repeatable else parsed[0]
    return values


def describe_arguments(schema: type) -> str:
    """Return the lines of `--help` for a dataclass of arguments."""
    return "\n".join(
        textwrap.fill(
            item.metadata["about"],
            width=96,
            initial_indent=f"  -a {item.name:<14}",
            subsequent_indent=" " * 19,
        )
        for item in fields(schema)
    )


def flag(text: str) -> bool:
    word = text.strip().lower()
    if word in ("true", "yes", "on", "1"):
        return True
    if word in ("false", "no", "off", "0"):
        return False
    raise ValueError(f"{text!r} is neither true nor false")


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.strip().lower() not in choices:
            raise ValueError(f"{text!r} is no choice{suggestion(text, choices)}")
        return text.strip().lower()

    return parse


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise ValueError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse


def positive_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number > 0:
        raise ValueError(f"{text!r} is not a number above 0")
    return number


def time_or_age(text: str) -> "Since":
    from webweft.pipelines.matching.timestamps import Since

    return Since.parse(text)


def duration_setting(settings: BaseSettings, name: str) -> float:
    """Return a setting such as "10s" in seconds. Raises `BadInput`."""
    try:
        return duration(str(settings[name]))
    except ValueError as error:
        raise BadInput(f"{name}: {error}") from None


def pattern(text: str) -> re.Pattern[str]:
    if not text:
        raise ValueError("an empty pattern would match every URL")
    try:
        return re.compile(text)
    except re.error as error:
        hint = ". Write .* for any text, in place of *" if text.startswith("*") else ""
        raise ValueError(f"{text!r} is not a regular expression: {error}{hint}") from None
