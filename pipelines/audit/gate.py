"""Which problems fail a run, for use in CI."""

import re
from collections.abc import Collection, Iterable, Iterator

from webweft.pipelines.audit.addresses import plain, shift_between
from webweft.pipelines.audit.kinds import KINDS, Finding, finding

Keys = frozenset[tuple[str, str, str]]


def read_baseline(path: str) -> Keys:
    """The problems in a file that `export problems` wrote."""
    from webweft.pipelines.inputs.layout import Column
    from webweft.pipelines.inputs.source import Source, shown
    from webweft.pipelines.inputs.table import read_table

    source = Source(path)
    if not any(source.lines()):  # As JSON Lines, a site with no problems is an empty file.
        return frozenset()
    columns = (
        Column("kind"),
        Column("url", from_web=True),
        Column("detail", required=False, from_web=True, prose=True),
        Column("found_on", may_be_empty=True, from_web=True),
    )
    table = read_table(source, columns)
    keys = set()
    rows = zip(*(table[column.name] for column in columns), strict=True)
    for row, (typed, url, detail, found_on) in enumerate(rows):
        kind = "_".join(typed.lower().replace("-", " ").split())
        if kind not in KINDS:
            raise table.error(row, f"{shown(typed)} is not a kind of problem")
        if kind == "trap" and not detail:
            raise table.error(row, "a trap is known by its detail, which is empty")
        keys.add(finding(kind, url, detail, found_on).key)
    return frozenset(keys)


def failing(
    problems: Iterable[Finding],
    names: Collection[str],
    baseline: Keys,
    folder: str,
    pages: Iterable[str],
) -> Iterator[Finding]:
    """Those of the named kinds or severities that the baseline does not have.

    The baseline may have been made with the site elsewhere than at `folder`, the URL it has now.
    """
    then = {page or url for kind, url, page in baseline if kind != "trap"}
    shift = shift_between(then, folder, pages)
    known = {_plain((kind, shift.url(url), shift.url(page))) for kind, url, page in baseline}
    known.update(map(_plain, baseline))  # The old URLs of a site move stay where they are.
    return (
        problem
        for problem in problems
        if (problem.kind in names or problem.severity in names)
        and not (known and _plain(problem.key) in known)
    )


def _plain(key: tuple[str, str, str]) -> tuple[str, str, str]:
    kind, url, page = key
    if kind == "trap":
        return kind, re.sub(r"https?://[^/\s]+", "", url), ""
    # A broken /a.html is no excuse for a broken /a.
    return (
        kind,
        plain(url) if kind == "fragment" or not page else url.partition(":")[2],
        plain(page),
    )
