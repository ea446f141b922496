"""The feed API, asked one poll at a time."""

import json
import time
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlencode, urlsplit

from scrapy.http import Headers
from scrapy.settings import Settings

from webweft.crawlers.download.sessions import user_agent
from webweft.crawlers.download.trust import system_context
from webweft.crawlers.feeds.codejam import jam_time
from webweft.crawlers.middlewares.retry import FIRST_PAUSE
from webweft.crawlers.parsing.headers import retry_after
from webweft.crawlers.parsing.urls import is_loopback, origin_of
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.inputs.history import parse_moment

POLITE_GAP = 0.1
LARGEST_REPLY = 1_000_000


class FeedApi:
    """It follows no redirect, so it reaches only the address that it was given."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.refused: list[str] = []  # The feeds that the API would not show.
        self._origin, parts = origin_of(url), urlsplit(url)
        self._target = f"{parts.path}?{parts.query}{'&' * bool(parts.query)}"
        secure = partial(HTTPSConnection, context=system_context())
        kind = secure if parts.scheme == "https" else HTTPConnection
        self._connection = kind(parts.netloc, timeout=settings.getfloat("DOWNLOAD_TIMEOUT"))
        self._headers = {"User-Agent": user_agent(settings), "Accept": "application/json"}
        self._retries = settings.getint("RETRY_TIMES")
        self._longest_wait = duration_setting(settings, "WEBWEFT_MAX_WAIT")
        self._gap = 0 if is_loopback(self._origin.host) else POLITE_GAP

    def close(self) -> None:
        self._connection.close()

    def fetch(self, feed: str, poll_time: float) -> list[float] | None:
        status, body = self._ask(urlencode({"feed_id": feed, "poll_time": jam_time(poll_time)}))
        if status in (400, 404, 410, 422):
            console.say(f"warning: feed {feed} is given up: the feed API answered {status}")
            self.refused.append(feed)
            return None
        if status != 200:
            raise CannotFinish(f"the feed API at {self._origin} answered {status}")
        try:
            times = [parse_moment(str(text)) for text in json.loads(body)["article_times"]]
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = "sent a reply that is not JSON with a list of article_times"
            raise CannotFinish(f"the feed API at {self._origin} {cause}") from None
        return [published for published in times if published <= poll_time]

    def _ask(self, query: str) -> tuple[int, bytes]:
        """A request that fails is repeated as it was, so it is still the one poll."""
        pause = self._gap
        for attempt in range(self._retries + 1):
            time.sleep(pause)
            pause = FIRST_PAUSE * 2**attempt
            try:
                self._connection.request("GET", self._target + query, headers=self._headers)
                reply = self._connection.getresponse()
                body = reply.read(LARGEST_REPLY)
            except (OSError, HTTPException) as error:
                self._connection.close()
                cause = f"cannot be reached: {getattr(error, 'strerror', None) or error}"
                continue
            if reply.status < 500 and reply.status != 429:
                return reply.status, body
            self._connection.close()
            cause = f"answered {reply.status}"
            pause = retry_after(Headers(reply.getheaders()), time.time()) or pause
            if pause > self._longest_wait:
                break
        raise CannotFinish(f"the feed API at {self._origin} {cause}")
