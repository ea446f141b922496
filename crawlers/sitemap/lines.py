"""The URLs that wait to be checked, in a line for each origin."""

from dataclasses import dataclass

from webweft.crawlers.parsing.urls import Origin, origin_of
from webweft.crawlers.sitemap.references import Reference
from webweft.pipelines.store.scratch import Scratch


@dataclass(slots=True)
class Line:
    db: Scratch
    number: int
    is_ours: bool
    taken: int = 0
    added: int = 0

    def __len__(self) -> int:
        return self.added - self.taken

    def take(self) -> Reference:
        self.db.flush()
        query = (
            "SELECT url, coalesce(request_url, url), kind FROM lines WHERE line = ? AND place = ?"
        )
        url, request_url, kind = self.db.execute(query, (self.number, self.taken)).fetchone()
        self.taken += 1
        return Reference(url, request_url, kind, self.is_ours)


class Lines(dict[tuple[Origin, bool], Line]):
    """They are kept on disk, since each page of a site may have images of its own."""

    def __init__(self) -> None:
        self.invalid: list[str] = []
        self._db = Scratch(
            "CREATE TABLE lines (line, place, url, request_url, kind, PRIMARY KEY (line, place))"
            " WITHOUT ROWID"
        )

    def add(self, reference: Reference) -> None:
        url, request_url, kind, is_ours = reference
        if not request_url:
            self.invalid.append(url)
            return
        key = origin_of(url), is_ours
        if (line := self.get(key)) is None:
            line = self[key] = Line(self._db, len(self), is_ours)
        spelled = None if request_url == url else request_url
        self._db.add("lines", (line.number, line.added, url, spelled, kind))
        line.added += 1
