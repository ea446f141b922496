import gzip
from pathlib import Path

from webweft.pipelines.exports import ExportRequest, all_exports
from webweft.pipelines.output.files import Output
from webweft.pipelines.store.snapshot import snapshot


def unpack(folder, version=1):
    path = folder / "webweft.db"
    kept = Path(__file__).with_name(f"version{version}.db.gz")
    path.write_bytes(gzip.decompress(kept.read_bytes()))
    return path


def export(store, table, **options):
    """As `webweft export` writes it, without the cost of a process."""
    kind = all_exports()[table]
    output = Output(store.with_name("exported"), next(iter(kind.formats)))
    with snapshot(store) as opened:
        kind.write(ExportRequest(opened, output, options, lambda text: None))
    return output.path.read_text(encoding="utf-8")
