"""Which pages need a browser, and what a page is once its scripts have run."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.browser.pool import BrowserPool, NoBrowser
from webweft.crawlers.download.browser.rendering import Cause, Rendering
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.fetch import with_body
from webweft.crawlers.parsing.barriers import is_shell
from webweft.crawlers.parsing.error_pages import may_say_missing
from webweft.crawlers.parsing.pages import ParseOptions, Template
from webweft.crawlers.parsing.patterns import ALL_FOLDERS, pattern_of
from webweft.crawlers.parsing.rendered import (
    ContentLevel,
    content_level,
    lacks_content,
    read_rendered,
)
from webweft.crawlers.parsing.responses import ParsedResponse, parse_response
from webweft.crawlers.parsing.urls import has_route, origin_of
from webweft.pipelines.columns import Extraction
from webweft.pipelines.items import FrontierEntry, Outcome

if TYPE_CHECKING:
    from webweft.crawlers.download.browser.tab import Tab

logger = logging.getLogger(__name__)

# A template is tried by rendering a sample of its pages. The first template with a given set of
# scripts gets this many samples, and later ones get one each.
SAMPLES = 3
MAX_TEMPLATES = 8  # Once this many with one set of scripts have added nothing, no more are tried.
MAX_SCRIPT_SETS = 30  # The same limit, for the sets themselves.
LARGE_BYTES = 200_000  # Such a page is slow to render, so others are tried in its place.
# A change of route is checked against a fresh load this often in each app, and then once for each
# URL pattern, and once in every `CHECK_EVERY`.
CHECKED_ROUTES = 3
CHECK_EVERY = 50
_IS_LOADING = re.compile(r"loading(?: \w+){0,3} ?(?:\.\.\.|…|$)").search
_MADE_UP_ID = re.compile(r"\d|^[_:]")


@dataclass
class _Trial:
    """The test of whether a template's scripts add content, links or anchors."""

    unstarted: int
    unfinished: int
    verdict: "asyncio.Future[bool]" = field(default_factory=asyncio.Future)

    @property
    def needs_rendering(self) -> bool:
        return self.verdict.done() and self.verdict.result()


@dataclass
class _App:
    """Whether a change of route within a loaded app gives what a fresh load gives."""

    can_route: bool = True
    route_changes: int = 0
    checked: Counter[str] = field(default_factory=Counter)  # By URL pattern.

    def is_due_for_check(self, pattern: str) -> bool:
        is_proven = self.checked[pattern] > 0 and self.checked.total() >= CHECKED_ROUTES
        return not is_proven or self.route_changes % CHECK_EVERY == 0


class Renderer:
    """Renders the pages that need it, learning from samples which templates those have."""

    def __init__(
        self,
        crawler: Crawler,
        mode: str,
        allowed_posts: Sequence[str] = (),
        extractions: Sequence[Extraction] = (),
        keeps_html: bool = False,
    ) -> None:
        self.mode = mode
        self.parse_options = ParseOptions(extractions, mode != "never", keeps_html)
        self._credentials = credentials_of(crawler)
        self.browser = BrowserPool(crawler, allowed_posts)
        self._trials: dict[Template, _Trial] = {}
        self._static_templates: Counter[int] = Counter()  # Counted by their set of scripts.
        self._tried_scripts: set[int] = set()  # Sets of scripts.
        self._trial_lock = asyncio.Lock()  # So a site that needs no browser opens only one tab.
        self._apps: dict[int, _App] = {}
        self._dispensable: set[str] = set()  # Requests that pages have done well without.
        self._has_warned = False
        self._has_warned_of_scrolling = False

    async def read(
        self,
        response: Response,
        entry: FrontierEntry | None = None,
        known: list[Template] | None = None,
    ) -> ParsedResponse:
        """Parse a response, and render it if need be. Raises `NoBrowser` if it must and cannot.

        With the templates that are `known` to need rendering, no other is tried.
        """
        parsed = parse_response(response, entry, options=self.parse_options)
        return await self.run_scripts(response, parsed, known)

    async def run_scripts(
        self, response: Response, parsed: ParsedResponse, known: list[Template] | None = None
    ) -> ParsedResponse:
        """Do the same as `read` for a response that has been parsed already."""
        if not parsed.page or self.mode == "never" or parsed.refreshes_to:
            return parsed
        template = _template_of(parsed)
        if (
            self.mode == "always"
            or template in (known or ())
            or (template and self._is_app(parsed))
        ):
            return await self._render(response, parsed)
        if template and known is None and self.may_need_browser(parsed):
            with suppress(NoBrowser):
                return await self._render_on_trial(response, parsed, template)
        return parsed

    def _is_app(self, parsed: ParsedResponse) -> bool:
        """Return whether a page is nothing without its scripts."""
        assert parsed.visit.content
        is_sparse = len(parsed.visit.content.links) <= 10
        return has_route(parsed.visit.url) or (is_sparse and is_shell(parsed))

    def templates_to_render(self) -> list[Template]:
        """Return the templates whose scripts have been seen to add something."""
        return [template for template, trial in self._trials.items() if trial.needs_rendering]

    def may_need_browser(self, parsed: ParsedResponse) -> bool:
        """Return whether a page that is no shell has a template that may need rendering."""
        template = _template_of(parsed)
        if not template or self.mode == "never" or self.browser.is_unavailable:
            return False
        scripts = template.files
        is_large = (parsed.visit.size_bytes or 0) > LARGE_BYTES
        if (
            is_large
            and scripts in self._tried_scripts
            and all(other.files != scripts for other in self.templates_to_render())
        ):
            return False
        if trial := self._trials.get(template):
            return not trial.verdict.done() or trial.verdict.result()
        if scripts in self._static_templates:
            return self._static_templates[scripts] < MAX_TEMPLATES
        return len(self._static_templates) < MAX_SCRIPT_SETS

    async def _render_on_trial(
        self, response: Response, raw: ParsedResponse, template: Template
    ) -> ParsedResponse:
        """Render a page as a sample of its template, or else go by the samples' verdict."""
        if template not in self._trials:
            is_first = all(other.files != template.files for other in self._trials)
            samples = SAMPLES if is_first else 1
            self._trials[template] = _Trial(samples, samples)
        trial = self._trials[template]
        if trial.verdict.done() or not trial.unstarted:
            return await self._render(response, raw) if await trial.verdict else raw
        trial.unstarted -= 1
        adds = False
        try:
            async with self._trial_lock:
                rendered = await self._render(response, raw)
            self._tried_scripts.add(template.files)
            adds = _adds_something(raw, rendered)
        finally:
            trial.unfinished -= 1
            if not trial.verdict.done() and (adds or not trial.unfinished):
                trial.verdict.set_result(adds)
                if not adds:
                    self._static_templates[template.files] += 1
        raw.visit.etag = raw.visit.modified = None  # So that the next run tries it again.
        return rendered if adds or trial.needs_rendering else raw

    async def _render(self, response: Response, raw: ParsedResponse) -> ParsedResponse:
        shell = hash((origin_of(response.url), response.body))
        pattern = pattern_of(raw.visit.url, ALL_FOLDERS)
        async with self.browser.tab() as tab:
            app = self._apps.setdefault(shell, _App()) if tab.shell == shell else None
            routed = None
            if app and app.can_route:
                routed = await self._change_route(tab, response, raw)
                app.route_changes += 1
                if routed and not app.is_due_for_check(pattern):
                    return routed
            if tab.is_usable:
                loaded = await self._load(tab, response, raw, shell)
                if app and routed:
                    app.can_route &= _comparable(routed) == _comparable(loaded)
                    app.checked[pattern] += 1
                return loaded
        return await self._render(response, raw)  # The change of route broke that tab.

    async def _change_route(
        self, tab: "Tab", response: Response, raw: ParsedResponse
    ) -> ParsedResponse | None:
        """Render a page through the router of the loaded app. Return None if that is in doubt."""
        assert raw.visit.content
        description = raw.visit.content.description or ""
        rendering = await tab.change_route(response.url, raw.visit.title or "", description)
        parsed = self._parsed_response(raw, response, rendering)
        has_changed = rendering.html not in (None, tab.last_html)
        tab.last_html = rendering.html or ""
        return parsed if has_changed and _is_normal(parsed) else None

    async def _load(
        self, tab: "Tab", response: Response, raw: ParsedResponse, shell: int
    ) -> ParsedResponse:
        """Render a page afresh, and once more with full timeouts if short ones left it unread."""
        document = _unmasked(response)
        rendering = await tab.load(response.url, document)
        parsed = self._parsed_response(raw, response, rendering)
        if _is_unread(parsed) and rendering.was_cut_short and tab.is_usable:
            rendering = await tab.load(response.url, document, has_full_timeouts=True)
            parsed = self._parsed_response(raw, response, rendering)
        is_working = rendering.html and not rendering.errors and not _is_unread(parsed)
        tab.shell = shell if is_working else None
        tab.last_html = rendering.html or ""
        return parsed

    def _parsed_response(
        self, raw: ParsedResponse, response: Response, rendering: Rendering
    ) -> ParsedResponse:
        secrets = self._credentials.secrets
        final = secrets.mask(rendering.leaves_for or rendering.url)
        html = None if rendering.html is None else secrets.mask(rendering.html)
        errors = list(map(secrets.mask_message, rendering.errors))
        problems = [
            mishap._replace(text=secrets.mask_message(mishap.text))
            for mishap in rendering.problems(self._dispensable)
        ]
        parsed = read_rendered(
            replace(raw), response, final, html, errors, problems, self.parse_options
        )
        if _is_unread(parsed):
            self.browser.network.forget_failures()
        elif rendering.failures and parsed.page:
            self._learn_from(rendering, content_level(parsed, raw))
        if parsed.page:
            self._warn_of_gaps(rendering)
        return parsed

    def _learn_from(self, rendering: Rendering, fill: ContentLevel) -> None:
        """Note the requests that a page did well without, so that other pages need not wait."""
        for request, cause, _ in rendering.failures:
            is_open = cause in (Cause.NO_ANSWER, Cause.STILL_OPEN)
            if fill is ContentLevel.FULL or (is_open and fill >= ContentLevel.HEADING):
                self._dispensable.add(rendering.purpose_of(request))
                if is_open:
                    self.browser.network.held_open.add(request.endpoint)

    def _warn_of_gaps(self, rendering: Rendering) -> None:
        """Name the first page that did without a POST, and the first not scrolled to its end."""
        if rendering.is_partly_scrolled and not self._has_warned_of_scrolling:
            self._has_warned_of_scrolling = True
            logger.warning(
                "%s may lack some links: it was not scrolled to its end", rendering.requested_url
            )
        for _, cause, text in rendering.failures + rendering.scroll_failures:
            if cause is Cause.REFUSED and "allow_post" in text and not self._has_warned:
                self._has_warned = True
                logger.warning("%s may lack some content: %s", rendering.requested_url, text)


def _unmasked(response: Response) -> Response:
    body = response.meta.get("unmasked_body")
    return with_body(response, body) if body else response


def _is_unread(parsed: ParsedResponse) -> bool:
    return parsed.visit.outcome is Outcome.UNREACHABLE


def _template_of(parsed: ParsedResponse) -> Template | None:
    """Return a page's template. Pages that say that they are loading get a separate one."""
    template = parsed.page.template if parsed.page else None
    if template and parsed.page and _IS_LOADING(parsed.page.short_text or ""):
        return template._replace(details=template.details ^ 1)
    return template


def _is_normal(parsed: ParsedResponse) -> bool:
    """Return whether a page rendered normally. Any other is loaded afresh to make sure."""
    content = parsed.visit.content
    return bool(
        content and content.scripts and not content.scripts.errors and not may_say_missing(parsed)
    )


def _comparable(parsed: ParsedResponse) -> object:
    """Return the parts of a page that must be the same however it was reached."""
    if not (content := parsed.visit.content):
        return None
    shown = {
        link for link in content.resources if link[3] not in ("script", "stylesheet", "preload")
    }
    targeted = {name for name in content.anchors if not _MADE_UP_ID.search(name)}
    facts = parsed.visit.title, content.description, content.noindex
    return (
        facts,
        set(content.links),
        set(content.jumps),
        targeted,
        shown,
        re.sub(r"[\d\s]", "", parsed.text()),
    )


def _adds_something(raw: ParsedResponse, rendered: ParsedResponse) -> bool:
    """Return whether scripts add content, links to the site, or anchors that links may name."""
    before, after = raw.visit.content, rendered.visit.content
    assert before
    if after is None or after.scripts is None:
        return rendered.next_url is not None or _is_unread(rendered)
    was_empty = lacks_content(raw)
    if was_empty != lacks_content(rendered) and (was_empty or after.scripts.errors):
        return True  # They fill it in, or fail and wipe it.
    if was_empty and may_say_missing(rendered) and not may_say_missing(raw):
        return True
    site = f"{origin_of(raw.visit.url)}/"
    if any(url.startswith(site) and url != raw.visit.url for url in after.scripts.links):
        return True
    added = set(after.anchors).difference(before.anchors)
    wanted = {fragment for target, fragment, _ in before.jumps if target == raw.visit.url}
    return not added.isdisjoint(wanted.union(after.scripts.headings))
