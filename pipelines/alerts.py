"""What the store knows about an alert, besides its entry, for the channels to show."""

from typing import NamedTuple


class Outlet(NamedTuple):
    """Another feed's entry of the same story."""

    number: int
    feed: str
    feed_title: str | None
    url: str | None


class Notice(NamedTuple):
    """A change in a source's health."""

    status: str  # "failing", "gone" or "recovered".
    feed: str
    feed_title: str | None
    since: float  # When the failures began.
    reason: str  # Of a failure.
