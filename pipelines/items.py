"""The records that spiders hand to the pipelines."""

import unicodedata
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

from itemadapter.adapter import DictAdapter, ItemAdapter

from webweft.pipelines.content import PageContent
from webweft.pipelines.errors import BadInput

_getter_of: Callable[..., Callable[[object], tuple[Any, ...]]] = cache(
    lambda names: attrgetter(*names)
)


@dataclass(slots=True)
class Row(MutableMapping[str, Any]):
    """An item. Its columns are attributes and also keys. Any other key is a field of the user's.

    >>> route = Route(["a", "b"], 1, 2, 30, ["B"])
    >>> route["hops"], route["note"] = 0, "edited"
    >>> route.hops, list(route)[-2:]
    (0, ['via', 'note'])
    """

    columns: ClassVar[tuple[str, ...]]
    needed: ClassVar[tuple[str, ...]]  # The columns that cannot be stored empty.
    blanks: ClassVar[dict[str, Any]] = {}  # The value of an empty column, if not None.
    extra: dict[str, Any] | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, item: object, original: object = None) -> Self | None:
        """Return the row that an item is, or is a copy of. None for an item of another kind.

        `original` is what the pipelines made the item from.
        """
        if isinstance(item, cls):
            return item
        extra = dict(ItemAdapter(item)) if ItemAdapter.is_item(item) else {}
        if lacking := [name for name in cls.needed if name not in extra]:
            has_most = 2 * len(extra.keys() & cls.columns) > len(cls.columns)
            if not (has_most or isinstance(original, cls)):
                return None
            raise BadInput(
                f"your code made a {type(item).__name__} with no {lacking[0]!r} of a"
                f" webweft.{cls.__name__}: the store needs {', '.join(cls.needed)}"
            )
        cells = {name: extra.pop(name, cls.blanks.get(name)) for name in cls.columns}
        cells["extra"] = extra or None
        return replace(original, **cells) if isinstance(original, cls) else cls(**cells)

    def cells(self) -> tuple[Any, ...]:
        return _getter_of(self.columns)(self)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name) if name in self.columns else (self.extra or {})[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self.columns:
            setattr(self, name, value)
        else:
            self.extra = {**(self.extra or {}), name: value}

    def __delitem__(self, name: str) -> None:
        del (self.extra or {})[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.columns, *(self.extra or ())))

    def __len__(self) -> int:
        return len(self.columns) + len(self.extra or ())


class _RowAdapter(DictAdapter):
    @classmethod
    def is_item(cls, item: Any) -> bool:
        return isinstance(item, Row)

    @classmethod
    def is_item_class(cls, item_class: type) -> bool:
        return issubclass(item_class, Row)


ItemAdapter.ADAPTER_CLASSES.appendleft(_RowAdapter)  # type: ignore[attr-defined]


class Outcome(StrEnum):
    PAGE = "page"
    FILE = "file"
    REDIRECT = "redirect"
    BROKEN = "broken"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    SKIPPED = "skipped"


TEMPORARY_REDIRECTS = (302, 303, 307)

VARIANT = "variant: "  # How the detail of a page begins that is a view of others, fetched or not.
DROPPED = "dropped by a middleware, a pipeline or the spider"
LATER_PAGE = f"{VARIANT}a later page of a list"
BY_SCRIPT = "by a script"
SCRIPT_FAILED = "script: "  # How the detail begins of a page that scripts left with nothing.
LIMIT = "limit: "  # How the detail begins of what a limit kept us from reading.
NOT_PUBLIC = "is a non-public address that you did not name"  # How such a detail ends.
INVALID_URL = "invalid URL"
NOT_FETCHED = "not fetched: the run is unfinished"
IS_HTML = "it comes back as an HTML page"
SEEMS_GONE = "it seems gone: "  # How the detail begins of such a page of another site.
SITEMAP_FAULT = "sitemap: "  # How the detail of its check begins.


class Check(NamedTuple):
    """The outcome of a URL that is not part of the map."""

    url: str
    outcome: Outcome
    detail: str | None
    status: int | None = None
    size_bytes: int | None = None
    checked_at: int | None = None  # In Unix seconds, if it was good over the network.
    final_url: str | None = None  # Where its redirects end, if it has any.
    is_permanent: bool | None = None  # Whether all of them are.
    anchors: str | None = None  # JSON, for another site's page that was read for its fragments.


class SiteFeed(NamedTuple):
    url: str
    title: str
    found_on: str


@dataclass(slots=True)
class FrontierEntry:
    """A URL of the site that is known and has no outcome yet."""

    url: str
    request_url: str  # As it was linked. `url` is its identity.
    found_on: str | None = None
    clicks: int = 0  # On the path that found it, which need not be the shortest.
    text: str = ""  # Of the link that found it.
    rel: str = ""  # Of that link too, or `ACTION`.


@dataclass(slots=True)
class Visit(Row):
    """The one outcome of a URL, with its links and the new URLs among them."""

    columns = (
        *("url", "outcome", "detail", "status", "content_type", "title", "redirect_to"),
        *("found_on", "size_bytes", "fetch_ms"),
    )
    needed = ("url", "outcome")

    url: str
    outcome: Outcome
    detail: str | None = None
    status: int | None = None
    content_type: str | None = None
    title: str | None = None
    redirect_to: str | None = None
    found_on: str | None = None
    size_bytes: int | None = None
    fetch_ms: int | None = None
    etag: str | None = None
    modified: str | None = None
    content: PageContent | None = None
    discovered: Sequence[FrontierEntry] = ()
    yielded_url: str | None = field(default=None, compare=False)  # Before any user's code.


PAGE_COLUMNS = (  # Those that `export pages` has after a `Visit`'s.
    *("depth", "inlinks", "outlinks", "pagerank", "rendered"),
    *("description", "h1", "canonical", "indexable", "why_not_indexable", "lang", "word_count"),
)


@dataclass(slots=True)
class Route(Row):
    """A path that a race found."""

    columns = ("path", "hops", "requests", "elapsed_ms", "via")
    needed = ("path", "requests", "elapsed_ms", "via")

    path: list[str]
    hops: int
    requests: int
    elapsed_ms: int
    via: list[str]


class SourceKind(StrEnum):
    """What a followed URL was taken for."""

    FEED = "feed"
    LIST = "list"  # A web page whose links are the entries.
    SITEMAP = "sitemap"
    PAGE = "page"  # A web page whose changes are the entries.


class Fingerprint(NamedTuple):
    """Hashes of an item's fields. One that it lacks is None."""

    guid: int | None
    link: int | None
    path: int | None
    title: int | None
    text: int | None
    published: int | None


class Enclosure(NamedTuple):
    """A file that comes with an entry, such as a podcast's episode."""

    url: str
    type: str | None
    size_bytes: int | None


@dataclass(slots=True)
class Entry(Row):
    """An entry of a feed."""

    columns = (
        *("feed", "id", "url", "title", "author", "published", "first_seen", "labels", "summary"),
        *("links", "number", "feed_title", "same_as"),
    )
    needed = ("feed", "first_seen")
    blanks = {"labels": (), "links": (), "number": 0}

    feed: str
    id: str | None  # As its feed gave it, so it need not be unique.
    url: str | None
    title: str | None
    author: str | None
    published: str | None
    first_seen: str
    labels: list[str]
    summary: str | None
    links: list[str]  # The web links in its text, but for those to itself.
    number: int = 0  # Unique in the store, once it is there.
    feed_title: str | None = None
    same_as: int | None = None  # The number of this article's first entry, in another feed.
    content: str | None = None  # As text, with a line for each paragraph.
    content_html: str | None = None  # As its feed gave it.
    enclosures: list[Enclosure] = field(default_factory=list)
    page: int | None = None  # A hash of its URL that is the same for every spelling.
    origin: tuple[int, Fingerprint] | None = None  # Its feed's number, and how it is known there.
    age_unknown: bool = False  # Its date was a placeholder, and its feed's first poll had it.
    is_backlog: bool = False  # It was there before its feed was followed, so it is not sent.
    is_change: bool = False  # Its content is a page's diff, and no article.
    folder_labels: list[str] = field(default_factory=list)  # Those that only its list gave it.

    @property
    def time(self) -> int:
        """In Unix seconds: when it was published, and at the latest when it was first seen."""
        return min(map(unix_time, (self.first_seen, self.published or self.first_seen)))


@dataclass(slots=True)
class Activity(Row):
    """A user's sharing of a link."""

    columns = ("user", "link", "timestamp", "tags", "source", "post")
    needed = ("user", "link", "timestamp")
    blanks = {"tags": (), "source": "", "post": ""}

    user: str
    link: str
    timestamp: str
    tags: list[str]
    source: str
    post: str
    url: str = ""  # The link before it was expanded.


def caseless(label: str) -> str:
    """
    >>> caseless("Straße") == caseless("STRASSE"), caseless("Open  Source")
    (True, 'open source')
    """
    return " ".join(unicodedata.normalize("NFD", label).casefold().split())


def iso_time(seconds: float) -> str:
    """
    >>> iso_time(86400.5), unix_time("1970-01-02")
    ('1970-01-02T00:00:00Z', 86400)
    """
    return datetime.fromtimestamp(int(seconds), UTC).isoformat().replace("+00:00", "Z")


def unix_time(iso: str) -> int:
    moment = datetime.fromisoformat(str(iso))
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
