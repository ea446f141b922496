import argparse
from contextlib import closing

from webweft.crawlers.cli.base import BaseCommand
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import State, choose_run, list_runs
from webweft.pipelines.store.sitemap.pruning import delete_maps, surplus


class Command(BaseCommand):
    about = "Delete old site maps"
    usage = "(--keep N | --run N) [options]"
    example = "--keep 5"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--keep", type=int, metavar="N", help="keep each site's latest N runs")
        choice.add_argument("--run", type=int, metavar="N", help="delete run N")

    def execute(self, options: argparse.Namespace) -> None:
        if options.keep is not None and options.keep < 1:
            raise BadInput("--keep takes 1 or more")
        with closing(Store(self.settings["WEBWEFT_STORE"])) as store:
            if options.keep:
                targets = dict.fromkeys(run.target for run in list_runs(store, "sitemap"))
                sites = [list_runs(store, "sitemap", target) for target in targets]
                doomed = [run for runs in sites for run in surplus(runs, options.keep)]
            else:
                doomed = [choose_run(store, "sitemap", options.run)]
                if doomed[0].state is State.RUNNING:
                    raise BadInput(f"run {options.run} is still going")
            delete_maps(store, doomed)
        console.say(f"Deleted {console.counted(len(doomed), 'run')}.")
