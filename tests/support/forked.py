"""Running `webweft` in a process that is forked with its imports done.

Those are most of what a short command costs.
"""

import multiprocessing
import os
import sys
import tempfile
import warnings
from pathlib import Path

_STREAMS = ("in", "out", "err")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def run_forked(words, folder, env, stdin):
    """The exit status, the standard output and the standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in _STREAMS]
        files[0].write_text(stdin or "", encoding="utf-8")
        process = _CONTEXT.Process(target=_run, args=(words, folder, env, files))
        process.start()
        process.join(180)
        status = process.exitcode
        process.kill()
        assert status is not None, f"{words} did not end"
        return status, *(file.read_text(encoding="utf-8") for file in files[1:])


def _run(words, folder, env, files):
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ResourceWarning)
    sys.argv = [str(Path(sys.executable).with_name("webweft")), *words]
    sys.orig_argv = [sys.executable, *sys.argv]

    from webweft.crawlers.cli.main import main

    main()
