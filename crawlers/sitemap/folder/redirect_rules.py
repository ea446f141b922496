"""A `_redirects` file, as Netlify, Cloudflare Pages and GitLab Pages read it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote

from webweft.crawlers.parsing.headers import REDIRECTS
from webweft.crawlers.parsing.urls import WEB, normalize, origin_of, path_of
from webweft.pipelines.inputs.source import Source, shown

_PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")
_STATUS = re.compile(r"([2-5]\d\d)(!?)")


@dataclass(frozen=True)
class Rule:
    place: int
    pattern: re.Pattern[str]
    query: dict[str, str]
    target: str
    status: int
    is_forced: bool  # It holds even where a file is.

    @property
    def is_catch_all(self) -> bool:
        """Whether it gives one page for URLs without number, as for an app's routes."""
        return bool(self.pattern.groups) and not _PLACEHOLDER.search(self.target)

    def target_for(self, path: str, query: dict[str, str]) -> str | None:
        if not (match := self.pattern.fullmatch(path)):
            return None
        values = dict(match.groupdict(""))
        for name, wanted in self.query.items():
            if name not in query or not (wanted.startswith(":") or wanted == query[name]):
                return None
            values[wanted[1:]] = query[name]

        def filled(found: re.Match[str]) -> str:
            return quote(values[found[1]], errors="replace") if found[1] in values else found[0]

        return _PLACEHOLDER.sub(filled, self.target)


class Rules:
    def __init__(self, source: Source | None, base: str) -> None:
        self._exact: dict[str, list[Rule]] = {}  # A large site has thousands.
        self._patterns: list[Rule] = []
        for path, rule in _read(source, base) if source else ():
            (self._patterns if rule.pattern.groups else self._exact.setdefault(path, [])).append(
                rule
            )

    def first_for(self, path: str, query: str, has_file: bool) -> tuple[Rule, str] | None:
        """The rule for a decoded path, and the target that it gives."""
        rules = [*self._exact.get(path.rstrip("/"), ()), *self._patterns]
        for rule in sorted(rules, key=lambda rule: rule.place):
            target = rule.target_for(path, dict(parse_qsl(query)))
            if target is not None and (rule.is_forced or not has_file):
                return rule, target
        return None


def _read(source: Source, base: str) -> Iterator[tuple[str, Rule]]:
    folder = unquote(path_of(base))
    for line, text in source.lines():
        if not (words := re.sub(r"(?:^|\s)#.*", "", text).split()):
            continue
        path, *rest = words
        query = {}
        while rest and "=" in rest[0] and not rest[0].startswith(("/", *WEB)):
            name, _, query[name] = rest.pop(0).partition("=")
        if not rest or not path.startswith(("/", *WEB)):
            raise source.error(line, f"{shown(text)} should read like /old /new 301")
        target, *options = rest
        status = _STATUS.fullmatch(options.pop(0) if options and "=" not in options[0] else "301")
        if not status or not (int(status[1]) in (200, *REDIRECTS) or int(status[1]) >= 400):
            raise source.error(line, f"{shown(text)} should end with a status such as 301")
        if any("=" not in option for option in options):
            raise source.error(line, f"{shown(text)} has more than a path, a target and a status")
        try:
            if path.startswith(WEB):
                is_ours = origin_of(normalize(path)) == origin_of(base)
                path = path_of(normalize(path)) if is_ours else ""
        except ValueError:
            raise source.error(line, f"{shown(path)} is not a valid URL") from None
        # A condition, such as a country or a role, holds for only some visitors.
        if not path or any(not option.startswith("Signed=") for option in options):
            continue
        path = unquote(path)
        if not f"{path}/".startswith(folder):  # It was written for the folder as a site of its own.
            path = folder + path[1:]
            is_local = target.startswith("/") and not target.startswith(("//", path_of(base)))
            target = path_of(base) + target[1:] if is_local else target
        try:
            rule = Rule(line, _pattern(path), query, target, int(status[1]), bool(status[2]))
        except re.error:
            raise source.error(line, f"{shown(text)} has a * or a placeholder twice") from None
        yield path.rstrip("/"), rule


def _pattern(path: str) -> re.Pattern[str]:
    """
    >>> _pattern("/blog/:year/*").fullmatch("/blog/2024/a/b/").groupdict()
    {'year': '2024', 'splat': 'a/b/'}
    """
    written = re.escape(path.rstrip("/"))
    written = re.sub(r"(?<=/):([A-Za-z]\w*)", r"(?P<\1>[^/]+)", written)
    written = re.sub(r"/\\\*$", "(?:/(?P<splat>.*))?", written).replace(r"\*", "(?P<splat>.*)")
    return re.compile(f"{written}/?", re.DOTALL)
