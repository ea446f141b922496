"""The jobs that crawl, and `check` and `send`, as function calls."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd
from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner

from webweft._calls import TICK_SECONDS, AnyPath, in_thread, progress_bar, settings_for
from webweft._store import Site, open_store
from webweft.crawlers.runtime.arguments import as_texts, read_arguments
from webweft.crawlers.runtime.lifecycle import run_ended
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.errors import BadInput, CannotFinish, Exit
from webweft.pipelines.items import Activity, Entry, Row
from webweft.pipelines.masking import mask_output
from webweft.pipelines.output.files import unwritable
from webweft.pipelines.output.frames import frame_of
from webweft.pipelines.store.database import snapshot
from webweft.pipelines.store.runs import State
from webweft.pipelines.store.shares import StoredTopic


def map_site(
    domain: str,
    *,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Site:
    """Map a site. The arguments are those of `crawl sitemap`, and `settings` are Scrapy's."""
    from webweft.crawlers.spiders.sitemap import SitemapSpider

    spider = _crawl(SitemapSpider, store, settings, {"domain": domain, **arguments})
    assert spider.close_reason
    site = open_store(spider.run.store.path).site(spider.run.id)
    passed = spider.close_reason.status is Exit.DONE if spider.options.fail_on else None
    return replace(site, passed=passed)


def check(
    paths: AnyPath | Iterable[AnyPath],
    *,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Site:
    """Check a built site's folder, or Markdown. The options are those of the command."""
    from webweft.crawlers.sitemap.folder.checking import check_folder
    from webweft.crawlers.sitemap.folder.options import CheckOptions

    given = read_arguments(CheckOptions, as_texts({"paths": paths, **options}), str)
    all_settings = settings_for(store, settings)
    with progress_bar("Checking") as progress:

        def on_progress(done: int, total: int) -> None:
            progress.counts = done, total

        result = in_thread(lambda: check_folder(given, all_settings, on_progress))
    site = open_store(all_settings["WEBWEFT_STORE"]).site(result.run)
    return replace(site, passed=result.status is Exit.DONE)


def race(
    start: str,
    end: str,
    *,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Run `crawl wikirace`, and return a row for each path, or none if there is no path."""
    from webweft.crawlers.spiders.wikirace import WikiraceSpider

    spider = _crawl(WikiraceSpider, store, settings, {"start": start, "end": end, **arguments})
    return open_store(spider.run.store.path).table("paths", run=spider.run.id)


def poll_feeds(
    feeds: AnyPath | Iterable[str],
    *,
    force: bool = True,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Poll a URL, a file of URLs or a list of them once, and return the new entries.

    With `force=False`, only the feeds that are due are polled. The other arguments are those of
    `crawl feeds`.
    """
    from webweft.crawlers.spiders.feeds import FeedsSpider

    entries: list[Row] = []
    store_path = Path(settings_for(store, settings)["WEBWEFT_STORE"]).expanduser().absolute()
    with _as_list_of_feeds(feeds, store_path) as name:
        arguments |= {"feeds": name, "once": True, "force": force}
        _crawl(FeedsSpider, store, settings, arguments, entries)
    rows = (entry.cells() for entry in entries if isinstance(entry, Entry))
    return open_store(store_path).with_origin(frame_of(Entry.columns, rows))


def collect_shares(
    topic: str,
    *,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> pd.DataFrame:
    """Run `crawl shares`, and return all of the topic's activities, ready for `spear`."""
    from webweft.crawlers.spiders.shares import SharesSpider

    spider = _crawl(SharesSpider, store, settings, {"topic": topic, **arguments})
    with snapshot(spider.run.store.path) as opened:
        stored = StoredTopic(opened, topic)
        return frame_of(Activity.columns, map(Activity.cells, stored.activities(None)))


def send(
    subscribers: AnyPath | None = None,
    *,
    now: bool = False,
    dry_run: bool = False,
    drop_refused: bool = False,
    store: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Send the entries that are waiting, and return the table `subscribers` as it then is.

    Its column `error` says what could not be sent. With `dry_run`, nothing is sent, and the result
    has a row for each message that would be.
    """
    from webweft.crawlers.feeds.waiting import send_waiting, subscribers_by_file, waiting_messages

    all_settings = settings_for(store, settings)
    opened = open_store(all_settings["WEBWEFT_STORE"])
    file = None if subscribers is None else fspath(subscribers)
    if dry_run:
        with snapshot(opened.path) as reading:
            messages = waiting_messages(reading, subscribers_by_file(reading, file), now)
            rows = [
                (each.subscriber, channel, each.subject, each.text) for channel, each in messages
            ]
        return frame_of(("subscriber_id", "channel", "subject", "text"), rows)
    with progress_bar("Sending"):
        in_thread(lambda: send_waiting(all_settings, file, now, drop_refused))
    return opened.table("subscribers")


@contextmanager
def _as_list_of_feeds(feeds: AnyPath | Iterable[str], store: Path) -> Iterator[str]:
    """Give a URL or a file's path. The store knows a list by its path, so that never changes."""
    if isinstance(feeds, str | PathLike):
        yield fspath(feeds)
        return
    file = store.with_name(f"{store.name}-feeds.txt")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o600)  # A private feed's URL is a secret.
        file.write_text("".join(f"{url}\n" for url in feeds), encoding="utf-8")
    except OSError as error:
        raise unwritable(file, error) from error
    try:
        yield str(file)
    finally:
        file.unlink(missing_ok=True)


def _crawl(
    job: type[JobSpider],
    store: AnyPath | None,
    settings: Mapping[str, Any] | None,
    arguments: Mapping[str, Any],
    items: list[Row] | None = None,
) -> JobSpider:
    """Run a spider to its end, and add what it scrapes to `items`."""
    for name, value in arguments.items():
        if isinstance(value, pd.DataFrame):
            raise BadInput(f"{name} cannot be a DataFrame: save it as a file, and give the path")
    crawler = AsyncCrawlerRunner(settings_for(store, settings)).create_crawler(job)
    loops: list[asyncio.AbstractEventLoop] = []

    def keep(item: Row) -> None:
        assert items is not None
        items.append(item)

    def show_progress() -> None:
        spider = crawler.spider
        if isinstance(spider, JobSpider) and spider.close_reason is None:
            progress.counts = spider.work_done()
            if not progress.counts:
                progress.text = mask_output(spider.progress())
            asyncio.get_running_loop().call_later(TICK_SECONDS, show_progress)

    async def crawl() -> None:
        loops.append(asyncio.get_running_loop())
        await crawler.crawl_async(**arguments)

    def interrupt() -> None:
        if isinstance(crawler.spider, JobSpider):
            with suppress(IndexError, RuntimeError):  # It has not begun, or has just ended.
                loops[0].call_soon_threadsafe(crawler.spider.interrupt)

    # A failure is logged only if this signal has no receiver, and here it is raised instead.
    crawler.signals.connect(_ignore, run_ended)
    if items is not None:
        crawler.signals.connect(keep, signals.item_scraped)
    crawler.signals.connect(show_progress, signals.engine_started)
    with progress_bar(f"crawl {job.name}") as progress:
        in_thread(lambda: asyncio.run(crawl()), interrupt)
    spider = crawler.spider
    assert isinstance(spider, JobSpider)
    assert spider.close_reason
    if spider.close_reason.state in (State.UNFINISHED, State.FAILED):
        error_class = BadInput if spider.close_reason.status is Exit.BAD_INPUT else CannotFinish
        raise error_class(spider.close_reason.note) from spider.error
    return spider


def _ignore() -> None:
    pass
