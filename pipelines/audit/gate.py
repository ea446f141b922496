"""Which problems fail a run in CI, and which mean that it has not read the whole site."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from os.path import commonprefix
from typing import NamedTuple

from webweft.pipelines.audit.destinations import follow, is_most_of, wall_at
from webweft.pipelines.audit.problems import KINDS, Finding, Problems, finding
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents, without_index

Key = tuple[str, str, str]  # See `Finding.key`.

_MAY_BE_UNREAD = ("broken", "certificate", "forbidden", "unchecked")
_LOSES_ENTRIES = re.compile("breaks off|cannot be read")


def read_baseline(path: str) -> Iterable[Key]:
    """Return the keys in a file that `export problems` wrote. They can be iterated many times."""
    return _KeySet(_read_keys(path))


def unread(
    site: MapContents, problems: Problems, is_ours: Callable[[str], bool], may_be_shut_out: bool
) -> Iterator[Finding]:
    """Yield the findings about the site's own pages, assets and sitemaps that could not be read.

    A site may keep some pages from any visitor, so those that ask for a login count only if they
    are most of the site, or if we `may_be_shut_out`, having credentials of no visible effect.
    """
    missed, behind_login = [], []
    for first in problems.firsts(_MAY_BE_UNREAD):
        if (number := site.store.number_of(first.url)) is None:
            continue
        destination = follow(site, number)
        wall = wall_at(site, destination)
        url = first.url if wall else site.url(destination.end)
        if number not in site.url_list and not is_ours(url):
            continue
        if (wall and wall.is_login) or destination.detail.startswith("401"):
            behind_login.append(first)
        elif wall or destination.is_unread or re.match(r"5\d\d\b", destination.detail):
            missed.append(first)
    if may_be_shut_out or is_most_of(site, len(behind_login)):
        missed += behind_login
    for first in missed:
        yield from problems.at(first.url, [first.kind])
    for problem in problems.of(["sitemap"]):
        if is_ours(problem.url) and _LOSES_ENTRIES.search(problem.detail):
            yield problem


def failing(
    problems: Iterable[Finding],
    kinds: Collection[str],
    baseline: Iterable[Key],
    folder: str,
    pages: Iterable[str],
) -> Iterator[Finding]:
    """Yield the problems of the given kinds that the baseline does not have.

    The baseline may have been made with the site elsewhere than at `folder`, the URL it has now.
    """
    named = (problem for problem in problems if problem.kind in kinds)
    if not any(baseline):
        return named
    relocation = _find_relocation(
        {page or url for kind, url, page in baseline if kind != "trap"}, folder, pages
    )
    known = _KeySet(
        _plain_key(key)
        for kind, url, page in baseline
        if kind in kinds
        # The old URLs of a site move stay where they are.
        for moved in {(url, page), (relocation.url(url), relocation.url(page))}
        # An error on any page accepts the same on variants, whose key names no page.
        for key in {(kind, *moved), (kind, moved[0], "")}
    )
    return (problem for problem in named if _plain_key(problem.key) not in known)


class _KeySet:
    """A set of keys that need not fit in memory."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self._db = Scratch(
            "CREATE TABLE keys (kind, url, page, PRIMARY KEY (kind, url, page) ON CONFLICT IGNORE)"
            " WITHOUT ROWID"
        )
        for key in keys:
            self._db.add("keys", key)
        self._db.flush()

    def __iter__(self) -> Iterator[Key]:
        return self._db.execute("SELECT * FROM keys")

    def __contains__(self, key: Key) -> bool:
        return any(self._db.execute("SELECT 1 FROM keys WHERE (kind, url, page) = (?, ?, ?)", key))


def _read_keys(path: str) -> Iterator[Key]:
    from webweft.pipelines.inputs.layout import Column
    from webweft.pipelines.inputs.source import Source, shown
    from webweft.pipelines.inputs.table import read_parts

    source = Source(path)
    if not any(source.lines()):  # As JSON Lines, a site with no problems is an empty file.
        return
    columns = (
        Column("kind"),
        Column("url", from_web=True),
        Column("detail", required=False, from_web=True, prose=True),
        Column("found_on", may_be_empty=True, from_web=True),
    )
    for part in read_parts(source, columns):
        rows = zip(*(part[column.name] for column in columns), strict=True)
        for row, (typed, url, detail, found_on) in enumerate(rows):
            kind = "_".join(typed.lower().replace("-", " ").split())
            if kind not in KINDS:
                raise part.error(row, f"{shown(typed)} is not a kind of problem")
            if kind == "trap" and not detail:
                raise part.error(row, "a trap is known by its detail, which is empty")
            yield finding(kind, url, detail, found_on).key


def _plain_key(key: Key) -> Key:
    """Return a key that is the same however the site is served."""
    kind, url, page = key
    if kind == "trap":
        return kind, re.sub(r"https?://[^/\s]+", "", url), ""
    # A broken /a.html is no excuse for a broken /a.
    return (
        kind,
        _plain_url(url) if kind == "fragment" or not page else url.partition(":")[2],
        _plain_url(page),
    )


class _Relocation(NamedTuple):
    """The URLs of the folder that a site was served from, and of the one that it is now."""

    old: str
    new: str

    def url(self, url: str) -> str:
        """Return where an old URL is now. One outside the folder changes only its origin."""
        address = _without_scheme(url)
        for old, new in ((self.old, self.new), (_root(self.old), _root(self.new))):
            if address.startswith(prefix := _without_scheme(old)):
                return new + address.removeprefix(prefix)
        return url


def _find_relocation(
    pages_then: Collection[str], folder: str, pages_now: Iterable[str]
) -> _Relocation:
    """Return the relocation that turns the most earlier pages into pages that the site has now."""
    roots = Counter(map(_root, pages_then))
    if not roots or _root(folder) in roots:
        return _Relocation(folder, folder)
    root = max(roots, key=roots.__getitem__)
    pages = {url for url in pages_then if _root(url) == root}
    shared = commonprefix(list(pages))  # noqa: RUF071, since these are URLs.
    old_folders = [
        shared[: at + 1] for at in range(len(root) - 1, len(shared)) if shared[at] == "/"
    ]
    now = set(map(_plain_url, pages_now))
    candidates = [
        _Relocation(old, new) for new in (_root(folder), folder) for old in old_folders or [root]
    ]
    return max(candidates, key=lambda each: sum(_plain_url(each.url(url)) in now for url in pages))


def _plain_url(url: str) -> str:
    """Return one name for all the URLs under which a static host serves a page.

    >>> _plain_url("https://a.test/faq.html#top"), _plain_url("http://a.test/docs/index.html")
    ('//a.test/faq#top', '//a.test/docs/')
    """
    address, mark, fragment = _without_scheme(url).partition("#")
    return without_index(address).removesuffix(".html") + mark + fragment


def _without_scheme(url: str) -> str:
    return url.partition(":")[2] if url.startswith(("http://", "https://")) else url


def _root(url: str) -> str:
    return "/".join(url.split("/", 3)[:3]) + "/"
