"""Parsing feeds in other processes, since some keep feedparser busy for hours."""

import msgspec

from webweft.crawlers.parsing.feeds.document import Document, NotAFeed, Parsed, WebPage
from webweft.crawlers.runtime.processes import ProcessPool

MOST_PROCESSES = 3
PATIENCE = 1  # Seconds that a feed waits for a busy process before another is started.


class Parsers(ProcessPool):
    def __init__(self, seconds_each: float) -> None:
        super().__init__("webweft.crawlers.parsing.feeds.reader", MOST_PROCESSES, PATIENCE)
        self._seconds_each = seconds_each

    async def read(self, body: bytes, url: str, content_type: str) -> Document:
        """Raises `NotAFeed`."""
        about = msgspec.json.encode([url, content_type, self._seconds_each])
        if (written := await self.ask(about + b"\n" + body)) is None:
            raise NotAFeed(f"unreadable: its parser failed, or took {self._seconds_each:g} s")
        answer = msgspec.json.decode(written, type=Parsed)
        if answer.document is None:
            raise (WebPage if answer.is_page else NotAFeed)(answer.cause)
        return answer.document
