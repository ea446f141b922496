import argparse
import sys
from typing import TYPE_CHECKING

from webweft.analysis.spear.methods import Method
from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import time_or_age, whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.output.exporters import AsTyped
from webweft.pipelines.output.files import Output, is_stream
from webweft.pipelines.store.shares import RANK_COLUMNS, choose_topic, topic_name
from webweft.pipelines.wording import counted

if TYPE_CHECKING:
    from webweft.pipelines.spear.ranking import Ranking


class Command(BaseCommand):
    about = "Rank a topic's users by expertise and its links by quality"
    usage = "[FILE] [--topic TAG] [--since TIME] [--method NAME] [-O FILE] [options]"
    notes = (
        "FILE is CSV or JSON Lines with user, link (or url or resource), timestamp (ISO 8601\n"
        "or Unix) and, if you like, tags joined by |."
    )
    example = "activities.csv --topic horror -O ranks.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        number = option_type(whole_number(1))
        add(
            "file",
            metavar="FILE",
            nargs="?",
            help="a table of shares; without it, the store is read",
        )
        about = "rank only this tag of a file, or this topic of the store"
        add("--topic", metavar="TAG", help=about)
        about = "rank only the shares since a time, or of a recent period such as 30d"
        add("--since", metavar="TIME", type=option_type(time_or_age), help=about)
        about = "one of guarded (SPEAR that resists spam), classic (as published), hits or freq"
        add("--method", choices=list(map(str, Method)), default="guarded", help=about)
        add(
            "--top",
            metavar="N",
            type=number,
            default=10,
            help="how many users and links to print (10)",
        )
        add("--run", metavar="N", type=number, help="read the store as it was after this run")
        self.add_output_option(parser, "write all users and links to FILE")

    def execute(self, options: argparse.Namespace) -> None:
        output = self.check_output(Output.parse(options.output), options.file)
        if options.topic is not None and not topic_name(options.topic):
            raise BadInput("--topic is empty")
        ranking = self._rank_store(options) if options.file is None else _rank_file(options)
        if options.output:
            _write(ranking, output)
        rows_may_be_on_screen = options.output and (not output.path or is_stream(output.path))
        if ranking.has_evidence and not rows_may_be_on_screen:
            Output.parse(None).write(_tables(ranking, options.top).encode())
        console.say(_summary(ranking, options))

    def _rank_store(self, options: argparse.Namespace) -> "Ranking":
        from webweft.pipelines.spear.ranking import rank_topic

        run = options.run
        with self.open_store() as store:
            topic = choose_topic(store, options.topic, run)
            ranking = rank_topic(topic, run, Method(options.method), options.since)
        if not ranking:
            when = "" if run is None else f" by the end of run {run}"
            raise BadInput(f"{topic.name!r} has no share of someone else's page{when}")
        console.say(f"Reading the topic {topic.name} from {store.path}.")
        return ranking


def _rank_file(options: argparse.Namespace) -> "Ranking":
    from webweft.pipelines.spear.loading import from_file
    from webweft.pipelines.spear.ranking import Ranking

    def show(line: int) -> None:
        if sys.stderr.isatty():
            console.show_progress(f"Reading {source.name}: line {line:,}")

    if options.run is not None:
        raise BadInput("--run reads the store, so it cannot go with a file")
    source = Source(options.file)
    named = from_file(source, options.topic, show)
    if sys.stderr.isatty():
        console.show_progress("")
    return Ranking(named, Method(options.method), since=options.since)


def _write(ranking: "Ranking", output: Output) -> None:
    rows = ranking.rows()
    if output.format == "csv":
        is_own = ranking.named.is_users_own
        rows = (
            (kind, AsTyped(name) if is_own(name) else name, score, rank)
            for kind, name, score, rank in rows
        )
    output.write_table(RANK_COLUMNS, rows)


def _tables(ranking: "Ranking", top: int) -> str:
    users = [
        (at.rank, f"{at.score:.3g}", f"{links:,}", f"{first:,}", f"{followers:,}", at.name, note)
        for at, links, first, followers, note in ranking.top_users(top)
    ]
    links = [
        (at.rank, f"{at.score:.3g}", f"{sharers:,}", found_by, at.name, ranking.link_note(at))
        for at, sharers, found_by in ranking.top_links(top)
    ]
    user_header = "rank", "expertise", "links", "found first", "followers", "user", ""
    link_header = "rank", "quality", "sharers", "found by", "link", ""
    return f"{console.table([user_header, *users])}\n{console.table([link_header, *links])}"


def _summary(ranking: "Ranking", options: argparse.Namespace) -> str:
    named = ranking.named
    lines = [
        f"Ranked {counted(len(named.users), 'user')} and {counted(len(named.links), 'link')}"
        f" from {counted(len(ranking.shares.users), 'share')}, by the {ranking.method} method.",
        *(f"  {caveat}" for caveat in ranking.caveats()),
    ]
    if ranking.has_evidence and not options.output:
        lines.append("Next: the same command with -O ranks.csv writes the whole ranking.")
    return "\n".join(lines)
