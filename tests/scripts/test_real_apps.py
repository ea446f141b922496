"""Apps that are built from npm packages, mapped with default settings."""

import pytest

from tests.audit.pages import problems
from tests.support import apps

pytestmark = pytest.mark.usefixtures("browser")
FAULTS = ("broken", "fragment", "script_error", "duplicate_content", "unchecked")


def faults(cli, site):
    return {(kind, url) for kind, url, _ in problems(cli, site) if kind in FAULTS}


@pytest.mark.parametrize(("router", "root"), [("browser", ""), ("hash", "/#")])
def test_vite_with_react_router(cli, serve, tmp_path, router, root):
    apps.build_shop(tmp_path / "shop", 5, router)
    site = serve(apps.from_folder(tmp_path / "shop", "index.html" if not root else None))
    result = cli.map(site)
    pages = ["/", f"{root}/help", *(f"{root}/products/{n}" for n in range(1, 6))]
    broken = [f"{root}/gone", f"{root}/products/999999"]
    assert result.outcomes == {
        **dict.fromkeys(pages, "page"),
        **dict.fromkeys(broken, "broken"),
        f"{root}/support": "redirect",
    }
    assert result.rows[f"{root}/products/4"]["title"] == "Skein 4 | Yarn shop"
    assert faults(cli, site) == {
        *(("broken", url) for url in broken),
        ("fragment", f"{root}/help#no-part"),
    }
    assert {path for path, row in cli.pages(site).items() if row["rendered"] == "True"} == {*pages}
    loads = [seen.path for seen in site.seen if seen.method == "GET" and seen.path.endswith(".js")]
    assert len(loads) <= 2 * len(set(loads))  # For the browser, and perhaps for the audit.


def test_docsify(cli, serve, tmp_path):
    apps.build_docsify(tmp_path / "docs")
    site = serve(apps.from_folder(tmp_path / "docs"))
    pages = ["/", "/#/guide/looms", "/#/guide/yarn", "/#/errors", "/#/menu-only", "/#/draft"]
    (tmp_path / "docs/draft.md").write_text("# Draft\n\nOnly the start URL names it.")
    result = cli.map(site, domain=f"{site.url}/#/draft")
    assert result.outcomes == {**dict.fromkeys(pages, "page"), "/#/gone": "broken"}
    assert faults(cli, site) == {
        ("broken", "/#/gone"),
        ("broken", "/guide/fleece.png"),
        ("fragment", "/#/guide/yarn#no-part"),
    }


def test_vitepress(cli, serve, tmp_path):
    site = serve(apps.from_folder(apps.build_vitepress(tmp_path)))
    pages = ["/", "/guide/looms.html", "/guide/yarn.html", "/errors.html", "/menu-only.html"]
    assert cli.map(site).outcomes == {**dict.fromkeys(pages, "page"), "/gone.html": "broken"}
    assert faults(cli, site) == {("broken", "/gone.html"), ("fragment", "/guide/yarn.html#no-part")}
