"""Find the pages that have the same text, title, description or main heading."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, islice
from operator import itemgetter

from webweft.pipelines.audit.causes import ANY_PAGE, pattern_beside
from webweft.pipelines.audit.policy import Policy
from webweft.pipelines.audit.problems import Finding, finding
from webweft.pipelines.content import SeoFields
from webweft.pipelines.store.scratch import Scratch, no_room
from webweft.pipelines.store.sitemap.contents import MapRow, without_index

NEARLY = "nearly the same as "
TEMPLATE_GROUP = 3  # Nobody writes one title, or copies one folder, this many times by chance.
_PARTS = ("title", "description", "h1")
_DIGITS = 8  # The width of the length with which a key from `by_length` begins.


def by_length(url: str) -> str:
    """Return a key that sorts the shortest URL first, and ends with the URL."""
    return str(len(url)).zfill(_DIGITS) + url


class Duplicates:
    """Collects a map's pages in a temporary database, and then reports those that are alike.

    Copies of a page share its title as a matter of course, and so may its translations. So of
    each such family only one page is compared with the rest. The table `spare` has every exact
    copy but the one with the shortest URL, and `families` has the translations and near copies.
    """

    def __init__(self, policy: Policy) -> None:
        self._db = db = Scratch(
            f"CREATE TABLE pages (key, fingerprint, {', '.join(_PARTS)})",
            "CREATE TABLE sketches (key, sketch)",
            "CREATE TABLE families (key, family)",
            "CREATE TABLE near (value, key)",
            "CREATE TABLE spare (key PRIMARY KEY) WITHOUT ROWID",
        )
        self._copied_trees: Counter[str | None] = Counter()  # Groups of copies, by their pattern.
        db.create_function("without_index", 1, lambda key: without_index(key[_DIGITS:]))
        db.create_function(
            "is_ignored", 2, lambda kind, key: bool(policy.rules_for(kind, key[_DIGITS:]))
        )

    def add(self, page: MapRow, seo: SeoFields, translations: set[int]) -> None:
        key = by_length(page.url)
        self._db.add("pages", (key, page.fingerprint, page.title, page.description, seo.h1))
        if translations:  # Pages with the same versions name each other.
            self._db.add("families", (key, str(sorted({page.number, *translations}))))
        if seo.sketch:
            self._db.add("sketches", (key, seo.sketch))

    def findings(self) -> Iterator[Finding]:
        self._db.flush()
        yield from self._copies()
        yield from self._near_copies()
        self._db.execute("CREATE INDEX pages_by_key ON pages (key)")
        for part in _PARTS:
            later_in_family = (
                f"SELECT key FROM (SELECT key, min(key) OVER (PARTITION BY family, {part}) AS first"
                " FROM families JOIN pages USING (key) WHERE key NOT IN spare) WHERE key != first"
            )
            rows = (
                f"SELECT {part} AS value, key FROM pages"
                f" WHERE {part} != '' AND key NOT IN spare AND key NOT IN ({later_in_family})"
            )
            yield from self._groups(f"duplicate_{part}", "also on ", rows)

    def _copies(self) -> Iterator[Finding]:
        db = self._db
        db.execute(
            "CREATE TABLE copies AS SELECT key, fingerprint FROM pages WHERE fingerprint IN"
            " (SELECT fingerprint FROM pages GROUP BY fingerprint HAVING count(*) > 1)"
        )
        db.execute(
            "INSERT INTO spare SELECT key FROM copies"
            " EXCEPT SELECT min(key) FROM copies GROUP BY fingerprint"
        )
        # Every server gives a folder's index under both of its names.
        db.execute(
            "CREATE TABLE exact AS SELECT fingerprint AS value, min(key) AS key"
            " FROM copies GROUP BY fingerprint, without_index(key)"
        )
        db.execute(
            "CREATE TABLE reported AS SELECT key FROM exact"
            " WHERE value IN (SELECT value FROM exact GROUP BY value HAVING count(*) > 1)"
        )
        return self._groups("duplicate_content", "the same as ", "SELECT * FROM exact")

    def _near_copies(self) -> Iterator[Finding]:
        from webweft.analysis.duplicates import near_duplicates

        db = self._db
        rest = "FROM sketches WHERE key NOT IN spare ORDER BY key"
        try:
            groups = near_duplicates(map(itemgetter(0), db.execute(f"SELECT sketch {rest}")))
        except OSError as error:
            raise no_room(error.strerror) from error
        if not groups:
            return iter(())
        db.execute(f"CREATE TABLE ranks AS SELECT key {rest}")
        db.executemany(
            "INSERT INTO near SELECT ?, key FROM ranks WHERE rowid = ? + 1",
            ((number, rank) for number, ranks in enumerate(groups) for rank in ranks),
        )
        db.execute("INSERT INTO families SELECT key, value FROM near")
        return self._groups("duplicate_content", NEARLY, "SELECT * FROM near", "key IN reported")

    def _groups(self, kind: str, words: str, rows: str, is_silent: str = "0") -> Iterator[Finding]:
        """Yield a finding for each row that shares its value, unless it is `is_silent`.

        A page that a rule ignores is no other's duplicate, so it takes one rule to ignore a pair.
        """
        shared = self._db.execute(
            f"WITH rows AS MATERIALIZED ({rows}), shared AS MATERIALIZED ("
            f" SELECT value, key, is_ignored('{kind}', key) AS ignored, {is_silent} AS silent"
            "  FROM rows WHERE value IN (SELECT value FROM rows GROUP BY value HAVING count(*) > 1)"
            ") SELECT value, key, ignored, silent, sum(NOT ignored) OVER (PARTITION BY value)"
            " FROM shared ORDER BY value, ignored, key"
        )
        for value, group in groupby(shared, itemgetter(0)):
            leading = list(islice(group, 2))
            first, second = (row[1][_DIGITS:] for row in leading)
            pattern = _pattern(first, second)
            if kind == "duplicate_content":
                self._copied_trees[pattern] += 1
            elif pattern not in (None, ANY_PAGE) and self._copied_trees[pattern] >= TEMPLATE_GROUP:
                continue  # They are two more pages of a tree that is reported as a copy.
            elif leading[0][-1] >= TEMPLATE_GROUP:
                pattern = ANY_PAGE
            for _, key, ignored, silent, size in chain(leading, group):
                if silent or not (ignored or size > 1):
                    continue
                url = key[_DIGITS:]
                more = f" and {size - 2:,} more" if size > 2 else ""
                detail = f"{words}{second if url == first else first}{more}"
                text = None if kind == "duplicate_content" else value
                yield finding(kind, url, detail, text=text)._replace(cause=first, pattern=pattern)


def _pattern(first: str, second: str) -> str | None:
    """Return what a group of duplicates has in common with other groups that one edit would fix."""
    # A view adds to its page's URL. A canonical link in the layout fixes all of them.
    is_view = second.startswith(first) and (first.count("/") > 3 or not first.endswith("/"))
    return ANY_PAGE if is_view else pattern_beside(second, first)
