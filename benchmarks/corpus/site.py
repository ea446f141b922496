"""What every site of the corpus has, and the tools for installing and running its program."""

import fcntl
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from tests.support.cli import wait_until
from tests.support.manuals import is_listening

CACHE = Path(os.environ.get("WEBWEFT_CORPUS", ".cache/corpus")).resolve()
DEAD_LINKS = ("/planted-dead-link", "/planted/second-dead-link.html")
MISSING_IMAGE = "/planted-missing-image.png"
HTML = ('<a href="{}">the notes</a>', '<img src="{}" alt="A sketch">')
MARKDOWN = ("[the notes]({})", "![A sketch]({})")


class Unavailable(Exception):
    """A site cannot be built or served. The message says what it needs."""


class Fault(NamedTuple):
    """A fault that was planted, and the rows of `export problems` that report it."""

    name: str
    text: str  # It is in the row's url, detail, text or found_on.
    kinds: tuple[str, ...] = ("broken",)

    def matches(self, row):
        columns = ("url", "detail", "text", "found_on")
        return row["kind"] in self.kinds and any(self.text in row[name] for name in columns)


class Site:
    """A program with its content. A subclass's docstring defines its real pages."""

    name: str
    port: int  # The proxy's. It is fixed, because recorded pages contain it.
    start = "/"
    budget = None  # The most requests that a crawl should take, if not the general goal.
    debian = {}  # The packages that it needs, each with a file that shows it to be installed.
    pypi = ()
    conda = ()
    npm = ()
    faults = (
        Fault("a dead link", DEAD_LINKS[0]),
        Fault("a second dead link", DEAD_LINKS[1]),
        Fault("a missing image", MISSING_IMAGE),
    )
    optional = ()  # Patterns of the pages that a crawl may count as real, but need not find.
    ignored_parameters = ()  # Those with which a real page's URL is still acceptable.
    cookie = None  # The `name=value` that signs a visitor in.

    def build(self):
        """Fill `self.folder`, which is empty, with the program's settings and content."""

    def serve(self):
        """Return a context manager that runs the program on `self.program_port`."""
        raise NotImplementedError

    def real_pages(self):
        """Return a tuple for each real page, with its acceptable URLs from the path on."""
        raise NotImplementedError

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def program_port(self):
        return self.port + 1000

    @property
    def folder(self):
        return CACHE / self.name

    @property
    def prefix(self):
        return CACHE / "programs" / self.name

    @property
    def bin(self):
        return self.prefix / ("node_modules/.bin" if self.npm else "bin")

    def install(self):
        """Install the program into the cache. This is the only step that uses the network."""
        if self._is_installed():
            return
        prefix = self.prefix
        if self.conda:
            run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *self.conda)
        elif self.npm:
            options = ("--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier")
            run("npm", "install", "--prefix", prefix, *options, *self.npm)
        else:
            run(sys.executable, "-m", "venv", prefix)
            run(self.bin / "pip", "install", *self.pypi)
        (prefix / "installed").touch()

    def check(self):
        """Raise `Unavailable` if the site lacks something that it needs."""
        if missing := [name for name, path in self.debian.items() if not Path(path).exists()]:
            raise Unavailable(f"needs Debian's {' '.join(missing)}")
        if not self._is_installed():
            raise Unavailable("its program could not be installed")

    def _is_installed(self):
        return not (self.pypi or self.conda or self.npm) or (self.prefix / "installed").exists()

    @contextmanager
    def built(self):
        """Build the site unless that has been done, and keep other runs from using it."""
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{self.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "built").exists():
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                self.build()
                (self.folder / "built").touch()
            yield

    def write(self, files):
        """Write a dictionary of path to text into the site's folder."""
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def planted(self, numbers, markup=HTML):
        """Return the markup of two dead links and a missing image, by the numbers of records."""
        link, image = markup
        texts = [link.format(self.origin + path) for path in DEAD_LINKS]
        texts.append(image.format(self.origin + MISSING_IMAGE))
        return dict(zip(numbers, texts, strict=True))

    @contextmanager
    def daemon(self, *command, env=None, port=None):
        """Run a server in the site's folder, from when it listens until the block ends."""
        log_path = self.folder / "server.log"
        with log_path.open("a") as log:
            server = subprocess.Popen(
                [str(part) for part in command],
                cwd=self.folder,
                env=_environment(env),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until(lambda: is_listening(port or self.program_port) or server.poll() is not None)
            if server.poll() is not None:
                raise Unavailable(f"its server did not start: see {log_path}")
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def run(*command, cwd=None, env=None, stdin=None):
    """Run a command to its end, and return its output."""
    words = [str(part) for part in command]
    if not shutil.which(words[0]):
        raise Unavailable(f"needs {words[0]}")
    done = subprocess.run(
        words, cwd=cwd, env=_environment(env), input=stdin, capture_output=True, text=True
    )
    if done.returncode:
        raise Unavailable(f"{' '.join(words)} failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def query(database, sql):
    """Return the first column of a query's rows."""
    with closing(sqlite3.connect(database)) as db, db:
        return [row[0] for row in db.execute(sql)]


def date_of(number):
    """Return the fixed date of a numbered record. Records are about five days apart."""
    return datetime(2023, 1, 2, 9, tzinfo=UTC) + timedelta(hours=127 * number)


def _environment(extra):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return inherited | {"TZ": "UTC"} | {name: str(value) for name, value in (extra or {}).items()}
