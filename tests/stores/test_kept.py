"""The stores that released versions wrote. Each must be read whole, and carried on from."""

import base64
import json
import subprocess
import sys
import zlib
from unittest.mock import Mock

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.stores.kept import export, runs, table, unpack, version_of
from tests.stores.world import NEWS, World
from tests.support.cli import PROJECT, read_csv
from tests.support.feeds import read_jsonl
from tests.support.server import links
from webweft.pipelines.exports import all_exports
from webweft.pipelines.report import live
from webweft.pipelines.store.database import Store, snapshot
from webweft.pipelines.store.schema import MIGRATIONS


@pytest.fixture(params=range(1, len(MIGRATIONS)), ids="version{}".format)
def version(request):
    return request.param


@pytest.fixture
def store(tmp_path, version):
    return unpack(tmp_path, version)


def test_every_released_version_is_kept_and_holds_no_path(tmp_path):
    for version in range(1, len(MIGRATIONS)):
        held = unpack(tmp_path, version).read_bytes()
        assert not [word for word in (b"/tmp", b"/home", b"127.0.0.1") if word in held]


def test_runs(store, version):
    assert runs(store) == [
        "1 sitemap finished 6",
        "2 wikirace finished 1",
        "3 feeds finished 2",
        "4 feeds unfinished 1",
        "5 feeds failed 0",
        "6 shares finished 3",
        f"7 sitemap unfinished {5 if version == 1 else 4}",
    ]


def test_the_site_map(store):
    assert sorted(table(store, "pages", "url outcome status title redirect_to depth inlinks")) == [
        "/ page 200 Home - 0 1",
        "/gone broken 404 - - 1 1",
        "/old redirect 301 - /weft.html 1 0",
        "/orphan page 200 Orphan - - 0",
        "/warp.html page 200 Wärp - 1 1",
        "/weft.html page 200 Weft - 1 2",
    ]
    assert table(store, "links", "source target text") == [
        "/ /warp.html /warp.html",
        "/ /old /old",
        "/ /gone /gone",
        "/warp.html /weft.html /weft.html#nowhere",
        "/weft.html / /",
    ]
    assert {
        "broken /gone / /gone",
        "broken /lost.png /warp.html loom",
        "fragment /weft.html#nowhere /warp.html /weft.html#nowhere",
        "orphan /orphan /sitemap.xml -",
        "redirect /old / /old",
    } <= set(table(store, "problems", "kind url found_on text"))
    assert table(store, "stranded", "url kind") == ["/orphan dead_end"]
    assert export(store, "sitemap").count("<loc>") == 4
    assert "4 pages" in export(store, "tree")
    assert export(store, "graph").count("<edge ") == 5
    assert table(store, "feeds", "url title found_on", run="1") == ["/feed Notes /"]


def test_the_other_jobs(store):
    assert table(store, "paths", "path hops via") == [
        "/warp.html|/weft.html|/ 2 /weft.html#nowhere|/"
    ]
    assert table(store, "entries", "number feed id url title author published labels") == [
        "1 /feed id-first /first.html first cy 2023-11-14T22:13:20Z wool",
        "2 /feed id-second /second.html second cy 2023-11-14T23:13:20Z silk",
        "3 /feed id-third /third.html third cy 2023-11-15T00:13:20Z wool",
    ]
    feeds = table(store, "feeds", "url title health entries window")
    # Whether a poll is overdue depends on today's date.
    assert [row.replace("overdue", "ok") for row in feeds] == [
        "/feed Blog ok 3 3",
        "http://busy.localhost/feed - failing 0 -",
    ]
    assert table(store, "deliveries", "subscriber_id item_ids") == ["ann 1|3", "bob 1|2|3"]
    assert sorted(table(store, "activities", "user link timestamp tags")) == [
        "ann /b.html 2026-01-01T00:03:00Z weaving",
        "ann /warp.html 2026-01-01T00:01:00Z weaving",
        "bob /warp.html 2026-01-01T00:02:00Z weaving",
    ]
    assert table(store, "ranks", "kind id rank") == [
        "user ann 1",
        "user bob 2",
        "link /warp.html 1",
        "link /b.html 2",
    ]


def test_the_report(cli, store):
    result = cli("report")
    assert result.status == 0, result.err
    page = LexborHTMLParser(result.out)
    packed = page.css("script[data-name]")
    data = [json.loads(zlib.decompress(base64.b64decode(node.text()))) for node in packed]
    shown = json.dumps(data, ensure_ascii=False) + page.body.text()
    for text in ("Wärp", "/lost.png", "busy.localhost/feed", "ann@social.localhost", "2 hops"):
        assert text in shown


def test_each_job_carries_on(cli, serve, store):
    world = World(cli, serve)
    world.pages[f"{NEWS}/new"] = links(title="New")
    assert "Resuming run 7" in world.crawl("sitemap", domain=NEWS, resume=True).err
    assert not {f"{NEWS}/warp.html", f"{NEWS}/weft.html"} & set(world.server.hits)
    assert "/new page New 2" in table(store, "pages", "url outcome title depth")

    for name, label in {"first": "wool", "second": "silk", "third": "wool", "new": "silk"}.items():
        world.publish(name, label)
    world.follow("-o", "entries.jsonl")
    emitted = read_jsonl(cli.folder / "entries.jsonl")
    assert [entry["title"] for entry in emitted] == ["third", "new"]  # The first was owed.
    assert table(store, "deliveries", "item_ids", after="5") == ["-", "4"]

    world.posts.append(("cy", "http://short.localhost/x"))
    world.collect()
    assert any("since_id=3" in path for path in world.server.hits)
    assert "http://short.localhost/x" not in world.server.hits
    assert "cy /warp.html" in table(store, "activities", "user link")
    assert runs(store)[6:] == ["7 sitemap finished 7", "8 feeds finished 1", "9 shares finished 1"]


def test_a_second_list_gets_only_later_entries_and_takes_none_from_the_first(cli, serve, store):
    world = World(cli, serve)
    (cli.folder / "other.txt").write_text(f"{NEWS}/feed")
    for name, label in {"first": "wool", "second": "silk", "third": "wool", "new": "silk"}.items():
        world.publish(name, label)
    world.crawl("feeds", "-o", "other.jsonl", feeds="other.txt", once=True, force=True)
    world.follow("-o", "entries.jsonl")
    for name, titles in {"other.jsonl": ["new"], "entries.jsonl": ["third", "new"]}.items():
        assert [entry["title"] for entry in read_jsonl(cli.folder / name)] == titles
    assert table(store, "deliveries", "item_ids", after="5") == ["-", "4"]


def test_a_page_is_read_anew_and_has_not_changed_by_that(cli, serve, store):
    world = World(cli, serve)
    world.crawl("sitemap", domain=NEWS)
    assert read_csv(cli("diff", "1", "8").out) == []


def test_a_reader_leaves_it_as_it_is_and_a_migration_changes_no_table(store):
    names = sorted(all_exports().keys() - {"content", "sections"})  # No old run has kept any.
    before, tables = store.read_bytes(), [export(store, name) for name in names]
    assert store.read_bytes() == before
    Store(store).close()
    assert version_of(store) == len(MIGRATIONS)
    assert [export(store, name) for name in names] == tables


KILLED_MIDWAY = """
import os, sys
from webweft.pipelines.store import database

def then_die(statements):
    yield from statements
    os.kill(os.getpid(), 9)

database.MIGRATIONS = (*database.MIGRATIONS[:-1], then_die(database.MIGRATIONS[-1]))
database.Store(sys.argv[1])
"""


def test_a_migration_that_is_killed_is_made_again(store, version):
    pages = export(store, "pages")
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, store], cwd=PROJECT)
    assert (killed.returncode, version_of(store)) == (-9, version)
    Store(store).close()
    assert export(store, "pages") == pages


def test_the_live_view_does_not_copy_a_large_one_again_and_again(store, monkeypatch):
    opening = Mock(wraps=snapshot)
    monkeypatch.setattr(live, "snapshot", opening)
    monkeypatch.setattr(live, "SLOW_OPEN_SECONDS", 0)
    monkeypatch.setattr(live, "SLOW_OPEN_FACTOR", 1e9)
    report = live.LiveReport(str(store), 100)
    report.refresh()
    report.refresh()
    assert opening.call_count == 1
    assert b"What to fix first" in report.page.html
