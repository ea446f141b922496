"""Find the URLs that a finished map refers to and does not hold: assets and external links."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from scrapy.crawler import Crawler

from webweft.crawlers.download.connections import check_host_name
from webweft.crawlers.download.errors import (
    AddressRefused,
)
from webweft.crawlers.download.guard import guard_of
from webweft.crawlers.parsing.actions import action_of
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import WEB, origin_of
from webweft.crawlers.sitemap.options import Options
from webweft.pipelines.addresses import is_served_by_host
from webweft.pipelines.content import ACTION, ASSET_KINDS, NEVER_HTML, OTHER_VERSIONS, UNCHECKED
from webweft.pipelines.items import SiteFeed
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import IS_SAMPLE, MapContents


class Reference(NamedTuple):
    """A URL to check, with the kind of link or resource that refers to it."""

    url: str
    request_url: str  # Empty if the URL is invalid.
    kind: str
    is_ours: bool


class References:
    """Finds the URLs to check in a stored map, each once."""

    def __init__(self, site: MapContents, scope: Scope, options: Options, signed_in: bool) -> None:
        self._site = site
        self._options = options
        self._signed_in = signed_in
        self._whole_host = scope.whole_host
        self._is_a_folder = scope.folder != "/"
        self._db = Scratch(
            "CREATE TABLE spellings (url PRIMARY KEY ON CONFLICT REPLACE, spelled) WITHOUT ROWID",
            "CREATE TABLE feeds (url, title, found_on)",
            "CREATE TABLE fragments (url, name, PRIMARY KEY (url, name) ON CONFLICT IGNORE)",
        )
        self._db.executemany("INSERT INTO spellings VALUES (?, ?)", site.spellings())
        # These two sets have a byte for each URL, indexed by its number in the store.
        self._mapped = site.marks(site.numbers_where("1"))
        self._claimed = bytearray(self._mapped)
        for number in site.numbers_where("1", "checks"):
            self._claimed[number] = True
        self._stylesheets_read: set[int] = set()
        self._has_feeds = False

    def references(self) -> Iterator[Reference]:
        """Yield each URL to check. Exhaust this before writing to the store."""
        with self._site.read_transaction():
            yield from self._resources()
            # A map of the whole host holds every link to it.
            if self._options.external or self._is_a_folder:
                yield from self._links()
            if self._options.external:
                self._note_fragments()
            for row in self._site.rows_where("redirect_to"):
                yield from self.claim(row.redirect_to or 0, "a")

    def _resources(self) -> Iterator[Reference]:
        """Yield what pages load. A URL of several kinds is checked as the strictest of them."""
        site = self._site
        kinds = list(OTHER_VERSIONS)
        if self._options.assets:
            kinds += ASSET_KINDS
        # A large site has millions, so they are kept in arrays. Each strictness has a bit in
        # `seen`, and a list of URL numbers with the indexes of their kinds.
        roles = {kind: (1 << _strictness(kind), index) for index, kind in enumerate(kinds)}
        found = {bit: (array("I"), bytearray()) for bit, _ in sorted(roles.values())}
        seen = site.by_number()
        for is_sample in (False, True):
            for number in site.list_numbers(
                "resources", f"content AND {IS_SAMPLE} = {is_sample:d}"
            ):
                links = site.link_list(number)
                self._has_feeds |= links.may_have("feed")
                for target, _, _, kind in links:
                    if kind not in roles or (self._claimed[target] and kind != "stylesheet"):
                        continue
                    bit, index = roles[kind]
                    # What a sampled variant loads by a query is one more variant.
                    if seen[target] & bit or (is_sample and "?" in site.url(target)):
                        continue
                    seen[target] |= bit
                    targets, indexes = found[bit]
                    targets.append(target)
                    indexes.append(index)
        for targets, indexes in found.values():
            for target, index in zip(targets, indexes, strict=True):
                yield from self.claim(target, kinds[index])

    def _links(self) -> Iterator[Reference]:
        """Yield the links that lead out of the map, to its own host or with `external` to any."""
        site = self._site
        done = self._mapped
        for links in map(site.link_list, site.list_numbers("links", f"NOT {IS_SAMPLE}")):
            urls = {target: site.url(target) for target in links.targets if not done[target]}
            for target, url in urls.items():
                is_wanted = self._options.external or url in self._whole_host
                done[target] = not (is_wanted and url.startswith(WEB))
            if all(done[target] for target in urls):
                continue  # This saves decoding the links' texts.
            for target, text, rel, kind in links:
                if not done[target] and kind != ACTION and UNCHECKED not in rel:
                    done[target] = True
                    yield from self.claim(target, kind, text, rel)

    def _note_fragments(self) -> None:
        site = self._site
        is_mapped = site.marks(site.numbers_where("1"))
        for links in map(site.link_list, site.list_numbers("jumps", f"NOT {IS_SAMPLE}")):
            if not all(map(is_mapped.__getitem__, links.targets)):
                for target, fragment, _ in links:
                    if fragment and not is_mapped[target]:
                        self._db.add("fragments", (site.url(target), fragment))
        self._db.flush()

    def fragments_of(self, url: str) -> list[str]:
        """Return the fragments with which pages link to a URL of another site."""
        rows = self._db.execute("SELECT name FROM fragments WHERE url = ?", (url,))
        return [name for [name] in rows]

    def claim(
        self, number: int, kind: str, text: str = "", rel: str = "", request_url: str | None = None
    ) -> Iterator[Reference]:
        """Yield the reference to a stored URL, unless it is claimed already or is left out."""
        if number >= len(self._claimed):
            self._claimed += bytes(number + 1 - len(self._claimed))
        if self._claimed[number] and kind != "stylesheet":
            return
        url = self._site.url(number)
        is_ours = url in self._whole_host
        # A stylesheet is read even if it is known, since it alone says what it refers to.
        if kind == "stylesheet" and is_ours:
            if number in self._stylesheets_read:
                return
            self._stylesheets_read.add(number)
        elif self._claimed[number]:
            return
        self._claimed[number] = True
        if request_url is None:
            request_url = self._request_url_of(url)
        is_wanted = is_ours or self._options.external
        if not request_url or (is_wanted and self.allows(url, text, rel)):
            yield Reference(url, request_url, kind, is_ours)

    def _request_url_of(self, url: str) -> str:
        found = self._db.execute("SELECT spelled FROM spellings WHERE url = ?", (url,)).fetchone()
        return str(found[0]) if found else url

    def allows(self, url: str, text: str = "", rel: str = "") -> bool:
        """Return whether a URL may be requested: it is on the web, not excluded, and no action."""
        if not url.startswith(WEB) or self._options.excluding_rule(url) or is_served_by_host(url):
            return False
        return not action_of(url, text, rel, self._signed_in)

    async def feeds(self, crawler: Crawler) -> Iterator[SiteFeed]:
        """Return the feeds that pages advertise.

        Whoever is given the list will trust it, so addresses that the guard refuses are left out.
        """
        if not self._has_feeds:
            return iter(())
        site = self._site
        seen = site.by_number()
        origins = set()
        for page in site.rows_where(f"content AND NOT {IS_SAMPLE}"):
            for target, title in site.versions_of(page, "feed"):
                if not seen[target] and (url := self._request_url_of(site.url(target))):
                    self._db.add("feeds", (url, title or page.title or "", page.url))
                    origins.add(origin_of(url))
                seen[target] = True
        self._db.flush()
        allowed = set()
        for origin in origins:
            with suppress(AddressRefused):
                await check_host_name(guard_of(crawler), origin)
                allowed.add(origin)
        feeds = map(SiteFeed._make, self._db.execute("SELECT * FROM feeds ORDER BY rowid"))
        return (feed for feed in feeds if origin_of(feed.url) in allowed)


def _strictness(kind: str) -> int:
    """Rank a kind of resource by how strictly it is checked, where 0 is the strictest."""
    if kind == "stylesheet":
        return 0
    return 1 if kind in NEVER_HTML else 2
