"""What changed between two maps of a site."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.duplicates import NEARLY
from webweft.pipelines.audit.problems import KINDS, Finding, Problems, Totals
from webweft.pipelines.errors import BadInput
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import Run, State, choose_run, run_numbered, runs_before
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import IS_SAMPLE, MapContents, MapRow
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    from webweft.pipelines.texts.changes import TextComparison

# Likely session ids. A crawl cannot drop these as it does PHPSESSID, since they can choose a page.
_SESSION = r"(?:[\w.-]*sess(?:ion)?[_.-]?(?:id|key|token)?|\w*sid)=[\w%.-]{8,}|s=[\da-f]{32}"
_SESSION_IN_PATH = r"/\(S\(\w+\)\)"  # ASP.NET's.

_LINK_TARGET = re.compile(r"(?<=\]\()https?://[^\s()]+")  # In Markdown.

MAX_EARLIER_MAPS = 10
_ORDER = ("added", "removed", "no_longer_linked", "changed", "new_problem", "mended")
# These compare a page with others, or need every link to it, so only a whole map clears them.
_NEED_WHOLE_MAP = (
    "duplicate_title",
    "duplicate_description",
    "duplicate_content",
    "duplicate_h1",
    "orphan",
    "trap",
)
# The fields that these kinds rest on. Each is None for a page that an earlier version read.
_NEEDED_FIELDS = {
    **dict.fromkeys(("missing_h1", "duplicate_h1", "missing_alt", "json_ld"), "word_count"),
    **dict.fromkeys(("multiple_titles", "multiple_h1", "duplicate_id", "empty_link"), "titles"),
    "thin_page": "word_count",
}

# What a map knows of a URL, as the bits of one byte.
_MAPPED = 1
_SEEN = 2  # It is a page, a file or a redirect, or it is broken.
_SERVER_FAILED = 4
_EXISTS = 8  # It is not broken, or only by a server error.
_SAMPLE = 16
_PAGE = 32
_CHECKED = 64  # It is outside the map, as an image or another site's page is.
_CHECK_SEEN = 128
_NO, _YES = 1, 2  # Cached answers, in an array where 0 means that there is none yet.

_IS_SEEN = (
    f"coalesce(outcome, '') IN ('{Outcome.PAGE}', '{Outcome.FILE}', '{Outcome.REDIRECT}',"
    f" '{Outcome.BROKEN}')"
)
_FACTS = f"""
    SELECT url, coalesce(found_on, 0), {_MAPPED} | iif({_IS_SEEN}, {_SEEN}, 0)
        | iif(status >= 500, {_SERVER_FAILED | _EXISTS}, 0)
        | iif(outcome = '{Outcome.BROKEN}', 0, {_EXISTS})
        | iif({IS_SAMPLE}, {_SAMPLE}, 0) | iif(content, {_PAGE}, 0)
    FROM pages WHERE run = ?
"""
_COMPARED = (
    "url",
    "outcome",
    "detail",
    "status",
    "title",
    "redirect_to",
    "size_bytes",
    "content",
    "document",
)
_DIFFERING_URLS = f"""
    SELECT old.url FROM pages AS old LEFT JOIN pages AS new ON (new.run, new.url) = (?2, old.url)
    WHERE old.run = ?1 AND ({" OR ".join(f"old.{c} IS NOT new.{c}" for c in _COMPARED)})
    UNION ALL SELECT url FROM pages AS new
    WHERE run = ?2 AND NOT EXISTS (SELECT 1 FROM pages WHERE (run, url) = (?1, new.url))
"""

_RowPair = tuple[MapRow | None, MapRow | None]  # One URL in the earlier and the later map.


class Change(NamedTuple):
    change: str
    url: str
    before: str | None
    after: str | None


class _ComparedMap:
    """One side of a comparison: what a run saw of each URL, and the problems that it found.

    URLs are named by their numbers, and one that the store lacks is 0.
    """

    def __init__(self, stored: StoredMap, problems: Problems | None = None) -> None:
        self.contents = contents = MapContents(stored.store, stored.run)
        self.problems = find_problems(stored, suggest=False) if problems is None else problems
        if contents.url_list:
            self.problems = Problems(self.problems, sort=True)
        run = run_numbered(stored.store, stored.run)
        self.is_whole = run.state is State.FINISHED
        self.ignored_params = _ignored_params(run)
        self.facts = contents.by_number()
        self.referrers = contents.by_number("I")
        for url, referrer, facts in stored.store.db.execute(_FACTS, (stored.run,)):
            self.facts[url] = facts
            self.referrers[url] = referrer
        for bit, condition in ((_CHECKED, "1"), (_CHECK_SEEN, _IS_SEEN)):
            for url in contents.numbers_where(condition, "checks"):
                self.facts[url] |= bit
        # The answers of `covers` and `knows`, by the other map's run.
        self._covers: dict[int, bool] = {}
        self._known: dict[int, memoryview] = {}

    def number(self, url: str | None) -> int:
        return self.contents.store.number_of(url or "") or 0

    def normalise(self, text: str | None) -> str:
        """Return a URL, or a text with URLs in it, without session ids and ignored parameters."""
        return _strip_session_ids(text or "", self.ignored_params)

    def references(self, page: MapRow) -> list[str]:
        """Return the normalised URLs of a page's links and images."""
        site = self.contents
        images = (link[0] for link in site.link_list(page.resources) if link[3] == "img")
        urls = map(site.url, (*site.link_list(page.links).targets, *images))
        return list(dict.fromkeys(map(self.normalise, urls)))

    def is_comparable(self, url: int) -> bool:
        """Return whether a URL was seen, and would be by any run. Samples are seen by chance."""
        facts = self.facts[url]
        by_chance = facts & _SAMPLE or (
            self.facts[self.referrers[url]] & _SAMPLE and not facts & _PAGE
        )
        return bool(facts & _SEEN and not by_chance)

    def knows(self, url: int, other: "_ComparedMap") -> bool:
        """Return whether this run saw a URL of the other map, or saw that nothing leads to it.

        For a URL that this map lacks, it follows the other map's referrers back to one that it has.
        """
        if self.facts[url] & _MAPPED or not self.is_whole:
            return bool(self.facts[url] & _SEEN)
        if other.contents.run not in self._known:
            self._known[other.contents.run] = self.contents.by_number()
        known = self._known[other.contents.run]
        passed = set()
        answer = True
        while other.facts[url] & _MAPPED and url not in passed:
            if known[url]:
                answer = known[url] == _YES
                break
            if self.facts[url] & _MAPPED:
                answer = self.facts[url] & (_SEEN | _SERVER_FAILED) == _SEEN
                break
            passed.add(url)
            url = other.referrers[url]
            if url in other.contents.listings:
                answer = url in self.contents.listings
                break
        for url in passed:
            known[url] = _YES if answer else _NO
        return answer

    def covers(self, other: "_ComparedMap") -> bool:
        """Return whether this run read every page of the other map that is still there."""
        if other.contents.run not in self._covers:
            self._covers[other.contents.run] = self.is_whole and all(
                self.knows(url, other) and not self.facts[url] & _SERVER_FAILED
                for url in other.contents.numbers_where(f"content AND NOT {IS_SAMPLE}")
            )
        return self._covers[other.contents.run]

    def has(self, problem: Finding) -> bool:
        if problem.kind == "trap":
            return any(trap.key == problem.key for trap in self.problems.of(["trap"]))
        return any(self.problems.at(problem.url, [problem.kind], problem.found_on or ""))

    def would_find(self, problem: Finding, other: "_ComparedMap") -> bool:
        """Return whether this run would have found the other's problem, had it been there."""
        if problem.kind in _NEED_WHOLE_MAP and not self.covers(other):
            return False
        is_near_copy = problem.detail.startswith(NEARLY)
        if field := "word_count" if is_near_copy else _NEEDED_FIELDS.get(problem.kind):
            page = self.contents.rows.get(self.number(problem.url))
            if page and page.content and getattr(page.seo, field) is None:
                return False  # An earlier version read it, and did not look.
        if problem.kind == "trap":
            return True
        home = self.contents.first_page
        if problem.kind == "sitemap" and not problem.found_on and home and home.seo.titles is None:
            return False  # An earlier version did not hold a sitemap to the protocol.
        url = self.number(problem.url.partition("#")[0])
        referrer = self.number(problem.found_on)
        source = referrer if problem.found_on else url
        if other.facts[source] & _MAPPED and not self.knows(source, other):
            return False
        is_unread = source in other.contents.listings and source not in self.contents.listings
        if self.facts[source] & _SERVER_FAILED or is_unread:
            return False
        if other.facts[url] & _CHECKED:
            facts = self.facts[url]
            if facts & _CHECKED:
                return bool(facts & _CHECK_SEEN)
            return not self._links_to(referrer, url)
        return not other.facts[url] & _MAPPED or self.knows(url, other)

    def problems_by_key(self, kind: str) -> Iterator[tuple[tuple[str, str, str], list[Finding]]]:
        """Yield a kind's problems in groups, in order of key. A link has one for each text."""
        key = attrgetter("key")
        problems = self.problems.of([kind])
        groups = groupby(sorted(problems, key=key) if kind == "trap" else problems, key)
        return ((key, list(group)) for key, group in groups)

    def _links_to(self, source: int, url: int) -> bool:
        page = self.contents.rows.get(source)
        if not page:
            return False
        lists = map(self.contents.link_list, (page.links, page.resources))
        return any(url in links.targets for links in lists)


class _ChangeList:
    """Changes in a temporary database, which are read back by kind and then by URL."""

    def __init__(self) -> None:
        self._db = Scratch("CREATE TABLE changes (change, url, before, after)")
        self._counts: Counter[str] = Counter()

    def extend(self, changes: Iterable[Change]) -> None:
        for change, *rest in changes:
            self._db.add("changes", (_ORDER.index(change), *rest))
            self._counts[change] += 1
        self._db.flush()

    def counts(self) -> Counter[str]:
        return Counter({change: self._counts[change] for change in _ORDER if self._counts[change]})

    def __iter__(self) -> Iterator[Change]:
        rows = self._db.execute("SELECT * FROM changes ORDER BY change, url, rowid")
        return (Change(_ORDER[change], *rest) for change, *rest in rows)


class Comparison(NamedTuple):
    changes: Iterable[Change]  # It can be read more than once.
    counts: Counter[str]  # How many there are of each kind of change.
    runs: dict[int, Totals]  # The earlier runs that were used.
    uncovered: int  # How many URLs none of those runs reached.


def compare(
    earlier: Sequence[StoredMap], after: StoredMap, problems: Problems | None = None
) -> Comparison:
    """Compare each URL and problem with the last of the earlier maps that covers it.

    What the later map, or every earlier one, did not reach is left out. `problems` are those of the
    later map, if they are at hand.
    """
    new = _ComparedMap(after, problems)
    found = _ChangeList()
    open_urls = array("I", filter(new.is_comparable, new.contents.numbers_where("1")))
    is_settled = bytearray(len(new.problems))
    newer: list[_ComparedMap] = []
    for stored in reversed(earlier[-MAX_EARLIER_MAPS:]):
        old = _ComparedMap(stored)
        found.extend(_page_changes(old, new, newer))
        open_urls = array("I", (url for url in open_urls if not old.knows(url, new)))
        found.extend(_drop_session_changes(_problem_changes(old, new, newer, is_settled), new))
        newer.append(old)
        if old.is_whole and not open_urls:
            break
    runs = {old.contents.run: old.problems.totals() for old in newer}
    return Comparison(found, found.counts(), runs, len(open_urls))


def _choose_runs(store: Store, numbers: Sequence[int]) -> tuple[list[Run], Run]:
    """Return the earlier runs, and the run to compare with them."""
    if len(numbers) > 2:
        raise BadInput("diff takes two runs at most")
    named = [choose_run(store, "sitemap", number) for number in numbers]
    *earlier, after = named or [choose_run(store, "sitemap", None)]
    earlier = earlier or runs_before(store, after)
    if not earlier:
        raise BadInput(f"{after.target} has no map before run {after.id}: crawl it again first")
    if (before := earlier[0]).target != after.target:
        raise BadInput(
            f"run {before.id} is of {before.target}, and run {after.id} of {after.target}"
        )
    return earlier, after


def compare_runs(store: Store, numbers: Sequence[int]) -> tuple[list[Run], Run, Comparison]:
    """Compare two runs, or one with those before it. Return the runs that were used too."""
    earlier, after = _choose_runs(store, numbers)
    found = compare([StoredMap(store, run.id) for run in earlier], StoredMap(store, after.id))
    return [run for run in earlier if run.id in found.runs], after, found


def text_changes(store: Store, numbers: Sequence[int]) -> tuple[Run, Run, "TextComparison"]:
    """Compare the texts of two runs, or of one and the last before it that kept its content."""
    from webweft.pipelines.texts import SiteTexts

    earlier, after = _choose_runs(store, numbers)
    kept = (run for run in reversed(earlier) if SiteTexts(MapContents(store, run.id)))
    before = next(kept, earlier[-1])
    new, old = SiteTexts.of(store, after), SiteTexts.of(store, before)
    return before, after, compare_texts(old.site, new.site)


def compare_texts(old: MapContents, new: MapContents) -> "TextComparison":
    """Return the comparison of two runs' kept pages. A session id in a link is no change."""
    from webweft.pipelines.texts import SiteTexts
    from webweft.pipelines.texts.changes import TextComparison

    ignored = _ignored_params(run_numbered(new.store, new.run))

    def normalise(markdown: str) -> str:
        return _LINK_TARGET.sub(lambda url: _strip_session_ids(url[0], ignored), markdown)

    return TextComparison(SiteTexts(old), SiteTexts(new), normalise)


def _ignored_params(run: Run) -> list[str]:
    return re.findall(r"[^\s,|]+", ",".join(run.arguments.get("ignore_params", ())))


def _problem_changes(
    old: _ComparedMap, new: _ComparedMap, newer: list[_ComparedMap], is_settled: bytearray
) -> Iterator[Change]:
    """Yield the problems that are new or fixed, unless one of the `newer` maps accounts for them.

    `is_settled` has a flag for each of the new map's keys, in order, which is set once that key has
    been compared.
    """
    position = 0
    for was, now in (pair for kind in KINDS for pair in _pair_problems(old, new, kind)):
        if now and not is_settled[position] and (was or old.would_find(now[0], new)):
            is_settled[position] = True
            if len(now) > len(was):
                for url, description in _surplus(now, was):
                    yield Change("new_problem", url, None, description)
        if now:
            position += 1
        if len(was) <= len(now) or not (now or new.would_find(was[0], old)):
            continue
        if not any(other.has(was[0]) or other.would_find(was[0], old) for other in newer):
            page = old.number(was[0].found_on or was[0].url)
            why = None
            if old.facts[page] & _MAPPED and not new.facts[page] & _EXISTS:
                # A page that nothing led to was not asked for, and may still answer.
                was_asked_for = new.facts[page] & _MAPPED
                why = "its page is gone" if was_asked_for else "its page is no longer linked"
            for url, description in _surplus(was, now):
                yield Change("mended", url, description, why)


def _drop_session_changes(changes: Iterable[Change], site: _ComparedMap) -> Iterator[Change]:
    """Leave out each problem that has only come back under another session's URL."""
    held: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        written = f"{change.url} {change.before if change.change == 'mended' else change.after}"
        if (key := site.normalise(written)) == written:
            yield change
        elif held[key] and held[key][-1].change != change.change:
            held[key].pop()
        else:
            held[key].append(change)
    for rest in held.values():
        yield from rest


def _pair_problems(
    old: _ComparedMap, new: _ComparedMap, kind: str
) -> Iterator[tuple[list[Finding], list[Finding]]]:
    """Yield the old and the new map's problems under each key, by merging their sorted lists."""
    olds, news = old.problems_by_key(kind), new.problems_by_key(kind)
    was, now = next(olds, None), next(news, None)
    while was or now:
        if was and now and was[0] == now[0]:
            yield was[1], now[1]
            was, now = next(olds, None), next(news, None)
        elif was and (not now or was[0] < now[0]):
            yield was[1], []
            was = next(olds, None)
        elif now:
            yield [], now[1]
            now = next(news, None)


def _surplus(alike: list[Finding], others: list[Finding]) -> Iterator[tuple[str, str]]:
    """Yield the URL and description of each problem beyond the number that `others` has.

    Only the number counts, so a link whose text was edited is no change.
    """
    texts = {other.text for other in others}
    for problem in sorted(alike, key=lambda problem: problem.text not in texts)[len(others) :]:
        place = f", on {problem.found_on}" if problem.found_on else ""
        text = f', as "{problem.text}"' if problem.text and len(alike) > 1 else ""
        yield problem.url, f"{problem.kind}: {problem.detail}{place}{text}"


def _page_changes(
    old: _ComparedMap, new: _ComparedMap, newer: list[_ComparedMap]
) -> Iterator[Change]:
    texts = None
    if all(any(side.contents.numbers_where("document")) for side in (old, new)):
        texts = compare_texts(old.contents, new.contents)
    for was, now in _pair_across_sessions(_differing_rows(old, new, newer), new):
        before, after = _describe(was, old), _describe(now, new)
        existed = bool(was and old.facts[was.number] & _EXISTS)
        exists = bool(now and new.facts[now.number] & _EXISTS)
        if was and existed and not now:  # Nothing led to it, so it was not asked for.
            yield Change("no_longer_linked", was.url, before, None)
        elif not now:
            continue
        elif existed != exists:
            yield Change("added" if exists else "removed", now.url, before, after)
        elif exists and new.normalise(before) != new.normalise(after):
            yield Change("changed", now.url, before, after)
        elif was and (part := _changed_part(was, now, old, new, texts)):
            yield Change("changed", now.url, before, f"{after} (new {part})")


def _differing_rows(
    old: _ComparedMap, new: _ComparedMap, newer: list[_ComparedMap]
) -> Iterator[_RowPair]:
    site = new.contents
    for [number] in site.store.db.execute(_DIFFERING_URLS, (old.contents.run, site.run)):
        if not (old.knows(number, new) and new.knows(number, old)):
            continue
        if not old.is_comparable(number) and not new.is_comparable(number):
            continue
        was, now = old.contents.rows.get(number), site.rows.get(number)
        if not any(other.knows(number, old if was else new) for other in newer):
            yield was, now


def _pair_across_sessions(pairs: Iterable[_RowPair], site: _ComparedMap) -> Iterator[_RowPair]:
    """Pair a URL that went with one that came, if only a session id tells them apart.

    Their titles must agree too, in case what looks like a session id chooses the page.
    """
    held: defaultdict[tuple[str, str | None], tuple[list[MapRow], list[MapRow]]]
    held = defaultdict(lambda: ([], []))
    for was, now in pairs:
        row = was or now
        if row and not (was and now) and (url := site.normalise(row.url)) != row.url:
            gone, come = held[url, row.title]
            (gone if was else come).append(row)
        else:
            yield was, now
    for gone, come in held.values():
        yield from zip_longest(gone, come)


def _describe(row: MapRow | None, site: _ComparedMap) -> str | None:
    if row is None:
        return None
    if row.outcome == Outcome.REDIRECT and row.redirect_to:
        return f"redirect: {site.contents.url(row.redirect_to)}"
    size = f"{row.size_bytes} bytes" if row.outcome == Outcome.FILE and row.size_bytes else None
    fact = row.title or row.detail or size
    return f"{row.outcome}: {fact}" if fact else row.outcome


def _changed_part(
    was: MapRow, now: MapRow, old: _ComparedMap, new: _ComparedMap, texts: "TextComparison | None"
) -> str | None:
    if texts and was.document and now.document:
        if texts.diff(was, now):
            return "content"
    elif was.fingerprint != now.fingerprint and not _is_only_respelled(was, now, old, new):
        return "content"
    if was.description != now.description:
        return "description"
    if was.content and _canonical(was, old) != _canonical(now, new):
        return "canonical"
    return "indexing" if was.noindex != now.noindex else None


def _canonical(page: MapRow, site: _ComparedMap) -> str:
    number = site.contents.named_canonical(page)
    return site.normalise(site.contents.url(number) if number else None)


def _is_only_respelled(was: MapRow, now: MapRow, old: _ComparedMap, new: _ComparedMap) -> bool:
    """Return whether two versions of a page differ only in how they write their URLs."""
    if not (was.content and now.content and _has_same_text(was, now, new)):
        return False
    return old.references(was) == new.references(now)


def _has_same_text(was: MapRow, now: MapRow, site: _ComparedMap) -> bool:
    """Return whether two versions of a page, whose fingerprints differ, have the same text."""
    before, after = was.seo, now.seo
    if before.text_hash and after.text_hash:
        return before.text_hash == after.text_hash
    # An earlier version kept only a summary of the text. That has to do where the URLs are
    # written otherwise. Where they are not, it is the text that made the fingerprints differ.
    if (before.h1, before.word_count, before.sketch) != (after.h1, after.word_count, after.sketch):
        return False
    query = "SELECT DISTINCT spellings, links, resources FROM contents WHERE id IN (?, ?)"
    versions = site.contents.store.db.execute(query, (was.content, now.content)).fetchall()
    return len(versions) > 1 or bool(site.ignored_params)


def _strip_session_ids(text: str, ignored: Iterable[str] = ()) -> str:
    """Take what looks like a session id, and the `ignored` parameters, out of a text's URLs.

    >>> _strip_session_ids("http://a.test/?sid=0a1b2c3d4e&t=1, on http://a.test/?sid=7&v=2", ["v"])
    'http://a.test/?t=1, on http://a.test/?sid=7'
    """
    if "=" not in text and "(" not in text:
        return text
    pair = "|".join([_SESSION, *(rf"{re.escape(name)}=[^&#,\s]*" for name in ignored)])
    text = re.sub(rf"(?i)(?<=[?&;])(?:{pair})[&;]", "", text)
    return re.sub(rf"(?i)[?&;](?:{pair})(?![^#,:\s])|{_SESSION_IN_PATH}", "", text)
