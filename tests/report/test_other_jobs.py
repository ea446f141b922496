"""Feeds, topics and races in the report."""

import time

from playwright.sync_api import expect

from tests.shares.collecting import article, collect
from tests.support.feeds import Follower, item, rss
from tests.support.networks import Mastodon
from tests.support.server import links, status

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
    expect(tab.column("Health")).to_have_text(["gone", "ok"])
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.view.locator(".heat").first.locator(".polled")).to_have_count(0)
    tab.search("weekly")
    expect(tab.view.get_by_role("img")).to_have_accessible_name("Busiest on Tue 9:00")
    expect(tab.column("Week")).to_contain_text(weekly["next_poll"][:16].replace("T", " "))
    assert tab.view.locator(".polled").count() >= 3  # No gap is over six hours.
    assert float(tab.column("Polls a day").inner_text()) == float(weekly["polls_per_day"])


def test_topics(cli, serve, report):
    shared = [("ann", "a"), ("bob", "a"), (MARKUP, "a"), ("ann", "b"), ("bob", "b"), ("cy", "c")]
    collect(cli, Mastodon(serve, [(user, article(name)) for user, name in shared]))
    ranks = cli.export("ranks")
    tab = report()
    expect(tab.page.locator("#side h2")).to_have_text(["Topics"])
    expect(tab.column("User")).to_have_text([row["id"] for row in ranks if row["kind"] == "user"])
    tab.go("Links")
    expect(tab.column("Link")).to_have_text([row["id"] for row in ranks if row["kind"] == "link"])
    expect(tab.column("Sharers")).to_have_text(["3", "2", "1"])


def test_races_beside_a_site_map(cli, serve, report):
    site = serve({"/": "<a href=/a>&lt;b>First</a>", "/a": links("/b"), "/b": "<p>", "/c": "<p>"})
    for end, exit_status in (("/b", 0), ("/c", 1)):
        arguments = "-a", "start=/", "-a", f"end={end}", "-a", f"site={site.host}"
        assert cli("crawl", "wikirace", *arguments).status == exit_status
    cli.map(site)
    tab = report()
    expect(tab.page.locator("#side h2")).to_have_text(["Sites", "Races"])
    tab.page.locator("#side nav a").last.click()
    expect(tab.view.locator(".race")).to_contain_text(["no path", "2 hops"])
    expect(tab.view.locator(".path a")).to_have_text([site.url + p for p in ("/", "/a", "/b")])
    expect(tab.view.locator(".path small").first).to_have_text("linked as “<b>First”")
