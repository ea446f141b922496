"""The paths that races found: the item, and its way into the store and out."""

import json
from dataclasses import dataclass
from typing import Self, cast

from scrapy.crawler import Crawler

from webweft.pipelines.sitemap import HasRun, reporting_problems
from webweft.pipelines.store.database import Store

ROUTE_COLUMNS = ("path", "hops", "requests", "elapsed_ms", "via")


@dataclass(frozen=True, slots=True)
class Route:
    path: list[str]
    hops: int
    requests: int
    elapsed_ms: int
    via: list[str]


class RaceStorePipeline:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_item(self, item: Route) -> Route:
        run = cast(HasRun, self.crawler.spider).run
        with reporting_problems(self.crawler), run.store.transaction() as db:
            db.execute(
                "INSERT INTO race_paths (run, path, requests, elapsed_ms, via)"
                " VALUES (?, ?, ?, ?, ?)",
                (
                    run.id,
                    json.dumps(item.path),
                    item.requests,
                    item.elapsed_ms,
                    json.dumps(item.via),
                ),
            )
            run.add_rows(1)
        return item


def stored_routes(store: Store, run: int) -> list[Route]:
    rows = store.db.execute(
        "SELECT path, json_array_length(via), requests, elapsed_ms, via FROM race_paths"
        " WHERE run = ? ORDER BY id",
        (run,),
    )
    return [
        Route(json.loads(path), hops, requests, elapsed_ms, json.loads(via))
        for path, hops, requests, elapsed_ms, via in rows
    ]
