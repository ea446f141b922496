"""A site's report, in Chromium."""

import re
import shlex
from collections import Counter
from html import escape
from itertools import combinations
from operator import itemgetter

import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from tests.report.accessibility import serious_faults
from tests.scripts.pages import WORDS, shows
from tests.support.cli import Cli
from tests.support.server import Site, links, redirect, text
from webweft.pipelines.report.contents import command_to_resume
from webweft.pipelines.store.database import snapshot
from webweft.pipelines.store.runs import run_numbered

pytestmark = pytest.mark.xdist_group("report-site")

POSTS = [f"/blog/{number}" for number in range(60)]
VIEWS = ("Overview", "Problems", "URLs", "Assets", "Folders", "Link graph")


def page(title, *hrefs):
    about = f'<meta name=description content="{escape(title)}"><h1>{escape(title)}</h1>'
    return links(*hrefs, title=title) + about


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("shop"))
    (cli.folder / "webweft.toml").write_text("[thresholds]\nthin_page = 0")
    site = Site(
        {
            "/": page("Home", "/shop/", "/blog/", "/lost") + "<a href=/old>Our looms</a>",
            "/old": redirect("/shop/looms", 301),
            "/shop/": page("Shop", "/", "/shop/looms", "/shop/yarn", "/lost", "/absent"),
            "/shop/looms": page("Looms", "/shop/yarn#dyed", "/absent"),
            "/shop/yarn": page("Yarn", "/lost", "http://127.0.0.1:9/mill"),
            "/blog/": page("Blog", *POSTS),
            **{post: page(f"Post {post}", "/") for post in POSTS},
        }
    )
    cli.map(site, concurrency=1)  # The report lists URLs in the order of their responses.
    site.close()
    assert cli("report", "-O", "report.html").status == 0
    cli.site, cli.report = site, (cli.folder / "report.html").as_uri()
    yield cli
    cli.close()


def test_the_overview_leads_with_what_is_broken_in_most_places(shop, visit):
    tab = visit(shop.report)
    tiles = ["65 pages", "2 errors in 5 places", "1 warning", "1 note"]
    expect(tab.view.locator(".tile")).to_have_text(tiles)
    expect(tab.view.locator(".problem-groups h3 a")).to_have_text(
        ["Broken", "Fragment", "Redirect"]
    )
    expect(tab.view.locator(".problem-groups .url").first).to_have_text("/lost")
    expect(tab.view.locator(".depths b")).to_have_text(["1", "3", "61"])
    tab.view.get_by_role("link", name="3 at depth 1").click()
    expect(tab.column("Title")).to_have_text(["Shop", "Blog", "Looms"])


def test_a_page_with_no_data_does_not_appear(shop, visit):
    tab = visit(shop.report)
    expect(tab.page.locator("#side h2")).to_have_text(["Sites"])
    expect(tab.page.locator(".tabs a")).to_contain_text(VIEWS)
    expect(tab.page.locator(".tabs a")).to_have_count(len(VIEWS))


def test_the_problem_table_is_the_export(shop, visit):
    tab, rows = visit(shop.report), shop.export("problems")
    tab.go("Problems")
    for name, key in (("Kind", "kind"), ("URL", "url"), ("Found on", "found_on")):
        expect(tab.column(name)).to_have_text([r[key].removeprefix(shop.site.url) for r in rows])


def test_search_filter_and_sort_work_together_and_outlast_a_reload(shop, visit):
    tab = visit(shop.report)
    tab.go("Problems")
    tab.search("YARN")
    expect(tab.column("Kind")).to_have_text(["broken", "fragment"])
    tab.sort("Severity")
    tab.sort("Severity")
    expect(tab.column("Severity")).to_have_text(["warning", "error"])
    tab.choose("Severity", "error")
    tab.search(f"404 {shop.site.url}/lost")
    tab.sort("Found on")
    tab.sort("Found on")
    for _ in range(2):
        expect(tab.column("Found on")).to_have_text(["/shop/yarn", "/shop/", "/"])
        tab.page.reload()
    tab.search("nowhere")
    expect(tab.view.get_by_role("status")).to_have_text("Nothing matches")


def test_numbers_sort_as_numbers_over_every_page_of_the_table(shop, visit):
    tab = visit(shop.report)
    tab.go("URLs")
    tab.sort("Links in")
    expect(tab.column("Links in").first).to_have_text("61")
    tab.search("/blog/ post")
    tab.sort("URL")
    expect(tab.column("URL")).to_have_text(POSTS[:50])
    tab.view.get_by_role("button", name="Next").click()
    expect(tab.column("URL")).to_have_text(POSTS[50:])
    expect(tab.view.get_by_role("status")).to_have_text("51 to 60 of 60")


def test_links_in_and_out(shop, visit):
    tab = visit(shop.report)
    tab.go("URLs")
    tab.view.get_by_role("link", name="/shop/looms").click()
    expect(tab.view.locator(".facts h2")).to_have_text("Looms")
    expect(tab.column("From")).to_have_text(["/", "/shop/"])
    expect(tab.column("Text", "links in")).to_have_text(["Our looms", "/shop/looms"])
    expect(tab.column("Through")).to_have_text(["/old", ""])
    expect(tab.column("Outcome", "links out")).to_have_text(["page", "broken"])
    expect(tab.column("Kind")).to_have_text(["broken", "fragment"])
    tab.column("To").get_by_text("/shop/yarn").click()
    expect(tab.column("To")).to_have_text(["/lost", "http://127.0.0.1:9/mill"])
    tab.page.go_back()
    expect(tab.view.locator(".facts h2")).to_have_text("Looms")


def test_a_folder_leads_to_its_urls(shop, visit):
    tab = visit(shop.report)
    tab.go("Folders")
    expect(tab.view.locator(".folder")).to_have_text(
        [
            "/ 5 errors 65 pages 2 broken 68 URLs",
            "blog/ 61 pages",
            "shop/ 4 errors 3 pages",
        ]
    )
    tab.view.get_by_role("link", name="3 pages").click()
    expect(tab.column("Title")).to_have_text(["Shop", "Looms", "Yarn"])
    tab.view.get_by_role("button", name="Under /shop/").click()
    expect(tab.view.get_by_role("status")).to_have_text("1 to 50 of 68")


def test_by_keyboard_alone(shop, visit):
    tab = visit(shop.report)
    keys = tab.page.keyboard
    expect(tab.view).to_be_visible()
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):  # Skip the menu, then the second tab.
        keys.press(key)
    expect(tab.view.get_by_role("searchbox")).to_be_visible()
    expect(tab.page.get_by_role("link", name="Problems", exact=True)).to_be_focused()
    keys.press("/")
    keys.type("/absent")
    for key in (*["Tab"] * 9, "Enter"):
        keys.press(key)
    expect(tab.view.locator("th[aria-sort=ascending]")).to_have_text("Found on")
    expect(tab.column("Found on")).to_have_text(["/shop/", "/shop/looms"])
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    expect(tab.view.locator(".facts h2")).to_have_text("/absent")
    tab.page.go_back()
    expect(tab.column("URL").locator("a").first).to_be_focused()
    tab.go("Overview")
    keys.press("/")  # A view with no table sends a search to the URLs.
    expect(tab.view.get_by_role("searchbox", name="Search pages")).to_be_focused()


def test_nothing_is_wider_than_a_phone(shop, visit):
    tab = visit(shop.report, viewport={"width": 360, "height": 700})
    for name in VIEWS:
        tab.go(name)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360, name
    for circle in tab.view.locator("circle").all():
        expect(circle).to_be_in_viewport()


def test_dark_follows_the_system_and_can_be_switched(shop, visit):
    tab = visit(shop.report, color_scheme="dark")
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(20, 22, 29)")
    tab.page.get_by_role("button", name="light and dark").click()
    for _ in range(2):
        expect(tab.page.locator("body")).to_have_css("background-color", "rgb(246, 245, 241)")
        tab.page.reload()


def test_a_mail_preview_shows_the_overview_and_says_to_use_a_browser(shop, visit):
    stripped = LexborHTMLParser((shop.folder / "report.html").read_text())
    stripped.strip_tags(["script"])
    (preview := shop.folder / "preview.html").write_text(stripped.html)
    for tab in visit(shop.report, java_script_enabled=False), visit(preview.as_uri()):
        expect(tab.view).to_contain_text(["What to fix first"])
        expect(tab.view).to_have_count(1)
        expect(tab.page.get_by_text("Open the file in a browser")).to_be_visible()


def test_search_finds_a_url_however_it_is_pasted(shop, visit):
    tab, host = visit(shop.report), shop.site.host
    tab.go("URLs")
    for pasted, first in (
        (f"{host}/shop/yarn", "/shop/yarn"),
        (f"http://{host}/shop/looms#prices", "/shop/looms"),
        (f" HTTPS://www.{host}/blog/?utm_source=mail ", "/blog/"),
        (host, "/"),
        ("127.0.0.1:9/mill#top", "http://127.0.0.1:9/mill"),
    ):
        tab.search(pasted)
        expect(tab.column("URL").first).to_have_text(first)


def test_back_titles_and_a_bookmark_to_what_is_gone(shop, visit):
    tab, titles = visit(shop.report), set()
    for name in reversed(VIEWS):
        tab.go(name)
        titles.add(tab.page.title())
    assert len(titles) == len(VIEWS)
    tab.go("URLs")
    link = tab.view.get_by_role("link", name="/blog/35")
    link.scroll_into_view_if_needed()
    assert (top := tab.page.evaluate("scrollY")) > 500
    link.click()
    expect(tab.page).to_have_title(f"/blog/35 · {shop.site.host} · webweft")
    assert tab.page.evaluate("scrollY") == 0
    tab.page.go_back()
    expect(link).to_be_focused()
    assert tab.page.evaluate("scrollY") == top
    tab.page.goto(f"{tab.url}#site:gone.test/problems")
    expect(tab.page.get_by_text("It has nothing on gone.test")).to_be_visible()
    expect(tab.view).to_have_count(0)
    tab.page.get_by_role("link", name="See what it has").click()
    expect(tab.view).to_contain_text("What to fix first")


def test_findings_lead_to_their_causes(cli, serve, report):
    footer, dead = "<a href=/terms>Terms</a>", [f"/old/{number}" for number in range(9)]
    pages = {f"/{name}": page(name) + footer for name in "abcde"}
    pages["/a"] += "<a href=/hop>=Deeper</a>"
    pages["/"] = page("Home", *pages, "/list", "/private/a", "/private/b", "http://[bad/a/b")
    pages |= {
        "/list": page("List", *dead),
        "/hop": redirect("/deep", 301),
        "/deep": page("Deep") + "<img src=/logo.png alt=Logo>",
        "/robots.txt": text("User-agent: *\nDisallow: /private/"),
    }
    site = serve(pages)
    cli.map(site)
    tab = report()
    expect(tab.view.locator(".leads li")).to_contain_text(
        [
            "One page holds 9 of the 16 places with an error: /list",
            "One link makes 5 of the 16 places with an error: /terms",
        ]
    )
    expect(tab.view.locator(".line")).to_have_text([re.compile(r"robots.* 2$")])
    tab.view.get_by_role("link", name="5 of the 16").click()
    expect(tab.column("Found on")).to_have_text([f"/{name}" for name in "abcde"])
    tab.go("Problems")
    tab.group("By page to edit")
    tab.column("Errors").get_by_role("link", name="9").click()
    assert [row["url"] for row in tab.save()] == [site.url + path for path in dead]

    tab.go("Problems")
    tab.search("deeper")
    assert [row["text"] for row in tab.save()] == ["'=Deeper"]
    tab.go("URLs")
    tab.search("logo.png")
    tab.column("URL").locator("a").click()
    expect(tab.view.locator(".facts dl")).to_contain_text("404 Not Found")
    expect(tab.column("From", "used by")).to_have_text(["/deep"])
    expect(tab.view.locator(".path a")).to_have_text(["/", "/a", "/deep", "/logo.png"])
    expect(tab.view.locator(".path small")).to_have_text(
        ["the start", "“/a”", "“=Deeper”, through /hop", "“Logo”"]
    )

    tab.go("Folders")
    expect(tab.view.locator(".folder .url")).to_have_text(["/", "old/", "private/"])
    expect(tab.view.locator(".url[data-value=broken]")).to_have_text(["old/"])
    tab.view.get_by_role("link", name="1 link with an invalid URL").click()
    expect(tab.column("URL")).to_have_text(["http://[bad/a/b"])
    assert serious_faults(tab, url="/deep") == []


def test_pages_that_needed_scripts(cli, serve, report):
    del cli.env["WEBWEFT_BROWSER"]
    site = serve({"/": shows(WORDS + "<a href=/a>More</a>"), "/a": page("A")})
    cli.map(site)
    tab = report()
    expect(tab.view.locator(".line b")).to_have_text(["1", "1", "0"])
    tab.view.get_by_role("link", name="Pages that were rendered").click()
    rendered = [row["url"] for row in cli.export("pages") if row["rendered"] == "True"]
    assert [row["url"] for row in tab.save()] == rendered == [f"{site.url}/"]


def test_a_site_move_that_is_carried_on(cli, serve, report):
    site = serve({"/": page("Home", "/a", "/b"), "/a": page("A"), "/b": page("B")})
    cli.map(site)
    site.pages |= {"/a": redirect("/", 301), "/b": redirect("/new"), "/new": page("B")}
    cli.map(site, urls=1, max_pages=1)
    command = report().page.locator(".notice code:visible").inner_text()
    assert "Resuming run 2" in cli(*shlex.split(command)[1:]).err
    tab, moves = report(), cli.export("redirects")
    tab.view.get_by_role("link", name="to home 1").click()
    expect(tab.column("URL")).to_have_text(["/a"])
    tab.choose("Verdict", "")
    expect(tab.column("Verdict")).to_have_text(["to home", "temporary", "ok"])
    assert sorted(tab.save(), key=itemgetter("url")) == sorted(moves, key=itemgetter("url"))
    assert serious_faults(tab, "moves") == []


def test_a_checked_folder_with_a_suggestion(cli, report):
    (folder := cli.folder / "public").mkdir()
    (folder / "index.html").write_text(page("Home", "/opening-huors.html", "/opening-hours.html"))
    (folder / "opening-hours.html").write_text(page("Hours"))
    assert cli("check", folder).status == 1
    tab = report()
    expect(tab.view).to_contain_text("Suggestion: /opening-hours.html")
    tab.go("Problems")
    suggestions = [row["suggestion"] for row in cli.export("problems")]
    assert [row["suggestion"] for row in tab.save()] == suggestions
    with snapshot(cli.folder / "webweft.db") as store:
        command = command_to_resume(store, run_numbered(store, 1))
    assert "opening-huors" in cli(*shlex.split(command)[1:]).out


def test_markup_and_script_from_the_site_stay_text(cli, serve, report):
    markup = "</script></title><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}"
    odd = "/a'\"><svg onload=alert(3)>/?q=<script>&sort=x#<b>"
    hrefs = odd, "javascript:alert(4)", " JaVaScRiPt:alert(5)", "http://[<script>alert(6)</script>"
    pages = {
        "/": page(markup, *hrefs, "/away") + f"<a href=/lost>{escape(markup)}</a>",
        "/away": redirect("javascript:alert(7)"),
        "/lost": redirect("/lost2"),
        "/lost2": redirect("/lost"),
        "*": page(markup, "/"),
    }
    site = serve(pages)
    cli.map(site)
    pages["/"] = pages["/"].replace("<title>", "<title>New ")
    cli.map(site)
    tab = report()

    def assert_inert():
        expect(
            tab.page.locator("main :is(img, [onload], [onerror], script:not([data-name]))")
        ).to_have_count(0)
        targets = tab.page.locator("main a").evaluate_all(
            "all => all.map(a => a.getAttribute('href'))"
        )
        assert all(target.startswith(("#", "http://")) for target in targets)

    for name in (*VIEWS, "Changes"):
        tab.go(name)
        assert_inert()
    tab.go("URLs")
    expect(tab.column("Title").nth(1)).to_have_text(markup)
    tab.column("URL").nth(1).locator("a").click()
    expect(tab.view.locator(".facts h2")).to_have_text(markup)
    for url in ("/", "/away", "javascript:alert(8)"):
        tab.page.goto(f"{tab.url}#/page?url={url}")
        expect(tab.view.locator(".facts .url")).to_have_text(url if ":" in url else site.url + url)
        assert_inert()


def test_urls_in_other_alphabets_are_readable_and_found_either_way(cli, serve, report):
    site = serve({"/": links("/織物/a", "/caf%E9", "/%E2%80%AEback"), "*": "<p>"})
    cli.map(site)
    tab = report()
    tab.go("URLs")
    expect(tab.column("URL")).to_have_text(["/", "/織物/a", "/caf%E9", "/%E2%80%AEback"])
    for typed, found in (
        ("織", "/織物/a"),
        ("%E9", "/caf%E9"),
        (f"{site.url}/%E7%B9%94", "/織物/a"),
    ):
        tab.search(typed)
        expect(tab.column("URL")).to_have_text([found])
    tab.column("URL").locator("a").click()
    expect(tab.column("From")).to_have_text(["/"])


@pytest.mark.usefixtures("short_pages")
def test_changes_and_several_sites(cli, serve, report):
    pages = {"/": page("Home", "/a", "/lost"), "/a": page("A"), "/b": page("B")}
    site, other = serve(pages), serve({"/": page("Other")})
    cli.map(site)
    cli.map(other)
    pages["/"] = page("Home", "/b")
    cli.map(site)
    tab = report()
    expect(tab.page.locator("#side nav a")).to_have_text([site.host, other.host])
    expect(tab.view.locator(".chart[data-value=error] b")).to_have_text(["1", "0"])
    tab.go("Changes")
    expect(tab.column("Change")).to_have_text(["added", "no longer linked", "changed", "mended"])
    expect(tab.column("URL")).to_have_text(["/b", "/a", "/", "/lost"])
    tab.go(other.host)
    expect(tab.view).to_contain_text("No problem was found.")

    alone = report("--run", "1")
    expect(alone.view.locator(".tile").nth(1)).to_have_text("1 error")
    assert other.host not in (cli.folder / "report.html").read_text()
    assert serious_faults(tab, "overview", "changes") == []


def test_a_failed_run_does_not_hide_the_last_map(cli, serve, report):
    pages = {"/": page("Home")}
    site = serve(pages)
    cli.map(site)
    del pages["/"]
    cli.map(site, expect=3)
    tab = report()
    expect(tab.view.locator(".tile").first).to_have_text("1 page")
    expect(tab.page.locator(".notice:visible")).to_contain_text("The later run 2 failed")
    alone = report("--run", "2")
    expect(alone.view).to_contain_text("404 Not Found")
    expect(alone.view.locator("code")).to_have_text(f"webweft crawl sitemap -a domain={site.host}")
    assert serious_faults(alone) == []


def test_a_flat_site_is_grouped_by_the_pages_that_lead_to_others(cli, serve, report):
    chapters = {f"/chapter{c}": [f"/section{c}-{s}" for s in range(10 + c)] for c in range(20)}
    sections = [section for held in chapters.values() for section in held]
    pages = {"/": links("/index", *chapters), "/index": links(*sections), "*": links("/")}
    cli.map(serve(pages | {chapter: links(*held) for chapter, held in chapters.items()}))
    tab = report()
    tab.go("Link graph")
    labels = tab.view.locator("svg text")
    sizes = Counter(int(size) for size in labels.locator("tspan").all_text_contents())
    assert sizes == Counter([2, *(len(held) + 1 for held in chapters.values())])
    for a, b in combinations([label.bounding_box() for label in labels.all()], 2):
        assert abs(a["y"] - b["y"]) >= a["height"] or abs(a["x"] - b["x"]) >= a["width"]
    group = tab.view.get_by_role("link", name="/chapter3")
    group.focus()
    expect(tab.view.locator("path.in title")).to_contain_text(["14 links from /+ to /chapter3+"])
    tab.page.keyboard.press("Enter")
    tab.sort("URL")
    expect(tab.column("URL")).to_have_text(["/chapter3", *chapters["/chapter3"]])
