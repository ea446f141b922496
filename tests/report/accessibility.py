"""axe-core, on the views of an open report."""

from playwright.sync_api import expect

from tests.support import needs

SERIOUS_FAULTS = """async options => {
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
}"""
COLOURS_ONLY = {"runOnly": ["color-contrast", "link-in-text-block"]}


def serious_faults(tab, *names, url="/"):
    """In the named views or in all, light and dark. `url` is shown in the view of a URL."""
    tab.page.evaluate((needs.npm("axe-core") / "axe.min.js").read_text(encoding="utf-8"))
    views = tab.page.locator(".view").evaluate_all("all => all.map(view => view.id)")
    views = [view for view in views if not names or view.partition("/")[2] in names]
    assert len(views) >= max(len(names), 1)
    faults = []
    for view in views:
        tab.page.evaluate(
            "hash => location.hash = hash", f"{view}?url={url}" if view.endswith("/page") else view
        )
        expect(tab.view).to_have_id(view)
        for scheme, options in (("light", {}), ("dark", COLOURS_ONLY)):
            tab.page.emulate_media(color_scheme=scheme)
            faults += [(view, scheme, each) for each in tab.page.evaluate(SERIOUS_FAULTS, options)]
    return faults
