import json
import os
import pty
import resource
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from xml.etree import ElementTree

import networkx as nx
import pytest

from tests.support.cli import PROJECT, SCRIPTS, read_csv, wait_until
from tests.support.server import links, redirect, slow

COLUMNS = "url,outcome,detail,status,content_type,title,redirect_to,found_on,size_bytes,fetch_ms"


@pytest.fixture
def site(serve):
    return serve(
        {
            "/": links("/a", "/old", title="Home")
            + '<a href="https://elsewhere.test/" rel=nofollow>=out</a>',
            "/a": links("/", "/b", "/missing", title="=cmd|' /c calc'!A1 \x01é"),
            "/old": redirect("/b"),
            "/b": links("/c"),
            "/c": "<p>",
        }
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("crawl sitemap", "-a domain=... is required"),
        ("crawl", "JOB"),
        ("crawl sitemp", "did you mean 'sitemap'"),
        ("crawl sitemap -a domain=localhost -a max_page=5", "did you mean 'max_pages'"),
        ("crawl sitemap -a url=localhost", "no argument 'url', and -a domain=... is required"),
        ("crawl sitemap localhost", "-a NAME=VALUE"),
        ("check http://localhost/", "crawl sitemap -a domain=URL"),
        ("crawl sitemap -a domain", "NAME=VALUE"),
        ("crawl sitemap -a domain=localhost -a domain=localhost", "2 times"),
        ("crawl sitemap -a domain=localhost -a max_pages=0", "max_pages"),
        ("crawl sitemap -a domain=localhost -a max_time=soon", "duration"),
        ("crawl sitemap -a domain=localhost -a rate=nan", "rate"),
        ("crawl sitemap -a domain=localhost -a resume=maybe", "neither true nor false"),
        ("crawl sitemap -a domain=localhost -a exclude=*.pdf", "Write .* for any text"),
        ("crawl sitemap -a domain=localhost -O pages.docx", "docx"),
        ("crawl sitemap -a domain=localhost -O webweft.db:csv", "is the store"),
        ("crawl sitemap -a domain=localhost -s DOWNLOAD_TIMEOUT=long", "DOWNLOAD_TIMEOUT"),
        ("crawl sitemap -a domain=localhost -s WEBWEFT_AUTH=nocolon", "user:password"),
        ("crawl sitemap -a domain=localhost -s WEBWEFT_HEADERS=nocolon", "Name: value"),
        ("crawl sitemap -a domain=localhost -s WEBWEFT_MAX_WAIT=long", "duration"),
        ("crawl sitemap -a domain=localhost --fast", "--fast"),
        ("crawl sitemap -a domain=localhost -s ROBOTSTXT_OBEY=no", "ROBOTSTXT_OBEY"),
        ("crawl sitemap -a domain=localhost -s LOG_FILE=no/such.log", "LOG_FILE"),
        ("crawl sitemap -L LOUD", "log level"),
        ("export page", "did you mean 'pages'"),
        ("export pages", "no store"),
        ("export graph -O graph.csv", "graphml"),
        ("expotr", "did you mean 'export'"),
    ],
)
def test_a_mistake_gets_one_line(cli, words, cause):
    assert cli(*words.split()).is_one_line_error(2, cause)


def test_an_unknown_placeholder_in_the_outputs_name(cli):
    result = cli("crawl", "sitemap", "-a", "domain=localhost", "-O", "%(nothing)s.csv")
    assert result.status == 2
    assert "placeholder for 'nothing'" in result.err


@pytest.mark.parametrize("name", ["pages.json", "pages.xml"])
def test_a_small_o_makes_a_new_file_but_does_not_break_one(cli, serve, name):
    command = cli.map_command(serve({"/": "<title>Home</title>"}).url, "-o", name)
    assert cli(*command).status == 0
    written = (cli.folder / name).read_text()
    assert "Home" in written
    assert cli(*command).is_one_line_error(2, "appending")
    assert (cli.folder / name).read_text() == written


def test_help_imports_nothing_heavy(cli):
    imported = cli("crawl", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).err.split()
    assert "webweft.crawlers.runtime.spider" in imported
    assert {"networkx", "numpy", "scipy", "pandas", "numba"}.isdisjoint(imported)


def test_scrapy_in_the_checkout_is_the_same_command_line(cli, site, tmp_path):
    command = [
        SCRIPTS / "scrapy",
        *cli.map_command(site.url, "-s", f"WEBWEFT_STORE={tmp_path}/s.db"),
    ]
    done = subprocess.run(command, cwd=PROJECT, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 0
    assert (
        f"scrapy export problems -O problems.csv --run 1 -s WEBWEFT_STORE={tmp_path}/s.db"
        in done.stderr
    )
    assert "finished" in cli("runs", env={"WEBWEFT_STORE": "s.db"}).out


@pytest.mark.parametrize("title", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_a_title_stays_text_in_a_spreadsheet(cli, serve, title):
    assert cli.map(serve({"/": links(title=title)})).rows["/"]["title"] == f"'{title}"


def test_crawl_formats(cli, site, tmp_path):
    result = cli(
        *cli.map_command(
            site.url, "-O", "a/p.json", "-O", "p.jsonl", "-O", "at12:30.XML", "-O", "-:csv"
        )
    )
    assert "WARNING" not in result.err
    rows = json.loads((tmp_path / "a/p.json").read_text())
    assert rows == [json.loads(line) for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert {",".join(row) for row in rows} == {COLUMNS} == {result.out.splitlines()[0]}
    assert "=cmd|' /c calc'!A1 \ufffdé" in [row["title"] for row in rows]
    assert (rows[0]["status"], rows[0]["found_on"]) == (200, None)
    assert len(ElementTree.parse(tmp_path / "at12:30.XML").getroot()) == len(rows) == 6


def test_appending_to_a_csv_keeps_one_header(cli, site, tmp_path):
    path, command = tmp_path / "all.csv", cli.map_command(site.url, "-o", "all.csv")
    cli(*command)
    path.write_text(path.read_text().rstrip(), encoding="utf-8-sig")  # As an editor may save it.
    cli(*command)
    assert len(path.read_text().splitlines()) == 1 + 12
    path.write_text("other,columns\n")
    assert cli(*command).is_one_line_error(2, "other columns")


def test_a_resumed_map_whose_output_fails_leaves_the_store_in_one_file(cli, serve, tmp_path):
    site = serve({"/": links(*(f"http://[{number}" for number in range(10_000)), "/a")})
    assert cli(*cli.map_command(site.url, max_pages=1)).status == 0
    command = cli.map_command(site.url, "-O", "/dev/full:csv", resume="true")
    assert cli.finish(cli.start(*command)).status == 3
    assert [path.name for path in tmp_path.glob("webweft.db*")] == ["webweft.db"]


def test_an_output_that_cannot_be_written(cli, site, tmp_path):
    (tmp_path / "file").touch()
    assert cli(*cli.map_command(site.url, "-O", "file/p.csv")).is_one_line_error(3, "cannot write")
    assert not site.seen

    full = cli(*cli.map_command(site.url, "-O", "/dev/full:csv"))
    assert full.status == 3
    assert "No space left" in full.err
    assert len(cli.map(site, resume="true").rows) == 6
    assert cli("export", "pages", "-O", "/dev/full").is_one_line_error(3, "No space left")


def test_a_row_that_cannot_be_exported_is_still_stored(cli, serve):
    site = serve({"/": links("/late"), "/late": links("/slow", title="é"), "/slow": slow(600)})
    words = "-O", "p.csv", "-s", "FEED_EXPORT_ENCODING=ascii"
    process = cli.start(*cli.map_command(site.url, *words))
    wait_until(lambda: site.hits["/slow"] or process.poll())
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 3
    assert cli.pages(site)["/late"]["title"] == "é"


def test_a_file_that_a_pipeline_never_closes_is_written(cli, site, tmp_path):
    (tmp_path / "careless.py").write_text(
        "file = open('urls.txt', 'w')\n"
        "class Pipeline:\n def process_item(self, item): print(item['url'], file=file); return item"
    )
    command = cli.map_command(site.url, "-s", 'ITEM_PIPELINES={"careless.Pipeline": 1}')
    assert cli(*command, env={"PYTHONPATH": str(tmp_path)}).status == 0
    assert f"{site.url}/" in (tmp_path / "urls.txt").read_text().split()


def test_an_exception_in_a_component_ends_the_run(cli, site, tmp_path):
    (tmp_path / "faulty.py").write_text("class Pipeline:\n def process_item(self, item): 1 / 0")
    command = cli.map_command(site.url, "-s", 'ITEM_PIPELINES={"faulty.Pipeline": 1}')
    process = cli.start(*command, env={"PYTHONPATH": str(tmp_path)})
    assert "internal error stopped the crawl: ZeroDivisionError" in process.communicate()[1]
    assert process.returncode == 3


def test_progress_shows_on_a_terminal_only(cli, serve):
    site = serve({"/": links("/a"), "/a": slow(1)})
    assert "to go" not in cli.map(site).err
    ours, theirs = pty.openpty()
    cli.finish(cli.start(*cli.map_command(site.url), stderr=theirs))
    assert b"1 page; 1 to go" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_export_tables(cli, site):
    cli.map(site)
    result = cli("export", "pages")
    assert result.out.startswith(f"{COLUMNS},depth,inlinks,outlinks,pagerank")
    assert "Reading run 1" in result.err
    pages = cli.by_path(site, read_csv(result.out))
    assert {
        path: "".join(row[name] for name in ("depth", "inlinks", "outlinks"))
        for path, row in pages.items()
    } == {
        "/": "012",
        "/a": "113",
        "/old": "100",
        "/b": "121",
        "/c": "210",
        "/missing": "210",
    }
    assert sum(float(row["pagerank"]) for row in pages.values()) == pytest.approx(1)
    assert {
        "source": f"{site.url}/",
        "target": "https://elsewhere.test/",
        "text": "'=out",
        "rel": "nofollow",
        "kind": "a",
    } in cli.export("links")
    assert {row["url"][-2:]: row["kind"] for row in cli.export("stranded")} == {
        "/b": "no_way_back",
        "/c": "dead_end",
    }


@pytest.mark.parametrize(
    ("name", "read"), [("g.graphml", nx.read_graphml), ("g.gexf", nx.read_gexf)]
)
def test_export_graph(cli, site, tmp_path, name, read):
    cli.map(site)
    assert cli("export", "graph", "-O", name).status == 0
    graph = nx.relabel_nodes(read(tmp_path / name), lambda url: url.removeprefix(site.url))
    assert set(graph["/"]) == {"/a", "/b"}
    assert (graph.nodes["/c"]["depth"], graph.nodes["/c"]["dead_end"]) == (2, True)


def test_export_picks_a_run_and_replaces_a_file_only_when_whole(cli, site, tmp_path):
    cli.map(site)
    cli.map(site, max_depth=0)
    assert "It is partial" in cli("export", "pages").err
    assert len(cli.export("pages", "--run", "1")) == 6
    assert cli("export", "pages", "--run", "7").is_one_line_error(2, "run 7")

    (tmp_path / "real.json").write_text("earlier")
    (tmp_path / "real.json").chmod(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    with closing(sqlite3.connect(tmp_path / "webweft.db")) as holder:
        holder.execute("SELECT * FROM runs").fetchall()  # Its side files now need no growing.
        full_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
        failed = cli("export", "pages", "-O", "link.json", preexec_fn=full_disk)
    assert failed.is_one_line_error(3, "cannot write link.json")
    assert (tmp_path / "real.json").read_text() == "earlier"

    cli("export", "pages", "-O", "link.json")
    assert len(json.loads((tmp_path / "real.json").read_text())) == 3
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_is_no_error(cli, serve):
    cli.map(serve({"*": links(*(f"/{n}" for n in range(100)))}))
    process = cli.start("export", "links")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait() == 0
    assert process.stderr.read().count("\n") == 1
