import argparse
from itertools import chain

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.feeds.sending import Channels
from webweft.crawlers.feeds.summary import sending_notes
from webweft.crawlers.feeds.waiting import send_waiting, subscribers_by_file, waiting_messages
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.files import Output
from webweft.pipelines.output.sending.messages import MAIL, WEBHOOK
from webweft.pipelines.store.database import Store
from webweft.pipelines.wording import counted


class Command(BaseCommand):
    about = "Send subscribers the feed entries that are waiting for them"
    usage = "[SUBSCRIBERS] [--dry-run] [--now] [options]"
    example = "--dry-run"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        about = "the file of subscribers (by default, all that crawl feeds has used)"
        parser.add_argument("file", metavar="SUBSCRIBERS", nargs="?", help=about)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            "--dry-run", action="store_true", help="show the messages without sending them"
        )
        about = "first give up on the entries that were refused"
        choice.add_argument("--drop-refused", action="store_true", help=about)
        parser.add_argument(
            "--now", action="store_true", help="also send digests that are not yet due"
        )

    def execute(self, options: argparse.Namespace) -> Exit:
        if options.dry_run:
            with self.open_store() as store:
                files = subscribers_by_file(store, options.file)
                _show_dry_run(store, files, options.now)
            try:
                Channels(self.settings).check(chain(*files.values()))
            except BadInput as problem:
                console.say(f"warning: `send` would fail: {problem}")
            return Exit.DONE
        senders = send_waiting(self.settings, options.file, options.now, options.drop_refused)
        if not senders:
            console.say("Nothing is waiting.")
        for file, sender in senders.items():
            opening = f"{file}: " if len(senders) > 1 else ""
            notes = [*sender.refusal_notes(), *sending_notes(sender)]
            console.say("\n".join([f"{opening}{sender.tally()}.", *notes]))
        has_failed = any(sender.backoffs or sender.refused for sender in senders.values())
        return Exit.UNFINISHED if has_failed else Exit.DONE


def _show_dry_run(store: Store, files: dict[str, list[Subscriber]], now: bool) -> None:
    count = 0
    with_digests = sum(1 for _ in waiting_messages(store, files, now=True))
    with Output.parse(None).open() as out:
        for channel, message in waiting_messages(store, files, now):
            text = message.text if channel in (MAIL, WEBHOOK) else message.chat_text
            lines = [f"    {line}".rstrip() for line in text.splitlines()]
            lines.insert(0, f"To {message.subscriber}, by {channel}: {message.subject}")
            out.write(("\n".join(map(console.one_line, lines)) + "\n\n").encode())
            count += 1
    summary = f"{counted(count, 'message')} would be sent."
    if with_digests > count:
        summary += f" With --now, which adds digests that are not due, {with_digests:,}."
    console.say(summary)
