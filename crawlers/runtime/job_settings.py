"""The settings that our spiders need in any project, and those of Scrapy's that they refuse."""

from collections.abc import Mapping
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from webweft.crawlers.addon import Addon, add_settings
from webweft.pipelines.errors import BadInput
from webweft.pipelines.output.feed_export import append_by_default

LAST = 10_000  # A pipeline's place, after any of the user's.
_EXPORTERS = "webweft.pipelines.output.exporters"

OUTPUT_SETTINGS = {
    "EXTENSIONS": {
        "scrapy.extensions.feedexport.FeedExporter": None,
        "webweft.pipelines.output.feed_export.CheckedFeedExporter": 10,
    },
    "FEED_EXPORTERS": {
        "csv": f"{_EXPORTERS}.CsvExporter",
        "json": f"{_EXPORTERS}.JsonExporter",
        **dict.fromkeys(("jsonl", "jsonlines", "jl"), f"{_EXPORTERS}.JsonLinesExporter"),
        "xml": f"{_EXPORTERS}.XmlExporter",
        "marshal": f"{_EXPORTERS}.MarshalExporter",
        "pickle": f"{_EXPORTERS}.PickleExporter",
        "parquet": f"{_EXPORTERS}.ParquetExporter",
        "xlsx": f"{_EXPORTERS}.XlsxExporter",
    },
    "FEED_EXPORT_ENCODING": "utf-8",
}
_DEFAULTS = {
    "EXTENSIONS": {"webweft.crawlers.runtime.lifecycle.RunLifecycle": -10},
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": None,
        "scrapy.downloadermiddlewares.uriuserinfo.UriUserInfoMiddleware": None,
        "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware": None,
    },
    # A job has its own limits, which give each URL an outcome, and trusts only what the user named.
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware": None,
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
        "webweft.crawlers.download.guard.TrustStartRequests": None,
    },
    "DOWNLOADER": "webweft.crawlers.runtime.scheduler.RetryingDownloader",
    "EVENT_LOOP_LAG_THRESHOLD": 0,  # Opening or auditing a large map takes seconds, by design.
    "CONCURRENT_ITEMS": 1,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    "LOG_FORMATTER": "webweft.crawlers.runtime.console.QuietLogFormatter",
}
_IN_A_CLUSTER = {
    "DOWNLOADER_MIDDLEWARES": {"webweft.crawlers.cluster.coordinator.ClusterMiddleware": 110}
}
_SLOWER = "use -a rate= to slow all members together"


def apply_job_settings(settings: BaseSettings, own: Mapping[str, Any], uses_redis: bool) -> None:
    """A user's own settings win, but for the two that a job cannot do without."""
    if settings.getdict("ITEM_PIPELINES"):
        first = {"webweft.pipelines.storing.FirstPipeline": -LAST}
        add_settings(settings, {"ITEM_PIPELINES": first}, "addon")
    own = {"SCHEDULER": "webweft.crawlers.runtime.scheduler.HostScheduler", **own}
    for more in (_IN_A_CLUSTER if uses_redis else {}, OUTPUT_SETTINGS, _DEFAULTS, own):
        add_settings(settings, more, SETTINGS_PRIORITIES["addon"] + 1)
    Addon().update_settings(settings)
    append_by_default(settings)
    # A callback may wait for a later response, so those in hand must not hold requests back.
    needed = {"SCHEDULER": own["SCHEDULER"], "RESPONSE_MAX_ACTIVE_SIZE": 0}
    settings.setdict(needed, "spider")
    if settings["SCHEDULER"] != own["SCHEDULER"]:
        raise BadInput(
            "SCHEDULER does not work with this job: it needs its own, so leave that unset"
        )


def refuse_unusable_settings(settings: BaseSettings, limit_hint: str, uses_redis: bool) -> None:
    advice = {
        "HTTPCACHE_ENABLED": "the store is the cache, and a later run asks only for what is new",
        "JOBDIR": "the store keeps a run's place, and -a resume=true finishes a site map",
        "DEPTH_PRIORITY": "the job chooses its own order, and a limit stops it sooner",
        "DEPTH_LIMIT": limit_hint,
        "DOWNLOAD_DELAY": uses_redis and _SLOWER,
        "AUTOTHROTTLE_ENABLED": uses_redis and _SLOWER,
    }
    for name, instead in advice.items():
        if instead and str(settings[name]).lower() not in ("none", "", "0", "0.0", "false"):
            raise BadInput(f"{name} does not work with this job: {instead}")
    if settings.getint("CLOSESPIDER_ERRORCOUNT") > 1:
        raise BadInput(
            "CLOSESPIDER_ERRORCOUNT can only be 1: an exception ends the run, which would otherwise"
            " have a hole in it. Catch it in your own code to carry on"
        )
