import argparse

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.runs import RUN_COLUMNS, list_runs


class Command(BaseCommand):
    about = "List the runs in the store"
    usage = "[-O FILE] [options]"
    example = "-O runs.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        self.add_output_option(parser, "write the list to FILE, in the format of its extension")

    def execute(self, options: argparse.Namespace) -> None:
        output = self.check_output(Output.parse(options.output))
        with self.open_store() as store:
            rows = [run.cells() for run in list_runs(store)]
        if options.output:
            output.write_table(RUN_COLUMNS, rows)
        else:
            output.write(console.table([RUN_COLUMNS, *rows]).encode())
