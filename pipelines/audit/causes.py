"""Name each finding's cause, which is the edit that would fix it.

A cause is usually the finding's URL, so a dead link in a footer is one cause on any number of
pages. But a template or a generator also makes the same mistake with a different URL each time.
So a finding has a pattern too, and `Problems` makes one cause of a pattern that enough URLs share:

| Finding | Its pattern |
| --- | --- |
| /order/7/ links to a broken /receipt/7/ | `/receipt/*`, with `*` for what the page's URL has |
| Nothing in /img/old/ can be found | `/img/old/*` |
| /guide redirects to /guide/ | `*/` |
| /docs/next/faq repeats /docs/faq | `/docs/next/*` |
| /blog/hats has no description | `/blog/*` |
"""

import re
from functools import lru_cache
from itertools import takewhile
from operator import eq

from webweft.pipelines.audit.problems import Finding
from webweft.pipelines.store.sitemap.contents import MapContents, without_index

ANY_PAGE = "*"

_WORD = re.compile(r"[\w%~+-]+")
_TOKEN = re.compile(rf"{_WORD.pattern}|.")
_NAME = re.compile(rf"(?<=[/=])({_WORD.pattern})(?:\.[\w.]*|/)?$")
_VALUE = re.compile(r"=[^&;#]*")
_URL = re.compile(r"https?://\S+")
_ORIGIN = re.compile(r"https?://[^/]+")
_STATUS = re.compile(r"\b[2-5]\d\d\b")

_BY_DETAIL = ("canonical", "hreflang", "sitemap", "script_error", "temporary", "to_home")
_BY_HOST = ("mixed_content", "local_link", "unchecked", "forbidden")
_BY_REDIRECT = ("redirect", "redirect_chain", "chain")
_NOT_BY_SECTION = ("trap", "broken", "wrong_target")


def pattern_beside(url: str, other: str) -> str | None:
    """Return a URL with `*` for another URL's name and what they share around it, if it has that.

    >>> pattern_beside("/edit/main/guide/faq.md", "/guide/faq.html")
    '/edit/main/*.md'
    >>> pattern_beside("/r/31/31/", "/order/31/"), pattern_beside("/a/b.txt?id=7", "/a/b.txt")
    ('/r/31/*', '*?id=*')
    >>> pattern_beside("/img/2021.png", "/order/1/") is None
    True
    """
    name, before, after = _around_name(other)
    if not name or name not in url:
        return None
    tokens = _TOKEN.findall(url)
    if name not in tokens:
        return None
    start = len(tokens) - 1 - tokens[::-1].index(name)
    head = _unshared(tokens[:start][::-1], before[::-1])[::-1]
    tail = _unshared(tokens[start + 1 :], after)
    return _VALUE.sub("=*", f"{''.join(head)}*{''.join(tail)}")


@lru_cache(maxsize=16)
def _around_name(url: str) -> tuple[str, list[str], list[str]]:
    """Return the last word of a URL's path or query, and the tokens before and after it."""
    origin = _ORIGIN.match(url)
    found = _NAME.search(without_index(url), origin.end() if origin else 0)
    if not found:
        return "", [], []
    return found[1], _TOKEN.findall(url[: found.start()]), _TOKEN.findall(url[found.end(1) :])


def _unshared(tokens: list[str], others: list[str]) -> list[str]:
    """Return the tokens after those that begin both lists. A word keeps its separators."""
    shared = sum(takewhile(bool, map(eq, tokens, others)))
    if shared < len(tokens) and _WORD.match(tokens[shared]):
        while shared and not _WORD.match(tokens[shared - 1]):
            shared -= 1
    return tokens[shared:]


class Causes:
    """Gives the findings of a map their causes and patterns."""

    def __init__(self, site: MapContents) -> None:
        self._site = site
        self._root = f"{site.origin}/"
        self._top = site.origin + site.facts.get("folder", "/")
        self._has_nothing = lru_cache(50_000)(lambda folder: not site.has_anything_under(folder))

    def name(self, found: Finding) -> Finding:
        """Return a finding with the names of its cause and pattern, unless its audit chose them."""
        position = None
        if found.cause:
            subject, pattern = found.cause, found.pattern
        else:
            subject, pattern = _subject(found), self._pattern(found)
            if pattern and found.found_on and found.text:
                place = self._site.link_place(found.found_on, found.url)
                position = f"{place} {found.text}" if place else None
        # Without the origin, a cause has one name wherever the site is served.
        cause = f"{found.kind}:{subject.replace(self._root, '/')}"
        pattern = pattern and f"{found.kind}:{pattern.replace(self._root, '/')}"
        return Finding(*found[:7], cause, pattern, position)

    def _pattern(self, found: Finding) -> str | None:
        kind, url, page = found.kind, found.url, found.found_on
        if kind in _BY_DETAIL:
            return _URL.sub("*", found.detail)
        if kind == "fragment" and url.startswith(f"{page}#"):
            return f"*{url.removeprefix(page or '')}"
        if kind == "empty_link" and not page:
            return f"{found.detail}: {found.text or ''}"
        end = _URL.search(found.detail) if kind in _BY_REDIRECT else None
        if end and (pattern := pattern_beside(end[0], url)):
            return pattern
        if kind in _BY_HOST and (origin := _ORIGIN.match(url)):
            return f"{origin[0]}/* ({_URL.sub('*', found.detail)})"
        if kind == "broken" and (folder := self._missing_folder(found)):
            return f"{folder}*"
        is_icon = kind == "link_without_text" and url.startswith(self._top)
        if is_icon or kind == "orphan" or (not page and kind not in _NOT_BY_SECTION):
            section, slash, _ = url.removeprefix(self._top).rstrip("/").partition("/")
            return f"{self._top}{section}/*" if slash else f"{self._top}*"
        return pattern_beside(url, page) if page and kind != "trap" else None

    def _missing_folder(self, found: Finding) -> str | None:
        """Return the outermost folder of a broken URL in which nothing works."""
        if not (origin := _ORIGIN.match(found.url)):
            return None
        # A host that gives a status is not gone as a whole.
        start = origin.end() + bool(_STATUS.search(found.detail))
        path = found.url.partition("?")[0].rstrip("/")
        folders = (path[: slash.end()] for slash in re.compile("/").finditer(path, start))
        return next(filter(self._has_nothing, folders), None)


def _subject(found: Finding) -> str:
    if found.kind == "trap":  # It is cut at a new URL in each run.
        return found.detail
    if found.kind == "certificate" and (origin := _ORIGIN.match(found.url)):
        return origin[0]
    if found.kind == "empty_link" and not found.found_on:
        return f"{found.url} ({found.detail}: {found.text or ''})"
    return found.url
