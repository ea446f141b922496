"""Time each command and each function of the API, on a small input and on a large one.

python -m benchmarks.interfaces [small] [large]

A command's time is that of its whole process. A function's is that of one call, in a process that
has already imported pandas and webweft, as a notebook has.
"""

import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from tests.support.feeds import item, rss_text
from tests.support.manuals import nginx
from tests.support.networks import Mastodon
from tests.support.products import Prose
from tests.support.server import Reply, Site


class Size(NamedTuple):
    pages: int
    feeds: int
    posts: int
    rows: int  # Of the files for `spear` and `match`.


SIZES = {"small": Size(20, 2, 20, 100), "large": Size(3000, 300, 2000, 100_000)}

_POLL = (
    "crawl feeds -a feeds={root}/feeds.txt -a subscribers=people.csv -a once=true -a force=true",
    "poll_feeds('{root}/feeds.txt', subscribers='people.csv')",
)
# Each command, and the call that does the same. They run in this order, on stores of their own.
STEPS = (
    ("crawl sitemap -a domain={url} -a content=true", "map_site('{url}', content=True)"),
    ("export problems -O out.csv", "open_store().table('problems')"),
    ("export pages -O out.parquet", "open_store().export('pages', 'out.parquet')"),
    ("export content -O out.jsonl", "open_store().table('content')"),
    ("export sections -O out.jsonl", "open_store().table('sections')"),
    ("search {word} --site {url}", "open_store().site().search('{word}', limit=20)"),
    ("search {word} --site {url}", "open_store().site().search('{word}', limit=20)"),
    ("report -O out.html", "report('out.html')"),
    ("crawl sitemap -a domain={url} -a content=true", "map_site('{url}', content=True)"),
    ("diff -O out.csv", "diff()"),
    ("diff --text", "diff(text=True)"),
    ("check {root}", "check('{root}')"),
    ("crawl wikirace -a start={url}/ -a end={last}", "race('{url}/', '{last}')"),
    _POLL,
    _POLL,
    ("send", "send()"),
    ("search {word} --limit 20", "open_store().search('{word}', limit=20)"),
    (
        "crawl shares -a topic=python -a api={api} -a expand=none",
        "collect_shares('python', api='{api}', expand='none')",
    ),
    ("spear {root}/shares.csv -O out.csv", "spear('{root}/shares.csv')"),
    (
        "match {root}/items.csv {root}/people.csv -O out.csv",
        "match('{root}/items.csv', '{root}/people.csv')",
    ),
    ("prune --keep 1", None),
    ("runs", "open_store().table('runs')"),
)
_TIMED = """
import time, pandas, webweft
webweft.open_store
began = time.perf_counter()
webweft.{call}
print(time.perf_counter() - began)
"""


def write_site(root, size, prose):
    """A shop's help pages, in 10 sections, with a menu, a table and some code."""
    paths = ["index.html", *(f"s{n % 10}/p{n}.html" for n in range(1, size.pages))]
    menu = "".join(f"<li><a href=/{path}>{prose.title()}</a>" for path in paths[:12])
    for number, path in enumerate(paths):
        later = paths[3 * number + 1 : 3 * number + 4] + prose.random.sample(paths, 5)
        related = " ".join(f"<a href=/{to}>{prose.title()}</a>" for to in later)
        parts = [f"<h2 id=h{n}>{prose.title()}</h2><p>{prose.paragraph()}" for n in range(6)]
        table = "".join(f"<tr><td>{prose.title()}<td>{n}" for n in range(5))
        (root / path).parent.mkdir(exist_ok=True)
        title = prose.title()
        (root / path).write_text(
            f"<!doctype html><title>{title}</title><ul class=menu>{menu}</ul><div class=page>"
            f"<h1>{title}</h1>{''.join(parts)}<table>{table}</table><pre>make {number}</pre>"
            f"<p>{prose.sentence()} {related}</div><div class=foot>The shop</div>"
        )
    return paths[-1]


def write_feeds(root, size, url, count):
    for feed in range(size.feeds):
        entries = (item(f"story-{feed}-{n}", f"label{n % 5}") for n in range(count, 0, -1))
        (root / f"feed{feed}.xml").write_text(rss_text(*entries))
    (root / "feeds.txt").write_text("".join(f"{url}/feed{n}.xml\n" for n in range(size.feeds)))


def write_tables(root, size):
    dice = random.Random(size.rows)

    def pick(prefix, share):
        return f"{prefix}{int(size.rows * share * dice.random() ** 2)}"

    def labels():
        return "|".join(pick("l", 1) for _ in range(3))

    rows = range(size.rows)
    for name, header, lines in (
        ("shares", "user,link,timestamp", (f"{pick('u', 0.2)},{pick('k', 0.1)},{n}" for n in rows)),
        ("items", "id,timestamp,label_ids", (f"i{n},{n},{labels()}" for n in rows)),
        ("people", "id,label_ids", (f"p{n},{labels()}" for n in rows[::10])),
    ):
        (root / f"{name}.csv").write_text("\n".join([header, *lines]))


def time_all(size):
    """Yield the seconds of each step's command and call."""
    servers = []

    def serve(pages):
        servers.append(Site(pages))
        return servers[-1]

    with tempfile.TemporaryDirectory() as temporary:
        root, by_command, by_call = (Path(temporary, name) for name in ("site", "command", "call"))
        Path(temporary).chmod(0o755)
        hook = serve({"*": Reply("")})
        people = [f"p{n},label{n % 5},{hook.url}/{n}#secret" for n in range(size.feeds // 10 + 1)]
        for folder in (root, by_command, by_call):
            folder.mkdir()
            (folder / "people.csv").write_text("\n".join(["id,label_ids,send_to", *people]))
        last = write_site(root, size, Prose("interfaces"))
        write_tables(root, size)
        posts = [(f"user{n % 50}", f"{hook.url}/link{n % 200}") for n in range(size.posts)]
        with nginx(root) as (url, _):
            names = {"url": url, "root": root, "last": f"{url}/{last}", "word": "through"}
            names["api"] = Mastodon(serve, posts).url
            entries = 10
            for command, call in STEPS:
                if command.startswith("crawl feeds"):
                    entries += 5
                    write_feeds(root, size, url, entries)
                words = shlex.split(command.format(**names))
                seconds = measure([SCRIPTS / "webweft", *words], by_command).wall_seconds
                yield seconds, call and time_call(call.format(**names), by_call)
    for server in servers:
        server.close()


def time_call(call, folder):
    command = [sys.executable, "-c", _TIMED.format(call=call)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout)


def main():
    names = sys.argv[1:] or list(SIZES)
    timings = [list(time_all(SIZES[name])) for name in names]
    print_header(
        "Command", *(f"{name}: {kind} s" for name in names for kind in ("command", "call"))
    )
    shown = set()
    for (command, _), *pairs in zip(STEPS, *timings, strict=True):
        words = " ".join(
            word for word in command.split()[:4] if "{" not in word and "=" not in word
        )
        label = f"`{words.partition(' -O')[0].partition(' -a')[0]}`"
        label += ", again" if label in shown else ""
        shown.add(label)
        print_row(label, *(f"{each:.1f}" if each else "" for pair in pairs for each in pair))


if __name__ == "__main__":
    main()
