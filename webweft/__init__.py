"""webweft's public API. Each name is imported at its first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from webweft._analyses import match as match
    from webweft._analyses import spear as spear
    from webweft._crawls import check as check
    from webweft._crawls import collect_shares as collect_shares
    from webweft._crawls import map_site as map_site
    from webweft._crawls import poll_feeds as poll_feeds
    from webweft._crawls import race as race
    from webweft._crawls import send as send
    from webweft._store import Site as Site
    from webweft._store import Store as Store
    from webweft._store import diff as diff
    from webweft._store import open_store as open_store
    from webweft._store import report as report
    from webweft.crawlers.addon import Addon as Addon
    from webweft.crawlers.middlewares.canonical import CanonicalMiddleware as CanonicalMiddleware
    from webweft.crawlers.spiders.feeds import FeedsSpider as FeedsSpider
    from webweft.crawlers.spiders.shares import SharesSpider as SharesSpider
    from webweft.crawlers.spiders.sitemap import SitemapSpider as SitemapSpider
    from webweft.crawlers.spiders.wikirace import WikiraceSpider as WikiraceSpider
    from webweft.pipelines.errors import BadInput as BadInput
    from webweft.pipelines.errors import CannotFinish as CannotFinish
    from webweft.pipelines.errors import WebweftError as WebweftError
    from webweft.pipelines.items import Activity as Activity
    from webweft.pipelines.items import Entry as Entry
    from webweft.pipelines.items import Route as Route
    from webweft.pipelines.items import Visit as Visit

_MODULE_OF = {
    "match": "_analyses",
    "spear": "_analyses",
    "map_site": "_crawls",
    "race": "_crawls",
    "check": "_crawls",
    "poll_feeds": "_crawls",
    "collect_shares": "_crawls",
    "send": "_crawls",
    "diff": "_store",
    "report": "_store",
    "Site": "_store",
    "Store": "_store",
    "open_store": "_store",
    "BadInput": "pipelines.errors",
    "CannotFinish": "pipelines.errors",
    "WebweftError": "pipelines.errors",
    "Activity": "pipelines.items",
    "Entry": "pipelines.items",
    "Route": "pipelines.items",
    "Visit": "pipelines.items",
    "Addon": "crawlers.addon",
    "CanonicalMiddleware": "crawlers.middlewares.canonical",
    "FeedsSpider": "crawlers.spiders.feeds",
    "SharesSpider": "crawlers.spiders.shares",
    "SitemapSpider": "crawlers.spiders.sitemap",
    "WikiraceSpider": "crawlers.spiders.wikirace",
}

if not TYPE_CHECKING:  # A type checker would take any misspelled name for one of these.
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'webweft' has no attribute {name!r}")
        return getattr(import_module(f"webweft.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
