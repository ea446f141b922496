"""Problems with a page itself."""

from collections.abc import Iterator

from webweft.pipelines.audit.duplicates import Duplicates, by_length
from webweft.pipelines.audit.kinds import DEEPEST, Finding, finding
from webweft.pipelines.items import DROPPED, Outcome
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted


class PageAudit:
    def __init__(self, site: MapContents, whole: bool) -> None:
        self._site, self._whole = site, whole
        self._depths = measures_of(StoredMap(site.store, site.run)).depths()
        self._duplicates = Duplicates()
        self._claims = Scratch("CREATE TABLE claims (target, merit, page)")

    def of_page(self, page: MapRow) -> list[Finding]:
        if page.number in self._site.refreshes or (page.detail and page.is_variant):
            return []
        found = []
        if page.noindex:
            found.append(finding("noindex", page.url, "it asks not to be indexed"))
        elif (target := self._site.canonical_of(page)) and target != page.number:
            self._claim(page, target)
        else:
            found = self._of_original(page)
        if (depth := self._depths[page.number]) > DEEPEST:
            found.append(finding("deep", page.url, f"{depth} clicks from the start"))
        return found

    def of_the_rest(self) -> Iterator[Finding]:
        self._claims.flush()
        for page, _ in self._claims.execute("SELECT page, min(merit) FROM claims GROUP BY target"):
            yield from self._of_original(self._site.rows[page])
        yield from self._duplicates.findings()
        yield from self._traps()
        if (
            self._whole and self._site.listings
        ):  # Otherwise a page that was not read may link to it.
            yield from self._orphans()

    def _claim(self, page: MapRow, target: int) -> None:
        """A preview or a mirror names the live site as canonical.

        Then, of the pages that name one URL, the one with its path stands for it, or else the
        shortest.
        """
        named, own = self._site.url(target).split("/", 3), page.url.split("/", 3)
        if named[:3] != own[:3] and not (
            (mapped := self._site.rows.get(target)) and mapped.content
        ):
            merit = f"{named[3:] != own[3:]:d}{by_length(page.url)}"
            self._claims.add("claims", (target, merit, page.number))

    def _of_original(self, page: MapRow) -> list[Finding]:
        """Of one that needs a title and text of its own: not noindex, and no copy of another."""
        found, url, traits = [], page.url, page.traits
        versions = self._site.versions_of(page, "hreflang") if page.resources else []
        translations = {target for target, language in versions if language != "x-default"}
        self._duplicates.add(page, traits.sketch, translations)
        if not page.title:
            found.append(finding("missing_title", url, "it has no title"))
        if not page.description:
            found.append(finding("missing_description", url, "it has no description"))
        if traits.word_count is not None and not traits.h1:
            found.append(finding("missing_h1", url, "it has no h1"))
        if count := traits.images_without_alt:
            detail = f"no alt on {counted(count, 'image')}"
            found.append(finding("missing_alt", url, detail, text=traits.first_without_alt))
        if fault := traits.json_ld_fault:
            found.append(finding("json_ld", url, f"its JSON-LD does not parse: {fault}"))
        return found

    def _traps(self) -> Iterator[Finding]:
        site, seen = self._site, set()
        for row in site.rows_where("detail GLOB 'trap: *'"):
            if row.detail and row.detail not in seen:
                seen.add(row.detail)
                finder = site.url(row.found_on) if row.found_on else None
                yield finding("trap", row.url, row.detail.removeprefix("trap: "), finder)

    def _orphans(self) -> Iterator[Finding]:
        site, left_out = self._site, f"detail GLOB 'excluded*' OR detail GLOB '{DROPPED}*'"
        if any(site.numbers_where(left_out)) or any(site.numbers_where(left_out, "checks")):
            return  # What the user left out may well link to them.
        closed = site.numbers_where(f"outcome IN ('{Outcome.UNREACHABLE}', '{Outcome.BLOCKED}')")
        unread = sum(1 for _ in closed)
        doubt = f", though {unread:,} of its URLs could not be read" if unread else ""
        detail = f"no link of the site leads to it{doubt}"
        for source, listed in site.listings.items():
            for page in (site.rows[number] for number in listed if self._is_unlinked(number)):
                if page.content and page.number not in site.refreshes:
                    yield finding("orphan", page.url, detail, site.url(source))

    def _is_unlinked(self, number: int) -> bool:
        return number < len(self._depths) and self._depths[number] < 0
