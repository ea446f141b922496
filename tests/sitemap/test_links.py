"""Which links are followed, and what goes on the wire."""

import gzip
import random

import pytest

from tests.support.server import ABOUT_THE_SITE, Reply, links, redirect, slow, status


def test_rows(cli, serve):
    home = links("/a", "/missing", "/old", "http://elsewhere.test/", title="Home")
    site = serve({"/": home, "/a": "<title>A</title>", "/old": redirect("/a", 301)})
    result = cli.map(site)
    assert all(int(row.pop("fetch_ms")) >= 0 for row in result.rows.values())
    root = f"{site.url}/"
    assert {path: list(row.values())[1:] for path, row in result.rows.items()} == {
        "/": ["page", "", "200", "text/html", "Home", "", "", str(len(home))],
        "/a": ["page", "", "200", "text/html", "A", "", root, "16"],
        "/missing": ["broken", "404 Not Found", "404", "text/html", "", "", root, "6"],
        "/old": ["redirect", "", "301", "text/html", "", f"{site.url}/a", root, "6"],
    }
    assert "2 pages, 1 redirect.\n  1 error: 1 broken" in result.err
    assert "webweft export problems" in result.err
    assert result.out == ""


def test_links_that_other_tools_miss(cli, serve):
    css = "<style>" + "p { color: red }\n" * 400 + "</style>"
    site = serve(
        {
            "/": links("/based", "/refreshing", "/header", "/framed", "/xml", "/zipped", "/bare"),
            "/based": f'<head>{css}<base href="/deep/"></head><a href="page">',
            "/refreshing": '<meta http-equiv=refresh content=30><a href="/1">',
            "/header": Reply("", headers={"Refresh": "0; url=/2"}),
            "/framed": '<iframe src="/3"></iframe><area href="/4"></html><a href="/5">',
            "/xml": Reply(
                '<?xml version="1.0"?><html><a href="/6"/></html>', type="application/xhtml+xml"
            ),
            "/zipped": Reply(gzip.compress(b'<a href="/7">'), headers={"Content-Encoding": "gzip"}),
            "/bare": Reply('<!doctype html><a href="/8">', type=None),
            **dict.fromkeys(["/deep/page", *(f"/{n}" for n in range(1, 9))], "<p>"),
        }
    )
    assert cli.map(site).outcomes == dict.fromkeys(site.pages, "page")
    assert site.page_hits() == dict.fromkeys(site.pages, 1)


def test_spellings_of_one_page_are_fetched_once_and_other_pages_are_not_merged(cli, serve):
    distinct = ["/a%2Bb", "/a+b", "/q?t=2&t=1", "/q?t=1&t=2"]
    site = serve({"*": "<p>"})
    site.pages["/"] = links(
        *distinct, "/%7Eme", "/~me", "/x/../~me#top", "/~me?utm_medium=x", site.url.upper()
    )
    assert cli.map(site).rows.keys() == {"/", "/~me", *distinct}
    assert site.page_hits() == dict.fromkeys(["/", "/%7Eme", *distinct], 1)


def test_urls_are_requested_as_written(cli, serve):
    paths = [
        "/?/wiki/Page",
        "/p?flag",
        "/q?z=1&a=%2f&utm_id=1",
        "/empty?",
        "/a//b",
        "/s?x=[1]|^",
        "/%zz",
    ]
    latin = Reply('<a href="/é?q=é">'.encode("latin-1"), type="text/html; charset=iso-8859-1")
    site = serve({"/": links(*paths, "/latin"), "/latin": latin, "*": "<p>"})
    cli.map(site)
    assert site.page_hits().keys() == {"/", *paths, "/latin", "/%C3%A9?q=%E9"}


def test_an_invalid_link_is_reported_and_its_neighbour_followed(cli, serve):
    site = serve({"/": links("http://[oops", "/good"), "/good": links("http://[oops")})
    result = cli.map(site)
    assert result.outcomes == {"/": "page", "/good": "page", "http://[oops": "broken"}
    assert result.rows["http://[oops"]["found_on"] == f"{site.url}/"


def test_a_file_url_is_never_opened(cli, serve, tmp_path):
    secret = tmp_path / "secret.html"
    secret.write_text("<title>secret</title>")
    url = f"file://127.0.0.1{secret}"
    site = serve({"/": links(url, "/hop"), "/hop": redirect(url)})
    assert cli.map(site).outcomes == {"/": "page", "/hop": "redirect"}


def test_a_body_that_is_not_html_is_checked_and_not_read(cli, serve):
    def film():
        return (b"\0" * 100_000 for _ in range(2000))

    site = serve(
        {
            "/": links("/video", "/untyped", "/gone.pdf", "/page.pdf"),
            "/video": Reply(film, type="video/mp4", headers={"Content-Length": 200_000_000}),
            "/untyped": Reply(film, type=None),
            "/page.pdf": "<p>HTML after all",
        }
    )
    result = cli.map(site)
    assert result.outcomes == {
        "/": "page",
        "/video": "file",
        "/untyped": "file",
        "/gone.pdf": "broken",
        "/page.pdf": "page",
    }
    assert result.rows["/video"]["size_bytes"] == "200000000"
    assert max(seen.bytes_sent for seen in site.seen) < 20_000_000  # What sockets can buffer.


def test_depth_is_the_shortest_way_and_not_the_quickest(cli, serve):
    site = serve(
        {
            "/": links("/slow", "/fast"),
            "/slow": slow(1, links("/goal")),
            "/fast": links("/faster"),
            "/faster": links("/goal"),
            "/goal": links("/beyond"),
            "/beyond": links("/too-far"),
        }
    )
    cli.map(site)
    assert cli.pages(site)["/goal"]["depth"] == "2"

    result = cli.map(site, max_depth=3)
    assert (result.outcomes["/beyond"], result.outcomes["/too-far"]) == ("page", "skipped")


@pytest.mark.parametrize("seed", range(6))
def test_a_random_site_maps_to_itself(cli, serve, seed):
    rng = random.Random(seed)
    paths = ["/", *(f"/{rng.choice(['', 'a/', 'a/b/'])}n{n}" for n in range(rng.randint(20, 150)))]
    hrefs = {path: rng.sample(paths, rng.randint(0, 5)) for path in paths} | {"/": paths[1:5]}
    hops = {path: rng.choice(paths) for path in paths[1:] if rng.random() < 0.25}
    missing = {path for path in paths[1:] if path not in hops and rng.random() < 0.1}
    pages = {path: slow(rng.random() / 50, links(*hrefs[path])) for path in paths}
    pages |= {path: slow(rng.random() / 50, redirect(end)) for path, end in hops.items()}
    site = serve(pages | dict.fromkeys(missing, status(404)))

    def outcome(path):
        end = path
        for _ in paths:
            end = hops.get(end, end)
        if path in missing or end in hops:
            return "broken"
        return "redirect" if path in hops else "page"

    depths, line = {}, [(0, "/")]
    while line:
        depth, path = min(line)
        line.remove((depth, path))
        if depths.setdefault(path, depth) == depth and path not in missing:
            onward = (
                [(depth, hops[path])] if path in hops else [(depth + 1, to) for to in hrefs[path]]
            )
            line += [step for step in onward if step[1] not in depths]

    assert cli.map(site).outcomes == {path: outcome(path) for path in depths}
    # A round that ends on a 404 or a 302 asks if the start page and two others are as they were.
    fetched = [seen.path for seen in site.seen if seen.path not in (*ABOUT_THE_SITE, "/")]
    assert {"/", *fetched} == depths.keys()
    assert len(fetched) - len(set(fetched)) <= 2 * max(depths.values())
    assert {path: int(row["depth"]) for path, row in cli.pages(site).items()} == depths
    assert {(row["source"], row["target"]) for row in cli.export("links")} == {
        (site.url + path, site.url + to)
        for path in depths
        if outcome(path) == "page"
        for to in hrefs[path]
    }
    near = {
        path for path, found in cli.map(site, max_depth=3).outcomes.items() if found != "skipped"
    }
    assert near == {path for path in depths if depths[path] <= 3}
