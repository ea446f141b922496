"""What feeds can learn from each other: the rhythm of the week, and the habits of similar feeds."""

from collections.abc import Hashable, Mapping

import numpy as np

from webweft.analysis.polling.record import Record
from webweft.analysis.polling.shapes import MINUTES, Entries, Floats, kernel, weighted_sum

MOST_LENDERS = 256
LIKENESS_ENTRIES = 10  # Likeness is judged as if on this many entries, so that several feeds lend.
_SLOTS = 48
_LENT = 0.5 * kernel(60, every=60) + 0.3 * kernel(0) + 0.2 * kernel(30)


class Crowd:
    def __init__(self, records: Mapping[Hashable, Record]) -> None:
        """`records` are those of the feeds that lend."""
        self._places = {feed: place for place, feed in enumerate(records)}
        counts = np.array([_by_minute(record.entries) for record in records.values()])
        counts = counts.reshape(-1, MINUTES)
        shares = counts / (counts.sum(axis=1, keepdims=True) + 5)  # Few entries carry little.
        self._shapes = _smooth(shares, _LENT).astype(np.float32)
        outlines = _by_slot(_smooth(shares, kernel(60))) + 0.1 / _SLOTS
        self._log_outlines = np.log(outlines / outlines.sum(axis=1, keepdims=True))

        seen, expected = np.ones(7), np.ones(7)
        for record in records.values():
            days, entries = record.coverage.sum(), record.counts.sum()
            if days >= 7:
                say = 7 / (entries + 10)
                seen += say * np.bincount(record.weekdays, record.counts, 7)
                expected += say * np.bincount(record.weekdays, record.coverage, 7) * entries / days
        self.week: Floats = seen / expected  # Each weekday's level, where the mean is about 1.

    def shape_for(self, feed: Hashable, entries: Entries) -> Floats:
        """The other feeds' shapes, each weighted by how well its outline explains these entries."""
        outline = _by_slot(_by_minute(entries))
        fit = weighted_sum(outline, self._log_outlines.T) / max(outline.sum() / LIKENESS_ENTRIES, 1)
        likeness = np.exp(fit - fit.max(initial=-np.inf)).astype(np.float32)
        if feed in self._places:
            likeness[self._places[feed]] = 0
        shape = weighted_sum(likeness, self._shapes) + 0.1 * (likeness.sum() + 1e-9) / MINUTES
        return np.asarray(shape / shape.sum())


def _by_minute(entries: Entries) -> Floats:
    return np.bincount(entries.minute, entries.weight, MINUTES).astype(float)


def _by_slot(by_minute: Floats) -> Floats:
    return np.asarray(by_minute.reshape(*by_minute.shape[:-1], _SLOTS, MINUTES // _SLOTS).sum(-1))


def _smooth(rows: Floats, weights: Floats) -> Floats:
    return np.maximum(np.fft.irfft(np.fft.rfft(rows) * np.fft.rfft(weights)), 0)
