"""A gate passes only if the site was read. Each way in which a part can go unread is here."""

import gzip
import itertools

import pytest

import webweft
from tests.audit.pages import page, problems, urlset
from tests.sitemap.test_stand_ins import CHALLENGE, COOKIE, LOGIN
from tests.support.server import Reply, drip, drop, links, redirect, slow, status, text

QUICK = ("-s", "RETRY_TIMES=0", "-s", "DOWNLOAD_TIMEOUT=1.5", "-s", "DOWNLOAD_MAXSIZE=6000000")
CONSENT = "<title>Your choices</title><form method=post><button>Agree</button></form>" + links(
    "/privacy"
)
PNG = Reply(b"png", type="image/png")


def css(body):
    return Reply(body, type="text/css")


# What the URL answers, and words of the problem that it then has.
UNREAD_PAGES = {
    "bad gateway": (status(502), "502"),
    "server error": (status(500), "500"),
    "forbidden": (status(403), "403"),
    "too many requests": (status(429, Retry_After=0), "429"),
    "timeout": (slow(60), "no reply in 1.5 s"),
    "endless body": (drip(), "took over 1.5 s"),
    "dropped connection": (drop(), "dropped"),
    "too large": (Reply("x" * 7_000_000), "6,000,000 bytes"),
    "too deep": ("<div>" * 30_000, "20,000"),
    "challenge": (CHALLENGE, "check for robots"),
    "consent page": (redirect("/consent?next=/part"), "interstitial"),
    "redirect to a failure": (redirect("/down"), "502"),
}
UNREAD_ASSETS = {
    "image": ("<img alt src=/part>", status(503), "503"),
    "forbidden script": ("<script src=/part></script>", status(403), "403"),
    "large stylesheet": ("<link rel=stylesheet href=/part>", css(" " * 5_500_000), "5,000,000"),
    "imported stylesheet": ("<link rel=stylesheet href=/a.css>", status(502), "502"),
}


def site_with(serve, part, body="<a href=/part>Part</a>"):
    pages = {"/": page("home", "/a", "/b", body=body), "/a": page("a"), "/b": page("b")}
    others = {"/consent?next=/part": CONSENT, "/privacy": page("privacy"), "/down": status(502)}
    return serve(pages | others | {"/a.css": css('@import "/part";'), "/part": part})


def details(cli, site, path):
    return [row["detail"] for row in cli.export("problems") if row["url"] == site.url + path]


@pytest.mark.parametrize("name", [*UNREAD_PAGES, *UNREAD_ASSETS])
def test_what_could_not_be_read_is_a_finding_and_no_gate_passes(cli, serve, name):
    *body, reply, words = (UNREAD_PAGES | UNREAD_ASSETS)[name]
    site = site_with(serve, reply, *body)
    result = cli.map(site, *QUICK, fail_on="fragment", expect=3)
    assert "1 URL of the site could not be read" in result.err
    [detail] = details(cli, site, "/part")
    assert words in detail


def test_what_is_unread_can_be_accepted(cli, serve):
    site = site_with(serve, status(502))
    cli.map(site, *QUICK)
    cli.map(site, *QUICK, fail_on="unchecked", expect=1)
    cli("export", "problems", "-O", "known.csv")
    cli.map(site, *QUICK, fail_on="error", baseline="known.csv")
    cli.map(site, *QUICK, fail_on="error", exclude="^/part")
    site.pages["/b"] = status(502)
    cli.map(site, *QUICK, fail_on="error", baseline="known.csv", expect=3)


def test_the_api_gives_the_findings_and_raises_nothing(serve, tmp_path):
    site = site_with(serve, status(403))
    found = webweft.map_site(site.url, fail_on="error", render="never", store=tmp_path / "w.db")
    assert set(found.problems.kind) == {"forbidden", "thin_page"}


def test_stylesheets_that_import_too_deep(cli, serve):
    sheets = {f"/{n}.css": css(f'@import "{n + 1}.css";') for n in range(15)}
    site = serve(sheets | {"/": page("home", head="<link rel=stylesheet href=/0.css>")})
    assert "over 10 deep" in cli.map(site, fail_on="error", expect=3).err


def test_a_stylesheet_is_read_whatever_its_type(cli, serve):
    sheet = Reply("p { background: url(/gone.png) }", type="application/octet-stream")
    site = serve({"/": page("home", head="<link rel=stylesheet href=/a.css>"), "/a.css": sheet})
    assert "/gone.png" in cli.map(site, fail_on="error", expect=1).err


def test_a_url_that_is_too_long(cli, serve):
    site = serve({"/": page("home", "/" + "x" * 9000)})
    cli.map(site, fail_on="error", expect=3)
    assert "8,000 characters" in cli.export("problems", "--kind", "unchecked")[0]["detail"]


@pytest.mark.parametrize(
    ("reply", "expect"),
    [
        (status(503), 3),
        (Reply(gzip.compress(b"<urlset>" + b" " * 60_000_000), type="application/gzip"), 3),
        (status(500), 3),
        (Reply(urlset("/", "/a")[:-30], type="application/xml"), 3),
        (status(404), 0),
        (status(403), 0),
    ],
    ids=["down", "too large", "error", "cut off", "missing", "refused as missing"],
)
def test_a_sitemap_that_nothing_names(cli, serve, reply, expect):
    site = serve({"/": page("home"), "/sitemap.xml": reply})
    cli.map(site, *QUICK, fail_on="error", expect=expect)


def test_a_page_that_only_a_sitemap_lists(cli, serve):
    site = serve({"/": page("home"), "/part": status(502)})
    site.pages["/sitemap.xml"] = Reply(urlset(f"{site.url}/part"), type="application/xml")
    cli.map(site, *QUICK, fail_on="error", expect=3)
    assert problems(cli, site) == [("unchecked", "/part", "/sitemap.xml")]


def test_a_url_of_a_list(cli, serve):
    site = site_with(serve, status(502))
    (cli.folder / "old.txt").write_text("/a\n/part\n")
    cli.map(site, *QUICK, urls="old.txt", fail_on="error", expect=3)


@pytest.mark.parametrize(("limit", "expect"), [("max_pages", 3), ("max_time", 3), ("max_depth", 0)])
def test_a_partial_map_passes_only_for_the_depth_that_was_asked(cli, serve, limit, expect):
    site = serve({"/": page("home", "/a"), "/a": page("a", "/b"), "/b": slow(60)})
    value = "3s" if limit == "max_time" else 1
    result = cli.map(site, fail_on="error", expect=expect, **{limit: value})
    assert ("cannot pass" in result.err) == bool(expect)


def test_what_is_left_out_on_purpose_passes(cli, serve):
    other = serve({"/": status(503)})
    left_out = ["/secret", "/logout", "/skip", "/account", "/admin", f"{other.url}/"]
    site = site_with(serve, page("part", *left_out))
    site.pages |= {"/robots.txt": text("User-agent: *\nDisallow: /secret"), "/admin": status(401)}
    site.pages |= {"/account": redirect("/login?next=/account"), "/login?next=/account": LOGIN}
    site.pages["/reset"] = page("reset")
    hosts = ("-s", f"WEBWEFT_PRIVATE_HOSTS={other.host}")
    cli.map(site, *QUICK, *hosts, fail_on="error", exclude="^/skip", external="true")
    assert other.page_hits()
    cli.map(site, *QUICK, fail_on="error", exclude="^/skip", env=COOKIE)
    site.pages["/part"] = page("part", "/account")  # Now nothing shows that the cookie works.
    cli.map(site, *QUICK, fail_on="error", env=COOKIE, expect=3)


def test_a_guest_who_is_kept_from_most_of_the_site(cli, serve):
    paths = [f"/members/{n}" for n in range(9)]
    site = serve({"/": page("home", *paths), "/login": LOGIN, "/reset": page("reset")})
    site.pages |= dict.fromkeys(paths, redirect("/login"))
    cli.map(site)
    cli.map(site, fail_on="error", expect=3)


WALLS = ["/consent?next={}", "/gate?return_to={}", "/age-check", "/welcome"]


def behind(wall, pages, is_open):
    def answer(request):
        if request.path.partition("?")[0] == wall.partition("?")[0]:
            return CONSENT
        if request.headers["Cookie"] or is_open(request.path):
            return pages.get(request.path, status(404))
        return redirect(wall.format(request.path))

    return {"*": answer, "/robots.txt": "", "/privacy": page("privacy")}


@pytest.mark.parametrize("wall", WALLS)
def test_a_wall_in_front_of_the_content_ends_the_run_ready_to_resume(cli, serve, wall):
    articles = {f"/news/{n}": page(f"Story {n}") for n in range(12)}
    site = serve(behind(wall, articles | {"/": page("home", *articles)}, "/".__eq__))
    assert "WEBWEFT_COOKIES" in cli.map(site, expect=3).err
    outcomes = cli.map(site, env=COOKIE, resume="true").outcomes
    assert {outcomes[path] for path in articles} == {"page"}


@pytest.mark.parametrize("wall", WALLS[:3])
def test_a_wall_in_front_of_the_start_page(cli, serve, wall):
    site = serve(behind(wall, {"/": page("home")}, lambda path: False))
    assert cli.map(site, expect=3).is_one_line_error(3, "consent page", "WEBWEFT_COOKIES")


def test_redirects_that_are_no_wall(cli, serve):
    names = [f"/n{n}" for n in range(6)]
    pages = {name: redirect(f"/index.php?path={name}") for name in names}
    pages |= {f"/index.php?path={name}": page(f"About {name}") for name in names}
    pages |= {f"/old/{n}": redirect("/blog") for n in range(20)}
    site = serve(pages | {"/": page("home", *pages), "/blog": page("blog", *names)})
    cli.map(site, fail_on="error")


@pytest.mark.parametrize(
    "target", ["/docs/storage-gateway/", "/informed-consent", "/docs/oauth2", "/new?from=/old"]
)
def test_one_sign_does_not_make_a_wall(cli, serve, target):
    menu = {f"/{n}": page(f"Page {n}") for n in range(6)}
    site = serve(menu | {"/": page("home", "/old"), "/old": redirect(target)})
    site.pages[target] = page("Moved here", *menu)
    cli.map(site, fail_on="error", env=COOKIE)


@pytest.mark.parametrize("home", ["/", "/index.php?path=/", "/storage-gateway/"])
def test_a_small_home_page_is_no_consent_page(cli, serve, home):
    about = page("Cookie Consent - a tiny library", body="<form><button>Search</button></form>")
    cli.map(serve({"/": redirect(home), home: about}))


@pytest.mark.parametrize(
    "wall",
    [
        lambda request: redirect(f"/gdpr?r={request.path.encode().hex()}", 303),
        redirect("/consent", 301),
        "<title>Before you continue</title><button>Accept all</button>",
    ],
    ids=["encoded way back", "permanent", "in place"],
)
def test_other_walls_let_no_gate_pass(cli, serve, wall):
    articles = dict.fromkeys((f"/news/{n}" for n in range(6)), wall)
    site = serve(articles | {"/": page("home", *articles), "/privacy": page("privacy")})
    site.pages["*"] = lambda r: CONSENT if r.path.startswith(("/gdpr", "/consent")) else status(404)
    cli.map(site, fail_on="error", expect=3)


def failing_for(tries, reply):
    return lambda request: status(500) if request.nth < tries else reply


def test_server_errors_get_a_last_try_at_the_end(cli, serve):
    chain = {f"/{n}": slow(0.2, page(f"Step {n}", f"/{n + 1}")) for n in range(12)}
    site = serve(chain | {"/12": page("end"), "/behind": page("behind")})
    site.pages["/"] = page("home", "/flaky", "/0", "/dead", body="<img alt src=/flaky.png>")
    site.pages["/flaky"] = failing_for(3, page("flaky", "/behind"))
    site.pages |= {"/flaky.png": failing_for(4, PNG), "/dead": status(500)}
    assert cli.map(site).outcomes["/behind"] == "page"
    assert site.times("/flaky")[-1] > site.times("/12")[0]
    assert problems(cli, site, "--run", "1")[0] == ("broken", "/dead", "/")
    assert [kind for kind, _, _ in problems(cli, site)].count("broken") == 1


def half_of(html, reset):
    return Reply(lambda: [html[: len(html) // 2].encode()], headers={"ETag": '"1"'}, reset=reset)


def test_a_reset_in_a_body_of_no_stated_length_is_a_lost_connection(cli, serve):
    whole, turns = page("long", body="<p>Words " * 50 + links("/last")), itertools.count()
    site = serve({"/": page("home", "/once", "/always"), "/last": page("last")})
    site.pages["/once"] = lambda request: whole if next(turns) else half_of(whole, reset=True)
    site.pages["/always"] = half_of(whole, reset=True)
    rows = cli.map(site, "-s", "RETRY_TIMES=1").rows
    assert rows["/last"]["found_on"] == f"{site.url}/once"
    assert (rows["/always"]["outcome"], rows["/always"]["detail"]) == (
        "unreachable",
        "the body was cut short",
    )


def test_a_page_that_may_have_been_cut_off_is_not_kept_by_a_304(cli, serve):
    whole = page("long", body="<p>Words " * 50 + links("/last")) + "</html>"
    site = serve({"/": page("home", "/a"), "/a": half_of(whole, False), "/last": page("last")})
    assert "/last" not in cli.map(site).rows
    site.pages["/a"] = lambda request: (
        Reply(status=304)
        if request.headers["If-None-Match"]
        else Reply(lambda: [whole.encode()], headers={"ETag": '"1"'})
    )
    assert "/last" in cli.map(site).rows
    assert "/last" in cli.map(site).rows
    assert [seen.headers["If-None-Match"] for seen in site.seen if seen.path == "/a"][-1] == '"1"'
