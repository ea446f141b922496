"""One cycle over one source: its unread posts become activities, a page at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import product

from webweft.crawlers.download.errors import Halted
from webweft.crawlers.parsing.urls import identity
from webweft.crawlers.shares.expansion import Expander
from webweft.crawlers.shares.paging import unread_pages
from webweft.crawlers.shares.sources.posts import (
    Page,
    Post,
    PostSource,
    SourceFailed,
    iso_milliseconds,
)
from webweft.pipelines.spear.recommendations import is_share
from webweft.pipelines.spear.sites import authors
from webweft.pipelines.store.shares import Activity, Bookmark, StoredTopic


@dataclass
class Collector:
    source: PostSource
    topic: StoredTopic
    expander: Expander
    max_posts: int
    deliver: Callable[[list[Activity], Bookmark], Awaitable[None]]
    posts: int = 0
    malformed: int = 0
    failure: SourceFailed | None = None  # Of the latest cycle.

    @property
    def bookmark(self) -> Bookmark:
        return self.topic.bookmark(self.source.name, self.source.api)

    async def cycle(self) -> None:
        """Paging runs ahead while links are expanded, and pages are delivered in their order."""
        self.failure = None
        delivery: asyncio.Task[None] | None = None
        try:
            async for page, bookmark in unread_pages(self.source, self.bookmark, self.max_posts):
                if delivery and delivery.done():
                    delivery.result()  # If pages cannot be stored, fetch no more of them.
                self.posts += page.size
                self.malformed += page.size - len(page.posts)
                delivery = asyncio.create_task(self._deliver(page, bookmark, delivery))
        except SourceFailed as failure:
            self.failure = failure
        except Halted:
            pass
        finally:
            if delivery:
                await delivery

    async def _deliver(self, page: Page, bookmark: Bookmark, last: Awaitable[None] | None) -> None:
        urls = [url for post in page.posts for url in post.links if self._is_share(post, url)]
        await self.expander.finish(self.expander.start(urls))
        if last:
            await last
        await self.deliver(self._activities(page), bookmark)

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
