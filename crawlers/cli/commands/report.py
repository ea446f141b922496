import argparse
import sys

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.runs import run_numbered


class Command(BaseCommand):
    about = "Write the results as one HTML file that needs no network"
    usage = "[--run N] [-O FILE] [options]"
    example = "-O report.html"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        about = "show this run alone, not the latest of every site and job"
        parser.add_argument("--run", type=int, metavar="N", help=about)
        self.add_output_option(parser, "write to FILE, which ends with .html")

    def execute(self, options: argparse.Namespace) -> None:
        from webweft.pipelines.report.contents import parts_of
        from webweft.pipelines.report.document import document, draw

        output = self.check_output(Output.parse(options.output, ("html", "htm")))
        if not options.output and sys.stdout.isatty():
            raise BadInput("a report is for a browser: name a file with -O report.html")
        with self.open_store() as store:
            only = None if options.run is None else run_numbered(store, options.run)
            drawn = [draw(store, part) for part in parts_of(store, only)]
        if not drawn:
            raise BadInput(f"{store.path} has no runs to report: crawl something first")
        for part, _ in drawn:
            run = part.run
            console.say(f"Reading run {run.id}: {run.job} of {run.target}, {run.state}.")
        html = document(drawn)
        output.write(html)
        if output.path:
            console.say(f"Wrote {output.path} ({len(html) / 1000:,.0f} kB). Open it in a browser.")
