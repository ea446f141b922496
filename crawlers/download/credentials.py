"""Secret headers for a staging site, and API tokens. They join a request only as it is sent."""

import json
import re
from base64 import b64encode
from typing import Self

from scrapy.crawler import Crawler

from webweft.crawlers.parsing.urls import Origin
from webweft.pipelines.errors import BadInput

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Credentials:
    def __init__(self, auth: str | None, headers: str | None) -> None:
        self.auth: str | None = None
        self.granted: Origin | None = None
        self._headers = _parse_headers(headers or "")
        self._logins: dict[tuple[Origin, str | None], str] = {}
        if auth:
            self.use_basic_auth(auth)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings["WEBWEFT_AUTH"], crawler.settings["WEBWEFT_HEADERS"])

    @property
    def are_given(self) -> bool:
        return bool(self._headers)

    def use_basic_auth(self, auth: str) -> None:
        if ":" not in auth:
            raise BadInput("WEBWEFT_AUTH should read user:password")
        self.auth = auth
        self._headers["Authorization"] = f"Basic {b64encode(auth.encode()).decode()}"

    def grant(self, origin: Origin) -> None:
        """Name the origin that they were given for. Its https twin gets them too."""
        self.granted = origin

    def keep(self, origin: Origin, name: str, authorization: str) -> None:
        """The header's value, for requests to that origin alone that name it in `meta["login"]`."""
        self._logins[origin, name] = authorization

    def headers_for(self, origin: Origin, login: str | None = None) -> dict[str, str]:
        if authorization := self._logins.get((origin, login)):
            return {"Authorization": authorization}
        home = self.granted
        return self._headers if home and origin in (home, home.with_scheme("https")) else {}


def credentials_of(crawler: Crawler) -> Credentials:
    credentials = crawler.get_extension(Credentials)
    assert credentials
    return credentials


def _parse_headers(text: str) -> dict[str, str]:
    # The message quotes nothing, since any part of the text may be a secret.
    mistake = BadInput("WEBWEFT_HEADERS should be lines of `Name: value`, or a JSON object")
    try:
        if text.lstrip().startswith("{"):
            headers = json.loads(text)
        else:
            headers = dict(line.split(":", 1) for line in text.splitlines() if line.strip())
    except ValueError:
        raise mistake from None
    headers = {name.strip(): str(value).strip() for name, value in headers.items()}
    if not all(_HEADER_NAME.fullmatch(name) and headers[name].isprintable() for name in headers):
        raise mistake
    return headers
