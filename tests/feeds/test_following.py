"""`crawl feeds` and its exports, as a user runs them."""

import json
import signal
import time
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from tests.support.cli import wait_until
from tests.support.feeds import Follower, item, rss, rss_text
from tests.support.server import Reply, drop, in_turn, redirect, slow, status

OPML = """<opml version="2.0"><body>
  <outline text="Tech"><outline text="Python">
    <outline text="A blog" xmlUrl="{0}/a?x=1&y=2"/>
  </outline></outline>
  <outline text="Daily"><outline xmlUrl="{0}/a?x=1&y=2"/></outline>
  <outline text="Loose" xmlUrl="{0}/b"/>
</body></opml>"""


def page_of(href):
    return f'<!doctype html><link rel="Alternate" type="application/rss+xml" href="{href}">'


def test_an_entry_has_its_columns_and_the_list_survives_a_round_trip(cli, serve):
    text = '<p>See <a href="https://other.test/x">th<b>is</b></a><p>and <a href="#top">that</a>'
    first = item("=1+1", "news", "TECH", link="/post", author="ann@blog.test (Ann)", text=text,
                 date=1686571200)  # fmt: skip
    site = serve({"/a?x=1&y=2": rss(first), "/b": rss("b")})
    (cli.folder / "subs.opml").write_text(OPML.format(site.url))
    follower = Follower(cli)
    assert follower.poll(feeds="subs.opml") == ["=1+1", "b"]
    entry = next(entry for entry in follower.entries() if entry["title"] == "=1+1")
    assert entry.pop("first_seen") > "2024"
    assert entry.pop("number") in (1, 2)
    assert entry == {
        "feed": f"{site.url}/a?x=1&y=2",
        "id": "id-=1+1",
        "url": f"{site.url}/post",
        "title": "=1+1",
        "author": "Ann",
        "published": "2023-06-12T12:00:00Z",
        "labels": ["news", "TECH", "Python", "Daily"],
        "summary": "See this and that",
        "links": ["https://other.test/x"],
        "feed_title": "A blog",
        "same_as": None,
    }
    assert cli("export", "entries", "-O", "-:jsonl").out == follower.output.read_text()
    cells = {row["title"]: row["labels"] for row in cli.export("entries")}
    assert cells == {"'=1+1": "news|TECH|Python|Daily", "b": ""}

    lists = []
    for name in ("out.opml", "out.csv"):
        assert cli("export", "feeds", "-O", name).status == 0
        assert follower.poll(feeds=name, force=False) == []
        lists.append([(row["title"], row["folders"]) for row in cli.export("feeds")])
    assert lists == [[("A blog", "Tech/Python|Daily"), ("Loose", "")]] * 2
    assert len(site.seen) == 2


def test_a_release_that_replaces_one_of_the_same_day_is_new(cli, serve):
    def reply(version):
        latest = item(version, guid=None, text="Bug fixes.", date="2023-11-14")
        return rss(latest, item("1.9", guid=None, text="The last of 1.x.", date="2023-05-02"))

    site = serve({"/feed": in_turn(reply("2.0.1"), reply("2.0.2"))})
    follower = Follower(cli, f"{site.url}/feed")
    assert [follower.poll(), follower.poll()] == [["1.9", "2.0.1"], ["2.0.2"]]


def test_once_polls_only_what_is_due(cli, serve):
    site = serve({"*": lambda request: rss(*range(request.nth + 1))})
    follower = Follower(cli, f"{site.url}/a")
    assert follower.poll(force=False) == ["0"]
    assert follower.poll(force=False) == []
    assert "Nothing was due" in follower.result.err
    follower.subscribe(f"{site.url}/a", f"{site.url}/b")
    assert follower.poll(force=False) == ["0"]
    time.sleep(1)
    follower.subscribe(f"{site.url}/b")
    assert follower.poll(force=False, max_interval="1s") == ["1"]
    assert site.hits == {"/a": 1, "/b": 2}
    assert list(follower.feeds()) == ["/b"]
    assert len(cli.export("entries")) == 3


def test_it_runs_until_stopped_and_one_bad_feed_holds_up_no_other(cli, serve):
    site = serve(
        {
            "/good": lambda request: rss(*range(request.nth + 1)),
            "/hangs": slow(60),
            "/drops": drop(),
            "/junk": Reply(b"\x00\xff<rss", type=None),
        }
    )
    broken = serve({"*": status(500)})
    urls = [site.url + path for path in ("/hangs", "/drops", "/junk", "/good")]
    follower = Follower(cli, f"{broken.url}/500", *urls)
    process = follower.start(min_interval="0.3s", max_interval="0.6s")
    wait_until(lambda: len(broken.seen) >= 4 and follower.count() >= 4, 90)

    second = cli(*follower.command(once=True))
    assert second.is_one_line_error(3, "run 1 is still following")
    process.send_signal(signal.SIGINT)
    result = cli.finish(process)
    assert result.status == 0
    assert result.err.count("/500 failed: it answers 500") == 1
    waits = [later - earlier for earlier, later in pairwise(broken.times())]
    assert all(wait >= least for wait, least in zip(waits, (0.6, 1.2, 2.4), strict=False))
    titles = [entry["title"] for entry in follower.entries()]
    assert titles == list(map(str, range(len(titles))))
    assert site.hits["/hangs"] == 1


def test_a_feed_that_the_parser_never_finishes_holds_up_no_other(cli, serve):
    endless = rss(item("x", author="a" * 2_000_000))
    site = serve({"/endless": endless, "/good": slow(0.5, rss("good"))})
    follower = Follower(cli, f"{site.url}/endless", f"{site.url}/good")
    assert follower.poll("-s", "DOWNLOAD_TIMEOUT=3") == ["good"]
    assert "/endless: it is unreadable" in follower.result.err


def test_a_page_and_two_urls_of_one_feed_are_one_feed(cli, serve):
    site = serve(
        {
            "/": page_of("feed.xml"),
            "/old": redirect("/feed.xml", 301),
            "/feed.xml": lambda request: rss(*range(min(request.nth, 1) + 1), ETag=request.nth),
        }
    )
    follower = Follower(cli)
    assert follower.poll(feeds=site.host) == ["0"]
    follower.subscribe(f"{site.url}/old")
    assert follower.poll() == ["1"]
    follower.subscribe(f"{site.url}/", f"{site.url}/old", f"{site.url}/feed.xml#top")
    site.seen.clear()
    assert follower.poll() == []
    [request] = site.seen
    assert request.path == "/feed.xml"
    assert request.headers["If-None-Match"]
    assert list(follower.feeds()) == ["/feed.xml"]


def test_spellings_of_a_feed_that_meet_in_the_first_round_emit_once(cli, serve):
    site = serve({"/": page_of("/feed"), "/old": redirect("/feed", 308), "/feed": rss("a", "b")})
    assert Follower(cli, site.url, f"{site.url}/old").poll() == ["a", "b"]


def test_a_feed_that_breaks_off_is_reported_and_loses_nothing(cli, serve):
    whole = rss_text("a", "b")
    site = serve({"/feed": in_turn(Reply(whole[: whole.index("id-b")]), Reply(whole))})
    follower = Follower(cli, f"{site.url}/feed")
    assert follower.poll() == ["a"]
    assert "read only in part" in follower.result.err
    assert follower.poll() == ["b"]


@pytest.mark.parametrize("once", [True, False])
def test_a_url_that_cannot_be_followed_ends_with_its_cause(cli, serve, once):
    site = serve({"/": Reply(b"%PDF-1.7", type="application/pdf")})
    (cli.folder / "out.csv").write_text("earlier")
    result = cli("crawl", "feeds", "-a", f"feeds={site.url}", "-a", f"once={once}", "-O", "out.csv")
    assert result.status == 3
    assert result.err.endswith(f"error: {site.url}/: it is not a feed, a sitemap or a web page\n")
    assert (cli.folder / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"feeds": "missing.opml"}, "cannot read missing.opml"),
        ({"feeds": "file:///feeds.txt"}, "not an http or https URL"),
        ({"min_interval": "2h", "max_interval": "1h"}, "longer than the max interval"),
        ({"output": ("-O", "feeds.txt:csv")}, "feeds.txt is an input"),
        ({"budget": 1}, "budget of 1"),
        ({"subscribers": "feeds.txt"}, "has no column 'id'"),
        ({"history": "missing.csv"}, "cannot read missing.csv"),
    ],
)
def test_a_mistake_is_one_line_and_makes_no_store(cli, serve, arguments, cause):
    command = Follower(cli, serve({}).url).command(once=True, **arguments)
    assert cli(*command).is_one_line_error(2, cause)
    assert not (cli.folder / "webweft.db").exists()


def test_other_peoples_content_cannot_lead_to_a_private_address(cli, serve):
    private = serve({"*": rss("secret")})
    site = serve(
        {
            "/moved": redirect(f"{private.url}/feed", 301),
            "/page": page_of(f"{private.url}/feed"),
            "/file": redirect((cli.folder / "local.xml").as_uri()),
            "/body-is-url": Reply(f"{private.url}/feed"),
            "/body-is-path": Reply(str(cli.folder / "local.xml")),
            "/good": rss("good"),
        }
    )
    (cli.folder / "local.xml").write_text(rss_text("local"))
    follower = Follower(cli, *(site.url + path for path in site.pages))
    assert follower.poll() == ["good"]
    assert not private.seen
    health = [row["health"] for row in follower.feeds().values()]
    assert health == ["refused"] * 3 + ["failing"] * 2 + ["ok"]
    opml = ElementTree.fromstring(cli("export", "feeds", "-O", "-:opml").out)
    assert [node.get("xmlUrl").rpartition("/")[2] for node in opml.iter("outline")] == [
        "body-is-url",
        "body-is-path",
        "good",
    ]


def test_credentials_reach_their_origin_and_nothing_else(cli, serve):
    token = "t0ken0123456789"
    elsewhere = serve({"*": rss("far")})
    echo = item("near", link=f"/post?token={token}", guid=None)
    site = serve(
        {
            f"/old?token={token}": redirect(f"/feed?token={token}", 301),
            f"/feed?token={token}": rss(echo),
            "/away": redirect(f"{elsewhere.url}/feed"),
        }
    )
    root = f"http://ann:hunter%402@{site.host}"
    paths = (f"/old?token={token}", "/away", f"/404?api_key={token}")
    follower = Follower(cli, *(root + path for path in paths), f"{elsewhere.url}/named")
    assert follower.poll("-L", "DEBUG") == ["far", "far", "near"]
    told = follower.result.err
    assert follower.poll("-L", "DEBUG", feeds=root + paths[0]) == []
    told += follower.result.err + cli("runs").out
    told += "".join(cli("export", "feeds", "-O", f"-:{form}").out for form in ("csv", "opml"))
    assert {seen.headers["Authorization"] for seen in site.seen} == {"Basic YW5uOmh1bnRlckAy"}
    assert {seen.headers["Authorization"] for seen in elsewhere.seen} == {None}
    kept = [path for path in cli.folder.iterdir() if path.name != "feeds.txt"]
    everything = told.encode() + b"".join(path.read_bytes() for path in kept)
    assert b"token=REDACTED" in everything
    for secret in (b"hunter", token.encode(), b"YW5uOmh1"):
        assert secret not in everything


def test_a_history_teaches_the_rate_of_its_feeds(cli, serve):
    now = int(time.time())
    busy = rss(*(item(n, date=now - 900 * n) for n in range(1, 11)))
    site = serve({"/busy": busy, "*": rss(*(item(n, date=now - 86400 * n) for n in range(1, 11)))})
    rows = [f"{site.url}/busy,{now - 300 * n}" for n in range(1, 4500)]
    rows += [f"{site.url}/slow,{now - 86400 * n}" for n in range(1, 15)] + [f"stranger,{now - 9}"]
    (cli.folder / "history.csv").write_text("\n".join(["feed_id,published", *rows]))
    follower = Follower(cli, *(f"{site.url}/{name}" for name in ("busy", "slow", "new")))
    follower.poll(history="history.csv", budget=4)
    assert "times for 2 of the 3 feeds" in follower.result.err
    assert f"budget and min_interval:\n    {site.url}/busy" in follower.result.err
    busy, slow_feed, _ = json.loads(cli("export", "feeds", "-O", "-:json").out)
    assert busy["entries_per_day"] == pytest.approx(288, rel=0.25)
    assert slow_feed["entries_per_day"] < 3
