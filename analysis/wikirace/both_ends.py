"""A bidirectional search, for a site that can list the links out of and into a batch of pages."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from heapq import nsmallest

from webweft.analysis.wikirace.graph import Distances, Goal, LinkGraph, Path

BATCH = 50  # The most titles that MediaWiki takes in one query.
EXTRA_PROBES = 6  # After this many, probes take turns with batches.


class QueryKind(Enum):
    LINKS = "the links of the pages, once their redirects are followed"
    BACKLINKS = "the pages that link to them, and the redirects that lead to them"
    TWO_HOPS = "the links of one page, and which of those link to the targets"


@dataclass(frozen=True)
class Query:
    kind: QueryKind
    pages: tuple[str, ...]
    targets: tuple[str, ...] = ()
    cursor: object = None  # Where the last result stopped. Only the site can read it.


@dataclass
class QueryResult:
    """The links and redirects that a query found, as (source, target) pairs."""

    links: list[tuple[str, str]] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    cursor: object = None  # None once the query has been answered in full.


class _Side:
    """The pages reached from one end, and what has still to be asked about them."""

    def __init__(self, origin: str, far_end: str) -> None:
        self.distances = Distances(origin, self._reached)
        self.unqueried = {origin: None}  # An ordered set of the pages not yet queried.
        self.queried = {far_end}
        self.unfinished: deque[Query] = deque()  # Queries whose results were cut short.

    def _reached(self, page: str) -> None:
        if page not in self.queried:
            self.unqueried[page] = None

    def take(self, pages: Iterable[str]) -> tuple[str, ...]:
        """Mark pages as queried, and return them."""
        taken = tuple(pages)
        self.queried.update(taken)
        for page in taken:
            self.unqueried.pop(page, None)
        return taken

    def open_pages(self) -> list[str]:
        """Return the pages whose links are not all known."""
        unfinished = [page for query in self.unfinished for page in query.pages]
        return list(dict.fromkeys([*unfinished, *self.unqueried]))

    def level(self) -> float:
        """Return the hops to the nearest page whose links are not all known."""
        return min(map(self.distances.hops.__getitem__, self.open_pages()), default=math.inf)


class BothEnds:
    """Grows the smaller side, and looks for a meeting after every result.

    The start's side grows by probes: a TWO_HOPS query lists one page's links, and checks each of
    them against 50 pages of the end's side. On a large wiki, a page or two fill a result anyway,
    so a probe looks a hop further than a batch for the same request. On a sparse wiki, a batch
    gets through 50 times as many pages, so before long the two take turns.

    The rest of a result that was cut short is put off until nothing else is left, since one hub can
    fill thousands. To prove the fewest hops, it finishes each level in turn instead.

    >>> race = BothEnds("A", "D", Goal())
    >>> race.learn_of_end(QueryResult(links=[("C", "D")]), {"D"})
    >>> query = race.next_query()
    >>> query.kind.name, query.pages, query.targets
    ('TWO_HOPS', ('A',), ('C',))
    >>> race.learn(query, QueryResult(links=[("A", "B"), ("B", "C")]))
    >>> race.next_query(), race.paths[0].pages
    (None, ['A', 'B', 'C', 'D'])
    """

    def __init__(
        self, start: str, end: str, goal: Goal, excluded: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.start = start
        self.end = end
        self.goal = goal
        self.paths: list[Path] = []
        self._excluded = excluded
        self._probed: set[str] = set()
        self._batches = 0  # How many LINKS queries have been answered.
        # A probe's result would not show that its page is a redirect, or is no article.
        self._articles = {start}
        self._graph = LinkGraph()
        self._forward, self._backward = _Side(start, end), _Side(end, start)
        self._look_for_meeting()

    def learn_of_end(self, result: QueryResult, complete: Iterable[str]) -> None:
        """Record the first links to the end. `complete` names pages that have no others."""
        self._backward.take(complete)
        self._record(result, self._backward)
        self._look_for_meeting()

    def next_query(self) -> Query | None:
        """Return the next query, or None if the race is over. With no `paths`, none exists."""
        forward, backward = self._forward, self._backward
        unseen_hops = forward.level() + backward.level()
        if unseen_hops == math.inf or self.goal.is_met(self.paths, unseen_hops):
            return None
        if not self._probed:
            is_linked = any(backward.distances.hops.values())
            return self._probe(self.start) if is_linked else self._next_for(backward)
        return self._next_for(min(forward, backward, key=self._size))

    def learn(self, query: Query, result: QueryResult) -> None:
        side = self._backward if query.kind is QueryKind.BACKLINKS else self._forward
        if query.kind is QueryKind.LINKS:
            self._batches += 1
            # Redirects were followed, so their targets were asked too.
            side.take(target for _, target in result.redirects)
        side.take(result.missing)
        self._record(result, side)
        if query.kind is QueryKind.TWO_HOPS:
            self._learn_from_probe(query.pages[0], result)
        if result.cursor is not None:
            side.unfinished.append(replace(query, cursor=result.cursor))
            if query.cursor is None and result.links and not self.goal.shortest:
                self._requeue_unreached(side, query, result)
        self._look_for_meeting()

    def _learn_from_probe(self, page: str, result: QueryResult) -> None:
        aliases = {alias for alias, _ in result.redirects}
        listed = {target for source, target in result.links if source == page}
        listed.update(target for _, target in result.redirects)
        self._articles |= listed - aliases - self._graph.redirects.keys()
        if any(map(self._is_excluded, aliases)):
            # The result hides a direct link to an alias's target, which a batch will show.
            self._forward.unqueried[page] = None

    def _size(self, side: _Side) -> float:
        """Return how costly a side is to grow."""
        if not self.goal.shortest:
            return len(side.distances.hops)
        level = side.level()
        waiting = sum(side.distances.hops[page] == level for page in side.unqueried)
        return waiting + sum(len(query.pages) for query in side.unfinished)

    def _next_for(self, side: _Side) -> Query:
        hops = side.distances.hops
        if side.unfinished and (self.goal.shortest or not side.unqueried):
            return side.unfinished.popleft()
        if side is self._forward and (page := self._page_to_probe()):
            return self._probe(page)
        pages = nsmallest(BATCH, side.unqueried, key=hops.__getitem__)
        if self.goal.shortest:
            pages = [page for page in pages if hops[page] == hops[pages[0]]]
        return Query(
            QueryKind.LINKS if side is self._forward else QueryKind.BACKLINKS, side.take(pages)
        )

    def _page_to_probe(self) -> str | None:
        """Return the nearest article that is yet to be probed, or None if a batch is due."""
        if self.goal.shortest or len(self._probed) > EXTRA_PROBES + self._batches:
            return None
        unprobed = self._articles - self._probed
        pages = (page for page in self._forward.unqueried if page in unprobed)
        return min(pages, key=self._forward.distances.hops.__getitem__, default=None)

    def _probe(self, page: str) -> Query:
        """Aim at the pages nearest to the end that may have backlinks still to be found."""
        hops, redirects = self._backward.distances.hops, self._graph.redirects
        # Redirects come last, since a well-known page has dozens that hardly anything links to.
        targets = nsmallest(
            BATCH, self._backward.open_pages(), key=lambda to: (to in redirects, hops[to])
        )
        self._probed.add(page)
        return Query(QueryKind.TWO_HOPS, self._forward.take([page]), tuple(targets))

    def _requeue_unreached(self, side: _Side, query: Query, result: QueryResult) -> None:
        """Queue again the pages that a result did not reach before it was cut short."""
        # A page that the result did not reach looks like a dead end, and must not wait for a hub.
        answered = set(result.missing)
        followed = LinkGraph()  # Unlike the race's own, it has the redirects to excluded pages.
        if query.kind is QueryKind.BACKLINKS:
            answered.update(target for _, target in result.links)
        else:
            answered.update(source for source, _ in result.links)
            followed.redirects.update(result.redirects)
        for page in map(followed.landing, query.pages):
            if page not in answered and page in side.distances.hops and page != self.end:
                side.unqueried[page] = None

    def _record(self, result: QueryResult, side: _Side) -> None:
        for steps, cost in ((result.redirects, 0), (result.links, 1)):
            for source, target in steps:
                if self._is_excluded(source) or self._is_excluded(target):
                    continue
                if cost:
                    self._graph.add_link(source, target, via=target)
                else:
                    self._graph.redirects[source] = target
                if side is self._forward:
                    side.distances.add_step(source, target, cost)
                else:
                    side.distances.add_step(target, source, cost)

    def _is_excluded(self, page: str) -> bool:
        return self._excluded(page) and page not in (self.start, self.end)

    def _look_for_meeting(self) -> None:
        if not self._forward.distances.hops.keys().isdisjoint(self._backward.distances.hops.keys()):
            self.paths = self.goal.answer(self._graph, self.start, self.end)
