"""Parse a page once, into one record that answers every later question about it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote
from zlib import crc32

import msgspec
from turbohtml import Document, Element, Namespace

from webweft.crawlers.parsing.empty_links import empty_links_in, mark_unchecked
from webweft.crawlers.parsing.headers import PageHeaders, PlainHeaders
from webweft.crawlers.parsing.html import HtmlDocument, PageLinks, links_in, refresh_keeps_fragment
from webweft.crawlers.parsing.markup import TooComplex, parse_html
from webweft.crawlers.parsing.processes import serve_requests
from webweft.crawlers.parsing.resources import (
    images_in,
    is_noindex,
    other_resources_in,
    other_versions,
)
from webweft.crawlers.parsing.signature import is_from_disk, signature_of
from webweft.crawlers.parsing.text import clean_text, lowered
from webweft.crawlers.parsing.urls import WEB, Targets, split_route
from webweft.crawlers.parsing.visible import (
    MainContent,
    controls_in,
    has_accept_button,
    looks_like_shell,
    may_be_error_page,
    take_main_content,
)
from webweft.pipelines.columns import Extraction, extract
from webweft.pipelines.content import (
    NEVER_HTML,
    Link,
    Links,
    PageContent,
    Scripts,
    SeoFields,
    leads_somewhere,
)

SHORT_TEXT = 4000  # Characters, with the page's indentation.
MAX_EMPTY_LINKS = 100  # Of one page.

_HEADING_ANCHORS = ":is(h1, h2, h3, h4, h5, h6, section, dt)[id], :is(h1, h2, h3, h4, h5, h6) [id]"
_CODE_TYPES = ("", "module", "text/javascript", "application/javascript")
_CONTAINERS = frozenset({"div", "nav", "ul", "ol", "main", "aside", "section", "header", "tbody"})
_DATA = re.compile(r'"[^"\n]*"|\'[^\'\n]*\'|[\d\s,]+')
_NUMBERS = re.compile(r"\d+")


class Template(NamedTuple):
    """Which scripts a page runs, and where. A few pages of one tell whether all need a browser."""

    files: int  # A hash of the names of the script files.
    details: int  # A hash of inline scripts without their data, and of the ids of empty containers.


@dataclass(slots=True)
class ParsedPage:
    """All that a crawl knows of a page. It is plain data, so it can pass between processes."""

    title: str | None
    content: PageContent  # What the store keeps. A crawl goes on with the copy in its `Visit`.
    text: str  # A line for each run of text.
    headline: str  # The title and the main headings, in lower case.
    short_text: str | None  # The body's text in lower case, if there is little.
    may_say_missing: bool  # It has words such as "not found".
    has_accept_button: bool  # Only short pages are searched.
    looks_like_shell: bool  # It has scripts, and next to no text.
    noscript_links: int  # Of such a shell.
    # These two are read only with `may_render`.
    template: Template | None  # None if it runs no script.
    main: MainContent
    extracted: dict[str, Any] = field(default_factory=dict)  # The columns of `-a extract=`.


class ParseOptions(NamedTuple):
    """What a run wants of each page beyond the usual."""

    extractions: Sequence[Extraction] = ()
    may_render: bool = True  # Without a browser, what decides on rendering need not be read.
    keeps_html: bool = False


DEFAULT_OPTIONS = ParseOptions()


def read_page(
    body: bytes,
    url: str,
    headers: PageHeaders,
    name: str,
    options: ParseOptions = DEFAULT_OPTIONS,
    is_rendered: bool = False,
) -> ParsedPage:
    """Parse a response's body. `name` is the page's canonical URL. Raises `TooComplex`."""
    tree = parse_html(body, headers.get(b"Content-Type"))
    extracted = extract(options.extractions, tree)
    html = html_of(tree) if options.keeps_html else None
    page = page_of(HtmlDocument(tree, url), headers, name, options.may_render, is_rendered)
    page.extracted, page.content.html = extracted, html
    return page


def html_of(tree: Document) -> bytes:
    """Return a page's HTML in UTF-8, whatever its own encoding. Call this before `page_of`."""
    return tree.serialize().encode(errors="replace")


def page_of(
    document: HtmlDocument,
    headers: PageHeaders,
    name: str,
    may_render: bool = True,
    is_rendered: bool = False,
) -> ParsedPage:
    """Make the record of a document. This takes its tree apart, so the order matters."""
    tree = document.tree
    body, controls, has_scripts = tree.find("body"), controls_in(tree), bool(tree.find("script"))
    template = template_of(tree) if may_render else None
    headings = [h.attr("id") or "" for h in tree.select(_HEADING_ANCHORS)] if is_rendered else []

    title, content, links, h1_texts, body_text = _read_and_remove_code(document, headers, name)
    headline = lowered(clean_text(" | ".join([title or "", *h1_texts])))
    short_text = lowered(body_text) if len(body_text) <= SHORT_TEXT else None
    runs = list(tree.stripped_strings)
    if is_rendered or not is_from_disk(name, headers):
        images = [url for url, _, _, kind in content.resources if kind == "img"]
        content.signature = signature_of(document, runs, headline, images)
    can_accept = short_text is not None and has_accept_button(controls)
    is_shell = bool(has_scripts and body and looks_like_shell(body))
    noscript_links = len(tree.select("noscript a")) if is_shell else 0

    _count_own_words(content, tree)
    if is_rendered:
        content.scripts = Scripts(links=[], errors=[], headings=headings)
        _add_routes(content, links, name)
    return ParsedPage(
        title=title,
        content=content,
        text="\n".join(runs),
        headline=headline,
        short_text=short_text,
        may_say_missing=may_be_error_page(headline, short_text or ""),
        has_accept_button=can_accept,
        looks_like_shell=is_shell,
        noscript_links=noscript_links,
        template=template,
        main=take_main_content(tree) if may_render else MainContent(),
    )


def content_of(document: HtmlDocument, headers: PageHeaders) -> tuple[str | None, PageContent]:
    """Return only the title and what the store keeps, which is all that `check` needs."""
    draft = _read_and_remove_code(document, headers, document.url)
    _count_own_words(draft.content, document.tree)
    return draft.title, draft.content


class _Draft(NamedTuple):
    title: str | None
    content: PageContent  # Without its word count and sketch.
    links: PageLinks
    h1_texts: list[str]
    body_text: str


def _read_and_remove_code(document: HtmlDocument, headers: PageHeaders, name: str) -> _Draft:
    """Read what the store keeps, and take the scripts and styles out of the tree."""
    tree, title = document.tree, document.title
    mark_unchecked(tree)
    links = links_in(document, headers)
    images = list(images_in(tree))
    written = [*other_versions(tree, headers), *other_resources_in(tree), *images]
    resources = _resolve_resources(document, written, links)
    spellings = {link[0]: spelled for link, spelled in resources.items()} | links.request_urls
    ids = [element.attr("id") or "" for element in tree.select("[id]:not(script)")]
    anchors = dict.fromkeys(ids + [anchor.attr("name") or "" for anchor in tree.select("a[name]")])
    description, noindex = _description(tree), is_noindex(tree, headers)
    asks_password = bool(tree.select("input[type=password i]"))
    seo = _markup_faults(tree, ids)
    if len(links.request_urls) == 1:  # Only such a page is taken for a redirect.
        seo = seo._replace(keeps_fragment=refresh_keeps_fragment(tree))

    # Searches come first, since the parser rebuilds its index after each change to the tree.
    body, h1s, styles = tree.find("body"), tree.find_all("h1"), tree.find_all("style")
    _remove(tree.find_all("script"))  # Their text often differs on each visit.
    body_text = body.text.strip() if body else ""  # Stored hashes include the body's styles.
    h1 = next(filter(None, map(_heading_text, h1s[:3])), None)
    h1_texts = [heading.text for heading in h1s[:3]]
    _remove(styles)

    # Pages that scripts fill in are all empty, and only their titles tell them apart.
    fingerprint = [body_text or title or document.url, *links.hrefs, *(link[0] for link in images)]
    content = PageContent(
        links=Links.of(links.links),
        resources=list(resources),
        jumps=_jumps_to_check(links, name, anchors),
        anchors=list(anchors),
        spellings={url: spelled for url, spelled in spellings.items() if url != spelled},
        description=description,
        noindex=noindex,
        asks_password=asks_password,
        fingerprint=_digest(fingerprint),
        seo=seo._replace(
            h1=h1, h1_count=len(h1s), lang=_language(tree), text_hash=_digest([body_text])
        ),
    )
    return _Draft(title, content, links, h1_texts, body_text)


def template_of(tree: Document) -> Template | None:
    """Return a page's template, or None if it runs no script."""
    files, details = [], []
    for script in tree.find_all("script"):
        if (script.attr("type") or "").lower() in _CODE_TYPES:
            if source := script.attr("src"):
                files.append(source.partition("?")[0].rpartition("/")[2])
            else:
                details.append(_DATA.sub("", script.text[:300]))
    if not files and not details:
        return None
    # ":empty" also matches an element that holds only a comment.
    childless = [element for element in tree.select("[id]:empty") if not element.children]
    empty = [element for element in childless if element.tag in _CONTAINERS]
    details += sorted({_NUMBERS.sub("", element.attr("id") or "") for element in empty})
    return Template(_checksum(files), _checksum(details))


def _checksum(parts: list[str]) -> int:
    return crc32(" ".join(parts).encode(errors="replace"))


def _remove(elements: list[Element]) -> None:
    for element in elements:
        element.extract()


def _resolve_resources(
    document: HtmlDocument, written: list[Link], found: PageLinks
) -> dict[Link, str]:
    """Return each resource with the URL to request, which is "" if it is invalid."""
    targets = Targets(document.base, document.url, document.codec)
    resources = {}
    for href, text, rel, kind in written:
        if not (target := targets[href]):
            continue
        url, request_url = target
        is_checked_as_link = kind == "link" and url in found.request_urls
        can_be_judged = request_url.startswith(WEB) or not request_url or kind in NEVER_HTML
        if can_be_judged and not is_checked_as_link:
            resources[url, text, rel, kind] = request_url
    return resources


def _jumps_to_check(found: PageLinks, name: str, anchors: dict[str, None]) -> Links:
    """Return the links to fragments of other pages, and those to this page that lead nowhere."""
    return Links.of(
        [
            (target or name, fragment, text)
            for target, fragment, text in found.jumps
            if target or not (fragment in anchors or leads_somewhere(fragment, anchors))
        ]
    )


def _add_routes(content: PageContent, found: PageLinks, name: str) -> None:
    """Turn each link to a route in a fragment into a link to that page."""
    document, site = name.partition("#")[0], name[: name.index("/", 8) + 1]
    links = list(content.links)
    jumps = [jump for jump in content.jumps if not split_route("", jump[1])]
    for target, fragment, text in found.jumps:
        target = target or document
        if target == document and unquote(fragment) in content.anchors:
            continue  # As in a schema's #/definitions/name.
        if target.startswith(site) and (route := split_route(target, fragment)):
            url, anchor = route
            links.append((url, text, "", "a"))
            if anchor:
                jumps.append((url, anchor, text))
    content.links, content.jumps = Links.of(dict.fromkeys(links)), Links.of(jumps)


def _digest(parts: list[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:24]


def _description(tree: Document) -> str | None:
    metas = tree.select("meta[name=description i]")
    return next(filter(None, (clean_text(meta.attr("content") or "") for meta in metas)), None)


def _language(tree: Document) -> str | None:
    root = tree.root
    return clean_text((root and (root.attr("lang") or root.attr("xml:lang"))) or "") or None


def _heading_text(heading: Element) -> str:
    if text := clean_text(heading.text).rstrip("\N{PILCROW SIGN} "):  # Manuals' permalinks.
        return text
    logo = heading.select_one("img[alt]")
    return clean_text(logo.attr("alt") or "") if logo else ""


def _markup_faults(tree: Document, ids: list[str]) -> SeoFields:
    """Return the fields that say what is wrong with a page's markup."""
    without_alt = _images_without_alt(tree)
    repeated = []
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if name and count > 1]
    empty_links = islice(empty_links_in(tree), MAX_EMPTY_LINKS)
    return SeoFields(
        images_without_alt=len(without_alt),
        first_without_alt=clean_text(without_alt[0])[:200] if without_alt else None,
        json_ld_fault=_json_ld_fault(tree),
        titles=sum(title.namespace is Namespace.HTML for title in tree.find_all("title")),
        duplicate_ids=len(repeated),
        first_duplicate_id=clean_text(repeated[0]) if repeated else None,
        empty_links=list(dict.fromkeys((link.detail, link.text) for link in empty_links)),
    )


def _images_without_alt(tree: Document) -> list[str]:
    """Return their sources. An empty `alt` marks an image as decoration, as these roles do."""
    images = tree.select("img:not([alt], [role=presentation], [role=none], [aria-hidden=true])")
    return [image.attr("src") or "" for image in images]


def _json_ld_fault(tree: Document) -> str | None:
    for script in tree.select("script[type*=json i]"):
        if (script.attr("type") or "").strip().lower() == "application/ld+json":
            try:
                json.loads(script.text, parse_constant=int)  # This refuses NaN, as JSON does.
            except json.JSONDecodeError as error:
                return f"{error.msg.removesuffix(' at')}, in line {error.lineno} of the script"
            except (ValueError, RecursionError):
                return "it has a value that JSON does not allow"
    return None


def _count_own_words(content: PageContent, tree: Document) -> None:
    """Add the word count and sketch of `<main>`, or else of the body, whose menus are removed."""
    from webweft.analysis.duplicates import count_and_sketch  # numpy is slow to import.

    # Unlike a search, a walk that stops at the first match does not rebuild the parser's index.
    own = next(tree.iter_elements("main"), None)
    own = own or next(tree.remove("nav, aside, footer").iter_elements("body"), None)
    word_count, sketch = count_and_sketch(" ".join(own.strings) if own else "")
    content.seo = content.seo._replace(word_count=word_count, sketch=sketch)


class Unparsed(NamedTuple):
    """A request to this module, when it runs as a process of a `ProcessPool`."""

    body: bytes
    url: str
    headers: dict[bytes, list[bytes]]
    name: str
    options: ParseOptions


Answer = ParsedPage | str
"""A page, or else the limit that it is past."""


def parse(body: bytes, url: str, headers: PageHeaders, name: str, options: ParseOptions) -> Answer:
    try:
        return read_page(body, url, headers, name, options)
    except TooComplex as error:
        return str(error)


def _answer(request: bytes) -> bytes:
    body, url, headers, name, options = msgspec.msgpack.decode(request, type=Unparsed)
    try:
        return msgspec.msgpack.encode(parse(body, url, PlainHeaders(headers), name, options))
    except Exception:
        return b""  # The crawl's own process will parse it, and can show the error.


if __name__ == "__main__":
    serve_requests(_answer)
