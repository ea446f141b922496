import argparse

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.files import Output

DEFAULT_PORT = 8000
_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}


class Command(BaseCommand):
    about = "Play the AirPR code jam, or serve its feed API"
    usage = "poll [--history FILE] [--separator TEXT] | serve FILE [--port N]"

    def more_help(self) -> str:
        name = f"{console.program()} codejam"
        return (
            "poll reads the feed API's URL, a date and then one feed id a line from standard\n"
            "input. It polls through that UTC day, and prints each id with its poll times.\n"
            "serve answers GET /poll and POST /score on loopback, from the times in FILE.\n\n"
            f"Example: {name} serve news.csv --port 8000\n"
            "         printf 'http://127.0.0.1:8000/poll\\n2023-06-12\\ns001\\n' |\n"
            f"           {name} poll --history news.csv"
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("action", choices=("poll", "serve"), help="either poll or serve")
        parser.add_argument("--history", metavar="FILE", help="for poll, times to learn from")
        about = "for poll, what joins the cells of a row (a comma)"
        parser.add_argument("--separator", metavar="TEXT", help=about)
        self.add_output_option(parser, "for poll, write the rows to FILE")
        about = f"for serve, the port ({DEFAULT_PORT}); 0 picks a free one"
        parser.add_argument("--port", metavar="N", type=int, help=about)

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # argparse would not find an optional positional that comes after an option.
        has_file = opts.action == "serve" and args and not args[0].startswith("--")
        opts.file = args.pop(0) if has_file else None
        super().process_options(args, opts)

    def execute(self, options: argparse.Namespace) -> None:
        others = ("history", "separator", "output") if options.action == "serve" else ("port",)
        for name in others:
            if vars(options)[name] is not None:
                flag = "-O" if name == "output" else f"--{name}"
                raise BadInput(f"codejam {options.action} takes no {flag}")
        if options.action == "serve":
            self._serve(options)
        else:
            self._poll(options)

    def _poll(self, options: argparse.Namespace) -> None:
        from webweft.crawlers.feeds.codejam import Task, play
        from webweft.pipelines.inputs.history import read_history
        from webweft.pipelines.inputs.source import Source

        separator = "," if options.separator is None else options.separator
        if not separator:
            raise BadInput("--separator is empty")
        output = self.check_output(Output.parse(options.output, ("csv", "txt")), options.history)
        task = Task.read(Source("-"))
        history = read_history(options.history) if options.history else {}
        play(task, history, self.settings, output, _SEPARATORS.get(separator, separator))

    def _serve(self, options: argparse.Namespace) -> None:
        from webweft.crawlers.feeds.codejam import serve
        from webweft.pipelines.inputs.history import read_history

        port = DEFAULT_PORT if options.port is None else options.port
        if options.file is None:
            raise BadInput("codejam serve needs a FILE of publication times")
        if not 0 <= port <= 65535:
            raise BadInput("--port is from 0 to 65535")
        serve(read_history(options.file), port)
