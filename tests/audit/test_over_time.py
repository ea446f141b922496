import hashlib
import signal
import sqlite3
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tests.audit.pages import page, problems, urlset
from tests.support import needs
from tests.support.cli import read_csv, wait_until
from tests.support.manuals import MANUALS, nginx
from tests.support.server import Reply, drop, slow, status
from tests.support.shops import Shop

pytestmark = pytest.mark.usefixtures("short_pages")


def with_etags(pages):
    def answer(request):
        body = pages.get(request.path, status(404))
        if not isinstance(body, str):
            return body
        etag = f'"{hashlib.md5(body.encode()).hexdigest()}"'
        unchanged = request.headers["If-None-Match"] == etag
        return Reply(status=304) if unchanged else Reply(body, headers={"ETag": etag})

    return {"*": answer}


def diff(cli, site, *runs):
    result = cli("diff", *runs)
    assert result.status == 0, result.err
    return [(row["change"], row["url"].removeprefix(site.url)) for row in read_csv(result.out)]


def runs(cli):
    return {row["run"]: row["state"] for row in read_csv(cli("runs", "-O", "-").out)}


def test_an_unchanged_manual_costs_little_and_gives_the_same_map(cli, tmp_path):
    package, root = MANUALS["sqlite"]
    moved, stored = [], []
    with nginx(needs.folder(root, package), needs.program("nginx", "nginx-light")) as (url, log):
        site = SimpleNamespace(url=url)
        for _ in range(2):
            cli.map(site)
            moved.append(sum(map(int, log.with_name("bytes.log").read_text().split())) - sum(moved))
            stored.append((tmp_path / "webweft.db").stat().st_size - sum(stored))
    assert moved[1] < 0.05 * moved[0]
    assert stored[1] < 0.1 * stored[0]
    for table, varying in (("pages", ("fetch_ms", "found_on")), ("links", ()), ("problems", ())):
        first, second = (
            sorted(
                [v for name, v in row.items() if name not in varying]
                for row in cli.export(table, "--run", run)
            )
            for run in "12"
        )
        assert first == second
    assert diff(cli, site) == []


def test_diff(cli, serve):
    pages = {
        "/": page("home", "/same", "/edited", "/deleted", "/mended", "/unlinked"),
        "/same": page("same", "/q?z=1&a=2"),
        **{path: page(path) for path in ("/edited", "/deleted", "/unlinked", "/q?z=1&a=2")},
    }
    site = serve(with_etags(pages))
    cli.map(site)
    assert cli("diff").is_one_line_error(2, "no map before")
    pages["/"] = page("home", "/same", "/edited", "/deleted", "/mended", "/new")
    pages |= {"/edited": page("/edited", body="more"), "/new": page("new"), "/mended": page("m")}
    del pages["/deleted"]
    assert cli.map(site).rows["/q?a=2&z=1"]["status"] == "200"
    assert [seen.bytes_sent > 0 for seen in site.seen if seen.path == "/same"] == [True, False]
    assert diff(cli, site) == [
        *(("added", path) for path in ("/mended", "/new")),
        ("removed", "/deleted"),
        ("no_longer_linked", "/unlinked"),
        *(("changed", path) for path in ("/", "/edited")),
        ("new_problem", "/deleted"),
        ("mended", "/mended"),
    ]
    assert ("added", "/unlinked") in diff(cli, site, "2", "1")


def test_a_problem_that_went_with_its_page_says_what_became_of_the_page(cli, serve):
    pages = {"/": page("home", "/unlinked", "/deleted")}
    pages |= {path: page(path, f"/lost{path}") for path in ("/unlinked", "/deleted")}
    site = serve(pages)
    cli.map(site)
    pages["/"] = page("home", "/deleted")
    del pages["/deleted"]
    cli.map(site)
    mended = [row for row in read_csv(cli("diff").out) if row["change"] == "mended"]
    assert {row["url"].removeprefix(site.url): row["after"] for row in mended} == {
        "/lost/unlinked": "its page is no longer linked",
        "/lost/deleted": "its page is gone",
    }


def test_what_a_run_did_not_reach_is_not_removed_or_mended(cli, serve):
    pages = {
        "/": page("home", "/a"),
        "/a": page("a", "/b"),
        "/b": page("b", "/gone", body="<img src=/x>"),
    }
    site = serve(pages)
    cli.map(site)
    cli.map(site, max_pages=1)
    pages["/a"] = drop()
    cli.map(site)
    assert diff(cli, site, "1", "2") == diff(cli, site, "2", "1") == []
    assert {change for change, _ in diff(cli, site, "1", "3")} <= {"new_problem"}


def test_a_date_in_the_future_is_not_trusted(cli, serve):
    dates = {"/past": "Mon, 01 Jan 2001 00:00:00 GMT", "/future": "Mon, 01 Jan 2091 00:00:00 GMT"}
    site = serve({path: Reply("", headers={"Last-Modified": date}) for path, date in dates.items()})
    site.pages["/"] = page("home", *dates)
    cli.map(site)
    cli.map(site)
    assert [seen.path for seen in site.seen if seen.headers["If-Modified-Since"]] == ["/past"]


def test_a_schedule_outlives_a_failed_run_and_never_overlaps(cli, serve, tmp_path):
    site = serve({})
    site.pages["/"] = lambda request: status(404) if request.nth == 1 else slow(1, page("home"))
    process = cli.start(*cli.map_command(site.url, "-O", "pages.csv", every="0.5s", keep=2))
    wait_until(lambda: site.hits["/"] == 5, 120)
    process.send_signal(signal.SIGINT)
    assert "404" in cli.finish(process).err
    assert [state for run, state in runs(cli).items() if run < "5"] == ["finished", "finished"]
    assert len(read_csv(tmp_path / "pages.csv")) == 1
    paths = [seen.path for seen in site.seen]
    assert all(later == "/" for earlier, later in pairwise(paths) if earlier == "/robots.txt")
    assert cli(*cli.map_command(site.url, "-o", "x.json", every="1s")).is_one_line_error(
        2, "append"
    )


def test_runs_are_deleted_only_on_request_and_the_rest_stay_whole(cli, serve):
    pages = {"/": page("home", "/a"), "/a": page("a", "/gone#x")}
    site, other = serve(with_etags(pages)), serve({"/": page("other")})
    cli.map(other)
    for limit in (9, 9, 1):
        cli.map(site, max_pages=limit)
    assert len(runs(cli)) == 4
    assert cli("prune", "--keep", "1").status == 0
    assert runs(cli) == {"1": "finished", "3": "finished", "4": "partial"}
    assert problems(cli, site, "--run", "3") == [("broken", "/gone", "/a")]
    cli("prune", "--run", "3")
    assert runs(cli).keys() == {"1", "4"}
    assert cli.map(site).outcomes == {"/": "page", "/a": "page", "/gone": "broken"}


def test_a_failing_hub_sitemap_or_twin_removes_and_mends_nothing(cli, serve):
    site = serve({"/": page("home", "/hub", "/t1", "/t2"), "/hub": page("hub", "/k")})
    site.pages |= {f"/t{n}": page(f"t{n}", title="Same") for n in (1, 2)}
    site.pages |= {
        "/k": page("k", "/gone"),
        "/o": page("o"),
        "/sitemap.xml": urlset(f"{site.url}/o"),
    }
    cli.map(site)
    site.pages |= {"/hub": status(500), "/sitemap.xml": status(502), "/t2": status(403)}
    cli.map(site)
    assert {change for change, _ in diff(cli, site)} == {"changed", "new_problem"}


def test_a_new_canonical_link_or_robots_header_is_a_change(cli, serve):
    headers = {"ETag": '"1"'}

    def tagged(request):
        return (
            Reply("", 304, headers=headers)
            if request.headers["If-None-Match"]
            else Reply(page("a"), headers=headers)
        )

    site = serve({"/": page("home", "/a", "/b"), "/a": tagged, "/b": page("b")})
    cli.map(site)
    headers["X-Robots-Tag"] = "noindex"
    site.pages["/b"] = page("b", head="<link rel=canonical href=/>")
    cli.map(site)
    assert diff(cli, site) == [("changed", "/a"), ("changed", "/b"), ("new_problem", "/a")]


def test_each_url_is_compared_with_the_last_map_that_covers_it(cli, serve):
    paths = ["/a", "/b", "/c", "/d"]
    site = serve({path: page(path) for path in paths} | {"/": page("home", *paths)})
    site.pages["/d"] = page("/d", body="<img alt src=/old.png>")
    cli.map(site, max_pages=1)
    cli.map(site)
    assert "no earlier map reached 4 URLs" in cli("diff").err
    site.pages["/a"] = page("/a", body="seen by the cut run")
    cli.map(site, max_pages=2, concurrency=1)
    site.pages |= {"/c": page("/c", "/gone"), "/d": page("/d")}
    cli.map(site)
    assert diff(cli, site) == [
        ("changed", "/c"),
        ("changed", "/d"),
        ("new_problem", "/gone"),
        ("mended", "/old.png"),
    ]
    assert "is compared with run 2" in cli("report").out


def test_a_sample_of_variants_is_no_change(cli, serve):
    site = serve({"*": Shop(), "/robots.txt": ""})
    cli.map(site)
    cli.map(site, concurrency=1)
    assert diff(cli, site) == []


def test_covering_one_map_does_not_mend_the_duplicates_of_an_earlier_one(cli, serve):
    site = serve({"/": page("home", "/a", "/b", "/hub"), "/hub": page("hub", "/twin")})
    site.pages |= {path: page(path, title="Same") for path in ("/a", "/twin")} | {"/b": page("b")}
    cli.map(site)
    site.pages["/b"] = page("b", description="home")
    cli.map(site, max_pages=3, concurrency=1)
    site.pages |= {"/b": page("b"), "/hub": status(501)}
    cli.map(site)
    mended = [url for change, url in diff(cli, site) if change == "mended"]
    assert mended == ["/", "/b"]  # /a may still have the title of /twin, which was not reached.


def in_a_session(pair, price=10, more=""):
    """A site that writes a parameter into all its URLs."""
    head = f'<link rel=canonical href="/?{pair}"><link rel=stylesheet href="/s.css?{pair}">'
    links = [f'<a href="{url}{pair}">Go</a>' for url in ("/a?t=1&", "/gone?", "//other.test/?")]
    images = f'<img alt src="/logo.png?{pair}"><img alt src="/gone.png?{pair}">'
    pages = {
        "/": page("home", head=head, body="".join(links) + images + more),
        "/a": page("a", body=f"{links[0]} It costs {price}."),
        "/s.css": Reply("p {}", type="text/css"),
        "/logo.png": Reply("logo", type="image/png"),
    }
    return lambda request: pages.get(request.path.partition("?")[0], status(404))


@pytest.mark.parametrize(
    ("first", "second", "arguments"),
    [
        ("PHPSESSID=one", "PHPSESSID=other", {}),
        ("x=1&y=2", "y=2&x=1", {}),
        ("sid=0a1b2c3d4e5f", "sid=f5e4d3c2b1a0", {}),
        ("visit=1", "visit=2", {"ignore_params": "visit"}),
    ],
)
def test_a_session_id_or_the_order_of_parameters_is_no_change(cli, serve, first, second, arguments):
    site = serve({"*": in_a_session(first)})
    cli.map(site, **arguments)
    site.pages["*"] = in_a_session(second)
    cli.map(site, **arguments)
    assert diff(cli, site) == []
    site.pages["*"] = in_a_session(first, price=12, more='<img alt src="/logo.png?size=2">')
    cli.map(site, **arguments)
    changed = {(change, url.partition("?")[0]) for change, url in diff(cli, site)}
    assert changed == {("changed", "/"), ("changed", "/a")}


def test_a_map_with_no_hash_of_its_texts_is_compared_by_what_it_has(cli, serve):
    def pages(session, price, words):
        return {
            "/": page("home", *(f"/{name}?PHPSESSID={session}" for name in ("plain", "edited"))),
            f"/plain?PHPSESSID={session}": page("plain", body=f"<p>It costs {price}."),
            f"/edited?PHPSESSID={session}": page("edited", f"/?PHPSESSID={session}", body=words),
        }

    site = serve(pages("one", 10, "<p>Few words"))
    cli.map(site)
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:  # As version 0.2 wrote it.
        db.execute(
            f"UPDATE contents SET traits = json_remove(traits, {', '.join(['?'] * 7)})",
            ["$[7]"] * 7,
        )
    site.pages |= pages("other", 12, "<p>A few more words")
    cli.map(site)
    assert diff(cli, site) == [("changed", "/edited"), ("changed", "/plain")]
