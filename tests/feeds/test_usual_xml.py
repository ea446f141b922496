"""The quick reader of well-formed feeds gives what feedparser gives."""

import random
from contextlib import suppress
from html import escape

from tests.support import needs
from webweft.crawlers.parsing.feeds import xml_feed
from webweft.crawlers.parsing.feeds.document import NotAFeed
from webweft.crawlers.parsing.feeds.reader import read_feed
from webweft.crawlers.parsing.feeds.usual_xml import Unusual, read_usual

NAMESPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/"'
    ' xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:x="urn:other"'
    ' xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    ' xmlns:atom="http://www.w3.org/2005/Atom"'
)
ELEMENTS = {
    "title link guid id description summary content content:encoded": 8,
    "pubDate published updated dc:date category dc:subject author dc:creator enclosure": 4,
    "atom:link itunes:author itunes:summary itunes:keywords media:description media:content": 2,
    "source ttl x:y comments media:title media:group rights itunes:image dc:title language": 1,
    "date image name contributor itunes:owner media:keywords tags created body": 0.1,
}
WEIGHTS = {name: weight for names, weight in ELEMENTS.items() for name in names.split()}
TEXTS = [
    *("", " plain ", "two\nlines", "a, b", "60", "Ã©tÃ©", "\x93é\x94", "東京", "Q&A", "&amp;lt;"),
    *("<p>It <a href='in'>links</a></p>", "<b>bold</b> <odd>", "/a?b=1&amp;c=2&d;", "a.html"),
    *(
        "http:///x.test/a",
        "https://x.test/é",
        "tag:x,2026:1",
        "ann@x.test (Ann)",
        "Bo <b@x.museum>",
    ),
    *("Tue, 01 Dec 2026 10:00:00 EST", "2026-12-01T10:00:00.5+01:00", "2026-13", "1 déc. 2026"),
]
ATTRIBUTES = [
    *('type="html"', 'type="TEXT"', 'href="/h"', 'href="http://h.test/" rel="related"', 'href=""'),
    *('rel="enclosure" href="e.mp3" length="5"', 'rel="self" href="/s"', 'isPermaLink="false"'),
    *('term="t"', 'label="L" scheme="s"', 'domain="d"', 'src="/src"', 'xml:base="/base/"'),
    *('xml:lang="de"', 'x:count="1"', 'url="/u.mp3" type="audio/mpeg"'),
]


def reads_alike(body, monkeypatch):
    """Whether the quick reader took it. It must not differ."""
    taken = []

    def reading(reader):
        monkeypatch.setattr(xml_feed, "read_usual", reader)
        with suppress(NotAFeed):
            return read_feed(body, "http://site.test/blog/feed")

    def decline(*_):
        raise Unusual

    assert reading(lambda *given: taken.append(read_usual(*given)) or taken[0]) == reading(
        decline
    ), body
    return bool(taken)


def random_feed(rng):
    def element(name):
        inside = escape(rng.choice(TEXTS))
        if name == "author" and rng.random() < 0.6:
            inside = " ".join(map(element, rng.sample(["name", "email", "uri"], rng.randint(1, 3))))
        elif name in ("media:group", "media:content", "x:y"):
            inside = element(
                rng.choice(["media:description", "media:title", "x:z", "media:thumbnail"])
            )
        elif rng.random() < 0.1:
            inside = f"<![CDATA[{rng.choice(TEXTS)}]]><!-- note -->{inside}"
        return f"<{name} {rng.choice(ATTRIBUTES) * (rng.random() < 0.3)}>{inside}</{name}>"

    def elements(most):
        names = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=rng.randint(0, most))
        return "\n".join(map(element, names))

    tag = rng.choice(["item", "entry"])
    inside = elements(4) + "".join(f"<{tag}>{elements(8)}</{tag}>" for _ in range(2)) + elements(1)
    base = rng.choice(["", "", 'xml:base="http://base.test/a/"'])
    if tag == "item":
        return f"<rss {NAMESPACES} {base}><channel>{inside}</channel></rss>".encode()
    return f'<feed xmlns="http://www.w3.org/2005/Atom" {NAMESPACES} {base}>{inside}</feed>'.encode()


def test_random_feeds(monkeypatch):
    rng = random.Random(3)
    assert sum(reads_alike(random_feed(rng), monkeypatch) for _ in range(600)) > 200


def test_real_feeds(monkeypatch):
    paths = list(needs.data("feed-samples").rglob("*.xml"))
    assert sum(reads_alike(path.read_bytes(), monkeypatch) for path in paths) > len(paths) / 2
