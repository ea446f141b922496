"""Read a store: its tables as DataFrames, its exports, `diff` and the report."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from logging import getLogger
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from webweft._calls import AnyPath, progress_bar
from webweft.crawlers.addon import from_environment
from webweft.crawlers.runtime.arguments import as_texts
from webweft.crawlers.sitemap.review import tally
from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import ExportRequest, all_exports
from webweft.pipelines.exports.feeds import HIT_COLUMNS, require_feeds
from webweft.pipelines.exports.sitemap import graph_of
from webweft.pipelines.output.files import Output, refuse_store_as_output
from webweft.pipelines.output.frames import frame_of
from webweft.pipelines.report import DEFAULT_MAX_ROWS
from webweft.pipelines.store.database import snapshot
from webweft.pipelines.store.feeds.search import REPEATABLE, Search
from webweft.pipelines.store.runs import RUN_COLUMNS, Run, choose_run, list_runs
from webweft.pipelines.store.sitemap.reader import StoredMap
from webweft.pipelines.wording import counted, suggestion

if TYPE_CHECKING:
    import networkx as nx

logger = getLogger("webweft")

Option: TypeAlias = str | int | date | timedelta | Iterable[str] | None


@dataclass(frozen=True)
class Store:
    """A store's results. It holds no connection, so it needs no closing and blocks no crawl."""

    path: Path

    def __repr__(self) -> str:
        with snapshot(self.path, check=False) as store:
            jobs = Counter(run.job for run in list_runs(store))
        runs = ", ".join(counted(count, f"{job} run") for job, count in jobs.items())
        return f"<Store {self.path}: {runs or 'no runs'}>"

    def export(self, name: str, path: AnyPath, **options: Option) -> Path:
        """Write what `export` does to a file or folder, in the format of its extension."""
        exports = all_exports()
        if name not in exports:
            raise BadInput(f"there is no table {name!r}{suggestion(name, exports)}")
        output = _output(path, exports[name].formats, self.path)
        self._write(name, output, options)
        return Path(path)

    def _write(self, name: str, output: Output, options: Mapping[str, Option]) -> None:
        export = all_exports()[name]
        given = {key: value for key, value in options.items() if value is not None}
        if misplaced := given.keys() - export.options.keys():
            raise BadInput(f"the table {name} takes no {min(misplaced)}")
        texts, lists = _as_command_options(given, export.repeatable)
        with progress_bar(f"Reading {name}"), snapshot(self.path) as store:
            export.write(ExportRequest(store, output, texts, logger.info, lists))

    def table(self, name: str, **options: Option) -> pd.DataFrame:
        """Return a table of `export`, or "runs". The options are the command's, as in `run=3`."""
        exports = {key: each for key, each in all_exports().items() if "jsonl" in each.formats}
        if name not in (*exports, "runs"):
            raise BadInput(f"there is no table {name!r}{suggestion(name, [*exports, 'runs'])}")
        if name == "runs":
            if options:
                raise BadInput(f"the table runs takes no {min(options)}")
            with snapshot(self.path) as store:
                return frame_of(RUN_COLUMNS, map(Run.cells, list_runs(store)))
        output = _FrameOutput(None, "jsonl")
        self._write(name, output, options)
        return self.with_origin(output.frames[0])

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
            return self.with_origin(frame_of(HIT_COLUMNS, rows))

    def with_origin(self, frame: pd.DataFrame) -> pd.DataFrame:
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
    passed: bool | None = None  # Whether it passed `fail_on`, if the call that made it had that.

    def __repr__(self) -> str:
        query = "SELECT outcome, count(*) FROM pages WHERE run = ? AND outcome NOT NULL GROUP BY 1"
        with snapshot(self.store.path, check=False) as store:
            counts = dict(store.db.execute(query, (self.run,)))
        facts = [tally(counts)]
        if self.state != "finished":
            facts.append(f"{self.state}: {self.note}")
        if self.passed is not None:
            facts.append("passed" if self.passed else "not passed")
        return f"<Site {self.target}, run {self.run}: {'; '.join(facts)}>"

    def export(self, name: str, path: AnyPath, **options: Option) -> Path:
        """Write one of this run's exports, such as "problems" to a workbook."""
        return self.store.export(name, path, run=self.run, **options)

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

        with progress_bar("Searching"):
            hits = search.search_site(self.store.path, self.run, query, limit, logger.info)
            return frame_of(search.HIT_COLUMNS, (hit.cells() for hit in hits))

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        with snapshot(self.store.path) as store:
            return graph_of(StoredMap(store, self.run))


def open_store(path: AnyPath | None = None) -> Store:
    """Open a store, by default the one that WEBWEFT_STORE names, or else ./webweft.db."""
    store = Store(Path(path or from_environment()["WEBWEFT_STORE"]).expanduser().absolute())
    with snapshot(store.path):
        return store


def diff(
    before: Site | int | None = None,
    after: Site | int | None = None,
    *,
    text: bool = False,
    store: AnyPath | None = None,
) -> pd.DataFrame:
    """Compare two maps, or one with those before it. By default that is the latest.

    With `text`, return a unified diff of each page whose own text changed.
    """
    from webweft.pipelines.audit.changes import Change, compare_runs, text_changes

    given = [each for each in (before, after) if each is not None]
    paths = {each.store.path for each in given if isinstance(each, Site)}
    if len(paths) > 1:
        raise BadInput("those two maps are in different stores")
    path = paths.pop() if paths else open_store(store).path
    numbers = [each.run if isinstance(each, Site) else int(each) for each in given]
    with progress_bar("Comparing"), snapshot(path) as opened:
        if text:
            _, _, changes = text_changes(opened, numbers)
            return frame_of(("url", "diff"), changes)
        _, _, comparison = compare_runs(opened, numbers)
        return frame_of(Change._fields, comparison.changes)


def report(
    path: AnyPath = "report.html",
    *,
    run: Site | int | None = None,
    max_rows: int = DEFAULT_MAX_ROWS,
    store: AnyPath | None = None,
) -> Path:
    """Write the report of every site and job, or of one run, and return its path."""
    from webweft.pipelines.report.document import draw_report

    if max_rows < 1:
        raise BadInput(f"max_rows must be 1 or more, not {max_rows}")
    source = run.store if isinstance(run, Site) else open_store(store)
    output = _output(path, ("html", "htm"), source.path)
    number = run.run if isinstance(run, Site) else run
    with progress_bar("Drawing the report"):
        output.write(draw_report(source.path, number, max_rows, logger.info))
    return Path(path)


def _output(path: AnyPath, formats: Collection[str], store: Path) -> Output:
    refuse_store_as_output(Path(path), str(store))
    return Output.parse(fspath(path), formats)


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
