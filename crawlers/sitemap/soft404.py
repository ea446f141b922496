"""Soft 404s: errors that answer with status 200.

A URL is one if it gets what a probe gets: the same page, or the same redirect to the home page
or to its section's index. Every page is compared with the site's probe. One that says "not found"
or has such a redirect is also compared with the probes of its URL pattern, since a section or a
script may have an error page of its own.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from webweft.crawlers.parsing.barriers import barrier_in
from webweft.crawlers.parsing.error_pages import ErrorPage, error_lines, may_say_missing
from webweft.crawlers.parsing.patterns import (
    ALL_FOLDERS,
    MADE_UP_NAME,
    MADE_UP_NUMBERS,
    is_front_controller,
    made_up,
    pattern_of,
)
from webweft.crawlers.parsing.rendered import had_failed_request
from webweft.crawlers.parsing.responses import ParsedResponse
from webweft.crawlers.parsing.urls import (
    folder_of,
    has_route,
    origin_of,
    param_name,
    params_of,
    path_of,
    with_params,
)
from webweft.crawlers.sitemap.probes import Prober
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.sitemap.contents import without_index

NOT_FOUND = 'a "not found" page with status 200'
LIKE_UNKNOWN = "it answers with the page that every unknown URL gets"
SENT_HOME = "it redirects to the home page, as every unknown URL does"
SENT_UP = "it redirects to its section's index, as every unknown URL there does"

MOST_PROBES = 200
ARTICLE_WORDS = 150
MOST_TRIES = 3  # Of one probe.

_SEARCHES = ("q", "s", "query", "search")  # A search that finds nothing has not failed.
_INDEX = re.compile(
    r"(?:(?:index|default|home|start|main|README)(?:\.\w+)?|[a-z]{2}(?:-\w\w)?|page/1)?"
)
_CHOOSES_A_PAGE = re.compile(r"[?&](?:p|\w*id)=")
_NAMES_A_RECORD = re.compile(r"(?i)(?:p|\w*id|slug|sku|item|product|article|name|title)=")


@dataclass(frozen=True)
class Answer:
    """What a made-up URL got, unless that was an honest error."""

    sent_home: tuple[int | None, str] | None = None  # With what status, and where.
    cookies: Sequence[str] = ()
    page: ErrorPage | None = None
    is_unsure: bool = False  # Its page's data did not come, so it is worth asking again.


class Soft404Detector:
    def __init__(self, facts: SiteFacts, prober: Prober, linked: Container[str]) -> None:
        self._linked = linked
        self._facts = facts
        self._prober = prober
        self._origin = origin_of(facts.way_in[-1])
        self._any_url = f"{self._origin}{facts.folder}{MADE_UP_NAME}"
        self._answers: dict[str, asyncio.Task[Answer]] = {}
        self._tries: Counter[str] = Counter()
        self._plain_pages: dict[str, tuple[str | None, set[str]]] = {}  # Titles and error lines.

    async def for_any_url(self) -> Answer:
        return await self._answer("", self._any_url)

    async def soft404_reason(self, parsed: ParsedResponse) -> str | None:
        url, answers = parsed.visit.url, [await self.for_any_url()]
        if has_route(url):  # The app answers for those, whatever the server does.
            route = f"{url[: url.index('/', url.index('#'))]}/{MADE_UP_NAME}"
            answers = [await self._answer(route, route)]
        if sent_home := self._sent_home(parsed):
            if self._may_be_home(url):
                return None
            answers += [await self._answer(key, probe) for key, probe in _probes_like(url)]
            # One that sets a cookie of its own has done something, such as choosing a language.
            alike = [a for a in answers if set(parsed.cookies) <= set(a.cookies)]
            if not any(answer.sent_home == sent_home for answer in alike):
                return None
            return SENT_HOME if self._is_home(sent_home[1]) else SENT_UP
        content = parsed.visit.content
        if not parsed.page or not content:
            return None
        error = answers[0].page
        if not (error and error.resembles(parsed)):
            error = await self._error_page_of_pattern(parsed) if may_say_missing(parsed) else None
        if not error:
            return None
        if error.says_so and content.fingerprint != self._facts.fingerprint:
            return NOT_FOUND
        has_failed = content.scripts and content.scripts.errors  # That may leave as little.
        return None if has_failed or self._may_be_home(url) else LIKE_UNKNOWN

    async def _error_page_of_pattern(self, parsed: ParsedResponse) -> ErrorPage | None:
        """Return the error page of a probe like the page's URL, if the page resembles it."""
        for key, probe in _probes_like(parsed.visit.url):
            error = (await self._answer(key, probe)).page
            is_alike = error and error.says_so and error.resembles(parsed)
            if is_alike and not await self._is_view(parsed, probe):
                return error
        return None

    async def _is_view(self, parsed: ParsedResponse, probe: str) -> bool:
        """Return whether a probe has only changed the view of an article that says "not found".

        Such an article has the same title and words without the probe's parameter.
        """
        url = parsed.visit.url
        kept = [pair for pair in params_of(url) if pair in params_of(probe)]
        changed = [pair for pair in params_of(url) if pair not in kept]
        plain_url = with_params(url, kept)
        if not changed or _NAMES_A_RECORD.match(changed[0]) or is_front_controller(plain_url):
            return False
        # A script gives its error page without the parameter too, but nothing links to that.
        if plain_url not in self._linked and len(parsed.text().split()) < ARTICLE_WORDS:
            return False
        if plain_url not in self._plain_pages:
            if not (responses := await self._prober.ask(plain_url)):
                return True  # Nothing shows that it is an error.
            self._plain_pages[plain_url] = responses[-1].visit.title, error_lines(responses[-1])
        title, lines = self._plain_pages[plain_url]
        return title == parsed.visit.title and not lines.isdisjoint(error_lines(parsed))

    def _sent_home(self, parsed: ParsedResponse) -> tuple[int | None, str] | None:
        visit = parsed.visit
        target = visit.redirect_to if visit.outcome is Outcome.REDIRECT else parsed.refreshes_to
        is_index = target and (self._is_home(target) or _is_index_above(target, visit.url))
        return (visit.status, target) if target and is_index else None

    def _is_home(self, url: str) -> bool:
        return url in self._facts.way_in or without_index(url) in (
            *self._facts.way_in,
            f"{self._origin}/",
        )

    def _may_be_home(self, url: str) -> bool:
        path = f"{path_of(url).partition('?')[0]}/".removeprefix(self._facts.folder)
        path = path.rpartition("#")[2].strip("!/")
        return url in self._facts.way_in or (may_be_index(path) and not _CHOOSES_A_PAGE.search(url))

    async def _answer(self, key: str, url: str) -> Answer:
        if key not in self._answers:
            if len(self._answers) >= MOST_PROBES:
                return Answer()
            self._answers[key] = self._answers.get(url) or asyncio.create_task(self._learn(url))
        task = self._answers[key]
        if task.done() and task.result().is_unsure and self._tries[key] < MOST_TRIES - 1:
            self._tries[key] += 1
            task = self._answers[key] = asyncio.create_task(self._learn(url))
        return task.result() if task.done() else await task

    async def _learn(self, url: str) -> Answer:
        responses = await self._prober.ask(url, stop_at=self._is_home)
        if not responses:
            return Answer()
        first, last = responses[0], responses[-1]
        if had_failed_request(last.visit):
            return Answer(is_unsure=True)
        is_sent_up = self._sent_home(first) and last.page and not barrier_in(last)
        if (is_sent_up or self._sent_home(last)) and not self._facts.is_login_form:
            target = first.visit.redirect_to or first.refreshes_to or ""
            return Answer((first.visit.status, target), first.cookies)
        # A redirect to a real page, such as a list or a search, does not make that one an error.
        has_stayed = last is first or last.visit.url == f"{url}/"
        if not last.page or barrier_in(last) or not (has_stayed or may_say_missing(last)):
            return Answer()
        if not ErrorPage(last, last).is_distinct:
            return Answer()
        another = url.replace(MADE_UP_NAME, made_up("", 1)).replace(*MADE_UP_NUMBERS)
        seconds = [parsed for parsed in await self._prober.ask(another) if parsed.page]
        page = ErrorPage(last, seconds[0] if seconds else last)
        return Answer(page=page if page.is_distinct else None)


def may_be_index(path: str) -> bool:
    """Return whether a path within a folder may be another name for that folder's index."""
    return bool(_INDEX.fullmatch(path))


def _is_index_above(target: str, url: str) -> bool:
    """Return whether a redirect leads from a named page to a folder that holds it.

    >>> [_is_index_above("/wiki/?all", url) for url in ("/wiki/Hat", "/wiki/Home")]
    [True, False]
    """
    folder = target.partition("?")[0].rstrip("/") + "/"
    rest = url.removeprefix(folder)
    if rest == url or "?" in rest or rest.strip("/") in target.partition("?")[2]:
        return False
    return not may_be_index(rest.strip("/").lower())


def _probes_like(url: str) -> list[tuple[str, str]]:
    """URLs like this one that cannot exist, each with what it stands for.

    >>> [probe for _, probe in _probes_like("http://a.test/shop/hat.html")]
    ['http://a.test/shop/webweftprobe.html']
    >>> [probe for _, probe in _probes_like("http://a.test/?id=7&q=hat")]
    ['http://a.test/?id=987654321&q=hat']
    """
    origin, pairs = origin_of(url), params_of(url)
    if not pairs:
        path = url.rstrip("/")
        folder = folder_of(path)
        if len(folder) <= len(str(origin)):
            return []
        name, dot, extension = path.removeprefix(folder).partition(".")
        probe = f"{folder}{made_up(name)}{dot}{extension}{url.removeprefix(path)}"
        return [(f"{origin}{pattern_of(url, ALL_FOLDERS)}{made_up(name)}", probe)]
    return [
        (
            f"{origin}{pattern_of(url, ALL_FOLDERS)} {name}",
            with_params(url, [f"{name}={made_up(value)}" if p is pair else p for p in pairs]),
        )
        for pair in pairs[:3]
        for name, value in [(param_name(pair), pair.partition("=")[2])]
        if value and name not in _SEARCHES
    ]
