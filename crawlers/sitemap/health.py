"""Telling a page that fails from a site that has died, or has shut us out."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import Enum

from webweft.crawlers.download.errors import Halted
from webweft.crawlers.parsing.statuses import may_be_site_wide
from webweft.crawlers.runtime.spider import JobSpider
from webweft.crawlers.sitemap.probing import Prober

PATIENCE_SECONDS = 6.0
SMALL_BACKLOG = 5


class Health(Enum):
    UP = "up"
    BACK = "it was down, and is back"
    DOWN = "down"


class HealthCheck:
    """Asks for the start page, which is known to work. One check answers all who wait."""

    def __init__(self, prober: Prober, home: str, spider: JobSpider) -> None:
        self._prober = prober
        self._home = home
        self._spider = spider
        self._check: asyncio.Task[Health] | None = None

    async def health(self, backlog: int) -> Health:
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._examine(backlog))
        return await self._check

    async def wait_out(self, trouble: Callable[[], Awaitable[str | None]]) -> tuple[Health, str]:
        """Ask what the trouble is until there is none, for as long as a restart takes."""
        give_up, pause = time.monotonic() + PATIENCE_SECONDS, 1.0
        if not (found := await trouble()):
            return Health.UP, ""
        while time.monotonic() < give_up and not self._spider.ending:
            with suppress(Halted):
                await self._spider.sleep(pause)
            if not (found := await trouble()):
                return Health.BACK, ""
            pause *= 2
        return Health.DOWN, found

    async def _examine(self, backlog: int) -> Health:
        # HEAD spares the page a second fetch. A server that has no HEAD has still answered.
        status = await self._prober.status(self._home, "HEAD")
        if status in (405, 501):
            status = 200 if backlog < SMALL_BACKLOG else None
        return Health.UP if _is_well(status) else (await self.wait_out(self._silence))[0]

    async def _silence(self) -> str | None:
        return None if _is_well(await self._prober.status(self._home, "GET")) else "no answer"


def _is_well(status: int | None) -> bool:
    return status is not None and not may_be_site_wide(status)
