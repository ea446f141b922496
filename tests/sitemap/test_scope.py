"""Where a map starts, and where it ends."""

import socket

import pytest

from tests.support.server import (
    ABOUT_THE_SITE,
    Reply,
    links,
    redirect,
    slow,
    status,
    text,
)
from webweft.crawlers.parsing.scope import Scope, parse_domain


@pytest.mark.parametrize(
    ("typed", "urls"),
    [
        ("Example.com", ["https://example.com/", "http://example.com/"]),
        (" localhost:8080/docs/ ", ["https://localhost:8080/docs/", "http://localhost:8080/docs/"]),
        ("example.com:80", ["http://example.com/"]),
        ("example.com:443", ["https://example.com/"]),
        ("[::1]:81", ["https://[::1]:81/", "http://[::1]:81/"]),
        ("me:secret@example.com", ["https://example.com/", "http://example.com/"]),
        ("HTTP://example.com/a?b#c", ["http://example.com/a?b"]),
    ],
)
def test_domain(typed, urls):
    assert list(parse_domain(typed).urls) == urls


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "/docs",
        "a b",
        "ftp://a.test",
        "file:///etc",
        "a.test:99999",
        "me:12/34@a.test",
        "*.a.test",
    ],
)
def test_not_a_domain(typed):
    with pytest.raises(ValueError, match=r"host|http|password"):
        parse_domain(typed)


def test_what_belongs_to_a_site():
    scope = Scope(["https://a.test/", "https://www.a.test/"], "/", subdomains=False)
    assert all(url in scope for url in ["https://a.test/x", "http://www.a.test/x"])
    outside = [
        "https://a.test:8443/",
        "https://a.test.evil.test/",
        "https://nota.test/",
        "mailto:x@a.test",
    ]
    assert not any(url in scope for url in [*outside, "https://blog.a.test/"])
    wider = Scope(scope.way_in, "/", subdomains=True)
    assert "https://blog.a.test/" in wider
    assert not any(url in wider for url in outside)


def test_a_host_and_port_is_that_origin_alone(cli, serve):
    other = serve({"/": "<p>"})
    site = serve({"/": links("/a", other.url), "/a": "<p>"})
    assert cli.map(site, domain=site.host).outcomes == {"/": "page", "/a": "page"}
    assert site.hits == dict.fromkeys(["/", "/a", *ABOUT_THE_SITE[:3]], 1)
    assert not other.seen


def test_a_bare_host_prefers_https(cli, serve, tls):
    site = serve({"/": "<p>"}, tls=tls)
    assert cli.map(site, domain=site.host).outcomes == {"/": "page"}
    assert all(seen.secure for seen in site.seen)


def test_a_bad_certificate_never_leads_to_http(cli, serve, tls):
    site = serve({"/": "<p>"}, tls=tls)
    del cli.env["SSL_CERT_FILE"]
    assert cli.map(site, domain=site.host, expect=3).is_one_line_error(3, "bad certificate")
    assert not site.seen


def test_the_https_twin_is_the_site(cli, serve, tls):
    site = serve({"/a": "<p>"}, tls=tls)
    site.pages["/"] = lambda request: links("/a") if request.secure else redirect(site.url)
    plain = f"http://{site.host}/"
    assert cli.map(site, domain=plain).outcomes == {plain: "redirect", "/": "page", "/a": "page"}

    site.pages["/a"] = links(f"{plain}a")
    assert "both http and https serve 1 page" in cli.map(site, domain=plain).err


@pytest.mark.parametrize(
    ("named", "real"), [("a.localhost", "www.a.localhost"), ("www.a.localhost", "a.localhost")]
)
def test_the_www_or_apex_twin_is_the_site(cli, serve, named, real):
    site = serve({"/a": "<p>"})
    named, site.url = f"http://{named}:{site.port}/", f"http://{real}:{site.port}"
    site.pages["/"] = lambda r: (
        links("/a") if r.headers["Host"].startswith(real) else redirect(site.url)
    )
    assert cli.map(site, domain=named).outcomes == {named: "redirect", "/": "page", "/a": "page"}
    assert [row["depth"] for row in cli.export("pages")] == ["0", "0", "1"]


def test_a_start_that_leaves_for_another_host_names_it(cli, serve):
    other = serve({"/": "<p>"})
    site = serve({"/": redirect(other.url)})
    assert cli.map(site, expect=3).is_one_line_error(3, other.url)
    assert not other.seen


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ({}, "404"),
        ({"/": status(401)}, "WEBWEFT_AUTH"),
        ({"/": text("hello")}, "not an HTML page"),
        ({"/": redirect("/a"), "/a": redirect("/")}, "without end"),
        ({"/": "<p>", "/robots.txt": text("User-agent: *\nDisallow: /")}, "robots.txt"),
    ],
)
def test_no_start_page_leaves_an_earlier_file_alone(cli, serve, tmp_path, pages, cause):
    (tmp_path / "pages.csv").write_text("url\nearlier\n")
    assert cli.map(serve(pages), expect=3).is_one_line_error(3, cause)
    assert (tmp_path / "pages.csv").read_text() == "url\nearlier\n"


def test_a_site_that_is_down(cli):
    with socket.socket() as closed:  # Bound, so that no other test's server takes the port.
        closed.bind(("127.0.0.1", 0))
        result = cli(*cli.map_command(f"127.0.0.1:{closed.getsockname()[1]}"))
    assert result.is_one_line_error(3, "connection refused")


@pytest.mark.parametrize("start", ["/docs/", "/docs", "/docs/a"])
def test_a_folder_keeps_the_crawl_under_it(cli, serve, start):
    page = Reply(links("/docs/", "/docs/a", "/docs/b/c", "/", "/docs-old/"))
    site = serve({"/docs": redirect("/docs/"), "*": page})
    found = cli.map(site, domain=site.url + start).rows.keys() - {"/docs"}
    assert found == {"/docs/", "/docs/a", "/docs/b/c"}


def test_a_folder_named_without_its_slash_keeps_its_own_queries(cli, serve):
    site = serve({"/blog": links("/blog/new", "/blog?page=2", "/blogs"), "*": "<p>"})
    assert cli.map(site, domain=f"{site.url}/blog").rows.keys() == {
        "/blog",
        "/blog/new",
        "/blog?page=2",
    }


def test_a_start_that_moves_to_a_subdomain_keeps_its_siblings(cli, serve):
    site = serve({})
    named, en, fr = (f"http://{name}a.localhost:{site.port}/" for name in ("", "en.", "fr."))
    site.pages["/"] = lambda r: redirect(en) if r.headers["Host"].startswith("a.") else links(fr)
    assert cli.map(site, domain=named, subdomains="true").rows.keys() == {named, en, fr}


def test_links_to_the_www_twin_are_pointed_out(cli, serve):
    site = serve({})
    site.pages["/"] = links(f"http://www.a.localhost:{site.port}/about")
    assert "1 URL on http://www.a.localhost" in cli.map(site, domain=f"a.localhost:{site.port}").err


def test_subdomains(cli, serve):
    site = serve({})
    site.url, blog = f"http://a.localhost:{site.port}", f"http://blog.a.localhost:{site.port}/"
    site.pages["/"] = links(blog, f"http://b.localhost:{site.port}/")
    assert cli.map(site).outcomes == {"/": "page"}
    assert cli.map(site, subdomains="true").outcomes == {"/": "page", blog: "page"}


def test_include_and_exclude(cli, serve):
    site = serve({"*": links("/blog/a", "/blog/b?print=1", "/blog/draft", "/shop")})
    result = cli.map(site, "-a", "exclude=draft$", "-a", r"exclude=\?print", include="^/blog/")
    assert {path for path, outcome in result.outcomes.items() if outcome == "skipped"} == {
        "/blog/b?print=1",
        "/blog/draft",
        "/shop",
    }
    assert site.page_hits().keys() == {"/", "/blog/a"}
    assert "partial" not in result.err


def test_max_pages(cli, serve):
    site = serve(
        {"/": links("/missing", *(f"/{n}" for n in range(30))), "/missing": status(404), "*": "<p>"}
    )
    result = cli.map(site, max_pages=10)
    outcomes = list(result.outcomes.values())
    assert (outcomes.count("page"), outcomes.count("skipped")) == (10, 21)
    assert "partial: it stopped at max_pages" in result.err


def test_what_max_time_leaves_out_comes_last_in_the_output(cli, serve):
    site = serve({"/": links("/late", "/slow"), "/late": slow(1.6, "<p>"), "/slow": slow(600)})
    assert list(cli.map(site, max_time="2s").rows)[-1] == "/slow"


def test_max_time_does_not_wait_for_a_slow_page(cli, serve):
    site = serve(
        {
            "/": links("/quick", "/hop"),
            "/quick": "<p>",
            "/hop": redirect("/slow"),
            "/slow": slow(600),
        }
    )
    result = cli.map(site, "-s", "DOWNLOAD_TIMEOUT=600", max_time="2s")
    assert result.outcomes == {
        "/": "page",
        "/quick": "page",
        "/hop": "redirect",
        "/slow": "skipped",
    }
    assert result.rows["/slow"]["detail"] == "limit: max_time"
