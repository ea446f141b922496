"""Hold back responses that may be about the whole site, and not about their own URL.

A 404, a login form or a notice may mean that the site is down or that our session has ended. Such
a response is quarantined until a later good one clears it, or until probes show the site's state.
A probe fetches known pages again: the site is in trouble if they now look like the held ones.
"""

import asyncio
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from webweft.crawlers.parsing.barriers import (
    CHALLENGE,
    LOGIN_FORM,
    barrier_in,
    is_bare,
    is_consent_page,
)
from webweft.crawlers.parsing.rendered import was_denied_data
from webweft.crawlers.parsing.responses import ParsedResponse
from webweft.crawlers.parsing.signature import FEW_WORDS, content_key, words_beyond
from webweft.crawlers.parsing.urls import WEB, section_of
from webweft.crawlers.parsing.visible import opening
from webweft.crawlers.sitemap.health import Session, view_of
from webweft.crawlers.sitemap.mapper import Mapper
from webweft.crawlers.sitemap.probes import Prober
from webweft.crawlers.sitemap.resuming import SiteFacts
from webweft.crawlers.sitemap.soft404 import LIKE_UNKNOWN, SENT_HOME, Soft404Detector
from webweft.pipelines.items import TEMPORARY_REDIRECTS, FrontierEntry, Outcome
from webweft.pipelines.walls import names_consent, names_login, returns_to

# Keys for symptoms that are alike whatever the page says. `LOGIN_FORM` is a third.
GONE = "gone"
SIGNED_OUT = "signed out"

RECENT_PAGES = 32
FEW_LOGINS = 3
MANY_GONE = 4
QUOTED_LENGTH = 80  # Characters of a notice.
PAGES_TO_PROBE = 2  # Pages beside the start page, which may be public or cached.


class Symptom(NamedTuple):
    """The reason why a response is quarantined."""

    key: object  # Equal for responses that look alike.
    is_strong: bool  # One such response is reason to probe. Otherwise it takes two.


@dataclass(frozen=True)
class Quarantined:
    """A response that is held back."""

    entry: FrontierEntry
    parsed: ParsedResponse
    missing: str | None  # The reason, if it is a soft 404.
    symptom: Symptom
    number: int  # The sequence number of its request.
    requests_sent: int  # How many requests had been sent when it arrived.
    # Resolves to True if it is about its own URL, and to False if it must be fetched again.
    is_about_its_url: "asyncio.Future[bool]" = field(default_factory=asyncio.Future)


class Quarantine:
    def __init__(
        self,
        mapper: Mapper,
        facts: SiteFacts,
        prober: Prober,
        soft404: Soft404Detector,
        session: Session | None,
        has_credentials: bool,
    ) -> None:
        self._session = session
        self.held: list[Quarantined] = []
        self.mistaken: list[str] = []  # URLs stored as good before the trouble was noticed.
        self._mapper = mapper
        self._facts = facts
        self._prober = prober
        self._soft404 = soft404
        self._has_credentials = has_credentials
        self._login_urls: set[str] = set()
        self._recent_good: deque[ParsedResponse] = deque(maxlen=RECENT_PAGES)
        self._harmless_keys: set[object] = set()
        self._has_other_pages = False

    def symptom_in(self, parsed: ParsedResponse, missing: str | None) -> Symptom | None:
        """Return the reason to quarantine a response, or None. `missing` is its soft 404 reason."""
        visit = parsed.visit
        if missing in (LIKE_UNKNOWN, SENT_HOME):
            return Symptom(_key_of(parsed), is_strong=missing == SENT_HOME)
        if missing or visit.status in (404, 410):
            return Symptom(GONE, is_strong=True)
        if visit.content and visit.content.fingerprint != self._facts.fingerprint:
            self._has_other_pages = True
        barrier = barrier_in(parsed)
        if barrier == LOGIN_FORM:
            self._login_urls.add(visit.url)
        if barrier == LOGIN_FORM or self._is_sent_to_login(parsed):
            return Symptom(LOGIN_FORM, is_strong=True)
        if barrier or _asks_consent_in_place(parsed):
            return Symptom(_key_of(parsed), is_strong=True)
        has_failed = visit.outcome is Outcome.BROKEN  # A lost session may answer 400, 419 or 500.
        if self._session and (has_failed or self._session.looks_signed_out(parsed)):
            return Symptom(SIGNED_OUT, is_strong=True)
        if not (visit.status in (*TEMPORARY_REDIRECTS, 401, 403) or self._may_be_a_notice(parsed)):
            return None
        key = _key_of(parsed)
        return None if key in self._harmless_keys else Symptom(key, is_strong=False)

    def clear(
        self, entry: FrontierEntry, parsed: ParsedResponse, request_number: int
    ) -> list[Quarantined]:
        """Record a response that has no symptom, and return the held ones that it releases.

        A good page that was requested after they arrived shows that the site was up.
        """
        if parsed.visit.outcome in (Outcome.PAGE, Outcome.FILE):
            self._recent_good.append(parsed.trimmed())
            if self._session:
                self._session.note(entry.request_url, view_of(parsed))
        if not self.held or not parsed.visit.content or self._session:
            return []
        cleared = {
            id(held): held
            for held in self.held
            if held.requests_sent < request_number
            # A page that anyone may see says nothing of our session.
            and not (self._mapper.signed_in and held.symptom.key == LOGIN_FORM)
            and (held.missing != LIKE_UNKNOWN or self._has_other_pages)
        }
        self.held = [held for held in self.held if id(held) not in cleared]
        return list(cleared.values())

    def settled(self, held: Quarantined) -> ParsedResponse:
        """Return what a held response means, now that the site is known to be up."""
        parsed, missing = held.parsed, held.missing
        # A site that has nothing else may be one page that scripts fill in.
        if missing and (missing != LIKE_UNKNOWN or self._has_other_pages):
            return parsed.as_no_page(Outcome.BROKEN, missing)
        if barrier_in(parsed) == CHALLENGE and is_bare(parsed):
            return parsed.as_no_page(Outcome.UNREACHABLE, f"it answers with {CHALLENGE}")
        if _asks_consent_in_place(parsed):
            return parsed.as_no_page(Outcome.UNREACHABLE, "it answers with a consent page")
        if parsed.visit.content and not held.symptom.is_strong:
            self._recent_good.append(parsed.trimmed())
        return parsed

    async def trouble(self, held: list[Quarantined]) -> str | None:
        """Probe the site. Return a description of what is wrong with it, or None if nothing is."""
        counts = Counter(each.symptom for each in held)
        keys = {symptom.key for symptom, count in counts.items() if symptom.is_strong or count > 1}
        trouble = await self._site_trouble(held, keys - {SIGNED_OUT})
        return trouble or await self._session_trouble([each.entry.url for each in held])

    async def trouble_with_checks(self, failed: list[str], by_status: bool) -> str | None:
        """Return what `trouble` does, after checks of URLs outside the map have failed.

        `by_status` says that they all failed with 404 or 410, so a HEAD request can clear the site.
        """
        return await self._trouble_at_start(set(), by_status) or await self._session_trouble(failed)

    async def _site_trouble(self, held: list[Quarantined], keys: set[object]) -> str | None:
        if not keys:
            return None
        if self._was_never_signed_in(held):
            return "it asks for a login on most of its pages, in spite of the credentials given"
        by_status = keys == {GONE} and not any(each.missing for each in held)
        trouble = await self._trouble_at_start(keys, by_status)
        if not trouble and sum(each.symptom.key == GONE for each in held) >= MANY_GONE:
            for url in self._pages_to_probe({GONE}, held[0].entry.url)[:1]:
                if await self._prober.is_gone(url):
                    trouble = f"even {url}, which worked earlier, is now not found"
        if not trouble:
            for url in self._pages_to_probe(keys - {GONE}, held[0].entry.url):
                for parsed in await self._prober.ask(url, hops=0):
                    trouble = trouble or self._describe_change(parsed, keys)
        if trouble:
            self.mistaken = [good.visit.url for good in self._recent_good if _key_of(good) in keys]
        else:
            self.mistaken = []
            self._harmless_keys |= {key for key in keys if isinstance(key, tuple)}
        return trouble

    async def _session_trouble(self, failed: list[str]) -> str | None:
        if self._session and await self._session.has_ended(failed):
            return (
                f"it now shows {self._session.witness} as a guest sees it, so the session has ended"
            )
        return None

    async def _trouble_at_start(self, keys: set[object], by_status: bool) -> str | None:
        """Probe the start page, and return what is wrong with it, or None."""
        home = self._facts.way_in[-1]
        if by_status and await self._prober.is_there(home):
            return None
        responses = await self._prober.ask(home, hops=0)
        if not responses:
            return "it does not answer"
        [parsed] = responses
        visit = parsed.visit
        if visit.outcome in (Outcome.BROKEN, Outcome.UNREACHABLE):
            return f"even the start page now gives {visit.detail}"
        if self._facts.is_login_form or (
            visit.content and visit.content.fingerprint == self._facts.fingerprint
        ):
            return None
        missing = await self._soft404.soft404_reason(parsed)
        if missing:
            return f"even the start page is now {missing}"
        return None if self._is_like_start(parsed) else self._describe_change(parsed, keys)

    def _describe_change(self, parsed: ParsedResponse, keys: set[object]) -> str | None:
        """Describe a page that was good, if it is now a barrier or looks like a held response."""
        visit = parsed.visit
        barrier = barrier_in(parsed)
        ended = ", as if the session has ended" if self._mapper.signed_in else ""
        if barrier == LOGIN_FORM or self._is_sent_to_login(parsed):
            return f"it now asks for a login at {visit.url}{ended}"
        if barrier:
            return f"it now answers with {barrier}"
        if _key_of(parsed) not in keys:
            return None
        if visit.redirect_to:
            return f"its pages now redirect to {visit.redirect_to}{ended}"
        text = opening([parsed.text()], QUOTED_LENGTH)
        what = visit.detail or repr(text or visit.content_type)
        return f"its pages now all show the same notice, {what}"

    def _pages_to_probe(self, keys: set[object], suspect: str) -> list[str]:
        """Return recent good pages with other keys, those of the suspect's section first."""
        if not keys:
            return []
        pages = [good for good in reversed(self._recent_good) if good.visit.content]
        urls = [page.visit.url for page in pages if _key_of(page) not in keys]
        return sorted(urls, key=lambda url: section_of(url) != section_of(suspect))[:PAGES_TO_PROBE]

    def _may_be_a_notice(self, parsed: ParsedResponse) -> bool:
        """Return whether a page is a bare text, or repeats the last good page at another path."""
        visit = parsed.visit
        signature = visit.content.signature if visit.content else None
        if is_bare(parsed) and (signature is None or words_beyond(signature) >= FEW_WORDS):
            return True
        if not self._recent_good or not self._facts.has_title or visit.status != 200:
            return False
        last = self._recent_good[-1]
        is_other_path = last.visit.url.partition("?")[0] != visit.url.partition("?")[0]
        return (
            is_other_path and last.visit.title == visit.title and _key_of(last) == _key_of(parsed)
        )

    def _is_like_start(self, parsed: ParsedResponse) -> bool:
        return _key_of(parsed) == (self._facts.wording,)

    def _is_sent_to_login(self, parsed: ParsedResponse) -> bool:
        visit = parsed.visit
        target = visit.redirect_to
        if not target or not target.startswith(WEB):
            return self._mapper.signed_in and (visit.status in (401, 403) or was_denied_data(visit))
        is_sent_back = returns_to(target, visit.url) or target in self._facts.way_in
        if self._mapper.signed_in and visit.status in TEMPORARY_REDIRECTS and is_sent_back:
            return True
        return target in self._login_urls or names_login(target)

    def _was_never_signed_in(self, held: list[Quarantined]) -> bool:
        """Return whether most pages ask for a login, although credentials were given."""
        logins = sum(self._is_sent_to_login(each.parsed) for each in held if not each.missing)
        forms = [each.parsed for each in held if _asks_password(each.parsed)]
        titles = [form.visit.title for form in forms if self._is_like_start(form)]
        is_everywhere = len(titles) > len(set(titles))
        is_most = logins > max(FEW_LOGINS, self._mapper.counts[Outcome.PAGE])
        return (
            self._has_credentials and (is_most or is_everywhere) and not self._mapper.can_sign_out
        )


def _key_of(parsed: ParsedResponse) -> object:
    """Return a value that is equal for responses that look alike. Only a redirect's is a str."""
    visit = parsed.visit
    if visit.redirect_to:
        return visit.redirect_to.partition("?")[0]
    if visit.content:
        return (content_key(visit.content),)
    return visit.status, visit.content_type, visit.size_bytes


def _asks_consent_in_place(parsed: ParsedResponse) -> bool:
    """Return whether a consent page was served in place of another, and not at its own URL."""
    url = parsed.visit.url
    return is_consent_page(parsed) and not (names_consent(url) or "cookie" in url.lower())


def _asks_password(parsed: ParsedResponse) -> bool:
    return bool(parsed.visit.content and parsed.visit.content.asks_password)
