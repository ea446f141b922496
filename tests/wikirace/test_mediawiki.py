"""Races on a real MediaWiki."""

from functools import partial
from itertools import pairwise
from urllib.parse import unquote

import pytest

from tests.support import mediawiki, needs

pytestmark = pytest.mark.xdist_group("mediawiki")  # One worker builds the wiki, once.
modes = pytest.mark.parametrize("mode", ["auto", "html"])


@pytest.fixture(scope="module")
def wiki():
    needs.program("php", "php-cli")
    needs.folder(mediawiki.MEDIAWIKI, "mediawiki")
    with mediawiki.mediawiki(mediawiki.wikitext_pages(needs.data("wikispeedia"))) as wiki:
        wiki.links = mediawiki.link_graph(needs.data("wikispeedia"))
        yield wiki


@pytest.fixture
def go(race, wiki):
    wiki.take_requests()
    return partial(race, site=wiki.url)


def titles(row):
    return [unquote(page).rpartition("/wiki/")[2].replace("_", " ") for page in row["path"]]


def assert_real(wiki, row, start, end):
    path = titles(row)
    assert (path[0], path[-1], row["hops"]) == (start, end, len(path) - 1)
    assert all(target in wiki.links[source] for source, target in pairwise(path))


@modes
@pytest.mark.parametrize(
    ("start", "end"), [("Lion", "Albert Einstein"), ("Lightning rod", "Brazil")]
)
def test_easy_pairs(go, wiki, mode, start, end):
    result = go(start, end, mode=mode)
    [row] = result.paths
    assert_real(wiki, row, start, end)
    seen = wiki.take_requests()
    assert len(seen) == len(set(seen))
    assert all(page in result.out for page in row["path"])
    if mode == "auto":
        assert row["requests"] == len(seen) <= 4
    else:
        assert not any(path.startswith("/w/") for path in seen)


def test_the_fewest_hops_and_several_paths(go, wiki):
    for start, end, hops in mediawiki.pairs(needs.data("wikispeedia"))[:3]:
        rows = go(start, end, shortest="true", paths=2).paths
        assert {row["hops"] for row in rows} == {hops}
        for row in rows:
            assert_real(wiki, row, start, end)
    assert len({tuple(row["path"]) for row in go("Lion", "Zebra", paths=5).paths}) == 5


@modes
def test_the_end_is_a_redirect_and_the_start_is_in_lower_case(go, mode):
    [row] = go("united states", "WWII", mode=mode).paths
    assert titles(row) == ["United States", "World War II"]


@modes
def test_the_only_way_in_is_through_a_redirect(go, mode):
    result = go("Fixture start", "Fixture hidden", mode=mode)
    [row] = result.paths
    assert titles(row) == ["Fixture start", "Fixture hidden"]
    assert row["via"][0] in ("Fixture alias", "Fixture section", "Fixture double")
    assert f'linked as "{row["via"][0]}"' in result.out


@modes
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("Fixture start", "Fixture talk only"),
        ("Fixture choices", "Fixture portal only"),
        ("Fixture to noted", "Fixture in a note"),
    ],
)
def test_only_the_links_of_articles_count(go, mode, start, end):
    assert "there is no path" in go(start, end, mode=mode, exclude="Zebra", expect=1).err


def test_a_pasted_page_names_the_site_and_a_late_exclusion_is_resolved_too(race, wiki):
    others = [word for n in range(50) for word in ("-a", f"exclude=Page {n}")]
    words = [*others, "-a", "exclude=Fixture alias"]
    race("Fixture start", "Zebra", *words, site=f"{wiki.url}/wiki/Main_Page", expect=1)


def test_nothing_links_to_the_end(go, wiki):
    go("United States", "Fixture island", expect=1)
    assert len(wiki.take_requests()) == 1


@modes
def test_pasted_urls_and_odd_titles(race, wiki, mode):
    start = f"{wiki.url}/w/index.php?title=Fixture_choices#Top"
    result = race(start, "/wiki/Fixture_%26_%28friends%29%3F#Part", mode=mode)
    assert titles(result.paths[0]) == [
        "Fixture choices",
        "Fixture: a story",
        "Fixture & (friends)?",
    ]
    if mode == "auto":
        assert "Fixture choices is a disambiguation page" in result.err


@modes
def test_no_such_page(go, mode):
    assert go("Zebra", "Albert Einstien", mode=mode, expect=2).is_one_line_error(
        2, "'Albert Einstein'"
    )
    assert go("Talk:Fixture start", "Zebra", mode=mode, expect=2).is_one_line_error(
        2, "not an article"
    )


@pytest.mark.parametrize(
    "title", ["Zebra|Lion", "Fixture broken", "Fixture loop A", "wikipedia:Zebra"]
)
def test_titles_that_name_no_page(go, title):
    assert go("Zebra", title, expect=2).is_one_line_error(2, "no page")


def test_exclude_takes_a_redirect_for_its_target_and_prefixes(go, wiki):
    words = ["-a", "exclude=USA", "-a", "exclude=/wiki/E", "-a", "exclude=g*"]
    rows = go("Canada", "Mexico", *words, paths=30).paths
    between = {title for row in rows for title in row["path"][1:-1]}
    assert len(between) > 20
    assert not any(title == "United States" or title[0] in "EG" for title in between)


def test_a_long_batch_of_non_latin_titles(go, wiki):
    assert go("Начало", "Конец").paths[0]["hops"] == 4
    assert max(map(len, wiki.take_requests())) < 2100


@modes
def test_giving_up_is_not_no_path(go, wiki, mode):
    budget = 2 if mode == "auto" else 8
    result = go(
        "Ku Klux Klan", "Jiaogulan", mode=mode, max_requests=budget, shortest="true", expect=3
    )
    assert "gave up" in result.err
    assert len(wiki.take_requests()) == budget
    assert result.paths == []


def test_a_race_is_a_run_and_imports_nothing_heavy(go, cli):
    imported = go("Zebra", "zebra", env={"PYTHONPROFILEIMPORTTIME": "1"}).err.split()
    assert "webweft.crawlers.runtime.spider" in imported
    assert {"numpy", "pandas", "scipy", "networkx", "numba"}.isdisjoint(imported)
    assert [(row["path"], row["hops"]) for row in cli.export("paths")] == [("Zebra", "0")]
    assert "wikirace" in cli("runs").out
