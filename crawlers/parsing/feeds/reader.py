"""Reads a feed of any format. As a program, it reads one after another for `Parsers`."""

import faulthandler
import os
from functools import partial

import msgspec

from webweft.crawlers.parsing.answering import answer_each
from webweft.crawlers.parsing.feeds.document import Document, NotAFeed, Parsed, WebPage, check_items
from webweft.crawlers.parsing.feeds.json_feed import read_json_feed
from webweft.crawlers.parsing.feeds.xml_feed import read_xml_feed
from webweft.crawlers.parsing.markup import TooComplex, check_size


def read_feed(body: bytes, url: str, content_type: str = "") -> Document:
    """Servers mislabel feeds, so the body decides the format. Raises `NotAFeed`."""
    start = body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
    if not start:
        raise NotAFeed("empty")
    if start == b"{":
        return read_json_feed(body, url)
    # Counted before parsing, which would take minutes.
    check_items(body.count(b"</item>") + body.count(b"</entry>"))
    try:
        check_size(body)
    except TooComplex as error:
        raise NotAFeed(f"past a limit: {error}") from None
    return read_xml_feed(body, url, content_type)


def _answer(silence: int, request: bytes) -> bytes:
    """A request is a line of JSON and then the body. An answer is JSON."""
    about, _, body = request.partition(b"\n")
    url, content_type, seconds = msgspec.json.decode(about)
    # This ends even a regular expression, and even if the poller has been killed.
    faulthandler.dump_traceback_later(seconds, exit=True, file=silence)
    try:
        answer = Parsed(read_feed(body, url, content_type))
    except NotAFeed as error:
        answer = Parsed(None, str(error), isinstance(error, WebPage))
    faulthandler.cancel_dump_traceback_later()
    return msgspec.json.encode(answer)


if __name__ == "__main__":
    answer_each(partial(_answer, os.open(os.devnull, os.O_WRONLY)))
