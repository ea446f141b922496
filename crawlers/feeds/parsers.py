"""Parsing feeds in other processes.

Some feeds keep feedparser busy for hours. A thread could not be stopped, and would hold the
interpreter's lock all that while.
"""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

import msgspec

from webweft.crawlers.parsing.feeds.document import Document, NotAFeed, Parsed, WebPage
from webweft.pipelines.errors import CannotFinish

MOST_PROCESSES = 3
PATIENCE = 1  # Seconds that a feed waits for a busy process before another is started.
_ROOT = Path(__file__).parents[3]


class Parsers:
    def __init__(self, seconds_each: float) -> None:
        self._seconds_each = seconds_each
        self._turns = asyncio.Semaphore(MOST_PROCESSES)
        self._idle: asyncio.Queue[Process] = asyncio.Queue()
        self._processes: list[Process] = []
        self._wanted = 0  # Those, and any that are starting.

    async def read(self, body: bytes, url: str, content_type: str) -> Document:
        """Raises `NotAFeed`."""
        async with self._turns:
            process = await self._take()
            assert process.stdin
            assert process.stdout
            request = msgspec.json.encode([len(body), url, content_type, self._seconds_each])
            process.stdin.write(request + b"\n" + body)
            line = await process.stdout.readline()
            if not line.endswith(b"\n"):
                await process.wait()
                self._processes.remove(process)
                self._wanted -= 1
                raise NotAFeed(f"unreadable: its parser failed, or took {self._seconds_each:g} s")
            self._idle.put_nowait(process)
        answer = msgspec.json.decode(line, type=Parsed)
        if answer.document is None:
            raise (WebPage if answer.is_page else NotAFeed)(answer.cause)
        return answer.document

    async def close(self) -> None:
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _take(self) -> Process:
        if self._wanted:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    return await self._idle.get()
        self._wanted += 1
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "webweft.crawlers.parsing.feeds.reader"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                limit=sys.maxsize // 4,
                cwd=_ROOT,  # The user's folder may have modules with our packages' names.
                start_new_session=True,  # Ctrl-C is for the poller.
            )
        except OSError as error:
            raise CannotFinish(f"cannot start a parser: {error.strerror}") from error
        self._processes.append(process)
        return process
