"""The words in which a page says that there is no such page."""

import re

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
_STEMS = ("found", "find", "exist", "here", "trouv", "encontr", "ikke", "nie", "ei ", "no ")


def _by_stem(phrases: list[str]) -> dict[str, list[str]]:
    stems: dict[str, list[str]] = {}
    for phrase in phrases:
        stems.setdefault(next((s for s in _STEMS if s in phrase), phrase), []).append(phrase)
    return stems


_IN_ENGLISH, _IN_ANY_LANGUAGE = _by_stem(_ENGLISH), _by_stem(_ENGLISH + _OTHER)


def says_missing(text: str, phrases: dict[str, list[str]] = _IN_ANY_LANGUAGE) -> bool:
    stems = filter(text.__contains__, phrases)
    return any(phrase in text for stem in stems for phrase in phrases[stem])


def may_be_error_page(headline: str, short_text: str) -> bool:
    if " the " in short_text:  # Every short page is searched, and most are in English.
        return says_missing(headline) or says_missing(short_text, _IN_ENGLISH)
    return says_missing(f"{headline} {short_text}")
