"""Opening connections: aiohttp's sessions, proxies, the address guard, and why one failed."""

import asyncio
import os
import re
import socket
import ssl
from base64 import b64encode
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import unquote_to_bytes
from urllib.request import getproxies, getproxies_environment, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractCookieJar, ResolveResult
from aiohttp.connector import Connection
from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, DownloadFailedError
from scrapy.settings import BaseSettings
from yarl import URL

from webweft.crawlers.download.certificates import system_context
from webweft.crawlers.download.cookies import CookieJar, RequestWithCookies
from webweft.crawlers.download.credentials import Credentials
from webweft.crawlers.download.errors import (
    AddressRefused,
    NoConnection,
    NoSuchHost,
    ProxyFailed,
    Refused,
    TlsRefused,
    TooLarge,
)
from webweft.crawlers.download.guard import AddressGuard
from webweft.crawlers.parsing.urls import Origin, origin_of
from webweft.pipelines.addresses import is_loopback
from webweft.pipelines.items import NOT_PUBLIC

_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")

MAX_HEADERS = 1000
MAX_HEADER_BYTES = 128 * 1024  # Real Content-Security-Policy headers pass aiohttp's 8 KB.
_PRIVATE_DOMAINS = (".internal", ".local", ".localdomain", ".lan", ".corp", ".home", ".home.arpa")
_NON_PUBLIC = "192.0.2.0"  # It stands for an address that only the proxy knows.

destination: ContextVar[Origin | None] = ContextVar("destination")
"""The origin that the current task connects to. None stands for the user's own proxy."""

# How OpenSSL reports that the other end is not speaking TLS at all.
_NOT_TLS = {
    "WRONG_VERSION_NUMBER",
    "RECORD_LAYER_FAILURE",
    "PACKET_LENGTH_TOO_LONG",
    "UNKNOWN_PROTOCOL",
    "UNEXPECTED_EOF_WHILE_READING",
}

# Keys of sessions, beside the values of `meta["cookiejar"]`.
_NO_JAR = object()
_OTHER_SITES = object()


class Sessions:
    """aiohttp sessions on one connector, with a session for each cookie jar that requests name."""

    def __init__(
        self, settings: BaseSettings, guard: AddressGuard, credentials: Credentials
    ) -> None:
        self._credentials = credentials
        self._settings = settings
        self._guard = guard
        self._by_jar: dict[object, aiohttp.ClientSession] = {}

    def for_request(self, request: Request) -> aiohttp.ClientSession:
        jar = _NO_JAR if request.meta.get("dont_merge_cookies") else request.meta.get("cookiejar")
        if jar is None and not self._credentials.shares_session_with(origin_of(request.url)):
            jar = _OTHER_SITES
        if jar not in self._by_jar:
            keeps_cookies = jar is not _NO_JAR and self._settings.getbool("COOKIES_ENABLED")
            cookies = self._credentials.jar if jar is None else CookieJar()
            self._by_jar[jar] = self._open(cookies if keeps_cookies else aiohttp.DummyCookieJar())
        session = self._by_jar[jar]
        if request.cookies:
            session.cookie_jar.update_cookies(
                _cookies_of(request), URL(str(origin_of(request.url)))
            )
        return session

    async def close(self) -> None:
        for session in self._by_jar.values():
            await session.close()

    @cached_property
    def _connector(self) -> aiohttp.TCPConnector:
        return guarded_connector(self._guard, self._settings)

    def _open(self, jar: AbstractCookieJar) -> aiohttp.ClientSession:
        settings = self._settings
        return aiohttp.ClientSession(
            connector=self._connector,
            headers={
                "User-Agent": user_agent(settings),
                **settings.getdict("DEFAULT_REQUEST_HEADERS"),
            },
            cookie_jar=jar,
            request_class=RequestWithCookies,
            response_class=ClientResponse,
            timeout=aiohttp.ClientTimeout(sock_connect=settings.getfloat("DOWNLOAD_TIMEOUT") / 3),
            auto_decompress=False,
            read_bufsize=256 * 1024,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )


def _cookies_of(request: Request) -> dict[str, str]:
    given = request.cookies
    pairs = given.items() if isinstance(given, dict) else [(c["name"], c["value"]) for c in given]
    return {_text(name): _text(value) for name, value in pairs}


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def user_agent(settings: BaseSettings) -> str:
    agent, contact = settings["USER_AGENT"], settings["WEBWEFT_CONTACT"]
    return f"{agent} ({' '.join(contact.split())})" if contact else str(agent)


class ClientResponse(aiohttp.ClientResponse):
    """A response that notices a lost connection even if its body has no stated length.

    Such a body ends when the connection closes, and aiohttp takes a reset for that end too.
    """

    _closing: asyncio.Future[None] | None = None

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        assert connection.protocol is not None
        if closing := connection.protocol.closed:
            closing.remove_done_callback(_error_of)  # The connection may have been used before.
            closing.add_done_callback(_error_of)  # Or asyncio would log that nobody saw the error.
            self._closing = closing
        return await super().start(connection)

    @property
    def ends_at_close(self) -> bool:
        """Whether only the end of the connection marks the end of the body (RFC 9112, 6.3)."""
        if self.method == "HEAD" or self.status in (204, 304):
            return False
        is_chunked = "chunked" in self.headers.get("Transfer-Encoding", "").lower()
        return not is_chunked and self.content_length is None

    def raise_if_cut_short(self) -> None:
        """Raise if a reset connection ended the body. Call it once the body has been read."""
        if self.ends_at_close and self._closing and _error_of(self._closing):
            raise aiohttp.ClientPayloadError


def _error_of(closing: asyncio.Future[None]) -> BaseException | None:
    return closing.exception() if closing.done() and not closing.cancelled() else None


def guarded_connector(guard: AddressGuard, settings: BaseSettings) -> aiohttp.TCPConnector:
    """Return a connector that opens a socket only to an address that the guard allows."""

    def open_socket(address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, (ip, *_) = address
        origin = destination.get()
        if origin and not guard.allows(origin, str(ip)):
            raise _NonPublicAddress
        return socket.socket(family, kind, protocol)

    verification: ssl.SSLContext | bool = False
    if settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
        verification = system_context() or True
    return aiohttp.TCPConnector(
        limit=0,  # Pacing sets the limits.
        resolver=_Resolver(),
        ttl_dns_cache=300,
        socket_factory=open_socket,
        ssl=verification,
    )


class _NonPublicAddress(OSError):
    """An OSError, so that the connector goes on to the host's other addresses."""


class _Resolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        # Names under .localhost are this machine, as in browsers (RFC 6761).
        return await super().resolve("localhost" if is_loopback(host) else host, port, family)


async def check_host_name(guard: AddressGuard, origin: Origin) -> None:
    """Raise `AddressRefused` if a host's name resolves, here, to an address that is not allowed.

    This is for connections that someone else will open, such as a proxy.
    """
    try:
        addresses = [str(ip_address(origin.host))]
    except ValueError:
        try:
            found = await _Resolver().resolve(origin.host, origin.port, socket.AF_UNSPEC)
            addresses = [result["host"] for result in found]
        except OSError:  # The proxy may know a name that only a private network can have.
            host = origin.host.rstrip(".")
            addresses = [_NON_PUBLIC] if "." not in host or host.endswith(_PRIVATE_DOMAINS) else []
    if not all(guard.allows(origin, address) for address in addresses):
        raise _refusal(origin)


def _refusal(origin: Origin) -> AddressRefused:
    return AddressRefused(f"{origin} {NOT_PUBLIC}")


class Proxy(NamedTuple):
    origin: Origin
    headers: list[tuple[str, str]]


@lru_cache(maxsize=4096)
def proxy_for(origin: Origin) -> Proxy | None:
    """Return the proxy for an origin, reading the environment as curl does."""
    proxies = getproxies()
    name = origin.scheme if origin.scheme in proxies else "all"
    if name not in proxies:
        return None
    if getproxies_environment():
        is_direct = any(
            _no_proxy_matches(entry, origin) for entry in re.split(r"[,\s]+", proxies.get("no", ""))
        )
    else:  # macOS and Windows have settings of their own.
        is_direct = bool(proxy_bypass(origin.host))
    return None if is_direct else read_proxy(proxies[name], f"{name}_proxy")


def read_proxy(text: str, name: str = "the proxy") -> Proxy:
    """Parse a proxy's URL. Raises `ProxyFailed`, which calls it by `name`.

    >>> print(read_proxy("me:p@ss@proxy.test:3128").origin)
    http://proxy.test:3128
    """
    scheme, _, rest = text.strip().rpartition("://")
    user, _, address = rest.rpartition("@")
    try:
        if scheme.lower() not in ("", "http", "https"):
            raise ValueError
        origin = origin_of(f"{scheme or 'http'}://{address.partition('/')[0]}")
    except ValueError:  # Going round it would show the site what the user meant to hide.
        raise ProxyFailed(f"{name} should read http://HOST:PORT; SOCKS is not supported") from None
    secret = b64encode(unquote_to_bytes(user if ":" in user else f"{user}:")).decode()
    return Proxy(origin, [("Proxy-Authorization", f"Basic {secret}")] if user else [])


def _no_proxy_matches(entry: str, origin: Origin) -> bool:
    """Match an entry of no_proxy: a domain, an address or a range, perhaps with a port."""
    host = entry.lower().rpartition("://")[2].rstrip("/")
    if with_port := _HOST_AND_PORT.fullmatch(host):
        if int(with_port[2]) != origin.port:
            return False
        host = with_port[1]
    host = host.replace("[", "").replace("]", "")
    try:
        address = ip_address(origin.host)
    except ValueError:
        domain = host.removeprefix("*.").strip(".")
        return bool(domain) and fnmatchcase(f".{origin.host.rstrip('.')}", f"*.{domain}")
    try:
        return address in ip_network(host, strict=False)
    except ValueError:
        return fnmatchcase(origin.host, host)


def explain(error: aiohttp.ClientError, origin: Origin) -> Exception:
    """Return the error of ours that stands for one of aiohttp's."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "it does not verify")
        return TlsRefused(f"bad certificate: {reason}")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        kind = NoSuchHost if error.os_error.errno == socket.EAI_NONAME else CannotResolveHostError
        return kind(f"cannot resolve {origin.host}")
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return NoConnection("timed out connecting")
    if isinstance(error, aiohttp.ClientConnectorError):
        return _explain_connecting(error.os_error, origin)
    if isinstance(error, aiohttp.ClientPayloadError):
        return DownloadFailedError("the body was cut short")
    if isinstance(error, aiohttp.ClientResponseError):
        return _explain_bad_response(error.message)
    if isinstance(error, aiohttp.InvalidURL):
        return CannotResolveHostError(f"cannot request a URL on {origin.host}")
    return DownloadFailedError("the connection was dropped")


def translate_proxy_error(error: aiohttp.ClientError, origin: Origin, proxy: Origin) -> Exception:
    """Do as `explain` does, but do not blame the site for a failure to reach the proxy."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return ProxyFailed(f"the proxy {proxy} answered {error.status}")
    if isinstance(error, aiohttp.ConnectionTimeoutError) or (
        isinstance(error, aiohttp.ClientConnectorError)
        and (error.host, error.port) == (proxy.host, proxy.port)
    ):
        return ProxyFailed(f"the proxy {proxy} failed: {explain(error, proxy)}")
    return explain(error, origin)


def _explain_bad_response(message: str) -> Exception:
    # aiohttp keeps only the words of its parser's error.
    if message.startswith("Too many headers"):
        return TooLarge(f"too large: over the limit of {MAX_HEADERS:,} headers")
    if message.startswith("Got more than"):
        return TooLarge(f"too large: a header is over the limit of {MAX_HEADER_BYTES:,} bytes")
    return DownloadFailedError("the reply is not valid HTTP")


def _explain_connecting(error: OSError, origin: Origin) -> Exception:
    if isinstance(error, _NonPublicAddress):
        return _refusal(origin)
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "reason", None)
        if reason and reason not in _NOT_TLS:
            return TlsRefused(f"TLS failed: {reason.replace('_', ' ').lower()}")
        return NoConnection("no TLS answers there")
    if isinstance(error, ConnectionRefusedError):
        return Refused("connection refused")
    return NoConnection(os.strerror(error.errno).lower() if error.errno else "cannot connect")
