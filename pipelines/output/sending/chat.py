"""Chat and push services, through Apprise."""

import asyncio
import logging
import re
import threading
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode
from apprise.plugins import NotifyBase

from webweft.pipelines.output.sending.messages import (
    CONTENT_REFUSED,
    Message,
    NotSent,
    chat_paragraphs,
    refusal,
)

# The HTTP status is only in Apprise's log, which may hold secrets and is otherwise not shown.
# ntfy appends two digits of its own.
_STATUS = re.compile(r"\berror=([45]\d\d)(?:\d\d)?\b")

# Apprise sends these plain text, which they show as Markdown.
_SHOW_MARKDOWN = ("Discord", "Guilded", "Mattermost", "Nextcloud Talk")
# Apprise takes these for Markdown, but their markup has no escapes, so a backslash would be shown.
_HAVE_NO_ESCAPES = ("Google Chat", "Zoho Cliq", "Evolution API", "NextMsg", "WAHA", "Whapi.Cloud")
# Only what could be read as markup is escaped, since Rocket.Chat shows any other backslash.
_INLINE_MARKUP = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])|\\(?=[^\w\s]|_|$)")
# A heading, quotation, list, entity or spoiler. A zero-width space disarms each.
_OTHER_MARKUP = re.compile(r"^(?=[#>+-]|\d+[.)] )|(?<=&)(?=#?\w+;)|(?<=\|)(?=\|)")


class Chat:
    """The channel for every service that Apprise knows. Apprise blocks, so it runs in threads."""

    at_once = 16

    def __init__(self) -> None:
        for name in ("apprise", "urllib3", "requests_oauthlib"):  # They would log the tokens.
            logging.getLogger(name).propagate = False
            logging.getLogger(name).addHandler(logging.NullHandler())
        self._threads = ThreadPoolExecutor(2 * self.at_once)
        self._services: dict[str, _Service] = {}  # Each keeps to its service's pace.

    def check(self, address: str) -> None:
        if address not in self._services:
            self._services[address] = _Service(address)

    async def send(self, message: Message, address: str) -> None:
        self.check(address)
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(self._threads, self._services[address].send, message)


class _Service:
    """The service at one Apprise URL."""

    def __init__(self, address: str) -> None:
        asset = AppriseAsset(app_id="webweft", app_desc="webweft", async_mode=False)
        with warnings.catch_warnings(action="ignore"):  # Its plugins load old modules.
            plugin = Apprise.instantiate(address, asset)
        if plugin is None:
            raise ValueError("Apprise knows no such service, or the URL lacks a part")
        plugin.overflow_mode = OverflowMode.SPLIT
        self._plugin: NotifyBase = plugin
        self._is_mail = address.lower().startswith("mailto")
        self._lock = threading.Lock()

    def send(self, message: Message) -> None:
        text, text_format = self._text(message)
        # A chat would show a title as one more line.
        title = message.tally if self._is_mail else ""
        rooms = _Rooms(message)
        with self._lock:
            self._plugin.is_delivered = rooms.is_delivered  # type: ignore[method-assign]
            self._plugin.mark_delivered = rooms.mark_delivered  # type: ignore[method-assign]
            result = Apprise(self._plugin).notify(text, title, body_format=text_format)
        if result:
            return
        log = " ".join(entry.message for entry in result.logs())
        if statuses := list(map(int, _STATUS.findall(log))):
            error = refusal(next((s for s in statuses if s in CONTENT_REFUSED), statuses[-1]))
        else:
            reason = "the service refuses it, or cannot be reached"
            has_answered = "error=" in log  # Slack's API refuses with the status 200.
            error = NotSent(reason, content_suspected=has_answered)
        error.rooms_reached = rooms.reached()
        raise error

    def _text(self, message: Message) -> tuple[str, NotifyFormat | None]:
        """Return the text and the format to declare, with None to have it sent as it is.

        Apprise would turn plain text into Markdown by escaping all punctuation, even in links.
        """
        plugin = self._plugin
        lines = message.chat_lines
        if plugin.resolve_format(NotifyFormat.TEXT) != NotifyFormat.MARKDOWN:
            if str(plugin.service_name) in _SHOW_MARKDOWN:
                lines = [(list(map(_escaped, texts)), link) for texts, link in lines]
            return chat_paragraphs(lines), NotifyFormat.TEXT
        if str(plugin.service_name) in _HAVE_NO_ESCAPES:
            return chat_paragraphs(lines), None
        lines = [(list(map(_escaped, texts)), _markdown_link(link)) for texts, link in lines]
        return chat_paragraphs(lines), NotifyFormat.MARKDOWN


def _escaped(text: str) -> str:
    r"""Escape whatever Markdown could take for markup.

    >>> print(_escaped("__init__ of snake_case, in C++ 1.80!"))
    \_\_init\_\_ of snake_case, in C++ 1.80!
    """
    return _OTHER_MARKUP.sub("\u200b", _INLINE_MARKUP.sub(r"\\\g<0>", text))


def _markdown_link(url: str) -> str:
    """Return a URL bare, or as a Markdown link if part of it could be misread.

    >>> _markdown_link("https://a.test/~b/c_d"), _markdown_link("https://a.test/_b_")
    ('https://a.test/~b/c_d', '[a.test](https://a.test/_b_)')
    """
    marks = _INLINE_MARKUP.findall(url)
    may_be_cut = "(" in url or url.endswith(tuple(".,:;!?"))  # Rocket.Chat ends a link there.
    if len(set(marks)) == len(marks) and not may_be_cut:
        return url
    host = url.partition("//")[2].partition("/")[0].rpartition("@")[2]
    return f"[{_escaped(host) or 'link'}]({url})"


class _Rooms:
    """Which of a URL's rooms have a message, so that a retry goes only to the others.

    Apprise's plugins ask `is_delivered` before each room and call `mark_delivered` after it, once
    for each piece of a long text. Apprise's own record of that lasts for only one call.
    """

    def __init__(self, message: Message) -> None:
        self._message = message
        self._asked, self._marked = Counter[str](), Counter[str]()

    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        room = self._hash(key)
        self._asked[room] += 1
        return room in self._message.rooms_reached

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        if not per_message:  # That would be an image, and not the text.
            self._marked[self._hash(key)] += 1

    def reached(self) -> frozenset[str]:
        """Return the rooms that have taken every piece of the message in this attempt."""
        pieces = max(self._asked.values(), default=0)
        rooms = {room for room, count in self._marked.items() if count >= pieces}
        return frozenset(rooms - self._message.rooms_reached)

    def _hash(self, key: object) -> str:
        """Hash a room's name, which may be a secret, so that it can be stored."""
        return sha256(ascii((self._message.subscriber, key)).encode()).hexdigest()[:10]
