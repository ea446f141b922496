"""The report of a store that is changing. Only the parts that may have changed are drawn again."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

from webweft.pipelines.errors import BadInput, WebweftError
from webweft.pipelines.report.contents import Part, parts_of
from webweft.pipelines.report.document import Drawn, document, draw
from webweft.pipelines.report.queries import Query, Record
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import run_numbered
from webweft.pipelines.store.snapshot import snapshot

REST = 2  # Times as long as a part took to draw, which leaves the crawl most of a core.
LONG_SECONDS, LONG_REST = 5, 10  # Each second beyond those earns a longer one.
SLOW_TO_OPEN, OPENING_REST = 0.05, 100  # An earlier version's store is copied to be read.
FEEDS_SECONDS = 20  # Polls fall overdue, and entries are sent, with no run to tell of it.


def rest_after(seconds: float) -> float:
    """
    >>> rest_after(1), rest_after(60)
    (2, 560)
    """
    return REST * min(seconds, LONG_SECONDS) + LONG_REST * max(seconds - LONG_SECONDS, 0)


class Page(NamedTuple):
    html: bytes
    version: str


class _Kept(NamedTuple):
    drawn: Drawn
    rests_until: float

    def serves_for(self, part: Part) -> bool:
        if part.is_going and self.drawn.part.is_going:
            return time.monotonic() < self.rests_until
        is_old = part.run.job == "feeds" and time.monotonic() > self.rests_until + FEEDS_SECONDS
        return part == self.drawn.part and not is_old


class LiveReport:
    """One thread may refresh it, while others read `page` and ask for a site's rows."""

    def __init__(self, store_path: str, most_rows: int, run: int | None = None) -> None:
        self._path = Path(store_path).expanduser()
        self._most_rows, self._run = most_rows, run
        self._kept: dict[str, _Kept] = {}
        self._rests_until = 0.0
        self._trouble = "the store is still being read, which takes minutes for a million pages"
        self.page = self._page()

    def refresh(self) -> None:
        if time.monotonic() < self._rests_until:
            return
        before, started = (self._kept, self._trouble), time.thread_time()
        try:
            self._draw()
            self._trouble = ""
        except WebweftError as problem:
            self._trouble, spent = str(problem), time.thread_time() - started
            if spent > LONG_SECONDS:
                self._rests_until = time.monotonic() + rest_after(spent)
        if (self._kept, self._trouble) != before:
            self.page = self._page()
        for name, kept in before[0].items():
            if kept.drawn.served and kept is not self._kept.get(name):
                kept.drawn.served.close()

    def rows(self, part: str, query: Query, url: str | None, page: int, size: int) -> Record:
        while True:  # A site may be drawn anew, and its run may end, as it is being asked.
            kept = self._kept.get(part) or self._kept.get(part.removesuffix("@live"))
            if not (kept and kept.drawn.served):
                raise BadInput("that map is no longer here")
            if answer := kept.drawn.served.answer(query, url, page, size):
                return answer

    def _page(self) -> Page:
        drawn = [kept.drawn for kept in self._kept.values()]
        html = document(drawn, live=True, trouble=self._trouble)
        return Page(html, hashlib.sha256(html).hexdigest()[:32])

    def _draw(self) -> None:
        if not self._path.exists():
            self._kept = {}
            return
        started = time.thread_time()
        # Opened each time, since the user may have deleted the store and begun again.
        with snapshot(self._path, check=False) as store:
            if (spent := time.thread_time() - started) > SLOW_TO_OPEN:
                self._rests_until = time.monotonic() + OPENING_REST * spent
            only = None if self._run is None else run_numbered(store, self._run)
            parts = parts_of(store, only)
            for part in parts:  # One by one, so that a failure loses none that is drawn.
                self._kept = self._kept | {part.id: self._up_to_date(store, part)}
            self._kept = {part.id: self._kept[part.id] for part in parts}

    def _up_to_date(self, store: Store, part: Part) -> _Kept:
        if (kept := self._kept.get(part.id)) and kept.serves_for(part):
            return kept
        started = time.thread_time()
        drawn = draw(store, part, self._most_rows, live=True)
        return _Kept(drawn, time.monotonic() + rest_after(time.thread_time() - started))
