"""Deciding whether two entries are one story, as when several outlets print an agency's text.

Resemblance alone cannot tell. A copy may be trimmed, or have its outlet's introduction and footer,
while two bulletins from one template may differ in only a name and a number. So the texts are
aligned, and what counts is where they differ: a copy adds or drops whole passages, and a template
puts one word in the place of another. In doubt they are two stories.
"""

import re
from collections.abc import Iterable, Sequence, Set
from difflib import Match, SequenceMatcher
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from webweft.analysis.duplicates import count_and_sketch
from webweft.analysis.search.words import words

KEYS = 16  # How many of a sketch's hashes are indexed.
MIN_SHARED_KEYS = 2
MIN_RESEMBLANCE = 0.1  # It is low, since most of a text may be its feed's boilerplate.

MIN_WORDS = 20  # That the two texts have in common.
TEASER_WORDS = 50  # A shorter text may be a stock phrase, so the headlines must bear it out.
MAX_WORDS = 3000  # How much of a text is aligned.
MIN_OF_SHORTER = 0.75  # The share of each text that must be in the other.
MIN_OF_LONGER = 0.4
INTRO_WORDS = 30  # More before the common text, and over a quarter of it, is reporting of its own.
PASSAGE_WORDS = 5  # A run this long is a passage, and a shorter one is an edit or a coincidence.
WORDS_PER_EDIT = 100

# A word before an ellipsis may have been cut in two, so it is dropped.
_SENTENCE_END = re.compile(r"\n|\b\w*(?:…|\.\.\.)|…|\.\.\.|[.!?][\"'”)]*\s|。|\s[-\u2013—]+\s")
_WORD = re.compile(r"\w+")

_Words = tuple[str, ...]


class Article(NamedTuple):
    title: str
    text: str
    credits: str = ""  # The names of its feed and its author.
    neighbours: Sequence[str] = ()  # The texts of other entries of its feed.


def story_keys(text: str) -> list[int]:
    """Return the hashes by which a text's copies are found. A very short text has none."""
    _, sketch = count_and_sketch(" ".join(words(text)), MIN_WORDS)
    keys: list[int] = np.frombuffer(sketch, "<u4")[:KEYS].tolist()
    return keys


def closest(text: str, others: Sequence[str]) -> int | None:
    """Return the index of the text that is most like one, or None if none could be its copy.

    Only that one is judged. If it is another bulletin from the same template, then a text that is
    less alike could pass only by lacking the part that tells them apart.
    """
    own = _shingles(words(text))
    theirs = (_shingles(words(other)) for other in others)
    scores = [len(own & each) / max(len(own), len(each), 1) for each in theirs]
    best = max(scores, default=0)
    return scores.index(best) if best >= MIN_RESEMBLANCE else None


def is_same_story(one: Article, other: Article) -> bool:
    """Return whether two articles from different feeds are copies of one text.

    >>> text = (
    ...     "The harbour at Leith will close for 3 weeks while engineers replace the lock gates, "
    ...     "the port authority said, and ferries will sail from a temporary pier until then."
    ... )
    >>> first = Article("Harbour to close", text)
    >>> is_same_story(first, Article("Ferries move", f"By Ann Lee. {text} Read more."))
    True
    >>> is_same_story(first, Article("Harbour to close", text.replace("Leith", "Oban")))
    False
    """
    # What either feed says in its other entries too is a template, and no sign of one story.
    elsewhere = [_passages(text) for text in (*one.neighbours, *other.neighbours)]
    boilerplate = set(chain.from_iterable(sentences for sentences, _ in elsewhere))
    a, b = _Body(one, boilerplate), _Body(other, boilerplate)
    distinctive = _shingles(a.words) & _shingles(b.words)
    for _, shingles in elsewhere:
        distinctive -= shingles
    if len(distinctive) < MIN_WORDS - 2:
        return False
    blocks = SequenceMatcher(None, a.words, b.words).get_matching_blocks()
    passages = [at for at, block in enumerate(blocks) if block.size >= PASSAGE_WORDS]
    if not passages:
        return False
    core = blocks[passages[0] : passages[-1] + 1]
    shared = sum(block.size for block in core)
    shorter, longer = sorted((len(a.words), len(b.words)))
    if shared < max(MIN_OF_SHORTER * shorter, MIN_OF_LONGER * longer):
        return False
    if 2 * len(distinctive) < shared or max(core[0].a, core[0].b) > max(INTRO_WORDS, shared / 4):
        return False
    if _differ_inside(a, b, core) or _differ_at_ends(a, b, core):
        return False
    return shared >= TEASER_WORDS or _headlines_agree(a, b)


class _Body:
    """An article's words, without the boilerplate at its start and its end."""

    def __init__(self, article: Article, boilerplate: Set[_Words]) -> None:
        sentences = _sentences(_without_credit(article))
        own = [at for at, sentence in enumerate(sentences) if sentence not in boilerplate]
        kept = sentences[own[0] : own[-1] + 1] if own else []
        self.words = list(chain.from_iterable(kept))[:MAX_WORDS]
        self.sentence_ends = {0, len(self.words), *accumulate(map(len, kept))}
        self.vocabulary = set(chain.from_iterable(sentences))
        self.title = words(article.title)
        # Names and numbers, or in a script with no capitals, every word.
        written = set(_WORD.findall(f"{article.title} {article.text}"))
        facts = (word for word in written if not (word.isalpha() and word.islower()))
        self.facts = set(words(" ".join(facts)))
        self.credits = set(words(article.credits))

    def is_passage(self, start: int, end: int) -> bool:
        """Return whether some words could be cut or added without changing those around them."""
        return end - start >= PASSAGE_WORDS or {start, end} <= self.sentence_ends

    def has_own_subject(self, other: "_Body") -> bool:
        """Return whether its headline and text name something that the other article does not."""
        named = self.facts.intersection(self.title, self.vocabulary) - self.credits
        return bool(named.difference(other.vocabulary, other.title))


def _without_credit(article: Article) -> str:
    """Drop a last line such as WordPress's "The post HEADLINE appeared first on SITE"."""
    rest, _, last = article.text.rpartition("\n")
    title, line = words(article.title), words(last)
    is_credit = len(title) > 1 and " ".join(title) in " ".join(line[2:-2])
    return rest if rest and is_credit else article.text


def _differ_inside(a: _Body, b: _Body, core: Sequence[Match]) -> bool:
    """Return whether the common text has other facts in one article, or more than a few edits."""
    edits = 0
    for before, after in pairwise(core):
        start_a, start_b = before.a + before.size, before.b + before.size
        in_a, in_b = a.words[start_a : after.a], b.words[start_b : after.b]
        if not in_b and a.is_passage(start_a, after.a):
            continue
        if not in_a and b.is_passage(start_b, after.b):
            continue
        is_rewritten = max(len(in_a), len(in_b)) >= PASSAGE_WORDS
        if is_rewritten or a.facts.intersection(in_a) or b.facts.intersection(in_b):
            return True
        edits += 1
    return edits > sum(block.size for block in core) // WORDS_PER_EDIT


def _differ_at_ends(a: _Body, b: _Body, core: Sequence[Match]) -> bool:
    """Return whether what lies before and after the common text is more than the outlets' own."""
    first, last = core[0], core[-1]
    end_a, end_b = last.a + last.size, last.b + last.size
    for in_a, in_b in (first.a, first.b), (end_a, end_b):
        if in_a not in a.sentence_ends and in_b not in b.sentence_ends:
            return True  # They fill in one sentence differently.
    heads = a.words[: first.a], b.words[: first.b]
    tails = a.words[end_a:], b.words[end_b:]
    for own_a, own_b in heads, tails:
        if _fill_one_template(own_a, own_b, a.facts - a.credits, b.facts - b.credits):
            return True
    return a.has_own_subject(b) and b.has_own_subject(a)


def _headlines_agree(a: _Body, b: _Body) -> bool:
    """Return whether a headline is about the common text, and the two are not from one template."""
    common = {word for word in set(a.words).intersection(b.words) if not _is_slight(word)}
    if a.title and b.title and a.title != b.title and common.isdisjoint(a.title + b.title):
        return False
    facts_a, facts_b = a.facts - common - a.credits, b.facts - common - b.credits
    return not _fill_one_template(a.title, b.title, facts_a, facts_b)


def _fill_one_template(a: list[str], b: list[str], facts_a: Set[str], facts_b: Set[str]) -> bool:
    """Return whether two short texts are alike, but each has a fact where the other has another."""
    matcher = SequenceMatcher(None, a, b)
    return matcher.ratio() >= 0.5 and any(
        not facts_a.isdisjoint(a[start_a:end_a]) and not facts_b.isdisjoint(b[start_b:end_b])
        for change, start_a, end_a, start_b, end_b in matcher.get_opcodes()
        if change == "replace"
    )


def _is_slight(word: str) -> bool:
    """Return whether a word is so short that any headline might have it."""
    return word.isascii() and len(word) < 4


@lru_cache(64)  # The entries of one poll have nearly the same neighbours.
def _passages(text: str) -> tuple[Sequence[_Words], Set[_Words]]:
    """Return a text's sentences and its shingles."""
    sentences = _sentences(text)
    return sentences, _shingles(chain.from_iterable(sentences))


def _sentences(text: str) -> list[_Words]:
    return [tuple(found) for part in _SENTENCE_END.split(text) if (found := words(part))]


def _shingles(some: Iterable[str]) -> set[_Words]:
    """Return every run of three words."""
    listed = list(some)
    return set(zip(listed, listed[1:], listed[2:], strict=False))
