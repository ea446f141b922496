"""The formats of a feed list: OPML, a table, or plain text with a URL on each line."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree

from webweft.crawlers.parsing.text import clean_text
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column, cells_of, find_layout
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.inputs.table import SEPARATOR, is_json, read_table
from webweft.pipelines.store.feeds.reader import Folder

# OPML.
_MARKUP = re.compile(rb"<(?:[?!]|[\w-]+(?:\s|/?>))")
_ROOT = re.compile(rb"<opml[\s>]", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_FEED_TYPES = ("rss", "atom", "feed")

# Tables. Beside a column for the feed, `url` is the site's. Beside `url`, `feed` is a name.
_URL_HEADINGS = ("xml_url", "rss_url", "rss_feed", "feed_link", "rss", "url", "feed")
_COLUMNS = (
    Column("feed_url", _URL_HEADINGS, may_be_empty=True, prose=True),
    Column("title", ("name",), required=False, from_web=True, prose=True),
    Column("folders", ("folder", "category"), required=False, from_web=True, prose=True),
    Column("selector", ("css", "css_selector"), required=False, from_web=True, prose=True),
)

# Plain text.
_COMMENT = re.compile(r"^\s*(?:#|//\s).*|\s#.*")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+")
_SCHEME = r"(?:feed:)?[a-z][a-z0-9+.-]{0,20}://"
_QUOTES = "\"'“”‘’«»`"  # noqa: RUF001
_URL = re.compile(
    rf"(?:^|(?<=[\s,;|<(\[{_QUOTES}])){_SCHEME}(?:(?![,;|]{_SCHEME}|\]\()[^\s\"<>“”«»`])*",
    re.IGNORECASE,
)
_REST_OF_A_URL = re.compile(r"\S*(?:[/=]|\.(?:xml|rss|atom|html?|php))\S*")
_REST_OF_A_QUERY = re.compile(r"[a-z\d]\S*")
_BRACKETS = (("(", ")"), ("[", "]"))


@dataclass(frozen=True)
class ListRow:
    """One feed of a list, before its URL is checked."""

    line: int
    url: str
    name: str = ""
    folders: tuple[Folder, ...] = ()
    fault: str = ""  # Why it cannot be used. It never quotes a URL, which may hold a password.
    selector: str = ""


def read_rows(source: Source) -> Iterator[ListRow]:
    """Return the rows of a list, in whichever format it is."""
    if _is_markup(source):
        return _opml_rows(source)
    if is_json(source):
        return _table_rows(source)
    try:
        layout = find_layout(source, _COLUMNS)
    except BadInput:
        return _plain_rows(source)
    # A heading such as "# Feed" among the URLs is no header.
    if any(line < layout.header_line and _starts_with_url(text) for line, text in source.lines()):
        return _plain_rows(source)
    if len(layout.header) == 1:
        return _plain_rows(source, after=layout.header_line)
    return _table_rows(source)


def _is_markup(source: Source) -> bool:
    opening = source.read_bytes(2000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return bool(_MARKUP.match(opening) or _ROOT.search(opening))


def _opml_rows(source: Source) -> Iterator[ListRow]:
    """Return the feeds of an OPML file, after repairing it if it is not well-formed."""
    data = source.read_bytes()
    if not _ROOT.search(data.replace(b"\0", b"")):
        raise BadInput(f"{source.name} is not OPML: give a feed or a page by its URL")
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        return _outlines(etree.fromstring(data, parser), (), 0)
    except etree.XMLSyntaxError as error:
        if b"\0" in data:  # It is UTF-16, which cannot be repaired as bytes.
            raise _malformed(source, error, 0) from None
    start, document = _repair(data)
    lines_above = data.count(b"\n", 0, start)
    try:
        return _outlines(etree.fromstring(document, parser), (), lines_above)
    except etree.XMLSyntaxError as error:
        raise _malformed(source, error, lines_above) from None


def _repair(data: bytes) -> tuple[int, bytes]:
    """Remove any text around the XML and escape bare ampersands. Also return where it starts."""
    start = data.index(b"<")
    end = data.rfind(b">") + 1
    if b"<" in data[end:]:
        end = len(data)
    return start, _BARE_AMPERSAND.sub(b"&amp;", data[start:end])


def _malformed(source: Source, error: etree.XMLSyntaxError, lines_above: int) -> BadInput:
    if "ENCODING" in error.error_log.last_error.type_name:
        cause = "its text is not in the encoding that it declares: save it as UTF-8"
    else:
        cause = f"it is not well-formed XML, at column {error.position[1]}"
    return source.error(lines_above + error.lineno, cause)


def _outlines(parent: etree._Element, folder: Folder, lines_above: int) -> Iterator[ListRow]:
    """Yield the feeds under an element. An outline without a URL is a folder."""
    for node in parent.iterchildren(etree.Element):
        attrs = {name.lower(): value.strip() for name, value in node.attrib.items()}
        if attrs.get("iscomment") == "true":
            continue
        line = lines_above + node.sourceline
        name = clean_text(html.unescape(attrs.get("text") or attrs.get("title") or ""))
        url = attrs.get("xmlurl")
        if not url and attrs.get("type", "").lower() in _FEED_TYPES:
            url = attrs.get("url")
        if url:
            categories = _folders_in(attrs.get("category", "").split(","))
            folders = tuple(filter(None, [folder, *categories]))
            yield ListRow(line, url, name, folders, selector=attrs.get("selector", ""))
        elif not len(node) and any(key.endswith("url") for key in attrs):
            yield ListRow(line, "", fault="the outline has no xmlUrl")
        inner_folder = (*folder, name) if name and not url else folder
        yield from _outlines(node, inner_folder, lines_above)


def _table_rows(source: Source) -> Iterator[ListRow]:
    """Yield the rows of a table, such as the one that `export feeds` writes."""
    table = read_table(source, _COLUMNS)
    rows = zip(table.lines, *(table[column.name] for column in _COLUMNS), strict=True)
    for line, url, name, folders, selector in rows:
        if not url.startswith(("#http", "# ")):
            yield ListRow(line, url, name, _folders_in(folders.split(SEPARATOR)), selector=selector)


def _plain_rows(source: Source, after: int = 0) -> Iterator[ListRow]:
    """Yield a row for each URL of a plain list, whatever people have typed around it.

    `after` is the line of a one-column header such as `url`.
    """
    texts = ((line, _COMMENT.sub("", text)) for line, text in source.lines() if line > after)
    lines = {line: _BULLET.sub("", text) for line, text in texts if text.strip("[] \t")}
    delimiter = None if after else _delimiter(source, lines)
    for line, text in lines.items():
        text = " ".join(cells_of(text, delimiter)) if delimiter else text
        urls = list(dict.fromkeys(map(_trimmed, _URL.findall(text))))
        if len(urls) > 1 and any(map(str.isalpha, _URL.sub("", text))):
            yield ListRow(
                line, "", fault="it has several URLs, and no header names one as feed_url"
            )
        elif urls:
            yield from (ListRow(line, url) for url in urls)
        elif words := text.split():  # The first may be a URL without its scheme.
            yield ListRow(line, _trimmed(words[0]))


def _starts_with_url(text: str) -> bool:
    """Return whether a line starts as a row of a list does, and not as a title."""
    return bool(_URL.match(_BULLET.sub("", text).lstrip(f"<{_QUOTES}")))


def _delimiter(source: Source, lines: dict[int, str]) -> str | None:
    """Return the character between the list's cells, or None if it has one column.

    A URL may hold a comma or a semicolon too, but a delimiter is on every line.
    """
    with_urls = {line: text for line, text in lines.items() if "/" in text}
    for delimiter in ";,":
        rows = {line: cells_of(text, delimiter) for line, text in with_urls.items()}
        if not rows or min(map(len, rows.values())) < 2:
            continue
        if any(map(_are_cells, rows.values())):
            return delimiter
        for line, (first, *others) in rows.items():
            rest = delimiter.join(others)
            continues_url = _REST_OF_A_URL.fullmatch(rest) or (
                "?" in first and _REST_OF_A_QUERY.fullmatch(rest)
            )
            is_joined = f"{first}{delimiter}{rest[:1]}" in lines[line]
            if is_joined and " " not in first and not continues_url:
                cause = f"what follows {delimiter!r} could be part of the URL or another column"
                fix = f"add a header, such as url or url{delimiter}title"
                raise source.error(line, f"{cause}: {fix}")
    return None


def _are_cells(row: list[str]) -> bool:
    """Return whether the parts of a line are surely separate cells, and not one URL."""
    first, *others = row
    has_words = "?" not in first and " " not in first and any(" " in cell for cell in others)
    return has_words or not all(row) or any(map(_URL.match, others))


def _trimmed(url: str) -> str:
    """Remove the punctuation of the sentence or list in which a URL stands."""
    marks = f"{_QUOTES}<>,;|"
    url = url.strip(marks).removesuffix(".").rstrip(marks)
    for opening, closing in _BRACKETS:
        if url.endswith(closing) and url.count(closing) > url.count(opening):
            url = url[:-1].rstrip(marks)
    return url


def _folders_in(paths: list[str]) -> tuple[Folder, ...]:
    """Split paths such as News/World into folders, and leave out the empty ones."""
    folders = (tuple(filter(None, map(clean_text, path.split("/")))) for path in paths)
    return tuple(filter(None, folders))
