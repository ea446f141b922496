"""The summary that is printed when a site map ends."""

import shlex
from collections.abc import Iterable
from itertools import islice

from webweft.crawlers.parsing.patterns import exclude_for
from webweft.crawlers.parsing.urls import origin_of, path_of
from webweft.crawlers.runtime.close_reasons import CloseReason
from webweft.crawlers.runtime.console import command_line
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.review import Review, tally
from webweft.pipelines.audit.problems import KINDS, Cause
from webweft.pipelines.errors import Exit
from webweft.pipelines.items import VARIANT, Outcome
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted

_ERRORS_SHOWN = 3
_REASONS_SHOWN = 5
_FAILURES_SHOWN = 20
_MANY_REQUESTS = 50


def summarize(
    mapper: Mapper,
    run: ActiveRun,
    close_reason: CloseReason,
    seconds: float,
    review: Review,
    options: list[str],
) -> str:
    """Return a run's summary. `options` are the arguments that make a command read this run."""
    target = mapper.options.target
    is_unfinished = close_reason.state is State.UNFINISHED
    counts = tally(mapper.counts, mapper.variant_pages, with_broken=is_unfinished)
    if is_unfinished:
        lines = [
            f"Run {run.id} of {target} is unfinished: {close_reason.note}.",
            f"  {counts}; {mapper.frontier.backlog:,} to go",
            *_busiest_line(mapper),
            "Next: the same command with -a resume=true finishes it.",
        ]
        return "\n".join(lines)
    lines = [f"Run {run.id} mapped {target} in {seconds:.1f} s: {counts}."]
    if close_reason.state is State.PARTIAL:
        lines.append(f"  The map is partial: {close_reason.note}. -a resume=true continues it.")
        lines += _busiest_line(mapper)
    if live := mapper.live:
        lines.append(
            f"  It is a preview of {live}, whose URLs were checked here. -a base= changes that."
        )
    if twins := mapper.links_to_twin:
        lines.append(
            f"  It links to {counted(len(twins), 'URL')} on {origin_of(min(twins))}, which is not"
            " mapped. -a subdomains=true includes it."
        )
    findings = _findings(StoredMap(run.store, run.id), review, bool(mapper.options.urls))
    if review.failing:
        failures = _indented(map(_described, islice(review.failing.causes(), _FAILURES_SHOWN)))
        lines += [line for line in findings if line not in failures]
        lines += f"fail_on matches {review.describe_failing()}:", *failures
    else:
        lines += findings
    if review.unread:
        shown = islice(review.unread.causes(), _FAILURES_SHOWN)
        lines.append(f"fail_on cannot pass, since {review.describe_unread()}:")
        lines += _indented([*map(_described, shown), "To accept that, use exclude or baseline."])
    elif close_reason.status is Exit.UNFINISHED:
        lines.append("fail_on cannot pass, since the map is partial.")
    report = command_line("report", "-O", "report.html", *options)
    if mapper.options.urls:
        table, file = "redirects", "redirects.csv"
    elif review.problems:
        table, file = "problems", "problems.csv"
    else:
        table, file = "pages", "map.csv"
    export = command_line("export", table, "-O", file, *options)
    lines += f"Next: {export}", f"  or: {report}"
    if mapper.options.content:
        lines.append(f"  or: {command_line('export', 'content', '-O', 'pages/', *options)}")
    return "\n".join(lines)


def progress_line(mapper: Mapper, to_go: int, seconds: float) -> str:
    line = f"{tally(mapper.counts, mapper.variant_pages)}; {to_go:,} to go; {seconds:.0f} s"
    if busiest := _busiest_pattern(mapper):
        line += f"; most: {busiest[0]} ({_exclude_option(busiest[0])})"
    return line


def _busiest_line(mapper: Mapper) -> list[str]:
    if not (busiest := _busiest_pattern(mapper)):
        return []
    pattern, count = busiest
    return [f"  {count:,} requests went to {pattern}. {_exclude_option(pattern)} leaves it out."]


def _busiest_pattern(mapper: Mapper) -> tuple[str, int] | None:
    """Return the URL pattern with the most requests, unless to exclude it would leave no site."""
    for pattern, count in mapper.requests_by_pattern.most_common(1):
        if count >= _MANY_REQUESTS and not f"{path_of(mapper.scope.top)}*".startswith(pattern):
            return pattern, count
    return None


def _exclude_option(pattern: str) -> str:
    return f"-a {shlex.quote(f'exclude={exclude_for(pattern)}')}"


def _described(cause: Cause) -> str:
    problem = cause.first
    place = f", on {problem.found_on}" if problem.found_on else ""
    others = ""
    if cause.urls > 1:
        others = f", and {counted(cause.urls - 1, 'more URL')} like it"
    elif cause.pages > 1:
        others = f" and {counted(cause.pages - 1, 'more page')}"
    advice = f"; try {problem.suggestion}" if problem.suggestion else ""
    return f"{problem.kind}: {problem.url} ({problem.detail}){place}{others}{advice}"


def _left_out(stored: StoredMap) -> list[str]:
    """Return lines on the URLs that were skipped or only sampled."""
    skipped = stored.details(Outcome.SKIPPED)
    patterns = [
        (reason.removeprefix(VARIANT), n) for reason, n in skipped if reason.startswith(VARIANT)
    ]
    others = [(reason, count) for reason, count in skipped if not reason.startswith(VARIANT)]
    lines = [f"{count:,} skipped: {reason}" for reason, count in others[:_REASONS_SHOWN]]
    if patterns:
        total = sum(count for _, count in patterns)
        lines.append(
            f"{total:,} skipped as variants, which led to nothing new."
            " -a cut_traps=false follows them:"
        )
        lines += [f"  {count:,} like {name}" for name, count in patterns[:_REASONS_SHOWN]]
    return lines


def _findings(stored: StoredMap, review: Review, is_a_list: bool) -> list[str]:
    """Return a few lines on what most deserves a look."""
    errors = [kind for kind in KINDS if KINDS[kind].severity == "error"]
    lines = list(review.overview())
    lines += map(_described, islice(review.problems.causes(errors), _ERRORS_SHOWN))
    lines += _left_out(stored)
    if doubled := stored.pages_on_both_schemes():
        lines.append(f"both http and https serve {counted(doubled, 'page')}, so each has two rows")
    if not is_a_list and (shape := stored.shape()):
        depth, dead_ends, no_way_back = shape
        lines.append(
            f"{counted(depth, 'click')} deep, {counted(dead_ends, 'dead end')},"
            f" {counted(no_way_back, 'page')} with no way back to the start"
        )
    return _indented(lines)


def _indented(lines: Iterable[str]) -> list[str]:
    """Indent lines, and shorten those that are very long."""
    return [f"  {line}" if len(line) < 300 else f"  {line[:297]}..." for line in lines]
