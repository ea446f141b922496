"""Where following a link ends."""

from dataclasses import dataclass
from functools import lru_cache, partial

from webweft.pipelines.items import Outcome
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow

MAX_HOPS = 20
TOO_LONG = f"over {MAX_HOPS} redirects"
_IS_UNHEALTHY = f"outcome IN ('{Outcome.BROKEN}', '{Outcome.UNREACHABLE}', '{Outcome.REDIRECT}')"


@dataclass(frozen=True)
class Destination:
    outcome: str | None
    detail: str
    hops: tuple[MapRow, ...]
    end: int


class Destinations:
    """Of each URL that does not simply answer."""

    def __init__(self, site: MapContents) -> None:
        self.suspects = set(site.refreshes)
        for table in ("pages", "checks"):
            self.suspects.update(site.numbers_where(_IS_UNHEALTHY, table))
        self._follow = lru_cache(4096)(partial(follow, site))

    def get(self, number: int) -> Destination | None:
        return self._follow(number) if number in self.suspects else None

    def end_of(self, number: int) -> int:
        return self._follow(number).end if number in self.suspects else number


def follow(site: MapContents, number: int) -> Destination:
    hops: dict[int, MapRow] = {}
    row, has_refreshed = site.rows.get(number), False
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


def _leads_to(site: MapContents, row: MapRow) -> int | None:
    if row.outcome == Outcome.REDIRECT:
        return row.redirect_to
    return site.refreshes.get(row.number)
