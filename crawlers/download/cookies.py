"""Cookies: keeping them as a site sent them, and reading a user's cookie file."""

import json
import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.cookiejar import LoadError, LWPCookieJar
from http.cookies import BaseCookie, Morsel
from typing import Any

import aiohttp
from yarl import URL

from webweft.crawlers.parsing.headers import http_date
from webweft.crawlers.parsing.scope import is_same_site
from webweft.crawlers.parsing.urls import WEB, Origin, normalize, origin_of
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.source import Source

_MAX_COOKIE_LENGTH = 4096

_EXPECTED_FILE = "WEBWEFT_COOKIES should name a cookies.txt or Playwright's storage state"
_LATEST_EXPIRY = 253402300799  # The end of the year 9999.
_STORAGES = ("localStorage", "indexedDB", "opfs")
# Python leaves a session cookie's expiry empty. An editor may have turned the tabs into spaces.
_WITH_TABS = re.compile(
    r"(?i)(\S+)\t(TRUE|FALSE)\t([^\t]*)\t(TRUE|FALSE)\t(-?\d+\.?\d*|)\t([^\t]*)\t?(.*)"
)
_WITH_SPACES = re.compile(
    r"(?i)(\S+)\s+(TRUE|FALSE)\s+(\S+)\s+(TRUE|FALSE)(?:\s+(-?\d+)\s|\s\s)\s*(\S+)\s*(.*)"
)

Cookie = dict[str, Any]  # As in Playwright's storage state.


class CookieJar(aiohttp.CookieJar):
    """A jar that returns cookies as they came (RFC 6265). aiohttp's own would unquote them."""

    def __init__(self) -> None:
        super().__init__(unsafe=True, quote_cookie=False)  # "Unsafe" admits IP hosts.

    def update_cookies_from_headers(self, headers: Sequence[str], response_url: URL) -> None:
        cookies = filter(None, map(_parse_set_cookie, headers))
        self.update_cookies([(cookie.key, cookie) for cookie in cookies], response_url)

    def add(self, cookie: Cookie) -> None:
        domain = cookie["domain"]
        parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
        if domain.startswith("."):
            parts.append(f"Domain={domain}")
        if cookie["secure"]:
            parts.append("Secure")
        if cookie["expires"] > 0:
            parts.append(f"Max-Age={round(cookie['expires'] - time.time())}")
        with suppress(ValueError):
            url = URL.build(scheme="https", host=domain.strip(".[]"))
            self.update_cookies_from_headers(["; ".join(parts)], url)

    def for_browser(self, origin: Origin) -> list[Cookie]:
        cookies = self.filter_cookies(URL(f"{origin}/")).items()
        return [{"name": name, "value": each.value, "url": f"{origin}/"} for name, each in cookies]


class RequestWithCookies(aiohttp.ClientRequest):
    def update_cookies(self, cookies: Any) -> None:
        """Add the jar's cookies to the user's Cookie header, which stays as it was typed."""
        if isinstance(cookies, BaseCookie) and cookies:
            given = map(str.strip, self.headers.get("Cookie", "").split(";"))
            kept = [pair for pair in given if pair and pair.partition("=")[0] not in cookies]
            pairs = [f"{name}={cookie.value}" for name, cookie in cookies.items()]
            self.headers["Cookie"] = "; ".join(kept + pairs)


def _parse_set_cookie(header: str) -> Morsel[str] | None:
    pair, *attributes = header.split(";")
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    if not (name and equals) or len(pair) > _MAX_COOKIE_LENGTH or not (name + value).isprintable():
        return None
    cookie: Any = Morsel()
    cookie.__setstate__({"key": name, "value": value, "coded_value": value})  # It takes any name.
    age = expires = None
    for attribute in filter(str.isprintable, map(str.strip, attributes)):
        key, _, text = map(str.strip, attribute.partition("="))
        match key.lower():
            case "domain" if text:
                cookie["domain"] = text.lower()
            case "path":
                cookie["path"] = text
            case "secure":
                cookie["secure"] = True
            case "max-age" if text.removeprefix("-").isdecimal():
                age = text
            case "expires" if (then := http_date(text.encode())) is not None:
                expires = str(round(then - time.time()))  # The jar takes time 0 for no time.
    cookie["max-age"] = age or expires or ""
    return cookie  # type: ignore[no-any-return]


@dataclass(frozen=True)
class CookieFile:
    """A file's cookies and each origin's storage, in the form that Playwright uses."""

    name: str
    cookies: list[Cookie]
    origins: list[dict[str, Any]]

    def state_for(self, site: Origin) -> dict[str, Any]:
        """Return a storage state without the cookies that wget saved for another port."""
        cookies = []
        for cookie in self.cookies:
            # Python adds ".local" to a host that has no dot, such as localhost.
            if cookie["domain"].removesuffix(".local").strip(".[]") == site.host:
                cookie = cookie | {"domain": cookie["domain"].removesuffix(".local")}
            if cookie["port"] in (None, 80, 443, site.port):
                cookies.append(cookie)
        return {"cookies": cookies, "origins": self.origins}

    def check(self, site: Origin) -> None:
        """Raise `BadInput` if nothing in the file can sign us in to the site."""
        for stored in self.origins:
            has_data = any(stored.get(storage) for storage in _STORAGES)
            if has_data and is_same_site(origin_of(f"{stored['origin']}/"), site):
                return
        cookies = [c for c in self.state_for(site)["cookies"] if is_for_site(c["domain"], site)]
        if not cookies:
            raise BadInput(
                f"{self.name} has no cookie for {site}: sign in at that address, and save the"
                " cookies again with the session's (in wget, --keep-session-cookies)"
            )
        cookies = [cookie for cookie in cookies if not 0 < cookie["expires"] <= time.time()]
        if not cookies:
            raise BadInput(f"{self.name}: its cookies for {site} have expired. Sign in again")
        # A site on port 80 may yet redirect to https.
        stays_on_http = site.scheme == "http" and site.port != 80
        if stays_on_http and all(cookie["secure"] for cookie in cookies):
            raise BadInput(f"{self.name}: its cookies are for https only, and the site is {site}")


def is_for_site(domain: str, site: Origin) -> bool:
    """Return whether a cookie's domain is the site's, or that of a sibling such as its API."""
    host = domain.strip(".[]")
    try:
        url = normalize(f"http://[{host}]/" if ":" in host else f"http://{host}/")
    except ValueError:
        return False
    return is_same_site(site._replace(host=origin_of(url).host), site)


def read_cookie_file(path: str) -> CookieFile:
    """Read WEBWEFT_COOKIES: a cookies.txt, or Playwright's storage state.

    No error quotes the file, since any part of it may be a secret.
    """
    source = Source(path)
    with source.open() as file:
        text = file.read().removeprefix("\ufeff")
    if not text.strip():
        raise BadInput(f"{source.name} is empty: {_EXPECTED_FILE}")
    try:
        if text.startswith("#LWP-Cookies"):
            return CookieFile(source.name, list(_from_lwp(source)), [])
        if not text.lstrip().startswith(("{", "[")):
            return CookieFile(source.name, list(_from_netscape(source)), [])
        state = json.loads(text)
        if isinstance(state, list):  # Browser extensions save only the cookies.
            state = {"cookies": state}
        cookies = list(map(_from_json, state["cookies"]))
        origins = [_storage(o) for o in state.get("origins", ()) if o["origin"].startswith(WEB)]
    except (LoadError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{source.name} is damaged: {_EXPECTED_FILE}") from None
    return CookieFile(source.name, cookies, origins)


def _from_json(saved: dict[str, Any]) -> Cookie:
    expires = saved.get("expires") or saved.get("expirationDate") or saved.get("expiry")
    path = saved.get("path")
    secure = saved.get("secure")
    return _cookie(saved["domain"], path, secure, expires, saved["name"], saved["value"])


def _storage(saved: dict[str, Any]) -> dict[str, Any]:
    items = saved.get("localStorage", ())
    return {
        "origin": str(origin_of(normalize(saved["origin"]))),
        **{storage: saved[storage] for storage in _STORAGES if saved.get(storage)},
        "localStorage": [{key: str(item[key]) for key in ("name", "value")} for item in items],
    }


def _from_netscape(source: Source) -> Iterator[Cookie]:
    for number, text in source.lines():
        line = text.strip().removeprefix("#HttpOnly_")
        if line.startswith("#"):
            continue
        if not (fields := _WITH_TABS.fullmatch(line) or _WITH_SPACES.fullmatch(line)):
            raise source.error(number, f"it is not a cookie: {_EXPECTED_FILE}")
        domain, subdomains, path, secure, expires, name, value = fields.groups()
        if subdomains.upper() == "TRUE":
            domain = f".{domain.lstrip('.')}"
        yield _cookie(domain, path, secure.upper() == "TRUE", expires, name, value)


def _from_lwp(source: Source) -> Iterator[Cookie]:
    jar = LWPCookieJar()
    with warnings.catch_warnings(action="ignore"):  # It warns of a bad line, and then raises.
        jar.load(str(source.path), ignore_discard=True, ignore_expires=True)
    for each in jar:
        yield _cookie(
            each.domain, each.path, each.secure, each.expires, each.name, each.value or ""
        )


def _cookie(domain: str, path: Any, secure: Any, expires: Any, name: str, value: str) -> Cookie:
    host, port = _split_domain(domain.lower())
    until = float(expires or 0)
    return {
        "domain": host,
        "port": port,
        "path": path or "/",
        "secure": bool(secure),
        "expires": min(until, _LATEST_EXPIRY) if until > 0 else -1,
        "name": name,
        "value": value,
    }


def _split_domain(domain: str) -> tuple[str, int | None]:
    """Return the host and the port of a cookie's domain, which only wget saves.

    >>> [_split_domain(domain) for domain in ("a.test:8123", "::1", "::1:8123")]
    [('a.test', 8123), ('::1', None), ('::1', 8123)]
    """
    if with_port := re.fullmatch(r"([^:]+|\[.*]|::1):(\d+)", domain):
        return with_port[1], int(with_port[2])
    return domain, None
