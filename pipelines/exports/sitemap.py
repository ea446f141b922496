"""Exports of a site map: its pages, its links, and its link graph."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.graph import link_graph_of, measures_of
from webweft.pipelines.items import NOT_FETCHED, PAGE_COLUMNS, Outcome, Visit
from webweft.pipelines.store.database import Store, read_extra
from webweft.pipelines.store.runs import Run
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    import networkx as nx

    from webweft.analysis.graph import LinkGraph


class SizeLimit(NamedTuple):
    """The largest graph that an export gives to networkx."""

    urls: int
    links: int


GRAPH_LIMITS = {  # Each takes about 2 GB.
    "graphml": SizeLimit(urls=500_000, links=10_000_000),
    "gexf": SizeLimit(urls=100_000, links=2_000_000),
}
STRUCTURE_LIMIT = SizeLimit(urls=50_000, links=1_000_000)  # This takes about a minute.


def _pages(
    stored: StoredMap, extracted: list[str], extract: Callable[[MapRow], dict[str, Any]]
) -> Iterator[tuple[Any, ...]]:
    measures = measures_of(stored)
    site = MapContents(stored.store, stored.run)
    rendered = site.marks(page for page, scripts in site.scripts.items() if scripts["has_run"])
    rows = zip(site.rows.values(), stored.rows("extra"), strict=True)
    for row, (number, url, outcome, detail, *rest, extra) in rows:
        if outcome is None:
            outcome, detail = Outcome.SKIPPED.value, NOT_FETCHED
        found = measures[number]
        rank = float(f"{found.pagerank:.8g}")
        graph = found.depth, found.inlinks, found.outlinks, rank, bool(rendered[number])
        fields = (read_extra(extra) or {}) | extract(row)
        extracted_cells = [fields.get(name) for name in extracted]
        yield url, outcome, detail, *rest, *graph, *_search_columns(site, row), *extracted_cells


def _search_columns(site: MapContents, row: MapRow) -> tuple[Any, ...]:
    """Return the cells from `description` to `word_count`."""
    seo = row.seo
    why_not = site.why_not_indexable(row)
    canonical = site.named_canonical(row) if row.content else None
    canonical_url = site.url(canonical) if canonical else None
    return (
        row.description,
        seo.h1,
        canonical_url,
        why_not is None,
        why_not,
        seo.lang,
        seo.word_count,
    )


def _write_pages(request: ExportRequest) -> None:
    run = request.run("sitemap")
    extracted = [text.partition("=")[0].strip() for text in run.arguments.get("extract", ())]
    names, extract = _selectors(request.store, run, request.lists.get("extract", ()))
    extracted = list(dict.fromkeys([*extracted, *names]))
    rows = _pages(StoredMap(request.store, run.id), extracted, extract)
    request.output.write_table((*Visit.columns, *PAGE_COLUMNS, *extracted), rows)


def _selectors(
    store: Store, run: Run, given: Sequence[str]
) -> tuple[list[str], Callable[[MapRow], dict[str, Any]]]:
    """Return the columns of `--extract`, and a function that fills them from a page's kept HTML."""
    if not given:
        return [], lambda row: {}
    import turbohtml

    from webweft.pipelines.columns import extract, parse_extraction
    from webweft.pipelines.texts import SiteTexts

    try:
        columns = list(map(parse_extraction, given))
    except ValueError as error:
        raise BadInput(f"--extract: {error}") from None
    if len(dict(columns)) < len(columns):
        raise BadInput("--extract: two columns have one name")
    texts = SiteTexts.of(store, run)

    def fill(row: MapRow) -> dict[str, Any]:
        return extract(columns, turbohtml.parse(texts.html(row))) if row.document else {}

    return [column.name for column in columns], fill


def _stranded(stored: StoredMap) -> Iterator[tuple[str, str]]:
    measures = measures_of(stored)
    for number, url, *_ in stored.rows():
        if measures[number].dead_end:
            yield url, "dead_end"
        elif measures[number].no_way_back:
            yield url, "no_way_back"


def graph_of(stored: StoredMap) -> "nx.DiGraph[str]":
    """Return the link graph with URLs as its nodes, and their measures as attributes."""
    return _with_attributes(link_graph_of(stored), stored)


def _with_attributes(site: "LinkGraph", stored: StoredMap) -> "nx.DiGraph[str]":
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    measures = measures_of(stored)
    url_of = {}
    for number, url, outcome, _, status, _, title, target, *_ in stored.rows():
        url_of[number] = url
        if not (outcome == Outcome.REDIRECT and target):
            cells = {"outcome": outcome or Outcome.SKIPPED.value, "status": status, "title": title}
            cells |= measures[number]._asdict()
            graph.add_node(url, **{name: cell for name, cell in cells.items() if cell is not None})
    urls = [url_of[number] for number in site.urls.tolist()]
    sources, targets = site.links.nonzero()
    for source, target in zip(sources.data, targets.data, strict=True):
        graph.add_edge(urls[source], urls[target])
    return graph


def _write_graph(request: ExportRequest) -> None:
    from webweft.pipelines.output.graphs import write_graph

    stored = request.stored_map()
    file_format = request.output.format
    site = _graph_within(GRAPH_LIMITS[file_format], stored, f"a .{file_format} file")
    with request.output.open() as file:
        write_graph(_with_attributes(site, stored), file, file_format)


def _structure(request: ExportRequest) -> Iterator[tuple[Any, ...]]:
    """Return the rows in the order of their URLs, so that the order of a crawl changes nothing."""
    from webweft.analysis.structure import structure

    stored = request.stored_map()
    site = _graph_within(STRUCTURE_LIMIT, stored, "export structure")
    [pages] = site.is_page.nonzero()
    urls = {page: stored.store.url(site.urls.item(page)) for page in pages.tolist()}
    order = sorted(urls, key=urls.__getitem__)
    links = site.links[order][:, order]
    links.sort_indices()
    sources, targets = links.nonzero()
    edges = zip(sources.tolist(), targets.tolist(), strict=True)
    home = order.index(site.home) if site.home in urls else None
    return structure([urls[page] for page in order], edges, home)


def _graph_within(limit: SizeLimit, stored: StoredMap, export: str) -> "LinkGraph":
    """Return a run's link graph, or raise `BadInput` if it is too large for an export."""

    def check(size: int, most: int, things: str) -> None:
        if size > most:
            raise BadInput(
                f"run {stored.run} has {size:,} {things}, and {export} takes at most"
                f" {most:,}: map a part of the site, or use export pages and export links"
            )

    query = "SELECT count(*) FROM pages WHERE run = ?"
    [urls] = stored.store.db.execute(query, (stored.run,)).fetchone()
    check(urls, limit.urls, "URLs")
    site = link_graph_of(stored)
    check(site.links.nnz, limit.links, "links")
    return site


EXPORTS = {
    "pages": Export(
        "every URL of a site, with its place in the link graph and in search",
        _write_pages,
        {**RUN_OPTION, "extract": "a column from the kept HTML, such as price=.price::text"},
        repeatable=("extract",),
    ),
    "links": table(
        "every link of a site, those to other sites included",
        ("source", "target", "text", "rel", "kind"),
        lambda request: request.stored_map().links(),
    ),
    "stranded": table(
        "a site's dead ends, and its pages with no way back to the start",
        ("url", "kind"),
        lambda request: _stranded(request.stored_map()),
    ),
    "structure": table(
        "each page's community and betweenness, and how many pages lie only behind it",
        ("url", "community", "betweenness", "dominated_pages"),
        _structure,
    ),
    "graph": Export(
        "a site's link graph, as .graphml or .gexf", _write_graph, RUN_OPTION, tuple(GRAPH_LIMITS)
    ),
}
