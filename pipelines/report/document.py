"""The parts in their frame, with the style and the script inside it."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

from webweft.pipelines.report.contents import FEEDS, RACES, SITES, TOPICS, Drawing, Part
from webweft.pipelines.report.feeds import draw_feeds
from webweft.pipelines.report.shares import draw_topic
from webweft.pipelines.report.site import draw_site
from webweft.pipelines.report.templating import render
from webweft.pipelines.report.wikirace import draw_races
from webweft.pipelines.store.database import Store

_DRAWINGS: dict[str, Drawing] = {
    SITES: draw_site,
    FEEDS: draw_feeds,
    TOPICS: draw_topic,
    RACES: draw_races,
}


class Drawn(NamedTuple):
    part: Part
    html: Markup


def draw(store: Store, part: Part) -> Drawn | None:
    html = _DRAWINGS[part.group](store, part)
    return Drawn(part, html) if html else None


def document(drawn: Sequence[Drawn], *, live: bool = False, trouble: str = "") -> bytes:
    """It opens at the first part."""
    script = _asset(
        "dom.js", "week.js", "table.js", "page.js", "views.js", *(["live.js"] if live else [])
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # The second line of defence: no other script may run, and nothing may be loaded.
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline';"
        f" img-src data:; base-uri 'none'; form-action 'none'"
    )
    if live:
        policy += "; connect-src 'self'"
    return render(
        "document.html",
        drawn=drawn,
        groups=list(_DRAWINGS),
        live=live,
        trouble=trouble,
        policy=policy,
        style=_asset("report.css"),
        script=script,
    ).encode(errors="replace")


@cache
def _asset(*names: str) -> Markup:
    folder = files(__package__) / "assets"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))
