from xml.etree import ElementTree

from tests.audit.pages import page
from tests.support.server import Reply, redirect
from webweft.pipelines.exports import audit

LOC = "{http://www.sitemaps.org/schemas/sitemap/0.9}loc"


def test_a_sitemap_has_the_indexable_canonical_pages(cli, serve, tmp_path):
    pages = {
        "/index.html": None,
        "/q?a=[1]&b=%27": page("query"),
        "/print": page("print", head="<link rel=canonical href=/>"),
        "/own": page("own", head="<link rel=canonical href=/own>"),
        "/hidden": Reply(page("hidden"), headers={"X-Robots-Tag": "noindex"}),
        "/others": Reply(page("others"), headers={"X-Robots-Tag": "otherbot: noindex"}),
        "/old": redirect("/own"),
    }
    site = serve(pages | dict.fromkeys(["/", "/index.html"], page("home", *pages, "/gone")))
    cli.map(site)
    assert cli("export", "sitemap", "-O", "sitemap.xml").status == 0
    urls = [node.text for node in ElementTree.parse(tmp_path / "sitemap.xml").iter(LOC)]
    assert urls == [site.url + path for path in ("/", "/others", "/own", "/q?a=%5B1%5D&b=%27")]


def test_a_sitemap_is_split_at_the_limits():
    many = [f"http://a.test/{n}" for n in range(120_000)]
    assert [len(part) for part in audit.split_at_limits(many)] == [50_000, 50_000, 20_000]
    sizes = [sum(map(len, part)) for part in audit.split_at_limits(["x" * 2000] * 30_000)]
    assert len(sizes) == 2
    assert 52_400_000 < sizes[0] < 52_428_800 - 100


def test_a_split_sitemap_has_an_index(cli, serve, tmp_path):
    site = serve({"*": lambda request: page(request.path, "/a", "/b")})
    cli.map(site)
    (tmp_path / "sitecustomize.py").write_text(
        "from webweft.pipelines.exports import audit\naudit.MAX_URLS = 2"
    )
    cli("export", "sitemap", "-O", "s.xml", env={"PYTHONPATH": str(tmp_path)})
    found = {
        name: [
            node.text.removeprefix(site.url)
            for node in ElementTree.parse(tmp_path / name).iter(LOC)
        ]
        for name in ("s.xml", "s-1.xml", "s-2.xml")
    }
    assert found == {"s.xml": ["/s-1.xml", "/s-2.xml"], "s-1.xml": ["/", "/a"], "s-2.xml": ["/b"]}


def test_tree(cli, serve):
    site = serve({"*": page("any", "/a/", "/a/b/1", "/a/b/2?x=/y/", "/caf%C3%A9/1", "/%1B/1")})
    cli.map(site)
    assert cli("export", "tree").out.splitlines() == [
        f"{site.url}/  6 pages",
        "  %1B/  1 page",
        "  a/  3 pages",
        "    b/  2 pages",
        "  café/  1 page",
    ]


def test_the_feeds_that_a_site_advertises_can_be_followed(cli, serve):
    private = serve({})
    hrefs = ["/feed?b=1&amp;a=2", f"{private.url}/feed", "file:///feed"]
    head = "".join(f'<link rel=alternate type=application/rss+xml href="{to}">' for to in hrefs)
    item = "<item><guid>1</guid><title>First</title></item>"
    rss = f"<rss version='2.0'><channel>{item}</channel></rss>"
    site = serve({"/": page("News & more", head=head), "/feed?b=1&a=2": rss})
    cli.map(site)
    [outline] = ElementTree.fromstring(cli("export", "feeds", "--run", "1").out).iter("outline")
    assert (outline.get("xmlUrl"), outline.get("text")) == (
        f"{site.url}/feed?b=1&a=2",
        "News & more",
    )

    cli("export", "feeds", "-O", "site.opml")
    assert cli("crawl", "feeds", "-a", "feeds=site.opml", "-a", "once=true").status == 0
    assert [row["title"] for row in cli.export("entries")] == ["First"]
    assert not private.seen
