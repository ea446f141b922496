import os
import ssl

import pytest
import trustme
from hypothesis import settings

from tests.support import needs
from tests.support.cli import Cli
from tests.support.server import Site

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("WEBWEFT_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def cli(tmp_path):
    cli = Cli(tmp_path)
    yield cli
    cli.close()


@pytest.fixture
def short_pages(cli, tmp_path_factory):
    """Turns off `thin_page`, which nearly every page that a test makes would have."""
    config = tmp_path_factory.mktemp("config") / "webweft.toml"
    config.write_text("[thresholds]\nthin_page = 0")
    cli.env["WEBWEFT_CONFIG"] = str(config)


@pytest.fixture
def browser(cli):
    """Lets `cli` find a browser, as it does for a user."""
    needs.program("chromium", "chromium")
    del cli.env["WEBWEFT_BROWSER"]


@pytest.fixture(params=["chromium", "chromium-headless-shell"])
def each_browser(cli, request):
    needs.program(request.param, request.param)
    cli.env["WEBWEFT_BROWSER"] = request.param


@pytest.fixture
def serve():
    sites = []

    def start(pages, **options):
        sites.append(Site(pages, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def tls(cli, tmp_path):
    """A server context for this machine's names, from an authority that `cli` trusts."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    authority.cert_pem.write_to_path(str(tmp_path / "ca.pem"))
    cli.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    return context
