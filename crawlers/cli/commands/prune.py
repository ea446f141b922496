import argparse
import time
from contextlib import closing

from webweft.crawlers.cli.base import BaseCommand, option_type
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.durations import duration_with_unit
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.pruning import (
    find_list,
    forget_list,
    lists_behind,
    prune_entries,
)
from webweft.pipelines.store.runs import State, choose_run, list_runs
from webweft.pipelines.store.sitemap.writer import delete_maps, surplus
from webweft.pipelines.wording import counted, counted_entries


class Command(BaseCommand):
    about = "Delete old site maps or feed entries, or forget a list of feeds"
    usage = "(--keep N | --run N | --entries AGE | --forget LIST) [options]"
    example = "--keep 5"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--keep", type=int, metavar="N", help="keep each site's latest N runs")
        choice.add_argument("--run", type=int, metavar="N", help="delete run N")
        about = "delete the feed entries first seen over AGE ago, such as 90d"
        choice.add_argument(
            "--entries", type=option_type(duration_with_unit), metavar="AGE", help=about
        )
        about = "forget a list of feeds, named by its file, URL or run number, but keep its entries"
        choice.add_argument("--forget", metavar="LIST", help=about)

    def execute(self, options: argparse.Namespace) -> None:
        if options.keep is not None and options.keep < 1:
            raise BadInput("--keep takes 1 or more")
        with closing(Store(self.settings["WEBWEFT_STORE"])) as store:
            if options.entries:
                _prune_entries(store, options.entries)
            elif options.forget is not None:
                _forget(store, options.forget)
            else:
                _prune_maps(store, options.keep, options.run)


def _prune_maps(store: Store, keep: int | None, number: int | None) -> None:
    if keep:
        targets = dict.fromkeys(run.target for run in list_runs(store, "sitemap"))
        sites = [list_runs(store, "sitemap", target) for target in targets]
        to_delete = [run for runs in sites for run in surplus(runs, keep)]
    else:
        to_delete = [choose_run(store, "sitemap", number)]
        if to_delete[0].state is State.RUNNING:
            raise BadInput(f"run {number} is still going")
    delete_maps(store, to_delete)
    console.say(f"Deleted {counted(len(to_delete), 'run')}.")


def _prune_entries(store: Store, age: float) -> None:
    before = time.time() - age
    deleted, owed = prune_entries(store, before)
    kept = f" Kept {owed:,} that an output or a subscriber has yet to receive." if owed else ""
    console.say(f"Deleted {counted_entries(deleted)}.{kept}")
    for target in lists_behind(store, before):
        console.say(f"  Some are waiting for {target}: poll that list, or give it to --forget.")


def _forget(store: Store, given: str) -> None:
    from webweft.crawlers.feeds.lists import names_in_store

    target = find_list(store, names_in_store(given))
    dropped = counted(forget_list(store, target), "feed")
    console.say(f"Forgot {target}, and {dropped} that no other list has. No entry was deleted.")
