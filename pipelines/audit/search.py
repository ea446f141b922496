"""Faults in what a site tells search engines: canonical links, hreflang and XML sitemaps."""

import re
from collections.abc import Iterator
from itertools import takewhile

from webweft.pipelines.audit.destinations import Destination, Destinations
from webweft.pipelines.audit.problems import Finding, finding
from webweft.pipelines.items import SITEMAP_FAULT, Outcome
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index

# The languages that `hreflang` may name: ISO 639-1, and a few of the web's that it lacks.
_LANGUAGES = """
    aa ab ae af ak am an ar as av ay az ba be bg bh bi bm bn bo br bs ca ce ch co cr cs cu cv cy da
    de dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz
    ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln
    lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi
    pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti
    tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu ceb ckb fil haw iw yue
"""
# The regions that it may name: ISO 3166-1, and Kosovo.
_REGIONS = """
    ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs
    bt bv bw by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee
    eg eh er es et fi fj fk fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm
    hn hr ht hu id ie il im in io iq ir is it je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc
    li lk lr ls lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw mx my mz na
    nc ne nf ng ni nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw
    sa sb sc sd se sg sh si sj sk sl sm sn so sr ss st sv sx sy sz tc td tf tg th tj tk tl tm tn to
    tr tt tv tw tz ua ug um us uy uz va vc ve vg vi vn vu wf ws ye yt za zm zw xk
"""
_CODE = (
    rf"x-default|(?:{'|'.join(_LANGUAGES.split())})(?:-[a-z]{{4}})?"
    rf"(?:-(?:{'|'.join(_REGIONS.split())}))?"
)


class SearchAudit:
    """Checks canonical links, hreflang and sitemaps. Call `check_page` for each, then `finish`."""

    def __init__(self, site: MapContents, destinations: Destinations) -> None:
        self._site = site
        self._destinations = destinations
        # On a staging site every page is noindex, and that is no fault of the links between them.
        self._is_staging = bool(site.first_page and site.first_page.noindex)
        self._fits_sitemap = site.by_number()
        self._in_no_canonical_loop = site.by_number()

    def check_page(self, page: MapRow) -> list[Finding]:
        if self._site.listings:
            self._fits_sitemap[page.number] = not self._unfit_for_sitemap(page)
        if page.is_variant:
            return []
        found = list(self._canonical(page)) if page.resources else []
        return [*found, *self._hreflang(page)]

    def finish(self) -> Iterator[Finding]:
        site = self._site
        faulty = set(site.numbers_where(f"detail GLOB '{SITEMAP_FAULT}*'", "checks"))
        named = {
            n: source for source, urls in site.listings.items() for n in faulty.intersection(urls)
        }
        for number in faulty:
            outcome, detail = site.checks[number]
            # The response at /sitemap.xml need not be a sitemap, unless something says that it is.
            if detail and (number in named or outcome == Outcome.FILE):
                index = site.url(named[number]) if number in named else None
                yield finding(
                    "sitemap", site.url(number), detail.removeprefix(SITEMAP_FAULT), index
                )
        for source, listed in site.listings.items():
            for row in (
                site.rows.get(number) for number in listed if not self._fits_sitemap[number]
            ):
                if row and (fault := self._unfit_for_sitemap(row)):
                    yield finding(
                        "sitemap", row.url, f"it is listed, but {fault}", site.url(source)
                    )

    def _canonical(self, page: MapRow) -> Iterator[Finding]:
        site = self._site
        targets = list(dict.fromkeys(t for t, _ in site.versions_of(page, "canonical")))
        for target in targets:
            row = page if target == page.number else site.rows.get(target)
            fault = _why_not_there(self._destinations.get(target))
            if not fault and row and row.content and row is not page:
                if self._leads_back(row, page, is_first=target == targets[0]):
                    fault = "canonical links lead from it back to this page"
                elif row.noindex and not self._is_staging:
                    fault = "it is noindex"
                elif onward := self._other_canonical(row):
                    fault = f"it names {onward} as canonical in its turn"
            if row and row.outcome == Outcome.BLOCKED:
                fault = "robots.txt blocks it"
            if not fault and target != targets[0]:
                fault = f"the page also names {site.url(targets[0])} as canonical"
            if fault:
                yield finding("canonical", site.url(target), fault, page.url)

    def _other_canonical(self, page: MapRow) -> str | None:
        """Return the URL that a page names as canonical, if that is another URL of the map."""
        named = self._site.canonical_of(page)
        row = self._site.rows.get(named) if named and named != page.number else None
        return row.url if row else None

    def _leads_back(self, row: MapRow | None, page: MapRow, is_first: bool) -> bool:
        """Return whether following canonical links from `row` leads to `page`."""
        passed: dict[int, None] = {}
        while row and row.content and row.number not in passed:
            if row.number == page.number:
                return True
            if is_first and self._in_no_canonical_loop[row.number]:
                break
            passed[row.number] = None
            onward = self._site.canonical_of(row)
            row = self._site.rows.get(onward) if onward and onward != row.number else None
        for number in takewhile(lambda number: not row or number != row.number, passed):
            self._in_no_canonical_loop[number] = 1
        return False

    def _hreflang(self, page: MapRow) -> Iterator[Finding]:
        site, destinations = self._site, self._destinations
        links = site.translations_of(page)
        if links and self._lacks_itself(page, [target for target, _, _ in links]):
            yield finding(
                "hreflang", page.url, "its set has no link to the page itself", links[0][2]
            )
        for target, language, source in links:
            if self._is_named_by_its_page(target):
                target = destinations.end_of(target)
            row = page if target == page.number else site.rows.get(target)
            faults = [_why_not_there(destinations.get(target))]
            if row and row.noindex and not page.noindex:
                faults.append("it is noindex")
            if not _is_language(language):
                faults.append(f"{language!r} is no language code, as en or de-AT is")
            is_other_page = row is not page and not faults[0]
            if row and row.content and is_other_page and not self._links_back(row, page):
                this = "this page" if source == page.url else page.url
                faults.append(f"it has no hreflang link back to {this}")
            for fault in filter(None, faults):
                yield finding("hreflang", site.url(target), fault, source, language)

    def _lacks_itself(self, page: MapRow, targets: list[int]) -> bool:
        """Return whether a page that is to be indexed is missing from its own set of versions."""
        site = self._site
        if not site.is_indexable(page) or self._links_back(page, page):
            return False
        urls = [site.url(target) for target in targets]
        if page.url.partition("?")[0] in urls:
            return False
        # A preview's links name the live site, whose URLs cannot be told from others.
        return site.is_public or any(url.startswith(f"{site.origin}/") for url in urls)

    def _is_named_by_its_page(self, number: int) -> bool:
        """Return whether a URL redirects to a page whose canonical link names it.

        That is one mistake, such as a missing final slash, and it is reported as `canonical`.
        """
        destination = self._destinations.get(number)
        end = self._site.rows.get(destination.end) if destination and destination.hops else None
        return bool(end and self._site.named_canonical(end) == number)

    def _links_back(self, other: MapRow, page: MapRow) -> bool:
        site = self._site
        ends = [self._destinations.end_of(back) for back, _, _ in site.translations_of(other)]
        return (
            page.number in ends
            # A copy has the links of its original, to which they return.
            or site.canonical_of(page) not in (None, page.number)
            or without_index(page.url) in map(without_index, map(site.url, ends))
        )

    def _unfit_for_sitemap(self, row: MapRow) -> str | None:
        if row.outcome == Outcome.BLOCKED:
            return "robots.txt blocks it"
        destination = self._destinations.get(row.number)
        if destination and destination.hops and destination.outcome != Outcome.BROKEN:
            if self._is_named_by_its_page(row.number):
                return None
            return f"redirects to {self._site.url(destination.end)}"
        if row.noindex and not self._is_staging:
            return "is noindex"
        other = self._other_canonical(row)
        return f"names {other} as canonical" if other else None


def _why_not_there(destination: Destination | None) -> str | None:
    if not destination:
        return None
    if destination.hops or destination.outcome == Outcome.REDIRECT:
        return "it redirects"
    return destination.detail if destination.outcome == Outcome.BROKEN else None


def _is_language(code: str) -> bool:
    """Return whether a code is valid in hreflang: a language, and perhaps a script and a region.

    Google's documentation rules out regions that are numbers, such as that of es-419.

    >>> [_is_language(code) for code in ("de", "zh-Hant-TW", "x-default", "en-UK", "en_US", "jp")]
    [True, True, True, False, False, False]
    """
    return bool(re.fullmatch(_CODE, code.lower()))
