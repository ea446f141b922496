"""Plant faults at random in a copy of a manual, and see what `check` suggests for each.

python -m benchmarks.suggestions [--seed N] [MANUAL ...]
"""

import argparse
import os
import random
import re
import shutil
import string
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urljoin

from benchmarks.measure import SCRIPTS, print_header, print_row
from tests.support.cli import read_csv
from tests.support.manuals import MANUALS

EACH = 40
BASE = "https://manual.test/"
WORDS = ("overview", "usage", "new", "notes", "basic", "details", "using", "section")
_HREF = re.compile(r'(?<= href=")[\w./-]+\.html(?:#[\w.-]+)?(?=")')


class Manual:
    """Each way to plant a fault gives the URL that breaks and the one that was meant, or None."""

    def __init__(self, root, seed):
        self.random = random.Random(seed)
        files = sorted(Path(root).rglob("*.html"))
        self.pages = {str(f.relative_to(root)): f.read_text("latin-1") for f in files}
        ids = {page: set(re.findall(' id="(.*?)"', text)) for page, text in self.pages.items()}
        self.links = {}  # By target: a page that has it, and how.
        for page, text in self.pages.items():
            for href in _HREF.findall(text):
                path, _, name = (target := urljoin(page, href)).partition("#")
                is_other = path != page and path in self.pages and not path.endswith("index.html")
                if is_other and (not name or name in ids[path]):
                    self.links[target] = page, href
        self.used = set()

    def pick(self, with_anchor):
        """No page has two faults, or one could undo the other."""
        targets = sorted(target for target in self.links if ("#" in target) == with_anchor)
        while True:
            target = self.random.choice(targets)
            path = target.partition("#")[0]
            if path not in self.used and self.links[target][0] in self.pages:
                self.used.add(path)
                return target, *self.links[target]

    def slip(self, word):
        at, letter = self.random.randrange(len(word)), self.random.choice(string.ascii_lowercase)
        head, one, tail = word[:at], word[at], word[at + 1 :]
        ends = (
            tail,
            letter + tail,
            letter + one + tail,
            tail[:1] + one + tail[1:],
            one.swapcase() + tail,
        )
        slipped = head + self.random.choice(ends)
        return self.slip(word) if slipped in (word, "") else slipped

    def rewrite(self, page, href, new):
        self.pages[page] = self.pages[page].replace(f' href="{href}"', f' href="{new}"', 1)
        return urljoin(page, new)

    def typo_in_a_path(self):
        target, page, href = self.pick(with_anchor=False)
        folder, slash, name = href.removesuffix(".html").rpartition("/")
        return self.rewrite(page, href, f"{folder}{slash}{self.slip(name)}.html"), target

    def typo_in_an_anchor(self):
        target, page, href = self.pick(with_anchor=True)
        path, _, name = href.partition("#")
        return self.rewrite(page, href, f"{path}#{self.slip(name)}"), target

    def page_moved(self):
        old = self.pick(with_anchor=False)[0]
        return old, self.move(old, f"{self.random.choice(WORDS)}/{Path(old).name}")

    def page_renamed(self):
        old = self.pick(with_anchor=False)[0]
        return old, self.move(old, f"{'-'.join(self.random.sample(WORDS, 4))}.html")

    def move(self, old, new):
        text = self.pages.pop(old)
        self.pages[new] = _HREF.sub(lambda href: "/" + urljoin(old, href[0]), text)
        return new

    def anchor_reworded(self):
        """A word is added before or after, or the separators change."""
        target = self.pick(with_anchor=True)[0]
        name, word = target.partition("#")[2], self.random.choice(WORDS)
        names = {f"{name}-{word}", f"{word}-{name}", re.sub("[-.]", "_", name)} - {name}
        return target, self.rename(target, self.random.choice(sorted(names)))

    def anchor_replaced(self):
        target = self.pick(with_anchor=True)[0]
        return target, self.rename(target, "-".join(self.random.sample(WORDS, 3)))

    def rename(self, target, new):
        path, _, name = target.partition("#")
        self.pages[path] = self.pages[path].replace(f' id="{name}"', f' id="{new}"' * bool(new))
        return f"{path}#{new}"

    def page_deleted(self):
        old = self.pick(with_anchor=False)[0]
        del self.pages[old]
        return old, None

    def anchor_deleted(self):
        target = self.pick(with_anchor=True)[0]
        self.rename(target, "")
        return target, None

    def write(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        for path, text in self.pages.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "latin-1")


FAULTS = (
    *("typo_in_a_path", "typo_in_an_anchor", "page_moved", "anchor_reworded"),
    *("page_renamed", "anchor_replaced", "page_deleted", "anchor_deleted"),
)


def suggestions(folder, store):
    options = {"cwd": folder, "env": os.environ | {"WEBWEFT_STORE": store}, "capture_output": True}
    subprocess.run([SCRIPTS / "webweft", "check", "site", "--base", BASE], **options)
    export = subprocess.run([SCRIPTS / "webweft", "export", "problems"], check=True, **options)
    return {
        unquote(row["url"].removeprefix(BASE)): unquote(row["suggestion"].removeprefix(BASE))
        for row in read_csv(export.stdout.decode())
        if row["kind"] in ("broken", "fragment")
    }


def trial(name, seed):
    """For each planted fault that shows: its kind, what was meant, and the two suggestions."""
    manual = Manual(MANUALS[name][1], seed)
    with tempfile.TemporaryDirectory() as folder:
        manual.write(Path(folder, "site"))
        suggestions(folder, "history.db")
        planted = [(kind, *getattr(manual, kind)()) for kind in FAULTS for _ in range(EACH)]
        manual.write(Path(folder, "site"))
        first, later = suggestions(folder, "first.db"), suggestions(folder, "history.db")
    return [
        (kind, url, meant, first[url], later[url]) for kind, url, meant in planted if url in first
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--show", action="store_true", help="list those that are not right")
    parser.add_argument("manuals", nargs="*", default=["postgresql", "python"])
    options, counts = parser.parse_args(), Counter()
    for name in options.manuals:
        for kind, url, meant, *found in trial(name, options.seed):
            counts[kind] += 1
            for at, suggested in enumerate(found):
                counts[kind, at, "right" if suggested == meant else suggested and "wrong"] += 1
            if options.show and found != [meant or ""] * 2:
                print(kind, url, meant, found)
    print_header("Fault", "Planted", "Right", "Wrong", "Right, after an earlier check", "Wrong")
    for kind in FAULTS:
        cells = (counts[kind, at, verdict] for at in (0, 1) for verdict in ("right", "wrong"))
        print_row(kind.replace("_", " "), counts[kind], *cells)


if __name__ == "__main__":
    main()
