"""Standard error: a progress line on a terminal, warnings, and the closing summary."""

import logging
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy.exceptions import CloseSpider
from scrapy.logformatter import LogFormatter
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from webweft.pipelines.errors import WebweftError
from webweft.pipelines.masking import mask_output

ERASE_LINE = "\r\x1b[K"
_BRIEF_LOG = "%(levelname)s: %(message)s"
_CONTROL_OR_NEWLINE = re.compile("[\x00-\x1f\x7f-\x9f]")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Write a message to standard error, with secrets masked and control characters replaced."""
    erase = ERASE_LINE if sys.stderr.isatty() else ""
    _write(erase + _CONTROL.sub("?", text) + "\n")


def show_progress(text: str) -> None:
    _write(ERASE_LINE + one_line(text)[: shutil.get_terminal_size().columns - 1])


def format_log(settings: BaseSettings) -> None:
    """Keep warnings short, and clear of the progress line."""
    erase = ERASE_LINE if sys.stderr.isatty() and not settings["LOG_FILE"] else ""
    brief = settings["LOG_LEVEL"] == "WARNING" and not settings["LOG_FILE"]
    line = _BRIEF_LOG if brief else settings["LOG_FORMAT"]
    settings.set("LOG_FORMAT", erase + line, priority="command")


def add_timestamps(settings: BaseSettings) -> None:
    """Date each warning of a job that runs unattended, unless it goes to a terminal."""
    if settings["LOG_FORMAT"] == _BRIEF_LOG:  # On a terminal it starts by erasing the line.
        settings.set("LOG_FORMAT", f"%(asctime)s {_BRIEF_LOG}", priority="spider")
        settings.set("LOG_DATEFORMAT", "%Y-%m-%dT%H:%M:%S%z", priority="command")


def program() -> str:
    return "scrapy" if Path(sys.argv[0]).stem == "scrapy" else "webweft"


def command_line(*words: str) -> str:
    """Return a command that the user can paste."""
    return shlex.join([program(), *words])


def store_option(settings: BaseSettings) -> list[str]:
    """Return the options that a suggested command needs in order to find this store."""
    if settings.getpriority("WEBWEFT_STORE") != SETTINGS_PRIORITIES["cmdline"]:
        return []
    return ["-s", f"WEBWEFT_STORE={Path(settings['WEBWEFT_STORE']).expanduser()}"]


def table(rows: Sequence[Sequence[object]]) -> str:
    r"""Return rows as aligned lines of text.

    >>> table([("a\nb", 1), (None, 22)])
    'a?b  1\n     22\n'
    """
    cells = [["" if cell is None else one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)


def one_line(text: str) -> str:
    return _CONTROL_OR_NEWLINE.sub("?", text)


def _write(text: str) -> None:
    with suppress(OSError):  # A terminal that has gone is no reason to lose the crawl.
        sys.stderr.write(mask_output(text))
        sys.stderr.flush()


class QuietLogFormatter(LogFormatter):
    """Builds no record for each response and item unless DEBUG will show it."""

    verbose = False

    @classmethod
    def from_crawler(cls, crawler: Any) -> "QuietLogFormatter":
        formatter = cls()
        formatter.verbose = crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
        return formatter

    def crawled(self, *args: Any) -> Any:
        return super().crawled(*args) if self.verbose else None

    def dropped(self, item: Any, exception: BaseException, *args: Any) -> Any:
        """Log a dropped item at DEBUG, since Scrapy's warning prints every link of a page."""
        return {**super().dropped(item, exception, *args), "level": logging.DEBUG}

    def item_error(self, item: Any, exception: BaseException, *args: Any) -> Any:
        """Log at DEBUG the errors that the run's summary reports in one line."""
        record = super().item_error(item, exception, *args)
        is_in_summary = isinstance(exception, WebweftError | CloseSpider)
        return {**record, "level": logging.DEBUG} if is_in_summary else record

    def scraped(self, *args: Any) -> Any:
        return super().scraped(*args) if self.verbose else None
