"""The processes that parse for the poller, since some documents keep a parser busy for hours."""

import msgspec

from webweft.crawlers.parsing.feeds.document import NotAFeed, WebPage
from webweft.crawlers.parsing.feeds.jobs import Answer, Job
from webweft.crawlers.parsing.processes import ProcessPool

MAX_PARSERS = 3
PARSER_WAIT = 1  # Seconds that a job waits for a busy process before another is started.


class Parsers(ProcessPool):
    def __init__(self, seconds_each: float) -> None:
        super().__init__("webweft.crawlers.parsing.feeds.reader", MAX_PARSERS, PARSER_WAIT)
        self._seconds_each = seconds_each

    async def do(self, job: Job) -> Answer:
        """Return the answer to a job. Raises `NotAFeed`."""
        output = await self.ask(msgspec.msgpack.encode([self._seconds_each, job]))
        if output is None:
            raise NotAFeed(f"unreadable: its parser failed, or took {self._seconds_each:g} s")
        answer = msgspec.msgpack.decode(output, type=Answer)
        if answer.cause:
            raise (WebPage if answer.is_page else NotAFeed)(answer.cause)
        return answer
