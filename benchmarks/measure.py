"""The cost of a whole process, from start to exit."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

SCRIPTS = Path(sys.executable).parent
_REPORT_COST = """
import contextlib, ctypes, os, resource, sys, time
ctypes.CDLL(None).prctl(36, 1)  # Adopt orphans: Chromium does not wait for all that it starts.
started = time.perf_counter()
_, status = os.waitpid(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
wall = time.perf_counter() - started
with contextlib.suppress(ChildProcessError):
    while os.wait():
        pass
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
cost = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss
print(*cost, file=open(sys.argv[1], "w"))
"""


@dataclass(frozen=True, order=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float  # Of its largest process.
    all_mb: float = 0  # The sum of the peaks of its processes.


def measure(command: Sequence[object], folder: Path | str, allowed: Sequence[int] = (0,)) -> Cost:
    """Run a command in a folder, with its output discarded."""
    report = Path(folder, ".cost")
    # A child's peak memory starts at its parent's, so a small parent goes in between.
    parent = [sys.executable, "-SIc", _REPORT_COST, str(report), *map(str, command)]
    peaks = {}
    with subprocess.Popen(parent, cwd=folder, stdout=DEVNULL, stderr=PIPE) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                _, said = process.communicate(timeout=0.5)
                break
            peaks |= peaks_mb(process.pid)
    status, cpu, wall, peak_kib = report.read_text().split()
    if int(status) not in allowed:
        sys.exit(f"{command[0]} ended with {status}:\n{os.fsdecode(said[-2000:])}")
    peaks.pop(process.pid, None)
    largest = int(peak_kib) * 1024 / 1e6
    return Cost(float(cpu), float(wall), largest, largest + sum(sorted(peaks.values())[:-1]))


def peaks_mb(pid: int) -> dict[int, float]:
    """Those so far, of a process and all below it."""
    peaks = {}
    with suppress(OSError, IndexError):  # It has just ended.
        status = Path(f"/proc/{pid}/status").read_text()
        peaks[pid] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in task.read_text().split():
                peaks |= peaks_mb(int(child))
    return peaks


def outside_data(name: str) -> Path:
    if not (root := os.environ.get("WEBWEFT_TEST_DATA")):
        sys.exit(f"set WEBWEFT_TEST_DATA to the folder that holds {name}/")
    return Path(root, name).resolve()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))
