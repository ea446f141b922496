"""Read a store's tables into DataFrames."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from logging import getLogger
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from webweft._frames import frame_of
from webweft.crawlers.addon import from_environment
from webweft.crawlers.runtime.arguments import as_texts, suggestion
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import ExportRequest, all_exports
from webweft.pipelines.exports.feeds import HIT_COLUMNS, require_feeds
from webweft.pipelines.exports.sitemap import graph_of
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.database import snapshot
from webweft.pipelines.store.feeds.search import REPEATABLE, Search
from webweft.pipelines.store.runs import RUN_COLUMNS, Run, choose_run, list_runs
from webweft.pipelines.store.sitemap.reader import StoredMap

if TYPE_CHECKING:
    import networkx as nx

logger = getLogger("webweft")


@dataclass(frozen=True)
class Store:
    """A store's results. It holds no connection, so it needs no closing and blocks no crawl."""

    path: Path

    def table(
        self, name: str, **options: str | int | date | timedelta | Iterable[str] | None
    ) -> pd.DataFrame:
        """Return a table of `export`, or "runs". The options are the command's, as in `run=3`."""
        exports = {key: each for key, each in all_exports().items() if "jsonl" in each.formats}
        if name not in (*exports, "runs"):
            raise BadInput(f"there is no table {name!r}{suggestion(name, [*exports, 'runs'])}")
        given = {key: value for key, value in options.items() if value is not None}
        if misplaced := given.keys() - (exports[name].options if name in exports else ()):
            raise BadInput(f"the table {name} takes no {min(misplaced)}")
        with snapshot(self.path) as store:
            if name == "runs":
                return frame_of(RUN_COLUMNS, map(Run.cells, list_runs(store)))
            output = _FrameOutput(None, "jsonl")
            texts, lists = _as_command_options(given, exports[name].repeatable)
            exports[name].write(ExportRequest(store, output, texts, logger.info, lists))
        return self._with_origin(output.frames[0])

    def search(
        self,
        query: str,
        *,
        since: str | date | timedelta | None = None,
        until: str | date | timedelta | None = None,
        feed: str | Iterable[str] | None = None,
        label: str | Iterable[str] | None = None,
        limit: int | None = None,
    ) -> pd.DataFrame:
        """Return the entries that `search` finds, newest first, each with a `snippet`."""
        given = {"query": query, "since": since, "until": until, "feed": feed, "label": label}
        texts, lists = _as_command_options(given, REPEATABLE)
        search = Search.parse({**texts, **lists})
        with snapshot(self.path) as store:
            require_feeds(store)
            hits = search.hits(store, limit)
            rows = ((*entry.cells(), str(found)) for entry, found in hits)
            return self._with_origin(frame_of(HIT_COLUMNS, rows))

    def _with_origin(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Name the store, where `match` finds the content that a table of entries leaves out."""
        frame.attrs["store"] = str(self.path)
        return frame

    def site(self, run: int | None = None) -> "Site":
        """Return the latest site map, or that of a run."""
        with snapshot(self.path) as store:
            found = choose_run(store, "sitemap", run)
        return Site(self, found.id, found.target, found.state.value, found.note)


@dataclass(frozen=True)
class Site:
    """One run's map. Each table is read from the store when it is first used."""

    store: Store
    run: int
    target: str
    state: str  # "finished", or "partial" if it stopped at a limit, which `note` then names.
    note: str

    @cached_property
    def pages(self) -> pd.DataFrame:
        return self.store.table("pages", run=self.run)

    @cached_property
    def links(self) -> pd.DataFrame:
        return self.store.table("links", run=self.run)

    @cached_property
    def problems(self) -> pd.DataFrame:
        return self.store.table("problems", run=self.run)

    @cached_property
    def content(self) -> pd.DataFrame:
        """Each page's own text and Markdown. It needs `content=True`, as the next two do."""
        return self.store.table("content", run=self.run)

    @cached_property
    def sections(self) -> pd.DataFrame:
        return self.store.table("sections", run=self.run)

    def search(self, query: str, *, limit: int | None = None) -> pd.DataFrame:
        """Return the pages that `search --site` finds, best first."""
        from webweft.pipelines.texts import search

        hits = search.search_site(self.store.path, self.run, query, limit, logger.info)
        return frame_of(search.HIT_COLUMNS, (hit.cells() for hit in hits))

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        with snapshot(self.store.path) as store:
            return graph_of(StoredMap(store, self.run))


def open_store(path: str | PathLike[str] | None = None) -> Store:
    """Open a store, by default the one that WEBWEFT_STORE names, or else ./webweft.db."""
    store = Store(Path(path or from_environment()["WEBWEFT_STORE"]).expanduser().absolute())
    with snapshot(store.path):
        return store


@dataclass(frozen=True)
class _FrameOutput(Output):
    """An output that collects an export's table as a DataFrame, and writes no file."""

    frames: list[pd.DataFrame] = field(default_factory=list)

    def write_table(self, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
        self.frames.append(frame_of(columns, rows))


def _as_command_options(
    options: Mapping[str, object], repeatable: Collection[str]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Return keywords as the command line has them: those with one value, and the repeatable."""
    typed = as_texts(options)
    texts, lists = {}, {}
    for name, value in options.items():
        if value is None:
            continue
        values = typed.get(name, [])
        if name in repeatable:
            lists[name] = values
        elif len(values) == 1:
            texts[name] = values[0]
        else:
            raise BadInput(f"{name} takes one value, and is given {len(values)}")
    return texts, lists
