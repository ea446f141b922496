"""Follow 10,000 feeds on loopback, beside a loop that only fetches and parses them.

python -m benchmarks.feeds [FEEDS]
"""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from benchmarks.measure import SCRIPTS, Cost, measure, peaks_mb, print_header, print_row
from tests.support.cli import wait_until
from tests.support.feeds import item, rss_text
from tests.support.manuals import nginx

ITEMS_EACH = 10
TEXT = "<p>Some words about the matter, and <a href='http://other.test/{}'>a link</a>. " * 8
PEER = "import sys, feedparser\nfor url in open(sys.argv[1]): assert feedparser.parse(url).entries"
PEER_SAMPLE = 500


def generate(root, size):
    """Feeds that publish from once a month to 100 times a day."""
    rng, now = random.Random(size), time.time()
    for feed in range(size):
        gap, moment, items = 86400 / 10 ** rng.uniform(-1.5, 2), now, []
        for number in range(ITEMS_EACH):
            moment -= rng.expovariate(1 / gap)
            text = TEXT.format(*rng.sample(range(10**6), 8))
            items.append(item(f"{feed}-{number}", "news", date=moment, text=text))
        (root / f"{feed}.xml").write_text(rss_text(*items))


def live(command, folder, is_done):
    """The cost of a poller that runs until it is stopped."""
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: time.sleep(0.5) or is_done(), 900)
            wall, peak = time.perf_counter() - started, sum(peaks_mb(process.pid).values())
        finally:
            process.send_signal(signal.SIGTERM)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the poller failed"
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak)


def all_answered(folder, moment, size):
    """Whether every feed has been polled since then."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(Path(folder, "webweft.db"))) as db:
        query = "SELECT count(*) FROM feeds WHERE state ->> 'answered' > ?"
        return db.execute(query, (moment,)).fetchone()[0] == size
    return False


def main():
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as folder:
        generate(Path(root), size)
        with nginx(root) as (url, log):
            urls = [f"{url}/{feed}.xml" for feed in range(size)]
            Path(folder, "feeds.txt").write_text("\n".join(urls))
            sample = urls[:PEER_SAMPLE]
            Path(folder, "sample.txt").write_text("\n".join(sample))
            crawl = [SCRIPTS / "webweft", "crawl", "feeds", "-a", "feeds=feeds.txt"]
            crawl += ["-o", "entries.jsonl"]
            costs = {}
            for name in ("Plan, and fetch every feed", "Restart, plan, and get a 304 from each"):
                is_done = partial(all_answered, folder, time.time(), size)
                costs[name] = live([*crawl, "-a", "force=true"], folder, is_done)
            statuses = [line.split()[0] for line in log.read_text().splitlines()]
            peer = measure([sys.executable, "-c", PEER, "sample.txt"], folder)
        assert Path(folder, "entries.jsonl").read_bytes().count(b"\n") == size * ITEMS_EACH, (
            "entries are wrong"
        )
        assert statuses.count("200") == size <= statuses.count("304"), "a poll was not conditional"
    print_header(f"{size:,} feeds", "CPU s", "Wall s", "CPU ms a feed", "To feedparser", "MB")
    unit = peer.cpu_seconds / len(sample)
    rows = [(name, cost, cost.cpu_seconds / size) for name, cost in costs.items()]
    for name, cost, each in [*rows, (f"`feedparser.parse` alone, on {len(sample)}", peer, unit)]:
        times = f"{cost.cpu_seconds:.1f}", f"{cost.wall_seconds:.1f}", f"{1000 * each:.2f}"
        print_row(name, *times, f"{each / unit:.2f}", f"{cost.peak_mb:.0f}")


if __name__ == "__main__":
    main()
