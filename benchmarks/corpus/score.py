"""Compares what a crawl found with what a site really has."""

import re
from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote


@dataclass
class Score:
    lost: list  # Real pages that were not mapped under any of their URLs.
    demoted: list  # Real pages that were mapped, but only as variants.
    wrongly_real: list  # This includes the second URL of a real page, if both were counted.
    other_problems: list  # The rows of errors and warnings that are not about a planted fault.
    on_variants: list  # Those of them that are on neither a real page nor an optional one.
    missed_faults: list


class RealPages:
    """A site's real pages. Each is known by the first of its acceptable URLs."""

    def __init__(self, site):
        self._site = site
        pages = site.real_pages()
        self.names = [urls[0] for urls in pages]
        self._by_url = {normalize(url): urls[0] for urls in pages for url in urls}

    def find(self, url):
        """Return the real page that a URL shows, or None."""
        target = url.removeprefix(self._site.origin)
        return self._by_url.get(normalize(target, self._site.ignored_parameters))

    def is_optional(self, url):
        target = normalize(url.removeprefix(self._site.origin))
        return any(re.fullmatch(pattern, target) for pattern in self._site.optional)

    def missing_from(self, urls):
        found = set(map(self.find, urls))
        return [name for name in self.names if name not in found]


def score(site, real, pages, problems):
    """Judge the rows of `export pages` and `export problems`."""
    mapped = [row for row in pages if row["outcome"] == "page"]
    counted = [row["url"].removeprefix(site.origin) for row in mapped if not row["detail"]]
    lost = real.missing_from(row["url"] for row in mapped)
    demoted = sorted(set(real.missing_from(counted)) - set(lost))
    seen, wrongly_real = set(), []
    for url in sorted(counted, key=lambda url: (len(url), url)):
        page = real.find(url)
        if page and page not in seen:
            seen.add(page)
        elif not real.is_optional(url):
            wrongly_real.append(url)

    missed, others = judge_problems(site, problems)
    on_variants = []
    for row in others:
        url = row["found_on"] or row["url"]
        if not real.find(url) and not real.is_optional(url):
            on_variants.append(row)
    return Score(lost, demoted, sorted(wrongly_real), others, on_variants, missed)


def judge_problems(site, problems):
    """Return the planted faults that were missed, and the other errors and warnings."""
    serious = [row for row in problems if row["severity"] in ("error", "warning")]
    missed = [fault.name for fault in site.faults if not any(map(fault.matches, serious))]
    others = [row for row in serious if not any(fault.matches(row) for fault in site.faults)]
    return missed, others


def normalize(target, ignored=()):
    """Return a path and query without percent-encoding, and with its parameters in order."""
    path, _, query = target.partition("?")
    pairs = [pair for pair in re.split("[&;]", query) if pair.partition("=")[0] not in ignored]
    if any(pairs):
        path += "?" + "&".join(sorted(pairs))
    return unquote(path)


def by_pattern(targets):
    """Count targets by a rough pattern, which is only for display."""
    splits = [target.partition("?") for target in targets]
    paths = [re.sub(r"\b[0-9a-f]{7,}\b|\d+", "N", path).split("/") for path, _, _ in splits]
    for depth in range(1, max(map(len, paths), default=0)):
        deep = [path for path in paths if len(path) > depth and path[depth]]
        children = Counter(prefix[:-1] for prefix in {tuple(path[: depth + 1]) for path in deep})
        sizes = Counter(tuple(path[: depth + 1]) for path in deep)
        for path in deep:
            # One of many names in a folder is a record's, unless it has many URLs to itself.
            is_minor = sizes[tuple(path[: depth + 1])] < len(paths) / 30
            if children[tuple(path[:depth])] > 8 and is_minor:
                path[depth] = "*"
    counts = Counter()
    for path, (_, mark, query) in zip(paths, splits, strict=True):
        names = sorted({pair.partition("=")[0] for pair in re.split("[&;]", query)})
        counts["/".join(path) + mark + "&".join(names)] += 1
    return counts
