"""Where the content of a page that is gone now stands."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from webweft.analysis.names import only
from webweft.pipelines.store.sitemap.contents import MapContents, MapRow, without_index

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
        keys: list[tuple[object, ...]] = [("near", was) for was in resembled.like(page)]
        keys += [("same", page.fingerprint)] * (page.fingerprint in fingerprints)
        for key in keys:
            note(page, *key)
        for key in [*keys, ("new",)] if page.title in titles else ():
            note(page, *key, page.title)
    for was in gone:
        keys = [("same", was.fingerprint), ("near", was.number), ("new",)]
        key = next(key for key in keys if found[key] or key == keys[-1])
        alike = found[key]
        if len(alike) != 1 and was.title:
            is_unique = len(set(map(without_index, found["old", was.title]))) == 1
            alike = found[*key, was.title] if is_unique else []
        yield was.url, only({without_index(url): url for url in alike}.values())


class _Sketches:
    """A sketch that is like another has one of any few of its hashes, so the rarest are indexed."""

    def __init__(self, pages: Sequence[MapRow]) -> None:
        from webweft.analysis.duplicates import ALIKE

        self._sketches = {page.number: page.traits.sketch for page in pages}
        hashes = {page: memoryview(sketch).cast("I") for page, sketch in self._sketches.items()}
        counts = Counter(each for own in hashes.values() for each in own)
        self._pages: defaultdict[int, list[int]] = defaultdict(list)
        for page, own in hashes.items():
            for each in sorted(own, key=counts.__getitem__)[: int((1 - ALIKE) * len(own)) + 2]:
                self._pages[each].append(page)

    def like(self, page: MapRow) -> list[int]:
        from webweft.analysis.duplicates import ALIKE, resemblance

        sketch = page.traits.sketch
        shared = self._pages.keys() & memoryview(sketch).cast("I")
        met = {other for each in shared for other in self._pages[each]}
        return [other for other in met if resemblance(self._sketches[other], sketch) >= ALIKE]
