"""Redirect chains. A hop's outcome depends on how its chain ends, so it waits for that."""

from webweft.crawlers.parsing.replies import LOOP
from webweft.pipelines.items import Outcome, Visit


class Chains:
    def __init__(self, max_hops: int) -> None:
        self.max_hops = max_hops
        self._held: dict[str, Visit] = {}
        self._waiting_for: dict[str, list[Visit]] = {}
        self._hops_left: dict[str, int] = {}
        self._looping: set[str] = set()

    def hold(self, hop: Visit) -> None:
        assert hop.redirect_to
        self._held[hop.url] = hop
        self._waiting_for.setdefault(hop.redirect_to, []).append(hop)

    def holds(self, url: str) -> bool:
        return url in self._held

    def leading_to(self, url: str) -> list[str]:
        return [hop.url for hop in self._waiting_for.get(url, ())]

    def forget(self, url: str) -> None:
        hop = self._held.pop(url)
        assert hop.redirect_to
        self._waiting_for[hop.redirect_to].remove(hop)

    def loop_through(self, url: str) -> list[str]:
        """The URLs of the loop that leads from a held hop back to it, or none."""
        passed = [url]
        while (hop := self._held.get(passed[-1])) and hop.redirect_to:
            if hop.redirect_to == url:
                return passed
            passed.append(hop.redirect_to)
        return []

    def mark_looping(self, url: str) -> None:
        self._looping.add(url)

    def ended_at(self, url: str) -> list[Visit]:
        """Settle every hop that leads to a URL which needs no more waiting."""
        settled = self._waiting_for.pop(url, [])
        for hop in settled:  # The list grows as it is walked.
            assert hop.redirect_to
            del self._held[hop.url]
            hops = self._hops_left[hop.url] = self._hops_left.get(hop.redirect_to, 0) + 1
            if hop.redirect_to in self._looping:
                self._looping.add(hop.url)
                hop.outcome, hop.detail = Outcome.BROKEN, LOOP
            elif hops > self.max_hops:
                hop.outcome, hop.detail = Outcome.BROKEN, f"over {self.max_hops} redirects"
            settled += self._waiting_for.pop(hop.url, [])
        return settled
