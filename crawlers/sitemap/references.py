"""What a finished map refers to and does not hold: assets, other sites, and feeds."""

from array import array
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
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import IS_SAMPLE, MapContents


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
        self._whole_host = scope.whole_host
        self._is_a_folder = scope.folder != "/"
        self._db = Scratch(
            "CREATE TABLE spellings (url PRIMARY KEY ON CONFLICT REPLACE, spelled) WITHOUT ROWID",
            "CREATE TABLE feeds (url, title, found_on)",
        )
        self._db.executemany("INSERT INTO spellings VALUES (?, ?)", site.spellings())
        # Each has a byte for a URL's number.
        self._mapped = site.marks(site.numbers_where("1"))
        self._taken = bytearray(self._mapped)
        for number in site.numbers_where("1", "checks"):
            self._taken[number] = True
        self._read: set[int] = set()
        self._has_feeds = False

    def references(self) -> Iterator[Reference]:
        """Each URL to check, once. Take them all before writing to the store."""
        with self._site.reading():
            yield from self._resources()
            # A map of the whole host holds every link to it.
            if self._options.external or self._is_a_folder:
                yield from self._links()
            for row in self._site.rows_where("redirect_to"):
                yield from self.reference(row.redirect_to or 0, "a")

    def _resources(self) -> Iterator[Reference]:
        """A URL that stands in several roles is checked in the strictest."""
        site, taken, met = self._site, self._taken, self._site.by_number()
        wanted = (*OTHER_VERSIONS, *(ASSET_KINDS if self._options.assets else ()))
        roles = {kind: (1 << _strictness(kind), place) for place, kind in enumerate(wanted)}
        found = {bit: (array("I"), bytearray()) for bit, _ in sorted(roles.values())}
        for in_full in (True, False):
            for number in site.list_numbers("resources", f"content AND {IS_SAMPLE} != {in_full:d}"):
                links = site.link_list(number)
                self._has_feeds |= links.may_have("feed")
                for target, _, _, kind in links:
                    if kind not in roles or (taken[target] and kind != "stylesheet"):
                        continue
                    bit, place = roles[kind]
                    # What a variant loads by a query is made for it, and is one more of its kind.
                    if not met[target] & bit and (in_full or "?" not in site.url(target)):
                        met[target] |= bit
                        found[bit][0].append(target)
                        found[bit][1].append(place)
        for targets, places in found.values():
            for target, place in zip(targets, places, strict=True):
                yield from self.reference(target, wanted[place])

    def _links(self) -> Iterator[Reference]:
        site, passed = self._site, self._mapped
        for links in map(site.link_list, site.list_numbers("links", f"NOT {IS_SAMPLE}")):
            urls = {target: site.url(target) for target in links.targets if not passed[target]}
            for target, url in urls.items():
                is_wanted = self._options.external or url in self._whole_host
                passed[target] = not (is_wanted and url.startswith(WEB))
            for target, text, rel, kind in () if all(passed[t] for t in urls) else links:
                if not passed[target] and kind != ACTION:
                    passed[target] = True
                    yield from self.reference(target, kind, text, rel)

    def reference(
        self, number: int, kind: str, text: str = "", rel: str = "", spelled: str | None = None
    ) -> Iterator[Reference]:
        """The URL, unless it is not to be checked or has been."""
        if number >= len(self._taken):
            self._taken += bytes(number + 1 - len(self._taken))
        if self._taken[number] and kind != "stylesheet":
            return
        url = self._site.url(number)
        is_ours = url in self._whole_host
        # A stylesheet is read even if it is known, since it alone says what it refers to.
        is_to_read = kind == "stylesheet" and is_ours
        if number in self._read if is_to_read else self._taken[number]:
            return
        if is_to_read:
            self._read.add(number)
        self._taken[number] = True
        spelled = self._spelling(url) if spelled is None else spelled
        if not spelled or ((is_ours or self._options.external) and self.allows(url, text, rel)):
            yield Reference(url, spelled, kind, is_ours)

    def _spelling(self, url: str) -> str:
        found = self._db.execute("SELECT spelled FROM spellings WHERE url = ?", (url,)).fetchone()
        return str(found[0]) if found else url

    def allows(self, url: str, text: str = "", rel: str = "") -> bool:
        if not url.startswith(WEB) or self._options.excluding_rule(url):
            return False
        return not action_of(url, text, rel, self._signed_in)

    async def feeds(self, crawler: Crawler) -> Iterator[SiteFeed]:
        """Those that pages advertise. Whoever is given the list trusts it, so it is guarded now."""
        site, is_found, origins = self._site, self._site.by_number(), set()
        for page in site.rows_where(f"content AND NOT {IS_SAMPLE}") if self._has_feeds else ():
            for target, title in site.versions_of(page, "feed"):
                if not is_found[target] and (url := self._spelling(site.url(target))):
                    self._db.add("feeds", (url, title or page.title or "", page.url))
                    origins.add(origin_of(url))
                is_found[target] = True
        self._db.flush()
        allowed = set()
        for origin in origins:
            with suppress(AddressRefused):
                await judge_by_name(guard_of(crawler), origin)
                allowed.add(origin)
        feeds = map(SiteFeed._make, self._db.execute("SELECT * FROM feeds ORDER BY rowid"))
        return (feed for feed in feeds if origin_of(feed.url) in allowed)


def _strictness(kind: str) -> int:
    return (kind != "stylesheet") + (kind not in NEVER_HTML)
