"""What a site's error page looks like, learned from two URLs that cannot exist."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from webweft.crawlers.parsing.pages import lowered
from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.urls import path_of

FEW_WORDS = 3
SUGGESTED_WORDS = 50  # Under a heading that says it all, a page may go on to suggest others.

# Such words alone prove nothing. They say where a probe is worth its request.
_ENGLISH_TEXT = """
    404|not found|t be found|not find|n't find|unable to find|not exist|n't exist|oops|no longer
    no such|no page|nothing here|not here|n't here|gone missing
"""
_OTHER_TEXT = """
    nicht gefunden|existiert n|gibt es nicht|introuvable|non trouvé|pas trouvé|n'existe p
    no encontrad|no se encontr|no exist|non trovat|non esiste|non existe|não encontrad|não existe
    niet gevonden|bestaat n|hittades inte|finns inte|ikke fundet|ikke funnet|eksisterer ikke
    ei löy|ei vielä ole|nie znalezion|nie istnieje|nenalezen|neexistuje|nem található|nem létezik
    nu există|bulunamad|mevcut değil|не найден|не существует|не знайден|не існує|δεν βρέθηκε
    δεν υπάρχει|لا يوجد|غير موجود|وجود ندارد|לא נמצא|לא קיים|tidak ditemukan|không tìm thấy|ไม่พบ
    見つかりません|存在しません|찾을 수 없|不存在|找不到|未找到
"""
_ENGLISH, _OTHER = (re.split(r"\||\n\s*", text.strip()) for text in (_ENGLISH_TEXT, _OTHER_TEXT))
# A search for what several share spares the searches for each.
_STEMS = ("found", "find", "exist", "here", "trouv", "encontr", "ikke", "nie", "ei ")
_BY_STEM: dict[str, list[str]] = {}
for _phrase in (*_ENGLISH, *_OTHER):
    _BY_STEM.setdefault(next((s for s in _STEMS if s in _phrase), _phrase), []).append(_phrase)
_WORD = re.compile(r"[^\W_]+")

Line = tuple[str, ...]


def says_missing(text: str) -> bool:
    stems = filter(text.__contains__, _BY_STEM)
    return any(phrase in text for stem in stems for phrase in _BY_STEM[stem])


def may_say_missing(reading: Reading) -> bool:
    excerpt = reading.excerpt
    if excerpt is None:
        return False
    text = excerpt.short_text or ""
    if " the " in text:  # Every short page is searched, and most are in English.
        return says_missing(excerpt.headline) or any(map(text.__contains__, _ENGLISH))
    return says_missing(f"{excerpt.headline} {text}")


@dataclass(frozen=True)
class Wording:
    headline: str
    lines: list[str]  # Without the texts of links.
    references: list[str]  # The targets of its links and images, and its ids if it was rendered.
    url_words: frozenset[str]  # An error page tends to repeat them.
    is_rendered: bool

    @classmethod
    def of(cls, reading: Reading) -> "Wording":
        content = reading.visit.content
        assert reading.excerpt
        assert content
        lines = {" ".join(line.split()) for line in reading.text().split("\n")}
        texts, headline = {link[1] for link in content.links}, reading.excerpt.headline
        # A heading may be a link to itself.
        lines -= {t for t in texts if not (lowered(t) in headline and says_missing(lowered(t)))}
        images = [link for link in content.resources if link[3] == "img"]
        return cls(
            reading.excerpt.headline,
            list(map(lowered, lines)),
            [unquote_plus(link[0]).lower() for link in [*content.links, *images]]
            + ["".join(content.anchors)] * bool(content.scripts),
            frozenset(_WORD.findall(unquote_plus(path_of(reading.visit.url)).lower())),
            bool(content.scripts),
        )


class ErrorPage:
    """What the two have in common is the page. The rest shows how far it varies."""

    def __init__(self, first: Wording, second: Wording) -> None:
        self._samples = first, second
        self._url_words = first.url_words | second.url_words
        self._telling = [line for line in first.lines if says_missing(line)]
        self.says_so = bool(self._telling)
        self._has_numbers = not self._is_same(first, second, frozenset(), numbers=True)

    @property
    def is_distinct(self) -> bool:
        """False for what may be a site that makes a page of any name, or that has no words."""
        first, second = self._samples
        if self.says_so:
            return True
        words = [word for line in _masked(first.lines, self._url_words) for word in line]
        is_named = not first.url_words.isdisjoint(_WORD.findall(first.headline))
        is_steady = self._is_same(first, second, frozenset(), numbers=False)
        # An app with no view for unknown routes shows only its menus.
        return (len(words) >= FEW_WORDS or first.is_rendered) and is_steady and not is_named

    def matches(self, page: Wording) -> bool:
        if not self.says_so:
            return self._is_same(self._samples[0], page, page.url_words, not self._has_numbers)
        masked = self._url_words | page.url_words
        first, second, lines = (_masked(one.lines, masked) for one in (*self._samples, page))
        varying, extra = _size(first ^ second), _size(lines - first - second)
        headlines = [_masked([one.headline], masked) for one in (self._samples[0], page)]
        if says_missing(page.headline) and headlines[0] == headlines[1]:
            return extra <= varying + SUGGESTED_WORDS
        targets, others, ours = (_masked(one.references, masked) for one in (*self._samples, page))
        return (
            _masked(self._telling, masked) & second <= lines
            and _size((first & second) - lines) <= FEW_WORDS
            and extra <= 2 * varying + FEW_WORDS
            # A gallery or a list has no words of its own either.
            and len(ours - targets - others) <= 2 * len(targets ^ others)
        )

    def _is_same(self, one: Wording, other: Wording, more: frozenset[str], numbers: bool) -> bool:
        masked = self._url_words | more
        return all(
            _masked(ours, masked, numbers) == _masked(theirs, masked, numbers)
            for ours, theirs in ((one.lines, other.lines), (one.references, other.references))
        )


def _masked(lines: list[str], masked: frozenset[str], numbers: bool = False) -> set[Line]:
    kept = (
        tuple(w for w in _WORD.findall(line) if w not in masked and (numbers or w.isalpha()))
        for line in lines
    )
    return set(filter(None, kept))


def _size(lines: set[Line]) -> int:
    return sum(map(len, lines))
