"""The report of a store that is changing. Only the parts that may have changed are drawn again."""

import time
from pathlib import Path
from typing import NamedTuple

from webweft.pipelines.errors import WebweftError
from webweft.pipelines.report.contents import Part, parts_of
from webweft.pipelines.report.document import Drawn, document, draw
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.snapshot import snapshot

REST = 2  # Times as long as a part took to draw, which leaves the crawl most of a core.
FEEDS_SECONDS = 20  # Polls fall overdue, and entries are sent, with no run to tell of it.


class _Kept(NamedTuple):
    drawn: Drawn
    rests_until: float

    def serves_for(self, part: Part) -> bool:
        if part.is_going and self.drawn.part.is_going:
            return time.monotonic() < self.rests_until
        is_old = part.run.job == "feeds" and time.monotonic() > self.rests_until + FEEDS_SECONDS
        return part == self.drawn.part and not is_old


class LiveReport:
    """Not safe for two threads at once."""

    def __init__(self, store_path: str) -> None:
        self._path = Path(store_path).expanduser()
        self._kept: dict[str, _Kept] = {}

    def current(self) -> bytes:
        trouble = ""
        try:
            self._refresh()
        except WebweftError as problem:
            trouble = str(problem)
        drawn = [kept.drawn for kept in self._kept.values()]
        return document(drawn, live=True, trouble=trouble)

    def _refresh(self) -> None:
        if not self._path.exists():
            self._kept = {}
            return
        # Opened each time, since the user may have deleted the store and begun again.
        with snapshot(self._path, check=False) as store:
            self._kept = {part.id: self._up_to_date(store, part) for part in parts_of(store)}

    def _up_to_date(self, store: Store, part: Part) -> _Kept:
        if (kept := self._kept.get(part.id)) and kept.serves_for(part):
            return kept
        started = time.thread_time()
        drawn = draw(store, part)
        return _Kept(drawn, time.monotonic() + REST * (time.thread_time() - started))
