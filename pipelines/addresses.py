"""What a URL says by itself, before any request: that it is local, mistyped or not the site's."""

import re
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlsplit

SERVED_BY_HOST = "served by the host, and not by the site"

# Cloudflare, Netlify and Vercel answer these paths themselves, and a build has no files for them.
_HOST_PATHS = re.compile(r"https?://[^/]+/(?:cdn-cgi|\.netlify|_vercel)/")
_LOCAL_FILE = re.compile(r"file:|[a-z]:(?:[/\\]|%5[Cc])")
_LIKE_HTTP = re.compile(r"(?!https?:)(?:h+t+p+s*|t+ps?|h+t+s|h+p+t+s?|h+t+sp|htt):")
_MAILBOX = re.compile(r"(?:[^<>]*<)?[^\s@<>]+@[^\s@<>.]+(?:\.[^\s@<>.]+)+>?")


@lru_cache(maxsize=4096)
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return f".{host.removesuffix('.')}".endswith(".localhost")


def is_local(url: str) -> bool:
    """Return whether a resolved URL is on the machine of whoever follows it.

    >>> [is_local(url) for url in ("http://localhost:3000/", "http://0.0.0.0/", "http://a.test/")]
    [True, True, False]
    """
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return False
    return is_loopback(host) or host == "0.0.0.0"


def is_local_file(url: str) -> bool:
    """Return whether a URL names a file on its author's disk, as `C:\\notes.pdf` does."""
    return bool(_LOCAL_FILE.match(url))


def has_mistyped_scheme(url: str) -> bool:
    """Return whether a URL was meant to begin with http or https.

    >>> [has_mistyped_scheme(f"{scheme}://a.test/") for scheme in ("htps", "ttp", "ftp", "https")]
    [True, True, False, False]
    """
    return bool(_LIKE_HTTP.match(url))


def with_fragment(url: str, anchor: str) -> str:
    return url + "#" + quote(anchor, safe="/?:@!$&'()*+,;=[]")


def is_served_by_host(url: str) -> bool:
    return bool(_HOST_PATHS.match(url))


def missing_recipient(url: str) -> str | None:
    """Return what a mailto: or tel: URL lacks, or None.

    A mailto: URL with only a subject or a body is valid, and asks the visitor for the address.

    >>> [missing_recipient(url) for url in ("mailto:a%40b.test", "mailto:?body=x", "mailto:ann")]
    [None, None, 'it has no valid mail address']
    """
    scheme, _, rest = url.partition(":")
    recipients, _, query = rest.partition("?")
    recipients = unquote(recipients).strip()
    if scheme == "tel" and not any(map(str.isdigit, recipients)):
        return "it has no telephone number"
    if scheme == "mailto" and (recipients or not query):
        unquoted = re.sub(r'"[^"]*"', "name", recipients)  # A quoted name may have a comma.
        addresses = re.split(r"\s*[,;]\s*", unquoted.rstrip(",;"))
        if not all(map(_MAILBOX.fullmatch, addresses)):
            return "it has no valid mail address"
    return None
