import re
from functools import partial

import pytest

from tests.support import needs
from tests.support.browser import Tab, chromium


@pytest.fixture(scope="module")
def browser():
    # While it is open, Playwright's event loop is in the way of other modules' tests.
    with chromium(needs.program("chromium", "chromium")) as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Open a URL. The test fails on any console message, or a request for anything else."""
    tabs = []

    def open_tab(url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
        assert tab.errors == []
        assert {url for url in tab.requests if not url.startswith(f"{tab.url}rows?")} == {tab.url}


@pytest.fixture
def report(cli, visit):
    def write_and_open(*words, **options):
        result = cli("report", "-O", "report.html", *words)
        assert result.status == 0, result.err
        return visit((cli.folder / "report.html").as_uri(), **options)

    return write_and_open


def start_viewer(cli, *words):
    """Start `serve`. The process has its address in `url`."""
    process = cli.start("serve", "--port", "0", *words)
    for line in process.stderr:
        if found := re.search(r"http://127\.0\.0\.1:(\d+)/", line):
            process.url, process.port = found[0], int(found[1])
            return process
    pytest.fail("serve ended without listening")


@pytest.fixture
def viewer(cli):
    return partial(start_viewer, cli)
