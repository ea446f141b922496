"""`check --external`: the one part of a check that uses the network."""

import asyncio
import json
import time
from dataclasses import dataclass

from scrapy.crawler import AsyncCrawlerRunner
from scrapy.settings import Settings

from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.runtime.close_reasons import FINISHED
from webweft.crawlers.runtime.lifecycle import RunLifecycle
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.sitemap.assets import ReferenceChecker
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.references import Reference, References
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.writer import good_checks_since, write_checks

REMEMBERED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class _NoArguments:
    pass


class _ExternalSpider(JobSpider):
    """Runs a `ReferenceChecker` on references that `check_external` has found."""

    name = "check"
    arguments_class = _NoArguments
    job_settings = {"CONCURRENT_REQUESTS": 0}
    # The command has opened the run, and ends it.
    custom_settings = {"EXTENSIONS": {f"{RunLifecycle.__module__}.{RunLifecycle.__name__}": None}}

    _run: ActiveRun
    _references: References
    _found: list[Reference]

    async def work(self) -> None:
        self.run = self._run
        await ReferenceChecker(self, self._references, self._found).check_all()
        self.end(FINISHED)


def check_external(settings: Settings, run: ActiveRun, scope: Scope, options: Options) -> int:
    """Check a map's external URLs. Return how many were skipped, having passed within a day."""
    site = MapContents(run.store, run.id)
    references = References(site, scope, options, signed_in=False)
    found = list(references.references())
    for links in site.stylesheets.values():
        for target, _, _, kind in links:
            found += references.claim(target, kind)
    wanted = {r.url: r._replace(is_ours=False) for r in found if r.url not in scope}
    known = {
        url: check
        for url, check in good_checks_since(run, time.time() - REMEMBERED_SECONDS).items()
        if url in wanted
        and set(references.fragments_of(url)) <= set(json.loads(check.anchors or "[]"))
    }
    write_checks(run, list(known.values()))
    unknown = [reference for url, reference in wanted.items() if url not in known]
    if unknown:
        crawler = AsyncCrawlerRunner(settings).create_crawler(_ExternalSpider)
        asyncio.run(crawler.crawl_async(_run=run, _references=references, _found=unknown))
        reason = getattr(crawler.spider, "close_reason", None)
        if reason != FINISHED:
            raise CannotFinish(reason.note if reason else "other sites could not be checked")
    return len(known)
