"""On random sites and changes, each count and row of the report equals its export."""

import random
import re
from collections import Counter
from urllib.parse import parse_qsl, quote

import pytest

from tests.audit.pages import urlset
from tests.support.cli import read_csv
from tests.support.server import redirect, text

# Opens each address, and gives the size of each table there and the steps of its click path.
VISIT_ALL = """async addresses => {
  const found = [], pause = () => new Promise((resume) => setTimeout(resume));
  for (const address of addresses) {
    const view = document.getElementById(address.slice(1).split("?")[0]);
    history.pushState(null, "", address);
    dispatchEvent(new HashChangeEvent("hashchange"));
    do await pause(); while (!view.checkVisibility());
    const size = (table) => table.querySelector("output").value.match(/\\d*$/)[0];
    const sizes = [...view.querySelectorAll(".table")].map((table) => Number(size(table)));
    found.push([sizes, [...view.querySelectorAll(".path a")].map((step) => step.text)]);
  }
  return found;
}"""


def random_site(dice, paths):
    """Its links repeat under other texts, and go through redirects, to fragments and to nothing."""
    pages = {"/robots.txt": text("User-agent: *\nDisallow: /c/")}
    targets = [*paths, *paths, "/a/lost", "/b/lost", "/c/closed", "http://[bad/a/"]
    for path in ["/", *paths, "/alone"]:
        fate = 1 if path in ("/", "/alone") else dice.random()
        if fate < 0.2:
            pages[path] = redirect(dice.choice(paths), 301)
        elif fate > 0.3:
            body = f"<title>{dice.choice([path, path, 'Same', ''])}</title><p>{path}"
            for target in dice.choices(targets, k=7 if path == "/" else dice.randrange(5)):
                href = target + dice.choice(["", "", "#none"])
                words = dice.sample(["one", "two", "=3", ""], dice.randint(1, 3))
                body += "".join(f'<a href="{href}">{word}</a>' for word in words)
            pages[path] = body + dice.choice(["", "<img src=/lost.png>"])
    return pages


def cells(rows, *keys):
    return Counter(tuple(row[key] for key in keys) for row in rows)


def rows_at(address, exports, origin):
    """The rows of an export that an address of the report stands for."""
    view, _, query = address.partition("/")[2].partition("?")
    filters = dict(parse_qsl(query))
    if view == "causes":
        return {
            row["cause"] for row in exports["problems"] if row["severity"] == filters["severity"]
        }
    under, in_no_folder = filters.pop("under", None), filters.pop("folder", None)
    return [
        row
        for row in exports[view]
        for place in [(view == "problems" and row["found_on"]) or row["url"]]
        if (not under or place.startswith(origin + under))
        and (not in_no_folder or row["detail"] == "invalid URL")
        and filters.get("page_to_edit") in (None, place.removeprefix(origin))
        and all((row[key] or "none") == filters[key] for key in filters.keys() - {"page_to_edit"})
    ]


def way_from(url, pages):
    way = []
    while url and url not in way:
        way.append(url)
        url = pages[url]["redirect_to"]
    return way


@pytest.mark.parametrize("seed", range(2))
def test_each_count_and_row_equals_its_export(cli, serve, report, seed):
    dice = random.Random(seed)
    paths = [f"{dice.choice(['/', '/a/', '/a/b/', '/b/'])}{n}" for n in range(14)]
    site = serve(random_site(dice, paths))
    site.pages["/sitemap.xml"] = urlset(f"{site.url}/alone")
    cli.map(site)
    before, other = cli.export("problems"), random_site(dice, paths)
    for path in ["/", *dice.sample(paths, 5)][seed % 2 :]:
        site.pages.pop(path, None)
        site.pages |= {path: other[path]} if path in other else {}
    cli.map(site)
    exports = {name: cli.export(name) for name in ("pages", "problems", "links")}
    exports["changes"] = read_csv(cli("diff").out)
    pages, links = {row["url"]: row for row in exports["pages"]}, exports["links"]
    changes, tab = Counter(row["change"] for row in exports["changes"]), report()
    assert len(before) - changes["mended"] + changes["new_problem"] == len(exports["problems"])

    def page_of(url):
        return url if url in pages else url.partition("#")[0]

    saved = {}
    for name, view, keys in (
        ("Problems", "problems", ("severity", "kind", "url", "found_on", "text")),
        ("Changes", "changes", ("change", "url")),
        ("URLs", "pages", ("url", "outcome", "status", "title", "depth", "detail")),
    ):
        tab.go(name)
        saved[view] = tab.save()
        assert cells(saved[view], *keys) == cells(exports[view], *keys)
    assert tab.page.locator(".chart[data-value=error] b").all_text_contents() == [
        str(len({row["cause"] for row in rows if row["severity"] == "error"}))
        for rows in (before, exports["problems"])
    ]

    # Each number that is a link counts the rows that it leads to, and those of the export.
    numbers = tab.page.locator(".tile, .bar, .line, .depths a, .sum a, .counts a, .tabs a")
    numbers = numbers.evaluate_all(
        "all => all.map(a => [a.getAttribute('href'), (a.querySelector('b') ?? a).textContent])"
    )
    counts = {
        address: int(number[0])
        for address, words in numbers
        if (number := re.search(r"\d+", words))
        and not re.search("/(others|page\\?)|group=", address)
    }
    assert any("depth=none" in address for address in counts)
    for address, (sizes, _) in zip(counts, tab.page.evaluate(VISIT_ALL, list(counts)), strict=True):
        assert counts[address] == sizes[0] == len(rows_at(address, exports, site.url)), address

    views = [f"#site:{site.host}/page?url={quote(url.removeprefix(site.url))}" for url in pages]
    for row, (sizes, path) in zip(saved["pages"], tab.page.evaluate(VISIT_ALL, views), strict=True):
        url = row["url"]
        inward = [link for link in links if url in way_from(link["target"], pages)]
        outward = [link for link in links if link["source"] == url]
        here = [p for p in exports["problems"] if url in (page_of(p["url"]), p["found_on"])]
        assert sizes[:3] == [len(here), len(inward), len(outward)], url
        assert sizes[:3] == [int(row[key]) for key in ("problems", "links_in", "links_out")], url
        assert row["from_pages"] == ("" if row["redirect"] else pages[url]["inlinks"])
        assert len(path[1:]) == int(row["depth"] or 0) or row["outcome"] != "page"

    busiest = max(saved["pages"], key=lambda row: int(row["links_in"]))["url"]
    tab.page.evaluate(VISIT_ALL, [views[list(pages).index(busiest)]])
    inward = [link for link in links if busiest in way_from(link["target"], pages)]
    assert cells(tab.save("links in"), "from", "text", "kind") == cells(
        inward, "source", "text", "kind"
    )
