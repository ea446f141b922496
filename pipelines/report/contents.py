"""The parts of a store's report, the runs that each shows, and the commands that it suggests."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from webweft.pipelines.masking import HIDDEN
from webweft.pipelines.store.database import Store
from webweft.pipelines.store.feeds.secret_urls import for_sharing
from webweft.pipelines.store.runs import Run, State, list_runs
from webweft.pipelines.store.sitemap.contents import MapContents

GROUPS = {"sitemap": "Sites", "feeds": "Feeds", "shares": "Topics", "wikirace": "Races"}


@dataclass(frozen=True)
class Part:
    """One entry of the report's menu: a site, a topic, a site's races, or all the feeds."""

    id: str
    title: str
    runs: Sequence[Run]  # Oldest first.
    later: Run | None = None  # A newer run of the site, which stopped short and is not shown.
    is_chosen_run: bool = False  # The user chose its run with --run.

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def group(self) -> str:
        return GROUPS[self.run.job]

    @property
    def is_fixed(self) -> bool:
        """Whether the part can change only when its own runs do.

        Feeds and topics are never fixed, since `send`, `prune` and other runs change them too.
        """
        return self.run.job in ("sitemap", "wikirace") and not self.is_going

    @property
    def is_going(self) -> bool:
        return any(run.state is State.RUNNING for run in self.runs)


def parts_of(store: Store, only: Run | None = None) -> list[Part]:
    """Return the parts of the report, newest first. With `only`, return just that run's part."""
    runs: defaultdict[str, defaultdict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in [only] if only else list_runs(store):
        runs[run.job][run.target].append(run)
    parts = [part for of_site in runs["sitemap"].values() for part in _site_parts(of_site)]
    for job, kind in (("shares", "topic"), ("wikirace", "races")):
        parts += [Part(_part_id(kind, name), name, group) for name, group in runs[job].items()]
    if lists := runs["feeds"].values():
        latest = sorted((of_list[-1] for of_list in lists), key=lambda run: run.id)
        parts.append(Part("feeds", "All feeds", latest))
    parts.sort(key=lambda part: -part.run.id)
    return [replace(part, is_chosen_run=bool(only)) for part in parts]


def _site_parts(runs: Sequence[Run]) -> Iterator[Part]:
    """Yield a site's last map and, as a second part, any run of it that is still going."""
    ended = [run for run in runs if run.has_ended]
    cut_off = [run for run in runs if run.state is State.UNFINISHED]
    shown = (ended or cut_off or runs)[-1]
    latest = runs[-1]
    # The runs that it is compared with belong to it, since the user may delete them.
    earlier = [run for run in ended if run.id < shown.id]
    part = Part(_part_id("site", shown.target), shown.target, [*earlier, shown])
    if latest is shown:
        yield part
    elif latest.state is State.RUNNING:
        yield part
        yield replace(part, id=f"{part.id}@live", runs=[latest])
    else:
        yield replace(part, later=latest)


def _part_id(kind: str, name: str) -> str:
    return f"{kind}:{quote(name, safe=':')}"


class Stop(NamedTuple):
    """Why a run stopped short, how much it left undone, and how to carry on."""

    run: Run
    reason: str
    urls_left: int
    command: str  # Empty if no command can carry on.
    forget: str = ""  # The command that forgets a list of feeds.


def stop_of(store: Store, run: Run) -> Stop | None:
    """Return why a run stopped short, or None if it finished or is still going."""
    if run.state in (State.FINISHED, State.RUNNING):
        return None
    urls_left = sum(1 for _ in MapContents(store, run.id).numbers_where("outcome IS NULL"))
    command = command_to_resume(store, run)
    if run.job == "feeds":
        return Stop(run, for_sharing(run.note), urls_left, command, command_to_forget(store, run))
    return Stop(run, run.note, urls_left, command)


def command_to_resume(store: Store, run: Run) -> str:
    """Return the command that carries on from a run, or "" if there is none to show."""
    if run.job == "feeds" and (_list_is_gone(run) or not _can_be_shown(run)):
        return ""
    if run.job == "sitemap" and Path(run.target).is_absolute():
        return command_on(store, *_check_arguments(run))
    return command_on(store, *_crawl_arguments(run))


def command_to_forget(store: Store, run: Run) -> str:
    """Return the command that forgets a feed list. A run number stands in for a secret name."""
    return command_on(store, "prune", "--forget", run.target if _can_be_shown(run) else run.id)


def command_on(store: Store, *words: object) -> str:
    """Return a `webweft` command line, which names the store unless it is the default one."""
    if store.path.resolve() != Path("webweft.db").resolve():
        words += "-s", f"WEBWEFT_STORE={store.path}"
    return shlex.join(["webweft", *map(str, words)])


def _list_is_gone(run: Run) -> bool:
    return "://" not in run.target and not os.path.isfile(run.target)  # noqa: PTH113


def _can_be_shown(run: Run) -> bool:
    return HIDDEN not in for_sharing(run.target)


def _check_arguments(run: Run) -> list[str]:
    arguments = dict(run.arguments)
    paths = arguments.pop("paths", [run.target])
    options = [f"--{name}={value}" for name, values in arguments.items() for value in values]
    return ["check", *paths, *options]


def _crawl_arguments(run: Run) -> list[str]:
    arguments = run.arguments
    if run.job == "sitemap":
        # A resumed run remembers its arguments. `urls` is needed only to find that run.
        if run.state is not State.FAILED:
            arguments = {"urls": arguments.get("urls", []), "resume": ["true"]}
        arguments = {"domain": [run.target.removesuffix(" (list)")], **arguments}
    elif run.job == "feeds":
        arguments = {"feeds": [run.target], **arguments}
    words = ["crawl", run.job]
    for name, values in arguments.items():
        if f"{name} is spent" not in run.note:  # The same limit would stop it again.
            words += [word for value in values for word in ("-a", f"{name}={value}")]
    return words
