"""`ignore_params`: URLs that differ only in the named parameters are one."""

from webweft.crawlers.parsing.replies import Reading
from webweft.crawlers.parsing.scope import Scope
from webweft.crawlers.parsing.url_parts import without
from webweft.crawlers.sitemap.renaming import rename_links
from webweft.pipelines.content import ASSET_KINDS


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
        if self._names:
            visit = reading.visit
            visit.redirect_to = visit.redirect_to and self.url(visit.redirect_to)
            rename_links(reading, self.url, but_for=ASSET_KINDS)
