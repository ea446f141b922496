import argparse
import asyncio
from pathlib import Path

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.cli.commands.report import add_report_options
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.runs import run_numbered

DEFAULT_PORT = 8377


class Command(BaseCommand):
    about = "Serve the report on this machine, and update it while crawls run"
    usage = "[--port N] [--run N] [options]"
    example = "--port 9000"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        about = f"the port to listen on, or 0 for any free one ({DEFAULT_PORT})"
        parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N", help=about)
        add_report_options(parser, "search on the server if a site's table has over N rows")

    def execute(self, options: argparse.Namespace) -> None:
        from webweft.crawlers.cli.viewer import serve
        from webweft.pipelines.report.live import LiveReport

        if not 0 <= options.port <= 65535:
            raise BadInput(f"--port takes a number from 0 to 65535, not {options.port}")
        path = self.settings["WEBWEFT_STORE"]
        if Path(path).expanduser().exists() or options.run is not None:
            # A file that is no store is refused before anything listens.
            with self.open_store() as store:
                if options.run is not None:
                    run_numbered(store, options.run)
        else:
            console.say(f"There is no store at {path} yet. Its first crawl will show as it runs.")

        def announce(url: str) -> None:
            console.say(f"Serving {path} at {url} until Ctrl-C.")

        asyncio.run(serve(LiveReport(path, options.max_rows, options.run), options.port, announce))
