"""`urls`: the list of a site move, from a file or an earlier run."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.urls import WEB, identity, resolve, to_request
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap
from webweft.crawlers.sitemap.listings import MAX_BYTES
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.records import is_json
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.inputs.table import read_table
from webweft.pipelines.items import Outcome
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import choose_run
from webweft.pipelines.store.sitemap.contents import MapContents

_ENDS = ("new", "to", "target", "destination")
_COLUMNS = (
    Column("url", ("old_url", "source_url", "old", "from", "source", "address"), from_web=True),
    Column(
        "expected",
        (*_ENDS, *(f"{name}_url" for name in ("expected", *_ENDS))),
        False,
        from_web=True,
    ),
)
_ANY_SITE = "http://site.invalid/"
_OPENS_A_URL = re.compile(r"(?i)https?://|/")
_BARE_HOST = re.compile(r"(?i)(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?/")
_SECOND_URL = re.compile(r"(?i)(?:[\t ]|(?<![?=&])[,;|])[\"' ]*(?:https?://|/)")


class Listed(NamedTuple):
    """As written: a URL, or a path on the site."""

    url: str
    expected: str | None

    def on_site(self, home: str) -> "Listed":
        return Listed(to_request(resolve(home, self.url)), _identity(home, self.expected))


def read_url_list(name: str, store_path: str) -> list[Listed]:
    listed = list(_of_run(int(name), store_path) if name.isdecimal() else _in_file(Source(name)))
    if not listed:
        raise BadInput(f"{'run ' * name.isdecimal()}{name} has no URLs")
    return listed


def _of_run(number: int, store_path: str) -> Iterator[Listed]:
    with closing(Store(store_path)) as store:
        site = MapContents(store, choose_run(store, "sitemap", number).id)
        there = {
            row.number: None
            for row in site.rows.values()
            if row.outcome in (Outcome.PAGE, Outcome.FILE) and not row.is_sample
        }
        for url, expected in (site.url_list or there).items():
            yield Listed(site.url(url), site.url(expected) if expected else None)


def _in_file(source: Source) -> Iterator[Listed]:
    if source.read_bytes(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        yield from _in_sitemap(source)
        return
    ends: dict[str | None, str | None] = {}
    for line, *cells in _rows(source):
        url, expected = (cell and _checked(source, line, cell) for cell in cells)
        end = _identity(_ANY_SITE, expected)
        if ends.setdefault(_identity(_ANY_SITE, url), end) != end:
            raise source.error(line, f"{shown(url)} is listed before, with another `expected`")
        yield Listed(url, expected or None)


def _rows(source: Source) -> Iterator[tuple[int, str, str]]:
    lines = [(number, text.strip(",;\t ").strip('"')) for number, text in source.lines()]
    lines = [(number, text) for number, text in lines if not text.startswith("#")]
    if is_json(source) or (lines and not _is_url(lines[0][1])):
        table = read_table(source, _COLUMNS)
        yield from zip(table.lines, table["url"], table["expected"], strict=True)
        return
    for number, text in lines:
        if _SECOND_URL.search(text.partition("?")[0]) or re.search(
            r"\s(?:https?:/)?/|\t|,http", text
        ):
            raise source.error(number, "it has several columns: begin with the line url,expected")
        yield number, text, ""


def _in_sitemap(source: Source) -> Iterator[Listed]:
    try:
        listing = read_sitemap(source.read_bytes(), _ANY_SITE, MAX_BYTES)
    except TooComplex as error:
        raise BadInput(f"{source.name} is past a limit: {error}") from None
    if not listing:
        raise BadInput(f"{source.name} is markup, but no XML sitemap")
    if listing.is_index:
        raise BadInput(f"{source.name} is an index of sitemaps: give one that it names")
    if listing.fault and "&" not in listing.fault:
        raise BadInput(f"{source.name} is damaged: {listing.fault}")
    return (Listed(url.removeprefix(_ANY_SITE[:-1]), None) for url in listing.urls)


def _is_url(text: str) -> bool:
    return bool(_OPENS_A_URL.match(text) or _BARE_HOST.match(text))


def _checked(source: Source, line: int, text: str) -> str:
    url = f"//{text}" if _BARE_HOST.match(text) else text
    try:
        if _is_url(text) and resolve(_ANY_SITE, url).startswith(WEB):
            return url
    except ValueError:
        pass
    raise source.error(line, f"{shown(text)} is neither a web URL nor a path that begins with /")


def _identity(home: str, url: str | None) -> str | None:
    return identity(resolve(home, url)) if url else None
