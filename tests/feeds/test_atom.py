"""Entries as an Atom feed."""

import io
import re

import feedparser
from lxml import etree

from tests.support import needs
from tests.support.feeds import Follower, item, rss
from tests.support.server import Reply
from webweft.pipelines.exports.feeds import mask_for_sharing
from webweft.pipelines.items import Entry
from webweft.pipelines.output.atom import write_atom


def parsed(data):
    etree.fromstring(data)
    feed = feedparser.parse(io.BytesIO(data), sanitize_html=False, resolve_relative_uris=False)
    assert (feed.bozo, feed.version) == (False, "atom10")
    return feed


def test_html_is_made_safe_and_no_secret_or_forbidden_character_is_written():
    feed = "https://a.test/feed?token=kJ3xQ9vLm2ZpR7tY"  # As an earlier version stored it.
    entry = Entry(
        feed,
        "1",
        "https://a.test/b/c",
        "a\x0b <b> \uffff",
        None,
        None,
        "2026-01-01",
        ["\0"],
        None,
        [],
    )
    entry.content_html = (
        '<p onclick="x()">Hi<script>evil()</script><img src="../i.png" onerror=x()>'
        '<a href="java&#1;script:x()">j</a><iframe src=/f></iframe>'
        '<a href="?k=kJ3xQ9vLm2ZpR7tY">k</a>'
    )
    file = io.BytesIO()
    write_atom(file, "t\x1b", 0, [entry], mask_for_sharing)
    [read] = parsed(file.getvalue()).entries
    html = read.content[0].value
    assert (read.title, 'src="https://a.test/i.png"' in html) == ("a <b>", True)
    assert [bad for bad in ("onclick", "onerror", "evil", "<script", "iframe") if bad in html] == []
    assert set(re.findall(r'href="(\w*)', html)) == {"https"}
    assert b"kJ3x" not in file.getvalue()


def test_real_feeds_give_one_valid_feed_with_the_same_ids_from_any_store(cli, serve):
    samples = sorted(needs.data("feed-samples").rglob("*.xml"))
    pages = {f"/{path.name}": Reply(path.read_bytes(), type="text/xml") for path in samples}
    twins = (item(f"zebra {n}", guid="same", link="/same", date=1e9 + n) for n in range(2))
    site = serve({**pages, "/twins": rss(*twins)})
    Follower(cli, *(site.url + path for path in site.pages)).poll()
    assert cli("export", "entries", "-O", "all.atom").status == 0
    everything = parsed((cli.folder / "all.atom").read_bytes()).entries
    assert len({entry.id for entry in everything}) == len(cli.export("entries")) > 90

    other = "-s", "WEBWEFT_STORE=other.db"
    Follower(cli, f"{site.url}/twins").poll(*other)
    found = parsed(cli("search", "zebra", "-O", "-:atom", *other).out.encode())
    assert [entry.title for entry in found.entries] == ["zebra 1", "zebra 0"]
    assert {entry.id for entry in found.entries} < {entry.id for entry in everything}
    assert found.feed.title == "zebra"
