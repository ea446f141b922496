"""Damage in one entry of a sitemap changes no other entry."""

import random

import pytest

from tests.audit.pages import page, problems, urlset
from webweft.crawlers.parsing.xml_sitemaps import read_sitemap

SITE = "http://a.test"
DAMAGE = (
    *(b"\0", b"\x01", b"\x0b", b"\x1b[0m", b"\xff", b"\xe9", b"\xc3", b"\xed\xa0\x80"),
    *(b"\xef\xbf\xbe", b"&", b"&nbsp;", b"&nope;", b"&amp", b"&#0;", b"&#x1;", b"&#xD800;", b"&#;"),
    *(b"&#99999999;", b"&#xZ;", b"<", b">", b'"', b"'", b"</", b"<b>", b"</b>", b"<br>" * 300),
    *(b"<x:y>", b"<a href=x>", b'<a b="', b"<a b='1' b='2'>", b'<b xmlns="other">', b"<1>"),
    *(b"<![CDATA[", b"]]>", b"<![CDATA[]]", b"<!--", b"-->", b"<!-- a -- b -->", b"<?php", b"<!"),
    *(b"<!DOCTYPE html>", b'<?xml version="1.0"?>', b'<!ENTITY a "b">', b"<loc>", b"</loc>"),
    *(b"<url>", b"</url>", b"</urlset>", b"<urlset>", b"<item>", b"</item>", b"</channel>"),
    *(b"</rss>", b"<entry>", b"</entry>", b"</feed>", b"<title>", b"</sitemap>"),
)
# How a URL's end may be written, and what it means.
ENDINGS = {
    "o&apos;x": "o'x",
    "?a=1&amp;b=2": "?a=1&b=2",
    "caf\xe9": "caf%C3%A9",
    "&#65;&#x42;&quot;": "AB%22",
    "<![CDATA[?a=1&b=2&amp;c]]>": "?a=1&b=2&amp;c",
    "a<!-- note -->b": "ab",
}
FORMS = {
    "urlset": (
        '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:i="i">{}</urlset>',
        "<url><i:title>A &amp; B</i:title><loc>{}</loc><i:image><i:loc>/i</i:loc></i:image></url>",
    ),
    "prefixed": ('<s:urlset xmlns:s="s">{}</s:urlset>', "<s:url><s:loc>{}</s:loc></s:url>"),
    "index": ("<sitemapindex>{}</sitemapindex>", "<sitemap><loc>{}</loc></sitemap>"),
    "rss": (
        "<rss><channel><title>News</title>{}</channel></rss>",
        "<item><title><![CDATA[A <b>]]></title><link>{}</link></item>",
    ),
    "atom": ('<feed xmlns="a">{}</feed>', "<entry><title>A</title><link>{}</link></entry>"),
}


def damaged(entry, chance):
    """Insert rubbish up to three times, at times in place of some of the entry."""
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(entry) + 1)
        entry = entry[:at] + chance.choice(DAMAGE) + entry[at + chance.choice((0, 0, 1, 9, 99)) :]
    return entry


@pytest.mark.parametrize("form", FORMS)
def test_damage_in_one_entry_changes_no_other(form):
    chance = random.Random(form)
    document, entry = FORMS[form]
    head, tail = ('<?xml version="1.0" encoding="UTF-8"?>' + document).encode().split(b"{}")
    for _ in range(600):
        endings = chance.choices(list(ENDINGS), k=5)
        entries = [entry.format(f"{SITE}/{n}/{end}").encode() for n, end in enumerate(endings)]
        expected = [f"{SITE}/{n}/{ENDINGS[end]}" for n, end in enumerate(endings)]
        place = chance.randrange(5)
        entries[place] = damaged(entries[place], chance)
        body = head + chance.choice((b"", b"\n")).join(entries) + tail
        urls = read_sitemap(body, f"{SITE}/sitemap.xml", 10_000).urls
        before, after = expected[:place], expected[place + 1 :]
        assert (urls[:place], urls[len(urls) - len(after) :]) == (before, after), body


@pytest.mark.parametrize(
    ("first", "paths"),
    [
        (b"<loc>/a</loc><title>\x01</title>", ["/a"]),
        (b"<title><![CDATA[A</title><loc>/a</loc>", ["/a"]),
        (b"<loc><![CDATA[/a</loc>", ["/a"]),
        (b"<loc>/a</loc><!-- ", ["/a"]),
        (b"<loc>/caf\xe9</loc>", ["/caf%C3%A9"]),
        (b"<loc>/a\x01b</loc>", []),
        (b"<loc>/a&#0;b</loc>", []),
        (b"<loc>/a<b>c</loc>", []),
    ],
)
def test_a_damaged_entry_gives_its_own_url_or_none_and_its_line_is_named(first, paths):
    body = b"<urlset>\n<url>%s</url>\n<url><loc><![CDATA[/z]]></loc></url></urlset>" % first
    listing = read_sitemap(body, f"{SITE}/sitemap.xml", 1000)
    assert listing.urls == [SITE + path for path in (*paths, "/z")]
    assert listing.fault.startswith("it is not well-formed XML, at line")


@pytest.mark.parametrize(
    ("declared", "codec"),
    [("utf-8", "utf-8-sig"), ("utf-16", "utf-16"), ("utf-16", "utf-8"), ("iso-8859-1", "latin-1")],
)
def test_a_sitemap_in_another_encoding(declared, codec):
    text = f'<?xml version="1.0" encoding="{declared}"?><urlset><url><loc>/é</loc></url></urlset>'
    listing = read_sitemap(text.encode(codec), f"{SITE}/", 1000)
    assert listing[:3] == (False, [f"{SITE}/%C3%A9"], None)


def test_a_crawl_requests_the_later_urls_as_they_are_written(cli, serve):
    site = serve({"/": page("home", "/a", "/o'x"), "/a": page("a"), "/o'x": page("o")})
    listed = urlset(f"{site.url}/a", f"{site.url}/o&apos;x")
    site.pages["/sitemap.xml"] = listed.replace("</loc>", "</loc><title>\x08</title>", 1)
    assert cli.map(site).rows.keys() == {"/", "/a", "/o'x"}
    assert problems(cli, site) == [("sitemap", "/sitemap.xml", "")]
