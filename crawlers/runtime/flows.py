"""Flows: steps that are written in a straight line, and run as a chain of Scrapy callbacks.

A flow is an asynchronous generator. Where it awaits `fetch`, the spider yields that request, and
the request's callback resumes the flow with the reply. What the flow yields, the callback yields,
except that another flow is started beside it.
"""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Generator
from types import coroutine
from typing import Any, TypeAlias

from scrapy import Request
from scrapy.http import Response

from webweft.crawlers.download.errors import Halted

Flow: TypeAlias = AsyncGenerator[Any, None]
_Step: TypeAlias = Generator[Any, Any, Any]  # The way to a flow's next `yield`.
_Reply: TypeAlias = Response | BaseException | None


class Flows:
    def __init__(self) -> None:
        self._waiting: dict[object, tuple[Flow, _Step]] = {}

    def start(self, flow: Flow, **handlers: Any) -> AsyncIterator[Any]:
        """Its outputs, up to its first request. `handlers` are `callback` and `errback`."""
        return self._run(flow, None, None, handlers)

    async def resume(self, request: Request, reply: _Reply) -> AsyncIterator[Any]:
        if waiting := self._waiting.pop(request.meta.get("flow"), None):
            handlers = {"callback": request.callback, "errback": request.errback}
            async for output in self._run(*waiting, reply, handlers):
                yield output

    async def close(self) -> None:
        """Let those unwind whose requests will never be sent."""
        while self._waiting:
            async for _ in self._run(*self._waiting.popitem()[1], Halted(), {}):
                pass

    async def _run(
        self, flow: Flow, step: _Step | None, reply: _Reply, handlers: dict[str, Any]
    ) -> AsyncIterator[Any]:
        ready = deque([(flow, step, reply)])
        while ready:
            flow, step, reply = ready.pop()
            step = step or anext(flow).__await__()
            try:
                output, is_awaited = await _advance(step, reply)
            except (StopAsyncIteration, Halted):
                continue
            if is_awaited:
                output.meta["flow"] = key = object()
                self._waiting[key] = flow, step
                yield output.replace(**handlers)
                continue
            ready.append((flow, None, None))
            if isinstance(output, AsyncGenerator):
                ready.append((output, None, None))
            else:
                yield output


@coroutine
def _advance(step: _Step, reply: Any) -> Generator[Any, Any, tuple[Any, bool]]:
    """Run to a `yield` or a `fetch`. Whatever else is awaited on the way is asyncio's."""
    while True:
        try:
            awaited = step.throw(reply) if isinstance(reply, BaseException) else step.send(reply)
        except StopIteration as stop:
            return stop.value, False
        if isinstance(awaited, Request):
            return awaited, True
        try:
            reply = yield awaited
        except BaseException as error:
            reply = error
