"""The item pipeline that stores a race's paths."""

from typing import Any

from webweft.pipelines.components import reporting_problems
from webweft.pipelines.items import Route
from webweft.pipelines.store.wikirace import write_route
from webweft.pipelines.storing import StorePipeline, original_item


class WikiracePipeline(StorePipeline):
    def process_item(self, item: Any) -> Any:
        if route := Route.of(item, original_item.get()):
            with reporting_problems(self.crawler):
                write_route(self.run, route)
        return item
