"""From the `domain` argument to the site's first page."""

from dataclasses import dataclass

from scrapy.crawler import Crawler
from scrapy.http import Response

from webweft.crawlers.download.credentials import credentials_of
from webweft.crawlers.download.errors import NO_REPLY, Halted
from webweft.crawlers.download.fetch import Redirects, fetch
from webweft.crawlers.download.named import first_to_answer
from webweft.crawlers.parsing.barriers import (
    CHALLENGE,
    LOGIN_FORM,
    NOTICE,
    barrier_in,
    is_bare,
    is_shell,
    leads_on,
    wording_of,
)
from webweft.crawlers.parsing.replies import Reading, read_reply
from webweft.crawlers.parsing.scope import are_twins, folder_meant, is_subdomain
from webweft.crawlers.parsing.urls import WEB, identity, origin_of, path_of
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.pipelines.errors import CannotFinish
from webweft.pipelines.items import Lead, Outcome, Visit


@dataclass(frozen=True)
class StartPage:
    facts: SiteFacts
    leads: list[Lead]  # The start URL comes first.
    hops: list[Visit]
    lead: Lead
    reading: Reading


async def reach_start_page(crawler: Crawler, options: Options) -> StartPage:
    """Follow the start URL's redirects to a page of the same site, or say why there is none."""
    try:
        return await _reach(crawler, options)
    except Halted:
        raise
    except NO_REPLY as error:
        raise CannotFinish(f"cannot start at {options.domain.target}: {error}") from error


async def _reach(crawler: Crawler, options: Options) -> StartPage:
    def may_follow(reply: Response, target: str) -> bool:
        passed = [identity(hop.url) for hop in (*redirects, reply)]
        return _is_same_site(options, passed[0], target) and passed.count(identity(target)) < 2

    redirects: Redirects = Redirects(may_follow)
    start, last = await first_to_answer(
        crawler,
        options.domain.urls,
        lambda url, probing: fetch(url, probing_tls=probing, redirects=redirects),
    )
    leads: dict[str, Lead] = {}
    readings: list[Reading] = []
    for reply in (*redirects, last):
        url, finder = identity(reply.url), readings[-1].visit.url if readings else None
        lead = leads.setdefault(url, Lead(url, reply.url, finder))
        readings.append(read_reply(reply, lead))
    hops, reading = [hop.visit for hop in readings[:-1]], readings[-1]
    sets_cookie = any(each.cookies for each in readings)
    if reading.next_url and _is_same_site(options, start, reading.next_url):
        raise CannotFinish(f"{start} redirects without end")
    if reading.next_url:
        raise CannotFinish(
            f"{start} redirects to another site, {reading.next_url}: name that one to map it"
        )
    content = reading.visit.content
    if reading.page is None or content is None:
        raise CannotFinish(_no_page(reading.visit, start))
    _check_is_the_site(reading, credentials_of(crawler).are_given)
    way_in = [*(hop.url for hop in hops), lead.url]
    linked = [url for url, request_url in reading.page.request_urls.items() if request_url]
    folder = folder_meant(way_in[0], way_in + linked)
    if not f"{path_of(lead.url).partition('?')[0]}/".startswith(folder):
        raise CannotFinish(
            f"{start} redirects out of its folder, to {lead.url}: name that URL to map it"
        )
    rows = {hop.url: hop for hop in hops if hop.url != lead.url}
    facts = SiteFacts(
        way_in,
        folder,
        sets_cookie,
        noindex=content.noindex,
        has_canonical=bool(content.canonical),
        is_login_form=barrier_in(reading) == LOGIN_FORM,
        has_title=bool(reading.visit.title),
        fingerprint=content.fingerprint,
        wording=list(wording_of(reading)),
    )
    return StartPage(facts, list(leads.values()), list(rows.values()), lead, reading)


def _check_is_the_site(reading: Reading, has_credentials: bool) -> None:
    url, barrier = reading.visit.url, barrier_in(reading)
    if barrier == LOGIN_FORM and has_credentials:
        raise CannotFinish(
            f"not signed in: {url} is a login form, in spite of the credentials given."
            " They are wrong, or have expired"
        )
    if barrier == LOGIN_FORM and not leads_on(reading):
        raise CannotFinish(
            f"not signed in: {url} is a login form."
            " A session's cookie in WEBWEFT_HEADERS, or WEBWEFT_AUTH, can log in"
        )
    if barrier == CHALLENGE:
        raise CannotFinish(f"{url} answers with {CHALLENGE}: have the site let webweft through")
    if barrier == NOTICE:
        raise CannotFinish(f"{url} answers with {NOTICE}")
    if is_bare(reading) and "not found" in (reading.visit.title or "").lower():
        raise CannotFinish(f"cannot start at {url}: it is a page that says {reading.visit.title!r}")
    if is_shell(reading):
        raise CannotFinish(
            f"{url} is an empty shell that JavaScript fills in, and webweft runs no scripts"
        )


def _is_same_site(options: Options, start: str, url: str) -> bool:
    if not url.startswith(WEB):
        return False
    origin, named = origin_of(url), origin_of(start)
    return are_twins(origin, named) or (options.subdomains and is_subdomain(origin, named))


def _no_page(visit: Visit, start: str) -> str:
    if visit.outcome is Outcome.FILE:
        return f"{visit.url} is not an HTML page: its type is {visit.content_type or 'not given'}"
    hint = ""
    if visit.status in (401, 403):
        proviso = (
            "" if origin_of(visit.url).host == origin_of(start).host else " if you name that host"
        )
        hint = f" (WEBWEFT_AUTH and WEBWEFT_HEADERS can log in{proviso})"
    return f"cannot start at {visit.url}: {visit.detail}{hint}"
