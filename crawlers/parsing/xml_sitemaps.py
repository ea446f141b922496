"""Parse a sitemap or a sitemap index, in XML, RSS, Atom or plain text, gzipped or not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from io import BytesIO
from typing import Any, NamedTuple

from lxml import etree
from scrapy.exceptions import DownloadFailedError

from webweft.crawlers.parsing.codings import Decoder
from webweft.crawlers.parsing.loose_xml import LOST, decode_utf8, escape_ampersands, in_utf8, repair
from webweft.crawlers.parsing.markup import TooComplex, check_size
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import ROUTE_MARKS, WEB, resolve, to_request, unfetchable

MAX_URLS = 500_000  # Ten times what the protocol allows.
PROTOCOL_URLS = 50_000

_ENTRIES = {  # By the name of the root.
    "sitemapindex": "sitemap",
    "urlset": "url",
    "rss": "item",
    "RDF": "item",
    "feed": "entry",
}
_ROOT = re.compile(rb"(?s)<!--.*?(?:-->|\Z)|<([\w.-]+:|)([\w.-]+)")
_NAMESPACE = re.compile(rb"xmlns(?::[\w.-]+)?\s*=\s*[\"']https?://www\.\w+\.\w+/schemas/sitemap/")
_ABSOLUTE = re.compile(r"(?i)[a-z][a-z\d+.-]*:")
_W3C_DATETIME = re.compile(
    r"\d{4}(?:-\d\d(?:-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?)?)?"
)


class SitemapEntry(NamedTuple):
    url: str  # As it is written.
    lastmod: str | None = None
    translations: Sequence[tuple[str, str]] = ()  # Each URL and language.
    title: str | None = None  # These two are from a news sitemap.
    published: str | None = None


class Listing(NamedTuple):
    """The URLs that a sitemap lists: other sitemaps if it is an index, and otherwise pages."""

    is_index: bool
    urls: list[str]
    fault: str | None = None  # What would stop a strict reader.
    lapses: Sequence[str] = ()  # Where it departs from the protocol in other ways.
    not_on_the_web: Sequence[str] = ()  # The URLs that have another scheme.
    translations: Sequence[tuple[str, str, str]] = ()  # A page, an hreflang link's URL, its code.
    entries: Sequence[SitemapEntry] = ()


def read_sitemap(
    body: bytes, url: str, max_bytes: int, *, as_written: bool = False
) -> Listing | None:
    """Return what a sitemap lists, or None if the body is not a sitemap.

    The body decides the format, not its content type. Raises `TooComplex` past a limit.
    `as_written` gives the `entries` in place of the resolved URLs, which take most of the time.

    >>> read_sitemap(b"http://a.test/1\\r\\n\\r\\nhttp://a.test/2", "http://a.test/s.txt", 99).urls
    ['http://a.test/1', 'http://a.test/2']
    """
    try:
        if body.startswith(b"\x1f\x8b"):
            body = _unzip(body, max_bytes)
        body = in_utf8(body).lstrip()
        if body.startswith(b"<"):
            return _read_xml(body, url, as_written)
    except (DownloadFailedError, ValueError, SyntaxError):
        return None
    if body.count(b"\nhttp") >= MAX_URLS:  # In XML, the limit on elements comes to this.
        raise TooComplex(f"it has over {MAX_URLS:,} URLs")
    lines = map(str.strip, decode_utf8(body).splitlines())
    written = [line for line in lines if line.startswith(WEB)]
    if written and as_written:
        return Listing(False, [], entries=list(map(SitemapEntry, written)))
    return Listing(False, web_urls(written, url)) if written else None


def web_urls(written: list[str], base: str) -> list[str]:
    """Resolve URLs, and keep those on the web. A fragment stays only if it may be a route."""
    urls = []
    for text in filter(None, written):
        try:
            url = resolve(base, text)
        except ValueError:
            continue
        if url.startswith(WEB):
            fragment = url.partition("#")[2]
            route = f"#{fragment}" if fragment.startswith(ROUTE_MARKS) else ""
            urls.append(to_request(url) + route)
    return urls


def _read_xml(body: bytes, url: str, as_written: bool) -> Listing | None:
    check_size(body)
    start = next((tag for tag in _ROOT.finditer(body) if tag[2]), None)
    if b"<!ENTITY" in body[: start.start() if start else None]:
        raise TooComplex("it declares XML entities, which are not expanded")
    if not start or (root := start[2].decode()) not in _ENTRIES:
        return None
    entry = f"(?:{re.escape(start[1].decode())})?{_ENTRIES[root]}"
    is_whole = re.search(rf"</(?:[\w.-]+:)?{root}\s*>|<{root}\b[^<>]*/>".encode(), body)
    # A file that breaks off may end in half a URL.
    xml, line = repair(body if is_whole else _to_last_end_tag(body, start.end()), entry)
    events = etree.iterparse(
        BytesIO(xml),
        encoding="utf-8",
        recover=True,  # From a namespace that is no valid URI.
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
        resolve_entities=False,
    )
    entries = list(_entries_in(events, url))
    written = [entry.url for entry in entries]
    intact = [entry for entry in entries if LOST not in entry.url and "</" not in entry.url]
    readable = [entry.url for entry in intact]
    fault = None
    if not is_whole:
        fault = f"it breaks off after {len(written):,} URLs"
    elif line:
        fault = f"it is not well-formed XML, at line {line}"
    elif len(readable) < len(written):
        fault = f"{len(written) - len(readable):,} of its URLs cannot be read"
    elif escape_ampersands(body) != body:
        fault = 'it has an "&" that is not written as "&amp;"'
    if as_written:
        return Listing(root == "sitemapindex", [], fault, entries=intact)
    listing = Listing(root == "sitemapindex", web_urls(readable, url), fault)
    if root not in ("urlset", "sitemapindex"):
        return listing
    others = (text for text in readable if not text.startswith(WEB) and _ABSOLUTE.match(text))
    return listing._replace(
        lapses=list(_lapses(entries, body[start.start() : body.find(b">", start.end())])),
        not_on_the_web=[unfetchable(text) for text in others if not web_urls([text], url)],
        translations=list(_translations(entries, url)),
    )


def _lapses(entries: list[SitemapEntry], root_tag: bytes) -> Iterator[str]:
    """Yield each way in which a sitemap breaks the rules at sitemaps.org."""
    if not _NAMESPACE.search(root_tag):
        yield "it lacks the namespace of sitemaps"
    if len(entries) > PROTOCOL_URLS:
        yield f"it has {len(entries):,} entries, and at most {PROTOCOL_URLS:,} are allowed"
    urls = (entry.url for entry in entries if entry.url and LOST not in entry.url)
    if relative := next((url for url in urls if not _ABSOLUTE.match(url)), None):
        yield f"it has a relative URL, {clean_text(relative)[:100]!r}"
    dates = dict.fromkeys(entry.lastmod for entry in entries)
    if wrong := [text for text in dates if text is not None and not _is_w3c_datetime(text)]:
        yield f"it has a lastmod that is no W3C date, {clean_text(wrong[0])[:100]!r}"


def _is_w3c_datetime(text: str) -> bool:
    """
    >>> [_is_w3c_datetime(text) for text in ("2024-05", "2024-05-01T10:00+02:00", "2024-13-01")]
    [True, True, False]
    """
    try:
        date.fromisoformat(f"{text}-01-01"[:10])
    except ValueError:
        return False
    return bool(_W3C_DATETIME.fullmatch(text))


def _translations(entries: list[SitemapEntry], url: str) -> Iterator[tuple[str, str, str]]:
    for entry in entries:
        for href, language in entry.translations:
            if len(pair := web_urls([entry.url, href], url)) == 2:
                yield pair[0], pair[1], clean_text(language)


def _to_last_end_tag(body: bytes, root_start: int) -> bytes:
    """Cut a document after its last whole end tag, or else after the root's start tag."""
    last = max(body.rfind(b"</", 0, body.rfind(b">")), root_start)
    return body[: body.index(b">", last) + 1]


def _unzip(body: bytes, max_bytes: int) -> bytes:
    decoder = Decoder("gzip")
    plain = decoder.decode(body, max_bytes + 1)
    if len(plain) > max_bytes:
        raise TooComplex(f"it has over {max_bytes:,} bytes once decompressed")
    decoder.finish()
    return plain


def _entries_in(events: Iterator[tuple[str, Any]], url: str) -> Iterator[SitemapEntry]:
    """Yield each entry. A feed parser would take minutes over a file as large as these."""
    for _, node in events:
        name = _name_of(node)
        if name in ("url", "sitemap") and _name_of(node.getparent()) in ("urlset", "sitemapindex"):
            yield _read_entry(node)
            node.clear()
        elif name in ("item", "entry"):
            yield from map(SitemapEntry, _pages_of_item(node, url))
            node.clear()


def _read_entry(node: Any) -> SitemapEntry:
    loc = node.find("{*}loc")
    if loc is not None and len(loc):  # Markup inside a URL is damage.
        return SitemapEntry(LOST)
    lastmod = node.findtext("{*}lastmod")
    links = [link for link in node.iterchildren("{*}link") if link.get("hreflang") is not None]
    news = next(node.iterchildren("{*}news"), None)
    return SitemapEntry(
        ((node if loc is None else loc).text or "").strip(),
        lastmod and lastmod.strip(),
        [(link.get("href", "").strip(), link.get("hreflang")) for link in links],
        None if news is None else news.findtext("{*}title"),
        None if news is None else news.findtext("{*}publication_date", "").strip(),
    )


def _pages_of_item(item: Any, url: str) -> Iterator[str]:
    """Yield the links of a feed's item, or else its permalinks. A blank link gives ""."""
    links = [n for n in item.iterchildren("{*}link") if n.get("rel", "alternate") == "alternate"]
    guids = [n for n in item.iterchildren("{*}guid") if n.get("isPermaLink") != "false"]
    permalinks = [guid for guid in guids if (guid.text or "").strip().startswith(WEB)]
    for link in links or permalinks:
        href = link.get("href") or link.text or ""
        with suppress(ValueError):
            yield resolve(resolve(url, link.base or ""), href) if href.strip() else ""


def _name_of(node: Any) -> str:
    return "" if node is None else str(node.tag).rpartition("}")[2]
