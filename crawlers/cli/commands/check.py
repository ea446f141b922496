import argparse
import os
from contextlib import suppress
from pathlib import Path

from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.parsing.processes import reduce_gc
from webweft.crawlers.parsing.scope import Domain
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import pattern
from webweft.pipelines.errors import Exit
from webweft.pipelines.output.files import Output

DEFAULT_FAIL_ON = ["error", "fragment"]


class Command(BaseCommand):
    about = "Check the links of a built site's folder or of Markdown, with no server"
    usage = "FOLDER | MARKDOWN... [options]"
    example = "public/ --base https://example.com/docs/ --format github"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        from webweft.crawlers.sitemap.folder.providers import PROVIDERS
        from webweft.crawlers.sitemap.options import parse_kinds
        from webweft.crawlers.sitemap.renaming import parse_base

        super().add_options(parser)
        add = parser.add_argument
        about = "the folder that a site was built into, or Markdown files and their folders"
        add("paths", metavar="PATH", nargs="+", help=about)
        about = "where it is published (by its sitemap or canonical links), or none"
        add("--base", metavar="URL", type=option_type(parse_base), help=about)
        about = "resolve paths and redirects as this host does (by the folder's files)"
        add("--host", choices=list(PROVIDERS), help=about)
        add(
            "--markdown", action="store_true", help="check a folder's Markdown, even if it has HTML"
        )
        about = f"exit with 1 on these kinds or severities of problem ({','.join(DEFAULT_FAIL_ON)})"
        add(
            "--fail-on", metavar="KINDS", type=option_type(parse_kinds), action="append", help=about
        )
        add("--baseline", metavar="FILE", help="a file of known problems, which do not fail it")
        about = "skip URLs that match this regular expression (may be repeated)"
        add("--exclude", metavar="PATTERN", type=option_type(pattern), action="append", help=about)
        add("--external", action="store_true", help="check links to other sites too")
        about = "lines of text, GitHub's annotations or a test report (text; junit for -O FILE.xml)"
        add("--format", choices=("text", "github", "junit"), help=about)
        self.add_output_option(parser, "write the findings to FILE")

    def execute(self, options: argparse.Namespace) -> Exit:
        from webweft.crawlers.sitemap.folder.checking import check_folder
        from webweft.crawlers.sitemap.folder.formats import FORMATS
        from webweft.crawlers.sitemap.folder.subject import Subject
        from webweft.crawlers.sitemap.options import Options

        path = None if options.output in (None, "-") else Path(options.output)
        default_format = "junit" if path and path.suffix == ".xml" else "text"
        format_name = options.format or default_format
        output = self.check_output(Output(path, format_name), options.baseline)
        map_options = Options(
            Domain(()),
            exclude=tuple(options.exclude or ()),
            external=options.external,
            fail_on=tuple(options.fail_on or [DEFAULT_FAIL_ON]),
            baseline=options.baseline,
            base=options.base,
        )
        console.format_log(self.settings)
        reduce_gc()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads would only spin.
        subject = Subject(options.paths, options.host, options.markdown)
        messages, summary, status = check_folder(subject, map_options, self.settings)
        # A reader that stops early, such as `head`, must not turn a failure into a pass.
        with suppress(BrokenPipeError):
            output.write(FORMATS[format_name](messages).encode())
        console.say(summary)
        return status
