"""`content=true` and what reads it: the exports, search, `diff --text` and the API."""

import random
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import webweft
from tests.support.cli import read_csv, wait_until
from tests.support.server import Reply, slow
from webweft.pipelines.texts.folder import file_name

NAMES = ("warp", "weft", "looms", "dyes", "wool", "silk")
WORDS = [
    "thread",
    "spin",
    "weave",
    "card",
    "comb",
    "twist",
    "ply",
    "skein",
    "bobbin",
    "heddle",
    "reed",
    "shuttle",
    "treadle",
]


def prose(name, words=60):
    dice = random.Random(name)
    return " ".join(f"{dice.choice(WORDS)}{dice.choice(WORDS)}" for _ in range(words))


def page(name, more="", menu=NAMES, day="1 May", token="a1"):
    items = "".join(f"<li><a href=/{each}>All about {each}</a>" for each in menu)
    return (
        f"<!doctype html><html lang=en><title>{name.title()}</title>"
        f"<div class=top><ul>{items}</ul><form><input type=hidden value={token}></form></div>"
        f"<div class=text><h1>{name.title()}</h1><p>{prose(name)}</p>{more}</div>"
        f"<div class=bottom>{prose('the footer', 200)} Printed on {day}.</div>"
    )


def pages(**options):
    return {"/": page("home", **options), **{f"/{n}": page(n, **options) for n in NAMES}}


LIMITS = (
    "<h2 id=limits>Limits</h2><p>The rate limit is <b class=rate>10</b> picks a second."
    '<pre><code class="language-python">if fast:\n    wait()</code></pre>'
    "<h3 id=käse>Käse</h3><p>See <a href=weft>the weft</a>."
)


def documents(cli):
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db:
        return db.execute("SELECT count(*) FROM documents").fetchone()[0]


def test_each_way_to_read_the_content(cli, serve):
    site = serve(pages() | {"/index.html": page("home")})
    latin = page("looms", LIMITS + "<a href=/index.html>Start</a>").encode("latin-1")
    site.pages["/looms"] = Reply(latin, type="text/html; charset=latin1")
    site.pages["/wool"] = page("wool", "<p>A limit on the rate of shrinking. Rate limit.")
    cli.map(site)
    for words in (["export", "content"], ["search", "rate", "--site", site.host]):
        assert cli(*words).is_one_line_error(2, f"-a domain={site.host} -a content=true")

    assert "duplicate_content" not in cli.map(site, content="true").err
    rows = cli.by_path(site, cli.export("content"))
    assert rows.keys() == {"/", *(f"/{name}" for name in NAMES)}
    assert rows["/warp"] == {
        "url": f"{site.url}/warp",
        "title": "Warp",
        "markdown": f"# Warp\n\n{prose('warp')}",
        "text": f"Warp\n\n{prose('warp')}",
        "lang": "en",
        "word_count": "61",
    }
    assert "```python\nif fast:\n    wait()\n```" in rows["/looms"]["markdown"]
    assert f"[the weft]({site.url}/weft)" in rows["/looms"]["markdown"]

    extracted = cli.pages(site, "--extract", "rate=.rate::text", "--extract", "heads=count(//h2)")
    assert [extracted["/looms"][key] for key in ("rate", "heads")] == ["10", "1"]
    assert extracted["/warp"]["word_count"] == "61"

    sections = [row for row in cli.export("sections") if row["title"] == "Looms"]
    assert [(row["url"].removeprefix(site.url), row["headings"]) for row in sections] == [
        ("/looms", "Looms"),
        ("/looms#limits", "Looms|Limits"),
        ("/looms#k%C3%A4se", "Looms|Limits|Käse"),
    ]
    assert len(cli.export("sections", "--max-words", 5)) > len(cli.export("sections"))
    assert cli("export", "sections", "--max-words", 0).is_one_line_error(2, "--max-words")

    first = cli("search", '"rate limit"', "limits", "--site", site.url)
    assert "Indexing" in first.err
    assert first.out.splitlines()[:2] == ["Looms > Limits", f"    {site.url}/looms#limits"]
    assert "The rate limit is 10 picks" in first.out
    again = cli("search", "wool OR kase", "--site", site.host, "-O", "-")
    assert "Indexing" not in again.err
    urls = [row["url"].removeprefix(site.url) for row in read_csv(again.out)]
    assert urls == ["/wool", "/looms#k%C3%A4se"]  # Every menu has "wool".
    assert cli("search", "a", "--site", "other.test").is_one_line_error(2, site.host)
    assert cli("search", "a", "--site", site.host, "--since", "1d").is_one_line_error(2, "--since")

    found = webweft.open_store(cli.folder / "webweft.db").site()
    assert found.content.set_index("title").word_count["Warp"] == 61
    assert ["Looms", "Limits"] in list(found.sections.headings)
    assert list(found.search("title:silk").title) == ["Silk"]


def test_only_a_change_to_a_page_s_own_text_is_a_change(cli, serve):
    site = serve(
        pages() | {"/dyes": page("dyes", "<p>Indigo costs 5.<a href=/?sid=0a1b2c3d4e>.</a>")}
    )
    cli.map(site, content="true", exclude="sid")
    later = {"menu": (*NAMES, "flax"), "day": "2 May", "token": "b2"}
    site.pages = pages(**later) | {"/flax": page("flax", **later)}
    more = "<p>Indigo costs 6 &lt;script&gt;\x1b[2J.<p><a href=/?sid=9f8e7d6c5b>.</a>"
    site.pages["/dyes"] = page("dyes", more, **later)
    cli.map(site, content="true", exclude="sid")
    result = cli("diff", "--text")
    assert result.out.startswith(f"--- {site.url}/dyes\trun 1\n+++ {site.url}/dyes\trun 2\n@@")
    assert "\n-Indigo costs 5." in result.out
    assert "\n+Indigo costs 6" in result.out
    assert "\x1b" not in result.out
    assert "The text of 1 page changed." in result.err
    changed = [row["url"] for row in read_csv(cli("diff").out) if row["change"] == "changed"]
    assert changed == [f"{site.url}/dyes"]
    report = cli("report").out
    assert "<ins>+Indigo costs 6" in report
    assert prose("silk", 5) not in report


def test_a_page_is_stored_once_outlasts_a_304_and_is_freed_by_prune(cli, serve):
    def cached(body):
        def respond(request):
            if request.headers.get("If-None-Match") == '"1"':
                return Reply(b"", status=304)
            return Reply(body, headers={"ETag": '"1"'})

        return respond

    many = [f"page-{number}" for number in range(40)]
    site = serve({f"/{name}": cached(page(name)) for name in (*many, *NAMES)})
    site.pages["/"] = page("home", menu=many)
    cli.map(site)
    cli.map(site, content="true")
    before = cli.export("content")
    assert len(before) == documents(cli) == 47
    cli("search", "silk", "--site", site.host)
    cli.map(site, content="true")
    assert sum("If-None-Match" in seen.headers for seen in site.seen) >= 46
    assert cli("prune", "--keep", 1).status == 0
    assert sorted(map(str, cli.export("content"))) == sorted(map(str, before))
    assert documents(cli) == 47
    assert "Found 1 page" in cli("search", "silk", "--site", site.host).err
    cli.map(site, keep=1)
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db:
        left = "SELECT name FROM sqlite_master WHERE name GLOB 'page_words*'"
        assert not db.execute(f"{left} UNION SELECT id FROM dictionaries").fetchall()
    assert documents(cli) == 0


def test_content_outlasts_a_kill_and_holds_no_secret(cli, serve):
    secret = "9f8a7c61d2e3b4a5c6d7"
    site = serve(pages() | {"/silk": slow(60)})
    home = page("home", f"<p>Your session is {secret}.")
    site.pages["/"] = Reply(home, headers={"Set-Cookie": f"sid={secret}"})
    crawl = cli.start(*cli.map_command(site.url, content="true"))
    wait_until(lambda: site.hits["/silk"] and documents(cli) == 6)
    crawl.kill()
    crawl.wait()
    assert len(cli.export("content")) == 6
    assert "Found 1 page" in cli("search", "warp", "--site", site.host).err
    site.pages["/silk"] = page("silk")
    command = cli.map_command(site.url, resume="true", content="false")
    assert cli(*command).is_one_line_error(2, "content")
    cli.map(site, resume="true")
    rows = cli.by_path(site, cli.export("content"))
    assert len(rows) == 7
    assert "Your session is REDACTED" in rows["/"]["text"]
    assert site.hits["/warp"] == 1


@pytest.mark.usefixtures("browser")
def test_a_rendered_page_is_kept_as_rendered(cli, serve):
    script = f"app.innerHTML = '<h1>Looms</h1><p>{prose('looms')}'"
    site = serve({"/": f"<title>App</title><div id=app></div><script>{script}</script>"})
    cli.map(site, content="true")
    assert cli.export("content")[0]["markdown"] == f"# Looms\n\n{prose('looms')}"


def test_a_folder_of_markdown_files(cli):
    (public := cli.folder / "public").mkdir()
    names = {"index": "home", "Warp": "a [b]", "warp": 'say "c"', "con": "d", "weft": "e"}
    for name, title in names.items():
        (public / f"{name}.html").write_text(page(title, menu=names))
    check = "check", "public", "--content", "--base", "https://a.test/docs/", "--fail-on", "trap"
    assert cli(*check).status == 0
    (out := cli.folder / "out").mkdir()
    (out / "notes.md").write_text("Mine")
    assert cli("export", "content", "-O", "out/").status == 0
    files = {path.name for path in out.iterdir()}
    [second] = files - {"index.md", "Warp.md", "con_.md", "weft.md", "llms.txt", "notes.md"}
    assert (
        (out / second)
        .read_text()
        .startswith(
            '---\nurl: "https://a.test/docs/warp.html"\ntitle: "Say \\"C\\""\n---\n\n# Say "C"\n'
        )
    )
    index = (out / "llms.txt").read_text()
    assert index.startswith("# Home\n")
    assert "\n- [A \\[B\\]](Warp.md)\n" in index

    (public / "weft.html").unlink()
    cli(*check)
    assert cli("export", "content", "-O", "out").status == 0
    assert {path.name for path in out.iterdir()} == files - {"weft.md"}
    (out / "index.md").write_text("Mine too")
    assert cli("export", "content", "-O", "out/").is_one_line_error(2, "index.md")
    (out / "index.md").unlink()
    (out / "index.md").symlink_to(cli.folder / "outside.md")
    assert cli("export", "content", "-O", "out/").is_one_line_error(2, "index.md")
    assert "Found 1 page" in cli("search", "home", "--site", "public").err


PARTS = st.text(max_size=120) | st.sampled_from(["..", ".", "NUL.txt", "a.md", "c:", "a ", "COM¹"])


@given(st.lists(PARTS, max_size=6), st.text(max_size=20))
def test_a_file_s_name_is_safe_on_any_system(parts, query):
    url = "http://a.test/" + "/".join(quote(part, safe="") for part in parts) + f"?{quote(query)}"
    name = file_name(url, "http://a.test/")
    assert PureWindowsPath(name).parts == PurePosixPath(name).parts == tuple(name.split("/"))
    assert len(name) <= 163
    for part in name.split("/"):
        assert not PureWindowsPath(part).is_reserved()
        assert part.strip(". ") == part
        assert 0 < len(unicodedata.normalize("NFC", part).encode()) < 255
        assert not set(part) & set('<>:"\\|?*~\0')


def test_a_site_that_only_redirects_gives_an_empty_index(cli):
    (cli.folder / "public").mkdir()
    moved = "<title>Moved</title><meta http-equiv=refresh content='0;url=https://new.test/'>"
    (cli.folder / "public/index.html").write_text(moved)
    cli("check", "public", "--content")
    assert "Wrote 0 pages" in cli("export", "content", "-O", "pages/").err
