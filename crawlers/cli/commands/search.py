import argparse
import sys
from collections.abc import Iterator
from itertools import islice, starmap

from webweft.analysis.search.snippets import Snippet
from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports.feeds import ENTRY_FORMATS, HIT_COLUMNS, require_feeds, write_as_atom
from webweft.pipelines.items import Entry, iso_time
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.feeds.search import FILTERS, REPEATABLE, Search
from webweft.pipelines.wording import counted, counted_entries

DEFAULT_LIMIT = 20


class Command(BaseCommand):
    about = "Find feed entries, or a site's pages, by their words"
    usage = "QUERY [--site DOMAIN] [--since 7d] [--feed NAME] [--label NAME] [-O FILE] [options]"
    notes = (
        'A query has words, "phrases", prefixes*, AND, OR, NOT, NEAR/5, (brackets),\n'
        "title:, author:, feed: and label:."
    )
    example = """'"heat pump" AND (subsidy OR grant)' --since 7d"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("words", metavar="QUERY", nargs="+", help="what to look for")
        about = "search the pages of this site or folder, which was mapped with content=true"
        parser.add_argument("--site", metavar="DOMAIN", help=about)
        for name, about in FILTERS.items():
            if name in REPEATABLE:
                parser.add_argument(f"--{name}", action="append", help=about)
            else:
                parser.add_argument(f"--{name}", help=about)
        about = f"only the newest or best N ({DEFAULT_LIMIT}; with -O, all)"
        parser.add_argument("--limit", metavar="N", type=option_type(whole_number(1)), help=about)
        self.add_output_option(parser, "write to FILE: a table, or a feed if it ends in .atom")

    def execute(self, options: argparse.Namespace) -> None:
        if options.site is None:
            self._search_entries(options)
        else:
            self._search_pages(options)

    def _search_pages(self, options: argparse.Namespace) -> None:
        from webweft.pipelines.texts import search

        if misplaced := [name for name in FILTERS if vars(options)[name] is not None]:
            raise BadInput(f"--{misplaced[0]} is for feed entries, and does not go with --site")
        output = self.check_output(Output.parse(options.output))
        with self.open_store() as store:
            run = search.find_site(store, options.site)
        limit = options.limit or (None if output.is_named else DEFAULT_LIMIT)
        hits = list(
            search.search_site(store.path, run.id, " ".join(options.words), limit, console.say)
        )
        if output.is_named:
            output.write_table(search.HIT_COLUMNS, (hit.cells() for hit in hits))
        else:
            titles = (" > ".join([hit.title or "(no title)", *hit.headings[1:]]) for hit in hits)
            _show(
                output, zip(titles, (h.url for h in hits), (h.snippet for h in hits), strict=True)
            )
        if len(hits) == limit:
            console.say(f"These are the best {limit:,} of run {run.id}. --limit N gives more.")
        else:
            console.say(f"Found {counted(len(hits), 'page')} in run {run.id} of {run.target}.")

    def _search_entries(self, options: argparse.Namespace) -> None:
        given = {**vars(options), "query": " ".join(options.words)}
        search = Search.parse(given)
        output = self.check_output(Output.parse(options.output, ENTRY_FORMATS))
        with self.open_store() as store:
            require_feeds(store, ", or add --site DOMAIN to search a site's pages")
            has_more = False
            if output.format == "atom":
                count = write_as_atom(store, output, given, options.limit)
            elif output.is_named:
                count = _write(output, search.hits(store, options.limit))
            else:
                limit = options.limit or DEFAULT_LIMIT
                hits = search.hits(store, limit + 1)
                count = _show(output, starmap(_as_shown, islice(hits, limit)))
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


def _as_shown(entry: Entry, snippet: Snippet) -> tuple[str, str, Snippet]:
    day = "no date" if entry.age_unknown else iso_time(entry.time)[:10]
    title = f"{entry.title or '(no title)'}  ({entry.feed_title or entry.feed})"
    return f"{day:10}  {title}", entry.url or "", snippet


def _show(output: Output, hits: Iterator[tuple[str, str, Snippet]]) -> int:
    """Write each hit's title, URL and snippet for a person to read, and return their number."""
    count = 0
    bold, plain = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    with output.open() as file:
        for title, url, snippet in hits:
            before, found, after = map(console.one_line, snippet)
            lines = [
                console.one_line(title),
                console.one_line(url),
                f"{before}{bold}{found}{plain}{after}" if str(snippet) else "",
            ]
            file.write(("\n    ".join(filter(None, lines)) + "\n\n").encode())
            count += 1
    return count
