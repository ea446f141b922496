"""Sites that show a few pages in many ways end soon, and lose no real page by it."""

import random
from urllib.parse import parse_qsl, quote

import pytest

from tests.audit.pages import page, problems, urlset
from tests.sitemap.test_traps import prose, word
from tests.support.server import links, redirect, slow, status
from tests.support.shops import Shop, anchor

NOINDEX = "<meta name=robots content=noindex>"


def real_pages(result):
    return {
        path for path, row in result.rows.items() if (row["outcome"], row["detail"]) == ("page", "")
    }


def hats(count):
    return {f"/p/{n}" for n in range(1, count + 1)}


SHOPS = {
    "nofollow and canonical": Shop(),
    "canonical, with titles of their own": Shop(("canonical",), titled=True),
    "noindex": Shop(("noindex",)),
    "no sign": Shop(()),
    "no sign, with titles of their own": Shop((), titled=True),
    "filters in the path": Shop(in_path=True),
    "filters in the path, with no sign": Shop((), in_path=True),
}


@pytest.mark.parametrize("name", SHOPS)
def test_a_shop_ends_on_its_products(cli, serve, name):
    site = serve({"*": SHOPS[name], "/robots.txt": ""})
    result = cli.map(site, max_pages=2000)
    assert len(site.seen) < 500
    assert hats(40) <= real_pages(result)
    assert not [path for path in site.hits if "add-to-cart" in path]
    assert ("broken", "/gone", "/p/39") in problems(cli, site)
    assert "cut_traps=false" in result.err
    assert "partial" not in result.err


def test_a_page_is_no_variant_of_its_own_view_that_came_first(cli, serve):
    topic = page("Hats", body=f"<p>{prose('hats')}<a href=/forum/>Forum</a>")
    site = serve({"/": links("/forum/hats/?post=9"), "/forum/hats/?post=9": topic})
    site.pages |= {"/forum/": links("/forum/hats/"), "/forum/hats/": topic}
    assert "/forum/hats/" in real_pages(cli.map(site))


def test_what_is_left_is_one_family_and_raises_no_note(cli, serve):
    site = serve({"*": Shop(), "/robots.txt": ""})
    result = cli.map(site)
    left = {row["detail"] for row in result.rows.values() if row["outcome"] == "skipped"}
    assert left == {"variant: /list?*", "action: it would change a cart or list"}
    assert "like /list?*" in result.err
    assert not [url for _, url, on in problems(cli, site) if "?" in url + on]


def test_a_crawl_that_stops_early_holds_the_real_pages(cli, serve):
    site = serve({"*": Shop(), "/robots.txt": ""})
    assert hats(40) <= real_pages(cli.map(site, max_pages=60, concurrency=1))


def test_a_resumed_shop_ends_too(cli, serve):
    site = serve({"*": Shop(), "/robots.txt": ""})
    assert "partial" in cli.map(site, max_pages=30).err
    assert hats(40) <= real_pages(cli.map(site, resume="true"))
    assert len(site.seen) < 500
    assert not [path for path in site.hits if "add-to-cart" in path]


def test_everything_can_be_followed_but_for_actions(cli, serve):
    site = serve({"*": Shop(), "/robots.txt": ""})
    result = cli.map(site, cut_traps="false", max_pages=400)
    assert "partial" in result.err
    assert not [row for row in result.rows.values() if row["detail"].startswith("variant")]
    assert not [path for path in site.hits if "add-to-cart" in path]


def test_parameters_can_be_merged(cli, serve):
    site = serve({"*": Shop(()), "/robots.txt": ""})
    site.pages["/"] = links("/list", "/by?sort=x")
    site.pages["/by"], site.pages["/by?sort=name"] = redirect("/by?sort=name"), page("by")
    result = cli.map(site, "-a", "ignore_params=brand", ignore_params="color,size, sort,view")
    lists = {path for path, outcome in result.outcomes.items() if outcome == "page"} - hats(40)
    assert lists == {"/", "/cart", "/by", "/list", *(f"/list?page={n}" for n in range(2, 6))}
    assert not [row for row in cli.export("links") if "color" in row["target"]]
    assert cli(*cli.map_command(site.url, ignore_params="a=1")).is_one_line_error(2, "sort,view")


@pytest.mark.parametrize("head", [NOINDEX, "<link rel=canonical href=/list>"])
@pytest.mark.parametrize("form", ["/list?page={}", "/list/page/{}", "/list?blatt={}"])
def test_what_only_a_late_page_of_a_list_leads_to(cli, serve, head, form):
    """The pages between list nothing that the start page does not."""
    known = [f"/p/{n}" for n in range(50)]
    pages = {path: page(path) for path in [*known, "/p/last"]}
    for n in range(1, 51):
        body = anchor(form.format(n + 1), n + 1) if n < 50 else links("/p/last", "/gone")
        pages[form.format(n) if n > 1 else "/list"] = page(
            "list", known[n - 1], head=head, body=body
        )
    site = serve(pages | {"/": page("home", *known, "/list")})
    assert cli.map(site).outcomes["/p/last"] == "page"
    assert [p for p in problems(cli, site) if p[1] != "/list"] == [
        ("broken", "/gone", form.format(50)),
        *(("deep", "/p/last", ""),),
    ]


@pytest.mark.parametrize("form", ["/?p={}", "/index.php?title=Page_{}", "/a/{}", "/v?c=1&id={}"])
@pytest.mark.parametrize("head", ["", NOINDEX, "<link rel=canonical href=/>"])
def test_pages_that_differ_in_little_are_all_mapped(cli, serve, form, head):
    """With one title, one link text and the same word to search engines throughout."""
    paths = [form.format(n) for n in range(150)]

    def with_children(n):
        more = "".join(anchor(path, "Read more") for path in paths[40 * n + 1 : 40 * n + 41])
        return f"<title>My site</title>{head}<h1>Post {n}</h1>{more}{anchor('/', 'Home')}"

    site = serve({path: with_children(n) for n, path in enumerate(paths)})
    site.pages["/"] = f"<title>My site</title>{head}{anchor(paths[0], 'Read more')}"
    assert real_pages(cli.map(site)) == {"/", *paths}


def test_a_page_that_only_a_nofollow_link_or_an_index_or_a_sitemap_leads_to(cli, serve):
    tags = [f"/tag?name=t{n}" for n in range(60)]
    posts = [f"/post/{n}" for n in range(60)]
    site = serve({path: page(path) for path in [*posts, "/shy", "/by-tag", "/by-index?a=1&b=2"]})
    site.pages |= {
        tag: page("tag", post, head=NOINDEX) for tag, post in zip(tags, posts, strict=True)
    }
    site.pages |= {f"{post}?print=1": page("print", head=NOINDEX) for post in posts}
    site.pages |= {post: page(post, body=anchor(f"{post}?print=1", "Print")) for post in posts}
    site.pages |= {
        "/": page("home", *posts, "/index", body=anchor("/shy", "Shy", "nofollow")),
        "/index": page("index", *tags, "/by-index?a=1&b=2", head=NOINDEX),
        tags[-1]: page("tag", "/by-tag", head=NOINDEX),
        "/post/59?print=1": page("listed"),
        "/sitemap.xml": urlset(f"{site.url}/post/59?print=1"),
    }
    result = cli.map(site)
    assert {"/shy", "/by-tag", "/by-index?a=1&b=2", "/post/59?print=1"} <= real_pages(result)
    assert sum("print" in path for path in site.hits) < 20


@pytest.mark.parametrize("finder", ["/b", "/c"])
def test_a_real_page_s_link_is_followed_though_a_variant_had_it_first(cli, serve, finder):
    """The link is still waiting when /b comes. From /c it is a click too far."""
    views = [f"/show?id={n}" for n in range(60)]
    site = serve({view: page(view, head=NOINDEX) for view in views} | {views[40]: status(404)})
    site.pages |= {"/": page("home", "/a", "/b"), "/a": page("tools", *views, head=NOINDEX)}
    site.pages |= {"/b": page("b", "/c"), finder: page(finder, "/c", views[40])}
    result = cli.map(site, concurrency=1, max_depth=2)
    assert [result.outcomes[view] for view in views[40:42]] == ["broken", "skipped"]


def test_a_button_that_deletes_a_page_does_not_cancel_a_variant_s_link_to_it(cli, serve):
    site = serve({"/": page("home", "/a", "/b"), "/posts/7": page("7")})
    site.pages["/a"] = page("list", "/x/1", "/x/2", "/x/3", "/posts/7", head=NOINDEX)
    site.pages["/b"] = page("b", body="<a href=/posts/7 data-method=delete>x</a>")
    assert cli.map(site, concurrency=1).outcomes["/posts/7"] == "page"


def test_each_page_s_own_file_is_checked(cli, serve):
    paths = [f"/p/{n}" for n in range(50)]
    site = serve({path: page(path, body=anchor(f"{path}/manual.pdf", "PDF")) for path in paths})
    site.pages |= {
        f"{path}/manual.pdf": status(200, Content_Type="application/pdf") for path in paths[:-1]
    }
    site.pages["/"] = page("home", *paths)
    cli.map(site)
    assert problems(cli, site) == [("broken", "/p/49/manual.pdf", "/p/49")]


class RandomSite:
    """A tree of real pages, with views and actions laid over it."""

    FORMS = ("/{}", "/wiki/{}", "/docs/{}.html", "/?p={}", "/index.php?title={}", "/a/{}/")
    VIEWS = ("print=1", "action=edit", "action=history", "tab=share", "format=plain")
    FILTERS = ("color=red", "color=blue", "size=9", "size=10", "sort=up", "view=grid", "near=me")
    ACTIONS = ("/logout", "/posts/{}/delete", "/vote?id={}", "/?add-to-cart={}", "/cart/add/{}")

    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        form, size = pick.choice(self.FORMS), pick.randint(20, 120)
        name = pick.choice([str, lambda n: f"Topic_{self._word()}{self._word()}"])
        self.paths = ["/", *(form.format(name(n)) for n in range(1, size))]
        self.links = {path: pick.sample(self.paths, 2) for path in self.paths}
        for n, path in enumerate(self.paths[1:], 1):
            self.links[self.paths[pick.randrange(n)]].append(path)
        words = pick.choice([0, 30])
        self.texts = {p: " ".join(self._word() for _ in range(words)) for p in self.paths}
        self.views = pick.sample(self.VIEWS, pick.randint(0, 4))
        self.lists = set(pick.sample(self.paths, pick.randint(0, 5)))
        self.actions = pick.sample(self.ACTIONS, pick.randint(1, 3))
        self.sign = pick.choice(["noindex", "canonical", ""])
        self.rel = pick.choice(["nofollow", ""])
        self.everywhere = pick.choice(["", "", NOINDEX, "<link rel=canonical href=/>"])
        self.acted = []

    def _word(self):
        return "".join(self.random.choices("bdfgklmnprst", k=5))

    def __call__(self, request):
        if any(word in request.path for word in ("logout", "delete", "vote", "cart")):
            self.acted.append(request.path)
        path, _, query = request.path.partition("?")
        pairs = [f"{name}={value}" for name, value in parse_qsl(query)]
        added = [pair for pair in pairs if pair in (*self.VIEWS, *self.FILTERS)]
        base = self._with(path, [pair for pair in pairs if pair not in added])
        if base not in self.links:
            return status(404)
        number, head = self.paths.index(base), self.everywhere
        if added and self.sign:
            canonical = f'<link rel=canonical href="{base}">'
            head = NOINDEX if self.sign == "noindex" else head + canonical * ("canon" not in head)
        parts = [anchor(to, f"Page {self.paths.index(to)}") for to in self.links[base]]
        parts += [anchor(self._with(base, [view]), view, self.rel) for view in self.views]
        for pair in self.FILTERS if base in self.lists else ():
            parts.append(anchor(self._with(base, sorted({*added, pair})), pair, self.rel))
        parts += [anchor(action.format(number), "Go") for action in self.actions]
        return f"<title>Page {number}</title>{head}<p>{self.texts[base]}</p>{''.join(parts)}"

    def _with(self, url, pairs):
        return url + "?&"["?" in url] + "&".join(pairs) if pairs else url


@pytest.mark.parametrize("seed", range(12))
def test_a_random_site_with_variants_and_actions_maps_to_its_real_pages(cli, serve, seed):
    made = RandomSite(seed)
    site = serve({"*": made, "/robots.txt": ""})
    result = cli.map(site)
    assert [result.outcomes.get(path) for path in made.paths] == ["page"] * len(made.paths)
    assert set(made.paths) <= real_pages(result)
    assert not made.acted
    assert len(site.seen) < len(made.paths) + 200


def canonical(href):
    return f'<link rel=canonical href="{href}">'


def test_the_page_that_a_copy_names_is_the_real_one(cli, serve):
    site = serve({"/": page("home", *(f"/all/products/{n}" for n in range(20)))})
    for n in range(20):
        hat = page(f"hat {n}", "/", head=canonical(f"/products/{n}"))
        site.pages |= {f"/all/products/{n}": hat, f"/products/{n}": hat}
    cli.map(site)
    assert cli("export", "sitemap").out.count(f"{site.url}/products/") == 20


@pytest.mark.parametrize("own", [prose, lambda path: f"<img src=/{word(path)}.png>"])
def test_a_canonical_link_is_not_believed_of_a_page_with_content_of_its_own(cli, serve, own):
    paths = [f"/show?no={no}&year={year}" for year in range(8) for no in range(8)]
    site = serve(
        {path: page("show", "/", head=canonical("/show"), body=own(path)) for path in paths}
    )
    site.pages |= {"/": page("home", *paths), "/show": page("shows")}
    assert set(paths) <= real_pages(cli.map(site, assets="false"))


@pytest.mark.parametrize("form", ["/de/{}", "/{}?lang=de"])
def test_a_family_is_not_judged_by_its_first_members_alone(cli, serve, form):
    names = [word(str(n)) for n in range(40)]
    site = serve({"/": page("home", *(f"/{name}" for name in names))})
    for n, name in enumerate(names):
        site.pages[f"/{name}"] = page(name, body=anchor(form.format(name), "Deutsch"))
        site.pages[form.format(name)] = (
            page(name, head=NOINDEX) if n < 10 else page(f"{name} de", body=prose(n))
        )
    assert {form.format(name) for name in names[10:]} <= real_pages(cli.map(site, concurrency=1))


def test_a_list_that_is_quicker_than_what_it_lists(cli, serve):
    hats = [f"/p/{n}" for n in range(60)]
    site = serve({path: slow(0.5 * (n < 30), page(path)) for n, path in enumerate(hats)})
    for n in range(20):
        listed = [*hats[3 * n : 3 * n + 3], f"/all?page={min(n + 1, 19)}"]
        site.pages[f"/all?page={n}" if n else "/all"] = page("all", *listed, head=NOINDEX)
    site.pages["/"] = page("home", "/all", *hats[:30])
    assert set(hats) <= real_pages(cli.map(site))


@pytest.mark.parametrize("form", ["/t/{name}/{topic}/{post}", "/post.php?p={topic}0{post}"])
def test_the_links_of_a_forum_s_posts_are_sampled(cli, serve, form):
    site = serve({})
    for topic in range(30):
        name = word(str(topic))
        path = f"/t/{name}/{topic + 100}"
        posts = [form.format(name=name, topic=topic + 100, post=post) for post in range(20)]
        texts = [f"Re: {name} {n}" if "?" in form else f"#{n}" for n in range(20)]
        body = prose(topic) + "".join(map(anchor, posts, texts))
        site.pages |= dict.fromkeys([path, *posts], page(name, head=canonical(path), body=body))
        site.pages["/"] = site.pages.get("/", "") + links(path)
    assert len(real_pages(cli.map(site, concurrency=4))) == 31
    assert len(site.seen) < 100


def test_a_link_to_sign_in_is_one_family_wherever_it_leads_back_to(cli, serve):
    paths = [f"/{word(str(n))}/{word(f'{n}b')}/" for n in range(30)]
    site = serve({"/": page("home", *paths), "/robots.txt": ""})
    for path in paths:
        link = f"/login?next={quote(site.url + path, safe='')}"
        site.pages[path] = page(path, body=anchor(link, "Log in"))
        site.pages[link] = page("Log in", "/", head=NOINDEX)
    assert set(paths) <= real_pages(cli.map(site))
    assert sum(path.startswith("/login") for path in site.hits) <= 10


def test_parameters_between_semicolons_are_sampled_as_others_are(cli, serve):
    items = [f"/x.cgi?a=show;id={word(str(n))}" for n in range(20)]
    site = serve({"/": page("home", *items), "/robots.txt": ""})
    for item in items:
        views = {f"{item};view={name}": name for name in ("wide", "plain", "print")}
        body = prose(item) + "".join(map(anchor, views, views.values()))
        site.pages |= dict.fromkeys([item, *views], page(item, body=body))
    assert set(items) <= real_pages(cli.map(site, concurrency=4))
    assert sum("view=" in path for path in site.hits) <= 30
    cli.map(site, ignore_params="view")
    assert not [row for row in cli.export("links") if "view=" in row["target"]]
