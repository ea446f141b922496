"""Chat and push services, through Apprise."""

import asyncio
import logging
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode
from apprise.plugins import NotifyBase

from webweft.pipelines.output.sending.messages import Message, NotSent, heading

# Mentions, Slack's and HTML's tags, and Markdown's links, which Apprise leaves where it takes a
# service for plain text. A space of no width disarms each.
_COMMAND = re.compile(r"[@<](?=\S)|\](?=[(\[:])")
_IN_A_URL = re.compile(r"[<>()`|]|(?<=[^/])\[|\](?=[(\[])|@(?=(?i:everyone|here|channel|all|room))")


class Chat:
    at_once = 16

    def __init__(self) -> None:
        for name in ("apprise", "urllib3", "requests_oauthlib"):  # They would log the tokens.
            logging.getLogger(name).propagate = False
            logging.getLogger(name).addHandler(logging.NullHandler())
        self._threads = ThreadPoolExecutor(2 * self.at_once)
        self._services: dict[str, NotifyBase] = {}  # Each keeps to its service's pace.

    def check(self, address: str) -> None:
        if address not in self._services:
            asset = AppriseAsset(app_id="webweft", app_desc="webweft", async_mode=False)
            with warnings.catch_warnings(action="ignore"):  # Its plugins load old modules.
                service = Apprise.instantiate(address, asset)
            if service is None:
                raise ValueError("Apprise knows no such service, or the URL lacks a part")
            service.overflow_mode = OverflowMode.SPLIT
            self._services[address] = service

    async def send(self, message: Message, address: str) -> None:
        self.check(address)
        notifier, text = Apprise(self._services[address]), chat_text(message)
        is_sent = await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: bool(notifier.notify(text, body_format=NotifyFormat.TEXT))
        )
        if not is_sent:
            raise NotSent("the service refuses it, or cannot be reached")


def chat_text(message: Message) -> str:
    paragraphs = (
        _COMMAND.sub("\\g<0>\u200b", heading(entry))
        + "\n"
        + _IN_A_URL.sub(lambda mark: quote(mark[0]), entry.url or "")
        for entry in message.entries
    )
    return "\n\n".join(map(str.strip, paragraphs))
