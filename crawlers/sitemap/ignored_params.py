"""`ignore_params`: URLs that differ only in the named parameters are one."""

from dataclasses import replace
from typing import Any

from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.url_parts import without
from webweft.pipelines.items import OTHER_VERSIONS


class IgnoredParams:
    def __init__(self, names: frozenset[str], scope: Scope) -> None:
        self._names = names
        self._scope = scope

    def url(self, url: str) -> str:
        """Another site's parameters, and the start's, mean what they always did."""
        if "?" not in url or url not in self._scope or url in self._scope.way_in:
            return url
        return without(url, self._names)

    def merge(self, reading: Reading) -> None:
        """Take them out of all that a reply leads to, but for what it loads."""
        visit, content = reading.visit, reading.visit.content
        if not self._names:
            return
        if visit.redirect_to:
            visit.redirect_to = self.url(visit.redirect_to)
        if content:
            spellings = content.spellings
            merged = {self.url(url): self.url(spelled) for url, spelled in spellings.items()}
            visit.content = replace(
                content,
                links=list(dict.fromkeys(map(self._link, content.links))),
                jumps=list(dict.fromkeys(map(self._link, content.jumps))),
                resources=[
                    self._link(r) if r[3] in OTHER_VERSIONS else r for r in content.resources
                ],
                spellings=merged | spellings,
            )
            if page := reading.page:
                asked = page.request_urls.items()
                page.request_urls = {self.url(url): self.url(spelled) for url, spelled in asked}

    def _link(self, link: tuple[str, ...]) -> Any:
        return self.url(link[0]), *link[1:]
