"""The link graph of a stored site map, measured when its run ends."""

from itertools import chain
from typing import TYPE_CHECKING

from webweft.pipelines.items import Outcome
from webweft.pipelines.store.scratch import insert_cells
from webweft.pipelines.store.sitemap.contents import in_order
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    from webweft.analysis.graph import Site, SiteMeasures

_AT_ONCE = 10_000


def save_measures(stored: StoredMap) -> None:
    import numpy as np

    table = measures_of(stored).table
    order = table["url"].argsort()
    with stored.store.transaction() as db:
        for start in range(0, len(table), _AT_ONCE):
            part = table[order[start : start + _AT_ONCE]]
            # The columns turn whole floats back into integers, and NaN into NULL.
            columns = [part[name].astype(float) for name in part.dtype.names or ()]
            columns[1][part["depth"] < 0] = np.nan
            rows = np.column_stack([np.full(len(part), stored.run), *columns])
            insert_cells(db, "measures", rows.shape[1], rows.ravel().tolist())


def measures_of(stored: StoredMap) -> "SiteMeasures":
    """The measures saved with a run, or fresh ones for a run that has not ended."""
    import numpy as np

    from webweft.analysis.graph import MEASURES, SiteMeasures, measure

    saved = stored.store.db.execute(
        "SELECT url, coalesce(depth, -1), inlinks, outlinks, pagerank, dead_end, no_way_back"
        " FROM measures WHERE run = ?",
        (stored.run,),
    )
    return SiteMeasures(np.fromiter(saved, MEASURES)) or measure(site_of(stored))


def site_of(stored: StoredMap) -> "Site":
    from webweft.analysis.graph import Site

    is_page = f"outcome = '{Outcome.PAGE}'"
    query = (
        f"SELECT url, iif(outcome = '{Outcome.REDIRECT}', coalesce(redirect_to, 0), 0),"
        f" iif({is_page}, coalesce(targets, x''), NULL), iif({is_page}, title, NULL),"
        " coalesce(detail, '') != '' FROM pages LEFT JOIN contents ON contents.id = content"
        " LEFT JOIN link_lists ON link_lists.id = links"
    )
    starts, others = (
        stored.store.db.execute(f"{query} {in_order(stored.run, f'found_on {test}')}")
        for test in ("IS NULL", "IS NOT NULL")
    )
    return Site(chain(starts, others), stored.has_start())
