"""The channels that the settings describe. Each library is loaded once a subscriber needs it."""

from collections.abc import Iterable

from scrapy.settings import BaseSettings

from webweft import __version__
from webweft.crawlers.download.trust import system_context
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.errors import BadInput
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.sending.destinations import MAIL, WEBHOOK
from webweft.pipelines.output.sending.messages import Channel


class Channels:
    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings
        self._made: dict[str, Channel] = {}

    def __call__(self, name: str) -> Channel:
        kind = name if name in (MAIL, WEBHOOK) else "chat"
        if kind not in self._made:
            self._made[kind] = self._make(kind)
        return self._made[kind]

    def check(self, subscribers: Iterable[Subscriber]) -> None:
        for subscriber in subscribers:
            if to := subscriber.send_to:
                try:
                    self(to.channel).check(to.address)
                except ValueError as error:
                    raise BadInput(f"cannot send to {subscriber.id}: {error}") from None

    def _make(self, kind: str) -> Channel:
        settings = self._settings
        connecting = duration_setting(settings, "WEBWEFT_SEND_TIMEOUT"), system_context()
        if kind == MAIL:
            from webweft.pipelines.output.sending.mail import Mail

            return Mail(settings["WEBWEFT_SMTP"], settings["WEBWEFT_MAIL_FROM"], *connecting)
        if kind == WEBHOOK:
            from webweft.pipelines.output.sending.webhook import Webhooks

            return Webhooks(
                settings["WEBWEFT_WEBHOOK_SECRET"], f"webweft/{__version__}", *connecting
            )
        from webweft.pipelines.output.sending.chat import Chat

        return Chat()
