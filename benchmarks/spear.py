"""Score 1 million activities beside plain Python, and rank 10 million from a CSV file.

python -m benchmarks.spear [score | file]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse import lil_array

from benchmarks.measure import SCRIPTS, measure, print_header, print_row
from benchmarks.plain_spear import plain_credits
from benchmarks.planting import numbered
from webweft.analysis.spear.methods import Method
from webweft.analysis.spear.scores import score
from webweft.analysis.spear.shares import Shares


def generate(size):
    """Users, links and times: 10 activities a user and 10 a link, both with long tails."""
    random = np.random.default_rng(size)

    def skewed(power):
        odds = 1 / np.arange(1, size // 10 + 1) ** power
        return random.permutation(len(odds))[random.choice(len(odds), size, p=odds / odds.sum())]

    return skewed(0.6), skewed(0.8), random.integers(1_700_000_000, 1_730_000_000, size)


def cpu_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def peer(rows):
    """The matrix is built in plain Python, a cell at a time. Its 250 iterations run in scipy."""
    credits = list(plain_credits(rows))
    users = {user: n for n, user in enumerate(sorted({user for user, _, _ in credits}))}
    links = {link: n for n, link in enumerate(sorted({link for _, link, _ in credits}))}
    cells = lil_array((len(users), len(links)))
    for user, link, credit in credits:
        cells[users[user], links[link]] = credit
    matrix, quality = cells.tocsr(), np.ones(len(links))
    for _ in range(250):
        expertise = matrix @ quality
        expertise /= expertise.sum()
        quality = matrix.T @ expertise
        quality /= quality.sum()
    return expertise


def print_scoring():
    columns = generate(1_000_000)
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    plain, expertise = cpu_seconds(lambda: peer(rows))
    print_header("Scoring 1,000,000 activities", "CPU s", "To the peer")
    print_row("peer", f"{plain:.2f}", 1)
    for method in (Method.GUARDED, Method.CLASSIC):
        ours, scores = cpu_seconds(lambda m=method: score(Shares.of(numbered(*columns)), m))
        print_row(method, f"{ours:.2f}", f"{ours / plain:.3f}")
    assert np.abs(scores.expertise - expertise).max() < 1e-9, "the scores differ"


def print_whole_command():
    print_header("Activities in the file", "File MB", "CPU s", "Peak MB")
    for size in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "activities.csv")
            with path.open("w") as file:
                file.write("user,link,timestamp\n")
                for part in np.array_split(np.column_stack(generate(size)), 100):
                    file.writelines(
                        f"user{user}@example.social,https://example.com/articles/{link},{at}\n"
                        for user, link, at in part.tolist()
                    )
            cost = measure([SCRIPTS / "webweft", "spear", path, "-O", "ranks.csv"], folder)
            megabytes = path.stat().st_size // 10**6
        print_row(f"{size:,}", megabytes, f"{cost.cpu_seconds:.1f}", f"{cost.peak_mb:.0f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("score", "file"):
        {"score": print_scoring, "file": print_whole_command}[part]()
        print()
