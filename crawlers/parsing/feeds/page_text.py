"""The part of a web page that is its own, and the dates and prices that are written in it."""

import re

from turbohtml import Element

from webweft.analysis.content.tree import HEADINGS, MAIN, children, length

_DAY = r"\d\d?(?:st|nd|rd|th|er|\.|º)?"
_MONTH = r"[^\W\d_]{3,12}\.?"
_YEAR = r"(?:19|20)\d\d(?!\d)"
DATE = re.compile(
    rf"(?<![\w.])(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d"
    rf"|{_DAY}[ -](?:de |of )?{_MONTH},?[ -](?:de )?{_YEAR}|{_MONTH} {_DAY},? {_YEAR})"
    r"(?!\d|[-/.]\d\d?[-/.]\d)"
    rf"|{_YEAR} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]"
)
RELATIVE_DATE = re.compile(
    r"(?i)\b(?:(?:about |over )?(?:\d+ ?|an? |a few )(?:sec|min|h|d|w|mo|y)[a-z]* ago|just now"
    r"|(?:vor|il y a|hace|há) \d+ (?:se[ckg]|min|stund|tag|woch|heur|jour|hora|d[ií]a)\w*)\b"
)
_CURRENCY = r"(?:[$€£¥₹₽₩₺₪]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|JPY|SEK|NOK|DKK|PLN|kr|zł|Kč)\b)"
MONEY = re.compile(rf"{_CURRENCY} ?\d|\d ?(?:{_CURRENCY}|円|元|(?i:euros?|dollars?|pounds?)\b)")

_MENUS = (
    "nav, search, [role=navigation], [role=search], [role=dialog], [role=alertdialog], [role=menu]"
)
_ASIDES = "aside, [role=complementary], [role=banner], [role=contentinfo]"
_IN_CONTENT = f"article, li, tr, section, a, {MAIN}"
_NAMES_AN_ASIDE = re.compile(
    r"(?i)(?:^|\s)(?!(?:has|with|no|tag|category|is)[-_])(?:\S*[-_])?"
    r"(?:side-?bar|nav|navbar|navigation|menu|breadcrumbs?|pagination|pager|toc|related|popular"
    r"|trending|recommended|promos?|ads?|advert\w*|sponsored|cookies?|consent|tag-?cloud)(?![a-z])"
)
_NAMES_A_FRAME = re.compile(r"(?i)(?:^|\s)(?:site-|page-)?(?:header|footer|masthead)(?:\s|$)")
_HEADS_AN_ASIDE = re.compile(
    r"(?i)\s*(?:(?:most )?popular|most (?:read|viewed)|related|trending|recommended|see also"
    r"|you (?:may|might)|from (?:our|the) (?:blog|archives?)|recent comments|tags|categories"
    r"|editor\S* (?:picks?|choice)|don.t miss)"
    r"(?: \w+){0,3}\W*"
)


def own_part(body: Element) -> Element:
    """Remove a page's menus, sidebars and teasers, and return the element that holds the rest."""
    total = length(body)
    for element in body.select(f"{_MENUS}, {_ASIDES}, header, footer, [class], [id]"):
        if _is_around_content(element, total):
            element.extract()
    for heading in body.select("h2, h3, h4, h5, h6"):
        if _HEADS_AN_ASIDE.fullmatch(heading.text) and not heading.closest("a, li"):
            _remove_teasers_under(heading, length(body))
    main = max(body.select(MAIN), key=length, default=None)
    return main if main and length(main) else body


def text_in(*nodes: Element) -> str:
    """Return the text on one line, with a space wherever markup divides it."""
    return " ".join(word for node in nodes for run in node.strings for word in run.split())


def _is_around_content(element: Element, page_length: int) -> bool:
    names = f"{element.attr('class') or ''} {element.attr('id') or ''}"
    if element.tag in ("header", "footer") or _NAMES_A_FRAME.search(names):
        # A post may have a header too, but is only a small part of the page.
        parent = element.parent
        is_around = bool(
            parent and not element.closest(_IN_CONTENT) and 2 * length(parent) > page_length
        )
    elif element.matches(f"{_MENUS}, {_ASIDES}"):
        is_around = True
    else:
        is_named = _NAMES_AN_ASIDE.search(names) and not element.matches(f"{MAIN}, {HEADINGS}")
        # A terms page has a section named "cookies", and a restaurant's a "menu".
        is_around = bool(is_named) and _is_mostly_for_links(element)
    if not is_around or element.select_one(f"{MAIN}, h1"):
        return False
    return length(element) < 0.9 * page_length


def _is_mostly_for_links(element: Element) -> bool:
    linked = sum(map(length, element.select("a[href]")))
    return element.tag == "a" or 8 * linked > length(element)


def _remove_teasers_under(heading: Element, page_length: int) -> None:
    """Remove what follows a heading such as "Most read", unless the page has little else."""
    parent = heading.parent
    if not isinstance(parent, Element):
        return
    siblings = list(children(parent))
    section = [heading]
    for sibling in siblings[siblings.index(heading) + 1 :]:
        if sibling.matches(HEADINGS) and sibling.tag <= heading.tag:
            break
        if not sibling.matches(HEADINGS) and not _is_mostly_for_links(sibling):
            break
        section.append(sibling)
        if len(sibling.select("a[href]")) > 1:
            break
    if sum(map(length, section)) < 0.9 * page_length:
        for element in section:
            element.extract()
