"""A topic's activities and ranks."""

from collections.abc import Iterable
from typing import Any

from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, ExportRequest, table
from webweft.pipelines.items import Activity
from webweft.pipelines.store import shares

_OPTIONS = {**RUN_OPTION, "topic": "read this topic, not the latest"}


def _topic(request: ExportRequest) -> tuple[shares.StoredTopic, int | None]:
    run = request.run(shares.JOB).id if "run" in request.options else None
    return shares.choose_topic(request.store, request.options.get("topic"), run), run


def _ranks(request: ExportRequest) -> Iterable[shares.RankRow]:
    from webweft.pipelines.spear.stored import rank_topic  # It brings scipy.

    topic, run = _topic(request)
    if not (ranking := rank_topic(topic, run)):
        raise BadInput(f"{topic.name!r} has no share of someone else's page")
    if run is None:
        request.say(f"Ranking every share in {topic.name}.")
    for caveat in ranking.caveats():
        request.say(caveat)
    return ranking.rows()


def _activities(request: ExportRequest) -> Iterable[tuple[Any, ...]]:
    topic, run = _topic(request)
    if run is None:
        request.say(f"Reading every activity in {topic.name}.")
    return map(Activity.cells, topic.activities(run))


EXPORTS = {
    "ranks": table("a topic's users and links, best first", shares.RANK_COLUMNS, _ranks, _OPTIONS),
    "activities": table(
        "who shared which link in a topic, and when", Activity.columns, _activities, _OPTIONS
    ),
}
