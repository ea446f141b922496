"""What is taken for a site's template, and what must never be."""

import random

import msgspec
import pytest

from tests.support.products import Prose
from webweft.analysis.content import Templates, extract, learn_templates

SITE = "https://site.test"
MONTHS = ["January", "March", "May", "July", "October"]


def menu(items=("Home", "Guides", "Pricing")):
    return "<ul>" + "".join(f'<li><a href="/{item}">{item}</a>' for item in items) + "</ul>"


def layout(title, content, number=0, items=("Home", "Guides", "Pricing"), tag="div"):
    """A page whose template has no landmark but `tag`, and no telling class names."""
    return f"""<title>{title} - Looms</title><body class="page-{number}">
    <div class=a1><h1><a href="/">Looms</a></h1>{menu(items)}</div>
    <div class=b2><div class=c3>{menu(["Warping", "Dyeing"])}</div><{tag} class=d4>
      <div class=e5><a href="/">Start</a> / <a href="/s{number % 7}">Shelf {number % 7}</a></div>
      <h1>{title}</h1>{content}
      <div class=f6><a href="/edit/{number}">Edit this page</a></div>
      <p>Last updated on {number + 1} {MONTHS[number % 5]} 2024</p>
      <div class=g7><a href="/{number + 1}">Next: chapter {number + 1}</a></div>
    </{tag}></div>
    <div class=h8>We use cookies to count visits. <a href="/privacy">Privacy</a></div>
    <div><form><input name=token value=t{number}></form>Rendered at 10:{number:02}</div>"""


def articles(count=12, seed="articles", **options):
    prose = Prose(seed)
    pages = []
    for number in range(count):
        content = "".join(f"<p>{prose.paragraph()}</p>" for _ in range(4))
        pages.append((f"{SITE}/{seed}/{number}", layout(prose.title(), content, number, **options)))
    return pages


def markdown(html, templates):
    return extract(f"{SITE}/page", html, templates).markdown


@pytest.mark.parametrize("tag", ["div", "main"])
def test_the_template_is_removed_by_its_place_whatever_it_says(tag):
    templates = learn_templates(articles(tag=tag))
    changed = layout("Reeds", "<p>A reed beats.</p>", 40, ("Sale", "Home", "Jobs"), tag)
    assert markdown(changed, templates) == "# Reeds\n\nA reed beats."


def test_templates_do_not_depend_on_order_and_survive_json():
    pages = articles()
    templates = learn_templates(pages)
    assert templates.blocks
    stored = msgspec.json.encode(templates)
    assert msgspec.json.decode(stored, type=Templates) == templates
    for seed in range(3):
        shuffled = random.Random(seed).sample(pages, len(pages))
        assert msgspec.json.encode(learn_templates(shuffled)) == stored


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (menu([f"Chapter{n}" for n in range(30)]), "[Chapter29]"),
        (f"<nav>{menu([f'Chapter{n}' for n in range(30)])}</nav>", "[Chapter29]"),
        (
            "<p>织机是用来织布的机器。</p>",
            "织机是用来织布的机器。",
        ),
        ("<div class=g7>" + "Permission is granted to copy this. " * 30 + "</div>", "Permission"),
    ],
    ids=["index", "index in nav", "non-Latin", "licence at a template's place"],
)
def test_unusual_content_is_kept(content, kept):
    templates = learn_templates(articles(tag="main"))
    assert kept in markdown(layout("Odd", content, tag="main"), templates)


def test_text_that_other_versions_repeat_is_kept():
    pages = [(f"{url}/{version}", html) for url, html in articles(5) for version in range(4)]
    templates = learn_templates(pages)
    assert templates.pages == 5
    text = extract(*pages[0], templates).text
    assert Prose("articles").paragraph() in text
    assert "Pricing" not in text


@pytest.mark.parametrize("tag", ["div", "main"])
def test_products_keep_what_they_share(tag):
    shared = "This mug is thrown by hand, fired twice, and safe in a dishwasher."

    def product(number):
        content = f"<div class=about>{shared}</div><div class=price>${number + 1990}</div>"
        content += "<div class=stock>In stock</div>"
        return layout(f"Mug {number}", content, number, tag=tag)

    templates = learn_templates((f"{SITE}/{number}", product(number)) for number in range(20))
    assert markdown(product(30), templates) == f"# Mug 30\n\n{shared}\n\n$2020\n\nIn stock"


def test_a_closing_list_of_links_by_the_author_is_kept():
    prose = Prose("see also")

    def page(number):
        links = menu([f"Topic{number}", f"Topic{number + 1}"])
        text = "".join(f"<p>{prose.paragraph()}</p>" for _ in range(4))
        return layout(prose.title(), f"{text}<div class=z><h2>See also</h2>{links}</div>", number)

    templates = learn_templates((f"{SITE}/{number}", page(number)) for number in range(12))
    assert "[Topic51]" in markdown(page(50), templates)


def test_a_site_may_have_several_templates_and_one_that_was_not_sampled():
    prose = Prose("blog")

    def post(title, text):
        return f"""<title>{title}</title><table><tr><td>{menu(["Archive", "Tags"])}</td>
        <td><h2>{title}</h2><p>{text}</p></td></tr></table>"""

    posts = [(f"{SITE}/b/{n}", post(prose.title(), prose.paragraph())) for n in range(4)]
    templates = learn_templates(articles(20) + posts)
    assert markdown(post("News", "We moved."), templates) == "## News\n\nWe moved."
    landing = f"""<div class=hero><div class=a1>{menu()}</div><h1>Weave</h1><p>Start today.</p>
        <div class=h8>We use cookies.</div></div><footer>Since 1990</footer>"""
    assert markdown(landing, templates) == "# Weave\n\nStart today."


def test_a_lone_article_is_chosen_without_templates():
    paragraphs = [
        f"On day {day} the council met again, and its members argued for hours about the old mill,"
        " which the town has owned since the weavers left it."
        for day in range(6)
    ]
    teasers = menu([f"Another story that you may like, number {n}" for n in range(5)])
    html = f"""<title>Mill saved | News</title><div>{menu()}</div><h1>Mill saved</h1>
        <div class=x><p>{"</p><p>".join(paragraphs)}</p></div><div class=y>{teasers}</div>"""
    for templates in (None, learn_templates([(SITE, html)])):
        content = extract(SITE, html, templates)
        assert content.markdown == "\n\n".join(["# Mill saved", *paragraphs])
        assert content.is_article


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<frameset><frame src=a></frameset>",
        "<h1>Subscribe</h1><p>Sign in to read this story.</p>",
        menu([f"A long headline about the weather, number {n}" for n in range(40)]),
    ],
    ids=["empty", "frames", "paywall", "links"],
)
def test_other_pages_are_not_articles(html):
    assert not extract(SITE, html).is_article
    assert learn_templates([(SITE, html)] * 5).pages <= 1


def site_markdown(make, count=6):
    """Return the Markdown of the first of a site's pages, which `make` writes by number."""
    pages = [(f"{SITE}/{number}", make(number)) for number in range(count)]
    return extract(*pages[0], learn_templates(pages)).markdown


def test_a_notice_on_every_page_is_removed_though_it_is_longer_than_their_text():
    def page(number):
        notice = "<div id=n><p>当サイトは、訪問を数えるためにクッキーを使用しています。</div>"
        return f"{notice}<div id=c><h1>記事{number}</h1><p>{number}番の糸です。</div>"

    assert site_markdown(page) == "# 記事0\n\n0番の糸です。"


def test_a_site_of_one_page_keeps_what_is_not_prose():
    text = "We have baked bread by hand in this street since the mill closed, and still do. " * 4
    html = f"""{menu()}<main><section><h1>Bakery</h1><p>{text}</section>
        <section><h2>Hours</h2><ul><li>Mon 9-5<li>Tue 9-4</ul></section></main>"""
    assert site_markdown(lambda _: html, 1).endswith("## Hours\n\n- Mon 9-5\n- Tue 9-4")


def test_a_post_outside_main_keeps_its_header_and_notes():
    prose = Prose("posts")

    def page(number):
        return f"""<header>{menu()}</header><div><header><h1>Post {number}</h1><p>Lede {number}.
        </header><p>{prose.paragraph()}<aside>Note {number}.</aside><p>{prose.paragraph()}</div>"""

    found = site_markdown(page)
    assert found.startswith("# Post 0\n\nLede 0.")
    assert "Note 0." in found


@pytest.mark.parametrize(
    ("closing", "is_kept"),
    [
        ("Doors open on {n} May 2025, 19:00", True),
        ("Open {n}:00 to 17:00", True),
        ("Printed on 3 May 2025, 10:1{n}", False),
        ("Zuletzt geändert am {n}. Mai 2025", False),
    ],
)
def test_a_date_after_the_text_is_kept_unless_it_says_when_the_page_was_made(closing, is_kept):
    prose = Prose("events")

    def page(number):
        text = "".join(f"<p>{prose.paragraph()}</p>" for _ in range(3))
        line = closing.format(n=number + 1)
        return f"<div id=c><h1>{prose.title()}</h1>{text}<div class=when>{line}</div></div>"

    assert (closing.format(n=1) in site_markdown(page)) == is_kept


@pytest.mark.parametrize(
    "wrapper",
    [
        "<span id=app><div>{menu}</div><div id=c>{text}</div></span>",
        "<table><tr><td><table><tr><th>Menu<tr><td>{menu}</table><td>{text}</table>",
    ],
    ids=["span", "nested table"],
)
def test_menus_are_found_in_old_layouts(wrapper):
    prose = Prose("old")

    def page(number):
        return wrapper.format(menu=menu(), text=f"<h1>Page {number}</h1><p>{prose.paragraph()}")

    assert site_markdown(page) == f"# Page 0\n\n{Prose('old').paragraph()}"


def test_two_parts_of_a_site_may_have_different_menus_at_one_place():
    prose = Prose("parts")

    def page(number):
        links = menu([f"{'API' if number % 3 else 'Guide'}{n}" for n in range(6)])
        text = "".join(f"<p>{prose.paragraph()}</p>" for _ in range(4))
        return f"<h1>{prose.title()}</h1><div id=side>{links}</div><div id=text>{text}</div>"

    assert "Guide1" not in site_markdown(page, 12)
