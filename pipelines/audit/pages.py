"""Problems with a page itself."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from webweft.pipelines.audit.kinds import DEEPEST, Finding, finding
from webweft.pipelines.content import Traits
from webweft.pipelines.items import DROPPED, Outcome
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index
from webweft.pipelines.wording import counted

if TYPE_CHECKING:
    from webweft.analysis.graph import Measures

NEARLY = "nearly the same as "


def page_problems(
    site: MapContents, measures: "Mapping[int, Measures]", whole: bool
) -> Iterator[Finding]:
    pages = [
        page for page in site.pages() if page.number not in site.refreshes and not page.is_variant
    ]
    originals = _originals(site, pages)
    for page in originals:
        if not page.title:
            yield finding("missing_title", page.url, "it has no title")
        if not page.description:
            yield finding("missing_description", page.url, "it has no description")
        yield from _markup(page.url, page.traits)
    yield from _duplicates(site, originals)
    for page in pages:
        if page.noindex:
            yield finding("noindex", page.url, "it asks not to be indexed")
        if (depth := measures[page.number].depth or 0) > DEEPEST:
            yield finding("deep", page.url, f"{depth} clicks from the start")
    yield from _traps(site)
    if whole:  # Otherwise a page that was not read may link to it.
        yield from _orphans(site, measures)


def _markup(url: str, traits: Traits) -> Iterator[Finding]:
    if traits.word_count is not None and not traits.h1:
        yield finding("missing_h1", url, "it has no h1")
    if count := traits.images_without_alt:
        detail = f"no alt on {counted(count, 'image')}"
        yield finding("missing_alt", url, detail, text=traits.first_without_alt)
    if traits.json_ld_fault:
        yield finding("json_ld", url, f"its JSON-LD does not parse: {traits.json_ld_fault}")


def _originals(site: MapContents, pages: list[MapRow]) -> list[MapRow]:
    """Those that need a title and text of their own: not noindex, and no copy of another.

    A preview or a mirror names the live site as canonical. Then, of the pages that name one URL,
    the one with its path stands for it, or else the shortest.
    """
    originals = [page for page in pages if site.is_indexable(page)]
    claims: dict[str, list[MapRow]] = {}
    for page in pages:
        if not page.noindex and (target := site.canonical_of(page)):
            url, mapped = site.url(target), site.rows.get(target)
            if _split(url)[0] != _split(page.url)[0] and not (mapped and mapped.content):
                claims.setdefault(url, []).append(page)
    for url, claimants in claims.items():
        twins = [page for page in claimants if _split(page.url)[1] == _split(url)[1]]
        originals.append(min(twins or claimants, key=_by_length))
    return originals


def _split(url: str) -> tuple[list[str], list[str]]:
    """Its origin, and the rest."""
    parts = url.split("/", 3)
    return parts[:3], parts[3:]


def _duplicates(site: MapContents, pages: list[MapRow]) -> Iterator[Finding]:
    from webweft.analysis.duplicates import near_duplicates

    copied = set()
    for copies in _alike(pages, "fingerprint"):
        # Every server gives a folder's index under both of its names.
        apart = list({without_index(page.url): page for page in reversed(copies)}.values())[::-1]
        for page in apart if len(apart) > 1 else ():
            copied.add(page.number)
            yield finding("duplicate_content", page.url, f"the same as {_others(page, apart)}")
    # Copies share their title and description as a matter of course, so one stands for them all.
    longest_first = sorted(pages, key=_by_length, reverse=True)
    distinct = list({page.fingerprint: page for page in longest_first}.values())
    distinct.sort(key=_by_length)
    for places in near_duplicates([page.traits.sketch for page in distinct]):
        group = [distinct[place] for place in places]
        for page in (page for page in group if page.number not in copied):
            detail = NEARLY + _others(page, group)
            yield finding("duplicate_content", page.url, detail)
    for part in ("title", "description"):
        for group in _alike(distinct, part):
            for page in group:
                detail = f"also on {_others(page, group)}"
                yield finding(f"duplicate_{part}", page.url, detail, text=getattr(page, part))


def _alike(pages: list[MapRow], part: str) -> Iterator[list[MapRow]]:
    groups: dict[str | None, list[MapRow]] = {}
    for page in pages:
        groups.setdefault(getattr(page, part), []).append(page)
    return (sorted(same, key=_by_length) for key, same in groups.items() if key and len(same) > 1)


def _by_length(page: MapRow) -> tuple[int, str]:
    return len(page.url), page.url


def _others(page: MapRow, group: list[MapRow]) -> str:
    other = group[page is group[0]]
    return other.url + (f" and {len(group) - 2:,} more" if len(group) > 2 else "")


def _traps(site: MapContents) -> Iterator[Finding]:
    seen = set()
    for row in site.rows.values():
        if row.detail and row.detail.startswith("trap: ") and row.detail not in seen:
            seen.add(row.detail)
            finder = site.url(row.found_on) if row.found_on else None
            yield finding("trap", row.url, row.detail.removeprefix("trap: "), finder)


def _orphans(site: MapContents, measures: "Mapping[int, Measures]") -> Iterator[Finding]:
    details = [row.detail for row in site.rows.values()] + [why for _, why in site.checks.values()]
    if any(detail.startswith(("excluded", DROPPED)) for detail in filter(None, details)):
        return  # What the user left out may well link to them.
    closed = (Outcome.UNREACHABLE, Outcome.BLOCKED)
    unread = sum(row.outcome in closed for row in site.rows.values())
    doubt = f", though {unread:,} of its URLs could not be read" if unread else ""
    for source, listed in site.listings.items():
        for page in filter(None, map(site.rows.get, listed)):
            is_page = page.content and page.number not in site.refreshes
            if is_page and measures[page.number].depth is None:
                detail = f"no link of the site leads to it{doubt}"
                yield finding("orphan", page.url, detail, site.url(source))
