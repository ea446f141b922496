"""The manual leaves nothing out, and leads nowhere that is not there."""

import re
from importlib.util import find_spec

import pytest

from tests import reference
from tests.support.cli import PROJECT
from tests.support.docs import PAGES, examples_in, text_of
from tests.support.product import COMMANDS


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(path))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (PROJECT / page).parent / name if name else PROJECT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []


def test_the_reference_is_as_the_code_would_write_it():
    text = text_of("docs/reference.md")
    assert reference.updated(text) == text, "run `make docs`"


def test_commands_are_written_with_webweft():
    lines = [line for page in PAGES[1:] for line in examples_in(page)]
    ours = re.compile(rf"scrapy (?:{'|'.join(COMMANDS)})\b").search
    assert list(filter(ours, lines)) == []


def test_make_has_the_targets_that_are_named():
    named = {name for page in PAGES for name in re.findall(r"(?:`|  )make (\w+)", text_of(page))}
    assert {"demo", "test"} <= named <= set(re.findall(r"(?m)^(\w+):", text_of("Makefile")))


def test_make_bench_runs_the_benchmarks_of_the_page():
    shown = re.findall(r"-m benchmarks\.(\w+)", "\n".join(examples_in("docs/benchmarks.md")))
    assert set(shown) == set(re.search(r"BENCHMARKS \?= (.*)", text_of("Makefile"))[1].split())
    assert all(find_spec(f"benchmarks.{name}") for name in shown)
