"""A limit on the bytes of all bodies that are arriving, beside the limit on each."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MOST_BYTES = 64_000_000
SMALL_BYTES = 500_000  # A body gets this far without waiting.
LOOK_SECONDS = 0.02


@dataclass(eq=False, slots=True)
class Share:
    sizes: dict["Share", int]  # Of all large bodies, oldest first.
    deadline: asyncio.Timeout

    async def hold(self, size: int) -> None:
        """Wait while there is no room for more. The oldest body never waits, so each has a turn."""
        self.sizes[self] = size
        if not self._must_wait():
            return
        # The wait is ours, and no slowness of the server's.
        now = asyncio.get_running_loop().time
        if (left := (self.deadline.when() or 0) - now()) > 0:
            self.deadline.reschedule(None)
        while self._must_wait():
            await asyncio.sleep(LOOK_SECONDS)
        if self.deadline.when() is None:  # Unless the job has halted meanwhile.
            self.deadline.reschedule(now() + left)

    def _must_wait(self) -> bool:
        return sum(self.sizes.values()) > MOST_BYTES and next(iter(self.sizes)) is not self


class ByteBudget:
    def __init__(self) -> None:
        self._sizes: dict[Share, int] = {}

    @contextmanager
    def share(self, deadline: asyncio.Timeout) -> Iterator[Share]:
        share = Share(self._sizes, deadline)
        try:
            yield share
        finally:
            self._sizes.pop(share, None)
