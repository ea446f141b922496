"""Where a link ends after its redirects, and whether a listed URL ends where it should."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from webweft.pipelines.addresses import SERVED_BY_HOST
from webweft.pipelines.audit.problems import Finding, finding
from webweft.pipelines.items import (
    DROPPED,
    LIMIT,
    SITEMAP_FAULT,
    TEMPORARY_REDIRECTS,
    VARIANT,
    Outcome,
)
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index
from webweft.pipelines.walls import names_consent, names_login, returns_to

MAX_HOPS = 20
TOO_LONG = f"over {MAX_HOPS} redirects"
FEW_LINKS = 5
_IS_UNHEALTHY = f"outcome IN ('{Outcome.BROKEN}', '{Outcome.UNREACHABLE}', '{Outcome.REDIRECT}')"
# A limit of one word, such as max_pages, is one that the user set for the whole run.
_LEFT_BY_CHOICE = re.compile(
    rf"{VARIANT}|action: |trap: |excluded|{DROPPED}|{SERVED_BY_HOST}|{SITEMAP_FAULT}|{LIMIT}\S+$"
)


@dataclass(frozen=True)
class Destination:
    """Where a URL ends up: the outcome and number of the last URL, and the redirects before it."""

    outcome: str | None
    detail: str
    hops: tuple[MapRow, ...]
    end: int

    @property
    def is_unread(self) -> bool:
        return is_unread(self.outcome, self.detail)


class Wall(NamedTuple):
    """A page that a visitor is sent to in place of the one that they asked for."""

    url: str
    is_login: bool

    def __str__(self) -> str:
        if self.is_login:
            return f"it asks for a login at {self.url}"
        return f"it is behind an interstitial page at {self.url}"


class Destinations:
    """The destinations of the `suspects`: the URLs that redirect, fail or could not be read."""

    def __init__(self, site: MapContents) -> None:
        self.suspects = set(site.refreshes)
        for table in ("pages", "checks"):
            self.suspects.update(site.numbers_where(_IS_UNHEALTHY, table))
        self.suspects.update(unread_urls(site))
        self._follow = lru_cache(4096)(partial(follow, site))

    def get(self, number: int) -> Destination | None:
        return self._follow(number) if number in self.suspects else None

    def end_of(self, number: int) -> int:
        return self._follow(number).end if number in self.suspects else number


def is_unread(outcome: str | None, detail: str) -> bool:
    """Return whether we meant to read a URL, and could not.

    >>> [is_unread("skipped", why) for why in ("too large", "limit: max_depth", "action: votes")]
    [True, False, False]
    """
    if outcome == Outcome.SKIPPED:
        return not _LEFT_BY_CHOICE.match(detail)
    return outcome == Outcome.UNREACHABLE


def unread_urls(site: MapContents) -> Iterator[int]:
    condition = f"outcome IN ('{Outcome.SKIPPED}', '{Outcome.UNREACHABLE}')"
    for table in ("pages", "checks"):
        for number, outcome, detail in site.outcomes_where(condition, table):
            if is_unread(outcome, detail or ""):
                yield number


def follow(site: MapContents, number: int) -> Destination:
    """Follow a URL's redirects and refreshes through the stored map."""
    hops: dict[int, MapRow] = {}
    row = site.rows.get(number)
    has_refreshed = False
    while row and (onward := _leads_to(site, row)):
        if number in hops:
            return Destination(Outcome.BROKEN, "redirect loop", tuple(hops.values()), number)
        # The crawl has limited plain redirects already, by its own setting.
        has_refreshed |= number in site.refreshes
        if has_refreshed and len(hops) >= MAX_HOPS:
            return Destination(Outcome.BROKEN, TOO_LONG, (), number)
        hops[number] = row
        number = onward
        row = site.rows.get(number)
    outcome, detail = (row.outcome, row.detail) if row else site.checks.get(number, (None, ""))
    return Destination(outcome, detail or "", tuple(hops.values()), number)


def wall_at(site: MapContents, destination: Destination) -> Wall | None:
    """Return the login or interstitial page that a link's redirects end at, if they do.

    Any one sign of a wall may also be true of an ordinary page, so it takes two.
    """
    if not destination.hops or destination.outcome == Outcome.BROKEN:
        return None
    asked = destination.hops[0].url
    url = site.url(destination.end)
    path = url.partition("?")[0]
    end = site.rows.get(destination.end)
    is_temporary = any(hop.status in TEMPORARY_REDIRECTS for hop in destination.hops)
    comes_back = returns_to(url, asked)
    if end and end.asks_password:
        return Wall(url, is_login=True) if is_temporary or comes_back else None
    is_login = names_login(path) and not names_login(asked)
    is_named = is_login or (names_consent(url) and not names_consent(asked))
    if not (is_temporary or comes_back or is_named):
        return None
    is_thin = is_temporary  # That is all that is known of a page that was not read.
    if end and end.content:
        is_thin = len(site.link_list(end.links).targets) < FEW_LINKS
    takes_most_urls = is_most_of(site, site.redirects_to[path])
    if sum([is_named, comes_back, is_thin, takes_most_urls]) < 2:
        return None
    # A site may also serve all its pages through one script: /index.php?path=/about.
    has_many_pages = not is_named and len(site.titles_under(f"{path}?")) > 1
    return None if has_many_pages else Wall(url, is_login)


def interstitials(site: MapContents) -> Iterator[tuple[str, Wall]]:
    """Yield each URL that redirects to a wall other than a login, with that wall."""
    for row in site.rows_where(f"outcome = '{Outcome.REDIRECT}'"):
        wall = wall_at(site, follow(site, row.number))
        if wall and not wall.is_login:
            yield row.url, wall


def is_most_of(site: MapContents, urls: int) -> bool:
    """Return whether that many URLs outnumber the pages that were read."""
    return urls > max(1, site.page_count)


class Move(NamedTuple):
    """Where a URL of the user's list ends up, and the verdict on that."""

    url: str
    final_url: str
    final_status: int | None
    hops: int
    verdict: str


def moves_of(site: MapContents) -> Iterator[Move]:
    """Yield a move for each URL of the run's list, or for each redirect if it had no list."""
    listed = site.url_list.items() or (
        (row.number, None)
        for row in site.rows.values()
        if row.redirect_to or row.number in site.refreshes
    )
    return (_check_move(site, number, expected)[0] for number, expected in listed)


def move_problems(site: MapContents) -> Iterator[Finding]:
    for number, expected in site.url_list.items():
        move, detail = _check_move(site, number, expected)
        if move.verdict == "ok":
            continue
        meant = site.url(expected) if expected else None
        if move.verdict == "chain":
            meant = move.final_url
        yield finding(move.verdict, move.url, detail)._replace(suggestion=meant)


def _check_move(site: MapContents, number: int, expected: int | None) -> tuple[Move, str]:
    destination = follow(site, number)
    end = site.rows.get(destination.end)
    status = end.status if end else site.check_responses.get(destination.end, (None, None))[0]
    verdict, detail = _judge(site, number, expected, destination)
    final_url = site.url(destination.end)
    return Move(site.url(number), final_url, status, len(destination.hops), verdict), detail


def _judge(
    site: MapContents, number: int, expected: int | None, destination: Destination
) -> tuple[str, str]:
    """Return the verdict on where a listed URL ends, and its detail."""
    final = site.url(destination.end)
    where = f"redirects to {final}" if destination.hops else "it does not redirect"
    why = f"{where}: {destination.detail}" if destination.hops else destination.detail
    temporary = [hop.status for hop in destination.hops if hop.status in TEMPORARY_REDIRECTS]
    if destination.outcome == Outcome.BROKEN:
        return "broken", why
    if destination.outcome not in (Outcome.PAGE, Outcome.FILE, Outcome.REDIRECT):
        reason = why if destination.detail else "it was not fetched"
        return "unchecked", f"could not check: {reason}"
    if destination.end != expected:
        if wall := wall_at(site, destination):
            return "unchecked", f"could not check: {wall}"
        is_home_meant = _is_home(site, expected or number)
        if destination.hops and _is_home(site, destination.end) and not is_home_meant:
            return "to_home", where
        if expected:
            return "wrong_target", f"{where}, and should end at {site.url(expected)}"
    if temporary:
        return "temporary", f"{where} with {temporary[0]}"
    if len(destination.hops) > 1:
        return "chain", f"{len(destination.hops)} {where}"
    return "ok", ""


def _is_home(site: MapContents, number: int) -> bool:
    url = without_index(site.url(number))
    is_root = url.split("/", 3)[3:] == [""]
    return is_root or (site.first_page is not None and number == site.first_page.number)


def _leads_to(site: MapContents, row: MapRow) -> int | None:
    if row.outcome == Outcome.REDIRECT:
        return row.redirect_to
    return site.refreshes.get(row.number)
