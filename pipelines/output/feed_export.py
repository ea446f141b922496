"""The `-O` and `-o` files of a crawl."""

import asyncio
import csv
import io
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, StdoutFeedStorage
from scrapy.settings import BaseSettings
from scrapy.utils.misc import build_from_crawler

from webweft.pipelines.components import problem_met, reporting_problems
from webweft.pipelines.errors import BadInput, CannotFinish, Exit
from webweft.pipelines.output import files

FLUSH_SECONDS = 0.25
LINE_FORMATS = ("csv", "jsonl", "jsonlines", "jl")
SEARCH_SLACK = 1_000_000  # Bytes that something else may have appended since a crash.


class CheckedFeedExporter(FeedExporter):
    """Scrapy's feed exports, checked before the crawl, flushed as it goes, and fatal on failure."""

    def __init__(self, crawler: Crawler) -> None:
        try:
            super().__init__(crawler)
        except NotConfigured:
            if crawler.settings["FEEDS"]:
                raise BadInput("the output cannot be used, for the reason above") from None
            raise
        self._flush_due = False
        self._failed = False
        self._closing = False

    def open_spider(self, spider: Spider) -> None:
        with reporting_problems(self.crawler):
            super().open_spider(spider)
            try:
                if len(self.slots) < len(self.feeds):
                    raise BadInput("the output's name has an unknown placeholder, as said above")
                for slot in self.slots:
                    if isinstance(slot.storage, FileFeedStorage):
                        self._prepare_file(slot, Path(slot.storage.path))
            except Exception:
                self.slots = []
                self._failed = True
                raise

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        if self._failed:
            return
        with reporting_problems(self.crawler), self._handling_write_errors():
            try:
                await super().item_scraped(item, spider)
            except Exception:
                self._failed = True
                raise
        if not self._flush_due:
            self._flush_due = True
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)

    def flush(self) -> None:
        self._flush_due = False
        with self._handling_write_errors():
            for slot in self.slots:
                if slot.file and not slot.file.closed:
                    slot.file.flush()

    def flush_durably(self) -> bool:
        """Flush the outputs, and return whether every row so far would survive a crash.

        Only appended lines do. JSON or an upload is whole only once it is closed, and the next run
        replaces the file of `-O`, which nobody may have read.
        """
        if self._closing or self._replaces_a_file() or not all(map(_is_plain_lines, self.slots)):
            return False
        self.flush()
        with self._handling_write_errors():
            for slot in self.slots:
                if slot.file and _regular_file(slot):
                    os.fsync(slot.file.fileno())
        return not self._failed

    def has_failed(self) -> bool:
        """Return whether the rows of a closed export may never be read."""
        if self._replaces_a_file() and not self._crawl_succeeded():
            return True
        return self._failed or self._could_not_store()

    def already_written(self, items: Sequence[Any]) -> set[int]:
        """Return the indexes of the items that every output already ends with, as after a crash.

        Call this before anything is exported. A half-written row of one of them is removed.
        """
        found = set(range(len(items)))
        with self._handling_write_errors():
            for slot in self.slots:
                path = _regular_file(slot)
                if path and _is_plain_lines(slot) and appends(slot.feed_options):
                    found &= _find_rows(path, [self._render(slot, item) for item in items])
                else:
                    found = set()
        return set() if self._failed else found

    def appended_files(self) -> list[str]:
        """Return the existing files that the crawl adds to, as `-o` asks."""
        feeds = self.feeds.items()
        return [name for name, options in feeds if appends(options) and Path(name).is_file()]

    async def close_spider(self, spider: Spider) -> None:
        self._closing = True
        self.flush()
        if self._failed or not self._crawl_succeeded():
            for slot in self.slots:
                slot.store_empty = False  # Do not replace an earlier file with an empty one.
        await super().close_spider(spider)
        if not self._failed and self._could_not_store():
            problem = CannotFinish("the output could not be stored, for the reason above")
            self.crawler.signals.send_catch_log(problem_met, problem=problem)

    def _could_not_store(self) -> bool:
        stats = self.crawler.stats.get_stats()
        return any(name.startswith("feedexport/failed_count") for name in stats)

    def _crawl_succeeded(self) -> bool:
        """Return whether the crawl has results to keep, as its exit status will show."""
        spider = self.crawler.spider
        if spider is None or not hasattr(spider, "close_reason"):  # A plain spider.
            return not self.crawler.stats.get_value("log_count/ERROR")
        return bool(spider.close_reason and spider.close_reason.status < Exit.BAD_INPUT)

    def _replaces_a_file(self) -> bool:
        return any(_regular_file(slot) and not appends(slot.feed_options) for slot in self.slots)

    @contextmanager
    def _handling_write_errors(self) -> Iterator[None]:
        """On an OSError, close all the outputs and report a problem that ends the crawl."""
        try:
            yield
        except OSError as error:
            self._failed = True
            slots, self.slots = self.slots, []
            for slot in slots:
                with suppress(OSError):
                    if slot.exporter:
                        slot.exporter.finish_exporting()
                if slot.file and isinstance(slot.storage, FileFeedStorage):
                    with suppress(OSError):
                        slot.file.close()
            problem = files.unwritable(" or ".join(slot.uri.rstrip(":") for slot in slots), error)
            self.crawler.signals.send_catch_log(problem_met, problem=problem)

    def _render(self, slot: FeedSlot, item: Any) -> bytes:
        """Return the bytes that an output would get for an item."""
        options = slot.feed_options
        arguments = dict(options["item_export_kwargs"])
        if slot.format == "csv":
            arguments["include_headers_line"] = False
        row = io.BytesIO()
        exporter_class: Any = self.exporters[slot.format]
        exporter = build_from_crawler(
            exporter_class,
            self.crawler,
            row,
            fields_to_export=options["fields"],
            encoding=options["encoding"],
            **arguments,
        )
        exporter.export_item(item)
        return row.getvalue()

    def _prepare_file(self, slot: FeedSlot, path: Path) -> None:
        """Refuse a file that cannot be used, before the crawl makes any request."""
        if files.is_stream(path):
            return
        files.refuse_store_as_output(path, self.settings["WEBWEFT_STORE"])
        if slot.feed_options["mode"] == "create" and path.exists():
            raise BadInput(f"{path} exists, and the feed's mode is create: name another file")
        try:
            _check_writable(path)
            if appends(slot.feed_options) and path.exists() and path.stat().st_size:
                _prepare_to_append(slot, path, getattr(slot.spider, "columns", ()))
        except OSError as error:
            raise files.unwritable(path, error) from error


def _is_plain_lines(slot: FeedSlot) -> bool:
    return (
        slot.format in LINE_FORMATS
        and isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage)
        and not slot.feed_options.get("postprocessing")
        and not slot.feed_options["batch_item_count"]
    )


def _regular_file(slot: FeedSlot) -> Path | None:
    path = Path(slot.storage.path) if isinstance(slot.storage, FileFeedStorage) else None
    return path if path and path.is_file() and not files.is_stream(path) else None


def _find_rows(path: Path, rows: Sequence[bytes]) -> set[int]:
    """Return the indexes of the rows that are near a file's end, and cut off a partial one."""
    with path.open("rb+") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - sum(map(len, rows)) - SEARCH_SLACK))
        lines = file.readlines()
        last = lines[-1] if lines else b""
        if last not in rows and any(row.startswith(last.rstrip(b"\n")) for row in rows):
            file.truncate(size - len(last))
    present = set(lines)
    return {place for place, row in enumerate(rows) if row in present}


def _check_writable(path: Path) -> None:
    if path.exists():
        path.open("ab").close()
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise CannotFinish(f"cannot write {path}: {folder} is not a folder")
    tempfile.TemporaryFile(dir=folder).close()


def _prepare_to_append(slot: FeedSlot, path: Path, usual_columns: Sequence[str]) -> None:
    """Check that an existing file has the crawl's columns, and end its last line."""
    refuse_to_append(path, slot.format)
    if slot.format == "csv":
        columns = slot.feed_options["fields"]
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
            header = next(csv.reader([text.readline(10_000)]))
        if not columns and usual_columns:
            # Any headings after the usual ones are fields that a user's code added.
            columns = [*usual_columns, *header[len(usual_columns) :]]
            if len(header) > len(columns) / 2 and header == columns[: len(header)]:
                columns = header  # The file is from a version that had fewer columns.
            slot.feed_options["fields"] = columns
        if isinstance(columns, list) and header != columns:
            raise BadInput(f"{path} has other columns than this crawl: name another file")
        options = slot.feed_options["item_export_kwargs"]
        slot.feed_options["item_export_kwargs"] = {**options, "include_headers_line": False}
    if slot.format in LINE_FORMATS:
        with path.open("rb+") as file:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # An editor or a killed crawl left the last line open.
                file.write(b"\n")


def refuse_to_append(path: object, format: str | None) -> None:
    if format in ("json", "xml", "parquet", "xlsx"):
        raise BadInput(f"appending to {path} would break it: use -O, or -o with .jsonl")


def refuse_inputs_as_feeds(settings: BaseSettings, *inputs: str | None) -> None:
    for output in settings.getdict("FEEDS"):
        files.refuse_input_as_output(Path(output), *inputs)


def append_by_default(settings: BaseSettings) -> None:
    """Give each local output a mode, so that `-o` keeps appending whatever Scrapy's default is."""
    feeds = settings.getdict("FEEDS")
    for name, options in feeds.items():
        is_local = "://" not in str(name).removeprefix("file:")
        if is_local and not {"mode", "overwrite"} & options.keys():
            feeds[name] = {**options, "mode": settings["FEED_MODE"] or "append"}
    settings.set("FEEDS", feeds, settings.getpriority("FEEDS") or 0)


def appends(feed_options: Mapping[str, Any]) -> bool:
    return bool(feed_options["mode"] == "append")
