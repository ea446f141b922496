"""The Markdown, text and sections of a page's content."""

import random
import time
from html import escape

import pytest
import turbohtml
from markdown_it import MarkdownIt

from webweft.analysis.content import MIN_PAGES, Templates, extract, learn_templates

URL = "https://site.test/docs/page"
CODE = "```python\nif a:\n    b()\n```"


def content(html, head=""):
    return extract(URL, f"{head}<main>{html}</main>", Templates(pages=MIN_PAGES))


def read_back(markdown):
    return turbohtml.parse(MarkdownIt("commonmark").enable("table").render(markdown))


CODE_BLOCKS = {
    "Sphinx": '<div class="highlight-python notranslate"><div class=highlight><pre><span></span>'
    "<span class=linenos>1</span>if a:\n<span class=linenos>2</span>    b()\n</pre></div></div>",
    "MkDocs": '<div class="language-python highlight"><table><tr><td class=linenos><pre>1\n2</pre>'
    "<td><div><pre><button>Copy</button><code>if a:\n    b()\n</code></pre></div></table></div>",
    "Prism": '<pre class="prism-code language-python"><code><span>if a:<br></span>'
    "<div>    b()<br></div></code></pre>",
    "Shiki": "<pre data-language=python><code><span class=line>if a:</span>\n"
    "<span class=line>    b()</span></code></pre>",
    "a div a line": "<pre lang=python><div><div>if a:</div></div><div>    b()</div></pre>",
    "MediaWiki": '<div class="mw-highlight mw-highlight-lang-python">'
    "<pre>if a:\n    b()</pre></div>",
    "GitHub": '<div class="highlight highlight-source-python"><pre>if a:\n    b()</pre></div>',
    "a row a line": "<div data-lang=python><table><tr><td data-line-number=1><td>if a:"
    "<tr><td data-line-number=2><td>    b()</table></div>",
    "highlight.js": '<pre><code class="hljs language-python">if a:\n&nbsp;   b()</code></pre>',
}


@pytest.mark.parametrize("generator", CODE_BLOCKS)
def test_code_keeps_its_language_and_indentation(generator):
    assert content(CODE_BLOCKS[generator]).markdown == CODE


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<pre>```\nx\n```</pre>", "````\n```\nx\n```\n````"),
        ('<h2>Use<a href="#use">¶</a></h2>', "## Use"),
        ('<h2><a href="#use">Use</a></h2>', f"## [Use]({URL}#use)"),
        ('<h2>Use<span>[<a href="?action=edit">edit</a>]</span></h2>', "## Use"),
        ("<ol start=3><li>a<ul><li>b</ul></ol>", "3. a\n   - b"),
        ("<dl><dt>warp<dd>Long threads.</dl>", "- warp\n\n  Long threads."),
        ("<ul><li><h3>run</h3><p>Runs.</ul>", "### run\n\nRuns."),
        ("<a href=/a><h3>Card</h3><p>Text</p></a>", "### [Card](https://site.test/a)\n\nText"),
        ("<code><a href=a>A</a></code>", "[`A`](https://site.test/docs/a)"),
        ('<a href=" JavaScript:go()">Go</a> <a href="http://[">on</a>', "Go on"),
        ('<img src="data:image/gif,x" data-src=/a.png alt=A>', "![A](https://site.test/a.png)"),
        ('<img src="data:image/gif,x" alt=A>', "A"),
        ('<p>a<p hidden>b<p style="display: none">c<script>d</script><input value=e>', "a"),
        (
            "<div role=tabpanel hidden>a</div><details><summary>b</summary>c</details>",
            "a\n\nb\n\nc",
        ),
        ("<p>It <em>isn’t</em> <b>so: </b>no<i>t</i>.", "It *isn’t* **so:** not."),  # noqa: RUF001
        ('<a href="ops#eq">==</a>', "[==](https://site.test/docs/ops#eq)"),
        ("<ul><li><input type=checkbox disabled checked> Done</ul>", "- ☑ Done"),
        ("<pre>a\n\n\n\nb</pre>", "```\na\n\n\n\nb\n```"),
        ("<table><tr><th>a<tr><td>b<td>c</table>", "| a |  |\n| --- | --- |\n| b | c |"),
        ("a<br><br>b", "a\n\nb"),
        ('<math alttext="x^2"><mi>x</mi></math>', "`x^2`"),
        ("<div><b>Contents</b><ul><li><a href=#a>A</a><li><a href=#b>B</a></ul></div>Text", "Text"),
        ("<table><tr><td><h2>A</h2><td><p>b</table>", "## A\n\nb"),
        (
            "<button aria-controls=a>Why?</button><div id=a hidden>Because.</div>",
            "Why?\n\nBecause.",
        ),
        ("<h2><button aria-controls=a>Why?</button></h2><p id=a hidden>So.", "## Why?\n\nSo."),
        ("a<button aria-controls=m>Menu</button><p id=m hidden><a href=/>Home</a>", "a"),
        ("<h2>Use <button>Copy</button></h2><p>Click <button>Go</button>.", "## Use\n\nClick Go."),
        ("<p><b aria-hidden=true>$1<sup>99</sup></b><span class=sr-only>$1.99</span>", "$1.99"),
        ("<p>Prices<span class=sr-only>, in a new window</span>", "Prices"),
        (
            "<table><tr><th>a<th>b<tr><td>SSO<td><svg aria-label=Yes></svg></table>",
            "| a | b |\n| --- | --- |\n| SSO | Yes |",
        ),
        ("<div aria-hidden=true>Behind a dialog.</div><p role=dialog>Agree?", "Behind a dialog."),
        ("<ruby>織<rp>(</rp><rt>しょっ</rt><rp>)</rp>機<rt>き</rt></ruby>", "織機"),
        ("<hr><p>a<hr><p>b<hr>", "a\n\n---\n\nb"),
    ],
)
def test_markdown(html, expected):
    assert content(html).markdown == expected


def test_a_title_outside_the_content_is_kept():
    before = "<title>Buy looms</title><header><h1><a href=/>Shop</a></h1><h1>Looms</h1></header>"
    assert content("<p>Text</p>", head=before).markdown == "# Looms\n\nText"


def test_links_follow_the_base_element():
    page = content("<a href=a#b>A</a>", head="<base href=/v2/>")
    assert page.markdown == "[A](https://site.test/v2/a#b)"


def test_a_table_keeps_every_cell_in_its_column():
    page = content("""<table><caption>Threads</caption><tr><th>A<th colspan=2>B
        <tr><td rowspan=2>x|y<td><code>a|b</code><td><b>c|d</b><br>two
        <tr><td><ul><li>p<li>q</ul><td><pre>if a:\n  b</pre></table>""")
    written = read_back(page.markdown.replace("<br>", "/"))
    rows = [[cell.text for cell in row.select("th, td")] for row in written.select("tr")]
    assert rows == [
        ["A", "B", ""],
        ["x|y", "a|b", "c|d/two"],
        ["x|y", "- p/- q", "if a:/\xa0\xa0b"],
    ]
    assert page.markdown.startswith("Threads\n\n|")
    assert page.text.split()[:6] == ["Threads", "A", "B", "x|y", "a|b", "c|d"]


def test_a_grid_with_headers_is_a_table():
    headers = "<div class=table-header>A</div><div class=table-header>B</div>"
    page = content(f"<div>{headers}<div>1</div><div><div>2</div></div></div>")
    assert page.markdown == "| A | B |\n| --- | --- |\n| 1 | 2 |"


def test_text_stays_text():
    pieces = [*"<>*_`#|[]()!\\&-+~ ", "<img src=x>", "&amp;", "1.", "a", "```", "](x)", "<!--"]
    shapes = ["<p>{}", "<h2>{}</h2>", "<ul><li>{}</ul>", "<p><b>{}</b>", "<p><a href=/x>{}</a>"]
    shapes += ["<pre>{}</pre>", "<p><code>{}</code>", "<table><tr><th>{}<th></table>"]
    shapes += ["<table><tr><th><i>{}</i><th></table>"]
    rng = random.Random(1)
    for _ in range(1000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        html = rng.choice(shapes).format(escape(text))
        written = read_back(content(html).markdown)
        assert written.text.split() == text.split(), html
        assert not written.select("img")


def test_words_are_counted_in_scripts_without_spaces():
    assert content("<p>It's well-known , no?</p><p>织布机</p>").word_count == 6


def test_sections_have_their_anchors_and_paths():
    page = content("""<p>Intro</p><h1 id=top>Looms</h1><p>One</p>
        <section id=parts><span id=old></span><h2>Parts</h2>Two
        <h3><span id=reed>Reed</span></h3><p>Three</p><h3>Beam</h3><p>Four</p></section>
        <a name=care></a><h2>Care</h2><p>Oil <b>it</b></p>
        <div><h2>Sale</h2><a id=sale href=#sale></a></div>""")
    sections = page.sections()
    assert [(section.anchor, section.headings) for section in sections] == [
        (None, ()),
        ("top", ("Looms",)),
        ("parts", ("Looms", "Parts")),
        ("reed", ("Looms", "Parts", "Reed")),
        ("parts", ("Looms", "Parts", "Beam")),
        ("care", ("Looms", "Care")),
        ("sale", ("Looms", "Sale")),
    ]
    assert (sections[5].markdown, sections[5].text) == ("## Care\n\nOil **it**", "Care\n\nOil it")
    assert "\n\n".join(section.markdown for section in sections) == page.markdown


def test_long_sections_split_between_blocks():
    rows = "".join(f"<tr><td>r{n}<td>a b" for n in range(4))
    items = "".join(f"<li>i{n} a b c" for n in range(3))
    code = "a b c d e\n" * 3
    page = content(
        f"<h2>T</h2><table><tr><th>K<th>V{rows}</table><ol>{items}</ol><pre>{code}</pre>"
    )
    header = "| K | V |\n| --- | --- |\n"
    assert [section.markdown for section in page.sections(max_words=9)] == [
        f"## T\n\n{header}| r0 | a b |\n| r1 | a b |",
        f"{header}| r2 | a b |\n| r3 | a b |",
        "1. i0 a b c\n2. i1 a b c",
        "3. i2 a b c",
        f"```\n{code}```",
    ]
    with pytest.raises(ValueError, match="max_words"):
        page.sections(max_words=0)


def test_no_word_is_lost_from_random_markup():
    tags = ["div", "p", "ul", "ol", "li", "dl", "dt", "dd", "table", "tr", "td", "th", "h2", "h3"]
    tags += ["blockquote", "pre", "b", "code", "span", "section"]
    rng = random.Random(2)
    for _ in range(300):
        html = "".join(f"<{rng.choice(['', '', '/'])}{rng.choice(tags)}> w{n} " for n in range(25))
        page = content(html)
        words = {f"w{n}" for n in range(25)}
        assert set(page.text.split()) == words, html
        assert words <= set(read_back(page.markdown.replace("<br>", " ")).text.split()), html
        assert "<table" not in page.markdown, html
        parts = page.sections(rng.choice([None, 1, 4]))
        assert words <= {word for part in parts for word in part.text.split()}, html


@pytest.mark.parametrize(
    "unit",
    [
        "<div>deep ",
        "<ul><li><a href=#a>deep</a>",
        "<table><tr><td>deep<td>",
        "<h2>a</h2><p>b <b>c</b><br>d</p>",
        "<nav><a href=/a>a</a></nav>",
        "<table><tr><td colspan=9999 rowspan=9999>a<td>b</table>",
        "<tr><td rowspan=2>a<td><p>b<p>c",
        "<dt>a<dd>b",
    ],
)
def test_time_grows_with_the_size_of_the_page(unit):
    def seconds(count):
        html = {"<tr": "<table>", "<dt": "<dl>"}.get(unit[:3], "") + unit * count
        start = time.process_time()
        learn_templates([(URL, html)])
        page = content(html)
        assert page.text
        assert all(section.markdown for section in page.sections(50))
        return time.process_time() - start

    assert seconds(6000) < 20 * seconds(750) + 0.1


def test_a_heading_does_not_take_an_anchor_from_before_loose_text():
    sections = content("<div id=intro>Some words.<h2>Use</h2>More words.</div>").sections()
    assert [section.anchor for section in sections] == [None, None]
