"""Find the file and line of a problem.

The store keeps no line numbers, so that pages can share their rows of links. Only the files that
have a problem to show are read again.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from turbohtml import Document

from webweft.crawlers.parsing.empty_links import empty_links_in
from webweft.crawlers.parsing.html import HtmlDocument, stylesheet_text
from webweft.crawlers.parsing.markup import TooComplex, parse_html
from webweft.crawlers.parsing.urls import target_of
from webweft.crawlers.sitemap.folder.host import Host, NotRead, is_markdown, page_type
from webweft.pipelines.audit.problems import Finding

# Attributes whose whole value may be a URL, and those that may have URLs among other text.
_URL_ATTRIBUTES = ("href", "src", "data", "poster", "cite", "action", "content", "xlink:href")
_LIST_ATTRIBUTES = ("srcset", "imagesrcset", "style", "content")
_PART = re.compile(r"""[^\s"'()<>,;=]+(?:=[^\s"'()<>,;]*)*""")
_TAG_BY_PROBLEM = {
    "missing_alt": "img",
    "json_ld": "script",
    **dict.fromkeys(("duplicate_title", "long_title", "multiple_titles"), "title"),
    **dict.fromkeys(("duplicate_description", "long_description"), "meta"),
    **dict.fromkeys(("duplicate_h1", "multiple_h1"), "h1"),
}
_TAGS_AT_FAULT = "title, h1, meta[name=description i], img:not([alt]), script[type*='ld+json' i]"


class Location(NamedTuple):
    file: str
    line: int


class Locator:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._lines_of = lru_cache(maxsize=8)(self._index)

    def locate(self, problem: Finding) -> Location:
        """Return where a problem is written, or else line 1 of its file or of the folder."""
        host = self._host
        source = problem.found_on or problem.url
        response = None
        if source in host.scope:
            source, response = host.follow_redirects(source)
        if not response or not response.path:
            return Location(host.folder.shown(""), 1)
        file = host.folder.shown(response.path)
        if problem.found_on:
            url, _, fragment = problem.url.partition("#")
            keys = [f"{url}#{fragment}" if fragment else url, _last_segment(url)]
        elif problem.kind == "empty_link":
            keys = [f"<{problem.detail}: {problem.text}>"]
        elif problem.kind in _TAG_BY_PROBLEM:
            keys = [f"<{_TAG_BY_PROBLEM[problem.kind]}>"]
        else:
            return Location(file, 1)
        lines = self._lines_of(response.path, source)
        return Location(file, next((lines[key] for key in keys if key in lines), 1))

    def _index(self, path: str, url: str) -> dict[str, int]:
        """Return the first line of each URL in a file, of its last segment, and of some tags."""
        lines: dict[str, int] = {}
        base, written = self._read(path, url)
        for line, text in written:
            keys = [text if text.startswith("<") else _last_segment(text)]
            if target := target_of(base, text, "utf-8"):
                name = self._host.canonical_url(target[0])
                fragment = text.partition("#")[2].strip()
                keys += [target[0], name, f"{name}#{fragment}"]
            for key in filter(None, keys):
                lines.setdefault(key, line)
        return lines

    def _read(self, path: str, url: str) -> tuple[str, Iterable[tuple[int, str]]]:
        """Return a file's base URL, and each text in it that may be a link, with its line."""
        try:
            body = self._host.folder.read(path)
            if is_markdown(path):
                return url, sorted(_markdown_links(body, url))
            if not (kind := page_type(path)):
                return url, _parts(stylesheet_text(body), 1)
            page = HtmlDocument(parse_html(body, kind.encode(), with_lines=True), url)
        except (NotRead, TooComplex):  # It has gone since it was checked, or was never read.
            return url, []
        return page.base, _links_with_lines(page.tree)


def _last_segment(url: str) -> str:
    """Return a URL's last segment, by which a link is found that resolves in an unusual way."""
    return unquote(url.partition("#")[0].partition("?")[0].rstrip("/").rpartition("/")[2])


def _links_with_lines(tree: Document) -> Iterator[tuple[int, str]]:
    """Yield each possible link with its line, and the tags that `_TAG_BY_PROBLEM` names."""
    for element in tree.select(_TAGS_AT_FAULT):
        yield element.source_line or 1, f"<{element.tag}>"
    for element, detail, text in empty_links_in(tree):
        yield element.source_line or 1, f"<{detail}: {text}>"
    for element in tree.iter_elements():
        if not (location := element.source_location):
            continue  # The parser implied it, or copied it from an earlier tag.
        if element.tag == "style":
            yield from _parts(element.text, location.start_tag.end_line)
        for name, span in location.attrs.items():
            value = element.attr(name) or ""
            if name in _URL_ATTRIBUTES:
                yield span.start_line, value
            if name in _LIST_ATTRIBUTES:
                yield from _parts(re.sub(r"(?i)url\s*=", " ", value), span.start_line)


def _markdown_links(body: bytes, url: str) -> Iterator[tuple[int, str]]:
    from webweft.crawlers.parsing.markdown import as_github_reads, written_links

    for first_line, text, is_html in written_links(body):
        links: Iterable[tuple[int, str]] = [(1, text)]
        if is_html:
            links = _links_with_lines(parse_html(text.encode(), with_lines=True))
        for line, href in links:
            yield first_line + line - 1, as_github_reads(href, url)


def _parts(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Yield each piece of CSS or of a list that may be a URL, with its line."""
    for number, line in enumerate(text.replace("&amp;", "&").split("\n"), first_line):
        yield from ((number, part) for part in _PART.findall(line))
