import struct
from types import SimpleNamespace
from unittest.mock import patch

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from webweft.analysis import adjacency
from webweft.analysis.adjacency import Adjacency
from webweft.analysis.graph import Site, Url, measure, pagerank


def test_pagerank_of_a_published_example():
    # Langville and Meyer, "Google's PageRank and Beyond", chapter 4.
    links = {1: [2, 3], 2: [], 3: [1, 2, 5], 4: [5, 6], 5: [4, 6], 6: [4]}
    expected = [0.03721, 0.05396, 0.04151, 0.3751, 0.206, 0.2862]
    edges = [(page - 1, end - 1) for page, ends in links.items() for end in ends]
    ranks = pagerank(Adjacency.of(6, *zip(*edges, strict=True)), damping=0.9)
    assert ranks.tolist() == pytest.approx(expected, abs=5e-5)


def page_row(number, links, title=None):
    return Url(number, links=struct.pack(f"<{len(links)}I", *links), title=title)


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


@given(sites(), st.sampled_from([1, 4, 1000]))
def test_measures_equal_a_slow_twin(site, at_once):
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
        page_row(url, site.links[url], str(url))
        if url in site.links
        else Url(url, site.redirects.get(url, 0))
        for url in site.urls
    ]
    with patch.object(adjacency, "AT_ONCE", at_once):
        measures = measure(Site(rows))
    assert list(measures) == site.urls
    for url, found in measures.items():
        assert found.depth == depths.get(url)
        assert found.inlinks == sum(end == url for _, end in edges)
        assert found.outlinks == sum(page == url for page, _ in edges)
        assert found.pagerank == pytest.approx(ranks.get(url, 0), abs=1e-8)
        assert found.dead_end == (url in pages and not pages.out_degree(url))
        assert found.no_way_back == (url in pages and not nx.has_path(pages, url, 1))


def test_a_copy_of_the_start_page_is_a_way_back():
    site = Site([page_row(1, [2, 3], "Home"), page_row(2, [2, 3], "Home"), page_row(3, [2])])
    assert not any(found.no_way_back for found in measure(site).values())
