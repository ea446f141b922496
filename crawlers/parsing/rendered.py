"""What a page is, given the document that its scripts made."""

import re
from dataclasses import replace

from scrapy.http import Response
from selectolax.lexbor import LexborHTMLParser

from webweft.crawlers.parsing.barriers import is_shell
from webweft.crawlers.parsing.markup import TooComplex, parse_body, parse_html
from webweft.crawlers.parsing.pages import read_page
from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.routes import has_route, page_name
from webweft.crawlers.parsing.text import clean_text
from webweft.crawlers.parsing.urls import WEB, to_request
from webweft.pipelines.content import Links, Scripts
from webweft.pipelines.items import BY_SCRIPT, SCRIPT_FAILED, Outcome

MOST_ERRORS = 5
_SAYS_IT_FAILED = re.compile(
    r"(?i)loading|error|fail|went wrong|unable|(?:could|can) ?n[o'\u2019]t"
)


def read_rendered(
    raw: Reading,
    reply: Response,
    final_url: str,
    html: str | None,
    errors: list[str],
    mishaps: list[str],
) -> Reading:
    """`raw` is the reply as it came. `mishaps` are errors if the page lacks its content."""
    before, url = raw.visit.content, raw.visit.url
    assert before
    assert raw.page
    # A reply that has not changed says nothing of what its scripts will fetch.
    visit = replace(raw.visit, etag=None, modified=None)
    errors = list(dict.fromkeys(map(clean_text, errors)))[:MOST_ERRORS]
    target = page_name(final_url) if final_url.startswith(WEB) else url
    if target != url and (html is None or _path(target) != _path(url)):
        hop = raw.as_no_page(Outcome.REDIRECT, BY_SCRIPT)
        hop.visit.redirect_to = target
        hop.next_url = target if has_route(target) else to_request(final_url)
        return hop
    try:
        headers = reply.headers.copy()
        headers[b"Content-Type"] = b"text/html; charset=utf-8"
        parsed = html and read_page(
            html.encode(), to_request(reply.url), headers, url, has_routes=True
        )
    except TooComplex as error:
        return raw.as_no_page(Outcome.SKIPPED, f"limit: {error}")
    if not parsed:
        if is_shell(raw):
            return raw.as_no_page(Outcome.UNREACHABLE, SCRIPT_FAILED + "; ".join(errors))
        visit.content = replace(before, scripts=Scripts([], errors, [], has_run=False))
        return replace(raw, visit=visit)
    tree = parse_html((html or "").encode())
    headings = [
        node.id or ""
        for node in tree.css(":is(h1,h2,h3,h4,h5,h6,section,dt)[id], :is(h1,h2,h3,h4,h5,h6) [id]")
    ]
    if mishaps and _lacks_content(tree):
        errors += map(clean_text, dict.fromkeys(mishaps[:MOST_ERRORS]))
    visit.title, content, excerpt, page = parsed
    had, has = set(before.links.targets), dict.fromkeys(content.links.targets)
    added = [target for target in has if target not in had]
    # Scripts may take away a link that other crawlers, and visitors without scripts, still follow.
    removed = [link for link in before.links if link[0] not in has]
    visit.content = replace(
        content,
        links=Links.of([*content.links, *removed]),
        resources=list(dict.fromkeys([*before.resources, *content.resources])),
        spellings=before.spellings | content.spellings,
        scripts=Scripts(added, errors, headings),
    )
    reading = Reading(visit, raw.cookies, page, excerpt=excerpt)
    if errors and not added and is_shell(reading):
        return raw.as_no_page(Outcome.UNREACHABLE, SCRIPT_FAILED + "; ".join(errors))
    return reading


def _path(url: str) -> list[str]:
    """An app that notes its state in the query has not gone elsewhere."""
    return [part.partition("?")[0] for part in url.split("#")]


def lacks_content(reading: Reading) -> bool:
    source = reading.page and reading.page.source
    return bool(source and _lacks_content(parse_body(*source)[0]))


def _lacks_content(tree: LexborHTMLParser) -> bool:
    tree.strip_tags(["script", "style", "nav", "header", "footer", "aside", "button"])
    main = tree.css_first("main, article") or tree.body
    if main is None:
        return True
    has_code = main.css_first("pre")
    main.strip_tags(["pre"])  # An error's view may show its stack.
    text = " ".join(main.text(separator=" ").split())
    main.strip_tags(["h1", "h2", "h3", "a"])
    is_empty = not main.text(strip=True) and not main.css_first("img, video, canvas, svg, li, td")
    return (is_empty and not has_code) or (len(text) < 300 and bool(_SAYS_IT_FAILED.search(text)))
