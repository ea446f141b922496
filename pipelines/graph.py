"""The item pipeline that measures a site map's link graph, and the reading of those measures.

numpy and scipy are imported where they are used, since most commands need neither, and reading
saved measures needs no scipy.
"""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from webweft.pipelines.items import Outcome
from webweft.pipelines.store.scratch import insert_cells
from webweft.pipelines.store.sitemap.contents import MapContents, in_order
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from webweft.analysis.graph import LinkGraph

SHARED_LINKS = 0.6  # With the same title, this share of links makes a page a copy of the start.
_ROWS_AT_ONCE = 10_000
_COLUMNS = [
    ("url", "int32"),
    ("depth", "int32"),  # It is -1 where no links lead.
    ("inlinks", "int32"),
    ("outlinks", "int32"),
    ("pagerank", "float64"),
    ("dead_end", "bool"),
    ("no_way_back", "bool"),
]


class LinkGraphPipeline:
    """Gives each URL its click depth, link counts and PageRank, and marks stranded pages.

    It comes after the pipeline that stores the map. Every measure depends on the whole graph, and
    a resumed run has pages that never pass as items, so it reads the links from the store.
    """

    def process_item(self, item: Any) -> Any:
        return item

    def measure(self, stored: StoredMap) -> None:
        """Measure a run whose items are all stored, and save the result for the audit and exports.

        This replaces any earlier measures. It needs no crawler, so `check` calls it too.
        """
        import numpy as np

        table = _measure(stored)
        order = table["url"].argsort()
        with stored.store.transaction() as db:
            db.execute("DELETE FROM measures WHERE run = ?", (stored.run,))
            for start in range(0, len(table), _ROWS_AT_ONCE):
                part = table[order[start : start + _ROWS_AT_ONCE]]
                # SQLite turns whole floats back into integers, and NaN into NULL.
                columns = {name: part[name].astype(float) for name, _ in _COLUMNS}
                columns["depth"][part["depth"] < 0] = np.nan
                rows = np.column_stack([np.full(len(part), stored.run), *columns.values()])
                insert_cells(db, "measures", rows.shape[1], rows.ravel().tolist())


class Measures(NamedTuple):
    depth: int | None
    inlinks: int
    outlinks: int
    pagerank: float
    dead_end: bool
    no_way_back: bool


class SiteMeasures(Mapping[int, Measures]):
    """The measures of each URL of a run, by the URL's number. `table` has them as columns."""

    def __init__(self, table: "NDArray[Any]") -> None:
        import numpy as np

        self.table = table
        self._rows = self._by_number(np.arange(1, len(table) + 1))  # From 1, so 0 is no row.

    def __getitem__(self, url: int) -> Measures:
        row = self._rows[url] if 0 < url < len(self._rows) else 0
        if not row:
            raise KeyError(url)
        _, depth, *rest = self.table.item(row - 1)
        return Measures(None if depth < 0 else depth, *rest)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.table["url"])

    def __len__(self) -> int:
        return len(self.table)

    def depths(self) -> memoryview:
        """Return the depths by URL number, with -1 where no links lead."""
        return self._by_number(self.table["depth"])

    def _by_number(self, column: "NDArray[Any]") -> memoryview:
        import numpy as np

        # Zeros take no memory until they are written, so other runs' numbers cost nothing.
        values = np.zeros(self.table["url"].max(initial=0) + 1, np.int32)
        values[self.table["url"]] = column
        return values.data


def link_graph_of(stored: StoredMap) -> "LinkGraph":
    from webweft.analysis.graph import link_graph

    is_page = f"outcome = '{Outcome.PAGE}'"
    query = (
        f"SELECT url, iif(outcome = '{Outcome.REDIRECT}', coalesce(redirect_to, 0), 0),"
        f" iif({is_page}, coalesce(targets, x''), NULL)"
        " FROM pages LEFT JOIN contents ON contents.id = content"
        " LEFT JOIN link_lists ON link_lists.id = links"
    )
    starts = stored.store.db.execute(f"{query} {in_order(stored.run, 'found_on IS NULL')}")
    others = stored.store.db.execute(f"{query} {in_order(stored.run, 'found_on IS NOT NULL')}")
    return link_graph(chain(starts, others), stored.has_start(), _copies_of_start(stored))


def _copies_of_start(stored: StoredMap) -> list[int]:
    """Return the URLs that show the start page, as /index.html or /home often does.

    Such a page has its text, or a canonical link between them, or its title and most of its links.
    """
    site = MapContents(stored.store, stored.run)
    if not (home := site.first_page):
        return []
    links = set(site.link_list(home.links).targets)
    text_hash = home.seo.text_hash if home.seo.word_count else None
    copies = [site.named_canonical(home) or 0]
    has_its_text = "content IN (SELECT id FROM contents WHERE instr(traits, ?))"
    for page in site.rows_where(
        f"content AND (title IS ? OR {has_its_text})", home.title, text_hash
    ):
        own = set(site.link_list(page.links).targets)
        has_its_links = len(own & links) >= SHARED_LINKS * len(own | links)
        is_named = page.is_variant or site.named_canonical(page) == home.number
        if has_its_links or is_named or (text_hash and page.seo.text_hash == text_hash):
            copies.append(page.number)
    return copies


def measures_of(stored: StoredMap) -> SiteMeasures:
    """Return the measures saved with a run, or fresh ones for a run that has not ended."""
    import numpy as np

    rows = stored.store.db.execute(
        "SELECT url, coalesce(depth, -1), inlinks, outlinks, pagerank, dead_end, no_way_back"
        " FROM measures WHERE run = ?",
        (stored.run,),
    )
    saved = np.fromiter(rows, _COLUMNS)
    return SiteMeasures(saved if len(saved) else _measure(stored))


def _measure(stored: StoredMap) -> "NDArray[Any]":
    import numpy as np

    from webweft.analysis.graph import measure

    columns = measure(link_graph_of(stored))
    table = np.zeros(len(columns["url"]), _COLUMNS)
    for name, column in columns.items():
        table[name] = column
    return table
