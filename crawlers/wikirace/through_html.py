"""A race that reads pages, for any site."""

from collections.abc import Awaitable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Self

from webweft.analysis.wikirace.best_first import BestFirst
from webweft.analysis.wikirace.graph import Goal
from webweft.crawlers.parsing.scope import Scope, are_twins
from webweft.crawlers.parsing.urls import folder_of, origin_of, path_of
from webweft.crawlers.wikirace.mediawiki import queries
from webweft.crawlers.wikirace.mediawiki.client import Client, NoApi
from webweft.crawlers.wikirace.mediawiki.pages import Wiki, normalize_title
from webweft.crawlers.wikirace.options import Options, PageRef
from webweft.crawlers.wikirace.reader import FetchedPage, FetchOutcome, PageReader
from webweft.crawlers.wikirace.rules import (
    Exclusions,
    LinkRules,
    no_such_page,
    not_an_article,
    note_disambiguation,
)
from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.wording import counted

MAX_CONCURRENCY = 4
# The first responses change the order most, so concurrency starts at one, and grows by one for
# each so many pages.
PAGES_PER_SLOT = 15
FAILURES_IN_A_ROW = 12  # After these, check that the site still responds.


class HtmlRace:
    """Fetches the pages that a `BestFirst` search asks for, a few at a time."""

    default_requests = 5000

    def __init__(self, reader: PageReader, rules: LinkRules, search: BestFirst) -> None:
        self.search = search
        self._reader = reader
        self._rules = rules
        self._outcomes: dict[str, FetchOutcome] = {}
        self._in_flight = 0
        self._failed_in_a_row = 0
        self._redirects_before: dict[str, int] = {}  # How many redirects led to each URL.

    @classmethod
    async def open(cls, reader: PageReader, options: Options, site: str, wiki: Wiki | None) -> Self:
        """Fetch the two ends and start the search."""
        to_start = await _find_end(reader, options.start, site, wiki, [])
        first = to_start[-1]
        if first.counts_as and first.detail:
            raise CannotFinish(f"cannot read {first.url}: {first.detail}")
        wiki = first.wiki or wiki
        to_end = await _find_end(reader, options.end, site, wiki, list(first.links))
        last = to_end[-1]
        folder = "/" if wiki else path_of(folder_of(site))
        scope = Scope([site, first.url, last.url], folder, subdomains=False)
        exclusions = Exclusions(options.exclude, site, wiki.title_of if wiki else lambda _: None)
        rules = LinkRules(scope, wiki, exclusions)
        start, end = await rules.real_url(first, reader), await rules.real_url(last, reader)
        rules.ends = (start, end)
        goal = Goal(options.paths, options.shortest)
        search = BestFirst(start, end, goal, rules.links_of(last), rules.name_of)
        for url, chain in ((start, to_start), (end, to_end)):
            note_disambiguation(rules.name_of(url), chain[-1].is_disambiguation)
            for fetched in chain:
                if (alias := rules.page_at(fetched.url)) and alias != url:
                    search.learn_redirect(alias, url)
        search.learn(start, rules.links_of(first))
        race = cls(reader, rules, search)
        if first.counts_as and start != end:
            race._outcomes[start] = first.counts_as
        return race

    @property
    def failures(self) -> int:
        return self._count_reached(FetchOutcome.FAILED)

    @property
    def caveat(self) -> str:
        """The text that qualifies "no path" or "the fewest possible", if pages were forbidden."""
        closed = self._count_reached(FetchOutcome.FORBIDDEN)
        return f", unless through the {counted(closed, 'page')} closed to us" if closed else ""

    def _count_reached(self, outcome: FetchOutcome) -> int:
        """Count the pages with an outcome. One that the start does not lead to hides no path."""
        urls = [url for url, its_outcome in self._outcomes.items() if its_outcome is outcome]
        return sum(map(self.search.has_reached, urls))

    def is_over(self) -> bool:
        return self.search.is_over()

    def next_steps(self) -> Iterator[Awaitable[None]]:
        window = min(MAX_CONCURRENCY, 1 + len(self._outcomes) // PAGES_PER_SLOT)
        while self._in_flight < window and (url := self.search.next_page()):
            self._in_flight += 1
            yield self._visit(url)

    async def _visit(self, url: str) -> None:
        await self._learn(url)
        self._in_flight -= 1

    async def _learn(self, url: str) -> None:
        """Fetch a page, and tell the search its links or where it redirects."""
        rules, search = self._rules, self.search
        if not rules.page_at(url):  # Its namespace was learned after it was queued.
            search.learn(url, {})
            return
        if not rules.wiki and self._reader.would_act(url):
            self._outcomes[url] = FetchOutcome.FORBIDDEN
            search.learn(url, {})
            return
        fetched = await self._reader.read(url)
        await self._record(url, fetched)
        is_redirect = fetched.outcome is FetchOutcome.REDIRECT
        real = fetched.leads_to if is_redirect else await rules.real_url(fetched, self._reader)
        page = rules.page_at(real) if real else None
        hops = self._redirects_before.pop(url, 0)
        if page == url and not is_redirect:
            search.learn(url, rules.links_of(fetched))
        elif not page or page == url or hops >= self._reader.max_redirects:
            search.learn(url, {})
        else:
            self._redirects_before[page] = hops + 1
            search.learn_redirect(url, page)
            if not is_redirect and not search.has_taken(page):
                search.learn(page, rules.links_of(fetched))

    async def _record(self, url: str, fetched: FetchedPage) -> None:
        """Record an outcome. Raises `CannotFinish` if the site has stopped responding."""
        self._outcomes[url] = fetched.counts_as or fetched.outcome
        self._failed_in_a_row = (
            self._failed_in_a_row + 1 if fetched.outcome is FetchOutcome.FAILED else 0
        )
        if self._failed_in_a_row >= FAILURES_IN_A_ROW:
            # Pages that look alike are fetched together, and may be one broken corner of a site.
            self._failed_in_a_row = 0
            if not await self._reader.still_answers(self.search.start):
                raise CannotFinish(f"the site stopped answering ({fetched.detail})")


async def _find_end(
    reader: PageReader, ref: PageRef, site: str, wiki: Wiki | None, seen: list[str]
) -> list[FetchedPage]:
    """Fetch one end of the race, and return the redirects to it and then the page itself.

    If there is no such page, the error suggests similar titles, or similar URLs among `seen`.
    """
    urls = [ref.url_on(site)]
    title = None
    if ref.is_title:
        title = normalize_title(ref.text)
    elif wiki:
        title = wiki.title_meant_by(urls[0])
    if title and wiki:
        urls = [wiki.url_of(title)]
    elif title:
        urls.append(Wiki(f"{folder_of(site)}wiki/", None).url_of(title))
    for url in urls:
        chain = await reader.read_through_redirects(url)
        if chain[-1].outcome not in (FetchOutcome.MISSING, FetchOutcome.REDIRECT):
            return _checked(chain, site)
    near = get_close_matches(path_of(urls[0]), list(map(path_of, seen)), n=3, cutoff=0.8)
    if wiki and wiki.api and title:
        with suppress(NoApi):
            client = Client(reader.crawler, wiki.api)
            match = await queries.same_but_for_case(client, title)
            if match and wiki.url_of(match) not in urls:
                return await _find_end(
                    reader, PageRef(match), site, Wiki(wiki.article_root, None), seen
                )
            near = await queries.near_titles(client, title)
    raise no_such_page(str(ref), near, None if title else urls[0])


def _checked(chain: list[FetchedPage], site: str) -> list[FetchedPage]:
    """Return a chain of redirects, if it ends at a page that a race can use."""
    first, last = chain[0], chain[-1]
    if not are_twins(origin_of(last.url), origin_of(site)):
        raise BadInput(f"{first.url} leads to {last.url}: a race stays on one site")
    if last.outcome not in (FetchOutcome.PAGE, FetchOutcome.FILE):
        raise CannotFinish(f"cannot read {first.url}: {last.detail}")
    if not last.is_article:
        raise not_an_article(first.url)
    return chain
