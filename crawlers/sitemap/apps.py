"""Routes that are named outside their app: by a page that was not rendered, or by a sitemap."""

import asyncio
from dataclasses import replace
from urllib.parse import unquote

from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.routes import ROUTE_MARKS, split_route
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.sitemap.probing import Prober
from webweft.pipelines.content import Links
from webweft.pipelines.items import BY_SCRIPT


class Apps:
    """A fragment such as `#/guide` is a route only in a document that its scripts make."""

    def __init__(self, prober: Prober, scope: Scope) -> None:
        self._prober, self._scope = prober, scope
        self._documents: dict[str, asyncio.Task[tuple[str, set[str]] | None]] = {}

    async def route(self, document: str, fragment: str) -> tuple[str, str] | None:
        """As `split_route`, if that document is an app."""
        if not fragment.startswith(ROUTE_MARKS) or document not in self._scope:
            return None
        if document not in self._documents:
            self._documents[document] = asyncio.create_task(self._look_at(document))
        app = await self._documents[document]
        if not app or fragment in app[1] or unquote(fragment) in app[1]:
            return None
        return split_route(app[0], fragment)

    async def link_routes(self, reading: Reading) -> None:
        if not (content := reading.visit.content) or content.scripts:
            return
        if not any(f'"{mark}' in content.jumps.labels for mark in ROUTE_MARKS):  # As on most pages.
            return
        links, jumps = [], []
        for target, fragment, text in [j for j in content.jumps if j[1].startswith(ROUTE_MARKS)]:
            if target != reading.visit.url and (route := await self.route(target, fragment)):
                links.append((route[0], text, "", "a"))
                jumps += [(*route, text)] * bool(route[1])
        if links:
            reading.visit.content = replace(
                content,
                links=Links.of(dict.fromkeys([*content.links, *links])),
                jumps=Links.of(dict.fromkeys([*content.jumps, *jumps])),
            )

    async def _look_at(self, document: str) -> tuple[str, set[str]] | None:
        """Where the app is, after any redirects, and its anchors."""
        for reading in await self._prober.ask(document):
            visit, content = reading.visit, reading.visit.content
            if visit.detail == BY_SCRIPT or (content and content.scripts):
                return visit.url, set(content.anchors if content else ())
        return None
