import json
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.shares.collecting import posts
from tests.support.feeds import rss
from tests.support.networks import Mastodon
from tests.support.server import links

PRELUDE = """
import json, scrapy, scrapy.spidermiddlewares.base, webweft
from itemadapter import ItemAdapter
from scrapy.crawler import CrawlerProcess
from scrapy.exceptions import DropItem, IgnoreRequest

def run(spider, arguments, **settings):
    process = CrawlerProcess({"LOG_LEVEL": "WARNING", **settings})
    crawler = process.create_crawler(spider)
    process.crawl(crawler, **arguments)
    process.start()
    print(json.dumps(crawler.stats.get_stats(), default=str))
"""


@pytest.fixture
def script(cli):
    """Runs a Scrapy developer's program, and gives its crawl's stats."""

    def run(source, **names):
        given = "".join(f"{name} = {value!r}\n" for name, value in names.items())
        (cli.folder / "program.py").write_text(PRELUDE + given + dedent(source))
        command = [sys.executable, "program.py"]
        done = subprocess.run(
            command, cwd=cli.folder, env=cli.env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        run.err = done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def site(serve):
    return serve(
        {
            "/": links("/a", "/b", "/gone", title="Home") + '<img src="/logo.png">',
            "/a": links("/", "/a/1", title="A"),
            "/a/1": links("/", "/b", title="A1"),
            "/b": links("/", "/b/1", title="B"),
            "/b/1": links("/", title="B1"),
            "/hidden": links("/", title="Hidden"),
            "/feed": rss("one", "two", "three"),
        }
    )


@pytest.fixture
def jobs(site, serve):
    """For each job: its spider, its arguments, its table and the server that it asks."""
    mastodon = Mastodon(serve, posts(range(50)))
    race = {"site": site.url, "start": "/", "end": "/b/1", "mode": "html"}
    return {
        "sitemap": ("SitemapSpider", {"domain": site.url}, "pages", site),
        "wikirace": ("WikiraceSpider", race, "paths", site),
        "feeds": ("FeedsSpider", {"feeds": f"{site.url}/feed", "once": True}, "entries", site),
        "shares": (
            "SharesSpider",
            {"topic": "python", "api": mastodon.url},
            "activities",
            mastodon.site,
        ),
    }
