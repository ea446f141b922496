"""Whether anything of the user's would notice if a job left out a step of Scrapy's."""

import logging

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

_SIGNALS = (
    *(signals.request_scheduled, signals.request_reached_downloader),
    *(signals.request_left_downloader, signals.response_downloaded, signals.response_received),
    signals.item_scraped,
)
_KNOWN_LISTENERS = ("webweft.crawlers.", "webweft.pipelines.", "scrapy.extensions.corestats")
_QUEUE_SETTINGS = (
    *("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN", "CONCURRENT_REQUESTS_PER_IP"),
    *("DOWNLOAD_DELAY", "DOWNLOAD_SLOTS", "DOWNLOADER", "ITEM_PROCESSOR", "LOG_FORMATTER"),
)


def watches_requests(settings: BaseSettings) -> bool:
    """Whether the user has added anything that could want to see, count or add a request."""
    has_limit = any(settings.getfloat(name) for name in settings if name.startswith("CLOSESPIDER_"))
    kinds = ("SPIDER_MIDDLEWARES", "DOWNLOADER_MIDDLEWARES", "EXTENSIONS")
    return has_limit or any(has_added(settings, kind) for kind in kinds)


def watches_engine(crawler: Crawler) -> bool:
    """Whether a pipeline, add-on, signal handler, setting or the log needs Scrapy's queues."""
    settings = crawler.settings
    listeners = (r for signal in _SIGNALS for r in liveReceivers(getAllReceivers(crawler, signal)))
    chosen = max(settings.getpriority(name) or 0 for name in _QUEUE_SETTINGS)
    return (
        has_added(settings, "ITEM_PIPELINES")
        or has_added(settings, "ADDONS")  # It may set anything, at the priority of our own.
        or not all(getattr(r, "__module__", "").startswith(_KNOWN_LISTENERS) for r in listeners)
        or chosen >= SETTINGS_PRIORITIES["project"]
        or is_logged(settings, logging.DEBUG)
    )


def has_added(settings: BaseSettings, kind: str) -> bool:
    added = (path for path, place in settings.getdict(kind).items() if place is not None)
    return not all(str(getattr(path, "__module__", path)).startswith("webweft.") for path in added)


def is_logged(settings: BaseSettings, level: int) -> bool:
    least = logging.NullHandler(settings["LOG_LEVEL"]).level  # It may be a name or a number.
    return settings.getbool("LOG_ENABLED") and least <= level
