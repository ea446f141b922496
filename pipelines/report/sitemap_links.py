"""Every link of a site map and every use of an asset, in a form that packs small."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain, count, pairwise
from typing import Any, TypeAlias

from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.store.sitemap.contents import MapContents

Link: TypeAlias = tuple[Any, ...]  # The number of its target, and its text, rel and kind.


class References:
    """Each distinct link is held once, and a source has a list of their places."""

    def __init__(self, site: MapContents, sources: Iterable[tuple[int, Iterable[Link]]]) -> None:
        places: dict[Link, int] = defaultdict(count().__next__)
        self.lists: dict[int, list[int]] = defaultdict(list)
        for source, links in sources:
            self.lists[source] += map(places.__getitem__, links)
        self.distinct = list(places)
        self.inward: Counter[int] = Counter()  # With those that come through a redirect.
        for place, times in Counter(chain.from_iterable(self.lists.values())).items():
            for url in _way_from(site, self.distinct[place][0]):
                self.inward[url] += times

    def outward(self, source: int) -> int:
        return len(self.lists.get(source, ()))

    def for_script(self, row_of: Mapping[int, int]) -> dict[str, object]:
        """As page.js reads it."""
        targets, texts, rels, kinds = list(zip(*self.distinct, strict=True)) or [()] * 4
        return {
            "targets": _steps(map(row_of.__getitem__, targets)),
            "texts": texts,
            "rels": rels,
            "kinds": kinds,
            "sources": _steps(map(row_of.__getitem__, self.lists)),
            "lists": list(map(_steps, self.lists.values())),
        }


class SiteLinks:
    def __init__(self, site: SitePages, at_fault: Container[str | None]) -> None:
        contents = site.contents
        lists = ((page.number, contents.link_list(page.links)) for page in contents.pages())
        self.links = References(contents, lists)
        self.uses = References(contents, _uses(contents))
        kinds = {link[0]: link[3] for link in chain(self.links.distinct, self.uses.distinct)}
        ends = [row.redirect_to for row in contents.rows.values() if row.redirect_to]
        unlinked = (url for url in contents.checks if url not in kinds)  # Such as a sitemap.
        faulty = [url for url in unlinked if site.name(contents.url(url)) in at_fault]
        known = chain(kinds, self.uses.lists, ends, contents.url_list, faulty)
        # The URLs outside the map, each with the kind of a reference to it.
        self.others = {url: kinds.get(url) for url in known if url not in contents.rows}
        # The script knows a URL by its row in the table of URLs, which that of the others goes on.
        self.row_of = dict(zip(chain(contents.rows, self.others), count()))


def _uses(site: MapContents) -> Iterator[tuple[int, Iterable[Link]]]:
    yield from ((page.number, site.link_list(page.resources)) for page in site.pages())
    yield from site.stylesheets.items()
    for source, listed in site.listings.items():
        yield source, [(target, "", "", "sitemap") for target in listed]


def _way_from(site: MapContents, url: int | None) -> set[int]:
    """The URL, and each that it redirects to."""
    way: set[int] = set()
    while url and url not in way:
        way.add(url)
        row = site.rows.get(url)
        url = row.redirect_to if row else None
    return way


def _steps(numbers: Iterable[int]) -> list[int]:
    """
    >>> _steps([7, 8, 9, 3])
    [7, 1, 1, -6]
    """
    return [after - before for before, after in pairwise(chain([0], numbers))]
