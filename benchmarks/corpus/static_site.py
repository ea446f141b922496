"""What the site generators share: a folder of HTML, which is built for a public URL."""

import sys
from urllib.parse import urlsplit

from benchmarks.corpus.site import Site


class StaticSite(Site):
    base: str  # Where it would be published. Nothing is ever sent there.

    @property
    def output(self):
        return self.folder / "build"

    @property
    def start(self):
        return urlsplit(self.base).path

    def serve(self):
        link = self.folder / "served" / self.start.strip("/")
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self.output)
        options = ("--bind", "127.0.0.1", "--directory", "served")
        return self.daemon(sys.executable, "-m", "http.server", *options, self.program_port)
