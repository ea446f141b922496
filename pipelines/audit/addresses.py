"""Knowing a URL of a site again, when the site is served from elsewhere."""

from collections import Counter
from collections.abc import Collection, Iterable
from os.path import commonprefix
from typing import NamedTuple

from webweft.pipelines.store.sitemap.contents import without_index


class Shift(NamedTuple):
    """Two folders' URLs, which hold the same pages."""

    old: str
    new: str

    def url(self, url: str) -> str:
        for old, new in (self, map(_root, self)):
            if _bare(url).startswith(_bare(old)):
                return new + _bare(url)[len(_bare(old)) :]
        return url


def shift_between(pages_then: Collection[str], folder: str, pages_now: Iterable[str]) -> Shift:
    """The one under which most of some earlier pages are pages that the site has now."""
    roots = Counter(map(_root, pages_then))
    if not roots or _root(folder) in roots:
        return Shift(folder, folder)
    root = max(roots, key=roots.__getitem__)
    pages = {url for url in pages_then if _root(url) == root}
    shared = commonprefix(list(pages))  # noqa: RUF071, since these are no paths.
    olds = [shared[: at + 1] for at in range(len(root) - 1, len(shared)) if shared[at] == "/"]
    now = set(map(plain, pages_now))
    shifts = [Shift(old, new) for new in (_root(folder), folder) for old in olds or [root]]
    return max(shifts, key=lambda shift: sum(plain(shift.url(url)) in now for url in pages))


def plain(url: str) -> str:
    """The same for each way in which a static host gives one page.

    >>> plain("https://a.test/faq.html#top"), plain("http://a.test/docs/index.html")
    ('//a.test/faq#top', '//a.test/docs/')
    """
    address, mark, fragment = _bare(url).partition("#")
    return without_index(address).removesuffix(".html") + mark + fragment


def _bare(url: str) -> str:
    return url.partition(":")[2] if url.startswith(("http://", "https://")) else url


def _root(url: str) -> str:
    return "/".join(url.split("/", 3)[:3]) + "/"
