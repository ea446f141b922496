"""Working out why a subscriber gets an entry, so that their message can say so."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC

from webweft.analysis.search.snippets import Snippets
from webweft.analysis.search.tree import Term, sought_terms
from webweft.pipelines.items import Entry, caseless
from webweft.pipelines.matching.tables import Subscriber
from webweft.pipelines.output.sending.messages import Explanation, Message
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.notices import read_notices
from webweft.pipelines.store.feeds.reader import read_entries
from webweft.pipelines.store.feeds.searchable import for_showing, text_of
from webweft.pipelines.store.feeds.stories import other_outlets


def message_for(store: Store, subscriber: Subscriber, numbers: Sequence[int]) -> Message:
    """Return the message that has these alerts of an outbox. It has no key or time yet."""
    entries = list(read_entries(store, numbers, whole=True))
    explanations = {
        entry.number: replace(explain(subscriber, entry), also_in=other_outlets(store.db, entry))
        for entry in entries
    }
    return Message(
        key="",
        made=0,
        subscriber=subscriber.id,
        entries=entries,
        explanations=explanations,
        notices=read_notices(store, numbers),
        zone=subscriber.at.zone if subscriber.at else UTC,
    )


def explain(subscriber: Subscriber, entry: Entry) -> Explanation:
    """Return the labels and the query by which an entry matches, and where the query does."""
    present = set(map(caseless, entry.labels))
    labels = [label for label in subscriber.labels if caseless(label) in present]
    if not subscriber.query or not subscriber.query.matches(text := text_of(entry)):
        return Explanation(labels)
    terms = list(sought_terms(subscriber.query, text))

    def sought_in(field: str) -> list[Term]:
        return [term for term in terms if not term.field or term.field.name == field]

    texts = [entry.content or "", entry.summary or ""]
    if texts[0].startswith("@@ -"):
        # A page's diff has unchanged lines too, but its summary has only the change.
        del texts[0]
    return Explanation(
        labels,
        for_showing(subscriber.query_text),
        title=Snippets(sought_in("title")).mark(entry.title or ""),
        author=Snippets(sought_in("author")).mark(entry.author or ""),
        passages=Snippets(sought_in("content")).passages(texts),
    )
