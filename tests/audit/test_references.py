"""All that a page needs, and all that it tells a search engine."""

import pytest

from tests.audit.pages import page, problems, urlset
from tests.support.server import Reply, redirect, status, text
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap

pytestmark = pytest.mark.usefixtures("short_pages")

NOINDEX = "<meta name=robots content=noindex>"


def css(body):
    return Reply(body, type="text/css")


def canonical(href):
    return f"<link rel=canonical href={href}>"


def languages(**hrefs):
    return "".join(f"<link rel=alternate hreflang={code} href={to}>" for code, to in hrefs.items())


REFERENCES = [
    *("<video src={}></video>", "<video poster={}></video>", "<audio src={}></audio>"),
    *("<video><source src={}></video>", "<video><track src={}></video>", "<embed src={}>"),
    *("<object data={}></object>", "<input type=image src={}>", "<svg><use href={}#a /></svg>"),
    *("<meta property=og:image content={}>", "<meta name=twitter:image content={}>"),
    *("<link rel=preload as=font href={}>", "<link rel=modulepreload href={}>"),
    *("<link rel=manifest href={}>", "<link rel=alternate type=application/rss+xml href={}>"),
    *("<link rel=next href={}>", "<style>p {{ background: URL({}) }}</style>"),
    *("<style>@import '{}';</style>", "<p style=\"background: url('{}')\">"),
]
HARMLESS = (
    "<link rel=preconnect href=/no><link rel=pingback href=/no><svg><use href=#a /></svg>"
    "<style>/* url(/no) */ p { background: url(data:,x); content: 'url(/no)' }</style>"
    "<meta property=og:image:alt content=no><code>url(/no)</code>"
)


@pytest.mark.parametrize("words", [0, 10_000])
def test_a_dead_url_in_every_kind_of_reference(cli, serve, words):
    body = "".join(form.format(f"/dead{n}") for n, form in enumerate(REFERENCES))
    site = serve({"/": page("home", body=body + HARMLESS + "word " * words)})
    cli.map(site)
    assert problems(cli, site) == sorted(
        ("broken", f"/dead{n}", "/") for n in range(len(REFERENCES))
    )


def test_what_stylesheets_refer_to(cli, serve):
    site = serve(
        {
            "/": page("home", "/a.css", head="<link rel=stylesheet href=/a.css>"),
            "/a.css": css("\ufeff@import url(s/b.css) screen; p { background: url(ok.png) }"),
            "/s/b.css": css('@import "../a.css"; @import "c.css"; @font-face { src: url(f.woff) }'),
            "/ok.png": Reply(type="image/png"),
        }
    )
    for _ in range(2):
        cli.map(site, keep=1)
        assert problems(cli, site) == [
            ("broken", f"/s/{name}", "/s/b.css") for name in ("c.css", "f.woff")
        ]


def test_links_out_of_the_folder_are_checked_and_not_crawled(cli, serve):
    site = serve({"/docs/": page("docs", "/install.html", "/about"), "/about": page("about", "/x")})
    assert cli.map(site, domain=f"{site.url}/docs/").rows.keys() == {"/docs/"}
    assert problems(cli, site) == [("broken", "/install.html", "/docs/")]
    assert "/x" not in site.hits


def test_directives_in_all_their_forms(cli, serve):
    pages = {
        "/bot": page("bot", head="<meta name=googlebot content=noindex>"),
        "/header": Reply(page("header"), headers={"X-Robots-Tag": "googlebot: noindex"}),
        "/preview": Reply(page("preview"), headers={"X-Robots-Tag": "max-image-preview: none"}),
        "/copy": Reply(page("c"), headers={"Link": '</s.css>; rel=preload, </a>; rel="canonical"'}),
    }
    site = serve(pages | {"/": page("home", *pages), "/a": page("a")})
    assert cli.map(site).outcomes["/a"] == "page"
    assert problems(cli, site) == [("noindex", "/bot", ""), ("noindex", "/header", "")]
    listed = cli("export", "sitemap").out
    assert [path for path in site.pages if f"{site.url}{path}<" in listed] == [
        "/preview",
        "/",
        "/a",
    ]


def test_canonical_links_that_cannot_work(cli, serve):
    pages = {
        "/ping": page("ping", head=canonical("/pong")),
        "/pong": page("pong", head=canonical("/ping")),
        "/to-hidden": page("to hidden", head=canonical("/hidden")),
        "/two": Reply(page("two", head=canonical("/two")), headers={"Link": "</>; rel=canonical"}),
        "/twice": page("twice", head=canonical("/twice") * 2),
    }
    site = serve(pages | {"/": page("home", *pages), "/hidden": page("hidden", head=NOINDEX)})
    cli.map(site)
    assert [problem[1:] for problem in problems(cli, site) if problem[0] == "canonical"] == [
        ("/", "/two"),
        ("/hidden", "/to-hidden"),
        ("/ping", "/pong"),
        ("/pong", "/ping"),
    ]


def test_hreflang(cli, serve):
    site = serve(
        {
            "/": page(
                "home",
                "/index.html",
                head=languages(en="/", de="/de", fr="/fr", it="/it", jp="/ja"),
            ),
            "/de": page("de", head=languages(en="/", de="/de")),
            "/ja": Reply(page("ja"), headers={"Link": "</>; rel=alternate; hreflang=x-default"}),
            "/it": page("it"),
            "/index.html": page("other", head=languages(de="/de")),
        }
    )
    cli.map(site)
    assert [(row["url"][-3:], row["detail"][:15]) for row in cli.export("problems")] == [
        ("/fr", "404 Not Found"),
        ("tml", "its set has no "),
        ("/it", "it has no hrefl"),
        ("/ja", "'jp' is no lang"),
        ("/ja", "its set has no "),
    ]
    assert {kind for kind, _, _ in problems(cli, site)} == {"hreflang"}


def test_translations_may_share_a_title_and_a_description(cli, serve):
    def hotel(name, **versions):
        return page(name, head=languages(**versions), title=name[0], description=name[0])

    pages = {
        "/a": hotel("a", en="/a", de="/de/a"),
        "/de/a": hotel("a auf Deutsch", en="/a"),
        "/b": hotel("b", de="/de/b"),
        "/de/b": hotel("b auf Deutsch", en="/b"),
        "/b2": hotel("b again"),
        # A template that names the home page everywhere makes no translations.
        "/c": hotel("c", en="/"),
        "/c2": hotel("c again", en="/"),
    }
    site = serve(pages | {"/": page("home", *pages)})
    cli.map(site)
    assert [(kind, url) for kind, url, _ in problems(cli, site) if kind != "hreflang"] == [
        (f"duplicate_{part}", url)
        for part in ("description", "title")
        for url in ("/b", "/b2", "/c", "/c2")
    ]


def test_the_faults_of_a_sitemap(cli, serve):
    pages = {
        "/moved": redirect("/a", 301),
        "/hidden": page("hidden", head=NOINDEX),
        "/copy": page("copy", head=canonical("/a")),
        "/private": page("private"),
    }
    site = serve(pages | {"/": page("home", "/a", "/hidden", "/copy"), "/a": page("a")})
    site.pages |= {
        "/robots.txt": text(
            "User-agent: *\nDisallow: /private\nSitemap: /1\nSitemap: /2\nSitemap: /3"
        ),
        "/1": urlset(*(site.url + path for path in ["/a", *pages])),
        "/2": urlset(f"{site.url}/a", f"{site.url}/half-of-it")[:-29],
        "/3": page("no sitemap"),
    }
    assert not [path for path in cli.map(site).rows if "half" in path]
    assert [problem for problem in problems(cli, site) if problem[0] != "noindex"] == sorted(
        [("sitemap", path, "/1") for path in pages]
        + [("sitemap", f"/{n}", "/robots.txt") for n in "23"]
    )


@pytest.mark.parametrize(
    ("body", "is_faulty"),
    [
        ("<urlset><url><i>a&nbsp;b</i><loc>/p?a=1&amp;b=2</loc></url></urlset>", True),
        ("<urlset><url><loc>/p?a=1&amp;b=2</loc></url><url><loc>/hal", True),
        ("<urlset><url><loc>/p?a=1&amp;b=2</loc></url><url><loc>/half</lo", True),
        ("<sitemapindex><sitemap>/p?a=1&amp;b=2</sitemap></sitemapindex>", False),
        (
            "<rss><channel><item><guid>http://a.test/p?a=1&amp;b=2</guid></item></channel></rss>",
            False,
        ),
        ("<urlset><url><loc><![CDATA[/p?a=1&b=2]]></loc></url></urlset><!-- end -->", False),
    ],
)
def test_a_sitemap_is_read_as_far_as_it_is_whole(body, is_faulty):
    listing = read_sitemap(body.encode(), "http://a.test/sitemap.xml", 1000)
    assert (listing.urls, bool(listing.fault)) == (["http://a.test/p?a=1&b=2"], is_faulty)


def test_one_cause_is_one_finding(cli, serve):
    paths = ["/", *(f"/{n}" for n in range(1, 30))]
    site = serve({path: page(path, *paths, "/privacy", "#skip") for path in paths})
    site.pages |= {
        "/index.html": site.pages["/"],
        "/7": page("7", "/gone", "/index.html", "/folder/"),
    }
    site.pages["/folder/"] = status(403)
    told = cli.map(site, fail_on="error", expect=1).err
    assert "2 errors: 2 broken" in told
    assert "2 warnings: 1 fragment, 1 forbidden" in told
    assert f"/privacy (404 Not Found), on {site.url}/ and 29 more pages" in told
    assert "fail_on matches 2 problems" in told
    assert told.count("/privacy (404 Not Found)") == 1
    assert len([row for row in problems(cli, site) if row[1] == "/privacy"]) == 30
