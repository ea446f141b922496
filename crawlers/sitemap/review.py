"""What follows a map: its audit, the verdict for CI, and pruning."""

from dataclasses import replace

from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.runtime.console import counted
from webweft.crawlers.runtime.endings import Ending
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.audit import audit
from webweft.pipelines.audit.causes import Cause
from webweft.pipelines.audit.gate import failing, read_baseline
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.audit.suggestions import with_suggestions
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.store.runs import ActiveRun, State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.pruning import delete_maps, surplus


class Review:
    def __init__(self, options: Options) -> None:
        if options.baseline is not None and not options.fail_on:
            raise BadInput("-a baseline= needs -a fail_on=, such as fail_on=broken")
        self.problems = Problems()
        self.failing: list[Cause] = []
        self._options = options
        # Read now, so that a mistake in it shows before the crawl and not after.
        self._baseline = (
            frozenset() if options.baseline is None else read_baseline(options.baseline)
        )

    def judge(self, run: ActiveRun, scope: Scope, ending: Ending) -> Ending:
        with run.store.explaining_errors():
            site = MapContents(run.store, run.id)
            self.problems = audit(site, ending.state is State.FINISHED)
            self.failing = self._failing(site, scope.top) if self._options.fail_on else []
            if keep := self._options.keep:
                runs = list_runs(run.store, "sitemap", self._options.target)
                runs = [replace(r, state=ending.state) if r.id == run.id else r for r in runs]
                delete_maps(run.store, [old for old in surplus(runs, keep) if old.id != run.id])
        return replace(ending, status=Exit.ANSWER_IS_NO) if self.failing else ending

    def _failing(self, site: MapContents, folder: str) -> list[Cause]:
        names = {name for names in self._options.fail_on for name in names}
        pages = [row.url for row in site.rows.values()]
        failed = set(failing(self.problems, names, self._baseline, folder, pages))
        urls = {problem.url for problem in failed}
        alike = [problem for problem in self.problems if problem.url in urls]
        pairs = zip(alike, with_suggestions(site, alike), strict=True)
        return list(
            Problems(suggested for problem, suggested in pairs if problem in failed).causes()
        )

    def verdict(self) -> str:
        problems = counted(
            len(self.failing), "new problem" if self._options.baseline else "problem"
        )
        return f"fail_on matches {problems}:"
