"""Splitting a text into the words by which a search finds it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

# Scripts with no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han. Korean joins its
# particles to a word. Each character stands alone, so that a word is found as a phrase.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Of the Indic scripts. `\w` leaves them out.
_LETTER = rf"(?:[^\W_{UNSPACED}]|[{_VOWEL_SIGNS}])"
_PATTERN = r"{0}{{1,64}}(?:(?<![a-z\d].)(?<=[a-z]){1})?|&|(?<={0}){1}"
_SIGN = r"(?:\+\+?+|#)(?![a-z])"  # As in C++, C# and Disney+. It joins only a lone letter.
_WORD = re.compile(_PATTERN.format(_LETTER, _SIGN) + f"|[{UNSPACED}\u3002]")
_ASCII_WORD = re.compile(_PATTERN.format("[a-z0-9]", _SIGN))
_PAUSE = re.compile(f"(?<=[{UNSPACED}])[,.!?;:\u3001](?= ?[{UNSPACED}])")
_ACCENTS = re.compile(  # Also Hebrew's and Arabic's vowel marks, and what cannot be seen.
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]"
)
# Unicode does not take these for letters with an accent.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_STROKED = re.compile(f"[{''.join(_PLAIN)}]")
_AFTER_A_NAME = re.compile("[\u2122\u2120]")  # The trade mark sign would become "tm".


def fold(text: str) -> str:
    """Return a text without case or accents.

    >>> fold("Straße, ÉCOLE, Łódź")
    'strasse, ecole, lodz'
    """
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", _AFTER_A_NAME.sub(" ", text)).casefold()
    text = _STROKED.sub(lambda letter: _PLAIN[letter[0]], _ACCENTS.sub("", text))
    return unicodedata.normalize("NFC", text)


def words(text: str) -> list[str]:
    """Return a text's words, folded.

    >>> words("C++20, AT&T's COVID-19 on Disney+")
    ['c++', '20', 'at', '&', 't', 's', 'covid', '19', 'on', 'disney', '+']
    >>> words("東京の Café")
    ['東', '京', 'の', 'cafe']
    """
    if (text := fold(text)).isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(_PAUSE.sub("\u3002", text))


class Text:
    """The words of a document's fields, and the values that each filter tests."""

    __slots__ = ("attributes", "fields", "words")

    def __init__(
        self, texts: Iterable[str], attributes: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.attributes = attributes or {}
        lists = list(map(words, texts))
        self.words: set[str] = set().union(*lists)
        self.fields = [f" {' '.join(each)} " for each in lists]
