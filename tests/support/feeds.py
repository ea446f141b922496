"""Feeds for a test's server, and running `crawl feeds` on them."""

import json
from email.utils import formatdate
from html import escape

from tests.support.server import Reply

FIELDS = {"date": "pubDate", "text": "description"}


def item(name, *categories, **fields):
    """An RSS item. A field that is None is left out, and a number as `date` is Unix time."""
    fields = {"title": name, "link": f"http://blog.test/{name}", "guid": f"id-{name}", **fields}
    if isinstance(fields.get("date"), int | float):
        fields["date"] = formatdate(fields["date"], usegmt=True)
    pairs = [(FIELDS.get(key, key), value) for key, value in fields.items() if value is not None]
    pairs += [("category", category) for category in categories]
    return "<item>" + "".join(f"<{tag}>{escape(str(v))}</{tag}>" for tag, v in pairs) + "</item>"


def rss_text(*items, head=""):
    body = "".join(each if each.startswith("<") else item(each) for each in map(str, items))
    return f'<rss version="2.0"><channel><title>Blog</title>{head}{body}</channel></rss>'


def rss(*items, head="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(rss_text(*items, head=head), type="application/rss+xml", headers=headers)


def read_jsonl(path):
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return list(map(json.loads, lines))


class Follower:
    """Follows one list in the folder of `cli`, appending to entries.jsonl."""

    def __init__(self, cli, *urls):
        self.cli = cli
        self.output = cli.folder / "entries.jsonl"
        self.name = "feeds.txt"
        self.subscribe(*urls)

    def subscribe(self, *urls):
        (self.cli.folder / "feeds.txt").write_text("\n".join(urls))

    def command(self, *words, output=("-o", "entries.jsonl"), **arguments):
        pairs = [f"{name}={value}" for name, value in {"feeds": self.name, **arguments}.items()]
        return ["crawl", "feeds", *(w for pair in pairs for w in ("-a", pair)), *output, *words]

    def start(self, *words, env=None, **arguments):
        return self.cli.start(*self.command(*words, **arguments), env=env)

    def poll(self, *words, expect=0, force=True, env=None, **arguments):
        """Poll once. Gives the titles that were emitted, sorted."""
        before = len(self.entries())
        command = self.command(*words, once=True, force=force, **arguments)
        self.result = self.cli(*command, env=env)
        assert self.result.status == expect, self.result.err
        return sorted(entry["title"] or "" for entry in self.entries()[before:])

    def entries(self):
        return read_jsonl(self.output)

    def count(self):
        """The rows so far, while a crawl is writing."""
        return self.output.read_bytes().count(b"\n") if self.output.exists() else 0

    def feeds(self):
        return {"/" + row["url"].split("/", 3)[3]: row for row in self.cli.export("feeds")}
