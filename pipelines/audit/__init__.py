"""What needs mending on a site, worked out from its stored map."""

from webweft.pipelines.audit.destinations import Destinations
from webweft.pipelines.audit.kinds import ORDER, Finding
from webweft.pipelines.audit.links import link_problems
from webweft.pipelines.audit.moves import move_problems
from webweft.pipelines.audit.pages import page_problems
from webweft.pipelines.audit.scripts import script_problems
from webweft.pipelines.audit.search import search_problems
from webweft.pipelines.audit.suggestions import with_suggestions
from webweft.pipelines.store.runs import State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents
from webweft.pipelines.store.sitemap.measures import measures_of
from webweft.pipelines.store.sitemap.reader import StoredMap


def find_problems(stored: StoredMap, suggest: bool = True) -> list[Finding]:
    """One for each place that needs mending, worst first. The run may still be going."""
    states = {run.id: run.state for run in list_runs(stored.store, "sitemap")}
    contents = MapContents(stored.store, stored.run)
    problems = audit(contents, whole=states.get(stored.run) is State.FINISHED)
    return with_suggestions(contents, problems) if suggest else problems


def audit(contents: MapContents, whole: bool) -> list[Finding]:
    if contents.url_list:  # The rest of the site was not seen.
        return sorted(move_problems(contents), key=lambda f: ORDER[f.kind])
    stored = StoredMap(contents.store, contents.run)
    destinations = Destinations(contents)
    found = {
        *link_problems(contents, destinations),
        *search_problems(contents, destinations),
        *script_problems(contents, destinations),
        *page_problems(contents, measures_of(stored), whole),
    }
    return sorted(
        found, key=lambda f: (ORDER[f.kind], f.url, f.found_on or "", f.text or "", f.detail)
    )
