"""What changed between two maps of a site."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.kinds import Finding
from webweft.pipelines.audit.pages import NEARLY
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.runs import State, run_numbered
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.store.sitemap.reader import StoredMap

MOST_MAPS = 10
_SEEN = (Outcome.PAGE, Outcome.FILE, Outcome.REDIRECT, Outcome.BROKEN)
_ORDER = ("added", "removed", "no_longer_linked", "changed", "new_problem", "mended")
# These compare a page with others, or need every way to it, so only a whole map clears them.
_OF_THE_WHOLE = ("duplicate_title", "duplicate_description", "duplicate_content", "orphan", "trap")
_OF_TRAITS = ("missing_h1", "missing_alt", "json_ld")


class Change(NamedTuple):
    change: str
    url: str
    before: str | None
    after: str | None


class _Map:
    def __init__(self, stored: StoredMap) -> None:
        self.contents = contents = MapContents(stored.store, stored.run)
        self.by_url = {row.url: row for row in contents.rows.values()}
        self.checks = {contents.url(number): check[0] for number, check in contents.checks.items()}
        self.sitemaps = set(map(contents.url, contents.listings))
        self._covers: bool | None = None
        # A page may have one link under several texts, and each is a problem.
        self.problems: dict[tuple[str, str, str], list[Finding]] = {}
        for problem in find_problems(stored, suggest=False):
            self.problems.setdefault(problem.key, []).append(problem)
        self.run = run_numbered(stored.store, stored.run)

    def counts(self, row: MapRow) -> bool:
        """Whether a URL was seen, and would be by any run. Variants are seen by chance."""
        finder = self.contents.rows.get(row.found_on or 0)
        by_chance = row.is_sample or (finder and finder.is_sample and not row.content)
        return row.outcome in _SEEN and not by_chance

    def knows(self, url: str, other: "_Map") -> bool:
        """Whether this run saw a URL of the other's, or saw that the site no longer leads to it."""
        row = other.by_url.get(url)
        if url in self.by_url or self.run.state is not State.FINISHED:
            return url in self.by_url and self.by_url[url].outcome in _SEEN
        passed = set()
        while row and row.number not in passed:
            if finder := self.by_url.get(row.url):
                return finder.outcome in _SEEN and not _server_failed(finder)
            if row.found_on in other.contents.listings:
                return other.contents.url(row.found_on or 0) in self.sitemaps
            passed.add(row.number)
            row = other.contents.rows.get(row.found_on or 0)
        return True

    def covers(self, other: "_Map") -> bool:
        """Whether it read every page of the other's that is still there."""
        if self._covers is None:
            urls = [page.url for page in other.contents.pages() if not page.is_sample]
            self._covers = self.run.state is State.FINISHED and all(
                self.knows(url, other) and not _server_failed(self.by_url.get(url)) for url in urls
            )
        return self._covers

    def judges(self, problem: Finding, other: "_Map") -> bool:
        """Whether this run found one of the other's problems, or would have, had it been there."""
        if problem.key in self.problems:
            return True
        if problem.kind in _OF_THE_WHOLE and not self.covers(other):
            return False
        if problem.kind in _OF_TRAITS or problem.detail.startswith(NEARLY):
            page = self.by_url.get(problem.url)
            if page and page.content and page.traits.word_count is None:
                return False  # An earlier version read it, and did not look.
        if problem.kind == "trap":
            return True
        url = problem.url.partition("#")[0]
        source = problem.found_on or url
        if source in other.by_url and not self.knows(source, other):
            return False
        if _server_failed(self.by_url.get(source)) or source in other.sitemaps - self.sitemaps:
            return False
        if url in other.checks:
            checked = self.checks.get(url) in _SEEN
            return checked or (url not in self.checks and not self._links_to(url, problem.found_on))
        return url not in other.by_url or self.knows(url, other)

    def _links_to(self, url: str, source: str | None) -> bool:
        page, contents = self.by_url.get(source or ""), self.contents
        lists = [contents.link_list(page.links), contents.link_list(page.resources)] if page else []
        return any(contents.url(target) == url for links in lists for target in links.targets)


class Comparison(NamedTuple):
    changes: Iterable[Change]  # It can be read more than once.
    counts: Counter[str]  # Of each kind of change.
    runs: list[int]  # That it was compared with, latest first.
    uncovered: int  # URLs that none of them reached.


def compare(earlier: Sequence[StoredMap], after: StoredMap) -> Comparison:
    """Each URL and problem is compared with the last of the earlier maps that covers it.

    What the later map, or every earlier one, did not reach is left out.
    """
    new, found, runs = _Map(after), [], []
    open_urls = {url for url, row in new.by_url.items() if new.counts(row)}
    open_problems = dict(new.problems)
    newer: list[_Map] = []
    for stored in reversed(earlier[-MOST_MAPS:]):
        old = _Map(stored)
        runs.append(stored.run)
        for change in _page_changes(old, new):
            source = old if change.url in old.by_url else new
            if not any(other.knows(change.url, source) for other in newer):
                found.append(change)
        open_urls = {url for url in open_urls if not old.knows(url, new)}
        for key, alike in list(open_problems.items()):
            if old.judges(alike[0], new):
                del open_problems[key]
                extra = _beyond(alike, old.problems.get(key, []))
                found += [Change("new_problem", url, None, words) for url, words in extra]
        found += _mended(old, new, newer)
        newer.append(old)
        if old.run.state is State.FINISHED and not open_urls:
            break
    found.sort(key=lambda change: (_ORDER.index(change.change), change.url))
    return Comparison(found, Counter(change.change for change in found), runs, len(open_urls))


def _mended(old: _Map, new: _Map, newer: list[_Map]) -> Iterator[Change]:
    for key, alike in old.problems.items():
        problem = alike[0]
        if new.judges(problem, old) and not any(other.judges(problem, old) for other in newer):
            page = problem.found_on or problem.url
            is_gone = page in old.by_url and not _exists(new.by_url.get(page))
            for url, words in _beyond(alike, new.problems.get(key, [])):
                yield Change("mended", url, words, "its page is gone" if is_gone else None)


def _beyond(alike: list[Finding], others: list[Finding]) -> Iterator[tuple[str, str]]:
    """The URL and description of as many as there are more. A reworded link is no change."""
    texts = {other.text for other in others}
    for problem in sorted(alike, key=lambda problem: problem.text not in texts)[len(others) :]:
        place = f", on {problem.found_on}" if problem.found_on else ""
        text = f', as "{problem.text}"' if problem.text and len(alike) > 1 else ""
        yield problem.url, f"{problem.kind}: {problem.detail}{place}{text}"


def _page_changes(old: _Map, new: _Map) -> Iterator[Change]:
    for url in old.by_url | new.by_url:
        if not (old.knows(url, new) and new.knows(url, old)):
            continue
        was, now = old.by_url.get(url), new.by_url.get(url)
        if not (was and old.counts(was)) and not (now and new.counts(now)):
            continue
        before, after = _state(was, old), _state(now, new)
        existed, exists = _exists(was), _exists(now)
        if existed and not now:  # Nothing led to it, so it was not asked for.
            yield Change("no_longer_linked", url, before, None)
        elif existed != exists:
            yield Change("added" if exists else "removed", url, before, after)
        elif exists and before != after:
            yield Change("changed", url, before, after)
        elif was and now and (part := _changed_part(was, now, old, new)):
            yield Change("changed", url, before, f"{after} (new {part})")


def _server_failed(row: MapRow | None) -> bool:
    return bool(row and (row.status or 0) >= 500)


def _exists(row: MapRow | None) -> bool:
    return bool(row and (row.outcome != Outcome.BROKEN or _server_failed(row)))


def _state(row: MapRow | None, site: _Map) -> str | None:
    if row is None:
        return None
    if row.outcome == Outcome.REDIRECT and row.redirect_to:
        return f"redirect: {site.contents.url(row.redirect_to)}"
    size = f"{row.size_bytes} bytes" if row.outcome == Outcome.FILE and row.size_bytes else None
    fact = row.title or row.detail or size
    return f"{row.outcome}: {fact}" if fact else row.outcome


def _changed_part(was: MapRow, now: MapRow, old: _Map, new: _Map) -> str | None:
    if was.fingerprint != now.fingerprint:
        return "content"
    if was.description != now.description:
        return "description"
    if was.content and old.contents.canonical_of(was) != new.contents.canonical_of(now):
        return "canonical"
    return "indexing" if was.noindex != now.noindex else None
