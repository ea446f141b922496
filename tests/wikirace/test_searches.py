"""The state machines, against networkx, on random sites with redirects and short replies."""

from itertools import islice, pairwise
from unittest.mock import patch

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from webweft.analysis.wikirace import best_first
from webweft.analysis.wikirace.best_first import BestFirst
from webweft.analysis.wikirace.both_ends import BothEnds, QueryKind, QueryResult
from webweft.analysis.wikirace.graph import Goal, LinkGraph

goals = st.builds(Goal, st.integers(1, 4), st.booleans())


@st.composite
def sites(draw):
    pages = [f"page {n}" for n in range(draw(st.integers(2, 14)))]
    aliases = [f"alias {n}" for n in range(draw(st.integers(0, 5)))]
    anywhere = st.sampled_from([*pages, *aliases, "missing"])
    links = {page: draw(st.lists(anywhere, max_size=4, unique=True)) for page in pages}
    excluded = draw(st.sets(st.sampled_from(pages + aliases), max_size=2)) - {pages[0], pages[-1]}
    return links, {alias: draw(anywhere) for alias in aliases}, excluded, pages[0], pages[-1]


def chain(title, redirects):
    steps = []
    while title in redirects and (title, redirects[title]) not in steps:
        steps.append((title, redirects[title]))
        title = redirects[title]
    return steps, title


def check(paths, site, goal):
    links, redirects, excluded, start, end = site
    graph = nx.DiGraph(
        (page, chain(to, redirects)[1])
        for page in links
        for to in links[page]
        if excluded.isdisjoint(alias for alias, _ in chain(to, redirects)[0])
    )
    graph.add_nodes_from(links)
    graph.remove_nodes_from(excluded)
    if not nx.has_path(graph, start, end):
        assert paths == []
        return
    truth = list(islice(nx.shortest_simple_paths(graph, start, end), goal.paths))
    if goal.shortest:
        truth = [path for path in truth if len(path) == len(truth[0])]
        assert [path.hops for path in paths] == [len(path) - 1 for path in truth]
    assert len({tuple(path.pages) for path in paths}) == len(paths) == len(truth)
    for path in paths:
        assert (path.pages[0], path.pages[-1]) == (start, end)
        assert nx.is_simple_path(graph, path.pages)
        for (source, target), via in zip(pairwise(path.pages), path.via, strict=True):
            assert via in links[source]
            assert chain(via, redirects)[1] == target


def answer(query, links, redirects, cap):
    pages = []
    if query.kind is QueryKind.BACKLINKS:
        steps = [(alias, to) for alias, to in redirects.items() if to in query.pages]
        rows = [(page, to) for to in query.pages for page in links if to in links[page]]
    elif query.kind is QueryKind.LINKS:
        steps = [step for title in query.pages for step in chain(title, redirects)[0]]
        pages = sorted({chain(title, redirects)[1] for title in query.pages})
        rows = [(page, to) for page in pages for to in links.get(page, ())]
    else:
        [start] = query.pages  # It must be an article, or the next line fails.
        steps = [step for title in links[start] for step in chain(title, redirects)[0]]
        pages = sorted({chain(title, redirects)[1] for title in links[start]})
        # As in MediaWiki, a link does not show if a redirect leads to the same title.
        rows = [(start, to) for to in links[start] if to not in {end for _, end in steps}]
        rows += [(page, to) for page in pages for to in links.get(page, ()) if to in query.targets]
    first = query.cursor or 0
    cursor = first + cap if first + cap < len(rows) else None
    missing = [page for page in pages if page not in links and page not in redirects]
    return QueryResult(rows[first : first + cap], steps, missing, cursor)


def queries_made(links, cap):
    """Race from both ends, and return the search and how many queries it made."""
    search, asked = BothEnds("start", "end", Goal()), 0
    while query := search.next_query():
        search.learn(query, answer(query, links, {}, cap))
        asked += 1
    return search, asked


def pages_read(links):
    """Race best first, and return the search and the pages that it read."""
    search, read = BestFirst("start", "end", Goal(), dict.fromkeys(links["end"], "")), ["start"]
    for page in read:
        search.learn(page, dict.fromkeys(links.get(page, ()), ""))
        if following := search.next_page():
            read.append(following)
    return search, read


@given(sites(), goals, st.sampled_from([1, 2, 5, 500]))
@settings(max_examples=1000)
def test_both_ends(site, goal, cap):
    links, redirects, excluded, start, end = site
    search = BothEnds(start, end, goal, excluded.__contains__)
    for _ in range(1000):
        if (query := search.next_query()) is None:
            break
        search.learn(query, answer(query, links, redirects, cap))
    assert query is None
    check(search.paths, site, goal)


@patch.multiple(best_first, PAGES_BEFORE_SCOUTING=1, PAGES_PER_SCOUT=1)  # The sites are small.
@given(sites(), goals, st.integers(1, 3), st.randoms(use_true_random=False))
@settings(max_examples=1000)
def test_best_first(site, goal, at_once, rng):
    links, redirects, excluded, start, end = site
    search = BestFirst(start, end, goal, {to: to for to in links[end] if to not in excluded})
    in_flight, fetched = [start], [end]
    while in_flight:
        page = in_flight.pop(rng.randrange(len(in_flight)))
        fetched.append(page)
        if page in redirects and redirects[page] not in excluded:
            search.learn_redirect(page, redirects[page])
        else:
            search.learn(page, {to: to for to in links.get(page, ()) if to not in excluded})
        while len(in_flight) < at_once and (page := search.next_page()):
            in_flight.append(page)
    assert search.is_over()
    assert len(fetched) == len(set(fetched))
    check(search.paths, site, goal)


def test_a_hub_is_not_drained_while_there_is_anything_else_to_ask():
    links = {"start": ["a hub", "lane"], "a hub": [f"leaf {n}" for n in range(5000)]}
    links |= {"lane": ["bridge"], "bridge": ["gate"], "gate": ["far 7"]}
    links |= {f"far {n}": ["end"] for n in range(400)}
    links |= {leaf: [] for leaf in links["a hub"]}
    search, asked = queries_made(links, 100)
    assert search.paths[0].hops == 5
    assert asked < 12  # The hub alone holds 50 replies.


def test_a_link_that_comes_late_in_a_long_page_is_found_by_a_probe():
    links = {f"filler {n}": [] for n in range(100)}
    links |= {f"hub {n}": list(links) for n in range(10)}
    links |= {"start": ["near"], "near": [f"hub {n}" for n in range(10)]}
    links |= {f"far {n}": ["end"] for n in range(30)}
    links["hub 9"].append("far 7")
    search, asked = queries_made(links, 20)
    assert search.paths[0].pages == ["start", "near", "hub 9", "far 7", "end"]
    assert asked == 3


def test_a_sparse_wiki_is_not_read_one_page_at_a_time():
    links = {f"leaf {n}": [] for n in range(400)}
    links["start"] = list(links)
    links |= {f"far {n}": ["end"] for n in range(450)}
    search, asked = queries_made(links, 500)
    assert search.paths == []
    assert asked < 30


def test_a_page_that_links_back_to_the_end_shows_the_way_to_it():
    links = {"start": [*(f"a{n}" for n in range(200)), "gate"], "gate": ["twin"]}
    links |= {f"a{n}": ["start"] for n in range(200)}
    search, read = pages_read(links | {"end": ["twin"], "twin": ["gate", "end"]})
    assert search.paths[0].pages == ["start", "gate", "twin", "end"]
    assert read[12:] == ["twin", "gate"]


def test_scouting_takes_at_most_a_third_of_the_requests():
    links = {"start": [f"a{n}" for n in range(59)], "end": [f"z{n}" for n in range(500)]}
    links |= {page: ["start"] for page in links["start"] + links["end"]}
    search, read = pages_read(links)
    assert search.paths == []
    assert 60 < len(read) <= 90


def test_the_words_of_the_ends_links_are_a_hint():
    search = BestFirst("start", "end", Goal(), end_links={"p1": "вулканы Камчатки"})
    search.learn("start", {"p2": "рецепты", "p3": "реки Камчатки"})
    assert search.next_page() == "p3"


def test_navigation_counts_for_less_than_what_the_end_alone_links_to():
    search = BestFirst("start", "end", Goal(), end_links={"about": "", "kin": ""})
    search.learn("start", dict.fromkeys(["about", "one"], ""))
    search.learn("one", dict.fromkeys(["about", "two"], ""))
    search.learn("two", dict.fromkeys(["about", "kin", "other"], ""))
    assert [search.next_page() for _ in range(3)] == ["kin", "about", "other"]


@given(st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 2), max_size=30))
def test_every_path_comes_once_and_the_shortest_first(links):
    ours, theirs = LinkGraph(), nx.DiGraph(links)
    theirs.add_nodes_from("ag")
    for source, target in links:
        ours.add_link(source, target, target)
    paths = [path.pages for path in ours.paths("a", "g")]
    assert sorted(paths) == sorted(nx.all_simple_paths(theirs, "a", "g"))
    assert paths == sorted(paths, key=len)
