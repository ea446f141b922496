"""Users and links in order of their scores, and the reasons for the order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from webweft.analysis.spear.methods import Method
from webweft.analysis.spear.scores import MAX_ITERATIONS, find_references, groups, score_without
from webweft.analysis.spear.shares import Floats, Shares
from webweft.pipelines.matching.timestamps import Since
from webweft.pipelines.spear.loading import NamedActivities, from_store
from webweft.pipelines.spear.recommendations import stored_shares
from webweft.pipelines.store.runs import State, list_runs
from webweft.pipelines.store.shares import JOB, RankRow, StoredTopic

SCORE_BITS = (
    40  # Beyond this precision, equal scores differ by the order in which they were summed.
)
NOTABLY_LATE = 0.5  # A user whose timeliness is lower is noted as mostly late.
ENOUGH_LINKS = 10  # The evidence is thin if fewer links than this were shared more than once.
ENOUGH_OF_LINKS = 0.1  # It is also thin if a smaller fraction of the links were.


class Standing(NamedTuple):
    """The position of a user or a link in a ranking."""

    rank: int  # Equal scores have equal ranks.
    name: str
    score: float
    number: int


class TopUser(NamedTuple):
    place: Standing
    links: int
    found_first: int  # Links that others shared too, and nobody sooner.
    followers: int  # Shares of the user's links that came after theirs.
    note: str


class TopLink(NamedTuple):
    place: Standing
    sharers: int
    found_by: str  # Empty for a reference.


class Ranking:
    def __init__(
        self,
        named: NamedActivities,
        method: Method,
        missing: Sequence[str] = (),
        since: Since | None = None,
    ) -> None:
        """Rank activities. `missing` gives the reasons why they may be incomplete."""
        references = np.zeros(len(named.links), bool)
        if method is Method.GUARDED:  # Before `since`, or an old home page would pass for new.
            references = find_references(named.activities, named.home_pages())
        if since is not None:
            named, kept = named.since(since)
            references = references[kept]
        self.named = named
        self.method = method
        self.missing = missing
        self.shares = Shares.of(named.activities)
        self._references = references
        self.scores = score_without(self.shares, references, method)
        self._is_evidence = (self.shares.voices > 1) & ~references  # For each link.

    @property
    def has_evidence(self) -> bool:
        return bool(self._is_evidence.any())

    def rows(self) -> Iterator[RankRow]:
        for kind, names, scores in (
            ("user", self.named.users, self.scores.expertise),
            ("link", self.named.links, self.scores.quality),
        ):
            for place in _standings(names, scores, len(names)):
                yield kind, place.name, place.score, place.rank

    def top_users(self, limit: int) -> list[TopUser]:
        shares = self.shares
        is_evidence = self._is_evidence[shares.links]
        first = shares.sum_by_user((shares.earlier == 0) & is_evidence)
        counts = shares.links_shared, first, shares.sum_by_user(shares.later * is_evidence)
        top = []
        for place in _standings(self.named.users, self.scores.expertise, limit):
            links, found_first, followers = (int(count[place.number]) for count in counts)
            top.append(TopUser(place, links, found_first, followers, self._note(place.number)))
        return top

    def top_links(self, limit: int) -> list[TopLink]:
        shares = self.shares
        top = []
        starts = np.cumsum(shares.sharers) - shares.sharers
        ties = shares.sum_by_link(shares.times == shares.times[starts][shares.links])
        for place in _standings(self.named.links, self.scores.quality, limit):
            start, tied = starts[place.number], int(ties[place.number])
            first = min(self.named.users[user] for user in shares.users[start : start + tied])
            found_by = first if tied == 1 else f"{first} and {tied - 1:,} more"
            if self._references[place.number]:
                found_by = ""
            top.append(TopLink(place, int(shares.voices[place.number]), found_by))
        return top

    def link_note(self, place: Standing) -> str:
        return "reference" if self._references[place.number] else ""

    def caveats(self) -> list[str]:
        """Return what a reader of the ranks should know."""
        partial = [f"The evidence is partial: {reason}." for reason in self.missing]
        return partial + self.findings()

    def findings(self) -> list[str]:
        """Return the caveats that come from the activities themselves."""
        caveats = []
        if self.named.left_out:
            caveats.append(
                "Activities that recommend no one else's page are left out:"
                f" {self.named.left_out:,} of them."
            )
        if references := np.count_nonzero(self._references):
            caveats.append(
                "Home pages that were shared over many months are references, and earn no credit:"
                f" {references:,} of them."
            )
        if not self.has_evidence:
            by_colleagues = (self.shares.sharers[~self._references] > 1).any()
            who = "users who are not colleagues" if by_colleagues else "two users"
            cause = f"no {'other link' if references else 'link'} was shared by {who}"
            return [*caveats, f"There is too little evidence to rank: {cause}."]
        links = len(self.named.links) - references
        public = np.count_nonzero(self._is_evidence)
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
                f"Accounts that act as a ring count for less: {np.count_nonzero(rings):,} of them."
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


def rank_topic(
    topic: StoredTopic,
    run: int | None = None,
    method: Method = Method.GUARDED,
    since: Since | None = None,
) -> Ranking | None:
    """Rank a stored topic as it was after `run`, or as it is now. Return None if it has no shares.

    Ranks are not stored. Every view calls this, so they all agree however a run ended.
    """
    named = from_store(stored_shares(topic, run), topic.count(run))
    return Ranking(named, method, _why_incomplete(topic, run), since) if named.users else None


def _why_incomplete(topic: StoredTopic, up_to: int | None) -> list[str]:
    runs = list_runs(topic.store, JOB, topic.name)
    run = next((run for run in runs if run.id == up_to), runs[-1])
    bookmarks = topic.bookmarks() if run is runs[-1] else []
    if run.state in (State.FINISHED, State.RUNNING):
        # Such a run may have read other sources than an earlier one did, or be one that repeats.
        missing = [f"{b.source} has posts that are still unread" for b in bookmarks if b.gaps]
    else:
        missing = [f"run {run.id} is {run.state} ({run.note})"]
    lost = [bookmark.source for bookmark in bookmarks if bookmark.has_lost]
    return missing + [f"some posts on {source} may have grown too old to search" for source in lost]


def _standings(names: list[str], scores: Floats, limit: int) -> Iterator[Standing]:
    """Yield the best, with ties in order of name, so that the input's order has no effect."""
    fractions, exponents = np.frexp(scores)
    scores = np.ldexp(np.round(fractions * 2**SCORE_BITS), exponents - SCORE_BITS)
    rising = np.sort(scores)
    contenders = np.flatnonzero(scores >= rising[-min(limit, len(names))]).tolist()
    by_name = np.array(sorted(contenders, key=names.__getitem__))
    best = by_name[np.argsort(-scores[by_name], kind="stable")[:limit]]
    ranks = len(names) + 1 - np.searchsorted(rising, scores[best], side="right")
    columns = best.tolist(), ranks.tolist(), scores[best].tolist()
    for number, rank, value in zip(*columns, strict=True):
        yield Standing(rank, names[number], float(f"{value:.12g}"), number)
