"""Real manuals, with wget2 as the second opinion."""

import subprocess
from collections import Counter
from types import SimpleNamespace
from urllib.parse import unquote, urljoin

import lxml.html
import pytest

from tests.support import needs
from tests.support.manuals import MANUALS, nginx
from tests.support.server import ABOUT_THE_SITE


def requests_in(log):
    lines = log.read_text().splitlines()
    log.write_text("")
    return [(line[:3], unquote(line[4:])) for line in lines if line[4:] not in ABOUT_THE_SITE]


def html_pages(paths):
    return {
        path.partition("?")[0] for path in paths if path.partition("?")[0].endswith((".html", "/"))
    }


def anchor_targets(root, pages):
    found = set()
    for page in pages:
        tree = lxml.html.parse(root + page + ("index.html" if page.endswith("/") else ""))
        hrefs = {href.partition("#")[0] for href in tree.xpath("//a/@href")}
        found |= {
            unquote(urljoin(f"http://here{page}", href)).removeprefix("http://here")
            for href in hrefs
        }
    return found


# The JDK's takes a minute, and is left to the benchmarks.
@pytest.mark.parametrize("name", ["postgresql", "python", "sqlite"])
def test_the_same_pages_and_broken_links_as_wget2(cli, tmp_path, name):
    package, root = MANUALS[name]
    wget2 = needs.program("wget2", "wget2")
    with nginx(needs.folder(root, package), needs.program("nginx", "nginx-light")) as (url, log):
        rows = cli.map(SimpleNamespace(url=url)).rows
        ours = requests_in(log)
        command = [
            wget2,
            "-q",
            "-r",
            "-l",
            "0",
            "--delete-after",
            "--no-proxy",
            "--follow-tags=a/href",
            f"{url}/",
        ]
        subprocess.run(command, cwd=tmp_path, timeout=300)
        theirs = requests_in(log)

    def with_outcome(outcome):
        return {unquote(path) for path, row in rows.items() if row["outcome"] == outcome}

    assert len(with_outcome("page")) > 500
    assert with_outcome("page") == html_pages(path for code, path in theirs if code == "200")
    # wget2 also asks for images and styles, and takes a backslash for a name, unlike browsers.
    missing = {path for code, path in theirs if code == "404" and "\\" not in path}
    assert with_outcome("broken") == missing & anchor_targets(root, with_outcome("page"))
    # After a run of 404s, HEAD asks whether pages that it has had are still there.
    answered = Counter(path for code, path in ours if code == "200")
    assert answered.total() - len(answered) <= len(with_outcome("broken")) // 8 + 2
    if name == "sqlite":
        reported = {
            (unquote(row["url"].removeprefix(url)), row["found_on"].removeprefix(url))
            for row in cli.export("problems")
            if row["kind"] == "broken"
        }
        broken = with_outcome("broken")
        assert len(broken) > 400
        assert {pair for pair in reported if pair[0] in broken} == {
            (target, page)
            for page in with_outcome("page")
            for target in anchor_targets(root, [page]) & broken
        }
