"""Kill workers, the coordinator and Redis at random, and check each map against its site.

python -m benchmarks.cluster_chaos [CRAWLS]
"""

import random
import shutil
import sys
import time
from collections import Counter

from benchmarks.cluster import cluster
from benchmarks.measure import print_header, print_row
from tests.support.cli import read_csv
from tests.support.cluster import Worker
from tests.support.server import Site, links, slow

PAGES = 341
KILLS = 4  # In each crawl.
VICTIMS = ("worker", "worker", "coordinator", "Redis", "Redis and its data")


def random_site(rng):
    """A tree, so that a lost page takes others with it, and a link back from each page."""
    paths = ["/", *(f"/{number}" for number in range(1, PAGES))]
    targets = {path: {rng.choice(paths[: index + 1])} for index, path in enumerate(paths)}
    for index, path in enumerate(paths[1:]):
        targets[paths[rng.randint(index // 8, index // 2)]].add(path)
    return targets


def crawl(seed, totals):
    rng = random.Random(seed)
    targets = random_site(rng)
    site = Site({path: slow(0.1, links(*sorted(to))) for path, to in targets.items()})
    with cluster() as (cli, redis):
        cli.env["WEBWEFT_LEASE"] = "2s"
        command = cli.map_command(site.url, "-O", "pages.csv", concurrency=4, resume=True)
        workers = [Worker(cli) for _ in range(2)]
        coordinator = cli.start(*command)
        for moment in sorted(rng.sample(range(1, PAGES - 10), KILLS)):
            while len(site.page_hits()) < moment and coordinator.poll() is None:
                time.sleep(0.005)
            victim = rng.choice(VICTIMS)
            if coordinator.poll() is not None:
                break
            totals[victim] += 1
            if victim == "worker":
                workers.pop(rng.randrange(2)).process.kill()
                workers.append(Worker(cli))
            elif victim == "coordinator":
                coordinator.kill()
                coordinator.wait()
                coordinator = cli.start(*command)
            else:
                redis.kill()
                if victim == "Redis and its data":
                    shutil.rmtree(redis.folder / "appendonlydir")
                time.sleep(rng.uniform(0, 1))
                redis.start()
        result = cli.finish(coordinator)
        assert result.status == 0, f"seed {seed}: {result.err}"
        for rows in (read_csv(cli.folder / "pages.csv"), cli.export("pages")):
            found = Counter(row["url"] for row in rows if row["outcome"] == "page")
            totals["Pages lost"] += sum(site.url + path not in found for path in targets)
            totals["Rows doubled"] += len(rows) - len({row["url"] for row in rows})
        expected = sorted((site.url + a, site.url + b) for a in targets for b in targets[a])
        stored = sorted((row["source"], row["target"]) for row in cli.export("links"))
        totals["Maps with wrong links"] += stored != expected
        totals["Keys left"] += redis.client.dbsize()
        totals["Fetched again"] += site.page_hits().total() - PAGES
    site.close()


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    faults = ("Pages lost", "Rows doubled", "Maps with wrong links", "Keys left")
    totals = Counter()
    for seed in range(count):
        crawl(seed, totals)
    killed = [*dict.fromkeys(VICTIMS)]
    print_header("Crawls", *(f"Killed: {name}" for name in killed), *faults, "Fetched again")
    print_row(count, *(totals[name] for name in (*killed, *faults, "Fetched again")))
    sys.exit(any(totals[name] for name in faults))


if __name__ == "__main__":
    main()
