"""What needs mending on a site, worked out from its stored map."""

from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.links import link_problems
from webweft.pipelines.audit.moves import move_problems
from webweft.pipelines.audit.pages import page_problems
from webweft.pipelines.audit.problems import Problems
from webweft.pipelines.audit.scripts import script_problems
from webweft.pipelines.audit.search import search_problems
from webweft.pipelines.audit.suggestions import with_suggestions
from webweft.pipelines.store.runs import State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap


def find_problems(stored: StoredMap, suggest: bool = True) -> Problems:
    """One for each place that needs mending, worst first. The run may still be going."""
    states = {run.id: run.state for run in list_runs(stored.store, "sitemap")}
    contents = MapContents(stored.store, stored.run)
    problems = audit(contents, whole=states.get(stored.run) is State.FINISHED)
    return Problems(with_suggestions(contents, list(problems))) if suggest else problems


def audit(contents: MapContents, whole: bool) -> Problems:
    if contents.url_list:  # The rest of the site was not seen.
        return Problems(move_problems(contents))
    stored = StoredMap(contents.store, contents.run)
    destinations = Destinations(contents)
    found = {
        *link_problems(contents, destinations),
        *search_problems(contents, destinations),
        *script_problems(contents, destinations),
        *page_problems(contents, measures_of(stored), whole),
    }
    return Problems(found, sort=True)
