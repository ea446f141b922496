"""The add-on that gives any spider our manners, address guard, URL identity and MIME filter."""

import os
from collections.abc import Mapping
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.spider import DefaultSpider

from webweft import __version__
from webweft.pipelines.errors import BadInput

# No Accept-Language: a site should answer as it would a visitor with no preference.
REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}

FROM_THE_ENVIRONMENT = {
    "WEBWEFT_STORE": "webweft.db",
    "WEBWEFT_CONTACT": None,
    "WEBWEFT_AUTH": None,
    "WEBWEFT_HEADERS": None,
    "WEBWEFT_LOGIN": None,
    "WEBWEFT_COOKIES": None,
    "WEBWEFT_BROWSER": None,
    "WEBWEFT_MASTODON_TOKEN": None,
    "WEBWEFT_BLUESKY_HANDLE": None,
    "WEBWEFT_BLUESKY_PASSWORD": None,
    "WEBWEFT_X_TOKEN": None,
    "WEBWEFT_SMTP": None,
    "WEBWEFT_MAIL_FROM": None,
    "WEBWEFT_UNSUBSCRIBE": None,
    "WEBWEFT_WEBHOOK_SECRET": None,
    "WEBWEFT_SEND_TIMEOUT": "30s",
    "WEBWEFT_PRIVATE_HOSTS": None,
    "WEBWEFT_MAX_WAIT": "20m",  # Some quotas take 15 to renew.
    "WEBWEFT_LEASE": "10s",
    "WEBWEFT_REDIS_WAIT": "60s",
    "REDIS_URL": None,
}

_HANDLER = "webweft.crawlers.download.handler.HttpHandler"
_SCRAPYS, _OURS = "scrapy.downloadermiddlewares", "webweft.crawlers.middlewares"
_CANONICAL = f"{_OURS}.canonical.CanonicalMiddleware"
_SETTINGS: dict[str, Any] = {
    # Manners
    "USER_AGENT": f"webweft/{__version__}",
    "ROBOTSTXT_OBEY": True,
    "ROBOTSTXT_USER_AGENT": "webweft",
    "CONCURRENT_REQUESTS": 256,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 10_000,  # The pacing middleware sets each host's limits.
    # Safety
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "DOWNLOAD_MAXSIZE": 50_000_000,
    "DOWNLOAD_TIMEOUT": 30,
    "REDIRECT_MAX_TIMES": 20,
    "URLLENGTH_LIMIT": 8000,
    "DOWNLOAD_HANDLERS": {
        **dict.fromkeys(("http", "https"), _HANDLER),
        **dict.fromkeys(("data", "file", "ftp", "s3")),
    },
    # Components
    "REQUEST_FINGERPRINTER_CLASS": f"{_OURS}.canonical.IdentityFingerprinter",
    "DOWNLOADER_MIDDLEWARES": {
        f"{_SCRAPYS}.robotstxt.RobotsTxtMiddleware": None,
        f"{_OURS}.robots.RobotsMiddleware": 100,
        f"{_SCRAPYS}.retry.RetryMiddleware": None,
        f"{_OURS}.retry.RetryMiddleware": 550,
        f"{_OURS}.redirects.RedirectMiddleware": 610,
        f"{_OURS}.mime.MimeFilterMiddleware": 620,
        f"{_OURS}.masking.MaskingMiddleware": 630,
        f"{_OURS}.pacing.PacingMiddleware": 950,
        # These are the download handler's work.
        f"{_SCRAPYS}.cookies.CookiesMiddleware": None,
        f"{_SCRAPYS}.defaultheaders.DefaultHeadersMiddleware": None,
        f"{_SCRAPYS}.downloadtimeout.DownloadTimeoutMiddleware": None,
        f"{_SCRAPYS}.httpcompression.HttpCompressionMiddleware": None,
        f"{_SCRAPYS}.httpproxy.HttpProxyMiddleware": None,
        f"{_SCRAPYS}.useragent.UserAgentMiddleware": None,
    },
    "SPIDER_MIDDLEWARES": {"webweft.crawlers.download.guard.TrustStartRequests": 30},
    "EXTENSIONS": {
        "webweft.crawlers.download.guard.AddressGuard": -20,
        "webweft.crawlers.download.credentials.Credentials": -20,
    },
}


class Addon:
    """`ADDONS = {"webweft.Addon": 0}`. With REDIS_URL, the spider's queue is in Redis."""

    _is_nameless = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = cls()
        addon._is_nameless = crawler.spidercls is DefaultSpider
        return addon

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.setdict(from_environment(), "addon")

    def update_settings(self, settings: BaseSettings) -> None:
        self.update_pre_crawler_settings(settings)
        add_settings(settings, _SETTINGS, "addon")
        if not any(map(_is_canonical, settings.getdict("SPIDER_MIDDLEWARES"))):
            add_settings(settings, {"SPIDER_MIDDLEWARES": {_CANONICAL: 900}}, "addon")
        settings.set("DEFAULT_REQUEST_HEADERS", REQUEST_HEADERS, "addon")
        handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
        if not handlers["http"] == handlers["https"] == _HANDLER:
            raise BadInput("the address guard needs webweft's own DOWNLOAD_HANDLERS for http(s)")
        # `scrapy shell` and `fetch` make single requests, with a stand-in for a spider.
        if settings["REDIS_URL"] and not self._is_nameless:
            settings.set(
                "SCHEDULER", "webweft.crawlers.cluster.scheduler.LeasingScheduler", "addon"
            )


def _is_canonical(component: Any) -> bool:
    """A user's subclass of the canonical middleware takes the place of ours."""
    try:
        kind = load_object(component)
    except (ImportError, NameError, ValueError):
        return False  # Scrapy reports it.
    return isinstance(kind, type) and issubclass(kind, load_object(_CANONICAL))


def from_environment() -> dict[str, Any]:
    return {name: os.environ.get(name) or default for name, default in FROM_THE_ENVIRONMENT.items()}


def add_settings(settings: BaseSettings, values: Mapping[str, Any], priority: int | str) -> None:
    """A dictionary of components is added to the one that is there, whose entries win."""
    for name, value in values.items():
        if isinstance(value, dict):
            # Scrapy changes its own handlers at the project's priority, and a lower one would lose.
            least = max(settings.getpriority(name) or 0, SETTINGS_PRIORITIES["project"])
            settings.set(name, value | settings.getdict(name), least)
        else:
            settings.set(name, value, priority)
