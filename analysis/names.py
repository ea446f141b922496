"""Which of the names that exist was meant by one that does not. None where there is doubt."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import unquote

T = TypeVar("T")

SHORTEST = 4  # Letters. In a shorter name, one edit makes another word.
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d+")
_URL_LIKE = re.compile(r"[/#]|\.html?$")
_PAGE_ENDING = re.compile(r"(?:/index)?(?:\.html?|\.md)$|/$")


def only(things: Iterable[T]) -> T | None:
    found = list(things)
    return found[0] if len(found) == 1 else None


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def mistyped(name: str, names: Sequence[str], texts: Iterable[str] = ()) -> str | None:
    """The one name that is a slip of the keys away.

    Another number is another thing. A spelling that the link's text shares was meant.

    >>> [mistyped(name, ["install", "part-1"]) for name in ("instlal", "part-2", "uninstall")]
    ['install', None, None]
    """
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    near = process.extract(name, names, scorer=OSA.distance, score_cutoff=1, limit=None)
    numbers = _NUMBER.findall(name)
    alike = [other for other, _, _ in near if _NUMBER.findall(other) == numbers]
    if len(name) < SHORTEST or not (found := only(alike)):
        return None
    odd, usual = set(words_of(name)), set(words_of(found))
    for words in (words_of(text) for text in texts if not _URL_LIKE.search(text)):
        said = {
            "".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)[-3:]
        }
        if said & (odd - usual) and not said & (usual - odd):
            return None
    return found


class Guess(NamedTuple):
    url: str
    how: Literal["spelling", "typo", "move"]  # But for the first, it may be another page.


class Paths:
    """
    >>> paths = Paths(["http://a.test/guide/setup.html", "http://a.test/faq/"])
    >>> [paths.meant_by(f"http://a.test/{path}").url for path in ("FAQ.md", "old/setup.html")]
    ['http://a.test/faq/', 'http://a.test/guide/setup.html']
    """

    def __init__(self, urls: Iterable[str], unlinked: Iterable[str] = ()) -> None:
        self._unlinked = set(map(_plain, unlinked))
        self._urls: defaultdict[str, list[str]] = defaultdict(list)
        self._by_name: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for url in sorted(urls, key=len):
            self._urls[_plain(url)].append(url)
        for path in self._urls:
            self._by_name[_host_and_name(path)].append(path)
        self._all = list(self._urls)

    def meant_by(self, url: str, texts: Iterable[str] = ()) -> Guess | None:
        path = _plain(url)
        if path in self._urls:
            return Guess(self._urls[path][0], "spelling")
        host, name = _host_and_name(path)
        typo = mistyped(path, self._all, texts)
        if typo and (_host_and_name(typo)[0] != host or not _is_long_enough(path, typo)):
            typo = None
        namesakes = self._by_name.get((host, name), [])
        if typo and namesakes and typo not in namesakes:
            return None
        # A page that has moved has left its links behind.
        found = typo or _moved(path, namesakes) or only(self._unlinked.intersection(namesakes))
        return Guess(self._urls[found][0], "typo" if typo else "move") if found else None


def _plain(url: str) -> str:
    """Without what hosts and generators disagree on: scheme, letter case, and a page's ending."""
    return _PAGE_ENDING.sub("", unquote(url.partition("://")[2]).lower().replace("_", "-"))


def _host_and_name(path: str) -> tuple[str, str]:
    return path.partition("/")[0], path.rpartition("/")[2]


def _is_long_enough(path: str, other: str) -> bool:
    changed = set(path.split("/")) ^ set(other.split("/"))
    return any(len(part.partition(".")[0]) >= SHORTEST for part in changed)


def _moved(path: str, namesakes: list[str]) -> str | None:
    """The one file of its name, or else the one that has lost or gained only leading folders."""
    folders = path.split("/")[1:]
    if not any(map(str.isalpha, folders[-1] if folders else "")):
        return None
    if len(namesakes) > 1:
        namesakes = [
            other
            for other in namesakes
            if (shared := min(len(folders), other.count("/"))) > 1
            and other.split("/")[-shared:] == folders[-shared:]
        ]
    return only(namesakes)


def anchor_meant(
    name: str, anchors: Sequence[str], texts: Sequence[str], in_use: Container[str]
) -> str | None:
    """`texts` are those of the links to it. A renamed anchor is not yet `in_use` by other links.

    >>> anchors = ["set-up", "first-steps-on-linux", "faq"]
    >>> [anchor_meant(name, anchors, [], ()) for name in ("Set_Up", "first-steps", "steps")]
    ['set-up', 'first-steps-on-linux', None]
    """
    words = words_of(name)
    split = {anchor: words_of(anchor) for anchor in anchors}
    if not words:
        return None
    if alike := [anchor for anchor, its in split.items() if "".join(its) == "".join(words)]:
        return only(alike) or only(a for a in alike if a.lower() == name.lower())
    if typo := mistyped(name, anchors, texts):
        return typo
    unused = {anchor: its for anchor, its in split.items() if its and anchor not in in_use}
    # In code, a name with one more part is another thing.
    kin = [anchor for anchor in unused if _parts_of_code(anchor) == _parts_of_code(name)]
    said = [words_of(text) for text in texts]
    return only(anchor for anchor in kin if _is_reworded(words, unused[anchor])) or only(
        anchor for anchor, its in unused.items() if its in said
    )


def _parts_of_code(name: str) -> int:
    return len(re.findall("[.(,]", name))


def _is_reworded(old: list[str], new: list[str]) -> bool:
    """Whether words were added, up to as many again."""
    added = set(new).difference(old)
    return set(old) < set(new) and len(added) <= len(old) and not any(map(str.isdigit, added))


def anchor_replacing(name: str, before: Sequence[str], now: Collection[str]) -> str | None:
    """The new anchor that stands where an old one stood.

    >>> anchor_replacing("b", ["a", "b", "c"], ["a", "x", "c"]), anchor_replacing("b", "abc", "ac")
    ('x', None)
    """
    old, after = set(before), list(now)
    place = before.index(name)
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if start <= place < end and end - start == new_end - new_start:
            found = after[new_start + place - start]
            if found not in old:
                return found
    return anchor_meant(name, [anchor for anchor in after if anchor not in old], (), ())
