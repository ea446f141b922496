"""From a page's HTML to its content."""

from functools import cached_property

from turbohtml import Element

from webweft.analysis.content.cleaning import clean
from webweft.analysis.content.rendering import normalize, to_markdown, to_text
from webweft.analysis.content.sections import Section, split_sections
from webweft.analysis.content.selection import find_article, find_main, select_content
from webweft.analysis.content.templates import MIN_PAGES, Templates, remove_templates
from webweft.analysis.content.tree import HEADINGS, Page, count_words

_ARTICLE_WORDS = 60


class Content:
    """A page's own content. Each form of it is made when it is first asked for."""

    def __init__(self, root: Element, base_url: str, was_found: bool) -> None:
        self._root = root
        self._base_url = base_url
        self._was_found = was_found

    @cached_property
    def text(self) -> str:
        return to_text(self._root)

    @cached_property
    def markdown(self) -> str:
        return to_markdown(self._normalized)

    @property
    def headings(self) -> list[str]:
        return [heading.text for heading in self._root.select(HEADINGS)]

    @cached_property
    def word_count(self) -> int:
        return count_words(self.text)

    @cached_property
    def is_article(self) -> bool:
        """Whether there is prose to read, and not just links, a form or a short notice."""
        linked = sum(count_words(link.text) for link in self._root.select("a[href]"))
        return self._was_found and self.word_count - linked >= max(_ARTICLE_WORDS, linked)

    def sections(self, max_words: int | None = None) -> list[Section]:
        """Split the content at its headings, and then into parts of at most `max_words`.

        A part is longer only if it is one paragraph, table row or code block, with its heading.
        """
        if max_words is not None and max_words < 1:
            raise ValueError(f"max_words must be at least 1, not {max_words}")
        return split_sections(self._normalized, max_words)

    @cached_property
    def _normalized(self) -> Element:
        return normalize(self._root, self._base_url)


def extract(url: str, html: str, templates: Templates | None = None) -> Content:
    """Return a page's own content, by its site's templates if enough pages have shown them."""
    page = Page(url, html)
    article, was_found = None, True
    if templates and templates.pages >= MIN_PAGES:
        remove_templates(page.body, templates)
    elif not (templates and find_main(page.body)):
        # This keeps only prose, so it is the last resort for a site's page of prices or hours.
        article = find_article(page)
        was_found = article is not None
    root = select_content(page, article)
    clean(root)
    return Content(root, page.base_url, was_found)
