import argparse
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webweft.analysis.polling.policy import DAY, JAM_POLICY, Objective, Policy
from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import duration, positive_number, whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.items import iso_time
from webweft.pipelines.output.exporters import AsTyped
from webweft.pipelines.output.files import Output
from webweft.pipelines.wording import counted

if TYPE_CHECKING:
    from webweft.analysis.polling.replay import Figures, Replay
    from webweft.analysis.polling.scoring import Times

DEFAULT_DAYS = 14
MAX_DAYS = 3660
MAX_WINDOW = 100_000
HEADINGS = (
    "rule",
    "polls",
    "a feed a day",
    "mean delay",
    "p95 delay",
    "mean of feeds",
    "missed",
    "score",
)


class Command(BaseCommand):
    about = "Try the polling planner on recorded times, beside other readers' rules"
    usage = "HISTORY [--from DATE] [--budget N] [-O FILE] [options]"
    notes = "HISTORY has feed_id,published rows, or one row for each feed, with its id and times."
    example = "news.csv --from 2023-06-12 -O polls.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)

        def add(name: str, kind: str, parse: Callable[[str], Any], about: str, **more: Any) -> None:
            parser.add_argument(name, metavar=kind, type=option_type(parse), help=about, **more)

        parser.add_argument("history", metavar="HISTORY", help="the file of publication times")
        add(
            "--from",
            "DATE",
            _day,
            "the first day to poll, in UTC (the day after training)",
            dest="start",
        )
        about = "days to learn from; 0 starts cold (21)"
        add("--train-days", "N", whole_number(0), about, default=21)
        add("--days", "N", whole_number(1), f"days to poll ({DEFAULT_DAYS}, or all that are left)")
        add(
            "--budget", "N", positive_number, "a cap on the mean daily polls of a feed (aims at 24)"
        )
        add("--min-interval", "TIME", duration, "the shortest gap (15m, or 1m for the score)")
        add("--max-interval", "TIME", duration, "the longest gap (6h, or 24h for the score)")
        add("--window", "N", whole_number(1), "how many entries a poll returns (10)", default=10)
        goals = [objective.value for objective in Objective]
        about = "plan for the least delay (the default), or the code jam's score"
        parser.add_argument("--objective", choices=goals, default="delay", help=about)
        self.add_output_option(parser, "write feed_id,poll_time to FILE")

    def execute(self, options: argparse.Namespace) -> None:
        from webweft.analysis.polling.replay import PEERS, schedule_with_polls
        from webweft.pipelines.inputs.history import read_history

        policy = _policy(options)
        output = self.check_output(Output.parse(options.output), options.history)
        history = read_history(options.history)
        replay = _replay(history, options)

        polls = list(_with_progress(replay, policy))
        figures = {"webweft": replay.measure(replay.schedule(polls))}
        for name, rule in PEERS.items():
            figures[name] = replay.measure(schedule_with_polls(rule, replay, policy, len(polls)))
        rows = [_row(name, found, replay) for name, found in figures.items()]
        if options.output:
            written = ((AsTyped(feed), iso_time(time)) for feed, time in polls)
            output.write_table(("feed_id", "poll_time"), written)
        console.say(_summary(replay, left_out=len(history) - len(replay.history)))
        if options.output and output.path in (None, Path("/dev/stdout")):
            console.say(console.table([HEADINGS, *rows]).rstrip())
        else:
            with Output.parse(None).open() as file:
                file.write(console.table([HEADINGS, *rows]).encode())
        if not options.output:
            console.say("Add -O polls.csv to keep the polls.")


def _day(text: str) -> float:
    from webweft.pipelines.inputs.history import parse_day

    return parse_day(text)


def _policy(options: argparse.Namespace) -> Policy:
    default = JAM_POLICY if options.objective == Objective.SCORE.value else Policy()
    shortest = options.min_interval or min(default.min_interval, options.max_interval or math.inf)
    longest = options.max_interval or max(default.max_interval, shortest)
    if shortest < 60:
        raise BadInput("a replay plans by the minute: give intervals of 1m or more")
    if options.window > MAX_WINDOW:
        raise BadInput(f"--window is at most {MAX_WINDOW:,}")
    try:
        return Policy(options.budget, shortest, longest, default.objective)
    except ValueError as error:
        raise BadInput(str(error)) from None


def _replay(history: "Mapping[str, Times]", options: argparse.Namespace) -> "Replay":
    from webweft.analysis.polling.replay import Replay, recorded_days

    first, end = recorded_days(history)
    covers = f"{options.history} runs from {_date(first)} to {_date(end - DAY)}"
    if (start := options.start) is None:
        if options.train_days * DAY >= end - first:
            raise BadInput(f"{covers}, which leaves no day after training: lower --train-days")
        start = first + options.train_days * DAY
    days = options.days or min(DEFAULT_DAYS, int(end - start) // DAY)
    if start >= end and not options.days:
        raise BadInput(f"{covers}: choose --from within that")
    if days > MAX_DAYS:
        raise BadInput(f"--days is at most {MAX_DAYS:,}")
    replay = Replay(history, start, options.train_days, days, options.window)
    if not replay.history:
        raise BadInput(f"no feed has an article in the training days: {covers}")
    if replay.end > end:
        console.say(f"warning: {covers}, so the days after that count as quiet")
    return replay


def _with_progress(replay: "Replay", policy: Policy) -> Iterator[tuple[str, float]]:
    on_terminal = sys.stderr.isatty()
    shown_day = 0
    for feed, time in replay.polls(policy):
        day = int(time - replay.start) // DAY + 1
        if on_terminal and day > shown_day:
            shown_day = day
            console.show_progress(f"Replaying day {day} of {replay.days}")
        yield feed, time


def _row(name: str, figures: "Figures", replay: "Replay") -> tuple[str, ...]:
    delays = figures.mean_delay, figures.p95_delay, figures.mean_feed_delay
    return (
        name,
        str(figures.polls),
        f"{figures.polls / len(replay.history) / replay.days:.2f}",
        *("-" if math.isnan(delay) else f"{delay / 60:.2f} min" for delay in delays),
        str(figures.missed),
        f"{figures.score:.2f}",
    )


def _summary(replay: "Replay", left_out: int) -> str:
    articles = sum(map(len, replay.articles.values()))
    text = (
        f"Replayed {counted(replay.days, 'day')} from {_date(replay.start)}: "
        f"{counted(len(replay.history), 'feed')}, {counted(articles, 'article')}."
    )
    if left_out:
        text += f" Left out: {counted(left_out, 'feed')} with no article in training."
    return text


def _date(seconds: float) -> str:
    return iso_time(seconds)[:10]
