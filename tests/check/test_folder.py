"""`check`: a build folder, with no server."""

import os
import sqlite3
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import pytest

from tests.audit.pages import page, urlset
from tests.support import needs
from tests.support.lychee import lychee_command, lychees_faults, our_faults
from tests.support.manuals import MANUALS
from tests.support.mkdocs import PLANTED, build_manual
from tests.support.server import status
from webweft.crawlers.sitemap.folder.options import CheckOptions
from webweft.crawlers.sitemap.folder.reader import BYTES_PER_PROCESS
from webweft.crawlers.sitemap.folder.subject import open_host

LIVE = "https://example.com"


def found(cli, *kinds):
    rows = [row for row in cli.export("problems") if not kinds or row["kind"] in kinds]
    rows = [row for row in rows if row["kind"] != "thin_page"]
    return sorted({(row["kind"], row["url"].removeprefix(LIVE)) for row in rows})


def test_paths_resolve_as_on_a_static_host(cli, build):
    good = ["a", "a.html?x=1", "guide/index.html", "caf%C3%A9 1.html", f"{LIVE}/docs/a#here"]
    bad = ["A.html", "a/", "empty/", "guide", "a#nope", "/blog/", "http://["]
    build(
        {
            "index.html": page("home", *good, *bad, head="<link rel=stylesheet href=s.css>"),
            "a.html": page("a", body="<p id=here>"),
            "café 1.html": page("café"),
            "guide/index.html": page("guide"),
            "empty/notes.txt": "",
            "unlinked.html": page("unlinked", "gone.pdf"),
            "s.css": '@import "t.css";',
            "t.css": "p { background: url(gone.png) }",
        }
    )
    assert cli("check", "public", "--base", f"{LIVE}/docs", "--host", "github").status == 1
    broken = ["A.html", "a/", "empty/", "gone.pdf", "gone.png"]
    assert found(cli) == [
        *(("broken", f"/docs/{path}") for path in broken),
        ("broken", "http://["),
        ("fragment", "/docs/a.html#nope"),
        ("orphan", "/docs/unlinked.html"),
        ("redirect", "/docs/guide"),
        ("unchecked", "/blog/"),
    ]
    assert sum(row["outcome"] == "page" for row in cli.export("pages")) == 5


def test_nothing_outside_the_folder_is_read(cli, build, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/secret.html").write_text(page("secret", "/told"))
    ways = ["../private/secret.html", "%2e%2e%2fprivate/secret.html", "out/secret.html", "out.html"]
    root = build(
        {"index.html": page("home", *ways, "latest/", "loop/"), "v2/index.html": page("2")}
    )
    for name, target in {"out": "../private", "out.html": "../private/secret.html"}.items():
        (root / name).symlink_to(target)
    (root / "latest").symlink_to("v2")
    (root / "loop").symlink_to(".")
    os.mkfifo(root / "pipe.html")
    cli("check", "public", "--base", LIVE)
    assert {row["title"] for row in cli.export("pages")} == {"home", "2", ""}
    assert found(cli, "broken", "unchecked") == [
        ("broken", "/..%2Fprivate/secret.html"),
        ("broken", "/private/secret.html"),
        *(("unchecked", path) for path in ("/loop/", "/out.html", "/out/", "/out/secret.html")),
        ("unchecked", "/pipe.html"),
    ]


RULES = """
# Moved
/old /new 301  # for good
/blog/:year/* /posts/:splat?y=:year 302
/kept /new
/forced /new 301!
/shop id=:id /items/:id
/german /de/ 302 Language=de
/alias /new.html 200
/app/* /index.html 200
/removed /404.html 410
https://other.test/* /new
"""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/old/", (301, None, f"{LIVE}/new")),
        ("/blog/2020/a%20b/c", (302, None, f"{LIVE}/posts/a%20b/c?y=2020")),
        ("/kept", (200, "kept.html", None)),
        ("/forced", (301, None, f"{LIVE}/new")),
        ("/shop?id=7", (301, None, f"{LIVE}/items/7")),
        ("/shop", (404, None, None)),
        ("/german", (None, None, None)),
        ("/alias", (200, "new.html", None)),
        ("/app/any", (None, None, None)),
        ("/removed", (410, None, None)),
    ],
)
def test_the_rules_of_a_redirects_file(build, path, expected):
    pages = dict.fromkeys(("index.html", "new.html", "kept.html", "forced.html"), "")
    root = build(pages | {"_redirects": RULES})
    assert open_host(CheckOptions([str(root)], f"{LIVE}/"), 0).respond(LIVE + path)[:3] == expected


@pytest.mark.parametrize("line", ["/old", "old /new", "/old /new soon", "/a/*/* /b", "/a /b 301 x"])
def test_a_bad_rule_is_named_and_skipped(build, line, capsys):
    root = build({"index.html": "", "_redirects": f"/a /b\n{line}\n/c /d"})
    assert open_host(CheckOptions([str(root)], f"{LIVE}/"), 0).respond(f"{LIVE}/c").status == 301
    assert "_redirects, line 2" in capsys.readouterr().err


def test_redirects_are_followed_to_their_end(cli, build):
    rules = "/old /new\n/dead /gone\n/loop /loop\n/grow/* /grow/a/:splat\n/old.png /gone.png"
    home = page("home", "/old#no", "/dead", "/loop", "/grow/", body="<img alt src=/old.png>")
    build({"index.html": home, "new.html": page("new"), "_redirects": rules})
    cli("check", "public", "--base", LIVE)
    assert found(cli) == [
        *(("broken", "/dead"), ("broken", "/old.png"), ("fragment", "/old#no")),
        *(("redirect", "/old"), ("redirect_loop", "/grow/"), ("redirect_loop", "/loop")),
    ]


@pytest.mark.parametrize("source", ["sitemap.xml", "canonical"])
def test_the_base_is_found_and_named(cli, build, source):
    head = f"<link rel=canonical href={LIVE}/docs/a/>" * (source == "canonical")
    files = {"index.html": page("home", f"{LIVE}/docs/gone"), "a/index.html": page("a", head=head)}
    build(files | ({} if head else {source: urlset(f"{LIVE}/docs/", f"{LIVE}/docs/a/")}))
    result = cli("check", "public")
    assert (result.status, "/docs/gone" in result.out) == (1, True)
    assert f"{LIVE}/docs/, by" in result.err
    assert source in result.err


@pytest.mark.parametrize("own", [f"{LIVE}/docs/", ""])
def test_links_name_the_base_only_if_the_site_writes_its_own_in_full(cli, build, own):
    hrefs = [f"{start}{name}.html" for start in (own, f"{LIVE}/docs/") for name in "ab"]
    home = page("home", *hrefs, f"{LIVE}/docs/gone", "https://other.test/")
    build({"index.html": home, "a.html": page("a"), "b.html": page("b")})
    result = cli("check", "public")
    assert (result.status, "/docs/gone" in result.out) == ((1, True) if own else (0, False))
    assert (f"{LIVE}/docs/, by its links" in result.err) == bool(own)


def test_links_to_its_repository_do_not_name_the_base(cli, build):
    sources = [f"{LIVE}/hats/blob/main/{name}" for name in ("README.md", "LICENSE", "src/hats.py")]
    build({"index.html": page("home", *sources), "README.md": "Hats", "LICENSE": "Free"})
    assert cli("check", "public").status == 0


def test_each_finding_is_printed_once_at_its_line(cli, build):
    link = '<a href="instal.html">it</a>'
    build(
        {
            "index.html": f"<!-- {link} -->\n\n{link}\n<a\n href='install.html#Set_up'\n>50%</a>",
            "install.html": f"<h1 id=set-up>Install</h1>{link}",
            "x,y.html": f"{link}<link rel=stylesheet href=s.css>\n<img srcset='a%25.png 2x'>",
            "s.css": "p {}\n\nb { background: url(gone.png) }",
        }
    )
    assert cli("check", "public").out.splitlines() == [
        "public/index.html:3: broken: /instal.html (no such file), and in 2 other places."
        " Did you mean /install.html?",
        "public/index.html:5: fragment: /install.html#Set_up (the page has no id or anchor named"
        " Set_up). Did you mean /install.html#set-up?",
        "public/s.css:3: broken: /gone.png (img: no such file)",
        "public/x,y.html:2: broken: /a%25.png (img: no such file)",
    ]
    assert cli("check", "public", "--format", "github").out.splitlines()[-1] == (
        "::error file=public/x%2Cy.html,line=2,title=broken"
        "::broken: /a%2525.png (img: no such file)"
    )
    assert cli("check", "public", "-O", "links.xml").status == 1
    cases = ElementTree.parse(cli.folder / "links.xml").findall("*/testcase[failure]")
    assert [case.get("line") for case in cases] == ["3", "5", "3", "2"]


def test_fail_on_exclude_and_diff(cli, build):
    build({"index.html": page("home"), "old/a.html": page("a", "gone", title=False)})
    passed = cli("check", "public", "--exclude", "^/old/", "--format", "junit")
    assert (passed.status, 'failures="0"' in passed.out) == (0, True)
    failed = cli("check", "public", "--fail-on", "warning")
    assert failed.out == "public/old/a.html:1: missing_title: /old/a.html (it has no title)\n"
    build({"old/a.html": page("a", title=False)})
    assert cli("check", "public").status == 0
    assert "mended,http://folder.invalid/old/gone" in cli("diff").out
    assert "missing_title" in cli("report").out


def test_what_cannot_be_checked_is_never_a_pass(cli, build):
    build({"notes.txt": "Notes"})
    assert cli("check", "public").is_one_line_error(2, "no HTML")
    assert cli("check", "dist").is_one_line_error(2, "does not exist")
    build({"index.html": page("home")})
    check = ("check", "public", "--base", LIVE)
    assert cli(*check, "--exclude", ".").is_one_line_error(2, "no page")
    assert cli(*check, "--fail-on", "borken").is_one_line_error(2, "'broken'")
    assert cli(*check, "-s", "DOWNLOAD_MAXSIZE=9").is_one_line_error(3, "over 9 bytes")
    build({"index.html": "<div id=app></div><script src=app.js></script>", "app.js": ""})
    assert cli(*check).is_one_line_error(3, "empty shell")


def test_other_sites_are_asked_only_on_request_and_good_news_lasts_a_day(cli, build, serve):
    other = serve({"/ok": "<p>", "/gone": status(404)})
    build({"index.html": page("home", f"{other.url}/ok", f"{other.url}/gone")})
    env = {"WEBWEFT_PRIVATE_HOSTS": other.host}
    assert (cli("check", "public", env=env).status, other.seen) == (0, [])
    for _ in range(2):
        result = cli("check", "public", "--external", env=env)
        assert result.out == f"public/index.html:1: broken: {other.url}/gone (404 Not Found)\n"
    assert (other.hits["/ok"], other.hits["/gone"]) == (1, 2)
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        db.execute("UPDATE checks SET checked_at = checked_at - 86401")
    cli("check", "public", "--external", env=env)
    assert other.hits["/ok"] == 2


def test_a_large_folder_is_read_by_several_processes_with_the_same_result(cli, build):
    filler = f"<!--{'x' * (BYTES_PER_PROCESS // 10)}-->"
    build(
        {
            f"{n}.html": page(f"p{n}", f"{n + 1}.html#a{n + 1}", body=f"<p id=a{n}>{filler}")
            for n in range(21)
        }
    )
    assert cli("check", "public").out == "public/20.html:1: broken: /21.html (no such file)\n"
    assert len(cli.export("pages")) == 22


def lychee_finds(root, report):
    subprocess.run(lychee_command(root, report), capture_output=True)
    return lychees_faults(root, report)


def test_a_mkdocs_build_has_its_planted_faults_and_all_that_lychee_finds(cli):
    build_manual(cli.folder, LIVE)
    assert cli("check", "site").status == 1
    ours = our_faults(cli.export("problems"), LIVE)
    assert ours == our_faults([{"kind": "broken", "url": url} for url in PLANTED], LIVE)
    theirs = lychee_finds(cli.folder / "site", cli.folder / "lychee.json")
    assert len(theirs) > 10
    assert theirs - ours == {"guide#steps"}  # That is there: lychee opens no folder's index.


def test_a_real_manual_has_the_faults_that_lychee_finds(cli):
    package, path = MANUALS["sqlite"]
    root = needs.folder(path, package)
    assert cli("check", root).status == 1
    ours = our_faults(cli.export("problems"), "http://folder.invalid")
    theirs = lychee_finds(root, cli.folder / "lychee.json")
    assert len(theirs) > 400
    assert {fault for fault in theirs - ours if fault.partition("#")[0] not in ours} == set()
