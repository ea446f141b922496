"""Map real manuals beside a stock CrawlSpider, spider-rs and wget2.

python -m benchmarks.sitemap [MANUAL ...]
"""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from tests.support.manuals import MANUALS, nginx

ROUNDS = 5
STOCK = Path(__file__).with_name("stock_spider.py")
SPIDER_RS = "@spider-rs/spider-rs@0.0.157"  # The last with a Linux binary.
_CRAWL = "new (require(process.argv[1]).Website)(process.argv[2]).crawl()"


def install_spider_rs(folder):
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, SPIDER_RS], check=True)
    return Path(folder, "node_modules", SPIDER_RS.rpartition("@")[0])


def commands(url, spider_rs):
    output = ["-O", "pages.csv"]
    ours = [SCRIPTS / "webweft", "crawl", "sitemap", "-a", f"domain={url}", *output]
    return {
        "stock": [SCRIPTS / "scrapy", "runspider", STOCK, "-a", f"url={url}", *output],
        "spider-rs": ["node", "-e", _CRAWL, spider_rs, url],
        "webweft": ours,
        "webweft, `render=never`": [*ours, "-a", "render=never"],
        "wget2": ["wget2", "-q", "-r", "-l", "0", "--delete-after", "--no-proxy", url],
    }


def run(tool, command, log):
    log.write_text("")
    with tempfile.TemporaryDirectory() as folder:
        cost = measure(command, folder, allowed=(0, 8) if tool == "wget2" else (0,))  # 8 is a 404.
    lines = set(log.read_text().splitlines())
    return cost, sum(line.startswith("200") and line.endswith((".html", "/")) for line in lines)


def main(spider_rs):
    print_header(
        "Manual",
        "Tool",
        "Pages",
        "CPU s",
        "ms a page",
        "Wall s",
        "MB",
        "Stock CPU / its",
        "Wall / spider-rs",
    )
    for name in sys.argv[1:] or MANUALS:
        with nginx(MANUALS[name][1]) as (url, log):
            tools = commands(f"{url}/", spider_rs)
            runs, costs = {tool: [] for tool in tools}, {}
            for turn, (tool, command) in product(range(ROUNDS), tools.items()):
                if (name, tool) != ("jdk", "stock") or turn == ROUNDS // 2:  # That takes minutes.
                    runs[tool].append(run(tool, command, log))
            for tool, own in runs.items():
                cost, pages = sorted(own)[len(own) // 2]
                cpu, costs[tool] = cost.cpu_seconds, cost
                print_row(
                    name,
                    tool,
                    f"{pages:,}",
                    f"{cpu:.1f}",
                    f"{1000 * cpu / pages:.2f}",
                    f"{cost.wall_seconds:.1f}",
                    f"{cost.peak_mb:.0f}",
                    f"{costs['stock'].cpu_seconds / cpu:.1f}",
                    ""
                    if tool == "stock"
                    else f"{cost.wall_seconds / costs['spider-rs'].wall_seconds:.2f}",
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as packages:
        main(install_spider_rs(packages))
