"""A static host's redirect and rewrite rules, and the search for the first that matches a URL."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import merge
from urllib.parse import parse_qsl, quote

_PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")
_WILDCARD = re.compile(r"/\*$|\*|(?<=/):[A-Za-z]\w*")


@dataclass(frozen=True)
class Rule:
    """A redirect or a rewrite, such as `/blog/* /news/:splat 301`."""

    path: str  # With `*` and placeholders. It covers at least the paths that `pattern` matches.
    pattern: re.Pattern[str]
    target: str
    status: int
    is_forced: bool = False  # It applies even where a file exists.
    query: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None  # Why only the real host can tell what it answers.
    file: str = "_redirects"

    @property
    def is_catch_all(self) -> bool:
        """Whether it gives one page for endless URLs, as for an app's routes."""
        used = _PLACEHOLDER.findall(self.target)
        if "splat" in self.pattern.groupindex:
            return "splat" not in used
        return bool(self.pattern.groups) and not used

    def target_for(self, path: str, query: dict[str, str]) -> str | None:
        """Return the target with its placeholders filled in, or None if the rule does not match."""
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


class RedirectRules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        rules = list(rules)
        self._is_empty = not rules
        self._certain = _RuleIndex(rule for rule in rules if not rule.doubt)
        self._forced = _RuleIndex(rule for rule in rules if rule.is_forced and not rule.doubt)
        self._doubtful = _RuleIndex(rule for rule in rules if rule.doubt)

    def first_for(self, path: str, query: str, has_file: bool) -> tuple[Rule, str] | None:
        """Return the first rule that matches a decoded path, and its target, or None.

        A rule with a `doubt` counts only where the URL would otherwise fail.
        """
        if self._is_empty:
            return None
        values = dict(parse_qsl(query)) if query else {}
        found = (self._forced if has_file else self._certain).first_for(path, values)
        is_answered = found[0].status < 400 if found else has_file
        return found if is_answered else self._doubtful.first_for(path, values) or found


@dataclass(eq=False, slots=True)
class _Node:
    """A node in a trie of paths, with the rules whose paths end there."""

    is_wildcard: bool = False  # It takes any number of characters.
    children: dict[str, "_Node"] = field(default_factory=dict)  # By character. "" is a wildcard.
    # By the names, and then the values, of the parameters that they ask for. Each is numbered.
    rules: dict[tuple[str, ...], dict[tuple[str | None, ...], list[tuple[int, Rule]]]] = field(
        default_factory=dict
    )


class _RuleIndex:
    """Finds the few rules that may match a URL. A large site has thousands."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._exact: defaultdict[str, _Node] = defaultdict(_Node)
        self._trie = _Node()
        for number, rule in enumerate(rules):
            path = rule.path.rstrip("/")
            node = self._add_path(path) if _WILDCARD.search(path) else self._exact[path]
            fixed = {name: value for name, value in rule.query.items() if value[:1] != ":"}
            by_values = node.rules.setdefault(tuple(fixed), {})
            by_values.setdefault(tuple(fixed.values()), []).append((number, rule))

    def first_for(self, path: str, query: dict[str, str]) -> tuple[Rule, str] | None:
        for _, rule in self._candidates(path, query):
            if (target := rule.target_for(path, query)) is not None:
                return rule, target
        return None

    def _candidates(self, path: str, query: dict[str, str]) -> Iterable[tuple[int, Rule]]:
        """Yield the rules that may match, in the file's order."""
        path = path.rstrip("/")
        nodes = self._walk(path)
        if path in self._exact:
            nodes.add(self._exact[path])
        lists = (
            by_values.get(tuple(map(query.get, names)), [])
            for node in nodes
            for names, by_values in node.rules.items()
        )
        return merge(*lists)

    def _add_path(self, path: str) -> _Node:
        node = self._trie
        # Wildcards that stand together are one here. The rule's own pattern has the last word.
        for character in re.sub(r"\*+", "*", _WILDCARD.sub("*", path)):
            step = "" if character == "*" else character
            if step not in node.children:
                node.children[step] = _Node(is_wildcard=not step)
            node = node.children[step]
        return node

    def _walk(self, path: str) -> set[_Node]:
        nodes = _with_wildcards({self._trie})
        for character in path:
            if not nodes:
                break
            children = {node.children[character] for node in nodes if character in node.children}
            nodes = _with_wildcards(children) | {node for node in nodes if node.is_wildcard}
        return nodes


def _with_wildcards(nodes: set[_Node]) -> set[_Node]:
    return nodes | {node.children[""] for node in nodes if "" in node.children}
