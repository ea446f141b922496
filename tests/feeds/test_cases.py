"""Feeds and servers that other readers get wrong."""

import signal
import time
from datetime import datetime

import pytest

from tests.support.cli import wait_until
from tests.support.feeds import Follower, item, rss
from tests.support.server import Reply, in_turn, redirect, status

HOUR = 3600


def unchanged(**headers):
    return Reply(status=304, type=None, headers=headers)


def sent(site, header):
    return [seen.headers[header] for seen in site.seen]


def wait_of(row):
    last, following = (datetime.fromisoformat(row[key]) for key in ("last_poll", "next_poll"))
    return (following - last).total_seconds()


def test_a_new_etag_on_the_same_body_is_sent_next_time(cli, serve):
    replies = rss("a", ETag='"1"'), rss("a", ETag='W/"2"'), unchanged(ETag='"3"')
    site = serve({"/feed": in_turn(*replies)})
    follower = Follower(cli, f"{site.url}/feed")
    assert [follower.poll() for _ in range(4)] == [["a"], [], [], []]
    assert sent(site, "If-None-Match") == [None, '"1"', 'W/"2"', '"3"']


def test_a_stuck_etag_hides_no_items(cli, serve):
    def third(request):
        return unchanged() if request.headers["If-None-Match"] else rss("c", "b", ETag="stuck")

    replies = in_turn(rss("a", ETag="stuck"), rss("b", "a", ETag="stuck"))
    site = serve({"/feed": lambda request: (replies if request.nth < 2 else third)(request)})
    follower = Follower(cli, f"{site.url}/feed")
    assert [follower.poll() for _ in range(3)] == [["a"], ["b"], ["c"]]


def test_validators_from_the_future_are_dropped(cli, serve):
    def feed(request):
        if request.headers["If-Modified-Since"] or request.headers["If-None-Match"]:
            return unchanged()
        names = "ab"[: request.nth + 1]
        return rss(*names, Last_Modified="Tue, 01 Jan 2041 00:00:00 GMT", ETag="x")

    follower = Follower(cli, serve({"/feed": feed}).url + "/feed")
    assert [follower.poll() for _ in range(2)] == [["a"], ["b"]]


def test_items_that_share_a_guid_are_each_an_entry(cli, serve):
    items = [item(n, guid="same") for n in range(11)]
    site = serve({"/feed": in_turn(rss(*items[:10]), rss(*items[1:]))})
    follower = Follower(cli, f"{site.url}/feed")
    assert [follower.poll() for _ in range(2)] == [list("0123456789"), ["10"]]


def test_a_flipped_guid_or_an_edited_title_makes_no_second_entry(cli, serve):
    def feed(scheme, title):
        url = f"{scheme}://blog.test/a"
        return rss(item("a", guid=url, link=url, title=title), item(title, guid="b", link=None))

    site = serve({"/feed": in_turn(feed("http", "Tpyo"), feed("https", "Typo"))})
    follower = Follower(cli, f"{site.url}/feed")
    assert [len(follower.poll()) for _ in range(2)] == [2, 0]
    assert len(cli.export("entries")) == 2


def test_a_detour_keeps_the_url_a_move_changes_it_and_gone_stops(cli, serve):
    relative = item("m", link="m.html", guid=None)
    site = serve(
        {
            "/rotating": lambda request: redirect(f"/mirror{request.nth}/feed"),
            "/old": in_turn(rss("o"), redirect("/new", 301)),
            "/new": rss("o"),
            "/dead": in_turn(rss("d"), status(410)),
            "*": lambda request: rss(relative, head=f"<!-- {request.path} -->"),
        }
    )
    follower = Follower(cli, *(site.url + path for path in ("/rotating", "/old", "/dead")))
    assert [follower.poll() for _ in range(3)] == [["d", "m", "o"], [], []]
    assert [site.hits[path] for path in ("/rotating", "/old", "/new", "/dead")] == [3, 2, 2, 2]
    health = {path: row["health"] for path, row in follower.feeds().items()}
    assert health == {"/rotating": "ok", "/new": "ok", "/dead": "gone"}


def test_a_429_makes_the_whole_host_wait(cli, serve):
    busy = serve({"/0": in_turn(status(429, Retry_After=2), rss("0")), "*": rss("x")})
    other = serve({"*": rss("y")})
    follower = Follower(cli, *(f"{busy.url}/{n}" for n in range(3)), f"{other.url}/feed")
    assert follower.poll(concurrency=1) == ["0", "x", "x", "y"]
    refused, *later = busy.times()
    assert min(later) - refused >= 1.95
    assert other.times()[0] < min(later)


def test_a_long_rest_outlives_the_process_and_is_capped(cli, serve):
    busy, other = serve({"*": status(429, Retry_After=10**9)}), serve({"*": rss("y")})
    follower = Follower(cli, f"{busy.url}/a", f"{busy.url}/b", f"{other.url}/feed")
    assert [follower.poll(concurrency=1) for _ in range(2)] == [["y"], []]
    assert len(busy.seen) == 1
    assert "Postponed while backing off from their host: 2" in follower.result.err
    rest = datetime.fromisoformat(follower.feeds()["/b"]["next_poll"]).timestamp() - time.time()
    assert 23 * HOUR < rest <= 24 * HOUR


def test_ttl_and_max_age_are_a_capped_least_wait(cli, serve):
    busy = [item(n, date=time.time() - 60 * n) for n in range(10)]
    pages = {
        "/plain": rss(*busy),
        "/ttl": rss(*busy, head="<ttl>120</ttl>"),
        "/age": rss(*busy, Cache_Control="public, max-age=7200"),
        "/huge-ttl": rss(*busy, head=f"<ttl>{10**400}</ttl>"),
        "/huge-age": rss(*busy, Cache_Control="max-age=315360000"),
    }
    site = serve(pages)
    follower = Follower(cli, *(site.url + path for path in pages))
    follower.poll()
    hours = {path: wait_of(row) / HOUR for path, row in follower.feeds().items()}
    assert hours["/plain"] < 2 <= min(hours["/ttl"], hours["/age"])
    assert [hours["/huge-ttl"], hours["/huge-age"]] == pytest.approx([6, 6], abs=0.1)


def test_a_rate_is_learned_when_the_dates_are_of_no_use(cli, serve):
    dates = {"future": time.time() + 1e8, "missing": None, "day": "2020-02-02"}

    def feed(request):
        _, kind, pace = request.path.split("/")
        count = 5 + (20 * request.nth if pace == "busy" else 0)
        return rss(*(item(n, date=dates[kind]) for n in range(count)))

    site = serve({"*": feed})
    paths = [f"/{kind}/{pace}" for kind in dates for pace in ("busy", "still")]
    follower = Follower(cli, *(site.url + path for path in paths))
    process = follower.start(min_interval="1s", max_interval="1s")
    wait_until(lambda: follower.count() >= 6 * 5 + 3 * 40, 90)
    process.send_signal(signal.SIGTERM)
    assert cli.finish(process).status == 0
    rates = {path: float(row["entries_per_day"]) for path, row in follower.feeds().items()}
    for kind in dates:
        assert rates[f"/{kind}/busy"] > 2 * rates[f"/{kind}/still"], rates


def test_a_date_in_a_named_zone_is_the_right_instant(cli, serve):
    items = [item(zone, date=f"Mon, 12 Jun 2023 12:00:00 {zone}") for zone in ("CEST", "AEST")]
    follower = Follower(cli, serve({"/feed": rss(*items)}).url + "/feed")
    follower.poll()
    published = {entry["title"]: entry["published"] for entry in follower.entries()}
    assert published == {"CEST": "2023-06-12T10:00:00Z", "AEST": "2023-06-12T02:00:00Z"}


def test_a_reply_with_no_overlap_is_reported_and_tightens(cli, serve):
    def feed(step):
        def reply(request):
            first = step * request.nth
            return rss(*range(first, first + 5), head="<ttl>300</ttl>")

        return reply

    site = serve({"/overflowing": feed(50), "/steady": feed(1)})
    follower = Follower(cli, f"{site.url}/overflowing", f"{site.url}/steady")
    follower.poll()
    assert "missed" not in follower.result.err
    follower.poll()
    assert f"1 feed probably missed entries:\n    {site.url}/overflowing" in follower.result.err
    overflowing, steady = follower.feeds().values()
    assert [overflowing[key] for key in ("health", "window", "probable_misses")] == [
        "missed",
        "5",
        "1",
    ]
    assert wait_of(overflowing) <= HOUR < wait_of(steady)


def test_a_status_feed_is_asked_again_soon_and_in_full(cli, serve):
    def feed(request):
        if request.headers["If-None-Match"] == (etag := str(min(request.nth, 1))):
            return unchanged()
        date = 1.7e9 + HOUR * int(etag)
        return rss(item("up", guid=None, date=date), ETag=etag)

    follower = Follower(cli, serve({"/feed": feed}).url + "/feed")
    assert [follower.poll() for _ in range(2)] == [["up"], []]
    assert wait_of(follower.feeds()["/feed"]) == pytest.approx(900, abs=2)
    assert follower.poll() == ["up"]
    assert follower.feeds()["/feed"]["probable_misses"] == "0"
