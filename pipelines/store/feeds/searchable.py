"""What a query can ask of an entry. Searches, alerts and `match` all go by this."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from webweft.analysis.search.query import Schema
from webweft.analysis.search.words import Text
from webweft.pipelines.items import Entry, caseless
from webweft.pipelines.store.feeds.secret_urls import for_sharing, without_secrets

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


def for_showing(query: str) -> str:
    """Return a query as typed, but for the secrets of any feed's URL in it."""
    return for_sharing(_LOGIN.sub("", query))


def as_stored(name: str) -> str:
    """Return a feed's URL as the store has it, with no secret. Any other name is unchanged."""
    name = _LOGIN.sub("", name)
    with suppress(ValueError):
        name = without_secrets(name) if "://" in name else name
    return name


def _feed_filter(name: str) -> Callable[[Sequence[str]], bool]:
    """Make the test of a feed's URL and title. A URL must be whole, unless it ends with a slash."""
    wanted = caseless(as_stored(name))
    if "://" in wanted and not wanted.endswith("/"):
        return lambda names: any(wanted == caseless(each).removesuffix("/") for each in names)
    return lambda names: any(wanted in caseless(each) for each in names)


def _label_filter(label: str) -> Callable[[Sequence[str]], bool]:
    wanted = caseless(label)
    return lambda labels: wanted in map(caseless, labels)


ENTRIES = Schema(
    fields=("title", "author", "summary", "content"),
    named_fields=("title", "author"),
    filters=(("feed", _feed_filter), ("label", _label_filter)),
)


def searched_texts(
    title: str | None, author: str | None, summary: str | None, content: str | None
) -> tuple[str, ...]:
    """Return the text of each of an entry's fields.

    A summary that is only the start of the content is left out, since it may end in half a word.
    """
    summary, content = summary or "", content or ""
    is_start = content[: len(summary)].replace("\n", " ") == summary
    return title or "", author or "", "" if is_start else summary, content


def text_of(entry: Entry) -> Text:
    """Return an entry as a query tests it."""
    texts = searched_texts(entry.title, entry.author, entry.summary, entry.content)
    return Text(texts, {"feed": (entry.feed, entry.feed_title or ""), "label": entry.labels})
