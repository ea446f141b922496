"""A race on a site that can list the links out of a batch of pages, and the links into them."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from heapq import nsmallest

from webweft.analysis.wikirace.graph import Goal, LinkGraph, Path, Reach

BATCH = 50


class Ask(Enum):
    LINKS = "the links of the pages, once their redirects are followed"
    BACKLINKS = "the pages that link to them, and the redirects that lead to them"
    TWO_HOPS = "the links of one page, and which of those link to the targets"


@dataclass(frozen=True)
class Query:
    ask: Ask
    pages: tuple[str, ...]
    targets: tuple[str, ...] = ()
    cursor: object = None  # Where the last reply stopped. Only the site can read it.


@dataclass
class Reply:
    links: list[tuple[str, str]] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    cursor: object = None  # None once the query has been answered in full.


class Side:
    """The pages reached from one end, and what has still to be asked about them."""

    def __init__(self, origin: str, far_end: str) -> None:
        self.reach = Reach(origin, self._reached)
        self.fresh = {origin: None}
        self.asked = {far_end}
        self.unfinished: deque[Query] = deque()

    def _reached(self, page: str) -> None:
        if page not in self.asked:
            self.fresh[page] = None

    def take(self, pages: Iterable[str]) -> tuple[str, ...]:
        taken = tuple(pages)
        self.asked.update(taken)
        for page in taken:
            self.fresh.pop(page, None)
        return taken

    def level(self) -> float:
        """All is known about the pages that are fewer hops away than this."""
        open_pages = [*self.fresh, *(page for query in self.unfinished for page in query.pages)]
        return min(map(self.reach.hops.__getitem__, open_pages), default=math.inf)


class BothEnds:
    """Grows the smaller side by a batch at a time, and looks for a meeting after every reply.

    The rest of a reply that was cut short is put off until nothing else is left, since one hub can
    fill thousands. To prove the fewest hops, it finishes each level in turn instead.

    >>> race = BothEnds("A", "D", Goal())
    >>> race.learn_of_end(Reply(links=[("C", "D")]), {"D"})
    >>> query = race.next_query()
    >>> query.ask.name, query.pages, query.targets
    ('TWO_HOPS', ('A',), ('D', 'C'))
    >>> race.learn(query, Reply(links=[("A", "B"), ("B", "C")]))
    >>> race.next_query(), race.paths[0].pages
    (None, ['A', 'B', 'C', 'D'])
    """

    def __init__(
        self, start: str, end: str, goal: Goal, excluded: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.start, self.end, self.goal = start, end, goal
        self.paths: list[Path] = []
        self._excluded = excluded
        self._probed = False
        self._graph = LinkGraph()
        self._forward, self._backward = Side(start, end), Side(end, start)
        self._look_for_meeting()

    def learn_of_end(self, reply: Reply, complete: Iterable[str]) -> None:
        """Take in what came with the end's name, and the pages whose backlinks are all in it."""
        self._backward.take(complete)
        self._record(reply, self._backward)
        self._look_for_meeting()

    def next_query(self) -> Query | None:
        """None when the race is over. If `paths` is empty then, there is no path."""
        forward, backward = self._forward, self._backward
        unseen_hops = forward.level() + backward.level()
        if unseen_hops == math.inf or self.goal.is_met(self.paths, unseen_hops):
            return None
        if not self._probed:
            if not any(backward.reach.hops.values()):  # Nothing is known to link to the end yet.
                return self._next_for(backward)
            self._probed = True
            targets = nsmallest(BATCH, backward.reach.hops, key=backward.reach.hops.__getitem__)
            return Query(Ask.TWO_HOPS, forward.take([self.start]), tuple(targets))
        return self._next_for(min(forward, backward, key=self._size))

    def learn(self, query: Query, reply: Reply) -> None:
        side = self._backward if query.ask is Ask.BACKLINKS else self._forward
        if query.ask is Ask.LINKS:  # Redirects were followed, so their targets were asked too.
            side.take(target for _, target in reply.redirects)
        side.take(reply.missing)
        self._record(reply, side)
        if query.ask is Ask.TWO_HOPS and any(
            self._is_excluded(alias) for alias, _ in reply.redirects
        ):
            side.fresh[self.start] = None  # That reply hides a direct link to an alias's target.
        if reply.cursor is not None:
            side.unfinished.append(replace(query, cursor=reply.cursor))
            if query.cursor is None and reply.links and not self.goal.shortest:
                self._ask_again(side, query, reply)
        self._look_for_meeting()

    def _size(self, side: Side) -> float:
        if not self.goal.shortest:
            return len(side.reach.hops)
        level = side.level()
        waiting = sum(side.reach.hops[page] == level for page in side.fresh)
        return waiting + sum(len(query.pages) for query in side.unfinished)

    def _next_for(self, side: Side) -> Query:
        hops = side.reach.hops
        if side.unfinished and (self.goal.shortest or not side.fresh):
            return side.unfinished.popleft()
        if side.unfinished and side.unfinished[0].ask is Ask.TWO_HOPS:
            return side.unfinished.popleft()
        pages = nsmallest(BATCH, side.fresh, key=hops.__getitem__)
        if self.goal.shortest:
            pages = [page for page in pages if hops[page] == hops[pages[0]]]
        return Query(Ask.LINKS if side is self._forward else Ask.BACKLINKS, side.take(pages))

    def _ask_again(self, side: Side, query: Query, reply: Reply) -> None:
        # A page that the reply did not reach looks like a dead end, and must not wait for a hub.
        answered = {link[query.ask is Ask.BACKLINKS] for link in reply.links}.union(reply.missing)
        followed = LinkGraph()  # Unlike the race's own, it has the redirects to excluded pages.
        followed.redirects.update(reply.redirects if query.ask is not Ask.BACKLINKS else ())
        for page in map(followed.landing, query.pages):
            if page not in answered and page in side.reach.hops and page != self.end:
                side.fresh[page] = None

    def _record(self, reply: Reply, side: Side) -> None:
        for steps, cost in ((reply.redirects, 0), (reply.links, 1)):
            for source, target in steps:
                if self._is_excluded(source) or self._is_excluded(target):
                    continue
                if cost:
                    self._graph.add_link(source, target, via=target)
                else:
                    self._graph.redirects[source] = target
                step = (source, target) if side is self._forward else (target, source)
                side.reach.add_step(*step, cost)

    def _is_excluded(self, page: str) -> bool:
        return self._excluded(page) and page not in (self.start, self.end)

    def _look_for_meeting(self) -> None:
        if not self._forward.reach.hops.keys().isdisjoint(self._backward.reach.hops.keys()):
            self.paths = self.goal.answer(self._graph, self.start, self.end)
