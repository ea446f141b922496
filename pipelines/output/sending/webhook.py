"""Webhooks, signed as https://www.standardwebhooks.com describes."""

import json
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

import aiohttp
from standardwebhooks import Webhook as Signer
from standardwebhooks.webhooks import EmptyWebhookSecretError
from yarl import URL

from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.output.sending.messages import (
    Explanation,
    Message,
    NotSent,
    is_this_machine,
    marked_text,
    refusal,
    why_unreachable,
)

EVENT = "entries.new"
HEALTH_EVENT = "sources.health"


class Webhooks:
    at_once = 100

    def __init__(
        self, secret: str | None, user_agent: str, seconds: float, tls: ssl.SSLContext | None
    ) -> None:
        self._secret = secret
        self._user_agent = user_agent
        self._timeout = aiohttp.ClientTimeout(seconds)
        self._tls = tls

    def check(self, address: str) -> None:
        self._signers(address)

    async def send(self, message: Message, address: str) -> None:
        body = _payload(message)
        now = datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": self._user_agent,
            "Idempotency-Key": message.key,
            "Webhook-Id": message.key,
            "Webhook-Timestamp": str(int(now.timestamp())),
            "Webhook-Signature": " ".join(
                signer.sign(message.key, now, body) for signer in self._signers(address)
            ),
        }
        try:
            # The URL may hold a signature, so its escapes are left as they are.
            url = URL(address.partition("#")[0], encoded=address.isascii())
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
                ) as response,
            ):
                status = response.status
                wait = response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise NotSent(why_unreachable(error)) from None
        if not 200 <= status < 300:
            raise refusal(status, float(wait) if wait.isdecimal() else 0)

    def _signers(self, address: str) -> list[Signer]:
        """Return a signer for each way to read the secret. A receiver accepts any signature."""
        if not (secret := unquote(urlsplit(address).fragment) or self._secret):
            raise ValueError(
                "a webhook needs a secret to sign with:"
                " end its URL with #SECRET, or set WEBWEFT_WEBHOOK_SECRET"
            )
        signers = [] if secret.startswith("whsec_") else [Signer(secret.encode())]
        with suppress(ValueError, EmptyWebhookSecretError):
            signers.append(Signer(secret))  # The standard's libraries decode a string as base64.
        if not signers:
            raise ValueError("its secret starts with whsec_, and the rest is not base64")
        return signers


def _payload(message: Message) -> str:
    data: dict[str, object] = {"subscriber": message.subscriber}
    if message.notices:
        data["sources"] = [
            notice._asdict() | {"since": iso_time(notice.since)} for notice in message.notices
        ]
    else:
        data["entries"] = [
            _entry_fields(entry, message.explanations.get(entry.number, Explanation()))
            for entry in message.entries
        ]
    kind = HEALTH_EVENT if message.notices else EVENT
    event = {"type": kind, "timestamp": iso_time(message.made), "data": data}
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))


def _entry_fields(entry: Entry, why: Explanation) -> dict[str, object]:
    marked = [why.title, why.author, *why.passages]
    passages = [marked_text(each, "**", "**") for each in marked if len(each) > 1]
    return {
        "matched": {"query": why.query, "labels": why.labels, "passages": passages},
        "also_in": [outlet._asdict() for outlet in why.also_in],
        **entry,
        "content": entry.content,
        "enclosures": [file._asdict() for file in entry.enclosures],
    }
