"""Feeds, topics and races in the report."""

import shlex
import sqlite3
import time
from contextlib import closing

from playwright.sync_api import expect

from tests.report.accessibility import serious_faults
from tests.shares.collecting import article, collect
from tests.support.feeds import Follower, item, rss
from tests.support.inboxes import SECRET
from tests.support.networks import Mastodon
from tests.support.server import links, status
from webweft.pipelines.items import iso_time, unix_time

WEEK = 7 * 86400
MARKUP = "<script>alert(1)</script>"


def test_feeds(cli, serve, report):
    tuesday_at_nine = (time.time() // WEEK - 1) * WEEK + 5 * 86400 + 9.5 * 3600
    entries = [item(f"e{n}", date=tuesday_at_nine - n * WEEK) for n in range(4)]
    site = serve({"/weekly": rss(*entries), "/gone": status(410)})
    follower = Follower(cli, f"{site.url}/weekly", f"{site.url}/gone")
    follower.poll()
    weekly = follower.feeds()["/weekly"]
    tab = report(viewport={"width": 360, "height": 700})
    tab.view.get_by_role("link", name="gone 1").click()
    tab.choose("Health", "")
    expect(tab.column("Health")).to_have_text(["gone", "ok"])
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.view.locator(".heat").first.locator(".polled")).to_have_count(0)
    tab.search("weekly")
    expect(tab.view.get_by_role("img")).to_have_accessible_name("Busiest on Tue 9:00")
    expect(tab.column("Week")).to_contain_text(weekly["next_poll"][:16].replace("T", " "))
    assert tab.view.locator(".polled").count() >= 3  # No gap is over six hours.
    assert float(tab.column("Polls a day").inner_text()) == float(weekly["polls_per_day"])


def test_entries_and_a_poller_that_has_stopped(cli, serve, report):
    now = time.time()
    wool = [item(f"Wool {n}", date=now - n * 7200, text=f"ply{n}") for n in (1, 3)]
    site = serve({"/wool": rss(*wool), "/dye": rss(item("Woad", date=now - 2 * 7200))})
    outlines = f"""<outline text="Fibre"><outline text="Sheep"><outline xmlUrl="{site.url}/wool"/>
        </outline></outline><outline xmlUrl="{site.url}/dye"/>"""
    follower = Follower(cli)
    follower.name = "feeds.opml"
    (cli.folder / follower.name).write_text(f"<opml><body>{outlines}</body></opml>")
    follower.poll()
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        db.execute("UPDATE feeds SET next_poll = next_poll - 86400")  # A day goes by.
    feeds, tab = cli.export("feeds"), report()
    assert [feed["health"] for feed in feeds] == ["overdue"] * 2
    notice = tab.page.locator(".notice:visible")
    expect(notice).to_contain_text("Polls are overdue for 2 feeds")
    expect(tab.view.locator(".entries b")).to_have_text(["Wool 1", "Woad", "Wool 3"])
    tab.view.get_by_role("link", name="Fibre 2").click()
    expect(tab.column("Entry").locator("b")).to_have_text(["Wool 1", "Wool 3"])
    tab.search("PLY3")
    expect(tab.column("Entry").locator("b")).to_have_text(["Wool 3"])
    tab.page.locator(".tabs").get_by_role("link", name="Feeds").click()
    expect(tab.column("Entries")).to_have_text([feed["entries"] for feed in feeds])
    assert [row["newest"] for row in tab.save()] == [iso_time(now - n * 7200) for n in (1, 2)]
    tab.column("Entries").locator("a").last.click()  # Both feeds have the one title.
    expect(tab.column("Entry").locator("b")).to_have_text(["Woad"])
    command = shlex.split(notice.locator("code").first.inner_text())
    assert command[:5] == ["webweft", "crawl", "feeds", "-a", f"feeds={cli.folder / follower.name}"]
    assert serious_faults(tab) == []


def test_subscribers(cli, serve, report):
    entries, hook = [item("Old", "wool")], serve({"/up": "ok", "/down": status(500)})
    site = serve({"/feed": lambda request: rss(*entries)})
    rows = f"ann,wool,{hook.url}/up#{SECRET}", f"bob,wool|dye,{hook.url}/down#{SECRET}"
    (cli.folder / "people.csv").write_text("\n".join(["id,label_ids,send_to", *rows]))
    follower = Follower(cli, f"{site.url}/feed")
    follower.poll(subscribers="people.csv")
    entries += [item("Fleece", "wool"), item("Woad", "dye")]
    follower.poll(subscribers="people.csv")
    assert cli("send").status == 3
    tab, keys = report(), ("sent", "waiting", "last_sent", "waiting_since", "error")
    tab.go("Subscribers")
    expect(tab.column("State")).to_have_text(["failing", "ok"])
    assert {row["subscriber"]: [row[key] for key in keys] for row in tab.save()} == {
        row["subscriber_id"]: [row[key] for key in keys] for row in cli.export("subscribers")
    }
    tab.column("Waiting").get_by_role("link", name="2").click()
    tab.sort("Entry")
    expect(tab.column("Entry")).to_have_text(["Fleece", "Woad"])
    tab.page.go_back()
    tab.column("Sent").get_by_role("link", name="1").click()
    expect(tab.column("Entry")).to_have_text(["Fleece"])
    assert serious_faults(tab, "subscribers", "alerts") == []


def test_an_entry_that_was_refused_is_named(cli, serve, report):
    entries = [item("Old", "wool")]
    hook = serve({"/": lambda request: status(400) if b"Moth" in request.body else "ok"})
    site = serve({"/feed": lambda request: rss(*entries)})
    (cli.folder / "people.csv").write_text(f"id,label_ids,send_to\nann,wool,{hook.url}/#{SECRET}")
    follower = Follower(cli, f"{site.url}/feed")
    follower.poll(subscribers="people.csv")
    entries += [item("Fleece", "wool"), item("Moth", "wool")]
    follower.poll(subscribers="people.csv")
    cli("send")
    tab = report()
    tab.go("Subscribers")
    expect(tab.column("State")).to_have_text(["failing"])
    tab.go("Alerts")
    notes = {row["entry"]: row["note"] for row in tab.save()}
    assert notes == {"Fleece": "", "Moth": f"refused: {cli.export('subscribers')[0]['error']}"}


def test_a_digest_shows_when_it_is_due_and_a_subscriber_who_left_is_marked(cli, serve, report):
    entries, people = [item("Old", "wool")], cli.folder / "people.csv"
    site = serve({"/feed": lambda request: rss(*entries)})
    periods = {"ann": "7d", "bob": "", "cy": "7d", "di": ""}
    rows = [f"{name},wool,{name}@example.org,{every}" for name, every in periods.items()]
    follower = Follower(cli, f"{site.url}/feed")

    def list_people(count):
        people.write_text("\n".join(["id,label_ids,send_to,every", *rows[:count]]))

    list_people(4)
    follower.poll(subscribers="people.csv")
    entries.append(item("Fleece", "wool"))
    follower.poll(subscribers="people.csv")
    list_people(3)
    follower.poll(subscribers="people.csv")
    list_people(2)  # No poll has seen this, but `send` would.
    queued = unix_time(cli.export("subscribers")[0]["waiting_since"])
    monday = iso_time(((queued - 4 * 86400) // WEEK + 1) * WEEK + 4 * 86400)
    tab = report()
    tab.go("Subscribers")
    assert [(row["subscriber"], row["state"], row["due"]) for row in tab.save()] == [
        ("bob", "waiting", ""),
        ("ann", "scheduled", monday),
        ("cy", "removed", ""),
        ("di", "removed", ""),
    ]
    assert "1 message would be sent. With --now" in cli("send", "--dry-run").err
    tab.go("Alerts")
    assert [(row["due"], row["note"]) for row in tab.save()] == [
        (monday, ""),
        ("", ""),
        *[("", "subscriber removed")] * 2,
    ]
    people.unlink()
    tab = report()
    tab.go("Subscribers")
    expect(tab.column("State")).to_have_text(["waiting", "scheduled", "scheduled", "removed"])


def test_topics(cli, serve, report):
    shared = [("ann", "a"), ("bob", "a"), (MARKUP, "a"), ("ann", "b"), ("bob", "b"), ("cy", "c")]
    shared.append(("ann", "a"))
    collect(cli, Mastodon(serve, [(user, article(name)) for user, name in shared]))
    ranks = cli.export("ranks")
    tab = report()
    expect(tab.page.locator("#side h2")).to_have_text(["Topics"])
    expect(tab.column("User")).to_have_text([row["id"] for row in ranks if row["kind"] == "user"])
    tab.go("Links")
    expect(tab.column("Link")).to_have_text([row["id"] for row in ranks if row["kind"] == "link"])
    expect(tab.column("Sharers")).to_have_text(["3", "2", "1"])
    expect(tab.page.locator("main header")).to_contain_text(
        f"{len(cli.export('activities'))} shares"
    )
    tab.column("Shares").get_by_role("link", name="4").click()
    expect(tab.column("User")).to_contain_text(["ann", "bob", MARKUP, "ann"])
    expect(tab.column("Place")).to_have_text(["1 of 3", "2 of 3", "3 of 3", ""])
    expect(tab.column("Share")).to_have_text(["counted"] * 3 + ["repeat"])
    tab.go("Experts")
    tab.search("bob")
    tab.column("Links").get_by_role("link", name="2").click()
    expect(tab.column("Place")).to_have_text(["2 of 3", "2 of 2"])
    expect(tab.view.get_by_role("table")).not_to_contain_text("first")
    tab.go("Experts")
    tab.search("ann")
    tab.column("Links").get_by_role("link", name="2").click()
    expect(tab.column("Link")).to_have_text([article("a"), article("b")])
    assert serious_faults(tab) == []


def test_races_beside_a_site_map(cli, serve, report):
    site = serve({"/": "<a href=/a>&lt;b>First</a>", "/a": links("/é"), "*": "<p>"})
    for end, exit_status in (("/c", 1), ("/%C3%A9", 0)):
        arguments = "-a", "start=/", "-a", f"end={end}", "-a", f"site={site.host}"
        assert cli("crawl", "wikirace", *arguments).status == exit_status
    assert "no path" in cli("report", "--run", "1").out
    cli.map(site)
    tab = report()
    expect(tab.page.locator("#side h2")).to_have_text(["Sites", "Races"])
    tab.page.locator("#side nav a").last.click()
    expect(tab.view.locator(".race")).to_contain_text(["/ to /é 2 hops", "/ to /c no path"])
    good, bad = tab.view.locator(".badge").all()
    expect(bad).not_to_have_css("color", good.evaluate("badge => getComputedStyle(badge).color"))
    expect(tab.view.locator(".path a")).to_have_text(["/", "/a", "/é"])
    expect(tab.view.locator(".path small").first).to_have_text("linked as “<b>First”")
    assert serious_faults(tab, "paths") == []
