"""Sets up a benchmark's run on the corpus: the programs, a private network and a folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.corpus.site import Unavailable
from benchmarks.measure import SCRIPTS

_ISOLATED = "WEBWEFT_CORPUS_ISOLATED"


def prepare(sites):
    """Install the sites' programs, and then leave the network."""
    os.environ["PATH"] += f"{os.pathsep}{SCRIPTS}{os.pathsep}/usr/sbin"
    if _ISOLATED not in os.environ:
        for site in sites:
            try:
                site.install()
            except Unavailable as error:
                print(f"{site.name}: {error}", file=sys.stderr)
        _restart_on_loopback()


@contextmanager
def work_folder(site, keep, name):
    """Build a site, and give a temporary folder. It is copied to `keep/name` if `keep` is set."""
    site.check()
    with site.built(), tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        finally:
            if keep:
                shutil.copytree(folder, keep / name, dirs_exist_ok=True)


def _restart_on_loopback():
    """Run this command again in a network namespace that has only loopback, if Linux allows it."""
    unshare = ["unshare", "--net"]
    if os.geteuid():
        unshare += ["--map-current-user", "--keep-caps"]
    isolated = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if shutil.which("unshare") and subprocess.run([*isolated, "true"]).returncode == 0:
        os.execvpe("unshare", [*isolated, *sys.orig_argv], os.environ | {_ISOLATED: "1"})
    print("No network namespace: only their settings keep the programs offline.", file=sys.stderr)
