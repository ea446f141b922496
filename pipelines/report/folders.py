"""The folder tree, with the URLs and the problems under each folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webweft.pipelines.report.sitemap_pages import SitePages, folders_of

DEEPEST = 12


@dataclass
class Folder:
    path: str
    name: str
    urls: int = 0
    errors: int = 0
    inner: "dict[str, Folder]" = field(default_factory=dict)

    def shown(self) -> "list[Folder]":
        """Many sites give every page a folder of its own, and those say nothing."""
        return sorted(
            (folder for folder in self.inner.values() if folder.urls > 1 or not self.path),
            key=lambda folder: (-folder.urls, folder.path),
        )


def folder_tree(site: SitePages, errors: Mapping[str, int]) -> Folder:
    """A nameless root, with a folder for each origin."""
    root = Folder("", "")
    for place in site.places:
        folder = root
        root.urls += 1
        for path in folders_of(place.name)[:DEEPEST]:
            if path not in folder.inner:
                folder.inner[path] = Folder(path, path.removeprefix(folder.path))
            folder = folder.inner[path]
            folder.urls += 1
            folder.errors += errors.get(place.name, 0)
    return root
