"""What a reply, or the lack of one, says about a URL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from http.client import responses

from scrapy import Request
from scrapy.http import Response

from webweft.crawlers.download.errors import AddressRefused, Disallowed, TooLarge
from webweft.crawlers.download.pace import http_date
from webweft.crawlers.middlewares.mime import HTML
from webweft.crawlers.parsing.contents import Excerpt, content_of
from webweft.crawlers.parsing.directives import has_directives
from webweft.crawlers.parsing.headers import media_type, redirect_target
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.pages import Page, read_page
from webweft.crawlers.parsing.targets import unfetchable
from webweft.crawlers.parsing.urls import WEB, identity, to_request
from webweft.crawlers.sitemap.redirects import LOOP
from webweft.pipelines.items import Lead, Outcome, Visit

# These say that we were not let in, or that the server is in trouble, not that the link is wrong.
COULD_NOT_CHECK = frozenset({401, 402, 403, 407, 408, 425, 429, 451, 502, 503, 504, 511})
MOST_TEXT = 50_000


@dataclass(slots=True)
class Sketch:
    """As much of a `Page` as a map needs, for one that another process has read."""

    request_urls: dict[str, str]
    outline: int | None
    words: str

    def text(self) -> str:
        return self.words


def sketch_of(page: Page | Sketch, with_text: bool) -> Sketch:
    lines = map(str.strip, page.text().split("\n")) if with_text else ()
    return Sketch(page.request_urls, page.outline, "\n".join(filter(None, lines))[:MOST_TEXT])


@dataclass(slots=True)
class Reading:
    """A reply, understood."""

    visit: Visit
    cookies: Sequence[str] = ()  # The names of those that it sets.
    page: Page | Sketch | None = None  # A page that is unchanged since the last run has none.
    next_url: str | None = None  # A redirect's target, as it is to be requested.
    has_directives: bool = False  # In the headers of a reply that is no page.
    excerpt: Excerpt | None = None

    def as_no_page(self, outcome: Outcome, why: str) -> "Reading":
        """The same reply, with nothing of it kept or followed."""
        visit = replace(self.visit, outcome=outcome, detail=why, title=None, content=None)
        visit.redirect_to = visit.etag = visit.modified = None
        return Reading(visit)

    @property
    def refreshes_to(self) -> str | None:
        """Where a page refreshes to, if it links nowhere else."""
        links = self.visit.content.links if self.visit.content else ()
        is_refresh = links and links[-1][3] == "refresh" and len({link[0] for link in links}) == 1
        return links[0][0] if is_refresh else None

    def text(self) -> str:
        return self.page.text() if self.page else ""

    def request_urls(self) -> dict[str, str]:
        if self.page:
            return self.page.request_urls
        content = self.visit.content
        return (
            {url: content.spellings.get(url, url) for url, *_ in content.links} if content else {}
        )


def request_for(lead: Lead, conditions: dict[str, str] | None) -> Request:
    return Request(lead.request_url, headers=conditions, meta={"verbatim_url": True})


def read_reply(lead: Lead, response: Response) -> Reading:
    headers, whole = response.headers, "download_stopped" not in response.flags
    visit = Visit(
        lead.url,
        Outcome.FILE,
        status=response.status,
        content_type=media_type(headers.get(b"Content-Type")) or None,
        found_on=lead.found_on,
        size_bytes=len(response.body) if whole else _announced_size(response),
        fetch_ms=_milliseconds(response.request),
    )
    reading = Reading(visit, list(map(_cookie_name, headers.getlist(b"Set-Cookie"))))
    if not 200 <= response.status < 300:
        reading.next_url = _read_refusal(visit, response)
        reading.has_directives = has_directives(headers)
        return reading
    if whole and (visit.content_type in HTML or response.body):
        try:
            reading.page = page = read_page(response)
        except TooComplex as error:
            visit.outcome, visit.detail = Outcome.SKIPPED, f"limit: {error}"
            return reading
        visit.outcome, visit.title = Outcome.PAGE, page.title
        visit.content, reading.excerpt = content_of(page, lead.url, response)
    visit.etag, visit.modified = _validators(response)
    return reading


def describe_status(status: int) -> str:
    return f"{status} {responses.get(status, '')}".strip()


def _read_refusal(visit: Visit, response: Response) -> str | None:
    visit.outcome = Outcome.BROKEN
    try:
        target = redirect_target(response)
    except ValueError:
        visit.detail = "it redirects to an invalid URL"
        return None
    if target is None:
        visit.detail = describe_status(response.status)
        if response.status in COULD_NOT_CHECK or response.status > 511:
            visit.outcome = Outcome.UNREACHABLE
        return None
    visit.redirect_to = identity(target) if target.startswith(WEB) else unfetchable(target)
    if visit.redirect_to == visit.url:  # The canonical middleware has tried it enough.
        visit.detail = LOOP
        return None
    visit.outcome = Outcome.REDIRECT
    visit.detail = "to a fragment" if "#" in target else None
    return to_request(target) if target.startswith(WEB) else visit.redirect_to


def _validators(response: Response) -> tuple[str | None, str | None]:
    if has_directives(response.headers):
        return None, None
    etag, modified = response.headers.get(b"Etag"), response.headers.get(b"Last-Modified")
    if modified and not etag:
        # A date cannot tell two changes in one second apart, and one in the future hides them all.
        then, now = http_date(modified), http_date(response.headers.get(b"Date") or b"")
        modified = modified if then and now and then < now else None
    return _ascii(etag), _ascii(modified)


def _cookie_name(header: bytes) -> str:
    name, equals, _ = header.partition(b";")[0].partition(b"=")
    return name.strip().decode("latin-1") if equals else ""


def _ascii(value: bytes | None) -> str | None:
    return value.decode() if value and value.isascii() and value.decode().isprintable() else None


def visit_without_reply(lead: Lead, request: Request, error: BaseException) -> Visit:
    outcome = Outcome.UNREACHABLE
    if isinstance(error, Disallowed):
        outcome = Outcome.BLOCKED
    elif isinstance(error, TooLarge | AddressRefused):
        outcome = Outcome.SKIPPED
    fetch_ms = None if isinstance(error, AddressRefused) else _milliseconds(request)
    return Visit(lead.url, outcome, str(error), found_on=lead.found_on, fetch_ms=fetch_ms)


def _milliseconds(request: Request | None) -> int | None:
    seconds = request.meta.get("fetch_seconds") if request else None
    return None if seconds is None else round(seconds * 1000)


def _announced_size(response: Response) -> int | None:
    length = response.headers.get(b"Content-Length") or b""
    return int(length) if length.isdigit() and len(length) < 19 else None
