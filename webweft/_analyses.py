"""`spear` and `match`, with DataFrames in and out."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from webweft._frames import FrameOrPath, frame_of, source_of, with_index
from webweft.analysis.spear.methods import Method
from webweft.crawlers.runtime.arguments import as_text, suggestion, time_or_age, whole_number
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.shares import RANK_COLUMNS


def spear(
    activities: FrameOrPath, *, topic: str | None = None, method: str = "guarded"
) -> pd.DataFrame:
    """Rank users and links. `attrs["caveats"]` has what the command would warn of."""
    from webweft.pipelines.spear.loading import from_file
    from webweft.pipelines.spear.ranking import Ranking

    if method not in list(Method):
        raise BadInput(f"there is no method {method!r}{suggestion(method, map(str, Method))}")
    named = from_file(source_of(activities, "activities"), topic, lambda _: None)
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
    reader = Reader(None if labels is None else source_of(labels, "labels"), lambda _: None)
    offered = reader.items(source_of(items, "items"), start)
    wanting = reader.subscribers(source_of(subscribers, "subscribers"))
    index = build_index(offered.labels, reader.vocabulary.size, limit)
    item_id, subscriber_id = (
        int if _has_integer_ids(each) else str for each in (items, subscribers)
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "matches.jsonl")
        write_matches(Output(path, "jsonl"), index, offered, wanting, lambda _: None)
        with path.open("rb") as lines:
            rows: list[Any] = [
                (row["subscriber_id"], list(map(item_id, row["item_ids"])))
                for row in map(json.loads, lines)
            ]
    matches = frame_of(("subscriber_id", "item_ids"), rows)
    return matches.astype({"subscriber_id": "Int64"}) if subscriber_id is int else matches


def _has_integer_ids(table: FrameOrPath) -> bool:
    ids = with_index(table).get("id") if isinstance(table, pd.DataFrame) else None
    return ids is not None and pd.api.types.is_integer_dtype(ids)
