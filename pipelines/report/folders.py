"""The folder tree, with the URLs and the problems under each folder."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from webweft.pipelines.report.sitemap_pages import SitePages, folders_of

DEEPEST = 12


@dataclass
class Folder:
    path: str
    name: str
    errors: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    inner: "dict[str, Folder]" = field(default_factory=dict)

    @property
    def urls(self) -> int:
        return self.outcomes.total()

    def shown(self) -> "list[Folder]":
        """Many sites give every page a folder of its own, and those say nothing."""
        return sorted(
            (folder for folder in self.inner.values() if folder.urls > 1 or not self.path),
            key=lambda folder: (-folder.urls, folder.path),
        )


def folder_tree(site: SitePages, errors: Mapping[str, int]) -> Folder:
    """A nameless root, with a folder for each origin. A link that is no URL is in the root only."""
    errors_under: Counter[str] = Counter()
    for page, number in errors.items():
        errors_under.update(dict.fromkeys(folders_of(page), number))
    root = Folder("", "")
    for place in site.places:
        folder = root
        root.outcomes[place.outcome] += 1
        for path in place.folders[:DEEPEST]:
            if path not in folder.inner:
                name = path.removeprefix(folder.path)
                folder.inner[path] = Folder(path, name, errors_under[path])
            folder = folder.inner[path]
            folder.outcomes[place.outcome] += 1
    return root
