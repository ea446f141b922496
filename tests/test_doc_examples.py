"""The manual's examples are run as written, but with loopback in place of the web."""

import os
import re
import shlex
import shutil
import signal
import subprocess

from tests.support import needs
from tests.support.cli import PROJECT, SCRIPTS
from tests.support.docs import PAGES, examples_in, table_under
from tests.support.feeds import item, rss
from tests.support.networks import Mastodon, as_json
from tests.support.server import free_port, links
from webweft.pipelines.exports import all_exports

NEED_REDIS = ("docs/cluster.md",)  # The cluster's own tests run those.
RUNS_UNTIL_STOPPED = {" serve": "Serving", "every=": "The next run"}  # And what it says when ready.


class Web:
    """The sites that the examples name."""

    def __init__(self, serve):
        advert = '<link rel=alternate type="application/rss+xml" href=/feed>'
        self.site = serve(
            {
                "/": advert + links("/docs/", "/gone"),
                "/docs/": links("/", "/docs/api/errors.html"),
                "/docs/api/errors.html": links("/docs/"),
                "/feed": rss(item("storm", "weather")),
            }
        )
        titles = [{"ns": 0, "title": title} for title in ("Kitten", "Albert Einstein")]
        self.wiki = serve({"*": as_json({"query": {"pages": titles, "backlinks": titles[:1]}})})
        shared = f"{self.site.url}/docs/api/errors.html"
        self.mastodon = Mastodon(serve, [("first", shared), ("second", shared)])
        self.port = free_port()

    def on_loopback(self, example):
        line = re.sub(r"^[*/\d ]+ cd \S+ && ", "", example)  # A line of a crontab.
        line = re.sub(r"(https://)?example\.com|localhost:8000", self.site.url, line)
        line = re.sub(r"(--port |127\.0\.0\.1:)8000\b", rf"\g<1>{self.port}", line)
        for pattern, addition in (
            (r"crawl wikirace(?!.*://)", f"-a site={self.wiki.url}"),
            (r"crawl shares", f"-a api={self.mastodon.url}"),
            (r"crawl feeds(?!.*once=)", "-a once=true"),
            (r"^\w+ serve$", "--port 0"),
        ):
            line = re.sub(pattern, rf"\g<0> {addition}", line)
        hosts = re.findall(r"(?:\b(?:domain|site|api)=(?:\w+://)?|://)([\w.-]+)", line)
        assert set(hosts) <= {"127.0.0.1"}, f"nothing stands in for the site of: {example}"
        return line


def write_inputs(folder, site):
    shutil.copytree(PROJECT / "examples", folder / "examples")
    for name in ("items.csv", "subscribers.csv"):
        shutil.copy(PROJECT / "examples" / name, folder)
    for name in ("subs.opml", "subscriptions.opml"):
        (folder / name).write_text(f'<opml><body><outline xmlUrl="{site.url}/feed"/></body></opml>')
    days = [f"2023-{month}-{day:02}" for month in ("05", "06") for day in range(1, 31)]
    rows = [f"{feed},{day}T09:00:00Z\n" for feed in ("s001", "s050") for day in days]
    (folder / "news.csv").write_text("feed_id,published\n" + "".join(rows))


class Terminal:
    def __init__(self, cli):
        self.cli, self.waiting = cli, []
        (cli.folder / "scrapy").symlink_to(SCRIPTS / "webweft")
        path = os.pathsep.join([str(cli.folder), str(SCRIPTS), cli.env["PATH"]])
        self.env = cli.env | {"PATH": path}

    def type(self, line):
        """Run a line, which must succeed, and give what it printed."""
        if ready := next((said for sign, said in RUNS_UNTIL_STOPPED.items() if sign in line), None):
            process = self._start("sh", "-c", f"exec {line.removesuffix('&')}")
            assert any(ready in said for said in process.stderr), line
            self.waiting.append(process)
            return ""
        if re.search(r"[|<>$]|^(?!scrapy|webweft)", line):
            result = self.cli.finish(self._start("sh", "-c", line.replace("curl ", "curl -f ")))
        else:
            result = self.cli(*shlex.split(line)[1:])
        assert result.status == 0, f"{line}\n{result.err}"
        return result.out

    def press_ctrl_c(self):
        for process in self.waiting:
            process.send_signal(signal.SIGINT)
            assert self.cli.finish(process).status == 0, process.args

    def _start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.cli.folder, "env": self.env, "text": True}
        self.cli.started.append(subprocess.Popen(command, **pipes, **options))
        return self.cli.started[-1]


def commands():
    """Each one once. A line with [optional] parts is a synopsis."""
    lines = (line for page in PAGES if page not in NEED_REDIS for line in examples_in(page))
    return [*dict.fromkeys(filter(re.compile(r"(scrapy|webweft|curl) (?!.* \[)").search, lines))]


def test_the_examples_succeed_and_leave_tables_with_the_columns_of_the_reference(cli, serve):
    needs.program("curl", "curl")
    web, terminal = Web(serve), Terminal(cli)
    write_inputs(cli.folder, web.site)
    assert len(commands()) > 20, "the examples were not found"
    for example in commands():
        terminal.type(web.on_loopback(example))
    terminal.press_ctrl_c()

    stated = {
        command: columns.strip("`").split(", ")
        for writers, columns, _ in table_under("docs/reference.md", "Columns")
        for command in re.findall(r"`(.+?)`", writers)
    }
    tables = [name for name, export in all_exports().items() if "csv" in export.formats]
    printing = [*(f"export {name}" for name in tables), "export feeds --run 1", "diff", "runs"]
    found = {
        command.replace("--run 1", "--run N"): terminal.type(f"webweft {command} -O -:csv")
        for command in printing
    }
    for command, name in (
        *(("crawl sitemap", "pages.csv"), ("crawl shares", "activities.csv")),
        *(("spear", "ranks.csv"), ("match", "output.csv"), ("replay", "polls.csv")),
    ):
        found[command] = (cli.folder / name).read_text()
    headers = {command: text.splitlines()[0].split(",") for command, text in found.items()}
    assert headers == {command: stated.get(command) for command in headers}
