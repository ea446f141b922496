"""Resolve, normalise and take apart URLs.

`resolve` reads a link as a browser does, `identity` decides when two URLs are one page, and
`Targets` does both for a page's links. The rest takes a URL apart: into its origin, path and
parameters, into the pattern that it shares with others, or into an app's route such as `#/guide`.
"""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import quote, unquote_plus

from ada_url import join_url

from webweft.crawlers.parsing.text import clean_text
from webweft.pipelines.masking import PLACEHOLDER

WEB = ("http://", "https://")

# Only names that no site uses to choose a page. `sid`, `ref` and `source` often do choose one.
_TRACKING_PARAMETER = re.compile(
    r"utm_\w+|gclid|gclsrc|gbraid|wbraid|gad_source|dclid|fbclid|msclkid|yclid|twclid|ttclid"
    r"|igshid|srsltid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|__hs(?:tc|sc|fp)"
    r"|phpsessid|jsessionid|aspsessionid[a-z]{8}|cfid|cftoken|oscsid|zenid",
    re.IGNORECASE,
)
# A session id that was masked, since the crawl holds it as a cookie.
_MASKED_SESSION = re.compile(
    rf"(?i:s|[^=]*(?:sid|sess|token|auth|[cx]srf)[^=]*)={PLACEHOLDER.pattern}"
)
_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")

CODE_SCHEMES = ("javascript:", "data:", "about:", "blob:")
_USER_AND_PASSWORD = re.compile(r"(?<=//)[^/?#]*@")
_PLAIN_PATH = re.compile(r"(/|(?:\.\./)*+)((?:[\w~-][\w.~-]*+/?+)++)#?", re.ASCII).fullmatch

_SEMICOLON = re.compile(r";\w+=")

ROUTE_MARKS = ("/", "!/")  # A fragment that begins so may be an app's route.
_ANY_SITE = "http://a.test/"
_AS_IN_A_FRAGMENT = "".join(set(map(chr, range(0x21, 0x7F))) - set('"<>`'))


class Origin(NamedTuple):
    scheme: str
    host: str  # An IPv6 address has no brackets here.
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.has_default_port else f":{self.port}")

    @property
    def has_default_port(self) -> bool:
        return self.port == (443 if self.scheme == "https" else 80)

    def with_scheme(self, scheme: str) -> "Origin":
        """Return this origin under another scheme. A port that is not the default is kept."""
        if not self.has_default_port:
            return self._replace(scheme=scheme)
        return Origin(scheme, self.host, 443 if scheme == "https" else 80)


def resolve(base: str, href: str, codec: str = "utf-8") -> str:
    """Return the URL that a link leads to from a page in that encoding. Raises ValueError.

    >>> resolve("http://example.com/a/b", "../é?q=é", "cp1252")
    'http://example.com/%C3%A9?q=%E9'
    """
    if not href.isascii() and not codec.startswith("utf-"):
        # Browsers write the query, and only the query, in the page's own encoding.
        rest, hash_mark, fragment = href.partition("#")
        path, question_mark, query = rest.partition("?")
        query = _NON_ASCII.sub(lambda text: _encode_query(text[0], codec), query)
        href = f"{path}{question_mark}{query}{hash_mark}{fragment}"
    return join_url(base, href)


def normalize(url: str) -> str:
    """Return an absolute URL as the URL standard spells it. Raises ValueError for anything else."""
    return join_url("about:blank", url)


def to_request(url: str) -> str:
    """Return a resolved web URL without what is never sent: its fragment, user and password."""
    url = url.partition("#")[0]
    if "@" in url:
        scheme, _, authority, path = url.split("/", 3)
        return f"{scheme}//{authority.rpartition('@')[2]}/{path}"
    return url


def identity(url: str) -> str:
    """Return the canonical form of a resolved web URL. It merges only what is surely one page.

    >>> identity("http://example.com/%7eme?t=2&utm_source=x&a=%2b&t=1#top")
    'http://example.com/~me?a=%2B&t=2&t=1'
    """
    url = to_request(url)
    if "%" not in url and "?" not in url and ";" not in url:
        return url
    path, question_mark, query = url.partition("?")
    root = path.index("/", 8)
    rest, sessions = _PATH_SESSION.subn("", _normalize_escapes(path[root:]))
    path = path[:root] + rest
    if sessions:  # What is left may be a dot segment, or may read differently.
        path = _normalize_escapes(normalize(path))
    if not query:
        return path + question_mark
    kept = [_normalize_escapes(pair) for pair in query.split("&")]
    kept = [pair for pair in kept if not _TRACKING_PARAMETER.fullmatch(pair.partition("=")[0])]
    kept = [pair for pair in kept if not _MASKED_SESSION.fullmatch(pair)]
    kept.sort(key=lambda pair: unquote_plus(pair.partition("=")[0]))
    return f"{path}?{'&'.join(kept)}" if kept else path


def origin_of(url: str) -> Origin:
    """Return the origin of a resolved web URL."""
    end = url.find("/", 8)
    return _parse_origin(url if end < 0 else url[:end])


def path_of(url: str) -> str:
    """Return the path and query of a resolved web URL."""
    return url[url.index("/", 8) :]


def folder_of(url: str) -> str:
    """Return a resolved web URL up to the last slash of its path."""
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


def section_of(url: str) -> str:
    """Return the top folder of a URL's path, or "" for a page at the top.

    >>> section_of("http://a.test/blog/2020/hats"), section_of("http://a.test/about/")
    ('blog', '')
    """
    folder, slash, _ = path_of(url).partition("?")[0][1:].rstrip("/").partition("/")
    return folder if slash else ""


@lru_cache(maxsize=4096)
def _parse_origin(prefix: str) -> Origin:
    scheme, _, authority = to_request(normalize(prefix)).split("/")[:3]
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        host, port = authority, "443" if scheme == "https:" else "80"
    return Origin(scheme.removesuffix(":"), host.strip("[]"), int(port))


def _normalize_escapes(text: str) -> str:
    # Beside a stray "%", decoding one escape could spell another.
    if "%" not in text or _STRAY_PERCENT.search(text):
        return text
    return _ESCAPE.sub(_normalize_escape, text)


def _normalize_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def _encode_query(text: str, codec: str) -> str:
    return quote(text.encode(codec, "xmlcharrefreplace"), safe="@[\\]^`{|}")


Target: TypeAlias = tuple[str, str] | None
"""A link's identity and the URL to request. None for code, and for a jump within the page."""


class Targets(dict[str, Target]):
    """Maps a page's hrefs to their targets, and resolves each when it is first looked up."""

    __slots__ = ("_base", "_codec", "_folder", "_has_own_base", "_root")

    def __init__(self, base: str, url: str, codec: str) -> None:
        self._base = base
        self._codec = codec
        self._has_own_base = base != url
        is_web = base.startswith(WEB)
        self._folder = folder_of(base) if is_web else base
        self._root = base[: base.index("/", 8) + 1] if is_web else base

    def __missing__(self, href: str) -> Target:
        """Resolve it against as little of the base as it needs, so pages share the cache."""
        if href.startswith(("/", "https://", "http://")):
            base = self._root
        elif (href[:1].isalnum() or href[:1] == ".") and ":" not in href:
            base = self._folder
        elif self._has_own_base or href.partition("#")[0].strip():
            base = self._base
        else:  # It jumps within this page.
            self[href] = None
            return None
        target = self[href] = _cached_target(base, href, self._codec)
        return target


@lru_cache(maxsize=4096)
def _cached_target(base: str, href: str, codec: str) -> Target:
    """Resolve an href. Of a plain path such as `../a/b.html`, only `../` needs the URL parser."""
    plain = _PLAIN_PATH(href)
    if not plain or not base.startswith(WEB):
        return target_of(base, href, codec)
    prefix, rest = plain.groups()
    folder, request_url = _folder(base, prefix)
    name = folder + rest
    return name, name if request_url is None else request_url + rest


@lru_cache(maxsize=4096)
def _folder(base: str, prefix: str) -> tuple[str, str | None]:
    """Return a folder's identity, and the URL to request if that differs."""
    url = resolve(base, prefix or "./")
    name, request_url = identity(url), to_request(url)
    return name, None if request_url == name else request_url


@lru_cache(maxsize=50_000)
def target_of(base: str, href: str, codec: str) -> Target:
    """Return an href's `Target`. That of an invalid link has an empty URL to request."""
    try:
        url = resolve(base, href, codec)
    except ValueError:
        return unfetchable(href), ""
    if url.startswith(WEB):
        return identity(url), to_request(url)
    url = unfetchable(url.partition("#")[0])
    return None if url.startswith(CODE_SCHEMES) else (url, url)


def unfetchable(link: str) -> str:
    """Return the form in which a link is recorded that is invalid, or not to the web.

    >>> unfetchable("ftp://me:secret@a.test/")
    'ftp://a.test/'
    """
    return clean_text(_USER_AND_PASSWORD.sub("", link, count=1))


def params_of(url: str) -> list[str]:
    """Return a URL's parameters as they are written. Some programs separate them by semicolons.

    >>> params_of("http://a.test/?p=x.git;a=log"), params_of("http://a.test/?tags=a;b&c=1")
    (['p=x.git', 'a=log'], ['tags=a;b', 'c=1'])
    """
    query = url.partition("?")[2]
    return query.split(_separator(query)) if query else []


def with_params(url: str, pairs: list[str]) -> str:
    """Return a URL with its parameters replaced by these."""
    path, _, query = url.partition("?")
    return f"{path}?{_separator(query).join(pairs)}" if pairs else path


def _separator(query: str) -> str:
    return ";" if ";" in query and "&" not in query and _SEMICOLON.search(query) else "&"


def param_name(pair: str) -> str:
    return pair.partition("=")[0]


def without_params(url: str, names: frozenset[str] | set[str]) -> str:
    """Return a URL without the parameters that have these names.

    >>> without_params("http://a.test/?sort=up&id=7&f%5B%5D=1", {"sort", "f[]"})
    'http://a.test/?id=7'
    """
    pairs = params_of(url)
    kept = [pair for pair in pairs if unquote_plus(param_name(pair)) not in names]
    return url if kept == pairs else with_params(url, kept)


def split_route(page: str, fragment: str) -> tuple[str, str] | None:
    """Return the URL of the route that a page's fragment names, and the anchor within it.

    A route, such as `#/guide`, is a page of an app that runs in the browser. Any other fragment
    gives None.

    >>> [split_route("/", fragment) for fragment in ("/guide#set-up", "!/é", "/", "top")]
    [('/#/guide', 'set-up'), ('/#!/%C3%A9', ''), ('/', ''), None]
    >>> split_route("/", "/caf%c3%a9?b=2&utm_source=x&a=1")
    ('/#/caf%C3%A9?a=1&b=2', '')
    """
    if not fragment.startswith(ROUTE_MARKS):
        return None
    route, _, anchor = fragment.strip().partition("#")
    route = identity(_ANY_SITE + quote(route, _AS_IN_A_FRAGMENT)).removeprefix(_ANY_SITE)
    page = page.partition("#")[0]
    return page if route in ROUTE_MARKS else f"{page}#{route}", anchor


def page_name(url: str) -> str:
    """Return a resolved URL's identity, with its route if it has one."""
    route = split_route(identity(url), url.partition("#")[2])
    return route[0] if route else identity(url)


def has_route(url: str) -> bool:
    return "#" in url
