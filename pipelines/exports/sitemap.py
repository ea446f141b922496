"""The tables and the graph of a site map."""

from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import NOT_FETCHED, PAGE_COLUMNS, Outcome, Visit
from webweft.pipelines.output.graphs import Node, gexf, graphml, quoted
from webweft.pipelines.store.database import read_extra
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.store.sitemap.measures import measures_of, site_of
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    import networkx as nx

    from webweft.analysis.graph import SiteMeasures


def _pages(stored: StoredMap, extracted: list[str]) -> Iterator[tuple[Any, ...]]:
    measures, site = measures_of(stored), MapContents(stored.store, stored.run)
    rendered = site.marks(page for page, scripts in site.scripts.items() if scripts["has_run"])
    rows = zip(site.rows.values(), stored.rows("extra"), strict=True)
    for row, (number, url, outcome, detail, *rest, extra) in rows:
        if outcome is None:
            outcome, detail = Outcome.SKIPPED.value, NOT_FETCHED
        found = measures[number]
        rank = float(f"{found.pagerank:.8g}")
        graph = found.depth, found.inlinks, found.outlinks, rank, bool(rendered[number])
        own = map((read_extra(extra) or {}).get, extracted)
        yield url, outcome, detail, *rest, *graph, *_for_search(site, row), *own


def _for_search(site: MapContents, row: MapRow) -> tuple[Any, ...]:
    traits, why_not = row.traits, site.why_not_indexable(row)
    named = site.canonical_of(row) if row.content else None
    about = row.description, traits.h1, named and site.url(named)
    return *about, why_not is None, why_not, traits.lang, traits.word_count


def _write_pages(request: ExportRequest) -> None:
    run = request.run("sitemap")
    extracted = [text.partition("=")[0].strip() for text in run.arguments.get("extract", ())]
    rows = _pages(StoredMap(request.store, run.id), extracted)
    request.output.write_table((*Visit.columns, *PAGE_COLUMNS, *extracted), rows)


def _stranded(stored: StoredMap) -> Iterator[tuple[str, str]]:
    measures = measures_of(stored)
    for number, url, *_ in stored.rows():
        if measures[number].dead_end:
            yield url, "dead_end"
        elif measures[number].no_way_back:
            yield url, "no_way_back"


def graph_of(stored: StoredMap) -> "nx.DiGraph[str]":
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(_nodes(stored, measures_of(stored)))
    graph.add_edges_from(_edges(stored, str))
    return graph


def _nodes(stored: StoredMap, measures: "SiteMeasures") -> Iterator[Node]:
    for number, url, outcome, _, status, _, title, target, *_ in stored.rows():
        if not (outcome == Outcome.REDIRECT and target):
            facts = {"outcome": outcome or Outcome.SKIPPED.value, "status": status, "title": title}
            facts |= measures[number]._asdict()
            yield url, {name: fact for name, fact in facts.items() if fact is not None}


def _edges(stored: StoredMap, name_of: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """In the order of their sources among the nodes."""
    site = site_of(stored)
    places = MapContents(stored.store, stored.run).by_number("I")
    for place, number in enumerate(site.urls.data):
        places[number] = place
    names, order = [""] * len(site.urls), array("I")
    for number, url, *_ in stored.rows():
        names[places[number]] = name_of(url)
        order.append(places[number])
    for place in order:
        yield from zip(
            repeat(names[place]), map(names.__getitem__, site.links.targets_of(place).data)
        )


def _write_graph(request: ExportRequest) -> None:
    stored = request.stored_map()
    nodes = partial(_nodes, stored, measures_of(stored))
    write = gexf if request.output.format == "gexf" else graphml
    with request.output.open() as file:
        parts = write(nodes, _edges(stored, quoted))
        while batch := "".join(islice(parts, 2000)):
            file.write(batch.encode())


EXPORTS = {
    "pages": Export(
        "every URL of a site, with its place in the link graph and in search",
        _write_pages,
        RUN_OPTION,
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
    "graph": Export(
        "a site's link graph, as .graphml or .gexf", _write_graph, RUN_OPTION, ("graphml", "gexf")
    ),
}
