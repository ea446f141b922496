"""Webhooks, signed as https://www.standardwebhooks.com describes."""

import json
import ssl
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

import aiohttp
from standardwebhooks import Webhook as Signer
from standardwebhooks.webhooks import EmptyWebhookSecretError
from yarl import URL

from webweft.pipelines.items import iso_time
from webweft.pipelines.output.sending.destinations import is_this_machine
from webweft.pipelines.output.sending.messages import Message, NotSent, refusal, why_unreachable

EVENT = "entries.new"


class Webhooks:
    at_once = 100

    def __init__(
        self, secret: str | None, user_agent: str, seconds: float, tls: ssl.SSLContext | None
    ) -> None:
        self._secret, self._user_agent = secret, user_agent
        self._timeout, self._tls = aiohttp.ClientTimeout(seconds), tls

    def check(self, address: str) -> None:
        self._signer(address)

    async def send(self, message: Message, address: str) -> None:
        body, now = _payload(message), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": self._user_agent,
            "Idempotency-Key": message.key,
            "Webhook-Id": message.key,
            "Webhook-Timestamp": str(int(now.timestamp())),
            "Webhook-Signature": self._signer(address).sign(message.key, now, body),
        }
        try:
            url = URL(address.partition("#")[0], encoded=address.isascii())  # It may be signed.
            session = aiohttp.ClientSession(
                timeout=self._timeout, trust_env=not is_this_machine(url.host or "")
            )
            # The user named this URL, and none that it may redirect to.
            async with (
                session,
                session.post(
                    url,
                    data=body.encode(),
                    headers=headers,
                    allow_redirects=False,
                    ssl=self._tls or True,
                ) as reply,
            ):
                status, wait = reply.status, reply.headers.get("Retry-After", "")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise NotSent(why_unreachable(error)) from None
        if not 200 <= status < 300:
            raise refusal(status, float(wait) if wait.isdecimal() else 0)

    def _signer(self, address: str) -> Signer:
        if not (secret := unquote(urlsplit(address).fragment) or self._secret):
            raise ValueError(
                "a webhook needs a secret to sign with:"
                " end its URL with #SECRET, or set WEBWEFT_WEBHOOK_SECRET"
            )
        try:
            return Signer(secret if secret.startswith("whsec_") else secret.encode())
        except (ValueError, EmptyWebhookSecretError):
            raise ValueError("its secret starts with whsec_, and the rest is not base64") from None


def _payload(message: Message) -> str:
    entries = [
        {**entry, "content": entry.content, "enclosures": [f._asdict() for f in entry.enclosures]}
        for entry in message.entries
    ]
    data = {"subscriber": message.subscriber, "entries": entries}
    event = {"type": EVENT, "timestamp": iso_time(message.made), "data": data}
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))
