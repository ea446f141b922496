"""What each subscriber has been sent, and what is waiting for them."""

from collections import Counter

from webweft.pipelines.items import iso_time
from webweft.pipelines.report.entries import FeedNames, shown_entries
from webweft.pipelines.report.tables import Column, Table
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.outbox import Alert, Recipient, latest_alerts, read_recipients

MOST_ALERTS = 10_000
_STATES = ("failing", "waiting", "ok")

_THEIRS = "alerts?subscriber={subscriber}&state="
_SUBSCRIBERS = (
    Column("Subscriber"),
    Column("State", "state", menu=True),
    Column("Channel", "word", menu=True),
    Column("Sent", "number", leads_to=f"{_THEIRS}sent"),
    Column("Waiting", "number", leads_to=f"{_THEIRS}waiting"),
    Column("Last sent", "time"),
    Column("Waiting since", "time"),
    Column("Error", optional=True),
)
_ALERTS = (
    Column("State", "state", menu=True),
    Column("Subscriber", menu=True),
    Column("Entry", "titled"),
    Column("URL", use="searched"),
    Column("Feed"),
    Column("Matched", "time"),
)


class Subscribers:
    def __init__(self, store: Store, feeds: FeedNames) -> None:
        self.recipients = sorted(read_recipients(store), key=lambda r: _STATES.index(_state(r)))
        self._namesakes = Counter(recipient.name for recipient in self.recipients)
        self.table = Table(_SUBSCRIBERS, list(map(self._row, self.recipients)))
        alerts = latest_alerts(store, MOST_ALERTS)
        entries = shown_entries(store, {alert.entry: alert.feed for alert in alerts}, feeds)
        rows = []
        for alert in alerts:
            entry, state = entries[alert.entry], "sent" if alert.is_sent else "waiting"
            about = entry.title, entry.url, entry.feed
            rows.append((state, self._name(alert), *about, iso_time(alert.queued)))
        self.alerts = Table(_ALERTS, rows)

    def _name(self, of: Recipient | Alert) -> str:
        """An id means nothing outside its file."""
        return of.name if self._namesakes[of.name] < 2 else f"{of.name} of {of.file}"

    def _row(self, each: Recipient) -> tuple[object, ...]:
        times = (time and iso_time(time) for time in (each.last_sent, each.waiting_since))
        counts = each.sent, each.waiting
        return self._name(each), _state(each), each.channel, *counts, *times, each.error


def _state(recipient: Recipient) -> str:
    return "failing" if recipient.failures else "waiting" if recipient.waiting else "ok"
