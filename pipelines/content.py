"""What a page holds. The processes that parse pages need only this, and start without Scrapy."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec

Link: TypeAlias = tuple[str, str, str, str]
"""Target, text, rel and kind. A bare tuple, because a site has millions of them."""

ACTION = "action"  # The kind of a link that a script sends as POST, DELETE or the like.
NEVER_HTML = ("img", "script", "stylesheet", "font", "media", "social")
ASSET_KINDS = (*NEVER_HTML, "object", "preload", "manifest", "feed", "link")
FORM = "form"  # Where one is sent by GET. A crawl never requests it, but a folder can be asked.
OTHER_VERSIONS = ("canonical", "hreflang")  # The text of the latter is its language.

PARSER = 3  # Raised when `Content` comes to hold more, so that no 304 passes an older one on.


@dataclass(slots=True)
class Links:
    """Rows that begin with a URL, as the store holds them. A crawl seldom reads the rest.

    >>> links = Links.of([("/a", "A"), ("/b", "B")])
    >>> links, list(links)
    (Links(targets=['/a', '/b'], labels='[["A","B"]]'), [('/a', 'A'), ('/b', 'B')])
    """

    targets: list[str]
    labels: str  # JSON: a list for each further column.

    @classmethod
    def of(cls, rows: Iterable[tuple[str, ...]]) -> Self:
        targets, *columns = list(zip(*rows, strict=True)) or [()]
        return cls(list(targets), msgspec.json.encode(columns).decode())

    def __iter__(self) -> Iterator[Any]:
        return zip(self.targets, *json.loads(self.labels), strict=True)

    def __len__(self) -> int:
        return len(self.targets)


class Traits(NamedTuple):
    """What a search engine makes of a page. A page from a store of version 1 has no count."""

    h1: str | None = None
    lang: str | None = None
    word_count: int | None = None
    sketch: bytes = b""  # Of its text, for finding near-duplicates.
    images_without_alt: int = 0
    first_without_alt: str | None = None
    json_ld_fault: str | None = None


class Scripts(NamedTuple):
    """What a page's scripts did."""

    links: list[str]  # The targets that it has only once they have run.
    errors: list[str]
    headings: list[str]  # The anchors of its headings. They are not stored.
    has_run: bool = True


@dataclass(slots=True)
class Content:
    """What a page holds."""

    links: Links
    resources: Sequence[Link]  # Of the `ASSET_KINDS`, `OTHER_VERSIONS` and `FORM`.
    jumps: Links  # Target, fragment and text. Its own only if they fail.
    anchors: Sequence[str]  # The fragments that it has.
    spellings: dict[str, str]  # How a target is requested, if not by its identity. "" if invalid.
    description: str | None
    noindex: bool
    asks_password: bool
    fingerprint: str
    traits: Traits = field(default_factory=Traits)
    scripts: Scripts | None = None  # None if it was not rendered.

    @property
    def canonical(self) -> str | None:
        return next((url for url, _, _, kind in self.resources if kind == "canonical"), None)

    def request_urls(self) -> dict[str, str]:
        """How the target of each link is requested, by identity. Empty if it is no valid URL."""
        urls = dict(zip(self.links.targets, self.links.targets, strict=True))
        urls.update((url, to) for url, to in self.spellings.items() if url in urls)
        return urls
