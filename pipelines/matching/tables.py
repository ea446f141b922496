"""The columns of the three files, and the rules for their ids. Nothing here is heavy to import."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from webweft.pipelines.inputs.joined import SEPARATOR, JoinedReader
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.source import shown
from webweft.pipelines.inputs.table import Table, read_table

_LABEL_IDS = Column("label_ids", ("labels",), may_be_empty=True, several=True)
ITEM_COLUMNS = (Column("id", ("item_id",)), Column("timestamp", ("time",)), _LABEL_IDS)
SUBSCRIBER_COLUMNS = (Column("id", ("subscriber_id",)), _LABEL_IDS)
LABEL_COLUMNS = (Column("id", ("label_id",)),)
_INTEGER = re.compile(r"[+-]?[0-9]+")


@dataclass(frozen=True)
class Subscriber:
    id: str
    labels: tuple[str, ...]


def read_subscribers(path: str | Path) -> list[Subscriber]:
    """The subscribers in the order of the output, with ids and labels as typed."""
    table = read_table(path, SUBSCRIBER_COLUMNS)
    refuse_repeated_ids(table)
    labels = JoinedReader("label_ids")
    ids, cells = table["id"], labels.read(table)
    labels.refuse_other_joints()
    return [Subscriber(ids[row], split_labels(cells[row])) for row in id_order(ids)]


def split_labels(cell: str) -> tuple[str, ...]:
    """
    >>> split_labels("news | open source||007")
    ('news', 'open source', '007')
    """
    return tuple(filter(None, map(str.strip, cell.split(SEPARATOR))))


def id_order(ids: Sequence[str]) -> list[int]:
    """Positions in `ids`, sorted as numbers if all are integers, and else as text.

    >>> id_order(["10", "9", "009"]), id_order(["10", "9", "a"])
    ([2, 1, 0], [0, 1, 2])
    """
    order = sorted(range(len(ids)), key=ids.__getitem__)
    if all(map(_INTEGER.fullmatch, ids)):
        order.sort(key=list(map(Decimal, ids)).__getitem__)
    return order


def refuse_repeated_ids(table: Table) -> None:
    ids = table["id"]
    if len(set(ids)) < len(ids):
        first_rows: dict[str, int] = {}
        for row, name in enumerate(ids):
            if (first := first_rows.setdefault(name, row)) != row:
                raise table.error(row, f"the id {shown(name)} is also on line {table.lines[first]}")


def refuse_separator_in_ids(table: Table) -> None:
    ids = table["id"]
    if SEPARATOR in "".join(ids):
        row = next(row for row, name in enumerate(ids) if SEPARATOR in name)
        raise table.error(row, f"the id {shown(ids[row])} holds {SEPARATOR!r}, which joins ids")
