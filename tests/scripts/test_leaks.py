"""Nothing leaves a browser but through our own downloader, and a page may only read."""

import select
import socket

from tests.scripts.pages import WORDS, script, shows
from tests.support.server import links, redirect

WAYS = """
fetch('OTHER/fetch'); fetch('/hop'); import('OTHER/module.js');
{ const request = new XMLHttpRequest(); request.open('GET', 'OTHER/xhr'); request.send(); }
new WebSocket('OTHER/socket'.replace('http', 'ws'));
new EventSource('OTHER/events');
new Image().src = 'OTHER/image';
navigator.sendBeacon('OTHER/beacon');
addEventListener('pagehide', () => navigator.sendBeacon('OTHER/leaving'));
navigator.serviceWorker.register('/worker.js');
new Worker('/worker.js');
new SharedWorker('/worker.js');
open('OTHER/popup');
document.querySelectorAll('.click').forEach(link => link.click());
document.forms[0].submit();
{ const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:127.0.0.1:PORT'}, {urls: 'turn:127.0.0.1:PORT?transport=tcp', username: 'a', credential: 'b'}]}); peer.createDataChannel(''); peer.setLocalDescription(); }
new WebTransport('https://127.0.0.1:PORT/');
"""  # noqa: E501
MARKUP = """
<link rel=prefetch href=OTHER/prefetch><link rel=preconnect href=OTHER>
<link rel=stylesheet href=OTHER/style.css><script src=OTHER/script.js></script>
<script type=speculationrules>{"prefetch": [{"urls": ["OTHER/next"]}],
  "prerender": [{"urls": ["OTHER/next"]}]}</script>
<iframe name=frame src=OTHER/frame></iframe><video src=OTHER/video autoplay></video>
<a class=click target=_blank href=OTHER/tab ping=OTHER/ping>Tab</a>
<form method=post target=frame action=OTHER/form></form>
"""
WORKER = "fetch('OTHER/from-worker'); new WebSocket('OTHER/from-worker'.replace('http', 'ws'))"


def test_a_server_that_was_not_named_hears_nothing(cli, serve, each_browser):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(tcp.getsockname())
        port = tcp.getsockname()[1]

        def aimed(text):
            return text.replace("OTHER", f"http://127.0.0.1:{port}").replace("PORT", str(port))

        tries = "".join(f"try {{ {line} }} catch {{}}\n" for line in WAYS.strip().splitlines())
        wait = "setTimeout(() => document.body.append(Object.assign(document.createElement('a'), {href: '/end'})), 1000)"  # noqa: E501
        site = serve(
            {
                "/": aimed(f"{WORDS}{MARKUP}<script>{tries}{wait}</script>"),
                "/hop": redirect(aimed("OTHER/hop")),
                "/worker.js": script(aimed(WORKER)),
                "/end": shows(
                    aimed("<a download href=OTHER/file>File</a>"), "document.links[0].click()"
                ),
            }
        )
        assert cli.map(site, render="always").outcomes["/end"] == "redirect"
        assert site.hits["/hop"]
        assert not select.select([tcp, udp], [], [], 0)[0]


def test_a_page_may_read_but_not_act_or_report(cli, serve, each_browser):
    code = """
        fetch('/api/items'); fetch('/api/items/7', {method: 'DELETE'}); fetch('/logout');
        fetch('/graphql', {method: 'POST', body: '{"query": "mutation { empty }"}'});
        fetch('/api/event', {method: 'POST'}); fetch('/matomo.php?idsite=1');
        navigator.sendBeacon('/seen'); new WebSocket(location.origin.replace('http', 'ws'));
        new FontFace('own', 'url(/own.woff2)').load();
    """
    site = serve({"/": shows(WORDS + links("/") + "<img src=/photo.png>", code)})
    cli.map(site)
    asked = {(seen.method, seen.path) for seen in site.seen if seen.path in site.page_hits()}
    checks = {(method, "/photo.png") for method in ("HEAD", "GET")} | {("HEAD", "/")}
    assert asked - checks == {("GET", "/"), ("GET", "/api/items")}
    assert not any(seen.headers["Upgrade"] for seen in site.seen)
    assert not any(seen.headers["Sec-Fetch-Dest"] == "image" for seen in site.seen)
