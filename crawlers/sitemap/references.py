"""What a finished map refers to and does not hold: assets, other sites, and feeds."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from scrapy.crawler import Crawler

from webweft.crawlers.download.connections import judge_by_name
from webweft.crawlers.download.errors import AddressRefused
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.parsing.actions import action_of
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import WEB, origin_of
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.content import ACTION, ASSET_KINDS, NEVER_HTML, OTHER_VERSIONS
from webweft.pipelines.items import SiteFeed
from webweft.pipelines.store.sitemap.contents import MapContents


class Reference(NamedTuple):
    url: str
    request_url: str  # Empty if it is no valid URL.
    kind: str
    is_ours: bool


class References:
    def __init__(self, site: MapContents, scope: Scope, options: Options, signed_in: bool) -> None:
        self._site = site
        self._options = options
        self._signed_in = signed_in
        self._spellings = site.spellings()
        self._whole_host = scope.whole_host
        self._is_a_folder = scope.folder != "/"
        self._taken = {row.url for row in site.rows.values()}
        self._taken.update(map(site.url, site.checks))
        self._read: set[str] = set()

    def references(self) -> Iterator[Reference]:
        """Each URL to check, once."""
        site, options = self._site, self._options
        kinds = (*OTHER_VERSIONS, *(ASSET_KINDS if options.assets else ()))
        pages = [page for page in site.pages() if not page.is_sample]
        in_full = {page.resources for page in pages}
        resources = {
            (target, kind): None
            for number, links in (
                (n, site.link_list(n)) for n in {p.resources for p in site.pages()}
            )
            for target, _, _, kind in links
            # What a variant loads by a query is made for it, and is one more of its kind.
            if kind in kinds and (number in in_full or "?" not in site.url(target))
        }
        # A URL that stands in several roles is checked in the strictest.
        for target, kind in sorted(resources, key=lambda pair: _strictness(pair[1])):
            yield from self.reference(site.url(target), kind)
        passed = set(site.rows)
        # A map of the whole host holds every link to it.
        has_outside = options.external or self._is_a_folder
        for number in dict.fromkeys(page.links for page in pages) if has_outside else ():
            links = site.link_list(number)
            urls = {target: site.url(target) for target in set(links.targets) - passed}
            wanted = {t for t, url in urls.items() if options.external or url in self._whole_host}
            passed.update(urls.keys() - wanted)
            for target, text, rel, kind in links if wanted else ():
                if target in wanted and kind != ACTION and urls[target].startswith(WEB):
                    passed.add(target)
                    yield from self.reference(urls[target], kind, text, rel)
        for row in site.rows.values():
            if row.redirect_to:
                yield from self.reference(site.url(row.redirect_to), "a")

    def reference(
        self, url: str, kind: str, text: str = "", rel: str = "", spelled: str | None = None
    ) -> Iterator[Reference]:
        """The URL, unless it is not to be checked or has been."""
        spelled = self._spellings.get(url, url) if spelled is None else spelled
        is_ours = url in self._whole_host
        # A stylesheet is read even if it is known, since it alone says what it refers to.
        done = self._read if kind == "stylesheet" and is_ours else self._taken
        if url in done:
            return
        done.add(url)
        self._taken.add(url)
        if not spelled or ((is_ours or self._options.external) and self.allows(url, text, rel)):
            yield Reference(url, spelled, kind, is_ours)

    def allows(self, url: str, text: str = "", rel: str = "") -> bool:
        if not url.startswith(WEB) or self._options.excluding_rule(url):
            return False
        return not action_of(url, text, rel, self._signed_in)

    async def feeds(self, crawler: Crawler) -> list[SiteFeed]:
        """Those that pages advertise. Whoever is given the list trusts it, so it is guarded now."""
        site, found = self._site, {}
        for page in site.pages():
            for target, title, _, kind in site.link_list(page.resources):
                if kind == "feed" and not page.is_sample and target not in found:
                    url = site.url(target)
                    found[target] = SiteFeed(
                        self._spellings.get(url, url), title or page.title or "", page.url
                    )
        feeds = [feed for feed in found.values() if feed.url]
        allowed = set()
        for origin in {origin_of(feed.url) for feed in feeds}:
            with suppress(AddressRefused):
                await judge_by_name(guard_of(crawler), origin)
                allowed.add(origin)
        return [feed for feed in feeds if origin_of(feed.url) in allowed]


def _strictness(kind: str) -> tuple[bool, bool]:
    return kind != "stylesheet", kind not in NEVER_HTML
