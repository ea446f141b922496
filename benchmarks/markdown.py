"""Check the Markdown that npm packages ship, beside lychee, and list where the two differ.

python -m benchmarks.markdown [--rounds N] [FOLDER ...]

With no folder, it installs a few packages that have many documents.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote

from benchmarks.check import BASE, median_costs, ratio
from benchmarks.corpus.site import CACHE, run
from benchmarks.measure import SCRIPTS, print_header, print_row
from tests.support.cli import read_csv
from tests.support.lychee import lychee_command

PACKAGES = ("fastify", "npm", "pino", "undici")


def installed_packages():
    prefix = CACHE / "markdown"
    folders = [prefix / "node_modules" / name for name in PACKAGES]
    if not all(folder.exists() for folder in folders):
        options = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
        run("npm", "install", "--prefix", prefix, *options, *PACKAGES)
    return folders


def fault(file, target):
    """Name a fault by its file and its target. GitHub ignores a fragment's letter case."""
    address, mark, fragment = unquote(target).partition("#")
    return file, os.path.normpath(address.partition("?")[0]), mark + fragment.lower()


def lychees_faults(root, report):
    return {
        fault(os.path.relpath(file, root), os.path.relpath(error["url"][len("file://") :], root))
        for file, errors in json.loads(report.read_text())["error_map"].items()
        for error in errors
        if error["url"].startswith("file://")
    }


def our_faults(folder):
    export = [SCRIPTS / "webweft", "export", "problems"]
    rows = subprocess.run(export, cwd=folder, check=True, capture_output=True, text=True).stdout
    return {
        fault(unquote(row["found_on"][len(BASE) + 1 :]), row["url"].removeprefix(f"{BASE}/"))
        for row in read_csv(rows)
        if row["kind"] in ("broken", "fragment")
    }


def compare(package, rounds):
    """Print a row, and return the faults that only one tool finds."""
    with tempfile.TemporaryDirectory() as folder:
        root, report = Path(folder, "repository"), Path(folder, "lychee.json")
        shutil.copytree(package, root, ignore=shutil.ignore_patterns("node_modules"))
        (root / ".git").mkdir(exist_ok=True)
        check = [SCRIPTS / "webweft", "check", "--markdown", root]
        theirs, ours = median_costs([lychee_command(root, report, "md"), check], folder, rounds)
        found, expected = our_faults(folder), lychees_faults(root, report)
        files = len(list(root.rglob("*.md")))
    # lychee names a missing file again for each fragment that a link gives it.
    expected = {(*each[:2], "") if (*each[:2], "") in found else each for each in expected}
    missed, extra = sorted(expected - found), sorted(found - expected)
    cpu = ratio(ours.cpu_seconds, theirs.cpu_seconds)
    print_row(package.name, files, cpu, len(found), len(missed), len(extra))
    return [
        f"Only {tool}: {package.name}/{file} links to {path}{fragment}"
        for tool, faults in (("lychee", missed), ("webweft", extra))
        for file, path, fragment in faults
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("packages", nargs="*", type=Path)
    options = parser.parse_args()
    cpu = "CPU s, webweft / lychee"
    print_header("Package", "Files", cpu, "Faults", "Only lychee's", "Only webweft's")
    packages = options.packages or installed_packages()
    differences = [line for each in packages for line in compare(each, options.rounds)]
    print("", *differences, sep="\n")


if __name__ == "__main__":
    main()
