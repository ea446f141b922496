"""A status feed shows one item with no guid, and may say the same again under a new date.

Other feeds date their item by the time of each fetch. Only the next poll tells the two apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from webweft.crawlers.feeds.caching import CLOCK_SKEW
from webweft.pipelines.items import Fingerprint
from webweft.pipelines.store.feeds.state import FeedState

JUST_NOW = 2  # Seconds. Two fetches this close may get one date. Some clocks show only minutes.


def judge_new_date(
    state: FeedState,
    shown: Sequence[Fingerprint],
    stored: Mapping[int, Fingerprint],
    known: dict[int, int],
    now: float,
) -> tuple[FeedState, dict[int, int]]:
    """Corrects `known`. While the state has a `new_date`, the item is not yet a new entry."""
    settled = replace(state, new_date=None, dates_in_a_row=0)
    if len(shown) != 1 or shown[0].guid or not (date := shown[0].published):
        return settled, known
    item = shown[0]
    twins = [entry for entry, mark in stored.items() if mark._replace(published=date) == item]
    entry = known.get(0, max(twins, default=None))
    if entry is None or (before := stored[entry].published) is None or date <= before:
        return settled, known
    age = abs(now - date)
    has_stayed = date == state.new_date and age > JUST_NOW + (0 if date % 60 else 60)
    # No second look is needed if its words have changed, or its dates have stayed before.
    if has_stayed or (len(twins) != 1 and age > CLOCK_SKEW):
        return replace(settled, shown=0), {}  # With one item, no overlap is no sign of a miss.
    count = state.dates_in_a_row + (date != state.new_date)
    return replace(state, new_date=date, dates_in_a_row=count), {0: entry}
