"""What a web page is taken for, and which of its links and changes are entries."""

import random

import msgspec
import pytest

from webweft.crawlers.parsing.feeds.jobs import PageJob, PageMemory
from webweft.crawlers.parsing.feeds.web_pages import read_web_page
from webweft.pipelines.items import iso_time

NOW = 1_780_000_000
MENU = "".join(f"<li><a href=/{name}>{name}</a>" for name in ("", "About", "Shop", "Our story"))
RECENT = "".join(f"<li><a href=/news/old-{n}>An old favourite, number {n}</a>" for n in range(12))
TERMS = "".join(
    f"<h2 id=s{n}>Section {n}</h2><p>You agree that {thing} are lent and not given, as the"
    f" <a href=/policy/{thing}>policy on {thing}</a> says at some length.</p>"
    for n, thing in enumerate(("looms", "shuttles", "bobbins", "reeds", "heddles"))
)
TEASERS = "".join(
    f"<div class=card><h3><a href=/blog/{n}>How we wove number {n}</a></h3><p>May {n}, 2026</div>"
    for n in (1, 2, 3)
)
PRICES = "<table><tr><th>Plan<th>Price<tr><td>Basic<td>$10<tr><td>Team<td>$25</table>"


def page(content, heading="News"):
    return (
        f"<title>{heading}</title><div><ul>{MENU}</ul></div><div><h1>{heading}</h1>{content}</div>"
        f"<div class=sidebar><ul>{RECENT}</ul></div><footer><a href=/legal>Legal notes</a></footer>"
    )


class Watcher:
    """Polls a page as the poller does. A page that is a function is made for each fetch."""

    def __init__(self, first, selector="", url="http://a.test/news/"):
        self.url = url
        self.memory, self.selector, self.now, self.failures = b"", selector, NOW, 0
        self.first = self.poll(first)

    def poll(self, html, headline="news", trouble=""):
        fetch = html if callable(html) else lambda: html
        self.now += 3600
        looks = []
        while not looks or self.reading.wants_second_look:
            looks.append(fetch())
            memory = msgspec.msgpack.decode(self.memory, type=PageMemory) if self.memory else None
            facts = self.selector, "News", headline, trouble, self.now, memory, self.failures > 1
            self.reading = read_web_page(PageJob(looks, self.url, *facts))
        self.document = self.reading.document
        self.failures = 0 if self.document else self.failures + 1
        if not self.document:
            return None
        self.memory = msgspec.msgpack.encode(self.reading.memory)
        return [item for item in self.document.items if not item.is_backlog]


def title(n):
    return f"Weaving report number {n}"


def link(n):
    return f"<a href=/news/{n}>{title(n)}</a>"


def each(make, numbers=(5, 4, 3, 2, 1)):
    return "".join(map(make, numbers))


def post(n):
    return (
        f"<article><a href=/news/{n}><img src=/{n}.png></a><a href=/tag/t{n}>Tag{n}</a>"
        f"<h2>{link(n)}</h2><span>By <a href=/by/{n}>Ann Lee the {n}th</a></span>"
        f"<time datetime=2026-03-0{n}>2 hours ago</time><p>Teaser {n}.</p>"
        f"<a href=/news/{n}#more>Read more</a> <a href=/news/{n}#comments>{n} replies</a></article>"
    )


LISTS = {
    "posts": each(post) + "<a href=/news/page/2/>Older</a> <a href=?page=3>3</a>",
    "cards": each(
        lambda n: f"<a href=/news/{n}><p>Mar {n}, 2026</p><h3>{title(n)}</h3><p>Teaser {n}.</p></a>"
    ),
    "years": "".join(
        f"<section><h2><a href=/y{len(ns)}/>Year {len(ns)}</a></h2><ul>"
        + each(lambda n: f"<li>{n} March 2026 {link(n)}", ns)
        + "</ul></section>"
        for ns in ((5,), (4, 3, 2, 1))
    ),
    "featured": f"<div class=hero><h2>{link(5)}</h2><p>2026-03-05</div><ul>"
    + each(lambda n: f"<li>{link(n)} <span>2026-03-0{n}</span>", (4, 3, 2, 1)),
    "striped table": "<table>"
    + each(
        lambda n: (
            f"<tr class={'odd' if n % 2 else 'even'}><td>0{n}.03.2026<td>{link(n)}"
            f"<td><a href=/office/{n % 2}>Office</a>"
        )
    )
    + "</table>",
    "definitions": "<dl>" + each(lambda n: f"<dt>Mar {n}, 2026<dd>{link(n)}") + "</dl>",
    "flat": each(lambda n: f"<h3>{link(n)}</h3><p>{n}. März 2026</p><p>Teaser {n}.</p>"),
    "timeline": each(lambda n: f"<h2>{n} March 2026</h2><ul><li>{link(n)}</ul>"),
    "lines": "<p>" + each(lambda n: f"2026/03/0{n} - {link(n)}<br>"),
    "read more": each(
        lambda n: (
            f"<div><h3>{title(n)}</h3><p>2026年3月{n}日<p>Teaser {n}.</p>"
            f"<a href=/news/{n}>Read more</a></div>"
        )
    ),
    "bold title": each(
        lambda n: (
            f"<div><p>{n}. März 2026 | Nr. {n}/2026</p><strong>{title(n)}</strong>"
            f"<p>Teaser {n}.</p><a href=/news/{n}>Weiterlesen</a></div>"
        )
    ),
    "read more about": each(
        lambda n: (
            f"<div><h3>{title(n)}</h3><p>2026-03-0{n}<p>Teaser {n}.</p>"
            f"<a href=/news/{n}>Read more <span hidden>about {title(n)}</span></a></div>"
        )
    ),
    "label first": each(
        lambda n: (
            f"<div><div>Press release</div><div>{title(n)}</div><div>2026-03-0{n}</div>"
            f"<p>Teaser {n}.</p><a href=/news/{n}>Read more</a></div>"
        )
    ),
    "releases": each(
        lambda n: (
            f"<div class=release><h2>{link(n)}</h2><time datetime=2026-03-0{n}></time><ul>"
            + each(lambda m: f"<li><a href=/pull/{n}{m}>Fix the loom in case {n}{m}</a>", range(30))
            + f"</ul><a href=/{n}.zip>Source code</a></div>"
        )
    ),
}


@pytest.mark.parametrize("layout", LISTS)
def test_a_list_gives_its_posts_with_their_titles_and_dates(layout):
    items = Watcher(page(LISTS[layout])).first
    found = [(i.url, i.title, iso_time(i.stamp.published or 0)[:10]) for i in items]
    assert found == [
        (f"http://a.test/news/{n}", title(n), f"2026-03-0{n}") for n in range(5, 0, -1)
    ]
    if "Teaser" in LISTS[layout]:
        assert items[0].summary == "Teaser 5."


def test_a_release_is_no_tag_although_its_url_says_so():
    html = page(each(lambda n: f"<li><h4><a href=/releases/tag/v1.{n}>v1.{n}</a></h4>2026-03-0{n}"))
    assert [item.title for item in Watcher(html).first] == [f"v1.{n}" for n in range(5, 0, -1)]


def test_undated_links_to_files_and_other_sites_are_a_list():
    urls = ["http://a.test/1.pdf", "http://jobs.test/2", "http://a.test/3.pdf"]
    jobs = "".join(f"<li><a href={url}>Senior weaver {url[-5:]}</a>, $80,000" for url in urls)
    assert [item.url for item in Watcher(page(f"<p>Join us.<ul>{jobs}</ul>")).first] == urls


@pytest.mark.parametrize(
    "content",
    [
        PRICES,
        PRICES + TEASERS,
        TERMS + TEASERS,
        "<ul>" + each(lambda n: f"<li><a href=#s{n}>About section {n}</a>") + f"</ul>{TERMS}",
        each(lambda n: f"<div><h3>Plan {n}</h3><p>€{n}9<p><a href=/buy/{n}>Buy now</a></div>"),
        f"<p>We open at nine.<h2>Related posts</h2><div>{TEASERS}</div>",
    ],
    ids=["prices", "with teasers", "terms", "contents", "plans", "related"],
)
def test_a_page_with_a_text_of_its_own_is_no_list(content):
    assert Watcher(page(content, "Acme"), url="http://a.test/acme").document.kind == "page"


def test_a_short_list_under_a_long_introduction_is_the_list_of_a_press_page():
    html = page(
        "<p>" + "Acme has made looms for a very long time. " * 15 + f"</p>{TEASERS}", "Acme"
    )
    assert Watcher(html, url="http://a.test/press/").document.kind == "list"
    assert Watcher(html, url="http://a.test/about/").document.kind == "page"


def test_a_selector_chooses_the_list_or_the_text():
    html = page(f"<div id=prices>{PRICES}</div>{TERMS}<div id=blog>{TEASERS}</div>")
    for selector in (".card", ".card h3 a", "#blog"):
        assert [item.url[-1] for item in Watcher(html, selector).first] == ["1", "2", "3"]
    watcher = Watcher(html, "#prices")
    assert watcher.poll(html.replace("looms", "rugs")) == []
    assert len(watcher.poll(html.replace("$25", "$26"))) == 1
    assert Watcher(html, "#typo").reading.cause == "its selector matches nothing"


def bare(numbers, query=lambda: ""):
    return page(
        f"<ul>{each(lambda n: f'<li><a href=/p/{n}{query()}>{title(n)}</a>', numbers)}</ul>"
    )


def test_links_keep_their_guids_whatever_their_tracking_parameters():
    rng = random.Random(1)
    watcher = Watcher(bare((3, 2, 1), lambda: f"?from={rng.random()}&utm_id={rng.random()}"))
    for _ in range(3):
        items = watcher.poll(bare((4, 3, 2, 1), lambda: f"?from={rng.random()}"))
        assert [item.guid for item in items[1:]] == [item.guid for item in watcher.first]


def jobs_page(roles, session=""):
    rows = (f"<li><a href=/job?id={n}{session}>Senior {role}</a>" for n, role in roles.items())
    return page(f"<ul>{''.join(rows)}</ul>")


def test_jobs_with_one_title_keep_their_guids_when_the_session_changes():
    roles = {1: "weaver", 2: "dyer", 3: "spinner"}
    watcher = Watcher(jobs_page(roles, "&visit=a"))
    seen = {item.guid for item in watcher.first}
    for session in "bcd":
        items = watcher.poll(jobs_page({7: "weaver"} | roles, f"&visit={session}"))
        seen |= {item.guid for item in items}
        assert len(items) == len(seen) == 4


def test_a_job_that_replaces_one_with_the_same_title_is_new():
    watcher = Watcher(jobs_page({3: "weaver", 2: "dyer", 1: "spinner"}))
    items = watcher.poll(jobs_page({9: "weaver", 2: "dyer", 1: "spinner"}))
    assert items[0].guid.endswith("id=9")


def test_the_last_job_of_a_table_keeps_its_title():
    def table(numbers):
        rows = each(lambda n: f"<tr><td>{title(n)}<td>Leeds<td><a href=/j/{n}>View</a>", numbers)
        return page(f"<table>{rows}</table>")

    assert [item.title for item in Watcher(table((1, 2, 3))).poll(table((4,)))] == [title(4)]


def test_a_post_at_the_end_of_rising_numbers_is_new_although_the_list_has_more_pages():
    more = "<a rel=next href=?page=2>Next</a>"
    items = Watcher(bare((1, 2, 3, 4)) + more).poll(bare((1, 2, 3, 5)) + more)
    assert items[-1].url.endswith("/5")


def test_a_post_that_scrolls_into_view_is_left_out_but_one_that_is_appended_is_not():
    watcher = Watcher(bare((5, 4, 3)))
    watcher.poll(bare((6, 5, 4)))
    for _ in range(2):
        assert [item.url[-1] for item in watcher.poll(bare((6, 4, 2)))] == ["6", "4"]
    assert len(Watcher(bare((5, 4, 3))).poll(bare((5, 3, 2)))) == 2
    jobs = Watcher(bare((1, 2, 3)))
    assert [item.url[-1] for item in jobs.poll(bare((1, 3, 4)))] == ["1", "3", "4"]


def test_a_rotating_feature_is_no_entry():
    numbers = iter(range(100, 200))

    def html():
        return page(f"<div class=pick><h2>{link(next(numbers))}</h2></div><div>{each(post)}</div>")

    watcher = Watcher(html)
    assert len(watcher.first) == len(watcher.poll(html)) == 5


@pytest.mark.parametrize("selector", ["", "li.job"])
def test_a_list_may_fill_and_empty(selector):
    empty = page("<p>There are no openings at the moment.")
    one = page("<ul><li class=job><a href=/jobs/1>Senior weaver</a></ul>")
    watcher = Watcher(empty, selector)
    assert [item.title for item in watcher.poll(one)] == ["Senior weaver"]
    assert watcher.poll(empty) == []
    assert [
        item.title for item in watcher.poll(one.replace("Senior", "Junior").replace("/1", "/2"))
    ]


def test_a_redesign_sends_only_what_is_above_the_known_posts():
    watcher = Watcher(page(each(post, (4, 3, 2))))
    assert [item.title for item in watcher.poll(page(LISTS["cards"]))] == [title(5)]
    assert watcher.document.is_redesigned
    other = page(TEASERS, "Blog")
    assert [watcher.poll(other, "blog") for _ in range(3)] == [None, None, []]


@pytest.mark.parametrize(
    ("before", "after", "is_change"),
    [
        ("Basic costs $10 a month", "Basic costs $12 a month", True),
        ("Updated: €10", "Updated: €11", True),
        ("Apply by 1 March 2026", "Apply by 8 March 2026", True),
        ("Updated deadline: 2026-03-01", "Updated deadline: 2026-03-08", True),
        ("Doors open at 17:00", "Doors open at 18:00", True),
        ("Refunds within 30 days", "Refunds within 14 days", True),
        ("Up to 10,000 page views", "Up to 5,000 page views", True),
        ("Last updated: March 1, 2026 at 9:15", "Last updated: April 2, 2026 at 10:20", False),
        ("You are visitor number 1,041", "You are visitor number 1,077", False),
        ("Visitors</p><p>1041", "Visitors</p><p>1042", False),
        ("12:00:01", "12:15:07", False),
        ("Posted 5 minutes ago", "Posted an hour ago", False),
        ("Ref 9f86d081884c7d659a2f", "Ref 60303ae22b998861bce3", False),
        (f"Oslo {iso_time(NOW)[11:16]}", f"Oslo {iso_time(NOW + 3600)[11:16]}", False),
    ],
)
def test_which_differences_are_changes(before, after, is_change):
    watcher = Watcher(page(f"{TERMS}<p>{before}"))
    assert len(watcher.poll(page(f"{TERMS}<p>{after}"))) == is_change


def test_what_differs_between_two_fetches_is_left_out_of_every_diff():
    rng = random.Random(2)

    def showing(prices):
        def html():
            quote = " ".join(rng.sample(("warp", "weft", "loom", "reed", "dye", "wool", "silk"), 4))
            return page(f"<p>Queue {rng.randrange(10**6)}</p>{prices}<h2>Motto</h2><p>{quote}")

        return html

    watcher = Watcher(showing(PRICES))
    assert [watcher.poll(showing(PRICES)) for _ in range(20)] == [[]] * 20
    for price in range(26, 32):
        [change] = watcher.poll(showing(PRICES.replace("25", str(price))))
        assert change.summary == f"-Team ${price - 1} +Team ${price}"


def test_a_page_that_flips_or_counts_goes_quiet():
    states = [page(f"{TERMS}<p>{word}") for word in ("Open", "Shut")]
    watcher = Watcher(states[0])
    assert [len(watcher.poll(states[n % 2])) for n in range(1, 9)] == [1, 1, 0, 0, 0, 0, 0, 0]
    watcher = Watcher(page(f"{TERMS}<p>0 rugs woven"))
    counts = [len(watcher.poll(page(f"{TERMS}<p>{n} rugs woven"))) for n in (1, 2, 3, 4, 5, 5, 5)]
    assert counts == [1, 1, 0, 0, 0, 1, 0]
