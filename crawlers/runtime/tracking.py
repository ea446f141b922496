"""Every request of ours ends in its callback or its errback, whoever drops it on the way.

Scrapy says nothing when a middleware, or a subclass's callback, leaves out a request or a reply.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from scrapy import Request, signals
from scrapy.crawler import Crawler

from webweft.pipelines.components import reporting_problems
from webweft.pipelines.errors import CannotFinish


class Stage(Enum):
    YIELDED = auto()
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


def set_stage(request: Request, stage: Stage) -> None:
    if progress := request.meta.get("progress"):
        progress.stage = stage


class Tracker:
    def __init__(self, crawler: Crawler, on_drop: Callable[[Request], None]) -> None:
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
        if stage is stuck_at:
            self._on_drop(request)
        elif stage is Stage.PARSING and stuck_at is Stage.RECEIVED:
            raise CannotFinish(
                f"what the spider yields for {request.url} was not read to its end:"
                " leave out what you do not want, and do not break off"
            )

    def _received(self, request: Request) -> None:
        if stage_of(request) is Stage.SCHEDULED:
            set_stage(request, Stage.RECEIVED)
            self.after(request, partial(self.check, request, Stage.RECEIVED))
