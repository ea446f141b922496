"""A race's questions in the Action API's words, and its answers in the race's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, cast
from urllib.parse import unquote

from webweft.analysis.wikirace.both_ends import BATCH, Ask, Query, Reply
from webweft.analysis.wikirace.graph import LinkGraph
from webweft.crawlers.wikirace.mediawiki.client import ApiError, Client

ARTICLES = 0
_FORBIDDEN_IN_TITLES = frozenset("|<>[]{}\x1f")

_PARAMETERS: dict[Ask, dict[str, object]] = {
    # Following redirects here matters: a redirect's own page can hold links besides its target.
    Ask.LINKS: {"prop": "links", "plnamespace": ARTICLES, "pllimit": "max", "redirects": 1},
    Ask.BACKLINKS: {
        "prop": "linkshere|redirects",
        "lhnamespace": ARTICLES,
        "lhlimit": "max",
        "lhprop": "title",
        "lhshow": "!redirect",
        "rdnamespace": ARTICLES,
        "rdlimit": "max",
        "rdprop": "title",
    },
    Ask.TWO_HOPS: {
        "generator": "links",
        "gplnamespace": ARTICLES,
        "gpllimit": "max",
        "redirects": 1,
        "prop": "links",
        "pllimit": "max",
    },
}


@dataclass(frozen=True)
class Named:
    """What a title stands for, once it is normalised and its redirects are followed."""

    title: str
    exists: bool = False
    is_article: bool = False
    is_disambiguation: bool = False


@dataclass(frozen=True)
class Opening:
    names: dict[str, Named]
    near_end: Reply
    complete: list[str]  # The titles whose backlinks and redirects are all in `near_end`.


async def open_race(client: Client, start: str, end: str, others: Sequence[str] = ()) -> Opening:
    """Resolve the titles, and get the end's backlinks: one request for 50 titles."""
    titles = [title for title in dict.fromkeys([start, end, *others]) if _may_be_title(title)]
    parameters: dict[str, object] = {
        "titles": "|".join(titles[:BATCH]),
        "redirects": 1,
        "converttitles": 1,
        "prop": "pageprops|redirects",
        "ppprop": "disambiguation",
        "rdnamespace": ARTICLES,
        "rdlimit": "max",
        "rdprop": "title",
    }
    backlinks = {"list": "backlinks", "bltitle": end, "blnamespace": ARTICLES, "bllimit": "max"}
    try:
        answer = await client.query(parameters | backlinks | {"blfilterredir": "nonredirects"})
    except ApiError as error:
        if error.code != "invalidtitle":
            raise
        answer = await client.query(parameters)
    found = answer.get("query", {})
    names = {title: _named(found, title) for title in (start, end, *others)}
    for first in range(BATCH, len(titles), BATCH):
        batch = titles[first : first + BATCH]
        more = await client.query({"titles": "|".join(batch), "redirects": 1, "converttitles": 1})
        names |= {title: _named(more.get("query", {}), title) for title in batch}
    linked = _followed(found, end, "normalized")
    reply = Reply(links=[(page["title"], linked) for page in found.get("backlinks", ())])
    reply.redirects = _pairs(found, "redirects") + _incoming(found, "redirects")
    whole = "continue" not in answer and linked == names[end].title
    return Opening(names, reply, [linked] if whole else [])


async def answer_query(client: Client, query: Query) -> Reply:
    parameters = _PARAMETERS[query.ask] | {"titles": "|".join(query.pages)}
    if query.targets:
        parameters["pltitles"] = "|".join(query.targets)
    answer = await client.query(parameters | cast(dict[str, object], query.cursor or {}))
    found = answer.get("query", {})
    pages = found.get("pages", ())
    reply = Reply(cursor=answer.get("continue"))
    if query.ask is Ask.BACKLINKS:
        reply.links, reply.redirects = _incoming(found, "linkshere"), _incoming(found, "redirects")
        return reply
    articles = [page for page in pages if _is_article(page)]
    reply.missing = [page["title"] for page in pages if not _is_article(page)]
    reply.redirects = _pairs(found, "redirects")
    if query.ask is Ask.TWO_HOPS:
        # A redirect's target is listed whether or not it is linked itself.
        landed = {target for _, target in reply.redirects}
        listed = [page["title"] for page in articles] + [alias for alias, _ in reply.redirects]
        reply.links = [(query.pages[0], title) for title in listed if title not in landed]
    reply.links += [(p["title"], link["title"]) for p in articles for link in p.get("links", ())]
    return reply


async def same_but_for_case(client: Client, title: str) -> str | None:
    matches = await _search(client, {"list": "search", "srsearch": title, "srwhat": "nearmatch"})
    return next((match for match in matches if match.casefold() == title.casefold()), None)


async def near_titles(client: Client, title: str) -> list[str]:
    hits = await _search(client, {"list": "search", "srsearch": title, "srlimit": 5})
    # Most wikis' search forgives no typing mistake, so look at the titles that begin alike too.
    opening = title[: max(3, len(title) // 3)].strip()
    alike = await _search(client, {"list": "allpages", "apfrom": opening, "aplimit": "max"})
    by_folded = {name.casefold(): name for name in alike}
    close = [by_folded[name] for name in get_close_matches(title.casefold(), by_folded, 3, 0.7)]
    return list(dict.fromkeys(close + hits))[:5]


async def _search(client: Client, parameters: Mapping[str, object]) -> list[str]:
    with suppress(ApiError):  # Search may be off, or dislike the text.
        found = (await client.query(parameters)).get("query", {})
        return [page["title"] for page in found.get(parameters["list"], ())]
    return []


def _may_be_title(title: str) -> bool:
    return bool(title) and _FORBIDDEN_IN_TITLES.isdisjoint(title)


def _followed(found: dict[str, Any], title: str, *kinds: str) -> str:
    steps = LinkGraph()
    for kind in kinds:
        steps.redirects.update(_pairs(found, kind))
    return steps.landing(title)


def _named(found: dict[str, Any], title: str) -> Named:
    title = _followed(found, title, "normalized", "converted", "redirects")
    for page in found.get("pages", ()):
        if page.get("title") == title and not page.get("missing") and not page.get("invalid"):
            marked = "disambiguation" in page.get("pageprops", ())
            return Named(title, True, _is_article(page), marked)
    return Named(title)


def _is_article(page: dict[str, Any]) -> bool:
    return page.get("ns") == ARTICLES and not page.get("missing")


def _pairs(found: dict[str, Any], kind: str) -> list[tuple[str, str]]:
    # A spelling that the wiki would not print comes back percent-encoded.
    return [
        (unquote(step["from"]) if step.get("fromencoded") else step["from"], step["to"])
        for step in found.get(kind, ())
    ]


def _incoming(found: dict[str, Any], kind: str) -> list[tuple[str, str]]:
    pages = found.get("pages", ())
    return [(source["title"], page["title"]) for page in pages for source in page.get(kind, ())]
