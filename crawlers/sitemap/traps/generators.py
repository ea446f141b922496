"""Endless URL spaces whose every page has new text, so that only a made-up URL shows them up."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from webweft.crawlers.parsing.error_pages import may_say_missing
from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.url_parts import name_of, pairs_of
from webweft.crawlers.parsing.urls import origin_of, path_of
from webweft.crawlers.sitemap.traps.detection import NEW_WORD_PAIRS, Suspicion, shape_of
from webweft.crawlers.sitemap.traps.probes import Probe, probes_for
from webweft.crawlers.sitemap.variants.repeats import SeenText
from webweft.pipelines.items import Lead

FIRST_PROBE = 100  # Pages that led on. The next comes after twice as many, and so on.
REMEMBERED = 1000


class Profile(NamedTuple):
    size_bytes: int
    old_links: int
    new_links: list[str]


@dataclass(frozen=True)
class Generator:
    prefix: str
    example: str
    profiles: tuple[Profile, Profile]  # Of two pages that it made up.

    def may_have_made(self, url: str, profile: Profile) -> bool:
        """A real page gives itself away by its size, or by links to the rest of its site."""
        return (
            _is_like(url, self.example)
            and all(link.startswith(self.prefix) for link in [url, *profile.new_links])
            and profile.size_bytes <= 3 * max(made.size_bytes for made in self.profiles)
            and profile.old_links <= 2 + max(made.old_links for made in self.profiles)
        )


class Generators:
    def __init__(self, known: dict[str, Lead]) -> None:
        self._known = known
        self._recent: deque[tuple[str, Profile]] = deque(maxlen=REMEMBERED)
        self._pages, self._next_probe = 0, FIRST_PROBE
        self._found: list[Generator] = []
        self._made_up: dict[str, str] = {}  # Each such page, with its generator's prefix.

    def reason(self, lead: Lead) -> str | None:
        prefix = self._made_up.get(lead.found_on or "")
        return prefix and f"trap: the server makes up pages at {prefix}*"

    def observe(self, reading: Reading) -> list[Suspicion]:
        """Learn from a page that led to new URLs. The answer is what to probe."""
        url = reading.visit.url
        profile = _profile_of(reading, [lead.url for lead in reading.visit.leads])
        if self._mark(url, profile):
            return []
        self._recent.append((url, profile))
        self._pages += 1
        if self._pages < self._next_probe:
            return []
        self._next_probe *= 2
        recent = [url for url, _ in self._recent][-50:]
        alike = [other for other in recent if shape_of(other) == shape_of(url)]
        paths = list(map(path_of, alike if len(alike) > 2 else recent))
        first, second = probes_for(paths, 1)[0], probes_for(paths[:-1], 1)[0]
        return [self._suspicion(str(origin_of(url)), first, second, None)]

    def _suspicion(
        self, origin: str, probe: Probe, second: Probe | None, earlier: Reading | None
    ) -> Suspicion:
        other = probe.fallback
        fallback = self._suspicion(origin, other, second, earlier) if other else None
        weigh = partial(self._weigh, origin, probe, second, earlier)
        return Suspicion(origin + probe.path, weigh, fallback)

    def _weigh(
        self,
        origin: str,
        probe: Probe,
        second: Probe | None,
        earlier: Reading | None,
        reading: Reading,
    ) -> Suspicion | None:
        # An error page may suggest other pages each time.
        if may_say_missing(reading) or not probe.goes_on(list(map(path_of, self._new(reading)))):
            return None
        if second:
            return self._suspicion(origin, second, None, reading)
        assert earlier
        text = SeenText()
        text.add(earlier.text())
        if text.add(reading.text()).word_pairs >= NEW_WORD_PAIRS:
            one, other = (_profile_of(page, self._new(page)) for page in (earlier, reading))
            prefix = _shared_prefix([reading.visit.url, *one.new_links, *other.new_links])
            self._found.append(Generator(prefix, reading.visit.url, (one, other)))
            for url, profile in self._recent:
                self._mark(url, profile)
        return None

    def _new(self, reading: Reading) -> list[str]:
        url = reading.visit.url
        return [to for to in reading.targets if to not in self._known and _is_like(to, url)]

    def _mark(self, url: str, profile: Profile) -> bool:
        for generator in self._found:
            if generator.may_have_made(url, profile):
                self._made_up[url] = generator.prefix
        return url in self._made_up


def _is_like(url: str, other: str) -> bool:
    """Whether it is another URL of that origin, with the same names of parameters or none."""
    if url == other or not url.startswith(f"{origin_of(other)}/"):
        return False
    return list(map(name_of, pairs_of(url))) == list(map(name_of, pairs_of(other)))


def _shared_prefix(urls: list[str]) -> str:
    """
    >>> _shared_prefix(["http://a.test/maze/tea", "http://a.test/maze/ten/x"])
    'http://a.test/maze/'
    """
    ends = (urls[0][: place + 1] for place, mark in enumerate(urls[0]) if mark in "/?=")
    return [prefix for prefix in ends if all(url.startswith(prefix) for url in urls)][-1]


def _profile_of(reading: Reading, new_links: list[str]) -> Profile:
    old_links = len(reading.targets) - len(new_links)
    return Profile(reading.visit.size_bytes or 0, old_links, new_links)
