"""Which problems fail a run, for use in CI."""

from collections.abc import Collection, Iterable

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


def failing(problems: Iterable[Finding], names: Collection[str], baseline: Keys) -> list[Finding]:
    """Those of the named kinds or severities that the baseline does not have."""
    return [
        problem
        for problem in problems
        if (problem.kind in names or problem.severity in names) and problem.key not in baseline
    ]
