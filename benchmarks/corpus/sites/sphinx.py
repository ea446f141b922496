"""Sphinx with its default theme, on the reStructuredText of Python's tutorial."""

from pathlib import Path

from benchmarks.corpus.site import Fault, run
from benchmarks.corpus.static_site import StaticSite

_TUTORIAL = Path("/usr/share/doc/python3.11/html/_sources/tutorial")
_BASE = "https://example.com/manual/"
_CONFIG = f"""
project = "Loom"
html_baseurl = "{_BASE}"
html_static_path = ["_static"]
html_extra_path = ["_extra"]
html_css_files = ["custom.css"]
extensions = ["sphinx.ext.extlinks", "sphinx_reredirects"]
extlinks = {{"source": ("https://github.com/python/cpython/tree/3.11/%s", "%s")}}
redirects = {{"support": "help.html"}}
"""
_INDEX = """
Loom
====

.. toctree::
   :maxdepth: 2

   tutorial/index
   help
"""
# The extension's redirect, support.html, passes a fragment on by a script. moved.html does not.
_HELP = """
Getting help
============

Read `the answers <planted-dead-link.html>`_, `how to upgrade <index.html#planted-anchor>`_,
`the notes <file:///home/ann/planted-notes.html>`_ and
`the standard <htps://example.com/planted-scheme>`_.

Print `the reference card <_static/planted-download.pdf>`_, or try
`the demo <http://localhost:8000/planted-demo>`_.

See `whom to ask <support.html#contact>`_ and `when we answer <moved.html#opening-hours>`_.

Contact
-------

You can `call us <tel:>`_.

Opening hours
-------------

We answer on weekdays.
"""
_ORPHAN = """:orphan:

Our plans
=========

We mean to weave faster.
"""
_MOVED = '<!doctype html><title>Moved</title><meta http-equiv="refresh" content="0; url=help.html">'


class Sphinx(StaticSite):
    name = "sphinx"
    port = 18042
    base = _BASE
    pypi = ("sphinx==8.2.*", "sphinx-reredirects==1.1.*")
    debian = {"python3.11-doc": _TUTORIAL}
    faults = (
        Fault("a dead link", "planted-dead-link"),
        Fault("a dead anchor", "planted-anchor", ("fragment",)),
        Fault("a link to file:///", "planted-notes", ("local_link",)),
        Fault("a link to htps://", "planted-scheme", ("bad_scheme",)),
        Fault("a missing download", "planted-download"),
        Fault("a link to localhost", "planted-demo", ("local_link",)),
        Fault("a fragment behind a meta refresh", "opening-hours", ("fragment",)),
        Fault("an empty tel", "tel:", ("empty_link",)),
        Fault("a missing image in CSS", "planted-background"),
        Fault("an unlinked page", "planted-orphan", ("orphan",)),
    )

    def build(self):
        files = {f"tutorial/{file.stem}": file.read_text() for file in _TUTORIAL.iterdir()}
        files |= {
            "conf.py": _CONFIG,
            "index.rst": _INDEX,
            "help.rst": _HELP,
            "planted-orphan.rst": _ORPHAN,
            "_static/custom.css": "body { background: url(planted-background.png) }",
            "_extra/moved.html": _MOVED,
        }
        self.write({f"source/{name}": text for name, text in files.items()})
        run(self.bin / "sphinx-build", "-d", "doctrees", "source", self.output, cwd=self.folder)
