"""Markdown files in a repository, and the responses that GitHub would give to their links."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from pathspec import GitIgnoreSpec

from webweft.crawlers.parsing.urls import path_of
from webweft.crawlers.sitemap.folder.host import (
    UNREADABLE,
    Folder,
    Host,
    HostResponse,
    NotRead,
    decoded_path,
    is_markdown,
)
from webweft.pipelines.errors import BadInput

_Ignores = list[tuple[str, GitIgnoreSpec]]  # Each .gitignore, with the folder that it is in.

# On GitHub a file is at /owner/name/blob/branch/path, so "../../issues" is a working link.
_GITHUB_PAGE = re.compile(
    r"(?:\.\./){2,}(?:[^/.][^/]*/){0,2}(?:actions|archive|blob|branches|commits?|compare|discussions"
    r"|fork|graphs|issues|labels|milestones?|projects|pulls?|raw|releases|security|tags|tree|wiki)"
    r"(?:/|$)"
)


class Repository(Folder):
    """The repository around some files and folders. Its `pages` are the Markdown among those.

    A folder is listed only when a path leads into it, since a repository may be huge.
    """

    def __init__(self, names: Sequence[str]) -> None:
        paths = [Path(name).expanduser().resolve() for name in names]
        self._set_up(_root_of(paths))
        self._is_absolute = Path(names[0]).expanduser().is_absolute()
        self._unlisted: dict[str, tuple[Path, ...]] = {"": (self.root,)}
        self._entries: defaultdict[str, list[os.DirEntry[str]]] = defaultdict(list)
        self.files: dict[str, list[str]] = {}  # By the name that was given.
        for name, path in zip(names, paths, strict=True):
            if not path.is_relative_to(self.root):
                raise BadInput(f"{name} is in another repository than {names[0]}: check it apart")
            self.files[name] = list(self._files_at(path))
        self._named = {path for paths in self.files.values() for path in paths}
        self.pages = sorted(
            path for path in self._named if path in self.sizes and is_markdown(path)
        )

    def is_page(self, path: str) -> bool:
        return is_markdown(path)

    def is_checked(self, path: str) -> bool:
        return path in self._named and (is_markdown(path) or f"{path}/" in self.folders)

    def shown(self, path: str) -> str:
        file = self.root / path
        return Path(file if self._is_absolute else os.path.relpath(file)).as_posix()

    def reach(self, path: str) -> None:
        """List each folder on the way to a path."""
        for prefix in _prefixes(path):
            if ancestors := self._unlisted.pop(prefix, None):
                try:
                    super()._list(prefix, ancestors)
                except OSError as error:
                    self.unreadable[prefix.rstrip("/")] = f"{UNREADABLE}{error.strerror}"

    def readme_of(self, prefix: str) -> str | None:
        """Return the file that GitHub shows below a folder's listing."""
        paths = sorted(prefix + entry.name for entry in self._entries[prefix])
        readmes = (path for path in paths if Path(path).stem.lower() == "readme")
        return next((path for path in readmes if is_markdown(path) and path in self.sizes), None)

    def _list(self, prefix: str, ancestors: tuple[Path, ...]) -> None:
        self._unlisted[prefix] = ancestors

    def _add(self, path: str, entry: os.DirEntry[str], ancestors: tuple[Path, ...]) -> str | None:
        self._entries[path.removesuffix(entry.name)].append(entry)
        return super()._add(path, entry, ancestors)

    def _files_at(self, named: Path) -> Iterator[str]:
        path = named.relative_to(self.root).as_posix()
        if not named.is_dir():
            self.reach(path)
            yield path
            return
        prefix = "" if named == self.root else f"{path}/"
        self.reach(prefix)
        ignores = [each for above in _prefixes(prefix)[:-1] for each in self._ignores_in(above)]
        # A folder that was named is wanted, even if git ignores it.
        yield from self._walk(prefix, [] if _is_ignored(prefix, ignores) else ignores)

    def _walk(self, prefix: str, ignores: _Ignores) -> Iterator[str]:
        """Yield the project's own files below a folder, and any folder that cannot be listed."""
        self.reach(prefix)
        if prefix.rstrip("/") in self.unreadable:
            yield prefix.rstrip("/")
        ignores = ignores + self._ignores_in(prefix)
        for entry in self._entries[prefix]:
            path = prefix + entry.name
            if entry.is_symlink():
                continue  # Its links were written for the place where the file really is.
            if not entry.is_dir():
                if not _is_ignored(path, ignores):
                    yield path
            elif not (_is_tool_folder(entry.name) or _is_ignored(f"{path}/", ignores)):
                yield from self._walk(f"{path}/", ignores)

    def _ignores_in(self, prefix: str) -> _Ignores:
        if f"{prefix}.gitignore" not in self.sizes:
            return []
        patterns: list[Any] = []
        with suppress(NotRead):
            for line in (
                self.read(f"{prefix}.gitignore").decode("utf-8-sig", "replace").splitlines()
            ):
                with suppress(ValueError, re.error):  # Git skips a malformed pattern too.
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
        return [(prefix, GitIgnoreSpec(patterns))]


def _root_of(paths: list[Path]) -> Path:
    """Return the git repository's root, or else the current folder, or else what holds them all."""
    common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    for start in (common, paths[0]):
        for folder in (start, *start.parents):
            if os.path.lexists(folder / ".git"):
                return folder
    return Path.cwd() if common.is_relative_to(Path.cwd()) else common


def _prefixes(path: str) -> list[str]:
    return ["", *(path[: slash.end()] for slash in re.finditer("/", path))]


def _is_tool_folder(name: str) -> bool:
    return name == "node_modules" or (name.startswith(".") and name != ".github")


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    for prefix, spec in reversed(ignores):
        if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
            return verdict
    return False


class RepositoryHost(Host):
    """Responds as GitHub's view of a repository does, with the repository's root at `base`."""

    folder: Repository
    is_website = False

    def url_of(self, path: str) -> str:
        return self._url(path)

    def is_in_folder(self, url: str) -> bool:
        return url in self.scope and not decoded_path(path_of(url)).startswith("/../")

    def _canonical_url(self, url: str) -> str:
        """Keep a link to a Markdown file's source apart, since its fragments are line numbers."""
        is_source = {"plain", "raw"}.intersection(parse_qs(url.partition("?")[2]))
        return url if is_source else super()._canonical_url(url)

    def _on_disk(self, url: str) -> HostResponse:
        repository = self.folder
        path = decoded_path(path_of(url.partition("?")[0])).strip("/")
        if f"{path}/".startswith("../"):
            return self._outside(path)
        prefix = f"{path}/" if path else ""
        repository.reach(prefix)
        if path in repository.sizes:
            return HostResponse(200, path)
        if unknown := self._unknown(path, [path]):
            return unknown
        if prefix in repository.folders:
            return HostResponse(200, repository.readme_of(prefix) or prefix or "./")
        return HostResponse(404, detail="no such file")

    def _outside(self, path: str) -> HostResponse:
        root = self.folder.root
        if _GITHUB_PAGE.match(path):
            return HostResponse(None, detail="it is one of GitHub's own pages")
        # With no git repository, the root is only a guess.
        if not os.path.lexists(root / ".git") and os.path.lexists(root / path):
            return HostResponse(None, detail=f"it is outside {root}")
        return HostResponse(404, detail=f"{path} leads out of the repository")
