import argparse

from webweft.crawlers.cli.base import BaseCommand, as_option
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import ExportRequest, all_exports
from webweft.pipelines.output.files import Output
from webweft.pipelines.wording import suggestion


class Command(BaseCommand):
    about = "Write a table from the store"
    usage = "TABLE [--run N] [-O FILE] [options]"

    def more_help(self) -> str:
        tables = console.table([("", name, export.about) for name, export in all_exports().items()])
        return f"Tables:\n{tables}\nExample: {console.program()} export links -O links.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("table", metavar="TABLE", help="one of those listed below")
        flags = {name for export in all_exports().values() for name in export.flags}
        repeatable = {name for export in all_exports().values() for name in export.repeatable}
        for name, about in _options().items():
            option = as_option(name)
            if name in flags:
                parser.add_argument(option, action="store_const", const="true", help=about)
            elif name in repeatable:
                parser.add_argument(option, action="append", help=about)
            else:
                parser.add_argument(option, help=about)
        about = "read a damaged store, which may give a table with rows missing"
        parser.add_argument("--salvage", action="store_true", help=about)
        self.add_output_option(parser, "write to FILE, in the format of its extension")

    def execute(self, options: argparse.Namespace) -> None:
        exports = all_exports()
        name = options.table
        if name not in exports:
            raise BadInput(f"there is no table {name!r}{suggestion(name, exports)}")
        export = exports[name]
        given = {key: value for key in _options() if (value := vars(options)[key]) is not None}
        if misplaced := given.keys() - export.options.keys():
            raise BadInput(f"export {name} takes no {as_option(min(misplaced))}")
        lists = {key: given.pop(key) for key in export.repeatable if key in given}
        output = self.check_output(Output.parse(options.output, export.formats))
        with self.open_store(check=not options.salvage) as store:
            export.write(ExportRequest(store, output, given, console.say, lists))


def _options() -> dict[str, str]:
    """Return the help text of every table's options, by name."""
    return {
        key: about for export in all_exports().values() for key, about in export.options.items()
    }
