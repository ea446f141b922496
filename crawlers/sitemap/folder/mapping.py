"""Storing the map of a folder: its pages, what they link to and load, and its sitemaps."""

import mimetypes
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing

from webweft.crawlers.parsing.css import references_in
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.robots import Rules
from webweft.crawlers.parsing.statuses import describe_status, outcome_of_error
from webweft.crawlers.parsing.targets import target_of, unfetchable
from webweft.crawlers.parsing.urls import WEB, identity
from webweft.crawlers.parsing.xml_sitemaps import Listing, read_sitemap, web_urls
from webweft.crawlers.sitemap.folder.batches import read_pages
from webweft.crawlers.sitemap.folder.files import page_type
from webweft.crawlers.sitemap.folder.host import Host
from webweft.crawlers.sitemap.listings import MAX_BYTES, listed_leads, unreadable
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.renaming import renamed
from webweft.pipelines.audit.destinations import MAX_HOPS, TOO_LONG
from webweft.pipelines.content import OTHER_VERSIONS, Content, Link
from webweft.pipelines.items import INVALID_URL, Check, Lead, Outcome, Visit
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.writer import write_checks, write_stylesheet, write_visits

SHELL_WORDS = 15
OUTSIDE = "it is outside the folder"


class FolderMap:
    def __init__(self, host: Host, options: Options) -> None:
        self._host, self._options = host, options
        self.counts: Counter[Outcome] = Counter()
        self.unread: list[Visit] = []  # Pages that are past a limit.
        self.is_all_shells = True  # Each page is empty until its scripts have run.
        self._linked: dict[str, str] = {}  # Each target, and the first page that has it.
        self._loaded: dict[str, bool] = {}  # Each resource, and whether it is a stylesheet.
        self._invalid: set[str] = set()
        self._settled: set[str] = set()
        urls = {path: host.url_of(path) for path in host.folder.pages}
        self.pages = {
            path: url
            for path, url in urls.items()
            if host.answer(url).path == path and not options.exclusion(url)
        }

    async def write(self, run: ActiveRun, most_bytes: int) -> None:
        host = self._host
        async with aclosing(read_pages(host.folder, self.pages, most_bytes)) as batches:
            async for visits in batches:
                for visit in visits:
                    visit.found_on = self._linked.get(visit.url)
                    if visit.content:
                        visit.content = renamed(visit.content, host.name_of)
                        self._note(visit.url, visit.content)
                    else:
                        self.unread.append(visit)
                self._save(run, visits)
        async for lead in self._listed(run):
            self._linked.setdefault(lead.url, lead.found_on or "")
        left_out = (url for url in map(host.url_of, host.folder.pages) if url not in self._settled)
        self._save(run, list(self._others([*self._linked, *left_out])))
        write_checks(run, list(self._checks(run)))

    def _note(self, url: str, content: Content) -> None:
        if self.is_all_shells:
            is_empty = not content.links and (content.traits.word_count or 0) < SHELL_WORDS
            self.is_all_shells = is_empty and any(link[3] == "script" for link in content.resources)
        versions = [url for url, _, _, kind in content.resources if kind in OTHER_VERSIONS]
        new = {*content.links.targets, *versions}.difference(self._linked)
        self._linked |= dict.fromkeys(sorted(new - {url}), url)
        self._invalid.update(target for target, to in content.spellings.items() if not to)
        self._note_loaded(content.resources)

    def _note_loaded(self, resources: Iterable[Link]) -> None:
        for target, _, _, kind in resources:
            self._loaded[target] = kind == "stylesheet" or self._loaded.get(target, False)

    def _save(self, run: ActiveRun, visits: list[Visit]) -> None:
        self._settled.update(visit.url for visit in visits)
        self.counts.update(visit.outcome for visit in visits)
        write_visits(run, visits)

    def _listed(self, run: ActiveRun) -> AsyncIterator[Lead]:
        host, folder = self._host, self._host.folder
        robots = folder.read("robots.txt") if "robots.txt" in folder.sizes else b""
        named = web_urls(Rules(robots, "webweft").sitemaps, host.base)
        usual = [f"{host.base}sitemap.xml"]
        robots_url = f"{host.base}robots.txt"
        return listed_leads(run, host.scope, robots_url, named, usual, self._sitemap, host.name_of)

    async def _sitemap(self, url: str) -> Listing | Check:
        host, url = self._host, identity(url)
        if url not in host.scope:
            return Check(url, Outcome.SKIPPED, OUTSIDE)
        self._settled.add(url)
        if not (path := host.answer(url).path):
            return self._check(url)
        try:
            return read_sitemap(host.folder.read(path), url, MAX_BYTES) or unreadable(url)
        except TooComplex as error:
            return Check(url, Outcome.UNREACHABLE, str(error))

    def _others(self, urls: list[str]) -> Iterator[Visit]:
        """The rows of what is no page."""
        for url in urls:
            finder = self._linked.get(url)
            for hops in range(MAX_HOPS + 2):  # A rule may lead on for ever.
                if url in self._settled or not (url in self._host.scope or url in self._invalid):
                    break
                self._settled.add(url)
                visit = self._visit(url)
                visit.found_on = finder
                if hops > MAX_HOPS and visit.redirect_to:
                    visit.outcome, visit.detail = Outcome.BROKEN, TOO_LONG
                yield visit
                finder, url = url, visit.redirect_to or url

    def _visit(self, url: str) -> Visit:
        if url in self._invalid:
            return Visit(url, Outcome.BROKEN, INVALID_URL)
        if reason := self._options.exclusion(url):
            return Visit(url, Outcome.SKIPPED, reason)
        status, path, location, detail = self._host.answer(url)
        if path:
            kind, size = mimetypes.guess_type(path)[0], self._host.folder.sizes[path]
            return Visit(url, Outcome.FILE, None, status, kind, size_bytes=size)
        if location:
            is_web = location.startswith(WEB)
            target = self._host.name_of(identity(location)) if is_web else unfetchable(location)
            detail = "to a fragment" if "#" in location else None
            return Visit(url, Outcome.REDIRECT, detail, status, redirect_to=target)
        if status is None:
            return Visit(url, Outcome.UNREACHABLE, detail)
        return Visit(url, outcome_of_error(status), detail or describe_status(status), status)

    def _checks(self, run: ActiveRun) -> Iterator[Check]:
        host, options = self._host, self._options
        sheets = [url for url, is_sheet in self._loaded.items() if is_sheet]
        for sheet in sheets:  # The list grows as it is walked.
            links = self._in_stylesheet(sheet)
            write_stylesheet(run, sheet, links)
            imported = (url for url, _, _, kind in links if kind == "stylesheet")
            sheets += [url for url in imported if not self._loaded.get(url)]
            self._note_loaded(links)
        # A file that nothing names may be the one that a broken link meant.
        files = (host.url_of(path) for path in host.folder.sizes if not page_type(path))
        for url in dict.fromkeys((*self._loaded, *self._linked, *files)):
            if url in self._settled:
                continue
            if url in host.scope or url in self._invalid:
                yield self._check(url)
            elif url in host.scope.whole_host and not (options.external or options.exclusion(url)):
                yield Check(url, Outcome.UNREACHABLE, OUTSIDE)

    def _check(self, url: str) -> Check:
        visit = first = self._visit(url)
        for _ in range(MAX_HOPS):
            if visit.redirect_to and visit.redirect_to in self._host.scope:
                visit = self._visit(visit.redirect_to)
        if visit.redirect_to and visit.redirect_to in self._host.scope:
            return Check(url, Outcome.BROKEN, "its redirects lead nowhere")
        is_moved = visit is not first and visit.outcome is Outcome.FILE
        outcome = Outcome.REDIRECT if is_moved else visit.outcome
        return Check(url, outcome, visit.detail, visit.status, visit.size_bytes)

    def _in_stylesheet(self, url: str) -> list[Link]:
        host = self._host
        path = url in host.scope and not self._options.exclusion(url) and host.answer(url).path
        if not path or page_type(path):
            return []
        links = []
        for href, kind in references_in(host.folder.read(path).decode("utf-8-sig", "replace")):
            if target := target_of(url, href, "utf-8"):
                links.append((host.name_of(target[0]), "", "", kind))
                self._invalid.update(() if target[1] else target[:1])
        return links
