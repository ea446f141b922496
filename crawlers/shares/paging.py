"""Reading what a source has that is new, and keeping track of what is left."""

from collections.abc import AsyncIterator
from dataclasses import replace

from webweft.crawlers.shares.sources.posts import Page, PostSource
from webweft.pipelines.store.shares import Bookmark, Span


async def unread_pages(
    source: PostSource, bookmark: Bookmark, max_posts: int
) -> AsyncIterator[tuple[Page, Bookmark]]:
    """Each page, with the bookmark to keep once that page is stored.

    Sources give their newest posts first, so a cycle that stops early leaves a gap above the
    older ones. Gaps are read after the new posts. The gap that is open to the past is read only
    until `max_posts` have been read in all, so a later cycle does not dig further by itself.
    """
    left = max_posts
    for span in [Span(bookmark.newest, None), *bookmark.gaps]:
        is_history = span.after is None and span.before is not None
        most = min(left, max_posts - bookmark.posts_read) if is_history else left
        if most <= 0:
            return
        rest = span
        async for page in source.pages(span, most):
            bookmark, rest = _moved(bookmark, rest, page)
            left -= page.size
            yield page, bookmark


def _moved(bookmark: Bookmark, span: Span, page: Page) -> tuple[Bookmark, Span]:
    """The bookmark after a page from the top of a span, and what is left of the span."""
    newest, gaps, rest = bookmark.newest, list(bookmark.gaps), span
    if page.marks:
        rest = Span(span.after, page.marks[-1])
        if span.before is None:
            newest = page.marks[0]
            gaps.insert(0, span)
    if span in gaps:
        at = gaps.index(span)
        gaps[at : at + 1] = [] if page.is_last else [rest]
    read, lost = bookmark.posts_read + page.size, bookmark.has_lost or page.has_lost
    return replace(bookmark, newest=newest, gaps=gaps, posts_read=read, has_lost=lost), rest
