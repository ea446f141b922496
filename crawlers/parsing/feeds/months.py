"""Dates in a site's own language. The names are CLDR's, through Babel."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

_ENGLISH = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_LANGUAGES = (
    "af ar be bg bs ca cs cy da de de_AT el en es et eu fi fr ga gl he hi hr hu id is it ja ko lt"
    " lv mk ms nb nl pl pt ro ru sk sl sq sr sr_Latn sv sw tr uk vi zh"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:\.|er|º)?", r"(?P<year>\d{4})(?!\d)"
_ORDERS = (
    re.compile(rf"(?<!\d){_DAY}[ -]+(?:de |d\W)?(?P<month>.+?),?[ -]+(?:del? )?{_YEAR}"),
    re.compile(rf"(?P<month>[^\s\d,]+) +{_DAY},? +{_YEAR}"),
    re.compile(rf"{_YEAR}\.? +(?P<month>[^\s\d]+) +{_DAY}"),
)
_CLOCK = re.compile(r"(\d\d?)[:h.](\d\d(?::\d\d)?)(?: ?(?:Uhr|uur|h)\b)?(.*)")

Meanings = dict[str, set[tuple[str, int]]]  # Of a name: each language that has it, and its number.


def in_english(text: str) -> str:
    """Raises a ValueError if it has no month, or one that could be two.

    >>> in_english("mardi 1er déc. 2026 à 10h00 +0100")
    '1 Dec 2026 10:00 +0100'
    """
    text = " ".join(text.split())
    for date in filter(None, (order.search(text) for order in _ORDERS)):
        months, weekdays = _names()
        meanings = months.get(_bare(date["month"]), set())
        # "lip" is July in Polish and June in Croatian. The weekday tells which this is.
        languages = {language for language, _ in weekdays.get(_bare(text[: date.start()]), ())}
        numbers = {number for language, number in meanings if language in languages}
        if len(numbers := numbers or {number for _, number in meanings}) == 1:
            clock = _CLOCK.search(text, date.end())
            time = f" {clock[1]}:{clock[2]}{clock[3]}" if clock else ""
            return f"{date['day']} {_ENGLISH.split()[numbers.pop() - 1]} {date['year']}{time}"
    raise ValueError(text)


@cache
def _names() -> tuple[Meanings, Meanings]:
    from babel import Locale  # Slow to load, and seldom needed.

    months: Meanings = defaultdict(set, mrz={("de", 3)})  # As Windows and Java write it.
    weekdays: Meanings = defaultdict(set)
    for language in _LANGUAGES.split():
        locale = Locale.parse(language)
        for found, table in ((months, locale.months), (weekdays, locale.days)):
            for use in ("format", "stand-alone"):
                for width in ("abbreviated", "wide"):
                    for number, name in table[use][width].items():
                        bare = _bare(re.sub("^d(?:e |\u2019)", "", name))
                        # Systems cut a name short in different places.
                        for end in range(3, len(bare)) if bare.isalpha() else ():
                            found[bare[:end]].add((language, number))
                        found[bare].add((language, number))
    return months, weekdays


def _bare(name: str) -> str:
    """Without case, accents or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))
