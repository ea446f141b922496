"""Reading a reply's headers."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import quote

from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import resolve

if TYPE_CHECKING:  # The processes that parse feeds start far sooner without Scrapy.
    from scrapy.http import Response

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})


def redirect_target(response: Response) -> str | None:
    """Where a reply redirects to, or None. Raises ValueError if that is no valid URL."""
    if response.status not in REDIRECT_STATUSES:
        return None
    location = response.headers.get(b"Location")
    if location is None:
        return None
    return resolve(response.url, header_text(location))


def media_type(content_type: bytes | None) -> str:
    """
    >>> media_type(b"Text/HTML; charset=utf-8")
    'text/html'
    """
    name = (content_type or b"").partition(b";")[0].partition(b",")[0]
    return clean_text(name.decode("latin-1").lower())


def header_text(value: bytes) -> str:
    # A header has no encoding, so its bytes go back to the server as they came.
    return quote(value, safe=bytes(range(0x20, 0x7F)))
