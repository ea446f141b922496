import pytest

from tests.shares.collecting import article, articles, collect, links
from tests.support.networks import Bluesky, Mastodon, X
from webweft.pipelines.spear.recommendations import is_share
from webweft.pipelines.spear.sites import team_of

ENTRY = "https://blog.gazette.co.uk/2026/story"
NO_SHARES = [
    "https://bsky.app/search?q=%23python",
    "https://bsky.app/hashtag/python",
    "https://far.test/tags/python",
    "https://bsky.app/profile/did:plc:a",
    "https://bsky.app/profile/a.test/post/3k",
    "https://x.com/ann",
    "https://bsky.brid.gy/r/https://bsky.app/profile/a.test",
    "https://twitter.com/ann/status/1?s=20",
    "https://far.test/@ann",
    "https://far.test/@ann@b.test/113000000000000000",
    "https://far.test/users/ann",
    "https://far.test/users/ann/statuses/113000000000000000",
    "https://far.test/search?tag=python",
    "https://far.test/@ann/statuses/01HZX3V9Q8K2M4N6P8R0T2V4W6",
    "https://far.test/notes/9x4k2m1abc",
    "https://www.instagram.com/explore/tags/python/",
    "https://www.linkedin.com/in/ann/",
    "https://cdn.test/a/photo.JPG?w=600",
    "https://media.tenor.com/abc/x",
    "https://pbs.twimg.com/media/A",
    "https://www.facebook.com/sharer/sharer.php?u=x",
    "https://reddit.com/submit?url=https%3A%2F%2Fs.test",
    "https://pinterest.com/pin/create/button/?url=https://s.test",
    "https://www.addtoany.com/share",
]
SHARES = [
    "https://other.co.uk/",
    "https://medium.com/@bob/a-story-1f3",
    "https://github.com/psf/requests/tags",
    "https://numpy.org/user/quickstart",
    "https://www.w3schools.com/tags/tag_a.asp",
    "https://a.test/paper.pdf",
    "https://a.test/notes/architecture",
    "https://a.test/blog/share-nothing?from=https://b.test",
    "https://www.youtube.com/watch?v=1",
    "https://a.test/post?ref=blog.gazette.co.uk",
    "https://netflix.com/a",
    "https://github.com/a/b/issues/1",
    "https://a.test/@ann/2026",
    "https://a.test/on-png.html",
]


@pytest.mark.parametrize("source", ["feeds", "mastodon", "bluesky", "x"])
def test_one_rule_holds_for_every_source(source):
    assert [
        url for url in NO_SHARES + SHARES if is_share("ann@a.org", url, source, ENTRY)
    ] == SHARES


@pytest.mark.parametrize(
    ("post", "link", "expected"),
    [
        (ENTRY, "http://www.gazette.co.uk/", False),
        (ENTRY, "https://new.test/go?p=https%3A%2F%2Fblog.gazette.co.uk%2F2026%2Fstory", False),
        ("https://ann.substack.com/p/1", "https://bob.substack.com/p/2", True),
        ("https://ann.github.io/1", "https://bob.github.io/2", True),
        ("https://medium.com/@ann/1", "https://medium.com/@bob/story", True),
        ("https://medium.com/@ann/1", "https://medium.com/@ann/story", False),
        ("https://uni.edu/~ann/1", "https://uni.edu/", False),
    ],
)
def test_a_site_cannot_recommend_itself(post, link, expected):
    assert is_share("Ann (host)", link, "feeds", post) == expected


def test_an_account_that_is_named_for_a_site_is_that_site_on_both_sides_of_a_bridge():
    twins = ("gazette.org", "bluesky", ""), ("gazette.org@bsky.brid.gy", "mastodon", "")
    for user, source, post in twins:
        assert not is_share(user, "https://www.gazette.org/story", source, post)
    assert team_of(*twins[0]) == team_of(*twins[1])
    assert team_of("ann@a.org", "mastodon", "") != team_of("bob@a.org", "mastodon", "")


@pytest.mark.parametrize("kind", [Mastodon, Bluesky, X])
def test_what_is_no_share_is_not_collected(cli, serve, kind):
    network = kind(serve, [("ann", *NO_SHARES, article(1))])
    assert links(collect(cli, network, expand="none").rows) == articles([1])


def test_a_mastodon_card_is_a_share_only_if_it_is_no_hashtag_mention_or_quote(cli, serve):
    mastodon = Mastodon(serve, [("ann",)] * 5 + [("ann", article(5))])
    tagged, odd, quoting, bridged, plain, boost = mastodon.records
    tagged["card"] = {"url": f"{mastodon.url}/tags/python"}
    odd |= {"content": f'<a href="{article(1)}">#python</a>', "card": {"url": article(1)}}
    quoting |= {"quote": {"quoted_status": {"url": article(2)}}, "card": {"url": article(2)}}
    bridged["card"] = {"url": "https://bsky.app/search?q=%23python"}
    plain["card"] = {"url": article(4)}
    boost["reblog"] = dict(boost)
    assert links(collect(cli, mastodon, expand="none").rows) == articles([4])
