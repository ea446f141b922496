"""The files of a build folder. Paths are looked up in this list, and never on the disk.

So letter case counts on every system, and no link can name a file outside the folder.
"""

import os
from pathlib import Path

from webweft.pipelines.errors import BadInput, CannotFinish

PAGE_TYPES = {".html": "text/html", ".htm": "text/html", ".xhtml": "application/xhtml+xml"}


def page_type(path: str) -> str | None:
    return PAGE_TYPES.get(path[path.rfind(".") :].lower())


class Folder:
    def __init__(self, given: str) -> None:
        self.given = Path(given).expanduser()
        if not self.given.is_dir():
            cause = "is not a folder" if self.given.exists() else "does not exist"
            raise BadInput(f"{given} {cause}: name the folder that a site was built into")
        self.root = self.given.resolve()
        self.sizes: dict[str, int] = {}  # By path, with "/" on every system.
        self.folders = {""}  # Each of the others ends with "/".
        self.unfollowed: dict[str, str] = {}  # Symbolic links, and why.
        try:
            self._list("", (self.root,))
        except OSError as error:
            raise CannotFinish(f"cannot read {error.filename}: {error.strerror}") from None
        # Top down, so that the home page comes first.
        self.pages = sorted(filter(page_type, self.sizes), key=_top_down)
        if not self.pages:
            raise BadInput(f"{given} has no HTML file: was the site built?")

    def read(self, path: str) -> bytes:
        return read_file(str(self.root / path))

    def _list(self, prefix: str, way_down: tuple[Path, ...]) -> None:
        with os.scandir(way_down[-1]) as found:
            entries = [entry for entry in found if entry.name != ".git"]
        for entry in entries:
            path = prefix + entry.name
            if entry.is_symlink():
                end = Path(os.path.realpath(entry))
                if not os.path.exists(end):  # noqa: PTH110, since `Path.exists` may raise.
                    continue
                if not end.is_relative_to(self.root):
                    self.unfollowed[path] = "it is a symbolic link out of the folder"
                    continue
                if end in way_down:
                    self.unfollowed[path] = "it is a symbolic link to a folder above it"
                    continue
            if entry.is_dir():
                self.folders.add(f"{path}/")
                below = end if entry.is_symlink() else Path(entry)
                self._list(f"{path}/", (*way_down, below))
            elif entry.is_file():
                self.sizes[path] = entry.stat().st_size


def read_file(path: str, most_bytes: int = 0) -> bytes:
    """One that is over the limit is cut just past it."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123, since a `Path` for each page shows.
            is_over = 0 < most_bytes < os.fstat(file.fileno()).st_size
            return file.read(most_bytes + 1 if is_over else -1)
    except OSError as error:
        raise CannotFinish(f"cannot read {path}: {error.strerror}") from None


def _top_down(path: str) -> tuple[bool, str, bool, str]:
    folder, _, name = path.rpartition("/")
    return bool(folder), folder, not name.startswith("index."), name
