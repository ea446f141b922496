"""Suggesting what a broken link was meant to be. A wrong guess is worse than none."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

from webweft.analysis.names import Anchors, Guess, Paths, Renames, only, words_of
from webweft.pipelines.addresses import with_fragment
from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.links import DROPPED_BY_REFRESH, NO_ANCHOR
from webweft.pipelines.audit.problems import OF_A_TARGET, Finding, Problems
from webweft.pipelines.content import NEVER_HTML
from webweft.pipelines.graph import measures_of
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.runs import run_numbered, runs_before
from webweft.pipelines.store.scratch import Scratch, no_room
from webweft.pipelines.store.sitemap.contents import IS_SAMPLE, MapContents, MapRow, without_index
from webweft.pipelines.store.sitemap.reader import StoredMap

MOST_COMPARISONS = 500_000  # Comparisons of texts, shared equally among the pages that are gone.
_MAX_CANDIDATES = 20  # This many URLs cannot all be names of one page.

MAX_EARLIER_MAPS = 10  # How many earlier runs are searched for a page that is gone.
MAX_GUESSES = 5000
MAX_LINK_LISTS = 20  # How many link lists are read to learn what links call a page.
MAX_CACHED_PAGES = 64  # How many pages' anchors are cached.
WELL_LINKED = 3  # This many pages would not make the same typo, unless a template did.
_THERE = (Outcome.PAGE, Outcome.FILE)
_SEVERAL = -1


def suggestions(
    site: MapContents, problems: Problems, wanted: Problems
) -> Iterator[tuple[str, str | None]]:
    """Yield the URL of each `wanted` problem, with the URL that was probably meant."""
    if any(wanted.of(OF_A_TARGET)):
        yield from _Guesser(site, problems, wanted).guesses()


class _Target(NamedTuple):
    url: str
    number: int  # The store's number for the URL without its fragment, or 0.
    fragment: str | None


class _LinkSummary(NamedTuple):
    """What the links to one URL have in common."""

    texts: set[str | None]
    are_many: bool
    any_loads: bool  # One of them loads the URL, as an image or a script does.

    @property
    def words(self) -> list[str]:
        return list(filter(None, self.texts))


class _Guesser:
    """Makes all of a run's guesses together, so that each index of the map is built once."""

    def __init__(self, site: MapContents, problems: Problems, wanted: Problems) -> None:
        self._site = site
        self._problems = problems
        self._wanted = wanted
        self._destinations = Destinations(site)
        self._broken: dict[str, int] = {}
        self._guessed: set[int] = set()
        self._anchors_of = lru_cache(MAX_CACHED_PAGES)(_anchors_of)

    def guesses(self) -> Iterator[tuple[str, str | None]]:
        fragments: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)  # By page.
        for url, number, fragment in self._targets():
            if not number or not url.startswith(("http://", "https://")):
                continue
            if fragment is not None:
                fragments[self._destinations.end_of(number)].append((url, fragment))
            elif not (destination := self._destinations.get(number)):
                continue
            elif destination.outcome == Outcome.BROKEN:
                if len(self._broken) < MAX_GUESSES:
                    self._broken[url] = number
            elif destination.hops and destination.outcome != Outcome.UNREACHABLE:
                yield url, self._site.url(destination.end)
            elif end := self._site.check_ends.get(number):
                yield url, end[0]
        for page, missing in fragments.items():
            yield from self._anchors_meant(page, missing)
        gone: defaultdict[MapContents, list[MapRow]] = defaultdict(list)
        found = {}
        for url, number in self._broken.items():
            seen_in = self._last_seen(number)
            was = seen_in.rows.get(number) if seen_in else None
            if seen_in and was and was.content:
                # It did exist, so it is no typo, and nothing that stood beside it has replaced it.
                gone[seen_in].append(was)
                continue
            links = self._links_to(url)
            if guess := self._paths.meant_by(url, links.words):
                meant = self._site.store.number_of(guess.url) or 0
                if not (seen_in and _is_there(seen_in, meant)):
                    found[url] = guess, meant, links
        self._guessed = {meant for _, meant, _ in found.values()}
        for url, (guess, meant, links) in found.items():
            yield url, self._confirm_guess(self._broken[url], guess, meant, links)
        for then, pages in gone.items():
            yield from _successors(pages, then, self._site)

    def _targets(self) -> Iterator[_Target]:
        for problem in self._wanted.firsts(OF_A_TARGET):
            if not problem.suggestion:
                address, fragment = _address_and_fragment(problem)
                yield _Target(problem.url, self._site.store.number_of(address) or 0, fragment)

    def _links_to(self, url: str) -> _LinkSummary:
        texts = set()
        pages: set[str] = set()
        any_loads = False
        for problem in self._problems.at(url, OF_A_TARGET):
            texts.add(problem.text)
            any_loads = any_loads or _loads(problem)
            if len(pages) < WELL_LINKED:
                pages.add(without_index(problem.found_on or ""))
        return _LinkSummary(texts, len(pages) >= WELL_LINKED, any_loads)

    def _confirm_guess(
        self, number: int, guess: Guess, meant: int, links: _LinkSummary
    ) -> str | None:
        """Return the guessed URL, or None if it is a page that does not suit the links."""
        page = self._site.rows.get(meant)
        if not (page and page.content):
            return guess.url
        if links.any_loads:
            return None
        fits = guess.how == "spelling" or self._fits(page, number, links, guess.how == "typo")
        return guess.url if fits else None

    def _fits(self, page: MapRow, number: int, links: _LinkSummary, is_typo: bool) -> bool:
        """Return whether a broken URL's links suit a page of a like name, or mean another."""
        if fragments := self._fragments_wanted(number):
            anchors = self._anchors_of(self._site, page.number)
            return 2 * len(fragments & anchors) > len(fragments)
        own = self._texts_of_guessed[page.number]
        if not own or not links.texts.isdisjoint(own):
            return True
        heading = set(words_of(f"{page.title or ''} {page.seo.h1 or ''}"))
        if any(words and heading.issuperset(words) for words in map(words_of, links.words)):
            return True
        return not links.are_many or (is_typo and len(links.texts) == 1)

    def _anchors_meant(
        self, page: int, missing: list[tuple[str, str]]
    ) -> Iterator[tuple[str, str]]:
        """Yield suggestions for a page's `missing` anchors, each given as a URL and a name."""
        names = self._site.anchors(page) or []
        then = self._last_seen(page)
        old_names = then.anchors(page) if then else None
        anchors = Anchors(names, self._fragments_wanted(page))
        renames = Renames(old_names or [], names)
        anchors_now = set(names)
        for url, name in missing:
            had_it = then if name in renames.before else None
            if name in anchors_now:  # A refresh on the way had dropped it.
                found: str | None = name
            elif had_it:
                found = renames.successor(name)
            else:
                found = anchors.meant_by(name, self._links_to(url).words)
            if found is not None:
                yield url, self._with_fragment(page, found)
            elif other := self._page_with(name, had_it):
                yield url, self._with_fragment(other, name)

    def _with_fragment(self, page: int, anchor: str) -> str:
        return with_fragment(self._site.url(page), anchor)

    def _page_with(self, anchor: str, had_it: MapContents | None) -> int | None:
        """Return the page to which an anchor moved. A short name may mean something else there."""
        if not had_it and sum(map(str.isalpha, words_of(anchor))) < 3:
            return None
        page = self._anchored.get(anchor, 0)
        return None if page <= 0 or (had_it and anchor in self._anchors_of(had_it, page)) else page

    def _last_seen(self, number: int) -> MapContents | None:
        return next((each for each in self._earlier if _is_there(each, number)), None)

    def _fragments_wanted(self, number: int) -> set[str]:
        """Return the fragments with which links name a URL that has a problem."""
        rows = self._jumps.execute("SELECT fragment FROM jumps WHERE target = ?", (number,))
        return {fragment for [fragment] in rows}

    @cached_property
    def _earlier(self) -> list[MapContents]:
        store = self._site.store
        runs = runs_before(store, run_numbered(store, self._site.run))[-MAX_EARLIER_MAPS:]
        return [MapContents(store, run.id) for run in reversed(runs)]

    @cached_property
    def _paths(self) -> Paths:
        site = self._site
        table = measures_of(StoredMap(site.store, site.run)).table
        is_unlinked = site.marks(table["url"][table["inlinks"] == 0])
        is_unlinked[site.first_page.number if site.first_page else 0] = False
        del table
        there = f"outcome IN ('{Outcome.PAGE}', '{Outcome.FILE}') AND NOT {IS_SAMPLE}"
        files = site.numbers_where(f"outcome = '{Outcome.FILE}'", "checks")
        urls = chain(
            (row.url for row in site.rows_where(there) if row.number not in site.refreshes),
            (site.store.url(number) for number in files if number not in site.refreshes),
        )
        pages = site.numbers_where(f"content AND {there}")
        unlinked = (site.url(n) for n in pages if is_unlinked[n] and n not in site.refreshes)
        return Paths(urls, unlinked, site.facts.get("folder", "/"))

    @cached_property
    def _texts_of_guessed(self) -> defaultdict[int, set[str]]:
        """The texts of the links to each page that has been guessed."""
        texts = defaultdict(set)
        read: Counter[int] = Counter()
        left = set(self._guessed)
        for links in map(self._site.link_list, set(self._site.list_numbers("links"))):
            if met := left.intersection(links.targets):
                for target, text, *_ in (link for link in links if link[0] in met):
                    texts[target].add(text)
                read.update(met)
                left -= {target for target in met if read[target] == MAX_LINK_LISTS}
        return texts

    @cached_property
    def _jumps(self) -> Scratch:
        site = self._site
        db = Scratch(
            "CREATE TABLE jumps (target, fragment, PRIMARY KEY (target, fragment)"
            " ON CONFLICT IGNORE) WITHOUT ROWID"
        )
        numbers = {target.number for target in self._targets()}
        for links in map(site.link_list, site.list_numbers("jumps")):
            if numbers.isdisjoint(links.targets):
                continue
            for target, fragment, _ in links:
                if fragment and target in numbers:
                    db.add("jumps", (target, unquote(fragment)))
        db.flush()
        return db

    @cached_property
    def _anchored(self) -> dict[str, int]:
        """The one page that has each missing anchor, or 0, or `_SEVERAL`."""
        site = self._site
        pages = {target.fragment: 0 for target in self._targets() if target.fragment}
        for page in site.pages():
            for name in pages.keys() & (site.anchors(page.number) or ()):
                if (other := pages[name]) != _SEVERAL:
                    is_same = not other or without_index(site.url(other)) == without_index(page.url)
                    pages[name] = page.number if is_same else _SEVERAL
        return pages


def _anchors_of(site: MapContents, page: int) -> frozenset[str]:
    return frozenset(site.anchors(page) or ())


def _is_there(site: MapContents, number: int) -> bool:
    query = (
        "SELECT outcome FROM pages WHERE run = ?1 AND url = ?2"
        " UNION ALL SELECT outcome FROM checks WHERE run = ?1 AND url = ?2"
    )
    return any(found in _THERE for [found] in site.store.db.execute(query, (site.run, number)))


def _address_and_fragment(problem: Finding) -> tuple[str, str | None]:
    """Split a problem's URL. The address keeps a "#" of its own if it is an app's route."""
    if problem.kind != "fragment":
        return problem.url, None
    name = problem.detail.removeprefix(NO_ANCHOR).removeprefix(DROPPED_BY_REFRESH)
    return problem.url.removesuffix(f"#{name}"), unquote(name)


def _loads(problem: Finding) -> bool:
    return problem.detail.partition(": ")[0] in NEVER_HTML


def _successors(
    gone: Sequence[MapRow], then: MapContents, now: MapContents
) -> Iterator[tuple[str, str | None]]:
    """Yield each URL that is gone, with the one new page that has its text, or else its title."""
    found: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)

    def note(page: MapRow, *key: object) -> None:
        if len(found[key]) < _MAX_CANDIDATES:
            found[key].append(page.url)

    titles, fingerprints = {was.title for was in gone}, {was.fingerprint for was in gone}
    is_old = now.by_number()
    for page in then.pages():
        is_old[page.number] = True
        if page.title in titles:
            note(page, "old", page.title)

    def new_pages() -> Iterator[MapRow]:
        return (page for page in now.pages() if not is_old[page.number])

    for page in new_pages():
        if page.fingerprint in fingerprints:
            note(page, "same", page.fingerprint)
            if page.title in titles:
                note(page, "same", page.fingerprint, page.title)
        if page.title in titles:
            note(page, "new", page.title)
    for was, number in _near_copies(gone, new_pages()):
        page = now.rows[number]
        note(page, "near", was.number)
        if page.title == was.title:
            note(page, "near", was.number, page.title)
    for was in gone:
        by_text: list[tuple[object, ...]] = [("same", was.fingerprint), ("near", was.number)]
        key = next((key for key in by_text if found[key]), ("new",))
        alike = found[key]
        if len(alike) != 1 and was.title:
            is_unique = len(set(map(without_index, found["old", was.title]))) == 1
            alike = found[*key, was.title] if is_unique else []
        yield was.url, only({without_index(url): url for url in alike}.values())


def _near_copies(gone: Sequence[MapRow], new: Iterator[MapRow]) -> Iterator[tuple[MapRow, int]]:
    """Yield each page that is gone with the number of each new one that has nearly its text."""
    from webweft.analysis.duplicates import sketch_index

    numbers = array("I")
    limit = MOST_COMPARISONS // len(gone)

    def sketches() -> Iterator[bytes]:
        for page in chain(gone, new):
            numbers.append(page.number)
            yield page.seo.sketch

    try:
        with sketch_index(sketches(), limit) as index:
            for sketch in range(len(gone), len(index)):
                index.add(sketch)
            for sketch, was in enumerate(gone):
                candidates = sorted(islice(index.candidates(sketch), limit))
                if len(candidates) == limit:  # Its text is mostly a template's, and tells nothing.
                    continue
                for other in candidates:
                    if index.are_alike(sketch, other):
                        yield was, numbers[other]
    except OSError as error:
        raise no_room(error.strerror) from error
