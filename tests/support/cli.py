"""Running the command line as a user does, in a folder of the test's own."""

import csv
import io
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.forked import run_forked

PROJECT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


def read_csv(source):
    text = source.read_text(encoding="utf-8") if isinstance(source, Path) else source
    return list(csv.DictReader(io.StringIO(text)))


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


@dataclass
class Result:
    status: int
    out: str
    err: str
    rows: dict = field(default_factory=dict)  # A site map's rows, by path.

    @property
    def outcomes(self):
        return {path: row["outcome"] for path, row in self.rows.items()}

    def is_one_line_error(self, status, *words):
        lines = [line for line in self.err.splitlines() if not line.startswith("Reading run")]
        assert (self.status, len(lines)) == (status, 1), self.err
        return lines[0].startswith("error: ") and all(word in lines[0] for word in words)


def _result(status, out, err):
    assert "Traceback" not in (err or ""), err
    return Result(status, out, err)


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("WEBWEFT_", "SCRAPY_", "REDIS_"))
            and not name.lower().endswith("_proxy")
        }
        self.env["PYTHONWARNINGS"] = "error,ignore::ResourceWarning"
        self.env["WEBWEFT_BROWSER"] = "none"  # The `browser` fixture lifts that.
        self._usual_env = dict(self.env)
        self.started = []

    def start(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen(
            [SCRIPTS / "webweft", *map(str, words)],
            cwd=self.folder,
            env=self.env | (env or {}),
            encoding="utf-8",
            **options,
        )
        self.started.append(process)
        return process

    def finish(self, process, stdin=None):
        out, err = process.communicate(stdin, timeout=180)
        return _result(process.returncode, out, err)

    def __call__(self, *words, stdin=None, env=None, **options):
        words, whole = list(map(str, words)), self.env | (env or {})
        changed = {name for name in whole if whole[name] != self._usual_env.get(name)}
        # Python and the libraries read the rest of the environment as they start.
        if options or not all(name.startswith(("WEBWEFT_", "REDIS_")) for name in changed):
            return self.finish(self.start(*words, stdin=subprocess.PIPE, env=env, **options), stdin)
        return _result(*run_forked(words, self.folder, whole, stdin))

    def map_command(self, domain, *words, **arguments):
        pairs = [f"{name}={value}" for name, value in {"domain": domain, **arguments}.items()]
        return ["crawl", "sitemap", *(word for pair in pairs for word in ("-a", pair)), *words]

    def map(self, site, *words, domain=None, env=None, expect=0, **arguments):
        """Map a site into pages.csv."""
        command = self.map_command(domain or site.url, "-O", "pages.csv", *words, **arguments)
        result = self(*command, env=env)
        assert result.status == expect, result.err
        if (self.folder / "pages.csv").exists():
            result.rows = self.by_path(site, read_csv(self.folder / "pages.csv"))
        return result

    def export(self, table, *words):
        result = self("export", table, *words)
        assert result.status == 0, result.err
        return read_csv(result.out)

    def pages(self, site, *words):
        return self.by_path(site, self.export("pages", *words))

    def by_path(self, site, rows):
        found = {row["url"].removeprefix(site.url): row for row in rows}
        assert len(found) == len(rows), "a URL has two rows"
        return found

    def close(self):
        for process in self.started:
            with process:
                process.kill()
