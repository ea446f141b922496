"""Read a feed in any format. JSON Feed is parsed here, and RSS and Atom in `xml_feed.py`.

Run as a program, this is one of the poller's parser processes, and does one job after another.
"""

import faulthandler
import json
import os
import signal
from functools import partial
from typing import Any

import msgspec

from webweft.crawlers.parsing.feeds.dates import item_date
from webweft.crawlers.parsing.feeds.document import (
    Document,
    Item,
    Markup,
    NotAFeed,
    WebPage,
    byline,
    check_item_count,
    enclosures,
    longest_content,
    outgoing_links,
    plain_text,
    web_url,
    without_surrogates,
)
from webweft.crawlers.parsing.feeds.jobs import Answer, FeedJob, Job, PageJob, SitemapJob
from webweft.crawlers.parsing.feeds.xml_feed import read_xml_feed
from webweft.crawlers.parsing.markup import TooComplex, check_size
from webweft.crawlers.parsing.processes import serve_requests
from webweft.crawlers.parsing.urls import WEB


def read_feed(body: bytes, url: str, content_type: str = "") -> Document:
    """Read a feed, or raise `NotAFeed`. Servers mislabel feeds, so the body decides the format."""
    start = body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
    if not start:
        raise NotAFeed("empty")
    if start == b"{":
        return _read_json_feed(body, url)
    # Counted before parsing, which would take minutes.
    check_item_count(body.count(b"</item>") + body.count(b"</entry>"))
    try:
        check_size(body)
    except TooComplex as error:
        raise NotAFeed(f"past a limit: {error}") from None
    return read_xml_feed(body, url, content_type)


def _read_json_feed(body: bytes, url: str) -> Document:
    """Read JSON Feed 1 or 1.1: https://www.jsonfeed.org/version/1.1/"""
    try:
        feed = json.loads(body.decode("utf-8-sig", "replace"), strict=False, parse_int=str)
    except (ValueError, RecursionError):
        raise NotAFeed("broken JSON") from None
    if not isinstance(feed.get("items"), list) or not ("version" in feed or "title" in feed):
        raise NotAFeed("JSON, but not a JSON Feed")
    check_item_count(len(feed["items"]))
    items = [_json_item(item, feed, url) for item in feed["items"] if isinstance(item, dict)]
    site = web_url(url, _text(feed, "home_page_url"))
    return Document(plain_text(_text(feed, "title")).text, site, items)


def _json_item(item: dict[str, Any], feed: dict[str, Any], base: str) -> Item:
    guid = _text(item, "id")
    files = [
        (_text(file, "url"), _text(file, "mime_type"), _text(file, "size_in_bytes"))
        for file in _list(item, "attachments")
        if isinstance(file, dict)
    ]
    permalink = guid if guid.startswith(WEB) else ""
    candidates = [_text(item, "url"), permalink, *(href for href, _, _ in files)]
    link = next(filter(None, candidates), "")
    url = web_url(base, link)
    title = plain_text(_text(item, "title"))
    date = item_date((_text(item, key), None) for key in ("date_published", "date_modified"))

    html = Markup(_text(item, "content_html"))
    plain_summary = _text(item, "summary") or _text(item, "content_text")
    summary = plain_text(plain_summary) if plain_summary else html
    texts = [html] if html.text else [html, plain_text(_text(item, "content_text")), summary]
    content, _ = longest_content(texts)
    return Item(
        guid=guid,
        link=link,
        url=url,
        title=title.text,
        author=_author(item) or _author(feed),
        stamp=date.stamp,
        categories=[plain_text(tag).text for tag in _list(item, "tags") if isinstance(tag, str)],
        summary=summary.text,
        links=outgoing_links([_text(item, "external_url"), *html.hrefs], base, url),
        content=content,
        html=html.html,
        enclosures=enclosures(files, base),
        has_unusable_date=date.is_unusable,
    ).with_former(title.former_text, summary.former_text, date.former or date.stamp.published)


def _author(record: dict[str, Any]) -> str:
    people = _list(record, "authors") or _list(record, "author") or [record.get("author")]
    names = (_text(person, "name") if isinstance(person, dict) else person for person in people)
    return byline(name for name in names if isinstance(name, str))


def _text(record: dict[str, Any], key: str) -> str:
    """Return a field if it is text or a number."""
    value = record.get(key)
    if not value or not isinstance(value, str | float):
        return ""
    return without_surrogates(str(value).strip())


def _list(record: dict[str, Any], key: str) -> list[Any]:
    value = record.get(key)
    return value if isinstance(value, list) else []


def _handle_request(null_device: int, request: bytes) -> bytes:
    """Answer a request, which is a time limit and a job."""
    seconds, job = msgspec.msgpack.decode(request, type=tuple[float, Job])
    _set_time_limit(seconds, null_device)
    try:
        answer = _do(job)
    except NotAFeed as error:
        answer = Answer(cause=str(error), is_page=isinstance(error, WebPage))
    _set_time_limit(0, null_device)
    return msgspec.msgpack.encode(answer)


def _do(job: Job) -> Answer:
    """Do a job. Most lists have only feeds, so the other readers are imported when needed."""
    if isinstance(job, FeedJob):
        return Answer(document=read_feed(job.body, job.url, job.content_type))
    if isinstance(job, PageJob):
        from webweft.crawlers.parsing.feeds.web_pages import read_web_page

        return Answer(page=read_web_page(job))
    if isinstance(job, SitemapJob):
        from webweft.crawlers.parsing.feeds.sitemaps import read_new_urls

        return Answer(sitemap=read_new_urls(job))
    from webweft.crawlers.parsing.feeds.articles import read_article

    return Answer(article=read_article(job))


def _set_time_limit(seconds: float, null_device: int) -> None:
    """End this process after that time. 0 cancels it.

    It works even inside a regular expression, and even if the poller has been killed.
    """
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # The parent may have ignored it.
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # On Windows. It starts a thread each time.
        faulthandler.dump_traceback_later(seconds, exit=True, file=null_device)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve_requests(partial(_handle_request, os.open(os.devnull, os.O_WRONLY)))
