"""A subscriber's `send_to`. It may be a secret, so no message quotes it."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

MAIL, WEBHOOK = "mail", "webhook"
# A slash is allowed in an address, but here it means a URL, which may hold a secret.
_ADDRESS = r"[^\s@<>(),;:\\\"\[\]|/]+@[\w.-]+"
_MAIL = re.compile(rf"(?:mailto:)?({_ADDRESS})|[^<>@]*<({_ADDRESS})>", re.IGNORECASE)
_URL = re.compile(r"([a-z][a-z\d+]{1,20})://\S*", re.IGNORECASE)
# These take only their own payloads, which Apprise knows.
_CHAT_HOSTS = {
    "hooks.slack.com": "slack",
    "discord.com": "discord",
    "discordapp.com": "discord",
    "chat.googleapis.com": "gchat",
}


@dataclass(frozen=True)
class Destination:
    channel: str  # `MAIL`, `WEBHOOK`, or one of Apprise's schemes. Only this may be shown.
    address: str = field(repr=False)


def parse_destination(text: str) -> Destination:
    """
    >>> parse_destination("Ann <ann@example.com>").address, parse_destination("tgram://1:x/2")
    ('ann@example.com', Destination(channel='tgram'))
    """
    if address := mail_address(text):
        return Destination(MAIL, address)
    if not (url := _URL.fullmatch(text)):
        raise ValueError("it is not one mail address or one URL")
    if (scheme := url[1].lower()) not in ("http", "https"):
        return Destination(scheme, text)
    try:
        parts = urlsplit(text)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise ValueError("its URL has no valid host and port") from None
    return Destination(_CHAT_HOSTS.get(parts.hostname, WEBHOOK), text)


def is_destination(text: str) -> bool:
    return bool(_URL.fullmatch(text) or _MAIL.fullmatch(text))


def mail_address(text: str) -> str | None:
    """With its domain in ASCII. None if it is no address."""
    if not (found := _MAIL.fullmatch(text)) or not text.isprintable():
        return None
    user, _, domain = (found[1] or found[2]).partition("@")
    try:
        return f"{user}@{domain.encode('idna').decode()}"
    except UnicodeError:
        return None


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return f".{host}".endswith(".localhost")
