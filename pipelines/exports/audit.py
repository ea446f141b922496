"""Exports that audit a site map: its problems, redirects, assets, XML sitemap and folder tree."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.destinations import Move, follow, moves_of
from webweft.pipelines.audit.problems import PROBLEM_COLUMNS, kinds_named, parse_kinds
from webweft.pipelines.content import ASSET_KINDS
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import Outcome
from webweft.pipelines.output.files import is_stream
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.wording import counted

# The limits of the protocol at sitemaps.org.
MAX_URLS = 50_000
MAX_BYTES = 52_428_800
MAX_URL_LENGTH = 2047

_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'


def _contents(request: ExportRequest) -> MapContents:
    return MapContents(request.store, request.run("sitemap").id)


def _assets(site: MapContents) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each asset, in the order of first use."""
    users = site.by_number("I")  # How many pages and stylesheets use each asset.
    last_users = site.by_number("I")  # So that a page that uses one twice counts once.
    first_uses = Scratch("CREATE TABLE uses (target, kind, user)")
    lists = ((page.number, site.link_list(page.resources)) for page in site.pages())
    for user, links in chain(lists, site.stylesheets.items()):
        for target, _, _, kind in links:
            if kind in ASSET_KINDS and kind != "link" and last_users[target] != user:
                if not users[target]:
                    first_uses.add("uses", (target, kind, user))
                users[target] += 1
                last_users[target] = user
    first_uses.flush()
    for number, kind, user in first_uses.execute("SELECT * FROM uses ORDER BY rowid"):
        destination = follow(site, number)
        if row := site.rows.get(destination.end):
            status, size = row.status, row.size_bytes
        else:
            status, size = site.check_responses.get(destination.end) or (None, None)
        outcome = str(destination.outcome or Outcome.SKIPPED)
        yield site.url(number), kind, outcome, status, size, users[number], site.url(user)


def _write_sitemap(request: ExportRequest) -> None:
    """Write one XML sitemap, or an index and several files if the protocol's limits require it."""
    site = _contents(request)
    output = request.output
    if not site.first_page:
        raise BadInput(f"run {site.run} has no pages yet")
    origin = "/".join(site.first_page.url.split("/")[:3])
    db = Scratch("CREATE TABLE pages (fingerprint, size, uri)")
    pages = 0
    for page in site.pages():
        pages += 1
        if page.url.startswith(f"{origin}/") and site.is_indexable(page):
            db.add("pages", (page.fingerprint, len(page.url), _as_uri(page.url)))
    db.flush()
    # Where several URLs give the same page, list the shortest, and on a tie the last one found.
    db.execute(
        "CREATE TABLE listed AS SELECT uri FROM"
        " (SELECT uri, min((size << 32) - rowid) FROM pages GROUP BY fingerprint)"
        f" WHERE length(uri) <= {MAX_URL_LENGTH} ORDER BY uri"
    )

    def parts() -> Iterator[list[bytes]]:
        return split_at_limits(uri for [uri] in db.execute("SELECT * FROM listed ORDER BY rowid"))

    sizes = list(map(len, parts()))
    if not sum(sizes):
        raise BadInput("no page of that run is indexable, and a sitemap may not be empty")
    if left_out := pages - sum(sizes):
        request.say(f"Left out as noindex, copies, too long or not on {origin}: {left_out:,}.")
    if len(sizes) == 1:
        output.write(_document("urlset", next(parts())))
        return
    if output.path is None or is_stream(output.path):
        raise BadInput(f"this sitemap needs {len(sizes)} files: name the first with -O")
    names = [f"{output.path.stem}-{number}.xml" for number in range(1, len(sizes) + 1)]
    for name, part in zip(names, parts(), strict=True):
        replace(output, path=output.path.with_name(name)).write(_document("urlset", part))
    entries = [_entry("sitemap", f"{origin}/{quote(name)}") for name in names]
    output.write(_document("sitemapindex", entries))
    request.say(f"{output.path} is an index of {len(sizes)} files. Put them all at {origin}/.")


def split_at_limits(urls: Iterable[str]) -> Iterator[list[bytes]]:
    """Yield the `<url>` entries of each file of a sitemap."""
    part: list[bytes] = []
    size = empty = len(_document("urlset", []))
    for entry in (_entry("url", url) for url in urls):
        if len(part) == MAX_URLS or size + len(entry) > MAX_BYTES:
            yield part
            part, size = [], empty
        part.append(entry)
        size += len(entry)
    yield part


def _as_uri(url: str) -> str:
    """Escape a URL as RFC 3986 requires. The sitemap protocol is stricter than browsers are."""
    scheme, _, host, rest = url.split("/", 3)
    return f"{scheme}//{host}/{quote(rest, safe='''/?#:@!$&'()*+,;=%''')}"


def _entry(tag: str, url: str) -> bytes:
    location = escape(url, {"'": "&apos;"})
    return f"<{tag}><loc>{location}</loc></{tag}>\n".encode()


def _document(root: str, entries: list[bytes]) -> bytes:
    return _OPENING.format(root).encode() + b"".join(entries) + f"</{root}>\n".encode()


def _write_tree(request: ExportRequest) -> None:
    counts: Counter[str] = Counter()
    for page in _contents(request).pages():
        scheme, _, host, *folders = page.url.partition("?")[0].split("/")[:-1]
        names = (f"{scheme}//{host}", *folders)
        counts.update(accumulate(names, "{}\0{}".format))  # With \0, a parent sorts first.
    with request.output.open() as file:
        for path in sorted(counts):
            *outer, name = path.split("\0")
            name = unquote(name) if unquote(name).isprintable() else name
            file.write(f"{'  ' * len(outer)}{name}/  {counted(counts[path], 'page')}\n".encode())


EXPORTS = {
    "problems": table(
        "each place on a site that needs mending",
        Finding._fields,
        lambda request: find_problems(request.stored_map()),
    ),
    "redirects": table(
        "where each URL of a list ends up, with a verdict",
        Move._fields,
        lambda request: moves_of(_contents(request)),
    ),
    "assets": table(
        "each image, script, stylesheet and the like, with the pages that use it",
        ("url", "kind", "outcome", "status", "size_bytes", "users", "found_on"),
        lambda request: _assets(_contents(request)),
    ),
    "sitemap": Export(
        "a site's indexable pages, as an XML sitemap", _write_sitemap, RUN_OPTION, ("xml",)
    ),
    "tree": Export(
        "a site's folders, with the pages under each", _write_tree, RUN_OPTION, ("txt",)
    ),
}
