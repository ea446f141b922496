"""The part of a job that any member can do: from a task, through one request, to a result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import NotRequested

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_ATTEMPTS = 4


@dataclass(frozen=True, slots=True)
class HandedBack:
    """The coordinator must make the request itself.

    A failure may be the worker's own, such as a firewall or a missing cookie, so it is never taken
    for the site's.
    """

    fetch_seconds: float | None = None  # None if nothing was sent.


class Abandoned(NotRequested):
    def __init__(self) -> None:
        super().__init__(f"given up: {MOST_ATTEMPTS} processes in a row died while they had it")


class Tasks(ABC, Generic[Task, Result]):
    """Tasks, results and `facts` go through Redis as JSON, and must hold no secret."""

    task_type: ClassVar[Any]
    result_type: ClassVar[Any]
    at_once: int  # How many one member works on.

    def __init__(self, crawler: Crawler, facts: dict[str, Any]) -> None:
        self.crawler = crawler
        self.facts = facts

    @abstractmethod
    async def request(self, task: Task) -> Request: ...

    @abstractmethod
    async def read(self, task: Task, response: Response) -> Result | None:
        """None hands the task back."""

    async def check_reach(self) -> None:
        """Raises one of `NO_REPLY` if this machine cannot reach the site."""
