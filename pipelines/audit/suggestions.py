"""What a link that fails was probably meant to be. A wrong guess is worse than none."""

from collections import defaultdict
from functools import cached_property
from urllib.parse import quote, unquote

from webweft.analysis.names import Paths, anchor_meant, anchor_replacing, only, words_of
from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.kinds import Finding
from webweft.pipelines.audit.links import NO_ANCHOR
from webweft.pipelines.content import NEVER_HTML
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.runs import run_numbered, runs_before
from webweft.pipelines.store.sitemap.contents import LinkList, MapContents, MapRow, without_index
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap

MOST_MAPS = 10
MOST_GUESSES = 5000  # Each compares a name with all the others.
WELL_LINKED = 3  # Pages. So many would not make one typo, unless a template did.
_THERE = (Outcome.PAGE, Outcome.FILE)
_OF_A_TARGET = ("broken", "redirect", "redirect_chain", "canonical", "hreflang", "sitemap")


def with_suggestions(site: MapContents, problems: list[Finding]) -> list[Finding]:
    places: defaultdict[str, list[Finding]] = defaultdict(list)
    for problem in problems:
        if _has_target(problem):
            places[problem.url].append(problem)
    guesser = _Guesser(site, places)
    meant = {url: guesser.meant_by(url) for url in places}
    return [
        problem._replace(suggestion=meant[problem.url]) if _has_target(problem) else problem
        for problem in problems
    ]


def _has_target(problem: Finding) -> bool:
    return problem.kind in (*_OF_A_TARGET, "fragment") and not problem.suggestion


class _Guesser:
    def __init__(self, site: MapContents, places: dict[str, list[Finding]]) -> None:
        self._site, self._places = site, places
        self._destinations = Destinations(site)
        self._addresses = [_address_and_fragment(each[0]) for each in places.values()]
        self._guesses = 0

    def meant_by(self, url: str) -> str | None:
        address, fragment = _address_and_fragment(self._places[url][0])
        if not url.startswith(("http://", "https://")):
            return None
        if not (number := self._site.store.number_of(address)):
            return None
        if fragment is not None:
            return self._anchor(number, fragment, self._texts(url))
        if not (way := self._destinations.get(number)):
            return None
        if way.outcome == Outcome.BROKEN:
            self._guesses += 1
            return self._page(number, url) if self._guesses <= MOST_GUESSES else None
        return self._site.url(way.end) if way.hops and way.outcome != Outcome.UNREACHABLE else None

    def _page(self, number: int, url: str) -> str | None:
        seen_in, was = self._last_seen(number)
        if seen_in and was and was.content:
            # It did exist, so it is no typo, and nothing that stood beside it has replaced it.
            old = {page.number for page in seen_in.pages()}
            new = [page for page in self._site.pages() if page.number not in old]
            return self._with_content_of(was, seen_in, new)
        found = self._paths.meant_by(url, self._texts(url))
        if not found or (seen_in and self._is_there(seen_in, self._there[found.url])):
            return None
        page = self._site.rows.get(self._there[found.url])
        if page and page.content and any(map(_loads, self._places[url])):
            return None
        if found.how == "spelling" or not (page and page.content):
            return found.url
        return found.url if self._fits(page, url, number, found.how == "typo") else None

    def _fits(self, page: MapRow, url: str, number: int, is_typo: bool) -> bool:
        """Whether the links to a URL, which may be of a deleted page, suit one of a like name."""
        site, places = self._site, self._places[url]
        if fragments := self._fragments_wanted.get(number):
            return 2 * len(fragments.intersection(site.anchors(page))) > len(fragments)
        texts = {place.text for place in places}
        own = self._texts_of_links_to(page.number)
        if not own or not texts.isdisjoint(own):
            return True
        heading = set(words_of(f"{page.title or ''} {page.traits.h1 or ''}"))
        if any(words and heading.issuperset(words) for words in map(words_of, self._texts(url))):
            return True
        pages = {without_index(place.found_on or "") for place in places}
        return len(pages) < WELL_LINKED or (is_typo and len(texts) == 1)

    def _with_content_of(self, was: MapRow, then: MapContents, new: list[MapRow]) -> str | None:
        from webweft.analysis.duplicates import ALIKE, resemblance

        alike = [row for row in new if row.fingerprint == was.fingerprint]
        if not alike and (sketch := was.traits.sketch):
            alike = [row for row in new if resemblance(sketch, row.traits.sketch) >= ALIKE]
        if len(alike) != 1 and was.title:
            alike = [row for row in alike or new if row.title == was.title]
            alike *= len({without_index(p.url) for p in then.pages() if p.title == was.title}) == 1
        return only({without_index(row.url): row.url for row in alike}.values())

    def _anchor(self, number: int, name: str, texts: list[str]) -> str | None:
        site = self._site
        page = site.rows[self._destinations.end_of(number)]
        anchors = site.anchors(page)
        then, was = self._last_seen(page.number)
        before = then.anchors(was) if then and was and was.content else []
        if name in before:
            found = anchor_replacing(name, before, anchors)
        else:
            found = anchor_meant(name, anchors, texts, self._fragments_wanted[page.number])
        if found is None and (other := self._page_with_anchor(name, page)):
            page, found = other, name
        if found is None:
            return None
        return f"{page.url}#{quote(found, safe='''/?:@!$&'()*+,;=[]''')}"

    def _page_with_anchor(self, name: str, left: MapRow) -> MapRow | None:
        """A section that moved. A short name may well mean something else there."""
        then, _ = self._last_seen(left.number)
        has_left = then and self._had(then, left, name)
        if not has_left and sum(map(str.isalpha, words_of(name))) < 3:
            return None
        page = only({without_index(p.url): p for p in self._anchored.get(name, ())}.values())
        return None if then and has_left and page and self._had(then, page, name) else page

    def _had(self, then: MapContents, page: MapRow, anchor: str) -> bool:
        was = then.rows.get(page.number)
        return bool(was and was.content and anchor in then.anchors(was))

    def _texts(self, url: str) -> list[str]:
        return [place.text for place in self._places[url] if place.text]

    def _texts_of_links_to(self, number: int) -> set[str]:
        lists = [links for links in self._link_lists if number in links.targets][:20]
        return {link[1] for links in lists for link in links if link[0] == number}

    def _last_seen(self, number: int) -> tuple[MapContents | None, MapRow | None]:
        site = next((each for each in self._earlier if self._is_there(each, number)), None)
        return site, site.rows.get(number) if site else None

    def _is_there(self, site: MapContents, number: int) -> bool:
        query = (
            "SELECT outcome FROM pages WHERE run = ?1 AND url = ?2"
            " UNION ALL SELECT outcome FROM checks WHERE run = ?1 AND url = ?2"
        )
        return any(found in _THERE for [found] in site.store.db.execute(query, (site.run, number)))

    @cached_property
    def _earlier(self) -> list[MapContents]:
        store = self._site.store
        runs = runs_before(store, run_numbered(store, self._site.run))[-MOST_MAPS:]
        return [MapContents(store, run.id) for run in reversed(runs)]

    @cached_property
    def _there(self) -> dict[str, int]:
        site = self._site
        numbers = [n for n, row in site.rows.items() if row.outcome in _THERE and not row.is_sample]
        numbers += [n for n, (outcome, _) in site.checks.items() if outcome == Outcome.FILE]
        return {site.url(n): n for n in numbers if n not in site.refreshes}

    @cached_property
    def _paths(self) -> Paths:
        site = self._site
        measures = measures_of(StoredMap(site.store, site.run))
        pages = [page for page in list(site.pages())[1:] if page.url in self._there]
        return Paths(self._there, [page.url for page in pages if not measures[page.number].inlinks])

    @cached_property
    def _link_lists(self) -> list[LinkList]:
        return list(map(self._site.link_list, {page.links for page in self._site.pages()}))

    @cached_property
    def _fragments_wanted(self) -> defaultdict[int, set[str]]:
        """What links name in each URL that has a problem."""
        site, wanted = self._site, defaultdict(set)
        numbers = {site.store.number_of(address) for address, _ in self._addresses}
        for links in map(site.link_list, {page.jumps for page in site.pages()}):
            for target, fragment, _ in () if numbers.isdisjoint(links.targets) else links:
                if fragment and target in numbers:
                    wanted[target].add(unquote(fragment))
        return wanted

    @cached_property
    def _anchored(self) -> dict[str, list[MapRow]]:
        """The pages that have each missing anchor."""
        names = {name for _, name in self._addresses if name}
        pages: dict[str, list[MapRow]] = {}
        for page in self._site.pages():
            for name in names.intersection(self._site.anchors(page)):
                pages.setdefault(name, []).append(page)
        return pages


def _address_and_fragment(problem: Finding) -> tuple[str, str | None]:
    """The address may have a "#" of its own, if it is an app's route."""
    if problem.kind != "fragment":
        return problem.url, None
    name = problem.detail.removeprefix(NO_ANCHOR)
    return problem.url.removesuffix(f"#{name}"), unquote(name)


def _loads(problem: Finding) -> bool:
    return problem.detail.partition(": ")[0] in NEVER_HTML
