"""The program that parses a crawl's pages for a `ProcessPool`."""

from typing import NamedTuple

import msgspec

from webweft.crawlers.parsing.answering import answer_each
from webweft.crawlers.parsing.headers import PageHeaders, PlainHeaders
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.pages import ParsedPage, read_page


class Unparsed(NamedTuple):
    body: bytes
    url: str
    headers: dict[bytes, list[bytes]]
    name: str


Answer = ParsedPage | str
"""Or else the limit that the page is past."""


def parse(body: bytes, url: str, headers: PageHeaders, name: str) -> Answer:
    try:
        return read_page(body, url, headers, name)
    except TooComplex as error:
        return str(error)


def _answer(request: bytes) -> bytes:
    body, url, headers, name = msgspec.msgpack.decode(request, type=Unparsed)
    try:
        if not isinstance(answer := parse(body, url, PlainHeaders(headers), name), str):
            answer.page.source = None  # Whoever asked has it.
        return msgspec.msgpack.encode(answer)
    except Exception:
        return b""  # Whoever asked will parse it, and can show the fault.


if __name__ == "__main__":
    answer_each(_answer)
