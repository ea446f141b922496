"""A web server for this machine alone."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable

from aiohttp import web
from aiohttp.typedefs import Handler

from webweft.crawlers.runtime.interrupts import call_on_signal
from webweft.pipelines.errors import CannotFinish

ADDRESS = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


async def serve_on_loopback(
    routes: Iterable[web.AbstractRouteDef], port: int, announce: Callable[[str], None]
) -> None:
    """Serve until SIGINT or SIGTERM. `announce` is given the origin, once it answers."""
    stopping = asyncio.Event()
    call_on_signal(asyncio.get_running_loop(), stopping.set)
    application = web.Application(middlewares=[_own_host_only])
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, ADDRESS, port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CannotFinish(f"cannot listen on port {port}: {cause}. Try --port 0") from error
    else:
        announce(f"http://{ADDRESS}:{runner.addresses[0][1]}")
        await stopping.wait()
    finally:
        await runner.cleanup()


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A web page can point a name of its own at loopback, and then read what that name serves.
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text=f"webweft answers only at {ADDRESS} and localhost\n")
    return await handler(request)
