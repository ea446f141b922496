"""What all channels share: a message, its destination, and the ways in which sending fails."""

import os
import re
import socket
import ssl
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from ipaddress import ip_address
from typing import Protocol
from urllib.parse import quote, urlsplit

from webweft.analysis.search.snippets import Marked
from webweft.pipelines.alerts import Notice, Outlet
from webweft.pipelines.items import Entry
from webweft.pipelines.wording import counted, counted_entries

MAIL = "mail"
WEBHOOK = "webhook"

# A slash is allowed in an address, but here it means a URL, which may hold a secret.
_ADDRESS = r"[^\s@<>(),;:\\\"\[\]|/]+@[\w.-]+"
_MAIL = re.compile(rf"(?:mailto:)?({_ADDRESS})|[^<>@]*<({_ADDRESS})>", re.IGNORECASE)
_URL = re.compile(r"([a-z][a-z\d+]{1,20})://\S*", re.IGNORECASE)
# These hosts take only their own payloads, which Apprise knows.
_CHAT_HOSTS = {
    "hooks.slack.com": "slack",
    "discord.com": "discord",
    "discordapp.com": "discord",
    "chat.googleapis.com": "gchat",
}

LONGEST_SUBJECT = 150
LONGEST_SUMMARY = 400
LONGEST_TITLE = 200
LONGEST_QUERY = 200
CONTENT_REFUSED = (400, 413, 422)  # The HTTP statuses that blame the message.

_NOTICE_TITLES = {"failing": "is failing", "gone": "is gone", "recovered": "works again"}

# Mentions, Slack's and HTML's tags, and Markdown's links, which Apprise leaves where it takes a
# service for plain text. A zero-width space disarms each.
_CHAT_MARKUP = re.compile(r"[@<](?=\S)|\](?=[(\[:])")
# What could do the same in a link is percent-encoded. A pair of parentheses is kept.
_CHAT_MARKUP_IN_URL = re.compile(
    r"(?P<pair>\([\w%.,+-]*\))|[<>()`|]|(?<=[^/])\[|\](?=[(\[])"
    r"|@(?=(?i:everyone|here|(?:channel|all|room)(?![a-z])))"
)


@dataclass(frozen=True)
class Explanation:
    """Why a subscriber gets an entry, and which other feeds have the same story."""

    labels: Sequence[str] = ()  # Those of the subscriber that the entry has.
    query: str | None = None  # If it matches.
    title: Marked = ()
    author: Marked = ()
    passages: Sequence[Marked] = ()
    also_in: Sequence[Outlet] = ()


@dataclass(frozen=True)
class Card:
    """An entry or a notice as a person reads it, in any channel."""

    title: Marked
    url: str | None
    source: str = ""
    date: str = ""
    author: Marked = ()
    passages: Sequence[Marked] = ()  # Those that match, or else the summary.
    also_in: Sequence[tuple[str, str | None]] = ()  # Each outlet's name and link.
    reason: str = ""

    @property
    def heading(self) -> str:
        title = _shortened("".join(self.title), LONGEST_TITLE)
        return f"{title} ({self.source})" if self.source else title

    def details(self, opening: str, closing: str) -> list[str]:
        """Return the lines of plain text under the heading, with each match between two marks."""
        fields = {"Title": self.title, "Author": self.author}
        lines = [
            f"{name}: {marked_text(pieces, opening, closing)}"
            for name, pieces in fields.items()
            if len(pieces) > 1
        ]
        lines += [marked_text(passage, opening, closing) for passage in self.passages]
        if self.also_in:
            lines.append(f"Also in {', '.join(name for name, _ in self.also_in)}")
        return list(filter(None, [*lines, self.reason]))


@dataclass(frozen=True)
class Message:
    """The entries, or else the notices, that one subscriber is sent together."""

    key: str  # A retry has the same key, time and entries.
    made: float
    subscriber: str
    entries: Sequence[Entry]
    rooms_reached: frozenset[str] = frozenset()  # The rooms of a chat that have it already.
    explanations: Mapping[int, Explanation] = field(default_factory=dict)  # By entry number.
    notices: Sequence[Notice] = ()
    zone: tzinfo = UTC  # In which dates are shown.

    def __bool__(self) -> bool:
        return bool(self.entries or self.notices)

    @property
    def cards(self) -> list[Card]:
        return [*map(self._entry_card, self.entries), *map(self._notice_card, self.notices)]

    @property
    def tally(self) -> str:
        if self.notices:
            return f"{counted(len(self.notices), 'notice')} about sources"
        return counted_entries(len(self.entries), "new")

    @property
    def subject(self) -> str:
        first, *others = ("".join(card.title) for card in self.cards)
        subject = f"{self.tally}: {first}, and more" if others else first
        return _shortened(subject, LONGEST_SUBJECT)

    @property
    def text(self) -> str:
        paragraphs = (
            [card.heading, card.url, card.date, *card.details("**", "**")] for card in self.cards
        )
        return "\n\n".join("\n".join(filter(None, lines)) for lines in paragraphs) + "\n"

    @property
    def chat_lines(self) -> list[tuple[list[str], str]]:
        """Each entry's lines and its link, none of which can mention anyone or hide a link."""
        chat_lines = []
        for card in self.cards:
            # A chat has little room, so it gets one passage and no summary.
            passages = [each for each in card.passages if len(each) > 1 or self.notices]
            lines = [card.heading, *replace(card, passages=passages[:1]).details("«", "»")]
            link = _CHAT_MARKUP_IN_URL.sub(
                lambda mark: mark["pair"] or quote(mark[0]), card.url or ""
            )
            chat_lines.append(([_CHAT_MARKUP.sub("\\g<0>\u200b", line) for line in lines], link))
        return chat_lines

    @property
    def chat_text(self) -> str:
        return chat_paragraphs(self.chat_lines)

    def _entry_card(self, entry: Entry) -> Card:
        explanation = self.explanations.get(entry.number)
        why = explanation or Explanation()
        summary = _shortened(entry.summary or "", LONGEST_SUMMARY)
        return Card(
            why.title if len(why.title) > 1 else [_title(entry)],
            entry.url,
            _source(entry.feed_title, entry.feed),
            "" if entry.age_unknown else self._date(entry.time),
            why.author,
            why.passages or ([[summary]] if summary else []),
            [(_source(each.feed_title, each.feed), each.url) for each in why.also_in],
            _reason(explanation) if explanation else "",
        )

    def _notice_card(self, notice: Notice) -> Card:
        title = f"{_source(notice.feed_title, notice.feed)} {_NOTICE_TITLES[notice.status]}"
        began = self._date(notice.since)
        text = {
            "failing": f"Every poll since {began} has failed: {notice.reason}",
            "gone": f"It is no longer polled: {notice.reason}",
            "recovered": f"It had been failing since {began}.",
        }[notice.status]
        passages = [[_shortened(text, LONGEST_SUMMARY)]]
        return Card([title], notice.feed, passages=passages, reason="For your warn_after setting")

    def _date(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, self.zone):%d %b %Y, %H:%M %Z}".lstrip("0")


@dataclass(frozen=True)
class Destination:
    """A subscriber's `send_to`. The address may be a secret, so no error quotes it."""

    channel: str  # `MAIL`, `WEBHOOK`, or one of Apprise's schemes. Only this may be shown.
    address: str = field(repr=False)


class NotSent(Exception):
    """A message was not sent. The error's text says why, and holds nothing of the address."""

    def __init__(
        self,
        reason: str,
        *,
        content_refused: bool = False,
        content_suspected: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(reason)
        self.content_refused = content_refused  # The message was refused, and the next may not be.
        self.content_suspected = content_suspected  # An outage is as likely a cause.
        self.retry_after = retry_after
        self.rooms_reached: frozenset[str] = frozenset()  # Those of a chat that took it this time.


class Channel(Protocol):
    """A way to send messages: mail, webhooks or chat."""

    at_once: int  # How many messages it may be sending at a time.

    def check(self, address: str) -> None:
        """Raise a ValueError if nothing could ever be sent to an address."""

    async def send(self, message: Message, address: str) -> None:
        """Send a message, or raise `NotSent`."""


def parse_destination(text: str) -> Destination:
    """Read a mail address or a URL. Raise a ValueError that does not quote it.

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
    """Return the mail address in a text, with its domain in ASCII, or None if it is not one."""
    found = _MAIL.fullmatch(text)
    if not found or not text.isprintable():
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


def most_entries(channel: str) -> int:
    """Return how many entries one message of a channel may have."""
    return {MAIL: 200, WEBHOOK: 100}.get(channel, 5)


def chat_paragraphs(cards: Iterable[tuple[Sequence[str], str]]) -> str:
    """Join each entry's lines, with its link under the first."""
    return "\n\n".join(
        "\n".join(filter(None, [first, link, *rest])) for (first, *rest), link in cards
    )


def marked_text(pieces: Marked, opening: str, closing: str) -> str:
    """Return a text on one line, with each match between two marks.

    >>> marked_text(["a ", "heat pump", ""], "[", "]")
    'a [heat pump]'
    """
    parts = (f"{opening}{piece}{closing}" if at % 2 else piece for at, piece in enumerate(pieces))
    return " ".join("".join(parts).split())


def refusal(status: int, retry_after: float = 0) -> NotSent:
    """Return the error that an HTTP status stands for."""
    return NotSent(
        f"it answers {status}" + (", and no redirect is followed" if status < 400 else ""),
        content_refused=status in CONTENT_REFUSED,
        # A firewall that dislikes a text, or a receiver that crashes on it.
        content_suspected=status in (403, 406, 500),
        retry_after=retry_after,
    )


def why_unreachable(error: BaseException) -> str:
    """Describe a connection error in our own words, since a library's would quote the address."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return "it does not answer in time"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate cannot be verified"
        if isinstance(cause, ssl.SSLError):
            return "TLS fails"
        if isinstance(cause, socket.gaierror):
            return "its host is not found"
        if not cause.__cause__ and isinstance(cause, OSError) and cause.errno:
            return os.strerror(cause.errno).lower()
        cause = cause.__cause__
    return f"the connection fails ({type(error).__name__})"


def _source(title: str | None, feed: str) -> str:
    return _shortened(title or urlsplit(feed).hostname or "", 80)


def _reason(why: Explanation) -> str:
    reasons = []
    if why.labels:
        reasons.append(f"your label{'s' if len(why.labels) > 1 else ''} {', '.join(why.labels)}")
    if why.query:
        reasons.append(f"your query {_shortened(why.query, LONGEST_QUERY)}")
    return f"For {' and '.join(reasons) or 'a query or label that you had when it was found'}"


def _title(entry: Entry) -> str:
    return _shortened(entry.title or entry.summary or entry.url or "(no title)", LONGEST_TITLE)


def _shortened(text: str, most: int) -> str:
    """Return a text on one line, and cut to at most `most` characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"
