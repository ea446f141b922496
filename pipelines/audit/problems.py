"""The kinds of problem, and a collection of findings that sorts them and groups them by cause.

A finding is a problem in one place. A cause is what one edit would fix, such as a broken link in a
template, however many places it shows in.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import starmap
from typing import Any, NamedTuple

from webweft.pipelines.store.scratch import Scratch
from webweft.pipelines.wording import suggestion

SEVERITIES = ("error", "warning", "note")

# The kinds whose URL is a link's target, for which another URL may be suggested.
OF_A_TARGET = (
    "broken",
    "likely_broken",
    "fragment",
    "redirect_chain",
    "canonical",
    "hreflang",
    "sitemap",
    "redirect",
)

TEMPLATE_PAGES = 5  # This many URLs with one pattern come from a template.

_COLUMNS = "url, detail, found_on, text, suggestion, cause, other_cause, position"
_SORT_COLUMNS = "url, coalesce(found_on, ''), coalesce(text, ''), detail, text"
_PAGE = "coalesce(found_on, url)"
# A sort key that puts the finding on the page with the shortest URL first, and ends with its rowid.
_BY_PAGE = f"printf('%09d%s%c%012d', length({_PAGE}), {_PAGE}, char(1), rowid)"


class ProblemKind(NamedTuple):
    severity: str
    about: str
    threshold: int | None = None  # The default, if `[thresholds]` in the config file can set it.


KINDS = {
    "broken": ProblemKind("error", "A link, or something that a page loads, leads to nothing."),
    "redirect_loop": ProblemKind("error", "A link redirects without end."),
    "mixed_content": ProblemKind("error", "An https page loads something over http."),
    "bad_scheme": ProblemKind("error", "A link begins with a mistyped http or https."),
    "local_link": ProblemKind("error", "A link works only on its author's own machine."),
    "certificate": ProblemKind("error", "A link leads to a certificate that browsers refuse."),
    "wrong_target": ProblemKind("error", "A listed URL does not end where it should."),
    "to_home": ProblemKind("error", "A listed URL is sent to the home page."),
    "fragment": ProblemKind("warning", "A link names a #fragment that its page lacks."),
    "empty_link": ProblemKind("warning", "A link or an image has no address."),
    "likely_broken": ProblemKind("warning", "Another site's page seems to be gone."),
    "redirect_chain": ProblemKind("warning", "A link goes through two redirects or more."),
    "temporary": ProblemKind("warning", "A listed URL has a redirect that is not permanent."),
    "chain": ProblemKind("warning", "A listed URL goes through two redirects or more."),
    "canonical": ProblemKind("warning", "A canonical link names a URL that cannot be indexed."),
    "hreflang": ProblemKind(
        "warning", "A link to a translation is dead, one-way or in no language."
    ),
    "sitemap": ProblemKind(
        "warning", "An XML sitemap is damaged, or lists what cannot be indexed."
    ),
    "forbidden": ProblemKind("warning", "A link gets 403, while the rest of the site answers."),
    "script_error": ProblemKind(
        "warning", "A script fails, or a request that the page needs does."
    ),
    "missing_title": ProblemKind("warning", "A page has no title."),
    "duplicate_title": ProblemKind("warning", "Different pages have the same title."),
    "duplicate_content": ProblemKind("warning", "Several URLs have the same page, or nearly."),
    "orphan": ProblemKind("warning", "No link of the site leads to a page."),
    "trap": ProblemKind("warning", "Links lead into an endless run of URLs."),
    "redirect": ProblemKind("note", "A link goes through a redirect."),
    "missing_description": ProblemKind("note", "A page has no description."),
    "duplicate_description": ProblemKind("note", "Different pages have the same description."),
    "missing_h1": ProblemKind("note", "A page has no main heading."),
    "multiple_h1": ProblemKind("note", "A page has several main headings.", 1),
    "duplicate_h1": ProblemKind("note", "Different pages have the same main heading."),
    "long_title": ProblemKind("note", "A title is too long for search results.", 60),
    "multiple_titles": ProblemKind("note", "A page has several titles.", 1),
    "long_description": ProblemKind("note", "A description is too long for search results.", 160),
    "thin_page": ProblemKind("note", "A page has few words of its own.", 50),
    "duplicate_id": ProblemKind("note", "Several elements of a page have the same id.", 0),
    "link_without_text": ProblemKind("note", "A link has no text, and no label in its place."),
    "nofollow": ProblemKind("note", "A link to the site's own page is marked nofollow."),
    "large_image": ProblemKind("note", "An image takes long to load.", 500_000),
    "missing_alt": ProblemKind("note", "An image has no alt attribute."),
    "json_ld": ProblemKind("note", "A page's structured data is not valid JSON."),
    "noindex": ProblemKind("note", "A page asks search engines to leave it out."),
    "needs_script": ProblemKind(
        "note", "Only scripts lead to a page, so most crawlers will miss it."
    ),
    "deep": ProblemKind("note", "A page is many clicks from the start.", 4),
    "unchecked": ProblemKind("note", "A link could not be checked, and may well work."),
}

ON_VARIANTS = ", only on variants"  # How the detail of such an error ends.
ORDER = {kind: rank for rank, kind in enumerate(KINDS)}  # Worst first.


def parse_kinds(text: str, choices: Collection[str] = (*KINDS, *SEVERITIES)) -> list[str]:
    """Parse a list of kinds or severities of problem. Raises ValueError."""
    names = [name for name in re.split(r"[\s,|]+", text.lower()) if name]
    for name in names or [""]:
        if name not in choices:
            noun = "severity" if choices is SEVERITIES else "kind of problem"
            raise ValueError(f"{name!r} is no {noun}{suggestion(name, choices)}")
    return names


def kinds_named(names: Collection[str]) -> list[str]:
    """Return the kinds of problem that some names of kinds and severities stand for."""
    return [kind for kind in KINDS if kind in names or KINDS[kind].severity in names]


class Finding(NamedTuple):
    kind: str
    url: str
    detail: str
    found_on: str | None
    text: str | None
    severity: str
    suggestion: str | None = None  # The URL that was probably meant.
    cause: str = ""  # A name for what one edit would fix. It is the same in every run.
    # These two are not exported. See `causes.py`.
    pattern: str | None = None  # The cause that it has instead, if enough URLs share this.
    position: str | None = None  # Where its link stands in the markup, and the link's text.

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies the problem across runs, which may cut a trap or sample elsewhere."""
        if self.kind == "trap":
            return self.kind, self.detail, ""
        if self.detail.endswith(ON_VARIANTS):
            return self.kind, self.url, ""
        return self.kind, self.url, self.found_on or ""


PROBLEM_COLUMNS = Finding._fields[: Finding._fields.index("pattern")]


def finding(
    kind: str, url: str, detail: str, found_on: str | None = None, text: str | None = None
) -> Finding:
    return Finding(kind, url, detail, found_on, text, KINDS[kind].severity)


class Cause(NamedTuple):
    """The findings that one edit would fix."""

    first: Finding  # The one on the page with the shortest URL.
    pages: int  # How many pages have it.
    places: int
    urls: int  # How many different URLs it is about.


class Totals(NamedTuple):
    places: int
    causes: Counter[str]  # By kind.


class RankedFinding(NamedTuple):
    finding: Finding
    rank: int  # Its cause's position in `Problems.causes()`, from 1. It changes from run to run.
    # A pattern is one cause only if enough URLs have it. This is the cause that the finding would
    # have on the other side of that number, unless some other finding of this run has it.
    other_cause: str | None


class Problems:
    """The findings of an audit, worst kind first.

    A large site has more than fit in memory, so they are in a temporary database. Each kind has a
    table, which is sorted only when its order is needed.
    """

    def __init__(self, findings: Iterable[Finding] = (), sort: bool = False) -> None:
        """Collect findings. With `sort`, each kind is sorted and its repeats are dropped."""
        self._db = db = Scratch(
            "CREATE TABLE meant (url PRIMARY KEY ON CONFLICT IGNORE, meant) WITHOUT ROWID"
        )
        self._tables: dict[str, str] = {}
        for kind, url, detail, found_on, text, _, meant, cause, pattern, position in findings:
            if not (table := self._tables.get(kind)):
                table = self._tables[kind] = f"{kind}_found"
                db.execute(f"CREATE TABLE {table} ({_COLUMNS})")
            db.add(table, (url, detail, found_on, text, meant, cause, pattern, position))
        db.flush()
        for table in self._tables.values():
            self._merge_patterns(table)
        if "fragment" in self._tables:
            self._merge_jumps()
        self._kinds = [kind for kind in KINDS if kind in self._tables]
        self._unsorted = set(self._kinds if sort else ())
        self._indexed: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def __len__(self) -> int:
        return self.counts().total()

    def __iter__(self) -> Iterator[Finding]:
        return self.of(KINDS)

    def of(self, kinds: Collection[str]) -> Iterator[Finding]:
        for kind in self._sorted(kinds):
            yield from starmap(Finding, self._select(kind, "ORDER BY rowid"))

    def at(
        self, url: str, kinds: Collection[str], found_on: str | None = None
    ) -> Iterator[Finding]:
        """Yield a URL's findings, on any page or on `found_on`, where "" means on no page."""
        on_page = "" if found_on is None else "AND coalesce(found_on, '') = ?"
        for kind in self._sorted(kinds):
            self._index(kind, "urls", "url, coalesce(found_on, '')")
            values = (url,) if found_on is None else (url, found_on)
            yield from starmap(Finding, self._select(kind, f"WHERE url = ? {on_page}", values))

    def firsts(self, kinds: Collection[str]) -> Iterator[Finding]:
        """Yield the first finding of each URL in each kind."""
        for kind in self._sorted(kinds):
            rest = f"WHERE rowid IN (SELECT min(rowid) FROM {self._tables[kind]} GROUP BY url)"
            yield from starmap(Finding, self._select(kind, f"{rest} ORDER BY rowid"))

    def others_like(self, first: Finding, most: int) -> list[Finding]:
        """Return findings with the same cause as one, each about another URL."""
        [kind] = self._sorted([first.kind])
        self._index(kind, "by_cause", "cause, url")
        rest = "WHERE cause = ? AND url != ? GROUP BY url ORDER BY url LIMIT ?"
        return list(starmap(Finding, self._select(kind, rest, (first.cause, first.url, most))))

    def counts(self) -> Counter[str]:
        """Count the findings of each kind."""
        return Counter({kind: self._count(self._tables[kind]) for kind in self._sorted(KINDS)})

    def totals(self) -> Totals:
        return Totals(len(self), self.cause_counts())

    def suggest(self, meant: Iterable[tuple[str, str | None]]) -> None:
        """Add suggestions, as pairs of a problem's URL and the URL that was probably meant."""
        for pair in meant:
            self._db.add("meant", pair)
        self._db.flush()

    def cause_counts(self) -> Counter[str]:
        """Count the causes of each kind."""
        queries = {
            kind: f"(SELECT DISTINCT cause FROM {self._tables[kind]})" for kind in self._kinds
        }
        return Counter({kind: self._count(query) for kind, query in queries.items()})

    def causes(self, kinds: Collection[str] = KINDS) -> Iterator[Cause]:
        """Yield the causes, worst kind first, and within a kind those on the most pages first."""
        for kind in self._sorted(kinds):
            rest = (
                f"JOIN {self._causes(kind)} AS causes ON first = found.rowid ORDER BY causes.rowid"
            )
            for *found, pages, places, urls in self._select(kind, rest, more="pages, places, urls"):
                yield Cause(Finding(*found), pages, places, urls)

    def ranked(self) -> Iterator[RankedFinding]:
        """Yield each finding with the rank of its cause."""
        before = 0
        for kind in self._sorted(KINDS):
            causes = self._causes(kind)
            self._db.execute(f"CREATE INDEX IF NOT EXISTS {causes}_names ON {causes} (name)")
            other = f"iif(other_cause IN (SELECT name FROM {causes}), NULL, other_cause)"
            rest = f"CROSS JOIN {causes} AS causes ON name = cause ORDER BY found.rowid"
            for *found, rank, other_cause in self._select(
                kind, rest, more=f"causes.rowid, {other}"
            ):
                yield RankedFinding(Finding(*found), before + rank, other_cause)
            before += self._count(causes)

    def _merge_patterns(self, table: str) -> None:
        """Make one cause of each pattern that many URLs have, or a few in one link's position."""
        self._db.execute(
            f"UPDATE {table} SET (cause, other_cause) = (other_cause, cause) WHERE other_cause IN ("
            f" SELECT other_cause FROM {table} WHERE other_cause IS NOT NULL GROUP BY other_cause"
            f" HAVING count(DISTINCT url) >= iif("
            f"  count(position) = count(*) AND min(position) = max(position), 2, {TEMPLATE_PAGES}))"
        )

    def _merge_jumps(self) -> None:
        """Make one cause of a template's jumps within a page, if they fail on the same pages."""
        self._db.execute(
            "UPDATE fragment_found SET cause = first FROM ("
            " SELECT cause AS name, min(cause) OVER (PARTITION BY"
            "  count(DISTINCT found_on), min(found_on), max(found_on)) AS first"
            " FROM fragment_found WHERE cause GLOB 'fragment:[*]#*' GROUP BY cause"
            ") WHERE cause = name"
        )

    def _select(self, kind: str, rest: str, values: Any = (), more: str = "") -> Iterator[Any]:
        meant = "SELECT meant FROM meant WHERE meant.url = found.url"
        suggestion = f"coalesce(suggestion, ({meant}))" if kind in OF_A_TARGET else "suggestion"
        return self._db.execute(
            f"SELECT '{kind}', url, detail, found_on, text, '{KINDS[kind].severity}', {suggestion},"
            f" cause{more and ', '}{more} FROM {self._tables[kind]} AS found {rest}",
            values,
        )

    def _index(self, kind: str, name: str, columns: str) -> None:
        if (index := f"{kind}_{name}") not in self._indexed:
            self._indexed.add(index)
            self._db.execute(f"CREATE INDEX {index} ON {self._tables[kind]} ({columns})")

    def _sorted(self, kinds: Collection[str]) -> Iterator[str]:
        """Yield those of the kinds that have findings, sorting each one's table if it needs it."""
        for kind in (kind for kind in self._kinds if kind in kinds):
            if kind in self._unsorted:
                self._unsorted.remove(kind)
                self._tables[kind] = f"{kind}_sorted"
                self._db.execute(
                    f"CREATE TABLE {kind}_sorted AS SELECT * FROM {kind}_found"
                    f" GROUP BY {_SORT_COLUMNS} ORDER BY {_SORT_COLUMNS}"
                )
            yield kind

    def _causes(self, kind: str) -> str:
        """Make the table of a kind's causes, and return its name."""
        self._db.execute(
            f"CREATE TABLE IF NOT EXISTS {kind}_causes AS SELECT cause AS name,"
            f" CAST(substr(min({_BY_PAGE}), -12) AS INTEGER) AS first, count(*) AS places,"
            f" count(DISTINCT {_PAGE}) AS pages, count(DISTINCT url) AS urls"
            f" FROM {self._tables[kind]} GROUP BY cause ORDER BY pages DESC, min(rowid)"
        )
        return f"{kind}_causes"

    def _count(self, rows: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def by_severity(kinds: Counter[str]) -> Counter[str]:
    """Add up counts by kind into counts by severity."""
    severities: Counter[str] = Counter()
    for kind, number in kinds.items():
        severities[KINDS[kind].severity] += number
    return severities
