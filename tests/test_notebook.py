"""The API in a real Jupyter kernel, and tables as Parquet files and workbooks."""

import json
import os
import sys
from datetime import datetime
from io import BytesIO

import openpyxl
import pandas as pd
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from tests.support.feeds import item, rss
from tests.support.networks import Mastodon
from tests.support.server import Reply, links, slow
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output import exporters
from webweft.pipelines.output.frames import frame_of, write_workbook


class Notebook:
    def __init__(self, client):
        self.client, self.shown = client, ""

    def run(self, cell):
        """Run a cell, and return its value as the notebook shows it. `shown` has its stderr."""
        messages = []
        reply = self.client.execute_interactive(cell, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        contents = [message["content"] for message in messages]
        self.shown = "".join(each["text"] for each in contents if each.get("name") == "stderr")
        return next((each["data"]["text/plain"] for each in contents if "data" in each), None)


@pytest.fixture
def notebook(cli, tmp_path_factory):
    kernels = tmp_path_factory.mktemp("kernels")
    (kernels / "here").mkdir()
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "here", "language": "python"}
    (kernels / "here/kernel.json").write_text(json.dumps(spec))
    specs = KernelSpecManager(kernel_dirs=[os.fspath(kernels)])
    manager = KernelManager(kernel_name="here", kernel_spec_manager=specs)
    env = cli.env | {"PYTHONWARNINGS": "default", "IPYTHONDIR": os.fspath(kernels)}
    env["WEBWEFT_WEBHOOK_SECRET"] = "a secret for the test"
    manager.start_kernel(cwd=cli.folder, env=env)
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        yield Notebook(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_every_job_in_a_notebook(cli, serve, notebook):
    site = serve({"/": links("/slow", "/gone"), "/slow": slow(2, links("/")), "/hook": Reply("")})
    site.pages["/feed"] = rss(item("old", "weather"))
    notebook.run("import webweft")
    shown = notebook.run(f"first = webweft.map_site('{site.url}', fail_on='broken'); first")
    assert shown == f"<Site {site.host}, run 1: 2 pages, 1 broken; not passed>"
    assert "%|" in notebook.shown

    site.pages |= {"/": links("/slow"), "/slow": links("/")}
    notebook.run(f"second = webweft.map_site('{site.url}')")
    assert "'no_longer_linked'" not in notebook.run("set(webweft.diff(second, first).change)")
    assert "'mended'" in notebook.run("set(webweft.diff(first, second).change)")
    assert notebook.run("webweft.diff().equals(webweft.diff(1, 2))") == "True"
    assert notebook.run("webweft.report('site.html', run=second).name") == "'site.html'"
    assert site.host in (cli.folder / "site.html").read_text()

    (cli.folder / "public").mkdir()
    (cli.folder / "public/index.html").write_text(links(f"{site.url}/gone"))
    options = f"external=True, settings={{'WEBWEFT_PRIVATE_HOSTS': '{site.host}'}}"
    assert notebook.run("webweft.check('public').passed") == "True"
    assert notebook.run(f"webweft.check('public', {options}).problems.kind[0]") == "'broken'"

    (cli.folder / "people.csv").write_text(f"id,label_ids,send_to\nann,weather,{site.url}/hook\n")
    poll = f"list(webweft.poll_feeds(['{site.url}/feed'], subscribers='people.csv').title)"
    assert notebook.run(poll) == "['old']"
    site.pages["/feed"] = rss(item("storm", "weather"), item("old", "weather"))
    assert notebook.run(poll) == "['storm']"
    assert notebook.run(poll) == "[]"
    assert "storm" in notebook.run("webweft.send(dry_run=True).subject[0]")
    assert not site.hits["/hook"]
    assert notebook.run("webweft.send()[['sent', 'waiting']].values.tolist()") == "[[1, 0]]"
    assert site.hits["/hook"] == 1

    mastodon = Mastodon(serve, [("first", f"{site.url}/a"), ("second", f"{site.url}/a")])
    shares = f"webweft.collect_shares('python', api='{mastodon.url}', expand='none')"
    assert "first" in notebook.run(f"webweft.spear({shares}).id[0]")
    assert "4 sitemap runs, 3 feeds runs, 1 shares run>" in notebook.run("webweft.open_store()")

    notebook.run("first.export('pages', 'pages.parquet')")
    pages = pd.read_parquet(cli.folder / "pages.parquet")
    assert sorted(pages.status) == [200, 200, 404]


FORMULAS = ["=1+1", "{=SUM(1)}", "+1", "#N/A", "http://a.test/", "007"]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_text_stays_text_in_a_workbook(engine):
    rows = [(text, 200, "2024-05-01T10:00:00Z", ["=a", "b"]) for text in (*FORMULAS, "a\x00", None)]
    frame = frame_of(("title", "status", "published", "labels"), rows)
    with pd.option_context("io.excel.xlsx.writer", engine):
        write_workbook(frame, file := BytesIO())
    _, *cells = openpyxl.load_workbook(file).active.iter_rows()
    assert [row[0].value for row in cells] == [*FORMULAS, "a\ufffd", None]
    assert {(row[0].data_type, row[0].hyperlink) for row in cells[:-1]} == {("s", None)}
    assert [cell.value for cell in cells[0][1:]] == [
        200,
        datetime.fromisoformat("2024-05-01T10:00"),
        "=a|b",
    ]
    assert cells[0][3].data_type == "s"


def test_what_a_workbook_cannot_hold_is_refused():
    with pytest.raises(BadInput, match="markdown has 40,000 characters"):
        write_workbook(frame_of(["markdown"], [["a" * 40_000]]), BytesIO())


def test_commands_write_both_formats(cli, serve, monkeypatch):
    site = serve({"/": links("/gone", title="=1+1")})
    assert cli(*cli.map_command(site.url, "-O", "a.xlsx", "-O", "a.parquet")).status == 0
    assert cli("export", "links", "-O", "links.xlsx").status == 0
    assert pd.read_excel(cli.folder / "a.xlsx").title[0] == "=1+1"
    assert list(pd.read_parquet(cli.folder / "a.parquet").status) == [200, 404]
    assert list(pd.read_excel(cli.folder / "links.xlsx").text) == ["/gone"]
    assert cli(*cli.map_command(site.url, "-o", "a.xlsx")).is_one_line_error(2, "appending")
    monkeypatch.setattr(exporters.ParquetExporter, "engines", ("not_installed",))
    with pytest.raises(BadInput, match="pip install not_installed"):
        exporters.require_engine("parquet")
