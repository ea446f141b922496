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
from webweft.pipelines.audit.problems import (
    KINDS,
    PROBLEM_COLUMNS,
    SEVERITIES,
    kinds_named,
    parse_kinds,
)
from webweft.pipelines.content import ASSET_KINDS
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, table
from webweft.pipelines.items import Outcome
from webweft.pipelines.output.files import is_stream
from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow
from webweft.pipelines.wording import counted

# The limits of the protocol at sitemaps.org.
MAX_URLS = 50_000
MAX_BYTES = 52_428_800
MAX_URL_LENGTH = 2047

NOT_CHECKED = "not checked: other sites are checked only with external"

_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'


def _contents(request: ExportRequest) -> MapContents:
    return MapContents(request.store, request.run("sitemap").id)


def _write_problems(request: ExportRequest) -> None:
    kinds = set(KINDS)
    for option, choices in (("kind", KINDS), ("severity", SEVERITIES)):
        if (texts := request.lists.get(option)) is not None:
            try:
                kinds &= set(kinds_named(parse_kinds(",".join(texts), choices)))
            except ValueError as error:
                raise BadInput(f"--{option}: {error}") from None
    problems = find_problems(request.stored_map())
    for remark in problems.remarks:
        request.say(remark)
    rows = (found[: len(PROBLEM_COLUMNS)] for found in problems.of(kinds))
    request.output.write_table(PROBLEM_COLUMNS, rows)


def _external(site: MapContents) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each URL of another site that a page links to or loads."""

    def links_on(page: MapRow) -> Iterator[tuple[Any, ...]]:
        return chain(site.link_list(page.links), site.link_list(page.resources))

    is_mapped = site.marks(site.numbers_where("1"))
    uses = (
        (page.number, target, text)
        for page in site.pages()
        for target, text, _, _ in links_on(page)
        if not is_mapped[target]
    )
    for number, text, first_user, users in _first_uses(site, uses):
        url = site.url(number)
        if url.startswith(("http://", "https://")) and not url.startswith(f"{site.origin}/"):
            outcome, detail = site.checks.get(number, (Outcome.SKIPPED.value, NOT_CHECKED))
            status, _ = site.check_responses.get(number, (None, None))
            final_url, _ = site.check_ends.get(number, (None, None))
            if outcome == Outcome.FILE:  # A check does not tell a page from a file.
                outcome = "ok"
            final_url = final_url or (url if status else None)
            yield url, outcome, status, final_url, detail, users, site.url(first_user), text


def _first_uses(
    site: MapContents, uses: Iterable[tuple[int, int, str]]
) -> Iterator[tuple[int, str, int, int]]:
    """From (user, target, label), yield each target with its first label and user, and a count."""
    users = site.by_number("I")
    last_users = site.by_number("I")  # So that a page that uses one twice counts once.
    firsts = Scratch("CREATE TABLE uses (target, label, user)")
    for user, target, label in uses:
        if last_users[target] != user:
            if not users[target]:
                firsts.add("uses", (target, label, user))
            users[target] += 1
            last_users[target] = user
    firsts.flush()
    for target, label, user in firsts.execute("SELECT * FROM uses ORDER BY rowid"):
        yield target, label, user, users[target]


def _assets(site: MapContents) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each asset, in the order of first use."""
    lists = ((page.number, site.link_list(page.resources)) for page in site.pages())
    uses = (
        (user, target, kind)
        for user, links in chain(lists, site.stylesheets.items())
        for target, _, _, kind in links
        if kind in ASSET_KINDS and kind != "link"
    )
    for number, kind, user, users in _first_uses(site, uses):
        destination = follow(site, number)
        if row := site.rows.get(destination.end):
            status, size = row.status, row.size_bytes
        else:
            status, size = site.check_responses.get(destination.end) or (None, None)
        outcome = str(destination.outcome or Outcome.SKIPPED)
        yield site.url(number), kind, outcome, status, size, users, site.url(user)


def _write_sitemap(request: ExportRequest) -> None:
    """Write one XML sitemap, or an index and several files if the protocol's limits require it."""
    site = _contents(request)
    output = request.output
    if not site.first_page:
        raise BadInput(f"run {site.run} has no pages yet")
    origin = site.origin
    db = Scratch("CREATE TABLE pages (fingerprint, size, uri)")
    reasons: Counter[str] = Counter()
    pages = 0
    for page in site.pages():
        pages += 1
        if reason := site.why_not_indexable(page):
            reasons[reason] += 1
        elif page.url.startswith(f"{origin}/"):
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
    main_reason = ""
    for reason, words in (("noindex", "are noindex"), ("canonical", "name another as canonical")):
        if reasons[reason] > (pages - reasons["variant"]) / 2:
            main_reason = f" Most of the pages {words}: {reasons[reason]:,} of {pages:,}."
    if not sum(sizes):
        raise BadInput(
            f"no page of that run is indexable, and a sitemap may not be empty.{main_reason}"
        )
    if left_out := pages - sum(sizes):
        request.say(
            f"Left out as noindex, copies, too long or not on {origin}: {left_out:,}.{main_reason}"
        )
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
    "problems": Export(
        "each place on a site that needs fixing, with its cause",
        _write_problems,
        {
            **RUN_OPTION,
            "kind": "only problems of these kinds, such as broken,fragment",
            "severity": f"only problems of these severities: {', '.join(SEVERITIES)}",
        },
        repeatable=("kind", "severity"),
    ),
    "external": table(
        "each URL of another site, with its status and final URL",
        ("url", "outcome", "status", "final_url", "detail", "users", "found_on", "text"),
        lambda request: _external(_contents(request)),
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
