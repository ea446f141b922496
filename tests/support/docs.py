"""Reading the README and the pages under docs/."""

import re

from tests.support.cli import PROJECT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in PROJECT.glob("docs/*.md"))]


def text_of(page):
    return (PROJECT / page).read_text(encoding="utf-8")


def examples_in(page):
    """The lines of its code blocks, less their comments. A block of text is output."""
    text = re.sub(r"(?s)```text\n.*?```", "", text_of(page))
    blocks = re.findall(r"(?s:```\w*\n(.*?)```)|\n\n((?: {4}.*\n+)+)", text)
    code = "".join(map("".join, blocks)).replace("\\\n", " ")
    lines = (" ".join(re.sub(r"(^|\s)# .*", "", line).split()) for line in code.splitlines())
    return list(filter(None, lines))


def table_under(page, heading):
    """The cells of each row of a section's first table."""
    table = re.search(r"(?:\n\|.*)+", text_of(page).partition(f"# {heading}\n")[2])[0]
    return [line[2:-2].split(" | ") for line in table.strip().splitlines()[2:]]


def blocks_in(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text_of(page))
