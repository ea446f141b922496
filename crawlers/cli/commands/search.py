import argparse
import sys
from collections.abc import Iterator
from itertools import islice

from webweft.analysis.search.snippets import Snippet
from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import whole_number
from webweft.pipelines.exports.feeds import ENTRY_FORMATS, HIT_COLUMNS, require_feeds, write_as_atom
from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.feeds.search import FILTERS, REPEATABLE, Search
from webweft.pipelines.wording import counted_entries

DEFAULT_LIMIT = 20


class Command(BaseCommand):
    about = "Find feed entries by their words"
    usage = "QUERY [--since 7d] [--until TIME] [--feed NAME] [--label NAME] [-O FILE] [options]"
    notes = (
        'A query has words, "phrases", prefixes*, AND, OR, NOT, NEAR/5, (brackets),\n'
        "title:, author:, feed: and label:."
    )
    example = """'"heat pump" AND (subsidy OR grant)' --since 7d"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("words", metavar="QUERY", nargs="+", help="what to look for")
        for name, about in FILTERS.items():
            if name in REPEATABLE:
                parser.add_argument(f"--{name}", action="append", help=about)
            else:
                parser.add_argument(f"--{name}", help=about)
        about = f"only the newest N ({DEFAULT_LIMIT}; with -O, all)"
        parser.add_argument("--limit", metavar="N", type=option_type(whole_number(1)), help=about)
        self.add_output_option(parser, "write to FILE: a table, or a feed if it ends in .atom")

    def execute(self, options: argparse.Namespace) -> None:
        given = {**vars(options), "query": " ".join(options.words)}
        search = Search.parse(given)
        output = self.check_output(Output.parse(options.output, ENTRY_FORMATS))
        with self.open_store() as store:
            require_feeds(store)
            has_more = False
            if output.format == "atom":
                count = write_as_atom(store, output, given, options.limit)
            elif output.is_named:
                count = _write(output, search.hits(store, options.limit))
            else:
                limit = options.limit or DEFAULT_LIMIT
                hits = search.hits(store, limit + 1)
                count = _show(output, islice(hits, limit))
                has_more = next(hits, None) is not None
        if has_more:
            console.say(f"These are the newest {count:,}. --limit N or -O FILE gives more.")
        else:
            console.say(f"Found {counted_entries(count)}.")


def _write(output: Output, hits: Iterator[tuple[Entry, Snippet]]) -> int:
    count = 0

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal count
        for entry, snippet in hits:
            count += 1
            yield (*entry.cells(), str(snippet))

    output.write_table(HIT_COLUMNS, rows())
    return count


def _show(output: Output, hits: Iterator[tuple[Entry, Snippet]]) -> int:
    count = 0
    bold, plain = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    with output.open() as file:
        for entry, snippet in hits:
            before, found, after = map(console.one_line, snippet)
            title = f"{entry.title or '(no title)'}  ({entry.feed_title or entry.feed})"
            day = "no date" if entry.age_unknown else iso_time(entry.time)[:10]
            lines = [
                f"{day:10}  {console.one_line(title)}",
                console.one_line(entry.url or ""),
                f"{before}{bold}{found}{plain}{after}" if str(snippet) else "",
            ]
            file.write(("\n    ".join(filter(None, lines)) + "\n\n").encode())
            count += 1
    return count
