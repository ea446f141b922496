"""Wikis and a generated manual, as people run them, with default settings."""

import json
import re
import subprocess
from urllib.parse import unquote

import pytest

from tests.audit.pages import problems
from tests.support import needs
from tests.support.cli import SCRIPTS
from tests.support.dokuwiki import DOKUWIKI, dokuwiki
from tests.support.manuals import nginx
from tests.support.mediawiki import MEDIAWIKI, mediawiki
from tests.support.mkdocs import PLANTED, build_manual
from tests.support.wikis import ARTICLES, TOPICS

ACTIONS = re.compile(r"(?i)logout|(?:action|do)=(?:delete|purge|watch|rollback|subscribe)|do=edit")
LAYOUTS = {
    "short URLs": ("/wiki/", ""),
    "by query, open to all": (
        "/w/index.php?title=",
        "$wgArticlePath = '/w/index.php?title=$1'; $wgGroupPermissions['*']['edit'] = true;",
    ),
}


def unmarked_pages(result):
    rows = result.rows.items()
    return {unquote(path) for path, row in rows if row["outcome"] == "page" and not row["detail"]}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mediawiki(cli, layout):
    needs.folder(MEDIAWIKI, "mediawiki")
    prefix, settings = LAYOUTS[layout]
    with mediawiki(ARTICLES, robots="", settings=settings) as wiki:
        result = cli.map(wiki)
        requests = wiki.take_requests()
    assert len(requests) <= 500
    assert not list(filter(ACTIONS.search, requests))
    articles = {title for title, text in ARTICLES.items() if not text.startswith("#")}
    assert {prefix + title for title in articles} <= unmarked_pages(result)
    found = problems(cli, wiki)
    assert ("fragment", f"{prefix}Weft#Nowhere", f"{prefix}Warp") in found
    places = {on for kind, url, on in found if kind == "broken" and "Missing_thread" in url}
    assert places - {f"{prefix}Special:WantedPages"} == {f"{prefix}Warp"}
    assert sum(kind == "broken" and url.endswith(":About") for kind, url, _ in found) < 40


@pytest.mark.parametrize(
    ("prefix", "settings"),
    [("/doku.php?id=", {}), ("/doku.php?id=", {"days_old": 0}), ("/", {"userewrite": 1})],
    ids=["by query", "new, and so noindex", "short URLs"],
)
def test_dokuwiki(cli, prefix, settings):
    needs.folder(DOKUWIKI, "dokuwiki")
    with dokuwiki(TOPICS, **settings) as wiki:
        result = cli.map(wiki, fail_on="broken", expect=1)
        requests = wiki.take_requests()
    assert len(requests) <= 300
    assert not list(filter(ACTIONS.search, requests))
    home = "/" if prefix == "/" else "/doku.php"
    topics = {prefix + name for name in TOPICS if name != "start"}
    # These show the start page too, and are now and then counted as real.
    copies = {"/start", "/start?do=", "/doku.php?do=&id=start"}
    assert unmarked_pages(result) - copies == {home, *topics}
    found = problems(cli, wiki)
    assert {
        ("broken", f"{prefix}missing", home),
        ("broken", f"{prefix}tools:shuttle", f"{prefix}weft"),
        ("fragment", f"{prefix}weft#nowhere", f"{prefix}warp"),
    } <= set(found)
    assert [on for _, url, on in found if "lost.png" in url] == [f"{prefix}warp"] * 2
    assert not [kind for kind, _, _ in found if kind == "deep"]


def test_mkdocs_beside_lychee(cli, tmp_path):
    with nginx(tmp_path / "site", needs.program("nginx", "nginx-light")) as (url, _):
        site = build_manual(tmp_path, url)
        assert unmarked_pages(cli.map(site)) == {page.removeprefix(url) for page in site.pages}
        check = [SCRIPTS / "lychee", "--include-fragments", "--format=json", "--no-progress"]
        check += ["--include", f"^{url}/", "--exclude", ".", "--max-retries=0"]
        done = subprocess.run([*check, *site.pages], capture_output=True, env=cli.env, timeout=120)
    failures = json.loads(done.stdout)["error_map"].values()
    theirs = {failure["url"].removeprefix(url) for page in failures for failure in page}
    ours = {
        row["url"].removeprefix(url) for row in cli.export("problems") if row["severity"] != "note"
    }
    assert len(theirs) >= 10
    assert theirs <= ours == set(PLANTED)
