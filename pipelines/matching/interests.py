"""Decide which subscribers want an entry: by a label that they share with it, or by their query."""

from collections.abc import Sequence

from webweft.analysis.search.saved import SavedQueries
from webweft.pipelines.items import Entry, caseless
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.store.feeds.searchable import text_of


class Interests:
    """The labels and queries of all subscribers, indexed so that an entry is tested once."""

    def __init__(self, subscribers: Sequence[Subscriber]) -> None:
        self._names = [subscriber.id for subscriber in subscribers]
        self._queries = SavedQueries(
            (index, each.query) for index, each in enumerate(subscribers) if each.query
        )
        self._labels = None
        if any(subscriber.labels for subscriber in subscribers):
            from webweft.analysis.matching.union import Matcher

            self._labels = Matcher(map(caseless, each.labels) for each in subscribers)
            self._labels.match([[]])  # Compiling would otherwise stall the first polls.

    def of(self, entry: Entry) -> list[str]:
        """Return the ids of those who want the entry, in the order of the subscribers."""
        indexes: set[int] = set()
        if self._labels:
            indexes.update(*self._labels.match([map(caseless, entry.labels)]))
        if self._queries:
            indexes |= self._queries.matching(text_of(entry))
        return [self._names[index] for index in sorted(indexes)]
