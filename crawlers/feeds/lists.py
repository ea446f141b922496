"""Read the `feeds` argument, which is a file or one URL, into a list of feed addresses."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import turbohtml

from webweft.crawlers.feeds.list_formats import read_rows
from webweft.crawlers.parsing.feeds.document import one_line
from webweft.crawlers.parsing.urls import WEB, Origin, identity, normalize, origin_of, to_request
from webweft.pipelines.addresses import is_loopback
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import INVISIBLE, Source
from webweft.pipelines.masking import HIDDEN, Masker
from webweft.pipelines.store.feeds.reader import Folder
from webweft.pipelines.store.feeds.secret_urls import (
    Certainty,
    masker_for,
    secrets_in,
    without_secrets,
)

_PASSWORD = re.compile(r"(?<=[?&;])([\w.-]*(?:password|passwd|pass|pwd)=)[^&#]+", re.IGNORECASE)
_FEED_SCHEME = re.compile(r"^(?:feed:(?=https?:)|(?:feed|itpc|pcast)(?=://))", re.IGNORECASE)

_HAS_SCHEME = re.compile(r"(?:feed:)?(?:https?:|[a-z][a-z0-9+.-]*://)", re.IGNORECASE)
_BARE_URL = re.compile(r"(?:[^/@\s]+@)?((?:[\w-]+\.)+[\w-]+|localhost)(?::\d+)?(?:[/?]\S*)?")
_FILE_ENDING = re.compile(r"\.(?:opml|xml|txt|text|list|urls|csv|tsv|jsonl?|xlsx?|ods|rtf)$")


@dataclass(frozen=True)
class FeedAddress:
    """A feed's URL and its credentials. Only `shown` and `digest` may be logged or stored.

    >>> address = parse_address("https://ann:pw@example.com/rss?tag=a&token=s3cret")
    >>> address.shown, address.origin.host
    ('https://example.com/rss?tag=a&token=REDACTED', 'example.com')
    """

    url: str = field(repr=False)  # As it is sent.
    login: str = field(default="", repr=False)  # `user:password`, percent-encoded.
    login_origin: Origin | None = None
    selector: str = ""  # The part of the page to follow. Each part is a source of its own.

    @cached_property
    def shown(self) -> str:
        """The URL with its secrets masked."""
        return without_secrets(self.url)

    @property
    def has_secret(self) -> bool:
        return bool(self.login) or self.shown != self.url

    @property
    def origin(self) -> Origin:
        return origin_of(self.url)

    @property
    def digest(self) -> bytes:
        """A hash that identifies the feed in the store.

        It is the same for every spelling and after a change of password, but differs by user.
        """
        user = self.login.partition(":")[0]
        url = _PASSWORD.sub(r"\1", identity(self.url))
        part = f" {self.selector}" if self.selector else ""
        return hashlib.sha256(f"{user} {url}{part}".encode()).digest()[:16]

    @property
    def login_name(self) -> str | None:
        """The name under which the download handler keeps the login, for any URL of its origin."""
        return hashlib.sha256(self.login.encode()).hexdigest()[:32] if self.login else None

    def at(self, url: str) -> "FeedAddress":
        """Return the address of another URL, with the same login."""
        return replace(self, url=url)

    def authorization(self) -> dict[Origin, str]:
        """Return the Authorization header for the login's origin and for its https twin."""
        if not (home := self.login_origin):
            return {}
        value = f"Basic {b64encode(unquote_to_bytes(self.login)).decode()}"
        return dict.fromkeys((home, home.with_scheme("https")), value)

    @cached_property
    def secrets(self) -> list[str]:
        """The secrets that the URL names as such, without those that are only guessed."""
        return secrets_in(self.url, Certainty.NAMED)

    @cached_property
    def _masker(self) -> Masker:
        masker = masker_for(self.url)
        masker.add(self.login.partition(":")[2])
        return masker

    def mask(self, body: bytes) -> bytes:
        """Mask a body, since a private feed often repeats its token or login in its links."""
        if self.login:
            body = body.replace(f"//{self.login}@".encode(), b"//")
        return self._masker.mask(body)

    def mask_title(self, title: str) -> str:
        """Mask a name for the feed, which may be its URL, with or without the scheme."""
        title = self.mask(title.encode(errors="replace")).decode()
        real = without_secrets(self.url, Certainty.NAMED)
        return title.replace(real.partition("://")[2], self.shown.partition("://")[2])


@dataclass
class ListedFeed:
    """A feed as the user's list describes it."""

    address: FeedAddress
    name: str = ""
    folders: list[Folder] = field(default_factory=list)


@dataclass(frozen=True)
class FeedList:
    target: str  # Its name in the store.
    feeds: list[ListedFeed]

    def was_called(self, target: str) -> bool:
        """Return whether an earlier version, which masked URLs otherwise, gave this name."""
        shown, _, digest = target.partition("#")
        address = self.feeds[0].address
        if target == self.target or "://" not in self.target:
            return False
        pattern = ".+".join(map(re.escape, shown.split(HIDDEN)))
        return digest in ("", _short_digest(address)) and bool(re.fullmatch(pattern, address.url))


def read_list(given: str, warn: Callable[[str], None]) -> FeedList:
    """Read a list of feeds. A bad row is passed to `warn`, and the others are still followed."""
    given = given.strip()
    if not given:
        raise BadInput("-a feeds: name an OPML file, a file of URLs, or a URL")
    if _HAS_SCHEME.match(given) or _is_bare_url(given):
        try:
            return _list_of_one(typed_address(given))
        except ValueError as error:
            raise BadInput(f"-a feeds: {error}") from None
    source = Source(given)
    feeds, faults = [], []
    for row in read_rows(source):
        try:
            if row.fault:
                raise ValueError(row.fault)
            address = replace(typed_address(row.url), selector=_checked_selector(row.selector))
            # A reader that knows no title exports the URL as one.
            name = address.mask_title(one_line(row.name))
            feeds.append(ListedFeed(address, name, list(row.folders)))
        except ValueError as error:
            faults.append(str(source.error(row.line, str(error))))
    if not feeds:
        raise BadInput(faults[0] if faults else f"{source.name} lists no feeds")
    for fault in faults:
        warn(fault)
    path = Path(given).expanduser()
    return FeedList(str(path.resolve()) if path.is_file() else source.name, feeds)


def names_in_store(given: str) -> list[str]:
    """Return what the store may call a list or a feed. The list's file need not exist any more."""
    given = given.strip()
    names = [given]
    with suppress(OSError, RuntimeError):
        names.append(str(Path(given).expanduser().resolve()))
    with suppress(ValueError):
        address = typed_address(given)
        names += [_list_of_one(address).target, address.shown]
    return names


def typed_address(text: str) -> FeedAddress:
    """Parse a URL that may lack its scheme, or have been copied from a page's source."""
    text = INVISIBLE.sub("", text).replace("&amp;", "&")
    if bare := _BARE_URL.fullmatch(text):
        text = f"{'http' if is_loopback(bare[1]) else 'https'}://{text}"
    address = parse_address(text)
    if HIDDEN in address.url:
        raise ValueError(f"it has {HIDDEN} in place of its token")
    return address


def parse_address(text: str) -> FeedAddress:
    """Split a URL into an address and its login.

    Raises a ValueError that does not quote the text, since that may hold a password.
    """
    text = _FEED_SCHEME.sub(lambda old: "" if old[0].endswith(":") else "http", text.strip())
    try:
        url = normalize(text)
    except ValueError:
        raise ValueError("it is not a URL such as https://example.com/feed") from None
    if not url.startswith(WEB):
        raise ValueError("it is not an http or https URL")
    parts = urlsplit(url)
    if not parts.username and not parts.password:
        return FeedAddress(to_request(url))
    return FeedAddress(to_request(url), f"{parts.username}:{parts.password or ''}", origin_of(url))


def _checked_selector(text: str) -> str:
    text = one_line(text)
    try:
        if text:
            turbohtml.parse("<p>").select(text)
    except ValueError as error:
        raise ValueError(f"its selector {text!r} is not CSS ({error})") from None
    return text


def _list_of_one(address: FeedAddress) -> FeedList:
    target = address.shown
    if target != address.url:
        target += f"#{_short_digest(address)}"
    return FeedList(target, [ListedFeed(address)])


def _short_digest(address: FeedAddress) -> str:
    """Return a suffix that keeps apart two lists whose URLs differ only in a secret."""
    return address.digest[:3].hex()


def _is_bare_url(text: str) -> bool:
    """Return whether a text is a URL without its scheme, and not the name of a file."""
    first = text.partition("/")[0]
    return bool(
        _BARE_URL.fullmatch(text)
        and not _FILE_ENDING.search(first.lower())
        and not Path(first[:200]).exists()
    )
