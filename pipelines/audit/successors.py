"""Where the content of a page that is gone now stands."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from webweft.analysis.names import only
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index

MOST_COMPARISONS = 500_000  # Of texts. The pages that are gone have equal shares.
_ENOUGH = 20  # URLs. So many are not all names of one page.


def successors(
    gone: Sequence[MapRow], then: MapContents, now: MapContents
) -> Iterator[tuple[str, str | None]]:
    """The URL of each, with that of the one new page that has its text, or else its title."""
    found: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)

    def note(page: MapRow, *key: object) -> None:
        if len(found[key]) < _ENOUGH:
            found[key].append(page.url)

    titles, fingerprints = {was.title for was in gone}, {was.fingerprint for was in gone}
    is_old, resembled = now.by_number(), _Sketches(gone)
    for page in then.pages():
        is_old[page.number] = True
        if page.title in titles:
            note(page, "old", page.title)
    for page in (page for page in now.pages() if not is_old[page.number]):
        for was in resembled.like(page):
            note(page, "near", was.number)
            if page.title == was.title:
                note(page, "near", was.number, page.title)
        if page.fingerprint in fingerprints:
            note(page, "same", page.fingerprint)
            if page.title in titles:
                note(page, "same", page.fingerprint, page.title)
        if page.title in titles:
            note(page, "new", page.title)
    for was in gone:
        keys: list[tuple[object, ...]] = [("same", was.fingerprint)]
        if resembled.turns[was.number]:  # Or its text is mostly a template's, and tells nothing.
            keys.append(("near", was.number))
        key = next((key for key in keys if found[key]), ("new",))
        alike = found[key]
        if len(alike) != 1 and was.title:
            is_unique = len(set(map(without_index, found["old", was.title]))) == 1
            alike = found[*key, was.title] if is_unique else []
        yield was.url, only({without_index(url): url for url in alike}.values())


class _Sketches:
    """A sketch that is like another has one of any few of its hashes, so the rarest are indexed."""

    def __init__(self, pages: Sequence[MapRow]) -> None:
        from webweft.analysis.duplicates import ALIKE

        self._rows = {page.number: (page, page.traits.sketch) for page in pages}
        self.turns = dict.fromkeys(self._rows, MOST_COMPARISONS // len(pages))  # That are left.
        hashes = {page: memoryview(sketch).cast("I") for page, (_, sketch) in self._rows.items()}
        counts = Counter(each for own in hashes.values() for each in own)
        self._pages: defaultdict[int, set[int]] = defaultdict(set)
        for page, own in hashes.items():
            for each in sorted(own, key=counts.__getitem__)[: int((1 - ALIKE) * len(own)) + 2]:
                self._pages[each].add(page)

    def like(self, page: MapRow) -> Iterator[MapRow]:
        from webweft.analysis.duplicates import ALIKE, resemblance

        sketch = page.traits.sketch
        shared = self._pages.keys() & memoryview(sketch).cast("I")
        for number in {other for each in shared for other in self._pages[each]}:
            row, its = self._rows[number]
            self.turns[number] -= 1
            if not self.turns[number]:
                for each in self._pages.keys() & memoryview(its).cast("I"):
                    self._pages[each].discard(number)
                    if not self._pages[each]:
                        del self._pages[each]
            elif resemblance(its, sketch) >= ALIKE:
                yield row
