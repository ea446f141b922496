"""Count the requests that races take, and check every hop of every path.

WEBWEFT_TEST_DATA=... python -m benchmarks.race [api] [capped] [shortest] [html] [manuals] [start]
    [held_out]
"""

import asyncio
import math
import random
import statistics
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urldefrag, urljoin

import lxml.html
import networkx as nx
from scrapy.crawler import AsyncCrawlerRunner

from benchmarks.measure import SCRIPTS, measure, outside_data, print_header, print_row
from benchmarks.race_peers import LevelByLevel, breadth_first_fetches
from tests.support import mediawiki
from tests.support.manuals import MANUALS, nginx
from webweft import WikiraceSpider
from webweft.analysis.wikirace.best_first import BestFirst
from webweft.analysis.wikirace.graph import Goal

DATA = outside_data("wikispeedia")
SET_UP = 2  # Any racer on a live site asks for robots.txt, and whether the end exists.
LINKS, PAIRS = mediawiki.link_graph(DATA), mediawiki.pairs(DATA)
HELD_OUT = PAIRS[1::2]  # The searches are tuned on the other half.


def report(name, search, counts):
    counts = sorted(counts)
    p95 = counts[math.ceil(0.95 * len(counts)) - 1]
    print_row(
        name,
        search,
        len(counts),
        f"{statistics.median(counts):g}",
        p95,
        f"{statistics.mean(counts):.1f}",
        counts[-1],
    )


def check(path, start, end, links):
    assert (path[0], path[-1]) == (start, end), path
    assert all(target in links[source] for source, target in pairwise(path)), path


def race(start, end, **arguments):
    """The path that the real spider finds. It runs in this process, to spare 500 start-ups."""

    async def run(store):
        runner = AsyncCrawlerRunner({"WEBWEFT_STORE": store, "TWISTED_REACTOR_ENABLED": False})
        crawler = runner.create_crawler(WikiraceSpider)
        await runner.crawl(crawler, start=start, end=end, **arguments)
        assert crawler.spider.close_reason.status == 0, (start, end, crawler.spider.close_reason)
        return crawler.spider.race.search.paths[0].pages

    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(run(f"{folder}/webweft.db"))


def on_wiki(wiki, pairs, **arguments):
    for start, end, hops in pairs:
        wiki.take_requests()
        path = race(start, end, site=wiki.url, max_requests=5000, **arguments)
        path = [unquote(page).rpartition("/wiki/")[2].replace("_", " ") for page in path]
        check(path, start, end, LINKS)
        assert len(path) - 1 == hops or not arguments.get("shortest"), (path, hops)
        yield len(wiki.take_requests())


def api(name="API", rows=None, pairs=PAIRS):
    with mediawiki.mediawiki(mediawiki.wikitext_pages(DATA), rows) as wiki:
        report(name, "webweft", on_wiki(wiki, pairs))
        with patch("webweft.crawlers.wikirace.through_api.BothEnds", LevelByLevel):
            report(name, "both ends, draining each level", on_wiki(wiki, pairs))


def capped():
    api("API, 14 rows a reply", 14, PAIRS[:100])


def shortest():
    with mediawiki.mediawiki(mediawiki.wikitext_pages(DATA)) as wiki:
        report("API", "webweft, `shortest=true`", on_wiki(wiki, PAIRS, shortest="true"))


def labelled_links(page):
    return {target: target for target in LINKS[page]}


def in_memory(start, end):
    search, fetches = BestFirst(start, end, Goal(), labelled_links(end)), 1
    page = start
    while page:
        search.learn(page, labelled_links(page))
        fetches += 1
        page = search.next_page()
    check(search.paths[0].pages, start, end, LINKS)
    return fetches


def html():
    for name, pairs in (("HTML, in memory", PAIRS), ("HTML, in memory, first 30", PAIRS[:30])):
        report(name, "webweft", (in_memory(start, end) for start, end, _ in pairs))
        report(name, "breadth first", (breadth_first_fetches(LINKS, s, e) for s, e, _ in pairs))
    with mediawiki.mediawiki(mediawiki.wikitext_pages(DATA)) as wiki:
        report("HTML, real pages, first 30", "webweft", on_wiki(wiki, PAIRS[:30], mode="html"))


def held_out():
    with mediawiki.mediawiki(mediawiki.wikitext_pages(DATA), 14) as wiki:
        report("API, 14 rows a reply, held out", "webweft", on_wiki(wiki, HELD_OUT))
    report("HTML, in memory, held out", "webweft", (in_memory(s, e) for s, e, _ in HELD_OUT))


def manual_links(root):
    files = {f"/{file.relative_to(root)}": file for file in sorted(Path(root).rglob("*.html"))}
    links = {}
    for page, file in files.items():
        hrefs = lxml.html.parse(file).xpath("//a/@href")
        targets = dict.fromkeys(urldefrag(urljoin(page, href)).url for href in dict.fromkeys(hrefs))
        links[page] = [target for target in targets if target in files and target != page]
    return links


def manuals():
    for name in ("postgresql", "python"):
        links = manual_links(MANUALS[name][1])
        core = sorted(max(nx.strongly_connected_components(nx.DiGraph(links)), key=len))
        rng = random.Random(1)
        pairs, counts = [rng.sample(core, 2) for _ in range(50)], []
        with nginx(MANUALS[name][1]) as (url, log):
            for start, end in pairs:
                log.write_text("")
                path = race(url + start, end, mode="html")
                check([page.removeprefix(url) for page in path], start, end, links)
                counts.append(len(log.read_text().splitlines()))
        report(f"HTML, {name} manual", "webweft", counts)
        report(
            f"HTML, {name} manual",
            "breadth first",
            (breadth_first_fetches(links, *p) + SET_UP for p in pairs),
        )


def start():
    with (
        mediawiki.mediawiki(mediawiki.wikitext_pages(DATA)) as wiki,
        tempfile.TemporaryDirectory() as folder,
    ):
        race("Lion", "Zebra", site=wiki.url)  # PHP compiles the wiki on its first request.
        version, whole = [], []
        for first, last, _ in PAIRS[:21]:
            version.append(measure([SCRIPTS / "scrapy", "version"], folder).wall_seconds)
            words = ["-a", f"start={first}", "-a", f"end={last}", "-a", f"site={wiki.url}"]
            whole.append(
                measure([SCRIPTS / "webweft", "crawl", "wikirace", *words], folder).wall_seconds
            )
    ours, theirs = statistics.median(whole), statistics.median(version)
    print(f"\nA whole race takes {ours:.2f} s, {ours / theirs:.1f} times `scrapy version`.")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (api, capped, shortest, html, held_out, manuals, start)
    }
    print_header("Site", "Search", "Pairs", "Median requests", "p95", "Mean", "Most")
    for name in sys.argv[1:] or parts:
        parts[name]()
