from dataclasses import astuple

from webweft.pipelines.exports import table
from webweft.pipelines.wikirace import ROUTE_COLUMNS, stored_routes

EXPORTS = {
    "paths": table(
        "the paths that a race found",
        ROUTE_COLUMNS,
        lambda request: map(astuple, stored_routes(request.store, request.run("wikirace").id)),
    )
}
