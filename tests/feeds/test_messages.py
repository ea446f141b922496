"""Alerts that explain themselves, digests at a local time, and notices about failing sources."""

import hmac
import json
import random
import re
import sqlite3
from contextlib import closing
from datetime import datetime
from email import message_from_bytes, policy

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.feeds.test_sending import MESSAGE, Paper, titles_in
from tests.feeds.test_stories import WIRE
from tests.support.cli import wait_until
from tests.support.feeds import Follower, item, rss
from tests.support.server import status
from webweft.pipelines.errors import BadInput
from webweft.pipelines.matching.digests import LocalTime, period_of
from webweft.pipelines.matching.tables import read_subscribers
from webweft.pipelines.output.sending.letters import Unsubscribing, compose


def test_a_story_goes_once_and_says_why(cli, serve, mail, hook):
    chat = serve({"*": "ok"})
    paper = Paper(
        cli,
        serve,
        ("ann", "", "harbour AND council NEAR/3 compensation OR absent", "ann@example.test"),
        ("bob", "Local", "", hook.address("bob")),
        ("cy", "", "title:ferr* feed:/b", f"json://{chat.host}/"),
        paths=("/a", "/b", "/c"),
    )
    paper.publish(item("Port <shuts>", text=WIRE, link="http://a.test/1"), path="/a")
    paper.items["/c"].append(item("Gates", text=f"By Ann Lee. {WIRE}"))
    paper.publish(item("Ferries", "local", text=f"{WIRE} Subscribe now."), path="/b")
    assert [entry["same_as"] for entry in paper.entries()[3:]] == [None, 4, 4]
    assert cli("send", env=mail.env).err == "3 entries sent in 3 messages.\n"

    [letter] = mail.to("ann@example.test")
    text = letter.get_body("plain").get_content()
    assert titles_in(letter) == ["Port <shuts>"]
    for expected in "**harbour**", "**council** meeting on **compensation**", "Also in Blog, Blog":
        assert expected in text
    assert re.search(r"\n\d+ \w+ \d{4}, \d\d:\d\d UTC", text)
    assert "For your query harbour AND council NEAR/3" in text
    assert letter["List-Unsubscribe"] == "<mailto:webweft@localhost?subject=unsubscribe%20ann>"
    assert letter["List-Unsubscribe-Post"] is None
    page = LexborHTMLParser(letter.get_body("html").get_content())
    assert [mark.text() for mark in page.css("mark")] == ["harbour", "council", "compensation"]
    assert page.css_first("h2").text() == "Port <shuts>"
    assert not page.css("[src], link, script, style")

    [(_, event)] = hook.to("bob")  # Only the copy has his label.
    [entry] = event["data"]["entries"]
    assert entry["matched"] == {"query": None, "labels": ["Local"], "passages": []}
    assert (entry["title"], entry["also_in"][0]["url"]) == ("Ferries", "http://a.test/1")
    assert json.loads(chat.seen[0].body)["message"].splitlines()[2:] == [
        "Title: «Ferries»",
        "Also in Blog, Blog",
        "For your query title:ferr* feed:/b",
    ]


def test_an_alert_about_a_page_shows_the_change_and_not_the_lines_around_it(cli, serve, mail):
    page = "<title>Prices</title><main><p>Acme sells these plans.<p>The team plan costs {} euros."
    pages = {"/prices": page.format(25)}
    site = serve({"/prices": lambda request: pages["/prices"]})
    (cli.folder / "people.csv").write_text("id,query,send_to\nann,acme,ann@example.test\n")
    poll = ["crawl", "feeds", "-a", f"feeds=http://{site.host}/prices"]
    poll += ["-a", "subscribers=people.csv", "-a", "once=true", "-a", "force=true"]
    cli(*poll)
    pages["/prices"] = page.format(30)
    cli(*poll)
    cli("send", env=mail.env)
    [letter] = mail.to("ann@example.test")
    text = letter.get_body("plain").get_content()
    assert "-The team plan costs 25 euros. +The team plan costs 30 euros." in text
    assert "@@" not in text


def test_only_a_url_that_cannot_be_forged_offers_one_click():
    def headers(target):
        stop = Unsubscribing(target, "key").link_for("a b\r\nBcc: é")
        raw = compose(MESSAGE, "a@a.test", "b@b.test", stop)
        letter = message_from_bytes(raw, policy=policy.default)
        assert letter["Bcc"] is None
        return letter["List-Unsubscribe"].strip(), letter["List-Unsubscribe-Post"]

    token = hmac.new(b"key", "unsubscribe a b\r\nBcc: é".encode(), "sha256").hexdigest()
    name = "a%20b%0D%0ABcc%3A%20%C3%A9"
    assert headers("https://a.test/stop?who={id}&t={token}") == (
        f"<https://a.test/stop?who={name}&t={token}>",
        "List-Unsubscribe=One-Click",
    )
    assert headers("https://a.test/{id}") == (f"<https://a.test/{name}>", None)
    assert headers("desk@a.test") == (f"<mailto:desk@a.test?subject=unsubscribe%20{name}>", None)
    for target in "a.test/stop", "https://a.test/{token}":
        with pytest.raises(BadInput, match="WEBWEFT_UNSUBSCRIBE"):
            Unsubscribing(target)


@pytest.mark.parametrize(
    ("at", "since", "due"),
    [
        ("07:30 Europe/Berlin", "2026-03-28T07:30+01:00", "2026-03-29T07:30+02:00"),
        ("02:30 Europe/Berlin", "2026-03-28T12:00+01:00", "2026-03-29T03:30+02:00"),
        ("02:30 Europe/Berlin", "2026-10-25T01:00+02:00", "2026-10-25T02:30+02:00"),
        ("02:30 Europe/Berlin", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
        ("friday 0:05 Pacific/Auckland", "2026-01-01T23:00+13:00", "2026-01-02T00:05+13:00"),
    ],
)
def test_a_digest_keeps_its_local_time_when_the_clocks_change(at, since, due):
    time = LocalTime.parse(at)
    days = int(period_of(None, time) // 86400)
    moment = datetime.fromisoformat(since).timestamp()
    assert time.next_after(moment, days) == datetime.fromisoformat(due).timestamp()


def test_all_that_is_found_in_one_period_is_due_together():
    rng = random.Random(3)
    for _ in range(300):
        zone = rng.choice(["America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"])
        time = LocalTime.parse(f"{rng.randrange(24)}:15 {zone}")
        days, moment = rng.choice([1, 2, 7]), rng.uniform(1.7e9, 1.8e9)
        due = time.next_after(moment, days)
        assert 0 < due - moment <= days * 86400 + 3600
        assert time.next_after(rng.uniform(moment, due), days) == due


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (",07:30", "not a time with its zone"),
        (",7:30 new_york", "such as America/New_York"),
        (",7:30 ../etc", "not a time zone"),
        (",Moon 7:30 UTC", "not a day of the week"),
        ("6h,7:30 UTC", "a multiple of 1d"),
    ],
)
def test_a_mistaken_time_is_named(tmp_path, cells, cause):
    (tmp_path / "people.csv").write_text(f"id,query,every,at\nann,a,{cells}\n")
    with pytest.raises(BadInput, match=f"line 2: .*{cause}"):
        read_subscribers(tmp_path / "people.csv")


def test_a_failing_source_is_reported_once_and_so_is_its_recovery(cli, serve, mail, hook):
    private = "/b?token=t0ken-of-the-feed"
    site = serve({"/a": rss("a")})
    (cli.folder / "people.csv").write_text(
        "id,query,send_to,warn_after,at\n"
        f"ops,,ops@example.test,2d,\nrobot,c,{hook.address('robot')},2d,\n"
        "ann,c feed:typo OR c,ann@example.test,,07:30 Asia/Tokyo\n"
    )
    follower = Follower(cli, f"{site.url}/a", site.url + private)

    def poll(**arguments):
        follower.poll(subscribers="people.csv", env=mail.env, **{"send": True, **arguments})
        return [letter["Subject"] for letter in mail.to("ops@example.test")]

    def rewrite(statement):
        with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
            db.execute(statement)

    site.pages[private] = status(404)
    assert poll() == []
    assert re.match(r"\d{4}-\d\d-\d\dT[\d:+-]+ WARNING: .* feed:typo", follower.result.err)
    rewrite("UPDATE feeds SET state = json_set(state, '$.failing_since', 1e9) WHERE id = 2")
    site.pages["/a"] = rss("c", "a")
    assert poll(send=False) == []
    assert cli("prune", "--entries", "1d").status == 0
    assert poll() == ["127.0.0.1 is failing"]
    assert "T22:30:00Z" in follower.result.err.partition("The next digest is due")[2]
    site.pages[private] = rss("b")
    rewrite("UPDATE alerts SET queued = queued - 5 * 86400")  # The poller was down for days.
    process = follower.start(subscribers="people.csv", send=True, force=True, env=mail.env)
    wait_until(lambda: mail.to("ann@example.test") and follower.count() == 3, 30)
    process.terminate()
    process.wait()
    assert poll() == ["127.0.0.1 is failing", "Blog works again"]
    [digest] = mail.to("ann@example.test")
    assert " JST" in digest.get_body("plain").get_content()

    events = [event for _, event in hook.to("robot") if event["type"] == "sources.health"]
    failing, recovered = (source for event in events for source in event["data"]["sources"])
    assert (failing["status"], recovered["status"]) == ("failing", "recovered")
    assert (failing["since"], "404" in failing["reason"]) == ("2001-09-09T01:46:40Z", True)
    assert failing["feed"] == f"{site.url}/b?token=REDACTED"
