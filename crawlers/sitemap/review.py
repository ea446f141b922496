"""Review a map once it has ended: audit it, apply `fail_on`, and prune old runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, filterfalse

from webweft.crawlers.runtime.close_reasons import CloseReason, stopped_at
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.audit import Audit
from webweft.pipelines.audit.gate import failing, read_baseline, unread
from webweft.pipelines.audit.policy import Policy
from webweft.pipelines.audit.problems import (
    KINDS,
    OF_A_TARGET,
    SEVERITIES,
    Finding,
    Problems,
    by_severity,
    kinds_named,
)
from webweft.pipelines.audit.suggestions import suggestions
from webweft.pipelines.config import read_config
from webweft.pipelines.errors import BadInput, Exit
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.runs import ActiveRun, State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.writer import delete_maps, surplus
from webweft.pipelines.wording import counted

_NOUNS = {Outcome.PAGE: "page", Outcome.FILE: "file", Outcome.REDIRECT: "redirect"}


class Review:
    """A map's problems, and those of them that fail the `fail_on` gate or keep it from passing."""

    def __init__(self, options: Options) -> None:
        if options.baseline is not None and not options.fail_on:
            raise BadInput("-a baseline= needs -a fail_on=, such as fail_on=broken")
        self.problems = Problems()
        self.remarks: list[str] = []
        self.failing = Problems()
        self.unread = Problems()  # These keep a gate from passing, whatever kinds it names.
        self._options = options
        # Read now, so that a mistake in them shows before the crawl and not after.
        self._policy = Policy(read_config())
        self._baseline = (
            frozenset() if options.baseline is None else read_baseline(options.baseline)
        )

    def judge(
        self,
        run: ActiveRun,
        folder: str,
        close_reason: CloseReason,
        is_ours: Callable[[str], bool],
        may_be_shut_out: bool = False,
    ) -> CloseReason:
        """Audit the map, and give the run the exit status that `fail_on` calls for.

        `folder` is the URL of the site's top, and `is_ours` says which URLs are part of the site.
        """
        with run.store.explaining_errors():
            site = MapContents(run.store, run.id)
            with site.read_transaction():
                audit = Audit(site, close_reason.state is State.FINISHED, self._policy)
                self.problems, self.remarks = audit, audit.remarks
                if self._options.fail_on:
                    missed = unread(site, audit, is_ours, may_be_shut_out)
                    hidden = unread(site, audit.ignored, is_ours, may_be_shut_out)
                    hidden = filterfalse(self._policy.names_the_url_of, hidden)
                    self._apply_gate(site, folder, Problems(chain(missed, hidden)))
            if keep := self._options.keep:
                self._prune(run, close_reason.state, keep)
        # As with `exclude`, what lies past `max_depth` is left out by the user's own choice.
        is_at_max_depth = close_reason == stopped_at("max_depth")
        is_cut_short = close_reason.state is State.PARTIAL and not is_at_max_depth
        if self.failing:
            return replace(close_reason, status=Exit.ANSWER_IS_NO)
        if self.unread or (self._options.fail_on and is_cut_short):
            return replace(close_reason, status=Exit.UNFINISHED)
        return close_reason

    def _prune(self, run: ActiveRun, state: State, keep: int) -> None:
        """Delete the site's surplus runs. This run counts with the state that it will end in."""
        runs = list_runs(run.store, "sitemap", self._options.target)
        runs = [replace(each, state=state) if each.id == run.id else each for each in runs]
        delete_maps(run.store, [old for old in surplus(runs, keep) if old.id != run.id])

    def _apply_gate(self, site: MapContents, folder: str, missed: Problems) -> None:
        def not_in_baseline(findings: Iterable[Finding], kinds: Collection[str]) -> Problems:
            urls = map(site.url, site.numbers_where("1"))
            return Problems(failing(findings, kinds, self._baseline, folder, urls))

        kinds = kinds_named({name for names in self._options.fail_on for name in names})
        self.failing = not_in_baseline(self.problems.of(kinds), kinds)
        if missed:
            self.unread = not_in_baseline(missed, KINDS.keys() - kinds)
        if self.failing:
            firsts = self.problems.firsts(OF_A_TARGET)
            wanted = Problems(first for first in firsts if any(self.failing.at(first.url, KINDS)))
            self.failing.suggest(suggestions(site, self.problems, wanted))

    def overview(self) -> Iterator[str]:
        """Yield a summary's line for each severity, which counts causes, and then any remarks."""
        causes = self.problems.cause_counts()
        totals, places = by_severity(causes), by_severity(self.problems.counts())
        for severity in filter(totals.get, SEVERITIES):
            kinds = (
                f"{n:,} {kind}" for kind, n in causes.items() if KINDS[kind].severity == severity
            )
            spread = (
                f", in {places[severity]:,} places" if places[severity] > totals[severity] else ""
            )
            yield f"{counted(totals[severity], severity)}: {', '.join(kinds)}{spread}"
        yield from self.remarks

    def describe_failing(self) -> str:
        """Return how many problems fail the gate, as in "2 new problems"."""
        noun = "new problem" if self._options.baseline else "problem"
        return counted(self.failing.cause_counts().total(), noun)

    def describe_unread(self) -> str:
        urls = counted(sum(1 for _ in self.unread.firsts(KINDS)), "URL")
        return f"{urls} of the site could not be read"


def tally(counts: Mapping[Outcome, int], variants: int = 0, with_broken: bool = True) -> str:
    """Describe counts of outcomes for a summary. `variants` are among the pages.

    Once there is an audit, its count of errors takes the place of the number of broken URLs.

    >>> tally({Outcome.BROKEN: 2, Outcome.PAGE: 6}, variants=5)
    '1 page, 5 variants, 2 broken'
    """
    parts: list[str] = []
    for outcome in Outcome:
        count = counts.get(outcome, 0)
        if outcome is Outcome.PAGE and variants:
            parts += counted(count - variants, "page"), counted(variants, "variant")
        elif count and (with_broken or outcome is not Outcome.BROKEN):
            noun = _NOUNS.get(outcome)
            parts.append(counted(count, noun) if noun else f"{count:,} {outcome}")
    return ", ".join(parts) or "nothing yet"
