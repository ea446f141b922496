import sqlite3
from contextlib import closing

from tests.shares.collecting import article
from tests.support.cli import read_csv
from tests.support.feeds import Follower, item, rss


def entry(name, label, author, day, *linked):
    text = "".join(f'<a href="{article(link)}">{link}</a>' for link in linked)
    return item(name, label, author=author, date=day * 86400, text=text)


def test_an_author_who_links_to_a_page_shares_it(cli, serve):
    entries = [
        entry("a", "Python", "Ann", 10, 1, 2),
        entry("b", "python", "=Bob", 11, 1),
        entry("c", "Rust", "Cy", 12, 3),
    ]
    site = serve({"/feed": lambda _: rss(*entries)})
    follower = Follower(cli, f"{site.url}/feed")

    def share(topic):
        result = cli("crawl", "shares", "-a", "source=feeds", "-a", f"topic={topic}", "-O", "-")
        assert result.status == 0, result.err
        result.rows = sorted((r["user"], r["link"], r["timestamp"]) for r in read_csv(result.out))
        return result

    follower.poll()
    assert share("python").rows == [
        ("'=Bob (blog.test)", article(1), "1970-01-12T00:00:00Z"),
        ("Ann (blog.test)", article(1), "1970-01-11T00:00:00Z"),
        ("Ann (blog.test)", article(2), "1970-01-11T00:00:00Z"),
    ]
    entries.append(entry("d", "python", None, 13, 2))
    follower.poll()
    assert "1 post, 1 new activity" in share("python").err
    users = {row["id"] for row in cli.export("ranks") if row["kind"] == "user"}
    assert users == {"Ann (blog.test)", "'=Bob (blog.test)", "blog.test"}
    assert "no link was shared by users who are not colleagues" in cli("spear").err
    assert "The commonest are python, rust" in share("go").err
    assert len(share("*").rows) == 5


def post(site, name, author, day, *urls):
    text = "".join(f'<a href="{url}">link</a>' for url in urls)
    link = f"https://{site}/{name}"
    return item(name, link=link, author=author, date=day * 86400, text=text)


def ranked(cli):
    """The printed tables' rows, less rank and score, and the summary."""
    result = cli("spear", "--top", 50)
    return [" ".join(line.split()[2:]) for line in result.out.splitlines()], result.err


def test_a_site_is_one_voice_and_recommends_only_other_sites(cli, serve):
    paper, footer = "https://lab.test/papers/one", "https://sponsor.test/our/offer"
    junk = "https://www.big.test/", "https://cdn.test/a.png", f"{footer}?utm_source=rss"
    staff = [post("news.big.test", n, f"Staff {n}", n, *junk) for n in range(6)]
    staff += [post("big.test", f"c{n}", f"Staff {n}", n + 5, article(0)) for n in range(3)]
    staff.append(post("news.big.test", "w1", "AFP | Reuters", 20, article(1)))
    staff.append(post("news.big.test", "w2", "Reuters | AFP", 21, article(2)))
    feeds = {
        "/big": rss(*staff),
        "/ann": rss(post("ann.test", "a", "Ann", 2, paper.replace("https", "http"), footer)),
        "/bob": rss(post("bob.test", "b", "Bob", 3, f"{paper}?ref=bob.test", article(1))),
    }
    site = serve(feeds)
    Follower(cli, *(site.url + path for path in feeds)).poll()
    words = "-a", "source=feeds", "-a", "topic=*", "-a", "expand=none", "-a", "max_posts=2"
    result = cli("crawl", "shares", *words, "-O", "a.csv")
    assert "13 posts, 11 new activities" in result.err
    rows, summary = ranked(cli)
    assert rows[1] == "2 1 1 Bob (bob.test)"
    assert "2 1 1 Ann (ann.test)" in rows
    assert {"2 0 0 AFP (news.big.test)", "2 0 0 Reuters (news.big.test)"} < set(rows)
    assert "1 0 0 Staff 0 (big.test)" in rows
    assert set(rows[-5:]) == {
        f"2 Ann (ann.test) {paper}",
        f"2 Bob (bob.test) {article(1)}",
        f"1 Ann (ann.test) {footer}",
        f"1 Staff 0 (big.test) {article(0)}",
        f"1 AFP (news.big.test) and 1 more {article(2)}",
    }
    assert "The evidence is thin" in summary
    assert "partial" not in summary
    ranks = cli.export("ranks")
    assert read_csv(cli("spear", "a.csv", "-O", "-").out) == ranks

    # What an earlier version stored stays, and does not count.
    old = [("Staff 1 (news.big.test)", url, "https://news.big.test/1") for url in junk[:2]]
    old.append(("Staff 1 (news.big.test)", footer, "https://news.big.test/1"))
    old.append(("Reuters | AFP (news.big.test)", article(2), "https://news.big.test/w2"))
    with closing(sqlite3.connect(cli.folder / "webweft.db")) as db, db:
        values = "'*', ?, ?, ?, '1970-01-22T00:00:00Z', '[]', 'feeds', 2, NULL"
        db.executemany(f"INSERT INTO activities VALUES ({values})", old)
    assert cli.export("ranks") == ranks
    assert len(cli.export("activities")) == 11 + 4
    assert "are left out: 3 of them" in ranked(cli)[1]
