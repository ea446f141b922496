"""Cookies that go back as they came (RFC 6265). aiohttp alone would unquote them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from http.cookies import BaseCookie, Morsel
from typing import Any

import aiohttp
from yarl import URL

from webweft.crawlers.parsing.headers import http_date
from webweft.crawlers.parsing.urls import Origin

MAX_LENGTH = 4096


class Jar(aiohttp.CookieJar):
    def __init__(self) -> None:
        super().__init__(unsafe=True, quote_cookie=False)  # "Unsafe" admits IP hosts.

    def update_cookies_from_headers(self, headers: Sequence[str], response_url: URL) -> None:
        cookies = filter(None, map(_read_cookie, headers))
        self.update_cookies([(cookie.key, cookie) for cookie in cookies], response_url)

    def keep(self, cookie: dict[str, Any]) -> None:
        """One in the form of Playwright's storage state."""
        domain, expires = cookie["domain"], cookie["expires"]
        parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
        parts += [f"Domain={domain}"] * domain.startswith(".") + ["Secure"] * cookie["secure"]
        parts += [f"Max-Age={round(expires - time.time())}"] * (expires > 0)
        with suppress(ValueError):
            url = URL.build(scheme="https", host=domain.strip(".[]"))
            self.update_cookies_from_headers(["; ".join(parts)], url)

    def for_browser(self, origin: Origin) -> list[dict[str, Any]]:
        cookies = self.filter_cookies(URL(f"{origin}/")).items()
        return [{"name": name, "value": each.value, "url": f"{origin}/"} for name, each in cookies]


class RequestWithCookies(aiohttp.ClientRequest):
    def update_cookies(self, cookies: Any) -> None:
        """Add the jar's to those that the user gave, which stay as they were typed."""
        if isinstance(cookies, BaseCookie) and cookies:
            given = map(str.strip, self.headers.get("Cookie", "").split(";"))
            kept = [pair for pair in given if pair and pair.partition("=")[0] not in cookies]
            pairs = [f"{name}={cookie.value}" for name, cookie in cookies.items()]
            self.headers["Cookie"] = "; ".join(kept + pairs)


def _read_cookie(header: str) -> Morsel[str] | None:
    pair, *attributes = header.split(";")
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    if not (name and equals and len(pair) <= MAX_LENGTH and (name + value).isprintable()):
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
