import argparse
import os
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from scrapy.utils.log import configure_logging

from webweft.crawlers.cli.base import BaseCommand, as_option
from webweft.crawlers.cli.configured import configured_arguments
from webweft.crawlers.parsing.processes import reduce_gc
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import as_texts, read_arguments
from webweft.pipelines.errors import Exit
from webweft.pipelines.output.files import Output

_METAVARS = {"base": "URL", "fail_on": "KINDS", "baseline": "FILE", "exclude": "PATTERN"}


class Command(BaseCommand):
    about = "Check the links of a built site's folder or of Markdown, with no server"
    usage = "FOLDER | MARKDOWN... [options]"
    example = "public/ --base https://example.com/docs/ --format github"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        from webweft.crawlers.sitemap.folder.options import CheckOptions

        super().add_options(parser)
        for option in fields(CheckOptions):
            name, about = option.name, option.metadata["about"]
            if name == "paths":
                parser.add_argument(name, metavar="PATH", nargs="*", help=about)
            elif option.default is False:
                parser.add_argument(
                    as_option(name), action=argparse.BooleanOptionalAction, help=about
                )
            else:
                metavar = _METAVARS.get(name, "NAME")
                parser.add_argument(as_option(name), metavar=metavar, action="append", help=about)
        self.add_output_option(parser, "write the findings to FILE")

    def execute(self, options: argparse.Namespace) -> Exit:
        from webweft.crawlers.sitemap.folder.checking import check_folder
        from webweft.crawlers.sitemap.folder.formats import FORMATS
        from webweft.crawlers.sitemap.folder.options import CheckOptions

        typed = as_texts({each.name: vars(options)[each.name] for each in fields(CheckOptions)})
        check = read_arguments(CheckOptions, configured_arguments("check") | typed, as_option)
        path = None if options.output in (None, "-") else Path(options.output)
        is_report = path and path.suffix == ".xml" and "format" not in typed
        format_name = "junit" if is_report else check.format or "text"
        output = self.check_output(Output(path, format_name), check.baseline)
        console.format_log(self.settings)
        if check.external:
            configure_logging(self.settings)
        reduce_gc()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads would only spin.
        result = check_folder(check, self.settings, _show_progress)
        # A reader that stops early, such as `head`, must not turn a failure into a pass.
        with suppress(BrokenPipeError):
            output.write(FORMATS[format_name](result.messages).encode())
        console.say(result.summary)
        return result.status


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        console.show_progress(f"Read {done:,} of {total:,} pages")
