"""What a team has decided about the audit in `webweft.toml`: thresholds, and problems to ignore."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from webweft.pipelines.audit.problems import KINDS, Finding, kinds_named, parse_kinds
from webweft.pipelines.config import Config

_MATCHERS = ("kind", "url", "found_on")
_MAX_CACHED_URLS = 20_000


def matches_url(pattern: re.Pattern[str], url: str) -> bool:
    """Return whether a pattern matches a whole URL, its path and query, or its route."""
    return any(map(pattern.search, _spellings(url)))


@lru_cache(maxsize=16)
def _spellings(url: str) -> tuple[str, ...]:
    """Return those parts as they are sent, and as a browser's address bar shows them."""
    path = "/" + url.split("/", 3)[-1] if url.startswith(("http://", "https://")) else url
    parts = [url, path, url.partition("#")[2].removeprefix("!")]
    return tuple({*parts, *map(unquote, parts)} - {""})


@dataclass(frozen=True, eq=False)
class IgnoreRule:
    """One `[[ignore]]` table. A problem must match every key that the rule has."""

    description: str
    kinds: Collection[str]
    url: list[re.Pattern[str]]
    found_on: list[re.Pattern[str]]


def _matches_any(patterns: list[re.Pattern[str]], url: str) -> bool:
    return not patterns or any(matches_url(pattern, url) for pattern in patterns)


class Policy:
    """The thresholds and ignore rules of a config file. Raises `BadInput` for a mistake in them."""

    def __init__(self, config: Config) -> None:
        self.file = config.path
        self.thresholds = _read_thresholds(config)
        self.rules = [_read_rule(config, n, rule) for n, rule in enumerate(config.ignore, 1)]
        self._rules_at = lru_cache(_MAX_CACHED_URLS)(self._find_rules_at)

    def rules_for(self, kind: str, url: str, found_on: str | None = None) -> list[IgnoreRule]:
        rules = self._rules_at(kind, url) if self.rules else []
        # A problem with a page itself is found on that page.
        return [rule for rule in rules if _matches_any(rule.found_on, found_on or url)]

    def _find_rules_at(self, kind: str, url: str) -> list[IgnoreRule]:
        return [rule for rule in self.rules if kind in rule.kinds and _matches_any(rule.url, url)]

    def names_the_url_of(self, found: Finding) -> bool:
        """Return whether a problem is ignored by its URL or page, and not only by its kind.

        Only then does a gate accept that a part of the site could not be read.
        """
        rules = self.rules_for(found.kind, found.url, found.found_on)
        return any(rule.url or rule.found_on for rule in rules)


def _read_thresholds(config: Config) -> dict[str, int]:
    defaults = {name: kind.threshold for name, kind in KINDS.items() if kind.threshold is not None}
    given = config.tables.get("thresholds", {})
    config.check_keys("[thresholds]", given, defaults)
    for name, value in given.items():
        if type(value) is not int or value < 0:
            raise config.error("[thresholds]", f"{name} must be a whole number, not {value!r}")
    return defaults | given


def _read_rule(config: Config, number: int, rule: dict[str, Any]) -> IgnoreRule:
    where = f"ignore rule {number}"
    config.check_keys(where, rule, [*_MATCHERS, "reason"])
    given = {key: _texts(config, where, key, rule[key]) for key in _MATCHERS if key in rule}
    if not given:
        raise config.error(where, "it needs a kind, a url or a found_on")
    try:
        kinds = kinds_named(parse_kinds(",".join(given["kind"]))) if "kind" in given else KINDS
        url, found_on = (list(map(_pattern, given.get(key, []))) for key in ("url", "found_on"))
    except ValueError as error:
        raise config.error(where, error) from None
    keys = ", ".join(f"{key} = {' or '.join(texts)}" for key, texts in given.items())
    return IgnoreRule(f"{where} ({keys})", frozenset(kinds), url, found_on)


def _texts(config: Config, where: str, key: str, value: object) -> list[str]:
    texts: list[Any] = value if isinstance(value, list) else [value]
    if not texts or not all(text and isinstance(text, str) for text in texts):
        raise config.error(where, f"{key} must be a text that is not empty, or a list of them")
    return texts


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
