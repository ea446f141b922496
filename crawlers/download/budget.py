"""A limit on the bytes of all bodies that are arriving, beside the limit on each."""

import asyncio
import time
from dataclasses import dataclass

MOST_BYTES = 64_000_000
SMALL_BYTES = 500_000  # A body that is not compressed gets this far without waiting.
LOOK_SECONDS = 0.02


@dataclass(eq=False, slots=True)
class Share:
    """One download's part of the budget."""

    sizes: dict["Share", int]  # Of all the bodies.
    deadline: asyncio.Timeout
    waited: float = 0  # Seconds that are ours, and no slowness of the server's.

    def grow_to(self, size: int) -> None:
        self.sizes[self] = size

    def release(self) -> None:
        self.sizes.pop(self, None)

    async def wait_for_room(self) -> None:
        """The largest body never waits, so each has its turn."""
        if not self._must_wait():
            return
        began, due = time.monotonic(), self.deadline.when() or 0
        if due > asyncio.get_running_loop().time():
            self.deadline.reschedule(None)
        while self._must_wait():
            await asyncio.sleep(LOOK_SECONDS)
        self.waited += (seconds := time.monotonic() - began)
        if due and self.deadline.when() is None:  # Unless the job has halted meanwhile.
            self.deadline.reschedule(due + seconds)

    def _must_wait(self) -> bool:
        sizes = self.sizes
        return sum(sizes.values()) > MOST_BYTES and max(sizes, key=sizes.__getitem__) is not self
