"""Follow the `domain` argument to the site's start page, and check that it can be mapped."""

from dataclasses import dataclass

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.browser.pool import NoBrowser
from webweft.crawlers.download.browser.renderer import Renderer
from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_RESPONSE, Halted
from webweft.crawlers.download.fetch import fetch
from webweft.crawlers.download.start_url import first_to_answer
from webweft.crawlers.parsing.barriers import (
    CHALLENGE,
    LOGIN_FORM,
    NOTICE,
    barrier_in,
    is_bare,
    is_consent_page,
    is_shell,
    leads_on,
)
from webweft.crawlers.parsing.responses import ParsedResponse
from webweft.crawlers.parsing.scope import are_twins, is_subdomain, start_folder
from webweft.crawlers.parsing.signature import content_key
from webweft.crawlers.parsing.urls import WEB, identity, origin_of, path_of
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.items import FrontierEntry, Outcome, Visit
from webweft.pipelines.walls import PAST_THE_WALL


@dataclass(frozen=True)
class StartPage:
    """The site's first page, and the redirects that led to it."""

    facts: SiteFacts
    entries: list[FrontierEntry]  # The start URL comes first.
    hops: list[Visit]
    entry: FrontierEntry
    parsed: ParsedResponse
    response: Response


async def reach_start_page(crawler: Crawler, options: Options, renderer: Renderer) -> StartPage:
    """Follow the start URL's redirects to a page of the same site, or say why there is none."""
    try:
        return await _reach(crawler, options, renderer)
    except Halted:
        raise
    except NoBrowser as advice:
        raise CannotFinish(
            f"{options.domain.target} needs a browser to run its JavaScript: {advice}"
        ) from None
    except NO_RESPONSE as error:
        raise CannotFinish(f"cannot start at {options.domain.target}: {error}") from error


async def _reach(crawler: Crawler, options: Options, renderer: Renderer) -> StartPage:
    start, response = await first_to_answer(
        crawler, options.domain.urls, lambda url, probing: fetch(crawler, url, probing_tls=probing)
    )
    entry = FrontierEntry(identity(start), start)
    entries = {entry.url: entry}
    hops: list[Visit] = []
    parsed = await renderer.read(response, entry)
    sets_cookie = bool(parsed.cookies)
    # Redirects are followed one by one, since a script may make any of them.
    while parsed.next_url and (url := parsed.visit.redirect_to):
        hops.append(parsed.visit)
        if not _is_same_site(options, start, url):
            raise CannotFinish(
                f"{start} redirects to another site, {parsed.next_url}: give that URL to map it"
            )
        # A second visit to a URL may be a detour for a cookie, but a third is a loop.
        is_loop = sum(hop.url == url for hop in hops) > 1
        if is_loop or len(hops) > crawler.settings.getint("REDIRECT_MAX_TIMES"):
            raise CannotFinish(f"{start} redirects without end")
        entry = entries.setdefault(url, FrontierEntry(url, parsed.next_url, entry.url))
        response = await fetch(crawler, parsed.next_url)
        parsed = await renderer.read(response, entry)
        sets_cookie |= bool(parsed.cookies)
    content = parsed.visit.content
    if parsed.page is None or content is None:
        raise CannotFinish(_why_no_page(parsed.visit, start))
    _refuse_barriers(parsed, credentials_of(crawler).are_given)
    if is_consent_page(parsed, hops[0].url if hops else None):
        raise CannotFinish(f"{start} is behind a consent page at {entry.url}. {PAST_THE_WALL}")
    way_in = [*(hop.url for hop in hops), entry.url]
    folder = start_folder(way_in[0], way_in + parsed.web_targets())
    if not f"{path_of(entry.url).partition('?')[0]}/".startswith(folder):
        raise CannotFinish(
            f"{start} redirects out of its folder, to {entry.url}: give that URL to map it"
        )
    rows = {hop.url: hop for hop in hops if hop.url != entry.url}
    facts = SiteFacts(
        way_in,
        folder,
        sets_cookie,
        noindex=content.noindex,
        has_canonical=bool(content.canonical),
        is_login_form=barrier_in(parsed) == LOGIN_FORM,
        has_title=bool(parsed.visit.title),
        is_rendered=bool(content.scripts),
        fingerprint=content.fingerprint,
        wording=content_key(content),
    )
    return StartPage(facts, list(entries.values()), list(rows.values()), entry, parsed, response)


def _refuse_barriers(parsed: ParsedResponse, has_credentials: bool) -> None:
    """Raise `CannotFinish` if the start page is a barrier or an error page, and not the site."""
    url, barrier = parsed.visit.url, barrier_in(parsed)
    if barrier == LOGIN_FORM and has_credentials:
        raise CannotFinish(
            f"not signed in: {url} is a login form, in spite of the credentials given."
            " They are wrong, or have expired"
        )
    if barrier == LOGIN_FORM and not leads_on(parsed):
        raise CannotFinish(
            f"not signed in: {url} is a login form."
            " Use -a login=URL with WEBWEFT_LOGIN, or WEBWEFT_COOKIES or WEBWEFT_HEADERS"
        )
    if barrier == CHALLENGE:
        raise CannotFinish(f"{url} answers with {CHALLENGE}: ask its owner to allow webweft")
    if barrier == NOTICE:
        raise CannotFinish(f"{url} answers with {NOTICE}")
    if is_bare(parsed) and "not found" in (parsed.visit.title or "").lower():
        raise CannotFinish(f"cannot start at {url}: it is a page that says {parsed.visit.title!r}")
    if is_shell(parsed):
        content = parsed.visit.content
        reason = (
            "it stayed empty after its scripts ran"
            if content and content.scripts
            else "render is never"
        )
        raise CannotFinish(f"{url} is an empty shell that JavaScript fills in, and {reason}")


def _is_same_site(options: Options, start: str, url: str) -> bool:
    if not url.startswith(WEB):
        return False
    origin, named = origin_of(url), origin_of(start)
    return are_twins(origin, named) or (options.subdomains and is_subdomain(origin, named))


def _why_no_page(visit: Visit, start: str) -> str:
    if visit.outcome is Outcome.FILE:
        return f"{visit.url} is not an HTML page: its type is {visit.content_type or 'not given'}"
    hint = ""
    if visit.status in (401, 403):
        is_named_host = origin_of(visit.url).host == origin_of(start).host
        proviso = "" if is_named_host else " if you name that host"
        hint = f" (WEBWEFT_AUTH and WEBWEFT_HEADERS can log in{proviso})"
    return f"cannot start at {visit.url}: {visit.detail}{hint}"
