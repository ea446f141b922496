"""The scheduler of the poller."""

from webweft.crawlers.feeds.fetching import AT_ONCE
from webweft.crawlers.runtime.scheduler import HostScheduler

IN_A_CLUSTER = 1000


class PollScheduler(HostScheduler):
    def has_room(self) -> bool:
        """A reply that waits for a parser counts too, which bounds memory as well as sockets."""
        engine = self.crawler.engine
        assert engine.scraper.slot
        polls = [*engine.downloader.active, *engine.scraper.slot.active]
        if not self.spider.uses_redis(self.crawler.settings):
            return len(polls) < AT_ONCE
        here = sum("is_delegated" not in poll.meta for poll in polls)
        return len(polls) < IN_A_CLUSTER and here < 2 * AT_ONCE
