"""Look past the status of another site's page: for its fragments, and for signs that it is gone."""

import re
from urllib.parse import unquote

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.errors import NO_RESPONSE, Halted
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.parsing.barriers import LOGIN_FORM, barrier_in
from webweft.crawlers.parsing.error_pages import ErrorPage, may_say_missing
from webweft.crawlers.parsing.headers import HTML
from webweft.crawlers.parsing.patterns import MADE_UP_NAME, segments_of
from webweft.crawlers.parsing.responses import ParsedResponse, parse_response
from webweft.crawlers.parsing.scope import are_twins
from webweft.crawlers.parsing.urls import origin_of, section_of
from webweft.crawlers.sitemap.references import References
from webweft.crawlers.sitemap.soft404 import NOT_FOUND, may_be_index
from webweft.pipelines.content import leads_somewhere
from webweft.pipelines.items import SEEMS_GONE, Check, Outcome
from webweft.pipelines.store.database import compact_json

MAX_PROBE_BYTES = 5_000_000
MAX_PROBE_TEXT = 50_000
# Forges load lines and comments only once a page is shown.
_LOADED_LATER = re.compile(
    r"L\d+\b.*|[a-z_-]*(?:comment|note|discussion|diff|event)[a-z_-]*[\da-f]+.*"
)


class OtherSites:
    """Each sign is confirmed by a probe, since a site that blocks robots gives the same signs."""

    def __init__(self, crawler: Crawler, references: References) -> None:
        self._crawler = crawler
        self._references = references
        self._probes: dict[str, ParsedResponse | None] = {}

    async def examine(self, check: Check, responses: list[Response]) -> Check:
        """Return a link's check, as corrected by the responses along its redirects."""
        last = responses[-1]
        if last.status == 500:
            home = await self._probe(f"{origin_of(last.url)}/")
            if home and home.page and not barrier_in(home):
                return _gone(check, f"{check.detail} on each try, while its home page answers")
        if last.status >= 300:
            return check
        parsed = parse_response(last)
        barrier = barrier_in(parsed)
        if barrier and barrier != LOGIN_FORM:
            return _failed(check, f"it answers with {barrier}")
        if check.final_url and _is_sent_home(check.url, check.final_url) and not barrier:
            return _gone(check, "it redirects to the home page")
        if may_say_missing(parsed) and await self._is_error_page(parsed):
            return _gone(check, NOT_FOUND)
        if not (fragments := self._references.fragments_of(check.url)):
            return check
        # A login page, or a redirect with a fragment of its own, hides the page's anchors.
        is_hidden = barrier or any(b"#" in (r.headers.get(b"Location") or b"") for r in responses)
        anchors = fragments if is_hidden else _anchors_of(parsed, last.body, fragments)
        return check._replace(anchors=compact_json(anchors))

    async def _is_error_page(self, parsed: ParsedResponse) -> bool:
        url = parsed.visit.url
        section = section_of(url)
        probe = await self._probe(f"{origin_of(url)}/{section}{section and '/'}{MADE_UP_NAME}")
        if not (probe and probe.page):
            return False
        error = ErrorPage(probe, probe)
        return error.says_so and error.resembles(parsed)

    async def _probe(self, url: str) -> ParsedResponse | None:
        if url not in self._probes:
            redirects = Redirects(lambda _, target: self._references.allows(target))
            try:
                response = await fetch(
                    self._crawler,
                    url,
                    redirects=redirects,
                    dont_retry=True,
                    body_types=HTML,
                    enough_bytes=MAX_PROBE_BYTES,
                )
                self._probes[url] = parse_response(response).trimmed(MAX_PROBE_TEXT)
            except Halted:
                raise
            except NO_RESPONSE:
                self._probes[url] = None
        return self._probes[url]


def _failed(check: Check, detail: str) -> Check:
    return check._replace(outcome=Outcome.UNREACHABLE, detail=detail, checked_at=None)


def _gone(check: Check, sign: str) -> Check:
    return _failed(check, SEEMS_GONE + sign)


def _is_sent_home(url: str, final_url: str) -> bool:
    """Return whether a deep link ends at a home page. A short link to another site may mean to.

    >>> [_is_sent_home(f"http://a.test/{path}", "http://a.test/") for path in ("en/faq", "en/home")]
    [True, False]
    """
    path = segments_of(url)
    if "?" in final_url or not may_be_index("/".join(segments_of(final_url))):
        return False
    is_home = may_be_index("/".join(path)) or all(map(may_be_index, path))
    if is_home or path[-1:] == segments_of(final_url):
        return False
    return len(path) > 1 or are_twins(origin_of(url), origin_of(final_url))


def _anchors_of(parsed: ParsedResponse, body: bytes, fragments: list[str]) -> list[str]:
    """Return a page's anchors, and those of the fragments that its scripts may well add."""
    content, page = parsed.visit.content, parsed.page
    if not content or not page or page.looks_like_shell or parsed.refreshes_to:
        return fragments
    anchors = set(content.anchors)
    # A script may make a heading from data in the page.
    scripts = b"".join(re.findall(rb"(?is)<script\b.*?(?:</script|\Z)", body))
    return [
        *content.anchors,
        *(
            fragment
            for fragment in fragments
            if leads_somewhere(fragment, anchors)
            or (scripts and _LOADED_LATER.fullmatch(fragment))
            or unquote(fragment).encode(errors="replace") in scripts
        ),
    ]
