"""`spear` and `match`, with DataFrames in and out."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from webweft._calls import progress_bar
from webweft._frames import FrameOrPath, column_positions, source_of, with_index
from webweft.analysis.spear.methods import Method
from webweft.crawlers.runtime.arguments import as_text, whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.matching.tables import (
    ITEM_COLUMNS,
    ITEM_ID,
    LABEL_COLUMNS,
    SUBSCRIBER_COLUMNS,
    SUBSCRIBER_ID,
)
from webweft.pipelines.matching.timestamps import Since
from webweft.pipelines.output.files import Output
from webweft.pipelines.output.frames import frame_of
from webweft.pipelines.store.shares import RANK_COLUMNS
from webweft.pipelines.wording import suggestion

if TYPE_CHECKING:
    from webweft.pipelines.spear.ranking import Ranking

Time: TypeAlias = str | float | date | timedelta  # A time, or how long ago it was.

_REASONS = ("links", "found_first", "followers", "sharers", "found_by", "note")


def spear(
    activities: FrameOrPath,
    *,
    topic: str | None = None,
    since: Time | None = None,
    method: str = "guarded",
) -> pd.DataFrame:
    """Rank users and links, with the reasons that the command prints.

    A user has `links`, `found_first` and `followers`, and a link has `sharers` and `found_by`.
    Either may have a `note`. `attrs["caveats"]` has what the command would warn of.
    """
    from webweft.pipelines.spear.loading import COLUMNS, ORIGIN, TAGS, from_file
    from webweft.pipelines.spear.ranking import Ranking

    if method not in list(Method):
        raise BadInput(f"there is no method {method!r}{suggestion(method, map(str, Method))}")
    start = _since(since)
    source = source_of(activities, "activities", (*COLUMNS, *ORIGIN, TAGS))
    named = from_file(source, topic, lambda _: None)
    with progress_bar("Ranking"):
        ranking = Ranking(named, Method(method), since=start)
    ranks = frame_of((*RANK_COLUMNS, *_REASONS), _rows_with_reasons(ranking)).astype(
        {"links": "Int64"}
    )
    ranks.attrs["caveats"] = list(ranking.caveats())
    return ranks


def match(
    items: FrameOrPath,
    subscribers: FrameOrPath,
    *,
    labels: FrameOrPath | None = None,
    since: Time | None = None,
    limit: int | None = None,
) -> pd.DataFrame:
    """Return each subscriber's items, oldest first. Ids given as integers stay integers."""
    from webweft.pipelines.matching import entries
    from webweft.pipelines.matching.formats import Tally, write_matches
    from webweft.pipelines.matching.inputs import Reader

    start = _since(since)
    try:
        limit = None if limit is None else whole_number(1)(str(limit))
    except ValueError as error:
        raise BadInput(str(error)) from None
    allowed = None if labels is None else source_of(labels, "labels", LABEL_COLUMNS)
    people = source_of(subscribers, "subscribers", (*SUBSCRIBER_COLUMNS, entries.QUERY))
    texts = entries.TEXT_COLUMNS if entries.has_queries(people) else ()
    source = source_of(
        _protect_entry_labels(items), "items", (*ITEM_COLUMNS, *entries.ENTRY_COLUMNS, *texts)
    )
    store = items.attrs.get("store") if isinstance(items, pd.DataFrame) else None
    index, item_rows, subscriber_rows = entries.index_tables(
        Reader(allowed, lambda _: None),
        source,
        people,
        start,
        limit,
        Path(store) if store else None,
    )
    id_column = entries.NUMBER if entries.are_entries(source) else ITEM_ID
    item_id = int if _has_integer_ids(items, id_column) else str
    with progress_bar("Matching") as progress, TemporaryDirectory() as folder:

        def on_progress(tally: Tally) -> None:
            progress.counts = tally.subscribers, len(subscriber_rows.ids)

        path = Path(folder, "matches.jsonl")
        write_matches(Output(path, "jsonl"), index, item_rows, subscriber_rows, on_progress)
        with path.open("rb") as lines:
            rows: list[Any] = [
                (row["subscriber_id"], list(map(item_id, row["item_ids"])))
                for row in map(json.loads, lines)
            ]
    matches = frame_of(("subscriber_id", "item_ids"), rows)
    are_integers = _has_integer_ids(subscribers, SUBSCRIBER_ID)
    return matches.astype({"subscriber_id": "Int64"}) if are_integers else matches


def _rows_with_reasons(ranking: "Ranking") -> Iterator[tuple[Any, ...]]:
    for user, *counts, note in ranking.top_users(len(ranking.named.users)):
        yield "user", user.name, user.score, user.rank, *counts, None, None, note or None
    for link, sharers, found_by in ranking.top_links(len(ranking.named.links)):
        reasons = sharers, found_by or None, ranking.link_note(link) or None
        yield "link", link.name, link.score, link.rank, None, None, None, *reasons


def _since(given: Time | None) -> Since | None:
    try:
        return None if given is None else Since.parse(as_text(given))
    except ValueError as error:
        raise BadInput(f"since: {error}") from None


def _protect_entry_labels(items: FrameOrPath) -> FrameOrPath:
    """Keep a feed entry's label such as "News | World" from being read as two labels."""
    if not isinstance(items, pd.DataFrame) or not {"first_seen", "labels"} <= set(items.columns):
        return items

    def whole(cell: Any) -> Any:
        return [str(label).replace("|", "¦") for label in cell] if isinstance(cell, list) else cell

    return items.assign(labels=items["labels"].map(whole))


def _has_integer_ids(table: FrameOrPath, column: Column) -> bool:
    if not isinstance(table, pd.DataFrame):
        return False
    frame = with_index(table)
    ids = frame.iloc[:, column_positions(frame, column)[0]]
    return pd.api.types.is_integer_dtype(ids) or pd.api.types.infer_dtype(list(ids)) == "integer"
