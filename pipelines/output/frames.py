"""Tables as pandas DataFrames, and as the workbooks that pandas writes."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from webweft.pipelines.errors import BadInput

# The limits of a worksheet.
MAX_ROWS = 1_048_575  # Below the headings.
MAX_CELL_LENGTH = 32_767

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TIME = "datetime64[ms, UTC]"
_COLUMNS_OF_TYPE = {
    "Int64": "status size_bytes fetch_ms depth inlinks outlinks hops requests elapsed_ms number"
    " rank entries window probable_misses cursor run rows same_as sent waiting failures"
    " word_count users final_status found_first followers sharers community dominated_pages",
    "float64": "pagerank score entries_per_day polls_per_day delay_minutes expected_delay_minutes"
    " every_hours betweenness",
    _TIME: "published first_seen timestamp last_poll next_poll started_at ended_at"
    " last_sent waiting_since",
    # Lists.
    "object": "path via labels links tags folders item_ids enclosures refused refused_titles"
    " headings",
    "bool": "rendered indexable",
}
_TYPES = {name: dtype for dtype, names in _COLUMNS_OF_TYPE.items() for name in names.split()}


def frame_of(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Return rows as a DataFrame. A column's type depends on its name, even if it is empty."""
    cells = list(zip(*rows, strict=True)) or [()] * len(columns)
    return pd.DataFrame(
        {name: _series(name, values) for name, values in zip(columns, cells, strict=True)}
    )


def _series(name: str, values: Sequence[Any]) -> "pd.Series[Any]":
    dtype = "object" if values and isinstance(values[0], list) else _TYPES.get(name, "string")
    if dtype == _TIME:
        values = [datetime.fromisoformat(value) if value else None for value in values]
    elif dtype == "string":
        values = [None if value is None else str(value) for value in values]
    return pd.Series(list(values), dtype=dtype)


def write_workbook(frame: pd.DataFrame, file: Any) -> None:
    """Write one sheet, in which text is never a formula or a link, and times are in UTC."""
    if len(frame) > MAX_ROWS:
        raise BadInput(f"a workbook holds {MAX_ROWS:,} rows, not {len(frame):,}: write .parquet")
    cells = pd.DataFrame({name: _for_a_sheet(str(name), column) for name, column in frame.items()})
    with pd.ExcelWriter(file) as writer:
        if writer.engine == "xlsxwriter":
            sheet = writer.book.add_worksheet("Sheet1")
            sheet.add_write_handler(str, _write_text)
        cells.to_excel(writer, sheet_name="Sheet1", index=False, freeze_panes=(1, 0))
        if writer.engine == "openpyxl":
            for row in writer.sheets["Sheet1"].iter_rows():
                for cell in row:
                    if cell.value and isinstance(cell.value, str):
                        cell.data_type = "s"


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> int | None:
    """Write a string for XlsxWriter. None leaves an empty one to it, which writes no cell."""
    return sheet.write_string(row, column, text, *style) if text else None


def _for_a_sheet(name: str, column: "pd.Series[Any]") -> Any:
    def as_text(cell: Any) -> str:
        text = "|".join(map(str, cell)) if isinstance(cell, list | tuple) else str(cell)
        if len(text) > MAX_CELL_LENGTH:
            raise BadInput(
                f"a cell of {name} has {len(text):,} characters, and a workbook's may have"
                f" {MAX_CELL_LENGTH:,}: write .parquet, .jsonl or .csv"
            )
        return _NOT_IN_XML.sub("\ufffd", text)

    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize(None)
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.astype(object).map(as_text, na_action="ignore")
