"""Run one check of a build or of Markdown: map it, audit it and summarise the result."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from scrapy.settings import Settings

from webweft.crawlers.parsing.scope import Domain
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.close_reasons import FINISHED
from webweft.crawlers.sitemap.folder.formats import Message, messages_of
from webweft.crawlers.sitemap.folder.mapping import FolderMap
from webweft.crawlers.sitemap.folder.options import CheckOptions
from webweft.crawlers.sitemap.folder.subject import open_host
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.resuming import JOB, SiteFacts
from webweft.crawlers.sitemap.review import Review, tally
from webweft.pipelines.errors import BadInput, CannotFinish, Exit
from webweft.pipelines.graph import LinkGraphPipeline
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import ActiveRun, State
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted


class CheckResult(NamedTuple):
    run: int
    messages: list[Message]  # One for each cause that keeps the check from passing.
    summary: str
    status: Exit


def check_folder(
    check: CheckOptions, settings: Settings, on_progress: Callable[[int, int], None]
) -> CheckResult:
    """Check a build or some Markdown, and store its map as a run.

    `on_progress` is told how many pages have been read, and how many there are.
    """
    if not check.paths:
        raise BadInput("name the folder that a site was built into, or Markdown files")
    began = time.monotonic()
    max_bytes = settings.getint("DOWNLOAD_MAXSIZE")
    name = " ".join(check.paths)
    options = check.for_the_map()
    review = Review(options)
    host = open_host(check, max_bytes)
    options = replace(options, domain=Domain((host.base,)))
    site = FolderMap(host, options)
    if not site.pages:
        raise BadInput(f"--exclude and redirects leave no page of {name} to check")
    arguments = {"base": [host.base], "exclude": [rule.pattern for rule in options.exclude]}
    with closing(Store(settings["WEBWEFT_STORE"], create=True)) as store:
        paths = sorted(str(Path(path).expanduser().resolve()) for path in check.paths)
        target = " ".join(paths).encode(errors="replace").decode()
        run = ActiveRun(store, JOB, target, {"paths": paths, **arguments})
        notes = []
        try:
            run.remember(asdict(SiteFacts([host.base], host.scope.folder, needs_cookie=False)))
            asyncio.run(site.write(run, max_bytes, on_progress))
            if len(site.unread) == len(site.pages):
                raise CannotFinish(f"no page of {name} could be read: {site.unread[0].detail}")
            if site.is_all_shells:
                raise CannotFinish(
                    f"{name} is an empty shell that JavaScript fills in: serve it, and crawl that"
                )
            if options.external:  # Only this needs Scrapy's engine, which is slow to import.
                from webweft.crawlers.sitemap.folder.external import check_external

                if known := check_external(settings, run, host.scope, options):
                    notes.append(f"{counted(known, 'URL')} of other sites answered within a day")
            LinkGraphPipeline().measure(StoredMap(store, run.id))
            if options.content:
                from webweft.pipelines.texts import measure_texts

                measure_texts(store, run.id)
            close_reason = review.judge(run, host.scope.top, FINISHED, host.is_in_folder)
        except Exception as error:
            run.end(State.FAILED, str(error))
            raise
        run.end(State.FINISHED, "")
    if host.is_website and store.path.resolve().is_relative_to(host.folder.root):
        notes.append(
            f"{store.path} is in the folder: -s WEBWEFT_STORE= keeps it from being published"
        )
    counts = tally(site.counts, with_broken=False)
    summary = [
        f"Run {run.id} checked {name} in {time.monotonic() - began:.1f} s: {counts}.",
        *(f"  {line}" for line in [*review.overview(), *notes]),
        _verdict(review, options),
    ]
    if review.problems:
        store_option = console.store_option(settings)
        export = console.command_line("export", "problems", "--run", str(run.id), *store_option)
        summary.append(f"Next: {export} lists them all.")
    messages = messages_of([review.failing, review.unread], host)
    return CheckResult(run.id, messages, "\n".join(summary), close_reason.status)


def _verdict(review: Review, options: Options) -> str:
    if review.unread and not review.failing:
        return (
            f"Not passed: {review.describe_unread()}. To accept that, use --exclude or --baseline."
        )
    result = "Failed" if review.failing else "Passed"
    names = ",".join(name for names in options.fail_on for name in names)
    return f"{result}: --fail-on {names} matches {review.describe_failing()}."
