"""What a static host would answer, were the folder put on it."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from webweft.crawlers.parsing.headers import REDIRECTS
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.urls import WEB, identity, path_of, resolve
from webweft.crawlers.sitemap.folder.files import Folder, page_type
from webweft.crawlers.sitemap.folder.redirect_rules import Rules
from webweft.pipelines.inputs.source import Source

INDEXES = ("index.html", "index.htm")


class Answer(NamedTuple):
    status: int | None  # None if only the real host can tell.
    path: str | None = None  # Of the file that it gives.
    location: str | None = None
    detail: str | None = None


class Host:
    def __init__(self, folder: Folder, base: str) -> None:
        self.folder, self.base = folder, base
        self.scope = Scope([base], path_of(base), subdomains=False)
        has_rules = "_redirects" in folder.sizes
        self._rules = Rules(Source(folder.given / "_redirects") if has_rules else None, base)
        self._top = _decoded(path_of(base))
        self.name_of = cache(self._name_of)

    def url_of(self, path: str) -> str:
        folder, slash, name = path.rpartition("/")
        if name in INDEXES and file_at(self.folder, folder + slash) == path:
            path = folder + slash
        return self.base + quote(os.fsencode(path), safe="/!$&'()*+,=:@")

    def _name_of(self, url: str) -> str:
        """A page is read once, so each URL that gives it stands for the page's own."""
        path = self.answer(url).path if url in self.scope else None
        return self.url_of(path) if path and page_type(path) else url

    def answer(self, url: str) -> Answer:
        """For a URL in `scope`."""
        on_disk = self._on_disk(url)
        path, _, query = path_of(url).partition("?")
        found = self._rules.first_for(_decoded(path), query, has_file=on_disk.status != 404)
        if not found:
            return on_disk
        rule, target = found
        if rule.status >= 400:
            return Answer(rule.status)
        with suppress(ValueError):
            target = resolve(url, target)
            if rule.status in REDIRECTS:
                return Answer(rule.status, location=target)
            if not target.startswith(WEB) or identity(target) not in self.scope:
                return Answer(None, detail=f"_redirects passes it on to {target}")
            if rule.is_catch_all:
                return Answer(None, detail="only a rule for any URL answers it, in _redirects")
            given = self._on_disk(identity(target))
            return self._on_disk(given.location) if given.location else given
        return Answer(404, detail="_redirects sends it to an invalid URL")

    def _on_disk(self, url: str) -> Answer:
        address, mark, query = url.partition("?")
        whole = _decoded(path_of(address))
        path, folder = whole[len(self._top) :], self.folder
        if whole.startswith(self._top) and (found := file_at(folder, path)):
            return Answer(200, found)
        if f"{whole}/" == self._top or (path and file_at(folder, f"{path}/")):
            return Answer(301, location=f"{address}/{mark}{query}")
        tried = (f"{path}/", f"{path}.html/", f"{path}index.html/")
        for link, why in folder.unfollowed.items():
            if any(each.startswith(f"{link}/") for each in tried):
                return Answer(None, detail=why)
        is_folder = path in folder.folders or f"{path}/" in folder.folders
        return Answer(404, detail="the folder has no index.html" if is_folder else "no such file")


def file_at(folder: Folder, path: str) -> str | None:
    is_folder = path.endswith("/") or not path
    names = [path + index for index in INDEXES] if is_folder else [path, f"{path}.html"]
    return next((name for name in names if name in folder.sizes), None)


def _decoded(path: str) -> str:
    path = unquote(path, errors="surrogateescape")
    return re.sub("//+", "/", path) if "//" in path else path
