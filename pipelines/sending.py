"""Sending what the outbox holds: each subscriber on their own, so that none waits for another."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain

from filelock import FileLock, Timeout

from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.sending.messages import (
    Channel,
    Message,
    NotSent,
    TooLarge,
    most_entries,
)
from webweft.pipelines.store.feeds.entries import read_entries
from webweft.pipelines.store.feeds.outbox import Bundle, Outbox, Owed
from webweft.pipelines.wording import counted, counted_entries

logger = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 5, 3600
GRACE_SECONDS = 3  # For messages that are on their way when it is stopped.
_A_MONDAY = 4 * 86400


def due_at(since: float, every: float | None) -> float:
    """A digest goes at the end of its period, so a run that comes a little early shifts none.

    >>> [due_at(9 * 3600, every) / 3600 for every in (None, 6 * 3600, 86400, 7 * 86400)]
    [0.0, 12.0, 24.0, 96.0]
    """
    return _A_MONDAY + ((since - _A_MONDAY) // every + 1) * every if every else 0


def preview(
    outbox: Outbox, subscribers: Sequence[Subscriber], until: float
) -> Iterator[tuple[str, Message]]:
    """The channel and message of all that would go, with the digests due by that time."""
    by_name = {subscriber.id: subscriber for subscriber in subscribers}
    for owed in outbox.owed():
        if (subscriber := by_name.get(owed.name)) and (to := subscriber.send_to):
            lists = [bundle.entries for bundle in outbox.unsent_bundles(owed.recipient)]
            if owed.since and due_at(owed.since, subscriber.every) <= until:
                lists += outbox.unbundled(owed.recipient, most_entries(to.channel))
            for numbers in lists:
                if entries := list(read_entries(outbox.store, numbers)):
                    yield to.channel, Message("", 0, owed.name, entries)


@dataclass
class Setback:
    channel: str
    error: NotSent
    wait: float
    until: float

    @property
    def reason(self) -> str:
        return f"by {self.channel}: {self.error}"


class Sender:
    """A message is noted as sent only once it is, so a kill can repeat one and lose none."""

    def __init__(self, outbox: Outbox, channel_for: Callable[[str], Channel]) -> None:
        self.messages = self.entries = 0
        self.setbacks: dict[str, Setback] = {}
        self.next_digest = math.inf
        self._outbox, self._store, self._channel_for = outbox, outbox.store, channel_for
        self._subscribers: dict[str, Subscriber] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._lanes: dict[tuple[Channel, bool], asyncio.Semaphore] = {}
        self.is_shut_out = self._is_stopping = self._warns = False
        digest = sha256(outbox.file.encode(errors="replace")).hexdigest()[:8]
        self._lock = FileLock(f"{self._store.path.resolve()}-send-{digest}", thread_local=False)

    def serve(self, subscribers: Sequence[Subscriber]) -> None:
        served = {each.id: each for each in subscribers if each.send_to}
        for name in list(self.setbacks):  # An address that was mended is tried at once.
            if served.get(name) != self._subscribers.get(name):
                del self.setbacks[name]
        self._subscribers = served

    def take_turn(self) -> bool:
        """False while another process sends to these subscribers."""
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=0)
        except Timeout:
            pass
        except OSError as error:
            raise CannotFinish(f"cannot lock {self._lock.lock_file}: {error.strerror}") from None
        self.is_shut_out = not self._lock.is_locked
        return self._lock.is_locked

    async def send_due(self, until: float) -> None:
        """One try for each subscriber, with the digests due by that time."""
        if self.take_turn():
            self._start_due(until)
            while self._tasks:
                await asyncio.wait(self._tasks.values())
                self._reap()

    async def run(self) -> None:
        """Until it is cancelled."""
        self._warns, seen, looked = True, None, 0.0
        while True:
            self._reap()
            [[others]] = self._store.db.execute("PRAGMA data_version")
            now, state = time.time(), (others, self._store.db.total_changes)
            if (state != seen or abs(now - looked) >= FIRST_WAIT) and self.take_turn():
                seen, looked = state, now
                self._start_due(now)
            await asyncio.sleep(0.5)

    async def stop(self) -> None:
        self._is_stopping = True
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=GRACE_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self._lock.release()

    def tally(self) -> str:
        return f"{counted_entries(self.entries)} sent in {counted(self.messages, 'message')}"

    def _reap(self) -> None:
        for name in [name for name, task in self._tasks.items() if task.done()]:
            if not (task := self._tasks.pop(name)).cancelled():
                task.result()

    def _start_due(self, until: float) -> None:
        self.next_digest, now = math.inf, time.time()
        for owed in self._outbox.owed():
            subscriber, setback = self._subscribers.get(owed.name), self.setbacks.get(owed.name)
            if not subscriber or owed.name in self._tasks:
                continue
            if setback and now < setback.until:
                if not setback.error.only_this:
                    continue
                owed = owed._replace(has_bundle=False)  # Only what was refused has to wait.
            due = due_at(owed.since, subscriber.every) if owed.since else None
            if not (is_due := due is not None and due <= until):
                self.next_digest = min(self.next_digest, due or math.inf)
            if is_due or owed.has_bundle:
                self._tasks[owed.name] = asyncio.create_task(self._serve(subscriber, owed, is_due))

    async def _serve(self, subscriber: Subscriber, owed: Owed, is_due: bool) -> None:
        assert subscriber.send_to
        channel, failure = self._channel_for(subscriber.send_to.channel), None
        # Those that failed last time have turns of their own, since they may hang again.
        lane = self._lanes.setdefault(
            (channel, owed.has_bundle), asyncio.Semaphore(channel.at_once)
        )
        async with lane:
            bundles = self._bundles(subscriber, owed, is_due)
            while bundle := next(bundles, None):
                if self._is_stopping or self._subscribers.get(owed.name) != subscriber:
                    return
                entries = list(read_entries(self._store, bundle.entries, whole=True))
                try:
                    if entries:
                        message = Message(bundle.key, bundle.made, owed.name, entries)
                        await channel.send(message, subscriber.send_to.address)
                except NotSent as error:
                    if isinstance(error, TooLarge) and (half := len(bundle.entries) // 2):
                        halves = bundle.entries[:half], bundle.entries[half:]
                        bundles = chain(self._bundle(owed.recipient, halves), bundles)
                    elif not (failure := error).only_this:
                        break
                    continue
                with self._store.transaction():
                    self._outbox.note_sent(owed.recipient, bundle, time.time())
                self.messages, self.entries = self.messages + 1, self.entries + len(entries)
        if failure:
            self._fail(owed, subscriber.send_to.channel, failure)
        elif owed.has_bundle:
            self.setbacks.pop(owed.name, None)
        elif setback := self.setbacks.get(owed.name):  # It holds for a message that still waits.
            with self._store.transaction():
                self._outbox.note_failure(owed.recipient, str(setback.error))

    def _bundles(self, subscriber: Subscriber, owed: Owed, is_due: bool) -> Iterator[Bundle]:
        """New ones are made only after the old, so that an outage ends in few messages."""
        assert subscriber.send_to
        if owed.has_bundle:
            yield from self._outbox.unsent_bundles(owed.recipient)
        if is_due:
            most = most_entries(subscriber.send_to.channel)
            yield from self._bundle(owed.recipient, self._outbox.unbundled(owed.recipient, most))

    def _bundle(self, recipient: int, lists: Iterable[Sequence[int]]) -> list[Bundle]:
        with self._store.transaction():
            return [self._outbox.bundle(recipient, entries, time.time()) for entries in lists]

    def _fail(self, owed: Owed, channel: str, error: NotSent) -> None:
        last = self.setbacks.get(owed.name)
        wait = min(max(2 * last.wait if last else FIRST_WAIT, error.retry_after), LONGEST_WAIT)
        new = self.setbacks[owed.name] = Setback(channel, error, wait, time.time() + wait)
        with self._store.transaction():
            self._outbox.note_failure(owed.recipient, str(error))
        if self._warns and not (last and last.reason == new.reason):
            logger.warning("cannot send to %s %s. It will be tried again", owed.name, new.reason)
