"""Write a site's pages as a folder of Markdown files, with an index as llmstxt.org describes it."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.files import Output, unwritable
from webweft.pipelines.store.scratch import Scratch

INDEX = "llms.txt"
MAX_NAME_BYTES = 80
MAX_PATH_LENGTH = 160  # Windows allows 260, with the folder's own path.

_FRONT_MATTER = '---\nurl: "'
_LISTED = re.compile(r"- \[.*?(?<!\\)\]\(([^()\s]+)\)")
_ENDING = re.compile(r"(?i)\.(?:x?html?|md|php|aspx?|jsp)$")
# Some system refuses each of these, or reads it as another name: "~" makes Windows's short names.
_UNSAFE = re.compile(r"[^\w.,=+@-]+")
_RESERVED = re.compile(r"(?i)(?:con|prn|aux|nul|(?:com|lpt)\d)(?=\.|$)")
_MARKUP = re.compile(r"[\\\[\]<>`*_&]")


class ListedPage(NamedTuple):
    number: int
    url: str
    title: str | None
    description: str | None


def file_name(url: str, top: str) -> str:
    """Return a relative path for a URL, which is safe on every system but may not be unique.

    >>> top = "http://a.test/"
    >>> [file_name(top + path, top) for path in ("", "a/b.html", "c/?p=2")]
    ['index.md', 'a/b.md', 'c/index-p=2.md']
    >>> file_name("http://b.test/..%2F%2E%2E/CON/x.md/", top)
    'b.test/___/CON_/x.md_/index.md'
    """
    rest = url.removeprefix(top) if url.startswith(top) else url.partition("://")[2]
    address, _, query = re.sub("/?#!?/?", "/", rest).partition("?")
    *folders, name = map(unquote, address.split("/"))
    name = _ENDING.sub("", name) or "index"
    folders = [_safe(folder) for folder in folders if folder]
    # No folder may have a file's name.
    folders = [f"{each}_" if each.lower().endswith((".md", INDEX)) else each for each in folders]
    name = _safe(f"{name}-{unquote(query)}" if query else name)
    while folders and len("/".join([*folders, name])) > MAX_PATH_LENGTH:
        folders.pop()
    return "/".join([*folders, f"{name}.md"])


def _safe(name: str) -> str:
    name = _UNSAFE.sub("_", unicodedata.normalize("NFKC", name))
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"^[.-]+|\.+$", "_", name)
    return _RESERVED.sub(r"\g<0>_", name, count=1) if _RESERVED.match(name) else name or "_"


class MarkdownFolder:
    """A folder that is new, or that an earlier export wrote. Nobody else's file is replaced."""

    def __init__(self, root: Path, top: str) -> None:
        """`top` is the URL of the site's top folder."""
        self._root = root
        self._top = top
        self._signature = f"The pages of {top} as Markdown, exported by webweft."
        self._db = Scratch(
            "CREATE TABLE found (number, url, title, description)",
            "CREATE TABLE files (key PRIMARY KEY, path, number, url, title, description)",
        )

    def write(self, pages: Iterable[ListedPage], markdown_of: Callable[[int], str]) -> int:
        """Write each page and the index, and delete the files of pages that are gone."""
        try:
            self._name_files(pages)
            self._refuse_to_overwrite()
            self._root.mkdir(parents=True, exist_ok=True)
            self._delete_stale_files()
            count = 0
            for path, number, url, title in self._db.execute(
                "SELECT path, number, url, title FROM files"
            ):
                # A JSON string is a YAML string too.
                url, title = (json.dumps(text or "", ensure_ascii=False) for text in (url, title))
                text = f"---\nurl: {url}\ntitle: {title}\n---\n\n{markdown_of(number)}\n"
                (self._root / path).parent.mkdir(parents=True, exist_ok=True)
                (self._root / path).write_bytes(text.encode(errors="replace"))
                count += 1
        except OSError as error:
            raise unwritable(error.filename or self._root, error) from error
        with Output(self._root / INDEX, "txt").open() as file:
            file.writelines(f"{line}\n".encode() for line in self._index())
        return count

    def _name_files(self, pages: Iterable[ListedPage]) -> None:
        """Of the URLs that would share a name, in any letter case, the shortest keeps it."""
        db = self._db
        for page in pages:
            db.add("found", page)
        db.flush()
        insert = "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?)"
        for row in db.execute("SELECT * FROM found ORDER BY length(url), url"):
            path = file_name(row[1], self._top)
            while not db.execute(insert, (_caseless(path), path, *row)).rowcount:
                suffix = hashlib.sha256(f"{row[1]} {path}".encode()).hexdigest()[:8]
                path = f"{path.removesuffix('.md')}-{suffix}.md"

    def _refuse_to_overwrite(self) -> None:
        if self._root.exists() and not self._root.is_dir():
            raise BadInput(f"{self._root} is a file: name a folder, or end the name with .jsonl")
        index = self._root / INDEX
        if index.is_symlink() or (index.exists() and self._signature not in _start_of(index)):
            raise BadInput(f"{index} is not from an export of {self._top}: name another folder")
        for [path] in self._db.execute("SELECT path FROM files"):
            if not self._may_replace(file := self._root / path):
                raise BadInput(f"{file} is not from an earlier export: name another folder")

    def _may_replace(self, file: Path) -> bool:
        # A symbolic link could lead out of the folder.
        if not file.resolve().is_relative_to(self._root.resolve()) or file.is_dir():
            return False
        # An export that was killed may have left an empty file.
        return not file.exists() or _FRONT_MATTER.startswith(_start_of(file)[: len(_FRONT_MATTER)])

    def _delete_stale_files(self) -> None:
        file = self._root / INDEX
        with suppress(FileNotFoundError), file.open(encoding="utf-8", errors="replace") as index:
            for listed in filter(None, map(_LISTED.match, index)):
                path = unquote(listed[1])
                query = "SELECT 1 FROM files WHERE key = ? AND path = ?"
                is_current = any(self._db.execute(query, (_caseless(path), path)))
                if not is_current and self._may_replace(self._root / path):
                    (self._root / path).unlink(missing_ok=True)

    def _index(self) -> Iterator[str]:
        first = "SELECT url, title, description FROM found ORDER BY rowid LIMIT 1"
        url, title, description = self._db.execute(first).fetchone() or (self._top, None, None)
        yield from (f"# {_escaped(title or url)}", "")
        if description:
            yield from (f"> {_escaped(description)}", "")
        yield self._signature
        rows = self._db.execute(
            "SELECT substr(path, 1, instr(path, '/')), path, coalesce(title, url), description"
            " FROM files ORDER BY 1, number"
        )
        for folder, pages in groupby(rows, itemgetter(0)):
            yield from ("", f"## {_escaped(folder.rstrip('/')) or 'Pages'}", "")
            for _, path, title, description in pages:
                about = f": {_escaped(description)}" if description else ""
                yield f"- [{_escaped(title)}]({quote(path, safe='/=,+@')}){about}"


def _caseless(path: str) -> str:
    return unicodedata.normalize("NFD", path.upper().casefold())


def _start_of(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as text:
        return text.read(20_000)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
