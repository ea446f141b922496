"""Scrapy's export formats, extended to take our rows, with CSV made safe for spreadsheets."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any, ClassVar, Self

from itemadapter import ItemAdapter
from scrapy import exporters
from scrapy.crawler import Crawler

from webweft.pipelines.errors import BadInput
from webweft.pipelines.items import Row

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

# Leading apostrophes are escaped as well, so that a reader can tell ours from the text's own.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_FORMULA_OPENINGS = frozenset("'=+-@\t\r")


class AsTyped(str):
    """Text from the user's own file, such as an id, which is written with no escaping."""

    __slots__ = ()


def spreadsheet_cell(value: object) -> object:
    """Keep a spreadsheet from running text as a formula.

    >>> [spreadsheet_cell(value) for value in ("=1+1", "'=1+1", "'tis", -1, ["a", "b"])]
    ["'=1+1", "''=1+1", "'tis", -1, 'a|b']
    """
    if isinstance(value, str):
        is_formula = value[:1] in _FORMULA_OPENINGS and _FORMULA.match(value)
        return f"'{value}" if is_formula and not isinstance(value, AsTyped) else value
    if isinstance(value, list | tuple):
        return spreadsheet_cell("|".join(map(str, value)))
    return value


def plain_cell(text: str) -> str:
    """Undo `spreadsheet_cell`.

    >>> [plain_cell(text) for text in ("'=1+1", "''=1+1", "'tis", "=1")]
    ['=1+1', "'=1+1", "'tis", '=1']
    """
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class _RowExporter(exporters.BaseItemExporter):
    """An exporter that also takes plain tuples, and gives a `Row` every column even if empty."""

    def get_serialized_fields(
        self, item: Any, default_value: Any = None, include_empty: bool | None = None
    ) -> Iterable[tuple[str, Any]]:
        columns = self.fields_to_export
        if type(item) is tuple and columns:
            fields: Iterable[tuple[str, Any]] = zip(columns, item, strict=True)
        elif isinstance(item, Row) and not isinstance(columns, Mapping):
            fields = ((name, item.get(name)) for name in columns or item)
        else:
            return super().get_serialized_fields(item, default_value, include_empty)
        return [(name, default_value if value is None else _plain(value)) for name, value in fields]


def _plain(value: object) -> object:
    return value.value if isinstance(value, Enum) else value


class CsvExporter(_RowExporter):
    """Writes CSV in which no text can run as a formula.

    Unless the columns are given, they are the first row's or, if there is no row, the spider's.
    """

    def __init__(
        self,
        file: IO[bytes],
        include_headers_line: bool = True,
        usual_columns: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(dont_fail=True, **options)
        self._file = file
        self._text = io.StringIO()
        dialect = {name: value for name, value in options.items() if hasattr(csv.excel, name)}
        self._writer = csv.writer(self._text, **dialect)
        self._header_due = include_headers_line
        self._usual_columns = usual_columns
        self._encoding = self.encoding or "utf-8"
        self._has_warned = bool(self.fields_to_export)  # Columns that were chosen need no warning.

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        return cls(file, usual_columns=getattr(crawler.spider, "columns", ()), **options)

    def start_exporting(self) -> None:
        if columns := self.fields_to_export:
            self._write_header(columns.values() if isinstance(columns, Mapping) else columns)

    def finish_exporting(self) -> None:
        if not self.fields_to_export and self._usual_columns:
            self._write_header(self._usual_columns)

    def export_item(self, item: Any) -> None:
        has_only_our_columns = type(item) is tuple or (isinstance(item, Row) and not item.extra)
        if not has_only_our_columns:
            names = ItemAdapter(item).keys()
            columns = self.fields_to_export or self._usual_columns or names
            shares_no_column = not names & set(columns)
            if shares_no_column or self.fields_to_export:
                self._warn_of_lost_fields([name for name in names if name not in columns])
            if shares_no_column:
                return
        fields = dict(self.get_serialized_fields(item, include_empty=True))
        if not self.fields_to_export:
            self.fields_to_export = list(fields)
            self._write_header(fields)
        self.export_rows([list(fields.values())])

    def export_rows(self, rows: Iterable[Sequence[object]]) -> None:
        self._writer.writerows(map(spreadsheet_cell, row) for row in rows)
        self._file.write(self._text.getvalue().encode(self._encoding))
        self._encoding = self._encoding.removesuffix("-sig")  # One byte order mark is enough.
        self._text.seek(0)
        self._text.truncate()

    def _warn_of_lost_fields(self, names: Sequence[str]) -> None:
        if names and not self._has_warned:
            self._has_warned = True
            message = "The CSV has no column for %s: set a field on every row, or write .jsonl"
            logger.warning(message, ", ".join(map(repr, names)))

    def _write_header(self, columns: Iterable[str]) -> None:
        if self._header_due:
            self.export_rows([list(columns)])


class JsonExporter(_RowExporter, exporters.JsonItemExporter):
    pass


class JsonLinesExporter(_RowExporter, exporters.JsonLinesItemExporter):
    pass


class XmlExporter(_RowExporter, exporters.XmlItemExporter):
    pass


class MarshalExporter(_RowExporter, exporters.MarshalItemExporter):
    pass


class PickleExporter(_RowExporter, exporters.PickleItemExporter):
    pass


class _FrameExporter(_RowExporter):
    """Holds every row until the end, and then has pandas write them."""

    engines: ClassVar[tuple[str, ...]]  # The packages, of which pandas needs one.

    def __init__(self, file: IO[bytes], usual_columns: Sequence[str] = (), **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self.file = file
        self._usual_columns = usual_columns
        self._rows: list[dict[str, Any]] = []

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        return cls(file, usual_columns=getattr(crawler.spider, "columns", ()), **options)

    def export_item(self, item: Any) -> None:
        self._rows.append(dict(self.get_serialized_fields(item, include_empty=True)))

    def frame(self) -> "pd.DataFrame":
        from webweft.pipelines.output.frames import frame_of

        names = list(dict.fromkeys(name for row in self._rows for name in row))
        columns = names or list(self.fields_to_export or self._usual_columns)
        return frame_of(columns, ([row.get(name) for name in columns] for row in self._rows))


class ParquetExporter(_FrameExporter):
    engines = ("pyarrow", "fastparquet")

    def finish_exporting(self) -> None:
        self.frame().to_parquet(self.file, index=False)


class XlsxExporter(_FrameExporter):
    engines = ("openpyxl", "xlsxwriter")

    def finish_exporting(self) -> None:
        from webweft.pipelines.output.frames import write_workbook

        write_workbook(self.frame(), self.file)


def require_engine(format_name: str) -> None:
    """Raise `BadInput` if a format needs a package that is not installed."""
    engines = getattr(EXPORTERS.get(format_name), "engines", ())
    if engines and not any(map(find_spec, engines)):
        raise BadInput(
            f"writing .{format_name} needs {' or '.join(engines)}: pip install {engines[0]}"
        )


EXPORTERS: dict[str, type[_RowExporter]] = {
    "csv": CsvExporter,
    "json": JsonExporter,
    "jsonl": JsonLinesExporter,
    "jsonlines": JsonLinesExporter,
    "jl": JsonLinesExporter,
    "xml": XmlExporter,
    "marshal": MarshalExporter,
    "pickle": PickleExporter,
    "parquet": ParquetExporter,
    "xlsx": XlsxExporter,
}
