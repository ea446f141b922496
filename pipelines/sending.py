"""Sending the outbox's alerts. Each subscriber has a task, so that none waits for another."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from filelock import FileLock, Timeout

from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.matching.digests import due_at
from webweft.pipelines.matching.explaining import message_for
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.sending.messages import Channel, Message, NotSent, most_entries
from webweft.pipelines.store.feeds.outbox import Bundle, Outbox, Pending, RefusedEntry, read_refused
from webweft.pipelines.wording import counted, counted_entries

logger = logging.getLogger(__name__)

MAX_HALVINGS = 8  # This many refusals isolate one entry in 200.
_PROBES = (1, 0.5, 0.75, 0.25)  # Where each probe is taken from the entries that are left.

FIRST_WAIT = 5  # Seconds before a retry. The wait doubles with each failure.
LONGEST_WAIT = 3600
GRACE_SECONDS = 3  # How long stopping waits for the messages that are being sent.
FAILURES_BEFORE_SPLITTING = 5  # For a message whose content may or may not be the cause.
MAX_LISTED = 10  # How many refused entries a summary lists.


@dataclass(frozen=True)
class Backoff:
    """A wait before the next attempt to send, and the failure that caused it."""

    reason: str
    wait: float
    until: float  # On the monotonic clock, which no correction of the time moves.

    @classmethod
    def after(cls, last: "Backoff | None", channel: str, error: NotSent) -> "Backoff":
        wait = min(max(2 * last.wait if last else FIRST_WAIT, error.retry_after), LONGEST_WAIT)
        return cls(f"by {channel}: {error}", wait, time.monotonic() + wait)


class Sender:
    """Sends the alerts of one outbox, and retries those that fail.

    A message is recorded as sent only after it is, so a kill can repeat one but loses none.
    """

    def __init__(self, outbox: Outbox, channel_for: Callable[[str], Channel]) -> None:
        self.messages = self.entries = self.notices = 0
        self.backoffs: dict[str, Backoff] = {}  # Nothing goes to these until their wait is over.
        self.refused: dict[str, list[RefusedEntry]] = {}
        self._refused_backoffs: dict[str, Backoff] = {}  # These hold back only what was refused.
        self.next_digest = math.inf
        self.outbox = outbox
        self._store = outbox.store
        self._channel_for = channel_for
        self._subscribers: dict[str, Subscriber] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._semaphores: dict[tuple[Channel, bool], asyncio.Semaphore] = {}
        self.is_locked_out = False  # Another process has the lock.
        self._is_stopping = False
        self._warns = False
        digest = sha256(outbox.file.encode(errors="replace")).hexdigest()[:8]
        self._lock = FileLock(f"{self._store.path.resolve()}-send-{digest}", thread_local=False)

    def serve(self, subscribers: Sequence[Subscriber]) -> None:
        """Send to these subscribers from now on, in place of any earlier ones."""
        served = {each.id: each for each in subscribers if each.send_to}
        for name, subscriber in self._subscribers.items():
            if served.get(name) != subscriber:  # An address that was corrected is tried at once.
                self.backoffs.pop(name, None)
                self.refused.pop(name, None)
                self._refused_backoffs.pop(name, None)
        self._subscribers = served

    def serves(self, subscriber: Subscriber) -> bool:
        return not self._is_stopping and self._subscribers.get(subscriber.id) == subscriber

    def acquire_lock(self) -> bool:
        """Take the lock on these subscribers. Return False while another process has it."""
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=0)
        except Timeout:
            pass
        except OSError as error:
            raise CannotFinish(f"cannot lock {self._lock.lock_file}: {error.strerror}") from None
        self.is_locked_out = not self._lock.is_locked
        return self._lock.is_locked

    async def send_due(self, until: float) -> None:
        """Make one attempt for each subscriber, with the digests that are due by `until`."""
        if self.acquire_lock():
            self._start_due(until)
            while self._tasks:
                await asyncio.wait(self._tasks.values())
                self._reap()

    async def run(self) -> None:
        """Send alerts as they become due, until this is cancelled."""
        self._warns = True
        last_state = None
        last_check = 0.0
        while True:
            self._reap()
            # One number changes when another connection writes, and the other when ours does.
            [[data_version]] = self._store.db.execute("PRAGMA data_version")
            state = data_version, self._store.db.total_changes
            now = time.monotonic()
            if (state != last_state or now - last_check >= FIRST_WAIT) and self.acquire_lock():
                last_state = state
                last_check = now
                self._start_due(time.time())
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
        notices = f" and {counted(self.notices, 'notice')}" if self.notices else ""
        return (
            f"{counted_entries(self.entries)}{notices} sent in {counted(self.messages, 'message')}"
        )

    def refusal_notes(self) -> list[str]:
        lines = [
            _refusal_text(name, each) for name, refused in self.refused.items() for each in refused
        ]
        if not lines:
            return []
        heading = f"  {counted_entries(len(lines))} refused, and kept to be tried again:"
        if more := lines[MAX_LISTED:]:
            lines[MAX_LISTED:] = [f"and {len(more):,} more, which `export subscribers` lists"]
        return [heading, *(f"    {line}" for line in lines)]

    def _reap(self) -> None:
        for name in [name for name, task in self._tasks.items() if task.done()]:
            if not (task := self._tasks.pop(name)).cancelled():
                task.result()

    def _start_due(self, until: float) -> None:
        self.next_digest = math.inf
        for pending in self.outbox.pending():
            subscriber = self._subscribers.get(pending.name)
            if not subscriber or pending.name in self._tasks:
                continue
            if not _is_over(self.backoffs.get(pending.name)):
                continue
            due = _due(pending, subscriber)
            is_due = pending.since is not None and due <= until
            if not is_due:
                self.next_digest = min(self.next_digest, due)
            retry_refused = pending.has_refused and _is_over(
                self._refused_backoffs.get(pending.name)
            )
            if is_due or pending.has_bundle or retry_refused:
                work = self._serve(subscriber, pending, is_due, retry_refused)
                self._tasks[pending.name] = asyncio.create_task(work)

    async def _serve(
        self, subscriber: Subscriber, pending: Pending, is_due: bool, retry_refused: bool
    ) -> None:
        """Send the alerts that have not been refused, and then, if asked, those that have."""
        assert subscriber.send_to
        outbox = self.outbox
        recipient = pending.recipient
        kind = subscriber.send_to.channel
        channel = self._channel_for(kind)
        limit = most_entries(kind)
        attempt = _Attempt(self, subscriber, recipient, channel)
        # Subscribers who failed last time have a semaphore of their own, since they may hang again.
        failed = pending.has_bundle or retry_refused
        slots = self._semaphores.setdefault((channel, failed), asyncio.Semaphore(channel.at_once))
        async with slots:
            # Read first, or what is refused in this attempt would be sent again at once.
            refused = outbox.unbundled(recipient, limit, refused=True) if retry_refused else []
            new = outbox.unbundled(recipient, limit) if is_due else []
            is_up = await attempt.send(outbox.unsent_bundles(recipient), new)
            if is_up and retry_refused:
                await attempt.send(outbox.unsent_bundles(recipient, refused=True), refused)
        if not self.serves(subscriber):
            return
        if is_up:
            self.backoffs.pop(pending.name, None)
        if attempt.error:
            with self._store.transaction():
                outbox.note_failure(recipient, str(attempt.error))
            if not is_up:
                self._back_off(pending.name, kind, attempt.error)
            if retry_refused or pending.name not in self._refused_backoffs:
                last = self._refused_backoffs.get(pending.name)
                self._refused_backoffs[pending.name] = Backoff.after(last, kind, attempt.error)
        self._list_refused(pending)

    def _back_off(self, name: str, channel: str, error: NotSent) -> None:
        last = self.backoffs.get(name)
        new = self.backoffs[name] = Backoff.after(last, channel, error)
        if self._warns and not (last and last.reason == new.reason):
            logger.warning("cannot send to %s %s. It will be tried again", name, new.reason)

    def _list_refused(self, pending: Pending) -> None:
        known = set(self.refused.pop(pending.name, ()))
        if not (refused := read_refused(self._store, pending.recipient)):
            self._refused_backoffs.pop(pending.name, None)
            return
        self.refused[pending.name] = refused
        new = [each for each in refused if each not in known]
        if self._warns and new and pending.name not in self.backoffs:
            more = f", and {len(new) - 1:,} more" if len(new) > 1 else ""
            line = _refusal_text(pending.name, new[0])
            logger.warning("refused, and kept to be tried again: %s%s", line, more)


def preview(
    outbox: Outbox, subscribers: Sequence[Subscriber], until: float
) -> Iterator[tuple[str, Message]]:
    """Yield each message that would be sent, with its channel. Digests count if due by `until`."""
    by_name = {subscriber.id: subscriber for subscriber in subscribers}
    for pending in outbox.pending():
        subscriber = by_name.get(pending.name)
        if not subscriber or not subscriber.send_to:
            continue
        channel = subscriber.send_to.channel
        is_due = pending.since is not None and _due(pending, subscriber) <= until
        lists: list[Sequence[int]] = []
        for refused in (False, True):
            bundles = outbox.unsent_bundles(pending.recipient, refused=refused)
            lists += [bundle.entries for bundle in bundles]
            if is_due or refused:
                lists += outbox.unbundled(pending.recipient, most_entries(channel), refused=refused)
        for numbers in lists:
            if message := message_for(outbox.store, subscriber, numbers):
                yield channel, message


def _due(pending: Pending, subscriber: Subscriber) -> float:
    return due_at(pending.since, subscriber.every, subscriber.at) if pending.since else math.inf


class _Attempt:
    """One attempt to send a subscriber the alerts that are waiting for them."""

    def __init__(
        self, sender: "Sender", subscriber: Subscriber, recipient: int, channel: Channel
    ) -> None:
        assert subscriber.send_to
        self._sender = sender
        self._subscriber = subscriber
        self._address = subscriber.send_to.address
        self._outbox = sender.outbox
        self._store = sender.outbox.store
        self._recipient = recipient
        self._channel = channel
        self._splitter = _Splitter()
        self._suspects_content = False
        self.error: NotSent | None = None  # The latest.

    async def send(self, bundles: Sequence[Bundle], lists: Sequence[Sequence[int]]) -> bool:
        """Send stored messages, and then new ones. Return False if the address takes no more."""
        self._splitter.add(lists)
        for bundle in self._in_turn(bundles):
            if not self._sender.serves(self._subscriber) or not await self._send_one(bundle):
                return False
        return not self._splitter.refuses_everything

    def _in_turn(self, bundles: Sequence[Bundle]) -> Iterator[Bundle]:
        """Yield the stored messages, and then new ones.

        Each new one is stored only when its turn comes, so that an outage leaves few unsent.
        """
        for bundle in bundles:
            if self._splitter.refuses_everything:
                return
            yield bundle
        while entries := self._splitter.take():
            with self._store.transaction():
                bundle = self._outbox.bundle(self._recipient, entries, time.time())
            yield bundle

    async def _send_one(self, bundle: Bundle) -> bool:
        message = replace(
            message_for(self._store, self._subscriber, bundle.entries),
            key=bundle.key,
            made=min(bundle.made, time.time()),  # The clock may have been ahead.
            rooms_reached=bundle.rooms,
        )
        try:
            if message:
                await self._channel.send(message, self._address)
        except NotSent as error:
            self.error = error
            with self._store.transaction():
                return self._note_failure(bundle, error)
        with self._store.transaction():
            self._outbox.note_sent(self._recipient, bundle, time.time())
        self._splitter.note_accepted()
        self._sender.messages += 1
        self._sender.entries += len(message.entries)
        self._sender.notices += len(message.notices)
        return True

    def _note_failure(self, bundle: Bundle, error: NotSent) -> bool:
        """Record a failure, and return whether the next message may still succeed."""
        if error.content_suspected and bundle.failures >= FAILURES_BEFORE_SPLITTING:
            self._suspects_content = True
        is_content = error.content_refused or (error.content_suspected and self._suspects_content)
        if not is_content and not error.rooms_reached:
            self._outbox.note_unsent(bundle)
            return False
        if is_content:
            self._splitter.note_refused(bundle.entries)
        if error.rooms_reached:
            self._splitter.note_accepted()
        if not is_content or len(bundle.entries) == 1:
            self._outbox.note_refused(self._recipient, bundle, str(error))
        self._outbox.unbundle(self._recipient, bundle, bundle.rooms | error.rooms_reached)
        return True


class _Splitter:
    """Chooses the entries of each message in one attempt for one subscriber.

    A message that is refused is halved, until the entries at fault stand alone. A receiver that
    refuses everything would get two requests for each entry that way. So after `MAX_HALVINGS`
    refusals in a row, single entries from elsewhere probe it, and if it takes none we stop.

    >>> splitter, tried = _Splitter(), []
    >>> splitter.add([[1, 2, 3, 4]])
    >>> while entries := splitter.take():
    ...     tried.append(entries)
    ...     splitter.note_refused(entries) if 2 in entries else splitter.note_accepted()
    >>> tried
    [[1, 2, 3, 4], [1, 2], [1], [2], [3, 4]]
    """

    def __init__(self) -> None:
        self._lists: deque[list[int]] = deque()
        self._refusals = 0  # In a row.

    @property
    def refuses_everything(self) -> bool:
        return self._refusals >= MAX_HALVINGS + len(_PROBES)

    def add(self, lists: Iterable[Sequence[int]]) -> None:
        self._lists.extend(map(list, lists))

    def take(self) -> list[int]:
        """Return the entries of the next message, or none if the attempt is over."""
        if not self._lists or self.refuses_everything:
            return []
        if self._refusals < MAX_HALVINGS:
            return self._lists.popleft()
        left = [(entries, entry) for entries in self._lists for entry in entries]
        fraction = _PROBES[self._refusals - MAX_HALVINGS]
        entries, entry = left[int(fraction * (len(left) - 1))]
        entries.remove(entry)
        if not entries:
            self._lists.remove(entries)
        return [entry]

    def note_accepted(self) -> None:
        self._refusals = 0

    def note_refused(self, entries: Sequence[int]) -> None:
        self._refusals += 1
        if half := len(entries) // 2:
            self._lists.extendleft([list(entries[half:]), list(entries[:half])])


def _is_over(backoff: Backoff | None) -> bool:
    return backoff is None or time.monotonic() >= backoff.until


def _refusal_text(name: str, refused: RefusedEntry) -> str:
    return f"entry {refused.entry}, {refused.title[:100]!r}, for {name}: {refused.error}"
