"""Workers read pages and sitemaps as one machine does."""

import threading

from tests.feeds.test_sources import sitemap
from tests.feeds.test_web_pages import PRICES, each, page, post, title
from tests.support.cli import wait_until
from tests.support.cluster import Worker
from tests.support.feeds import Follower


def test_sources_with_no_feed_are_shared_among_the_nodes(cli, redis, serve):
    gate = threading.Event()
    count = 2

    def reply(request):
        gate.wait(60)
        numbers = range(count, 0, -1)
        return {
            "list": page(each(post, numbers)),
            "page": PRICES.replace("25", str(count)),
            "urls": sitemap(*((f"http://a.test/{n}", "") for n in numbers)),
        }.get(request.path[1:5], "")

    site = serve({"*": reply})
    paths = [f"/{kind}{n}" for kind in ("list", "page", "urls") for n in range(4)]
    follower = Follower(cli, *(site.url + path for path in paths))
    Worker(cli).wait_for("Waiting")
    for count in (2, 3):  # noqa: B007
        gate.clear()
        before = follower.count()
        coordinator = follower.start(once=True, force=True, concurrency=2)
        wait_until(lambda: redis.nodes() == 2)
        gate.set()
        assert cli.finish(coordinator).status == 0
    titles = sorted((entry["title"] or "").split(":")[0] for entry in follower.entries()[before:])
    assert titles == [""] * 4 + ["Changed"] * 4 + [title(3)] * 4
