"""`spear` and `match`, with DataFrames in and out."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from webweft._frames import FrameOrPath, frame_of, places_in, source_of, with_index
from webweft.analysis.spear.methods import Method
from webweft.crawlers.runtime.arguments import as_text, suggestion, time_or_age, whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.inputs.layout import Column
from webweft.pipelines.matching.tables import ITEM_COLUMNS, LABEL_COLUMNS, SUBSCRIBER_COLUMNS
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.shares import RANK_COLUMNS

_OF_ENTRIES = {"number", "first_seen", "labels"}


def spear(
    activities: FrameOrPath, *, topic: str | None = None, method: str = "guarded"
) -> pd.DataFrame:
    """Rank users and links. `attrs["caveats"]` has what the command would warn of."""
    from webweft.pipelines.spear.loading import COLUMNS, ORIGIN, TAGS, from_file
    from webweft.pipelines.spear.ranking import Ranking

    if method not in list(Method):
        raise BadInput(f"there is no method {method!r}{suggestion(method, map(str, Method))}")
    source = source_of(activities, "activities", (*COLUMNS, *ORIGIN, TAGS))
    named = from_file(source, topic, lambda _: None)
    ranking = Ranking(named, Method(method))
    ranks = frame_of(RANK_COLUMNS, ranking.rows())
    ranks.attrs["caveats"] = list(ranking.caveats())
    return ranks


def match(
    items: FrameOrPath,
    subscribers: FrameOrPath,
    *,
    labels: FrameOrPath | None = None,
    since: str | datetime | timedelta | None = None,
    limit: int | None = None,
) -> pd.DataFrame:
    """Each subscriber's items, oldest first. Ids that came as integers go back as integers."""
    from webweft.analysis.matching.index import build_index
    from webweft.pipelines.matching.formats import write_matches
    from webweft.pipelines.matching.inputs import Reader

    try:
        start = None if since is None else time_or_age(as_text(since))
        limit = None if limit is None else whole_number(1)(str(limit))
    except ValueError as error:
        raise BadInput(str(error)) from None
    if isinstance(items, pd.DataFrame) and "timestamp" not in items and {*items} >= _OF_ENTRIES:
        times = items.filter(["published", "first_seen"]).min(axis="columns")
        items = items.assign(id=items["number"], timestamp=times)
    allowed = None if labels is None else source_of(labels, "labels", LABEL_COLUMNS)
    reader = Reader(allowed, lambda _: None)
    offered = reader.items(source_of(items, "items", ITEM_COLUMNS), start)
    wanting = reader.subscribers(source_of(subscribers, "subscribers", SUBSCRIBER_COLUMNS))
    index = build_index(offered.labels, reader.vocabulary.size, limit)
    item_id = int if _has_integer_ids(items, ITEM_COLUMNS[0]) else str
    with TemporaryDirectory() as folder:
        path = Path(folder, "matches.jsonl")
        write_matches(Output(path, "jsonl"), index, offered, wanting, lambda _: None)
        with path.open("rb") as lines:
            rows: list[Any] = [
                (row["subscriber_id"], list(map(item_id, row["item_ids"])))
                for row in map(json.loads, lines)
            ]
    matches = frame_of(("subscriber_id", "item_ids"), rows)
    are_integers = _has_integer_ids(subscribers, SUBSCRIBER_COLUMNS[0])
    return matches.astype({"subscriber_id": "Int64"}) if are_integers else matches


def _has_integer_ids(table: FrameOrPath, column: Column) -> bool:
    if not isinstance(table, pd.DataFrame):
        return False
    frame = with_index(table)
    ids = frame.iloc[:, places_in(frame, column)[0]]
    return pd.api.types.is_integer_dtype(ids) or pd.api.types.infer_dtype(list(ids)) == "integer"
