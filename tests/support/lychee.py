"""The faults that lychee and `check` find in a folder, in one form: the file and the fragment."""

import json
import os
from pathlib import Path
from urllib.parse import unquote

from tests.support.cli import SCRIPTS


def lychee_command(root, report, suffix="html"):
    options = ["--offline", "--include-fragments", "--no-progress", "--format", "json"]
    files = f"{root}/**/*.{suffix}"
    return [SCRIPTS / "lychee", *options, "--root-dir", root, "-o", report, files]


def lychees_faults(root, report):
    errors = json.loads(Path(report).read_text())["error_map"].values()
    return {_plain(error["url"], f"file://{root}") for each in errors for error in each}


def our_faults(problems, base):
    return {_plain(row["url"], base) for row in problems if row["kind"] in ("broken", "fragment")}


def _plain(url, prefix):
    if url.startswith("file:"):  # In a browser, ".." leads no higher than the site's root.
        prefix = os.path.commonpath([url, prefix]).replace("file:/", "file:///", 1)
    address, mark, fragment = url.removeprefix(prefix).partition("#")
    path = unquote(address.partition("?")[0]).removesuffix("index.html").strip("/")
    return path + mark + unquote(fragment)
