"""The poller's memory over a month, on a clock that jumps to each poll.

It polls a server on loopback, stores and indexes what it finds, matches saved queries, and sends
to a webhook.

python -m benchmarks.feeds_month [DAYS]
"""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from bisect import bisect
from pathlib import Path

from benchmarks.entries import Language
from benchmarks.measure import SCRIPTS, print_header, print_row
from tests.support.cli import PROJECT
from tests.support.feeds import item, rss
from tests.support.server import Site
from webweft.pipelines.components import Component

DAY = 86400
FEEDS, ENTRIES_A_DAY, POLLS_A_DAY, SUBSCRIBERS = 20, 20, 8, 100
SHOWN_DAYS = (1, 5, 10, 15, 20, 25, 30)


class JumpingClock(Component):
    """A downloader middleware in the poller's process, which tells the server its time."""

    def __init__(self, crawler):
        super().__init__(crawler)
        self.ahead, self.task, real = 0, None, time.time
        time.time = lambda: real() + self.ahead

    def process_request(self, request):
        request.headers["Now"] = str(time.time())
        self.task = self.task or asyncio.create_task(self.jump(self.crawler.spider))

    async def jump(self, spider):
        poller, days, day = spider.poller, int(os.environ["DAYS"]), 0
        print_header("Day", "Polls", "Entries", "Deliveries", "MB")
        while day < days:
            await asyncio.sleep(0.002)
            if poller.polling or not poller._due:
                continue
            self.ahead += max(0, poller._due[0][0] - time.time())
            poller._wake()
            if time.time() - poller.began > (day + 1) * DAY and (day := day + 1) in (
                *SHOWN_DAYS,
                days,
            ):
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                counts = (
                    poller.count,
                    spider.pipeline.entries,
                    self.crawler.stats.get_value("deliveries", 0),
                )
                print_row(
                    day,
                    *(f"{n:,}" for n in counts),
                    f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.1f}",
                )
        spider.interrupt()


def main():
    days, language, rng = int(sys.argv[1]) if sys.argv[1:] else 30, Language(2), random.Random(2)
    start, articles = time.time() - DAY, {}
    for feed in range(FEEDS):
        times = sorted(
            start + rng.random() * (days + 2) * DAY for _ in range(ENTRIES_A_DAY * (days + 2))
        )
        items = [item(f"{feed}-{n}", date=t, text=language.text(300)) for n, t in enumerate(times)]
        articles[f"/{feed}"] = times, items

    def answer(request):
        site.seen.clear()
        if request.method == "POST":
            return ""
        times, items = articles[request.path]
        end = bisect(times, float(request.headers["Now"]))
        return rss(*reversed(items[max(end - 10, 0) : end]))

    site = Site({"*": answer})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "feeds.txt").write_text("".join(f"{site.url}{path}\n" for path in articles))
        rows = [
            f"{n}\t{rng.choice(language.words[1000:5000])}\t{site.url}/hook#secret\n"
            for n in range(SUBSCRIBERS)
        ]
        Path(folder, "people.tsv").write_text("id\tquery\tsend_to\n" + "".join(rows))
        arguments = (
            "feeds=feeds.txt",
            "subscribers=people.tsv",
            "send=true",
            f"budget={POLLS_A_DAY}",
        )
        command = [SCRIPTS / "webweft", "crawl", "feeds", "-o", "entries.jsonl", "-L", "ERROR"]
        command += [word for argument in arguments for word in ("-a", argument)]
        command += ["-s", f'DOWNLOADER_MIDDLEWARES={{"{__spec__.name}.JumpingClock": 1}}']
        env = os.environ | {"DAYS": str(days), "PYTHONPATH": str(PROJECT)}
        subprocess.run(command, cwd=folder, env=env, check=True)
    site.close()


if __name__ == "__main__":
    main()
