"""The server of the live view: one document, on loopback, for this machine's browser alone."""

import asyncio
import hashlib
from collections.abc import Callable

from aiohttp import web

from webweft.crawlers.runtime.loopback import serve_on_loopback
from webweft.pipelines.report.live import LiveReport

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def serve(report: LiveReport, port: int, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM."""
    drawing = asyncio.Lock()

    async def answer(request: web.Request) -> web.Response:
        async with drawing:
            html = await asyncio.to_thread(report.current)
        headers = {**_HEADERS, "ETag": f'"{hashlib.sha256(html).hexdigest()[:32]}"'}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        return web.Response(body=html, content_type="text/html", charset="utf-8", headers=headers)

    await serve_on_loopback([web.get("/", answer)], port, lambda origin: announce(f"{origin}/"))
