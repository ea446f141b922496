"""Map sites that need scripts beside scrapy-playwright, and a manual that does not.

python -m benchmarks.rendering [app] [tenth] [manual]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.measure import SCRIPTS, Cost, print_header, print_row
from tests.support.apps import build_shop, from_folder
from tests.support.cli import read_csv
from tests.support.manuals import MANUALS, nginx
from tests.support.server import Reply, Site, links

PEER = Path(__file__).with_name("playwright_spider.py")
ROUTES = 200
_FILL = "fetch(`${location.pathname}.txt`).then(r => r.text()).then(t => root.innerHTML = t)"


def measure_tree(command):
    """The cost of a command with all that it starts, and the URLs that it found. Memory is PSS.

    No one waits for Chromium's renderers, so their times are read as they run.
    """
    cpu, peak, started = {}, 0, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        parent = psutil.Popen([*command, "-O", "pages.csv"], **options)
        for look in range(10**6):
            total = 0
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.Error):
                    cpu[process] = sum(process.cpu_times()[:2])
                    total += process.memory_full_info().pss if look % 20 == 0 else 0
            peak = max(peak, total)
            if parent.poll() is not None:
                break
            time.sleep(0.05)
        if parent.returncode:
            sys.exit(f"{command} ended with {parent.returncode}")
        urls = {row["url"] for row in read_csv(Path(folder, "pages.csv"))}
    return Cost(sum(cpu.values()), time.perf_counter() - started, peak / 1e6), urls


def ours(url, *words):
    return [SCRIPTS / "webweft", "crawl", "sitemap", "-a", f"domain={url}/", *words]


def compare(name, commands):
    """The first is the one to compare with."""
    first = None
    for tool, command in commands.items():
        cost, urls = measure_tree(command)
        first = first or (cost, urls)
        figures = f"{cost.cpu_seconds:.1f}", f"{cost.wall_seconds:.1f}", f"{cost.peak_mb:.0f}"
        ratio = f"{cost.cpu_seconds / first[0].cpu_seconds:.2f}"
        print_row(name, tool, f"{len(urls):,}", len(urls ^ first[1]), *figures, ratio)


def beside_peer(name, pages):
    with closing(Site(pages)) as site:
        peer = [SCRIPTS / "scrapy", "runspider", PEER, "-a", f"url={site.url}/"]
        compare(name, {"scrapy-playwright": peer, "webweft": ours(site.url)})


def app():
    with tempfile.TemporaryDirectory() as folder:
        build_shop(Path(folder), ROUTES - 2)
        beside_peer("React app", from_folder(Path(folder), "index.html"))


def tenth():
    """A tree of pages that all have a script. Each tenth gets its content from it."""
    pages = {"/site.js": Reply(f"window.root && {_FILL}", type="text/javascript")}
    for n in range(ROUTES):
        onward = links(*(f"/{child}" for child in (2 * n + 1, 2 * n + 2) if child < ROUTES))
        body = f"<main><h1>Page {n}</h1><p>{'Warp and weft. ' * (20 + n)}</p>{onward}</main>"
        if n % 10 == 3:
            pages[f"/{n}.txt"], body = Reply(body, type="text/plain"), "<div id=root></div>"
        pages[f"/{n or ''}"] = f"<title>Page {n}</title>{body}<script src=/site.js></script>"
    beside_peer("A tenth scripted", pages)


def manual():
    with nginx(MANUALS["jdk"][1]) as (url, _):
        modes = ("never", "auto")
        compare("JDK manual", {f"render={m}": ours(url, "-a", f"render={m}") for m in modes})


def main():
    print_header("Site", "Tool", "URLs", "Differing", "CPU s", "Wall s", "MB", "CPU / the first's")
    for each in (app, tenth, manual):
        if each.__name__ in (sys.argv[1:] or [each.__name__]):
            each()


if __name__ == "__main__":
    main()
