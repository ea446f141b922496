"""The user's feed list and subscribers file, which are read again when they are edited."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from webweft.crawlers.feeds.lists import FeedList, read_list
from webweft.crawlers.feeds.options import Options
from webweft.pipelines.errors import BadInput
from webweft.pipelines.matching.tables import Subscriber, read_subscribers

logger = logging.getLogger(__name__)

T = TypeVar("T")

STILL_SECONDS = 1  # How long a file must stay unchanged before it is read.
# The same for a file that ends in the middle of a line. Some editors end a whole file that way.
STILL_IN_MID_LINE = 4
_TAIL = 8000  # The bytes in which to look for the last line.


class InputFiles:
    """The current feed list and subscribers.

    `check` raises `BadInput` for subscribers to whom nothing could be sent.
    """

    def __init__(self, options: Options, check: Callable[[list[Subscriber]], None]) -> None:
        self._options = options
        self._check = check
        self._list_file = WatchedFile(options.feeds.strip(), self._read_list_again)
        self._subscribers_file = WatchedFile(options.subscribers or "", self._read_subscribers)
        self._faults: list[str] = []
        self.feed_list = read_list(options.feeds, self._faults.append)
        for fault in self._faults:
            logger.warning("%s, so it is left out", fault)
        self.subscribers = self._read_subscribers() if options.subscribers else None

    def has_new_list(self) -> bool:
        if edited := self._list_file.edited():
            self.feed_list = edited
            logger.info("%s has changed, and lists %d", edited.target, len(edited.feeds))
        return bool(edited)

    def has_new_subscribers(self) -> bool:
        if (edited := self._subscribers_file.edited()) is not None:
            self.subscribers = edited
            logger.info("%s has changed, and has %d", self._options.subscribers, len(edited))
        return edited is not None

    def _read_list_again(self) -> FeedList:
        """Read the edited list, and refuse it if it has more bad rows than before."""
        faults: list[str] = []
        edited = read_list(self._options.feeds, faults.append)
        if len(faults) > len(self._faults):
            new_faults = [fault for fault in faults if fault not in self._faults]
            raise BadInput(new_faults[-1] if new_faults else faults[0])
        self._faults = faults
        return edited

    def _read_subscribers(self) -> list[Subscriber]:
        subscribers = read_subscribers(self._options.subscribers or "")
        self._check(subscribers)
        return subscribers


class WatchedFile(Generic[T]):
    """A file that is read again after an edit. A pipe or a URL never changes.

    Create this before the file is first read, so that no edit is missed.
    """

    def __init__(self, name: str, read: Callable[[], T]) -> None:
        self._name = name
        self._path = Path(name).expanduser()
        self._read = read
        self._seen = self._version()  # The latest version of the file.
        self._judged = self._seen  # The latest version that was accepted or refused.
        self._seen_at = 0.0
        self._is_file = self._judged is not None
        self._accepted = self._bytes()

    def edited(self) -> T | None:
        """Return what an edited file now holds, or None.

        An edit counts once the file has been left alone for a moment, and only if it is valid.
        """
        if not self._is_file:
            return None
        if (version := self._version()) != self._seen:
            self._seen = version
            self._seen_at = time.monotonic()
        still = time.monotonic() - self._seen_at
        if version == self._judged or still < STILL_SECONDS:
            return None
        data = self._bytes()
        last_line = data[-_TAIL:].rpartition(b"\n")[2].strip()
        if last_line and not last_line.endswith(b">") and still < STILL_IN_MID_LINE:
            return None
        try:
            if version is None:
                raise BadInput(f"{self._name} is gone")
            if _is_cut_short(last_line, self._accepted):
                hint = "if it is whole, end it with a line break"
                raise BadInput(f"{self._name} ends in the middle of a line that it had: {hint}")
            value = None if data == self._accepted else self._read()
        except BadInput as problem:
            logger.warning("%s. The previous version is still used", problem)
            value = None
            data = self._accepted
        if self._version() != version:  # It changed again while it was being read.
            return None
        self._judged = version
        self._accepted = data
        return value

    def _version(self) -> tuple[int, ...] | None:
        """Return a value that changes with each edit, or None if there is no such file."""
        try:
            if not self._path.is_file():
                return None
            stat = self._path.stat()
        except (OSError, ValueError):
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns

    def _bytes(self) -> bytes:
        try:
            return self._path.read_bytes() if self._version() else b""
        except OSError:
            return b""  # The reader will say why.


def _is_cut_short(last_line: bytes, before: bytes) -> bool:
    r"""Return whether a file now ends in the middle of a line that it had before.

    >>> _is_cut_short(b"ann,ne", b"id,labels\nann,news\n"), _is_cut_short(b"a", b"a\nab\n")
    (True, False)
    """
    lines = [line.strip() for line in before.splitlines()] if last_line else []
    return last_line not in lines and any(line.startswith(last_line) for line in lines)
