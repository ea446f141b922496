"""The file and line of a problem. Only the files that have one are read again."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from frostwork import encoding
from lxml import etree

from webweft.crawlers.parsing.targets import target_of
from webweft.crawlers.parsing.urls import resolve
from webweft.crawlers.sitemap.folder.files import page_type
from webweft.crawlers.sitemap.folder.host import Host
from webweft.pipelines.audit.kinds import Finding

_WHOLE = ("href", "src", "data", "poster", "cite", "content", "xlink:href")
_IN_PARTS = ("srcset", "imagesrcset", "style", "content")
_PART = re.compile(r"""[^\s"'()<>,;=]+(?:=[^\s"'()<>,;]*)*""")
_OF_A_PAGE = {"missing_alt": "img", "json_ld": "script", "duplicate_title": "title"}


class Place(NamedTuple):
    file: str
    line: int


class Places:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._written_in = lru_cache(maxsize=8)(self._read)

    def of(self, problem: Finding) -> Place:
        host, source = self._host, problem.found_on or problem.url
        path = host.answer(source).path if source in host.scope else None
        if not path:
            return Place(str(host.folder.given), 1)
        file = (host.folder.given / path).as_posix()
        base, written = self._written_in(path, source)
        if not problem.found_on:
            tag = f"<{_OF_A_PAGE.get(problem.kind)}>"
            return Place(file, next((line for line, text in written if text == tag), 1))
        url, _, fragment = problem.url.partition("#")
        for line, text in written:
            if fragment and text.partition("#")[2].strip() != fragment:
                continue
            target = target_of(base, text, "utf-8")
            if target and host.name_of(target[0]) == url:
                return Place(file, line)
        name = unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2])
        return Place(file, next((line for line, text in written if name and name in text), 1))

    def _read(self, path: str, url: str) -> tuple[str, list[tuple[int, str]]]:
        """The base of its links, and whatever in it may be one."""
        body = self._host.folder.read(path)
        if not page_type(path):
            return url, list(_parts(body.decode(errors="replace"), 1))
        text = encoding.decode(body, encoding.detect_encoding(body, None, url=url))
        root = etree.HTML(text.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True))
        if root is None:
            return url, []
        with suppress(ValueError, IndexError):
            url = resolve(url, root.xpath("//base/@href")[0])
        return url, list(_attributes(root, text.split("\n")))


def _attributes(root: etree._Element, lines: list[str]) -> Iterator[tuple[int, str]]:
    for node in root.iter(etree.Element):
        last = node.sourceline or 1  # Where the tag ends.
        is_json_ld = node.tag == "script" and "ld+json" in node.get("type", "")
        if is_json_ld or node.tag == "title" or (node.tag == "img" and "alt" not in node.attrib):
            yield last, f"<{node.tag}>"
        if node.tag == "style":
            yield from _parts(node.text or "", last)
        for name, value in node.items():
            if name in _WHOLE:
                near = range(min(last, len(lines)), max(0, last - 10), -1)
                yield next((n for n in near if value in lines[n - 1]), last), value
            if name in _IN_PARTS:
                yield from _parts(re.sub(r"(?i)url\s*=|\n", " ", value), last)


def _parts(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.replace("&amp;", "&").split("\n"), first_line):
        yield from ((number, part) for part in _PART.findall(line))
