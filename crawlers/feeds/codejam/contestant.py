"""A day of polls, as the contest asks for it on standard input."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from scrapy.settings import Settings

from webweft.analysis.polling.policy import DAY, JAM_POLICY
from webweft.analysis.polling.replay import recorded_days
from webweft.analysis.polling.scoring import JAM_WINDOW, Times
from webweft.analysis.polling.simulation import Training, follow
from webweft.crawlers.feeds.codejam import jam_time
from webweft.crawlers.feeds.codejam.client import FeedApi
from webweft.crawlers.parsing.urls import normalize
from webweft.crawlers.runtime import console
from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.inputs.history import parse_day
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.output.files import Output


@dataclass(frozen=True)
class Task:
    url: str
    midnight: float
    feeds: list[str]

    @classmethod
    def read(cls, source: Source) -> Self:
        lines = [(number, _lone_cell(text)) for number, text in source.lines()]
        if len(lines) < 2:
            raise BadInput(f"{source.name} needs the API's URL, a date, then a feed id a line")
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
        count = console.counted(len(unknown), "feed")
        console.say(f"warning: the history lacks {count}, such as {shown(unknown[0])}")
    rows = {feed: [_cell(feed, separator)] for feed in task.feeds}
    day = task.midnight, task.midnight + DAY
    with closing(FeedApi(task.url, settings)) as api:
        try:
            for feed, time in follow(task.feeds, training, api.fetch, JAM_POLICY, JAM_WINDOW, *day):
                rows[feed].append(jam_time(time))
        finally:
            with output.open() as file:
                file.writelines(f"{separator.join(row)}\n".encode() for row in rows.values())
    if api.refused:
        raise CannotFinish(f"the feed API refused {console.counted(len(api.refused), 'feed')}")
    polls = console.counted(sum(map(len, rows.values())) - len(rows), "poll")
    console.say(f"Made {polls} of {console.counted(len(rows), 'feed')}.")


def _lone_cell(line: str) -> str:
    """Less the quotes and the empty cells that a spreadsheet leaves around it."""
    text = line.strip(",;\t ")
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"'
    return text[1:-1].replace('""', '"') if is_quoted else text


def _cell(feed: str, separator: str) -> str:
    return '"{}"'.format(feed.replace('"', '""')) if separator in feed else feed
