"""What a page holds. The processes that parse pages need only this, and start without Scrapy."""

import re
import struct
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, Self, TypeAlias
from urllib.parse import quote, unquote

import msgspec

_KEPT_IN_A_FRAGMENT = "".join(set(map(chr, range(0x21, 0x7F))) - set('"<>`'))
_LINE_RANGE = re.compile(r"(L?)(\d+)(?:C\d+)?-L?(\d+)(?:C\d+)?")
_PARAMETER = re.compile(r"\w+=")


Link: TypeAlias = tuple[str, str, str, str]
"""Target, text, rel and kind. A bare tuple, because a site has millions of them."""

ACTION = "action"  # The kind of a link that a script sends as POST, DELETE or the like.
NEVER_HTML = ("img", "script", "stylesheet", "font", "media", "social")
ASSET_KINDS = (*NEVER_HTML, "object", "preload", "manifest", "feed", "link")
FORM = "form"  # Where one is sent by GET. A crawl never requests it, but a folder can be asked.
OTHER_VERSIONS = ("canonical", "hreflang")  # The text of the latter is its language.

UNCHECKED = "data-proofer-ignore"  # An attribute, which is stored among its link's `rel` words.

RUN = struct.Struct("<III")
PARSER = 5  # Raised when `PageContent` comes to hold more, so that no 304 passes an older one on.


@dataclass(slots=True)
class Links:
    """A page's links in the store's compact form. A crawl seldom reads more than `targets`.

    >>> links = Links.of([("/a", "A"), ("/b", "B"), ("/a", "C")])
    >>> links.targets, links.places, links.labels, list(links)[2]
    (['/a', '/b'], [0, 1, 0], '[["A","B","C"]]', ('/a', 'C'))
    """

    targets: list[str]  # Each once.
    places: list[int]  # Of each row's target among them.
    labels: str  # JSON: a list for each further column.

    @classmethod
    def of(cls, rows: Iterable[tuple[str, ...]]) -> Self:
        urls, *columns = list(zip(*rows, strict=True)) or [()]
        return cls.labelled(urls, msgspec.json.encode(columns).decode())

    @classmethod
    def labelled(cls, urls: Iterable[str], labels: str) -> Self:
        numbers: dict[str, int] = defaultdict(count().__next__)
        places = list(map(numbers.__getitem__, urls))
        return cls(list(numbers), places, labels)

    def __iter__(self) -> Iterator[Any]:
        urls = map(self.targets.__getitem__, self.places)
        return zip(urls, *msgspec.json.decode(self.labels), strict=True)

    def __len__(self) -> int:
        return len(self.places)

    def may_have(self, kind: str) -> bool:
        """Return False if no link is of this kind, without parsing the labels."""
        return f'"{kind}"' in self.labels


class SeoFields(NamedTuple):
    """What a search engine makes of a page. A page from a store of version 1 has no count."""

    h1: str | None = None
    lang: str | None = None
    word_count: int | None = None
    sketch: bytes = b""  # Of its text, for finding near-duplicates.
    images_without_alt: int = 0
    first_without_alt: str | None = None
    json_ld_fault: str | None = None
    text_hash: str | None = None  # Of all its text, without its links. Earlier maps have none.
    titles: int | None = None  # How many it has. In maps before version 3, this is None.
    h1_count: int = 0
    duplicate_ids: int = 0
    first_duplicate_id: str | None = None
    empty_links: Sequence[tuple[str, str]] = ()  # What each lacks, and its text.
    keeps_fragment: bool | None = None  # Whether its refresh does. None if that is not known.


class Scripts(NamedTuple):
    """What a page's scripts did."""

    links: list[str]  # The targets that it has only once they have run.
    errors: list[str]
    headings: list[str]  # The anchors of its headings. They are not stored.
    has_run: bool = True


@dataclass(slots=True)
class Signature:
    """What a page says and where its links stand, as hashes. A crawl compares pages by it."""

    headline: int
    runs: bytes  # Of its text, the headline first. Iterate over the signature to read them.
    places: dict[str, int]  # For each target of its links.

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        """Give each run's hash, its hash without the words of the URL, and its count of words."""
        return RUN.iter_unpack(self.runs)


@dataclass(slots=True)
class PageContent:
    """What the store keeps of a page."""

    links: Links
    resources: Sequence[Link]  # Of the `ASSET_KINDS`, `OTHER_VERSIONS` and `FORM`.
    jumps: Links  # Target, fragment and text. Its own only if they fail.
    anchors: Sequence[str]  # The fragments that it has.
    spellings: dict[str, str]  # How a target is requested, if not by its identity. "" if invalid.
    description: str | None
    noindex: bool
    asks_password: bool
    fingerprint: str
    seo: SeoFields = field(default_factory=SeoFields)
    scripts: Scripts | None = None  # None if it was not rendered.
    signature: Signature | None = None  # None for a file that is served from a disk.
    html: bytes | None = None  # In UTF-8, if the run keeps it.

    @property
    def canonical(self) -> str | None:
        return next((url for url, _, _, kind in self.resources if kind == "canonical"), None)


def leads_somewhere(fragment: str, anchors: Container[str]) -> bool:
    """Return whether a browser finds a fragment among a page's ids and anchor names.

    This is the HTML standard's "select the indicated part", and what pages' scripts commonly add.

    >>> [leads_somewhere(name, {"é"}) for name in ("%C3%A9", "É", "TOP", ":~:text=x", "!/inbox")]
    [True, False, True, True, True]
    >>> anchors = {"user-content-steps", "L2", "L3"}
    >>> [leads_somewhere(name, anchors) for name in ("steps", "L2-L3", "L2-L4", "tab=2")]
    [True, True, False, True]
    """
    name = fragment.partition(":~:")[0].rstrip().translate({9: None, 10: None, 13: None})
    decoded = unquote(name)
    return (
        decoded in anchors
        or quote(name, safe=_KEPT_IN_A_FRAGMENT) in anchors
        or decoded.lower() in ("", "top")
        or _is_for_a_script(decoded, anchors)
    )


def _is_for_a_script(name: str, anchors: Container[str]) -> bool:
    """Return whether a name is a route, a parameter, a range of lines or a forge's heading."""
    if lines := _LINE_RANGE.fullmatch(name):
        prefix, first, last = lines.groups()
        return prefix + first in anchors and prefix + last in anchors
    if name.startswith(("/", "!")) or _PARAMETER.match(name):
        return True
    # GitHub and Gitea give this prefix to the ids in users' text, so that none can be their own.
    return f"user-content-{name}" in anchors
