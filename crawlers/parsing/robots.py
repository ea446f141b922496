"""What a robots.txt says to one crawler (RFC 9309).

Protego ranks rules by their encoded length, takes "%3F" for "?" and "web" for "webweft".
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_letters, digits
from urllib.parse import quote

_RECORD = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)",
    re.IGNORECASE,
)
_AGENT = re.compile(r"\*(?!\S)|[\w-]*")
_SECONDS = re.compile(r"\d{1,12}\.?\d*|\.\d+")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_DELIMITERS = "/?&=;+%"  # Escaped, these mean something else.
_PLAIN = ascii_letters + digits + "-._~!$'()*,:@[]"
_ASCII = bytes(range(128))


@dataclass(frozen=True, order=True, slots=True)
class _Rule:
    length: int
    allows: bool
    parts: tuple[str, ...]  # The text between its wildcards.
    is_anchored: bool
    has_query: bool

    def matches(self, path: str) -> bool:
        if self.has_query:
            path = _with_plain_query(path)
        if not path.startswith(self.parts[0]):
            return False
        end = len(self.parts[0])
        for part in self.parts[1:]:  # A regular expression could backtrack for hours.
            if (start := path.find(part, end)) < 0:
                return False
            end = start + len(part)
        if self.is_anchored:
            return path.endswith(self.parts[-1]) if self.parts[1:] else end == len(path)
        return True


class Rules:
    """
    >>> rules = Rules(b"User-agent: *\\nDisallow: /*?", "webweft")
    >>> rules.allows("/wiki/Who%3F"), rules.allows("/wiki?Who")
    (True, False)
    """

    def __init__(self, body: bytes, agent: str) -> None:
        groups, self.sitemaps = _read_groups(body, {agent.lower(), "*"})
        records = groups.get(agent.lower()) or groups["*"]
        delays = [float(v) for kind, v in records if kind == "delay" and _SECONDS.fullmatch(v)]
        self.crawl_delay = delays[-1] if delays else 0.0
        self._rules = sorted(set(_rules_of(records)), reverse=True)  # Of two as long, Allow wins.
        # Most paths begin like no Disallow rule, which one call finds out.
        self._openings = tuple(r.parts[0].partition("?")[0] for r in self._rules if not r.allows)
        self.allows_all = not self._openings

    def allows(self, path: str) -> bool:
        """The path includes any query."""
        if self.allows_all or path == "/robots.txt":
            return True
        path = _comparable(path)
        if not path.startswith(self._openings):
            return True
        return next((rule.allows for rule in self._rules if rule.matches(path)), True)


def _read_groups(
    body: bytes, agents: set[str]
) -> tuple[dict[str, list[tuple[str, str]]], list[str]]:
    """The records for each of these agents, and the sitemaps."""
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    sitemaps: list[str] = []
    named: set[str] = set()
    is_naming = False
    for line in body.splitlines():
        text = line.partition(b"#")[0].decode("utf-8-sig", "surrogateescape")
        if not (record := _RECORD.match(text)):
            continue
        kind, value = str(record.lastgroup), text[record.end() :].strip()
        if kind == "sitemap":
            sitemaps += [_escaped(value)] if value else []
            continue
        if kind == "agent":
            name = _AGENT.findall(value.lower())[0]
            named = (named if is_naming else set()) | (agents & {name})
        is_naming = kind == "agent"
        for name in named:  # Its own line too, since a group with no rules still counts.
            groups[name].append((kind, value))
    return groups, sitemaps


def _rules_of(records: list[tuple[str, str]]) -> Iterable[_Rule]:
    for kind, pattern in records:
        if pattern and kind in ("allow", "disallow"):
            yield _rule(pattern, kind == "allow")
        if kind == "allow" and pattern.endswith("/index.html"):  # As Google does.
            yield _rule(pattern.removesuffix("index.html") + "$", allows=True)


def _rule(pattern: str, allows: bool) -> _Rule:
    parts = _with_plain_query(pattern).removesuffix("$").split("*")
    length = len(_escaped(pattern))
    return _Rule(length, allows, tuple(map(_comparable, parts)), pattern[-1] == "$", "?" in pattern)


def _escaped(text: str) -> str:
    return quote(text, _ASCII, errors="surrogateescape")


def _comparable(text: str) -> str:
    text = quote(text, _PLAIN + _DELIMITERS, errors="surrogateescape")
    return _ESCAPE.sub(_plain, text) if "%" in text else text


def _plain(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _PLAIN else escape[0].upper()


def _with_plain_query(text: str) -> str:
    """In a query a slash divides nothing, so its two spellings are one."""
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/").replace("%2f", "/")
