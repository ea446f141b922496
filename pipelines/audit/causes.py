"""One cause is one finding, however many places it shows in."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from webweft.pipelines.audit.kinds import ORDER, Finding

TEMPLATE_PAGES = 5


class Cause(NamedTuple):
    first: Finding
    pages: int  # That it stands on.


def causes_of(problems: Iterable[Finding]) -> list[Cause]:
    """Worst kind first, and in each kind the one on the most pages."""
    return list(places_by_cause(problems))


def places_by_cause(problems: Iterable[Finding]) -> dict[Cause, list[Finding]]:
    shaped = [(problem, _as_written(problem)) for problem in problems]
    shapes = Counter(shape for _, shape in shaped if shape)
    groups: dict[object, list[Finding]] = {}
    for problem, shape in shaped:
        key = shape if shape and shapes[shape] >= TEMPLATE_PAGES else (problem.kind, problem.url)
        groups.setdefault(key, []).append(problem)
    places = {
        Cause(min(group, key=_by_page), len({problem.found_on for problem in group})): group
        for group in groups.values()
    }
    causes = sorted(places, key=lambda cause: (ORDER[cause.first.kind], -cause.pages))
    return {cause: places[cause] for cause in causes}


def _as_written(problem: Finding) -> tuple[str, str, str] | None:
    """A link as a template may write it, with a gap for the name of the page that it stands on."""
    page = problem.found_on or ""
    name = re.split("[/=]", page.rstrip("/"))[-1].removesuffix(".html")
    if not problem.text or not name:
        return None
    shape = problem.url.replace(f"{page}#", "#")
    if shape == problem.url:
        shape = "*".join(shape.rsplit(name, 1))
    return None if shape == problem.url else (problem.kind, shape, problem.text)


def _by_page(problem: Finding) -> tuple[int, str]:
    return len(problem.found_on or ""), problem.found_on or ""
