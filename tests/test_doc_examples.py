"""The manual's examples are run as written, but with loopback in place of the web."""

import doctest
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess

import pytest

from tests.cluster.conftest import redis  # noqa: F401
from tests.support import needs
from tests.support.cli import PROJECT, SCRIPTS, wait_until
from tests.support.docs import PAGES, blocks_in, examples_in, table_under, text_of
from tests.support.feeds import item, read_jsonl, rss
from tests.support.networks import Mastodon, as_json
from tests.support.server import free_port, links
from tests.test_install import wheel  # noqa: F401
from webweft.pipelines.exports import all_exports

NEED_REDIS = ("docs/cluster.md",)  # The cluster's own tests run those.
TUTORIALS = [page for page in PAGES if page.startswith("docs/tutorial")]
TUTORIAL, API, EXTENDING = "docs/tutorial.md", "docs/api.md", "docs/extending.md"
AT_THE_BAKERY = *TUTORIALS, API, EXTENDING
RUN_ELSEWHERE = re.compile("pip install|WEBWEFT_(?:LOGIN|COOKIES)=").search  # They need a fixture.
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
        line = re.sub(r"(https://|app\.)?example\.com|localhost:8000", self.site.url, line)
        line = re.sub(r"(--port |127\.0\.0\.1:)8000\b", rf"\g<1>{self.port}", line)
        for pattern, addition in (
            (r"crawl wikirace(?!.*://)", f"-a site={self.wiki.url}"),
            (r"crawl shares", f"-a api={self.mastodon.url}"),
            (r"crawl feeds(?!.*once=)", "-a once=true"),
            (r"^\w+ serve$", "--port 0"),
            (
                r"^\w+ check .*|.* -a extract=.*",
                "-s WEBWEFT_STORE=apart.db",
            ),  # Others read the last map.
        ):
            line = re.sub(pattern, rf"\g<0> {addition}", line)
        hosts = re.findall(r"(?:\b(?:domain|site|api)=(?:\w+://)?|://)([\w.-]+)", line)
        assert set(hosts) <= {"127.0.0.1"}, f"nothing stands in for the site of: {example}"
        return line


def write_inputs(folder, site):
    shutil.copytree(PROJECT / "examples", folder / "examples")
    for name in ("items.csv", "subscribers.csv"):
        shutil.copy(PROJECT / "examples" / name, folder)
    for name in ("subs.opml", "subscriptions.opml", "sales.opml", "press.opml"):
        (folder / name).write_text(f'<opml><body><outline xmlUrl="{site.url}/feed"/></body></opml>')
    (folder / "sources.csv").write_text(f"url\n{site.url}/feed\n")
    (folder / "public").mkdir()
    (folder / "public/index.html").write_text(links("index.html"))
    (folder / "site").symlink_to("public")
    (folder / "docs").mkdir()
    (folder / "docs/setup.md").write_text("# Install")
    (folder / "README.md").write_text("[Install](docs/setup.md#install)")
    (folder / "old-urls.csv").write_text("url,expected\n/docs/,/docs/\n")
    for name in ("people.csv", "sales.csv", "press.csv"):
        (folder / name).write_text(f"id,query,send_to\nann,storm,{site.url}/hook#secret\n")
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
    """Each one once, except that a page's later commands may need the content that it keeps."""
    found = []
    for page in PAGES:
        for example in () if page in (*NEED_REDIS, *AT_THE_BAKERY) else examples_in(page):
            line = re.sub(r"^(\$ |- run: |ExecStart=/opt/webweft/bin/)", "", example)
            is_command = re.search(r"(scrapy|webweft|curl) ", line) and not RUN_ELSEWHERE(line)
            if is_command and (line not in found or "content=true" in line):
                found.append(line)
    return found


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
        for writers, columns in table_under("docs/reference.md", "Columns")
        for command in re.findall(r"`(.+?)`", writers)
    }
    terminal.type(web.on_loopback("webweft crawl sitemap -a domain=example.com -a content=true"))
    tables = [name for name, export in all_exports().items() if "csv" in export.formats]
    printing = [*(f"export {name}" for name in tables), "export feeds --run N", "diff", "runs"]
    # An example's `keep` has deleted the earliest maps.
    latest = terminal.type("webweft runs -O -:csv").splitlines()[-1].split(",")[0]
    found = {
        command: terminal.type(f"webweft {command} -O -:csv".replace("--run N", f"--run {latest}"))
        for command in printing
    }
    for command, name in (
        *(("crawl sitemap", "pages.csv"), ("crawl shares", "activities.csv")),
        ("spear", "ranks.csv"),
    ):
        found[command] = (cli.folder / name).read_text()
    headers = {command: text.splitlines()[0].split(",") for command, text in found.items()}
    assert headers == {command: stated.get(command) for command in headers}


class Bakery:
    """A tutorial's site, made and served by its own commands, on a free port."""

    def __init__(self, cli, page=TUTORIAL, scripts=SCRIPTS):
        self.cli, self.port, self.page = cli, free_port(), page
        self.env = cli.env | {"PATH": os.pathsep.join([str(scripts), cli.env["PATH"]])}
        # Scrapy itself sets this off, for a page that declares no encoding.
        self.env["PYTHONWARNINGS"] += ",ignore:The default_encoding:DeprecationWarning"
        *writing, serving = re.findall(r"(?m)^\$ (.*)", blocks_in(page, "console")[0])
        self.type(" && ".join(writing))
        for file in cli.folder.glob("*/*"):  # A reader does not edit it within the second.
            os.utime(file, (file.stat().st_mtime - 60,) * 2)
        command = ["sh", "-c", f"exec {self.here(serving).removesuffix('&')}"]
        cli.started.append(subprocess.Popen(command, cwd=cli.folder, env=self.env))
        wait_until(self._answers)

    def here(self, text):
        return re.sub(r"\b8000\b", str(self.port), text)

    def type(self, line):
        """Run a line, which must succeed, and give all that the terminal showed."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            ["sh", "-c", self.here(line)], cwd=self.cli.folder, env=self.env, timeout=180, **pipes
        )
        assert done.returncode == 0, f"{line}\n{done.stdout}"
        return done.stdout

    def follow(self):
        """Type the tutorial's other commands, each of which must print what the page shows."""
        transcript = self.here("".join(blocks_in(self.page, "console")[1:]))
        steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript)
        assert len(steps) == len(re.findall(r"(?m)^\$ ", transcript)) > 4
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        for command, shown in steps:
            printed = self.type(command)
            expected = re.sub(r"in [\d.]+ s|\d{4}-\d\d-\d\d", "...", shown).replace("...\n", "...")
            assert doctest.OutputChecker().check_output(expected, printed, flags), printed

    def run_section(self, heading):
        """Save the program of a section on extending, and run it as the page says."""
        section = text_of(EXTENDING).partition(f"# {heading}\n")[2].partition("\n#")[0]
        shown = re.search(r"(?m)^    (\w+ runspider .*)", section)
        command = shown[1] if shown else "python program.py"
        source = re.search(r"(?s)```python\n(.*?)```", section)[1]
        (self.cli.folder / re.search(r"\w+\.py", command)[0]).write_text(self.here(source))
        return self.type(command)

    def column(self, name, rows):
        return {row["url"].rpartition("/")[2]: row[name] for row in rows}

    def _answers(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def bakery(cli):
    return Bakery(cli)


@pytest.mark.xdist_group("wheel")
@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_shows_what_the_installed_wheel_prints(cli, page, wheel):  # noqa: F811
    cli.env.pop("PYTHONPATH", None)
    Bakery(cli, page, wheel).follow()


def test_the_library_gives_what_its_page_shows(cli, bakery):
    session = "\n".join(blocks_in(API, "pycon"))
    (cli.folder / "api.txt").write_text(bakery.here(session))
    assert f"{session.count('>>> ')} passed" in bakery.type(
        "python -m doctest -v -o ELLIPSIS api.txt"
    )


def test_a_crawler_process_leaves_a_file_and_a_run(cli, bakery):
    bakery.run_section("Run a spider")
    outcomes = {"": "page", "bread.html": "page", "hours.html": "page", "huors.html": "broken"}
    assert bakery.column("outcome", read_jsonl(cli.folder / "pages.jsonl")) == outcomes
    assert bakery.column("outcome", cli.export("pages")) == outcomes


def test_an_added_field_is_in_the_file_and_not_in_the_export(cli, bakery):
    bakery.run_section("Add a field or a request")
    anchors = {"": 2, "bread.html": 2, "hours.html": 1, "huors.html": None}
    assert bakery.column("anchors", read_jsonl(cli.folder / "pages.jsonl")) == anchors
    assert "anchors" not in cli.export("pages")[0]


def test_the_middleware_leaves_a_url_skipped(cli, bakery):
    bakery.run_section("Drop requests or responses")
    outcomes = {"": "page", "bread.html": "skipped", "hours.html": "page"}
    assert bakery.column("outcome", cli.export("pages")) == outcomes
    assert b"bread" not in (cli.folder / "server.log").read_bytes()


def test_the_canonical_middleware_merges_the_index_page(cli, bakery):
    hours = next(cli.folder.glob("*/hours.html"))
    hours.write_text(hours.read_text() + "<a href=index.html>Home</a>")
    bakery.run_section("Merge URLs that are one page")
    assert "index.html" not in bakery.column("outcome", cli.export("pages"))


def test_the_pipeline_decides_what_is_stored(cli, bakery):
    bakery.run_section("Edit or drop items")
    titles = {"": "BAKERY", "bread.html": "BREAD", "huors.html": ""}
    assert bakery.column("title", cli.export("pages")) == titles


@pytest.mark.parametrize("scheduler", ["here", "redis"])
def test_a_spider_of_ones_own_obeys_robots_txt(cli, request, scheduler):
    server = request.getfixturevalue("redis") if scheduler == "redis" else None
    bakery = Bakery(cli)
    (cli.folder / "bakery/robots.txt").write_text("User-agent: webweft\nDisallow: /hours")
    bakery.run_section("Your own spider")
    assert {row["title"] for row in read_jsonl(cli.folder / "titles.jsonl")} == {"Bakery", "Bread"}
    assert not server or "cmdstat_evalsha" in server.client.info("commandstats")
    assert not (cli.folder / "webweft.db").exists()


def test_the_settings_that_are_called_refused_are(cli):
    refused = [
        name
        for names, verdict in table_under(EXTENDING, "Scrapy's settings")
        for name in re.findall(r"`(\w+)`", names)
        if verdict.startswith("Refused")
    ]
    assert len(refused) > 3
    for name in refused:
        value = (
            '{"http": null}' if name == "DOWNLOAD_HANDLERS" else "True" if "ENABLED" in name else 2
        )
        command = cli.map_command(f"127.0.0.1:{free_port()}", "-s", f"{name}={value}")
        assert cli(*command).is_one_line_error(2, name)
