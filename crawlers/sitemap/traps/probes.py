"""Telling an endless run of URLs from a long one: ask for a member that no real site has."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_NUMBER = re.compile(r"(\d+)")
_WORD = re.compile(r"([A-Za-z0-9]+)")
_YEAR = re.compile(r"(?<!\d)(?:19|20|21)\d\d(?=(?:(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?(?!\d))")
_SCRAMBLE = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyz", "7418529630dafbecnrtpgzhmwjxkvioslqyu"
)


@dataclass(frozen=True)
class Probe:
    path: str
    goes_on: Callable[[Sequence[str]], bool]
    """Whether the unknown paths of the same shape on the probed page carry the run on."""
    fallback: "Probe | None" = None
    """To try if the server fails on this one, as a calendar does on a month it cannot hold."""


def probes_for(paths: Sequence[str], links_each: int) -> list[Probe]:
    """Probes for a run of paths, oldest first, whose pages have that many links to each other.

    >>> [probe.path for probe in probes_for(["/p/10", "/p/20", "/p/30"], 1)]
    ['/p/100000030']
    >>> probes_for(["/cal/2031/12", "/cal/2032/01"], 2)[0].path
    '/cal/2432/01'
    """
    # The calendar repeats every 400 years, so a date stays valid. A timeline ends today.
    found = [*(_far_year(paths, links_each, step) for step in (400, -400)), _far_number(paths)]
    return [probe for probe in found if probe] or _made_up(paths, links_each)


def _far_year(paths: Sequence[str], links_each: int, step: int) -> Probe | None:
    last = paths[-1]
    year = _YEAR.search(last)
    if not year or not all(map(_YEAR.search, paths)):
        return None
    if _NUMBER.findall(last) == [year[0]] and not re.search(r"year|cal", last, re.IGNORECASE):
        return None  # Page 2031 of 5,000 is no date.
    far = int(year[0]) + step
    years = re.compile(f"(?<!\\d)({far - 1}|{far}|{far + 1})")
    path = last[: year.start()] + str(far) + last[year.end() :]

    def date_in(link: str) -> tuple[str, ...]:
        """The year, then the numbers after it, or those before it backwards."""
        before, found, after = years.split(link, maxsplit=1)
        numbers = _NUMBER.findall(after) + _NUMBER.findall(before)[::-1]
        return found, *(number.zfill(20) for number in numbers)

    def goes_on(links: Sequence[str]) -> bool:
        dates = map(date_in, filter(years.search, links))
        # Any day before an archive's first may link to the next, towards the real ones.
        return len(links) >= links_each and any(step > 0 or d <= date_in(path) for d in dates)

    return Probe(path, goes_on)


def _far_number(paths: Sequence[str]) -> Probe | None:
    first, last = _NUMBER.split(paths[0]), _NUMBER.split(paths[-1])
    if first[::2] != last[::2] or first == last or max(map(len, first[1::2] + last[1::2])) > 20:
        return None
    place = max(range(1, len(last), 2), key=lambda index: abs(int(last[index]) - int(first[index])))
    step = max(1, abs(int(last[place]) - int(first[place])) // (len(paths) - 1))

    def ahead(steps: int, fallback: Probe | None = None) -> Probe:
        far = int(last[place]) + step * steps
        # A link back proves nothing: a page past the end of a list often has one.
        return Probe(
            "".join([*last[:place], str(far), *last[place + 1 :]]),
            lambda links: any(
                len(parts) == len(last) and len(parts[place]) < 99 and int(parts[place]) > far
                for parts in map(_NUMBER.split, links)
            ),
            fallback,
        )

    return ahead(10_000_000, fallback=ahead(20_000))


def _made_up(paths: Sequence[str], links_each: int) -> list[Probe]:
    words, common = _WORD.split(paths[-1]), set(_WORD.findall(paths[0]))
    for index in range(len(words) - 2, 0, -2):
        if words[index] not in common:
            words[index] = words[index].translate(_SCRAMBLE)
            break
    else:
        words.append("x")
    return [Probe("".join(words), lambda links: len(links) >= links_each)]
