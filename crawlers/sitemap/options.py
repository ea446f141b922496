"""The arguments of `crawl sitemap`."""

import re
from dataclasses import dataclass

from webweft.crawlers.download.browser.rules import ABOUT_ALLOW_POST, parse_endpoint
from webweft.crawlers.parsing.scope import Domain, parse_domain
from webweft.crawlers.runtime.arguments import (
    argument,
    duration,
    flag,
    one_of,
    pattern,
    positive_number,
    whole_number,
)
from webweft.crawlers.sitemap.renaming import parse_base
from webweft.pipelines.addresses import SERVED_BY_HOST, is_served_by_host
from webweft.pipelines.audit.policy import matches_url
from webweft.pipelines.audit.problems import parse_kinds
from webweft.pipelines.columns import Extraction, parse_extraction
from webweft.pipelines.errors import BadInput


def _parse_parameter_names(text: str) -> list[str]:
    names = [name for name in re.split(r"[\s,|]+", text) if name]
    if not names or any(mark in text for mark in "=&?"):
        raise ValueError("give the names of parameters, such as sort,view")
    return names


@dataclass(frozen=True)
class Options:
    domain: Domain = argument(parse_domain, "the site, as a host, a host and port, or a URL")
    subdomains: bool = argument(flag, "true also maps the site's subdomains", False)
    include: tuple[re.Pattern[str], ...] = argument(
        pattern, "fetch only URLs that match this regular expression (may be repeated)", ()
    )
    exclude: tuple[re.Pattern[str], ...] = argument(
        pattern, "skip URLs that match this regular expression (may be repeated)", ()
    )
    max_pages: int | None = argument(whole_number(1), "stop after this many pages", None)
    max_depth: int | None = argument(
        whole_number(0), "go at most this many clicks from the start", None
    )
    max_time: float | None = argument(duration, "stop after this long, such as 90s or 1h", None)
    concurrency: int | None = argument(
        whole_number(1), "concurrent requests to each host (4; on loopback 32)", None
    )
    rate: float | None = argument(
        positive_number, "requests a second to each host (10; on loopback no limit)", None
    )
    cut_traps: bool = argument(flag, "false follows every variant and crawler trap", True)
    ignore_params: tuple[list[str], ...] = argument(
        _parse_parameter_names, "query parameters to remove from URLs, such as sort,view", ()
    )
    render: str = argument(
        one_of("auto", "always", "never"),
        "when to run a page's scripts: auto, always or never",
        "auto",
    )
    allow_post: tuple[str, ...] = argument(parse_endpoint, ABOUT_ALLOW_POST, ())
    login: Domain | None = argument(
        parse_domain, "the login page, for signing in with WEBWEFT_LOGIN", None
    )
    resume: bool = argument(flag, "true continues the site's unfinished or partial run", False)
    assets: bool = argument(flag, "false skips the check of images, styles and other assets", True)
    external: bool = argument(flag, "true checks links to other sites", False)
    fail_on: tuple[list[str], ...] = argument(
        parse_kinds,
        "exit with 1 on these kinds or severities of problem, such as broken,fragment",
        (),
    )
    baseline: str | None = argument(
        str, "an earlier `export problems`, whose problems do not fail the run", None
    )
    base: str | None = argument(
        parse_base, "for a preview server, the live site's URL, or none to infer nothing", None
    )
    urls: str | None = argument(
        str, "check only where the URLs in this file, or of this run number, redirect", None
    )
    extract: tuple[Extraction, ...] = argument(
        parse_extraction,
        "add a column by CSS or XPath, such as price=.price::text (may be repeated)",
        (),
    )
    content: bool = argument(flag, "true keeps each page, for `export content` and `search`", False)
    every: float | None = argument(
        duration, "map the site again at this interval, such as 1h or 1d", None
    )
    keep: int | None = argument(
        whole_number(1), "keep only this many of the site's latest runs", None
    )

    def __post_init__(self) -> None:
        if len({name for name, _ in self.extract}) < len(self.extract):
            raise BadInput("-a extract: two columns have the same name")
        if self.urls == "":
            raise BadInput("-a urls: give a file, or the number of a run")

    @property
    def target(self) -> str:
        """The name under which the run is stored.

        A run of a URL list has a name of its own, so that it is not compared, resumed or pruned
        together with the site's maps.
        """
        return f"{self.domain.target} (list)" if self.urls else self.domain.target

    def exclusion(self, url: str) -> str | None:
        """Return the reason why a URL is left out of the map whatever links to it, or None."""
        if is_served_by_host(url):
            return SERVED_BY_HOST
        if rule := self.excluding_rule(url):
            return f"excluded by exclude={rule}"
        if self.include and not any(matches_url(rule, url) for rule in self.include):
            return "excluded: it matches no include"
        return None

    def excluding_rule(self, url: str) -> str | None:
        """Return the first `exclude` pattern that matches a URL, or None."""
        return next((rule.pattern for rule in self.exclude if matches_url(rule, url)), None)
