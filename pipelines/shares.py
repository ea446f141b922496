"""The item pipeline that stores activities, and ranks their topic after each cycle."""

from typing import TYPE_CHECKING, Protocol, Self, cast

from scrapy.crawler import Crawler

from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.shares import Activity, Bookmark, StoredTopic

if TYPE_CHECKING:
    from webweft.pipelines.spear.ranking import Ranking


class HasTopic(Protocol):
    run: ActiveRun
    topic: StoredTopic


class SpearPipeline:
    def __init__(self, run: ActiveRun, topic: StoredTopic) -> None:
        self.run, self.topic = run, topic
        self.ranking: Ranking | None = None
        self._unsaved: list[Activity] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = cast(HasTopic, crawler.spider)
        return cls(spider.run, spider.topic)

    def process_item(self, item: Activity) -> Activity:
        if not item.stored:
            self._unsaved.append(item)
        return item

    def page_ended(self, bookmark: Bookmark | None) -> None:
        self.topic.save(self.run, self._unsaved, bookmark)
        self._unsaved = []

    def cycle_ended(self) -> None:
        from webweft.pipelines.spear.stored import rank_topic

        self.ranking = rank_topic(self.topic)
