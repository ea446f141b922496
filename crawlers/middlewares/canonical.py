"""One identity for a URL, for every spider's duplicate filter."""

import hashlib

from scrapy import Request

from webweft.crawlers.parsing.urls import WEB, identity, normalize


class IdentityFingerprinter:
    """Makes Scrapy's duplicate filter drop a second spelling of a URL, and nothing else."""

    def fingerprint(self, request: Request) -> bytes:
        line = f"{request.method} {identity_of(request)}\n"
        return hashlib.sha1(line.encode() + request.body, usedforsecurity=False).digest()


def identity_of(request: Request) -> str:
    try:
        url = normalize(request.url)
    except ValueError:
        return request.url
    return identity(url) if url.startswith(WEB) else url
