"""Script apps, built from npm packages, with planted faults. The benchmarks use them too."""

import json
import mimetypes
import os
import shutil
import subprocess
from pathlib import Path

from tests.support import needs
from tests.support.server import Reply, status

_PAGES = {
    "index": "# Weaving\n\nRead [the guide](guide/looms.md#set-up), or [what is gone](gone.md).",
    "guide/looms": "# Looms\n\n## Set up\n\nSee [yarn](/guide/yarn.md#no-part), and [up](#set-up).",
    "guide/yarn": "# Yarn\n\n## Wool\n\nIt is warm. ![A fleece](FLEECE) [Errors](/errors.md)",
    "errors": "# Error 404\n\nA loom shows that number when a pattern was not found on its card."
    " Put the card in again, and [start over](/guide/looms.md).",
    "menu-only": "# Only in the menu\n\nNo text links here.",
}
_DOCSIFY = """<!doctype html><meta charset=utf-8><link rel=stylesheet href=core.min.css>
<div id=app></div><script>window.$docsify = {name: "Weaving", loadSidebar: true, subMaxLevel: 2}
</script><script src=docsify.min.js></script>"""
_VITEPRESS = {
    "title": "Weaving",
    "ignoreDeadLinks": True,
    "themeConfig": {"sidebar": [{"text": "More", "link": "/menu-only"}]},
}


def from_folder(folder, fallback=None):
    """Pages for `serve`. With a `fallback`, a route gets that file, as an app's host has it."""

    def answer(request):
        name = request.path.partition("?")[0].lstrip("/")
        file = folder / name / "index.html" if (folder / name).is_dir() else folder / name
        if not file.exists() and fallback and "." not in name:
            file = folder / fallback
        if not file.exists():
            return status(404)
        kind = mimetypes.guess_type(file)[0] or "text/plain"
        return Reply(file.read_bytes(), type=kind, headers={"ETag": f'"{file.stat().st_size}"'})

    return {"*": answer}


def build_shop(folder, products, router="browser"):
    """Vite with React Router. Each product leads to two more, and the last to what is planted."""
    _build("vite", needs.npm("vite").parents[1] / "shop", "--outDir", folder, VITE_ROUTER=router)
    planted = ["/products/999999", "/gone", "/support", "/help#returns", "/help#no-part"]
    listings = {"home": {"title": "Yarn", "text": "All that we sell.", "links": ["/products/1"]}}
    for n in range(1, products + 1):
        onward = [f"/products/{more}#details" for more in (2 * n, 2 * n + 1) if more <= products]
        text = f"Skein {n} is spun from {'fine ' * n}wool."
        links = onward + planted * (n == products)
        listings[n] = {"title": f"Skein {n}", "text": text, "links": links}
    _write(folder, {f"api/{name}.json": json.dumps(each) for name, each in listings.items()})


def build_docsify(folder):
    files = {f"{name.replace('index', 'README')}.md": text for name, text in _PAGES.items()}
    _write(folder, files | {"index.html": _DOCSIFY, "_sidebar.md": "* [More](/menu-only.md)"})
    for name in ("docsify.min.js", "themes/core.min.css"):
        shutil.copy(needs.npm("docsify") / "dist" / name, folder)


def build_vitepress(folder):
    source = folder / "source"
    files = {f"{name}.md": text for name, text in _PAGES.items()}
    files["guide/yarn.md"] = files["guide/yarn.md"].replace("![A fleece](FLEECE)", "")
    _write(source, files | {".vitepress/config.mjs": f"export default {json.dumps(_VITEPRESS)}"})
    (source / "node_modules").symlink_to(needs.npm("vitepress").parent)
    _build("vitepress", source, "--outDir", folder / "site")
    return folder / "site"


def _build(tool, *words, **env):
    command = [needs.npm(".bin") / tool, "build", *words]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr


def _write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text.replace("(FLEECE)", "(fleece.png)"))
