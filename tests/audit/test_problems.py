import gzip
from dataclasses import replace

import pytest

from tests.audit.pages import page, problems, urlset
from tests.support.server import Reply, drip, free_port, redirect, slow, status, text
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap
from webweft.pipelines.audit.problems import KINDS

IMAGE = Reply(b"image", type="image/png")


def test_one_planted_problem_of_each_kind_and_no_other(cli, serve, tls):
    site = serve({}, tls=tls)
    plain = f"http://{site.host}/ok.png"
    site.pages = {
        "/missing": status(404),
        "/loop": redirect("/loop"),
        "/mixed": page("mixed", body=f"<img src={plain}><img src=/ok.png>"),
        "/headless": page("headless").replace("h1>", "h2>"),
        "/data": page("data", head='<script type="application/ld+json">{"a": 1,}</script>'),
        "/jumps": page("jumps", "/new#gone", "/new#here", "#top"),
        "/older": redirect("/old", 301),
        "/old": redirect("/new", 301),
        "/new": page("new", body="<p id=here>"),
        "/points": page("points", head="<link rel=canonical href=/nowhere>"),
        "/untitled": page("untitled", title=False),
        "/title-a": page("title a", title="One title"),
        "/title-b": page("title b", title="One title"),
        "/copy-a": page("copy", body="<script>a</script>"),
        "/copy-b": page("copy", body="<script>b</script>"),
        "/copy-c": page("copy", head="<link rel=canonical href=/copy-a>"),
        "/plain": page("plain", description=False),
        "/about-a": page("about a", description="One text"),
        "/about-b": page("about b", description="One text"),
        "/hidden": page("hidden", head="<meta name=ROBOTS content='follow, NOINDEX'>"),
        "/members": status(401),
        "/folder/": status(403),
        "/en": page("en", head="<link rel=alternate hreflang=de href=/new>"),
        "/s?a=1": page("search", "/s?a=1&a=1"),
        "/d1": page("d1", "/d2"),
    }
    site.pages["/"] = page("home", *site.pages)
    site.pages |= {f"/d{n}": page(f"d{n}", f"/d{min(n + 1, 5)}") for n in range(2, 6)}
    site.pages |= {
        "/orphan": page("orphan"),
        "/ok.png": IMAGE,
        "/sitemap.xml": urlset(f"{site.url}/", *(site.url + p for p in ("/hidden", "/orphan"))),
        "/s?a=1&a=1": page("search 2", "/s?a=1&a=1&a=1"),
        "/s?a=1&a=1&a=1": page("search 3", "/s?a=1&a=1&a=1&a=1"),
    }
    cli.map(site)
    expected = [
        ("broken", "/missing", "/"),
        ("redirect_loop", "/loop", "/"),
        ("mixed_content", plain, "/mixed"),
        ("fragment", "/new#gone", "/jumps"),
        ("redirect_chain", "/older", "/"),
        ("redirect", "/old", "/"),
        ("canonical", "/nowhere", "/points"),
        ("missing_title", "/untitled", ""),
        *(("duplicate_title", f"/title-{n}", "") for n in "ab"),
        *(("duplicate_content", f"/copy-{n}", "") for n in "ab"),
        ("missing_description", "/plain", ""),
        *(("duplicate_description", f"/about-{n}", "") for n in "ab"),
        ("missing_h1", "/headless", ""),
        ("missing_alt", "/mixed", ""),
        ("json_ld", "/data", ""),
        ("noindex", "/hidden", ""),
        ("unchecked", "/members", "/"),
        ("forbidden", "/folder/", "/"),
        ("hreflang", "/new", "/en"),
        ("hreflang", "/en", "/en"),
        ("sitemap", "/hidden", "/sitemap.xml"),
        ("trap", "/s?a=1&a=1&a=1&a=1", "/s?a=1&a=1&a=1"),
        ("deep", "/d5", ""),
        ("orphan", "/orphan", "/sitemap.xml"),
    ]
    of_scripts = {"script_error", "needs_script"}
    of_a_list = {"wrong_target", "to_home", "temporary", "chain"}
    with_thresholds = {name for name, kind in KINDS.items() if kind.threshold is not None} - {
        "deep"
    }
    in_test_findings = {"bad_scheme", "local_link", "certificate", "empty_link", "likely_broken"}
    in_test_findings |= {"duplicate_h1", "link_without_text", "nofollow", *with_thresholds}
    planted = {kind for kind, _, _ in expected}
    assert planted == KINDS.keys() - of_a_list - of_scripts - in_test_findings
    assert problems(cli, site) == sorted(expected)
    assert cli.export("problems")[0] == {
        "kind": "broken",
        "url": f"{site.url}/missing",
        "detail": "404 Not Found",
        "found_on": f"{site.url}/",
        "text": "/missing",
        "severity": "error",
        "suggestion": "",
        "cause": "broken:/missing",
    }


def test_assets_are_checked_once_without_their_bodies(cli, serve):
    assets = (
        "<link rel=stylesheet href=/gone.css><script src=/gone.js></script><img src='http://['>"
        "<img src='/ok.png?b=1&a=2' srcset='/a,b.png 1x,/gone.png 2x'><img src=data:,x>"
        "<img src=/shy.png><img src=/private/x.png><img src=/skip.png>"
    ).replace("<img", "<img alt")
    endless = replace(drip(), type="image/png")
    site = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": page("home", "/a", body=assets),
            "/a": page("a", body=assets),
            "/ok.png?b=1&a=2": IMAGE,
            "/a,b.png": IMAGE,
            "/shy.png": lambda request: status(405) if request.method == "HEAD" else endless,
        }
    )
    assert cli.map(site, exclude="skip").rows.keys() == {"/", "/a"}
    gone = ["/gone.css", "/gone.js", "/gone.png", "http://["]
    assert problems(cli, site) == [("broken", url, on) for url in gone for on in ("/", "/a")]
    assert [seen.method for seen in site.seen if seen.path == "/a,b.png"] == ["HEAD"]

    site.hits.clear()
    cli.map(site, assets="false")
    assert problems(cli, site) == []
    assert site.page_hits().keys() == {"/", "/a"}


def test_fragments_are_judged_as_a_browser_does(cli, serve):
    good = [
        "a",
        "old",
        "caf%C3%A9",
        "café",
        "100%25",
        "",
        "Top",
        "a:~:text=x",
        ":~:text=x",
        "/route",
    ]
    hrefs = [f"/doc#{name}" for name in [*good, "A", "field", "later"]]
    hrefs += ["/moved#a", "/moved#lost", "/pinned#any", "/file.pdf#page=2", "#mine", "#theirs"]
    areas = "".join(f"<area href={href}>" for href in ("#mine", "#north", "/doc#a", "/doc#south"))
    ids = (
        "<p id=a><a name=old></a><p id=café><p id='100%25'><input name=field><template><p id=later>"
    )
    site = serve(
        {
            "/": page("home", *hrefs, body=f"<p id=mine>{areas}"),
            "/doc": page("doc", body=ids),
            "/moved": redirect("/doc"),
            "/pinned": redirect("/doc#a"),
            "/file.pdf": Reply(b"%PDF", type="application/pdf"),
        }
    )
    cli.map(site)
    assert [url for kind, url, _ in problems(cli, site) if kind == "fragment"] == [
        "/#north",
        "/#theirs",
        "/doc#A",
        "/doc#field",
        "/doc#later",
        "/doc#south",
        "/moved#lost",
    ]


def test_a_login_page_and_a_busy_one_are_no_alarm(cli, serve):
    site = serve(
        {
            "/": page("home", "/account#orders", "/busy"),
            "/account": redirect("/login"),
            "/login": page("login", body="<input type=PASSWORD>"),
            "/busy": status(429, Retry_After=0),
        }
    )
    assert "fail_on matches" not in cli.map(site, fail_on="error,warning", expect=3).err
    assert problems(cli, site) == [("unchecked", "/account", "/"), ("unchecked", "/busy", "/")]


def test_links_to_other_sites(cli, serve):
    other = serve({"/ok": page("ok", "/never"), "/wall": status(403), "/odd": status(999)})
    busy, private = serve({"*": status(429, Retry_After=300), "/robots.txt": ""}), serve({})
    closed = f"127.0.0.1:{free_port()}"
    urls = [f"{other.url}/{name}" for name in ("ok", "gone", "wall", "odd")]
    urls += [f"{busy.url}/1", f"{busy.url}/2", f"{private.url}/", f"http://{closed}/"]
    out = redirect(f"{other.url}/gone")
    site = serve({"/": page("home", "/a", "/out", *urls), "/a": page("a", urls[0]), "/out": out})
    named = {"WEBWEFT_PRIVATE_HOSTS": f"{other.host},{busy.host},{closed}"}
    cli.map(site, env=named)
    assert not other.seen

    assert cli.map(site, external="true", env=named).rows.keys() == {"/", "/a", "/out"}
    assert {url: kind for kind, url, _ in problems(cli, site)} == {
        **dict.fromkeys([urls[1], urls[7], "/out"], "broken"),
        **dict.fromkeys(urls[2:7], "unchecked"),
    }
    assert (other.hits["/ok"], other.hits["/never"], busy.page_hits().total()) == (1, 0, 1)
    assert other.most_active == 1
    assert not private.seen


def test_sitemaps_of_every_form_seed_the_crawl(cli, serve):
    site, private = serve({}), serve({})
    children = [
        f"{site.url}/{name}"
        for name in ("a.xml.gz", "sitemap.xml?from=1", "c.txt", "gone.xml", "index", "rss")
    ]
    site.pages = {
        "/robots.txt": text(f"Sitemap: {site.url}/index\nSitemap: {private.url}/s.xml"),
        "/index": urlset(*children, root="sitemapindex", entry="sitemap"),
        "/a.xml.gz": Reply(
            gzip.compress(urlset(f"{site.url}/a").encode()), type="application/gzip"
        ),
        "/sitemap.xml?from=1": urlset(f"{site.url}/b?x=1&amp;y=2", "http://elsewhere.test/"),
        "/c.txt": text(f"\ufeff{site.url}/c\r\n\r\n{site.url}/missing\r\n{site.url}/\r\n"),
        "/rss": f"<rss><channel><item><link>{site.url}/c</link></item><item><link>/post</link>"
        "</item></channel></rss>",
        "/": page("home", "/c"),
        "/a": page("a", "/behind"),
        **{path: page(path) for path in ("/b?x=1&y=2", "/c", "/behind", "/post")},
    }
    found = {"/", "/a", "/b?x=1&y=2", "/c", "/behind", "/missing", "/post"}
    assert cli.map(site).rows.keys() == found
    assert [problem for problem in problems(cli, site) if problem[0] != "unchecked"] == [
        ("broken", "/gone.xml", "/index"),
        ("broken", "/missing", "/c.txt"),
        ("orphan", "/a", "/a.xml.gz"),
        ("orphan", "/b?x=1&y=2", "/sitemap.xml?from=1"),
        ("orphan", "/post", "/rss"),
    ]
    assert max(hits for path, hits in site.hits.items() if path != "/") == 1
    assert not private.seen


@pytest.mark.parametrize(
    ("body", "is_past_a_limit"),
    [
        ("<html><body>Not found", False),
        (gzip.compress(b"<urlset>" * 99)[:10] + b"\xff" * 40, False),
        (gzip.compress(b"<urlset>" + b" " * 60_000_000, 1), True),
        (
            '<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/hostname">]>'
            "<urlset><url><loc>&x;</loc></url>",
            True,
        ),
    ],
    ids=["html", "garbled", "bomb", "entity"],
)
def test_what_is_no_sitemap_is_passed_over(cli, serve, body, is_past_a_limit):
    site = serve({"/": page("home"), "/sitemap.xml": body})
    assert cli.map(site).rows.keys() == {"/"}
    assert problems(cli, site) == ([("unchecked", "/sitemap.xml", "")] if is_past_a_limit else [])


def test_a_limit_during_the_checks_leaves_a_run_that_can_go_on(cli, serve):
    site = serve({"/": page("home", body="<img alt src=/slow.png>"), "/slow.png": slow(60)})
    assert "partial" in cli.map(site, max_time="2s").err
    site.pages["/slow.png"] = status(404)
    cli.map(site, resume="true")
    assert problems(cli, site) == [("broken", "/slow.png", "/")]


def test_fail_on_and_a_baseline(cli, serve, tmp_path):
    site = serve({"/": page("home", "/known", "/a#nope"), "/a": page("a")})
    cli.map(site, fail_on="orphan")
    assert "/known" in cli.map(site, "-a", "fail_on=orphan", fail_on="broken", expect=1).err
    cli("export", "problems", "-O", "known.csv")
    known = tmp_path / "known.csv"
    known.write_text(known.read_text().replace(",", ";"), encoding="utf-8-sig")
    cli.map(site, fail_on="broken,fragment", baseline="known.csv")

    site.pages["/a"] = page("a", "/known")
    failed = cli.map(site, fail_on="error", baseline="known.csv", expect=1)
    assert "1 new problem" in failed.err
    assert cli(*cli.map_command(site.url, fail_on="borken")).is_one_line_error(2, "'broken'")
    over = cli(*cli.map_command(site.url, "-O", "known.csv", baseline="known.csv"))
    assert over.is_one_line_error(2, "known.csv")
    missing = cli(*cli.map_command(site.url, fail_on="broken", baseline="none.csv"))
    assert missing.is_one_line_error(2, "none.csv")


@pytest.mark.parametrize(
    "body",
    [
        urlset("http://a.test/d/1?x=1&y=2", "http://a.test/d/2?x=1&amp;y=2"),
        '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/d/"><link href="/"/>'
        '<entry><link rel="edit" href="edit"/><link href="1?x=1&amp;y=2"/></entry>'
        '<entry><source><link href="/"/></source><link href="2?x=1&amp;y=2"/></entry></feed>',
    ],
)
def test_a_sitemap_with_a_bare_ampersand_or_in_atom(body):
    listing = read_sitemap(body.encode(), "http://a.test/sitemap.xml", 1000)
    assert listing.urls == [f"http://a.test/d/{n}?x=1&y=2" for n in (1, 2)]


def test_a_page_that_only_refreshes_is_audited_as_a_redirect(cli, serve):
    def refresh(href):
        return f'<meta http-equiv=refresh content="0; url={href}">'

    site = serve(
        {
            "/": page("home", "/old#part", "/older", "/ping", "/timed"),
            "/old": f"{refresh('/new')}<meta name=robots content=noindex><a href=/new>Moved</a>",
            "/older": refresh("/gone"),
            "/ping": refresh("/pong"),
            "/pong": refresh("/ping"),
            "/timed": page("timed", "/", head=refresh("/new"), title=False),
            "/new": page("new"),
        }
    )
    cli.map(site)
    assert problems(cli, site) == [
        ("broken", "/gone", "/older"),
        ("broken", "/older", "/"),
        ("fragment", "/old#part", "/"),
        ("missing_title", "/timed", ""),
        ("redirect", "/old", "/"),
        ("redirect_loop", "/ping", "/"),
        ("redirect_loop", "/ping", "/pong"),
        ("redirect_loop", "/pong", "/ping"),
    ]
    assert cli("export", "sitemap").out.count("<loc>") == 3


def test_a_preview_that_names_the_live_site_as_canonical_is_still_audited(cli, serve):
    def preview(name, live, **options):
        return page(name, head=f"<link rel=canonical href=https://live.test{live}>", **options)

    site = serve(
        {
            "/untitled.html": preview("untitled", "/docs/untitled", title=False),
            "/first": preview("first", "/first", title="One title"),
            "/1": preview("first", "/first", title="One title"),
            "/second": preview("second", "/second", title="One title"),
        }
    )
    site.pages["/"] = page("home", *site.pages)
    cli.map(site)
    assert problems(cli, site) == [
        ("duplicate_title", "/first", ""),
        ("duplicate_title", "/second", ""),
        ("missing_title", "/untitled.html", ""),
    ]


@pytest.mark.parametrize("linked", [1, 300])
def test_a_chain_of_refreshes_has_the_limit_of_redirects(cli, serve, linked):
    chain = {f"/{n}": f'<meta http-equiv=refresh content="0; url=/{n + 1}">' for n in range(300)}
    site = serve(chain | {"/": page("home", *list(chain)[:linked]), "/300": page("end")})
    assert len(cli.map(site).rows) == (302 if linked > 1 else 23)
    kinds = {url: kind for kind, url, on in problems(cli, site) if on == "/"}
    assert kinds["/0"] == kinds.get("/279", "redirect_loop") == "redirect_loop"
    assert kinds.get("/280", "redirect_chain") == "redirect_chain"
