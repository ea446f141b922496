"""Docusaurus with its classic preset: two versions of undici's manual, and a blog."""

import json
import re

from benchmarks.corpus.site import Fault, date_of, run
from benchmarks.corpus.static_site import StaticSite
from tests.support.products import Prose, slug

_CONFIG = {
    "title": "Loom",
    "tagline": "An HTTP client",
    "favicon": "img/logo.svg",
    "url": "https://example.com",
    "baseUrl": "/proj/",
    "onBrokenLinks": "warn",
    "onBrokenAnchors": "warn",
    "markdown": {"format": "detect"},
    "presets": [["classic", {"blog": {"showReadingTime": True}}]],
    "themeConfig": {
        "navbar": {
            "title": "Loom",
            "logo": {"alt": "Loom's logo", "src": "img/logo.svg"},
            "items": [
                {"type": "doc", "docId": "intro", "label": "Docs"},
                {"to": "/blog", "label": "Blog"},
                {"type": "docsVersionDropdown", "position": "right"},
            ],
        },
        "footer": {
            "style": "dark",
            "links": [
                {"title": "Docs", "items": [{"label": "Introduction", "to": "/docs/intro"}]},
                {"title": "More", "items": [{"label": "Blog", "to": "/blog"}]},
            ],
            "copyright": "Built with Docusaurus.",
        },
    },
}
_LOGO = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle r="2"/></svg>'
_HOME = """---
title: Welcome
---

# Loom

Loom is an HTTP client. Read [the introduction](/docs/intro) or [the news](/blog).
"""
_INTRO = """---
sidebar_position: 1
---

import Tabs from '@theme/Tabs';
import TabItem from '@theme/TabItem';

# Introduction

:::tip

Start with a [client](api/Client.md), and move to a [pool](api/Pool.md) when one is too slow.

:::

## Installing

<Tabs>
  <TabItem value="npm" label="npm" default>Run `npm install undici`.</TabItem>
  <TabItem value="yarn" label="Yarn">Run `yarn add undici`.</TabItem>
</Tabs>

:::warning

Always consume the body of a response. If you are stuck, [ask for help](help.md).

:::
"""
_HELP = """# Getting help

See [how to install it](intro.mdx#installing) and [how to upgrade](intro.mdx#planted-anchor).
There are also [answers to common questions](/docs/planted-dead-link).

<img src="/proj/img/planted-missing-image.png" alt="A sketch">

Print [the reference card](pathname:///files/planted-download.pdf), try
[the demo](http://localhost:3000/planted-demo), or read
[the notes](file:///home/ann/planted-notes.html).

If all else fails, [write to us](mailto:planted-address.example.com).
"""
_LOCAL_LINK = re.compile(r"\[([^\[\]]+)\]\((?!https?:)([^)#]*)#?([^)]*)\)")


class Docusaurus(StaticSite):
    name = "docusaurus"
    port = 18040
    base = _CONFIG["url"] + _CONFIG["baseUrl"]
    npm = (
        "@docusaurus/core@3.10.2",
        "@docusaurus/preset-classic@3.10.2",
        "react@18",
        "react-dom@18",
        "undici@6",
    )
    faults = (
        Fault("a dead link", "planted-dead-link"),
        Fault("a dead anchor", "planted-anchor", ("fragment",)),
        Fault("a missing image", "planted-missing-image"),
        Fault("a missing download", "planted-download"),
        Fault("a link to localhost", "planted-demo", ("local_link",)),
        Fault("a link to file:///", "planted-notes", ("local_link",)),
        Fault("a mailto with no @", "planted-address", ("empty_link",)),
        Fault("an unlinked page", "planted-orphan", ("orphan",)),
    )

    def build(self):
        prose = Prose("docusaurus")
        (self.folder / "node_modules").symlink_to(self.prefix / "node_modules")
        self.write(
            {
                "package.json": json.dumps({"name": "loom", "private": True}),
                "docusaurus.config.js": f"module.exports = {json.dumps(_CONFIG, indent=2)};\n",
                "static/img/logo.svg": _LOGO,
                "src/pages/index.md": _HOME,
                "src/pages/planted-orphan.md": f"# Our plans\n\n{prose.paragraph()}\n",
                "docs/intro.mdx": _INTRO,
                "docs/help.md": _HELP,
            }
        )
        manual = self.prefix / "node_modules/undici/docs/docs"
        for file in manual.rglob("*.md"):
            self.write({f"docs/{file.relative_to(manual)}": _without_dead_links(file)})
        for n in range(8):
            title = prose.title()
            tags = ", ".join(prose.random.sample(("releases", "guides", "speed", "community"), 2))
            parts = [f"---\ntitle: {title}\ntags: [{tags}]\n---", prose.paragraph()]
            parts += ["<!-- truncate -->", *prose.paragraphs()]
            self.write({f"blog/{date_of(6 * n):%Y-%m-%d}-{slug(title)}.md": "\n\n".join(parts)})
        here = {"cwd": self.folder, "env": {"NO_UPDATE_NOTIFIER": 1}}
        run(self.bin / "docusaurus", "docs:version", "1.0", **here)
        run(self.bin / "docusaurus", "build", **here)


def _without_dead_links(file):
    """Return a file's Markdown, with plain text for each local link that would not work."""

    def replace(link):
        text, path, fragment = link.groups()
        target = file.parent / path if path else file
        if target.is_file() and (not fragment or fragment in _anchors(target)):
            return link[0]
        return text

    return _LOCAL_LINK.sub(replace, file.read_text())


def _anchors(file):
    headings = re.findall(r"^##+ (.+)", file.read_text(), re.MULTILINE)
    return {slug(re.sub(r"[^\w -]", "", heading.strip())) for heading in headings}
