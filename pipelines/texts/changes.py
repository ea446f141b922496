"""How the own text of a site's pages changed between two runs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from webweft.analysis.content.diffs import unified_diff
from webweft.pipelines.store.sitemap.contents import MapRow
from webweft.pipelines.texts import SiteTexts


class TextChange(NamedTuple):
    url: str
    diff: str


class TextComparison:
    """Compares the Markdown of the pages that two runs have kept."""

    def __init__(self, old: SiteTexts, new: SiteTexts, normalise: Callable[[str], str]) -> None:
        """`normalise` takes what is no change, such as session ids, out of a text's URLs."""
        self._old = old
        self._new = new
        self._normalise = normalise

    def diff(self, was: MapRow, now: MapRow) -> str:
        """Return the unified diff of one page, or "" if its own text is the same."""
        if was.document == now.document:
            return ""
        old, new = self._old, self._new
        before, after = (
            self._normalise(old.content(was).markdown),
            self._normalise(new.content(now).markdown),
        )
        if before != after and old.templates != new.templates:
            # What only one run took for the template has not changed on the page.
            if self._normalise(old.content(was, new.templates).markdown) == after:
                return ""
            if self._normalise(new.content(now, old.templates).markdown) == before:
                return ""
        names = (f"{now.url}\trun {texts.site.run}" for texts in (old, new))
        return unified_diff(before, after, *names)

    def __iter__(self) -> Iterator[TextChange]:
        for now in self._new.pages():
            was = self._old.site.rows.get(now.number)
            if was and was.document and (diff := self.diff(was, now)):
                yield TextChange(now.url, diff)
