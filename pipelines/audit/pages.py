"""Problems with a page itself: what it lacks, its markup, its scripts and its place in the site."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.duplicates import Duplicates, by_length
from webweft.pipelines.audit.policy import Policy
from webweft.pipelines.audit.problems import Finding, finding
from webweft.pipelines.content import OTHER_VERSIONS, SeoFields
from webweft.pipelines.graph import measures_of
from webweft.pipelines.items import DROPPED, SCRIPT_FAILED, Outcome
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted

FEW_PAGES = 3  # It is not worth a remark that so few are left out.
_ERROR_PAGE = re.compile(r"/(?:[2-5]\d[\dx]|offline)(?:\.html?|/)?$")  # A host serves it unasked.
_NOT_LISTED = "so an exported sitemap leaves them out"
_NOT_CHECKED = f"{_NOT_LISTED}, and their titles and text are not checked"
_WHY_LEFT_OUT = {
    "noindex": f"are noindex, {_NOT_CHECKED}",
    "canonical": f"name another URL as canonical, {_NOT_CHECKED}",
    "elsewhere": f"name another site's URL as canonical, {_NOT_LISTED}",
}


class _Rule(NamedTuple):
    """A page has this kind of problem if a number of it is past the kind's threshold."""

    kind: str
    measure: Callable[[MapRow, SeoFields], int | None]
    detail: str
    noun: str
    is_minimum: bool = False


_RULES = (
    _Rule("long_title", lambda page, _: len(page.title or ""), "its title has {}", "character"),
    _Rule(
        "long_description",
        lambda page, _: len(page.description or ""),
        "its description has {}",
        "character",
    ),
    _Rule("multiple_titles", lambda _, seo: seo.titles, "it has {}", "title"),
    _Rule("multiple_h1", lambda _, seo: seo.h1_count, "it has {}", "h1 heading"),
    _Rule("duplicate_id", lambda _, seo: seo.duplicate_ids, "it repeats {}", "id"),
    _Rule("thin_page", lambda _, seo: seo.word_count, "it has {} of its own", "word", True),
)


class PageAudit:
    """Checks each page's metadata and depth, and then finds duplicates, traps and orphans.

    Call `check_page` for each page, and then `finish`.
    """

    def __init__(self, site: MapContents, whole: bool, policy: Policy) -> None:
        self._site = site
        self._whole = whole
        self._thresholds = policy.thresholds
        measures = measures_of(StoredMap(site.store, site.run))
        self._depths = measures.depths()
        self._has_no_inlinks = site.marks(measures.table["url"][measures.table["inlinks"] == 0])
        self._duplicates = Duplicates(policy)
        self._claims = Scratch("CREATE TABLE claims (target, merit, page)")
        self._page_count = 0
        self._left_out: Counter[str] = Counter()  # By a key of `_WHY_LEFT_OUT`.

    def check_page(self, page: MapRow) -> list[Finding]:
        if page.number in self._site.refreshes or (page.detail and page.is_variant):
            return []
        seo = page.seo
        found = [finding("empty_link", page.url, why, text=text) for why, text in seo.empty_links]
        if page.is_markdown:
            return found
        self._page_count += 1
        if page.noindex:
            self._left_out["noindex"] += 1
            found.append(finding("noindex", page.url, "it asks not to be indexed"))
        elif (target := self._site.canonical_of(page)) and target != page.number:
            self._claim(page, target)
        else:
            found += self._check_original(page, seo)
        if (depth := self._depths[page.number]) > self._thresholds["deep"]:
            found.append(finding("deep", page.url, f"{depth} clicks from the start"))
        return found

    def remarks(self) -> Iterator[str]:
        """Say so if one cause keeps most pages out of the checks, or out of a sitemap."""
        for reason, count in self._left_out.items():
            if count > max(FEW_PAGES, self._page_count / 2):
                yield f"{count:,} of {self._page_count:,} pages {_WHY_LEFT_OUT[reason]}."

    def finish(self) -> Iterator[Finding]:
        self._claims.flush()
        for page, _ in self._claims.execute("SELECT page, min(merit) FROM claims GROUP BY target"):
            row = self._site.rows[page]
            yield from self._check_original(row, row.seo)
        yield from self._duplicates.findings()
        yield from self._traps()
        # In a partial map, a page that was not read may link to what seems an orphan.
        if self._whole:
            yield from self._orphans()

    def _claim(self, page: MapRow, target: int) -> None:
        """Note a page whose canonical URL is on another site, as on a preview or a mirror.

        Of the pages that name one such URL, one is audited in its place: the one with the same
        path, or else the one with the shortest URL.
        """
        named, own = self._site.url(target).split("/", 3), page.url.split("/", 3)
        if named[:3] == own[:3]:
            # A folder's index under its other name is no page lost.
            if without_index(page.url) != without_index(self._site.url(target)):
                self._left_out["canonical"] += 1
            return
        self._left_out["elsewhere"] += 1
        mapped = self._site.rows.get(target)
        if not (mapped and mapped.content):
            merit = f"{named[3:] != own[3:]:d}{by_length(page.url)}"
            self._claims.add("claims", (target, merit, page.number))

    def _check_original(self, page: MapRow, seo: SeoFields) -> list[Finding]:
        """Check a page that needs its own title and text, being neither noindex nor a copy."""
        found = []
        url = page.url
        versions = self._site.translations_of(page)
        translations = {target for target, language, _ in versions if language != "x-default"}
        self._duplicates.add(page, seo, translations)
        if not page.title:
            found.append(finding("missing_title", url, "it has no title"))
        if not page.description:
            found.append(finding("missing_description", url, "it has no description"))
        if seo.word_count is not None and not seo.h1:
            found.append(finding("missing_h1", url, "it has no h1"))
        if count := seo.images_without_alt:
            detail = f"no alt on {counted(count, 'image')}"
            found.append(finding("missing_alt", url, detail, text=seo.first_without_alt))
        if fault := seo.json_ld_fault:
            found.append(finding("json_ld", url, f"its JSON-LD does not parse: {fault}"))
        for kind, measure, detail, noun, is_minimum in _RULES:
            number, threshold = measure(page, seo), self._thresholds[kind]
            if number is not None and (number < threshold if is_minimum else number > threshold):
                text = seo.first_duplicate_id if kind == "duplicate_id" else None
                found.append(finding(kind, url, detail.format(counted(number, noun)), text=text))
        return found

    def _traps(self) -> Iterator[Finding]:
        site = self._site
        seen = set()
        for row in site.rows_where("detail GLOB 'trap: *'"):
            if row.detail and row.detail not in seen:
                seen.add(row.detail)
                referrer = site.url(row.found_on) if row.found_on else None
                yield finding("trap", row.url, row.detail.removeprefix("trap: "), referrer)

    def _orphans(self) -> Iterator[Finding]:
        site = self._site
        left_out = f"detail GLOB 'excluded*' OR detail GLOB '{DROPPED}*'"
        if any(site.numbers_where(left_out)) or any(site.numbers_where(left_out, "checks")):
            return  # What the user left out may well link to them.
        closed = site.numbers_where(f"outcome IN ('{Outcome.UNREACHABLE}', '{Outcome.BLOCKED}')")
        unread = sum(1 for _ in closed)
        doubt = f", though {unread:,} of its URLs could not be read" if unread else ""
        detail = f"no link of the site leads to it{doubt}"
        is_listed = site.by_number()
        for source, listed in site.listings.items():
            for number in listed:
                # A sitemap may list a page under a URL that redirects to it.
                row = site.rows[number] if self._is_unreached(number) else None
                if row and row.outcome == Outcome.REDIRECT:
                    row = site.rows.get(row.redirect_to or 0)
                if row and row.content and self._is_unreached(row.number):
                    is_listed[row.number] = True
                    if row.number not in site.refreshes:
                        yield finding("orphan", row.url, detail, site.url(source))
        for page in site.rows_where("content AND found_on IS NULL"):
            if not is_listed[page.number] and self._is_stray_file(page):
                yield finding("orphan", page.url, detail)

    def _is_unreached(self, number: int) -> bool:
        return number < len(self._depths) and self._depths[number] < 0

    def _is_stray_file(self, page: MapRow) -> bool:
        """Return whether a file of a build is a page for visitors, to which nothing refers."""
        if not (self._has_no_inlinks[page.number] and self._is_unreached(page.number)):
            return False
        # A file with no title is a part of a page, or a token that proves who owns the site.
        if page.is_markdown or not page.title or _ERROR_PAGE.search(page.url):
            return False
        return self._site.is_indexable(page) and not self._is_resource[page.number]

    @cached_property
    def _is_resource(self) -> memoryview:
        """The URLs that a form, a `link` element or the like refers to."""
        site = self._site
        return site.marks(
            target
            for links in map(site.link_list, site.list_numbers("resources"))
            for target, _, _, kind in links
            if kind not in OTHER_VERSIONS
        )


def script_problems(site: MapContents, destinations: Destinations) -> Iterator[Finding]:
    """Yield the pages whose scripts fail, and those that only scripts link to."""
    for row in site.rows_where(f"detail GLOB '{SCRIPT_FAILED}*'"):
        yield finding("script_error", row.url, (row.detail or "").removeprefix(SCRIPT_FAILED))
    by_script = site.by_number()
    any_added = False
    for page, scripts in site.scripts.items():
        if scripts["errors"]:
            yield finding("script_error", site.url(page), "; ".join(scripts["errors"]))
        for end in set(map(destinations.end_of, scripts["links"])) - {page}:
            by_script[end] = any_added = True
    if not any_added:
        return
    for start in site.numbers_where("found_on IS NULL"):
        by_script[destinations.end_of(start)] = False
    for row in site.pages():
        added = site.scripts.get(row.number, {}).get("links", ())
        written = set(site.link_list(row.links).targets).difference(added)
        for end in set(map(destinations.end_of, written)) - {row.number}:
            by_script[end] = False
    for row in site.pages():
        if by_script[row.number] and not row.is_variant:
            yield finding("needs_script", row.url, "only links that scripts add lead to it")
