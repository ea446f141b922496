"""How well a list page stands in for a feed, on real generators whose own feed is the truth.

    python -m benchmarks.sources [pelican hugo wordpress gitea docusaurus]

Each site's feed is hidden from the poller, which follows the list page while posts are published.
The programs are installed and built as those of `benchmarks.corpus` are.
"""

import json
import re
import sys
import tempfile
import urllib.request
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import feedparser

from benchmarks.corpus.site import Site, date_of, run
from benchmarks.corpus.sites.docusaurus import Docusaurus
from benchmarks.corpus.sites.gitea import Gitea
from benchmarks.corpus.sites.wordpress import WordPress
from tests.support import server
from tests.support.cli import PROJECT, SCRIPTS
from tests.support.feeds import read_jsonl
from tests.support.products import Prose, slug

ROUNDS = (3, 1, 4, 7, 2, 9, 5)  # The posts before each poll. No page shows fewer than 10.
_FEED_LINK = re.compile(rb"<(?:link|a)\b[^<>]*(?:rss|atom)\+xml[^<>]*>")


class Publisher:
    """A site that can publish posts. It is built afresh in a folder of its own."""

    page = "/"
    rounds = ROUNDS

    def __init__(self, home):
        self._home = home
        self.prose = Prose(self.name)
        self.count = 0

    @property
    def folder(self):
        return self._home / self.name

    def new_posts(self, count):
        for _ in range(count):
            self.count += 1
            tags = self.prose.random.sample(("releases", "guides", "speed", "community"), 2)
            yield self.prose.title(), date_of(100 + self.count), tags, self.prose.paragraphs(4)

    def get(self, path):
        url = f"http://127.0.0.1:{self.program_port}{path}"
        request = urllib.request.Request(url, headers={"Host": urlsplit(self.origin).netloc})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
            return got.read()


class StaticPublisher(Publisher):
    def serve(self):
        return nullcontext()

    def get(self, path):
        file = self.folder / "public" / path.strip("/")
        return (file / "index.html" if file.is_dir() else file).read_bytes()


class PelicanBlog(StaticPublisher, Site):
    """Its default theme shows the latest post whole, in markup of its own."""

    name = "pelican"
    pypi = ("pelican[markdown]",)
    feed = "/feeds/all.atom.xml"

    def build(self):
        settings = "SITEURL='http://blog.test'\nTIMEZONE='UTC'\nDEFAULT_PAGINATION=10\nAUTHOR='Ann'"
        self.write({"pelicanconf.py": settings})

    def publish(self, count):
        for title, date, tags, paragraphs in self.new_posts(count):
            head = f"Title: {title}\nDate: {date:%Y-%m-%d %H:%M}\nTags: {', '.join(tags)}"
            self.write({f"content/{slug(title)}.md": "\n\n".join([head, *paragraphs])})
        run(self.bin / "pelican", "content", "-o", "public", cwd=self.folder)


class HugoBlog(StaticPublisher, Site):
    """It has the theme that `hugo new theme` makes, whose list shows no dates."""

    name = "hugo"
    conda = ("hugo",)
    page = "/posts/"
    feed = "/posts/index.xml"

    def build(self):
        self.write({"hugo.toml": ""})
        run(self.bin / "hugo", "new", "theme", "plain", cwd=self.folder)
        self.write({"hugo.toml": "baseURL='http://blog.test/'\ntitle='Loom'\ntheme='plain'"})

    def publish(self, count):
        for title, date, tags, paragraphs in self.new_posts(count):
            head = json.dumps({"title": title, "date": date.isoformat(), "tags": tags})
            self.write({f"content/posts/{slug(title)}.md": "\n\n".join([head, *paragraphs])})
        run(self.bin / "hugo", cwd=self.folder)


class DocusaurusBlog(StaticPublisher, Docusaurus):
    page = "/blog/"
    feed = "/blog/rss.xml"
    rounds = (4, 8)  # A build is slow.

    def build(self):
        (self.folder / "node_modules").symlink_to(self.prefix / "node_modules")
        config = {"title": "Loom", "url": "http://blog.test", "baseUrl": "/"}
        config |= {"onBrokenLinks": "ignore", "presets": [["classic", {"docs": False}]]}
        config["themeConfig"] = {"navbar": {"items": [{"to": "/blog", "label": "Blog"}]}}
        self.write({"package.json": "{}"})
        self.write({"docusaurus.config.js": f"module.exports = {json.dumps(config)}"})

    def publish(self, count):
        for title, date, tags, (first, *rest) in self.new_posts(count):
            head = f"---\ntitle: {title}\ntags: [{', '.join(tags)}]\n---"
            text = "\n\n".join([head, first, "<!-- truncate -->", *rest])
            self.write({f"blog/{date:%Y-%m-%d}-{slug(title)}.md": text})
        command = self.bin / "docusaurus", "build", "--no-minify", "--out-dir", "public"
        # The cache is in node_modules, which another site shares.
        env = {"NO_UPDATE_NOTIFIER": 1, "DOCUSAURUS_NO_PERSISTENT_CACHE": "true"}
        run(*command, cwd=self.folder, env=env)


class WordPressBlog(Publisher, WordPress):
    port = 18123
    _database_port = port + 2000
    feed = "/feed/"

    def _posts(self):
        return super()._posts()[:12]

    def publish(self, count):
        posts = [
            {
                "post_title": title,
                "post_content": "\n\n".join(paragraphs),
                "post_date": f"{date:%Y-%m-%d %H:%M:%S}",
                "category": "News",
                "tags_input": tags,
                "comments": [],
            }
            for title, date, tags, paragraphs in self.new_posts(count)
        ]
        run("php", "fill.php", cwd=self.folder, stdin=json.dumps(posts))


class GiteaReleases(Publisher, Gitea):
    port = 18102
    page = "/ann/loom/releases"
    feed = "/ann/loom/releases.rss"

    def _add_issues_and_wiki(self, prose):
        """This benchmark needs neither."""

    def publish(self, count):
        for _, _, _, paragraphs in self.new_posts(count):
            changes = [
                f"- [{self.prose.title()}](http://forge.test/pulls/{self.count}{n})"
                for n in range(6)
            ]
            version = f"v1.{self.count}.0"
            notes = "\n".join([paragraphs[0], "## Changes", *changes])
            self._post("/repos/ann/loom/releases", tag_name=version, name=version, body=notes)


def without_feed(site):
    """Return a server that has only the site's list page, which advertises no feed."""
    return server.Site(
        {site.page: lambda _: server.Reply(_FEED_LINK.sub(b"", site.get(site.page)))}
    )


def poll(folder, url):
    """Return the new entries of one poll."""
    output = folder / "entries.jsonl"
    before = len(read_jsonl(output))
    arguments = ["-a", f"feeds={url}", "-a", "once=true", "-a", "force=true", "-o", output]
    command = [SCRIPTS / "webweft", "crawl", "feeds", *arguments]
    run(*command, cwd=folder, env={"PYTHONPATH": PROJECT})
    return read_jsonl(output)[before:]


def path_of(url):
    return urlsplit(url).path.rstrip("/")


def measure(site):
    posts, entries, idle_entries = {}, [], 0
    with ExitStack() as stack:
        stack.enter_context(site.serve())
        url = stack.enter_context(closing(without_feed(site))).url + site.page
        for number, count in enumerate(site.rounds):
            site.publish(count)
            feed = feedparser.parse(site.get(site.feed))
            posts |= {path_of(post.link): post for post in feed.entries if "/" in post.link}
            entries += poll(site.folder.parent / f"{site.name}-poller", url)
            if number % 3 == 0:
                idle_entries += len(poll(site.folder.parent / f"{site.name}-poller", url))
    found = {path_of(entry["url"]): entry for entry in entries}
    pairs = [(posts[path], entry) for path, entry in found.items() if path in posts]
    for path in found.keys() - posts.keys():
        print("not a post:", found[path]["url"], found[path]["title"], file=sys.stderr)
    titles = sum(post.title == entry["title"] for post, entry in pairs)
    days = sum(
        "{}-{:02}-{:02}".format(*post.updated_parsed) == (entry["published"] or "")[:10]
        for post, entry in pairs
    )
    return len(posts), len(pairs), len(entries) - len(pairs), idle_entries, titles, days


def main():
    kinds = PelicanBlog, HugoBlog, WordPressBlog, GiteaReleases, DocusaurusBlog
    print("site, posts, found, other entries, entries while unchanged, right titles, right days")
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)  # Gitea runs as another user.
        for site in (kind(Path(home)) for kind in kinds):
            if site.name in (sys.argv[1:] or [site.name]):
                site.install()
                site.check()
                site.folder.mkdir()
                (Path(home) / f"{site.name}-poller").mkdir()
                site.build()
                print(site.name, *measure(site), sep=", ", flush=True)


if __name__ == "__main__":
    main()
