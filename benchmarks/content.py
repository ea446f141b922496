"""How well and how fast a page's own content is extracted, beside trafilatura and resiliparse.

python -m benchmarks.content [--no-peers] [--write FOLDER] [SITE ...]

The truth is each site's own content element, which no extractor is told. Templates are learned
from one sample of a site's pages and scored on another. The time to learn is divided among all of
the site's pages, as in an export. The held-out sites are read from the corpus's recordings, so run
`python -m benchmarks.corpus` on them first.
"""

import argparse
import json
import random
import re
import sqlite3
import time
import urllib.request
import zlib
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean

import trafilatura
import turbohtml
from markdown_it import MarkdownIt
from resiliparse.extract.html2text import extract_plain_text

from benchmarks.corpus.held_out import HELD_OUT as HELD_OUT_PROGRAMS
from benchmarks.corpus.site import Site, run
from benchmarks.corpus.sites import TUNING
from benchmarks.corpus.sites.docusaurus import Docusaurus
from benchmarks.corpus.sites.mediawiki import MediaWiki
from benchmarks.measure import SCRIPTS, print_header, print_row
from tests.support.manuals import MANUALS
from webweft.analysis.content import SAMPLE_SIZE, extract, learn_templates

SCORED = 60
MARKDOWN = MarkdownIt("commonmark").enable("table")
MARKDOWN.normalizeLinkText = str  # By default it decodes the text of an autolink.
MKDOCS = """
site_name: npm
theme: {name: material, font: false, features: [navigation.footer, navigation.path]}
copyright: Copyright npm, Inc.
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {linenums: true, pygments_lang_class: true}
  - pymdownx.superfences
"""


def npm_documents():
    """Return real Markdown by name: npm's manual, and those of the packages that come with it."""
    npm = Path(run("npm", "root", "--global").strip(), "npm")
    files = sorted([*npm.glob("docs/content/**/*.md"), *npm.glob("node_modules/**/docs/**/*.md")])
    return {re.sub(r"\W", "-", file.stem).capitalize(): file.read_text() for file in files}


class MkDocs(Site):
    name = "content-mkdocs"

    def build(self):
        (self.folder / "mkdocs.yml").write_text(MKDOCS)
        (self.folder / "docs").mkdir()
        for name, text in npm_documents().items():
            (self.folder / f"docs/{name}.md").write_text(text)
        run(SCRIPTS / "mkdocs", "build", cwd=self.folder)


class Wiki(MediaWiki):
    """A wiki with the same documents. Its pages are saved as it serves them."""

    name = "content-mediawiki"
    port = 18090

    def articles(self):
        articles = {}
        for name, text in npm_documents().items():
            html = MARKDOWN.render(re.sub(r"\A---.*?---", "", text, flags=re.DOTALL))
            html = re.sub(r"<h(\d)>(.*)</h\d>", lambda m: m[2].join(["=" * int(m[1])] * 2), html)
            html = re.sub(r'<a href="(http[^"]*)">(.*?)</a>', r"[\1 \2]", html)
            html = re.sub(r"<a [^>]*>(.*?)</a>", r"[[Npm|\1]]", html)
            html = re.sub(r"(?<=<pre>)<code[^>]*>|</code>(?=</pre>)|</?t(head|body)>", "", html)
            articles[name] = html + "\n[[Category:Manual]]"
        return articles

    def build(self):
        super().build()
        (self.folder / "saved").mkdir()
        with self.serve():
            for name in npm_documents():
                url = f"http://127.0.0.1:{self.program_port}/wiki/{name}"
                with urllib.request.urlopen(url) as response:
                    (self.folder / f"saved/{name}.html").write_bytes(response.read())


def files_in(folder):
    """Return a function that reads each page, by its URL."""
    return {
        f"https://site.test/{file.relative_to(folder)}": partial(file.read_text, errors="replace")
        for file in sorted(Path(folder).rglob("*.html"))
    }


def manual(name):
    return files_in(MANUALS[name][1])


def built(site, folder):
    with site.built():
        return files_in(site.folder / folder)


def recorded(name):
    """Return the real pages of one of the corpus's programs."""
    [site] = [site for site in (*TUNING, *HELD_OUT_PROGRAMS) if site.name == name]
    sql = "SELECT body FROM responses WHERE method = 'GET' AND target = ? AND status = 200"
    pages = {}
    with closing(sqlite3.connect(f"file:{site.folder}/recording.db?mode=ro", uri=True)) as db:
        for target, *_ in sorted(site.real_pages()):
            if row := db.execute(sql, [target]).fetchone():
                pages[site.origin + target] = zlib.decompress(row[0]).decode
    return pages


# Each site's pages, its content, and what is in that but is not the page's own.
TUNED = {
    "python": (partial(manual, "python"), "div.body", None),
    "jdk": (partial(manual, "jdk"), "main", None),
    "postgresql": (partial(manual, "postgresql"), "body", ".navheader, .navfooter"),
    "sqlite": (partial(manual, "sqlite"), "body", "body > .nosearch:first-child, .fancy_toc"),
    "mediawiki": (
        partial(built, Wiki(), "saved"),
        "h1, .mw-parser-output",
        ".mw-editsection, #toc",
    ),
    "docusaurus": (partial(built, Docusaurus(), "build"), ".markdown", None),
    "mkdocs": (partial(built, MkDocs(), "site"), "article", ".linenos"),
}
HELD_OUT = {
    "wordpress": (partial(recorded, "wordpress"), "main h1, .entry-content", None),
    "trac": (partial(recorded, "trac"), "#content", None),
    "oscar": (partial(recorded, "oscar"), "article.product_page", None),
    "fossil": (partial(recorded, "fossil"), "div.content", None),
}


def true_content(html, content, not_content):
    tree = turbohtml.parse(html).remove("script, style, noscript, template, svg, select, button")
    if not_content:
        tree.remove(not_content)
    for grid in tree.select("div.summary-table"):  # Javadoc's tables, which CSS lays out.
        cells = [cell.inner_html for cell in grid.select(":scope > div")]
        width = len(grid.select(":scope > .table-header"))
        rows = ["<td>".join(cells[n : n + width]) for n in range(0, len(cells), width or 1)]
        grid.set_inner_html(f"<table><tr><td>{'<tr><td>'.join(rows)}</table>")
    parts = tree.select(f":is({content}):not(:is({content}) *)")
    return turbohtml.Element("div", None, parts)


def words(text):
    return re.findall(r"\w+", (text or "").lower())


def words_in(element):
    """Return an element's words, with every cell, block and line apart from the next."""
    html = re.sub(r"<(?=/?(br|td|th|li|p|div|pre|dt|dd|h\d)\b)", " <", element.html)
    return words(turbohtml.parse_fragment(html, "template").text)


def f1(found, truth):
    found, truth = Counter(found), Counter(truth)
    return 2 * (found & truth).total() / (found.total() + truth.total())


def code_lines(element):
    text = turbohtml.parse_fragment(re.sub(r"<br\b[^>]*>", "\n", element.inner_html)).text
    lines = text.replace("\xa0", " ").expandtabs(4).split("\n")
    return "\n".join(line.rstrip() for line in lines if line.strip())


def broken_code(truth, written):
    """Return for each code block whether the Markdown lacks it, with its lines and indentation."""
    blocks = {code_lines(block) for block in written.select("pre")}
    cells = "\n".join(code_lines(cell) for cell in written.select("td:has(code)"))
    results = []
    for block in truth.select("pre"):
        if code := code_lines(block):
            results.append(code not in blocks and not (block.closest("td") and code in cells))
    return results


def broken_tables(truth, written):
    """Return for each table of data whether the Markdown lacks any row of it, cell by cell."""

    def rows_of(table):
        rows = [[" ".join(words_in(c)) for c in row.select("td, th")] for row in table.select("tr")]
        return [cells for row in rows if (cells := [cell for cell in row if cell])]

    def is_within(few, many):
        rest = iter(many)  # A row also has the cells that span it from above.
        return all(cell in rest for cell in few)

    tables = [rows_of(table) for table in written.select("table")]
    results = []
    for table in truth.select("table:not(:has(table))"):
        rows = rows_of(table)
        if len(rows) > 1 and max(map(len, rows)) > 1:
            alike = (other for other in tables if len(other) == len(rows))
            results.append(not any(all(map(is_within, rows, other)) for other in alike))
    return results


def timed(work, items):
    """Return the results, and the CPU milliseconds for each item."""
    start = time.process_time()
    results = [work(*item) for item in items]
    return results, 1000 * (time.process_time() - start) / len(items)


def text_and_markdown(url, html, templates):
    content = extract(url, html, templates)
    return content.text, content.markdown


PEERS = {
    "trafilatura": lambda url, html: trafilatura.extract(html),
    "resiliparse": lambda url, html: extract_plain_text(html, main_content=True),
}


def score(name, peers, folder):
    find_pages, *selectors = (TUNED | HELD_OUT)[name]
    readers = find_pages()
    urls = random.Random(1).sample(list(readers), len(readers))
    sample_size = min(SAMPLE_SIZE, len(urls) // 2)
    sample = [(url, readers[url]()) for url in urls[:sample_size]]
    pages, truths = [], []
    for url in urls[sample_size:]:
        html = readers[url]()
        if len(pages) < SCORED and words_in(truth := true_content(html, *selectors)):
            pages.append((url, html))
            truths.append(truth)
        if len(pages) == SCORED:
            break
    true_words = [words_in(truth) for truth in truths]

    [templates], learning = timed(learn_templates, [[sample]])
    results, spent = timed(partial(text_and_markdown, templates=templates), pages)
    scores = [f1(words(text), truth) for (text, _), truth in zip(results, true_words, strict=True)]
    code, tables, notes = [], [], {}
    for number, (_, markdown) in enumerate(results):
        written = turbohtml.parse(MARKDOWN.render(markdown))
        faults = broken_code(truths[number], written), broken_tables(truths[number], written)
        code += faults[0]
        tables += faults[1]
        if folder:
            (folder / f"{name}-{number}.md").write_text(markdown)
            notes[number] = [pages[number][0], round(scores[number], 3), *map(sum, faults)]
    if folder:
        (folder / f"{name}.json").write_text(json.dumps(notes))

    cells = [f"{fmean(scores):.3f}", f"{spent:.2f} + {learning / len(urls):.2f}"]
    cells += [f"{faults.count(False)} of {len(faults)}" for faults in (code, tables)]
    for peer in peers.values():
        texts, peer_spent = timed(peer, pages)
        cells += [f"{fmean(map(f1, map(words, texts), true_words)):.3f}", f"{peer_spent:.1f}"]
    print_row(name, f"{len(pages)} of {len(urls)}", *cells)
    return fmean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sites", nargs="*", help=f"of {', '.join(TUNED | HELD_OUT)}")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--write", type=Path, help="a folder for the Markdown and its scores")
    options = parser.parse_args()
    if unknown := set(options.sites) - set(TUNED | HELD_OUT):
        parser.error(f"no such site: {', '.join(sorted(unknown))}")
    if options.write:
        options.write.mkdir(parents=True, exist_ok=True)
    peers = {} if options.no_peers else PEERS
    columns = [f"{peer} {unit}" for peer in peers for unit in ("F1", "ms")]
    print_header("Site", "Pages", "F1", "ms + learning", "Code whole", "Tables whole", *columns)
    scores = [score(name, peers, options.write) for name in options.sites or TUNED]
    print(f"\nMean F1 {fmean(scores):.3f}, lowest {min(scores):.3f}")


if __name__ == "__main__":
    main()
