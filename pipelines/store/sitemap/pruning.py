"""Deleting site maps, which happens only when the user asks."""

from collections.abc import Sequence

from webweft.pipelines.store.database import Store
from webweft.pipelines.store.runs import Run, State, list_runs, remove_lock

_TABLES = ("pages", "measures", "checks", "listings", "stylesheets", "site_feeds", "url_lists")


def surplus(runs: Sequence[Run], keep: int) -> list[Run]:
    """A site's runs, less the latest few with results, its last whole map and any running."""
    kept = [run for run in runs if run.state is not State.FAILED][-keep:]
    kept += [run for run in runs if run.state is State.FINISHED][-1:]
    return [run for run in runs[:-1] if run not in kept and run.state is not State.RUNNING]


def delete_maps(store: Store, runs: Sequence[Run]) -> None:
    """The space is reused by later runs."""
    if not runs:
        return
    with store.transaction() as db:
        # Asked under the lock, since one may have been resumed after it was chosen.
        going = {run.id for run in list_runs(store) if run.state is State.RUNNING}
        deleted = [run.id for run in runs if run.id not in going]
        numbers = [(number,) for number in deleted]
        for table in _TABLES:
            db.executemany(f"DELETE FROM {table} WHERE run = ?", numbers)
        db.executemany("DELETE FROM runs WHERE id = ?", numbers)
        db.execute("DELETE FROM contents WHERE id NOT IN (SELECT coalesce(content, 0) FROM pages)")
        db.execute(
            "DELETE FROM link_lists WHERE id NOT IN (SELECT link_list FROM listings"
            " UNION SELECT link_list FROM stylesheets"
            " UNION SELECT coalesce(links, 0) FROM contents"
            " UNION SELECT coalesce(resources, 0) FROM contents"
            " UNION SELECT coalesce(jumps, 0) FROM contents)"
        )
    for number in deleted:
        remove_lock(store, number)  # A run that was killed left it.
