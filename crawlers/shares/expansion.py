"""Following short links to the pages that they stand for, without reading a body."""

import asyncio
import re
from collections.abc import Iterable
from enum import StrEnum
from urllib.parse import unquote

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import NO_REPLY, AddressRefused, Disallowed, Halted
from webweft.crawlers.download.fetch import fetch
from webweft.crawlers.middlewares.pacing import limits_for
from webweft.crawlers.parsing.headers import redirect_target
from webweft.crawlers.parsing.urls import WEB, Origin, identity, origin_of, path_of, to_request
from webweft.pipelines.signals import problem_met
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.shares import read_expansion, save_expansion

AT_ONCE = 64
PATIENCE_SECONDS = 120
MOST_TRIES = 3
_HEAD_REFUSED = (400, 403, 404, 405, 501)
_SHORT_PATH = re.compile(r"(?:/[\w~-]{1,5})?/[\w~-]{1,16}/?|/\?p=\d+")
# Their links may be long, or have a name of the poster's choosing.
_SHORTENERS = (
    *("bit.ly", "buff.ly", "cutt.ly", "dlvr.it", "doi.org", "feedproxy.google.com", "go.bsky.app"),
    *(
        "is.gd",
        "ow.ly",
        "rb.gy",
        "rebrand.ly",
        "t.co",
        "t.ly",
        "tinyurl.com",
        "trib.al",
        "youtu.be",
    ),
)
_GATE = re.compile(
    r"(?i)[/.](?:log-?in|sign-?in|sign_in|auth|authwall|sso|consent|captcha|paywall|subscribe|404)"
    r"(?:[/.]|$)"
)


class Expand(StrEnum):
    SHORT = "short"
    ALL = "all"
    NONE = "none"


def looks_short(url: str) -> bool:
    """Any site can run a shortener, so the shape of the path counts as well as the host.

    >>> [looks_short(f"https://example.com/{path}") for path in ("3xK9a", "s/3xK9a", "", "a/b/c")]
    [True, True, False, False]
    """
    path = path_of(url)
    if origin_of(url).host in _SHORTENERS:
        return path != "/"
    return bool(_SHORT_PATH.fullmatch(path if path.startswith("/?") else path.partition("?")[0]))


def is_same_page(url: str, status: int, target: str) -> bool:
    """Whether a redirect names the page, and not a gate that many pages would be merged into."""
    permanent = status in (301, 308) or origin_of(url).host in _SHORTENERS
    if not permanent and _GATE.search(target.partition("?")[0]):
        return False
    path, query = path_of(url).partition("?")[0], unquote(target.partition("?")[2])
    if path != "/" and re.search(rf"=(?:https?://[^/]+)?{re.escape(path)}(?:[?&]|$)", query):
        return False  # It promises to send us back afterwards.
    sites = {origin_of(end).host.removeprefix("www.") for end in (url, target)}
    if path != "/" and path_of(identity(target)) == "/":
        return len(sites) > 1 and looks_short(url)  # Otherwise a lost page leads to the home page.
    return permanent or looks_short(url)


class Expander:
    def __init__(self, crawler: Crawler, store: Store, which: Expand) -> None:
        self.crawler, self.store, self.which = crawler, store, which
        self.under_way: dict[str, asyncio.Task[None]] = {}
        self.expanded = 0
        self.failed: set[str] = set()
        self._tried: set[str] = set()
        self._room = asyncio.Semaphore(AT_ONCE)
        self._room_at: dict[Origin, asyncio.Semaphore] = {}

    def new_cycle(self) -> None:
        self._tried = set(self.under_way)

    def start(self, urls: Iterable[str]) -> list[asyncio.Task[None]]:
        """Begin on those that need it, and return the work that any of them is waiting for."""
        tasks = []
        for url in urls:
            name = identity(url)
            if name not in self._tried and self._is_due(name):
                self._tried.add(name)
                self.under_way[name] = asyncio.create_task(self._expand(name, url))
            if name in self.under_way:
                tasks.append(self.under_way[name])
        return tasks

    async def finish(self, tasks: list[asyncio.Task[None]]) -> None:
        """Wait, within reason. A link that takes longer is merged in the store when it is done."""
        if tasks:
            await asyncio.wait(tasks, timeout=PATIENCE_SECONDS)

    def link(self, url: str) -> str:
        """The best name known for an identity."""
        known = read_expansion(self.store, url)
        return known[0] if known else url

    def _is_due(self, name: str) -> bool:
        if self.which is Expand.NONE or (self.which is Expand.SHORT and not looks_short(name)):
            return False
        known = read_expansion(self.store, name)
        return known is None or 0 < known[1] < MOST_TRIES

    async def _expand(self, name: str, url: str) -> None:
        origin = origin_of(url)
        if origin not in self._room_at:
            # A slow host's links wait here, where they keep no other host's from starting.
            self._room_at[origin] = asyncio.Semaphore(limits_for(origin.host, None, None)[0])
        try:
            async with self._room_at[origin], self._room:
                chain, certain = await self._follow(url)
            if certain:
                save_expansion(self.store, chain, chain[-1], 0)
                self.failed.discard(name)
            else:
                _, failures = read_expansion(self.store, name) or (name, 0)
                save_expansion(self.store, [name], chain[-1], failures + 1)
            if chain[-1] != name:
                self.expanded += 1
            elif not certain:
                self.failed.add(name)
        except Halted:
            pass  # It has no record, so the next run takes it up.
        except Exception as error:
            self.crawler.signals.send_catch_log(problem_met, problem=error)
        finally:
            del self.under_way[name]

    async def _follow(self, url: str) -> tuple[list[str], bool]:
        """The identities from a link to its page, and whether another try could change them."""
        chain = [identity(url)]
        for _ in range(self.crawler.settings.getint("REDIRECT_MAX_TIMES") + 1):
            if (known := read_expansion(self.store, chain[-1])) and not known[1]:
                return [*chain, known[0]], True
            try:
                reply = await self._ask(url)
                target = redirect_target(reply)
            except Halted:
                raise
            except (AddressRefused, ValueError):
                break
            except NO_REPLY as error:
                return chain, isinstance(error, Disallowed)
            if target is None:
                return chain, reply.status < 500 and reply.status not in (408, 429)
            if not target.startswith(WEB) or not is_same_page(url, reply.status, target):
                return chain, True
            url = to_request(target)
            if identity(url) in chain or len(url) > self.crawler.settings.getint("URLLENGTH_LIMIT"):
                break
            chain.append(identity(url))
        return chain[:1], False

    async def _ask(self, url: str) -> Response:
        reply = await fetch(self.crawler, url, method="HEAD")
        if reply.status in _HEAD_REFUSED and looks_short(url):
            reply = await fetch(self.crawler, url, body_types=())
        return reply
