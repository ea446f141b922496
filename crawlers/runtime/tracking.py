"""Every request of ours ends in its callback or its errback, whoever drops it on the way.

Scrapy says nothing when a middleware, or a subclass's callback, leaves out a request or a reply.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler

from webweft.pipelines.components import reporting_problems
from webweft.pipelines.errors import CannotFinish


class Stage(Enum):
    YIELDED = auto()
    REPLACED = auto()
    SCHEDULED = auto()
    RECEIVED = auto()
    PARSING = auto()
    DONE = auto()


@dataclass(slots=True)
class Progress:
    """In a request's meta, and so shared by its copies, such as a retry."""

    stage: Stage = Stage.YIELDED


def stage_of(request: Request) -> Stage | None:
    progress: Progress | None = request.meta.get("progress")
    return progress.stage if progress else None


def is_ours(request: Request) -> bool:
    """Of a request that waits or is being downloaded."""
    return stage_of(request) is Stage.SCHEDULED


def set_stage(request: Request, stage: Stage) -> None:
    if progress := request.meta.get("progress"):
        progress.stage = stage


class Tracker:
    def __init__(
        self, crawler: Crawler, on_drop: Callable[[Request], None], is_closing: Callable[[], bool]
    ) -> None:
        self.read = self.unread = 0  # Replies, by whether a callback of ours got them.
        self._is_closing = is_closing
        self._crawler = crawler
        self._on_drop = on_drop
        self._due: dict[Request, list[Callable[[], object]]] = {}
        crawler.signals.connect(self._received, signals.response_received)

    def after(self, request: Request, action: Callable[[], object]) -> None:
        """Act once all that its callback yields is scheduled, or through the pipelines."""
        self._due.setdefault(request, []).append(action)

    def sweep(self) -> None:
        slot = self._crawler.engine.scraper.slot
        for request in self._due.keys() - slot.active if slot else ():
            with reporting_problems(self._crawler):
                for action in self._due.pop(request):
                    action()

    def check(self, request: Request, stuck_at: Stage) -> None:
        stage = stage_of(request)
        if stuck_at is Stage.RECEIVED:
            self.read += stage is not stuck_at
            self.unread += stage is stuck_at
        if stage is stuck_at:
            self._on_drop(request)
        elif stage is Stage.PARSING and stuck_at is Stage.RECEIVED and not self._is_closing():
            raise CannotFinish(
                f"what the spider yields for {request.url} was not read to its end:"
                " leave out what you do not want, and do not break off"
            )

    def _received(self, request: Request) -> None:
        if stage_of(request) is Stage.SCHEDULED:
            set_stage(request, Stage.RECEIVED)
            self.after(request, partial(self.check, request, Stage.RECEIVED))


class TrackingDownloader(Downloader):
    """A request that a downloader middleware returns for one of ours is a retry of it."""

    def fetch(self, request: Request) -> Any:  # type: ignore[override]
        return super().fetch(request).addCallback(self._carry_over, request)

    def _carry_over(self, result: Any, request: Request) -> Any:
        if not (isinstance(result, Request) and "verbatim_url" in request.meta):
            return result
        result = result.replace(
            meta=result.meta if "verbatim_url" in result.meta else request.meta | result.meta,
            callback=result.callback or request.callback,
            errback=result.errback or request.errback,
        )
        if is_ours(result):  # The duplicate filter, or another, may yet turn it away.
            set_stage(result, Stage.REPLACED)
            tracker: Tracker = self.crawler.spider.tracker  # type: ignore[union-attr]
            tracker.after(result, partial(tracker.check, result, Stage.REPLACED))
        return result
