"""A parsed feed, and the handling of text and links that its formats have in common."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import unescape
from html.entities import html5
from typing import Self

import turbohtml

from webweft.analysis.polling.policy import Stamp
from webweft.crawlers.parsing.markup import MAX_LINKS, TooComplex, check_size
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import WEB, identity, resolve, to_request
from webweft.pipelines.items import Enclosure, SourceKind
from webweft.pipelines.wording import printable

MAX_URL = 8000
MAX_ITEMS = 50_000

_BLOCKS = {
    *("p", "br", "div", "li", "tr", "td", "th", "dd", "dt", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("pre", "blockquote", "figure", "figcaption", "hr"),
}
_PARAGRAPH = "\N{PARAGRAPH SEPARATOR}"
_SIZE = re.compile("[0-9]{1,15}")
_REFERENCE = re.compile(r"&(?:#\d{1,7};|#[xX][\da-fA-F]{1,6};|(\w{2,32};))")


class NotAFeed(Exception):
    """A body cannot be read as a feed. The message completes the sentence "it is ..."."""


class WebPage(NotAFeed):
    """The body is an HTML page, which may advertise a feed."""


@dataclass
class Item:
    """One entry of a feed, whatever the feed's format."""

    guid: str
    link: str  # As written, which stays the same when the feed moves. `url` is resolved.
    url: str | None
    title: str
    author: str
    stamp: Stamp
    categories: list[str]
    summary: str
    links: list[str]
    content: str = ""
    html: str = ""
    enclosures: list[Enclosure] = field(default_factory=list)
    has_unusable_date: bool = False  # It gives a date, but only a placeholder or nonsense.
    is_backlog: bool = False  # Its source shows that it is no news, even if it was never seen.
    # Its title, summary and date as earlier versions read them, which is how their stores know it.
    former: tuple[str, str, float | None] | None = None

    def with_former(self, title: str, summary: str, published: float | None) -> Self:
        """Record how earlier versions read the item, if that differs, and return the item."""
        if (title, summary, published) != (self.title, self.summary, self.stamp.published):
            self.former = title, summary, published
        return self


@dataclass
class Document:
    """A whole feed: its title, the URL of its site, and its items."""

    title: str
    site: str | None
    items: list[Item]
    ttl: float = 0  # Seconds.
    whole: bool = True  # False if it breaks off, so that items may be missing.
    kind: SourceKind = SourceKind.FEED
    omitted: int = 0  # The items that the source has, and that are left out as known.
    must_refetch: bool = False  # The same response may give other items next time.
    is_redesigned: bool | None = None  # False if it is back as it was, and None for no news.


class Markup:
    r"""A title, summary or content of a feed, in HTML or plain text.

    >>> markup = Markup("<p>One</p><p>Two, with <a href=/more>a link</a></p>")
    >>> markup.text, markup.full_text(), markup.hrefs
    ('One Two, with a link', 'One\nTwo, with a link', ['/more'])
    """

    def __init__(self, source: str, *, is_html: bool = True) -> None:
        self.html = source if is_html else ""
        self.hrefs: list[str] = []
        text = without_surrogates(source)
        if is_html and ("<" in text or "&" in text):
            text, self.hrefs = _text_and_links(text)
        self.former_text = clean_text(text)  # Version 0.1 did not unescape plain text.
        if not is_html:  # Programs escape plain text once too often.
            text = _REFERENCE.sub(_unescape, text)
        self.text = clean_text(text)
        self._paragraphs = text.split(_PARAGRAPH) if is_html else text.splitlines()

    def full_text(self) -> str:
        """Return the text with a line for each paragraph, and no limit on its length."""
        lines = (" ".join(paragraph.split()) for paragraph in self._paragraphs)
        return "\n".join(printable(line) for line in lines if line)


def _text_and_links(html: str) -> tuple[str, list[str]]:
    """Return the text, with a paragraph separator around each block, and the links as written.

    HTML that is past a page's limits is kept as text, so that its item is not lost.
    """
    try:
        check_size(html.encode())
    except TooComplex:
        return html, []
    tree = turbohtml.parse(html, positions=False)
    tree.remove("script, style, template")
    hrefs = [href for anchor in tree.iter_elements("a") if (href := anchor.attr("href"))]
    if len(hrefs) > MAX_LINKS:
        return html, []
    for block in list(tree.iter_elements(_BLOCKS)):
        block.insert_before(turbohtml.Text(_PARAGRAPH))
        block.insert_after(turbohtml.Text(_PARAGRAPH))
    return tree.text, hrefs


def _unescape(reference: re.Match[str]) -> str:
    # `unescape` would also change a longer name that starts with a known one, as in `&notit;`.
    if name := reference[1]:
        return html5.get(name, reference[0])
    return unescape(reference[0])


def plain_text(text: str) -> Markup:
    return Markup(text, is_html=False)


def one_line(text: str) -> str:
    return clean_text(without_surrogates(text))


def without_surrogates(text: str) -> str:
    """Replace each half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def longest_content(texts: Iterable[Markup]) -> tuple[str, str]:
    """Return the full text and the HTML of the longest. Many feeds put it all in the summary."""
    contents = [(text.full_text(), text.html) for text in texts]
    return max(contents, key=lambda content: (len(content[0]), len(content[1])), default=("", ""))


def byline(names: Iterable[str]) -> str:
    """Join the names of an item's authors, without repeats.

    >>> byline(["Ann", "", "O&#39;Neil", "ann"])
    "Ann | O'Neil"
    """
    people: dict[str, str] = {}
    for written in names:
        if name := plain_text(written).text:
            people.setdefault(name.casefold(), name)
    return one_line(" | ".join(people.values()))


def check_item_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise NotAFeed(f"past a limit: it has over {MAX_ITEMS:,} items")


def web_url(base: str, href: str) -> str | None:
    """Resolve a link and drop its user and password. Return None unless it is a web URL."""
    if not href.strip():
        return None
    try:
        url = resolve(base, href)
    except ValueError:
        return None
    if not url.startswith(WEB) or len(url) > MAX_URL:
        return None
    _, hash_mark, fragment = url.partition("#")
    return to_request(url) + hash_mark + fragment


def outgoing_links(hrefs: Iterable[str], base: str, own_url: str | None) -> list[str]:
    """Return an item's links, once each, without those that stay on its own page."""
    own_page = identity(own_url) if own_url else None
    links = []
    for href in dict.fromkeys(hrefs):
        url = None if href.startswith("#") else web_url(base, href)
        if url and identity(url) != own_page:
            links.append(_escape_bars(url))
    return list(dict.fromkeys(links))


def enclosures(files: Iterable[tuple[str, str, str]], base: str) -> list[Enclosure]:
    """Make an item's enclosures, once each, from the link, type and size that the feed gives."""
    by_url: dict[str, Enclosure] = {}
    for href, media_type, size in files:
        if url := web_url(base, href):
            url = _escape_bars(url)
            size_bytes = int(size) if _SIZE.fullmatch(size) else 0
            by_url.setdefault(url, Enclosure(url, one_line(media_type) or None, size_bytes or None))
    return list(by_url.values())


def _escape_bars(url: str) -> str:
    """Escape the character that separates one link from the next in a CSV cell."""
    return url.replace("|", "%7C")
