"""What our four spiders share: checked arguments, their settings, phases, and an honest ending."""

import asyncio
import inspect
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from scrapy import Request, Spider, signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.settings import BaseSettings
from scrapy.utils.defer import maybe_deferred_to_future

from webweft.crawlers.addon import Addon
from webweft.crawlers.download.errors import NO_RESPONSE, Dropped, Halted, NotRequested
from webweft.crawlers.download.fetch import is_of_job
from webweft.crawlers.download.pace import limits_for
from webweft.crawlers.runtime.arguments import as_texts, read_arguments
from webweft.crawlers.runtime.close_reasons import FINISHED, CloseReason, close_reason_for, cut_off
from webweft.crawlers.runtime.job_settings import apply_job_settings, refuse_unusable_settings
from webweft.pipelines.components import halting
from webweft.pipelines.errors import BadInput, WebweftError
from webweft.pipelines.store.runs import ActiveRun

logger = logging.getLogger(__name__)

GATHER_SECONDS = 0.002  # How long a request waits for a callback to yield it.
OVERRIDING_PARSE = (
    "Write `async def parse(self, response)`,"
    " with `async for output in super().parse(response): yield output`"
)


class JobSpider(Spider):
    """A spider whose job has phases, and whose run is kept in the store.

    `work` goes through the phases. It can `submit` requests and items, await a response with
    `fetch`, and wait with `idle` until Scrapy has nothing left to do. Whatever has no outcome by
    then was dropped by a user's code, so nothing needs to track a request on its way.

    The `RunLifecycle` extension calls `open_run` as the spider opens, and `finish` after it closes.
    """

    arguments_class: ClassVar[type[Any]]
    columns: ClassVar[tuple[str, ...]]
    example: ClassVar[str]
    job_settings: ClassVar[dict[str, Any]]  # A subclass's `custom_settings` add to these.
    limit_hint: ClassVar[str] = ""  # What to use in place of DEPTH_LIMIT, unless that works.
    tasks: ClassVar[str] = ""  # The path of its `Tasks`, if it can run on many machines.
    masks_responses = True

    options: Any
    run: ActiveRun
    pipeline: Any  # The item pipeline that stores its items.
    close_reason: CloseReason | None = None
    error: BaseException | None = None  # The first that `fail` was given.
    is_halted = False
    has_parsed = False  # Whether any response has reached the job's own `parse`.

    @classmethod
    def uses_redis(cls, settings: BaseSettings) -> bool:
        return bool(cls.tasks and settings["REDIS_URL"])

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if inspect.isgeneratorfunction(cls.parse):
            raise BadInput(f"{cls.__name__}.parse is not asynchronous. {OVERRIDING_PARSE}")
        spider = super().from_crawler(crawler, *args, **kwargs)
        # Not in `update_settings`: a runner may copy its own over them after that.
        Addon.update_pre_crawler_settings(settings := crawler.settings)
        uses_redis = cls.uses_redis(settings)
        apply_job_settings(settings, cls.job_settings, uses_redis)
        refuse_unusable_settings(settings, cls.limit_hint, uses_redis)
        crawler.signals.connect(spider._spider_idle, signals.spider_idle)
        crawler.signals.connect(spider._cancel_tasks, signals.spider_closed)
        spider.prepare()
        return spider

    def __init__(self, name: str | None = None, **arguments: Any) -> None:
        # Scrapyd passes a `_job`.
        super().__init__(name, **{k: arguments.pop(k) for k in list(arguments) if k[0] == "_"})
        self.given = as_texts(arguments)
        self.options = read_arguments(self.arguments_class, self.given)
        self._began = time.monotonic()
        self._ended: float | None = None
        self._is_working = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._inline = InlineRequests(lambda requests: self.spawn(self.submit(requests)))
        self._waits: set[asyncio.Future[None]] = set()  # These end when the job does.
        self._next_idle: asyncio.Future[None] | None = None
        self._first_url = ""

    # What a job defines.

    def prepare(self) -> None:
        """Read what the arguments name. Raises a `WebweftError` for a user's mistake."""

    def open_run(self) -> None:
        raise NotImplementedError

    async def work(self) -> None:
        """Go through the job's phases, and call `end`."""
        raise NotImplementedError

    def settle_dropped(self) -> None:
        """The spider is idle: give an outcome to whatever is still thought to be on its way."""

    def finish(self, close_reason: CloseReason) -> CloseReason:
        """Do the last work on the store, once the pipelines and outputs are closed."""
        return close_reason

    def has_results(self) -> bool:
        raise NotImplementedError

    def progress(self) -> str:
        raise NotImplementedError

    def work_done(self) -> tuple[int, int] | None:
        """Return how much is done and how much there is so far, if the job can tell."""
        return None

    def summary(self, close_reason: CloseReason) -> str:
        """Say what happened, and name the next useful command."""
        raise NotImplementedError

    def answer(self) -> str:
        """Return what the command prints on standard output."""
        return ""

    def runs_until_stopped(self) -> bool:
        return False

    # Requests and items.

    async def start(self) -> AsyncIterator[Any]:
        if not self.close_reason:
            self._is_working = True
            self.spawn(self._work_and_close())
            for request in await self._inline.next_requests():
                yield request

    async def fetch(self, request: Request) -> Response:
        """Await the response to a request. Raises one of `NO_RESPONSE` if none comes."""
        if self.close_reason:
            raise Halted
        request.callback, request.errback = self.fetch_callback, self.resume
        self._first_url = self._first_url or request.url
        return await self._inline.fetch(request)

    @property
    def fetch_callback(self) -> Callable[..., Any]:
        """A job that fetches every page names its `parse`, so that a subclass sees them."""
        return self.resume

    async def resume(self, result: Any) -> AsyncIterator[Any]:
        """Hand a response or a failure to `fetch`, and yield what is wanted next."""
        request = result.request
        if "outputs" in request.meta:
            for output in request.meta.pop("outputs"):
                yield output
            return
        self._inline.answer(request, result if isinstance(result, Response) else error_of(result))
        for following in await self._inline.next_requests():
            yield following

    async def submit(
        self,
        outputs: Iterable[Any],
        response: Response | None = None,
        callback: Callable[..., Any] | None = None,
    ) -> None:
        """Pass requests and items to Scrapy as a callback's, and wait until it has taken them.

        `engine.crawl` would skip the spider middlewares, and takes no items. Those middlewares
        are shown the `response` that led to the outputs, or else an empty one.
        """
        if self.is_closing() or (self.close_reason and self.close_reason.is_failure):
            raise Halted
        response = response or HtmlResponse(self._first_url or "about:blank", flags=["empty"])
        meta = {"outputs": outputs, "handle_httpstatus_all": True, "verbatim_url": True}
        response.request = Request(response.url, callback or self.resume, meta=meta)
        response.request.errback = self.resume
        scraper = self.crawler.engine.scraper
        await maybe_deferred_to_future(scraper.enqueue_scrape(response, response.request))
        # If they were all items, or were dropped, nothing prompts the engine to look again.
        if self.crawler.engine.spider_is_idle():
            self._settle_idle()

    # Waiting.

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Run a coroutine beside the crawl. An exception in it ends the run."""

        async def guarded() -> None:
            try:
                with self.closing_on_errors():
                    await work
            except Exception as error:
                logger.exception("The run failed")
                self.fail(error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it begins.
        return task

    async def idle(self) -> None:
        """Wait until Scrapy has nothing left to do. Raises `Halted` if the job ends first."""
        engine = self.crawler.engine
        while not self.close_reason:
            if engine.spider_is_idle():
                self._settle_idle()
                if engine.spider_is_idle():
                    return
            self._next_idle = asyncio.Future()
            await self.wait_for([self._next_idle])
        raise Halted

    async def wait_for(
        self, futures: Collection["asyncio.Future[Any]"], seconds: float | None = None
    ) -> None:
        """Wait for all of them, or at most that long. Raises `Halted` if the job ends first."""
        if futures and not self.close_reason:
            self._waits.add(halt := asyncio.Future[None]())
            all_done = asyncio.gather(*futures, return_exceptions=True)
            either: list[asyncio.Future[Any]] = [all_done, halt]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            self._waits.discard(halt)
        if self.close_reason:
            raise Halted

    async def sleep(self, seconds: float) -> None:
        await self.wait_for([asyncio.Future()], seconds)

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    def limits_for(self, host: str) -> tuple[int, float]:
        asked = getattr(self.options, "concurrency", None), getattr(self.options, "rate", None)
        return limits_for(host, *asked)

    # Closing.

    def is_closing(self) -> bool:
        """Whether Scrapy has begun to close the spider. It has no signal for that."""
        closing = EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED
        return self.crawler.engine.state in closing

    def end(self, close_reason: CloseReason) -> None:
        """Decide how the job ends, and give up its requests.

        The first decision stands, except that a failure replaces a success. After a success, the
        requests of a user's code are still made.
        """
        if self.close_reason is None:
            self.close_reason, self._ended = close_reason, time.monotonic()
            self._inline.halt()
            while self._waits:
                self._waits.pop().set_result(None)
        elif close_reason.is_failure and not self.close_reason.is_failure:
            self.close_reason = close_reason
        if close_reason.is_failure:
            self.halt()

    def halt(self) -> None:
        """Give up every request, whoever made it."""
        if not self.is_halted:
            self.is_halted = True
            self.crawler.signals.send_catch_log(halting)

    def interrupt(self) -> None:
        """The user has asked the job to stop."""
        if not self.close_reason:
            self.end(FINISHED if self.runs_until_stopped() else cut_off("interrupted"))
        self.halt()

    def fail(self, problem: BaseException) -> None:
        self.error = self.error or problem
        self.end(close_reason_for(problem, self.settings["WEBWEFT_STORE"]))

    @contextmanager
    def closing_on_errors(self) -> Iterator[None]:
        """End the run on an error that the user can act on. Scrapy would log it and crawl on."""
        try:
            yield
        except Halted:
            pass
        except (WebweftError, sqlite3.DatabaseError, *NO_RESPONSE) as problem:
            self.fail(problem)

    async def _work_and_close(self) -> None:
        await asyncio.wait([self.spawn(self.work())])
        self._is_working = False
        engine, pause = self.crawler.engine, 0.001
        while not (self.is_closing() or engine.spider_is_idle()):
            if self._waits_only_for_the_job():
                self.halt()
            await asyncio.sleep(pause := min(2 * pause, 0.05))
        # The engine itself would notice only at its next heartbeat, some seconds later.
        if not self.is_closing():
            self._tasks.discard(asyncio.current_task())
            await engine.close_spider_async(reason=self._reason_for_scrapy())

    def _waits_only_for_the_job(self) -> bool:
        """Whether the requests that remain are all the job's own, which nobody wants any more."""
        engine = self.crawler.engine
        scheduler: Any = engine.scheduler
        assert engine.scraper.slot
        requests = [*engine.downloader.active, *engine.scraper.slot.active, *scheduler.waiting()]
        return bool(requests) and all(map(is_of_job, requests))

    def _reason_for_scrapy(self) -> str:
        return "unfinished" if self.close_reason and self.close_reason.is_failure else "finished"

    def _spider_idle(self) -> None:
        if self._is_working:
            self._settle_idle()
            raise DontCloseSpider
        raise CloseSpider(self._reason_for_scrapy())

    def _settle_idle(self) -> None:
        if not self.close_reason:
            self._inline.spider_idle()
            with self.closing_on_errors():
                self.settle_dropped()
        if self._next_idle and not self._next_idle.done():
            self._next_idle.set_result(None)

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class InlineRequests:
    """Lets a coroutine await a response, while its request takes Scrapy's whole path.

    `engine.download_async` would skip the scheduler and the spider middlewares. Here the request is
    yielded like any other, and its callback hands the response to the coroutine that waits for it.
    """

    def __init__(self, send: Callable[[list[Request]], object]) -> None:
        """`send` is given the requests that no callback was at hand to yield."""
        self._send = send
        self._unsent: list[Request] = []
        self._answers: dict[object, asyncio.Future[Response]] = {}

    async def fetch(self, request: Request) -> Response:
        key = request.meta["inline"] = object()
        answer = self._answers[key] = asyncio.Future[Response]()
        if not self._unsent:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._send_the_rest)
        self._unsent.append(request)
        return await answer

    def answer(self, request: Request, result: Response | BaseException) -> None:
        answer = self._answers.pop(request.meta.get("inline"), None)
        if answer is None or answer.done():
            return
        if isinstance(result, Response):
            answer.set_result(result)
        else:
            answer.set_exception(result)

    async def next_requests(self) -> list[Request]:
        """Let the coroutines run for a moment, and return the requests that they then await."""
        await asyncio.sleep(0)  # The one that was answered.
        await asyncio.sleep(0)  # Those that it has started.
        requests, self._unsent = self._unsent, []
        return requests

    def spider_idle(self) -> None:
        """Nothing is on its way, so a request that has no answer was dropped by someone."""
        if self._unsent:
            self._send_the_rest()
        else:
            self._fail_all(Dropped)

    def halt(self) -> None:
        self._unsent = []
        self._fail_all(Halted)

    def _send_the_rest(self) -> None:
        requests, self._unsent = self._unsent, []
        if requests:
            self._send(requests)

    def _fail_all(self, error: type[Exception]) -> None:
        answers, self._answers = self._answers, {}
        for answer in answers.values():
            if not answer.done():
                answer.set_exception(error())


def error_of(failure: Any) -> BaseException:
    """Return why a request got no response, as one of `NO_RESPONSE`.

    Any other error is a fault in some code, and is raised.
    """
    error: BaseException = failure.value
    if isinstance(error, IgnoreRequest) and not isinstance(error, NotRequested):
        return Dropped()
    if not isinstance(error, NO_RESPONSE):
        raise error
    return error
