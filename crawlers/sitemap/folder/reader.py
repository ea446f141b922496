"""Read and parse a folder's pages, on several cores if there are enough pages to gain by it.

Run as a program, this is one of those parser processes, and reads one batch after another.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress

import msgspec

from webweft.crawlers.parsing.headers import PlainHeaders
from webweft.crawlers.parsing.html import read_html
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.pages import content_of, html_of
from webweft.crawlers.parsing.processes import (
    CannotStart,
    ProcessPool,
    serve_requests,
    usable_cores,
)
from webweft.crawlers.sitemap.folder.host import (
    MARKDOWN,
    PAGE_TYPES,
    Folder,
    NotRead,
    is_markdown,
    page_type,
    read_file,
)
from webweft.pipelines.items import LIMIT, Outcome, Visit

_Batch = tuple[list[tuple[bytes, str]], int, bool]  # Files and URLs, the size limit, `keeps_html`.
_HEADERS = {
    kind: PlainHeaders({b"Content-Type": [kind.encode()]})
    for kind in (*PAGE_TYPES.values(), MARKDOWN)
}

BATCH_BYTES = 2_000_000
BYTES_PER_PROCESS = 15_000_000  # For less, a process is not worth the time it takes to start.
MAX_PROCESSES = 4  # More would wait for the store.


async def read_pages(
    folder: Folder, urls: dict[str, str], max_bytes: int, keeps_html: bool = False
) -> AsyncGenerator[list[Visit], None]:
    """Yield the pages' visits in order, in batches. `urls` maps each file's path to its URL."""
    batches = [(files, max_bytes, keeps_html) for files in _batches(folder, urls)]
    size = sum(folder.sizes[path] for path in urls)
    count = min(usable_cores(), MAX_PROCESSES, size // BYTES_PER_PROCESS)
    if count < 2:
        for batch in batches:
            yield _read_batch(batch)
        return
    pool = ProcessPool(__name__, count)
    decoder = msgspec.msgpack.Decoder(list[Visit])
    pending: deque[asyncio.Task[bytes | None]] = deque()
    unsent = iter(batches)
    try:
        for batch in batches:
            while len(pending) < 4 * count and (later := next(unsent, None)):
                pending.append(asyncio.create_task(pool.ask(msgspec.msgpack.encode(later))))
            result = None
            with suppress(CannotStart):
                result = await pending.popleft()
            await asyncio.sleep(0)  # The process gets its next batch before this one is stored.
            # If a process has failed, the same fault shows here with its cause.
            yield _read_batch(batch) if result is None else decoder.decode(result)
    finally:
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        await pool.close()


def read_page_file(file: str, url: str, max_bytes: int, keeps_html: bool = False) -> Visit:
    """Read and parse one page. If that fails, the visit has no content and says why."""
    kind = MARKDOWN if is_markdown(file) else page_type(file) or ""
    visit = Visit(url, Outcome.SKIPPED, status=200, content_type=kind)
    try:
        body = read_file(file, max_bytes)
        if kind == MARKDOWN:  # Its parser is slow to import, and a build does not need it.
            from webweft.crawlers.parsing.markdown import read_markdown

            document = read_markdown(body, url)
        else:
            document = read_html(body, url, _HEADERS[kind])
        html = html_of(document.tree) if keeps_html else None
        visit.title, visit.content = content_of(document, _HEADERS[kind])
        visit.content.html = html
        visit.outcome, visit.size_bytes = Outcome.PAGE, len(body)
    except TooComplex as error:
        visit.detail = f"{LIMIT}{error}"
    except NotRead as error:
        visit.detail = str(error)
        if not visit.detail.startswith(LIMIT):
            return Visit(url, Outcome.UNREACHABLE, visit.detail)
    return visit


def _read_batch(batch: _Batch) -> list[Visit]:
    files, max_bytes, keeps_html = batch
    return [read_page_file(os.fsdecode(file), url, max_bytes, keeps_html) for file, url in files]


def _handle_request(request: bytes) -> bytes:
    return msgspec.msgpack.encode(_read_batch(msgspec.msgpack.decode(request, type=_Batch)))


def _batches(folder: Folder, urls: dict[str, str]) -> Iterator[list[tuple[bytes, str]]]:
    files, size = [], 0
    for path, url in urls.items():
        files.append((os.fsencode(f"{folder.root}{os.sep}{path}"), url))
        size += folder.sizes[path]
        if size >= BATCH_BYTES:
            yield files
            files, size = [], 0
    if files:
        yield files


if __name__ == "__main__":
    serve_requests(_handle_request)
