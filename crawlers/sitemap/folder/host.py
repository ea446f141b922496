"""A build folder, and the responses that a static host would give for it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from webweft.analysis.names import paths_inside
from webweft.crawlers.parsing.headers import REDIRECTS
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import WEB, identity, origin_of, path_of, resolve
from webweft.crawlers.sitemap.folder.providers import UNKNOWN, Endings, Provider
from webweft.crawlers.sitemap.folder.redirects import RedirectRules, Rule
from webweft.pipelines.audit.destinations import MAX_HOPS
from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.items import LIMIT

PAGE_TYPES = {".html": "text/html", ".htm": "text/html", ".xhtml": "application/xhtml+xml"}
MARKDOWN = "text/markdown"
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mkdn")
UNREADABLE = "it cannot be read: "

INDEXES = ("index.html", "index.htm")
_FUNCTIONS = ("/.netlify/", "/api/")  # Where Netlify and Vercel run code, which is not in a build.


class NotRead(Exception):
    """A file could not be read in full. The message is the detail of its row."""


def page_type(path: str) -> str | None:
    """Return the media type of a page's file, or None for any other file."""
    return PAGE_TYPES.get(path[path.rfind(".") :].lower())


def is_markdown(path: str) -> bool:
    return path.lower().endswith(MARKDOWN_SUFFIXES)


class Folder:
    """The files of a build folder, listed once.

    Paths are looked up in this list, and never on the disk. So letter case counts on every system,
    and no link can name a file outside the folder.
    """

    def __init__(self, given: str) -> None:
        self._set_up(Path(given).expanduser())
        try:
            self._list("", (self.root,))
        except OSError as error:
            raise CannotFinish(f"cannot read {error.filename}: {error.strerror}") from None
        # Top down, so that the home page comes first.
        self.pages = sorted(filter(page_type, self.sizes), key=_top_down)
        if not self.pages and self.unreadable:
            path, reason = min(self.unreadable.items())
            raise CannotFinish(f"no page of {given} could be read: {path}: {reason}")
        if not self.pages:
            raise BadInput(f"{given} has no HTML or Markdown file: was the site built?")

    def _set_up(self, given: Path) -> None:
        self.given = given
        self.root = given.resolve()
        self.sizes: dict[str, int] = {}  # By path, with "/" on every system.
        self.folders = {""}  # Each of the others ends with "/".
        self.unreadable: dict[str, str] = {}  # Other files and folders, and why.
        self.loops: set[str] = set()  # Symbolic links to a folder above them.

    def is_page(self, path: str) -> bool:
        return bool(page_type(path))

    def is_checked(self, path: str) -> bool:
        """Return whether to report that a path cannot be read, even if nothing links to it."""
        return True

    def shown(self, path: str) -> str:
        """Return a file's name for a message."""
        return (self.given / path).as_posix()

    def read(self, path: str, max_bytes: int = 0) -> bytes:
        return read_file(str(self.root / path), max_bytes)

    def is_readable(self, path: str) -> bool:
        return os.access(os.path.join(self.root, path), os.R_OK)  # noqa: PTH118, for speed.

    def _list(self, prefix: str, ancestors: tuple[Path, ...]) -> None:
        with os.scandir(ancestors[-1]) as found:
            entries = [entry for entry in found if entry.name != ".git"]
        for entry in entries:
            path = prefix + entry.name
            try:
                reason = self._add(path, entry, ancestors)
            except OSError as error:
                reason = f"{UNREADABLE}{error.strerror}"
            if reason:
                self.unreadable[path] = reason

    def _add(self, path: str, entry: os.DirEntry[str], ancestors: tuple[Path, ...]) -> str | None:
        """Add a file or a folder to the list, or else return the reason why it cannot be read."""
        target = Path(os.path.realpath(entry)) if entry.is_symlink() else None
        if target and not os.path.exists(target):  # noqa: PTH110, since `Path.exists` may raise.
            return "it is a symbolic link to nothing"
        if entry.is_dir():
            self.folders.add(f"{path}/")
        if target and not target.is_relative_to(self.root):
            return "it is a symbolic link out of the folder"
        if target in ancestors:
            self.loops.add(path)
        elif entry.is_dir():
            self._list(f"{path}/", (*ancestors, target or Path(entry)))
        elif entry.is_file():
            self.sizes[path] = entry.stat().st_size
        else:
            return "it is a pipe, a socket or a device"
        return None


def read_file(path: str, max_bytes: int = 0) -> bytes:
    """Read a whole file, or raise `NotRead`. A limit of 0 means no limit."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123, since a `Path` for each page is slow.
            if 0 < max_bytes < os.fstat(file.fileno()).st_size:
                raise NotRead(f"{LIMIT}it has over {max_bytes:,} bytes")
            return file.read()
    except OSError as error:
        raise NotRead(f"{UNREADABLE}{error.strerror}") from None


def _top_down(path: str) -> tuple[bool, str, bool, str]:
    folder, _, name = path.rpartition("/")
    return bool(folder), folder, not name.startswith("index."), name


class HostResponse(NamedTuple):
    """What a static host would respond with."""

    status: int | None  # None if only the real host can tell.
    path: str | None = None  # The file that it serves.
    location: str | None = None
    detail: str | None = None
    fallback: str | None = None  # The file that a rule gives for any URL, as for an app's routes.


class Host:
    """Responds to URLs as a static host would, if the folder were published at `base`."""

    is_website = True  # It may have sitemaps, and is published as a whole.

    def __init__(
        self, folder: Folder, base: str, provider: Provider = UNKNOWN, rules: Iterable[Rule] = ()
    ) -> None:
        self.folder = folder
        self.base = base
        self.scope = Scope([base], path_of(base), subdomains=False)
        self._provider = provider
        self._rules = RedirectRules(rules)
        self._base_path = decoded_path(path_of(base))
        self.canonical_url = cache(self._canonical_url)
        self.intended_url = cache(self._intended_url)

    def url_of(self, path: str) -> str:
        """Return the URL of a file. That of an index page is its folder's."""
        folder, slash, name = path.rpartition("/")
        is_index = name in INDEXES and file_at(self.folder, folder + slash) in (path, None)
        if is_index:
            return self._url(folder + self._provider.index.served[0] if folder else "")
        if name.endswith(".html"):
            return self._url(path.removesuffix(".html") + self._provider.file.served[0])
        return self._url(path)

    def _url(self, path: str) -> str:
        return self.base + quote(os.fsencode(path), safe="/!$&'()*+,=:@")

    def _canonical_url(self, url: str) -> str:
        """Return the one URL of the page that a URL serves. Any other URL is unchanged."""
        path = self.respond(url).path if url in self.scope else None
        return self.url_of(path) if path and self.folder.is_page(path) else url

    def _intended_url(self, url: str) -> str | None:
        """Return the URL that a link meant, if it has left out the base's path, or else None.

        That is never the home page, since a link to the host's own is as likely to be meant.
        """
        if url in self.scope or url not in self.scope.whole_host:
            return None
        for path in paths_inside(path_of(url), self.scope.folder):
            _, response = self.follow_redirects(f"{origin_of(self.base)}{path}")
            if response.path and (intended := self.url_of(response.path)) != self.base:
                return intended
        return None

    def follow_redirects(self, url: str) -> tuple[str, HostResponse]:
        """Follow the redirects of a URL in `scope`, as far as they stay in it."""
        response = self.respond(url)
        for _ in range(MAX_HOPS):
            location = response.location
            if not location or not location.startswith(WEB) or identity(location) not in self.scope:
                break
            url = identity(location)
            response = self.respond(url)
        return url, response

    def deciding_rule(self, url: str) -> Rule | None:
        """Return the rule that decides the response to a URL in `scope`, if one does."""
        found = self._rule_for(url, self._on_disk(url))
        return found[0] if found else None

    def _rule_for(self, url: str, on_disk: HostResponse) -> tuple[Rule, str] | None:
        path, _, query = path_of(url).partition("?")
        return self._rules.first_for(decoded_path(path), query, has_file=on_disk.status != 404)

    def is_in_folder(self, url: str) -> bool:
        """Return whether the folder is to serve a URL, and not another project, proxy or app."""
        if url not in self.scope:
            return False
        end, response = self.follow_redirects(url)
        return response.status is not None or not self.deciding_rule(end)

    def respond(self, url: str) -> HostResponse:
        """Return the response to a URL in `scope`, by the files and the rules."""
        on_disk = self._on_disk(url)
        if not (found := self._rule_for(url, on_disk)):
            return on_disk
        rule, target = found
        if rule.doubt:
            return HostResponse(None, detail=f"{rule.doubt}, in {rule.file}")
        if rule.status >= 400:
            return HostResponse(rule.status)
        with suppress(ValueError):
            target = resolve(url, target)
            if rule.status in REDIRECTS:
                return HostResponse(rule.status, location=target)
            if not target.startswith(WEB) or identity(target) not in self.scope:
                return HostResponse(None, detail=f"{rule.file} passes it on to {target}")
            served = self._on_disk(identity(target))
            if served.location:
                served = self._on_disk(served.location)
            if served.status == 404 and path_of(target).startswith(_FUNCTIONS):
                return HostResponse(None, detail=f"{rule.file} passes it on to a function")
            if rule.is_catch_all:
                detail = f"only a rule for any URL answers it, in {rule.file}"
                return HostResponse(None, detail=detail, fallback=served.path)
            return served
        return HostResponse(404, detail=f"{rule.file} sends it to an invalid URL")

    def _on_disk(self, url: str) -> HostResponse:
        """Return the response to a URL by the files alone."""
        address, mark, query = url.partition("?")
        full_path = decoded_path(path_of(address))
        # From the slash that ends the base, or empty for the base without it.
        rooted = full_path[len(self._base_path) - 1 :]
        moved = None
        for name, endings, ending in self._candidates(rooted):
            if not (file := self._file_named(name)):
                continue
            if endings is None or ending in endings.served:
                return HostResponse(200, file)
            if ending in endings.redirected:
                moved = moved or file
        if moved:
            location = f"{self.url_of(moved)}{mark}{query}"
            return HostResponse(self._provider.redirect_status, location=location)
        path = rooted[1:]
        if unknown := self._unknown(path, [*_file_names_for(path), *_file_names_for(f"{path}/")]):
            return unknown
        is_folder = path in self.folder.folders or f"{path}/" in self.folder.folders
        has_no_index = is_folder and not file_at(self.folder, f"{path.rstrip('/')}/")
        return HostResponse(
            404, detail="the folder has no index.html" if has_no_index else "no such file"
        )

    def _candidates(self, rooted: str) -> Iterator[tuple[str, Endings | None, str]]:
        """Yield each file that may serve a path, the endings that it takes, and this path's."""
        file, index = self._provider.file, self._provider.index
        stem = rooted.removesuffix("/")
        ending = rooted[len(stem) :]
        if not ending:
            if stem.endswith("/index.html"):
                yield stem[1:], index, "/index.html"
            else:
                yield stem[1:], file if stem.endswith(".html") else None, ".html"
            yield f"{stem}.html"[1:], file, ending
        for name in INDEXES:
            yield f"{stem}/{name}"[1:], None if rooted == "/" else index, ending
        if ending:
            yield f"{stem}.html"[1:], file, ending

    def _file_named(self, name: str) -> str | None:
        if name in self.folder.sizes:
            return name
        return self._by_lower_case.get(name.lower()) if self._provider.ignores_case else None

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {name.lower(): name for name in sorted(self.folder.sizes)}

    def _unknown(self, path: str, names: list[str]) -> HostResponse | None:
        """Return the response if one of the names, or a folder above the path, cannot be read."""
        above = [path[: slash.start()] for slash in re.finditer("/", path)]
        for name in (*above, *names):
            if name in self.folder.unreadable:
                return HostResponse(None, detail=self.folder.unreadable[name])
            if name in self.folder.loops:
                return HostResponse(None, detail="it is a symbolic link to a folder above it")
        return None


def file_at(folder: Folder, path: str) -> str | None:
    """Return the file that serves a path, or None."""
    return next((name for name in _file_names_for(path) if name in folder.sizes), None)


def _file_names_for(path: str) -> list[str]:
    """List the files that may serve a path, in the order in which they are tried."""
    is_folder = path.endswith("/") or not path
    return [path + index for index in INDEXES] if is_folder else [path, f"{path}.html"]


def decoded_path(path: str) -> str:
    path = unquote(path, errors="surrogateescape")
    return re.sub("//+", "/", path) if "//" in path else path
