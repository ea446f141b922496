"""Take a DataFrame wherever a command reads one of the user's files."""

from collections.abc import Sequence, Set
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.source import Source

FrameOrPath: TypeAlias = pd.DataFrame | str | PathLike[str]


def source_of(table: FrameOrPath, name: str, columns: Sequence[Column]) -> Source:
    """Return a DataFrame or a path as an input file. Errors call a DataFrame `name`."""
    if isinstance(table, pd.DataFrame):
        return _FrameSource(name, BytesIO(_as_text(table, name, columns).encode()))
    if not isinstance(table, str | PathLike):
        raise BadInput(f"{name} is a {type(table).__name__}: give a DataFrame or a file's path")
    return Source(Path(table))


def column_positions(frame: pd.DataFrame, column: Column) -> list[int]:
    return column.positions_in(list(map(str, frame.columns)))


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with each named level of its index as a column, unless it has that one."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(names) if names else frame


class _FrameSource(Source):
    """A DataFrame as a file for the reader of users' tables. Its errors name a row, not a line."""

    def error(self, line: int, cause: str) -> BadInput:
        return BadInput(f"{self.name}, at iloc[{line - 1}]: {cause}")


def _as_text(frame: pd.DataFrame, name: str, columns: Sequence[Column]) -> str:
    """Return the wanted columns as JSON Lines, or as a CSV header if there are no rows."""
    frame = with_index(frame)
    if not frame.columns.is_unique:
        raise BadInput(f"{name} has two columns of one name")
    if used := sorted({at for column in columns for at in column_positions(frame, column)}):
        frame = frame.iloc[:, used]  # The others may hold anything.
    if frame.empty:
        return frame.to_csv(index=False)
    # Whole numbers become floats beside a missing value, and must not be written as "1.0".
    return frame.convert_dtypes().to_json(
        orient="records",
        lines=True,
        date_format="iso",
        date_unit="ns",
        double_precision=15,
        default_handler=lambda cell: list(cell) if isinstance(cell, Set) else str(cell),
    )
