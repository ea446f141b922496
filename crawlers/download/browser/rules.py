"""Which of a page's requests are sent. A page may read, but not act or report a visit."""

import json
import re
import shlex
from base64 import b64decode
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from webweft.crawlers.download.credentials import Credentials
from webweft.crawlers.parsing.actions import action_of
from webweft.crawlers.parsing.urls import WEB, normalize, origin_of, path_of

# The parts of a GraphQL document: strings and comments, and the arguments of fields.
_IGNORED = re.compile(r'"""(?:\\"""|.)*?(?:"""|$)|"(?:\\.|[^"\\\n])*"?|#[^\r\n]*', re.DOTALL)
_ARGUMENTS = re.compile(r"\((?:[^()]|\([^()]*+\))*+\)")
# What is left of a document without those: names, aliases, directives, spreads and braces.
_SKELETON = re.compile(r"(?:[\s,{}\ufeff]|[_A-Za-z]\w*+|\.\.\.|[@:](?=\s*[_A-Za-z]))*+")
_DEFINITION = re.compile(r"(query|mutation|subscription|fragment)\b|$")

ABOUT_ALLOW_POST = "a path or URL that only reads data, so scripts may POST to it (may be repeated)"
CODE_TYPES = ("Script", "Stylesheet")
# "Other" includes workers and WebAssembly.
_DATA_TYPES = ("XHR", "Fetch", "EventSource", "Preflight", "Other")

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
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class PageRequest(NamedTuple):
    """A request that a page has made in the browser."""

    resource_type: str  # As Chromium names it, such as "XHR".
    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, event: dict[str, Any]) -> "PageRequest":
        """Read a Fetch.requestPaused event of the DevTools protocol."""
        request = event["request"]
        headers = {name.lower(): value for name, value in request["headers"].items()}
        body = b"".join(
            b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())
        )
        if headers.get("accept", "").startswith("image/"):  # A tab's icon too.
            resource_type = "Image"
        elif "sec-purpose" in headers:
            resource_type = "Prefetch"
        else:
            resource_type = event["resourceType"]
        return cls(resource_type, request["method"], request["url"], headers, body)

    @property
    def address(self) -> str:
        """The URL without its query, which may hold a token."""
        return self.url.partition("?")[0]

    @property
    def endpoint(self) -> str:
        """The URL and body without digits, so that the repeats of one poll compare equal."""
        varying = self.url.partition("?")[2] + self.body.decode(errors="replace")
        return f"{self.address}?{re.sub(r'[0-9]+', '', varying)}"

    @property
    def is_wanted(self) -> bool:
        """Whether it may be for the page's content, unlike an image or an analytics script."""
        if self.resource_type not in (*CODE_TYPES, *_DATA_TYPES) or not self.url.startswith(WEB):
            return False
        is_search_index = self.resource_type == "Script" and _IS_A_SEARCH_INDEX(self.url)
        return not (is_search_index or _IS_ANALYTICS(self.url))

    @property
    def is_event_stream(self) -> bool:
        return self.headers.get("accept") == "text/event-stream"

    @property
    def is_report(self) -> bool:
        """Whether it seems to report the visit to the site itself."""
        return self.method == "POST" and bool(_IS_A_REPORT(path_of(self.url)))


class RequestRules:
    """Decides which of the requests that a page wants are sent."""

    def __init__(self, credentials: Credentials, allowed_posts: Sequence[str]) -> None:
        self._credentials = credentials
        self._allowed_posts = [
            re.compile(".*".join(map(re.escape, endpoint.split("*")))) for endpoint in allowed_posts
        ]

    def is_own(self, url: str) -> bool:
        """Return whether a URL is the site's. Its API may have a host or a port of its own."""
        site = self._credentials.granted
        is_same_host = site is not None and origin_of(url).host == site.host
        return is_same_host or self._credentials.is_own_site(url)

    def refusal_reason(self, request: PageRequest) -> str | None:
        """Return why a request is not sent, or None if it may be."""
        if request.resource_type in CODE_TYPES or request.method == "OPTIONS":
            return None
        has_session = self._credentials.may_have_session() or "cookie" in request.headers
        if _would_write(request, has_session):
            return (
                f"its {request.method} to {request.address} was not sent: it would change something"
            )
        if request.method != "POST" or self._is_allowed_post(request):
            return None
        is_own = self.is_own(request.url)
        if is_own and not request.is_report and (not has_session or _is_graphql_query(request)):
            return None
        endpoint = path_of(request.address) if is_own else request.address
        return (
            f"its POST to {request.address} was not sent, since it may change something."
            f" If it only reads, add -a allow_post={shlex.quote(endpoint)}"
        )

    def _is_allowed_post(self, request: PageRequest) -> bool:
        spellings = [request.url, request.address]
        if self.is_own(request.url):
            spellings += list(map(path_of, spellings))
        return any(rule.fullmatch(text) for rule in self._allowed_posts for text in spellings)


def parse_endpoint(text: str) -> str:
    """Check a value of `allow_post`."""
    text = text.strip()
    if text.startswith(("/", "*")):
        return text
    if not text.lower().startswith(WEB):
        raise ValueError("give a path or a URL, such as /api/search or /api/reports/*")
    return normalize(text)


def _would_write(request: PageRequest, has_session: bool) -> bool:
    methods = {
        request.method,
        *(request.headers.get(name, "GET").upper() for name in _METHOD_OVERRIDES),
    }
    if not methods <= {"GET", "HEAD", "POST"}:
        return True
    payloads = request.body.decode(errors="replace"), urlsplit(request.url).query
    if any("mutation" in _graphql_operations(payload) for payload in payloads):
        return True
    # A page about signing out has its text in a file of that name.
    is_a_file = request.method == "GET" and request.address.endswith((".md", ".json", ".txt"))
    return not is_a_file and bool(action_of(request.url, signed_in=has_session))


def _is_graphql_query(request: PageRequest) -> bool:
    return _graphql_operations(request.body.decode(errors="replace")) == {"query"}


def _graphql_operations(payload: str) -> set[str]:
    """Return the kinds of operation in a request's body or query string.

    Anything else gives "unknown", and so does a persisted query that comes without its text.

    >>> _graphql_operations('{"query": "{ hats { name } }"}')
    {'query'}
    >>> _graphql_operations('{"query": "hats"}')
    {'unknown'}
    >>> sorted(_graphql_operations('[{"query": "query A { a }"}, {"query": "mutation { b }"}]'))
    ['mutation', 'query']
    """
    try:
        parsed = json.loads(payload)
    except (ValueError, RecursionError):  # A form, or the document alone.
        documents = parse_qs(payload).get("query", [payload])
    else:
        batch = parsed if isinstance(parsed, list) else [parsed]
        documents = [each.get("query", "") if isinstance(each, dict) else "" for each in batch]
    return {
        kind for document in documents for kind in _operations_of_document(document) or ["unknown"]
    }


def _operations_of_document(document: object) -> list[str]:
    """Return the kind of each operation, or nothing if it is not a GraphQL document."""
    if not isinstance(document, str):
        return []
    text = _ARGUMENTS.sub(" ", _IGNORED.sub(" ", document))
    if not _SKELETON.fullmatch(text):
        return []
    kinds = []
    depth = 0
    heading = ""  # The text before the next brace.
    for token in re.split(r"([{}])", text):
        if token == "{" and depth == 0:
            if not (definition := _DEFINITION.match(heading)):
                return []
            kinds.append(definition[1] or "query")
        depth += {"{": 1, "}": -1}.get(token, 0)
        heading = token.strip(", \t\r\n\ufeff")
    if depth or heading:
        return []
    return [kind for kind in kinds if kind != "fragment"]
