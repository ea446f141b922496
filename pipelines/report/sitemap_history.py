"""A site over its runs: the errors of each, and what has changed since the last."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.changes import compare
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.report.scratch_tables import Kept
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.sitemap_problems import by_severity
from webweft.pipelines.report.stops import command_on
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.store.runs import Run
from webweft.pipelines.store.sitemap.reader import StoredMap

# Each earlier run in the chart is audited afresh, so a large site shows fewer.
FEWEST_RUNS, MOST_RUNS, MOST_URLS = 2, 11, 40_000

_CHANGES = (
    Column("Change", "state", menu=True),
    Column("URL", "page"),
    Column("Before"),
    Column("After"),
)


class Audited(NamedTuple):
    run: Run
    severities: Counter[str]


class History:
    def __init__(
        self, site: SitePages, earlier: Sequence[Run], run: Run, problems: Problems
    ) -> None:
        latest = Audited(run, by_severity(problems.counts()))
        maps = [StoredMap(site.stored.store, run.id) for run in earlier]
        self.compared = compared = compare(maps, site.stored, problems)
        self.counts, scratch = compared.counts, site.scratch
        rows = (
            (change, site.name(url), site.with_names(before), site.with_names(after))
            for change, url, before, after in compared.changes
        )
        scratch.fill("changes", "change url before after", rows)
        kept = Kept(
            "the first of every kind of change",
            lambda: scratch.of_each("changes", "change", self.counts),
            command_on(site.stored.store, "diff", latest.run.id),
        )
        self.table = scratch.table("changes", Table(_CHANGES), kept)
        most = min(max(MOST_URLS // site.size, FEWEST_RUNS), MOST_RUNS)
        self.runs = [
            Audited(
                old,
                by_severity(
                    compared.runs.get(old.id) or find_problems(stored, suggest=False).counts()
                ),
            )
            for old, stored in zip(earlier[-most:], maps[-most:], strict=True)
        ]
        self.before, self.now = self.runs[-1], latest
        self.runs.append(latest)

    @property
    def not_compared(self) -> int:
        """What the sum of problems lacks, where one of the two maps did not reach a page."""
        expected = self.before.severities.total() - self.counts["mended"]
        return self.now.severities.total() - expected - self.counts["new_problem"]
