"""Store the map of a folder: its pages, what they link to and load, and its sitemaps."""

import mimetypes
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from webweft.crawlers.parsing.headers import describe_status, outcome_of_error
from webweft.crawlers.parsing.html import references_in, stylesheet_text
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.robots import RobotsRules
from webweft.crawlers.parsing.urls import WEB, identity, path_of, target_of, unfetchable
from webweft.crawlers.parsing.xml_sitemaps import Listing, read_sitemap, web_urls
from webweft.crawlers.sitemap.folder.host import UNREADABLE, Host, NotRead
from webweft.crawlers.sitemap.folder.reader import read_pages
from webweft.crawlers.sitemap.listings import MAX_BYTES, listed_entries, unreadable
from webweft.crawlers.sitemap.options import Options
from webweft.crawlers.sitemap.renaming import renamed
from webweft.pipelines.audit.destinations import MAX_HOPS, TOO_LONG
from webweft.pipelines.content import NEVER_HTML, OTHER_VERSIONS, Link, Links, PageContent
from webweft.pipelines.items import (
    INVALID_URL,
    IS_HTML,
    LIMIT,
    Check,
    FrontierEntry,
    Outcome,
    Visit,
)
from webweft.pipelines.store.runs import ActiveRun
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.writer import write_checks, write_stylesheet, write_visits

SHELL_WORDS = 15  # A page with fewer words, no links and a script is an empty shell.
OUTSIDE = "it is outside the folder"
_IS_PAST_A_LIMIT = f"detail GLOB '{LIMIT}*'"

# Kinds of resource that are not pages. The last two may be, unless their names say otherwise.
_FILE_KINDS = (*NEVER_HTML, "feed", "manifest", "preload", "object")
_FILE_NAME = re.compile(r"(?i)[^?]*\.(?!x?html?\b)[a-z]\w*(?:\?|$)")
# No app has a route with such a name. It may well have /users/ann.lee or /topics/node.js.
_DOWNLOAD = re.compile(
    r"(?i)[^?]*\.(?:pdf|epub|docx?|xlsx?|pptx?|od[tsp]|csv|ics|zip|t?gz|bz2|xz|7z|dmg|exe|msi|apk"
    r"|png|jpe?g|gif|webp|avif|svg|mp[34]|webm|ogg|wav)(?:\?|$)"
)


class FolderMap:
    """Writes the rows that a crawl would, with a `Host` in place of the network."""

    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._options = options
        self.counts: Counter[Outcome] = Counter()
        self.unread: list[Visit] = []  # Those of `pages` that could not be read.
        self.is_all_shells = True  # Each page is empty until its scripts have run.
        self._referrers: dict[str, str] = {}  # Each target, and the first page that has it.
        self._loaded: dict[str, set[str]] = {}  # Each resource, and its kinds.
        self._missing_base: set[str] = set()  # Links that have left out the base's path.
        self._not_read: dict[str, str] = {}  # Stylesheets and sitemaps by path, and why.
        self._invalid: set[str] = set()
        self._jumped_to: set[str] = set()  # In a repository, the targets of links to fragments.
        self._settled: set[str] = set()  # URLs that need no further row or check.
        urls = {path: host.url_of(path) for path in host.folder.pages}
        self.pages = {
            path: url
            for path, url in urls.items()
            if host.respond(url).path == path and not options.exclusion(url)
        }

    async def write(
        self, run: ActiveRun, max_bytes: int, on_progress: Callable[[int, int], None]
    ) -> None:
        host = self._host
        pages = read_pages(host.folder, self.pages, max_bytes, self._options.content)
        async with aclosing(pages) as batches:
            async for visits in batches:
                for visit in visits:
                    visit.found_on = self._referrers.get(visit.url)
                    if visit.content:
                        visit.content = renamed(visit.content, host.canonical_url, _FILE_KINDS)
                        self._note_page(visit.url, visit.content)
                    else:
                        self.unread.append(visit)
                self._save(run, visits)
                on_progress(self.counts.total(), len(self.pages))
        if host.is_website:
            async for entry in self._sitemap_entries(run, max_bytes):
                self._referrers.setdefault(entry.url, entry.found_on or "")
        else:
            await self._read_anchors(run, max_bytes)
        stored = MapContents(run.store, run.id)  # It has the sitemaps that are past their limit.
        self._settled.update(map(stored.url, stored.numbers_where(_IS_PAST_A_LIMIT, "checks")))
        self._read_stylesheets(run, max_bytes)
        self._save(run, list(self._other_visits([*self._referrers, *self._unopened_urls()])))
        write_checks(run, list(self._remaining_checks()))

    async def _read_anchors(self, run: ActiveRun, max_bytes: int) -> None:
        """Store the anchors, but not the links, of pages that are linked to and were not named."""
        host = self._host
        wanted = {}
        for url in sorted(self._jumped_to - self._settled):
            path = host.respond(url).path if url in host.scope else None
            is_page = path and host.folder.is_page(path) and host.url_of(path) == url
            if path and is_page and not self._options.exclusion(url):
                wanted[path] = url
        async with aclosing(read_pages(host.folder, wanted, max_bytes)) as batches:
            async for visits in batches:
                for visit in visits:
                    visit.found_on = self._referrers.get(visit.url)
                    if visit.content:
                        none = Links.of([])
                        visit.content = replace(visit.content, links=none, jumps=none, resources=[])
                self._save(run, visits)

    def _unopened_urls(self) -> Iterator[str]:
        """Yield the URL of each page that was not opened, and each folder that was not listed."""
        host, folder = self._host, self._host.folder
        yield from (host.url_of(path) for path in folder.pages if path not in self.pages)
        for path in sorted(filter(folder.is_checked, folder.unreadable)):
            if f"{path}/" in folder.folders:
                yield host.url_of(f"{path}/")
            elif folder.is_page(path):
                yield host.url_of(path)

    def _note_page(self, url: str, content: PageContent) -> None:
        """Record what a page links to and loads."""
        if self.is_all_shells:
            is_empty = not content.links and (content.seo.word_count or 0) < SHELL_WORDS
            self.is_all_shells = is_empty and any(link[3] == "script" for link in content.resources)
        versions = [url for url, _, _, kind in content.resources if kind in OTHER_VERSIONS]
        new = {*content.links.targets, *versions}.difference(self._referrers)
        self._referrers |= dict.fromkeys(sorted(new - {url}), url)
        self._invalid.update(
            target for target, spelling in content.spellings.items() if not spelling
        )
        if not self._host.is_website:
            self._jumped_to.update(content.jumps.targets)
        self._note_loaded(content.resources)
        self._note_missing_base(url, content.links.targets)
        self._note_missing_base(url, (link[0] for link in content.resources))

    def _note_loaded(self, resources: Iterable[Link]) -> None:
        for target, _, _, kind in resources:
            self._loaded.setdefault(target, set()).add(kind)

    def _note_missing_base(self, source: str, targets: Iterable[str]) -> None:
        """Record the links that have left out the base's path.

        A link that would lead to its own page does not count: it may mean a translation or another
        version of that page.
        """
        host = self._host
        if host.scope.folder != "/":
            for target in targets:
                if host.intended_url(target) not in (None, source):
                    self._missing_base.add(target)

    def _save(self, run: ActiveRun, visits: list[Visit]) -> None:
        self._settled.update(visit.url for visit in visits)
        self.counts.update(visit.outcome for visit in visits)
        write_visits(run, visits)

    def _sitemap_entries(self, run: ActiveRun, max_bytes: int) -> AsyncIterator[FrontierEntry]:
        host = self._host
        robots = self._read("robots.txt", max_bytes) if "robots.txt" in host.folder.sizes else None
        named = web_urls(RobotsRules(robots or b"", "webweft").sitemaps, host.base)
        robots_url = f"{host.base}robots.txt"
        usual = [f"{host.base}sitemap.xml"]
        if host.respond(usual[0]).status is None:  # A rule for any URL is no sign of a sitemap.
            usual = []
        read = partial(self._read_sitemap, max(MAX_BYTES, max_bytes))
        return listed_entries(run, host.scope, robots_url, named, usual, read, host.canonical_url)

    async def _read_sitemap(self, max_bytes: int, url: str) -> Listing | Check:
        host = self._host
        url = identity(url)
        if url not in host.scope:
            return Check(url, Outcome.SKIPPED, OUTSIDE)
        self._settled.add(url)
        self._loaded.setdefault(url, set()).add("feed")  # Like a feed, it is never a page.
        end, response = host.follow_redirects(url)
        if not response.path or (body := self._read(response.path, max_bytes)) is None:
            return self._check(url)
        try:
            listing = read_sitemap(body, end, max_bytes)
        except TooComplex as error:
            self._not_read[response.path] = f"{LIMIT}{error}"
            return self._check(url)
        return listing or unreadable(url)

    def _read(self, path: str, max_bytes: int) -> bytes | None:
        try:
            return self._host.folder.read(path, max_bytes)
        except NotRead as error:
            self._not_read[path] = str(error)
            return None

    def _read_stylesheets(self, run: ActiveRun, max_bytes: int) -> None:
        """Read each stylesheet that is loaded, once, however many URLs it has."""
        host = self._host
        read = set()
        sheets = [url for url, kinds in self._loaded.items() if _is_stylesheet(url, kinds)]
        for sheet in sheets:  # The list grows as it is walked.
            if sheet not in host.scope or self._options.exclusion(sheet):
                continue
            end, response = host.follow_redirects(sheet)
            path = response.path
            if not path or host.folder.is_page(path) or path in read:
                continue
            read.add(path)
            links = []
            for href, kind in references_in(stylesheet_text(self._read(path, max_bytes) or b"")):
                if target := target_of(end, href, "utf-8"):
                    url, request_url = target
                    links.append((url, "", "", kind))
                    if not request_url:
                        self._invalid.add(url)
            write_stylesheet(run, sheet, links)
            self._note_loaded(links)
            self._note_missing_base(sheet, (link[0] for link in links))
            sheets += [url for url, _, _, kind in links if kind == "stylesheet"]

    def _other_visits(self, urls: list[str]) -> Iterator[Visit]:
        """Yield a visit for each URL that is not a page, and for each hop of its redirects."""
        for url in urls:
            referrer = self._referrers.get(url)
            for hops in range(MAX_HOPS + 2):  # A rule may lead on for ever.
                if url in self._settled or not (url in self._host.scope or url in self._invalid):
                    break
                self._settled.add(url)
                visit = self._visit(url)
                visit.found_on = referrer
                if hops > MAX_HOPS and visit.redirect_to:
                    visit.outcome, visit.detail = Outcome.BROKEN, TOO_LONG
                yield visit
                referrer = url
                url = visit.redirect_to or url

    def _visit(self, url: str) -> Visit:
        """Return the outcome of a URL that was not read as a page."""
        if url in self._invalid:
            return Visit(url, Outcome.BROKEN, INVALID_URL)
        if reason := self._options.exclusion(url):
            return Visit(url, Outcome.SKIPPED, reason)
        if self._is_wrongly_html(url):
            rule = self._host.deciding_rule(url)
            by_rule = f", by a rule in {rule.file}" if rule else ""
            return Visit(url, Outcome.BROKEN, IS_HTML + by_rule, 200)
        status, path, location, detail, _ = self._host.respond(url)
        if path in self._not_read:
            return Visit(url, Outcome.UNREACHABLE, self._not_read[path])
        if path and not self._host.folder.is_readable(path):
            return Visit(url, Outcome.UNREACHABLE, f"{UNREADABLE}Permission denied")
        if path:
            kind, _ = mimetypes.guess_type(path)
            size = self._host.folder.sizes.get(path)  # A repository's folder has none.
            return Visit(url, Outcome.FILE, None, status, kind, size_bytes=size)
        if location:
            is_web = location.startswith(WEB)
            target = (
                self._host.canonical_url(identity(location)) if is_web else unfetchable(location)
            )
            self._note_missing_base(url, [target])
            detail = "to a fragment" if "#" in location else None
            return Visit(url, Outcome.REDIRECT, detail, status, redirect_to=target)
        if status is None:
            return Visit(url, Outcome.UNREACHABLE, detail)
        return Visit(url, outcome_of_error(status), detail or describe_status(status), status)

    def _is_wrongly_html(self, url: str) -> bool:
        """Return whether an image, a script or another file is wanted, but a page is served."""
        host = self._host
        kinds = self._loaded.get(url, set()).intersection(_FILE_KINDS)
        if not kinds and not _DOWNLOAD.match(path_of(url)):
            return False
        _, response = host.follow_redirects(url)
        if not host.folder.is_page(response.path or response.fallback or ""):
            return False
        if not kinds:  # A link to a file may have been sent to a page on purpose.
            return bool(response.fallback)
        if kinds <= {"preload", "object"} and not _FILE_NAME.match(path_of(url)):
            return False
        # A site that was saved from a server has its feed in feed/index.html.
        return not kinds.isdisjoint(NEVER_HTML) or bool(host.deciding_rule(url))

    def _remaining_checks(self) -> Iterator[Check]:
        """Yield a check for each resource, link and file that has no row yet."""
        host, folder, options = self._host, self._host.folder, self._options
        # A file that nothing names may be the one that a broken link meant.
        listed = (*folder.sizes, *filter(folder.is_checked, folder.unreadable))
        paths = [path for path in listed if path not in self.pages]
        files = (host.url_of(path) for path in paths if f"{path}/" not in folder.folders)
        urls = (*self._loaded, *self._referrers, *files, *sorted(self._missing_base))
        for url in dict.fromkeys(urls):
            if url in self._settled:
                continue
            if url in host.scope or url in self._invalid:
                yield self._check(url)
            elif url not in host.scope.whole_host or options.external or options.exclusion(url):
                continue
            elif url in self._missing_base:
                yield Check(url, Outcome.BROKEN, f"it leaves out the base, {host.scope.folder}")
            else:
                yield Check(url, Outcome.UNREACHABLE, OUTSIDE)

    def _check(self, url: str) -> Check:
        """Return the check of a URL, by the end of its redirects within the folder."""
        visit = first = self._visit(url)
        for _ in range(MAX_HOPS):
            if visit.redirect_to and visit.redirect_to in self._host.scope:
                visit = self._visit(visit.redirect_to)
        if visit.redirect_to and visit.redirect_to in self._host.scope:
            return Check(url, Outcome.BROKEN, "its redirects lead nowhere")
        is_moved = visit is not first and visit.outcome is Outcome.FILE
        outcome = Outcome.REDIRECT if is_moved else visit.outcome
        return Check(url, outcome, visit.detail, visit.status, visit.size_bytes)


def _is_stylesheet(url: str, kinds: set[str]) -> bool:
    """Return whether a resource is a stylesheet. A page may only preload it for a script."""
    return "stylesheet" in kinds or ("preload" in kinds and url.partition("?")[0].endswith(".css"))
