"""The tables and the graph of a site map."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from webweft.pipelines.content import Traits
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import NOT_FETCHED, PAGE_COLUMNS, Outcome, Visit
from webweft.pipelines.store.database import read_extra
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.store.sitemap.measures import measures_of, site_of
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    import networkx as nx


def _pages(stored: StoredMap, extracted: list[str]) -> Iterator[tuple[Any, ...]]:
    measures, site = measures_of(stored), MapContents(stored.store, stored.run)
    scripts = site.scripts
    for number, url, outcome, detail, *rest, extra in stored.rows("extra"):
        if outcome is None:
            outcome, detail = Outcome.SKIPPED.value, NOT_FETCHED
        found, rendered = measures[number], number in scripts and scripts[number]["has_run"]
        rank = float(f"{found.pagerank:.8g}")
        graph = found.depth, found.inlinks, found.outlinks, rank, rendered
        own = map((read_extra(extra) or {}).get, extracted)
        yield url, outcome, detail, *rest, *graph, *_for_search(site, site.rows[number]), *own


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

    measures = measures_of(stored)
    site = site_of(stored)
    numbered = set(site.urls[~site.is_redirect].tolist())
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
    for ends in site.links.edges():
        sources, targets = (map(urls.__getitem__, site.urls[each].tolist()) for each in ends)
        graph.add_edges_from(zip(sources, targets, strict=True))
    return graph


def _write_graph(request: ExportRequest) -> None:
    import networkx as nx

    graph = graph_of(request.stored_map())
    with request.output.open() as file:
        write = nx.write_gexf if request.output.format == "gexf" else nx.write_graphml
        write(graph, file)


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
