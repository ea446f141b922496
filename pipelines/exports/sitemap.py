"""The tables and the graph of a site map."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import Outcome, Visit
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.measures import measures_of, site_of
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    import networkx as nx


def _pages(stored: StoredMap) -> Iterator[tuple[Any, ...]]:
    measures, scripts = measures_of(stored), MapContents(stored.store, stored.run).scripts
    for number, url, outcome, detail, *rest in stored.rows():
        if outcome is None:
            outcome, detail = Outcome.SKIPPED.value, "not fetched: the run is unfinished"
        found, rendered = measures[number], number in scripts and scripts[number]["has_run"]
        rank = float(f"{found.pagerank:.8g}")
        yield (
            url,
            outcome,
            detail,
            *rest,
            found.depth,
            found.inlinks,
            found.outlinks,
            rank,
            rendered,
        )


def _stranded(stored: StoredMap) -> Iterator[tuple[str, str]]:
    measures = measures_of(stored)
    for number, url, *_ in stored.rows():
        if measures[number].dead_end:
            yield url, "dead_end"
        elif measures[number].no_way_back:
            yield url, "no_way_back"


def graph_of(stored: StoredMap) -> "nx.DiGraph[str]":
    import networkx as nx

    from webweft.analysis.graph import link_graph

    measures = measures_of(stored)
    numbered = link_graph(site_of(stored))
    graph: nx.DiGraph[str] = nx.DiGraph()
    urls = {}
    for number, url, outcome, _, status, _, title, *_ in stored.rows():
        if number in numbered:
            urls[number] = url
            found = measures[number]
            facts = {"outcome": outcome or Outcome.SKIPPED.value, "status": status, "title": title}
            facts |= found._asdict()
            facts |= {"dead_end": bool(found.dead_end), "no_way_back": bool(found.no_way_back)}
            graph.add_node(url, **{name: fact for name, fact in facts.items() if fact is not None})
    graph.add_edges_from((urls[source], urls[target]) for source, target in numbered.edges)
    return graph


def _write_graph(request: ExportRequest) -> None:
    import networkx as nx

    graph = graph_of(request.stored_map())
    with request.output.open() as file:
        write = nx.write_gexf if request.output.format == "gexf" else nx.write_graphml
        write(graph, file)


EXPORTS = {
    "pages": table(
        "every URL of a site, with its place in the link graph",
        (*Visit.columns, "depth", "inlinks", "outlinks", "pagerank", "rendered"),
        lambda request: _pages(request.stored_map()),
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
