"""A real SMTP server and a webhook on loopback, which keep what they are sent."""

import asyncio
import logging
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from tests.support.server import Site, free_port, status

SECRET = "s3cret-of-the-hook"
logging.getLogger("mail.log").setLevel(logging.ERROR)


class MailServer:
    def __init__(self, **options):
        self.port, self.options = free_port(), options
        self.letters = []
        self.refused = set()
        self.after_each = lambda: None  # Called between taking a letter and saying so.
        self.controller = None
        self.start()

    def start(self):
        self.controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="mx.test", **self.options
        )
        self.controller.start()

    def stop(self):
        if self.controller:
            self.controller.stop()
        self.controller = None

    @property
    def env(self):
        return {"WEBWEFT_SMTP": f"127.0.0.1:{self.port}"}

    def to(self, address):
        return [letter for to, letter in list(self.letters) if to == [address]]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refused:
            return f"550 no mailbox {address}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        letter = message_from_bytes(envelope.content, policy=policy.default)
        self.letters.append((envelope.rcpt_tos, letter))
        self.after_each()
        await asyncio.sleep(0.01)
        return "250 OK"


class Hook(Site):
    """It checks each signature with the standard's own library."""

    def __init__(self):
        super().__init__({"*": self._receive})
        self.calls = []
        self.answer = lambda request, event: status(200)

    def address(self, name):
        return f"{self.url}/{name}?token=t0ken-in-the-url#{SECRET}"

    def to(self, name):
        return [(key, event) for path, key, event in list(self.calls) if path == f"/{name}"]

    def titles(self, name):
        return [each["title"] for _, event in self.to(name) for each in event["data"]["entries"]]

    def _receive(self, request):
        event = Webhook(SECRET.encode()).verify(request.body, dict(request.headers))
        assert request.headers["Idempotency-Key"] == request.headers["Webhook-Id"]
        reply = self.answer(request, event)
        if reply.status == 200:
            self.calls.append(
                (request.path.partition("?")[0], request.headers["Webhook-Id"], event)
            )
        return reply
