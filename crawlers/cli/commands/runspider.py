import argparse
import logging

from scrapy.commands import runspider

from webweft.pipelines.errors import Exit


class Command(runspider.Command):
    """Scrapy's own exits with 0 whatever went wrong."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        def note_errors(record: logging.LogRecord) -> bool:
            self.exitcode = Exit.UNFINISHED
            return False

        listener = logging.Handler(logging.ERROR)
        listener.addFilter(note_errors)
        logging.getLogger().addHandler(listener)
        super().run(args, opts)
