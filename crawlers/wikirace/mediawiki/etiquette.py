"""What Wikimedia asks of an API client that has not logged in. It is handed the time."""

import re
from collections import deque

_PROJECTS = """wikipedia wiktionary wikibooks wikinews wikiquote wikisource wikiversity wikivoyage
wikimedia wikidata wikifunctions mediawiki"""
_DOMAINS = tuple(f".{name}.org" for name in _PROJECTS.split())
UNIDENTIFIED_A_MINUTE, IDENTIFIED_A_MINUTE = 10, 200
LEAST_GAP = 0.21  # Under 5 a second.
SLOW_REPLY, REST_AFTER_SLOW_REPLY = 1.0, 5.0


def is_wikimedia(host: str) -> bool:
    return f".{host}".endswith(_DOMAINS)


def identifies(contact: str | None) -> bool:
    """The higher quota needs an email address or a whole URL in the User-Agent.

    >>> [identifies(text) for text in ("me@a.test", "https://a.test/me", "Ann Lee", "a.test", None)]
    [True, True, False, False, False]
    """
    return bool(re.search(r"\S@\S+\.\w|https?://\w", contact or ""))


class Etiquette:
    def __init__(self, identified: bool) -> None:
        quota = IDENTIFIED_A_MINUTE if identified else UNIDENTIFIED_A_MINUTE
        self._recent: deque[float] = deque(maxlen=quota)
        self._not_before = 0.0

    def record(self, started: float, seconds_to_serve: float) -> None:
        answered = started + seconds_to_serve
        self._recent.append(answered)
        slow = seconds_to_serve > SLOW_REPLY
        self._not_before = answered + REST_AFTER_SLOW_REPLY if slow else started + LEAST_GAP

    def quota_wait(self, now: float) -> float:
        spent = len(self._recent) == self._recent.maxlen
        return max(0.0, self._recent[0] + 60 - now) if spent else 0.0

    def wait(self, now: float) -> float:
        return max(self.quota_wait(now), self._not_before - now)
