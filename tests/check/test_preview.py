"""A preview stands for the live site, and a baseline holds wherever it was made."""

import pytest

from tests.audit.pages import page, problems, urlset
from tests.support.server import Reply, redirect, text
from webweft.pipelines.audit.gate import failing
from webweft.pipelines.audit.problems import finding

LIVE = "https://live.invalid"


@pytest.mark.parametrize("told_by", ["base", "canonical", "sitemap"])
def test_the_live_sites_urls_are_checked_on_the_preview(cli, serve, told_by):
    head = f"<link rel=stylesheet href={LIVE}/docs/s.css>"
    head += f"<link rel=canonical href={LIVE}/docs/>" * (told_by == "canonical")
    hrefs = [f"{LIVE}/docs/{path}" for path in ("a#nope", "gone", "old")]
    site = serve(
        {
            "/robots.txt": text(f"Sitemap: {LIVE}/docs/map.xml"),
            "/map.xml": urlset(*(f"{LIVE}/docs/{path}" for path in ("", "a", "lost"))),
            "/": page("home", *hrefs, f"{LIVE}/blog/", head=head),
            "/a": page("a"),
            "/old": redirect(f"{LIVE}/docs/a", 301),
            "/s.css": Reply(f"p {{ background: url({LIVE}/docs/gone.png) }}", type="text/css"),
        }
    )
    result = cli.map(site, **({"base": f"{LIVE}/docs"} if told_by == "base" else {}))
    assert f"a preview of {LIVE}/docs/" in result.err
    assert problems(cli, site) == [
        ("broken", "/gone", "/"),
        ("broken", "/gone.png", "/s.css"),
        ("broken", "/lost", "/map.xml"),
        ("fragment", "/a#nope", "/"),
        ("redirect", "/old", "/"),
    ]
    assert site.hits["/map.xml"] == 1


def test_a_baseline_holds_on_another_port_and_in_a_folder(cli, serve, build):
    home, guide = page("home", "guide/", "faq#gone"), page("guide", "gone")
    pages = {"/": home, "/guide/": guide, "/faq": page("faq")}
    cli.map(serve(pages))
    cli("export", "problems", "-O", "crawl.csv")
    build({"index.html": home, "guide/index.html": guide, "faq.html": page("faq")})
    check = ("check", "public", "--base", f"{LIVE}/docs/", "--baseline", "crawl.csv")
    assert cli(*check).status == 0
    cli("export", "problems", "-O", "check.csv")
    cli.map(serve(pages), fail_on="broken,fragment", baseline="check.csv")
    build({"faq.html": page("faq", "guide/gone")})
    assert cli(*check).out.startswith("public/faq.html:1: broken: /docs/guide/gone")


@pytest.mark.parametrize("host", ["http://a.test", "http://b.test:81"])
def test_a_baseline_excuses_no_other_folder_and_no_other_site(host):
    known = [("/v1/gone", "/v1/"), ("http://other.test/gone", "/v1/")]
    baseline = frozenset(
        ("broken", *(f"http://a.test{url}" if url[0] == "/" else url for url in pair))
        for pair in known
    )
    new = [
        finding("broken", f"{host}/gone", "404", f"{host}/"),
        finding("broken", "http://third.test/gone", "404", f"{host}/v1/"),
    ]
    old = finding("broken", f"{host}/v1/gone", "404", f"{host}/v1/")
    pages = [f"{host}/", f"{host}/v1/"]
    assert list(failing([old, *new], ["broken"], baseline, f"{host}/", pages)) == new
