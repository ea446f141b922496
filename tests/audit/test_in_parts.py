"""What works on a large map a part at a time gives what a plain way does on the whole."""

import random
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest
from rapidfuzz.distance import OSA

from webweft.analysis import duplicates
from webweft.analysis.names import _Names
from webweft.pipelines.audit.problems import ORDER, Problems, finding
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.store.scratch import Scratch


def plain_near_duplicates(sketches):
    counts = Counter(each for sketch in sketches for each in sketch)
    firsts, groups = defaultdict(list), {}
    for place, own in enumerate(sketches):
        keys = sorted(own, key=counts.get)[: int((1 - duplicates.MIN_RESEMBLANCE) * len(own)) + 1]
        for first in (first for key in keys for first in firsts[key][: duplicates.MAX_COMPARED]):
            other = sketches[first]
            if len({*own} & {*other}) >= duplicates.MIN_RESEMBLANCE * max(len(own), len(other)):
                groups.setdefault(first, [first]).append(place)
                break
        else:
            for key in keys:
                firsts[key].append(place)
    return list(groups.values())


@pytest.mark.parametrize("at_once", [500, 1 << 20])
def test_near_duplicates_do_not_depend_on_how_many_are_read_at_once(monkeypatch, at_once):
    monkeypatch.setattr(duplicates, "AT_ONCE", at_once)
    rng = random.Random(at_once)
    texts = [rng.sample(range(most), 70) for most in (100, 100, 1000, 2**32) * 5]
    sketches = [
        sorted(rng.sample(rng.choice(texts), rng.choice([0, 3, 60, 64, 64]))) for _ in range(200)
    ]
    groups = duplicates.near_duplicates(np.array(each, "<u4").tobytes() for each in sketches)
    assert len(groups) > 10
    assert groups == plain_near_duplicates(sketches)


def test_the_index_finds_every_added_sketch_that_is_alike():
    rng = random.Random(0)
    texts = [rng.sample(range(300), 70) for _ in range(8)]
    sketches = [set(rng.sample(rng.choice(texts), rng.choice([0, 58, 64]))) for _ in range(400)]
    packed = (np.array(sorted(sketch), "<u4").tobytes() for sketch in sketches)
    added, found, expected = range(100, 400), set(), set()
    with duplicates.sketch_index(packed, max_per_key=300) as index:
        for other in added:
            index.add(other)
        for one in range(100):
            found |= {(one, n) for n in index.candidates(one) if index.are_alike(one, n)}
    for one, other in product(range(100), added):
        if duplicates.resemblance(sketches[one], sketches[other]) >= duplicates.MIN_RESEMBLANCE:
            expected.add((one, other))
    assert len(expected) > 100
    assert found == expected


def test_the_paths_near_one_include_all_those_an_edit_away():
    rng = random.Random(0)
    names = ["".join(rng.choices("ab/é", k=rng.randrange(7))) for _ in range(400)]
    paths = _Names(names[:300])
    for name in names:
        near = {other for other in names[:300] if OSA.distance(name, other) == 1}
        assert near <= set(paths.near(name))


def test_problems_are_sorted_and_counted_once_each():
    rng = random.Random(0)
    found = [
        finding(rng.choice(["deep", "broken"]), f"/{rng.randrange(40)}", "why", page, text)
        for page in rng.choices([None, "/é", "/z", "/😀", "/\uff01"], k=3000)
        for text in rng.sample([None, "a", "b"], 2)
    ]
    found = [each._replace(cause=each.url) for each in found]
    expected = sorted(
        {*found}, key=lambda f: (ORDER[f.kind], f.url, f.found_on or "", f.text or "")
    )
    problems = Problems(found, sort=True)
    assert problems.cause_counts() == {"broken": 40, "deep": 40}
    assert list(problems) == list(problems) == expected
    causes = list(problems.causes())
    assert Counter(place.rank for place in problems.ranked()) == {
        number: cause.places for number, cause in enumerate(causes, 1)
    }
    assert all(causes[n - 1].first[:2] == each[:2] for each, n, *_ in problems.ranked())


def test_a_full_temporary_folder_is_not_blamed_on_the_store():
    db = Scratch("CREATE TABLE texts (text)", "PRAGMA max_page_count = 4")
    db.add("texts", ["x" * 100_000])
    with pytest.raises(CannotFinish, match=r"temporary file: .* full\. TMPDIR"):
        db.flush()
