"""MediaWiki with no robots.txt, in three sizes."""

import os

from benchmarks.corpus.site import Fault, Site, Unavailable, query
from benchmarks.measure import outside_data
from tests.support import mediawiki
from tests.support.php import php_server
from tests.support.products import Prose
from tests.support.wikis import ARTICLES


class MediaWiki(Site):
    """The real pages are the articles: the main namespace, without its redirects."""

    name = "mediawiki"
    port = 18004
    budget = 350
    debian = {
        "mediawiki": mediawiki.MEDIAWIKI,
        "php-cli": "/usr/bin/php",
        "php-sqlite3": "/usr/share/doc/php-sqlite3",
    }
    optional = (r"/wiki/(Talk:Loom|Special:\w+)",)

    def articles(self):
        prose = Prose("mediawiki")
        titles = ["Main_Page", *(prose.title().replace(" ", "_") for _ in range(29))]
        planted = self.planted((11, 23, 17), ("[{} the notes]", "{}"))
        articles = {}
        for n, title in enumerate(titles):
            linked = [titles[(n + 1) % len(titles)], *prose.random.sample(titles, 2)]
            links = ", ".join(f"[[{other.replace('_', ' ')}]]" for other in linked)
            parts = [prose.paragraph(), f"== {prose.title()} ==", *prose.paragraphs()]
            articles[title] = "\n\n".join([*parts, f"See {links}.", planted.get(n, "")])
        return articles

    def build(self):
        settings = "$wgAllowExternalImages = true;\n"
        mediawiki.build(self.articles(), "", settings, self.folder, self._environment())

    def serve(self):
        return php_server(self.folder, self.program_port, self._environment())

    def real_pages(self):
        sql = "SELECT page_title FROM page WHERE page_namespace = 0 AND NOT page_is_redirect"
        return [(f"/wiki/{title}",) for title in query(self.folder / "db/wiki.sqlite", sql)]

    def _environment(self):
        return os.environ | {
            "MW_INSTALL_PATH": str(mediawiki.MEDIAWIKI),
            "MW_CONFIG_FILE": str(self.folder / "LocalSettings.php"),
            "FIXTURE_PORT": str(self.port),
        }


class SmallMediaWiki(MediaWiki):
    """The tests' wiki. Its articles are nearly alike, and only a special page leads to one."""

    name = "mediawiki-small"
    port = 18007
    budget = None
    faults = (
        Fault("a dead link", "Missing_thread"),
        Fault("a dead anchor", "Weft#Nowhere", ("fragment",)),
    )

    def articles(self):
        return ARTICLES


class Wikispeedia(MediaWiki):
    """The real pages are the main page and 4,604 articles, to some of which no article links."""

    name = "wikispeedia"
    port = 18008
    budget = None
    faults = ()

    def check(self):
        super().check()
        if "WEBWEFT_TEST_DATA" not in os.environ:
            raise Unavailable("needs WEBWEFT_TEST_DATA, the folder that holds wikispeedia/")

    def articles(self):
        pages = mediawiki.wikitext_pages(outside_data("wikispeedia"))
        return {title: text for title, text in pages.items() if title not in mediawiki.EDGE_CASES}
