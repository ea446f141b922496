"""Read a sitemap as a feed, whose items are the URLs that have not been seen before."""

import heapq
from array import array
from hashlib import blake2b

from webweft.analysis.polling.policy import Stamp
from webweft.crawlers.parsing.feeds.dates import read_date
from webweft.crawlers.parsing.feeds.document import Item, NotAFeed, one_line, web_url
from webweft.crawlers.parsing.feeds.jobs import MAX_NEW_URLS, SitemapJob, SitemapReading
from webweft.crawlers.parsing.markup import TooComplex
from webweft.crawlers.parsing.xml_sitemaps import SitemapEntry, read_sitemap


def read_new_urls(job: SitemapJob) -> SitemapReading:
    """Return an index's sitemaps, or a sitemap's new URLs. Raises `NotAFeed`."""
    try:
        listing = read_sitemap(job.body, job.url, job.max_bytes, as_written=True)
    except TooComplex as error:
        raise NotAFeed(f"past a limit: {error}") from None
    if listing is None:
        raise NotAFeed("not a feed or a sitemap")
    if listing.fault and listing.fault.startswith("it breaks off"):  # The rest would seem new.
        raise NotAFeed("a sitemap that breaks off")
    if listing.is_index:
        urls = ((web_url(job.url, entry.url), entry.lastmod) for entry in listing.entries)
        return SitemapReading([(url, lastmod or "") for url, lastmod in urls if url])
    entries = {_hash(entry.url): entry for entry in listing.entries if entry.url}
    known = set(array("q", job.known))
    new = {key: entry for key, entry in entries.items() if key not in known}
    # W3C dates sort as text. Without them, the last URL is most likely the newest.
    newest = heapq.nlargest(MAX_NEW_URLS, reversed(new.values()), key=_date_of)
    return SitemapReading(
        count=len(entries),
        new_hashes=array("q", new).tobytes(),
        new_items=[item for entry in newest if (item := _item(entry, job.url))],
        is_news=any(entry.published for entry in newest),
    )


def _date_of(entry: SitemapEntry) -> str:
    return entry.published or entry.lastmod or ""


def _item(entry: SitemapEntry, base: str) -> Item | None:
    if not (url := web_url(base, entry.url)):
        return None
    stamp = read_date(date) if (date := _date_of(entry)) else Stamp()
    return Item(url, url, url, one_line(entry.title or ""), "", stamp, [], "", [])


def _hash(url: str) -> int:
    name = url.removeprefix("https:").removeprefix("http:").removesuffix("/")
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)
