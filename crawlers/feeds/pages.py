"""Fetching the web pages that the poller reads, running their scripts, and seeing through walls."""

import re
from collections.abc import Mapping
from functools import cached_property
from html import escape
from typing import Any, NamedTuple

from scrapy.crawler import Crawler
from scrapy.http import Response, TextResponse

from webweft.crawlers.download.browser.renderer import Renderer
from webweft.crawlers.download.fetch import Redirects, download
from webweft.crawlers.feeds.lists import FeedAddress
from webweft.crawlers.parsing.barriers import barrier_in, is_consent_page, is_shell
from webweft.crawlers.parsing.headers import describe_status, media_type
from webweft.crawlers.parsing.pages import ParseOptions
from webweft.crawlers.parsing.responses import ParsedResponse, parse_response
from webweft.crawlers.parsing.visible import says_missing
from webweft.pipelines.store.feeds.secret_urls import without_secrets

NOTICE_LENGTH = 300  # Characters of a page's own text.
_SAYS_IT_FAILED = re.compile(
    r"went wrong|(?:internal|server|database|unexpected|fatal|application) error|^error\b"
    r"|error (?:has )?occurred|(?:service|temporarily) unavailable|try again later|bad gateway"
    r"|access denied|403 forbidden|too many requests|page not found"
    r"|technical (?:difficult|problem|issue)|(?:for|under|scheduled) maintenance|be (?:right )?back"
)


class Unreadable(Exception):
    """A page could not be read. The message is the reason, as a feed's health gives it."""


class LoadedPage(NamedTuple):
    html: str
    title: str
    headline: str
    trouble: str  # What it looks like, if that is a wall or an error.
    has_scripts: bool
    is_shell: bool


class PageLoader:
    """Gets pages along Scrapy's download path, so under robots.txt, pacing and the guard."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    async def get(
        self, address: FeedAddress, headers: Mapping[str, str] | None = None, **meta: Any
    ) -> Response:
        """Return a response that is a success or a 304. Raises `Unreadable` or `NO_RESPONSE`."""
        response = await download(
            self._crawler,
            without_secrets(address.url),
            headers=headers,
            secret_url=address.url,
            login=address.login_name,  # The handler sends it only to the login's own origin.
            redirects=Redirects(),
            **meta,
        )
        if not 200 <= response.status < 300 and not (headers and response.status == 304):
            raise Unreadable(f"it answers {describe_status(response.status)}")
        return response

    async def load(
        self, response: Response, address: FeedAddress, *, render: bool = False
    ) -> LoadedPage:
        """Read a response. Raises `Unreadable`, or `NoBrowser` if it must be rendered."""
        is_plain = media_type(response.headers.get(b"Content-Type")) == "text/plain"
        if is_plain and isinstance(response, TextResponse):
            html = f"<pre>{escape(response.text)}</pre>"
            return LoadedPage(address.mask(html.encode()).decode(), "", "", "", False, False)
        parsed = parse_response(response, options=ParseOptions(keeps_html=True))
        if render:
            parsed = await self._renderer.run_scripts(response, parsed)
        page, content = parsed.page, parsed.visit.content
        if not page or not content or not content.html:
            sends_on = parsed.next_url and "its scripts lead to another page"
            raise Unreadable(sends_on or parsed.visit.detail or "it is not a web page")
        redirects = response.meta.get("redirects")
        return LoadedPage(
            address.mask(content.html).decode(errors="replace"),
            address.mask_title(page.title or ""),
            # A count or a date in a title does not make it another page.
            re.sub(r"[\d\s]+", " ", address.mask_title(page.headline)),
            _trouble_in(parsed, redirects[0].url if redirects else None),
            has_scripts=page.template is not None,
            is_shell=is_shell(parsed),
        )

    @cached_property
    def _renderer(self) -> Renderer:
        # Which pages need it is remembered for each source, so no template has to be sampled.
        return Renderer(self._crawler, "always", keeps_html=True)


def _trouble_in(parsed: ParsedResponse, redirected_from: str | None) -> str:
    page = parsed.page
    assert page
    if barrier := barrier_in(parsed):
        return barrier
    if is_consent_page(parsed, redirected_from):
        return "a consent page"
    if parsed.refreshes_to:
        return "only a redirect to another page"
    notice = page.main.text.lower()
    if len(notice) < NOTICE_LENGTH and (
        says_missing(page.headline) or any(map(_SAYS_IT_FAILED.search, (notice, page.headline)))
    ):
        return "an error message"
    return ""
