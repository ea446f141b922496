import argparse
import sys

from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.files import Output
from webweft.pipelines.report import DEFAULT_MAX_ROWS


class Command(BaseCommand):
    about = "Write the results as one HTML file that needs no network"
    usage = "[--run N] [-O FILE] [options]"
    example = "-O report.html"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_report_options(parser, "keep at most N rows of each of a site's tables")
        self.add_output_option(parser, "write to FILE, which ends with .html")

    def execute(self, options: argparse.Namespace) -> None:
        from webweft.pipelines.report.document import draw_report

        output = self.check_output(Output.parse(options.output, ("html", "htm")))
        if not options.output and sys.stdout.isatty():
            raise BadInput("a report is for a browser: name a file with -O report.html")
        html = draw_report(self.store_path(), options.run, options.max_rows, console.say)
        output.write(html)
        if output.path:
            console.say(f"Wrote {output.path} ({len(html) / 1000:,.0f} kB). Open it in a browser.")


def add_report_options(parser: argparse.ArgumentParser, about_rows: str) -> None:
    about = "show only this run, instead of the latest of every site and job"
    parser.add_argument("--run", type=int, metavar="N", help=about)
    about = f"{about_rows} (default: {DEFAULT_MAX_ROWS})"
    parser.add_argument(
        "--max-rows",
        type=option_type(_row_count),
        default=DEFAULT_MAX_ROWS,
        metavar="N",
        help=about,
    )


def _row_count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 10**9):
        raise ValueError(f"it takes a number from 1 to {10**9}, not {text!r}")
    return int(text)
