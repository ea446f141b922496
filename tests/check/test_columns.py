"""What goes to a spreadsheet: the columns for search, assets, near-duplicates and `extract`."""

import random

import pytest

from tests.audit.pages import page, problems
from tests.support.server import Reply, redirect
from webweft.analysis.duplicates import count_and_sketch, near_duplicates
from webweft.crawlers.parsing.markup import parse_html
from webweft.pipelines.columns import extract, parse_extraction

COLUMNS = ("description", "h1", "canonical", "indexable", "why_not_indexable", "lang", "word_count")


def prose(seed, words=400):
    return [f"w{number}" for number in random.Random(seed).choices(range(5000), k=words)]


def test_the_columns_for_search_and_the_assets(cli, serve):
    body = (
        "<nav>Not these</nav><style>p { }</style><ul><li>one<li>two, three</ul><script>x</script>"
    )
    image = "<img alt src=/a.png>"
    home = page("home", "/hidden", "/copy", "/old", "/words", body=f"{image}<script src=/gone.js>")
    site = serve(
        {
            "/": home,
            "/words": Reply(
                f"<html lang=de-AT><h1> Zwei\n Worte</h1>{body}", headers={"ETag": '"1"'}
            ),
            "/hidden": page("hidden", head="<meta name=robots content=noindex>", body=image),
            "/copy": page("copy", head="<link rel=canonical href=/>"),
            "/old": redirect("/"),
            "/a.png": Reply(b"12345", type="image/png"),
        }
    )
    cli.map(site)
    rows = {path: tuple(map(row.get, COLUMNS)) for path, row in cli.pages(site).items()}
    assert rows["/words"] == ("", "Zwei Worte", "", "True", "", "de-AT", "5")
    assert rows["/hidden"] == ("hidden", "hidden", "", "False", "noindex", "", "1")
    assert rows["/copy"][2:5] == (f"{site.url}/", "False", "canonical")
    assert rows["/old"] == ("", "", "", "False", "redirect", "", "")
    assert [tuple(row.values())[:-1] for row in cli.export("assets")] == [
        (f"{site.url}/gone.js", "script", "broken", "404", "", "1"),
        (f"{site.url}/a.png", "img", "file", "200", "5", "2"),
    ]
    site.pages["/words"] = Reply(status=304)
    cli.map(site)
    assert tuple(map(cli.pages(site)["/words"].get, COLUMNS)) == rows["/words"]


def test_near_duplicates_are_judged_by_a_pages_own_text(cli, serve):
    menu, words = f"<nav>{' '.join(prose(0, 3000))}</nav>", prose(1)
    texts = {
        "/a": words,
        "/b": [*words[:200], "Leeds", *words[201:]],
        "/c": prose(2, 60),
        "/d": prose(3, 60),
    }
    site = serve({path: page(path, body=menu + " ".join(text)) for path, text in texts.items()})
    site.pages["/"] = page("home", *texts)
    cli.map(site)
    assert problems(cli, site) == [("duplicate_content", path, "") for path in ("/a", "/b")]


def test_edited_copies_are_found_among_texts_that_share_half_their_words():
    shared, edits = prose(-1, 200), random.Random(0)
    texts = [shared + prose(seed + 2, 200) for seed in range(500)]
    for text in texts[:100]:
        texts.append(list(text))
        texts[-1][edits.randrange(400)] = "edited"
    groups = near_duplicates([count_and_sketch(" ".join(text))[1] for text in texts])
    assert groups == [[number, 500 + number] for number in range(100)]


def test_extract_adds_columns_to_every_row(cli, serve):
    shop = page(
        "a", body="<table><tr><td class=price> =9 <td class=price>10</table><b>x <i>y</i></b>"
    )
    site = serve({"/start": redirect("/"), "/": page("home", "/a", "/gone")})
    site.pages["/a"] = lambda seen: Reply(
        shop, 304 if "If-None-Match" in seen.headers else 200, headers={"ETag": '"1"'}
    )
    cli.map(site)
    selectors = ("price=tbody .price::text", "bold=//b", "cells=count(//td)")
    words = [word for selector in selectors for word in ("-a", f"extract={selector}")]
    for rows in (cli.map(site, *words).rows, cli.pages(site)):
        assert list(rows["/a"].items())[-3:] == [
            ("price", "'=9 | 10"),
            ("bold", "x y"),
            ("cells", "2"),
        ]
        assert rows["/gone"]["price"] == rows["/"]["price"] == ""
    site.seen.clear()
    for bad, cause in (("price=.price::txt", "not valid CSS"), ("title=h1", "'title' already")):
        assert cli(*cli.map_command(site.url, extract=bad)).is_one_line_error(2, cause)
    assert site.seen == []


@pytest.mark.parametrize(
    ("selector", "body", "text"),
    [
        ("main", "<table><tr><td>10</td> <td>20</td><tr><th>a<td>b</table>", "10\t20\na\tb"),
        ("main", "<p>One.</p><p>Two<br>\n lines.</p>End", "One.\nTwo\nlines.\nEnd"),
        ("main", "<ul><li>a<li>b<ol><li>c</ol></ul><dl><dt>d<dd>e</dl>", "a\nb\nc\nd\ne"),
        ("main", "un<b>believ</b>able <!-- no -->  <i> thing</i>", "unbelievable thing"),
        ("main", "a<script>no()</script><style>p {}</style><template>no</template>b", "ab"),
        ("main", "<p hidden>no<p style='display: none'>no</p><svg><title>no</title></svg>a", "a"),
        ("main", "Run:<pre>if a:\n\n\t<b>b</b>  # c\n</pre>Ok", "Run:\nif a:\n\n\tb  # c\nOk"),
        ("code", "<pre><code>  a\n    b<br>c\n</code></pre>", "  a\n    b\nc"),
        ("script", '<script type=application/ld+json>{"a":\n 1}</script>', '{"a": 1}'),
        ("p", "<p hidden>asked for<p>\x1b[0m", "asked for | \ufffd[0m"),
        ("a::attr(href)", "<a href=' /a '></a><a></a><a href=b></a>", "/a | b"),
        ("b::text, i::text", "<b>one<u>not</u>two</b><i>three</i>", "one | two | three"),
        ("p:contains(b)", "<p>a<p>b", "b"),
        ("template p", "<template><p>kept</p></template>", "kept"),
        ("//p[has-class('a', 'b')]", "<p class=a>1<p class='b a'>2", "2"),
        ("//p[re:test(., '^\\d+$')]", "<p>a<p>12", "12"),
        ("//comment()", "<!-- build  7 -->", "build 7"),
        ("boolean(//p)", "<p>", "1"),
        ("./body/main/p[2]", "<p>1<p>2", "2"),
        ("normalize-space(//p)", "<p> a  b ", "a b"),
        pytest.param("main", "word " * 999, " ".join(["word"] * 999), id="long"),
    ],
)
def test_an_element_gives_its_visible_text(selector, body, text):
    html = f"<main>{body}</main>Outside".encode()
    wanted = [parse_extraction(f"text={selector}")]
    assert extract(wanted, parse_html(html)) == {"text": text}


@pytest.mark.parametrize("text", [".price", "a=", "a=p[", "a=//p[", "a=//a[nope(.)]", "a[b=c]"])
def test_a_bad_selector_is_refused(text):
    with pytest.raises(ValueError, match=r"not valid|should read like"):
        parse_extraction(text)
