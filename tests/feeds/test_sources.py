"""Following sources that have no feed, and fetching the full text of short entries."""

import gzip
import json
import threading

from tests.feeds.test_web_pages import PRICES, TERMS, each, page, post, title
from tests.support.cli import wait_until
from tests.support.feeds import Follower, item, rss
from tests.support.products import Prose
from tests.support.server import Reply, redirect, status, text

LOGIN = "<title>Log in</title><form><input name=user><input type=password></form>"
WALLS = {
    "error": page("<p>Something went wrong.", "Sorry"),
    "login": redirect("/login"),
    "consent": "<h1>Before you continue</h1><p>We use cookies.<button>Accept all</button>",
    "check": "<title>Just a moment...</title><p>Checking your browser",
    "redesign": page("<p>Welcome to our new home.", "Home"),
}


def sitemap(*entries, root="urlset"):
    tag = "url" if root == "urlset" else "sitemap"
    body = "".join(f"<{tag}><loc>{url}</loc>{rest}</{tag}>" for url, rest in entries)
    return Reply(f"<{root} xmlns:n='urn:news'>{body}</{root}>", type="application/xml")


def subscribe(cli, hook, query=""):
    rows = f"id,label_ids,query,send_to,warn_after\nann,all,{query},{hook.address('ann')},\n"
    (cli.folder / "people.csv").write_text(rows)
    return {"subscribers": "people.csv", "send": True}


def follow(cli, urls, selectors=()):
    rows = [f"{url},all," for url in urls] + [f"{url},all,{css}" for url, css in selectors]
    follower = Follower(cli)
    follower.subscribe("url,folder,selector", *rows)
    return follower


def sent(hook):
    return [entry for _, event in hook.to("ann") for entry in event["data"]["entries"]]


def test_each_kind_of_source_sends_only_what_is_new(cli, serve, hook):
    site = serve({"/robots.txt": text("User-agent: *\nDisallow: /private"), "/feed": rss("a")})
    advertises = "<link rel=alternate type=application/rss+xml href={}>".format
    news = "<n:news><n:title>Flood</n:title><n:publication_date>2026-03-04</n:publication_date>"

    def publish(numbers, price, lastmod, more):
        urls = [(f"http://a.test/{n}", f"<lastmod>{lastmod}</lastmod>") for n in numbers]
        zipped = gzip.compress(sitemap(("http://b.test/1", ""), *more).body.encode())
        site.pages |= {
            "/news": advertises("/hidden") + page(each(post, numbers)),
            "/blog": advertises("/feed")
            + page(f"<div id=prices>{PRICES}</div>".replace("25", price)),
            "/prices": lambda seen: PRICES.replace("25", price) + f"<p>Request {seen.nth}",
            "/urls.xml": sitemap(*urls),
            "/index.xml": sitemap(("/news.xml.gz", ""), ("/lost.xml", ""), root="sitemapindex"),
            "/news.xml.gz": Reply(zipped, type="application/gzip"),
            "/private": page(each(post, numbers)),
            "/private.xml": rss("private"),
        }

    paths = "/news", "/blog", "/prices", "/urls.xml", "/index.xml", "/private", "/private.xml"
    selectors = [(f"{site.url}/blog", "#prices"), (f"{site.url}/blog", "p[")]
    follower = follow(cli, [site.url + path for path in paths], selectors)
    sending = subscribe(cli, hook)
    publish((3, 2, 1), "25", "2026-03-01", [])
    follower.poll(**sending)
    assert "line 10: its selector 'p[' is not CSS" in follower.result.err
    publish((3, 2, 1), "25", "2026-03-02", [])
    assert follower.poll(**sending) == []
    assert not hook.calls

    publish((4, 3, 2, 1), "30", "2026-03-03", [("http://b.test/2", f"{news}</n:news>")])
    follower.poll(**sending)
    entries = {entry["feed"].removeprefix(site.url): entry for entry in sent(hook)}
    assert len(sent(hook)) == len(entries) == 5
    assert entries["/news"]["title"] == title(4)
    assert entries["/urls.xml"]["url"] == "http://a.test/4"
    assert entries["/index.xml"]["title"] == "Flood"
    assert entries["/index.xml"]["published"] == "2026-03-04T00:00:00Z"
    assert "-Team $25\n+Team $30" in entries["/prices"]["content"]
    assert entries["/blog"]["summary"] == "-Team $25 +Team $30"
    assert {path: (row["kind"], row["health"]) for path, row in follower.feeds().items()} == {
        "/news": ("list", "ok"),
        "/feed": ("feed", "ok"),
        "/prices": ("page", "ok"),
        "/urls.xml": ("sitemap", "ok"),
        "/index.xml": ("sitemap", "ok"),
        "/private": ("", "failing"),
        "/private.xml": ("feed", "ok"),
        "/blog": ("page", "ok"),
    }
    assert len(site.times("/private")) == 1  # Only its response could show that it is no feed.
    assert 'selector="#prices"' in cli("export", "feeds", "-O", "-:opml").out


def test_a_page_with_no_length_is_truncated_only_if_it_has_lost_its_end_tag(cli, serve):
    def publish(price, end):
        start = "<html>" + PRICES.replace("25", price)
        site.pages["/open"] = Reply(lambda: [start.encode()])
        site.pages["/closed"] = Reply(lambda: [(start + end).encode()])

    site = serve({})
    follower = follow(cli, [f"{site.url}/open", f"{site.url}/closed"])
    publish("25", "</html>")
    follower.poll()
    publish("30", "")
    assert len(follower.poll()) == 1
    assert follower.feeds()["/open"]["health"] == "ok"
    assert "/closed: it breaks off" in follower.result.err


def test_a_wall_or_an_error_shows_in_the_health_and_sends_nothing(cli, serve, hook):
    good = {"list": page(each(post)), "terms": page(TERMS, "Terms")}
    pages = {f"/{kind}/{wall}": html for kind, html in good.items() for wall in WALLS}
    site = serve({**pages, "/login": LOGIN})
    follower = follow(cli, [site.url + path for path in pages])
    sending = subscribe(cli, hook)
    follower.poll(**sending)
    site.pages |= {path: WALLS[path.rpartition("/")[2]] for path in pages}
    for _ in range(3):
        follower.poll(expect=3, **sending)
    rows = follower.feeds()
    assert {row["health"] for row in rows.values()} == {"failing"}
    assert rows["/list/login"]["detail"] == "it shows a login form (3 in a row)"
    site.pages |= pages
    assert follower.poll(**sending) == []
    assert {row["health"] for row in follower.feeds().values()} == {"ok"}
    assert not hook.calls


def test_a_page_that_scripts_fill_is_rendered_at_each_poll(cli, serve, browser):
    script = "fetch('/api').then(r => r.text()).then(html => app.innerHTML = html)"
    site = serve({"/": f"<div id=app></div><script>{script}</script>", "/api": each(post, (2, 1))})
    follower = Follower(cli, site.url)
    assert follower.poll() == [title(1), title(2)]
    site.pages["/api"] = each(post, (3, 2, 1))
    assert follower.poll() == [title(3)]


def article(name, more=""):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in Prose(name).paragraphs(5))
    return page(f"<article>{body}<p>It ends with a zeppelin, as all do.</p>{more}</article>", name)


def test_a_teaser_stays_unless_its_page_has_the_article(cli, serve):
    private = serve({"*": article("Private story")})
    other = serve({"/story": article("Elsewhere story")})
    release = threading.Event()
    paywall = '<script type=application/ld+json>{"isAccessibleForFree": false}</script>'
    site = serve(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /Forbidden"),
            "/Good": article("Good story"),
            "/Failing": status(404),
            "/Paywall": paywall + article("Paywall story"),
            "/Consent": WALLS["consent"],
            "/Unrelated": article("Quite another matter"),
            "/Forbidden": article("Forbidden story"),
            "/Private": redirect(private.url + "/story"),
            "/Elsewhere": redirect(other.url + "/story"),
            "/Slow": lambda _: release.wait(60) and "",
        }
    )
    names = [path[1:] for path in site.pages if "." not in path]
    teasers = [item(f"{name} story", link=f"{site.url}/{name}", text="Teaser") for name in names]
    whole = item("Whole", link=f"{site.url}/Whole", text="word " * 300)
    site.pages["/feed"] = rss(*teasers, whole)
    follower = Follower(cli, f"http://ann:pa55word@{site.host}/feed")
    follower.poll("-s", f"WEBWEFT_PRIVATE_HOSTS={other.host}", full_text=True, text_wait="8s")
    release.set()
    assert "full text for 2 of 9" in follower.result.err
    found = cli.export("entries", "--query", "zeppelin")
    assert sorted(row["title"] for row in found) == ["Elsewhere story", "Good story"]
    assert {row["summary"] for row in found} == {"Teaser"}
    assert len(follower.entries()) == 10
    assert private.seen + site.times("/Forbidden") + site.times("/Whole") == []
    assert not any("Authorization" in seen.headers for seen in other.seen)
    assert all("Authorization" in seen.headers for seen in site.seen if seen.path == "/Good")


def test_a_kill_while_texts_are_fetched_loses_and_doubles_no_alert_or_story(cli, serve, hook):
    site = serve({"/a": rss("old a"), "/b": rss("old b")})
    follower = Follower(cli, f"{site.url}/a", f"{site.url}/b")
    arguments = {**subscribe(cli, hook, "zeppelin"), "full_text": True}
    follower.poll(subscribers="people.csv")
    release = threading.Event()
    names = {"/a": ["Wire story"], "/b": ["Wire story", "Own story"]}
    for feed, titles in names.items():
        items = [item(t, guid=feed + t, link=f"{site.url}{feed}/{t[0]}") for t in titles]
        site.pages |= {feed: rss(*items), **{f"{feed}/{t[0]}": article(t) for t in titles}}
    site.pages["/b/O"] = lambda _: release.wait(60) and article("Own story")
    process = follower.start(force=True, **arguments)
    wait_until(lambda: hook.calls and site.times("/b/O"))
    wait_until(lambda: cli.export("subscribers")[0]["sent"] == "1")
    process.kill()
    process.wait()
    release.set()
    for _ in range(2):
        follower.poll(**arguments)
    assert sorted(hook.titles("ann")) == ["Own story", "Wire story"]
    first, copy = (entry for entry in follower.entries() if entry["title"] == "Wire story")
    assert copy["same_as"] == first["number"]
    assert len(follower.entries()) == 5
    assert "zeppelin" in json.dumps(sent(hook)[0]["matched"])
