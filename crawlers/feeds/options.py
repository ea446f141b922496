"""The arguments of `crawl feeds`."""

from dataclasses import dataclass

from webweft.analysis.polling.policy import Policy
from webweft.crawlers.runtime.arguments import (
    argument,
    duration,
    flag,
    one_of,
    positive_number,
    whole_number,
)
from webweft.pipelines.errors import BadInput

# The seconds that a poll waits for a host that backs off. For longer, the poll is rescheduled.
SHORT_BACKOFF = 10


@dataclass(frozen=True)
class Options:
    feeds: str = argument(
        str, "an OPML file, a file of URLs, or the URL of a feed, page or sitemap"
    )
    once: bool = argument(flag, "true polls what is due and exits", False)
    force: bool = argument(flag, "true polls every feed now, even if it is not due", False)
    budget: float | None = argument(
        positive_number, "a cap on the mean daily polls of a feed (aims at 24)", None
    )
    min_interval: float | None = argument(duration, "the shortest gap between polls (15m)", None)
    max_interval: float | None = argument(duration, "the longest gap between polls (6h)", None)
    history: str | None = argument(str, "a file of past publication times to learn from", None)
    subscribers: str | None = argument(
        str, "a table of subscribers, with their labels or queries", None
    )
    send: bool = argument(flag, "true sends entries to each subscriber's send_to", False)
    full_text: bool = argument(flag, "true fetches the article behind each short entry", False)
    text_wait: float = argument(duration, "how long entries wait for their full text (2m)", 120.0)
    render: str = argument(
        one_of("auto", "always", "never"),
        "when to run a page's scripts: auto, always or never",
        "auto",
    )
    concurrency: int | None = argument(
        whole_number(1), "requests at once to a host (4; on loopback 32)", None
    )
    rate: float | None = argument(
        positive_number, "requests a second to a host (10; on loopback no limit)", None
    )

    def __post_init__(self) -> None:
        self.policy()
        if self.send and not self.subscribers:
            raise BadInput("-a send=true needs -a subscribers=FILE, with a column send_to")

    def policy(self) -> Policy:
        """Return the polling limits. A default gives way to a limit that the user set."""
        shortest = self.min_interval or min(Policy.min_interval, self.max_interval or float("inf"))
        longest = self.max_interval or max(Policy.max_interval, shortest)
        try:
            return Policy(self.budget, shortest, longest)
        except ValueError as error:
            raise BadInput(str(error)) from None
