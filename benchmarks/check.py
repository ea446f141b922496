"""Check real manuals on disk, beside lychee.

python -m benchmarks.check [--rounds N] [MANUAL ...]
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from tests.support.cli import read_csv
from tests.support.lychee import lychee_command, lychees_faults, our_faults
from tests.support.manuals import MANUALS

BASE = "http://folder.invalid"


def median_costs(commands, folder, rounds):
    """The tools take turns, and each round has a new store."""
    costs = [[] for _ in commands]
    for _ in range(rounds):
        Path(folder, "webweft.db").unlink(missing_ok=True)
        for found, command in zip(costs, commands, strict=True):
            found.append(measure(command, folder, allowed=(0, 1, 2)))
    return [sorted(found)[rounds // 2] for found in costs]


def ratio(ours, theirs):
    return f"{ours:.1f} / {theirs:.1f} = {ours / theirs:.2f}"


def compare(name, rounds):
    root = MANUALS[name][1]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "lychee.json")
        commands = lychee_command(root, report), [SCRIPTS / "webweft", "check", root]
        theirs, ours = median_costs(commands, folder, rounds)
        export = [SCRIPTS / "webweft", "export", "problems"]
        rows = subprocess.run(export, cwd=folder, check=True, capture_output=True, text=True).stdout
        found, expected = our_faults(read_csv(rows), BASE), lychees_faults(root, report)
    # lychee names a dead page again for each fragment that a link gives it.
    missed = {fault for fault in expected - found if fault.partition("#")[0] not in found}
    extra = found - expected - {fault.partition("#")[0] for fault in expected}
    print_row(
        name,
        ratio(ours.cpu_seconds, theirs.cpu_seconds),
        ratio(ours.wall_seconds, theirs.wall_seconds),
        f"{ours.peak_mb:.0f} / {theirs.peak_mb:.0f}",
        len(found),
        len(missed),
        len(extra),
    )


def start_up(rounds):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "site").mkdir()
        for page in sorted(Path(MANUALS["postgresql"][1]).glob("*.html"))[:20]:
            shutil.copy(page, Path(folder, "site"))
        commands = [SCRIPTS / "scrapy", "version"], [SCRIPTS / "webweft", "check", "site"]
        bare, ours = (cost.wall_seconds for cost in median_costs(commands, folder, rounds))
    print(f"\n20 pages take {ours:.2f} s, {ours / bare:.1f} times as long as `scrapy version`.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("manuals", nargs="*", default=list(MANUALS))
    options = parser.parse_args()
    costs = ("CPU s, webweft / lychee", "Wall s", "MB")
    print_header("Manual", *costs, "Faults", "Only lychee's", "Only webweft's")
    for name in options.manuals:
        compare(name, options.rounds)
    start_up(max(options.rounds, 5))


if __name__ == "__main__":
    main()
