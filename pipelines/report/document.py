"""The HTML document that holds a report's parts, with its style and scripts inline."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from webweft.pipelines.errors import BadInput
from webweft.pipelines.report import feeds, shares, sitemap, wikirace
from webweft.pipelines.report.contents import GROUPS, Part, command_on, parts_of, stop_of
from webweft.pipelines.report.queries import RowServer
from webweft.pipelines.report.templating import render
from webweft.pipelines.store.database import Store, snapshot
from webweft.pipelines.store.runs import run_numbered

_SCRIPTS = ("dom.js", "cells.js", "rows.js", "groups.js", "table.js", "page.js", "views.js")


class DrawnPart(NamedTuple):
    part: Part
    html: Markup
    is_cut: bool = False  # The site is too large for a file, so some rows are left out.
    served: RowServer | None = None  # It has the rows that the live page leaves out.


def draw(store: Store, part: Part, most_rows: int, *, live: bool = False) -> DrawnPart:
    """Render one part. In a file, each table of a site keeps at most `most_rows` rows."""
    # A job returns no HTML for a part with nothing to show.
    html: Markup | None
    served: RowServer | None = None
    is_cut = False
    if part.run.job == "sitemap":
        html, is_cut, served = sitemap.draw(store, part, most_rows, live)
    elif part.run.job == "feeds":
        html, served = feeds.draw(store, part, live)
    elif part.run.job == "shares":
        html = shares.draw(store, part)
    else:
        html = wikirace.draw(store, part)
    html = html or render("no_results.html", part=part, stop=stop_of(store, part.run))
    return DrawnPart(part, html, is_cut, served)


def document(drawn: Sequence[DrawnPart], *, live: bool = False, error: str = "") -> bytes:
    """Return the whole page, which opens at the first part. `error` says why it is out of date."""
    script = _asset("served.js", *_SCRIPTS, "live.js") if live else _asset(*_SCRIPTS)
    early = _asset("early.js")
    # In case escaping ever fails, no other script may run, and nothing may be loaded.
    policy = (
        f"default-src 'none'; script-src {_script_hash(early)} {_script_hash(script)};"
        " style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    if live:
        policy += "; connect-src 'self'"
    return render(
        "document.html",
        drawn=drawn,
        groups=list(GROUPS.values()),
        live=live,
        error=error,
        policy=policy,
        style=_asset("report.css"),
        early=early,
        script=script,
    ).encode(errors="replace")


def _script_hash(script: str) -> str:
    """Return the source expression with which a Content Security Policy allows one script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@cache
def _asset(*names: str) -> Markup:
    folder = files(__package__) / "assets"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def draw_report(path: Path, only: int | None, max_rows: int, say: Callable[[str], None]) -> bytes:
    """Return the report of a store, or of `only` one run. `say` is told which runs it shows."""
    with snapshot(path) as store:
        parts = parts_of(store, None if only is None else run_numbered(store, only))
        drawn = [draw(store, part, max_rows) for part in parts]
    if not drawn:
        raise BadInput(f"{store.path} has no runs to report: crawl something first")
    for each in drawn:
        run = each.part.run
        say(f"Reading run {run.id}: {run.job} of {run.target}, {run.state}.")
        if each.is_cut:
            serve = command_on(store, "serve", "--run", run.id)
            say(f"The file has all its counts but not all its rows. For those: {serve}")
    return document(drawn)
