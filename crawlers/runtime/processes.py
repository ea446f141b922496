"""Parsing in other processes, which can be stopped, and do not hold this interpreter's lock."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path

from webweft.crawlers.parsing.answering import LENGTH_BYTES, framed
from webweft.pipelines.errors import CannotFinish

_ROOT = Path(__file__).parents[3]


class ProcessPool:
    def __init__(self, module: str, most: int, patience: float) -> None:
        """The module calls `answer_each`. A request waits `patience` seconds for a busy process."""
        self._module, self._patience = module, patience
        self._turns = asyncio.Semaphore(most)
        self._idle: asyncio.Queue[Process] = asyncio.Queue()
        self._processes: list[Process] = []
        self._wanted = 0  # Those, and any that are starting.

    async def ask(self, request: bytes) -> bytes | None:
        """None if the process died of it."""
        async with self._turns:
            process = await self._take()
            assert process.stdin
            assert process.stdout
            process.stdin.write(framed(request))
            try:
                length = await process.stdout.readexactly(LENGTH_BYTES)
                answer = await process.stdout.readexactly(int.from_bytes(length))
            except asyncio.IncompleteReadError:
                await process.wait()
                self._processes.remove(process)
                self._wanted -= 1
                return None
            self._idle.put_nowait(process)
            return answer

    async def close(self) -> None:
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _take(self) -> Process:
        if self._wanted:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    return await self._idle.get()
        self._wanted += 1
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", self._module),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                limit=sys.maxsize // 4,
                cwd=_ROOT,  # The user's folder may have modules with our packages' names.
                start_new_session=True,  # Ctrl-C is for the parent.
            )
        except OSError as error:
            raise CannotFinish(f"cannot start a parser: {error.strerror}") from error
        self._processes.append(process)
        return process
