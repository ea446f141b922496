"""The unified diff of two texts."""

import re
import time

from hypothesis import given
from hypothesis import strategies as st

from webweft.analysis.content.diffs import unified_diff

TEXTS = st.lists(st.sampled_from(["", "", *"abcdefghij"]), min_size=1, max_size=30)


@given(TEXTS, TEXTS)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    patched, at = [], 0
    for line in unified_diff("\n".join(old), "\n".join(new)).splitlines():
        if hunk := re.match(r"@@ -(\d+)", line):
            patched += old[at : int(hunk[1]) - 1]
            at = int(hunk[1]) - 1
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            patched.append(line[1:])
    assert patched + old[at:] == new


def test_a_long_table_of_new_prices_is_compared_quickly():
    old = [f"| {number} | 5 |" for number in range(20_000)]
    new = [f"| {number} | {5 + number % 2} |" for number in range(20_000)]
    began = time.process_time()
    diff = unified_diff("\n".join(old), "\n".join(new))
    assert time.process_time() - began < 3  # Quadratic time would be a minute.
    assert diff.count("\n+") == diff.count("\n-") == 10_000
