"""Routes in the fragment, such as `#/guide`. Each is a page of an app that runs in the browser."""

from urllib.parse import quote

from webweft.crawlers.parsing.urls import identity

ROUTE_MARKS = ("/", "!/")
_ANY_SITE = "http://a.test/"
_AS_IN_A_FRAGMENT = "".join(set(map(chr, range(0x21, 0x7F))) - set('"<>`'))


def split_route(page: str, fragment: str) -> tuple[str, str] | None:
    """The URL of the route that a fragment of that page names, and the anchor within it.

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
    """A resolved URL's identity, with its route if it has one."""
    route = split_route(identity(url), url.partition("#")[2])
    return route[0] if route else identity(url)


def has_route(url: str) -> bool:
    return "#" in url
