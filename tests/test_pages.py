import pytest
from scrapy.http import Headers

from webweft.crawlers.parsing.html import read_html
from webweft.crawlers.parsing.markup import TooComplex

HERE = "http://host/dir/page"


def read(body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return read_html(body.encode() if isinstance(body, str) else body, HERE, Headers(headers))


def targets(body, **headers):
    return [link[0].removeprefix("http://host") for link in read(body, **headers).links]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<A HREF=a>", ["/dir/a"]),
        ("<a href=' \n/a\tb '>", ["/ab"]),
        ("<a href='?x=1&copy=2&amp;y'>", ["/dir/page?copy=2&x=1&y"]),
        ("<a name=x></a><a href></a><a href=#top></a>", []),
        ("<base href=/other/><a href=#top>", ["/other/"]),
        ("<base target=_top><base href=/one/><base href=/two/><a href=a>", ["/one/a"]),
        ("<base href='http://['><a href=a>", ["/dir/a"]),
        ("<!-- <a href=a> --><script>'<a href=b>'</script><textarea><a href=c>", []),
        ("<template><a href='{{url}}'></a></template>", []),
        ("<noscript><a href=a></a></noscript>", ["/dir/a"]),
        ("<svg><a href=a></a><a xlink:href=b></a></svg>", ["/dir/a", "/dir/b"]),
        ("<a href='JavaScript:go()'></a><iframe src=about:blank></iframe>", []),
        ("<a href=mailto:me@host>", ["mailto:me@host"]),
        ("<frameset><frame src=a></frameset>", ["/dir/a"]),
        ("<meta http-equiv=Refresh content=\"0;URL='a'\">", ["/dir/a"]),
        ("<meta http-equiv=refresh content='5; a'>", ["/dir/a"]),
        ("<a href=a>x</a><a href=a#b>x</a><a href=a>y</a>", ["/dir/a", "/dir/a"]),
    ],
)
def test_links(html, expected):
    assert targets(html) == expected


def test_text_rel_and_kind():
    page = read(
        "<a href=a rel=' NoFollow  ugc'>two\n <b>words</b></a><a href=b><img alt=Logo></a>"
        "<map><area href=c alt=North></map><iframe src=d></iframe><a href=e>open<a href=f>next"
    )
    assert sorted(link[1:] for link in page.links) == [
        ("", "", "iframe"),
        ("Logo", "", "a"),
        ("North", "", "area"),
        ("next", "", "a"),
        ("open", "", "a"),
        ("two words", "nofollow ugc", "a"),
    ]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<title>café</title>".encode("cp1252"), "text/html; charset=ISO-8859-1"),
        ("<meta charset=latin1><title>café</title>".encode("cp1252"), "text/html"),
        ("<meta charset=latin1><title>café</title>".encode(), "text/html; charset=utf-8"),
        ("<meta charset=utf-16><title>café</title>".encode(), "text/html"),
        ("<title>café</title>".encode("utf-16"), "text/html; charset=utf-8"),
        ("<title>café</title>".encode("utf-8-sig"), "text/html; charset=nonsense"),
    ],
)
def test_encodings(body, content_type):
    assert read(body, Content_Type=content_type).title == "café"


def test_bad_bytes_and_control_characters_do_not_reach_the_text():
    page = read(
        b"<title>a\xff\x1b[2Jb</title><a href='\xff'>\xfe</a>",
        Content_Type="text/html;charset=utf-8",
    )
    assert page.title == "a\ufffd\ufffd[2Jb"
    assert page.links == [("http://host/dir/%EF%BF%BD", "\ufffd", "", "a")]


def test_the_title_of_a_drawing_is_not_the_pages():
    assert read("<svg><title>icon</title></svg>").title is None
    assert read("<svg><title>icon</title></svg><title>Page</title>").title == "Page"


def test_nesting_has_a_limit_and_length_does_not():
    with pytest.raises(TooComplex):
        read("<div>" * 500_000)
    with pytest.raises(TooComplex):
        read("<span>" * 100_000 + "</x>" * 100_000)
    assert targets("<table>" + "<tr><td><font>x" * 30_000 + "<a href=/end>") == ["/end"]
    assert targets("<div><font>x</div>" * 30_000 + "<a href=/end>") == ["/end"]


def test_xhtml_closes_its_own_tags():
    page = '<script src="a.js"/><a href="/b">b</a>'
    assert targets(page, Content_Type="application/xhtml+xml") == ["/b"]
    assert targets(page, Content_Type="text/html") == []
