"""Build the index that `match` needs, for the command and for the Python API.

Plain tables are matched by exact labels. Feed entries, and subscribers who have queries, are
matched as `crawl feeds` matches them: by labels in any case, and by queries.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from webweft.analysis.matching.index import Index, build_index
from webweft.analysis.matching.packed import pack_lists
from webweft.analysis.search.tree import Filter, leaves
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column, find_layout
from webweft.pipelines.inputs.source import Source
from webweft.pipelines.inputs.table import JoinedReader, Table, is_json, read_parts, read_table
from webweft.pipelines.inputs.times import parse_times
from webweft.pipelines.items import Entry
from webweft.pipelines.matching import tables
from webweft.pipelines.matching.inputs import Reader, Rows
from webweft.pipelines.matching.interests import Interests
from webweft.pipelines.matching.tables import ITEM_ID, SUBSCRIBER_ID, TIMESTAMP
from webweft.pipelines.matching.timestamps import Since, time_order
from webweft.pipelines.store.database import snapshot
from webweft.pipelines.store.feeds.reader import entries_in_batches

logger = logging.getLogger(__name__)

QUERY = Column("query", required=False, prose=True)
NUMBER = Column("number")
_FIRST_SEEN = Column("first_seen")
ENTRY_COLUMNS = (NUMBER, _FIRST_SEEN, Column("published", required=False))
_SEARCHED = ("title", "author", "summary", "content")
TEXT_COLUMNS = tuple(
    Column(name, required=False, from_web=True, prose=True)
    for name in (*_SEARCHED, "feed", "feed_title", "url")
)
_LABELS = replace(tables.LABEL_IDS, required=False, from_web=True)


def index_tables(
    reader: Reader,
    items: Source,
    subscribers: Source,
    since: Since | None,
    limit: int | None,
    store: Path | None = None,
) -> tuple[Index, Rows, Rows]:
    """Return the index, the items and the subscribers. `store` is where entries came from."""
    if are_entries(items) or has_queries(subscribers):
        item_rows, subscriber_rows = _match_as_entries(reader, items, subscribers, since, store)
        label_count = len(subscriber_rows.ids)
    else:
        item_rows = reader.items(items, since)
        subscriber_rows = reader.subscribers(subscribers)
        label_count = reader.vocabulary.size
    return build_index(item_rows.labels, label_count, limit), item_rows, subscriber_rows


def has_queries(subscribers: Source) -> bool:
    """Return whether any subscriber has a query."""
    if not is_json(subscribers) and not QUERY.positions_in(_header(subscribers, SUBSCRIBER_ID)):
        return False
    parts = read_parts(subscribers, [SUBSCRIBER_ID, QUERY])
    return any(any(part["query"]) for part in parts)


def are_entries(items: Source) -> bool:
    """Return whether the table has an entry's `number` and `first_seen`, and no timestamp."""
    columns = [
        replace(column, required=False, only_text=True)
        for column in (NUMBER, _FIRST_SEEN, TIMESTAMP)
    ]
    if is_json(items):
        first_part = next(read_parts(items, columns), None)
        found = [bool(first_part and any(first_part[column.name])) for column in columns]
    else:
        header = _header(items, replace(ITEM_ID, aliases=(*ITEM_ID.aliases, NUMBER.name)))
        found = [bool(column.positions_in(header)) for column in columns]
    has_number, has_first_seen, has_timestamp = found
    return has_number and has_first_seen and not has_timestamp


def _match_as_entries(
    reader: Reader, items: Source, subscribers: Source, since: Since | None, store: Path | None
) -> tuple[Rows, Rows]:
    """Return the items and the subscribers, ready for the engine that orders and writes matches.

    The engine matches only labels, so each subscriber gets a label of their own, which is put on
    the items that they want. `store` is where entries without their content came from, if known.
    """
    people = tables.read_subscribers(subscribers)
    asked = [leaf for person in people if person.query for leaf in leaves(person.query)]
    table, labels = _read_items(items, bool(asked))
    reader.refuse_unlisted_labels(table)
    reader.refuse_unlisted_labels(read_table(subscribers, [SUBSCRIBER_ID, _LABELS]))
    if len(table) and not all(isinstance(leaf, Filter) for leaf in asked):
        _complete_texts(table, store)
    names_a_feed = any(isinstance(leaf, Filter) and leaf.name == "feed" for leaf in asked)
    if len(table) and names_a_feed and not any(table["feed"] + table["feed_title"]):
        raise BadInput(f"a query has feed:, and {items.name} has no feed or feed_title")
    order = time_order(table, np.array(tables.id_order(table["id"]), np.int64), since)
    interests = Interests(people)
    places = {person.id: place for place, person in enumerate(people)}
    wanted_by = [
        [places[name] for name in interests.of(entry)]
        for entry in _entries(table, labels, order.tolist())
    ]
    own_labels = pack_lists([[place] for place in places.values()])
    return (
        Rows(table["id"], order, pack_lists(wanted_by)),
        Rows(list(places), np.arange(len(people)), own_labels),
    )


def _header(source: Source, id_column: Column) -> list[str]:
    try:
        return find_layout(source, [id_column]).header
    except BadInput:  # The table's reader will give a better message.
        return []


def _read_items(source: Source, with_text: bool) -> tuple[Table, list[str]]:
    """Return the table, with an `id` and a `timestamp` for each row, and its cells of labels."""
    is_export = are_entries(source)
    joined = JoinedReader("label_ids")
    columns = ENTRY_COLUMNS if is_export else (ITEM_ID, TIMESTAMP)
    table = read_table(source, (*columns, _LABELS, *(TEXT_COLUMNS if with_text else ())))
    labels = joined.read(table)
    if is_export:
        is_earlier = parse_times(table, "published") < parse_times(table, "first_seen")
        times = np.where(is_earlier, table["published"], table["first_seen"])
        table.cells |= {"id": table["number"], "timestamp": times.tolist()}
    else:
        joined.refuse_other_separators()
    tables.refuse_repeated_ids(table)
    tables.refuse_separator_in_ids(table)
    return table, labels


def _complete_texts(table: Table, store: Path | None) -> None:
    """Give queries an entry's whole content, which a table of entries has only on request."""
    name = table.source.name
    if not any(any(table[column]) for column in _SEARCHED):
        raise BadInput(f"a subscriber has a query, and {name} has no title, summary or content")
    if "number" not in table.cells or any(table["content"]):
        return
    stored = _stored_contents(store, table) if store else {}
    table.cells["content"] = [stored.get(number, "") for number in table["number"]]
    summaries = zip(table["number"], table["summary"], strict=True)
    if any(summary and number not in stored for number, summary in summaries):
        logger.warning(
            "%s lacks the content of entries, so a query finds only what their title, author or"
            " summary has. Export them with --content, or content=True.",
            name,
        )


def _stored_contents(store: Path, table: Table) -> dict[str, str]:
    """Return the content by entry number. The store may have gone, or been made anew, since."""
    contents: dict[str, str] = {}
    urls = dict(zip(table["number"], table["url"], strict=True))
    numbers = [int(number) for number in urls if number.isdecimal()]
    with suppress(BadInput), snapshot(store) as opened:
        for entry in chain.from_iterable(entries_in_batches(opened, numbers, whole=True)):
            if urls.get(str(entry.number)) in ("", entry.url):
                contents[str(entry.number)] = entry.content or ""
    return contents


def _entries(table: Table, labels: list[str], rows: list[int]) -> Iterator[Entry]:
    names = [column.name for column in TEXT_COLUMNS]
    for row in rows:
        cells = {name: table[name][row] if name in table.cells else "" for name in names}
        yield Entry(
            feed=cells["feed"],
            id=table["id"][row],
            url=cells["url"],
            title=cells["title"],
            author=cells["author"],
            published=None,
            first_seen=table["timestamp"][row],
            labels=list(tables.split_labels(labels[row])),
            summary=cells["summary"],
            links=[],
            feed_title=cells["feed_title"],
            content=cells["content"],
        )
