"""The AirPR code jam: a contestant that polls its feed API, and a server that imitates it."""

import asyncio
import json
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Self
from urllib.parse import urlencode, urlsplit

import numpy as np
from aiohttp import web
from scrapy.http import Headers
from scrapy.settings import Settings

from webweft.analysis.polling.policy import DAY, JAM_POLICY
from webweft.analysis.polling.replay import Training, follow, recorded_days
from webweft.analysis.polling.scoring import JAM_WINDOW, Times, latest, score_day
from webweft.crawlers.download.certificates import system_context
from webweft.crawlers.download.connections import user_agent
from webweft.crawlers.middlewares.retry import FIRST_PAUSE
from webweft.crawlers.parsing.headers import retry_after
from webweft.crawlers.parsing.urls import normalize, origin_of
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.arguments import duration_setting
from webweft.crawlers.runtime.loopback import serve_on_loopback
from webweft.pipelines.addresses import is_loopback
from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.inputs.history import parse_day, parse_moment
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.output.files import Output
from webweft.pipelines.wording import counted

POLITE_GAP = 0.1  # Seconds between requests, except on loopback.
MAX_RESPONSE_SIZE = 1_000_000  # Bytes.


@dataclass(frozen=True)
class Task:
    """A day to poll, as the contest gives it on standard input."""

    url: str
    midnight: float
    feeds: list[str]

    @classmethod
    def read(cls, source: Source) -> Self:
        lines = [(number, _lone_cell(text)) for number, text in source.lines()]
        if len(lines) < 2:
            raise BadInput(
                f"{source.name} needs the API's URL, a date, then one feed id on each line"
            )
        (url_line, url), (day_line, day), *feeds = lines
        try:
            url = normalize(url)
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or "@" in parts.netloc:
                raise ValueError
        except ValueError:
            cause = "the feed API's URL should start with http:// or https://, and hold no password"
            raise source.error(url_line, cause) from None
        try:
            return cls(url, parse_day(day), list(dict.fromkeys(feed for _, feed in feeds)))
        except ValueError as error:
            raise source.error(day_line, str(error)) from None


def play(
    task: Task, history: Mapping[str, Times], settings: Settings, output: Output, separator: str
) -> None:
    """Poll through the day. Every poll that was made is written, however the day ends."""
    first, end = recorded_days(history) if history else (0.0, 0.0)
    training = Training(history, first, min(end, task.midnight))  # The day itself is not shown.
    if history and (unknown := [feed for feed in task.feeds if feed not in history]):
        count = counted(len(unknown), "feed")
        console.say(f"warning: the history lacks {count}, such as {shown(unknown[0])}")
    rows = {feed: [_cell(feed, separator)] for feed in task.feeds}
    start = task.midnight
    with closing(_ApiClient(task.url, settings)) as api:
        try:
            made = follow(
                task.feeds, training, api.fetch, JAM_POLICY, JAM_WINDOW, start, start + DAY
            )
            for feed, at in made:
                rows[feed].append(jam_time(at))
        finally:
            with output.open() as file:
                file.writelines(f"{separator.join(row)}\n".encode() for row in rows.values())
    if api.refused:
        raise CannotFinish(f"the feed API refused {counted(len(api.refused), 'feed')}")
    polls = counted(sum(map(len, rows.values())) - len(rows), "poll")
    console.say(f"Made {polls} of {counted(len(rows), 'feed')}.")


def serve(history: Mapping[str, Times], port: int) -> None:
    """Serve both APIs on loopback until the user interrupts."""

    def announce(url: str) -> None:
        feeds = counted(len(history), "feed")
        console.say(f"Serving {feeds} at {url}/poll and {url}/score until Ctrl-C")

    api = _ApiServer(history)
    routes = [web.get("/poll", api.poll), web.post("/score", api.score)]
    asyncio.run(serve_on_loopback(routes, port, announce))


def jam_time(seconds: float) -> str:
    """Format a Unix time as the code jam's API does.

    >>> jam_time(86399)
    '1970-01-01T23:59:59.000Z'
    """
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _ApiClient:
    """A client of the feed API, which makes one poll at a time.

    It follows no redirect, so it reaches only the address that it was given.
    """

    def __init__(self, url: str, settings: Settings) -> None:
        self.refused: list[str] = []  # The feeds that the API would not show.
        self._origin = origin_of(url)
        parts = urlsplit(url)
        self._target = f"{parts.path}?{parts.query}&" if parts.query else f"{parts.path}?"
        secure = partial(HTTPSConnection, context=system_context())
        connect = secure if parts.scheme == "https" else HTTPConnection
        self._connection = connect(parts.netloc, timeout=settings.getfloat("DOWNLOAD_TIMEOUT"))
        self._headers = {"User-Agent": user_agent(settings), "Accept": "application/json"}
        self._retries = settings.getint("RETRY_TIMES")
        self._longest_wait = duration_setting(settings, "WEBWEFT_MAX_WAIT")
        self._gap = 0 if is_loopback(self._origin.host) else POLITE_GAP

    def close(self) -> None:
        self._connection.close()

    def fetch(self, feed: str, poll_time: float) -> list[float] | None:
        """Return a feed's latest publication times as of `poll_time`, or None if it is refused."""
        status, body = self._get(urlencode({"feed_id": feed, "poll_time": jam_time(poll_time)}))
        if status in (400, 404, 410, 422):
            console.say(f"warning: gave up on feed {feed}: the feed API answered {status}")
            self.refused.append(feed)
            return None
        if status != 200:
            raise CannotFinish(f"the feed API at {self._origin} answered {status}")
        try:
            times = [parse_moment(str(text)) for text in json.loads(body)["article_times"]]
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = "sent a response that is not JSON with a list of article_times"
            raise CannotFinish(f"the feed API at {self._origin} {cause}") from None
        return [published for published in times if published <= poll_time]

    def _get(self, query: str) -> tuple[int, bytes]:
        """Return the status and body. A failed request is repeated, and is still one poll."""
        pause = self._gap
        for attempt in range(self._retries + 1):
            time.sleep(pause)
            pause = FIRST_PAUSE * 2**attempt
            try:
                self._connection.request("GET", self._target + query, headers=self._headers)
                response = self._connection.getresponse()
                body = response.read(MAX_RESPONSE_SIZE)
            except (OSError, HTTPException) as error:
                self._connection.close()
                cause = f"cannot be reached: {getattr(error, 'strerror', None) or error}"
                continue
            if response.status < 500 and response.status != 429:
                return response.status, body
            self._connection.close()
            cause = f"answered {response.status}"
            pause = retry_after(Headers(response.getheaders()), time.time()) or pause
            if pause > self._longest_wait:
                break
        raise CannotFinish(f"the feed API at {self._origin} {cause}")


def _lone_cell(line: str) -> str:
    """Return a line without the quotes and empty cells that a spreadsheet leaves around it."""
    text = line.strip(",;\t ")
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"') if is_quoted else text


def _cell(feed: str, separator: str) -> str:
    """Return a feed's id as a cell, quoted if it holds the separator."""
    if separator not in feed:
        return feed
    escaped = feed.replace('"', '""')
    return f'"{escaped}"'


class _ApiServer:
    """The handlers of the feed API and the scoring API, over a recorded history."""

    def __init__(self, history: Mapping[str, Times]) -> None:
        self._history = history

    async def poll(self, request: web.Request) -> web.Response:
        feed, articles = self._feed(request.query)
        time = _parse_time("poll_time", request.query.get("poll_time"))
        shown = list(map(jam_time, latest(articles, time, JAM_WINDOW)))
        return web.json_response(
            {"feed_id": feed, "poll_time": jam_time(time), "article_times": shown}
        )

    async def score(self, request: web.Request) -> web.Response:
        try:
            form = await request.post()
        except (ValueError, LookupError):
            raise _http_error(web.HTTPBadRequest, "the form cannot be read") from None
        feed, articles = self._feed(form)
        polls = [_parse_time("poll_times[]", text) for text in form.getall("poll_times[]", [None])]
        if min(polls) // DAY != max(polls) // DAY:
            raise _http_error(web.HTTPBadRequest, "poll_times[] must all be in one UTC day")
        score = score_day(articles, np.sort(polls), polls[0] // DAY * DAY)
        parts = {
            "total_score": score.total,
            "freshness_score": score.freshness,
            "missed_article_penalty": score.missed_penalty,
            "efficiency_bonus": score.efficiency,
        }
        return web.json_response(
            {"feed_id": feed, "poll_times": list(map(jam_time, polls))}
            | {name: f"{points:z.2f}" for name, points in parts.items()}
        )

    def _feed(self, fields: Mapping[str, object]) -> tuple[str, Times]:
        if not isinstance(feed := fields.get("feed_id"), str):
            raise _http_error(web.HTTPBadRequest, "feed_id is missing")
        if feed not in self._history:
            raise _http_error(web.HTTPNotFound, f"there is no feed {feed!r}")
        return feed, self._history[feed]


def _parse_time(name: str, text: object) -> float:
    if not isinstance(text, str):
        raise _http_error(web.HTTPBadRequest, f"{name} is missing")
    try:
        return parse_moment(text)
    except ValueError as error:
        raise _http_error(web.HTTPBadRequest, f"{name}: {error}") from None


def _http_error(kind: type[web.HTTPBadRequest | web.HTTPNotFound], cause: str) -> web.HTTPError:
    return kind(text=json.dumps({"error": cause}), content_type="application/json")
