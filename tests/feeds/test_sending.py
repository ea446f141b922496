"""Saved queries, and sending by mail, webhook and Apprise."""

import asyncio
import csv
import json
import random
import re
import signal
import sqlite3
import time
from contextlib import closing

import aiosmtplib
import pytest
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from tests.support.cli import read_csv, wait_until
from tests.support.feeds import Follower, item, rss, rss_text
from tests.support.inboxes import SECRET, BusyMailServer, MailServer
from tests.support.server import Reply, free_port, in_turn, redirect, slow, status
from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.matching.tables import read_subscribers
from webweft.pipelines.output.sending.chat import Chat
from webweft.pipelines.output.sending.mail import Mail
from webweft.pipelines.output.sending.messages import Message, NotSent, parse_destination
from webweft.pipelines.output.sending.webhook import Webhooks

BASE64 = "c2l4dGVlbiBieXRlcy4uLg=="
MESSAGE = Message(
    "key", 0, "ann", [Entry("", None, None, "a", None, None, "2026-01-01", [], None, [])]
)


class Paper(Follower):
    """Feeds that a test adds to. They have been polled once, while they held one entry."""

    def __init__(self, cli, serve, *people, paths=("/feed",)):
        self.items = {path: [item(f"backlog{path}", "all", text="pump")] for path in paths}
        self.site = serve({"*": lambda request: rss(*reversed(self.items[request.path]))})
        super().__init__(cli, *(self.site.url + path for path in paths))
        self.enrol(*people)
        self.poll()

    def enrol(self, *people):
        with (self.cli.folder / "people.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "label_ids", "query", "send_to", "every"), *people])

    def command(self, *words, **arguments):
        return super().command(*words, **{"subscribers": "people.csv", **arguments})

    def publish(self, *items, path="/feed", **arguments):
        self.items[path] += items
        return self.poll(**arguments)

    def statuses(self):
        return {row["subscriber_id"]: row for row in self.cli.export("subscribers")}


def titles_in(letter):
    return re.findall(r"(?m)^(.*) \(Blog\)\r?$", letter.get_body("plain").get_content())


def test_nothing_goes_until_asked_and_then_only_what_is_new(cli, serve, mail, hook):
    paper = Paper(
        cli,
        serve,
        ("ann", "", '"heat pump" OR title:C++', "Ann <ann@example.test>"),
        ("bob", "all", "pump", hook.address("bob")),
        ("cy", "", "pump", ""),
        paths=("/feed", "/wire"),
    )
    paper.publish(item("one", text="Heat pumps"), item("two", text="A HEAT PUMP"), env=mail.env)
    assert "Next: webweft send --dry-run" in paper.result.err
    paper.publish(item("two", "all", text="heat pump"), item("C++", "all"), path="/wire")
    dry = cli("send", "--dry-run")
    assert dry.out.startswith("To ann, by mail: 2 new entries: two, and more\n    two (Blog)\n")
    assert dry.err.startswith("2 messages would be sent.\nwarning: `send` would fail: mail needs")
    assert (mail.letters, hook.seen) == ([], [])
    assert cli("send").is_one_line_error(2, "set WEBWEFT_SMTP")

    assert cli("send", env=mail.env).err == "4 entries sent in 2 messages.\n"
    assert cli("send", env=mail.env).err == "Nothing is waiting.\n"
    [letter] = mail.to("ann@example.test")
    assert titles_in(letter) == hook.titles("bob") == ["two", "C++"]
    [(_, event)] = hook.to("bob")
    assert (event["type"], event["data"]["entries"][0]["content"]) == ("entries.new", "A HEAT PUMP")
    assert [(row["sent"], row["waiting"]) for row in paper.statuses().values()] == [("2", "0")] * 2

    delivered = {row["subscriber_id"]: row["item_ids"] for row in cli.export("deliveries")}
    searched = read_csv(cli("search", "pump", "-O", "-:csv").out)
    assert sorted(delivered["cy"].split("|")) == sorted(row["number"] for row in searched)
    paper.publish(item("three", "all"), send=True, env=mail.env)
    assert "1 entry sent in 1 message" in paper.result.err
    assert hook.titles("bob")[2:] == ["three"]


def test_what_a_broken_first_reply_hid_is_not_sent_as_new(cli, serve, hook):
    old = [item(name, "all", date=1_700_000_000) for name in "abc"]
    whole = rss_text(item("new", "all"), *old)
    broken = rss_text(*old).partition(old[1])[0] + "<item><tit"
    site = serve({"/feed": in_turn(*(Reply(xml, type="text/xml") for xml in (broken, whole)))})
    (cli.folder / "people.csv").write_text(f"id,label_ids,send_to\nbob,all,{hook.address('bob')}\n")
    follower = Follower(cli, f"{site.url}/feed")
    for _ in range(2):
        follower.poll(subscribers="people.csv", send=True, env={"WEBWEFT_WEBHOOK_SECRET": SECRET})
    assert (len(follower.entries()), hook.titles("bob")) == (4, ["new"])


def test_old_posts_that_come_into_view_are_not_sent_as_new(cli, serve, hook):
    a, b, c, d, e = (item(n, "all", date=1_700_000_000 - at) for at, n in enumerate("abcde"))
    new, newer = (item(name, "all", date=time.time()) for name in ("new", "newer"))
    replies = rss(a, b), rss(new, newer, a, b, c, d), rss(e, new, a, b)
    site = serve({"/feed": in_turn(*replies)})
    (cli.folder / "people.csv").write_text(f"id,label_ids,send_to\nbob,all,{hook.address('bob')}\n")
    follower = Follower(cli, f"{site.url}/feed")
    for _ in replies:
        follower.poll(subscribers="people.csv", send=True, env={"WEBWEFT_WEBHOOK_SECRET": SECRET})
    # One that is put at the top is news, whatever its date.
    assert (len(follower.entries()), sorted(hook.titles("bob"))) == (7, ["e", "new", "newer"])


@pytest.mark.parametrize("days", [(2, 1, 5, 3, 9), (5, 4, 3, 8, 9)], ids=["ranked", "appended"])
def test_the_last_post_is_news_in_a_feed_that_is_not_in_order_of_date(cli, serve, hook, days):
    posts = [item(str(age), "all", date=time.time() - age * 86400) for age in days]
    site = serve({"/feed": in_turn(rss(*posts[:-1]), rss(*posts))})
    (cli.folder / "people.csv").write_text(f"id,label_ids,send_to\nbob,all,{hook.address('bob')}\n")
    follower = Follower(cli, f"{site.url}/feed")
    for _ in range(2):
        follower.poll(subscribers="people.csv", send=True, env={"WEBWEFT_WEBHOOK_SECRET": SECRET})
    assert hook.titles("bob") == ["9"]


def test_a_digest_waits_for_the_end_of_its_period(cli, serve, mail):
    paper = Paper(cli, serve, ("ann", "all", "", "ann@example.test", "3650d"))
    for name in "ab":
        paper.publish(item(name, "all"), send=True, env=mail.env)
    assert "The next digest is due at" in paper.result.err
    assert "0 messages would be sent. With --now" in cli("send", "--dry-run").err
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        db.execute("UPDATE alerts SET queued = queued - 3650 * 86400 WHERE entry = 2")
    paper.publish(send=True, env=mail.env)
    paper.publish(item("c", "all"), send=True, env=mail.env)
    assert list(map(titles_in, mail.to("ann@example.test"))) == [["a", "b"]]
    assert cli("send", "--now", env=mail.env).status == 0
    assert titles_in(mail.to("ann@example.test")[1]) == ["c"]


def test_what_was_queued_while_the_clock_was_ahead_does_not_wait_for_that_day(
    cli, serve, mail, hook
):
    hook.answer = lambda *_: status(503)
    paper = Paper(
        cli,
        serve,
        ("ann", "all", "", "ann@example.test", "1d"),
        ("bob", "all", "", hook.address("bob")),
    )
    paper.publish(item("a", "all"), send=True, env=mail.env)
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        db.execute("UPDATE alerts SET queued = queued + 365 * 86400")
        db.execute("UPDATE messages SET made = made + 365 * 86400")
    hook.answer = lambda *_: status(200)
    assert cli("send", env=mail.env).status == 0
    assert list(map(titles_in, mail.to("ann@example.test"))) == [["a"]]
    [(_, event)] = hook.to("bob")
    assert event["timestamp"] <= iso_time(time.time())


def test_a_query_in_another_engine_s_syntax_is_named_and_costs_nobody_an_alert(cli, serve, hook):
    queries = {"ann": "acme or globex", "bob": "acme w/5 heaters", "cy": "acme site:wire"}
    paper = Paper(cli, serve, *((n, "", query, hook.address(n)) for n, query in queries.items()))
    paper.publish(item("a", text="Heaters by Acme"), item("b", text="Globex"), send=True)
    assert [hook.titles(name) for name in queries] == [["a", "b"], ["a"], ["a"]]
    assert "line 3: query: at character 6, 'w/5' is not supported" in paper.result.err
    assert "line 4: query: at character 6, 'site:' is not a field" in paper.result.err


@pytest.mark.parametrize(
    ("most", "step", "reply"),
    [
        (3, "END", "432 4.3.2 Concurrent connections limit exceeded"),
        (2, "MAIL", "451 4.7.0 Try again later"),
        (1, "CONNECT", "421 4.7.0 Too many connections"),
        (1, "CONNECT", None),
    ],
)
def test_all_mail_arrives_at_a_server_that_allows_few_connections(most, step, reply):
    addresses = [f"reader{number}@example.test" for number in range(8)]

    async def send_all():
        mail = Mail(server.env["WEBWEFT_SMTP"], None, 30, None)
        await asyncio.gather(*(mail.send(MESSAGE, address) for address in addresses))

    with BusyMailServer(most, step, reply) as server:
        asyncio.run(send_all())
    assert sorted(server.recipients) == addresses


@pytest.mark.parametrize(
    ("secret", "as_verified"),
    [
        ("whsec_" + BASE64, ["whsec_" + BASE64, BASE64]),
        (BASE64, [BASE64, BASE64.encode()]),
        ("SECRET", ["SECRET", b"SECRET"]),
        ("pässword", ["pässword".encode()]),
    ],
)
def test_a_secret_verifies_as_the_standard_s_library_is_given_it(serve, secret, as_verified):
    site = serve({"*": "ok"})
    asyncio.run(Webhooks(None, "test", 30, None).send(MESSAGE, f"{site.url}/#{secret}"))
    [request] = site.seen
    for key in as_verified:
        assert Webhook(key).verify(request.body, dict(request.headers))["type"] == "entries.new"


def test_dead_addresses_hold_up_nobody_and_their_secrets_show_nowhere(cli, serve, mail, hook):
    elsewhere = serve({"*": "fine"})
    faults = {"/hangs": slow(60, status(500)), "/moved": redirect(elsewhere.url, 307)}
    hook.answer = lambda request, event: faults.get(request.path.partition("?")[0], status(200))
    mail.refused.add("gone@example.test")
    closed = f"127.0.0.1:{free_port()}"
    addresses = {
        **{name: hook.address(name) for name in ("hangs", "moved", "well")},
        "closed": f"http://user:passw0rd@{closed}/t0ken-in-the-url#{SECRET}",
        "chat": f"json://user:passw0rd@{closed}/t0ken-in-the-url",
        "gone": "gone@example.test",
        "zed": "zed@example.test",
    }
    paper = Paper(cli, serve, *((name, "all", "", to) for name, to in addresses.items()))
    env = mail.env | {"WEBWEFT_SEND_TIMEOUT": "2s"}
    paper.items["/feed"].append(item("a", "all"))
    paper.poll("-L", "DEBUG", send=True, env=env)
    assert (hook.titles("well"), len(mail.letters), elsewhere.seen) == (["a"], 1, [])
    assert max(hook.times()) - min(hook.times()) < 1.5
    errors = {name: row["error"] for name, row in paper.statuses().items()}
    assert errors == {
        "chat": "the service refuses it, or cannot be reached",
        "closed": "connection refused",
        "gone": "the mail server answers 550 no mailbox REDACTED",
        "hangs": "it does not answer in time",
        "moved": "it answers 307, and no redirect is followed",
        "well": "",
        "zed": "",
    }
    faults.clear()
    mail.refused.clear()
    again = cli("send", "-L", "DEBUG", env=env)
    assert (again.status, "2 subscribers could not be reached" in again.err) == (3, True)
    assert hook.titles("hangs") == hook.titles("moved") == titles_in(mail.letters[1][1]) == ["a"]
    said = paper.result.err + again.err + cli("send", "--dry-run").out + cli("report").out
    kept = b"".join(path.read_bytes() for path in cli.folder.glob("webweft.db*"))
    for secret in ("t0ken-in", "passw0rd", SECRET, "gone@"):
        assert secret not in said
        assert secret.encode() not in kept


def test_a_message_that_is_too_large_goes_in_parts_and_holds_up_no_later_one(cli, serve, hook):
    def answer(request, event):
        if b"huge" in request.body or len(event["data"]["entries"]) > 2:
            return Reply("", status=413, headers={"Retry-After": "3600"})
        return status(200)

    hook.answer = answer
    paper = Paper(cli, serve, ("ann", "all", "", hook.address("ann")))
    paper.items["/feed"] += [item(name, "all") for name in ("a", "huge", "b", "c", "d", "e")]
    process = paper.start(send=True, force=True, max_interval="0.2s")
    wait_until(lambda: len(hook.titles("ann")) == 5, 60)
    paper.items["/feed"].append(item("later", "all"))
    wait_until(lambda: len(hook.titles("ann")) == 6, 60)
    process.terminate()
    process.wait()
    assert hook.titles("ann") == [*"abcde", "later"]
    row = paper.statuses()["ann"]
    assert (row["waiting"], row["error"]) == ("1", "it answers 413")


@pytest.mark.parametrize(("code", "content_refused"), [(400, True), (401, False)])
def test_a_chat_s_refusal_has_its_status(serve, code, content_refused):
    address = f"mmost://{serve({'*': status(code)}).host}/t0ken"
    with pytest.raises(NotSent, match=f"^it answers {code}$") as caught:
        asyncio.run(Chat().send(MESSAGE, address))
    assert caught.value.content_refused == content_refused


def test_a_url_with_an_address_in_it_is_no_mail_address():
    url = "mailto://mx.test?pass=t0ken&to=ann@example.test"
    assert parse_destination(url).channel == "mailto"
    with pytest.raises(ValueError, match="not one mail address"):
        parse_destination("hook.test/t0ken@room")


def test_a_mail_server_on_port_465_is_spoken_to_in_tls(monkeypatch):
    asked = {}
    monkeypatch.setattr(aiosmtplib, "SMTP", lambda **options: asked.update(options) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Mail("localhost:465", None, 1, None).send(None, "ann@example.test"))
    assert (asked["use_tls"], asked["start_tls"]) == (True, False)


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        ("bob,news,bob@example.test", "line 3: it has no send_to, and an address"),
        ("bob,https://hook.test/t0ken", "line 3: it has no send_to, and an address"),
        ("bob,,,bob@example.test", "line 3: it has a send_to and no labels or query"),
        ("bob,news,pump", ""),
    ],
)
def test_a_row_that_would_never_be_sent_anything_is_named(tmp_path, caplog, row, warning):
    path = tmp_path / "people.csv"
    path.write_text(f"id,label_ids,query,send_to\nann,news,,ann@example.test\n{row}\n")
    assert len(read_subscribers(path)) == 2
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
    assert "t0ken" not in caplog.text


def test_text_from_a_feed_stays_text(cli, serve, mail):
    chat = serve({"*": "ok"})
    people = [("ann", "all", "", "ann@example.test"), ("room", "all", "", f"json://{chat.host}/")]
    relay = f"mailto://127.0.0.1:{mail.port}?from=me@example.test&to=bob@example.test"
    paper = Paper(cli, serve, *people, ("bob", "all", "", relay))
    title = "=?utf-8?q?=0D=0ABcc:_eve@example.test?= @everyone <!channel> [a](b)\r\nTo: x é"
    link = "http://blog.test/@here/[a](b)"
    paper.publish(item(title, "all", link=link, text=".\n.\nQUIT"))
    shown = cli("send", "--dry-run").out.partition("To room")[2].splitlines()[1:-1]
    assert cli("send", env=mail.env).status == 0
    (to, letter), (_, relayed) = sorted(mail.letters, key=lambda each: each[0])
    assert relayed["Subject"] == "1 new entry"
    assert (to, letter.get_all("To"), letter["Bcc"]) == (["ann@example.test"],) * 2 + (None,)
    assert letter["Subject"] == title.replace("\r\n", " ")
    _, shown_link, _, summary, *_ = letter.get_body("plain").get_content().splitlines()
    assert (shown_link, summary) == (link, ". . QUIT")
    assert "<!channel>" not in letter.get_body("html").get_content()
    text = json.loads(chat.seen[0].body)["message"]
    assert shown == [f"    {line}" for line in text.splitlines()]
    assert not re.search(r"@(everyone|here)|<!|\]\(", text)
    assert text.replace("\u200b", "").startswith(letter["Subject"])


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_login_goes_over_verified_tls(cli, serve, tls):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"me@example.test", b"p/w"), handled=False)

    mail = MailServer(
        tls_context=tls, require_starttls=True, authenticator=check, auth_required=True
    )
    try:
        paper = Paper(cli, serve, ("ann", "all", "", "ann@example.test"))
        paper.publish(item("a", "all"))
        server = f"smtp://me%40example.test:p%2Fw@127.0.0.1:{mail.port}"
        assert "answers 535" in cli("send", env={"WEBWEFT_SMTP": server.replace("Fw", "Fx")}).err
        untrusted = cli("send", env={"WEBWEFT_SMTP": server, "SSL_CERT_FILE": ""})
        assert "certificate cannot be verified" in untrusted.err
        assert cli("send", env={"WEBWEFT_SMTP": server}).status == 0
    finally:
        mail.stop()
    assert [letter["From"] for _, letter in mail.letters] == ["webweft <me@example.test>"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,query\nann,heat (pump", "line 2: query: at character 6"),
        ('id,query\nann,"heat pump" grant', "quote the whole cell, and double those inside it"),
        ("id,send_to\nann,https://hook.test/t0ken", "no column 'labels' or 'label_ids' or 'query'"),
        ("ann,news,https://hook.test/t0ken", "has no column"),
        ("id,query,send_to\nann,a,hook.test/t0ken", "send_to: it is not one mail address"),
        ("id,query,send_to,every\nann,a,,https://hook.test/t0ken", "is not a duration"),
        ("id,query,send_to,every\nann,a,a@b.test,1", "needs its unit"),
        ("id,query,send_to\nann,a,https://hook.test/t0ken", "ann: a webhook needs a secret"),
        ("id,query,send_to\nann,a,nosuch://t0ken", "ann: Apprise knows no such service"),
    ],
)
def test_a_mistake_in_the_subscribers_is_named_before_anything_is_polled(cli, text, cause):
    (cli.folder / "people.csv").write_text(text)
    follower = Follower(cli, f"http://127.0.0.1:{free_port()}/feed")
    result = cli(*follower.command(subscribers="people.csv", send=True, once=True))
    assert result.is_one_line_error(2, cause), result.err
    assert "t0ken" not in result.err


def test_an_id_in_another_file_is_someone_else_and_a_renamed_file_is_the_same(cli, serve, hook):
    paper = Paper(cli, serve, ("1", "all", "", hook.address("ann")))
    paper.publish(item("a", "all"))
    (cli.folder / "others.csv").write_text(f"id,labels,send_to\n1,none,{hook.address('bob')}\n")
    assert cli("send", "others.csv").is_one_line_error(2, "but for", "people.csv")
    (cli.folder / "people.csv").rename(cli.folder / "renamed.csv")
    Follower(cli).poll(feeds=f"{paper.site.url}/feed", subscribers="others.csv", send=True)
    assert hook.calls == []
    paper.subscribe(f"{paper.site.url}/feed")
    paper.poll(subscribers="renamed.csv", send=True)
    assert hook.titles("ann") == ["a"]


def test_each_subscriber_gets_each_of_their_entries_and_no_other_across_kills(
    cli, serve, mail, hook
):
    rng, topics = random.Random(18), ["solar", "wind", "Kohle", "热泵"]
    wants = {
        "ann": ("", "solar OR 热泵", lambda label, words: {"solar", "热泵"} & words),
        "bob": ("red", "", lambda label, words: label == "red"),
        "cy": (
            "blue",
            "win* -kohle",
            lambda label, words: label == "blue" or words & {"wind", "Kohle"} == {"wind"},
        ),
        "dee": ("red|blue", "", lambda label, words: True),
    }
    to = {"ann": "ann@example.test", "bob": "bob@example.test"}
    to |= {name: hook.address(name) for name in ("cy", "dee")}
    every = {"bob": "2s", "dee": "1s"}
    people = [(name, *wants[name][:2], to[name], every.get(name, "")) for name in wants]
    dead = ("dead", "red", "", f"http://127.0.0.1:{free_port()}/#{SECRET}")
    paper = Paper(cli, serve, *people, dead, paths=("/1", "/2", "/3"))
    expected, published = {name: [] for name in wants}, []

    def publish():
        published.append(title := f"story{len(published)}")
        label, words = rng.choice(["red", "blue"]), rng.sample(topics, 2)
        for path in rng.sample(sorted(paper.items), rng.randint(1, 2)):
            paper.items[path].append(item(title, label, text=" ".join(words)))
        for name in wants:
            expected[name] += [title] * bool(wants[name][2](label, set(words)))

    def kill(*_):
        process.kill()
        return status(200)

    for moment in ("in a letter", "at random", "in a call", "with mail down", "at random"):
        if moment == "with mail down":
            mail.stop()
        process, asked = (
            paper.start(send=True, max_interval="0.2s", env=mail.env),
            len(paper.site.seen),
        )
        wait_until(lambda: len(paper.site.seen) > asked or process.poll() is not None)  # noqa: B023
        if moment == "in a letter":
            mail.after_each = kill
        elif moment == "in a call":
            hook.answer = kill
        end = time.monotonic() + (60 if moment.startswith("in") else rng.uniform(0.5, 2))
        while process.poll() is None and time.monotonic() < end:
            publish()
            time.sleep(0.05)
        process.kill()
        result = cli.finish(process)
        assert result.status == -signal.SIGKILL, result.err
        mail.after_each, hook.answer = lambda: None, lambda *_: status(200)
        if not mail.controller:
            mail.start()
    paper.poll()
    assert cli("send", "--now", env=mail.env).status == 3

    repeats = 0
    for name in wants:
        got = [(letter["Message-ID"], titles_in(letter)) for letter in mail.to(to[name])]
        got += [
            (key, [e["title"] for e in event["data"]["entries"]]) for key, event in hook.to(name)
        ]
        once = dict(got)
        assert all(titles == once[key] for key, titles in got), "a repeat differs"
        assert sorted(t for titles in once.values() for t in titles) == sorted(expected[name])
        assert len(expected[name]) > 10
        repeats += len(got) - len(once)
    assert repeats >= 2, "no kill fell between sending and noting it"
    assert paper.statuses()["dead"]["waiting"] == str(len(expected["bob"]))
