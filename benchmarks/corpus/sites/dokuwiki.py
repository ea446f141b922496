"""DokuWiki, with the tests' five pages."""

import os
import shutil

from benchmarks.corpus.site import Fault, Site
from tests.support.dokuwiki import DOKUWIKI, dokuwiki
from tests.support.php import php_server
from tests.support.wikis import TOPICS


class DokuWiki(Site):
    """The real pages are the files in its `pages` folder."""

    name = "dokuwiki"
    port = 18009
    debian = {"dokuwiki": DOKUWIKI, "php-cli": "/usr/bin/php"}
    faults = (
        Fault("a dead link", "id=missing"),
        Fault("a missing image", "lost.png"),
        Fault("a dead anchor", "weft#nowhere", ("fragment",)),
    )

    def build(self):
        with dokuwiki(TOPICS, savedir=str(self.folder / "data"), updatecheck=0) as wiki:
            shutil.copytree(wiki.log.parent, self.folder, dirs_exist_ok=True)

    def serve(self):
        return php_server(self.folder, self.program_port, os.environ)

    def real_pages(self):
        root = self.folder / "data/pages"
        names = [":".join(p.relative_to(root).with_suffix("").parts) for p in root.rglob("*.txt")]
        others = [(f"/doku.php?id={name}",) for name in sorted(names) if name != "start"]
        return [("/doku.php?id=start", "/doku.php"), *others]
