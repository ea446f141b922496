import math

import pytest
from scrapy.http import Headers

from webweft.crawlers.download.pace import Pace, limits_for
from webweft.crawlers.parsing.headers import retry_after


def test_default_limits():
    assert limits_for("example.com", None, None) == (4, 10)
    assert limits_for("10.0.0.1", None, None) == (4, 10)
    assert limits_for("example.com", 16, 50) == (16, 50)
    assert limits_for("127.0.0.1", None, None) == (32, math.inf)


def test_concurrency_and_rate():
    pace = Pace(2, 10)
    pace.start(0)
    assert pace.has_room()
    assert pace.wait(0.04) == pytest.approx(0.06)
    pace.start(0.1)
    assert not pace.has_room()


def test_a_failing_host_gets_less_until_it_recovers():
    pace = Pace(4, 10)
    for now in (0, 0.1, 0.2, 2):
        pace.failed(now)
    pace.start(2)
    assert not pace.has_room()
    assert pace.wait(2) == pytest.approx(0.4)
    for now in range(3, 40):
        pace.answered(now, 0.05)
    assert pace.wait(2) == pytest.approx(0.1)


def test_a_host_that_slows_down_gets_less_and_one_that_is_always_slow_does_not():
    slowing, steady = Pace(4, 10), Pace(4, 10)
    for now in range(30):
        slowing.answered(now, 0.05 if now < 25 else 2)
        steady.answered(now, 2)
    assert slowing.effort <= 0.25
    assert steady.effort == 1


def test_rests_double_without_retry_after():
    pace, now, rests = Pace(4, math.inf), 0, []
    for _ in range(8):
        pace.refused(now, 429, None)
        pace.refused(now, 429, None)
        rests.append(pace.wait(now))
        now += rests[-1]
    assert rests == [1, 2, 4, 8, 16, 32, 60, 60]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("30", 30),
        ("1.5", 1.5),
        ("Sun, 06 Nov 1994 08:50:00 GMT", 60),
        ("Sunday, 06-Nov-94 08:50:00 GMT", 60),
        ("Sun Nov  6 08:50:00 1994", 60),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("-1", None),
        ("soon", None),
    ],
)
def test_retry_after(value, seconds):
    headers = Headers({"Retry-After": value, "Date": "Sun, 06 Nov 1994 08:49:00 GMT"})
    assert retry_after(headers, now=2e9) == seconds
