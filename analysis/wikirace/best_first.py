"""A best-first search, for a site where all that can be done is to fetch a page's links."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from typing import TypeAlias

from webweft.analysis.wikirace.graph import Distances, Goal, LinkGraph, Path

NAME_WEIGHT = 2
TOPIC_WEIGHT = 0.2
SOURCE_WEIGHT = 2
NEIGHBOUR_WEIGHT = 0.6
CONTENTS_WEIGHT = 2
PAGES_BEFORE_SCOUTING = 12  # Most races on a site with good navigation are over by then.
PAGES_PER_SCOUT = 3
_CONTENTS = re.compile(r"\b(?:contents|toc|site ?map)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{2,}")

_Item: TypeAlias = tuple[int, float, str]  # The level, the negated score, and the page.


class BestFirst:
    """Fetches next the page that seems nearest to the end:

        score = linked from the end's side * (1 - share of fetched pages that link to it)
              + 2 * likeness of its name and link text to the end's name
              + 0.2 * likeness of those to the names and text of the end's links
              + the most that a page which links to it passes on
              + 2 * it is called a table of contents or a site map

    A page passes on 2 * the likeness of its links to the end's, and 0.6 more if the end links to
    it, shared among its links. Likeness is a cosine in which rare words and links weigh most, so
    the navigation that is on every page counts for little.

    Links often go both ways. So a long race also scouts: it fetches a page that the end links to
    before any path leads there. If that page links back, it joins the end's side, and a path to it
    will do. To prove the fewest hops, the search does not scout, and finishes each level in turn.

    >>> race = BestFirst("Cat", "Steam engine", Goal(), end_links={"Coal": "coal"})
    >>> race.learn("Cat", {"Milk": "milk", "Steam": "steam", "Coal": "coal"})
    >>> race.next_page(), race.next_page()
    ('Steam', 'Coal')
    """

    def __init__(
        self,
        start: str,
        end: str,
        goal: Goal,
        end_links: Mapping[str, str],
        name_of: Callable[[str], str] = str,
    ) -> None:
        self.start = start
        self.end = end
        self.goal = goal
        self.paths: list[Path] = []
        self._name_of = name_of
        self._end_links = end_links
        self._end_stems = _stems(name_of(end))
        self._topic_stems = _stems(" ".join([*map(name_of, end_links), *end_links.values()]))
        self._topic_stems -= self._end_stems
        self._end_side = {end}  # The pages that are known to lead to the end.
        self._near_end = set(end_links)  # The pages that those link to.
        self._graph = LinkGraph()
        self._distances = Distances(start, self._queue)
        self._evidence: dict[str, _Evidence] = {}
        self._stem_counts: Counter[str] = Counter()
        self._frontier: list[_Item] = []  # A heap of the pages that the start leads to.
        self._to_scout: list[_Item] = []  # A heap of the other pages near the end.
        self._scouted = 0
        self._taken = {start, end}
        self._in_flight: set[str] = set()
        self._fetched = 0
        self._look_for_end()

    def next_page(self) -> str | None:
        """Return the next page to fetch, or None if there is none for now."""
        if self.is_over() or not (best := self._best(self._frontier)):
            return None
        level, _, page = best
        if self.goal.shortest and level > self._unseen_hops():
            return None
        if (scout := self._best_to_scout()) and scout < best:
            _, _, page = scout
            self._scouted += 1
        self._taken.add(page)
        self._in_flight.add(page)
        return page

    def is_over(self) -> bool:
        """Return whether to stop. With no `paths`, none runs through the pages that were read."""
        unseen_hops = self._unseen_hops()
        return unseen_hops == math.inf or self.goal.is_met(self.paths, unseen_hops)

    def has_taken(self, page: str) -> bool:
        return page in self._taken

    def has_reached(self, page: str) -> bool:
        """Return whether a known path leads from the start to a page."""
        return page in self._distances.hops

    def learn(self, page: str, links: Mapping[str, str]) -> None:
        """Record a page's links, each with its text. A page that cannot be used has none."""
        self._taken.add(page)
        self._in_flight.discard(page)
        if not links or page == self.end:
            return
        self._fetched += 1
        for target, text in links.items():
            self._evidence_for(target, text).linked_from += 1
        if not self._end_side.isdisjoint(links):
            self._end_side.add(page)
            self._near_end.update(links)
        passed_on = self._passed_on(page, links)
        for target, text in links.items():
            evidence = self._evidence[target]
            evidence.from_source = max(passed_on, evidence.from_source)
            self._graph.add_link(page, target, text)
            self._distances.add_step(page, target, 1)
            self._queue(target)
        if self._fetched == PAGES_BEFORE_SCOUTING:
            for target, text in self._end_links.items():
                self._evidence_for(target, text)
                self._queue(target)
        self._look_for_end()

    def learn_redirect(self, alias: str, page: str) -> None:
        self._taken.add(alias)
        self._in_flight.discard(alias)
        self._graph.redirects[alias] = page
        if alias in self._evidence:
            self._evidence.setdefault(page, replace(self._evidence[alias]))
        self._distances.add_step(alias, page, 0)
        if page in self._end_side:
            self._end_side.add(alias)
        if alias in self._near_end and alias in self._evidence:
            self._near_end.add(page)
            self._queue(page)
        self._look_for_end()

    def _unseen_hops(self) -> float:
        """Return the fewest hops that a path which is not yet known could have.

        Any page that is still to be read may turn out to be a redirect to the end.
        """
        levels = [self._distances.hops.get(page, math.inf) for page in self._in_flight]
        if best := self._best(self._frontier):
            levels.append(best[0])
        return min(levels, default=math.inf)

    def _best(self, heap: list[_Item]) -> _Item | None:
        """Return the first item of a heap, once the stale ones are dropped."""
        while heap:
            _, negated_score, page = heap[0]
            if page not in self._taken and self._evidence[page].score == -negated_score:
                return heap[0]
            heappop(heap)
        return None

    def _best_to_scout(self) -> _Item | None:
        is_due = self._fetched >= max(PAGES_BEFORE_SCOUTING, PAGES_PER_SCOUT * (self._scouted + 1))
        return self._best(self._to_scout) if is_due and not self.goal.shortest else None

    def _evidence_for(self, page: str, text: str) -> "_Evidence":
        if page not in self._evidence:
            names = f"{text} {self._name_of(page)}"
            stems = _stems(names)
            self._stem_counts.update(stems)
            # The words of a link from the end would only match themselves.
            topic_stems = set() if page in self._end_links else stems & self._topic_stems
            self._evidence[page] = _Evidence(
                len(stems), stems & self._end_stems, topic_stems, bool(_CONTENTS.search(names))
            )
        return self._evidence[page]

    def _passed_on(self, page: str, links: Mapping[str, str]) -> float:
        """Return what a page adds to the score of each page that it links to."""
        shared = [target for target in links if target in self._end_links]
        weight = sum(map(self._link_rarity, shared))
        likeness = weight / math.sqrt(len(links) * len(self._end_links)) if shared else 0
        score = SOURCE_WEIGHT * likeness / math.sqrt(math.sqrt(len(links)))
        if page in self._end_links and page in self._evidence:
            score += NEIGHBOUR_WEIGHT * self._link_rarity(page) / math.sqrt(len(links))
        return score

    def _link_rarity(self, page: str) -> float:
        return _rarity(max(self._evidence[page].linked_from, 1), self._fetched)

    def _stem_rarities(self, stems: set[str]) -> list[float]:
        return [_rarity(self._stem_counts[stem], len(self._evidence)) for stem in sorted(stems)]

    def _score(self, page: str) -> float:
        evidence = self._evidence[page]
        score = evidence.from_source + CONTENTS_WEIGHT * evidence.lists_pages
        if page in self._near_end:
            score += 1 - evidence.linked_from / (self._fetched + 1)
        if evidence.name_stems:
            weight = sum(self._stem_rarities(evidence.name_stems))
            score += NAME_WEIGHT * weight / math.sqrt(len(self._end_stems) * evidence.stems)
        if evidence.topic_stems:
            weight = sum(rarity**2 for rarity in self._stem_rarities(evidence.topic_stems))
            score += TOPIC_WEIGHT * weight / math.sqrt(evidence.stems)
        return score

    def _queue(self, page: str) -> None:
        """Score a page and queue it. Any earlier item for it becomes stale."""
        is_reached = self.has_reached(page)
        if page in self._taken or not (is_reached or page in self._near_end):
            return
        score = self._evidence[page].score = self._score(page)
        level = self._distances.hops[page] if is_reached and self.goal.shortest else 0
        heappush(self._frontier if is_reached else self._to_scout, (level, -score, page))

    def _look_for_end(self) -> None:
        if self.end in self._distances.hops:
            self.paths = self.goal.answer(self._graph, self.start, self.end)


@dataclass(slots=True)
class _Evidence:
    """What is known of a page from the links to it."""

    stems: int  # How many are in its name and link text.
    name_stems: set[str]  # Those that the end's name has too.
    topic_stems: set[str]  # Those that the end's links have too.
    lists_pages: bool  # It is called a table of contents or a site map.
    linked_from: int = 0
    from_source: float = 0  # The most that a page which links to it passes on.
    score: float = 0


def _stems(text: str) -> set[str]:
    return {word[:5] for word in _WORD.findall(text.casefold())}


def _rarity(count: int, total: int) -> float:
    """Return 1 for what was seen once, and nearly 0 for what is everywhere."""
    return math.log((total + 1) / count) / math.log(total + 1)
