"""Choosing a page's content by what the page itself shows: its landmarks, or its prose."""

import re
import warnings
from urllib.parse import urljoin

from turbohtml import Element

from webweft.analysis.content.tree import (
    CONTAINERS,
    HEADINGS,
    MAIN,
    Page,
    children,
    length,
    squeeze,
    unlinked_length,
)

_LANDMARKS = (
    "nav, header, footer, aside, search, [role=navigation], [role=banner], [role=contentinfo],"
    " [role=complementary], [role=search], [role=dialog], [role=alertdialog]"
)
_NAVIGATION = "nav, search, [role=navigation], [role=search], [role=dialog], [role=alertdialog]"
_CAPTION_LENGTH = 30  # As of "Table of Contents".
_SHINGLE = 12
_MAX_DEPTH = 24
_LETTER = re.compile(r"[^\W\d]")


def select_content(page: Page, within: Element | None = None) -> Element:
    """Return the element with a page's content, without the navigation in it.

    That is `within` if it is given, or else `main`, a dominant `article`, or the body.
    """
    body = page.body
    title = _title(page)
    root = within or find_main(body) or body
    for landmark in root.select(_LANDMARKS):
        if not landmark.matches(_NAVIGATION) and _is_around_content(landmark, title):
            landmark.extract()
    _remove_tables_of_contents(root, page)
    _remove_navigation(root)

    if root is body:
        articles = body.select("article:not(article *)")
        if len(articles) == 1 and length(articles[0]) > 0.8 * length(body):
            root = articles[0]
    if title and root not in title.ancestors and not root.select_one("h1"):
        root.insert(0, title)
    return root


def _title(page: Page) -> Element | None:
    """Return the page's main heading, which may stand apart from its text. A logo is a link."""
    headings = page.body.select("h1") or list(filter(page.is_named_by, page.body.select("h2")))
    unlinked = [heading for heading in headings if unlinked_length(heading)]
    return max(unlinked, key=lambda h: (page.is_named_by(h), length(h)), default=None)


def find_main(body: Element) -> Element | None:
    main = max(body.select(MAIN), key=lambda element: len(element.text), default=None)
    return main if main and (main.text.strip() or main.select_one("img")) else None


def _is_around_content(landmark: Element, title: Element | None) -> bool:
    """Return whether a header, footer or aside is the site's, and not part of an article."""
    if landmark.select_one(MAIN):
        return False
    if landmark.closest("article, section, blockquote, figure"):
        return False
    is_mostly_links = 2 * unlinked_length(landmark) < length(landmark)
    if landmark.closest(MAIN):
        return is_mostly_links and not landmark.select_one("h1")
    # With no `main`, the content's own are the header with its title, and a note after a paragraph.
    is_own = landmark.matches("p + aside") or (title is not None and landmark in title.ancestors)
    return is_mostly_links or not is_own


def _remove_navigation(root: Element) -> None:
    """Remove menus, but for one that is most of the content, as on an index page."""
    menus = [menu for menu in root.select(_NAVIGATION) if not menu.select_one(f"{MAIN}, h1")]
    if not menus:
        return
    largest = max(menus, key=length)
    for menu in menus:
        if menu is not largest and largest not in menu.ancestors:
            menu.extract()
    rest = length(root) - length(largest)
    if root.tag == "body":
        is_content = rest <= sum(map(length, root.select(HEADINGS)))
    else:
        is_content = rest < length(largest)
    if not is_content:
        largest.extract()


def _remove_tables_of_contents(root: Element, page: Page) -> None:
    """Remove the lists that have nothing but links to parts of the page itself."""
    for listing in root.select(":is(ul, ol, dl):not(li *, dd *)"):
        first = listing.select_one("a[href]")
        if first is None or not _is_to_part(first, page):
            continue
        links = listing.select("a[href]")
        if len(links) < 2 or not all(_is_to_part(link, page) for link in links):
            continue
        letters = sum(len(_LETTER.findall(link.text)) for link in links)
        if letters == len(_LETTER.findall(listing.text)):
            box = listing.parent
            listing.extract()
            is_box = isinstance(box, Element) and box != root and len(box) < 8
            if box and is_box and length(box) < _CAPTION_LENGTH and not box.select_one("h1, img"):
                box.extract()


def _is_to_part(link: Element, page: Page) -> bool:
    address, _, fragment = (link.attr("href") or "").partition("#")
    if not fragment or fragment.startswith(("/", "!")):  # Those are the routes of an app.
        return False
    try:
        return not address or urljoin(page.base_url, address) == page.url
    except ValueError:
        return False


def find_article(page: Page) -> Element | None:
    """Return the element that holds the text that trafilatura takes for the page's article.

    trafilatura only chooses, since its own output lacks anchors and the languages of code.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SOCKS support")  # For its downloader, which is unused.
        import trafilatura  # It is slow to import, and most sites never need it.

    html = f"<html>{page.body.html}</html>"
    chosen = squeeze(trafilatura.extract(html, fast=True, include_comments=False) or "")
    shingles = {chosen[start : start + _SHINGLE] for start in range(len(chosen))}

    def is_chosen(run: str) -> bool:
        text = squeeze(run)
        return len(text) >= _SHINGLE and {text[:_SHINGLE], text[-_SHINGLE:]} <= shingles

    weights = {run: len(run) * is_chosen(run) for run in page.body.stripped_strings}

    def weigh(element: Element) -> int:
        return sum(map(weights.__getitem__, element.stripped_strings))

    main = find_main(page.body)
    root = main if main and weigh(main) else page.body
    total = weigh(root)
    if not total:
        return None
    for _ in range(_MAX_DEPTH):
        heaviest = max(children(root), key=weigh, default=None)
        if heaviest is None or weigh(heaviest) < 0.95 * total:
            break
        if heaviest.tag not in CONTAINERS or root.tag == "article":
            break
        root = heaviest

    # What trafilatura left out between the paragraphs is teasers, sharing links and the like.
    for box in list(children(root)):
        is_left_out = box.tag in CONTAINERS and not weigh(box)
        # One that is longer than the prose is the list on an index page.
        is_minor = _SHINGLE <= length(box) < total and not box.select_one("pre, table, figcaption")
        if is_left_out and is_minor and not any(map(page.is_named_by, box.select(HEADINGS))):
            box.extract()
    return root
