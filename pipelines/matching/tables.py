"""The columns of `match`'s files, the rules for their ids, and the file of alert subscribers.

Every poller imports this, so it must not import the engine, which is slow to load.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TypeVar

from webweft.analysis.search.query import parse_saved_query
from webweft.analysis.search.tree import Query
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.durations import duration_with_unit
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.inputs.source import Source, shown
from webweft.pipelines.inputs.table import SEPARATOR, JoinedReader, Table, read_table
from webweft.pipelines.matching.digests import LocalTime, period_of
from webweft.pipelines.output.sending.messages import (
    Destination,
    is_destination,
    parse_destination,
)
from webweft.pipelines.store.feeds.searchable import ENTRIES

logger = logging.getLogger(__name__)

T = TypeVar("T")

ITEM_ID = Column("id", ("item_id",))
SUBSCRIBER_ID = Column("id", ("subscriber_id",))
TIMESTAMP = Column("timestamp", ("time",))
LABEL_IDS = Column("label_ids", ("labels",), may_be_empty=True, several=True)
ITEM_COLUMNS = (ITEM_ID, TIMESTAMP, LABEL_IDS)
SUBSCRIBER_COLUMNS = (SUBSCRIBER_ID, LABEL_IDS)
LABEL_COLUMNS = (Column("id", ("label_id",)),)
_FEED_SUBSCRIBER_COLUMNS = (
    SUBSCRIBER_ID,
    # This one is never read. It makes the header need something to subscribe to.
    Column("labels", ("label_ids", "query", "warn_after"), may_be_empty=True, prose=True),
    replace(LABEL_IDS, required=False),
    *(Column(name, required=False) for name in ("query", "send_to", "every", "at", "warn_after")),
)
_URL_QUOTED = re.compile(r"://[^'\"]*")
_INTEGER = re.compile(r"[+-]?[0-9]+")


@dataclass(frozen=True)
class Subscriber:
    id: str
    labels: tuple[str, ...]
    query: Query | None = None
    send_to: Destination | None = None
    every: float | None = None  # The seconds between digests.
    at: LocalTime | None = None  # The time of day at which they go.
    warn_after: float | None = None  # They are told of a source that fails for so many seconds.
    query_text: str = ""


def read_subscribers(path: str | Path | Source) -> list[Subscriber]:
    """Read the subscribers of `crawl feeds`, sorted by id, with ids and labels as typed."""
    try:
        table = read_table(path, _FEED_SUBSCRIBER_COLUMNS)
        refuse_repeated_ids(table)
        labels = JoinedReader("label_ids")
        label_cells = labels.read(table)
        labels.refuse_other_separators()
        queries = _queries(table)
        destinations = _parse_column(table, "send_to", parse_destination)
        times = _parse_column(table, "at", LocalTime.parse)
        periods = _periods(table, times)
        patience = _parse_column(table, "warn_after", duration_with_unit)
    except BadInput as problem:  # The error may quote a misplaced `send_to`, which is a secret.
        raise BadInput(_URL_QUOTED.sub("://…", str(problem))) from None
    ids = table["id"]
    wanted = map(split_labels, label_cells)
    rows = zip(
        ids, wanted, queries, destinations, periods, times, patience, table["query"], strict=True
    )
    subscribers = [Subscriber(*row) for row in rows]
    _warn_of_idle_subscriber(table, subscribers)
    return [subscribers[row] for row in id_order(ids)]


def _queries(table: Table) -> list[Query | None]:
    warnings: dict[str, str] = {}
    queries = _parse_column(
        table,
        "query",
        lambda text: parse_saved_query(text, ENTRIES, partial(warnings.__setitem__, text)),
    )
    for row, text in enumerate(table["query"]):
        if text in warnings:
            logger.warning("%s", table.error(row, f"query: {warnings[text]}"))
    return queries


def _periods(table: Table, times: Sequence[LocalTime | None]) -> list[float | None]:
    periods = _parse_column(table, "every", duration_with_unit)
    for row, at in enumerate(times):
        try:
            periods[row] = period_of(periods[row], at)
        except ValueError as error:
            raise table.error(row, str(error)) from None
    return periods


def _warn_of_idle_subscriber(table: Table, subscribers: Sequence[Subscriber]) -> None:
    """Warn of the first row that is valid, but to which nothing will ever be sent."""
    for row, each in enumerate(subscribers):
        if each.send_to and not (each.labels or each.query or each.warn_after):
            cause = "it has a send_to and no labels or query, so nothing is sent there"
        elif not each.send_to and any(map(is_destination, (table["query"][row], *each.labels))):
            cause = "it has no send_to, and an address in another column: is a cell missing?"
        else:
            continue
        logger.warning("%s", table.error(row, cause))
        return


def file_key(name: str) -> str:
    """Return the store's name for a file of subscribers.

    The file's own symbolic link is not followed, since it may lead elsewhere tomorrow.
    """
    path = Path(name).expanduser()
    return name if name == "-" else str(path.parent.resolve() / path.name)


def _parse_column(table: Table, column: str, parse: Callable[[str], T]) -> list[T | None]:
    values: list[T | None] = []
    for row, text in enumerate(table[column]):
        try:
            values.append(parse(text) if text else None)
        except ValueError as error:
            raise table.error(row, f"{column}: {error}") from None
    return values


def split_labels(cell: str) -> tuple[str, ...]:
    """Return the labels in a cell.

    >>> split_labels("news | open source||007")
    ('news', 'open source', '007')
    """
    return tuple(filter(None, map(str.strip, cell.split(SEPARATOR))))


def id_order(ids: Sequence[str]) -> list[int]:
    """Return the positions in `ids`, sorted as numbers if all are integers, and else as text.

    >>> id_order(["10", "9", "009"]), id_order(["10", "9", "a"])
    ([2, 1, 0], [0, 1, 2])
    """
    order = sorted(range(len(ids)), key=ids.__getitem__)
    if all(map(_INTEGER.fullmatch, ids)):
        order.sort(key=lambda row: Decimal(ids[row]))  # `int` refuses over 4,300 digits.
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
