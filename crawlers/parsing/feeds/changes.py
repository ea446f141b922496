"""Tell a change in a page's text from a clock, a counter, a token or a rotating teaser.

A line is a skeleton of words with values in it, which are its numbers and dates. A value or a
passage that differs between two fetches moments apart is noise from then on. So is a value that
keeps the time of the polls. Only stamps and counters that move more slowly are known by their
labels. A price is never noise.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from webweft.analysis.polling.policy import DAY
from webweft.crawlers.parsing.feeds.dates import read_date
from webweft.crawlers.parsing.feeds.jobs import TextMemory
from webweft.crawlers.parsing.feeds.page_text import DATE, MONEY, RELATIVE_DATE
from webweft.pipelines.store.feeds.secret_urls import looks_random

LONGEST_STREAK = 2  # A number that changes at more polls in a row is held until it stays.
FLIP_SECONDS = 2 * DAY  # The same change is not reported again until it has paused this long.
MAX_NOISE = 500  # The values and the regions that are remembered of one page.
SHORT_REGION = 400  # Characters. A longer one is noise only if it is a small part of the page.

_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_RELATIVE = RELATIVE_DATE.pattern.removeprefix("(?i)")
_VALUE = re.compile(
    rf"((?i:{_RELATIVE})|{_WEEKDAY}(?:{DATE.pattern})(?:T[\d:.+Z-]+)?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?"
    r"|(?<![A-Za-z\d_-])[A-Za-z_-]*\d(?:[A-Za-z\d_-]|[.,](?=\d))*)"
)
_TIME = re.compile(r"\d\d?:(\d\d)(:\d\d)?")
_LABELS_A_STAMP = re.compile(
    r"(?i)(?<![a-z])(?:(?:updated?|modified|generated|rendered|refreshed|reviewed|checked|built|cached"
    r"|aktualisiert|stand|mise? à jour|actualizado)(?: (?:on|at|in|am|le|el))?|as of|today(?: is)?"
    r"|(?:server|current|local) (?:time|date)(?: is)?|time (?:is )?now|it is now|copyright|©"
    r"|token|nonce|csrf|build|(?:request|session|ray|trace|build) id)"
    r"[\s:,=-]*(?:#[\s,-]*(?:at |UTC |GMT )?)*$"
)
_NAMES_A_COUNTER = re.compile(
    r"(?i)\b(?:visit(?:or)?s?|views?|viewed|viewing|hits|online|downloads|likes|comments"
    r"|besucher|aufrufe|visiteurs|visitas)\b"
)
_NAMES_A_DEADLINE = re.compile(r"(?i)\b(?:deadline|due|until|by|before|clos\w+|ends?|expir\w+)\b")


class Change(NamedTuple):
    before: list[str]  # With the noise as it is now, so that a diff leaves it out.
    after: list[str]


class _Line(NamedTuple):
    pieces: list[str]  # Words and values in turn.
    skeleton: str  # A line with no words has that of the line above too.

    @property
    def text(self) -> str:
        return "".join(self.pieces)


def difference(memory: TextMemory, old: list[str], new: list[str], now: float) -> Change | None:
    """Return how a text has changed, apart from its noise, or None if it has not."""
    before, after = (_without_regions(_parse(lines), memory) for lines in (old, new))
    for old_line, new_line, index in _changed_values(before, after):
        if _is_noise(old_line, new_line, index, memory, now):
            old_line.pieces[index] = new_line.pieces[index]
    change = Change([line.text for line in before], [line.text for line in after])
    return None if _digest(change.before) == _digest(change.after) else change


def learn_noisy_values(memory: TextMemory, first: list[str], second: list[str]) -> None:
    """Note the values that differ between two fetches moments apart."""
    for _, line, index in _changed_values(_parse(first), _parse(second)):
        if not _is_price(line, index) and len(memory.noisy_values) < MAX_NOISE:
            memory.noisy_values.add(f"{index} {line.skeleton}")


def learn_noisy_regions(memory: TextMemory, first: list[str], second: list[str]) -> None:
    """Note the passages whose words differ between two fetches, by the lines around them."""
    one, other = (["", *(line.skeleton for line in _parse(text)), ""] for text in (first, second))
    hunks = [hunk for hunk in SequenceMatcher(None, one, other).get_opcodes() if hunk[0] != "equal"]
    regions: list[list[int]] = []
    for _, start, end, other_start, other_end in hunks:
        # Teasers that are drawn from a pool leave a few lines in common.
        is_near = regions and start - regions[-1][1] <= 2
        if is_near and not any(map(MONEY.search, first[regions[-1][1] - 1 : start - 1])):
            regions[-1][1], regions[-1][2] = end, regions[-1][2] + other_end - other_start + 2
        else:
            regions.append([start, end, other_end - other_start])
    limit = max(SHORT_REGION, sum(map(len, one)) / 3)
    for start, end, other_size in regions:
        is_small = sum(map(len, one[start:end])) <= limit and end - start < len(first)
        has_room = len(memory.noisy_regions) < MAX_NOISE
        if is_small and has_room and 0 < start <= end < len(one):
            memory.noisy_regions.add((one[start - 1], one[end], max(end - start, other_size)))


def is_held(memory: TextMemory, change: Change | None) -> bool:
    """Return whether to wait, since the same numbers keep changing. It updates `memory`."""
    if not change:
        memory.streak = 0
        return False
    before, after = _parse(change.before), _parse(change.after)
    is_counter = [line.skeleton for line in before] == [
        line.skeleton for line in after
    ] and not any(
        _is_price(line, index) or _NAMES_A_DEADLINE.search(line.skeleton)
        for _, line, index in _changed_values(before, after)
    )
    digest = _digest(change.after)
    memory.streak = memory.streak + 1 if is_counter and digest != memory.last_digest else 0
    memory.last_digest = digest
    return memory.streak > LONGEST_STREAK


def is_repeat(memory: TextMemory, change: Change, now: float) -> bool:
    """Return whether a page has made this very change lately. It updates `memory`."""
    old, new = set(change.before), set(change.after)
    key = _digest([*sorted(old - new), ">", *sorted(new - old)])
    recent = {k: then for k, then in memory.transitions.items() if 0 <= now - then < FLIP_SECONDS}
    memory.transitions = recent | {key: now}
    return key in recent


def _parse(lines: Sequence[str]) -> list[_Line]:
    parsed = []
    above = ""
    for text in lines:
        pieces = _VALUE.split(text)
        skeleton = "#".join(pieces[::2])
        has_words = any(map(str.isalpha, skeleton))
        above = skeleton if has_words else f"{above[-200:]} {skeleton}"
        parsed.append(_Line(pieces, above))
    return parsed


def _without_regions(lines: list[_Line], memory: TextMemory) -> list[_Line]:
    skeletons = ["", *(line.skeleton for line in lines), ""]
    noisy: set[int] = set()
    for above, below, size in memory.noisy_regions:
        if above in skeletons:
            start = skeletons.index(above) + 1
            reach = skeletons[start : start + size + 2]
            if below in reach:
                noisy.update(range(start, start + reach.index(below)))
    return [line for index, line in enumerate(lines, 1) if index not in noisy]


def _changed_values(old: list[_Line], new: list[_Line]) -> Iterator[tuple[_Line, _Line, int]]:
    """Yield each pair of lines with one skeleton, and the index of a value in which they differ."""
    matcher = SequenceMatcher(None, [x.skeleton for x in old], [x.skeleton for x in new])
    for old_start, new_start, size in matcher.get_matching_blocks():
        for offset in range(size):
            before, after = old[old_start + offset], new[new_start + offset]
            if len(before.pieces) == len(after.pieces):
                for index in range(1, len(after.pieces), 2):
                    if before.pieces[index] != after.pieces[index]:
                        yield before, after, index


def _is_noise(old: _Line, new: _Line, index: int, memory: TextMemory, now: float) -> bool:
    if _is_price(new, index):
        return False
    before, value = old.pieces[index], new.pieces[index]
    if f"{index} {new.skeleton}" in memory.noisy_values or RELATIVE_DATE.fullmatch(value):
        return True
    if min(len(before), len(value)) >= 16 and " " not in value and looks_random(value):
        return True
    label = new.skeleton.removesuffix("#".join(["", *new.pieces[index + 1 :: 2]]))
    if _LABELS_A_STAMP.search(label[-80:]):
        return True
    if _NAMES_A_DEADLINE.search(new.skeleton):
        return False
    if (time := _TIME.match(value)) and time[2]:  # Only a clock shows seconds.
        return True
    if _shows_time(before, memory.seen_at) and _shows_time(value, now):
        return True
    is_round = before.endswith("0") and value.endswith("00")  # As a plan's limits are.
    is_short = len(new.skeleton.split()) <= 12 and not MONEY.search(new.text)
    return is_short and not is_round and bool(_NAMES_A_COUNTER.search(new.skeleton))


def _shows_time(value: str, moment: float) -> bool:
    """Return whether a value is the time or the date of a moment, in some time zone."""
    if time := _TIME.match(value):
        return (moment / 60 - int(time[1]) + 1) % 60 < 4
    date = DATE.search(value)
    midnight = read_date(date[0]).published if date else None
    return midnight is not None and -DAY / 2 <= moment - midnight <= 1.5 * DAY


def _is_price(line: _Line, index: int) -> bool:
    before, value, after = line.pieces[index - 1 : index + 2]
    return bool(MONEY.search(f"{before[-5:]}{value}{after[:9]}"))


def _digest(lines: Sequence[str]) -> str:
    """Return a hash that ignores white space, which a change of markup moves."""
    return hashlib.sha256("".join("".join(lines).split()).encode()).hexdigest()[:16]
