import argparse
from collections.abc import Iterator

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.audit.changes import Change, compare_runs, text_changes
from webweft.pipelines.output.exporters import EXPORTERS
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import Run, State
from webweft.pipelines.wording import counted

_PATCHES = ("diff", "patch", "txt")


class Command(BaseCommand):
    about = "Compare two maps of a site"
    usage = "[RUN RUN] [--text] [-O FILE] [options]"
    example = "3 7 -O changes.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        about = "the earlier run and the later; one is compared with the maps before it"
        parser.add_argument("runs", metavar="RUN", type=int, nargs="*", help=about)
        about = "show how each page's own text changed, as a unified diff of its Markdown"
        parser.add_argument("--text", action="store_true", help=about)
        self.add_output_option(parser, "write to FILE, in the format of its extension")

    def execute(self, options: argparse.Namespace) -> None:
        if options.text:
            output = self.check_output(Output.parse(options.output, (*_PATCHES, *EXPORTERS)))
            with self.open_store() as store:
                _write_text_changes(store, options.runs, output)
            return
        output = self.check_output(Output.parse(options.output))
        with self.open_store() as store:
            earlier, after, found = compare_runs(store, options.runs)
        used = " and ".join(map(_label, earlier))
        console.say(f"Comparing run {used} with run {_label(after)} of {after.target}.")
        output.write_table(Change._fields, found.changes)
        counts = [f"{name}: {count:,}" for name, count in found.counts.items()]
        summary = ", ".join(counts) or "Nothing changed"
        if found.uncovered:
            urls = counted(found.uncovered, "URL")
            summary += f", but no earlier map reached {urls} of this one"
        console.say(f"{summary}.")


def _write_text_changes(store: Store, numbers: list[int], output: Output) -> None:
    before, after, changes = text_changes(store, numbers)
    console.say(f"Comparing run {_label(before)} with run {_label(after)} of {after.target}.")
    count = 0

    def counting() -> Iterator[tuple[str, str]]:
        nonlocal count
        for change in changes:
            count += 1
            yield change

    if output.format in _PATCHES:
        with output.open() as file:
            for _, diff in counting():
                file.write(diff.encode())
    else:
        output.write_table(("url", "diff"), counting())
    console.say(f"The text of {counted(count, 'page')} changed." if count else "No text changed.")


def _label(run: Run) -> str:
    return str(run.id) if run.state is State.FINISHED else f"{run.id} ({run.state})"
