"""Scrapy's own settings do what its docs say, or are refused with what to use instead."""

from itertools import pairwise

import pytest

from tests.shares.collecting import command, posts
from tests.support.cli import read_csv
from tests.support.feeds import Follower, rss
from tests.support.networks import Mastodon
from tests.support.server import links, slow, status


def chain(length, delay=0):
    pages = {f"/{n}": slow(delay, links(f"/{n + 1}", title=f"Page {n}")) for n in range(length)}
    return pages | {"/": links("/0", title="Home")}


def last_run(cli):
    return read_csv(cli("runs", "-O", "-").out)[-1]


def test_depth_limit(cli, site):
    result = cli.map(site, "-s", "DEPTH_LIMIT=1")
    assert {path for path, outcome in result.outcomes.items() if outcome == "skipped"} == {
        "/a/1",
        "/b/1",
    }
    assert "/a/1" not in site.hits


@pytest.mark.parametrize(
    "settings",
    [["DOWNLOAD_DELAY=0.2"], ["AUTOTHROTTLE_ENABLED=1", "AUTOTHROTTLE_START_DELAY=8"]],
)
def test_delays(cli, serve, settings):
    site = serve({"/": links("/1", "/2"), "/1": "<p>1", "/2": "<p>2"})
    words = [
        word
        for setting in (*settings, "DOWNLOAD_DELAY_JITTER=0", "AUTOTHROTTLE_MAX_DELAY=0.2")
        for word in ("-s", setting)
    ]
    site.pages["/robots.txt"] = slow(0.3, "")
    site.pages = {path: slow(0.2, reply) for path, reply in site.pages.items()} | {
        "*": slow(0.2, status(404))
    }
    assert len(cli.map(site, *words).rows) == 3
    assert min(later - earlier for earlier, later in pairwise(site.times())) > 0.1


@pytest.mark.parametrize(
    "setting", ["CLOSESPIDER_PAGECOUNT=7", "CLOSESPIDER_ITEMCOUNT=4", "CLOSESPIDER_TIMEOUT=1"]
)
def test_a_map_that_scrapy_closes_is_partial_and_can_be_carried_on(cli, serve, setting):
    site = serve(chain(30, delay=0.05) | {"/": links("/0", "/gone", title="Home")})
    result = cli.map(site, "-s", setting)
    name = setting.partition("=")[0]
    assert 2 < len(result.rows) < 30
    assert (last_run(cli)["state"], last_run(cli)["note"]) == ("partial", f"it stopped at {name}")
    assert f"limit: {name}" in {row["detail"] for row in cli.export("pages")}
    assert list(cli.map(site, resume=True).outcomes.values()).count("page") == 31


def test_closing_does_not_wait_for_a_host_that_is_resting(cli, serve):
    site = serve({"/": links("/gone", "/busy"), "/busy": status(429, Retry_After=600)})
    cli.map(site, "-s", "CLOSESPIDER_TIMEOUT=2")
    assert cli.pages(site)["/busy"]["outcome"] == "skipped"


def test_a_poller_and_a_collector_can_be_closed_too(cli, serve):
    follower = Follower(cli, serve({"/feed": rss("a", "b")}).url + "/feed")
    assert cli(*follower.command("-s", "CLOSESPIDER_ITEMCOUNT=2")).status == 0
    assert (follower.count(), last_run(cli)["state"]) == (2, "partial")
    assert follower.poll() == []
    mastodon = Mastodon(serve, posts(range(400)))
    assert cli(*command(mastodon, "-s", "CLOSESPIDER_PAGECOUNT=2")).status == 0
    assert last_run(cli)["state"] == "partial"
    assert cli(*command(mastodon)).status == 0
    assert len(cli.export("activities")) == 400


@pytest.mark.parametrize(
    ("job", "setting", "instead"),
    [
        (["sitemap", "-a", "domain=localhost:9"], "HTTPCACHE_ENABLED=True", "the store"),
        (["sitemap", "-a", "domain=localhost:9"], "JOBDIR=job", "resume=true"),
        (["sitemap", "-a", "domain=localhost:9"], "CLOSESPIDER_ERRORCOUNT=5", "Catch it"),
        (
            ["sitemap", "-a", "domain=localhost:9"],
            "SCHEDULER=scrapy.core.scheduler.Scheduler",
            "its own",
        ),
        (
            ["wikirace", "-a", "site=localhost:9", "-a", "start=a", "-a", "end=b"],
            "DEPTH_LIMIT=2",
            "max_requests",
        ),
    ],
)
def test_refusals(cli, job, setting, instead):
    result = cli("crawl", *job, "-s", setting)
    assert result.is_one_line_error(2, setting.partition("=")[0], instead)
    assert not (cli.folder / "webweft.db").exists()


def test_scrapys_base_settings_are_left_alone(script, site):
    source = """
        from scrapy.settings import default_settings

        class Mine(webweft.SitemapSpider):
            def closed(self, reason):
                names = [name for name in vars(default_settings) if name.endswith("_BASE")]
                own = self.settings.getdict
                same = [own(name) == getattr(default_settings, name) for name in names]
                self.crawler.stats.set_value("same", same)

        run(Mine, {"domain": URL})
    """
    assert set(script(source, URL=site.url)["same"]) == {True}


@pytest.mark.parametrize(
    ("job", "more", "count", "rows"), [("wikirace", {}, 1, 1), ("sitemap", {"max_pages": 1}, 2, 4)]
)
def test_closing_on_an_item_from_start_ends(cli, script, jobs, job, more, count, rows):
    spider, arguments, table, _ = jobs[job]
    source = f"run(webweft.{spider}, ARGUMENTS, CLOSESPIDER_ITEMCOUNT={count})"
    assert script(source, ARGUMENTS=arguments | more)["finish_reason"] == "closespider_itemcount"
    assert (len(cli.export(table)), script.err) == (rows, "")


def test_a_paused_map_goes_on_and_a_signal_handler_sees_every_reply(cli, serve, script):
    site = serve(chain(20) | {"/20": "<p>"})
    stats = script(
        """
        import asyncio

        def pause_once(response):
            crawler.stats.inc_value("seen")
            if response.url.endswith("/5"):
                crawler.engine.pause()
                asyncio.get_running_loop().call_later(0.5, carry_on)

        def carry_on():
            crawler.engine.unpause()
            crawler.engine.crawl(scrapy.Request(url))  # Or it would wait for its heartbeat.

        process = CrawlerProcess({"LOG_LEVEL": "WARNING"})
        crawler = process.create_crawler(webweft.SitemapSpider)
        crawler.signals.connect(pause_once, scrapy.signals.response_received)
        process.crawl(crawler, domain=url)
        process.start()
        print(json.dumps(crawler.stats.get_stats(), default=str))
        """,
        url=site.url,
    )
    assert stats["seen"] == len(site.seen)
    assert [row["outcome"] for row in cli.export("pages")] == ["page"] * 22


def test_an_addons_delay_is_kept(serve, script):
    site = serve({"/": links("/1", "/2"), "/1": "<p>1", "/2": "<p>2"})
    script(
        """
        class Slow:
            def update_settings(self, settings):
                settings.setdict({"DOWNLOAD_DELAY": 0.2, "DOWNLOAD_DELAY_JITTER": 0}, "addon")

        run(webweft.SitemapSpider, {"domain": url}, ADDONS={Slow: 1})
        """,
        url=site.url,
    )
    assert abs(site.times("/1")[0] - site.times("/2")[0]) > 0.1
