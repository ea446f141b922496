"""A private feed whose secret is in its path."""

import base64
import random
import sqlite3
import string
import zlib
from contextlib import closing

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.support.feeds import Follower, item, rss
from tests.support.server import Reply, redirect
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.secret_urls import possible_secrets, without_secrets
from webweft.pipelines.store.feeds.word_index import index_some

ONE, TWO = "9f8a7c61d2e04b55a3c1", "0b1c2d3e4f5a6b7c8d9e"
UUID = "3f2b8c1e-7a4d-4e9b-8c2f-5d6e7f8a9b0c"
CHANNEL = "UC_x5XG1OV2P6uZZ5FSM9Ttw"


@pytest.mark.parametrize(
    ("path", "part", "verdict"),
    [
        ("/rss/{}/feed.xml", ONE, "secret"),
        ("/{}.rss", "kJ3xQ9vLm2ZpR7tYw4Bn", "secret"),
        ("/rss/{}", UUID, "secret"),
        ("/podcast/12/private/{}.rss", UUID, "secret"),
        ("/rss/secret:{}/u:ann/", "a1b2c3d4e5", "secret"),
        ("/feed/{}", "aGk3%2BxQ9vLm2Zp%2FR7%3D", "secret"),
        ("/public/shows/{}", ONE, "doubtful"),
        ("/{}", UUID, "doubtful"),
        ("/{}", "54nAGcIl", "doubtful"),
        ("/feeds/{}/posts/default", "1234567890123456789", "doubtful"),
        ("/profile/did:plc:{}/rss", "z72i7hdynmk6r22z27h6tvur", "doubtful"),
        ("/rss?u={}", ONE, "doubtful"),
        ("/feeds/videos.xml?channel_id={}", CHANNEL, "public"),
        ("/feed/{}", CHANNEL, "public"),
        ("/{}", "TheDailyShowWithJonStewart", "public"),
        ("/tag/{}/feed", "top-10-stories-of-2024", "public"),
        ("/private/{}.xml", "announcements", "public"),
        ("/{}/feed", "%D0%BD%D0%BE%D0%B2%D0%BE%D1%81%D1%82%D0%B8", "public"),
    ],
)
def test_which_parts_are_secret(path, part, verdict):
    url = "https://a.test" + path
    shown = url.format("REDACTED" if verdict == "secret" else part)
    assert without_secrets(url.format(part)) == without_secrets(shown) == shown
    assert possible_secrets(url.format(part)) == ([] if verdict == "public" else [part])


@pytest.mark.parametrize(
    "letters",
    [
        string.hexdigits[:16],
        string.ascii_lowercase + string.digits,
        string.ascii_letters + "0189-_",
    ],
)
def test_hardly_any_random_token_reaches_the_report(letters):
    rng = random.Random(0)
    urls = [f"https://a.test/rss/{''.join(rng.choices(letters, k=24))}" for _ in range(1000)]
    assert sum(not possible_secrets(url) for url in urls) <= 2
    assert sum(without_secrets(url) == url for url in urls) <= 50


def private(secret):
    links = {"link": f"http://cdn.test/{secret}/a.mp3", "text": f'<a href="/{secret}/x">x</a>'}
    reply = rss(item("a", guid=None, **links), head=f"<link>http://cdn.test/{secret}</link>")
    return lambda request: Reply(reply.body + "\n" * request.nth)


def everything(cli, *told):
    kept = [path for path in cli.folder.iterdir() if path.name != "feeds.txt"]
    return "".join([*told, *(path.read_text("latin-1") for path in kept)])


def test_the_secret_is_sent_and_kept_nowhere(cli, serve):
    site = serve(
        {
            f"/rss/{ONE}/old": redirect("feed", 301),
            f"/rss/{ONE}/feed": private(ONE),
            f"/rss/{TWO}/": Reply("<link rel=alternate type=application/rss+xml href=feed>"),
            f"/rss/{TWO}/feed": private(TWO),
        }
    )
    follower, told = Follower(cli), []
    for path, new in ((f"{ONE}/old", ["a"]), (f"{TWO}/", ["a"]), (f"{ONE}/old", [])):
        assert follower.poll("-L", "DEBUG", feeds=f"{site.url}/rss/{path}") == new
        told.append(follower.result.err)
    assert [row["url"] for row in cli.export("feeds")] == [f"{site.url}/rss/REDACTED/feed"] * 2
    assert not [secret for secret in (ONE, TWO) if secret in everything(cli, *told)]


def test_a_secret_that_version_1_stored_is_erased_and_its_entries_stay_known(cli, serve):
    url = serve({"*": private(ONE)}).url + f"/rss/{ONE}/feed"
    follower = Follower(cli)
    follower.poll(feeds=url)
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        db.execute("UPDATE entries SET url = replace(url, 'REDACTED', ?), title = ?", (ONE, ONE))
        db.execute("INSERT INTO entry_words (entry_words) VALUES ('delete-all')")
        db.execute("UPDATE entry_counters SET indexed = 0")
        for column in ("feeds SET url", "runs SET target", "subscriptions SET target"):
            db.execute(f"UPDATE {column} = ?", (url,))
    with closing(Store(cli.folder / "webweft.db")) as store:
        index_some(store)  # As a run of another list would.
    assert ONE in cli("search", ONE).out
    assert follower.poll(feeds=url) == []
    assert (cli("search", ONE).out, cli("search", "redacted").err) == ("", "Found 1 entry.\n")
    assert [row["entries"] for row in cli.export("feeds")] == ["1"]
    assert ONE not in everything(cli)


def test_an_id_that_could_be_a_secret_is_exported_and_is_not_in_the_report(cli, serve):
    site = serve({"*": rss(item("a", text='<a href="http://far.test/a">x</a>'))})
    urls = [f"{site.url}/shows/{UUID}", f"{site.url}/channel/{CHANNEL}"]
    Follower(cli, *urls).poll()
    assert [row["url"] for row in cli.export("feeds")] == urls
    shares = ("-a", "topic=*", "-a", "source=feeds", "-a", "expand=none")
    assert cli("crawl", "shares", *shares).status == 0
    page = cli("report").out
    packed = LexborHTMLParser(page).css("script[data-name]")
    page += "".join(zlib.decompress(base64.b64decode(node.text())).decode() for node in packed)
    assert CHANNEL in page
    assert UUID not in page
