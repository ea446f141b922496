"""Which of a page's requests are made for it. It may read, but not act or report a visit."""

import re

from webweft.crawlers.parsing.actions import action_of
from webweft.crawlers.parsing.urls import WEB, path_of

CODE = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight", "Other")  # The last has workers and WebAssembly.

_ANALYTICS_HOSTS = """
    google-analytics.com analytics.google.com googletagmanager.com doubleclick.net
    googlesyndication.com googleadservices.com connect.facebook.net plausible.io matomo.cloud
    segment.com segment.io mixpanel.com mxpnl.com amplitude.com hotjar.com hotjar.io posthog.com
    clarity.ms bat.bing.com cloudflareinsights.com usefathom.com simpleanalyticscdn.com umami.is
    goatcounter.com gc.zgo.at heapanalytics.com fullstory.com sentry.io sentry-cdn.com nr-data.net
    newrelic.com datadoghq.com browser-intake-datadoghq.com logrocket.io mc.yandex.ru hm.baidu.com
    stats.wp.com hs-analytics.net hs-scripts.com snap.licdn.com analytics.tiktok.com omtrdc.net
    scorecardresearch.com quantserve.com chartbeat.com vercel-insights.com statcounter.com
"""
_IS_ANALYTICS = re.compile(
    rf"https?://(?:[^/]*\.)?(?:{'|'.join(map(re.escape, _ANALYTICS_HOSTS.split()))})[:/]"
    # The same services on a site's own host.
    r"|.*/(?:(?:matomo|piwik)\.(?:js|php)|g(?:tag/js|tm\.js)|(?:[gjr]/)?collect(?:\?|$)"
    r"|_vercel/(?:speed-)?insights/|cdn-cgi/(?:rum|zaraz))"
).match
_IS_A_REPORT = re.compile(
    r"(?i)/(?:analytics|beacon|hits?|ingest|logs?|metrics|page-?views?|rum|telemetry|track(?:ing)?"
    r"|api/(?:event|send))(?:[/?.]|$)"
).search
# Megabytes that matter only once something is typed.
_IS_A_SEARCH_INDEX = re.compile(r"(?i)[/-]search[-_]?index\.js(?:\?|$)").search
_IS_A_MUTATION = re.compile(rb'"query"\s*:\s*"(?:\s|\\[nt])*mutation\b').search


def is_allowed(kind: str, method: str, url: str, body: bytes, is_own_site: bool) -> bool:
    """`kind` is Chromium's type of resource.

    >>> [is_allowed("Fetch", method, "http://a.test/api", b"", True) for method in ("POST", "PUT")]
    [True, False]
    >>> is_allowed("Script", "GET", "https://www.googletagmanager.com/gtag/js", b"", False)
    False
    """
    if kind not in (*CODE, *_DATA) or not url.startswith(WEB) or _IS_ANALYTICS(url):
        return False
    if kind == "Script" and _IS_A_SEARCH_INDEX(url):
        return False
    if kind in CODE or method == "OPTIONS":
        return True
    # A page about signing out has its text in a file of that name.
    is_a_file = method == "GET" and url.partition("?")[0].endswith((".md", ".json", ".txt"))
    if not is_a_file and action_of(url, signed_in=True):
        return False
    if method == "POST":
        return is_own_site and not (_IS_A_REPORT(path_of(url)) or _IS_A_MUTATION(body))
    return method in ("GET", "HEAD")
