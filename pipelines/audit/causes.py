"""One cause is one finding, however many places it shows in."""

from functools import lru_cache
from typing import NamedTuple

from webweft.pipelines.audit.kinds import Finding

TEMPLATE_PAGES = 5


class Cause(NamedTuple):
    first: Finding  # On the page with the shortest URL.
    pages: int  # That it stands on.
    places: int


def as_written(url: str, page: str, text: str) -> str | None:
    """A link as a template may write it, with a gap for the name of the page that it stands on."""
    name = _name_of(page)
    if not name or name not in url:
        return None
    shape = url.replace(f"{page}#", "#")
    if shape == url:
        shape = "*".join(url.rsplit(name, 1))
    return None if shape == url else f"\n{shape}\n{text}"


@lru_cache(maxsize=16)
def _name_of(page: str) -> str:
    return page.rstrip("/").rpartition("/")[2].rpartition("=")[2].removesuffix(".html")
