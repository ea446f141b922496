"""Start a site map's run or resume an unfinished one, and find the map that came before it."""

from dataclasses import dataclass, field

from scrapy.crawler import Crawler

from webweft.crawlers.runtime.arguments import flag, read_arguments
from webweft.crawlers.runtime.console import say
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.feed_export import CheckedFeedExporter
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, Run, State, list_runs
from webweft.pipelines.store.sitemap.reader import EarlierMap

JOB = "sitemap"
LIMITS = ("max_pages", "max_depth", "max_time")
# `domain` may hold a password. The others are about the command, not the map.
NOT_STORED = ("domain", "resume", "fail_on", "baseline", "every", "keep")


@dataclass
class SiteFacts:
    """What a run must know in order to resume, beside its rows. It is stored by field name."""

    way_in: list[str]  # The start URL, and each URL that it redirected to.
    folder: str
    needs_cookie: bool
    asked_to_wait: list[str] = field(default_factory=list)  # URLs whose Retry-After ended it.
    base: str | None = None  # The live URL of the folder, if this is a preview.
    # The rest describe the start page.
    noindex: bool = False
    has_canonical: bool = False
    is_login_form: bool = False
    has_title: bool = False
    is_rendered: bool = False
    fingerprint: str = ""
    wording: str = ""  # Its `content_key`.


def open_run(crawler: Crawler, given: dict[str, list[str]]) -> tuple[ActiveRun, Options]:
    """Open a new run or resume the last, and return it with the options that it runs under."""
    options = read_arguments(Options, given)
    target = options.target
    store = Store(crawler.settings["WEBWEFT_STORE"], create=True)
    earlier = _resumable(list_runs(store, JOB, target))
    resumed = earlier if options.resume else None
    if resumed:
        exporter = crawler.get_extension(CheckedFeedExporter)
        if exporter and (files := exporter.appended_files()):
            raise BadInput(f"a resumed run writes all its rows: use -O for {files[0]}, not -o")
        given = _resumed_arguments(resumed, given)
        options = read_arguments(Options, given)
    kept = {name: values for name, values in given.items() if name not in NOT_STORED}
    if options.login:  # As it was understood, with no password in it.
        urls = options.login.urls
        kept["login"] = [urls[0] if len(urls) == 1 else options.login.target]
    run = ActiveRun(store, JOB, target, kept, resumed)
    if resumed:
        say(f"Resuming run {run.id} of {target}.")
    elif options.resume:
        say(f"There is no unfinished run of {target}. Starting run {run.id}.")
    elif earlier and earlier.state is State.UNFINISHED:
        say(
            f"Run {earlier.id} of {target} is unfinished: -a resume=true would finish it."
            f" Starting run {run.id}."
        )
    return run, options


def earlier_map(run: ActiveRun, options: Options) -> EarlierMap:
    """Return the site's last finished map, or else its last partial one.

    Only runs whose arguments make them read pages as this one does are considered.
    """
    runs = list_runs(run.store, JOB, options.target)
    parse_arguments = {
        other.id: [other.arguments.get(name) for name in ("ignore_params", "render", "base")]
        for other in runs
    }
    runs = [other for other in runs if parse_arguments[other.id] == parse_arguments[run.id]]
    for state in (State.FINISHED, State.PARTIAL):
        if ended := [other.id for other in runs if other.state is state]:
            return EarlierMap(run.store, ended[-1], with_html=options.content)
    return EarlierMap(run.store, None)


def _resumable(runs: list[Run]) -> Run | None:
    """Return a site's latest run that has results, or None if that is finished."""
    runs = [run for run in runs if run.state is not State.FAILED]
    return runs[-1] if runs and runs[-1].state is not State.FINISHED else None


def _resumed_arguments(run: Run, given: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return a run's arguments, overridden by those given. A partial run loses its limits."""
    kept = dict(run.arguments)
    if run.state is State.PARTIAL:
        kept = {name: values for name, values in kept.items() if name not in LIMITS}
    arguments = kept | given
    for name in ("subdomains", "content"):
        if flag(kept.get(name, ["no"])[0]) != flag(arguments.get(name, ["no"])[0]):
            raise BadInput(f"run {run.id} cannot change {name} midway: start a new run")
    return arguments
