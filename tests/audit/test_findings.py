"""The faults that an owner wants to hear of, the false alarms that they do not, and the causes."""

import ssl
from collections import Counter
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from tests.audit.pages import page, problems, urlset
from tests.support.server import Reply, redirect, status
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap
from webweft.pipelines.audit.causes import pattern_beside

BASE = "https://example.com/"


def prose(name, words=80):
    return "<p>" + " ".join(f"{name}{number}" for number in range(words))


def build(cli, files):
    for name, text in files.items():
        (path := cli.folder / "public" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)


def serious(cli, *words):
    return cli.export("problems", "--severity", "error,warning", *words)


def causes(cli, *words):
    return Counter(row["cause"] for row in cli.export("problems", *words))


def test_links_that_work_for_no_visitor(cli):
    faulty = [
        "<a>a deleted page</a>",
        '<img alt="">',
        '<script src=""></script>',
        "<img alt=Plan src=ok.png usemap=#gone>",
        "<a href=http://localhost:3000/demo>the demo</a>",
        "<a href=file:///home/ann/notes.pdf>notes</a>",
        r"<img alt=Photo src='C:\photos\loom.png'>",
        "<a href=htps://example.org/>the standard</a>",
        "<a href=mailto:ann.example.com>Ann</a>",
        "<a href=tel:>Call</a>",
        "<a href=/old/#part>moved</a>",
        "<a href=/passed/#nowhere>moved by a script</a>",
    ]
    fine = (
        "<a class=menu>Menu</a><a id=here></a><nav><a>Current</a></nav><a onclick=go()>Go</a>"
        "<img alt data-src=ok.png><img alt=Plan src=ok.png usemap=#plan><map name=plan></map>"
        "<picture><source srcset=ok.png><img alt></picture>"
        "<a href='mailto:a%40b.test,Bo <bo@b.test>?subject=Hi'>Mail</a><a href=tel:+1-555>Call</a>"
        "<a href='mailto:%22Doe, Jo%22 <jo@b.test>'>Jo</a>"
        "<a href=mailto:?body=Look>Share</a><a href=ftp://a.test/>FTP</a><a href=sms:1>SMS</a>"
        "<a href=http://localhost:8000/>http://localhost:8000/</a><a href=/passed/#part>moved</a>"
        "<a href=/new/#steps>steps</a><a href=/new/#L2-L3>lines</a><a href=/new/#2-3>lines</a>"
        "<a href=/cdn-cgi/l/email-protection#ab>mail</a><img alt src=/.netlify/images?url=a>"
        "<script src=/_vercel/insights/script.js></script>"
        "<a href=/gone#x data-proofer-ignore>a</a>"
        "<p data-proofer-ignore><a href=/new/#x>b</a><img src=/gone.png alt><a>c</a></p>"
        "<form action=/search.html></form>"
    )
    ids = "".join(f"<p id={name}>" for name in ("part", "user-content-steps", "L2", "L3", 2, 3))
    refresh = '<meta http-equiv=refresh content="0; url=/new/">'
    build(
        cli,
        {
            "index.html": page("home", body="\n".join(["", *faulty, fine])),
            "ok.png": b"image",
            "old/index.html": refresh,
            "passed/index.html": f"{refresh}<script>location = '/new/' + location.hash</script>",
            "new/index.html": page("new", "/", body=ids),
            "stray.html": page("stray", "/"),
            "search.html": page("search", "/"),
            "404.html": page("not found", "/"),
            "google1a2b.html": "google-site-verification: google1a2b.html",
        },
    )
    result = cli("check", "public", "--base", BASE, "--fail-on", "error,warning")
    found = [line.split(": ")[:2] for line in result.out.splitlines()]
    kinds = [*["empty_link"] * 4, *["local_link"] * 3, "bad_scheme", *["empty_link"] * 2]
    assert found == [
        ["public/google1a2b.html:1", "missing_title"],
        *(
            [f"public/index.html:{line}", kind]
            for line, kind in enumerate([*kinds, "fragment", "fragment"], 2)
        ),
        ["public/stray.html:1", "orphan"],
    ]
    assert "drop the fragment part). Did you mean /new/#part?" in result.out


def test_localhost_is_a_fault_only_for_a_public_site(cli, serve):
    site = serve({"/": page("home", body="<a href=http://localhost:1/>the demo</a>")})
    site.pages["/sitemap.xml"] = urlset(f"{site.url}/", "http://127.0.0.2:1/a", "htps://a.test/")
    cli.map(site)
    assert problems(cli, site) == [("bad_scheme", "htps://a.test/", "/sitemap.xml")]
    cli.map(site, base=BASE)
    assert problems(cli, site)[1:] == [
        ("local_link", "http://127.0.0.2:1/a", "/sitemap.xml"),
        ("local_link", "http://localhost:1/", "/"),
    ]


def test_a_link_that_is_not_to_be_checked_is_still_followed(cli, serve):
    marked = "<div data-proofer-ignore><a href=/a>A</a> <a href=/gone>Gone</a></div>"
    site = serve({"/": page("home", body=marked), "/a": page("a", "/")})
    assert cli.map(site).outcomes["/a"] == "page"
    assert problems(cli, site) == []


def test_a_redirect_to_the_index_of_a_section_is_a_soft_404_if_any_name_gets_it(cli, serve):
    def unknown(request):
        return redirect("/wiki/?all", 303) if request.path.startswith("/wiki/") else status(404)

    site = serve(
        {
            "/": page("home", "/wiki/Hats", "/wiki/Gone", "/docs/latest"),
            "/wiki/Hats": page("hats"),
            "/wiki/?all": page("all pages"),
            "/docs/latest": redirect("/docs/"),
            "/docs/": page("docs"),
            "*": unknown,
        }
    )
    cli.map(site)
    assert problems(cli, site) == [("broken", "/wiki/Gone", "/"), ("redirect", "/docs/latest", "/")]


def test_hreflang_and_sitemaps_as_their_documentation_has_them(cli, serve):
    site = serve({})

    def entry(path, lastmod="2024-05-01", **versions):
        links = "".join(
            f'<xhtml:link rel="alternate" hreflang="{code}" href="{site.url}{to}"/>'
            for code, to in versions.items()
        )
        return f"<url><loc>{path}</loc><lastmod>{lastmod}</lastmod>{links}</url>"

    def alternates(**versions):
        return "".join(f"<link rel=alternate hreflang={c} href={to}>" for c, to in versions.items())

    entries = [
        entry(f"{site.url}/en", en="/en", de="/de", fr="/fr"),
        entry(f"{site.url}/de", en="/en", de="/de"),
        entry("/es", lastmod="01/05/2024"),
    ]
    site.pages = {name: page(name, "/") for name in ("/en", "/de")}
    site.pages["/es"] = page("es", head=alternates(**{"es-419": "/es", "pt": "/pt"}))
    site.pages["/pt"] = page("pt", head=alternates(es="/es"))
    site.pages["/"] = page("home", *site.pages)
    namespace = 'xmlns:xhtml="http://www.w3.org/1999/xhtml"'
    site.pages["/sitemap.xml"] = f"<urlset {namespace}>{''.join(entries)}</urlset>"
    cli.map(site)
    assert problems(cli, site) == [
        ("hreflang", "/es", "/es"),
        ("hreflang", "/fr", "/sitemap.xml"),
        ("hreflang", "/pt", "/pt"),
        ("sitemap", "/sitemap.xml", ""),
    ]
    [row] = cli.export("problems", "--kind", "sitemap")
    assert row["detail"] == (
        "it lacks the namespace of sitemaps; it has a relative URL, '/es';"
        " it has a lastmod that is no W3C date, '01/05/2024'"
    )


@pytest.mark.parametrize("size", [50_000, 50_001])
def test_the_most_entries_that_a_sitemap_may_have(size):
    body = urlset(*(f"http://a.test/{number}" for number in range(size))).encode()
    assert len(read_sitemap(body, "http://a.test/", 10**8).lapses) == size - 50_000


def test_the_usual_seo_checks_and_their_thresholds(cli):
    faults = {
        "long_title": {"title": "A title " * 9},
        "long_description": {"description": "A text " * 25},
        "multiple_titles": {"head": "<title>Another</title>"},
        "multiple_h1": {"body": "<h1>Another</h1>"},
        "link_without_text": {"body": "<a href=/><i class=icon></i></a>"},
        "nofollow": {"body": "<a href=/ rel=nofollow>Home</a>"},
        "large_image": {"body": "<img alt src=/huge.png>"},
        "duplicate_id": {"body": "<p id=a><p id=a>"},
    }
    files = {f"{kind}.html": page(kind, **parts) + prose(kind) for kind, parts in faults.items()}
    files["thin_page.html"] = page("thin")
    files["japanese.html"] = page("Japanese") + "".join(
        f"港の{n}番倉庫を直します。" for n in range(9)
    )
    for name in "ab":
        files[f"{name}.html"] = page("One heading", title=name, description=name) + prose(name)
    fine = (
        "<svg><title>An icon</title></svg><a href=/a.html><img alt src=/small.png></a>"
        "<a href=/ title=Home></a><a href=https://example.org/ rel=nofollow>Theirs</a>"
    )
    files["index.html"] = page("home", *files, body=fine) + prose("home")
    build(cli, files | {"huge.png": bytes(600_000), "small.png": bytes(400_000)})
    assert cli("check", "public", "--fail-on", "error,warning").status == 0

    def found():
        rows = cli.export("problems")
        return sorted((r["kind"], (r["found_on"] or r["url"]).rpartition("/")[2]) for r in rows)

    expected = [(kind, f"{kind}.html") for kind in (*faults, "thin_page")]
    expected += [("duplicate_h1", "a.html"), ("duplicate_h1", "b.html")]
    assert found() == sorted(expected)
    (cli.folder / "webweft.toml").write_text(
        "[thresholds]\nlong_title = 80\nthin_page = 0\nlarge_image = 300_000"
    )
    expected = [pair for pair in expected if pair[0] not in ("long_title", "thin_page")]
    assert found() == sorted([*expected, ("large_image", "")])


def test_what_one_edit_would_fix_is_one_cause_in_every_output(cli, tmp_path):
    files = {}
    for number in range(1, 51):
        receipt = f"<a href=/r/31/{number}/>Receipt {number}</a><a href=/terms>Terms</a>"
        files[f"order/{number}/index.html"] = page(f"Order {number}", body=receipt)
    for name in ("ash", "box", "elm", "fir", "oak", "yew"):
        for folder in ("docs", "docs/next"):
            edit = f"<a href=/edit/{folder}/{name}.md>Edit</a>"
            files[f"{folder}/{name}.html"] = page(name, body=edit + prose(name, 200))
    files["r/index.html"] = files["edit/index.html"] = page("index")
    files["edit/docs/next/other.md"] = "It works."
    pages = [f"/{name}" for name in files]
    files["index.html"] = page("home", *pages, "/docs/typo.html", "/docs/other-typo.html")
    build(cli, files)

    text = cli("check", "public")
    assert causes(cli, "--severity", "error", "--severity", "warning") == {
        "broken:/r/31/*": 50,
        "broken:/terms": 50,
        "broken:/edit/*.md": 12,
        "broken:/docs/typo.html": 1,
        "broken:/docs/other-typo.html": 1,
        "duplicate_content:/docs/next/*": 12,
        "duplicate_content:/r/": 2,
    }
    assert "5 errors: 5 broken, in 114 places" in text.err
    assert "broken" not in text.err.splitlines()[1]
    assert len(text.out.splitlines()) == 5
    assert "49 other URLs like it: /r/31/10/ at public/order/10/index.html:1," in text.out
    assert cli("check", "public", "--format", "github").out.count("::error") == 5
    assert (
        ElementTree.fromstring(cli("check", "public", "--format", "junit").out).get("failures")
        == "5"
    )
    assert "<b>5</b> errors" in cli("report").out

    before = causes(cli)
    cli("check", "public", "--base", BASE)
    assert causes(cli) == before
    assert cli("export", "problems", "--kind", "borken").is_one_line_error(2, "'broken'")


def test_links_in_one_position_of_a_template_are_one_cause(cli, serve):
    def file(name):
        return page(name, "/", body=f"<ul class=tools><li><a href=/blame/{name}>Blame</a></ul>")

    site = serve({f"/tree/{name}": file(name) for name in ("ash", "box", "elm")})
    site.pages |= {"/": page("home", *site.pages), "/blame/elm": page("blame")}
    cli.map(site)
    assert causes(cli, "--kind", "broken") == {"broken:/blame/*": 2}


@given(st.lists(st.from_regex(r"[a-z0-9]{1,3}", fullmatch=True), min_size=1, max_size=3))
def test_a_page_of_any_name_gives_the_same_pattern(names):
    path = "/".join(names)
    assert pattern_beside(f"/edit/main/{path}.md", f"/{path}.html") == "/edit/main/*.md"
    assert pattern_beside(f"/{path}/", f"/{path}") == "*/"


def test_canonical_links_that_lack_the_final_slash_are_one_cause(cli, serve):
    names = [f"/{name}" for name in ("ash", "box", "elm", "fir", "oak", "yew")]
    site = serve({"/": page("home", *(f"{name}/" for name in names))})
    for name in names:
        head = f"<link rel=canonical href={name}><link rel=alternate hreflang=en href={name}>"
        site.pages |= {name: redirect(f"{name}/", 301), f"{name}/": page(name, head=head)}
    site.pages["/yew/"] = site.pages["/yew/"].replace("<title>/yew</title>", "")
    site.pages["/sitemap.xml"] = urlset(*(site.url + name for name in names))
    cli.map(site)
    assert Counter(row["cause"] for row in serious(cli)) == {
        "canonical:it redirects": 6,
        "missing_title:/yew/": 1,
    }
    assert cli("export", "sitemap").out.count("<loc>") == 7


def test_a_cause_that_drops_most_pages_is_named(cli, serve):
    head = "<link rel=canonical href=/>"
    site = serve({f"/{n}": page(f"page {n}", head=head, body=prose(f"w{n}x")) for n in range(5)})
    site.pages["/"] = page("home", *site.pages)
    assert "5 of 6 pages name another URL as canonical" in cli.map(site).err
    assert "Most of the pages name another as canonical: 5 of 6" in cli("export", "sitemap").err
    assert "5 of 6 pages name another URL as canonical" in cli("report").out


def test_a_menu_may_link_to_the_start_page_under_another_url(cli, serve):
    names = [f"/{number}" for number in range(5)]
    site = serve({name: page(name, "/welcome") for name in names})
    site.pages["/"] = page("home", *names, "/welcome")
    site.pages["/welcome"] = page("home", *names)
    assert "0 pages with no way back" in cli.map(site).err


def certificate(cli, tmp_path, *names, **options):
    authority = trustme.CA()
    with (tmp_path / "ca.pem").open("ab") as file:
        file.write(authority.cert_pem.bytes())
    cli.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    if options.pop("lacks_its_chain", False):
        authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*names, **options).configure_cert(context)
    return context


def test_other_sites_are_checked_beyond_their_status(cli, serve, tmp_path):
    missing = page("Page not found", body="<p>Sorry, we cannot find that page.")
    other = serve(
        {
            "/": page("their home", body=prose("home")),
            "/guide": page("guide", body="<h2 id=set-up></h2><script>later = 'tab'</script>"),
            "/moved": redirect("/guide", 301),
            "/latest": redirect("/guide", 302),
            "/retired": redirect("/", 301),
            "/failing": status(500),
            "/errors": page("What 404 Not Found means", body=prose("error")),
            "/manual.pdf": Reply(b"%PDF", type="application/pdf"),
            "*": missing,
        }
    )
    hostile = serve({"*": status(500), "/robots.txt": ""})
    challenging = serve({"*": page("Just a moment...", body="Checking your browser")})
    past = {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}
    expired, misnamed, incomplete = (
        serve({"/": page("safe")}, tls=context)
        for context in (
            certificate(cli, tmp_path, "127.0.0.1", **past),
            certificate(cli, tmp_path, "a.test"),
            certificate(cli, tmp_path, "127.0.0.1", lacks_its_chain=True),
        )
    )
    good = ["guide#set-up", "guide#tab", "latest", "errors", "manual.pdf#page=2", "manual.pdf#a"]
    expected = {
        f"{other.url}/guide#setup": ("fragment", f"{other.url}/guide#set-up"),
        f"{other.url}/moved": ("redirect", f"{other.url}/guide"),
        f"{other.url}/retired": ("likely_broken", f"{other.url}/"),
        f"{other.url}/failing": ("likely_broken", ""),
        f"{other.url}/deleted": ("likely_broken", ""),
        f"{hostile.url}/a": ("unchecked", ""),
        f"{challenging.url}/a": ("unchecked", ""),
        f"{expired.url}/": ("certificate", ""),
        f"{misnamed.url}/": ("certificate", ""),
        f"{incomplete.url}/": ("unchecked", ""),
    }
    hrefs = [*expected, *(f"{other.url}/{path}" for path in good), f"{challenging.url}/a#b"]
    body = "".join(f"<a href={href}>a link</a>" for href in hrefs)
    build(cli, {"index.html": page("home", body=body + prose("home"))})
    sites = other, hostile, challenging, expired, misnamed, incomplete
    env = {"WEBWEFT_PRIVATE_HOSTS": ",".join(site.host for site in sites)}
    for _ in ("from the network", "with what is remembered"):
        result = cli(
            "check", "public", "--base", "none", "--external", "-s", "RETRY_TIMES=0", env=env
        )
        assert result.status == 1
        rows = cli.export("problems")
        found = {r["url"]: (r["kind"], r["suggestion"]) for r in rows}
        assert found == expected
    assert other.hits["/moved"] == 1
    external = {row["url"]: row for row in cli.export("external")}
    assert len(external) == 13
    moved = external[f"{other.url}/moved"]
    assert (moved["status"], moved["final_url"]) == ("200", f"{other.url}/guide")
    assert external[f"{other.url}/failing"]["status"] == "500"


def test_the_icons_of_a_listing_are_one_cause(cli):
    topics = {f"forum/t{n}.html": page(f"topic {n}") for n in range(6)}
    icons = "".join(f"<a href=/{name}><i class=arrow></i></a>" for name in topics)
    build(cli, {"index.html": page("home", body=icons), **topics})
    cli("check", "public")
    assert causes(cli, "--kind", "link_without_text") == {"link_without_text:/forum/*": 6}
