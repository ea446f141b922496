"""What a site map says about its site: problems, an XML sitemap and the folders."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote
from xml.sax.saxutils import escape

from webweft.pipelines.audit import find_problems
from webweft.pipelines.audit.destinations import follow
from webweft.pipelines.audit.kinds import Finding
from webweft.pipelines.audit.moves import Move, moves_of
from webweft.pipelines.content import ASSET_KINDS
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import Outcome
from webweft.pipelines.output.files import is_stream
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.wording import counted

# The limits of the protocol at sitemaps.org.
MAX_URLS, MAX_BYTES, MAX_URL_LENGTH = 50_000, 52_428_800, 2047
_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'


def _contents(request: ExportRequest) -> MapContents:
    return MapContents(request.store, request.run("sitemap").id)


def _assets(site: MapContents) -> Iterator[tuple[Any, ...]]:
    lists = [(page.number, site.link_list(page.resources)) for page in site.pages()]
    kinds: dict[int, str] = {}
    users: dict[int, dict[int, None]] = {}
    for user, links in [*lists, *site.stylesheets.items()]:
        for target, _, _, kind in links:
            if kind in ASSET_KINDS and kind != "link":
                kinds.setdefault(target, kind)
                users.setdefault(target, {})[user] = None
    for number, kind in kinds.items():
        way = follow(site, number)
        end = site.rows.get(way.end)
        reply = (end.status, end.size_bytes) if end else site.check_replies.get(way.end)
        outcome, first = str(way.outcome or Outcome.SKIPPED), site.url(next(iter(users[number])))
        yield site.url(number), kind, outcome, *(reply or (None, None)), len(users[number]), first


def _write_sitemap(request: ExportRequest) -> None:
    site = _contents(request)
    if not site.first_page:
        raise BadInput(f"run {site.run} has no pages yet")
    origin = "/".join(next(site.pages()).url.split("/")[:3])
    # Of the URLs that answer with one page, the shortest stands for it.
    longest_first = sorted(filter(site.is_indexable, site.pages()), key=lambda page: -len(page.url))
    at_home = [page for page in longest_first if page.url.startswith(f"{origin}/")]
    urls = sorted({page.fingerprint: _as_uri(page.url) for page in at_home}.values())
    urls = [url for url in urls if len(url) <= MAX_URL_LENGTH]
    if not urls:
        raise BadInput("no page of that run is indexable, and a sitemap may not be empty")
    if left_out := len(list(site.pages())) - len(urls):
        request.say(f"Left out as noindex, copies, too long or not on {origin}: {left_out:,}.")
    parts, output = list(split_at_limits(urls)), request.output
    if len(parts) == 1:
        output.write(_document("urlset", parts[0]))
        return
    if output.path is None or is_stream(output.path):
        raise BadInput(f"this sitemap needs {len(parts)} files: name the first with -O")
    names = [f"{output.path.stem}-{number}.xml" for number in range(1, len(parts) + 1)]
    for name, part in zip(names, parts, strict=True):
        replace(output, path=output.path.with_name(name)).write(_document("urlset", part))
    entries = [_entry("sitemap", f"{origin}/{quote(name)}") for name in names]
    output.write(_document("sitemapindex", entries))
    request.say(f"{output.path} is an index of {len(parts)} files. Put them all at {origin}/.")


def split_at_limits(urls: list[str]) -> Iterator[list[bytes]]:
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
    """The protocol wants RFC 3986, which is stricter than browsers."""
    scheme, _, host, rest = url.split("/", 3)
    return f"{scheme}//{host}/{quote(rest, safe='''/?#:@!$&'()*+,;=%''')}"


def _entry(tag: str, url: str) -> bytes:
    location = escape(url, {"'": "&apos;"})
    return f"<{tag}><loc>{location}</loc></{tag}>\n".encode()


def _document(root: str, entries: list[bytes]) -> bytes:
    return _OPENING.format(root).encode() + b"".join(entries) + f"</{root}>\n".encode()


def _write_tree(request: ExportRequest) -> None:
    counts: Counter[tuple[str, ...]] = Counter()
    for page in _contents(request).pages():
        scheme, _, host, *folders = page.url.partition("?")[0].split("/")[:-1]
        names = (f"{scheme}//{host}", *folders)
        counts.update(names[:depth] for depth in range(1, len(names) + 1))
    with request.output.open() as file:
        for names, count in sorted(counts.items()):
            name = unquote(names[-1]) if unquote(names[-1]).isprintable() else names[-1]
            file.write(f"{'  ' * (len(names) - 1)}{name}/  {counted(count, 'page')}\n".encode())


EXPORTS = {
    "problems": table(
        "each place on a site that needs mending",
        Finding._fields,
        lambda request: map(tuple, find_problems(request.stored_map())),
    ),
    "redirects": table(
        "where each URL of a list ends up, with a verdict",
        Move._fields,
        lambda request: map(tuple, moves_of(_contents(request))),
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
