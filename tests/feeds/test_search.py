"""Whole entries, `search`, and `prune --entries`."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pandas as pd
import pytest

import webweft
from tests.stores.kept import unpack
from tests.support.cli import read_csv
from tests.support.feeds import Follower, item, rss, rss_text
from tests.support.server import in_turn

LONG = f"<p>{'Filler words. ' * 100}</p><p>The <b>heat pump</b> gets a grant.</p>"
EPISODE = '<enclosure url="/1.mp3" type="audio/mpeg" length="123"/></item>'


def sql(cli, statement):
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        return db.execute(statement).fetchall()


def found(cli, *words):
    result = cli("search", *words, "-O", "-:csv")
    assert result.status == 0, result.err
    return [row["title"] for row in read_csv(result.out)]


@pytest.fixture
def site(cli, serve):
    now = time.time()
    pumps = item("pumps", "Énergie", text=LONG, date=now - 3600).replace("</item>", EPISODE)
    news = rss(pumps, item("old", text="A heat pump subsidy\u009b", date=now - 30 * 86400))
    other = rss_text(item("=copy", link="https://blog.test/pumps?utm_source=x", text="heat"))
    site = serve({"/news": news, "/other": other.replace("Blog", "Wire")})
    Follower(cli, f"{site.url}/news").poll()
    Follower(cli, f"{site.url}/news", f"{site.url}/other").poll()
    return site


def test_an_entry_is_kept_whole(cli, site):
    old, pumps, copy = map(
        json.loads, cli("export", "entries", "--content", "-O", "-:jsonl").out.splitlines()
    )
    assert pumps["content"] == f"{'Filler words. ' * 100}".strip() + "\nThe heat pump gets a grant."
    assert (pumps["content_html"], len(pumps["summary"])) == (LONG, 1000)
    episode = {"url": f"{site.url}/1.mp3", "type": "audio/mpeg", "size_bytes": 123}
    assert (pumps["enclosures"], old["enclosures"]) == ([episode], [])
    assert [(e["feed_title"], e["same_as"]) for e in (pumps, copy)] == [("Blog", None), ("Wire", 2)]
    assert Follower(cli).entries()[2]["same_as"] == 2
    [row] = cli.export("entries", "--content", "--query", "grant", "--since", "1d")
    assert row["enclosures"] == episode["url"]
    assert "content" not in cli.export("entries")[0]


def test_search_and_its_filters(cli, site):
    query = '"heat pump" AND (subsidy OR grant)'
    assert found(cli, query) == ["pumps", "old"]
    assert (
        found(cli, query, "--since", "7d") == found(cli, "heat", "--label", "éNERGIE") == ["pumps"]
    )
    assert found(cli, "heat", "--feed", "wire") == found(cli, "heat", "--limit", 1) == ["'=copy"]
    as_listed = f"http://ann:passw0rd@{site.host}/news"
    assert found(cli, "heat", "--feed", as_listed, "--since", "2001-01-01")[1] == "old"
    assert found(cli, "title:heat") == []
    assert found(cli, "heat", "--until", "7d") == ["old"]
    assert cli("search", "a", "--since", "1d", "--until", "2d").is_one_line_error(2, "later than")

    shown = cli("search", "heat", "pump")
    assert "pumps  (Blog)\n    http://blog.test/pumps\n    …" in shown.out
    assert "words. The heat pump gets a grant.\n" in shown.out
    assert (shown.err, "\x9b" in shown.out) == ("Found 2 entries.\n", False)
    assert "the newest 1." in cli("search", "heat", "--limit", 1).err
    assert cli("search", "heat (pump").is_one_line_error(2, "character 6")
    assert cli("search", "heat", "--since", "7").is_one_line_error(2, "such as 7d")
    assert cli("search", "heat", "--feed", "nope").is_one_line_error(2, "no feed has 'nope'")


def test_a_query_means_the_same_to_search_and_to_match(cli, site):
    queries = {
        "heat feed:wire": [3],
        "label:énergie OR pump NEAR/0 subsidy": [1, 2],
        f"feed:{site.url}/news NOT grant": [1],
    }
    store = webweft.open_store(cli.folder / "webweft.db")
    people = pd.DataFrame({"id": range(3), "query": list(queries)})
    matched = webweft.match(store.table("entries"), people)["item_ids"]
    assert list(map(sorted, matched)) == list(queries.values())
    for indexed in True, False:
        if not indexed:
            sql(cli, "INSERT INTO entry_words (entry_words) VALUES ('delete-all')")
            sql(cli, "UPDATE entry_counters SET indexed = 0")
        assert [sorted(store.search(query)["number"]) for query in queries] == [*queries.values()]
    assert list(store.search("heat", until=timedelta(days=7))["title"]) == ["old"]
    assert list(store.table("entries", until="7d")["title"]) == ["old"]


def test_a_filter_that_is_repeated_keeps_any_of_its_values(cli, serve):
    feeds = {f"/{name}": rss(item(name, name.upper(), text="heat")) for name in ("aa", "bb", "cc")}
    site = serve(feeds)
    Follower(cli, *(site.url + path for path in feeds)).poll()
    store = webweft.open_store(cli.folder / "webweft.db")
    for name, values in {"label": ["aa", "Cc"], "feed": ["/aa", "/cc"]}.items():
        words = [word for value in values for word in (f"--{name}", value)]
        results = [
            found(cli, "heat", *words),
            [row["title"] for row in cli.export("entries", *words)],
            store.table("entries", **{name: values})["title"],
            store.search("heat", **{name: set(values)})["title"],
        ]
        assert list(map(sorted, results)) == [["aa", "cc"]] * 4
    assert list(store.table("entries", label=["aa", "bb"], feed=("/bb", "/cc"))["title"]) == ["bb"]
    assert store.table("entries", label=[]).empty
    with pytest.raises(webweft.BadInput, match="query takes one value"):
        store.table("entries", query=["heat", "cold"])
    assert cli("export", "entries", "--query", "heat site:aa").is_one_line_error(
        2, "'site:' is not"
    )


@pytest.mark.parametrize(
    "command",
    [
        "search a --since 1d --since 2d",
        "export entries --query a --query=b",
        "export links -O a.csv -O b.csv",
        "spear --topic a --topic b",
        "prune --run 1 --run 2",
    ],
)
def test_an_option_with_one_value_refuses_a_second(cli, command):
    words = command.split()
    assert cli(*words).is_one_line_error(2, words[-4 + ("=" in command)], "more than once")


def test_the_library_has_the_same(cli, site):
    store = webweft.open_store(cli.folder / "webweft.db")
    hits = store.search("grant", since=timedelta(days=1))
    assert list(hits["title"]) == ["pumps"]
    assert hits["snippet"][0].endswith("gets a grant.")
    table = store.table("entries", content=True, query="heat")
    assert (table["same_as"].dtype, table["same_as"][2]) == ("Int64", 2)
    assert table["enclosures"][1][0]["size_bytes"] == 123
    assert "content" not in store.table("entries", content=False)
    assert store.search("absent").dtypes.equals(hits.dtypes)


def test_entries_of_version_1_are_found_before_and_after_they_are_indexed(cli, serve):
    unpack(cli.folder)
    assert found(cli, "second OR third", "--feed", "Blog") == ["third", "second"]
    Follower(cli, serve({"/feed": rss("another")}).url + "/feed").poll()
    assert sql(cli, "SELECT rowid FROM entry_words('second OR another')") == [(2,), (4,)]
    assert found(cli, "second OR another") == ["another", "second"]
    assert {row["feed_title"] for row in cli.export("entries")} == {"Blog"}


def test_what_only_shares_a_link_or_an_id_is_another_article(cli, serve):
    def episodes(show):
        return [item(f"{show}{n}", link="http://radio.test/shows", guid=n) for n in range(2)]

    down = [item("Down", link="http://status.test/now", guid=n, date=n * 1e6) for n in (8, 9)]
    story = {"guid": "tag:paper.test,2026:story"}
    first = [*episodes("a"), down[0], item("A", link="http://a.test/"), item("Story", **story)]
    second = [*down, item("B", link="http://a.test/"), item("story", link="/r/1", **story)]
    site = serve({"/1": rss(*first), "/2": rss(*episodes("b"), *second)})
    follower = Follower(cli, f"{site.url}/1")
    follower.poll()
    follower.subscribe(f"{site.url}/2")
    follower.poll()
    assert [e["title"] for e in follower.entries() if e["same_as"]] == ["story", "Down"]


def test_a_csv_from_before_the_last_columns_is_still_added_to(cli, serve):
    header = "feed,id,url,title,author,published,first_seen,labels,summary,links,number"
    (cli.folder / "old.csv").write_text(f"{header}\n")
    Follower(cli, serve({"/feed": rss("a")}).url + "/feed").poll(output=("-o", "old.csv"))
    [row] = read_csv(cli.folder / "old.csv")
    assert (",".join(row), row["number"]) == (header, "1")


def test_a_copy_that_a_pipeline_makes_keeps_its_content(cli, serve):
    code = "class Copy:\n  def process_item(self, item): return {**item, 'title': 'edited'}"
    (cli.folder / "copying.py").write_text(code)
    follower = Follower(cli, serve({"/feed": rss(item("a", text=LONG))}).url + "/feed")
    follower.poll("-s", 'ITEM_PIPELINES={"copying.Copy": 1}', env={"PYTHONPATH": "."})
    assert found(cli, "grant") == ["edited"]


def test_pruned_entries_are_gone_and_never_new_again(cli, serve, hook):
    first = [item("a", "x"), item("b", "x")]
    site = serve({"/feed": in_turn(rss(*first), rss(item("owed", "x"), "c", *first))})
    (cli.folder / "people.csv").write_text(f"id,labels,send_to\nann,x,{hook.address('ann')}\n")
    follower = Follower(cli, f"{site.url}/feed")
    for _ in range(2):
        follower.poll(subscribers="people.csv")
    assert cli("prune", "--entries", "90").is_one_line_error(2, "such as 90d")
    assert cli("prune", "--entries", "90d").err == "Deleted 0 entries.\n"
    sql(cli, "UPDATE entries SET first_seen = first_seen - 91 * 86400")
    assert cli("prune", "--entries", "90d").err.startswith("Deleted 3 entries. Kept 1 ")
    assert found(cli, "a OR b OR c OR owed") == ["owed"]
    assert [row["item_ids"] for row in cli.export("deliveries")] == ["4"]

    assert (cli("send").status, hook.titles("ann")) == (0, ["owed"])
    assert cli("prune", "--entries", "90d").err == "Deleted 1 entry.\n"
    assert (
        sql(cli, "SELECT rowid FROM entry_words('a OR owed') UNION SELECT id FROM messages") == []
    )
    site.pages["/feed"] = rss("new", item("owed", "x"), "c", *first)
    assert follower.poll(subscribers="people.csv") == ["new"]
    assert (follower.entries()[-1]["number"], found(cli, "new")) == (5, ["new"])
    assert cli("export", "deliveries", "--after", 3).status == 0
    assert follower.feeds()["/feed"]["entries"] == "1"
