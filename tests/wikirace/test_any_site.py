"""Races on sites that are no wiki."""

import pytest

from tests.support.server import Reply, drop, free_port, in_turn, links, redirect, status, text


def paths(result, site):
    return [[url.removeprefix(site.url) for url in row["path"]] for row in result.paths]


def test_a_race_with_redirects_and_link_text(race, serve):
    elsewhere = serve({})
    site = serve(
        {
            "/": links("/dead", elsewhere.url, "/away") + "<a href='/old?b=1&a=2'>Old\x1b way</a>",
            "/away": redirect(elsewhere.url),
            "/old?b=1&a=2": redirect("/new"),
            "/new": "<a href=/alias><img alt=Goal></a>",
            "/alias": redirect("/goal.pdf"),
            "/goal.pdf": Reply(b"%PDF", type="application/pdf"),
        }
    )
    result = race("/", "/goal.pdf", site=site.host)
    assert paths(result, site) == [["/", "/new", "/goal.pdf"]]
    assert result.paths[0]["via"] == ["Old\ufffd way", "Goal"]
    assert max(site.hits.values()) == 1
    assert not any("api.php" in path for path in site.hits)
    assert not elsewhere.seen


def test_a_page_that_only_refreshes_is_a_redirect(race, serve):
    def refresh(url):
        return f'<title>Moved</title><meta http-equiv=refresh content="0; url={url}">'

    pages = {
        "/": refresh("/news") + links("/self", "/old"),
        "/self": refresh("/self"),
        "/new": links("/goal"),
        "/goal": "The goal",
        "/news": "The news",
    }
    aim = Reply("<title>Moved</title>", headers={"Refresh": "2;url=/goal"})
    site = serve(pages | {"/was": refresh("/"), "/old": refresh("/new"), "/aim": aim})
    result = race(f"{site.url}/was", "/aim", shortest=True)
    assert paths(result, site) == [["/", "/new", "/goal"]]


@pytest.mark.parametrize(
    "head",
    [
        '<meta http-equiv=refresh content="10; url=/">',
        '<meta http-equiv=refresh content="5; url=/slide">',
        '<noscript><meta http-equiv=refresh content="0; url=/"></noscript>',
        '<meta http-equiv=refresh content="0; url=/logout">',
    ],
)
def test_a_page_that_is_read_before_it_refreshes_is_no_redirect(race, serve, head):
    slide = '<meta http-equiv=refresh content="5; url=/talk">Another slide'
    site = serve({"/": links("/talk"), "/talk": f"{head}<h1>A talk</h1>", "/slide": slide})
    assert paths(race(site.url + "/", "/talk"), site) == [["/", "/talk"]]
    assert "/logout" not in site.hits


def test_titles_fall_to_html_where_there_is_no_api(race, serve):
    def page(title, *hrefs):
        return f'<link rel=canonical href="/wiki/{title}">' + links(*hrefs, title=title)

    site = serve(
        {
            "/wiki/A": page("A", "/wiki/Bee"),
            **dict.fromkeys(["/wiki/Bee", "/wiki/B"], page("B", "/wiki/Sea")),
            **dict.fromkeys(["/wiki/Sea", "/wiki/C"], page("C")),
        }
    )
    assert paths(race("A", "C", site=site.url), site) == [["/wiki/A", "/wiki/B", "/wiki/C"]]
    assert max(site.hits.values()) == 1


def test_a_wrong_canonical_link_makes_no_false_path(race, serve, tmp_path):
    loose = '<link rel=canonical href="/end">'
    site = serve({"/": links("/a"), "/a": loose + links("/"), "/end": "<title>End</title>"})
    race(site.url, "/end", expect=1)
    assert (tmp_path / "paths.jsonl").read_text() == ""


def test_pages_that_share_a_title_links_and_a_canonical_link_stay_apart(race, serve):
    frame = '<link rel=canonical href="/">' + links("/", "/a", "/b", title="Shop")
    site = serve({"/": f"{frame} Welcome", "/a": f"{frame} About us", "/b": f"{frame} Write to us"})
    assert paths(race(f"{site.url}/a", "/b"), site) == [["/a", "/b"]]


def test_a_folder_and_its_index_page_are_one_end(race, serve):
    site = serve({"/a": links("/index.html")} | dict.fromkeys(["/", "/index.html"], links("/a")))
    assert paths(race(f"{site.url}/a", "/"), site) == [["/a", "/"]]


def test_shortest_exclude_and_robots_txt(race, serve):
    site = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": links("/goal-guide", "/plain", "/private", "/skip/x"),
            "/goal-guide": links("/goal-notes"),
            **dict.fromkeys(["/goal-notes", "/plain", "/private", "/skip/x"], links("/goal")),
            "/goal": links("/goal-guide", "/goal-notes"),
        }
    )
    assert race(site.url, "/goal", exclude="/skip/").paths[0]["hops"] == 3
    result = race(site.url, "/goal", exclude="/skip/", shortest="true", paths=3)
    assert paths(result, site) == [["/", "/plain", "/goal"]]
    assert {"/private", "/skip/x"}.isdisjoint(site.hits)


def test_a_page_that_failed_leaves_no_path_unproven(race, serve):
    site = serve({"/": links("/a"), "/a": drop(), "/end": "<p>"})
    assert "nothing is proven" in race(site.url, "/end", expect=3).err


def test_ends_that_cannot_be_read(race, serve):
    site = serve({"/": links("/install.html"), "/down": status(500)})
    assert race(site.url, "/instal.html", expect=2).is_one_line_error(2, "'/install.html'")
    assert race(site.url, "/down", expect=3).is_one_line_error(3, "500")
    down = f"127.0.0.1:{free_port()}"
    assert race("A", "B", site=down, expect=3).is_one_line_error(3, "connection refused")


def test_a_password_in_a_url_is_used_and_not_kept(race, serve, tmp_path):
    site = serve({"*": lambda r: links("/end") if r.headers["Authorization"] else status(401)})
    result = race(f"http://me:hunter2@{site.host}/", "/end")
    files = [path.read_text("latin-1") for path in tmp_path.iterdir()]
    assert "hunter2" not in "".join([*files, result.out, result.err])


@pytest.mark.parametrize("site_is_down", [False, True])
def test_many_failures_end_a_race_only_if_the_start_fails_too(race, serve, site_is_down):
    home = links(*(f"/goal/{n}" for n in range(13)), "/way")
    site = serve({"/way": links("/goal"), "/goal": "<p>", "/robots.txt": "", "*": status(500)})
    site.pages["/"] = in_turn(home, status(500) if site_is_down else home)
    result = race(site.url, "/goal", "-s", "RETRY_TIMES=0", expect=3 * site_is_down)
    assert paths(result, site) == ([] if site_is_down else [["/", "/way", "/goal"]])
    assert ("stopped answering" in result.err) == site_is_down


def test_a_link_with_no_text_is_said_to_have_none(race, serve):
    site = serve(
        {
            "/": "<a href=/icon><svg><style>.a { fill: red }</style></svg></a>",
            "/icon": "<a href=/end></a><a href=/end><style>b {}</style>The end</a>",
            "/end": "<p>",
        }
    )
    result = race(site.url, "/end")
    assert result.paths[0]["via"] == ["(the link has no text)", "The end"]
    assert "/icon (the link has no text)\n" in result.out


def test_a_race_requests_nothing_that_acts(race, serve):
    home = links("/logout", "/p?add-to-cart=7") + "<a href=/posts/7 data-method=delete>x</a>"
    site = serve({"/": home, "*": links("/end")})
    assert "2 pages closed to us" in race(site.url, "/end", expect=1).err
    assert site.page_hits().keys() == {"/", "/end"}


@pytest.mark.parametrize(
    "pages",
    [
        {"/": links("/a"), "/a": "<div id=root></div><script src=/app.js></script>"},
        {"/": links("/a"), "/a": "<title>Just a moment...</title>Checking your browser"},
    ],
)
def test_a_stand_in_for_a_page_proves_nothing(race, serve, pages):
    site = serve({**pages, "/end": "<p>"})
    assert "nothing is proven" in race(site.url, "/end", expect=3).err


def test_a_failed_page_that_only_the_end_links_to_hides_no_path(race, serve):
    pages = {f"/{n}": links("/") for n in range(30)}
    pages |= {"/": links(*pages), "/goal": links("/broken", "/closed")}
    site = serve(pages | {"/broken": status(500), "/closed": status(403)})
    result = race("/", "/goal", "-s", "RETRY_TIMES=0", site=site.url, expect=1)
    assert {"/broken", "/closed"} <= site.hits.keys()
    assert "closed to us" not in result.err
