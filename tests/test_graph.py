import struct
from itertools import pairwise, permutations, product
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from webweft.analysis import structure
from webweft.analysis.graph import NO_DEPTH, Url, link_graph, measure, pagerank


def test_pagerank_of_a_published_example():
    # Langville and Meyer, "Google's PageRank and Beyond", chapter 4.
    links = {1: [2, 3], 2: [], 3: [1, 2, 5], 4: [5, 6], 5: [4, 6], 6: [4]}
    expected = [0.03721, 0.05396, 0.04151, 0.3751, 0.206, 0.2862]
    matrix = csr_array([[end in ends for end in links] for ends in links.values()])
    ranks = pagerank(matrix, np.ones(6, bool), damping=0.9)
    assert ranks.tolist() == pytest.approx(expected, abs=5e-5)


def page_row(number, links):
    return Url(number, links=struct.pack(f"<{len(links)}I", *links))


@st.composite
def sites(draw):
    urls = list(range(1, draw(st.integers(1, 12)) + 1))
    anywhere = st.sampled_from([*urls, 99])
    site = SimpleNamespace(urls=urls, links={}, redirects={})
    for url in urls:
        kind = draw(st.sampled_from(["page", "page", "page", "redirect", "broken"]))
        if kind == "page" or url == 1:
            site.links[url] = draw(st.lists(anywhere, max_size=5))
        elif kind == "redirect":
            site.redirects[url] = draw(anywhere)
    return site


@given(sites())
def test_measures_equal_a_slow_twin(site):
    def lands(url):
        for _ in site.urls:
            url = site.redirects.get(url, url)
        return url if url in site.urls and url not in site.redirects else None

    edges = {(page, lands(end)) for page, ends in site.links.items() for end in ends}
    edges = {(page, end) for page, end in edges if end not in (page, None)}
    pages = nx.DiGraph([edge for edge in edges if edge[1] in site.links])
    pages.add_nodes_from(site.links)
    clicks = nx.DiGraph()
    clicks.add_node(1)
    clicks.add_edges_from(((p, end) for p, ends in site.links.items() for end in ends), weight=1)
    clicks.add_edges_from(site.redirects.items(), weight=0)
    depths = nx.single_source_dijkstra_path_length(clicks, 1)
    ranks = nx.pagerank(pages, tol=1e-12, max_iter=1000)

    rows = [
        page_row(url, site.links[url])
        if url in site.links
        else Url(url, site.redirects.get(url, 0))
        for url in site.urls
    ]
    columns = measure(link_graph(rows))
    assert columns["url"].tolist() == site.urls
    for node, url in enumerate(site.urls):
        found = SimpleNamespace(**{name: column[node] for name, column in columns.items()})
        assert found.depth == depths.get(url, NO_DEPTH)
        assert found.inlinks == sum(end == url for _, end in edges)
        assert found.outlinks == sum(page == url for page, _ in edges)
        assert found.pagerank == pytest.approx(ranks.get(url, 0), abs=1e-8)
        assert found.dead_end == (url in pages and not pages.out_degree(url))
        assert found.no_way_back == (url in pages and not nx.has_path(pages, url, 1))


def test_a_copy_of_the_start_page_is_a_way_back():
    rows = [page_row(1, [2, 3]), page_row(2, [2, 3]), page_row(3, [2])]
    assert measure(link_graph(rows))["no_way_back"].any()
    assert not measure(link_graph(rows, like_home=[2]))["no_way_back"].any()


@pytest.mark.parametrize(
    ("rows", "has_start", "depths"),
    [
        ([], True, []),
        ([Url(1)], True, [0]),
        ([Url(1, redirect_to=1)], True, [0]),
        ([Url(1, redirect_to=99), page_row(2, [1])], True, [0, NO_DEPTH]),
        ([Url(7, redirect_to=2), page_row(2, [3]), Url(3)], True, [0, 0, 1]),
        ([page_row(1, [2]), page_row(2, [])], False, [NO_DEPTH, NO_DEPTH]),
    ],
)
def test_depths_when_the_start_is_no_page(rows, has_start, depths):
    assert measure(link_graph(rows, has_start))["depth"].tolist() == depths


@st.composite
def graphs(draw):
    nodes = range(draw(st.integers(1, 9)))
    graph = nx.empty_graph(nodes, nx.DiGraph)
    edges = draw(st.lists(st.tuples(st.sampled_from(nodes), st.sampled_from(nodes)), max_size=20))
    graph.add_edges_from((source, target) for source, target in edges if source != target)
    return graph


@given(graphs())
def test_a_page_dominates_those_that_are_cut_off_without_it(graph):
    reached = nx.descendants(graph, 0)
    expected = {0: len(reached)}
    for page in reached:
        without_it = nx.descendants(graph.subgraph(graph.nodes - {page}), 0)
        expected[page] = len(reached - without_it - {page})
    assert structure.dominated_counts(graph, 0) == expected


@given(graphs())
def test_betweenness_is_a_share_of_all_the_shortest_paths(graph):
    expected = dict.fromkeys(graph, 0)
    pairs_of_others = (len(graph) - 1) * (len(graph) - 2)
    for source, target in permutations(graph, 2):
        if nx.has_path(graph, source, target):
            paths = list(nx.all_shortest_paths(graph, source, target))
            for path in paths:
                for page in path[1:-1]:
                    expected[page] += 1 / len(paths) / pairs_of_others
    assert structure.betweenness(graph) == pytest.approx(expected)


def test_sampled_betweenness_is_repeatable_and_near_the_exact(monkeypatch):
    graph = nx.barbell_graph(40, 1).to_directed()
    exact = structure.betweenness(graph)
    monkeypatch.setattr(structure, "BETWEENNESS_STEPS", 100_000)
    sampled = structure.betweenness(graph)
    assert sampled == structure.betweenness(graph)
    assert sampled != exact
    assert sampled == pytest.approx(exact, abs=0.05)


def test_betweenness_is_left_out_where_the_paths_are_too_many_to_count(monkeypatch):
    monkeypatch.setattr(structure, "BETWEENNESS_STEPS", 500_000)
    levels = [(2 * level, 2 * level + 1) for level in range(2000)]
    graph = nx.DiGraph()
    for upper, lower in pairwise(levels):
        graph.add_edges_from(product(upper, lower))
    shares = structure.betweenness(graph)
    assert len(shares) < len(graph)
    assert all(0 <= share <= 1 for share in shares.values())


def test_communities_are_the_sections_in_spite_of_a_menu():
    sections = [range(5), range(5, 13), range(13, 19)]
    graph = nx.DiGraph()
    for section in sections:
        graph.add_edges_from(permutations(section, 2))
    graph.add_edges_from((page, first) for page in range(19) for first in (0, 5, 13))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    graph.add_node(19)
    found = structure.communities(graph)
    assert [found[page] for page in range(20)] == [3] * 5 + [1] * 8 + [2] * 6 + [4]


def test_communities_are_found_where_two_are_equally_good():
    # With exact ties, networkx 3.6 never ends on this graph.
    graph = nx.empty_graph(11, nx.DiGraph)
    for page, others in {0: [9], 1: [2, 4, 6], 2: [8], 3: [7], 4: [5, 6, 9], 8: [9, 10]}.items():
        for other in others:
            graph.add_edges_from([(page, other), (other, page)])
    graph.add_edges_from([(9, 10), (10, 9)])
    found = structure.communities(graph)
    assert found[3] == found[7] != found[0]
