import pytest

from tests.shares.collecting import collect
from tests.support.networks import Mastodon
from tests.support.server import drip, redirect, slow, status, text
from webweft.crawlers.shares.expansion import is_same_page

STORY = "/articles/the-story"


def test_one_article_is_one_link_and_the_rest_stay_as_they_are(cli, serve):
    unnamed = serve({"*": "<p>private"})
    news = serve({STORY: drip(), "/articles/moved": redirect(STORY, 301)})
    story = news.url + STORY
    short = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /shy"),
            "/a": redirect(f"{story}?utm_source=a", 301),
            "/b": redirect("/a"),
            "/c": redirect(f"{news.url}/articles/moved"),
            "/get": lambda request: status(405) if request.method == "HEAD" else redirect(story),
            "/shy": redirect(story),
            "/loop": redirect("/pool"),
            "/pool": redirect("/loop"),
            "/gone": status(404),
            "/wall": redirect("/account?next=/wall"),
            "/file": redirect("file:///dev/null"),
            "/bad": redirect("http://[oops"),
            "/inside": redirect(f"{unnamed.url}/x"),
        }
    )
    merged = [*(short.url + path for path in ("/a", "/b", "/c", "/get")), f"{story}#top"]
    kept = [short.url + p for p in ("/shy", "/loop", "/gone", "/wall", "/file", "/bad", "/inside")]
    kept.append(f"{unnamed.url}/y")
    mastodon = Mastodon(serve, [(f"u{n:02}", link) for n, link in enumerate(merged + kept)])
    env = {"WEBWEFT_PRIVATE_HOSTS": f"{short.host},{news.host}"}
    rows = sorted(collect(cli, mastodon, env=env).rows, key=lambda row: row["user"])
    assert [row["link"] for row in rows] == [story] * len(merged) + kept
    assert not unnamed.seen
    assert {seen.method for seen in news.seen if seen.path != "/robots.txt"} == {"HEAD"}

    asked = short.hits["/b"]
    mastodon.post([("late", f"{short.url}/b"), ("direct", f"{news.url}/articles/moved")])
    assert [row["link"] for row in collect(cli, mastodon, env=env).rows[-2:]] == [story] * 2
    assert short.hits["/b"] == asked


def test_links_are_expanded_side_by_side(cli, serve):
    short = serve({"/robots.txt": status(404), STORY: "", "*": slow(0.5, redirect(STORY))})
    mastodon = Mastodon(serve, [(f"u{n}", f"{short.url}/{n}") for n in range(80)])
    result = collect(cli, mastodon, env={"WEBWEFT_PRIVATE_HOSTS": short.host})
    assert {row["link"] for row in result.rows} == {short.url + STORY}
    assert 4 < short.most_active <= 32


def test_a_link_that_failed_is_tried_in_the_next_run_and_then_merged(cli, serve):
    short = serve({"/a": status(500), STORY: ""})
    mastodon = Mastodon(serve, [("ann", f"{short.url}/a"), ("bob", short.url + STORY)])
    env = {"WEBWEFT_PRIVATE_HOSTS": short.host}
    assert "too little evidence" in collect(cli, mastodon, "-s", "RETRY_TIMES=0", env=env).err
    short.pages["/a"] = redirect(STORY)
    result = collect(cli, mastodon, env=env)
    assert {row["link"] for row in result.rows} == {short.url + STORY}
    assert [row["id"] for row in cli.export("ranks") if row["kind"] == "link"] == [
        short.url + STORY
    ]


@pytest.mark.parametrize(
    ("url", "code", "target", "same"),
    [
        ("https://s.test/x1", 302, "https://a.test/", True),
        ("https://s.test/x1", 301, "https://a.test/docs/auth/", True),
        ("http://a.test/2020/05/story", 301, "https://www.a.test/2020/05/story", True),
        ("https://a.test/2020/05/story", 302, "https://a.test/regional/edition", False),
        ("https://a.test/2020/05/story", 301, "https://a.test/", False),
        ("https://a.test/ann", 302, "https://a.test/login", False),
        ("https://a.test/ann", 302, "https://consent.a.test/m", False),
        ("https://a.test/ann", 301, "https://b.test/go?to=https%3A%2F%2Fa.test%2Fann&x=1", False),
    ],
)
def test_a_gate_is_not_taken_for_the_page(url, code, target, same):
    assert is_same_page(url, code, target) == same
