"""`python -m tests.stores.write` keeps a store of the current schema's version, if none is kept.

A kept store is never written again: it stands for the files that users have.
"""

import gzip
import sys
import tempfile
from pathlib import Path

from tests.stores.world import BUSY, NEWS, World
from tests.support.cli import Cli
from tests.support.server import Site, links, status
from webweft.pipelines.store.schema import MIGRATIONS


def crawl_everything(world):
    world.publish("first", "wool")
    world.publish("second", "silk")
    world.crawl("sitemap", domain=NEWS)
    world.crawl("wikirace", start=f"{NEWS}/warp.html", end=f"{NEWS}/")
    world.follow()
    world.publish("third", "wool")
    world.follow("-o", "/dev/full:jsonl", expect=3)  # So that an export is owed an entry.
    world.crawl("feeds", feeds=f"{BUSY}/feed", once=True, expect=3)
    world.collect()
    world.pages[f"{NEWS}/weft.html"] = links("/", "/new", title="Weft")
    world.pages[f"{NEWS}/new"] = status(503, Retry_After=3600)
    world.crawl("sitemap", domain=NEWS, concurrency=1, expect=3)  # So that one can be resumed.


def main():
    kept = Path(__file__).with_name(f"version{len(MIGRATIONS)}.db.gz")
    if kept.exists():
        sys.exit(f"{kept} is already kept")
    with tempfile.TemporaryDirectory() as folder:
        crawl_everything(World(Cli(Path(folder)), Site))
        assert not Path(folder, "webweft.db-wal").exists()
        kept.write_bytes(gzip.compress(Path(folder, "webweft.db").read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
