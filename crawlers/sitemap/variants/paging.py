"""Telling the link to a list's next page from the links that sort or filter it."""

import re
from urllib.parse import unquote_plus

from webweft.crawlers.parsing.url_parts import name_of, pairs_of, without
from webweft.pipelines.items import Lead

_NAMES = "page pg paged pagenum page_no pageno offset start from skip after cursor seite pagina"
_NEXT = re.compile(
    r"(?i)\W*(?:next|older|(?:load|show) more|weiter|nächste|(?:page )?suivante?|siguiente"
    r"|successiva|próxima|volgende|следующая|далее|下一页|次へ|다음)(?!\w).*|[>\u203a»→]+"
)
_IN_PATH = re.compile(r"/(?:page|seite|p)[/-]?\d+/?(?=\?|$)")


class Paging:
    def __init__(self) -> None:
        self._names = set(_NAMES.split())

    def turns_page(self, lead: Lead, finder: str) -> bool:
        """Whether a link leads to another page of the list that it stands on.

        >>> def turns(url, text=""):
        ...     return Paging().turns_page(Lead(url, url, text=text), "http://a.test/l?c=red")
        >>> turns("http://a.test/l?c=red&page=2"), turns("http://a.test/l?blatt=2&c=red", "2")
        (True, True)
        >>> turns("http://a.test/l?c=blue&page=2"), turns("http://a.test/l?c=red&size=9", "9")
        (False, False)
        """
        if lead.text == "2":  # It shows what the site calls a page's number.
            changed = set(pairs_of(lead.url)).difference(pairs_of(finder))
            if len(changed) == 1 and (pair := changed.pop()).endswith("=2"):
                self._names.add(unquote_plus(name_of(pair)))
        if "next" in lead.rel.split() or _NEXT.fullmatch(lead.text):
            return True
        first = self.first_page(lead.url)
        return first != lead.url.replace("/?", "?").rstrip("/") and first == self.first_page(finder)

    def first_page(self, url: str) -> str:
        return _IN_PATH.sub("", without(url, self._names)).replace("/?", "?").rstrip("/")
