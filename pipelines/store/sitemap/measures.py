"""The link graph of a stored site map, measured when its run ends."""

from array import array
from typing import TYPE_CHECKING

from webweft.pipelines.items import Outcome
from webweft.pipelines.store.sitemap.contents import unpack
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    from webweft.analysis.graph import Measures, Site


def save_measures(stored: StoredMap) -> None:
    measures = measures_of(stored)
    with stored.store.transaction() as db:
        db.executemany(
            "INSERT INTO measures VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            ((stored.run, url, *measures[url]) for url in sorted(measures)),
        )


def measures_of(stored: StoredMap) -> "dict[int, Measures]":
    """The measures saved with a run, or fresh ones for a run that has not ended."""
    from webweft.analysis.graph import Measures, measure

    saved = stored.store.db.execute(
        "SELECT url, depth, inlinks, outlinks, pagerank, dead_end, no_way_back"
        " FROM measures WHERE run = ?",
        (stored.run,),
    )
    return {row[0]: Measures._make(row[1:]) for row in saved} or measure(site_of(stored))


def site_of(stored: StoredMap) -> "Site":
    from webweft.analysis.graph import Site

    site = Site(has_start=stored.has_start())
    rows = stored.store.db.execute(
        "SELECT url, outcome, detail, title, redirect_to, targets FROM pages"
        " LEFT JOIN contents ON contents.id = content"
        " LEFT JOIN link_lists ON link_lists.id = links"
        " WHERE run = ? ORDER BY found_on IS NOT NULL, pages.id",  # The start comes first.
        (stored.run,),
    )
    for url, outcome, detail, title, redirect_to, targets in rows:
        site.urls.append(url)
        if outcome == Outcome.PAGE:
            site.links[url], site.titles[url] = array("I", unpack(targets)), title
            if detail:
                site.variants.add(url)
        elif outcome == Outcome.REDIRECT and redirect_to:
            site.redirects[url] = redirect_to
    return site
