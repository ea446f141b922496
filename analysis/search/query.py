"""Parsing a query into a tree. A `Schema` says which fields and filters it may name.

Other search engines' syntax would find nothing if it were taken for plain words. So it is
recognised, and either refused with advice or translated into the nearest query that we support.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from webweft.analysis.search.tree import AllOf, AnyOf, Field, Filter, Near, Phrase, Query
from webweft.analysis.search.words import words

_QUOTES = '"\u201c\u201d\u201e'
_LEFT_OUT = "\x00"  # Stands for a term that has no translation.

_PHRASE = rf"[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]"
_START = rf"(?<![^\s()|{_QUOTES}])"  # Of a term.
_END = rf"(?![^\s(){_QUOTES}])"
_FIELD_START = rf"{_START}[-+]?"
_LETTER = r"[^\W\d_]"
# Other engines' fields that choose documents by something other than their text.
_FILTERS = (
    "(?i:feed|label|tag|category|folder|site|source|domain|url|inurl|link|lang|language"
    "|since|until|after|before|date|published|is|has|type|filetype)"
)

MOST_NESTED = 8  # FTS5's own parser has limits.
MOST_TERMS = 200
DEFAULT_DISTANCE = 10  # Of a NEAR with no number, as in FTS5.
MAX_DISTANCE = 1000

_NEAR = re.compile(r"NEAR|(?i:near)/([0-9]+)")
# These are operators only between two terms. Anywhere else they are words, or stray marks.
_SPELLINGS = {"or": "OR", "|": "OR", "||": "OR", "and": "AND", "&": "AND", "&&": "AND"}


class Schema(NamedTuple):
    """What a query can ask of one kind of document."""

    fields: tuple[str, ...]  # In the order of a `Text`'s, and named as the FTS5 columns are.
    named_fields: tuple[str, ...]  # Those that a query may name, as in `title:`.
    # Each filter's name, and a function that makes the test for a value in a query.
    filters: tuple[tuple[str, Callable[[str], Callable[[Sequence[str]], bool]]], ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """All that may stand before a colon."""
        return (*self.named_fields, *dict(self.filters))


class _ForeignSyntax(NamedTuple):
    pattern: str  # Its group `word` is what the message names.
    advice: str
    replacement: str  # Our nearest syntax, which replaces the whole match.


_RULES = (
    _ForeignSyntax(
        rf"{_START}(?!(?i:near)/[0-9]+{_END})(?P<word>(?i:o?near|adj|within|w|pre|n)?/(?:\d+|[sp])"
        rf"|ONEAR\d*|NEAR\d+|ADJ\d*|WITHIN|(?i:around)\(\d+\)|(?i:near)(?=\()){_END}",
        'is not supported: write a NEAR/5 b for words close together, or "a b" for words in a row',
        " ",
    ),
    _ForeignSyntax(
        rf"{_START}(?P<word>(?i:but )?(?:not|Not)|BUT NOT|(?i:and_?not)|EXCEPT|MINUS|!(?= ))"
        r"(?=\s+[^\s)]|\()",
        "is not an operator: to exclude what follows, write NOT",
        " NOT ",
    ),
    _ForeignSyntax(
        rf"{_START}(?P<word>[!\u2013\u2014\u2212])(?={_LETTER}|[({_QUOTES}])",
        "is not an operator: to exclude what follows, write NOT",
        " NOT ",
    ),
    _ForeignSyntax(
        r"(?<=\s)(?P<word>-(?P<number>\d[^\s()]*))",
        "could be a number or an exclusion: to exclude it, write NOT in place of the dash",
        r" NOT \g<number>",
    ),
    _ForeignSyntax(
        rf"{_START}(?P<word>XOR|NOR|NAND){_END}", "is not supported: use AND, OR and NOT", "OR"
    ),
    _ForeignSyntax(
        rf"{_FIELD_START}(?!(?i:$names):)(?P<word>{_FILTERS}(?::(?!:|//)|=))"
        rf"\s*(?:{_PHRASE}|\([^()]*\)|\[[^\]]*\]|[^\s()]*)",
        "is not a field: the fields are $names",
        f" {_LEFT_OUT} ",
    ),
    _ForeignSyntax(
        rf"(?:{_START}|(?<=\s-))(?P<word>(?!(?i:$names):){_LETTER}[\w.-]*:(?![\s:]|//|$)"
        r"|(?!(?i:$names):)"
        r"(?i:content|summary|body|text|description|headline|subject|intitle|intext):(?!:)"
        r"|(?i:title|author)(?:=|\s+:|(?=\()))",
        "is not a field: the fields are $names, and a word alone is sought in all the text",
        "",
    ),
    _ForeignSyntax(
        rf"(?<=[\w){_QUOTES}])(?P<word>~[\d.]*|\^[\d.]+){_END}",
        "is not supported: leave it out, or end a word with * to match any ending",
        "",
    ),
    _ForeignSyntax(
        rf"{_START}(?P<word>(?P<start>{_LETTER}+)[?$]+{_LETTER}+){_END}",
        "has a wildcard that is not supported: join the spellings with OR, or end a word with *",
        r"\g<start>*",
    ),
    _ForeignSyntax(
        rf"(?<={_LETTER})(?P<word>[,;])(?={_LETTER})(?<=[\x00-\u024f].)",
        "is not an operator: for either word, write OR",
        " OR ",
    ),
)


@cache
def _foreign_syntax(schema: Schema) -> list[tuple[re.Pattern[str], _ForeignSyntax]]:
    """Return each rule with its compiled pattern, and with the schema's names for `$names`."""
    names = "|".join(schema.names)
    listed = ", ".join(f"{name}:" for name in schema.names)
    # A phrase or a URL is passed over whole, so that nothing inside it is taken for syntax.
    passed_over = rf"{_PHRASE}|{_START}(?:-?(?i:{names}):)?\w+://[^\s()]*"
    return [
        (
            re.compile(f"{rule.pattern.replace('$names', names)}|{passed_over}"),
            rule._replace(advice=rule.advice.replace("$names", listed)),
        )
        for rule in _RULES
    ]


class Malformed(ValueError):
    """A query cannot be parsed. The message says where and why."""


class _MisplacedNear(Malformed):
    """A NEAR joins something other than words."""


def parse_query(text: str, schema: Schema) -> Query:
    """Parse a query. NEAR binds most tightly, then NOT, then AND, which is implied, then OR.

    >>> schema = Schema(("title", "content"), ("title",))
    >>> print(parse_query('title:"Heat Pump" subsid* OR covid-19 -masks', schema).for_fts5())
    ((title:"heat pump" AND "subsid"*) OR (("covid 19") NOT ("masks")))
    >>> print(parse_query("(acme OR globex) NEAR/5 fined", schema).for_fts5())
    (NEAR("acme" "fined", 5) OR NEAR("globex" "fined", 5))
    """
    if unsupported := _first_unsupported(text, schema):
        raise _Token(unsupported.word, unsupported.position).error(unsupported.advice)
    return _Parser(_with_operators(_tokens(text, schema)), schema).parse()


def parse_saved_query(text: str, schema: Schema, warn: Callable[[str], None]) -> Query:
    """Parse a query that runs unattended, where an error would stop everybody's alerts.

    One with another engine's syntax gets a warning. It then matches both what it probably means
    and its words as they stand.

    >>> schema = Schema(("content",), ())
    >>> print(parse_saved_query("acme w/5 heaters", schema, lambda warning: None).for_fts5())
    (("acme" AND "heaters") OR ("acme" AND "w 5" AND "heaters"))
    """
    try:
        return parse_query(text, schema)
    except Malformed as error:
        translated = _drop_left_out(_with_operators(_tokens(_translate(text, schema), schema)))
        if isinstance(error, _MisplacedNear):
            translated = [token for token in translated if not _NEAR.fullmatch(token.text)]
        readings = []
        for tokens in (translated, _tokens(text, schema)):
            with suppress(Malformed):
                readings.append(_Parser(tokens, schema).parse())
        if not readings:
            raise
        warn(f"{error}. Until that is corrected, the query may find too much or too little")
        return AnyOf(tuple(readings))


class _Token(NamedTuple):
    text: str  # Empty at the end.
    position: int

    def error(self, cause: str, kind: type[Malformed] = Malformed) -> Malformed:
        return kind(f"at character {self.position + 1}, {cause}")


def _tokens(text: str, schema: Schema) -> list[_Token]:
    fields = "".join(f"| (?i:{name}):" for name in schema.names)
    pattern = rf"""[()] | \|\|? | && | -(?=[^\s\d)-]) {fields}
        | [{_QUOTES}][^{_QUOTES}]*(?:[{_QUOTES}]\*?)? | (?:(?!&&)[^\s()|{_QUOTES}])+"""
    found = [_Token(token[0], token.start()) for token in re.finditer(pattern, text, re.VERBOSE)]
    return [*found, _Token("", len(text))]


def _with_operators(tokens: list[_Token]) -> list[_Token]:
    """Return the tokens with `or`, `&&` and the like spelled as the operators that they mean."""
    result = list(tokens)
    for at in range(1, len(tokens) - 1):
        before, token, after = result[at - 1].text, tokens[at], tokens[at + 1].text
        is_after_term = before not in ("(", "-", "AND", "OR", "NOT") and not before.endswith(":")
        is_before_term = after not in ("", ")", "AND", "OR")
        if is_after_term and is_before_term and token.text.lower() in _SPELLINGS:
            result[at] = _Token(_SPELLINGS[token.text.lower()], token.position)
    return result


def _drop_left_out(tokens: list[_Token]) -> list[_Token]:
    """Drop each term that was left out, with the operator and brackets that belonged to it."""
    texts = [token.text for token in tokens]
    while _LEFT_OUT in texts:
        at = texts.index(_LEFT_OUT)
        before, after = texts[at - 1], texts[at + 1]  # Before the first is the empty end.
        if (before, after) == ("(", ")"):
            texts[at - 1 : at + 2] = [_LEFT_OUT]
        elif before == "NOT":
            del texts[at - 1]
        elif before == "AND" or (before == "OR" and after in ("", ")", "OR")):
            del texts[at - 1 : at + 1]
        elif after == "AND" or (after == "OR" and before in ("", "(")):
            del texts[at : at + 2]
        else:
            del texts[at]
    return [_Token(text, 0) for text in texts]


class _Parser:
    """A recursive-descent parser. `field` is the name in an enclosing `title:` or the like."""

    def __init__(self, tokens: list[_Token], schema: Schema) -> None:
        self._schema = schema
        self._filters = dict(schema.filters)
        self._tokens = tokens[::-1]
        self._last = _Token("", 0)
        self._terms = 0
        self._pairs = 0

    def parse(self) -> Query:
        query = self._any_of(None, 0)
        if self._take(")"):
            raise self._last.error("this ) closes nothing")
        return query

    def _take(self, *texts: str) -> bool:
        if is_next := self._tokens[-1].text in texts:
            self._last = self._tokens.pop()
        return is_next

    def _any_of(self, field: str | None, depth: int) -> Query:
        parts = [self._all_of(field, depth)]
        while self._take("OR"):
            parts.append(self._all_of(field, depth))
        return AnyOf(tuple(parts)) if len(parts) > 1 else parts[0]

    def _all_of(self, field: str | None, depth: int) -> Query:
        first = self._tokens[-1]
        parts: list[Query] = []
        but_not: list[Query] = []
        while True:
            if self._take("NOT", "-"):
                but_not.append(self._near(field, depth))
            else:
                parts.append(self._near(field, depth))
            while self._is_stray_mark():
                self._tokens.pop()
            if self._tokens[-1].text in ("OR", ")", ""):
                break
            self._take("AND")
        if not parts:
            raise first.error("NOT needs something to look for beside it, as in: cats NOT dogs")
        return AllOf(tuple(parts), tuple(but_not)) if len(parts) > 1 or but_not else parts[0]

    def _near(self, field: str | None, depth: int) -> Query:
        """Parse a term, or several joined by NEAR. Each must then be near the one before it."""
        left = self._term(field, depth)
        pairs = []
        while operator := _NEAR.fullmatch(self._tokens[-1].text):
            token = self._last = self._tokens.pop()
            distance = float(operator[1] or DEFAULT_DISTANCE)
            if distance > MAX_DISTANCE:
                raise token.error(f"NEAR reaches over at most {MAX_DISTANCE} words", _MisplacedNear)
            right = self._term(field, depth)
            pairs.append(self._pair(left, right, int(distance), token))
            left = right
        if not pairs:
            return left
        return AllOf(tuple(pairs)) if len(pairs) > 1 else pairs[0]

    def _pair(self, left: Query, right: Query, distance: int, token: _Token) -> Query:
        choices = []
        for one, other in product(_phrases(left, token), _phrases(right, token)):
            if one.field and other.field and one.field != other.field:
                raise token.error("NEAR cannot join words of two fields", _MisplacedNear)
            field = one.field or other.field
            one, other = replace(one, field=None), replace(other, field=None)
            choices.append(Near(one, other, distance, field))
        self._pairs += len(choices)
        if self._pairs > MOST_TERMS:
            raise token.error(f"NEAR joins over {MOST_TERMS} pairs of terms", _MisplacedNear)
        return AnyOf(tuple(choices)) if len(choices) > 1 else choices[0]

    def _is_stray_mark(self) -> bool:
        """Return whether the next token is mere punctuation, like the dash of a pasted title."""
        text, position = self._tokens[-1]
        if text == "-":  # It excludes only what it touches.
            return self._tokens[-2].position > position + 1 or not self._tokens[-2].text
        return bool(text) and text[0] not in f"()*{_QUOTES}" and not words(text)

    def _term(self, field: str | None, depth: int) -> Query:
        before, token = self._last, self._tokens[-1]
        if token.text in ("", ")", "AND", "OR", "NOT"):
            if before.text:
                kind = _MisplacedNear if _NEAR.fullmatch(before.text) else Malformed
                raise before.error(f"{before.text} needs a word after it", kind)
            raise token.error(
                f"{token.text} needs a word before it" if token.text else "it is empty"
            )
        if _NEAR.fullmatch(token.text):
            raise token.error(f"{token.text} needs a word before it", _MisplacedNear)
        self._last = self._tokens.pop()
        if depth > MOST_NESTED:
            raise token.error(f"it is nested over {MOST_NESTED} deep")
        if token.text.endswith(":") and token.text[:-1].lower() in self._schema.names:
            return self._term(token.text[:-1].lower(), depth + 1)
        if token.text != "(":
            return self._leaf(token, field)
        query = self._any_of(field, depth + 1)
        if not self._take(")"):
            raise token.error("this ( is never closed")
        return query

    def _leaf(self, token: _Token, field: str | None) -> Phrase | Filter:
        text = token.text.removesuffix("*")
        if text and text[0] in _QUOTES:
            if len(text) < 2 or text[-1] not in _QUOTES:
                raise token.error("this quotation mark is never closed")
        elif "*" in text:
            raise _Token("*", token.position + text.index("*")).error("* can only end a word")
        self._terms += 1
        if self._terms > MOST_TERMS:
            raise token.error(f"it has over {MOST_TERMS} terms")
        if field in self._filters:
            value = text.strip(_QUOTES).strip()
            if not value or text != token.text or token.text == "-":
                raise token.error(f"{field}: takes a name, with no * and no - before it")
            return Filter(field, value, self._filters[field](value))
        if not (found := words(text)):
            raise token.error(f"{token.text} has no letter or digit to look for")
        named = Field(self._schema.fields.index(field), field) if field else None
        return Phrase(tuple(found), text != token.text, named)


def _phrases(operand: Query, near: _Token) -> list[Phrase]:
    """Return the phrases of which any one may stand on one side of a NEAR."""
    if isinstance(operand, AnyOf):
        return [phrase for part in operand.parts for phrase in _phrases(part, near)]
    if not isinstance(operand, Phrase):
        cause = 'NEAR joins words, "phrases", or several of those in brackets with OR between them'
        raise near.error(cause, _MisplacedNear)
    return [operand]


class _Unsupported(NamedTuple):
    position: int
    word: str
    advice: str


def _first_unsupported(query: str, schema: Schema) -> _Unsupported | None:
    """Return the first use of another engine's syntax in a query, if there is one.

    >>> _first_unsupported('"NEAR" acme feed:wire', Schema(("title",), ("title",)))[:2]
    (12, 'feed:')
    """
    found = [
        _Unsupported(
            match.start("word"),
            match["word"],
            f"{match['word']!r} {rule.advice}. To look for it as text, put it in quotation marks",
        )
        for pattern, rule in _foreign_syntax(schema)
        for match in pattern.finditer(query)
        if match["word"]
    ]
    return min(found, key=lambda each: each.position, default=None)


def _translate(query: str, schema: Schema) -> str:
    """Return the nearest query that we support. It errs towards matching more.

    >>> _translate("acme w/5 body:heaters not jobs", Schema(("title",), ("title",))).split()
    ['acme', 'heaters', 'NOT', 'jobs']
    """
    for pattern, rule in _foreign_syntax(schema):
        query = _replaced(pattern, rule.replacement, query)
    return query


def _replaced(pattern: re.Pattern[str], replacement: str, query: str) -> str:
    return pattern.sub(
        lambda match: match.expand(replacement) if match["word"] else match[0], query
    )
