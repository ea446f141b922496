"""A page's own content, without the site's template, as Markdown, text and sections.

`learn_templates` finds the blocks that a site puts around its content, and `extract` removes them
from any page of that site:

>>> def page(name):
...     return f"<div id=menu><a href=/>Home</a></div><h1>{name}</h1><p>Read about {name}.</p>"
>>> names = ["warp", "weft", "looms", "dyes", "wool"]
>>> templates = learn_templates((f"https://a.test/{name}", page(name)) for name in names)
>>> content = extract("https://a.test/silk", page("silk"), templates)
>>> content.markdown
'# silk\\n\\nRead about silk.'
>>> [(section.headings, section.text) for section in content.sections()]
[(('silk',), 'silk\\n\\nRead about silk.')]

Learn from up to `SAMPLE_SIZE` pages. Take them from each of the site's URL patterns in turn, since
a template is learned only if three different pages of the sample have it. `Templates` is a msgspec
struct, so it can be stored as JSON.

Without templates, or with those of fewer than `MIN_PAGES` different pages and no `main` element,
trafilatura chooses the content, at ten times the cost or more. `Content.is_article` says whether
there was an article.
"""

from webweft.analysis.content.extraction import Content, extract
from webweft.analysis.content.sections import Section
from webweft.analysis.content.templates import MIN_PAGES, SAMPLE_SIZE, Templates, learn_templates

__all__ = [
    "MIN_PAGES",
    "SAMPLE_SIZE",
    "Content",
    "Section",
    "Templates",
    "extract",
    "learn_templates",
]
