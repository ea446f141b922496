"""The arguments of `crawl shares`, and the sources that they name."""

from dataclasses import dataclass

from scrapy.crawler import Crawler

from webweft.crawlers.parsing.urls import WEB, normalize
from webweft.crawlers.runtime.arguments import argument, duration, whole_number
from webweft.crawlers.shares.expansion import Expand
from webweft.crawlers.shares.sources.bluesky import Bluesky
from webweft.crawlers.shares.sources.json_api import JsonApi
from webweft.crawlers.shares.sources.mastodon import Mastodon
from webweft.crawlers.shares.sources.posts import PostSource
from webweft.crawlers.shares.sources.stored_entries import EVERY_ENTRY, StoredEntries
from webweft.crawlers.shares.sources.x import X
from webweft.pipelines.errors import BadInput
from webweft.pipelines.store.shares import topic_name
from webweft.pipelines.wording import suggestion

DEFAULT_MAX_POSTS = 2000
SERVICES: dict[str, type[Mastodon | Bluesky | X]] = {
    service.name: service for service in (Mastodon, Bluesky, X)
}
SOURCES = (*SERVICES, StoredEntries.name)


def _topic(text: str) -> str:
    topic = topic_name(text)
    if not topic or "|" in topic or not topic.replace("\u200c", "").isprintable():
        raise ValueError(f"{text!r} is not a tag such as python")
    return topic


def _sources(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in SOURCES:
            raise ValueError(f"there is no source {name!r}{suggestion(name, SOURCES)}")
    return names


def _api(text: str) -> tuple[str | None, str]:
    """Parse `URL` or `SOURCE=URL` into the source, if one is named, and the base URL.

    >>> _api("Fosstodon.org/"), _api("x=http://localhost:8000/mock")
    ((None, 'https://fosstodon.org'), ('x', 'http://localhost:8000/mock'))
    """
    name, _, rest = text.strip().partition("=")
    source, address = (name, rest) if name in SERVICES else (None, text.strip())
    # The message quotes nothing, since a password or token may have been put in.
    mistake = ValueError("give a base URL such as https://mastodon.social, with no login or query")
    try:
        url = normalize(address if "://" in address else f"https://{address}")
    except ValueError:
        raise mistake from None
    if not url.startswith(WEB) or any(char in url for char in "@?#="):
        raise mistake
    return source, url.rstrip("/")


def _expand(text: str) -> Expand:
    if text not in list(Expand):
        raise ValueError(f"{text!r} is not a valid choice{suggestion(text, map(str, Expand))}")
    return Expand(text)


@dataclass(frozen=True)
class Options:
    topic: str = argument(_topic, "a hashtag; for the source feeds, a label or * for every entry")
    source: tuple[list[str], ...] = argument(
        _sources, "any of mastodon (the default), bluesky, x and feeds, joined by commas", ()
    )
    api: tuple[tuple[str | None, str], ...] = argument(
        _api, "the service's base URL; with several services, SOURCE=URL (may be repeated)", ()
    )
    max_posts: int | None = argument(
        whole_number(1), "the most posts from each service in a cycle (2,000; x requires it)", None
    )
    every: float | None = argument(
        duration, "collect again at this interval, such as 15m or 1h", None
    )
    expand: Expand = argument(
        _expand, "which links' redirects to follow: short (the default), all or none", Expand.SHORT
    )

    @property
    def source_names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.source for name in names)) or ["mastodon"]

    def services(self, crawler: Crawler) -> list[PostSource]:
        """Return the sources that are on the network. Raises `BadInput` if one cannot work."""
        names = [name for name in self.source_names if name in SERVICES]
        if names and self.topic == EVERY_ENTRY:
            raise BadInput(f"the topic {EVERY_ENTRY} is only for -a source=feeds")
        bases: dict[str, str] = {}
        for name, base in self.api:
            # A guess could send one service's token to another's server.
            if name is None and len(names) > 1:
                raise BadInput(f"say which source each -a api is for: -a api={names[0]}=URL")
            name = name or next(iter(names), StoredEntries.name)
            if name not in names:
                raise BadInput(f"-a api is for {name}, which is not a service in -a source")
            if name in bases:
                raise BadInput(f"-a api is given twice for {name}")
            bases[name] = base
        return [
            service(
                JsonApi(crawler, bases.get(name, service.default_api)), self.topic, self.max_posts
            )
            for name, service in SERVICES.items()
            if name in names
        ]
