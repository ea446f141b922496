"""`check` passes no link that the host would fail, and no file that it has not read."""

import ctypes
import gzip
import os
import random

import pytest

from tests.audit.pages import page, urlset
from webweft.crawlers.sitemap.folder import redirects
from webweft.crawlers.sitemap.folder.rule_files import RuleFiles, netlify_rules

LIVE = "https://example.com"


def found(cli, kind, column):
    rows = (row for row in cli.export("problems") if row["kind"] == kind)
    return {row["url"].removeprefix(LIVE): row[column].removeprefix(LIVE) for row in rows}


def test_a_link_that_leaves_out_the_base_is_broken(cli, build):
    head = "<link rel=stylesheet href=/site.css?v=2><link rel=stylesheet href=site.css>"
    others = ["/", "/index.html", "/sibling/", "/sibling/guide/"]
    build(
        {
            "index.html": page("home", "/guide/", "../faq", "/v2/guide", *others, head=head),
            "guide/index.html": page("guide"),
            "v2/guide/index.html": page("guide 2"),
            "faq.html": page("faq"),
            "translated.html": page("translated", "/translated.html"),
            "site.css": "p { background: url(/logo.png) }",
            "logo.png": "",
        }
    )
    result = cli("check", "public", "--base", f"{LIVE}/proj/")
    assert result.status == 1
    assert "/guide/ (it leaves out the base, /proj/). Did you mean /proj/guide/?" in result.out
    assert found(cli, "broken", "suggestion") == {
        "/faq": "/proj/faq.html",
        "/guide/": "/proj/guide/",
        "/logo.png": "/proj/logo.png",
        "/site.css?v=2": "/proj/site.css",
        "/v2/guide": "/proj/v2/guide/",
    }
    assert found(cli, "unchecked", "url").keys() == {*others, "/translated.html"}


@pytest.mark.parametrize(
    "rule",
    [
        "/* /index.html 200",
        "/* / 200",
        "/* /index.html 302",
        "/:lang/* /:lang/index.html 200",
        "/:lang/:name /:lang/index.html 200",
    ],
)
def test_an_asset_that_a_rule_answers_with_html_is_broken(cli, build, rule):
    head = (
        "<link rel=modulepreload href=/en/chunk.js><link rel=manifest href=/en/app.json>"
        "<link rel=stylesheet href=/s.css><link rel=prefetch href=/en/next>"
        "<script src=/en/app.js></script>"
    )
    home = page("home", "/en/ann.lee", head=head, body="<img alt src=/en/logo.png>")
    css = "@font-face { src: url(en/f.woff2) }"
    build({"index.html": home, "en/index.html": page("en"), "s.css": css, "_redirects": rule})
    assert cli("check", "public", "--base", LIVE).status == 1
    broken = found(cli, "broken", "detail")
    names = ("chunk.js", "app.json", "app.js", "logo.png", "f.woff2")
    assert broken.keys() == {f"/en/{name}" for name in names}
    assert broken["/en/app.js"] == "script: it comes back as an HTML page, by a rule in _redirects"


def test_what_a_rule_may_well_answer_is_not_broken(cli, build):
    rules = "/old.pdf /index.html\n/old.png /a.png\n/cdn/* https://cdn.test/:splat 200\n/* / 200"
    head = "<link rel=alternate type=application/rss+xml href=/feed/>"
    images = "<img alt src=/old.png><img alt src=/cdn/b.png>"
    home = page("home", "/old.pdf", "/gone.pdf", "/topics/node.js", head=head, body=images)
    build({"index.html": home, "feed/index.html": "<rss/>", "a.png": "", "_redirects": rules})
    cli("check", "public", "--base", LIVE)
    assert found(cli, "broken", "url").keys() == {"/gone.pdf"}


@pytest.mark.parametrize("target", ["/index.html", "https://app.test/:splat"])
def test_a_rule_for_any_url_does_not_fail_a_sound_build(cli, build, target):
    home = page("home", "/", "/settings/profile", body="<script src=app.js></script>")
    build({"index.html": home, "app.js": "", "_redirects": f"/* {target} 200"})
    assert cli("check", "public", "--base", LIVE).status == 0


def test_stylesheets_and_sitemaps_are_read_however_they_are_reached(cli, build):
    head = "<link rel=stylesheet href=/old.css><link rel=preload as=style href=/late.css>"
    root = build(
        {
            "index.html": page("home", head=head),
            "css/new.css": "\np { background: url(a.png) }",
            "maps/all.xml": urlset(f"{LIVE}/c"),
            "_redirects": "/old.css /css/new.css\n/sitemap.xml /maps/all.xml",
        }
    )
    (root / "late.css").write_text("p { background: url(b.png) }", encoding="utf-16")
    result = cli("check", "public", "--base", LIVE)
    assert found(cli, "broken", "url").keys() == {"/css/a.png", "/b.png", "/c"}
    assert "public/css/new.css:2: broken: /css/a.png" in result.out


def obeying_permissions():
    if os.geteuid() == 0:
        drop_from_bounding_set, override_permissions, read_any_file = 24, 1, 2
        for capability in (override_permissions, read_any_file):
            assert ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0) == 0


@pytest.mark.parametrize("is_linked", [True, False])
def test_whatever_is_not_read_is_reported_with_the_reason(cli, build, tmp_path, is_linked):
    reasons = {
        "/big.html": "limit: it has over 100,000 bytes",
        "/deep.html": "limit: its elements are nested",
        "/dangling.html": "symbolic link to nothing",
        "/dangling.png": "symbolic link to nothing",
        "/out/": "symbolic link out of the folder",
        "/part/": "symbolic link out of the folder",
        "/pipe.html": "a pipe",
        **dict.fromkeys(("/shut/", "/shut.html", "/shut.png"), "Permission denied"),
    }
    head = "<link rel=stylesheet href=big.css><link rel=stylesheet href=shut.css>"
    root = build(
        {
            "index.html": page("home", *(reasons if is_linked else ()), head=head),
            "big.html": "x" * 100_001,
            "big.css": " " * 100_001,
            "deep.html": "<b>" * 30_000,
            "robots.txt": "Sitemap: /shut.xml\nSitemap: /entities.xml.gz",
            **dict.fromkeys(("shut/a.html", "shut.html", "shut.png", "shut.css", "shut.xml"), ""),
            "part/a.png": "",
        }
    )
    (root / "entities.xml.gz").write_bytes(gzip.compress(b'<!DOCTYPE a [<!ENTITY b "c">]><urlset>'))
    (tmp_path / "outside.html").touch()
    (tmp_path / "outside").mkdir()
    (root / "part/index.html").symlink_to("../../outside.html")
    (root / "out").symlink_to("../outside")
    for name in ("dangling.html", "dangling.png"):
        (root / name).symlink_to("nowhere")
    os.mkfifo(root / "pipe.html")
    for path in root.glob("shut*"):
        path.chmod(0)
    command = ("check", "public", "--base", LIVE, "-s", "DOWNLOAD_MAXSIZE=100000")
    result = cli(*command, preexec_fn=obeying_permissions)
    (root / "shut").chmod(0o700)
    assert result.status == 3
    reasons |= {"/big.css": "limit: it has over", "/entities.xml.gz": "limit: it declares"}
    reasons |= dict.fromkeys(("/shut.css", "/shut.xml"), "Permission denied")
    unchecked = found(cli, "unchecked", "detail")
    assert unchecked.keys() == reasons.keys()
    assert [url for url, reason in reasons.items() if reason not in unchecked[url]] == []


def test_the_index_of_rules_gives_what_trying_each_in_turn_does(tmp_path):
    chance, lines = random.Random(0), []
    for number in range(300):
        parts = [chance.choice(("a", "b", "ab", f":p{n}", f":p{n}.b")) for n in range(3)]
        path = "/".join(parts[: chance.randint(2, 3)]) + chance.choice(("", "/", "/*", "*", "/*/a"))
        query = chance.choice(("", "x=1", "x=2", "x=:x", "x=1 y=1"))
        lines.append(f"/{path} {query} /to/{number} {chance.choice(('301', '301!'))}")
    (tmp_path / "_redirects").write_text("\n".join(lines))
    each = list(netlify_rules(RuleFiles(tmp_path, ["_redirects"], f"{LIVE}/")))
    rules, winners = redirects.RedirectRules(each), set()
    for _ in range(1000):
        parts = chance.choices(("a", "b", "ab", "c", "a.b"), k=chance.randint(0, 4))
        path, has_file = "/" + "/".join(parts) + chance.choice(("", "/")), chance.random() < 0.5
        query = chance.choice(({}, {"x": "1"}, {"x": "3"}, {"x": "1", "y": "1"}))
        usable = (rule for rule in each if rule.is_forced or not has_file)
        expected = next((rule.target for rule in usable if rule.target_for(path, query)), None)
        first = rules.first_for(path, "&".join(map("=".join, query.items())), has_file)
        assert (first and first[0].target) == expected
        winners.add(expected)
    assert len(winners) > 20


def test_each_of_many_faults_has_its_own_line_and_suggestion(cli, build):
    numbers = range(300)
    home = "".join(f"<a href=g.html#part-{n}>a</a><a href=/old{n}/x>b</a>\n" for n in numbers)
    build(
        {
            "index.html": f"{home}<link rel=stylesheet href=s.css><form action=/find>",
            "g.html": "".join(f"<h2 id=part-{n}-new>Part</h2>" for n in numbers),
            "s.css": "".join(f"p {{ background: url({n}.png) }}\n" for n in numbers),
            "_redirects": "".join(f"/old{n}/* /new{n}/:splat\n" for n in numbers),
        }
    )
    lines = set(cli("check", "public", "--base", LIVE).out.splitlines())
    expected = {"public/index.html:301: broken: /find (form: no such file)"}
    for n in numbers:
        expected |= {
            f"public/index.html:{n + 1}: fragment: /g.html#part-{n} (the page has no id or anchor"
            f" named part-{n}). Did you mean /g.html#part-{n}-new?",
            f"public/index.html:{n + 1}: broken: /old{n}/x (redirects to /new{n}/x: no such file)",
            f"public/s.css:{n + 1}: broken: /{n}.png (img: no such file)",
        }
    assert lines == expected
