"""`check --host`: paths and rules resolve as on that host."""

import json

import pytest

from tests.audit.pages import page, urlset
from webweft.crawlers.sitemap.folder.options import CheckOptions
from webweft.crawlers.sitemap.folder.subject import open_host
from webweft.pipelines.errors import BadInput

LIVE = "https://example.com"
PAGES = dict.fromkeys(("index.html", "file.html", "folder/index.html", "new.html"), "")
PATHS = ("/file", "/file/", "/file.html", "/folder", "/folder/", "/folder/index.html")


@pytest.fixture
def answers(build):
    """Gives each path's answer: "ok", a status, a redirect's path, or "?" if it cannot be told."""

    def ask(host, files, *paths, base=f"{LIVE}/"):
        served = open_host(CheckOptions([str(build(PAGES | files))], base, host), 0)
        responses = (served.respond(base + path[1:]) for path in paths)
        words = {200: "ok", None: "?"}
        return " ".join(
            (each.location or "").removeprefix(LIVE) or words.get(each.status, str(each.status))
            for each in responses
        )

    return ask


@pytest.mark.parametrize(
    ("host", "settings", "expected"),
    [
        (None, None, "ok ok ok ok ok ok"),
        ("github", None, "ok 404 ok /folder/ ok ok"),
        ("netlify", None, "ok /file.html ok /folder/ ok ok"),
        ("cloudflare", None, "ok /file /file /folder/ ok /folder/"),
        ("vercel", None, "404 404 ok ok ok ok"),
        ("vercel", (False, False), "404 /file ok ok /folder ok"),
        ("vercel", (False, True), "/file/ 404 ok /folder/ ok ok"),
        ("vercel", (True, False), "ok /file /file ok /folder /folder"),
        ("vercel", (True, True), "/file/ ok /file/ /folder/ ok /folder/"),
    ],
)
def test_the_urls_of_a_page(answers, host, settings, expected):
    files = {}
    if settings:
        files["vercel.json"] = json.dumps({"cleanUrls": settings[0], "trailingSlash": settings[1]})
    assert answers(host, files, *PATHS, "/") == f"{expected} ok"


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (None, "ok /new /new ? ? ? ok ? 404"),
        ("netlify", "ok /new /new ? ? ? ok ? ok"),
        ("cloudflare", "/gone /new 404 404 404 404 ok 404 404"),
        ("github", "ok 404 404 404 404 404 404 404 404"),
    ],
)
def test_each_host_reads_redirects_in_its_own_way(answers, host, expected):
    rules = """
        /file /gone 301
        malformed
        /old /new
        /a https://api.test/ 200 Sign=KEY
        /b https://api.test/ 200 signed=KEY
        /de /new Language=de
        /alias /new 200
        /run /.netlify/functions/run 200!
    """
    paths = ("/file", "/old", "/old/", "/a", "/b", "/de", "/alias", "/run", "/NEW")
    assert answers(host, {"_redirects": rules}, *paths) == expected


def test_cloudflare_stops_reading_at_its_limit(answers, capsys):
    rules = "".join(f"/{n}/* /new\n" for n in range(100)) + "/late /new"
    assert answers("cloudflare", {"_redirects": rules}, "/99/a", "/late") == "/new 404"
    assert "'/late' is past the limit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "404 404"),
        ({"_redirects": "/* /index.html 200"}, "? ?"),
        ({"_redirects": "/* /index.html 200", "404.html": ""}, "404 404"),
        ({"_worker.js": ""}, "? ?"),
        ({"_routes.json": '{"include": ["/*"], "exclude": ["/img/*"]}'}, "? 404"),
    ],
)
def test_what_cloudflare_may_answer_without_a_file(answers, files, expected):
    assert answers("cloudflare", files, "/route", "/img/a") == expected


def test_an_app_on_cloudflare_has_routes_but_needs_its_assets(cli, build):
    build({"index.html": page("app", "/settings", body="<script src=/app.js></script>")})
    assert cli("check", "public", "--host", "cloudflare").status == 1
    rows = {(row["kind"], row["url"].rpartition("/")[2]) for row in cli.export("problems")}
    assert {("broken", "app.js"), ("unchecked", "settings")} <= rows


def test_netlify_toml_is_read_after_redirects(answers, tmp_path):
    (tmp_path / "netlify.toml").write_text(
        """\ufeffredirects = [
            {from = "/old", to = "/second"},
            {from = "/file", to = "/new", force = true},
            {from = "/shop", to = "/items/:id", query = {id = ":id"}},
            {from = "/de", to = "/new", conditions = {Language = ["de"]}},
        ]""",
        encoding="utf-8",
    )
    paths = ("/old", "/file", "/shop?id=7", "/de")
    assert answers(None, {"_redirects": "/old /first"}, *paths) == "/first /new /items/7 ?"


def test_the_routes_of_vercel_json(answers):
    redirects = {
        "/file.html": "/new.html",
        "/blog/:path*": "/news/:path*",
        r"/post/:id(\d{1,})": "/p/:id",
        "/v1/(.*)": "/v2/$1",
        "/m/:name((?!_).*)": "/m/_:name",
    }
    rewrites = {"/new.html": "/gone", "/app/(.*)": "/index.html", "/run": "/api/run"}
    settings = {
        key: [{"source": source, "destination": target} for source, target in routes.items()]
        for key, routes in {"redirects": redirects, "rewrites": rewrites}.items()
    }
    settings["redirects"].append({"source": "/beta", "destination": "/", "has": [{}]})
    expected = {
        "/file.html": "/new.html",
        "/blog/a/b": "/news/a/b",
        "/blog": "/news/",
        "/post/12": "/p/12",
        "/post/a": "404",
        "/v1/a/b": "/v2/a/b",
        "/m/a": "/m/_a",
        "/m/_a": "404",
        "/new.html": "ok",
        "/app/a": "?",
        "/run": "?",
        "/beta": "?",
    }
    found = answers(None, {"vercel.json": json.dumps(settings)}, *expected)
    assert dict(zip(expected, found.split(), strict=True)) == expected
    with pytest.raises(BadInput, match=r"vercel\.json.*cleanUrls"):
        answers(None, {"vercel.json": '{"cleanUrls": "yes"}'})


@pytest.mark.parametrize(
    ("names", "base", "said"),
    [
        (["CNAME"], LIVE, "GitHub Pages, by CNAME"),
        ([".nojekyll", "_worker.js"], LIVE, "Cloudflare Pages, by _worker.js"),
        ([".nojekyll"], "https://a.netlify.app", "Netlify, by a.netlify.app"),
        ([".nojekyll", "_redirects"], LIVE, ""),
        (["netlify.toml", "vercel.json"], LIVE, ""),
    ],
)
def test_the_host_is_inferred_and_named(answers, capsys, names, base, said):
    answers(None, dict.fromkeys(names, ""), base=f"{base}/")
    expected = f"Taking the host for {said}. --host names another.\n" if said else ""
    assert capsys.readouterr().err == expected


@pytest.mark.parametrize("marker", ["notes.txt", ".nojekyll"])
def test_a_folders_page_may_be_named_without_its_slash(cli, build, marker):
    url = f"{LIVE}/proj/a"
    head = f"<link rel=canonical href={url}><link rel=alternate hreflang=en href={url}>"
    files = {"index.html": page("home", "/proj/a", "/proj"), "a/index.html": page("a", head=head)}
    build(files | {"sitemap.xml": urlset(f"{LIVE}/proj/", url), marker: ""})
    assert cli("check", "public").status == 0
    kinds = {row["kind"] for row in cli.export("problems")}
    assert kinds.isdisjoint({"redirect", "canonical", "hreflang", "sitemap", "unchecked"})
    assert [row["url"] for row in cli.export("pages")] == [f"{LIVE}/proj/", f"{url}/"]


def test_a_rule_wins_over_a_file_on_cloudflare(cli, build):
    files = {"index.html": page("home", "/about"), "about.html": page("about")}
    build(files | {"_redirects": "/about /gone 301\nmalformed"})
    assert cli("check", "public").status == 0
    result = cli("check", "public", "--host", "cloudflare")
    assert result.out == "public/index.html:1: broken: /about (redirects to /gone: no such file)\n"
