"""Fetching the article behind an entry that has only a teaser, for `-a full_text=true`.

A poll's entries get their text before they are stored. So search, stories, alerts and the user's
pipelines all see the final text, and after a crash the poll is simply made again.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator, Sequence

from webweft.analysis.content.tree import count_words
from webweft.crawlers.download.browser.pool import NoBrowser
from webweft.crawlers.download.errors import NO_RESPONSE
from webweft.crawlers.feeds.lists import FeedAddress
from webweft.crawlers.feeds.pages import PageLoader, Unreadable
from webweft.crawlers.feeds.parsers import Parsers
from webweft.crawlers.parsing.feeds.document import NotAFeed, one_line
from webweft.crawlers.parsing.feeds.jobs import ArticleJob
from webweft.crawlers.parsing.headers import HTML
from webweft.crawlers.parsing.urls import path_of
from webweft.crawlers.runtime.spider import JobSpider
from webweft.pipelines.items import Entry
from webweft.pipelines.masking import HIDDEN

logger = logging.getLogger(__name__)

TEASER_WORDS = 200
MAX_BACKLOG = 20  # The newest of a first poll's entries get their text.
AT_ONCE = 4  # Pages of one poll.


class FullText:
    def __init__(self, spider: JobSpider, parsers: Parsers, loader: PageLoader) -> None:
        self.wanted = 0
        self.found = 0
        self._spider = spider
        self._parsers = parsers
        self._loader = loader

    async def add_to(self, entries: Sequence[Entry], source: FeedAddress) -> None:
        """Give the short ones their articles, within `text_wait`. Raises `Halted`."""
        teasers = _teasers(entries)
        self.wanted += len(teasers)
        queue = iter(teasers)
        workers = [asyncio.create_task(self._work(queue, source)) for _ in teasers[:AT_ONCE]]
        try:
            await self._spider.wait_for(workers, self._spider.options.text_wait)
        finally:
            unfinished = [worker for worker in workers if worker.cancel()]
        for worker in set(workers).difference(unfinished):
            worker.result()

    async def _work(self, queue: Iterator[Entry], source: FeedAddress) -> None:
        for entry in queue:
            try:
                await self._complete(entry, source.at(entry.url or ""))
            except (Unreadable, NotAFeed, NoBrowser, *NO_RESPONSE) as error:
                logger.info("%s keeps its teaser: %s", entry.url, error)

    async def _complete(self, entry: Entry, address: FeedAddress) -> None:
        response = await self._loader.get(address, body_types=HTML)
        if path_of(response.url) == "/":
            raise Unreadable("it redirects to a home page")
        render = self._spider.options.render
        page = await self._loader.load(response, address, render=render == "always")
        if page.is_shell and render == "auto":
            page = await self._loader.load(response, address, render=True)
        if page.trouble:
            raise Unreadable(f"it shows {page.trouble}")
        job = ArticleJob(page.html, response.url, entry.title or "", entry.content or "")
        if not (text := (await self._parsers.do(job)).article):
            raise Unreadable("its page does not have the article")
        entry.content, entry.content_html = text, None
        entry.title = entry.title or page.title or None
        entry.summary = entry.summary or one_line(text)
        self.found += 1


def _teasers(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries whose pages are to be fetched: the news, and then some backlog."""
    pages = Counter((entry.url or "").partition("#")[0] for entry in entries)
    short = [
        entry
        for entry in reversed(entries)
        if entry.url and HIDDEN not in entry.url and not entry.is_change
        # A page that several entries link to is the article of none.
        if pages[entry.url.partition("#")[0]] == 1 and path_of(entry.url) != "/"
        if count_words(entry.content or "") < TEASER_WORDS
    ]
    backlog = [entry for entry in short if entry.is_backlog]
    return [entry for entry in short if not entry.is_backlog] + backlog[:MAX_BACKLOG]
