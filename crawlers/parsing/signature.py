"""A page's signature: what it says, and where its links stand. A crawl compares pages by it."""

import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import unquote_plus
from zlib import crc32

from turbohtml import Element, Node

from webweft.crawlers.parsing.headers import PageHeaders, http_date
from webweft.crawlers.parsing.html import HtmlDocument
from webweft.crawlers.parsing.urls import Targets, path_of
from webweft.pipelines.content import RUN, PageContent, Signature

MOST_RUNS = 20_000
PLACE_DEPTH = 4  # The ancestors of a link that say where it stands.
IMAGE_WORDS = 5  # What an image or a heading counts for.
BYTES_IN_A_WORD = 8  # Of UTF-8, for the scripts that have no spaces.
FEW_WORDS = 3  # Pages with fewer look alike by chance.

_WORD = re.compile(r"\b[^\W\d_]+\b")
_LETTERS = re.compile(r"[^\W\d_]+")
_NOT_PROSE = "a, select, textarea, button, label, legend, time, head"


def is_from_disk(url: str, headers: PageHeaders) -> bool:
    """Return whether a response looks like a file that a web server sends as it is."""
    modified = headers.get(b"Last-Modified")
    if "?" in url or not modified or headers.get(b"Set-Cookie"):
        return False
    if b"cookie" in b",".join(headers.getlist(b"Vary")).lower():
        return False
    if headers.get(b"Accept-Ranges") and headers.get(b"Etag"):
        return True
    if headers.get(b"Cache-Control") or headers.get(b"Expires"):
        return False
    then, now = http_date(modified), http_date(headers.get(b"Date") or b"")
    return bool(then and now and then < now)


def _link_places(document: HtmlDocument) -> dict[str, int]:
    """Return a hash of where each target is first linked, such as `nav > ul.menu > li > a`."""
    targets = Targets(document.base, document.url, document.codec)
    places: dict[str, int] = {}
    for anchor in document.tree.select("a[href]"):
        target = targets[(anchor.attr("href") or "").partition("#")[0]]
        if target and target[0] not in places:
            places[target[0]] = place_of(anchor)
    return places


def place_of(anchor: Element) -> int:
    """Return a hash of the tags and classes of a link's nearest ancestors."""
    place = 0
    node: Node | None = anchor.parent
    for _ in range(PLACE_DEPTH):
        if not isinstance(node, Element):
            break
        # Later classes, and numbers, tend to tell one item from the next.
        first_class = _LETTERS.search(node.attr("class") or "")
        place = crc32(f"{node.tag}.{first_class[0] if first_class else ''}".encode(), place)
        node = node.parent
    return place


def signature_of(
    document: HtmlDocument, text: list[str], headline: str, images: Iterable[str]
) -> Signature:
    """Return the signature of a document that has these runs of text."""
    echoes = set(_LETTERS.findall(unquote_plus(path_of(document.url)).lower()))
    controls = document.tree.select(f":is({_NOT_PROSE}):not(:is({_NOT_PROSE}) *)")
    left_out = {run for element in controls for run in element.stripped_strings}
    whole, own, _ = _run_of(_WORD.findall(headline), echoes)
    runs = [(whole, own, IMAGE_WORDS if own else 0)]
    prose = (run for run in text if run not in left_out)
    lines = dict.fromkeys(line for run in prose for line in run.lower().splitlines())
    for line in islice(lines, MOST_RUNS):
        if words := _WORD.findall(line):
            runs.append(_run_of(words, echoes))
    # An image with a query is often a counter of visits.
    runs += [(_hash(image), _hash(image), IMAGE_WORDS) for image in images if "?" not in image]
    packed = b"".join(RUN.pack(*run) for run in runs)
    return Signature(_hash(headline), packed, _link_places(document))


def signature_of_lines(headline: str, lines: Iterable[str], urls: Iterable[str]) -> Signature:
    """Return the signature of a text that may echo any of these URLs. It has no places."""
    echoes = {word for url in urls for word in _LETTERS.findall(unquote_plus(path_of(url)).lower())}
    runs = (_run_of(_WORD.findall(line.lower().replace("_", " ")), echoes) for line in lines)
    whole, own, _ = _run_of(_WORD.findall(headline), echoes)
    packed = b"".join(RUN.pack(*run) for run in [(whole, own, 0), *runs])
    return Signature(_hash(headline), packed, {})


def content_key(content: PageContent) -> str:
    """Return a value that is equal for pages that differ only in numbers and echoes of URLs."""
    if not content.signature:
        return content.fingerprint
    (headline, _, _), *rest = content.signature
    runs = [own for _, own, words in rest if words]
    link_texts = [_WORD.findall(text) for _, text, _, _ in content.links]
    return str(_hash(repr((headline, runs, link_texts))))


def words_beyond(signature: Signature, *others: Signature) -> int:
    """Count the words of a page's runs that none of the other pages has."""
    known = {number for other in others for whole, own, _ in other for number in (whole, own)}
    return sum(words for whole, own, words in signature if whole not in known and own not in known)


def _run_of(words: list[str], echoes: set[str]) -> tuple[int, int, int]:
    own = [word for word in words if word not in echoes]
    text = " ".join(own)
    count = max(len(own), len(text.encode()) // BYTES_IN_A_WORD)
    return _hash(" ".join(words)), _hash(text), count


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))  # `hash` differs between processes.
