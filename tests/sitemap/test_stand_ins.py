"""Errors, login forms, challenges and shells that answer 200 are not taken for pages."""

import pytest

from tests.audit.pages import page, problems
from tests.sitemap.test_traps import prose
from tests.support.server import Reply, links, redirect, status

COOKIE = {"WEBWEFT_HEADERS": "Cookie: session=1"}
MENU = "<nav><a href=/>Home</a></nav><footer>Made by the guild of weavers</footer>"
LOGIN = (
    "<title>Guild</title><form><input name=user><input type=password></form><a href=/reset>Help</a>"
)
CHALLENGE = "<title>Just a moment...</title><p>Checking your browser<script>go()</script>"

ERROR_PAGES = {
    "plain": page("Oh dear", body=f"{MENU}<p>Sorry, we could not find that page"),
    "that repeats its URL": lambda r: f"<title>Guild</title>{MENU}<p>{r.path} was not found here.",
    "that suggests others": lambda r: page(
        "Page not found", body=f"<p>Try {r.path[::-1]} {r.time}"
    ),
    "with a sidebar that changes": lambda r: page(
        "Guild", body=f"<p>We could not find that page.<aside>{prose(r.path)}"
    ),
    "that repeats its URL in no known words": lambda r: page(
        "Hups", body=f"<p>Ezi ouala {r.path} ten morvai at {r.time}"
    ),
    "in no known words": page("Hups", body=f"{MENU}<p>Ezi ouala ten morvai"),
}


def broken(cli, site):
    return {url for kind, url, _ in problems(cli, site) if kind == "broken"}


@pytest.mark.parametrize("name", ERROR_PAGES)
def test_a_not_found_page_with_status_200_is_broken(cli, serve, name):
    about_404 = page(
        "Error 404: page not found",
        body="<p>Sorry, we could not find that page, it says. "
        + "So check each link of a site before a visitor does. ",
    )
    real = {"/short": f"<title>Guild</title>{MENU}<p>Hi", "/errors/404": about_404, "/empty": ""}
    assets = "<img src=/gone.png><script src=/gone.js></script><link rel=manifest href=/gone.json>"
    home = page("home", *real, "/gone", "/a/b?c=1", body=assets)
    site = serve(real | {"/": home, "*": ERROR_PAGES[name]})
    result = cli.map(site, fail_on="broken", expect=1)
    assert result.outcomes == dict.fromkeys(["/", *real], "page") | dict.fromkeys(
        ["/gone", "/a/b?c=1"], "broken"
    )
    assert result.rows["/gone"]["status"] == "200"
    assert broken(cli, site) == {"/gone", "/a/b?c=1", "/gone.png", "/gone.js", "/gone.json"}


def test_an_error_page_that_repeats_a_url_made_of_its_own_words(cli, serve):
    site = serve({"/": page("home", "/the-page-that-was")})
    site.pages["*"] = lambda r: page("Guild", body=f"<p>The page {r.path} was not found.")
    cli.map(site)
    assert broken(cli, site) == {"/the-page-that-was"}


@pytest.mark.parametrize("shown", ["{}", "<img alt src=/{}.png>"])
def test_pages_that_differ_from_the_error_page_only_in_numbers(cli, serve, shown):
    def draw(number):
        return page(
            "Lottery", "/old", "/gone", body=f"<p>The winning number is {shown.format(number)}"
        )

    site = serve({"/old": draw(17), "*": draw(42)})
    assert cli.map(site).outcomes == {"/": "page", "/old": "page", "/gone": "broken"}


def test_a_script_that_says_not_found_without_its_parameter_too(cli, serve):
    error = page("Shop", body="<p>This does not exist.")
    site = serve({"/": links("/view.php?doc=7")})
    site.pages["*"] = lambda r: error if r.path.startswith("/view.php") else status(404)
    assert cli.map(site).outcomes["/view.php?doc=7"] == "broken"


@pytest.mark.parametrize("paths", [["/bugs/7", "/bugs/7?tab=all"], ["/bugs/7?tab=all"]])
def test_a_view_is_a_page_whether_or_not_its_article_was_met(cli, serve, paths):
    site = serve({"/": links(*paths)})
    # A short one that nothing links to could be a script's error page, as in the test above.
    words = 20 if "/bugs/7" in paths else 200
    article = page("File not found", body=f"<p>{'word ' * words}")
    site.pages["*"] = lambda r: article if r.path.startswith("/bugs/7") else status(404)
    assert cli.map(site).outcomes["/bugs/7?tab=all"] == "page"


def test_a_section_or_a_script_with_an_error_page_of_its_own(cli, serve):
    def rest(request):
        is_soft = request.path.startswith(("/shop/", "/item.php"))
        return page("Shop", body="<p>This product does not exist.") if is_soft else status(404)

    real = {path: page(path) for path in ("/shop/hat", "/item.php?id=1&lang=en")}
    real["/shop/sold"] = page("Sold", body="<p>This fine old hat is no longer made.")
    site = serve(real | {"/": links(*real, "/shop/cap", "/item.php?id=2&lang=en"), "*": rest})
    cli.map(site)
    assert broken(cli, site) == {"/shop/cap", "/item.php?id=2&lang=en"}


@pytest.mark.parametrize(
    ("name", "title"),
    [("id", "Shop"), ("title", "Creating {}"), ("ItemID", "Shop"), ("sku", "Shop")],
)
def test_a_long_error_page_of_a_script(cli, serve, name, title):
    def script(request):
        path, _, value = request.path.partition(f"?{name}=")
        body = f"<p>This does not exist.<footer>{'All rights are ours. ' * 50}"
        return page(title.format(value), body=body) if path == "/show" else status(404)

    real, missing = f"/show?{name}=hat", f"/show?{name}=cap"
    site = serve({"/": links(real, missing), real: page("Hat"), "*": script})
    assert cli.map(site).outcomes == {"/": "page", real: "page", missing: "broken"}


@pytest.mark.parametrize("footer", ["", "All rights are ours. " * 50], ids=["short", "long"])
def test_a_script_that_gives_every_page_under_one_title(cli, serve, footer):
    def guild(words, *hrefs):
        return page("Guild", *hrefs, body=f"<p>{words}<footer>{footer}")

    news = guild("We no longer close on Mondays.", "/en?go=hats", "/en?go=caps")
    site = serve({"/": links("/en"), "/en": news, "/en?go=hats": guild("Hats of straw.")})
    site.pages["*"] = lambda r: guild("This does not exist.") if "?" in r.path else status(404)
    assert [path for path, got in cli.map(site).outcomes.items() if got != "page"] == [
        "/en?go=caps"
    ]


def test_a_view_of_an_article_in_the_words_of_an_error_is_a_page(cli, serve):
    articles = {
        "/bugs/7": page("File not found", "/bugs/7?tab=all"),
        "/diff": page("Diff", body=f"<p>It was not found.<p>{'So we looked again. ' * 40}"),
    }
    site = serve({"/": links("/bugs/7", "/diff?style=wide")})
    site.pages["*"] = lambda request: articles.get(request.path.partition("?")[0], status(404))
    views = ["/bugs/7", "/bugs/7?tab=all", "/diff?style=wide"]
    assert cli.map(site).outcomes == dict.fromkeys(["/", *views], "page")


def test_a_missing_url_that_is_sent_home_as_every_unknown_one_is(cli, serve):
    pages = {"/index.html": redirect("/"), "/old": redirect("/", 301), "/moved": redirect("/a")}
    pages |= {"/page/1/": redirect("/"), "/language/de": redirect("/", Set_Cookie="language=de")}
    home = page("home", *pages, "/a", "/gone", body="<img src=/gone.png>")
    site = serve(pages | {"/": home, "/a": page("a"), "*": redirect("/")})
    assert "as every unknown" in cli.map(site).rows["/gone"]["detail"]
    assert broken(cli, site) == {"/gone", "/gone.png"}


def test_a_host_that_gives_the_start_page_for_what_it_lacks(cli, serve):
    home = page("Welcome to the guild", "/gone", "/a", "/index.html")
    site = serve({"/a": page("a"), "*": home})
    cli.map(site)
    assert problems(cli, site) == [("broken", "/gone", on) for on in ("/", "/index.html")]


def test_a_host_that_adds_a_slash_before_it_gives_the_start_page(cli, serve):
    home = page("Welcome to the guild", "/gone/", "/a/")

    def unknown(request):
        return home if request.path.endswith("/") else redirect(f"{request.path}/", 301)

    site = serve({"/a/": page("a"), "/robots.txt": "", "*": unknown})
    cli.map(site)
    assert broken(cli, site) == {"/gone/"}


def test_an_asset_that_comes_back_as_html(cli, serve):
    body = "<img src=/a><img src=/b.png><script src=/c.php></script><object data=/d></object>"
    site = serve({"/": page("home", "/a", body=body), "/c.php": "var a = 1;"})
    site.pages |= {path: page(path) for path in ("/a", "/b.png", "/d")}
    cli.map(site)
    assert broken(cli, site) == {"/a", "/b.png"}


@pytest.mark.parametrize("home", [LOGIN, redirect("/login?next=/")])
@pytest.mark.parametrize(("env", "cause"), [(COOKIE, "in spite of"), ({}, "WEBWEFT_HEADERS")])
def test_a_start_page_that_is_a_login_form(cli, serve, home, env, cause):
    site = serve({"/": home, "/login?next=/": LOGIN})
    assert cli.map(site, env=env, expect=3).is_one_line_error(3, "not signed in", cause)


@pytest.mark.parametrize("env", [COOKIE, {}])
def test_a_login_box_beside_the_content_is_no_barrier(cli, serve, env):
    paths = ["/a", "/b", "/c"]
    site = serve({path: page(path, *paths, body="<input type=password>") for path in ["/", *paths]})
    site.pages |= {
        "/c": page("c", "/login", "/admin"),
        "/login": LOGIN,
        "/admin": redirect("/login"),
    }
    assert list(cli.map(site, env=env).outcomes.values()).count("page") == 5


@pytest.mark.parametrize(
    "home",
    [
        "<div id=root></div><script type=module src=/app.js></script>",
        "<title>App</title><noscript>You need to enable JavaScript to run this app. It will"
        " not work without it, try as you may.</noscript><app-root></app-root><script></script>",
        "<div id=app>Loading...</div><script src=/docsify.js></script>",
        "<div id=root></div><noscript><a href=/plain>Plain</a></noscript><script></script>"
        f"<footer>{'All rights reserved. ' * 9}</footer>",
        CHALLENGE,
    ],
)
def test_a_start_page_that_is_not_the_site(cli, serve, home):
    cause = "check for robots" if home is CHALLENGE else "JavaScript"
    assert cli.map(serve({"/": home}), expect=3).is_one_line_error(3, cause)


def test_a_site_of_one_short_page_is_no_shell(cli, serve):
    site = serve(
        {"/": "<h1>Hello</h1><script src=/count.js></script>", "/count.js": Reply(type=None)}
    )
    assert cli.map(site).outcomes == {"/": "page"}


TURNS = {
    "login form": (LOGIN, "asks for a login"),
    "redirect to a login": (redirect("/login"), "asks for a login"),
    "challenge": (CHALLENGE, "check for robots"),
    "404": (status(404), "404 Not Found"),
    "form that asks for a name first": ("<title>Sign in</title><input type=email>", "for a login"),
    "notice in the site's template": (page("Un momento", "/0", "/1", "/2"), "same notice"),
    "JSON": (Reply('{"error": 1}', type="application/json"), "same notice"),
    "notice": (lambda request: f"<h1>Volvemos muy pronto</h1> id-{request.time}", "same notice"),
}


@pytest.mark.parametrize("name", TURNS)
def test_a_site_that_turns_midway_can_be_resumed(cli, serve, name):
    turn, cause = TURNS[name]
    paths = [f"/{n}" for n in range(200)]
    pages = {path: page(f"Page {path}", *paths[:5]) for path in paths} | {"/": page("home", *paths)}
    site = serve({"/robots.txt": "", "/login": LOGIN})

    def turning(request):
        if len(site.seen) <= 100:
            return pages.get(request.path, status(404))
        return turn(request) if callable(turn) else turn

    site.pages["*"] = turning
    result = cli.map(site, env=COOKIE, expect=3)
    assert cause in result.err
    assert "resume=true" in result.err
    kept = [row for row in cli.export("pages") if row["outcome"] != "skipped"]
    assert 50 < len(kept) < 100
    assert all(row["title"].startswith("Page") for row in kept[1:])

    site.pages = pages
    assert cli.map(site, env=COOKIE, resume="true").outcomes == dict.fromkeys(pages, "page")


@pytest.mark.parametrize("form", ["/members/{}", "/c{}/"])
def test_a_session_that_ends_behind_a_public_start_page(cli, serve, form):
    paths = [form.format(n) for n in range(100)]
    site = serve(
        {"/": links(*paths), "/robots.txt": "", "/webweftprobe": status(404), "/in": LOGIN}
    )
    site.pages["*"] = lambda r: page(r.path, paths[0]) if len(site.seen) < 40 else redirect("/in")
    result = cli.map(site, env=COOKIE, expect=3, concurrency=4)
    assert "session has ended" in result.err
    assert set(result.outcomes.values()) == {"page"}


def test_a_site_that_turns_as_its_assets_are_checked(cli, serve):
    site = serve({"/robots.txt": ""})
    home = page("home", body="<img alt src=/a.png>")
    site.pages["*"] = lambda r: status(404) if site.hits["/sitemap.xml"] else home
    assert "404" in cli.map(site, expect=3).err
    assert problems(cli, site) == []


@pytest.mark.parametrize("refusal", [CHALLENGE, status(403), status(404)])
def test_a_cached_start_page_does_not_hide_that_the_rest_has_turned(cli, serve, refusal):
    paths = [f"/{n}" for n in range(60)]
    site = serve({"/": links(*paths), "/robots.txt": "", "/webweftprobe": status(404)})
    site.pages["*"] = lambda r: page(r.path, paths[0]) if len(site.seen) < 20 else refusal
    assert set(cli.map(site, expect=3, concurrency=4).outcomes.values()) == {"page"}


def test_a_cookie_that_had_expired_behind_a_public_start_page(cli, serve):
    paths = [f"/members/{n}" for n in range(9)]
    site = serve({"/": links(*paths), "/login": LOGIN} | dict.fromkeys(paths, redirect("/login")))
    assert "in spite of" in cli.map(site, env=COOKIE, expect=3).err
    site.pages["/"] = links(*paths, "/logout")  # Signed in, with few rights.
    cli.map(site, env=COOKIE)


@pytest.mark.parametrize(
    "home",
    [
        "<title>Anmeldung erforderlich - Wiki</title>" + links("/a", "/b", "/c"),
        LOGIN + links("/privacy", "/terms", "/imprint"),
        "<title>Maintenance</title><p>We will be back soon.",
        "<title>404 Not Found</title>",
        page("Down for maintenance", "/a", "/b", "/c"),
        page("Making sure you're not a bot!", "/a"),
    ],
)
def test_other_things_in_the_start_page_s_place(cli, serve, home):
    assert cli.map(serve({"/": home}), env=COOKIE, expect=3).is_one_line_error(3)


def test_a_login_form_in_the_site_s_template_at_every_url(cli, serve):
    site = serve({"*": page("Members", "/a", "/b", "/c", "/d", body="<input type=password>")})
    assert "in spite of" in cli.map(site, env=COOKIE, expect=3).err


def test_pages_with_no_words_of_their_own_are_not_the_error_page(cli, serve):
    template = "<title>Guild</title><footer>Can't find something? Call us.</footer>"
    pages = {"/photos": template + "<img src=/photos.png>", "/archive": template + links("/photos")}
    site = serve(pages | {"/": page("home", *pages, "/gone"), "*": template})
    site.pages["/photos.png"] = Reply(type="image/png")
    cli.map(site)
    assert broken(cli, site) == {"/gone"}


def test_a_script_that_gives_its_error_page_without_the_parameter_too(cli, serve):
    error = page("Library", body="<p>This document does not exist.")
    site = serve({"/": links("/show?doc=1", "/show?doc=7"), "/show?doc=1": page("Hats")})
    site.pages["*"] = lambda request: error if request.path.startswith("/show") else status(404)
    cli.map(site)
    assert broken(cli, site) == {"/show?doc=7"}
