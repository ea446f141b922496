"""The tests' generated sites. Each generator's docstring defines its real pages."""

from contextlib import closing

from benchmarks.corpus.site import Fault, Site
from tests.support import server
from tests.support.products import Docs, FilesAtCommits, FolderShop
from tests.support.shops import Shop


class Generated(Site):
    def generator(self):
        raise NotImplementedError

    def serve(self):
        return closing(server.Site({"*": self.generator()}, port=self.program_port))

    def real_pages(self):
        return self.generator().real_pages()


class FolderShopSite(Generated):
    name = "folder-shop"
    port = 18005
    budget = 500
    optional = (r"/\w+/(page-\d+/)?",)

    def generator(self):
        return FolderShop(extra=self.planted((17, 118, 64)))


class FilesAtCommitsSite(Generated):
    name = "files-at-commits"
    port = 18006
    budget = 300

    def generator(self):
        return FilesAtCommits(extra=self.planted((3, 41, 22)))


class DocsSite(Generated):
    name = "docs"
    port = 18010

    def generator(self):
        return Docs(extra=self.planted((9, 38, 21)))


class HatShop(Generated):
    """The real pages are the home page, the unfiltered list and the products."""

    faults = (Fault("a dead link", "/gone"),)
    optional = (r"/cart", r"/list\?page=\d+")

    def __init__(self, name, port, shop):
        self.name = name
        self.port = port
        self.shop = shop

    def generator(self):
        return self.shop

    def real_pages(self):
        return [("/",), ("/list",), *((f"/p/{n + 1}",) for n in range(self.shop.products))]


HAT_SHOPS = [
    HatShop("shop", 18011, Shop()),
    HatShop("shop-canonical-titled", 18012, Shop(("canonical",), titled=True)),
    HatShop("shop-noindex", 18013, Shop(("noindex",))),
    HatShop("shop-bare", 18014, Shop(())),
    HatShop("shop-bare-titled", 18015, Shop((), titled=True)),
    HatShop("shop-path", 18016, Shop(in_path=True)),
    HatShop("shop-path-bare", 18017, Shop((), in_path=True)),
]
