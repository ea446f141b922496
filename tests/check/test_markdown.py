"""`check` on Markdown: links resolve as on GitHub, and findings have the file's own lines."""

import os
import random
import re
import subprocess

import pytest
import yaml

from tests.support.cli import PROJECT, SCRIPTS
from webweft.crawlers.parsing.markdown import read_markdown, written_links

HEADINGS = """\
---
title: "[no link](gone-front.md)"
---
# Use `it`, *now*!
## Again
## Again
## Again 1
## 🎉 Größe & 中文
## :tada: [Linked](#again) ![badge](../logo.png)
<h2 align="center">In HTML</h2>

Underlined
---
<a name="Named"></a> <span id="spanned"></span>

```
# Not a heading
```
"""
SOUND = """\
[a](guide.md#use-it-now) [b](guide.md#again-1) [c](guide.md#again-1-1) [d](guide.md#-größe--中文)
[e](guide.md#tada-linked-) [f](guide.md#in-html) [g](guide.md#Underlined) [h](guide.md#named)
[i](guide.md#user-content-spanned) [j](../README.md#install) [k](/README.md#readme) [l](..#install)
[m](../src) [n](../src/) [o](../src/a.py#L1-L2) ![p](/logo.png?raw=true) [q](guide.md?plain=1#L3)
[r](<a b.md>) [s](a%20b.md) [t](#) [u](../../../issues/1) [v](../src/page.html#any) note[^1]
`[no](gone-code.md)` \\[no](gone-escaped.md) <!-- [no](gone-comment.md) -->

    [no](gone-indented.md)

~~~html
<a href="gone-fenced.md">
~~~

[^1]: A note.

[unused]: gone-unused.md
"""
FAULTY = """\
A `span
of code` and <textarea> and [one](gone-2.md),
[a long
text](gone-4.md) <img alt=""
src="gone-5.png"> [by name][name] note[^n]

| Table |
| --- |
| [![badge](gone-9.svg)](guide.md#gone-9) |

> [!NOTE]
> - [ ] [task](gone-12.md)
>   [case](Guide.md) [bare](guide) [out](../../gone-13.md)

<p align="center">
  <a href="../README.md#gone-16">up</a>
</p>

[name]: gone-19.md
[^n]: [noted](#gone-20) [code](guide.md#not-a-heading)
"""


@pytest.fixture
def write(tmp_path):
    def write_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    write_files({".git/HEAD": ""})
    return write_files


def places(result):
    return re.findall(r"(?m)^(.*?):(\d+): \w+: (\S+)", result.out)


@pytest.mark.parametrize(
    "saved",
    [FAULTY.encode(), FAULTY.replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "utf16"],
)
def test_each_fault_is_at_its_line_and_nothing_else_is_one(cli, write, saved):
    write({"docs/guide.md": HEADINGS, "docs/sound.md": SOUND, "docs/faulty.md": saved})
    write({"README.md": "\ufeff# Install\n[not named](gone-unnamed.md)", "docs/a b.md": ""})
    write({"logo.png": "", "src/a.py": "", "src/page.html": "", "sitemap.xml": "<urlset><url>"})
    (cli.folder / "dangling").symlink_to("nowhere")
    result = cli("check", "docs/")
    expected = {
        "/docs/gone-2.md": 2,
        "/docs/gone-4.md": 4,
        "/docs/gone-5.png": 5,
        "/docs/gone-9.svg": 9,
        "/docs/guide.md#gone-9": 9,
        "/docs/gone-12.md": 12,
        "/docs/Guide.md": 13,
        "/docs/guide": 13,
        "/..%2Fgone-13.md": 13,
        "/README.md#gone-16": 16,
        "/docs/gone-19.md": 19,
        "/docs/faulty.md#gone-20": 20,
        "/docs/guide.md#not-a-heading": 20,
    }
    assert set(places(result)) == {("docs/faulty.md", str(n), url) for url, n in expected.items()}
    assert "Did you mean /docs/guide.md?" in result.out
    assert cli("check", "docs/sound.md", "docs/guide.md").status == 0
    pages = [row for row in cli.export("pages") if row["outcome"] == "page"]
    assert {row["content_type"] for row in pages} == {"text/markdown"}


def test_a_repository_is_markdown_unless_it_has_html_of_its_own(cli, write):
    others = ("node_modules/a", ".venv/a", "site/index", "docs/out/a")
    write({f"{name}.{suffix}": "[a](gone)" for name in others for suffix in ("html", "md")})
    write({".gitignore": "/site\n!\n", "docs/.gitignore": "out/", ".github/HELP.md": "[a](b.md)"})
    write({"README.md": "# Hats", "docs/a.md": "", "site/b.html": "", "notes.txt": ""})
    result = cli("check", ".")
    assert places(result) == [(".github/HELP.md", "1", "/.github/b.md")]
    assert "Checking 3 Markdown files" in result.err
    assert cli("check", "README.md", "site").is_one_line_error(2, "site is a build")
    assert cli("check", "README.md", "notes.txt").is_one_line_error(2, "notes.txt is not")
    assert cli("check", "README.md", "gone.md").is_one_line_error(2, "gone.md does not exist")
    write({"docs/theme.html": "<p>Theme"})
    assert "--markdown checks its Markdown instead" in cli("check", "docs").err
    assert "Checking 1 Markdown file " in cli("check", "docs", "--markdown").err


def test_links_are_found_at_their_lines_in_any_nesting():
    chance = random.Random(0)
    links = ("[a](N)", "![a](N)", "<a href='N'>a</a>", "**[a](<N> 'b')**", "https://a.test/N")
    starts = ("", "", "> ", "- ", "  - ", "1. ", "> - ", "## ", "text `code` ")
    for _ in range(100):
        lines = [
            chance.choice(starts) + chance.choice(links).replace("N", f"to{n}.md")
            if chance.random() < 0.7
            else ""
            for n in range(1, 20)
        ]
        body = "\n".join(lines).encode()
        found = [(n, text) for n, text, _ in written_links(body) if text != "</a>"]
        assert all(f"to{n}.md" in text for n, text in found), lines
        assert len(found) == len(read_markdown(body, "http://a.test/").tree.select("[href], [src]"))


def test_the_github_job_of_the_docs_annotates_markdown_and_a_build(cli, write):
    job = re.search(r"(?s)```yaml\n(.*?)```", (PROJECT / "docs/check.md").read_text())[1]
    checkout, *steps = yaml.safe_load(job)["jobs"]["links"]["steps"]
    install, *commands = (step["run"] for step in steps if "run" in step)
    assert checkout["with"]["submodules"] is True
    assert "./.webweft" in install.split()
    write({"mkdocs.yml": "site_name: Hats", "README.md": "", "docs/index.md": "Hats\n[a](gone.md)"})
    env = cli.env | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    results = [
        subprocess.run(["bash", "-ec", each], cwd=cli.folder, env=env, capture_output=True)
        for each in commands
    ]
    assert [result.returncode for result in results] == [1, 0, 1]
    assert results[0].stdout.startswith(b"::error file=docs/index.md,line=2,")
    assert b"::error file=site/index.html," in results[2].stdout
