"""Searching, filtering, grouping, sorting and paging in SQL, for the rows that `serve` holds.

rows.js and groups.js do the same in the browser for the rows of a file.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from webweft.pipelines.errors import BadInput
from webweft.pipelines.report.tables import Column, ScratchTables, Table
from webweft.pipelines.store.scratch import Scratch

MOST_TERMS = 50
LARGEST_PAGE = 20_000
_DIGITS = re.compile("[0-9]+")

Record: TypeAlias = dict[str, Any]
_Sql: TypeAlias = tuple[str, Sequence[object]]  # SQL, and the values of its parameters.


class Query(NamedTuple):
    """What the browser asks of a table.

    Its text reaches SQL only as parameters, and its keys can only choose among the table's own
    columns.
    """

    table: str
    terms: tuple[str, ...] = ()
    looser: tuple[str, ...] = ()  # The terms to try if `terms` find nothing.
    under: str = ""  # A folder that the rows must be in.
    filters: tuple[tuple[str, str], ...] = ()  # Each key, and the value that is wanted.
    sort: str = ""  # A column's key, after a minus sign for descending order.
    by: str = ""  # One of the `GROUPINGS`, for the matching problems. `sort` orders the groups.
    members: bool = False  # Give the problems of the groups, in place of the groups.
    text: str = ""  # A search of feed entries, as typed.
    up_to: int | None = None  # The number of the last entry to look at.

    @property
    def criteria(self) -> "Query":
        """The part that says which rows match, whatever their order or grouping."""
        return Query(self.table, self.terms, self.looser, self.under, self.filters)


class Grouping(NamedTuple):
    """How to group a site's problems: by the page to edit, or by cause."""

    key: str  # The column that the problems of a group have in common.
    aggregates: dict[str, str]  # The SQL for each other column of a group.
    order: str

    def fill(self, db: Scratch, name: str, where: str = "1", values: Sequence[object] = ()) -> None:
        """Fill a table with a row for each group of the problems that meet a condition."""
        columns = ", ".join([self.key, *self.aggregates])
        cells = ", ".join(f"{sql} AS {column}" for column, sql in self.aggregates.items())
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} (id INTEGER PRIMARY KEY, {columns})")
        db.execute(f"DELETE FROM {name}")
        # SQLite takes a column that is no aggregate from the row that has min(id).
        db.execute(
            f"INSERT INTO {name} ({columns}) SELECT {columns} FROM ("
            f" SELECT {self.key}, {cells}, min(id) AS first FROM problems"
            f" WHERE {where} GROUP BY {self.key}"
            f") ORDER BY {self.order}",
            values,
        )


GROUPINGS = {
    "edit": Grouping(
        "page_to_edit",
        {
            "errors": "sum(severity = 'error')",
            "warnings": "sum(severity = 'warning')",
            "notes": "sum(severity = 'note')",
            "kind": "group_concat(DISTINCT kind)",
        },
        "errors DESC, warnings DESC, notes DESC, first",
    ),
    "causes": Grouping(
        "cause_rank",
        {
            **{name: name for name in ("severity", "kind", "url", "detail", "suggestion", "cause")},
            "pages": "count(DISTINCT page_to_edit)",
            "places": "count(*)",
        },
        "cause_rank",
    ),
}


class RowServer(Protocol):
    """The source of the rows that the live view leaves out of its page."""

    def answer(self, query: Query, url: str | None, page: int, size: int) -> Record | None:
        """Return a page of rows, or None if this has been closed."""

    def close(self) -> None: ...


class QueryRunner:
    """Answers queries on a site's scratch tables."""

    def __init__(self, scratch: ScratchTables) -> None:
        self._scratch = scratch
        scratch.db.create_function("folded", 1, lambda cell: cell and str(cell).lower())
        scratch.db.create_function("sort_key", 1, sort_key)
        # Remembered, so that the next page or another order does not search again.
        self._ids = lru_cache(3)(self._find_ids)
        self._tallies = lru_cache(16)(self._tally)
        self._grouped: dict[str, Query] = {}  # The query that each table of groups was filled for.

    def clear_cache(self) -> None:
        self._ids.cache_clear()
        self._tallies.cache_clear()

    def answer(self, query: Query, page: int, size: int) -> Record:
        if not (table := self._scratch.tables.get(query.table)):
            raise BadInput(f"there is no table {query.table!r}")
        if max(len(query.terms), len(query.looser)) > MOST_TERMS:
            raise BadInput(f"a search may have {MOST_TERMS} words at most")
        if query.by and (query.table != "problems" or query.by not in GROUPINGS):
            raise BadInput(f"{query.table} cannot be grouped by {query.by!r}")
        search = Query(query.table, query.terms, query.looser)
        if query.terms != query.looser and not len(self._ids(search)):
            query = query._replace(terms=query.looser)
        ids = self._ids(query)
        page = nearest_page(page, size, len(ids))
        source, shown = query.table, table
        if query.by and not query.members:
            source, shown = self._groups(query), self._scratch.tables[query.by]
        keys = [column.key for column in shown.columns]
        rows = self._scratch.read(source, shown, ids[page * size : (page + 1) * size].tolist())
        menus = {column.key for column in table.columns if column.menu}
        others = tuple(pair for pair in query.filters if pair[0] not in menus)
        return {
            "total": len(ids),
            "page": page,
            "shown": [dict(zip(keys, row, strict=True)) for row in rows],
            "tallied": self._tallies(query.criteria._replace(filters=others)) if menus else [],
            "members": len(self._ids(query.criteria)) if query.by else None,
        }

    def _find_ids(self, query: Query) -> NDArray[np.int32]:
        sql, values = self._select_groups(query) if query.by else self._select_rows(query)
        # The ids come as one value, since each row would wait for the GIL during a drawing.
        joined = self._scratch.value(f"SELECT group_concat(id) FROM ({sql})", *values)
        return np.fromstring(joined or "", np.int32, sep=",")

    def _select_rows(self, query: Query) -> _Sql:
        table = self._scratch.tables[query.table]
        where, values = _where(table, query)
        order, more = self._order(table, query)
        return f"SELECT id FROM {query.table} WHERE {where} ORDER BY {order}", [*values, *more]

    def _select_groups(self, query: Query) -> _Sql:
        groups = self._groups(query)
        key = GROUPINGS[query.by].key
        order, values = self._order(self._scratch.tables[query.by], Query(groups, sort=query.sort))
        if not query.members:
            return f"SELECT id FROM {groups} ORDER BY {order}", values
        where, more = self._matching(query.criteria)
        sql = (
            f"WITH turns AS (SELECT {key}, row_number() OVER (ORDER BY {order}) AS turn"
            f" FROM {groups}) SELECT id FROM problems JOIN turns USING ({key})"
            f" WHERE {where} ORDER BY turn, id"
        )
        return sql, [*values, *more]

    def _groups(self, query: Query) -> str:
        """Return the name of a table that has the groups of the matching problems."""
        if query.criteria == Query(query.table):
            return query.by
        name = f"{query.by}_chosen"
        if self._grouped.pop(name, None) != query.criteria:
            GROUPINGS[query.by].fill(self._scratch.db, name, *self._matching(query.criteria))
        self._grouped[name] = query.criteria
        return name

    def _matching(self, query: Query) -> _Sql:
        """Return the condition for a query's rows. A search with few hits is not run again."""
        if query.terms and len(ids := self._ids(query)) <= LARGEST_PAGE:
            return "id IN (SELECT value FROM json_each(?))", [json.dumps(ids.tolist())]
        return _where(self._scratch.tables[query.table], query)

    def _tally(self, query: Query) -> list[Record]:
        """Count the rows for each combination of values in the columns that have menus."""
        table = self._scratch.tables[query.table]
        menus = [column for column in table.columns if column.menu]
        keys = ", ".join(map(_quoted, menus))
        where, values = self._matching(query)
        sql = f"SELECT count(*), {keys} FROM {query.table} WHERE {where}"
        return [
            {"times": times} | {column.key: cell for column, cell in zip(menus, row, strict=True)}
            for times, *row in self._scratch.db.execute(
                f"{sql} GROUP BY {keys} ORDER BY min(id)", values
            )
        ]

    def _order(self, table: Table, query: Query) -> _Sql:
        columns = {column.key: column for column in table.columns}
        steps: list[_Sql] = []
        if column := columns.get(query.sort.removeprefix("-")):
            cell = _quoted(column)
            direction = "DESC" if query.sort.startswith("-") else "ASC"
            if column.cell == "state":  # As they first appear, which puts the worst first.
                states = f"SELECT {cell} FROM {query.table} GROUP BY 1 ORDER BY min(id)"
                listed = "".join(f",{state}," for [state] in self._scratch.db.execute(states))
                steps.append((f"instr(?, ',' || {cell} || ',') {direction} NULLS LAST", [listed]))
            else:
                key = cell if column.cell in ("number", "rank") else f"sort_key({cell})"
                steps.append((f"{key} {direction} NULLS LAST", ()))
        if query.looser and "url" in columns:  # An exact URL comes before those that contain it.
            url = query.looser[0]
            lower = "lower" if url.isascii() else "folded"
            steps.append((f"{lower}(url) != ?", [url]))
        return _joined(", ", [*steps, ("id", ())])


def nearest_page(page: int, size: int, total: int) -> int:
    """Return the number of the page to show, which is the last if `page` is past the end."""
    if not 0 < size <= LARGEST_PAGE:
        raise BadInput(f"a page has from 1 to {LARGEST_PAGE} rows")
    return max(min(page, (total - 1) // size), 0)


def _where(table: Table, query: Query) -> _Sql:
    columns = {column.key: column for column in table.columns}
    conditions = [
        _filter_condition(columns[key], wanted) for key, wanted in query.filters if key in columns
    ]
    if query.under:
        cell = _quoted(columns[table.under]) if table.under else "NULL"
        conditions.append((f"substr({cell}, 1, ?) = ?", [len(query.under), query.under]))
    searched = [column for column in table.columns if column.use in ("shown", "searched")]
    for term in query.terms:
        sql, values = _joined(" OR ", _term_conditions(searched, term))
        conditions.append((f"({sql})", values))
    return _joined(" AND ", conditions or [("1", ())])


def _filter_condition(column: Column, wanted: str) -> _Sql:
    cell = _quoted(column)
    if column.also:
        return f'? IN ({cell}, "{column.also}")', [wanted]
    if column.cell in ("number", "rank") and wanted.endswith("+"):
        return f"{cell} >= CAST(? AS INTEGER)", [wanted]
    return f"CAST(coalesce({cell}, 'none') AS TEXT) = ?", [wanted]


def _term_conditions(columns: Sequence[Column], term: str) -> list[_Sql]:
    """Return a condition for each column that could hold a search term.

    A term has no space, so it lies within one cell. Only digits are sought in a number.
    """
    cells = [_quoted(c) for c in columns if term.isdecimal() or c.cell not in ("number", "rank")]
    if term.isascii() and term.isprintable():  # LIKE is quicker, but folds only ASCII case.
        pattern = "%" + re.sub(r"[%_\\]", r"\\\g<0>", term) + "%"
        return [(f"{cell} LIKE ? ESCAPE '\\'", [pattern]) for cell in cells]
    return [(f"instr(folded({cell}), ?)", [term]) for cell in cells]


def _joined(separator: str, parts: Sequence[_Sql]) -> _Sql:
    sql = separator.join(sql for sql, _ in parts)
    return sql, [value for _, values in parts for value in values]


def _quoted(column: Column) -> str:
    return f'"{column.key}"'


@lru_cache(1000)
def sort_key(cell: object) -> str | None:
    """Return a key that sorts text in any case and numbers by value, or None for an empty cell.

    >>> sorted(["b10", "B9", "a"], key=sort_key)
    ['a', 'B9', 'b10']
    """
    if cell is None or cell == "":
        return None
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), str(cell).casefold())
