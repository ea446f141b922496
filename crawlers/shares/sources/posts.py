"""What a source of shared links gives, whichever service is behind it."""

import re
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import WEB, normalize, to_request
from webweft.pipelines.store.shares import Span, topic_name

MALFORMED = (AttributeError, LookupError, TooComplex, OverflowError, TypeError, ValueError)
"""What reading a service's JSON raises when it is not as documented."""

_NOT_IN_A_HASHTAG = re.compile(r"[\s!-/:-@\[-^`{-~]")


class SourceFailed(Exception):
    """A source can give no more in this cycle."""


class SourceRefused(SourceFailed):
    """And it will not in a later one, until the user changes something."""


@dataclass(frozen=True, slots=True)
class Post:
    address: str
    user: str
    time: datetime
    links: list[str]  # Resolved web URLs.
    tags: list[str]

    @classmethod
    def checked(
        cls, address: str, user: str, time: datetime, links: Iterable[Any], tags: Iterable[Any]
    ) -> "Post":
        """Raises one of `MALFORMED` without an address or user. A bad link or tag is left out."""
        address, user = clean_text(address), clean_text(user)
        if not address or not user:
            raise ValueError
        (address + user).encode()  # JSON can spell half of a surrogate pair.
        names = [topic_name(tag) for tag in tags if isinstance(tag, str) and tag.isprintable()]
        return cls(address, user, time, _web_links(links), [name for name in names if name])


@dataclass(frozen=True, slots=True)
class Page:
    posts: list[Post]
    size: int  # With the posts that were malformed.
    marks: list[str]  # Each post's place in the source's order, newest first.
    is_last: bool = False
    has_lost: bool = False  # Part of the span is out of the source's reach by now.

    @classmethod
    def read(
        cls, records: list[Any], post: Callable[[Any], Post], mark: Callable[[Any], str], last: bool
    ) -> "Page":
        posts, marks = [], []
        for record in records:
            with suppress(*MALFORMED):
                marks.append(mark(record))
            with suppress(*MALFORMED):
                posts.append(post(record))
        return cls(posts, len(records), marks, last)


class PostSource(Protocol):
    name: str
    api: str  # Marks mean something only where they came from.

    def pages(self, span: Span, most: int) -> AsyncIterator[Page]:
        """The span's posts, newest first, up to `most` of them. Raises `SourceFailed`."""

    def why_empty(self) -> str:
        """What to tell a user who has never had a post from it."""


def is_hashtag(topic: str) -> bool:
    """
    >>> [is_hashtag(topic) for topic in ("python_3", "हिन्दी", "c++", "deep learning", "2048")]
    [True, True, False, False, False]
    """
    return not (_NOT_IN_A_HASHTAG.search(topic) or topic.isdecimal())


def search_term(topic: str) -> str:
    """A hashtag where the topic can be one, and otherwise a phrase that holds no operator."""
    return f"#{topic}" if is_hashtag(topic) else '"{}"'.format(re.sub(r'["\\]', " ", topic))


def utc_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def iso_milliseconds(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def identifier(record: Any) -> str:
    """A record's `id`, which is fit to go back to the service as a mark."""
    if not isinstance(record["id"], str | int) or not str(record["id"]).isprintable():
        raise TypeError
    return str(record["id"])


def values(records: Any, key: str) -> list[Any]:
    """That key of each object in an optional list."""
    listed = records if isinstance(records, list) else []
    return [record[key] for record in listed if isinstance(record, dict) and key in record]


def _web_links(links: Iterable[Any]) -> list[str]:
    urls = []
    for link in links:
        with suppress(*MALFORMED):
            if (url := normalize(link)).startswith(WEB):
                urls.append(to_request(url))
    return urls
