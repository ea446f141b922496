"""Which parts of a feed's URL are secrets, and which only could be."""

import re
from collections.abc import Callable, Collection, Iterator
from urllib.parse import unquote, urlsplit

HIDDEN = "REDACTED"
IN_QUERY = re.compile(
    r"(?<=[?&;])("
    r"[\w.-]*(?:token|secret|password|passwd|passkey|api[_-]?key|access[_-]?key|auth[_-]?key)="
    r"|(?:auth|pass|pwd|sig|signature|jwt)="
    # These also choose a feed, so only a value that looks random is taken for a secret.
    r"|(?:[\w.-]*key|feed|hash|code)=(?=[a-z_-]*\d)(?=[\w%-]*[a-z\d]{12})"
    r")([^&#]+)",
    re.IGNORECASE,
)
SHORTEST = 8  # A shorter value could be anything else as well.
_PART = re.compile(r"((?:[\w+~-]|%2[BF]|%3D)+=*(?![\w%])|[\w+~-]+)|%\w\w", re.IGNORECASE | re.ASCII)
_SAYS_SECRET = re.compile(r"(.*[_-])?(private|secret|token|(api|pass)?key|auth)", re.IGNORECASE)
_SAYS_PUBLIC = re.compile(
    r"public|(?:channel|playlist|profile|show|podcast|commit|tag|category|collection)s?",
    re.IGNORECASE,
)
_SAYS_FEED = re.compile(r"rss|atom|feeds?", re.IGNORECASE)
_PUBLIC_ID = re.compile(r"UC[\w-]{22}|PL[\w-]{32}|PL[\dA-F]{16}")  # YouTube's.
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?!\d+$)[\da-f]{16,}", re.IGNORECASE)
_WORD = re.compile(r"[A-Z](?:(?<=[AEIOU])|(?=[a-z]{0,2}[aeiouy]))[a-z]{2,}")
_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=[a-z\d])|\d(?=[a-zA-Z])")
_NO_NAME = re.compile(r"\d{12}|(?=.*\d)[^\W_]{16}|[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)


def without_secrets(url: str) -> str:
    """
    >>> without_secrets("https://a.test/rss/9f8a7c61d2e04b55a3c1/feed.xml?token=x")
    'https://a.test/rss/REDACTED/feed.xml?token=REDACTED'
    """
    if secrets := path_secrets(url):
        start = url.index("/", url.index("//") + 2)
        url = url[:start] + hider(secrets)(url[start:])
    return without_query_secrets(url)


def without_query_secrets(url: str) -> str:
    return IN_QUERY.sub(rf"\1{HIDDEN}", url)


def path_secrets(url: str) -> list[str]:
    """Those that follow a word such as `private`, or are long, random and not called public."""
    secrets, before, is_public = [], "", False
    for part in _parts(urlsplit(url).path):
        if _SAYS_SECRET.fullmatch(before):
            is_secret = _could_be_secret(part)
        elif _UUID.fullmatch(part):  # Most are the ids of podcasts.
            is_secret = not is_public and bool(_SAYS_FEED.fullmatch(before))
        else:
            is_secret = not is_public and before != "plc" and _is_random(part)  # Bluesky's did:plc.
        if is_secret and not _PUBLIC_ID.fullmatch(part):
            secrets.append(part)
        is_public = bool(_SAYS_PUBLIC.fullmatch(part)) or (is_public and _could_be_secret(part))
        before = part
    return secrets


def possible_secrets(url: str) -> list[str]:
    """All that could be one, for what is made to be shared.

    >>> possible_secrets("https://a.test/show/b7z8KuEkzXPd/top-10.xml?u=8f3a9c1d2e&page=2")
    ['b7z8KuEkzXPd', '8f3a9c1d2e']
    """
    parts = _parts(url.partition("//")[2].partition("/")[2])
    return [part for part in parts if _could_be_secret(part) and not _PUBLIC_ID.fullmatch(part)]


def hider(secrets: Collection[str]) -> Callable[[str], str]:
    """Hides each in a text, also where that was cut in the middle of one."""
    if not secrets:
        return str
    spellings = sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True)
    cut = [rf"{re.escape(each[:SHORTEST])}[\w-]*$" for each in spellings]
    pattern = re.compile("|".join([*map(re.escape, spellings), *cut]))
    return lambda text: pattern.sub(HIDDEN, text)


def _parts(text: str) -> Iterator[str]:
    return filter(None, _PART.findall(text))


def _is_random(part: str) -> bool:
    unbroken = max(map(len, re.split("[-_+]", part))) >= 12
    return len(part) >= 16 and (bool(_HEX.fullmatch(part)) or _changes(part) >= 7 - 4 * unbroken)


def _could_be_secret(part: str) -> bool:
    is_odd = _NO_NAME.search(_WORD.sub("-", part)) or _HEX.fullmatch(part)
    return len(part) >= SHORTEST and (bool(is_odd) or _changes(part) >= 2 - (len(part) >= 20))


def _changes(part: str) -> int:
    """Between digits, small letters and capitals, outside of words."""
    return len(_CHANGE.findall(_WORD.sub("-", unquote(part))))
