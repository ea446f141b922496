"""What follows a map: its audit, the verdict for CI, and pruning."""

from dataclasses import replace

from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.runtime.console import counted
from webweft.crawlers.runtime.endings import Ending
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.audit import audit
from webweft.pipelines.audit.gate import failing, read_baseline
from webweft.pipelines.audit.kinds import KINDS, OF_A_TARGET
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.audit.suggestions import suggestions
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.store.runs import ActiveRun, State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.pruning import delete_maps, surplus


class Review:
    def __init__(self, options: Options) -> None:
        if options.baseline is not None and not options.fail_on:
            raise BadInput("-a baseline= needs -a fail_on=, such as fail_on=broken")
        self.problems = Problems()
        self.failing = Problems()
        self._options = options
        # Read now, so that a mistake in it shows before the crawl and not after.
        self._baseline = (
            frozenset() if options.baseline is None else read_baseline(options.baseline)
        )

    def judge(self, run: ActiveRun, scope: Scope, ending: Ending) -> Ending:
        with run.store.explaining_errors():
            site = MapContents(run.store, run.id)
            with site.reading():
                self.problems = audit(site, ending.state is State.FINISHED)
                if self._options.fail_on:
                    self.failing = self._failing(site, scope.top)
            if keep := self._options.keep:
                runs = list_runs(run.store, "sitemap", self._options.target)
                runs = [replace(r, state=ending.state) if r.id == run.id else r for r in runs]
                delete_maps(run.store, [old for old in surplus(runs, keep) if old.id != run.id])
        return replace(ending, status=Exit.ANSWER_IS_NO) if self.failing else ending

    def _failing(self, site: MapContents, folder: str) -> Problems:
        names = {name for names in self._options.fail_on for name in names}
        named = self.problems.of([k for k in KINDS if k in names or KINDS[k].severity in names])
        urls = map(site.url, site.numbers_where("1"))
        failed = Problems(failing(named, names, self._baseline, folder, urls))
        if failed:
            firsts = self.problems.firsts(OF_A_TARGET)
            wanted = Problems(first for first in firsts if any(failed.at(first.url, KINDS)))
            failed.suggest(suggestions(site, self.problems, wanted))
        return failed

    def verdict(self) -> str:
        problems = counted(
            self.failing.cause_counts().total(),
            "new problem" if self._options.baseline else "problem",
        )
        return f"fail_on matches {problems}:"
