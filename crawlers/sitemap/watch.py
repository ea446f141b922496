"""The ways in which a map finds out whether what answers is still its site."""

from collections.abc import Awaitable, Callable

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import Halted
from webweft.crawlers.runtime.spider import Job, cut_off
from webweft.crawlers.sitemap.doubts import Doubts
from webweft.crawlers.sitemap.health import Health, HealthCheck
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.not_found import NotFound
from webweft.crawlers.sitemap.probing import Prober
from webweft.crawlers.sitemap.resuming import SiteFacts


class Watch:
    def __init__(self, job: Job, mapper: Mapper, facts: SiteFacts) -> None:
        self._job = job
        self.prober = Prober(job.crawler, mapper.may_request)
        self.pulse = HealthCheck(self.prober, mapper.scope.home, job.over)
        self.not_found = NotFound(facts, self.prober)
        has_credentials = credentials_of(job.crawler).are_given
        self.doubts = Doubts(mapper, facts, self.prober, self.not_found, has_credentials)

    async def wait_out(self, trouble: Callable[[], Awaitable[str | None]]) -> Health:
        """End the job if the trouble lasts."""
        health, found = await self.pulse.wait_out(trouble)
        if health is Health.DOWN and not self._job.ending:
            self._job.end(cut_off(f"the site stopped giving its pages: {found}"))
        return health

    async def has_been_itself(self, by_status: bool) -> bool:
        """False if it was away and is back. Raises Halted if it stays away."""
        health = await self.wait_out(lambda: self.doubts.trouble_at_start(set(), by_status))
        if self._job.ending:
            raise Halted
        return health is Health.UP
