"""The part of a job that any member can do: from a task, through one request, to a result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

T = TypeVar("T")

MOST_ATTEMPTS = 4


@dataclass(frozen=True, slots=True)
class HandedBack:
    """The coordinator must make the request itself.

    A failure may be the worker's own, such as a firewall or a missing cookie, so it is never taken
    for the site's.
    """

    fetch_seconds: float | None = None  # None if nothing was sent.


class Abandoned(Exception):
    def __init__(self) -> None:
        super().__init__(f"given up: {MOST_ATTEMPTS} processes in a row died while they had it")


class Errand(ABC, Generic[T]):
    """Tasks, `facts` and packed results go through Redis as JSON, and must hold no secret."""

    def __init__(self, crawler: Crawler, facts: dict[str, Any]) -> None:
        self.crawler = crawler
        self.facts = facts

    @abstractmethod
    def at_once(self) -> int:
        """How many requests one member works on."""

    @abstractmethod
    def request(self, task: Any) -> Request: ...

    @abstractmethod
    async def run(self, task: Any, response: Response) -> T | None:
        """None hands the task back."""

    @abstractmethod
    def pack(self, result: T) -> Any: ...

    @abstractmethod
    def unpack(self, packed: Any) -> T: ...

    async def check_reach(self) -> None:
        """Raises one of `NO_REPLY` if this machine cannot reach the site."""

    def is_ready_for(self, task: Any) -> bool:
        return True

    async def get_ready_for(self, task: Any) -> None:
        """Raises one of `NO_REPLY` if it cannot."""
