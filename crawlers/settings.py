"""The project's Scrapy settings. Those of our own can also come from the environment."""

import os

from scrapy.settings import default_settings

from webweft import __version__

WEBWEFT_STORE = os.environ.get("WEBWEFT_STORE") or "webweft.db"
WEBWEFT_CONTACT = os.environ.get("WEBWEFT_CONTACT")
WEBWEFT_AUTH = os.environ.get("WEBWEFT_AUTH")
WEBWEFT_HEADERS = os.environ.get("WEBWEFT_HEADERS")
WEBWEFT_MASTODON_TOKEN = os.environ.get("WEBWEFT_MASTODON_TOKEN")
WEBWEFT_BLUESKY_HANDLE = os.environ.get("WEBWEFT_BLUESKY_HANDLE")
WEBWEFT_BLUESKY_PASSWORD = os.environ.get("WEBWEFT_BLUESKY_PASSWORD")
WEBWEFT_X_TOKEN = os.environ.get("WEBWEFT_X_TOKEN")
WEBWEFT_PRIVATE_HOSTS = os.environ.get("WEBWEFT_PRIVATE_HOSTS")
WEBWEFT_MAX_WAIT = os.environ.get("WEBWEFT_MAX_WAIT") or "20m"  # Some quotas take 15 to renew.
WEBWEFT_LEASE = os.environ.get("WEBWEFT_LEASE") or "10s"
WEBWEFT_REDIS_WAIT = os.environ.get("WEBWEFT_REDIS_WAIT") or "60s"
REDIS_URL = os.environ.get("REDIS_URL")

BOT_NAME = "webweft"
SPIDER_MODULES = ["webweft.crawlers.spiders"]
COMMANDS_MODULE = "webweft.crawlers.cli.commands"
TWISTED_REACTOR_ENABLED = False

# Manners
USER_AGENT = f"webweft/{__version__}"
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = "webweft"
# The pacing middleware sets each host's limits, so Scrapy's own must stay out of its way.
CONCURRENT_REQUESTS = 256
CONCURRENT_REQUESTS_PER_DOMAIN = 10_000
# No Accept-Language: a site should answer as it would a visitor with no preference.
DEFAULT_REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}

# Safety
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
DOWNLOAD_VERIFY_CERTIFICATES = True
DOWNLOAD_MAXSIZE = 50_000_000
DOWNLOAD_TIMEOUT = 30
REDIRECT_MAX_TIMES = 20
URLLENGTH_LIMIT = 8000
DOWNLOAD_HANDLERS_BASE: dict[str, str] = {}  # No file:, data:, ftp: or s3:.
DOWNLOAD_HANDLERS = {
    "http": "webweft.crawlers.download.handler.HttpHandler",
    "https": "webweft.crawlers.download.handler.HttpHandler",
}

# Components. They are in the _BASE settings so that a user's own add to them, not replace them.
REQUEST_FINGERPRINTER_CLASS = "webweft.crawlers.middlewares.canonical.IdentityFingerprinter"
# Cookies, proxies, compression, timeouts and default headers are the download handler's work.
DOWNLOADER_MIDDLEWARES_BASE = {
    "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": 50,
    "webweft.crawlers.middlewares.robots.RobotsMiddleware": 100,
    "webweft.crawlers.middlewares.retry.RetryMiddleware": 550,
    "scrapy.downloadermiddlewares.redirect.RedirectMiddleware": 600,
    "webweft.crawlers.middlewares.canonical.CanonicalUrlMiddleware": 610,
    "webweft.crawlers.middlewares.mime.MimeFilterMiddleware": 620,
    "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware": 900,
    "webweft.crawlers.middlewares.pacing.PacingMiddleware": 950,
}
SPIDER_MIDDLEWARES_BASE = {
    **default_settings.SPIDER_MIDDLEWARES_BASE,
    "webweft.crawlers.download.guard.TrustStartRequests": 30,
}
EXTENSIONS_BASE = {
    "scrapy.extensions.corestats.CoreStats": 0,
    "scrapy.extensions.logcount.LogCount": 0,
    "scrapy.extensions.logstats.LogStats": 0,
    "scrapy.extensions.memusage.MemoryUsage": 0,
    "scrapy.extensions.closespider.CloseSpider": 0,
    "webweft.crawlers.download.guard.AddressGuard": 0,
    "webweft.crawlers.download.credentials.Credentials": 0,
    "webweft.pipelines.output.feed_export.CheckedFeedExporter": 0,
}

# Breadth first
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
CONCURRENT_ITEMS = 1
WARN_ON_GENERATOR_RETURN_VALUE = False

# Output
FEED_EXPORTERS_BASE = {
    "csv": "webweft.pipelines.output.exporters.CsvExporter",
    "json": "webweft.pipelines.output.exporters.JsonExporter",
    "jsonl": "webweft.pipelines.output.exporters.JsonLinesExporter",
    "jsonlines": "webweft.pipelines.output.exporters.JsonLinesExporter",
    "jl": "webweft.pipelines.output.exporters.JsonLinesExporter",
    "xml": "webweft.pipelines.output.exporters.XmlExporter",
    "marshal": "webweft.pipelines.output.exporters.MarshalExporter",
    "pickle": "webweft.pipelines.output.exporters.PickleExporter",
}
FEED_EXPORT_ENCODING = "utf-8"
LOG_LEVEL = "WARNING"
LOG_FORMATTER = "webweft.crawlers.runtime.console.QuietLogFormatter"
LOG_VERSIONS: list[str] = []
