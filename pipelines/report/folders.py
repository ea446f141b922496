"""The folder tree, with the URLs and the problems under each folder."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from webweft.pipelines.report.sitemap_pages import SitePages, folders_of

DEEPEST = 12
MOST_INNER, MOST_FOLDERS = 100, 5000


@dataclass(slots=True)
class Folder:
    path: str
    outer: "Folder | None" = None
    urls: int = 0
    errors: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    inner: int = 0  # How many folders in it are worth showing.
    shown: "list[Folder]" = field(default_factory=list)  # The largest of those.

    @property
    def name(self) -> str:
        return self.path.removeprefix(self.outer.path if self.outer else "")


class FolderTree:
    """A nameless root, with a folder for each origin. A link that is no URL is in the root only."""

    def __init__(self, site: SitePages) -> None:
        self._scratch = scratch = site.scratch
        self.root = Folder("", urls=site.size)
        self.in_no_folder = 0
        self.largest = heapq.nsmallest(
            MOST_FOLDERS, self._folders(site), key=lambda folder: (-folder.urls, folder.path)
        )
        errors = "SELECT sum(errors) FROM at_url WHERE name >= ?1 AND name < ?1 || char(0x10ffff)"
        for folder in self.largest:  # None comes before the one that holds it.
            if folder.outer and len(folder.outer.shown) < MOST_INNER:
                folder.outer.shown.append(folder)
                folder.errors = scratch.value(errors, folder.path) or 0

    def _folders(self, site: SitePages) -> Iterator[Folder]:
        """In the order of their names the URLs of a folder stand together, so few are open."""
        rows = self._scratch.db.execute(
            "SELECT folder, outcome, count(*) FROM urls WHERE id <= ? GROUP BY 1, 2 ORDER BY 1",
            (site.size,),
        )
        opened = [self.root]
        for path, outcome, number in rows:
            if path is None:
                self.in_no_folder += number
                continue
            yield from _close(opened, path)
            for inner in folders_of(path)[len(opened) - 1 : DEEPEST]:
                opened.append(Folder(inner, opened[-1]))
            for folder in opened[1:]:
                folder.urls += number
                folder.outcomes[outcome] += number
        yield from _close(opened, "")


def _close(opened: list[Folder], next_path: str) -> Iterator[Folder]:
    while not next_path.startswith(opened[-1].path):
        folder = opened.pop()
        # Many sites give every page a folder of its own, and those say nothing.
        if folder.urls > 1 or len(opened) == 1:
            opened[-1].inner += 1
            yield folder
