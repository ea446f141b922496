"""Send, or only list, the messages that wait in the outbox, apart from any poll."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

from scrapy.settings import Settings

from webweft.crawlers.feeds.sending import Channels
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.matching.tables import Subscriber, file_key, read_subscribers
from webweft.pipelines.output.sending.messages import Message
from webweft.pipelines.sending import Sender, preview
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.outbox import Outbox, former_name, known_files
from webweft.pipelines.wording import counted_entries


def send_waiting(
    settings: Settings, subscribers: str | None, now: bool, drop_refused: bool
) -> dict[str, Sender]:
    """Make one attempt for each subscriber, and return the sender of each file of them.

    With `now`, digests go that are not yet due.
    """
    channels = Channels(settings)
    with closing(Store(settings["WEBWEFT_STORE"])) as store:
        files = subscribers_by_file(store, subscribers)
        channels.check(chain(*files.values()))
        senders = {file: _sender(store, file, people, channels) for file, people in files.items()}
        if drop_refused:
            with store.transaction():
                dropped = sum(sender.outbox.drop_refused() for sender in senders.values())
            console.say(f"Gave up on {counted_entries(dropped, 'refused')}.")
        asyncio.run(_send(list(senders.values()), math.inf if now else time.time()))
    return senders


def waiting_messages(
    store: Store, files: dict[str, list[Subscriber]], now: bool
) -> Iterator[tuple[str, Message]]:
    """Yield each message that `send_waiting` would send, with its channel."""
    until = math.inf if now else time.time()
    for file, subscribers in files.items():
        yield from preview(Outbox(store, former_name(store, file) or file), subscribers, until)


def subscribers_by_file(store: Store, given: str | None) -> dict[str, list[Subscriber]]:
    """Read the given file of subscribers, or else each one that has entries waiting."""
    if not (known := known_files(store)):
        raise BadInput(
            f"{store.path} has nobody to send to:"
            " crawl feeds with -a subscribers=, and a column send_to in that file"
        )
    if given is None:
        owed = [file for file in known if Outbox(store, file).pending()]
        existing = [file for file in owed if Path(file).exists()]
        if owed and not existing:
            raise BadInput(
                f"{owed[0]} no longer exists, but has entries waiting: give its new path"
            )
        for file in set(owed).difference(existing):
            console.say(f"warning: {file} no longer exists, but has entries waiting")
        return {file: read_subscribers(file) for file in existing}
    subscribers = read_subscribers(given)
    file = file_key(given)
    if file not in known and not former_name(store, file):
        raise BadInput(f"no entries were matched for {given}, but for {', '.join(known)}")
    return {file: subscribers}


def _sender(store: Store, file: str, subscribers: list[Subscriber], channels: Channels) -> Sender:
    outbox = Outbox(store, file)
    sender = Sender(outbox, channels)
    if not sender.acquire_lock():
        raise CannotFinish(f"another process is sending to the subscribers of {file}")
    with store.transaction():
        outbox.take_over()
    sender.serve(subscribers)
    return sender


async def _send(senders: Sequence[Sender], until: float) -> None:
    try:
        await asyncio.gather(*(sender.send_due(until) for sender in senders))
    finally:
        await asyncio.gather(*(sender.stop() for sender in senders))
