"""Exports of what a site's pages say: as Markdown and text, whole or in sections."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from webweft.pipelines.errors import BadInput
from webweft.pipelines.exports import RUN_OPTION, Export, ExportRequest, is_row_id, table
from webweft.pipelines.output.exporters import EXPORTERS
from webweft.pipelines.output.files import FOLDER
from webweft.pipelines.wording import counted

if TYPE_CHECKING:
    from webweft.pipelines.texts import SiteTexts

CONTENT_COLUMNS = ("url", "title", "markdown", "text", "lang", "word_count")


def texts_of(request: ExportRequest) -> "SiteTexts":
    from webweft.pipelines.texts import SiteTexts  # The other exports need no HTML parser.

    return SiteTexts.of(request.store, request.run("sitemap"))


def _write_content(request: ExportRequest) -> None:
    texts = texts_of(request)
    if request.output.format != FOLDER:
        request.output.write_table(CONTENT_COLUMNS, _content_rows(texts))
        return
    from webweft.pipelines.texts.folder import INDEX, ListedPage, MarkdownFolder

    site, root = texts.site, request.output.path
    assert root
    folder = MarkdownFolder(root, site.origin + site.facts.get("folder", "/"))
    pages = (ListedPage(p.number, p.url, p.title, p.description) for p in texts.pages())
    count = folder.write(pages, lambda number: texts.content(site.rows[number]).markdown)
    request.say(f"Wrote {counted(count, 'page')} to {root}, with {root / INDEX} as their index.")


def _content_rows(texts: "SiteTexts") -> Iterator[tuple[Any, ...]]:
    for page in texts.pages():
        content = texts.content(page)
        text, word_count = content.text, content.word_count
        yield page.url, page.title, content.markdown, text, page.seo.lang, word_count


def _sections(request: ExportRequest) -> Iterator[tuple[Any, ...]]:
    from webweft.pipelines.texts.search import section_url

    limit = request.options.get("max_words")
    if limit is not None and not (is_row_id(limit) and int(limit)):
        raise BadInput(f"--max-words takes a whole number of 1 or more, not {limit!r}")
    texts = texts_of(request)
    return (
        (section_url(page, section), page.title, list(section.headings), section.markdown)
        for page in texts.pages()
        for section in texts.content(page).sections(int(limit) if limit else None)
    )


EXPORTS = {
    "content": Export(
        "each page's own text and Markdown; with -O FOLDER/, a file for each and llms.txt",
        _write_content,
        RUN_OPTION,
        (*EXPORTERS, FOLDER),
    ),
    "sections": table(
        "each page's Markdown, split at its headings",
        ("url", "title", "headings", "markdown"),
        _sections,
        {**RUN_OPTION, "max_words": "split a longer section between its blocks"},
    ),
}
