"""Which of the names that exist was meant by one that does not. None where there is doubt."""

import re
import sys
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import unquote

T = TypeVar("T")

SHORTEST = 4  # Letters. In a shorter name, one edit makes another word.
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d+")
_URL_LIKE = re.compile(r"[/#]|\.html?$")
_PAGE_ENDING = re.compile(r"(?:/index)?(?:\.html?|\.md)$|/$")


def only(things: Iterable[T]) -> T | None:
    found = list(islice(things, 2))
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
        self._all = _Endings((_plain(url), f"{place:07x}{url}") for place, url in enumerate(urls))
        self._unlinked = _Endings((_plain(url), "") for url in unlinked)

    def meant_by(self, url: str, texts: Iterable[str] = ()) -> Guess | None:
        path = _plain(url)
        if path in self._all:
            return Guess(self._url(path), "spelling")
        host, name = _host_and_name(path)
        typo = mistyped(path, self._all.near(path), texts)
        if typo and (_host_and_name(typo)[0] != host or not _is_long_enough(path, typo)):
            typo = None
        namesakes = list(islice(self._all.ending(host, name), 2))
        if typo and namesakes and _host_and_name(typo)[1] != name:
            return None
        # A page that has moved has left its links behind.
        unlinked = (other for other in self._unlinked.ending(host, name) if other in self._all)
        found = typo or self._moved(path, namesakes) or only(unlinked)
        return Guess(self._url(found), "typo" if typo else "move") if found else None

    def _url(self, path: str) -> str:
        """The shortest that has it, and of those the first."""
        return min(self._all.notes(path), key=len)[7:]

    def _moved(self, path: str, namesakes: list[str]) -> str | None:
        """The one file of its name, or else the one that lost or gained only leading folders."""
        host, *folders = path.split("/")
        if not any(map(str.isalpha, folders[-1] if folders else "")):
            return None
        if len(namesakes) < 2 or len(folders) < 2:
            return only(namesakes)
        shorter = ("/".join([host, *folders[lost:]]) for lost in range(1, len(folders) - 1))
        longer = self._all.ending(host, "/".join(folders))
        return only(
            chain(
                (other for other in shorter if other in self._all),
                (other for other in longer if other.count("/") >= len(folders)),
            )
        )


class _Endings:
    """Paths with notes, each in one string, sorted backwards so that namesakes are together."""

    def __init__(self, paths: Iterable[tuple[str, str]]) -> None:
        self._entries = sorted(f"{path[::-1]}\0{note}" for path, note in paths)

    def __contains__(self, path: str) -> bool:
        return any(self._starting(f"{path[::-1]}\0"))

    def notes(self, path: str) -> Iterator[str]:
        return (entry[len(path) + 1 :] for entry in self._starting(f"{path[::-1]}\0"))

    def ending(self, host: str, names: str) -> Iterator[str]:
        """Those of a host that end with these whole names."""
        entries = chain(*(self._starting(names[::-1] + mark) for mark in "\0/"))
        paths = (path for path, _ in groupby(entry.partition("\0")[0][::-1] for entry in entries))
        return (path for path in paths if path.partition("/")[0] == host)

    def near(self, path: str) -> list[str]:
        """Those that are one edit away. Only letters that some path has in that place are tried."""
        edits = set()
        for at in range(len(path), -1, -1):
            head, tail = path[:at], path[at:]
            edits |= {head[:-1] + tail, head[:-2] + head[-2:][::-1] + tail}
            if not (letters := list(self._letters_before(tail))):
                break
            edits.update(start + each + tail for each in letters for start in (head, head[:-1]))
        return [edit for edit in edits if edit in self]

    def _letters_before(self, tail: str) -> Iterator[str]:
        start, letter = tail[::-1], "\0"
        while letter < chr(sys.maxunicode):
            entry = next(self._starting(start, chr(ord(letter) + 1)), None)
            if entry is None:
                return
            yield (letter := entry[len(start)])

    def _starting(self, start: str, least: str = "") -> Iterator[str]:
        entries = self._entries
        for place in range(bisect_left(entries, start + least), len(entries)):
            if not entries[place].startswith(start):
                return
            yield entries[place]


def _plain(url: str) -> str:
    """Without what hosts and generators disagree on: scheme, letter case, and a page's ending."""
    path = unquote(url.partition("://")[2]).lower().replace("_", "-").replace("\0", "\1")
    return _PAGE_ENDING.sub("", path)


def _host_and_name(path: str) -> tuple[str, str]:
    return path.partition("/")[0], path.rpartition("/")[2]


def _is_long_enough(path: str, other: str) -> bool:
    changed = set(path.split("/")) ^ set(other.split("/"))
    return any(len(part.partition(".")[0]) >= SHORTEST for part in changed)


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
