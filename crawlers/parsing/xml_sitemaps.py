"""The sitemaps.org protocol: lists and indexes, in XML, RSS, Atom or text, gzipped or not."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape, unescape
from io import BytesIO
from typing import Any, NamedTuple

from lxml import etree
from scrapy.exceptions import DownloadFailedError

from webweft.crawlers.parsing.codings import Decoder
from webweft.crawlers.parsing.loose_xml import escape_bare_ampersands
from webweft.crawlers.parsing.markup import TooComplex, check_size
from webweft.crawlers.parsing.routes import ROUTE_MARKS
from webweft.crawlers.parsing.urls import WEB, resolve, to_request

MAX_URLS = 500_000  # Ten times what the protocol allows.

_ROOTS = ("sitemapindex", "urlset", "rss", "RDF", "feed")
_HTML_ENTITY = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!amp;|#)[\w.-]+;", re.DOTALL)


class Listing(NamedTuple):
    is_index: bool
    urls: list[str]
    fault: str | None = None  # What would stop a strict reader.


def read_sitemap(body: bytes, url: str, max_bytes: int) -> Listing | None:
    """None if it is no sitemap. Only the body decides: servers label these in every way.

    Raises `TooComplex` for one that is past a limit.

    >>> read_sitemap(b"http://a.test/1\\r\\n\\r\\nhttp://a.test/2", "http://a.test/s.txt", 99).urls
    ['http://a.test/1', 'http://a.test/2']
    """
    try:
        if body.startswith(b"\x1f\x8b"):
            body = _unzip(body, max_bytes)
        body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
        if body.startswith(b"<"):
            return _read_xml(body, url)
    except (DownloadFailedError, ValueError, StopIteration, SyntaxError):
        return None
    if body.count(b"\nhttp") >= MAX_URLS:  # In XML, the limit on elements comes to this.
        raise TooComplex(f"it has over {MAX_URLS:,} URLs")
    lines = map(str.strip, body.decode(errors="replace").splitlines())
    written = [line for line in lines if line.startswith(WEB)]
    return Listing(False, web_urls(written, url)) if written else None


def _read_xml(body: bytes, url: str) -> Listing | None:
    check_size(body)
    if b"<!ENTITY" in body:
        raise TooComplex("it declares XML entities, which are not expanded")
    # After one unknown entity, lxml would drop every later "&amp;".
    mended = _HTML_ENTITY.sub(_as_xml, escape_bare_ampersands(body))
    # A file that breaks off may end in half a URL.
    last_close = mended.rfind(b"</", 0, mended.rfind(b">"))
    whole_tags = mended[: mended.index(b">", last_close) + 1] if last_close > 0 else mended
    events = etree.iterparse(
        BytesIO(whole_tags), ("start", "end"), recover=True, resolve_entities=False
    )
    root = _name_of(next(events)[1])
    if root not in _ROOTS:
        return None
    written = list(_urls_in(events, url)) if last_close > 0 else []
    fault = None
    if not re.search(rf"</(?:[\w.-]+:)?{root}\s*>|<{root}\b[^<>]*/>".encode(), body):
        fault = f"it breaks off after {len(written):,} URLs"
    elif errors := [error for error in events.error_log if error.level_name == "FATAL"]:
        fault = f"it is not well-formed XML, at line {errors[0].line}"
    elif mended != body:
        fault = 'it has an "&" that is not written as "&amp;"'
    return Listing(root == "sitemapindex", web_urls(written, url), fault)


def _as_xml(entity: re.Match[bytes]) -> bytes:
    if entity[1] or entity[0] in (b"&lt;", b"&gt;", b"&quot;", b"&apos;"):
        return entity[0]
    return escape(unescape(entity[0].decode())).encode("ascii", "xmlcharrefreplace")


def _unzip(body: bytes, max_bytes: int) -> bytes:
    decoder = Decoder("gzip")
    plain = decoder.decode(body, max_bytes + 1)
    if len(plain) > max_bytes:
        raise TooComplex(f"it has over {max_bytes:,} bytes once decompressed")
    decoder.finish()
    return plain


def _urls_in(events: Iterator[tuple[str, Any]], url: str) -> Iterator[str]:
    """Each entry's page. A feed parser would take minutes over a file as large as these."""
    for event, node in events:
        name = _name_of(node) if event == "end" else ""
        if name in ("url", "sitemap") and _name_of(node.getparent()) in _ROOTS[:2]:
            yield (node.findtext("{*}loc") or node.text or "").strip()
            node.clear()
        elif name in ("item", "entry"):
            yield from _pages_of_item(node, url)
            node.clear()


def _pages_of_item(item: Any, url: str) -> Iterator[str]:
    links = [n for n in item.iterchildren("{*}link") if n.get("rel", "alternate") == "alternate"]
    guids = [n for n in item.iterchildren("{*}guid") if n.get("isPermaLink") != "false"]
    for link in links or [guid for guid in guids if (guid.text or "").strip().startswith(WEB)]:
        with suppress(ValueError):
            href = link.get("href") or link.text or ""
            yield href.strip() and resolve(resolve(url, link.base or ""), href)


def _name_of(node: Any) -> str:
    return "" if node is None else str(node.tag).rpartition("}")[2]


def web_urls(written: list[str], base: str) -> list[str]:
    """Each keeps its fragment only if that may be a route."""
    urls = []
    for text in filter(None, written):
        with suppress(ValueError):
            urls.append(resolve(base, text))
    parts = (url.partition("#") for url in urls if url.startswith(WEB))
    return [to_request(url) + f"#{rest}" * rest.startswith(ROUTE_MARKS) for url, _, rest in parts]
