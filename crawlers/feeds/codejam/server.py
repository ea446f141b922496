"""The feed API and the scoring API, over a recorded history."""

import asyncio
import json
from collections.abc import Mapping

import numpy as np
from aiohttp import web

from webweft.analysis.polling.policy import DAY
from webweft.analysis.polling.scoring import JAM_WINDOW, Times, latest, score_day
from webweft.crawlers.feeds.codejam import jam_time
from webweft.crawlers.runtime import console
from webweft.crawlers.runtime.loopback import serve_on_loopback
from webweft.pipelines.inputs.history import parse_moment


class Api:
    def __init__(self, history: Mapping[str, Times]) -> None:
        self._history = history

    async def poll(self, request: web.Request) -> web.Response:
        feed, articles = self._feed(request.query)
        time = _time("poll_time", request.query.get("poll_time"))
        shown = list(map(jam_time, latest(articles, time, JAM_WINDOW)))
        return web.json_response(
            {"feed_id": feed, "poll_time": jam_time(time), "article_times": shown}
        )

    async def score(self, request: web.Request) -> web.Response:
        try:
            form = await request.post()
        except (ValueError, LookupError):
            raise _refusal(web.HTTPBadRequest, "the form cannot be read") from None
        feed, articles = self._feed(form)
        polls = [_time("poll_times[]", text) for text in form.getall("poll_times[]", [None])]
        if min(polls) // DAY != max(polls) // DAY:
            raise _refusal(web.HTTPBadRequest, "poll_times[] must all be in one UTC day")
        score = score_day(articles, np.sort(polls), polls[0] // DAY * DAY)
        parts = {
            "total_score": score.total,
            "freshness_score": score.freshness,
            "missed_article_penalty": score.missed_penalty,
            "efficiency_bonus": score.efficiency,
        }
        return web.json_response(
            {"feed_id": feed, "poll_times": list(map(jam_time, polls))}
            | {name: f"{points:z.2f}" for name, points in parts.items()}
        )

    def _feed(self, fields: Mapping[str, object]) -> tuple[str, Times]:
        if not isinstance(feed := fields.get("feed_id"), str):
            raise _refusal(web.HTTPBadRequest, "feed_id is missing")
        if feed not in self._history:
            raise _refusal(web.HTTPNotFound, f"there is no feed {feed!r}")
        return feed, self._history[feed]


def serve(history: Mapping[str, Times], port: int) -> None:
    def announce(url: str) -> None:
        feeds = console.counted(len(history), "feed")
        console.say(f"Serving {feeds} at {url}/poll and {url}/score until Ctrl-C")

    api = Api(history)
    routes = [web.get("/poll", api.poll), web.post("/score", api.score)]
    asyncio.run(serve_on_loopback(routes, port, announce))


def _time(name: str, text: object) -> float:
    if not isinstance(text, str):
        raise _refusal(web.HTTPBadRequest, f"{name} is missing")
    try:
        return parse_moment(text)
    except ValueError as error:
        raise _refusal(web.HTTPBadRequest, f"{name}: {error}") from None


def _refusal(kind: type[web.HTTPBadRequest | web.HTTPNotFound], cause: str) -> web.HTTPError:
    return kind(text=json.dumps({"error": cause}), content_type="application/json")
