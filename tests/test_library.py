"""`import webweft`, as in a notebook."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import webweft
from tests.support.cli import read_csv
from tests.support.feeds import Follower, item, rss
from tests.support.server import free_port, links


@pytest.fixture(autouse=True)
def in_the_folder_of_the_command_line(cli, monkeypatch):
    monkeypatch.chdir(cli.folder)
    for name in (
        "WEBWEFT_STORE",
        "REDIS_URL",
        "http_proxy",
        "HTTP_PROXY",
        "all_proxy",
        "ALL_PROXY",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server(serve):
    pages = {"/": links("/a", "/gone", title="007"), "/a": links("/b", title="A"), "/b": "<p>B"}
    return serve(pages | {"/feed": rss(item("one", "news", date=1_000_000_000), "two")})


def python(cli, source):
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, env=cli.env
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_map_has_the_tables_of_the_exports_with_types(cli, server, capfd):
    site = webweft.map_site(server.url)
    for name in ("pages", "links", "problems"):
        frame, exported = getattr(site, name), cli.export(name)
        assert (list(frame.columns), len(frame)) == (list(exported[0]), len(exported))
    pages = site.pages.set_index("url").rename(lambda url: url.removeprefix(server.url))
    assert pages.status.to_dict() == {"/": 200, "/a": 200, "/b": 200, "/gone": 404}
    assert pages.title["/"] == "007"
    assert [str(pages.dtypes[name]) for name in ("depth", "pagerank")] == ["Int64", "float64"]
    assert nx.shortest_path_length(site.graph, f"{server.url}/", f"{server.url}/b") == 2
    assert (site.state, capfd.readouterr().err) == ("finished", "")


def test_twice_and_inside_a_running_loop(server, tmp_path):
    async def cell():
        whole = webweft.map_site(server.url, store=tmp_path / "other.db")
        part = webweft.map_site(server.url, store=tmp_path / "other.db", max_pages=1)
        return whole, part, webweft.race("/", "/b", site=server.url)

    whole, part, paths = asyncio.run(cell())
    assert [(site.run, site.state) for site in (whole, part)] == [(1, "finished"), (2, "partial")]
    assert [(site.pages.outcome == "page").sum() for site in (whole, part)] == [3, 1]
    assert paths.path[0] == [f"{server.url}{path}" for path in ("/", "/a", "/b")]
    assert list(whole.store.table("runs").state) == ["finished", "partial"]


def test_no_path_is_a_table_with_no_rows(server):
    paths = webweft.race("/b", "/a", site=server.url)
    assert (len(paths), str(paths.hops.dtype)) == (0, "Int64")


def test_errors_are_exceptions(server):
    class Faulty:
        def process_item(self, item):
            raise KeyError("mine")

    with pytest.raises(webweft.BadInput, match="did you mean 'max_pages'"):
        webweft.map_site(server.url, max_page=1)
    with pytest.raises(webweft.BadInput, match="no store"):
        webweft.open_store()
    with pytest.raises(webweft.CannotFinish, match="connection refused"):
        webweft.map_site(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(webweft.BadInput, match=r"no page '/nowhere' at http://\S+/nowhere"):
        webweft.race("/", "/nowhere", site=server.url)
    with pytest.raises(webweft.CannotFinish) as raised:
        webweft.map_site(server.url, settings={"ITEM_PIPELINES": {Faulty: 1}})
    assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(webweft.BadInput, match="subscribers cannot be a DataFrame"):
        webweft.poll_feeds(server.url, subscribers=pd.DataFrame({"id": ["ann"]}))
    with pytest.raises(webweft.BadInput, match="did you mean 'entries'"):
        webweft.open_store().table("entry")


def test_entries_have_times_and_lists(cli, server):
    Follower(cli, f"{server.url}/feed").poll()
    entries = webweft.open_store("webweft.db").table("entries").set_index("title")
    assert entries.published["one"] == datetime.fromtimestamp(1_000_000_000, UTC)
    assert pd.isna(entries.published["two"])
    assert entries.labels.to_dict() == {"one": ["news"], "two": []}
    assert list(webweft.open_store().table("feeds").entries) == [2]


def test_spear_gives_the_commands_ranks_from_a_frame_or_a_file(cli):
    rows = [
        (user, f"link{link}", user + link, ["a"]) for user in range(6) for link in range(user, 7)
    ]
    frame = pd.DataFrame(rows, columns=["user", "link", "timestamp", "tags"])
    frame["timestamp"] = pd.to_datetime(frame.timestamp + 20_000, unit="D")
    frame.drop(columns="tags").to_csv("shares.csv", index=False)
    expected = [
        (row["id"], float(row["score"]))
        for row in read_csv(cli("spear", "shares.csv", "-O", "-").out)
    ]
    for ranks in (webweft.spear(frame, topic="A"), webweft.spear(cli.folder / "shares.csv")):
        assert list(zip(ranks.id, ranks.score, strict=True)) == expected
    frame.loc[3, "link"] = None
    with pytest.raises(webweft.BadInput, match=r"activities, at iloc\[3\]: link is empty"):
        webweft.spear(frame)


def test_match_takes_lists_or_joined_labels_and_keeps_the_type_of_ids(cli):
    items = pd.DataFrame({"id": [10, 2, 3], "timestamp": [3, 2, 1], "label_ids": [[1, 2], [2], []]})
    people = pd.DataFrame({"id": ["007", "b", "c"], "label_ids": [2, 1, None]}).set_index("id")
    expected = {"007": [2, 10], "b": [10], "c": []}
    assert dict(webweft.match(items, people).to_numpy()) == expected
    (cli.folder / "people.csv").write_text("id,label_ids\n007,1|2\n")
    assert dict(webweft.match(items, "people.csv", limit=1).to_numpy()) == {"007": [10]}
    assert list(webweft.match(items[:0], people).item_ids) == [[], [], []]
    assert list(webweft.match(items, people[:0]).columns) == ["subscriber_id", "item_ids"]


@pytest.mark.parametrize("kind", [pd.Series, np.array, frozenset, iter])
def test_arguments_may_be_any_collection_or_number(server, kind):
    webweft.map_site(server.url, exclude=kind(["^/a", "^/gone"]), max_pages=np.int64(9))
    assert set(server.page_hits()) == {"/"}


def test_a_column_that_is_not_read_may_hold_anything():
    frame = pd.DataFrame({"user": ["a", "b"], "link": "x", "timestamp": [1, 2]})
    assert webweft.spear(frame.assign(raw=b"\xff")).equals(webweft.spear(frame))


def test_match_takes_sets_other_headings_and_entries(cli, server):
    items = pd.DataFrame({"item_id": [7], "time": 1, "labels": [frozenset(["news", "x"])]})
    people = pd.DataFrame({"Subscriber ID": [1], "labels": "news"})
    assert dict(webweft.match(items, people).to_numpy()) == {1: [7]}
    Follower(cli, f"{server.url}/feed").poll()
    entries = webweft.open_store().table("entries")
    wanted = entries.query("title == 'one'").number.tolist()
    assert dict(webweft.match(entries, people).to_numpy()) == {1: wanted}


PEOPLE = pd.DataFrame(
    [
        ("label", "NEWS", None),
        ("title", None, "title:storm"),
        ("deep", None, '"heat pump" -boiler'),
        ("both", "sport", "author:ann"),
        ("none", "world", "absent"),
    ],
    columns=["id", "label_ids", "query"],
)


def test_match_gives_entries_the_deliveries_of_the_command_line(cli, serve, caplog):
    long = "<p>Words, and more words.</p>" * 200
    feed = rss(
        item("A storm", "News", date=3000, text="Stay in"),
        item("Homes", "a, b", date=1000, text=f"{long} a heat pump"),
        item("Old homes", "Sport", text=f"{long} a heat pump or a boiler"),
        item("=Views", "News | World", date=2000, author="Ann", text="A storm. Heat pumps."),
    )
    PEOPLE.to_csv("people.csv", index=False)
    Follower(cli, serve({"/": feed}).url).poll(subscribers="people.csv")
    delivered = {
        row["subscriber_id"]: [int(number) for number in row["item_ids"].split("|") if number]
        for row in cli.export("deliveries")
    }
    assert [len(delivered[name]) for name in PEOPLE.id] == [1, 1, 1, 2, 0]
    store = webweft.open_store()
    entries, whole = store.table("entries"), store.table("entries", content=True)
    for items, people in ((entries, PEOPLE), (whole, "people.csv"), (entries[::-1], PEOPLE)):
        assert dict(webweft.match(items, people).to_numpy()) == delivered
    only_queries = webweft.match(entries, PEOPLE[["id", "query"]], limit=1)
    assert dict(only_queries.to_numpy())["deep"] == delivered["deep"]
    only_labels = webweft.match(entries, PEOPLE[["id", "label_ids"]])
    assert dict(only_labels.to_numpy())["label"] == delivered["label"]
    assert list(webweft.match(entries[:0], PEOPLE).item_ids) == [[]] * 5
    assert not caplog.messages

    (cli.folder / "webweft.db").rename("moved.db")
    assert dict(webweft.match(entries, PEOPLE).to_numpy()) == delivered | {"deep": []}
    assert "lacks the content of entries" in caplog.text


def test_match_searches_any_items_with_text_and_refuses_what_it_cannot_search():
    items = pd.DataFrame({"id": [1, 2], "timestamp": [2, 1], "title": ["Storm", "A storm ends"]})
    assert dict(webweft.match(items, PEOPLE).to_numpy())["title"] == [2, 1]
    assert dict(webweft.match(items, PEOPLE, since=2).to_numpy())["title"] == [1]
    with pytest.raises(webweft.BadInput, match="items has no title, summary or content"):
        webweft.match(items.drop(columns="title"), PEOPLE)
    with pytest.raises(webweft.BadInput, match=r"subscribers, at iloc\[0\]: query: "):
        webweft.match(items, PEOPLE.assign(query="(storm"))
    with pytest.raises(webweft.BadInput, match="the label 'sport' is not in labels"):
        webweft.match(items, PEOPLE, labels=pd.DataFrame({"id": ["NEWS"]}))


def test_the_import_loads_nothing_heavy(cli):
    loaded = python(cli, "import sys, webweft; print(*sys.modules)").split()
    assert not {"scrapy", "pandas", "numpy", "networkx", "aiohttp"}.intersection(loaded)
    assert all(getattr(webweft, name) for name in webweft.__all__)


def test_after_a_crawler_process_has_had_the_reactor(cli, server):
    source = f"""
import webweft
from scrapy.crawler import CrawlerProcess
process = CrawlerProcess({{"LOG_LEVEL": "WARNING"}})
process.crawl(webweft.SitemapSpider, domain={server.url!r})
process.start()
print(len(webweft.map_site({server.url!r}).pages))
"""
    assert python(cli, source) == "4\n"
