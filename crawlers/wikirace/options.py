"""The arguments of `crawl wikirace`."""

import re
from dataclasses import dataclass
from functools import cached_property

from webweft.crawlers.download.browser.rules import ABOUT_ALLOW_POST, parse_endpoint
from webweft.crawlers.parsing.scope import Domain, are_twins, parse_domain
from webweft.crawlers.parsing.urls import folder_of, origin_of, path_of, resolve, to_request
from webweft.crawlers.runtime.arguments import argument, duration, flag, whole_number
from webweft.crawlers.wikirace.mediawiki.client import is_wikimedia
from webweft.crawlers.wikirace.mediawiki.pages import usual_layout
from webweft.pipelines.errors import BadInput

MAX_PATHS = 1000  # The paths are worked out anew after each response.
_LANGUAGE = re.compile(r"simple|[a-z]{2,3}(?:-[a-z]+)*")
_FILE_OR_FOLDER = re.compile(r"\S*(?:\.html?|\.php|\.aspx?|/)(?:[?#]\S*)?")
_PASTED = re.compile(r"https?://|[\w.-]+\.[a-z]{2,}(?::\d+)?/wiki/", re.IGNORECASE)


@dataclass(frozen=True)
class PageRef:
    """A page as the user named it: a title, a path or a pasted URL."""

    text: str
    pasted: Domain | None = None

    def __str__(self) -> str:
        return self.pasted.urls[0] if self.pasted else self.text

    @property
    def is_title(self) -> bool:
        return not (self.pasted or self.text[0] == "/" or _FILE_OR_FOLDER.fullmatch(self.text))

    def url_on(self, site: str) -> str:
        """Return the page's URL on a site."""
        if self.pasted:
            return self.pasted.urls[0 if site.startswith("https:") else -1]
        # The dot keeps a name such as "Talk:Cat" or "//host" from leaving the site.
        prefix = "/." if self.text[0] == "/" else "./"
        return to_request(resolve(site, prefix + self.text))


def _page_ref(text: str) -> PageRef:
    text = text.strip()
    if not text.partition("#")[0].strip("_ "):
        raise ValueError("give a title, a path or a URL")
    return PageRef(text, _site(text) if _PASTED.match(text) else None)


def _site(text: str) -> Domain:
    """Parse a site. A language code names a Wikipedia, and its mobile host the desktop one.

    >>> _site("de").urls, _site("https://fr.m.wikipedia.org/wiki/Chat").urls
    (('https://de.wikipedia.org/',), ('https://fr.wikipedia.org/wiki/Chat',))
    """
    site = parse_domain(f"{text}.wikipedia.org" if _LANGUAGE.fullmatch(text) else text)
    origin = origin_of(site.urls[0])
    if not is_wikimedia(origin.host):
        return site
    desktop = f"https://{origin.host.replace('.m.', '.')}"
    return Domain((site.urls[0].replace(str(origin), desktop, 1),))


def _paths(text: str) -> int:
    if (number := whole_number(1)(text)) > MAX_PATHS:
        raise ValueError(f"a race finds at most {MAX_PATHS:,} paths")
    return number


def _mode(text: str) -> str:
    if text.lower() not in ("auto", "html"):
        raise ValueError(f"{text!r} is neither auto nor html")
    return text.lower()


@dataclass(frozen=True)
class Options:
    start: PageRef = argument(_page_ref, "the first page, as a title, a path or a URL")
    end: PageRef = argument(_page_ref, "the page to reach")
    site: Domain | None = argument(
        _site,
        "a host, a URL or a Wikipedia language such as de (the site of a pasted URL, or else"
        " English Wikipedia)",
        None,
    )
    exclude: tuple[PageRef, ...] = argument(
        _page_ref,
        "a title to avoid, or a prefix such as List_of* or /wiki/List_of (may be repeated)",
        (),
    )
    mode: str = argument(_mode, "html reads the pages even if the site has a wiki's API", "auto")
    allow_post: tuple[str, ...] = argument(parse_endpoint, ABOUT_ALLOW_POST, ())
    paths: int = argument(_paths, f"how many paths to find, up to {MAX_PATHS:,} (1)", 1)
    shortest: bool = argument(flag, "true finds a path with the fewest hops", False)
    max_requests: int | None = argument(
        whole_number(1),
        "give up after this many requests (300 through the API, 5,000 in HTML)",
        None,
    )
    max_time: float = argument(duration, "give up after this long (10m)", 600.0)

    @cached_property
    def roots(self) -> tuple[str, ...]:
        """The site's URL. For a bare host, the https one and then the http one."""
        pasted = [ref.pasted for ref in (self.start, self.end) if ref.pasted]
        if self.site:
            roots = tuple(map(_as_root, self.site.urls))
        else:
            site = pasted[0] if pasted else _site("en")
            roots = tuple(f"{origin_of(url)}/" for url in site.urls)
        for other in pasted:
            if not any(are_twins(origin_of(other.urls[0]), origin_of(root)) for root in roots):
                raise BadInput(f"{other.urls[0]} is not on {roots[0]}: a race stays on one site")
        return roots

    @property
    def auth(self) -> str | None:
        """The login in any URL that the user gave."""
        sites = (self.site, self.start.pasted, self.end.pasted)
        return next((site.auth for site in sites if site and site.auth), None)


def _as_root(url: str) -> str:
    """Return the URL of the folder or wiki that a site's URL stands for.

    >>> [_as_root(f"http://a.test/{path}") for path in ("manual", "wiki/Main_Page", "wiki/team/")]
    ['http://a.test/manual/', 'http://a.test/wiki/', 'http://a.test/wiki/team/']
    """
    if not url.endswith("/") and (layout := usual_layout(url)):  # A page stands for its wiki.
        if path_of(url).startswith("/wiki/") and "index.php" not in url:
            return f"{origin_of(url)}/wiki/"
        api_path, _ = layout
        return f"{origin_of(url)}{api_path.removesuffix('api.php')}"
    name = url.removeprefix(folder_of(url))
    return f"{url}/" if name and "." not in name and "?" not in name else url
