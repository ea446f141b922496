"""Counts of outcomes and of problems, as a summary gives them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from webweft.pipelines.audit.kinds import KINDS, SEVERITIES
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.items import Outcome
from webweft.pipelines.wording import counted

_NOUNS = {Outcome.PAGE: "page", Outcome.FILE: "file", Outcome.REDIRECT: "redirect"}


def tally(counts: Mapping[Outcome, int]) -> str:
    """
    >>> tally({Outcome.BROKEN: 2, Outcome.PAGE: 1})
    '1 page, 2 broken'
    """
    parts = [
        counted(count, _NOUNS[outcome]) if outcome in _NOUNS else f"{count:,} {outcome}"
        for outcome in Outcome
        if (count := counts.get(outcome))
    ]
    return ", ".join(parts) or "nothing yet"


def kinds_by_severity(problems: Problems) -> Iterator[str]:
    counts = problems.cause_counts()
    for severity in SEVERITIES:
        kinds = Counter({kind: n for kind, n in counts.items() if KINDS[kind].severity == severity})
        if kinds:
            listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
            yield f"{counted(kinds.total(), severity)}: {listed}"
