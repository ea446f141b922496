"""What keeping content adds to a crawl, and whether exporting it needs more memory as a site grows.

python -m benchmarks.content_cost [--rounds N] [--sizes N ...] [MANUAL ...]
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from benchmarks.sitemap_scale import generate
from tests.support.manuals import MANUALS, nginx

WEBWEFT = SCRIPTS / "webweft"
EXPORTS = ("content -O pages.jsonl", "content -O pages/")


def crawl(url, *arguments):
    """Return a crawl's CPU seconds, the size of its store, and that of the HTML that it read."""
    with tempfile.TemporaryDirectory() as folder:
        words = [f"domain={url}/", "render=never", *arguments]
        command = [WEBWEFT, "crawl", "sitemap", *(f"-a{word}" for word in words)]
        seconds = measure(command, folder).cpu_seconds
        store = Path(folder, "webweft.db")
        with closing(sqlite3.connect(store)) as db:
            [html] = db.execute("SELECT sum(size_bytes) FROM pages WHERE content").fetchone()
        return seconds, store.stat().st_size, html


def compare_crawls(name, rounds):
    with nginx(MANUALS[name][1]) as (url, _):
        pairs = [(crawl(url), crawl(url, "content=true")) for _ in range(rounds)]
    plain, kept = (sorted(runs)[rounds // 2] for runs in zip(*pairs, strict=True))
    cpu = f"{kept[0]:.1f} / {plain[0]:.1f} = {kept[0] / plain[0]:.2f}"
    print_row(name, cpu, f"{kept[2] / 1e6:.0f}", f"{(kept[1] - plain[1]) / kept[2]:.3f}")


def measure_exports(size):
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as folder:
        generate(Path(root), size)
        measure([WEBWEFT, "check", root, "--content"], folder)
        costs = [measure([WEBWEFT, "export", *words.split()], folder) for words in EXPORTS]
    print_row(f"{size:,}", *(f"{cost.peak_mb:.0f}" for cost in costs))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("manuals", nargs="*", default=list(MANUALS))
    options = parser.parse_args()
    print_header("Manual", "CPU s, with / without", "MB of HTML", "Added to the store / HTML")
    for name in options.manuals:
        compare_crawls(name, options.rounds)
    print()
    print_header("Pages", *(f"MB for `export {words}`" for words in EXPORTS))
    for size in options.sizes:
        measure_exports(size)


if __name__ == "__main__":
    main()
