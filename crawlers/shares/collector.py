"""One cycle over one source: its unread posts become activities, a page at a time."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from webweft.crawlers.parsing.urls import identity
from webweft.crawlers.runtime.flows import Flow
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.shares.expansion import Expander
from webweft.crawlers.shares.paging import unread_pages
from webweft.crawlers.shares.sources.posts import (
    Page,
    Post,
    PostSource,
    SourceFailed,
    iso_milliseconds,
)
from webweft.pipelines.items import Activity
from webweft.pipelines.shares import SharesPipeline
from webweft.pipelines.spear.recommendations import is_share
from webweft.pipelines.spear.sites import authors
from webweft.pipelines.store.shares import Bookmark, StoredTopic

PATIENCE_SECONDS = 120


@dataclass
class Collector:
    source: PostSource
    topic: StoredTopic
    expander: Expander
    max_posts: int
    spider: JobSpider
    pipeline: SharesPipeline
    posts: int = 0
    malformed: int = 0
    failure: SourceFailed | None = None  # Of the latest cycle.

    @property
    def bookmark(self) -> Bookmark:
        return self.topic.bookmark(self.source.name, self.source.api)

    def cycle(self) -> Flow:
        self.failure = None
        return self._next_page(unread_pages(self.source, self.bookmark, self.max_posts), [])

    async def _next_page(
        self, pages: AsyncIterator[tuple[Page, Bookmark]], earlier: list["asyncio.Future[None]"]
    ) -> Flow:
        """Paging runs ahead while links are expanded, and pages are stored in their order."""
        try:
            page, bookmark = await anext(pages)
        except StopAsyncIteration:
            return
        except SourceFailed as failure:
            self.failure = failure
            return
        self.posts += page.size
        self.malformed += page.size - len(page.posts)
        urls = [url for post in page.posts for url in post.links if self._is_share(post, url)]
        yield self.expander.expand(urls)
        stored = asyncio.Future[None]()
        if self.source.api:
            yield self._next_page(pages, [stored])
        if self.pipeline.wants_whole_topic and not self.pipeline.pages:
            urls += self.topic.urls()
        # A link that takes longer is merged in the store when it is done.
        await self.spider.wait_for(self.expander.awaited_by(urls), PATIENCE_SECONDS)
        await self.spider.wait_for(earlier)
        self.pipeline.begin_page()
        for activity in self._activities(page):
            yield activity
        yield partial(self._end_page, bookmark, stored)
        if not self.source.api:  # With no reply to wait for, it would run ahead without end.
            yield self._next_page(pages, [stored])

    def _end_page(self, bookmark: Bookmark, stored: "asyncio.Future[None]") -> None:
        if not self.spider.error:
            self.pipeline.end_page(bookmark)
        stored.set_result(None)

    def _activities(self, page: Page) -> list[Activity]:
        found: dict[tuple[str, str, str], Activity] = {}
        for post in page.posts:
            timestamp = iso_milliseconds(post.time).replace(".000Z", "Z")
            tags = list(dict.fromkeys([self.topic.name, *post.tags]))
            source, address = self.source.name, post.address
            users = authors(post.user, address) if source == "feeds" else [post.user]
            for user, url in product(users, map(identity, post.links)):
                if self._is_share(post, link := self.expander.link(url)):
                    row = Activity(user, link, timestamp, tags, source, address, url)
                    found.setdefault((user, link, address), row)
        return [row for row in found.values() if not self.topic.has(row.user, row.url, row.post)]

    def _is_share(self, post: Post, url: str) -> bool:
        return is_share(post.user, url, self.source.name, post.address)
