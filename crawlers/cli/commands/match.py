import argparse
import gc
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import time_or_age, whole_number
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.output.files import Output
from webweft.pipelines.wording import counted

if TYPE_CHECKING:
    from webweft.pipelines.matching.formats import Tally
    from webweft.pipelines.matching.inputs import Rows

FORMATS = ("csv", "jsonl", "json", "jsonlines", "jl")
PROGRESS_SECONDS = 0.2


class Command(BaseCommand):
    about = "Give each subscriber the items that share a label with them"
    usage = "ITEMS SUBSCRIBERS [--labels FILE] [--since TIME] [--limit N] [-O FILE] [options]"
    notes = (
        "Labels are joined by |. The output is subscriber_id,item_ids, oldest item first.\n"
        "ITEMS may be from `export entries --content`, and SUBSCRIBERS may have a query column."
    )
    example = "items.csv subscribers.csv -O output.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("items", metavar="ITEMS", help="a table of id,timestamp,label_ids")
        parser.add_argument("subscribers", metavar="SUBSCRIBERS", help="a table of id,label_ids")
        parser.add_argument(
            "--labels",
            metavar="FILE",
            help="refuse any label that is not in this table's id column",
        )
        about = "keep only the items since a time, or of a recent period such as 2d"
        parser.add_argument("--since", metavar="TIME", type=option_type(time_or_age), help=about)
        about = "keep only each subscriber's newest N items"
        parser.add_argument("--limit", metavar="N", type=option_type(whole_number(1)), help=about)
        self.add_output_option(parser, "write to FILE: .csv, .jsonl or .json")

    def execute(self, options: argparse.Namespace) -> None:
        _prepare_process()
        inputs = options.items, options.subscribers, options.labels
        output = self.check_output(Output.parse(options.output, FORMATS), *inputs)

        from webweft.pipelines.matching.entries import index_tables
        from webweft.pipelines.matching.formats import write_matches
        from webweft.pipelines.matching.inputs import Reader

        gc.freeze()  # Or Python would search all that was imported for cycles, at exit.
        show = _progress(output)
        reader = Reader(options.labels, show)
        sources = Source(options.items), Source(options.subscribers)
        index, items, subscribers = index_tables(reader, *sources, options.since, options.limit)
        if near_miss := reader.near_miss():
            wanted, offered = map(shown, near_miss)
            console.say(
                f"warning: a subscriber has the label {wanted}, and items have only {offered}:"
                " labels are joined by |, and compared exactly"
            )
        everyone = counted(len(subscribers.ids), "subscriber")
        tally = write_matches(
            output,
            index,
            items,
            subscribers,
            lambda done: show(f"Matching: {done.subscribers:,} of {everyone}"),
        )
        console.say(_summary(tally, items, output))


def _summary(tally: "Tally", items: "Rows", output: Output) -> str:
    matches = counted(tally.matches, "match", "matches")
    sides = f"{counted(len(items.order), 'item')} to {counted(tally.subscribers, 'subscriber')}"
    sentences = [f"{matches} of {sides}" + (f", in {output.path}" if output.path else "")]
    if too_old := len(items.ids) - len(items.order):
        sentences.append(f"Left out {counted(too_old, 'item')} from before --since")
    if tally.unmatched:
        sentences.append(f"No item for {counted(tally.unmatched, 'subscriber')}")
        if len(items.order) and not tally.matches:
            sentences.append("Labels are joined by |, and must be spelled the same in both files")
    return ". ".join(sentences) + "."


def _prepare_process() -> None:
    gc.disable()  # Matching makes no cycles, and each search for them would walk every id.
    sys.setswitchinterval(0.0005)  # A thread between two kernels would wait 5 ms for the GIL.


def _progress(output: Output) -> Callable[[str], None]:
    """Return a function that shows progress now and then, unless rows go to the terminal."""
    wanted = sys.stderr.isatty() and (output.path is not None or not sys.stdout.isatty())
    due = 0.0

    def show(text: str) -> None:
        nonlocal due
        if wanted and time.monotonic() >= due:
            due = time.monotonic() + PROGRESS_SECONDS
            console.show_progress(text)

    return show
