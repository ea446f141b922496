"""Chat and push services, through Apprise."""

import asyncio
import logging
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode
from apprise.plugins import NotifyBase

from webweft.pipelines.output.sending.messages import Message, NotSent, refusal
from webweft.pipelines.wording import counted_entries

_STATUS = re.compile(r"\berror=([45]\d\d)\b")  # Only its log has this, and nothing else is shown.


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
        notifier, text = Apprise(self._services[address]), message.chat_text
        is_mail = address.lower().startswith("mailto")  # A chat would show it as one more line.
        title = counted_entries(len(message.entries), "new") if is_mail else ""
        result = await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: notifier.notify(text, title, body_format=NotifyFormat.TEXT)
        )
        if not result:
            statuses = _STATUS.findall(" ".join(entry.message for entry in result.logs()))
            if not statuses:
                raise NotSent("the service refuses it, or cannot be reached")
            raise refusal(int(statuses[-1]))
