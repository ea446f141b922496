"""The races on one site, and the paths that they found."""

from markupsafe import Markup

from webweft.pipelines.report.contents import Part
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.wikirace import stored_routes

MOST_RACES = 200


def draw(store: Store, part: Part) -> Markup | None:
    races = [(run, stored_routes(store, run.id)) for run in reversed(part.runs[-MOST_RACES:])]
    if not any(routes for _, routes in races):
        return None
    return render("wikirace.html", part=part, races=races)
