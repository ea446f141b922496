"""Problems with a link, which are fixed on the page that has the link."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress
from typing import Any

from webweft.pipelines.addresses import (
    has_mistyped_scheme,
    is_local,
    is_local_file,
    missing_recipient,
)
from webweft.pipelines.audit.destinations import (
    TOO_LONG,
    Destination,
    Destinations,
    follow,
    unread_urls,
    wall_at,
)
from webweft.pipelines.audit.policy import Policy
from webweft.pipelines.audit.problems import KINDS, ON_VARIANTS, Finding, finding
from webweft.pipelines.content import (
    ACTION,
    ASSET_KINDS,
    FORM,
    NEVER_HTML,
    OTHER_VERSIONS,
    UNCHECKED,
    leads_somewhere,
)
from webweft.pipelines.items import IS_HTML, NOT_PUBLIC, SEEMS_GONE, Outcome
from webweft.pipelines.store.sitemap.contents import IS_SAMPLE, LinkList, MapContents, MapRow

NO_ANCHOR = "the page has no id or anchor named "
DROPPED_BY_REFRESH = "the page only refreshes to another, and browsers drop the fragment "
_EMBEDDED = ("img", "script", "stylesheet", "font", "media", "object", "preload", "frame", "iframe")
_WATCHED = frozenset((*_EMBEDDED, *NEVER_HTML))  # These can be at fault even if they load.
# An incomplete chain is not among these, since browsers fetch what it lacks.
_REFUSED_CERTIFICATE = re.compile(
    r"bad certificate: .*(?:expired|not yet valid|mismatch|revoked|self.signed certificate$)"
)
_MAY_BE_MISWRITTEN = (
    "NOT (url GLOB 'http://*' OR url GLOB 'https://*') OR instr(url, 'localhost')"
    " OR instr(url, '//127.') OR instr(url, '//0.0.0.0') OR instr(url, '//[::1]')"
)
_MAX_CACHED_VERDICTS = 150_000
_MAX_CACHED_ANCHORS = 300_000

# A link's target, and then a finding's kind, URL, detail and text.
_LinkFault = tuple[int, str, str, str, str]


class LinkAudit:
    """Finds broken links, redirects, mixed content and missing fragments.

    Call `check_page` for each page, and then `finish`.
    """

    def __init__(self, site: MapContents, destinations: Destinations, policy: Policy) -> None:
        self._site = site
        self._destinations = destinations
        self._miswritten = _miswritten(site)
        self._suspects = destinations.suspects | self._miswritten.keys()
        is_large = f"size_bytes > {policy.thresholds['large_image']:d}"
        self._large = {
            n for table in ("pages", "checks") for n in site.numbers_where(is_large, table)
        }
        self._reported = site.by_number()
        self._verdicts: dict[int, tuple[str, str, str] | None] = {}
        self._anchors: dict[int, frozenset[str] | None] = {}
        self._cached_anchors = 0
        self._last_resources: tuple[int | None, bool] = None, False
        self._last_faults: list[_LinkFault] = []

    def check_page(self, page: MapRow) -> list[Finding]:
        if page.detail and page.is_sample:
            return []
        faults = self._faults_of(page)
        if page.is_markdown:  # A README tells its reader to open what they have just started.
            faults = [fault for fault in faults if not is_local(fault[2])]
        found = self._report(faults, page.url)
        if not (page.is_markdown or page.detail):
            found += self._label_faults(page, self._site.link_list(page.links))
        return found + self._fragments(page) if page.jumps else found

    def finish(self) -> Iterator[Finding]:
        """Yield the findings in stylesheets, sampled variants and sitemaps, and unread URLs."""
        site = self._site
        for sheet, links in site.stylesheets.items():
            source = site.url(sheet)
            yield from self._report(self._faults(links, source.startswith("https:")), source)
        yield from self._only_on_variants()
        for sitemap, listed in site.listings.items():
            for target in self._suspects.intersection(listed):
                verdict = self._verdict_on(target)
                if verdict and not verdict[0].endswith(("redirect", "chain")):
                    self._reported[target] = 1
                    yield finding(*verdict, site.url(sitemap))
        yield from self._other_unread()

    def _only_on_variants(self) -> Iterator[Finding]:
        """Yield one error for each target that only variants lead to, unless it is one itself."""
        reached = self._reported_ends()
        errors: dict[int, Finding] = {}
        for page in self._site.rows_where(f"content AND {IS_SAMPLE}"):
            for target, kind, url, detail, text in self._faults_of(page):
                is_error = KINDS[kind].severity == "error" and "&" not in url
                is_new = not (
                    self._reported[target] or self._destinations.end_of(target) in reached
                )
                first = errors.get(target)
                if is_error and is_new and not (first and (first.found_on or "") < page.url):
                    errors[target] = finding(kind, url, detail + ON_VARIANTS, page.url, text)
        for target, error in errors.items():
            self._reported[target] = 1
            yield error

    def _reported_ends(self) -> set[int]:
        suspects = self._destinations.suspects
        return {self._destinations.end_of(target) for target in suspects if self._reported[target]}

    def _other_unread(self) -> Iterator[Finding]:
        """Yield the URLs that could not be read, and that no reported link leads to."""
        site = self._site
        reached = self._reported_ends()
        for number in unread_urls(site):
            row = site.rows.get(number)
            outcome, detail = (row.outcome, row.detail) if row else site.checks[number]
            url = site.url(number)
            # A URL with several parameters is a sampled variant, which the next run may not meet.
            is_sample = "&" in url.partition("?")[2]
            if number in reached or is_sample or not (row or _is_ours(site, number)):
                continue
            # A sitemap that nothing names may be refused as any missing file is.
            if not row and (detail or "").startswith(("401", "403")):
                continue
            if verdict := _verdict(site, Destination(outcome, detail or "", (), number)):
                referrer = site.url(row.found_on) if row and row.found_on else None
                yield finding(verdict[0], url, verdict[1], referrer)

    def _report(self, faults: list[_LinkFault], source: str) -> list[Finding]:
        found = []
        for target, kind, url, detail, text in faults:
            self._reported[target] = 1
            found.append(finding(kind, url, detail, source, text))
        return found

    def _faults_of(self, page: MapRow) -> list[_LinkFault]:
        secure = page.url.startswith("https:")
        suspects = self._suspects
        if (page.resources, secure) != self._last_resources:  # Most pages share theirs.
            self._last_resources = page.resources, secure
            self._last_faults = self._faults(self._site.link_list(page.resources), secure)
        if secure or suspects:  # Of a page's links, only a frame is loaded with it.
            links = self._site.link_list(page.links)
            if secure and links.may_have("frame"):
                return self._faults(links, secure) + self._last_faults
            if not suspects.isdisjoint(links.targets):
                doubtful = compress(links, map(suspects.__contains__, links.targets))
                return self._faults(doubtful, secure) + self._last_faults
        return self._last_faults

    def _faults(self, links: Iterable[tuple[Any, ...]], secure: bool) -> list[_LinkFault]:
        faults = []
        suspects = self._suspects
        url_of = self._site.url
        for target, text, rel, kind in links:
            if UNCHECKED in rel:
                continue
            verdict = self._verdict_on(target) if target in suspects else None
            if verdict and verdict[0] == "local_link" and _shows_its_host(verdict[1], text):
                verdict = "unchecked", verdict[1], "could not check: it is for the reader's machine"
            if kind in _WATCHED:
                if secure and kind in _EMBEDDED and url_of(target).startswith("http:"):
                    faults.append((target, "mixed_content", url_of(target), kind, text))
                if kind in NEVER_HTML and self._is_page[target]:
                    verdict = "broken", url_of(target), IS_HTML
                elif kind == "img" and target in self._large and not verdict:
                    faults.append((target, "large_image", url_of(target), self._size(target), text))
            if verdict and kind != ACTION and kind not in OTHER_VERSIONS:
                name, url, why = verdict
                detail = f"{kind}: {why}" if kind in ASSET_KINDS or kind == FORM else why
                faults.append((target, name, url, detail, text))
        return faults

    def _size(self, target: int) -> str:
        row = self._site.rows.get(target)
        size = row.size_bytes if row else self._site.check_responses[target][1]
        return f"it has {size:,} bytes"

    def _label_faults(self, page: MapRow, links: LinkList) -> Iterator[Finding]:
        """Yield the links that have no text, and those within the site that are nofollow."""
        site = self._site
        if links.may_lack_text():
            # A picture beside a link with text, to the same page, needs none.
            named = {link[0] for link in links if link[1]}
            for target, _, rel, kind in links:
                if kind == "a" and target not in named and UNCHECKED not in rel:
                    yield finding("link_without_text", site.url(target), "it has no text", page.url)
        if links.may_have_rel("nofollow"):
            for target, text, rel, _ in links:
                # It is right to keep robots from a login, an action or a sorted view.
                row = site.rows.get(target) if "nofollow" in rel.split() else None
                if row and site.is_indexable(row) and not row.asks_password:
                    yield finding("nofollow", row.url, "the link is nofollow", page.url, text)

    @cached_property
    def _is_page(self) -> memoryview:
        return self._site.marks(self._site.numbers_where("content"))

    def _verdict_on(self, target: int) -> tuple[str, str, str] | None:
        """Return the kind, URL and detail of the problem that links to a target have, if any."""
        if target not in self._verdicts:
            if len(self._verdicts) >= _MAX_CACHED_VERDICTS:
                self._verdicts.clear()
            found = self._miswritten.get(target) or _verdict(self._site, follow(self._site, target))
            self._verdicts[target] = (found[0], self._site.url(target), found[1]) if found else None
        return self._verdicts[target]

    def _fragments(self, page: MapRow) -> list[Finding]:
        found = []
        known = self._anchors
        for target, fragment, text in self._site.link_list(page.jumps):
            anchors = known[target] if target in known else self._anchors_at(target)
            if anchors is None or fragment in anchors or leads_somewhere(fragment, anchors):
                continue
            name = "".join(filter(str.isprintable, fragment.strip()))
            url = f"{self._site.url(target)}#{name}"
            reason = DROPPED_BY_REFRESH if self._drops_fragments(target) else NO_ANCHOR
            found.append(finding("fragment", url, reason + name, page.url, text))
        return found

    def _anchors_at(self, target: int) -> frozenset[str] | None:
        """Return the anchors of the page that a link ends at, or None if they cannot be known."""
        site = self._site
        destination = self._destinations.get(target)
        # A redirect that names a fragment of its own replaces the link's.
        is_unknown = destination is not None and (
            any(
                hop.detail or (hop.content and hop.seo.keeps_fragment is None)
                for hop in destination.hops
            )
            or destination.outcome == Outcome.BROKEN
            or wall_at(site, destination) is not None
        )
        if not is_unknown and self._drops_fragments(target):
            return frozenset()
        if destination and not is_unknown:  # Many URLs may redirect to one page.
            target = destination.end
            if target in self._anchors:
                return self._anchors[target]
        names = None if is_unknown else site.anchors(target)
        self._cached_anchors += len(names or ()) + 3
        if self._cached_anchors > _MAX_CACHED_ANCHORS:
            self._anchors.clear()
            self._cached_anchors = 0
        anchors = self._anchors[target] = None if names is None else frozenset(names)
        return anchors

    def _drops_fragments(self, target: int) -> bool:
        destination = self._destinations.get(target)
        hops = destination.hops if destination else ()
        return any(hop.content and hop.seo.keeps_fragment is False for hop in hops)


def _miswritten(site: MapContents) -> dict[int, tuple[str, str]]:
    """Return the kind and detail of each URL that is wrong as it is written, by its number."""
    found = {}
    for number, url in site.urls_where(_MAY_BE_MISWRITTEN):
        if is_local_file(url):
            found[number] = "local_link", "it names a file on its author's disk"
        elif has_mistyped_scheme(url):
            found[number] = "bad_scheme", f"{url.partition(':')[0]}: is neither http: nor https:"
        elif lacking := missing_recipient(url):
            found[number] = "empty_link", lacking
        elif is_local(url) and site.is_public and not _was_asked_for(site, number):
            found[number] = "local_link", "it leads to the visitor's own machine"
    return found


def _was_asked_for(site: MapContents, number: int) -> bool:
    """Return whether a local URL is the site's own, or on a host that the user has allowed."""
    if _is_ours(site, number):
        return True
    return number in site.checks and not (site.checks[number][1] or "").endswith(NOT_PUBLIC)


def _shows_its_host(url: str, text: str) -> bool:
    """Return whether a link's text is its address, as where a tutorial says what to open."""
    return is_local(url) and url.split("/")[2] in text


def _verdict(site: MapContents, destination: Destination) -> tuple[str, str] | None:
    """Return the kind and detail of the problem that a link with this destination has, if any."""
    redirects = f"redirects to {site.url(destination.end)}"
    detail = f"{redirects}: {destination.detail}" if destination.hops else destination.detail
    if destination.outcome == Outcome.BROKEN:
        end = site.rows.get(destination.end)
        goes_on = end and (end.redirect_to or end in destination.hops)
        return "redirect_loop" if goes_on or destination.detail == TOO_LONG else "broken", detail
    if _REFUSED_CERTIFICATE.match(destination.detail):
        return "certificate", detail
    if destination.detail.startswith(SEEMS_GONE):
        return "likely_broken", detail.replace(SEEMS_GONE, "")
    if destination.is_unread:
        if destination.detail.startswith("403") and _is_ours(site, destination.end):
            return "forbidden", detail
        return "unchecked", f"could not check: {detail}"
    if wall := wall_at(site, destination):
        return "unchecked", f"could not check: {wall}"
    if len(destination.hops) > 1:
        return "redirect_chain", f"{len(destination.hops)} {redirects}"
    if destination.hops:
        return "redirect", redirects
    final_url, is_permanent = site.check_ends.get(destination.end, (None, None))
    if is_permanent and not _is_ours(site, destination.end):
        return "redirect", f"redirects to {final_url}"
    return None


def _is_ours(site: MapContents, number: int) -> bool:
    """Return whether a URL is the site's own. Other sites may forbid robots and not visitors."""
    return number in site.rows or site.url(number).split("/")[2:3] == site.origin.split("/")[2:]
