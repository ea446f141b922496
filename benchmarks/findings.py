"""Whether the audit finds the faults that were planted in real programs, and how much else.

The sites are built once, under $WEBWEFT_CORPUS (by default .cache/corpus). To build a site again,
delete its folder. The webweft on PATH is the one measured.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.corpus import crawl
from benchmarks.corpus.runs import prepare, work_folder
from benchmarks.corpus.score import judge_problems
from benchmarks.corpus.site import Unavailable
from benchmarks.corpus.sites.cgit import Cgit
from benchmarks.corpus.sites.docusaurus import Docusaurus
from benchmarks.corpus.sites.gitea import Gitea
from benchmarks.corpus.sites.sphinx import Sphinx
from benchmarks.corpus.sites.wagtail import Wagtail
from benchmarks.measure import print_header, print_row

_MOST_REQUESTS = 20_000


def with_crawl(site, folder):
    _, _, problems = crawl.with_webweft(site, folder, _MOST_REQUESTS, jitter_ms=0)
    return problems


AUDITS = {
    "gitea": (Gitea(), with_crawl),
    "cgit": (Cgit(), with_crawl),
    "wagtail": (Wagtail(), with_crawl),
    "docusaurus": (Docusaurus(), crawl.with_check),
    "docusaurus-served": (Docusaurus(), with_crawl),
    "sphinx": (Sphinx(), crawl.with_check),
}


def main():
    options = parse_arguments()
    prepare([AUDITS[name][0] for name in options.names])
    print_header("Site", "Planted faults found", "Other causes of errors and warnings")
    details, failures = [], []
    for name in options.names:
        site, audit = AUDITS[name]
        try:
            with work_folder(site, options.keep, name) as folder:
                missed, others = judge_problems(site, audit(site, folder))
        except Unavailable as error:
            print_row(name, "not measured")
            failures.append(f"{name}: {error}")
            continue
        causes = by_cause(others)
        print_row(name, f"{len(site.faults) - len(missed)} of {len(site.faults)}", len(causes))
        details.append(f"\n## {name}")
        details += [f"Missed: {fault}" for fault in missed]
        details += [describe(rows) for rows in causes]
    if options.verbose:
        print(*details, sep="\n")
    if failures:
        sys.exit("\n".join(failures))


def parse_arguments():
    names = ", ".join(AUDITS)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.findings", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="SITE", help=f"by default, all of: {names}")
    add("-v", "--verbose", action="store_true", help="list the missed faults and the other causes")
    add("--keep", type=Path, metavar="DIR", help="leave each store and its exports in DIR/SITE")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in AUDITS]:
        parser.error(f"no site is named {unknown[0]}; choose from {names}")
    options.names = options.names or list(AUDITS)
    return options


def by_cause(problems):
    """Return the rows of each cause, beginning with the cause that has the most."""
    causes = defaultdict(list)
    for row in problems:
        causes[row["cause"]].append(row)
    return sorted(causes.values(), key=len, reverse=True)


def describe(rows):
    row = rows[0]
    places = "1 place" if len(rows) == 1 else f"{len(rows):,} places"
    example = row["url"]
    if row["detail"]:
        example += f" ({row['detail']})"
    if row["found_on"]:
        example += f" on {row['found_on']}"
    return f"Other: {row['kind']} in {places}, such as {example}"


if __name__ == "__main__":
    main()
