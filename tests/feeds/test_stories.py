"""Copies of one text in several feeds are one story, and what only looks like a copy is not."""

from contextlib import closing

import pytest

from benchmarks.stories import COPIES, LOOKALIKES, Newsroom, trial
from tests.support import needs
from webweft.pipelines.store.database import Store

WIRE = (
    "The harbour at Leith will close for 3 weeks while engineers replace the lock gates. "
    "Ferries will sail from a temporary pier until the work is done, the port authority said. "
    "Local traders fear that visitors will stay away during the busiest month of the season. "
    "A council meeting on compensation has been called for the end of next week."
)
OTHER = (
    "Shopkeepers along the waterfront are planning a festival to draw crowds back, with music, "
    "boat races and late opening, and they hope that it becomes a yearly event for families."
)
TEASER = (
    "This article is for paying members only. Please sign in to your account, or start a free "
    "trial today, to read all of it and everything else that we publish."
)
RELEASE = (
    "This release brings bug fixes and performance improvements. We recommend that all users "
    "upgrade as soon as they can, and report any problem on our issue tracker."
)
CHINESE = (
    "市政府今天宣布将为安装热泵的家庭提供补贴。申请从下个月开始。符合条件的居民可以在网上提交材料。"
)
DAY = 86400


@pytest.fixture
def room(tmp_path):
    with closing(Store(tmp_path / "store.db", create=True)) as store:
        room = Newsroom(store)
        with store.transaction():
            yield room
        room.run.end("finished", "")


def wordpress(title, site):
    return title, f"{WIRE}\nThe post {title} appeared first on {site}."


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("Harbour shuts", f"LONDON (Wire) - {WIRE}"), ("Ferries move", f"By Ann Lee\n{WIRE}")),
        (("Harbour shuts", WIRE), ("Ferries", f"{WIRE[:200]}… Read more")),
        (("Harbour shuts", WIRE), ("Ferries", WIRE.replace(". ", ".\n").upper())),
        (
            ("Harbour shuts", WIRE),
            ("", WIRE.replace("said. ", "said. Also read: our guide to it. ")),
        ),
        (wordpress("Harbour To Shut", "Herald"), wordpress("Ferries Will Move", "Post")),
        (("热泵补贴", CHINESE), ("市政府新政", f"本报讯。{CHINESE}")),
    ],
)
def test_a_copy_joins_the_story(room, first, second):
    original = room.add("http://a.test/", *first)
    assert room.add("http://b.test/", *second).same_as == original.number


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("Harbour", WIRE), ("Harbour", WIRE.replace("Leith", "Oban"))),
        (("Harbour", WIRE), ("Harbour", WIRE.replace("3 weeks", "6 weeks"))),
        (("Harbour", WIRE), ("Harbour", WIRE.replace("will close", "will not close"))),
        (("Harbour", f"Leeds: {WIRE}"), ("Harbour", f"York: {WIRE}")),
        (("Today", f"Sunny in Leeds. {WIRE}"), ("Today", f"Sunny in York. {WIRE}")),
        (("Today", f"High 21, low 12. {WIRE}"), ("Today", f"High 17, low 9. {WIRE}")),
        (("Today", f"Rain is due in Hull. {WIRE}"), ("Today", f"Rain is due in York. {WIRE}")),
        (("Hull win", f"Hull beat Leeds. {WIRE}"), ("Derby held", f"A draw for Derby. {WIRE}")),
        (("Leeds alert", f"{WIRE} Area: Leeds."), ("York alert", f"{WIRE} Area: York.")),
        (("Harbour", f"{OTHER} {WIRE}"), ("Harbour", f"{RELEASE} {WIRE}")),
        (("Mayor resigns", TEASER), ("Storm closes schools", TEASER)),
        (("Release 1.2.3", RELEASE), ("Release 4.0.3", RELEASE)),
        (("Outage", "The service is down."), ("Outage", "The service is down.")),
        (("热泵补贴", CHINESE), ("热泵补贴", CHINESE.replace("热泵", "空调"))),
    ],
)
def test_what_only_looks_like_a_copy_is_new(room, first, second):
    room.add("http://a.test/", *first)
    assert room.add("http://b.test/", *second).same_as is None


def test_what_a_feed_repeats_is_no_story_and_hides_none(room):
    footer = f"{TEASER} {RELEASE}"
    for title in "Members", "Members again":
        room.add("http://a.test/", title, f"A word on {title}. {footer}")
    assert room.add("http://b.test/", "Members", f"A word on Members. {footer}").same_as is None
    original = room.add("http://a.test/", "Festival", f"{OTHER} {footer}")
    assert room.add("http://c.test/", "A festival", OTHER).same_as == original.number


def test_a_place_that_a_feed_always_names_still_tells_its_bulletins_apart(room):
    for place, earlier in ("Leeds", OTHER), ("York", RELEASE):
        for text in earlier, WIRE:
            entry = room.add(f"http://{place}.test/", f"{place} today", f"News for {place}. {text}")
            assert entry.same_as is None


def test_a_feed_has_a_story_once_and_a_story_lasts_three_days(room):
    first = room.add("http://a.test/", "Harbour", WIRE)
    copies = [room.add("http://b.test/", "Harbour", WIRE, 2e9 + 2 * DAY) for _ in range(2)]
    assert [copy.same_as for copy in copies] == [first.number, None]
    assert room.add("http://c.test/", "Harbour", WIRE, 2e9 + 6 * DAY).same_as is None
    assert [room.add("http://d.test/", "t", OTHER, 2e9 + 6 * DAY).same_as for _ in "ab"] == [
        None
    ] * 2
    indexed = room.run.store.db.execute("SELECT DISTINCT entry FROM story_keys ORDER BY entry")
    assert indexed.fetchall() == [(4,), (5,), (6,)]


def test_the_cost_of_an_entry_does_not_grow_with_those_like_it(room):
    steps = []
    room.run.store.db.set_progress_handler(lambda: steps.append(1), 100)
    totals = []
    for number in range(300):
        room.add("http://a.test/", "t", f"Bulletin {number}. {WIRE}")
        totals.append(len(steps))
    assert totals[299] - totals[249] < 1.2 * (totals[99] - totals[49])


def test_copies_of_real_entries_are_grouped_and_nothing_else(tmp_path):
    count, planted, grouped, wrong = trial(needs.data("feed-samples"), tmp_path / "store.db")
    assert count > 90
    assert sum(grouped[kind] for kind in COPIES) >= 0.95 * sum(planted[kind] for kind in COPIES)
    assert [wrong, *(grouped[kind] for kind in LOOKALIKES)] == [0, 0, 0]
