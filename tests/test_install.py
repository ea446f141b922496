"""The ways in for a new user."""

import re
import subprocess
import sys
import sysconfig
import venv
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import PROJECT, read_csv
from tests.support.feeds import read_jsonl


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The scripts of a new environment that has the wheel."""
    tmp_path = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, PROJECT)
    [file] = tmp_path.glob("*.whl")
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    install = ["install", "--no-deps", "--no-index", file]
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", *install)
    # Borrow the libraries, so that nothing is downloaded. This does not bring in the checkout.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin"


@pytest.mark.xdist_group("wheel")
def test_the_wheel_tells_the_story_beside_modules_of_the_same_names(cli, tmp_path, wheel):
    scripts, work = wheel, tmp_path / "demo/story"
    work.mkdir(parents=True)
    for name in ("analysis", "pipelines", "crawlers", "theirs"):
        (work / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    (work / "scrapy.cfg").write_text("[settings]\ndefault = theirs\n")
    told = run(scripts / "python", PROJECT / "examples/story.py", cwd=tmp_path, env=cli.env).stdout

    outcomes = Counter(row["outcome"] for row in read_csv(work / "pages.csv"))
    assert outcomes == {"page": 12, "file": 4, "redirect": 1, "broken": 1, "blocked": 1}
    assert '/science/seahorses.html (linked as "A seahorse is seen off the pier")' in told
    assert {
        digest["subscriber_id"]: [Path(entry["url"]).stem for entry in digest["entries"]]
        for digest in read_jsonl(work / "digests.jsonl")
    } == {
        "angler": ["sea-wall", "dredging", "high-tides", "regatta"],
        "councillor": ["sea-wall", "roundup"],
        "naturalist": ["eelgrass", "seahorses"],
        "supporter": ["regatta", "cup-tie"],
    }
    assert re.search(r"\n1 .* Science desk .*\n2 .* Harbour desk .*\n3 .* Roundup desk ", told)
    assert told.endswith(f"{(work / 'report.html').as_uri()}\n")
    report = (work / "report.html").read_text()
    assert all(menu in report for menu in (">Sites<", ">Feeds<", ">Topics<", ">Races<"))

    (work / "items.csv").write_text("id,timestamp,label_ids\nstorm,1,weather\n")
    match = [scripts / "webweft", "match", "items.csv", "subscribers.csv"]
    assert "angler,storm\n" in run(*match, cwd=work, env=cli.env).stdout


def test_the_demo(cli, tmp_path):
    shown = run(sys.executable, PROJECT / "examples/demo.py", cwd=tmp_path, env=cli.env)
    assert "12 pages, 4 files, 1 redirect, 1 blocked" in shown.stderr
    assert "The Harbour Gazette" in shown.stdout
    report = tmp_path / "demo/report.html"
    assert shown.stdout.endswith(f"{report.as_uri()}\n")
    assert "What to fix first" in report.read_text()
