"""axe-core in every view, light and dark."""

from playwright.sync_api import expect

from tests.shares.collecting import article, collect
from tests.support import needs
from tests.support.feeds import Follower, item, rss
from tests.support.networks import Mastodon
from tests.support.server import links, redirect, status

SERIOUS_FAULTS = """async options => {
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
}"""
COLOURS_ONLY = {"runOnly": ["color-contrast", "link-in-text-block"]}


def test_no_view_has_a_serious_fault(cli, serve, report):
    axe = (needs.npm("axe-core") / "axe.min.js").read_text()
    lost = [f"/a/lost{number}" for number in range(5)]
    site = serve({"/": links("/a/", "/old"), "/old": redirect("/a/"), "/b": "<p>b", "/a/": "<p>"})
    cli.map(site)
    site.pages["/a/"] = links(*lost, "/#none", title="A") + "<img src=/lost.png>"
    site.pages |= {"/feed": rss(item("a", text="words")), "/gone": status(410)}
    cli.map(site)
    cli.map(serve({}), expect=3)
    Follower(cli, f"{site.url}/feed", f"{site.url}/gone").poll()
    collect(cli, Mastodon(serve, [("ann", article("a")), ("bob", article("a"))]))
    for end in ("/a/", "/b"):
        cli("crawl", "wikirace", "-a", f"start={site.url}/", "-a", f"end={end}")
    tab, faults = report(), {}
    tab.page.evaluate(axe)
    views = tab.page.locator(".view").evaluate_all("all => all.map(view => view.id)")
    assert len(views) > 15
    for view in views:
        tab.page.goto(f"{tab.url}#{view}{'?url=/a/' if view.endswith('/page') else ''}")
        expect(tab.view).to_have_id(view)
        for scheme, options in (("light", {}), ("dark", COLOURS_ONLY)):
            tab.page.emulate_media(color_scheme=scheme)
            if found := tab.page.evaluate(SERIOUS_FAULTS, options):
                faults[view, scheme] = found
    assert faults == {}
