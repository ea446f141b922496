"""What feedparser would make of well-formed RSS 2 and Atom, at a fraction of its cost.

Stored entries are known by what feedparser read, so its habits are kept, down to its mending of
text. Anything whose reading is not spelled out here raises `Unusual`, and is left to feedparser.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from feedparser.datetimes import _parse_date
from feedparser.html import _cp1252
from feedparser.mixin import _FeedParserMixin as Theirs
from feedparser.urls import _urljoin, make_safe_absolute_uri
from lxml import etree

Record = dict[str, Any]

_ATOM = "{http://www.w3.org/2005/Atom}feed"
_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_PREFIXES = {uri.lower(): prefix for uri, prefix in Theirs.namespaces.items()}
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
_REFERENCE = re.compile(r"&(\w+);", re.ASCII)
_CONTROL = re.compile("[\x80-\x9f]")
_TYPES = {"text": "text/plain", "plain": "text/plain", "html": "text/html"}
_ATTRIBUTES = (
    *("base", "mode", "href", "url", "uri", "rel", "type", "src", "term", "scheme", "domain"),
    *("label", "ispermalink", "length", "filesize", "about", "lastmod"),
)
# Each kind of element, and its names. feedparser has no other rule for one that is "ignored".
_NAMES = {
    "item": "item entry",
    "title": "title dc_title",
    "subtitle": "media_title",
    "link": "link",
    "id": "guid id",
    "description": "description dc_description media_description",
    "summary": "summary itunes_summary",
    "content": "content",
    "encoded": "content_encoded",
    "published": "pubdate published issued dcterms_issued",
    "updated": "updated modified lastbuilddate dc_date dcterms_modified",
    "category": "category dc_subject",
    "keywords": "itunes_keywords media_keywords",
    "author": "author managingeditor dc_creator dc_author itunes_author",
    "enclosure": "enclosure",
    "media": "media_content",
    "source": "source",
    "ttl": "ttl",
    "channel_only": "itunes_owner itunes_category",
    "other": "media_group",
    "ignored": "rights copyright dc_rights subtitle itunes_subtitle language dc_language generator"
    " cloud webmaster dc_publisher itunes_image itunes_block itunes_explicit media_thumbnail"
    " media_credit media_rating media_player media_restriction media_license georss_point",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_AT_ANY_DEPTH = ("other", "ignored", "media", "subtitle", "description", "keywords")
_WITH_CHILDREN = ("other", "item", "media", "author", "channel_only")
_OWN_KEY = re.compile(r"date|links|authors|.*_(?:detail|parsed)")


class Unusual(Exception):
    pass


class Usual(NamedTuple):
    """Shaped as feedparser's result."""

    feed: Record
    entries: list[Record]
    version: str
    bozo: bool = False


def read_usual(utf8: bytes, base: str) -> Usual:
    if b"<!DOCTYPE" in utf8[:2000]:
        raise Unusual
    try:
        root = etree.fromstring(utf8, _PARSER)
    except etree.XMLSyntaxError:
        raise Unusual from None
    is_atom = root.tag == _ATOM
    is_rss = root.tag == "rss" and [child.tag for child in root] == ["channel"]
    if not (is_atom or is_rss) or root.getroottree().docinfo.doctype:
        raise Unusual
    for prefix, uri in root.nsmap.items():
        meant = _PREFIXES.get(uri.lower(), prefix)
        if (prefix and meant != prefix and prefix in _PREFIXES.values()) or (
            is_atom and "/rss/" in uri and not meant
        ):
            raise Unusual
    feed = _Reader(is_atom, [], is_feed=True)
    base = _rebased(base, root)
    feed.read(root if is_atom else root[0], base if is_atom else _rebased(base, root[0]))
    return Usual(feed.record, feed.entries, "atom10" if is_atom else "rss")


class _Reader:
    """Of the feed's own elements, or of one entry's."""

    # They read the names and addresses of authors, from `_get_context`.
    _save_author, _sync_author_detail = Theirs._save_author, Theirs._sync_author_detail

    def __init__(self, is_atom: bool, entries: list[Record], is_feed: bool = False) -> None:
        self.record: Record = {}
        self.entries, self._is_atom, self._is_feed = entries, is_atom, is_feed
        self._has_content = self._has_title = False
        self._summary_depth = 1000

    def read(self, parent: etree._Element, base: str, depth: int = 0) -> None:
        for element in parent:
            kind = _kind(element.tag, element.prefix)
            if (depth and kind not in _AT_ANY_DEPTH) or (
                len(element) and kind not in _WITH_CHILDREN
            ):
                raise Unusual
            given = _attributes(element)
            own_base = _rebased(base, element) if given else base
            if kind == "item":
                self._item(element, given, own_base)
            elif kind == "author":
                self._author(element, own_base)
            elif kind in ("other", "media"):
                if kind == "media":
                    self.record.setdefault("media_content", []).append(given)
                self.read(element, own_base, depth + 1)
            elif kind == "channel_only":
                if self._is_atom or not self._is_feed:
                    raise Unusual
            elif kind != "ignored":
                self._leaf(kind, (element.text or "").strip(), given, own_base, depth)

    def _item(self, element: etree._Element, given: Record, base: str) -> None:
        if not self._is_feed or "href" in given or "lastmod" in given:
            raise Unusual
        entry = _Reader(self._is_atom, self.entries)
        entry._has_content, self._has_content = self._has_content, False
        entry.read(element, base)
        self.entries.append(entry.record)

    def _leaf(self, kind: str, text: str, given: Record, base: str, depth: int) -> None:
        record = self.record
        if kind in ("title", "subtitle"):
            if (self._is_feed and (self.entries or depth)) or (
                kind == "subtitle" and not self._has_title
            ):
                raise Unusual
            if not self._has_title:
                record["title_detail"] = detail = self._detail(text, given, base, "text/plain")
                self._has_title = bool(detail["value"])
        elif kind == "link":
            self._link(text, given, base)
        elif kind == "id":
            is_link = given.get("ispermalink", "true") == "true"
            record["id"] = _mended(_urljoin(base, text) if text and is_link else text)
            if is_link:
                record.setdefault("link", record["id"])
        elif kind in ("published", "updated"):
            record[kind] = _mended(text)
            record[f"{kind}_parsed"] = _parse_date(record[kind])
        elif kind in ("description", "summary", "content", "encoded"):
            self._text(kind, text, given, base, depth)
        elif kind == "category":
            self._tag(
                given.get("term"), given.get("scheme", given.get("domain")), given.get("label")
            )
            if text and record["tags"] and not record["tags"][-1]["term"]:
                record["tags"][-1]["term"] = _mended(text)
            elif text:
                self._tag(_mended(text), None, None)
        elif kind == "keywords" and not (given or "tags" in record):
            for term in filter(None, map(str.strip, _mended(text).split(","))):
                self._tag(term, "keywords", None)
        elif kind == "enclosure":
            href = given.get("url", given.get("uri", given.get("href"))) or given.get("href")
            record.setdefault("links", []).append({**given, "href": href, "rel": "enclosure"})
        elif kind == "source" and not self._is_feed:
            self._has_title = False
        elif kind == "ttl" and not given:
            record["ttl"] = _mended(text)
        else:
            raise Unusual

    def _link(self, text: str, given: Record, base: str) -> None:
        if "url" in given or "uri" in given:
            raise Unusual
        is_self = given.get("rel") == "self"
        link = {"rel": "alternate", "type": "application/atom+xml" if is_self else "text/html"}
        self.record.setdefault("links", []).append(link := link | given)
        if "href" in link:
            link["href"] = _urljoin(base, link["href"])
            if (
                link["rel"] == "alternate"
                and Theirs.map_content_type(link["type"]) in Theirs.html_types
            ):
                self.record["link"] = link["href"]
            return
        text = _mended(text and _urljoin(base, text))
        if "&" in text:
            text = _REFERENCE.sub(r"&\1", text if self._is_feed else text.replace("&amp;", "&"))
        self.record["link"] = link["href"] = text

    def _text(self, kind: str, text: str, given: Record, base: str, depth: int) -> None:
        record = self.record
        if kind in ("content", "encoded") or ("summary" in record and not self._has_content):
            self._has_content = True
            detail = self._detail(
                text, given, base, "text/html" if kind == "encoded" else "text/plain"
            )
            if kind != "encoded":
                detail["src"] = given.get("src")
            record.setdefault("content", []).append(detail)
            record.setdefault("summary", detail["value"])
        elif not (self._is_feed and kind == "description"):
            detail = self._detail(
                text, given, base, "text/plain" if kind == "summary" else "text/html"
            )
            record["summary_detail"] = detail
            if depth <= self._summary_depth:
                record["summary"], self._summary_depth = detail["value"], depth

    def _detail(self, text: str, given: Record, base: str, usual_type: str) -> Record:
        kind = _TYPES.get(kind := given.get("type", usual_type), kind)
        if kind not in ("text/plain", "text/html") or "mode" in given:
            raise Unusual
        may_be_html = kind == "text/plain" and not self._is_atom and ("<" in text or "&" in text)
        if may_be_html and Theirs.looks_like_html(text):
            kind = "text/html"
        return {"type": kind, "value": _mended(text), "base": base}

    def _tag(self, term: str | None, scheme: str | None, label: str | None) -> None:
        tags, tag = (
            self.record.setdefault("tags", []),
            {"term": term, "scheme": scheme, "label": label},
        )
        if (term or scheme or label) and tag not in tags:
            tags.append(tag)

    def _author(self, element: etree._Element, base: str) -> None:
        self.record.setdefault("authors", []).append({})
        for child in element:
            name = _name(child.tag, child.prefix)
            if len(child) or (child.tail or "").strip():
                raise Unusual
            if name in ("name", "email", "uri"):
                self._save_author("href" if name == "uri" else name, (child.text or "").strip())
            elif _kind(child.tag, child.prefix) != "other" or child.text:
                raise Unusual
        self.record["author"] = _mended((element.text or "").strip())
        self._sync_author_detail()

    def _get_context(self) -> Record:
        return self.record


@lru_cache(maxsize=2000)
def _name(tag: str, prefix: str | None) -> str:
    uri, _, name = tag.lstrip("{").rpartition("}")
    # What an unknown default namespace means depends on the rest of the document.
    prefix = _PREFIXES.get(uri.lower(), prefix or "?")
    return f"{prefix}_{name}".lower() if prefix else name.lower()


@lru_cache(maxsize=2000)
def _kind(tag: str, prefix: str | None) -> str:
    if kind := _KINDS.get(name := _name(tag, prefix)):
        return kind
    name = name.removeprefix("?_")
    has_rule = hasattr(Theirs, f"_start_{name}") or hasattr(Theirs, f"_end_{name}")
    if has_rule or name in _KINDS or _OWN_KEY.fullmatch(name):
        raise Unusual
    return "other"


def _attributes(element: etree._Element) -> Record:
    given = {}
    for name, value in element.items():
        is_odd = name != _BASE and (name[0] == "{" or name.lower() == "base")
        if is_odd and name.rpartition("}")[2].lower() in _ATTRIBUTES:
            raise Unusual
        given[name := name.lower()] = value.lower() if name in ("rel", "type") else value
    return given


def _rebased(base: str, element: etree._Element) -> str:
    if element.get("base") is not None or (
        element.get("href") and element.tag in ("channel", _ATOM)
    ):
        raise Unusual
    own = element.get(_BASE)
    return (make_safe_absolute_uri(base, own) or base) if own else base


def _mended(text: str) -> str:
    """UTF-8 that was read as Latin-1, and Windows' characters that were."""
    if text.isascii():
        return text
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return text.translate(_cp1252) if _CONTROL.search(text) else text
