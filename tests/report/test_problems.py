"""A site's problems in Chromium: their groupings, their causes and their CSV."""

import codecs
from itertools import product
from operator import itemgetter

import pytest
from playwright.sync_api import expect

from tests.report.accessibility import serious_faults
from tests.report.test_site import page
from tests.support.server import links

GROUPINGS = ("By page to edit", "By cause", "Each place")
WHAT = itemgetter("severity", "kind", "url", "found_on", "text")


@pytest.fixture(params=["file", "serve"])
def open_report(request, report, viewer, visit):
    """Open the file, or `serve` with a limit that makes it hold the rows as for a huge site."""
    if request.param == "file":
        return report
    return lambda **options: visit(viewer("--max-rows", 2).url, **options)


def test_a_filter_holds_in_every_grouping_and_in_its_csv(cli, serve, open_report):
    pages = {
        "/": links("/a", "/b", "/c", "/lost"),
        "/a": links("/lost", "/absent", "/b#none") + "<a href=/lost>Käse</a>",
        "/b": links("/absent"),
        "/c": links("/b#none"),
    }
    site = serve(pages)
    cli.map(site)
    errors = [row for row in cli.export("problems") if row["severity"] == "error"]
    tab = open_report()
    tab.view.locator(".tile[data-value=error]").click()
    counts = "5 problems on 3 pages", "5 problems from 2 causes", "5 rows"
    for name, count in zip(GROUPINGS, counts, strict=True):
        tab.group(name)
        expect(tab.view.locator(".count")).to_have_text(count)
        assert sorted(map(WHAT, tab.save())) == sorted(map(WHAT, errors))
        assert tab.saved.startswith(codecs.BOM_UTF8 + b"severity,")
    (cli.folder / "saved.csv").write_bytes(tab.saved)
    cli.map(site, fail_on="error", baseline="saved.csv")

    tab.group("By page to edit")
    expect(tab.column("Page to edit")).to_have_text(["/a", "/b", "/"])
    expect(tab.column("Warnings")).to_have_text(["0"] * 3)
    in_order = [row["page_to_edit"].removeprefix(site.url) for row in tab.save()]
    assert in_order == ["/a", "/a", "/a", "/b", "/"]
    tab.search("lost")
    expect(tab.column("Errors")).to_have_text(["2", "1"])
    tab.column("Errors").get_by_role("link", name="2").click()
    expect(tab.column("Text")).to_have_text(["/lost", "Käse"])
    tab.group("By cause")
    expect(tab.column("Places")).to_have_text(["2"])


def test_only_a_link_with_the_same_text_is_put_down_to_a_template(cli, serve, report):
    pages = {}
    for number in range(20):
        text = "the guide" if number < 8 else f"chapter {number}"
        pages[f"/{number}"] = (
            page(f"Page {number}")
            + f"<a href=/guide>{text}</a> <img src=/photo.png alt='Photo {number}'>"
            + "<a href=/terms>Terms</a> <a href=/terms>Legal</a>"
        )
    pages["/0"] += "<a href=/terms>our terms</a>"
    cli.map(serve({"/": page("Home", *pages), **pages}))
    expect(report().view.locator(".leads li")).to_have_text(
        [
            "One missing page makes 20 of the 81 places with an error: /guide"
            " 20 pages link to it with 13 different texts, so restore it or redirect it.",
            "One missing file makes 20 of the 81 places with an error: /photo.png"
            " 20 pages link to it with 20 different texts, so restore it or redirect it.",
            "One link makes 41 of the 81 places with an error: /terms"
            " It is on 20 pages, so it is probably in a template.",
        ]
    )


def test_a_bookmark_keeps_to_its_cause_in_later_runs(cli, serve, open_report):
    def pages(names, *dead, text="Edit"):
        made = {f"/{n}": page(n, *dead) + f"<a href=/edit/{n}>{text}</a>" for n in names}
        return made | {"/": page("Home", *made)}

    def places_at(address):
        tab.page.goto(tab.url + address)
        return tab.column("URL")

    names = ["ash", "box", "cork", "elm", "fir", "oak"]
    site = serve(pages(names, "/a-fixed", "/b-kept"))
    cli.map(site)
    tab = open_report()
    leads = tab.view.locator(".leads a:not(.url)")
    expect(leads).to_have_count(3)
    fixed, kept, template = [link.get_attribute("href") for link in leads.all()]

    site.pages |= pages(names, "/b-kept", text="Improve this page")
    site.pages["/"] += "<a href=/edit/oak>Help with the oak</a>"
    site.pages["/edit/"] = page("Editing")
    site.pages["/"] += "<a href=/edit/>Editing</a>"
    cli.map(site)
    tab = open_report()
    expect(places_at(kept)).to_have_text(["/b-kept"] * 6)
    expect(places_at(template)).to_have_count(6)
    expect(places_at(fixed)).to_have_count(0)
    expect(tab.view.locator(".gone")).to_contain_text("broken:/a-fixed is gone: run 2 did not")
    expect(tab.view.locator(".gone")).to_be_visible()
    places_at(f"{kept}&severity=note")
    expect(tab.view.get_by_role("combobox", name="Severity")).to_have_value("note")
    expect(tab.view.locator(".gone")).to_be_hidden()

    site.pages |= pages(names[:1])  # One link is too few to count as a template's.
    cli.map(site)
    tab = open_report()
    expect(places_at(template)).to_have_text(["/edit/ash"])


def test_every_column_can_be_read_beside_a_suggestion(cli, report):
    (folder := cli.folder / "public").mkdir()
    path, text = "opening-hours-of-the-weaving-workshop", "Information about international delivery"
    home = page("Home", f"/{path}.html") + f"<a href=/{path}s.html>{text}</a>"
    (folder / "index.html").write_text(home)
    (folder / f"{path}.html").write_text(links("/") + f"<a href=/{path}s.html>{text}</a>")
    assert cli("check", folder).status == 1
    tab = report()
    views = ("problems", "causes", f"page?url=/{path}.html")
    for width, view in product((1280, 1024, 360), views):
        tab.page.set_viewport_size({"width": width, "height": 800})
        tab.page.goto(f"{tab.url}#/{view}")
        expect(tab.view).to_have_attribute("data-view", view.partition("?")[0])
        expect(tab.column("Suggestion").first).to_have_text(f"/{path}.html")
        cells = tab.view.locator("td:is(.page, .text):visible:not(:empty)")
        assert min(cells.evaluate_all("all => all.map(cell => cell.offsetWidth)")) >= 140
        assert tab.page.evaluate("document.documentElement.scrollWidth") == width
    assert serious_faults(tab, "edit") == []
