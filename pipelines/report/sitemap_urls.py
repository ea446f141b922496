"""The tables of a site's URLs, and what a file needs for the view of each one that it keeps."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from webweft.pipelines.report.link_graph import Ring
from webweft.pipelines.report.scratch_tables import Kept, in_turns
from webweft.pipelines.report.sitemap_links import SiteLinks
from webweft.pipelines.report.sitemap_pages import SitePages
from webweft.pipelines.report.stops import command_on
from webweft.pipelines.report.tables import Column, Table

_ITS_VIEW = "page?url={url}"
_PAGES = (
    Column("URL", "page"),
    Column("Title"),
    Column("Outcome", "state", menu=True),
    Column("Status", "rank"),
    Column("Depth", "number", menu=True),
    Column("Links in", "number", leads_to=_ITS_VIEW),
    Column("From pages", "number"),
    Column("Links out", "number", leads_to=_ITS_VIEW),
    Column("Problems", "number", leads_to=_ITS_VIEW),
    Column("Detail", use="searched"),
    Column("Redirect", "page", use="saved"),
    *(Column(name, use="saved") for name in ("Type", "Bytes", "Milliseconds")),
    Column("Scripts", "word", use="saved", menu=True, optional=True),
    Column("Group", use="filtered"),
    Column("Folder", use="filtered"),
)
_OTHERS = (
    Column("URL", "page"),
    Column("Kind", "word", menu=True),
    Column("Outcome", "state", menu=True),
    Column("Detail"),
    Column("Status", "rank", optional=True),
    Column("Bytes", "number", optional=True),
    *(Column(name, "number", leads_to=_ITS_VIEW) for name in ("Links in", "Uses", "Problems")),
)
_COUNTED = """
    CREATE VIEW {} AS SELECT *, links_in(number) AS links_in, links_out(number) AS links_out,
        used_by(number) AS uses, group_of(number) AS "group",
        coalesce((SELECT problems FROM at_url WHERE name = url), 0) AS problems
    FROM urls WHERE id {} {:d}
"""


class SiteUrls:
    """`places` are the problems that the file keeps."""

    def __init__(self, site: SitePages, links: SiteLinks, ring: Ring, places: Table) -> None:
        self._site, self._places, self._scratch = site, places, site.scratch
        scratch, labels = site.scratch, [*(group.label for group in ring.groups), None]
        scratch.db.create_function("links_in", 1, links.links.inward.item)
        scratch.db.create_function("links_out", 1, links.links.outward.item)
        scratch.db.create_function("used_by", 1, links.uses.inward.item)
        scratch.db.create_function("group_of", 1, lambda url: labels[ring.places.item(url)])
        scratch.db.execute(_COUNTED.format("pages", "<=", site.size))
        scratch.db.execute(_COUNTED.format("others", ">", site.size))
        kept = Kept(
            "those with the worst problems, the shallowest, the best linked, and some of each"
            " outcome",
            self._page_rankings,
            command_on(site.stored.store, "export", "pages", "--run", site.stored.run),
        )
        self.pages = scratch.table("pages", Table(_PAGES, under="folder"), kept)
        kept = Kept("those with the worst problems, and the most used", self._other_rankings)
        self.others = scratch.table("others", Table(_OTHERS), kept)
        self.packs: dict[str, object] = {}
        self.lacks_links = False
        self._pack(links)

    def _page_rankings(self) -> Iterable[Iterable[int]]:
        scratch, with_problems = self._scratch, self._with_problems("pages")
        outcomes = scratch.of_each("pages", "outcome", self._site.outcomes)
        return (
            scratch.first("pages", "depth NULLS LAST, id"),
            with_problems,
            scratch.first("pages", "links_in DESC, id"),
            with_problems,
            in_turns(outcomes),
        )

    def _other_rankings(self) -> Iterable[Iterable[int]]:
        most_used = self._scratch.first("others", "links_in + uses DESC, id")
        return self._with_problems("others"), most_used

    def _with_problems(self, table: str) -> Iterator[int]:
        db, query = (
            self._scratch.db,
            "SELECT coalesce(target, url), found_on FROM places WHERE id = ?",
        )
        ids = dict.fromkeys(
            chain(*(db.execute(query, (n,)).fetchone() for n in self._places.ids)), 0
        )
        query = f"SELECT url, id FROM {table} WHERE url IN (SELECT value FROM json_each(?))"
        ids.update(db.execute(query, (json.dumps(list(ids)),)))
        return filter(None, ids.values())

    def _pack(self, links: SiteLinks) -> None:
        query = (
            "SELECT number, (SELECT problems FROM at_url WHERE name = url) FROM urls WHERE id = ?"
        )
        ids = sorted(chain(self.pages.ids, self.others.ids))
        problems = dict(self._scratch.db.execute(query, (each,)).fetchone() for each in ids)
        # The script knows a URL by its row in the table of URLs, which that of the others goes on.
        row_of = {number: row for row, number in enumerate(problems)}
        totals = [[count or 0 for count in problems.values()]]
        for name, references in (("links", links.links), ("assets", links.uses)):
            self.packs[name], lacks_links = references.for_script(row_of)
            self.lacks_links |= lacks_links
            totals += (
                counts[list(row_of)].tolist() for counts in (references.inward, references.outward)
            )
        self.totals = totals  # Of each block of the view.
