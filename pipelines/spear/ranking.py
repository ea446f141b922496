"""Users and links in order of their scores, and the reasons for the order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from webweft.analysis.spear.methods import Method
from webweft.analysis.spear.scores import MAX_ITERATIONS, groups, score
from webweft.analysis.spear.shares import Floats, Shares
from webweft.pipelines.spear.loading import Named
from webweft.pipelines.store.shares import RankRow

SCORE_BITS = 40  # Beyond these, equal scores differ by the order in which they were summed.
NOTABLY_LATE = 0.5
ENOUGH_LINKS = 10  # That were shared more than once.
ENOUGH_OF_LINKS = 0.1


class Place(NamedTuple):
    rank: int  # Equal scores have equal ranks.
    name: str
    score: float
    number: int


class TopUser(NamedTuple):
    place: Place
    links: int
    found_first: int  # Links that others shared too, and nobody sooner.
    followers: int  # Shares of the user's links that came after theirs.
    note: str


class TopLink(NamedTuple):
    place: Place
    sharers: int
    found_by: str


class Ranking:
    def __init__(self, named: Named, method: Method, missing: Sequence[str] = ()) -> None:
        """`missing` has the reasons why the activities are not all that there are."""
        self.named, self.method, self.missing = named, method, missing
        self.shares = Shares.of(named.activities)
        self.scores = score(self.shares, method)

    @property
    def has_evidence(self) -> bool:
        return bool(self.shares.voices.max() > 1)

    def rows(self) -> Iterator[RankRow]:
        for kind, names, scores in (
            ("user", self.named.users, self.scores.expertise),
            ("link", self.named.links, self.scores.quality),
        ):
            for place in _places(names, scores, len(names)):
                yield kind, place.name, place.score, place.rank

    def top_users(self, most: int) -> list[TopUser]:
        shares = self.shares
        first = shares.sum_by_user((shares.earlier == 0) & (shares.voices[shares.links] > 1))
        counts = shares.links_shared, first, shares.sum_by_user(shares.later)
        top = []
        for place in _places(self.named.users, self.scores.expertise, most):
            links, found_first, followers = (int(count[place.number]) for count in counts)
            top.append(TopUser(place, links, found_first, followers, self._note(place.number)))
        return top

    def top_links(self, most: int) -> list[TopLink]:
        shares, top = self.shares, []
        starts = np.cumsum(shares.sharers) - shares.sharers
        for place in _places(self.named.links, self.scores.quality, most):
            start = starts[place.number]
            times = shares.times[start : start + shares.sharers[place.number]]
            sharers, tied = int(shares.voices[place.number]), np.count_nonzero(times == times[0])
            finder = min(self.named.users[user] for user in shares.users[start : start + tied])
            found_by = finder if tied == 1 else f"{finder} and {tied - 1:,} more"
            top.append(TopLink(place, sharers, found_by))
        return top

    def caveats(self) -> list[str]:
        """What a reader of the ranks should know."""
        partial = [f"The evidence is partial: {reason}." for reason in self.missing]
        return partial + self.findings()

    def findings(self) -> list[str]:
        """The caveats that come from the activities themselves."""
        caveats = []
        if self.named.left_out:
            caveats.append(
                "Activities that recommend no one else's page are left out:"
                f" {self.named.left_out:,} of them."
            )
        if not self.has_evidence:
            who = "two users" if self.shares.sharers.max() == 1 else "users who are not colleagues"
            return [*caveats, f"There is too little evidence to rank: no link was shared by {who}."]
        links, public = len(self.named.links), np.count_nonzero(self.shares.voices > 1)
        if public < max(ENOUGH_LINKS, ENOUGH_OF_LINKS * links):
            caveats.append(
                f"The evidence is thin. Links with more than one sharer: {public:,} of {links:,}."
            )
        if not self.scores.converged:
            caveats.append(
                f"The scores did not converge in {MAX_ITERATIONS:,} iterations, so the order is"
                " uncertain: two groups of users are almost equally strong."
            )
        rings = self.scores.ring_links
        if rings is not None and rings.any():
            caveats.append(
                f"Accounts that move in step count for less: {np.count_nonzero(rings):,} of them."
            )
        if self.method in (Method.CLASSIC, Method.HITS):
            group, _ = groups(self.shares)
            if apart := np.count_nonzero(group != group[self.scores.expertise.argmax()]):
                caveats.append(
                    f"Users with no chain of shared links to the first: {apart:,}. This method"
                    " cannot compare them with the rest, and guarded can."
                )
        return caveats

    def _note(self, user: int) -> str:
        rings, timeliness = self.scores.ring_links, self.scores.timeliness
        if rings is not None and rings[user]:
            return "in step with others"
        return "mostly late" if timeliness is not None and timeliness[user] < NOTABLY_LATE else ""


def _places(names: list[str], scores: Floats, most: int) -> Iterator[Place]:
    """The best, with ties in order of name, so that the order of the input does not show."""
    fractions, exponents = np.frexp(scores)
    scores = np.ldexp(np.round(fractions * 2**SCORE_BITS), exponents - SCORE_BITS)
    rising = np.sort(scores)
    contenders = np.flatnonzero(scores >= rising[-min(most, len(names))]).tolist()
    by_name = np.array(sorted(contenders, key=names.__getitem__))
    best = by_name[np.argsort(-scores[by_name], kind="stable")[:most]]
    ranks = len(names) + 1 - np.searchsorted(rising, scores[best], side="right")
    columns = best.tolist(), ranks.tolist(), scores[best].tolist()
    for number, rank, value in zip(*columns, strict=True):
        yield Place(rank, names[number], float(f"{value:.12g}"), number)
