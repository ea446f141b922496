"""How many requests it takes to map sites that show a few pages in very many ways.

Each site is built once, under $WEBWEFT_CORPUS (by default .cache/corpus), and its responses are
recorded there. To build a site again, delete its folder. The webweft on PATH is the one measured.
"""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path

from benchmarks.corpus import crawl
from benchmarks.corpus.held_out import HELD_OUT
from benchmarks.corpus.runs import prepare, work_folder
from benchmarks.corpus.score import RealPages, by_pattern, score
from benchmarks.corpus.site import Unavailable
from benchmarks.corpus.sites import TUNING
from benchmarks.measure import print_header, print_row

COLUMNS = (
    "Site",
    "Real pages",
    "Requests",
    "Budget",
    "Lost",
    "Taken for variants",
    "Wrongly real",
    "Other errors and warnings",
    "Of those, on no real page",
    "Faults found",
)
WGET2_COLUMNS = ("wget2's requests", "wget2 lost")
_MOST_LISTED = 25


def main():
    options = parse_arguments()
    prepare(options.sites)
    print_header(*COLUMNS, *(WGET2_COLUMNS if options.wget2 else ()))
    details, failures = [], []
    for site in options.sites:
        try:
            with work_folder(site, options.keep, site.name) as folder:
                details += measure(site, folder, options)
        except Unavailable as error:
            print_row(site.name, "not measured")
            failures.append(f"{site.name}: {error}")
    if options.verbose:
        print(*details, sep="\n")
    if failures:
        sys.exit("\n".join(failures))


def parse_arguments():
    names = ", ".join(site.name for site in TUNING)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="SITE", help=f"by default, all of: {names}")
    add("--held-out", action="store_true", help="measure the sites that are kept out of tuning")
    add("--wget2", action="store_true", help="measure wget2 too")
    add("--limit", type=int, default=20_000, metavar="N", help="stop a crawl at N requests")
    add("--jitter", type=float, default=0, metavar="MS", help="delay each response by up to MS")
    add("-v", "--verbose", action="store_true", help="list the pages and requests behind a figure")
    add("--keep", type=Path, metavar="DIR", help="leave each store and request log in DIR/SITE")
    options = parser.parse_args()
    default = HELD_OUT if options.held_out else TUNING
    known = {site.name: site for site in (*TUNING, *default)}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no site is named {unknown[0]}; choose from {', '.join(known)}")
    if options.wget2 and not shutil.which("wget2"):
        parser.error("--wget2 needs Debian's wget2")
    options.sites = [known[name] for name in options.names] or default
    return options


def measure(site, folder, options):
    """Print a site's row of the table, and return the lines that explain it."""

    def count(log):
        return f"{len(log):,}" if len(log) < options.limit else f"stopped at {options.limit:,}"

    real = RealPages(site)
    log, pages, problems = crawl.with_webweft(site, folder, options.limit, options.jitter)
    result = score(site, real, pages, problems)
    mistakes = [result.lost, result.demoted, result.wrongly_real]
    mistakes += [result.other_problems, result.on_variants]
    found = len(site.faults) - len(result.missed_faults)
    cells = [
        f"{len(real.names):,}",
        count(log),
        f"{site.budget or 5 * len(real.names) + 300:,}",
        *(f"{len(each):,}" for each in mistakes),
        f"{found} of {len(site.faults)}",
    ]
    if options.wget2:
        peer_log = crawl.with_wget2(site, folder, options.limit, options.jitter)
        fetched = [entry.target for entry in peer_log if entry.status == 200]
        cells += [count(peer_log), f"{len(real.missing_from(fetched)):,}"]
    print_row(site.name, *cells)
    return explain(site, result, log)


def explain(site, result, log):
    def with_counts(counts):
        return [f"{count:6,} {name}" for name, count in counts.most_common()]

    problems = Counter(
        f"{row['kind']} {pattern}"
        for row in result.other_problems
        for pattern in by_pattern([row["url"].removeprefix(site.origin).partition("#")[0]])
    )
    sections = {
        "Lost": result.lost,
        "Taken for variants": result.demoted,
        "Wrongly real, by pattern": with_counts(by_pattern(result.wrongly_real)),
        "Wrongly real": result.wrongly_real,
        "Other errors and warnings": with_counts(problems),
        "Faults missed": result.missed_faults,
        "Requests": with_counts(by_pattern([entry.target for entry in log])),
    }
    lines = [f"\n## {site.name}"]
    for heading, entries in sections.items():
        if entries:
            lines += [f"{heading}:", *(f"  {entry}" for entry in entries[:_MOST_LISTED])]
        if len(entries) > _MOST_LISTED:
            lines.append(f"  and {len(entries) - _MOST_LISTED:,} more")
    return lines


if __name__ == "__main__":
    main()
