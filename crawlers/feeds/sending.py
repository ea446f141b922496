"""Sending entries to subscribers while the poller runs, and the channels that carry them."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any

from scrapy import signals
from scrapy.settings import BaseSettings

from webweft import __version__
from webweft.crawlers.download.certificates import system_context
from webweft.crawlers.feeds.summary import sending_notes
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.components import reporting_problems
from webweft.pipelines.errors import BadInput
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.sending.messages import MAIL, WEBHOOK, Channel
from webweft.pipelines.sending import Sender

logger = logging.getLogger(__name__)


class BackgroundSender:
    """Runs a `Sender` beside the poller, for `-a send=true`."""

    def __init__(self, spider: JobSpider, sender: Sender) -> None:
        self._spider = spider
        self._sender = sender
        self._task: asyncio.Task[None] | None = None
        spider.crawler.signals.connect(self._closed, signals.spider_closed)

    def set_subscribers(self, subscribers: Sequence[Subscriber]) -> None:
        if not any(subscriber.send_to for subscriber in subscribers):
            logger.warning("no subscriber has a send_to, so nothing is sent")
        self._sender.serve(subscribers)

    def begin(self) -> None:
        self._start(self._sender.run())

    async def finish(self) -> None:
        """Give each subscriber one more try, now that the polls are over."""
        task = self._start(self._sender.send_due(time.time()))
        while not task.done():
            await self._spider.sleep(0.02)

    def notes(self) -> list[str]:
        if self._sender.is_locked_out:
            return ["  Sending was left to another process that has these subscribers."]
        sender = self._sender
        return [f"  {sender.tally()}", *sender.refusal_notes(), *sending_notes(sender)]

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run a coroutine in place of the one that is running."""
        if self._task:
            self._task.cancel()
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._report)
        return self._task

    def _report(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            with reporting_problems(self._spider.crawler):
                task.result()

    async def _closed(self) -> None:
        if self._task:
            self._task.cancel()
        await self._sender.stop()


class Channels:
    """Makes each channel from the settings, and imports its library, at its first use."""

    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings
        self._made: dict[str, Channel] = {}

    def __call__(self, name: str) -> Channel:
        kind = name if name in (MAIL, WEBHOOK) else "chat"
        if kind not in self._made:
            self._made[kind] = self._make(kind)
        return self._made[kind]

    def check(self, subscribers: Iterable[Subscriber]) -> None:
        """Raise `BadInput` for a subscriber to whom nothing could be sent."""
        for subscriber in subscribers:
            if to := subscriber.send_to:
                try:
                    self(to.channel).check(to.address)
                except ValueError as error:
                    raise BadInput(f"cannot send to {subscriber.id}: {error}") from None

    def _make(self, kind: str) -> Channel:
        settings = self._settings
        timeout = duration_setting(settings, "WEBWEFT_SEND_TIMEOUT")
        tls = system_context()
        if kind == MAIL:
            from webweft.pipelines.output.sending.letters import Unsubscribing
            from webweft.pipelines.output.sending.mail import Mail

            target = settings["WEBWEFT_UNSUBSCRIBE"]
            stop = Unsubscribing(target, settings["WEBWEFT_WEBHOOK_SECRET"]) if target else None
            return Mail(settings["WEBWEFT_SMTP"], settings["WEBWEFT_MAIL_FROM"], timeout, tls, stop)
        if kind == WEBHOOK:
            from webweft.pipelines.output.sending.webhook import Webhooks

            return Webhooks(
                settings["WEBWEFT_WEBHOOK_SECRET"], f"webweft/{__version__}", timeout, tls
            )
        from webweft.pipelines.output.sending.chat import Chat

        return Chat()
