"""From the hrefs that a page writes to the URLs that they mean."""

import re
from functools import lru_cache
from typing import TypeAlias

from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import WEB, folder_of, identity, resolve, to_request

CODE_SCHEMES = ("javascript:", "data:", "about:", "blob:")
_USER_AND_PASSWORD = re.compile(r"(?<=//)[^/?#]*@")
_PLAIN_PATH = re.compile(r"(/|(?:\.\./)*+)((?:[\w~-][\w.~-]*+/?+)++)#?", re.ASCII).fullmatch

Target: TypeAlias = tuple[str, str] | None
"""A link's identity and the URL to request. None for code, and for a jump within the page."""


def targets_of(hrefs: list[str], base: str, url: str, codec: str) -> dict[str, Target]:
    """Resolve each href against as little of the base as it needs, so pages share the answers."""
    if not base.startswith(WEB):
        return {href: target_of(base, href, codec) for href in hrefs}
    folder, root = folder_of(base), base[: base.index("/", 8) + 1]
    targets: dict[str, Target] = dict.fromkeys(hrefs)
    for href in targets:
        if plain := _PLAIN_PATH(href):
            # Only its way to a folder needs resolving. The rest stays as it is written.
            way, rest = plain.groups()
            name, spelled = _folder(root if way == "/" else folder, way)
            targets[href] = (name := name + rest), name if spelled is None else spelled + rest
        elif href.startswith(("/", "https://", "http://")):
            targets[href] = target_of(root, href, codec)
        elif (href[:1].isalnum() or href[:1] == ".") and ":" not in href:
            targets[href] = target_of(folder, href, codec)
        elif href.partition("#")[0].strip() or base != url:  # Else it jumps within this page.
            targets[href] = target_of(base, href, codec)
    return targets


@lru_cache(maxsize=4096)
def _folder(base: str, way: str) -> tuple[str, str | None]:
    """Its identity, and how it is requested if that differs."""
    url = resolve(base, way or "./")
    name, spelled = identity(url), to_request(url)
    return name, None if spelled == name else spelled


@lru_cache(maxsize=50_000)
def target_of(base: str, href: str, codec: str) -> Target:
    try:
        url = resolve(base, href, codec)
    except ValueError:
        return unfetchable(href), ""
    if url.startswith(WEB):
        return identity(url), to_request(url)
    url = unfetchable(url.partition("#")[0])
    return None if url.startswith(CODE_SCHEMES) else (url, url)


def unfetchable(link: str) -> str:
    """How a link that is invalid, or not to the web, is recorded.

    >>> unfetchable("ftp://me:secret@a.test/")
    'ftp://a.test/'
    """
    return clean_text(_USER_AND_PASSWORD.sub("", link, count=1))
