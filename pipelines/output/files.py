"""The `-O` file of a command that is not a crawl."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

from webweft.pipelines.errors import BadInput, CannotFinish
from webweft.pipelines.output.exporters import EXPORTERS, CsvExporter, require_engine

FOLDER = "/"  # The format of an output that is a folder of files.

_drafts: set[Path] = set()  # The temporary files that are being written.


@dataclass(frozen=True)
class Output:
    """Where a command writes its result, and in which format."""

    path: Path | None  # None is standard output.
    format: str
    is_named: bool = True  # False when the user gave no `-O`.

    def __post_init__(self) -> None:
        require_engine(self.format)

    @classmethod
    def parse(cls, name: str | None, formats: Collection[str] = EXPORTERS) -> Self:
        """Read `FILE`, `FILE:FORMAT` or `-:FORMAT`. The first of `formats` is the default."""
        default = next(iter(formats))
        if not name:
            return cls(None, default, is_named=False)
        head, colon, tail = name.rpartition(":")
        if colon and tail in formats and tail != FOLDER:
            return cls(None if head == "-" else Path(head), tail)
        if name == "-":
            return cls(None, default)
        path = Path(name)
        if FOLDER in formats and (name.endswith(("/", os.sep)) or path.is_dir()):
            return cls(path, FOLDER)
        extension = path.suffix.removeprefix(".").lower()
        if extension in formats:
            return cls(path, extension)
        if not extension and is_stream(path):
            return cls(path, default)
        if not extension and FOLDER in formats:
            return cls(path, FOLDER)
        endings = ", ".join(each if each == FOLDER else f".{each}" for each in formats)
        raise BadInput(f"cannot tell the format of {name}: end it with {endings}")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the output. A regular file is replaced only once the new one is whole."""
        try:
            if self.path is None:
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            elif is_stream(self.path):
                with self.path.open("ab") as file:
                    yield file
            else:
                with _replacing(self.path.resolve()) as file:
                    yield file
        except BrokenPipeError:
            raise
        except OSError as error:
            raise unwritable(self.path or "standard output", error) from error

    def write(self, data: bytes) -> None:
        with self.open() as file:
            file.write(data)

    def write_table(self, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
        with self.open() as file:
            exporter_class: Any = EXPORTERS[self.format]
            exporter = exporter_class(file, fields_to_export=columns, encoding="utf-8", indent=0)
            exporter.start_exporting()
            if isinstance(exporter, CsvExporter):
                remaining = iter(rows)
                while batch := list(islice(remaining, 200)):
                    exporter.export_rows(batch)
            else:
                for row in rows:
                    exporter.export_item(tuple(row))  # Exporters take no named tuples.
            exporter.finish_exporting()


def is_stream(path: Path) -> bool:
    """Return whether a path is a device or a pipe, or stands for one as /dev/stdout does."""
    if path.absolute().parent in (Path("/dev"), Path("/dev/fd")):
        return path.exists()
    return path.exists() and not path.is_file() and not path.is_dir()


def unwritable(name: object, error: OSError) -> CannotFinish:
    return CannotFinish(f"cannot write {name}: {error.strerror or error}")


def refuse_store_as_output(path: Path, store: str) -> None:
    if path.resolve() == Path(store).expanduser().resolve():
        raise BadInput(f"{path} is the store: name another file for the output")


def refuse_input_as_output(path: Path, *inputs: str | None) -> None:
    read = [Path(name).expanduser().resolve() for name in inputs if name]
    if path.is_file() and path.resolve() in read:
        raise BadInput(f"{path} is an input: name another file for the output")


def discard_drafts() -> None:
    """Delete any half-written files, before the process exits without running `finally` blocks."""
    for draft in _drafts:
        draft.unlink(missing_ok=True)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if not path.parent.exists():
        path.parent.mkdir(parents=True)
    draft = path.with_name(f".webweft-{os.getpid()}.part")
    _drafts.add(draft)
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # Otherwise a power cut could leave neither file.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)
