import pytest

from tests.support.inboxes import Hook, MailServer


@pytest.fixture
def mail():
    server = MailServer()
    yield server
    server.stop()


@pytest.fixture
def hook():
    site = Hook()
    yield site
    site.close()
