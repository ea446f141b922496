"""The plain searches that a race is measured against."""

from collections import deque

from webweft.analysis.wikirace.both_ends import BATCH, Ask, Query
from webweft.analysis.wikirace.graph import Goal, LinkGraph


class LevelByLevel:
    """From both ends: drain the smaller side's whole level, and then look for a meeting.

    It has the interface of `BothEnds`, and the same first reply, so the same spider can carry it.
    """

    def __init__(self, start, end, goal, excluded):
        self.start, self.end, self.paths = start, end, []
        self.graph = LinkGraph()
        self.seen = {Ask.LINKS: {start}, Ask.BACKLINKS: {end}}
        self.levels = {Ask.LINKS: [start], Ask.BACKLINKS: [end]}
        self.queries = deque()

    def learn_of_end(self, reply, complete):
        if complete:
            self.levels[Ask.BACKLINKS] = []
            self.learn(Query(Ask.BACKLINKS, (self.end,)), reply)

    def next_query(self):
        if not self.queries:
            self.paths = Goal().answer(self.graph, self.start, self.end)
            ask = min(self.levels, key=lambda side: len(self.levels[side]))
            level, self.levels[ask] = self.levels[ask], []
            if self.paths or not level:
                return None
            batches = (level[first : first + BATCH] for first in range(0, len(level), BATCH))
            self.queries.extend(Query(ask, tuple(batch)) for batch in batches)
        return self.queries.popleft()

    def learn(self, query, reply):
        self.graph.redirects.update(reply.redirects)
        for source, target in reply.links:
            self.graph.add_link(source, target, target)
        steps = reply.links if query.ask is Ask.LINKS else reply.links + reply.redirects
        for step in steps:
            page = step[query.ask is Ask.LINKS]
            if page not in self.seen[query.ask]:
                self.seen[query.ask].add(page)
                self.levels[query.ask].append(page)
        if reply.cursor:
            self.queries.appendleft(Query(query.ask, query.pages, cursor=reply.cursor))


def breadth_first_fetches(links, start, end):
    line, seen = [start], {start}
    for fetches, page in enumerate(line, 1):
        if end in links.get(page, ()):
            return fetches
        fresh = [target for target in links.get(page, ()) if target not in seen]
        seen.update(fresh)
        line += fresh
    raise AssertionError(f"no path from {start} to {end}")
