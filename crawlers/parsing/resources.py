"""What a page has beside its links: assets, feeds, and directives for search engines.

Links are given with their hrefs as they are written.
"""

import re
from collections.abc import Iterator

from turbohtml import Document, Element

from webweft.crawlers.parsing.headers import PageHeaders, header_text, media_type
from webweft.crawlers.parsing.html import references_in
from webweft.crawlers.parsing.text import clean_text
from webweft.pipelines.content import FORM, Link

FEED_RELS = frozenset({"alternate", "feed"})
_FEED_TYPES = (
    "application/atom+xml",
    "application/rss+xml",
    "application/rdf+xml",
    "application/feed+json",
)
_ROBOTS = ("robots", "googlebot", "bingbot", "yandex", "baiduspider", "applebot", "duckduckbot")
_SETTINGS = re.compile(r"(?:max-[\w-]+|unavailable_after)\s*:[^,]*")
_LINK_VALUE = re.compile(r'<([^>]*)>((?:[^,"<]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')
_SRCSET_URL = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:\s+[^,]*)?")
_URL_ATTRIBUTES = (  # Tag, attribute, and the kind of link.
    ("script", "src", "script"),
    *((tag, "src", "media") for tag in ("video", "audio", "source", "track")),
    ("object", "data", "object"),
    ("embed", "src", "object"),
    ("input", "src", "img"),
    *((tag, "cite", "link") for tag in ("blockquote", "q", "ins", "del")),
    *((tag, name, "img") for tag in ("image", "use") for name in ("href", "xlink:href")),
)
_KIND_BY_REL = {
    "stylesheet": "stylesheet",
    "mask-icon": "img",
    **dict.fromkeys(("preload", "modulepreload", "prefetch"), "preload"),
    "manifest": "manifest",
}
# Others, such as preconnect and pingback, name what need not answer a GET.
_RELATED = frozenset(
    [
        "alternate",
        "amphtml",
        "author",
        "contents",
        "copyright",
        "help",
        "index",
        "license",
        "next",
        "prev",
        "search",
    ]
)
_SOCIAL = re.compile(r"(?i)og:(?:image|video|audio)(?::url|:secure_url)?|twitter:image(?::src)?")
_CSS_WITH_URLS = re.compile(r"(?i)\((?:(?<=url\()|(?<=-set\())|@import")


def is_noindex(tree: Document, headers: PageHeaders) -> bool:
    metas = [meta for meta in tree.find_all("meta") if (meta.attr("name") or "").lower() in _ROBOTS]
    texts = [meta.attr("content") or "" for meta in metas]
    texts += [value.decode("latin-1") for value in headers.getlist(b"X-Robots-Tag")]
    return any(map(says_noindex, texts))


def says_noindex(directives: str) -> bool:
    """Return whether a robots directive keeps the main search engines from indexing a page.

    >>> [says_noindex(text) for text in ("follow,NOINDEX", "googlebot: none", "newsbot: noindex")]
    [True, True, False]
    >>> says_noindex("max-image-preview: none")
    False
    """
    robot = "robots"
    for word, colon in re.findall(r"([\w-]+)\s*(:?)", _SETTINGS.sub("", directives.lower())):
        if colon:
            robot = word
        elif word in ("noindex", "none") and robot in _ROBOTS:
            return True
    return False


def other_versions(tree: Document, headers: PageHeaders) -> Iterator[Link]:
    """Give the canonical and hreflang links of a page and of its Link headers."""
    elements = tree.select("link:is([rel~=canonical i], [hreflang])")
    for link in [*map(attributes_of, elements), *header_links(headers)]:
        href, rels = link.get("href"), link.get("rel", "").lower().split()
        is_translation = "alternate" in rels and "hreflang" in link
        if href and "canonical" in rels:
            yield href, "", "", "canonical"
        elif href and is_translation and not is_feed_type(link.get("type")):
            yield href, clean_text(link["hreflang"]), "", "hreflang"


def is_feed_type(content_type: str | None) -> bool:
    return media_type((content_type or "").encode()) in _FEED_TYPES


def attributes_of(element: Element) -> dict[str, str]:
    """Return an element's attributes in the form that `header_links` gives."""
    return {name: element.attr(name) or "" for name in element.attrs}


def has_directives(headers: PageHeaders) -> bool:
    """Return whether the headers hold directives, which can change while the ETag does not."""
    return bool(headers.getlist(b"X-Robots-Tag")) or any(
        "hreflang" in link or "canonical" in link.get("rel", "").lower()
        for link in header_links(headers)
    )


def header_links(headers: PageHeaders) -> Iterator[dict[str, str]]:
    """Give each link of the Link headers, as the attributes of a `<link>` element."""
    for value in headers.getlist(b"Link"):
        for href, parameters in _LINK_VALUE.findall(header_text(value)):
            named = {name.lower(): a or b for name, a, b in _PARAMETER.findall(parameters)}
            yield named | {"href": href}


def images_in(tree: Document) -> Iterator[Link]:
    """Give the icons, posters and images of a page."""
    for icon in tree.select("link:is([rel~=icon i], [rel~=apple-touch-icon i])"):
        if href := icon.attr("href"):
            yield href, "", "", "img"
    for video in tree.find_all("video"):
        if poster := video.attr("poster"):
            yield poster, "", "", "img"
    for image in tree.find_all("img") + tree.find_all("source"):
        sources = _SRCSET_URL.findall(image.attr("srcset") or "")
        if image.tag == "img" and (src := image.attr("src")):
            sources.append(src)
        for source in sources:
            yield source, clean_text(image.attr("alt") or ""), "", "img"


def other_resources_in(tree: Document) -> Iterator[Link]:
    """Give all that `images_in` does not."""
    for link in tree.find_all("link"):
        yield from _linked_by(link)
    for anchor in tree.select("a[rel][type]") + tree.select("area[rel][type]"):
        if is_feed_type(anchor.attr("type")):
            yield from _linked_by(anchor)
    for tag, name, kind in _URL_ATTRIBUTES:
        for element in tree.find_all(tag):
            if (source := element.attr(name)) and not source.startswith("#"):
                yield source, clean_text(element.attr("alt") or ""), "", kind
    for meta in tree.select("meta:is([property*=':'], [name*=':'])"):
        name = meta.attr("property") or meta.attr("name") or ""
        if _SOCIAL.fullmatch(name) and (source := meta.attr("content")):
            yield source, name.lower(), "", "object" if "video" in name else "social"
    for form in tree.find_all("form"):
        action, method = form.attr("action") or "#", form.attr("method") or "get"
        if method.lower() == "get" and not action.startswith(("#", "?")):
            yield action, "", "", FORM
    styles = [style.text for style in tree.find_all("style")]
    styles += [element.attr("style") or "" for element in tree.select("[style*='(']")]
    for css in filter(_CSS_WITH_URLS.search, styles):
        for url, kind in references_in(css):
            yield url, "", "", kind


def _linked_by(link: Element) -> Iterator[Link]:
    if srcset := link.attr("imagesrcset"):
        for source in _SRCSET_URL.findall(srcset):
            yield source, "", "", "img"
    href, rels = link.attr("href"), (link.attr("rel") or "").lower().split()
    if not href:
        return
    if kinds := [_KIND_BY_REL[rel] for rel in rels if rel in _KIND_BY_REL]:
        yield href, "", "", kinds[0]
    elif FEED_RELS.intersection(rels) and is_feed_type(link.attr("type")):
        yield href, clean_text(link.attr("title") or ""), "", "feed"
    # With a query it is usually one more view of the page, and every page has its own.
    elif _RELATED.intersection(rels) and link.attr("hreflang") is None and "?" not in href:
        yield href, rels[0], "", "link"
