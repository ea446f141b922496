"""Small pages whose scripts do the work."""

import json

from tests.support.server import Reply

WORDS = "<p>" + "The warp is held under tension, and the weft is drawn through it. " * 3


def script(code):
    return Reply(code, type="text/javascript")


def data(value, **options):
    return Reply(json.dumps(value), type="application/json", **options)


def shell(code):
    """`show(html)` fills it."""
    return (
        "<!doctype html><title>App</title><div id=root></div>"
        f"<script>const show = html => root.innerHTML = html; {code}</script>"
    )


def shows(html, after=""):
    return shell(f"show({json.dumps(html)}); {after}")
